//! The bytes of requests. The files in `golden/` are frozen: recorded requests are audited against
//! these encodings, so a difference is a fault in the code and never in the file.

use std::{fs, path::Path};

use proptest::prelude::*;
use serde_json::{Value, json};
use silica_events::{Dialect, Dialect::*, JsonText, Parameters, Reasoning, ToolSchema};
use silica_models::{Call, Image, Message, Prompt, default_token_limit_field, encode, request_dialect};

use crate::{parameters, seeded, user};

const DIALECTS: [Dialect; 14] = [
    Compatible,
    OpenAi,
    OpenRouter,
    DeepSeek,
    DashScope,
    Gemini,
    Ollama,
    Anthropic,
    OpenAiResponses,
    Mistral,
    Anthropic2,
    OpenRouter2,
    Gemini2,
    OllamaCompatible,
];

fn call(id: &str, tool: &str, verbatim: Option<Value>) -> Call {
    Call {
        id: id.into(),
        tool: tool.into(),
        arguments: json!({"p": "C:\\a"}).into(),
        verbatim: verbatim.map(JsonText::from),
    }
}

fn said(text: &str, reasoning: Option<Reasoning>, calls: Vec<Call>) -> Message {
    Message::Assistant { text: text.into(), reasoning, calls }
}

fn result(call: &Call, content: &str, failed: bool, images: Vec<Image>) -> Message {
    Message::Result {
        call_id: call.id.clone(),
        tool: call.tool.clone(),
        content: content.into(),
        failed,
        images,
    }
}

fn reasoning(dialect: Dialect) -> Option<Reasoning> {
    let verbatim = match dialect {
        Anthropic => Some(json!([{"type": "thinking", "thinking": "Hm.", "signature": "s"}])),
        Anthropic2 => Some(json!([{"slot": "text", "bytes": 8}, {"type": "redacted_thinking", "data": "x"}])),
        OpenAiResponses => Some(json!([
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
            {"slot": "text", "bytes": 8, "id": "msg_1", "phase": "commentary"},
            {"slot": "call", "id": "fc_1"},
        ])),
        OpenRouter | OpenRouter2 => {
            Some(json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]}))
        }
        Gemini | Gemini2 => Some(json!({})),
        _ => None,
    };
    Some(Reasoning { text: "Hm.".into(), dialect, verbatim: verbatim.map(JsonText::from) })
}

/// A turn under another provider that was cut short, and then one of the dialect's own.
fn conversation(dialect: Dialect) -> Prompt {
    let foreign = [call("functions.mail:0", "mail.send", None), call(&"x".repeat(41), "gone", None)];
    let own = call("c1", "disk", Some(json!({"google": {"thought_signature": "g"}})));
    let picture = Image { media_type: "image/png".into(), bytes: vec![0xff, 0, 1, 2] };
    let tool = |name: &str| ToolSchema {
        name: name.into(),
        description: "Does.".into(),
        parameters: json!({"type": "object"}).into(),
    };
    let messages = vec![
        user("One \"é\"\u{1}\t"),
        said(" ", None, vec![]),
        user("Two"),
        said(
            "",
            reasoning(if dialect.provider() == Anthropic { OpenRouter } else { Anthropic }),
            foreign.to_vec(),
        ),
        result(&foreign[0], "", false, vec![]),
        result(&foreign[1], "No.", true, vec![]),
        user("Three"),
        said("Well.", None, vec![]),
        said("Looking.", reasoning(dialect), vec![own.clone()]),
        result(&own, "Seen.", false, vec![picture]),
    ];
    Prompt { system: "Be brief.".into(), tools: vec![tool("disk"), tool("mail.send")], messages }
}

fn encoded(parameters: &Parameters, prompt: &Prompt) -> Value {
    serde_json::from_slice(&encode(parameters, prompt)).unwrap()
}

#[test]
fn each_dialect_is_frozen() {
    for dialect in DIALECTS {
        let settings = |thinking| Parameters {
            token_limit_field: default_token_limit_field(dialect),
            temperature: Some(1.25),
            thinking,
            model: if dialect == OpenRouter2 { "anthropic/m" } else { "m" }.into(),
            ..parameters(dialect)
        };
        let without_tools =
            Prompt { messages: conversation(dialect).messages.split_off(7), ..Prompt::default() };
        let bodies = [
            encode(&settings(Some(true)), &conversation(dialect)),
            encode(&settings(Some(false)), &without_tools),
            encode(&Parameters { dialect, ..Parameters::default() }, &Prompt::default()),
        ];
        let lines = bodies.map(|body| String::from_utf8(body).unwrap() + "\n").concat();
        let name = format!("tests/golden/{dialect:?}.jsonl").to_lowercase();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        assert_eq!(lines, fs::read_to_string(path).unwrap());
    }
}

