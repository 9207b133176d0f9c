//! OpenAI's Responses API, for a client that stores nothing there. Reasoning is encrypted for one key.

use serde_json::{Value, json};

use super::{
    Answer, Checked, chat_call, demand, digest, function, halves, list, members, picture, plain, string,
    text_of,
};

pub fn check(body: &Value, key: &str) -> Checked {
    members(
        body,
        "",
        "model input stream store instructions? tools? include? max_output_tokens? reasoning? temperature?",
    )?;
    demand(body["store"] == false, || "This organization has zero data retention".to_owned())?;
    let (model, effort) = (string(&body["model"]), &body["reasoning"]["effort"]);
    let always_reasons = model.contains("astra") || model == "gpt-6.1-sol";
    demand(!(always_reasons && effort == "none"), || {
        format!("Unsupported value for reasoning.effort with {model}: 'none'")
    })?;
    demand(body.get("temperature").is_none() || effort == "none", || {
        "Unsupported parameter: 'temperature'".to_owned()
    })?;
    let tools = list(&body["tools"]);
    demand(tools.len() <= 128, || format!("Invalid 'tools': array too long, {} > 128", tools.len()))?;
    for (position, tool) in tools.iter().enumerate() {
        members(tool, &format!("tools[{position}]."), "type name parameters strict description?")?;
        function(&tool["name"], &tool["parameters"], &format!("tools[{position}]"))?;
    }
    let input = list(&body["input"]);
    for (position, item) in input.iter().enumerate() {
        let (path, id) = (format!("input[{position}]."), string(&item["id"]));
        // The ids of one response's items differ only before the first `_` and after the second.
        let response = |item: &Value| string(&item["id"]).split('_').nth(1).map(str::to_owned);
        match string(&item["type"]) {
            "reasoning" => {
                members(item, &path, "type id summary encrypted_content")?;
                demand(item["encrypted_content"] == encrypted(id, key), || {
                    format!("The encrypted content for item {id} could not be verified")
                })?;
                demand(input.get(position + 1).and_then(response) == response(item), || {
                    format!(
                        "Item '{id}' of type 'reasoning' was provided without its required following item"
                    )
                })?;
                continue;
            }
            "function_call" => {
                members(item, &path, "type call_id name arguments id? status?")?;
                plain(string(&item["call_id"]), &format!("{path}call_id"), "_-", 64)?;
                plain(string(&item["name"]), &format!("{path}name"), "_-", 64)?;
            }
            "function_call_output" => {
                members(item, &path, "type call_id output")?;
                list(&item["output"])
                    .iter()
                    .filter_map(|part| part["image_url"].as_str())
                    .try_for_each(picture)?;
            }
            _ => {
                members(item, &path, "role content type? id? status? phase?")?;
                list(&item["content"])
                    .iter()
                    .filter_map(|part| part["image_url"].as_str())
                    .try_for_each(picture)?;
            }
        }
        let is_its_reasoning =
            |other: &Value| other["type"] == "reasoning" && response(other) == response(item);
        demand(id.is_empty() || input.iter().any(is_its_reasoning), || {
            format!("Item '{id}' was provided without its required 'reasoning' item")
        })?;
    }
    Ok(())
}

pub fn messages(body: &Value) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for item in list(&body["input"]) {
        match string(&item["type"]) {
            "reasoning" => {}
            "function_call" => {
                let last = messages.pop_if(|last| last["role"] == "assistant").unwrap_or_default();
                let call = chat_call(&item["call_id"], &item["name"], string(&item["arguments"]));
                let calls = [list(&last["tool_calls"]), &[call]].concat();
                messages.push(json!({"role": "assistant", "content": last["content"], "tool_calls": calls}));
            }
            "function_call_output" => {
                messages.push(json!({"role": "tool", "tool_call_id": item["call_id"], "content": text_of(&item["output"])}));
            }
            _ => messages.push(json!({"role": item["role"], "content": text_of(&item["content"])})),
        }
    }
    messages
}

pub fn stream(body: &Value, key: &str, answer: &Answer) -> Vec<Value> {
    let (id, mut items) = (digest(body), Vec::new());
    if body["reasoning"]["effort"] != "none" {
        let id = format!("rs_{id}");
        items.push(
            json!({"type": "reasoning", "encrypted_content": encrypted(&id, key), "id": id, "summary": []}),
        );
    }
    if !answer.text.is_empty() {
        items.push(json!({
            "type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed",
            "phase": if answer.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [{"type": "output_text", "text": answer.text, "annotations": []}],
        }));
    }
    items.extend(answer.calls.iter().enumerate().map(|(n, (name, arguments))| {
        let (id, call_id) = (format!("fc_{id}_{n}"), format!("call_{id}{n}"));
        json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments})
    }));
    let mut response = json!({
        "id": format!("resp_{id}"), "object": "response", "created_at": 1, "model": body["model"], "status": "in_progress",
        "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let mut events = vec![json!({"type": "response.created", "response": response})];
    for (position, item) in items.iter().enumerate() {
        let (mut begun, mut own) = (item.clone(), Vec::new());
        match string(&item["type"]) {
            "reasoning" => begun["encrypted_content"] = "incomplete".into(),
            "message" => {
                begun["content"] = json!([]);
                let part = json!({"type": "output_text", "text": "", "annotations": []});
                own.push(json!({"type": "response.content_part.added", "content_index": 0, "part": part}));
                own.extend(halves(&answer.text).map(|delta| {
                    json!({"type": "response.output_text.delta", "content_index": 0, "delta": delta, "logprobs": []})
                }));
            }
            _ => {
                begun["arguments"] = "".into();
                let pieces = halves(string(&item["arguments"]));
                own.extend(
                    pieces.map(
                        |delta| json!({"type": "response.function_call_arguments.delta", "delta": delta}),
                    ),
                );
            }
        }
        own.iter_mut().for_each(|event| event["item_id"] = item["id"].clone());
        own.insert(0, json!({"type": "response.output_item.added", "item": begun}));
        own.push(json!({"type": "response.output_item.done", "item": item}));
        own.iter_mut().for_each(|event| event["output_index"] = position.into());
        events.extend(own);
    }
    let ([prompt, cached, output], status) =
        (answer.tokens(), if answer.is_cut { "incomplete" } else { "completed" });
    (response["output"], response["status"]) = (items.into(), status.into());
    response["incomplete_details"] = answer.is_cut.then(|| json!({"reason": "max_output_tokens"})).into();
    response["usage"] = json!({
        "input_tokens": prompt, "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
        "output_tokens": output, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": prompt + output,
    });
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    events
}

fn encrypted(id: &str, key: &str) -> String {
    format!("gAAAA{}", digest(json!([id, key])))
}
