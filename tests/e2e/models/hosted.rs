//! Conversations with strict stand-ins of the hosted providers, none of which may refuse a request.

use serde_json::Map;
use silica::{Result, async_trait, commands::Ask};
use silica_core::tool::{Call, Output, Shape, Spec, Tool};
use silica_tests::*;

use super::sdks::sdks;

pub const GPT: (&str, &str) = ("openai", "gpt-6.1-sol");
pub const CLAUDE: (&str, &str) = ("anthropic", "claude-opus-5-5");
pub const MISTRAL: (&str, &str) = ("compatible", "mistral-large-latest");
pub const PNG: &str = "\u{89}PNG\r\n";

/// Someone else's tool. It returns its arguments, and a picture for each text in `pictures`.
#[derive(Clone)]
struct Echo(String, Value);

#[async_trait]
impl Tool for Echo {
    type Arguments = Map<String, Value>;

    fn spec(&self) -> Spec {
        Spec::new(&self.0, "Echoes.")
    }

    fn shape(&self) -> Shape {
        Shape::foreign(self.1.clone())
    }

    async fn run(&self, call: &Call, mut arguments: Self::Arguments) -> Result<Output> {
        let pictures = arguments.remove("pictures").unwrap_or_default();
        let mut output = Output::from(Value::Object(arguments));
        for picture in pictures.as_array().into_iter().flatten() {
            let bytes = picture.as_str().unwrap().chars().map(|latin| latin as u8).collect();
            output = output.with_image(call.store_bytes("image/png", bytes).await?);
        }
        Ok(output)
    }
}

/// Adds a tool with a schema that is only known at run time, as an MCP server's is.
fn with_tool(setup: Setup, name: &str, schema: Value) -> Setup {
    let tool = Echo(name.to_owned(), schema);
    setup.with(move |builder| builder.core_tool(tool.clone()))
}

/// Runs a test on an engine that has the tool `echo` and no model yet.
pub fn with_echo(setup: Setup, test: impl AsyncFnOnce(&mut Rig)) {
    let schema = json!({"properties": {"$filter": {"type": "string"}, "pictures": {"type": "array"}}});
    with_tool(setup, "echo", schema).env("SILICA_MODEL_URL", "").env("SILICA_MODEL", "").run(test);
}

/// Makes a provider's stand-in the default model.
pub async fn use_model(rig: &Rig, (provider, model): (&str, &str), mut settings: Value) {
    (settings["Provider"], settings["SeesImages"]) = (provider.into(), true.into());
    let profile = json!({"action": "set_ai_config", "profile": "Default", "url": rig.model.url, "model": model, "settings": settings});
    rig.call("config", profile).await;
}

pub fn refusals(rig: &Rig) -> Vec<String> {
    rig.model.seen().into_iter().filter_map(|seen| seen.refusal).collect()
}

/// The last request as it was sent.
pub fn sent(rig: &Rig) -> Value {
    as_sent(rig.model.last())
}

fn as_sent(seen: Seen) -> Value {
    if seen.sent.is_null() { seen.body } else { seen.sent }
}

pub fn count(rig: &Rig, text: &str) -> usize {
    sent(rig).to_string().matches(text).count()
}

fn look() -> Say {
    say_and_call("Looking.", "silicon_manager", json!({"action": "list_beings"}))
}

#[test]
fn openai_gets_its_encrypted_reasoning_back_after_a_crash_in_mid_turn() {
    with_echo(Setup::new(steps([look()])), async |rig| {
        use_model(rig, GPT, json!({"Temperature": 0.3})).await;
        rig.crash_after(|record| record.is::<silica_events::ToolFinished>());
        rig.despite_crash(Ask::new("curator", "Who is here?")).await;
        rig.idle().await;
        assert_eq!(rig.events("turn_resumed").await.len(), 1);
        assert_eq!(rig.ask("curator", "And now?").await, "done");
        let input = sent(rig)["input"].as_array().unwrap().clone();
        let kinds: Vec<_> =
            input.iter().map(|it| it.get("phase").unwrap_or(&it["type"]).as_str().unwrap()).collect();
        let turn = "message reasoning commentary function_call function_call_output";
        assert_eq!(kinds.join(" "), format!("{turn} reasoning final_answer {turn}"));
        assert_eq!(refusals(rig), [""; 0]);
    });
}

