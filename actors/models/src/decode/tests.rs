//! Streams that misbehave. Each is read whole and a byte at a time, with the same result.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use silica_events::{Finish, JsonText, Reasoning};

use super::*;
use crate::Usage;

fn decode_in(dialect: Dialect, body: &[u8], chunk_bytes: usize) -> Result<Reply, ModelError> {
    let (mut text, mut reasoning) = (String::new(), String::new());
    let mut on_delta = |delta: Delta| match delta {
        Delta::Text(piece) => text.push_str(piece),
        Delta::Reasoning(piece) => reasoning.push_str(piece),
        Delta::Written(_) | Delta::Begun => {}
    };
    let mut decoder = Decoder::new(dialect);
    body.chunks(chunk_bytes).try_for_each(|chunk| decoder.push(chunk, &mut on_delta))?;
    let reply = decoder.finish(&mut on_delta)?;
    // What was streamed before a closing tag with no opening one turns out to be reasoning only later.
    if reply.text != text {
        assert_eq!(think::split_unopened(&text).map(|(_, answer)| answer), Some(reply.text.as_str()));
    } else {
        assert_eq!(reply.reasoning.clone().unwrap_or_default().text.trim(), reasoning.trim());
    }
    Ok(reply)
}

fn decode(dialect: Dialect, body: impl AsRef<[u8]>) -> Result<Reply, ModelError> {
    let whole = decode_in(dialect, body.as_ref(), usize::MAX);
    assert_eq!(whole, decode_in(dialect, body.as_ref(), 1));
    whole
}

fn events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn chat(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let body = events(deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]})));
    decode(Dialect::Compatible, body + "data: [DONE]\n\n").unwrap()
}

/// Each piece is `index|id|name|arguments`, and each call `id|name|arguments`.
#[track_caller]
fn check_calls(pieces: &[&str], expected: &[&str]) {
    let reply = chat(pieces.iter().map(|piece| {
        let [index, id, name, arguments] = piece.split('|').collect::<Vec<_>>()[..] else {
            panic!("{piece}")
        };
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index.parse::<u8>().ok(), "id": id, "function": function}]})
    }));
    let calls: Vec<_> =
        reply.calls.iter().map(|call| format!("{}|{}|{}", call.id, call.tool, call.arguments)).collect();
    assert_eq!(calls, expected);
}

