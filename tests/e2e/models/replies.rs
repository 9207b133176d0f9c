//! What becomes of replies as models really write them, and of plain requests.

use std::sync::Arc;

use parking_lot::Mutex;
use silica::{ErrorCode, commands::Ruling};
use silica_tests::*;

use super::{profile, serve};

const TOOL: &str = "silicon_manager";

fn create(name: &str) -> String {
    json!({"action": "create_being", "name": name, "soul": "Kind."}).to_string()
}

fn chunks(deltas: Vec<Value>, finish_reason: &str) -> Say {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}));
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]});
    Say::Chunks(chunks.chain([last]).collect())
}

/// A delta with a whole call, and whatever `head` has of an index and an id.
fn piece(mut head: Value, arguments: &str) -> Value {
    head["function"] = json!({"name": TOOL, "arguments": arguments});
    json!({"tool_calls": [head]})
}

async fn beings(rig: &Rig) -> Vec<Value> {
    rig.events("being_created")
        .await
        .into_iter()
        .skip(1)
        .map(|created| created.data["name"].clone())
        .collect()
}

#[test]
fn calls_with_no_index_no_id_or_a_shared_one_each_get_their_own_result() {
    let heads = [
        [json!({"id": "a"}), json!({"id": "b"})],
        [json!({"index": 0}), json!({"index": 1})],
        [json!({"index": 0, "id": "a"}), json!({"index": 0, "id": "b"})],
    ];
    let round = |(round, [first, second]): (usize, [Value; 2])| {
        let (one, two) = (create(&format!("one{round}")), create(&format!("two{round}")));
        chunks(vec![json!({"content": "Hiring."}), piece(first, &one), piece(second, &two)], "stop")
    };
    Setup::new(steps(heads.into_iter().enumerate().map(round))).run(async |rig| {
        rig.ask("curator", "Hire.").await;
        let names: Vec<Value> =
            rig.model.last().results().iter().map(|result| result["result"]["name"].clone()).collect();
        assert_eq!(names, ["one0", "two0", "one1", "two1", "one2", "two2"]);
        assert_eq!(rig.model.last().messages()[2]["content"], "Hiring.");
    });
}

