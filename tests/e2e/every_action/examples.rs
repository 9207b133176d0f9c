//! The calls of `example-calls.json` are accepted as they are written, in their order, on a new home.

use silica_events::JsonText;
use silica_tests::{Rig, Setup, Value, json};

use super::has;
use crate::cli::binary::Binary;

/// Each call's tool and arguments.
pub(crate) fn all() -> Vec<(String, Value)> {
    let calls: Vec<Value> = serde_json::from_str(include_str!("example-calls.json")).unwrap();
    calls
        .into_iter()
        .map(|mut call| (call["tool"].as_str().unwrap().to_owned(), call["arguments"].take()))
        .collect()
}

fn expected(tool: &str, action: &str) -> Value {
    match (tool, action) {
        ("calendar", _) => json!({"year": 2026, "month": 3, "day": 10, "leap_month": false}),
        ("config", _) => json!({"key": "AIClients.Ollama.Model"}),
        ("database", "query") => json!({"items": []}),
        ("disk", "read") => json!({"content": "x"}),
        ("knowledge", _) => json!({"subject": "Python", "confidence": 0.95}),
        ("memory", "read") => json!({"items": [{"content": "Der Bericht ist freitags fällig."}]}),
        ("permission", _) => json!({"permission_type": "filesystem", "acl_result": "allow"}),
        ("project", _) => json!({"name": "My Project"}),
        ("project_task", _) => json!({"title": "Entwurf schreiben", "priority": 5}),
        ("project_work", _) => json!({"title": "Anmeldung bauen"}),
        ("project_work_note" | "work_note", _) => json!({"page_number": 1}),
        ("silicon_manager", _) => json!({"name": "Assistent"}),
        ("task", _) => json!({"title": "Entwurf lesen", "priority": 5}),
        ("token_audit", _) => json!({"time_range": "week"}),
        _ => json!({}),
    }
}

#[track_caller]
fn check(tool: &str, arguments: &Value, answer: &Value) {
    let (action, result) = (arguments["action"].as_str().unwrap(), &answer["result"]);
    let wanted = json!({"ok": true, "result": expected(tool, action)});
    assert!(
        has(answer, &wanted) && result["ignored_arguments"].is_null(),
        "{tool} {arguments} gave {answer}"
    );
    assert!(!action.starts_with("create") || !result["id"].is_null(), "{tool} {arguments} gave {answer}");
}

/// The log has each call as it was written, with nothing repaired.
async fn assert_recorded(rig: &Rig) {
    let called = rig.events("tool_called").await;
    let recorded = called.iter().map(|call| {
        let arguments = JsonText::parse(&call.data["arguments"].to_string()).unwrap();
        let opened = silica_core::seal::open_json(&rig.core().home, &arguments).to_value();
        json!([call.data["tool"], opened, call.data["repairs"]])
    });
    let written = all().into_iter().map(|(tool, arguments)| json!([tool, arguments, []]));
    assert_eq!(recorded.collect::<Vec<_>>(), written.collect::<Vec<_>>());
}

#[test]
fn each_is_accepted_by_silica_call() {
    Setup::default().run(async |rig| {
        let silica = Binary::instead_of(rig).await;
        for (tool, arguments) in all() {
            check(&tool, &arguments, &silica.json(&["call", &tool, &arguments.to_string()]).await[0]);
        }
        rig.start_quietly().await;
        assert_recorded(rig).await;
    });
}

#[test]
fn each_is_accepted_on_the_socket() {
    Setup::default().run(async |rig| {
        let silica = Binary::instead_of(rig).await;
        let engine = silica.serve().await;
        for (tool, arguments) in all() {
            let response = silica.rpc("call", json!({"tool": tool, "arguments": arguments})).await.unwrap();
            check(&tool, &arguments, &response["result"]);
        }
        engine.terminate().await;
        rig.start_quietly().await;
        assert_recorded(rig).await;
    });
}