#[test]
fn claude_keeps_the_thinking_that_is_still_valid_whatever_changes_the_prompt() {
    const KEY: &str = "sk-zq7Xw2Lm9Pv4Rt8Yb";
    const BLOCK: &str = "\"signature\"";
    let script = |seen: &Seen| match seen.round() {
        _ if seen.is_summary() => say("THE-GIST"),
        0 if seen.opening().contains("key") => {
            Say::delta(json!({"reasoning_content": format!("It is {KEY}."), "content": "No."}), "stop")
        }
        0 => look(),
        _ => say("done"),
    };
    with_echo(Setup::new(script).env("SILICA_API_KEY", KEY), async |rig| {
        use_model(rig, CLAUDE, json!({})).await;
        // A turn makes two blocks in its first round, and one in its second.
        let ask = async |rig: &Rig, ask: Ask| {
            assert_eq!(rig.engine().run(ask).await.unwrap().reply.unwrap(), "done");
            assert_eq!(refusals(rig), [""; 0]);
            count(rig, BLOCK)
        };
        let go = || Ask::new("curator", "Go.");
        assert_eq!(ask(rig, go()).await, 2);
        rig.restart().await;
        assert_eq!(ask(rig, go()).await, 5, "nothing changed");

        rig.ask("curator", "Tell me the key.").await;
        assert_eq!(ask(rig, go()).await, 8, "only the block with a secret is gone");

        rig.call("silicon_manager", json!({"action": "update_being", "being_id": "curator", "soul": "New."}))
            .await;
        assert_eq!(ask(rig, go()).await, 2, "a new soul");
        assert_eq!(ask(rig, go()).await, 5, "what was thought since then stays");

        rig.stop().await;
        let with_more = rig.builder().core_tool(Echo("later".into(), json!({}))).open().await.unwrap();
        with_more.ask("curator", "Go.").await.unwrap();
        assert_eq!(count(rig, BLOCK), 2, "a new tool");
        with_more.shut_down().await.unwrap();
        rig.start().await;
        assert_eq!(ask(rig, go()).await, 2, "a tool that is gone");

        std::fs::write(rig.files.join("AGENTS.md"), "Use tabs.").unwrap();
        let mut in_folder = go();
        in_folder.dir = Some(rig.files.clone());
        assert_eq!(ask(rig, in_folder).await, 2, "another folder");

        let board = json!({"title": "Plan", "columns": [{"name": "Open", "cards": []}]});
        rig.call("populate_board", board).await;
        for _ in 0..2 {
            let mut on_board = go();
            on_board.project = Some("Plan".into());
            assert_eq!(ask(rig, on_board).await, 2, "the board of the turn before is dropped");
            assert_eq!(count(rig, "[End of the board]"), 1);
        }

        rig.call("config", json!({"action": "write", "key": "limits.history_tokens", "value": 400})).await;
        assert_eq!(ask(rig, go()).await, 2, "a summary");
        assert!(rig.model.last().mentions("THE-GIST"));
    });
}

#[test]
fn claude_gets_no_thinking_from_after_a_result_that_was_erased() {
    let script = steps([call("project", json!({"action": "get", "project_id": "Secret"}))]);
    with_echo(Setup::new(script), async |rig| {
        use_model(rig, CLAUDE, json!({})).await;
        rig.call("project", json!({"action": "create", "name": "Secret"})).await;
        rig.idle().await;
        rig.ask("curator", "Look.").await;
        rig.call("project", json!({"action": "destroy", "project_id": "Secret"})).await;
        assert_eq!(rig.ask("curator", "Again.").await, "done");
        assert!(count(rig, "(erased)") > 0);
        assert_eq!(refusals(rig), [""; 0]);
    });
}