#[test]
fn a_call_written_as_text_runs_alone_but_not_within_prose() {
    let written =
        |name| format!(r#"<tool_call>{{"name": "{TOOL}", "arguments": {}}}</tool_call>"#, create(name));
    let quoted = format!("You could write {} for that.", written("Bo"));
    Setup::new(steps([say(&written("Ada")), say(&quoted)])).run(async |rig| {
        assert_eq!(rig.ask("curator", "Hire.").await, quoted);
        assert_eq!(beings(rig).await, ["Ada"]);
        assert_eq!(rig.events("tool_called").await[0].data["repairs"], json!(["call_as_text"]));
    });
}

#[test]
fn each_repair_is_recorded_with_what_was_written_and_valid_arguments_arrive_unchanged() {
    let awkward = "```json\n{\"a\": 1,}\n```\nC:\\new \\frac{\\theta}{2}";
    let valid = json!({"action": "create_being", "name": "Ada", "soul": awkward}).to_string();
    let cases = [
        (valid, json!([])),
        (create("B").replace("Kind.", "Two\nlines"), json!(["control_characters"])),
        (create("C").replace('"', "\\\""), json!(["double_escapes"])),
        (create("D").replace('}', ""), json!(["missing_brackets"])),
        (create("E").replace('}', ",}"), json!(["trailing_comma"])),
        (format!("```json\n{}\n```", create("F")), json!(["fence"])),
        (format!("{} Done!", create("G")), json!(["surrounding_text"])),
        (json!(create("H")).to_string(), json!(["json_in_string"])),
        (r#"{"action": "list_beings", "limit": "1"}"#.to_owned(), json!(["wrong_scalar_type"])),
    ];
    Setup::new(steps([calls(cases.iter().map(|(written, _)| (TOOL, json!(written))))])).run(async |rig| {
        assert!(rig.engine().ask("curator", "Hire.").await.unwrap().failed_calls.is_empty());
        let called = rig.events("tool_called").await;
        assert_eq!(called.len(), cases.len());
        for (called, (written, repairs)) in called.iter().zip(&cases) {
            assert_eq!(&called.data["repairs"], repairs, "{written}");
            let recorded =
                called.data["written"].as_str().map(|it| silica_core::seal::open_text(&rig.core().home, it));
            assert_eq!(recorded.as_deref(), (*repairs != json!([])).then_some(written.as_str()));
        }
        assert_eq!(rig.call(TOOL, json!({"action": "get_code", "being_id": "Ada"})).await["soul"], awkward);
    });
}

#[test]
fn truncated_arguments_never_run_and_the_model_is_told() {
    let head = || json!({"index": 0, "id": "a"});
    let script = steps([
        chunks(vec![piece(head(), &create("Ada").replace(".\"}", ""))], "tool_calls"),
        chunks(vec![piece(head(), &create("Bo").replace('}', ""))], "length"),
        chunks(Vec::new(), "length"),
    ]);
    let script =
        move |seen: &Seen| if seen.mentions("output limit before") { say("done") } else { script(seen) };
    Setup::new(script).run(async |rig| {
        assert_eq!(rig.engine().ask("curator", "Hire.").await.unwrap().failed_calls.len(), 2);
        assert!(beings(rig).await.is_empty());
        for result in rig.model.seen()[2].results() {
            assert!(result["error"]["message"].as_str().unwrap().starts_with("nothing was run"), "{result}");
        }
    });
}

#[test]
fn reasoning_stays_out_of_the_reply_and_goes_back_unchanged_after_a_restart() {
    let details = json!([{"type": "reasoning.encrypted", "data": "AAEC/+==", "id": "r1"}]);
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    for (provider, thought, head, place, expected) in [
        (
            "deepseek",
            json!({"reasoning_content": "Hm…"}),
            json!({"id": "a"}),
            "/reasoning_content",
            json!("Hm…"),
        ),
        (
            "openrouter",
            json!({"reasoning_details": details}),
            json!({"id": "a"}),
            "/reasoning_details",
            details.clone(),
        ),
        (
            "gemini",
            json!({}),
            json!({"id": "a", "extra_content": signature}),
            "/tool_calls/0/extra_content",
            signature.clone(),
        ),
    ] {
        let first = chunks(vec![thought, piece(head, &create("Ada"))], "tool_calls");
        let last = chunks(vec![json!({"reasoning_content": "Enough."}), json!({"content": "done"})], "stop");
        Setup::new(steps([first, last])).setting("AIClients.Default.Provider", provider).run(async |rig| {
            rig.crash_after(|record| record.envelope.kind.name() == "tool_finished");
            rig.tell("curator", "Hire.").await;
            rig.idle().await;
            assert_eq!(rig.events("turn_resumed").await.len(), 1);
            assert_eq!(rig.model.last().messages()[2].pointer(place), Some(&expected), "{provider}");
            assert_eq!(rig.events("model_responded").await[1].data["text"], "done");
        });
    }
}

#[test]
fn anthropic_gets_its_signed_thinking_back_after_a_restart_and_cache_markers() {
    let thinking = json!({"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk"});
    let stream = |blocks: Vec<Value>| {
        let starts = blocks.into_iter().enumerate().flat_map(|(index, block)| {
            let start = json!({"type": "content_block_start", "index": index, "content_block": block});
            [start, json!({"type": "content_block_stop", "index": index})]
        });
        let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 100, "output_tokens": 5});
        let end = [
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
            json!({"type": "message_stop"}),
        ];
        let events = [json!({"type": "message_start", "message": {}})].into_iter().chain(starts).chain(end);
        events
            .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
            .collect::<String>()
    };
    let input = json!({"action": "write", "key": "limits.hops", "value": 3});
    let first = stream(vec![
        thinking.clone(),
        json!({"type": "tool_use", "id": "t1", "name": "config", "input": input}),
    ]);
    let last = stream(vec![json!({"type": "text", "text": "done"})]);
    Setup::default().env("SILICA_MODEL_URL", "").setting("budgets.day_money", "none").run(async |rig| {
        let seen: Arc<Mutex<Value>> = Arc::default();
        let kept = Arc::clone(&seen);
        let url = serve(move |path, body| {
            let answer = if body["messages"][1].is_null() { &first } else { &last };
            (path == "/v1/messages").then(|| *kept.lock() = body).map(|()| answer.clone())
        });
        let prices = json!({"InputPrice": 1000, "OutputPrice": 2000, "CacheReadPrice": 100});
        profile(rig, "Default", &format!("{}/v1/messages", url.await), prices).await;
        rig.tell("curator", "Go.").await;
        rig.question().await;
        rig.restart().await;
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        let seen = seen.lock().clone();
        assert_eq!(seen["messages"][1]["content"][0], thinking);
        assert!(
            seen["system"][0]["cache_control"].is_object()
                && seen["messages"][2].to_string().contains("cache_control")
        );
        // Each call has 10 uncached prompt tokens, 1,000 read from the cache, 100 written to it, and 5 output
        // tokens.
        assert_eq!(rig.call("token_audit", json!({"action": "summary"})).await["cost"], 0.49);
    });
}

#[test]
fn a_plain_request_gives_text_or_typed_json_and_is_retried_and_counted() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct City {
        name: String,
        people: u32,
    }
    Setup::new(|seen| say(seen.opening())).run(async |rig| {
        let engine = rig.engine();
        assert_eq!(engine.request("Echo.", "Hello.").await.unwrap(), "Hello.");
        assert_eq!((rig.model.last().system(), rig.model.last().tools().len()), ("Echo.", 0));
        let json = r#"{"name": "Ulm", "people": 130000}"#;
        for reply in [json.to_owned(), format!("```json\n{json}\n```"), format!("Sure [1]: {json}. More?")] {
            assert_eq!(
                engine.request_json("", &reply).await,
                Ok(City { name: "Ulm".into(), people: 130_000 })
            );
        }
        assert!(
            engine.request_json::<City>("", "No idea.").await.unwrap_err().message.contains("not the JSON")
        );
        assert_eq!(rig.call("token_audit", json!({"action": "summary"})).await["total_tokens"], 5 * 110);

        for (answer, code, attempts) in [
            (http(503, "busy"), ErrorCode::Failed, 4),
            (http(400, "prompt is too long"), ErrorCode::Limit, 1),
            (Say::delta(json!({"content": "[1, 2"}), "length"), ErrorCode::Limit, 1),
        ] {
            let before = rig.model.seen().len();
            rig.model.script(move |_| answer.clone());
            assert_eq!(engine.request("", "Count.").await.unwrap_err().code, code);
            assert_eq!(rig.model.seen().len() - before, attempts);
        }
    });
}