#[test]
fn a_later_round_begins_with_the_bytes_of_the_one_before() {
    for dialect in DIALECTS {
        let mut prompt = conversation(dialect);
        let text = |prompt: &Prompt| {
            let body = String::from_utf8(encode(&parameters(dialect), prompt)).unwrap();
            body.replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        };
        let later = text(&prompt);
        prompt.messages.truncate(7);
        assert!(later.starts_with(text(&prompt).split_once(r#"],"stream":true"#).unwrap().0), "{dialect:?}");
    }
}

#[test]
fn anthropic_thinks_only_where_it_would_accept_to() {
    let thinking = Parameters { thinking: Some(true), ..parameters(Anthropic) };
    let mut prompt = conversation(Anthropic);
    assert_eq!(encoded(&thinking, &prompt)["thinking"]["budget_tokens"], 2000);
    assert_eq!(
        encoded(&Parameters { max_output_tokens: 1024, ..thinking.clone() }, &prompt).get("thinking"),
        None
    );
    prompt.messages.truncate(6);
    assert_eq!(encoded(&thinking, &prompt).get("thinking"), None);
}

#[test]
fn each_generation_gets_the_settings_that_it_takes() {
    let budget = r#","thinking":{"type":"enabled","budget_tokens":2000}"#;
    for (dialect, model, thinking, settings) in [
        (OpenAi, "gpt-4.1-mini", None, r#","temperature":0.5"#),
        (OpenAi, "gpt-5-2025-08-07", None, r#","temperature":0.5"#),
        (OpenAi, "gpt-5.6-terra", None, r#","temperature":0.5,"reasoning_effort":"none""#),
        (OpenAi, "gpt-6-luna", None, r#","temperature":0.5,"reasoning_effort":"none""#),
        (OpenRouter, "openai/gpt-6-luna", None, r#","temperature":0.5"#),
        (Anthropic, "claude-sonnet-4-20250514", Some(true), budget),
        (Anthropic, "claude-haiku-4-5", Some(true), budget),
        (Anthropic, "claude-sonnet-4-6", Some(true), r#","thinking":{"type":"adaptive"}"#),
        (Anthropic, "claude-sonnet-4-6", None, r#","temperature":0.5"#),
        (Anthropic, "claude-sonnet-5", Some(false), r#","thinking":{"type":"disabled"}"#),
        (Anthropic, "claude-sonnet-5-5", Some(false), ""),
    ] {
        let parameters =
            Parameters { model: model.into(), thinking, temperature: Some(0.5), ..parameters(dialect) };
        let body = String::from_utf8(encode(&parameters, &conversation(dialect))).unwrap();
        assert_eq!(body.split_once(r#""max_tokens":4000"#).unwrap().1, format!("{settings}}}"), "{model}");
    }
}

#[test]
fn thinking_is_switched_off_as_far_as_each_model_allows() {
    let effort = |level| json!({"reasoning": {"effort": level}});
    for (dialect, model, expected) in [
        (OpenAi, "gpt-6-luna", json!({"reasoning": {"effort": "none"}, "temperature": 0.5})),
        (OpenAi, "gpt-6.1-sol", effort("low")),
        (OpenAi, "gpt-6-astra", effort("low")),
        (OpenAi, "gpt-5-mini", effort("minimal")),
        (OpenAi, "o4-mini", effort("low")),
        (OpenAi, "gpt-5.5-pro", json!({})),
        (OpenAi, "gpt-4.1", json!({"temperature": 0.5})),
        (Anthropic, "claude-sonnet-5-5", json!({"thinking": {"type": "between_tools"}})),
        (Anthropic, "claude-haiku-5-5", json!({"thinking": {"type": "disabled"}})),
        (Anthropic, "claude-opus-5-5", json!({"output_config": {"effort": "low"}})),
        (Anthropic, "claude-fable-5", json!({"output_config": {"effort": "low"}})),
        (Gemini, "gemini-2.5-flash", json!({"temperature": 0.5, "reasoning_effort": "none"})),
        (Gemini, "gemini-3.5-flash", json!({"temperature": 0.5, "reasoning_effort": "minimal"})),
        (Gemini, "gemini-flash-latest", json!({"temperature": 0.5, "reasoning_effort": "low"})),
        (OpenRouter, "openai/gpt-6-luna", json!({"temperature": 0.5, "reasoning": {"enabled": false}})),
        (
            OpenRouter,
            "anthropic/claude-opus-5.5",
            json!({"temperature": 0.5, "reasoning": {"effort": "low"}}),
        ),
        (Compatible, "mistral-small-latest", json!({"temperature": 0.5, "reasoning_effort": "none"})),
        (Compatible, "codestral-latest", json!({"temperature": 0.5})),
        (OllamaCompatible, "qwen3", json!({"temperature": 0.5, "reasoning_effort": "none"})),
    ] {
        let (thinking, temperature) = (Some(false), Some(0.5));
        let base = parameters(request_dialect(dialect, model));
        let mut body =
            encoded(&Parameters { model: model.into(), thinking, temperature, ..base }, &Prompt::default());
        let is_setting =
            |name: &str| ["reason", "think", "temp", "output_c"].iter().any(|it| name.starts_with(it));
        body.as_object_mut().unwrap().retain(|name, _| is_setting(name));
        assert_eq!(body, expected, "{model}");
    }
}

#[test]
fn openrouter_gets_cache_markers_and_ids_for_the_provider_behind_it() {
    for (model, markers, id_length) in
        [("anthropic/claude-opus-5.5", 3, 2), ("mistralai/m", 0, 9), ("qwen/m", 0, 2)]
    {
        let body = encoded(
            &Parameters { model: model.into(), ..parameters(OpenRouter2) },
            &conversation(OpenRouter2),
        );
        let result = body["messages"].as_array().unwrap().iter().rfind(|it| it["role"] == "tool").unwrap();
        assert_eq!(body.to_string().matches("cache_control").count(), markers, "{model}");
        assert_eq!(result["tool_call_id"].as_str().unwrap().len(), id_length, "{model}");
    }
}

fn any_messages() -> impl Strategy<Value = Vec<Message>> {
    let step = (0..3_u8, "( |\\PC{0,6})", prop::collection::vec("\\PC{0,70}", 0..3));
    prop::collection::vec(step, 0..8).prop_map(|steps| {
        let mut messages = Vec::new();
        for (position, (kind, text, tools)) in steps.into_iter().enumerate() {
            let calls =
                tools.iter().enumerate().map(|(n, tool)| call(&format!("{position}.{n}{tool}"), tool, None));
            let calls: Vec<_> = calls.filter(|_| kind == 2).collect();
            messages.push(if kind == 0 {
                user(&text)
            } else {
                said(&text, reasoning(Anthropic), calls.clone())
            });
            messages.extend(calls.iter().map(|call| result(call, &text, false, vec![])));
        }
        messages
    })
}

fn is_plain(name: &Value) -> bool {
    let name = name.as_str().unwrap();
    (1..=64).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_text_arrives_unchanged(text in "x([\\x00-\\x7f]|\\PC){0,40}") {
        let prompt = Prompt { messages: vec![user(&text)], ..Prompt::default() };
        prop_assert_eq!(&encoded(&parameters(Compatible), &prompt)["messages"][0]["content"], &json!(text));
    }

    #[test]
    fn any_history_is_valid_for_anthropic(messages in any_messages()) {
        let body = encoded(&parameters(Anthropic), &Prompt { messages, ..Prompt::default() });
        let messages = body["messages"].as_array().unwrap();
        prop_assert!(messages.len() % 2 == 1 && body.to_string().matches("cache_control").count() <= 4);
        let mut open: Vec<&Value> = Vec::new();
        for (position, message) in messages.iter().enumerate() {
            prop_assert_eq!(&message["role"], ["user", "assistant"][position % 2]);
            let blocks = message["content"].as_array().unwrap();
            prop_assert!(!blocks.is_empty() && blocks.iter().filter_map(|it| it["text"].as_str()).all(|it| !it.trim().is_empty()));
            prop_assert_eq!(blocks.iter().map_while(|it| it.get("tool_use_id")).collect::<Vec<_>>(), open);
            open = blocks.iter().filter_map(|it| it.get("id")).collect();
            prop_assert!(open.iter().copied().chain(blocks.iter().filter_map(|it| it.get("name"))).all(is_plain));
        }
    }

    #[test]
    fn any_history_is_valid_for_chat_completions(messages in any_messages()) {
        let body = encoded(&parameters(OpenAi), &Prompt { messages, ..Prompt::default() });
        let (mut open, mut before) = (Vec::new(), "assistant");
        for message in body["messages"].as_array().unwrap() {
            let role = message["role"].as_str().unwrap();
            prop_assert!(role == "tool" || (open.is_empty() && (role == "user") == (before == "assistant")));
            if role == "tool" {
                prop_assert_eq!(open.remove(0), &message["tool_call_id"]);
            }
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                prop_assert!(is_plain(&call["function"]["name"]) && call["id"].as_str().unwrap().len() <= 40);
                open.push(&call["id"]);
            }
            before = role;
        }
    }
}

#[test]
fn a_users_picture_follows_the_text_that_names_it() {
    let picture = Message::Picture(Image { media_type: "image/png".into(), bytes: vec![0, 1, 2] });
    let prompt = Prompt { messages: vec![user("a.png"), picture, user("What is it?")], ..Prompt::default() };
    let (url, text) = ("data:image/png;base64,AAEC", |kind, text| json!({"type": kind, "text": text}));
    for dialect in DIALECTS {
        let body: Value = serde_json::from_slice(&encode(&parameters(dialect), &prompt)).unwrap();
        let mut message = body.get("input").unwrap_or(&body["messages"])[0].clone();
        let (kind, picture) = match dialect {
            Ollama => {
                assert_eq!(
                    message,
                    json!({"role": "user", "content": "a.png\n\nWhat is it?", "images": ["AAEC"]})
                );
                continue;
            }
            Anthropic | Anthropic2 => (
                "text",
                json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAEC"}}),
            ),
            OpenAiResponses => ("input_text", json!({"type": "input_image", "image_url": url})),
            _ => ("text", json!({"type": "image_url", "image_url": {"url": url}})),
        };
        message["content"][2].as_object_mut().unwrap().remove("cache_control");
        assert_eq!(
            message["content"],
            json!([text(kind, "a.png"), picture, text(kind, "What is it?")]),
            "{dialect:?}"
        );
    }
}