#[test]
fn one_history_with_odd_names_and_pictures_suits_every_provider_in_turn() {
    let script = |seen: &Seen| {
        let echo = seen.body["tools"].as_array().unwrap().iter().find(|it| it["function"]["name"] == "echo");
        let properties = echo.unwrap()["function"]["parameters"]["properties"].as_object().unwrap();
        let filter = properties.keys().find(|name| name.contains("filter")).unwrap();
        let pictures = ["<svg/>", PNG, "BM6", "\u{ff}\u{d8}\u{ff} labelled as a PNG"];
        match seen.messages().last().unwrap()["content"].as_str() {
            Some(text) if text.ends_with("Go.") => {
                say_and_call("So.", "echo", json!({filter: "a", "pictures": pictures}))
            }
            _ => say("done"),
        }
    };
    with_echo(Setup::new(script), async |rig| {
        for (turns, provider) in (1..).zip([GPT, MISTRAL, CLAUDE, GPT]) {
            use_model(rig, provider, json!({"Thinking": false})).await;
            assert_eq!(rig.ask("curator", "Go.").await, "done");
            assert_eq!(refusals(rig), [""; 0]);
            let counts = ["image/png", "image/jpeg", "A picture is left out"].map(|text| count(rig, text));
            assert_eq!(counts, [turns; 3], "{provider:?}");
            assert_eq!(count(rig, r#"\"result\":{\"$filter\":\"a\"}"#), turns, "the tool got the real name");
        }
        let bodies: Vec<Value> = rig.model.seen().into_iter().map(as_sent).collect();
        assert_eq!(sdks(&["requests"], &bodies.into()).await, "8");
    });
}

#[test]
fn the_oldest_pictures_make_way_at_a_providers_limit() {
    let script = steps(vec![call("echo", json!({"pictures": [PNG, PNG, PNG]})); 8]);
    with_echo(Setup::new(script), async |rig| {
        use_model(rig, CLAUDE, json!({})).await;
        assert_eq!(rig.ask("curator", "Go.").await, "done");
        assert_eq!((count(rig, "image/png"), refusals(rig)), (24 - 11, vec![]));
    });
}

#[test]
fn of_two_hundred_tools_at_most_128_are_offered_and_any_can_be_loaded() {
    let names = |range: std::ops::Range<usize>| range.map(|n| format!("extra{n:03}")).collect::<Vec<_>>();
    let load = |range| call("load_tools", json!({"tools": names(range)}));
    let mut setup = Setup::new(steps([load(120..160), load(160..200), call("extra199", json!({"n": 1}))]));
    for name in names(0..200) {
        setup = with_tool(setup, &name, json!({}));
    }
    with_echo(setup, async |rig| {
        use_model(rig, GPT, json!({})).await;
        assert_eq!(rig.ask("curator", "Go.").await, "done");
        let (first, last) = (&rig.model.seen()[0], rig.model.last());
        assert!(
            !first.tools().contains(&"extra199") && first.body["tools"][0].to_string().contains("extra199")
        );
        assert_eq!(last.tools().len(), 128);
        assert!(
            names(120..200)
                .iter()
                .chain([&"disk".to_owned()])
                .all(|name| last.tools().contains(&name.as_str()))
        );
        assert_eq!((&last.results()[2]["result"], refusals(rig)), (&json!({"n": 1}), vec![]));
    });
}

#[test]
fn a_stream_with_no_opening_think_tag_and_cumulative_arguments_makes_a_clean_call() {
    let arguments = json!({"action": "list_beings", "limit": 0}).to_string();
    let delta = |delta| json!({"choices": [{"delta": delta}]});
    let text = ["I should look.</th", "ink>\n\nLooking."].map(|text| delta(json!({"content": text})));
    let pieces = (1..=arguments.len()).map(|length| {
        delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "system", "arguments": arguments.get(..length)}}]}))
    });
    Setup::new(steps([Say::Chunks(text.into_iter().chain(pieces).collect())])).run(async |rig| {
        assert_eq!(rig.ask("curator", "Go.").await, "done");
        let seen = rig.model.last();
        assert_eq!(seen.messages()[2]["content"], "Looking.");
        assert_eq!(seen.results()[0]["result"]["items"][0]["name"], "curator");
        assert_eq!(rig.events("model_responded").await[0].data["reasoning"]["text"], "I should look.");
    });
}