#[test]
fn calls_are_told_apart_without_trusting_index_or_id() {
    let both = [r#"a|f|{"n":1}"#, r#"b|f|{"n":2}"#];
    check_calls(&[r#"0|a|f|{"n""#, r#"1|b|f|{"n""#, "0|||:1}", "1|||:2}"], &both);
    check_calls(&[r#"|a|f|{"n""#, "|||:1}", r#"|b|f|{"n""#, "|||:2}"], &both);
    check_calls(&[r#"|a|f|{"n""#, r#"|b|f|{"n""#, "|a||:1}", "|b||:2}"], &both);
    check_calls(&[r#"0|a|f|{"n""#, "0|||:1}", r#"0|b|f|{"n""#, "0|||:2}"], &both);
    check_calls(&[r#"0|a|f|{"n":1}"#, "0|b||", r#"0||f|{"n":2}"#], &both);
    let without_ids = [r#"|f|{"n":1}"#, r#"|f|{"n":2}"#];
    check_calls(&[r#"||f|{"n":1}"#, r#"||f|{"n":2}"#], &without_ids);
    check_calls(&["0||f|", r#"0|||{"n":1}"#, "0||f|", r#"0|||{"n":2}"#], &without_ids);
    check_calls(&[r#"0||f|{"n""#, r#"1||f|{"n":2}"#, "0|||:1}"], &without_ids);
    check_calls(&[r#"0|a|f|{"n":1}"#, r#"1|a|f|{"n":1}"#], &[both[0], both[0]]);
    check_calls(&["||f|", "||g|"], &["|f|", "|g|"]);
}

#[test]
fn one_call_stays_one_however_its_pieces_repeat() {
    let one = [r#"a|disk|{"n":1}"#];
    check_calls(&[r#"0|a|disk|{"n""#, "0|a|disk|:1}", "0|a|disk|"], &one);
    check_calls(&[r#"0|a|disk|{"n""#, "0|b||:1}"], &one);
    check_calls(&[r#"0|a|disk|{"n":1}"#, r#"0|a|disk|{"n":1}"#], &one);
    check_calls(&["0|a|di|", "0||sk|", r#"0|||{"n":1}"#], &one);
    check_calls(&["0|a|disk|{}", r#"0|||{"n":1}"#, "0|||", "1|||"], &one);
    check_calls(&["0||disk|", r#"0|a||{"n":1}"#], &one);
    // The empty arguments that announce a call must not run as a call of their own.
    check_calls(&["0|a|disk|{}", r#"0|a|disk|{"n":1}"#], &one);
}

#[test]
fn pieces_may_each_hold_all_the_arguments_so_far() {
    let one = [r#"a|f|{"n":12}"#];
    check_calls(&[r#"0|a|f|{"n""#, r#"0|||{"n":12}"#], &one);
    check_calls(&["0|a|f|{", r#"0|a|f|{"n":1"#, r#"0|a|f|{"n":1"#, "0|||", r#"0|a|f|{"n":12}"#], &one);
    check_calls(&[r#"0|a|f|{"n":"#, r#"0|||{"n":1}"#, "0|||}"], &[r#"a|f|{"n":{"n":1}}"#]);
    check_calls(&[r#"0|a|f|{"n":"#, r#"0|||{"n":1}}"#], &[r#"a|f|{"n":{"n":1}}"#]);
    // These pieces add up to more than a reply may hold.
    let whole = json!({"text": "x".repeat(60_000)}).to_string();
    let pieces = (0..=whole.len()).rev().step_by(100).collect::<Vec<_>>().into_iter().rev().map(|length| {
        json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": whole.get(..length)}}]}}]})
    });
    let reply = decode_in(Dialect::Compatible, (events(pieces) + "data: [DONE]").as_bytes(), 1 << 16);
    assert_eq!(reply.unwrap().calls[0].arguments, whole);
}

#[test]
fn responses_are_read_streamed_or_whole() {
    let reasoning =
        json!({"type": "reasoning", "id": "r", "summary": [{"text": "Hm"}], "encrypted_content": "x"});
    let message = json!({"type": "message", "id": "m", "phase": "commentary", "content": [{"text": "Hi"}]});
    let call = json!({"type": "function_call", "id": "f", "call_id": "c", "name": "f", "arguments": "{"});
    let usage = json!({"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2});
    let whole =
        json!({"status": "incomplete", "error": null, "output": [reasoning, message, call], "usage": usage});
    let item = |state, item: &Value| json!({"type": format!("response.output_item.{state}"), "item": item});
    let streamed = events([
        item("added", &json!({"type": "reasoning", "id": "r", "encrypted_content": "cut"})),
        item("done", &reasoning),
        item("added", &json!({"type": "message", "id": "m"})),
        json!({"type": "response.output_text.delta", "item_id": "m", "delta": "Hi"}),
        item("done", &message),
        item("done", &call),
        json!({"type": "response.incomplete", "response": whole}),
    ]);
    let reply = decode(Dialect::OpenAiResponses, streamed).unwrap();
    assert_eq!(decode(Dialect::OpenAiResponses, whole.to_string()).unwrap(), reply);
    assert_eq!((reply.text.as_str(), reply.calls[0].id.as_str(), reply.finish), ("Hi", "c", Finish::Length));
    assert_eq!(reply.usage.map(|usage| (usage.prompt_tokens, usage.cache_read_tokens)), Some((9, 4)));
    let text = json!({"slot": "text", "bytes": 2, "id": "m", "phase": "commentary"});
    let verbatim = Some(json!([reasoning, text, {"slot": "call", "id": "f"}]).into());
    assert_eq!(
        reply.reasoning,
        Some(Reasoning { text: "Hm".into(), dialect: Dialect::OpenAiResponses, verbatim })
    );
}

#[test]
fn a_rejection_tells_what_it_names_and_a_wrong_setting_is_not_blamed_on_the_prompt() {
    use crate::Refused::*;
    for (status, error, refused) in [
        (400, json!({"message": "tools.12.custom.input_schema: JSON schema is invalid"}), Some(Tool(12))),
        (400, json!({"message": "Invalid schema", "param": "tools[3].parameters"}), Some(Tool(3))),
        (
            400,
            json!({"message": "messages.1.content.0: Invalid `signature` in `thinking` block"}),
            Some(Reasoning),
        ),
        (400, json!({"message": "No", "code": "invalid_encrypted_content"}), Some(Reasoning)),
        (
            400,
            json!({"message": "Tool call id was a but must be a-z, with a length of 9."}),
            Some(MistralForm),
        ),
        (500, json!({"message": "image input is not supported"}), Some(Unknown)),
        (400, json!({"message": "Input data may contain inappropriate content."}), Some(Unknown)),
        (400, json!({"message": "Unsupported value: 'none'", "param": "reasoning.effort"}), None),
        (400, json!({"message": "`temperature` is deprecated for this model"}), None),
        (404, json!({"message": "no such route"}), None),
    ] {
        let classified = classify(Some(status), &json!({"error": error}).to_string());
        assert_eq!((classified.fault, classified.refused), (ModelFault::Rejected, refused), "{error}");
    }
}

#[test]
fn every_framing_gives_the_same_reply() {
    let event = r#"{"choices":[{"delta":{"content":"你好 🌍"},"finish_reason":"stop"}]}"#;
    let whole = json!({"choices": [{"message": {"content": [{"type": "text", "text": "你好 🌍"}]}}]});
    for body in [
        format!("\u{feff}: OPENROUTER PROCESSING\r\n\r\nid: 1\r\ndata:{event}\r\n\r\ndata: [DONE]\r\n\r\n"),
        format!("data: ping\r\rdata: {event}\r\rdata: [DONE]"),
        format!("data: {event}\ndata: [DONE]\ndata: {event}\n"),
        format!("data: {}\r\n\r\n", event.replacen(':', ":\r\ndata: ", 1)),
        format!("data: {event}\n\ndata: {{\"usa"),
        format!("\n\n{whole}"),
        format!("{whole:#}"),
    ] {
        assert_eq!(
            decode(Dialect::Compatible, &body),
            Ok(Reply { text: "你好 🌍".into(), ..Reply::default() }),
            "{body}"
        );
    }
}

#[test]
fn a_character_split_between_events_is_joined() {
    let delta = |json: &str| format!("data: {{\"choices\":[{{\"delta\":{json}}}]}}\n\n");
    let arguments =
        |text: &str| delta(&format!(r#"{{"tool_calls":[{{"function":{{"arguments":"{text}"}}}}]}}"#));
    let pieces = [
        delta(r#"{"content":"a\ud83c"}"#),
        delta(r#"{"content":"\udf0d\\ud83c"}"#),
        arguments(r"\ud83c"),
        arguments(r"\udf0d"),
    ];
    let reply = decode(Dialect::Compatible, pieces.concat() + "data: [DONE]").unwrap();
    assert_eq!((reply.text.as_str(), reply.calls[0].arguments.as_str()), (r"a🌍\ud83c", "🌍"));
}

#[test]
fn a_stream_that_ends_early_is_no_reply() {
    for (dialect, body) in [
        (Dialect::Compatible, ""),
        (Dialect::Compatible, "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"),
        (Dialect::Compatible, "data: {\"choices\":[{\"delta\n\ndata: [DONE]\n\n"),
        (Dialect::Ollama, "{\"message\":{\"content\":\"a\"},\"done\":false}\n"),
        (Dialect::Anthropic, "data: {\"type\":\"message_start\",\"message\":{}}\n\n"),
    ] {
        assert_eq!(decode(dialect, body).unwrap_err().fault, ModelFault::Broken, "{body}");
    }
}

#[test]
fn an_error_inside_a_success_is_an_error() {
    use ModelFault::*;
    for (dialect, body, fault) in [
        (Dialect::OpenRouter, r#"data: {"error":{"code":402,"message":"No"},"choices":[]}"#, Account),
        (Dialect::OpenRouter, r#"data: {"choices":[{"error":{"code":502,"message":"No"}}]}"#, Busy),
        (Dialect::DeepSeek, r#"data: {"choices":[{"finish_reason":"insufficient_system_resource"}]}"#, Busy),
        (Dialect::Compatible, r#"{"object":"error","message":"No","code":400}"#, Rejected),
        (Dialect::Compatible, r#"error: {"message":"exceeds the available context size"}"#, Overflow),
        (Dialect::Compatible, "<!doctype html>\n<p>Welcome", Rejected),
        (Dialect::Gemini, "[{\n\"error\":{\"code\":429,\"message\":\"No\"}\n}]", Busy),
        (Dialect::Ollama, "{\"message\":{\"content\":\"a\"}}\n{\"error\":\"runner stopped\"}\n", Busy),
        (Dialect::OpenAiResponses, r#"data: {"type":"error","code":"context_length_exceeded"}"#, Overflow),
        (
            Dialect::OpenAiResponses,
            r#"data: {"type":"response.failed","response":{"error":{"code":"server_error"}}}"#,
            Busy,
        ),
        (
            Dialect::OpenAiResponses,
            r#"data: {"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}"#,
            Rejected,
        ),
        (Dialect::Anthropic, r#"data: {"type":"error","error":{"type":"overloaded_error"}}"#, Busy),
    ] {
        assert_eq!(decode(dialect, body).unwrap_err().fault, fault, "{body}");
    }
}

#[test]
fn errors_are_classified() {
    use ModelFault::*;
    for (status, message, fault, window) in [
        (
            400,
            "This model's maximum context length is 8192 tokens. However, you requested 9000",
            Overflow,
            Some(8192),
        ),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", Overflow, Some(200_000)),
        (
            400,
            "The input token count (9) exceeds the maximum number of tokens allowed (1,048,576).",
            Overflow,
            Some(1_048_576),
        ),
        (400, "Range of input length should be [1, 30720]", Overflow, Some(30720)),
        (413, "", Overflow, None),
        (429, "Too many tokens for the context window each minute", Busy, None),
        (429, "You exceeded your current quota, please check your plan and billing details", Busy, None),
        (429, "insufficient_quota", Account, None),
        (400, "Your credit balance is too low", Account, None),
        (400, "API key not valid", Account, None),
        (400, "Model Not Exist", Account, None),
        (404, "", Rejected, None),
        (422, "bad temperature", Rejected, None),
        (500, "model requires more system memory", Rejected, None),
        (529, "Overloaded", Busy, None),
    ] {
        let error = classify(Some(status), &json!({"error": {"message": message}}).to_string());
        assert_eq!(
            (error.fault, error.context_tokens, error.retryable),
            (fault, window, fault == Busy),
            "{message}"
        );
    }
    let gemini = classify(Some(429), r#"[{"error":{"details":[{},{"retryDelay":"1.5s"}]}}]"#);
    assert_eq!(gemini.retry_after, Some(std::time::Duration::from_millis(1500)));
}

#[test]
fn think_tags_at_the_start_are_reasoning() {
    for (written, reasoning, text) in [
        ("\n<think>a < b</think>\n\nYes", Some("a < b"), "Yes"),
        ("<think>\n\n</think>Yes", None, "Yes"),
        ("<thought>cut </tho", Some("cut </tho"), ""),
        ("Use <think>x</think>", None, "Use <think>x</think>"),
        (" <thin", None, " <thin"),
        ("So, yes.\n</think>\n\nYes", Some("So, yes."), "Yes"),
        ("So, `yes`. </think>Yes", Some("So, `yes`."), "Yes"),
        ("End it with `</think>`.", None, "End it with `</think>`."),
        ("The tag </think> ends it.", None, "The tag </think> ends it."),
        ("```\n</think>\n```", None, "```\n</think>\n```"),
    ] {
        let reply = chat(written.chars().map(|character| json!({"content": character})));
        assert_eq!(reply, chat([json!({"content": written})]));
        assert_eq!(
            (reply.reasoning.as_ref().map(|it| it.text.as_str()), reply.text.as_str()),
            (reasoning, text)
        );
    }
}

#[test]
fn reasoning_details_are_merged_and_signatures_kept() {
    let text = |text: &str, signature: Option<&str>| json!({"type": "reasoning.text", "text": text, "signature": signature});
    let secret = json!({"type": "reasoning.encrypted", "data": "x"});
    let extra = json!({"google": {"thought_signature": "g"}});
    let reply = chat([
        json!({"reasoning": "a", "reasoning_details": [text("a", None)]}),
        json!({"reasoning": "b", "reasoning_details": [text("b", None)]}),
        json!({"reasoning_details": [text("", Some("s")), secret]}),
        json!({"tool_calls": [{"function": {"name": "f", "arguments": {"n": 1}}, "extra_content": extra}]}),
    ]);
    let verbatim = json!({"reasoning": "ab", "reasoning_details": [text("ab", Some("s")), secret]});
    assert_eq!(
        reply.reasoning,
        Some(Reasoning { text: "ab".into(), dialect: Dialect::Compatible, verbatim: Some(verbatim.into()) })
    );
    assert_eq!(
        (reply.calls[0].arguments.as_str(), &reply.calls[0].verbatim),
        (r#"{"n":1}"#, &Some(extra.into()))
    );
}

#[test]
fn anthropic_blocks_may_overlap() {
    let start = |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300});
    let body = events([
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        start(1, json!({"type": "redacted_thinking", "data": "x"})),
        start(2, json!({"type": "tool_use", "id": "a", "name": "f", "input": {}})),
        start(3, json!({"type": "tool_use", "id": "b", "name": "f", "input": {}})),
        delta(0, json!({"thinking": "hm"})),
        json!({"type": "ping"}),
        delta(2, json!({"partial_json": "{\"n\":1}"})),
        delta(0, json!({"signature": "s"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 5}}),
    ]);
    let reply = decode(Dialect::Anthropic, body).unwrap();
    let blocks =
        r#"[{"type":"thinking","thinking":"hm","signature":"s"},{"type":"redacted_thinking","data":"x"}]"#;
    assert_eq!(reply.reasoning.unwrap().verbatim, JsonText::parse(blocks).ok());
    assert_eq!(
        reply.calls.iter().map(|call| call.arguments.as_str()).collect::<Vec<_>>(),
        [r#"{"n":1}"#, ""]
    );
    let usage = Usage {
        prompt_tokens: 321,
        cache_read_tokens: 20,
        cache_write_tokens: 300,
        completion_tokens: 5,
        cost_nanos: None,
    };
    assert_eq!((reply.finish, reply.usage), (Finish::Length, Some(usage)));
}

#[test]
fn sizes_are_bounded() {
    let endless_line = decode_in(Dialect::Compatible, &vec![b'x'; MAX_REPLY_BYTES + 1], 1 << 20);
    assert_eq!(endless_line, Err(too_large()));
    let calls: Vec<_> = (0..=MAX_CALLS).map(|_| json!({"function": {"name": "f"}})).collect();
    let body = json!({"choices": [{"message": {"tool_calls": calls}}]}).to_string();
    assert_eq!(decode_in(Dialect::Compatible, body.as_bytes(), usize::MAX), Err(too_large()));
}

const SAMPLES: [(Dialect, &[u8]); 4] = [
    (Dialect::Compatible, include_bytes!("../../tests/wire/ollama-openai/parallel-stream.response.sse")),
    (Dialect::Ollama, include_bytes!("../../tests/wire/ollama-native/parallel-stream.response.ndjson")),
    (Dialect::Anthropic, include_bytes!("../../tests/wire/ollama-anthropic/parallel-stream.response.sse")),
    (Dialect::Anthropic, include_bytes!("../../tests/wire/llama-anthropic/reasoning-stream.response.sse")),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_stream_never_panics_and_chunking_never_matters(
        (dialect, sample) in prop::sample::select(&SAMPLES[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop::collection::vec(any::<u8>(), 0..3)), 0..4),
    ) {
        let mut body = sample.to_vec();
        for (at, bytes) in edits {
            let at = at.index(body.len());
            body.splice(at..=at, bytes);
        }
        let _ = decode(dialect, body);
    }
}
