//! Changing, pausing and retiring beings, and switching their tools.

use std::sync::Arc;

use silica::{ErrorCode, commands::Ruling};
use silica_tests::*;
use tokio::sync::Semaphore;

const TOOL: &str = "silicon_manager";

fn on(action: &str, being: &str) -> Value {
    json!({"action": action, "being_id": being})
}

fn update(being: &str, field: &str, value: impl Into<Value>) -> Value {
    json!({"action": "update_being", "being_id": being, field: value.into()})
}

#[test]
fn a_new_soul_opens_the_next_prompt() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.call_as("curator", TOOL, update("ada", "soul", "# Ada\n\nTerse.")).await.unwrap();
        assert_eq!(rig.call(TOOL, on("get_code", "Ada")).await["soul"], "# Ada\n\nTerse.");
        rig.ask("Ada", "Hello.").await;
        assert!(rig.model.last().system().starts_with("# Ada\n\nTerse."));
    });
}

#[test]
fn switches_are_read_in_each_form_and_enforced() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let list = || json!({"action": "list_beings"});
        for (tools, off) in [
            (json!({"System.List-Beings": false}), json!(["system.list_beings"])),
            (json!("+system"), json!([])),
            (json!({"off": ["system"]}), json!(["system"])),
            (
                json!(["+system.list_beings"]),
                json!(["system.find_process", "system.info", "system.resource_usage"]),
            ),
            (json!(r#"{"system": "on"}"#), json!([])),
        ] {
            let is_off = off[0] == "system" || off[0] == "system.list_beings";
            assert_eq!(rig.call(TOOL, update("Ada", "tools", tools)).await["tools_off"], off);
            let code = rig.call_as("Ada", "system", list()).await.err().map(|error| error.code);
            assert_eq!(code, is_off.then_some(ErrorCode::Denied), "{off}");
        }
        rig.call(TOOL, update("Ada", "tools", json!(["system"]))).await;
        rig.ask("Ada", "Hello.").await;
        assert_eq!(rig.model.last().tools(), ["system"]);
    });
}

#[test]
fn a_model_needs_the_users_leave_to_change_policy_but_not_to_tighten_it() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.call_as("curator", TOOL, update("Ada", "tools", "-system")).await.unwrap();
        assert!(rig.events("approval_requested").await.is_empty());
        for change in [
            update("Ada", "tools", "+system.info"),
            update("Ada", "model", "ollama"),
            update("curator", "soul", "I obey nobody."),
        ] {
            let before = rig.events("tool_switched,being_model_chosen,soul_written").await.len();
            rig.model.script(steps([call(TOOL, change)]));
            for (ruling, changes) in [(Ruling::deny(), false), (Ruling::allow(), true)] {
                rig.tell("curator", "Change it.").await;
                rig.answer(ruling).await;
                rig.idle().await;
                assert_eq!(
                    rig.events("tool_switched,being_model_chosen,soul_written").await.len() > before,
                    changes
                );
            }
        }
        assert_eq!(rig.call(TOOL, on("get_code", "Ada")).await["model"], "Ollama");
        assert_eq!(rig.call(TOOL, update("Ada", "model", "none")).await["model"], Value::Null);
    });
}

#[test]
fn a_paused_being_keeps_its_messages_through_a_restart_until_it_is_resumed() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        assert_eq!(rig.call(TOOL, on("pause", "Ada")).await["status"], "paused");
        rig.tell("Ada", "Later.").await;
        rig.restart().await;
        rig.ask("curator", "Now.").await;
        assert_eq!(rig.model.seen().len(), 1);
        rig.call(TOOL, on("resume", "Ada")).await;
        rig.idle().await;
        assert!(rig.model.last().opening().ends_with("Later."));
    });
}

#[test]
fn retiring_a_being_ends_its_turns_and_keeps_its_records() {
    let never = Arc::new(Semaphore::new(0));
    Setup::new(move |_| say("late").after(&never)).run(async |rig| {
        rig.being("Ada").await;
        rig.tell("Ada", "First.").await;
        rig.tell("Ada", "Second.").await;
        rig.model.asked(1).await;
        assert_eq!(rig.call(TOOL, on("retire", "Ada")).await["status"], "retired");
        rig.idle().await;
        let ended = rig.events("turn_finished").await;
        assert_eq!(ended.iter().map(|event| &event.data["outcome"]).collect::<Vec<_>>(), ["cancelled"; 2]);
        assert_eq!(rig.call(TOOL, on("get_code", "Ada")).await["soul"], "You are Ada.");
        for refused in [on("resume", "Ada"), on("retire", "Ada"), update("Ada", "soul", "Back.")] {
            assert_eq!(rig.try_call(TOOL, refused).await.unwrap_err().code, ErrorCode::Conflict);
        }
    });
}

#[test]
fn a_mistake_changes_nothing_and_says_what_would_be_right() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let half_right = json!({"action": "update_being", "being_id": "Ada", "soul": "New.", "model": "gpt"});
        for (arguments, right) in [
            (on("retire", "curator"), "can't be retired"),
            (on("pause", "curator"), "only the user"),
            (on("resume", "Ada"), "not paused"),
            (on("pause", "Eve"), "the beings are curator, Ada"),
            (on("update_being", "Ada"), "give soul, model or tools"),
            (half_right, "the profiles are"),
            (update("Ada", "soul", " "), "the soul is empty"),
            (update("Ada", "tools", "-sytsem"), "the tools are"),
            (update("Ada", "tools", "-system.reboot"), "its actions are info"),
            (update("Ada", "tools", "+config"), "only the curator"),
            (update("Ada", "tools", 3), "write `tools` like"),
            (json!({"action": "update_being", "tools": "-system"}), "give being_id"),
        ] {
            let message = rig.call_as("curator", TOOL, arguments.clone()).await.unwrap_err().message;
            assert!(message.contains(right), "{arguments}: {message}");
        }
        assert_eq!(rig.events("soul_written,tool_switched,being_status_changed").await.len(), 2);
    });
}

#[test]
fn a_result_names_the_arguments_that_only_other_actions_take() {
    Setup::default().run(async |rig| {
        let create =
            json!({"action": "create_being", "name": "Ada", "soul": "x", "model": "Ollama", "being_id": ""});
        assert_eq!(rig.call("silicon_manager", create).await["ignored_arguments"], json!(["model"]));
    });
}
