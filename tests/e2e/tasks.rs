//! A being's own tasks.

use std::sync::Arc;

use silica::commands::CallTool;
use silica_events::ErrorCode;
use silica_tests::*;
use tokio::sync::Semaphore;

/// The texts of all notices.
pub async fn notices(rig: &Rig) -> Vec<String> {
    let posted = rig.events("notice_posted").await;
    posted.iter().filter_map(|notice| notice.data["text"].as_str().map(str::to_owned)).collect()
}

/// Checks that a call was refused with this code, and with these words in its message.
#[track_caller]
pub fn refused(result: Result<Value, silica::Error>, code: ErrorCode, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

/// The title of the task that a request is about.
pub fn title(seen: &Seen) -> &str {
    seen.opening().split("Your task is ").nth(1).and_then(|rest| rest.split('"').nth(1)).unwrap_or_default()
}

async fn create(rig: &Rig, description: &str, mut more: Value) -> Value {
    (more["action"], more["description"]) = ("create".into(), description.into());
    rig.call("task", more).await
}

async fn act(rig: &Rig, action: &str, task: &str) -> Result<Value, silica::Error> {
    rig.try_call("task", json!({"action": action, "task_id": task})).await
}

async fn get(rig: &Rig, task: &str) -> Value {
    act(rig, "get", task).await.unwrap()
}

/// The curator is busy with the task `first`, which is the most urgent, until the gate opens.
async fn keep_busy(rig: &Rig) -> Arc<Semaphore> {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    rig.model.script(move |seen| if title(seen) == "first" { say("done").after(&held) } else { say("done") });
    create(rig, "first", json!({"priority": 1})).await;
    rig.model.asked(1).await;
    gate
}

#[test]
fn a_call_ends_the_task_and_its_turn_and_the_user_hears_the_result() {
    Setup::new(steps([call("task", json!({"action": "complete", "result": "It is sound."}))])).run(
        async |rig| {
            let created = create(rig, "Entwurf lesen", json!({"priority": 5})).await;
            rig.idle().await;
            let task = get(rig, "entwurf LESEN").await;
            assert_eq!(
                [&task["id"], &task["status"], &task["result"]],
                [&created["id"], &json!("completed"), &json!("It is sound.")]
            );
            assert_eq!(rig.model.seen().len(), 1);
            assert_eq!(
                notices(rig).await,
                [format!("{} \"Entwurf lesen\" is completed. It is sound.", task["id"].as_str().unwrap())]
            );
        },
    );
}

#[test]
fn a_task_fails_when_its_rounds_are_spent_or_its_turn_fails_and_is_reported_once() {
    let script = |seen: &Seen| {
        if title(seen) == "endless" { call("task", json!({"action": "list"})) } else { http(401, "bad key") }
    };
    Setup::new(script).setting("limits.work_rounds", 3).run(async |rig| {
        for (task, words) in [("endless", "limits.work_rounds"), ("refused", "bad key")] {
            create(rig, task, json!({})).await;
            rig.idle().await;
            assert!(get(rig, task).await["reason"].as_str().unwrap().contains(words));
            assert!(notices(rig).await.last().unwrap().contains(words));
        }
        assert_eq!(notices(rig).await.len(), 2);
    });
}

#[test]
fn the_user_goes_first_and_then_the_most_urgent_task() {
    Setup::default().setting("limits.work_at_once", 1).run(async |rig| {
        let gate = keep_busy(rig).await;
        for (task, priority) in [("late", 200), ("raised", 300), ("urgent", 5)] {
            create(rig, task, json!({"priority": priority})).await;
        }
        rig.call("task", json!({"action": "update", "id": "raised", "priority": 50})).await;
        rig.tell("curator", "Hello").await;
        rig.model.asked(2).await;
        let listed = rig.call("task", json!({"action": "list", "status": "pending", "limit": 2})).await;
        assert_eq!(
            [&listed["items"][0]["title"], &listed["items"][1]["title"], &listed["next"]],
            [&json!("urgent"), &json!("raised"), &json!(2)]
        );
        gate.add_permits(1);
        rig.idle().await;
        assert_eq!(
            rig.model.seen().iter().map(title).collect::<Vec<_>>(),
            ["first", "", "urgent", "raised", "late"]
        );
        assert!(!rig.model.last().mentions("Hello"), "a task's context is fresh");
    });
}

#[test]
fn a_row_of_dependencies_longer_than_the_hop_limit_runs_in_order_with_each_result_handed_on() {
    Setup::default().setting("limits.hops", 2).run(async |rig| {
        let gate = keep_busy(rig).await;
        for (task, before) in [("b", "first"), ("c", "b"), ("d", "b, c")] {
            create(rig, task, json!({"dependencies": before, "priority": 1})).await;
        }
        let around = act(rig, "get_dependencies", "c").await.unwrap();
        assert_eq!(
            (&around["items"][0]["title"], &around["dependents"][0]),
            (&json!("b"), &get(rig, "d").await["id"])
        );
        rig.model.script(|seen| say(&format!("DONE: made {}", title(seen))));
        gate.add_permits(1);
        rig.idle().await;
        assert_eq!(rig.model.seen().iter().map(title).collect::<Vec<_>>(), ["first", "b", "c", "d"]);
        assert!(rig.model.last().mentions("made b") && rig.model.last().mentions("made c"));
    });
}

#[test]
fn a_cycle_is_refused_and_named() {
    Setup::default().run(async |rig| {
        let _gate = keep_busy(rig).await;
        let b = create(rig, "b", json!({"dependencies": ["first"]})).await["id"].as_str().unwrap().to_owned();
        let c = create(rig, "c", json!({"dependencies": ["b"]})).await["id"].as_str().unwrap().to_owned();
        for (on, cycle) in [("b", format!(": {b}, {b};")), ("c", format!(": {b}, {c}, {b};"))] {
            let update = json!({"action": "update", "task_id": "b", "dependencies": [on]});
            refused(rig.try_call("task", update).await, ErrorCode::Conflict, &cycle);
        }
    });
}

#[test]
fn a_broken_dependency_is_reported_and_stops_its_turn() {
    for (action, words) in [("fail", "failed"), ("cancel", "was cancelled"), ("delete", "was deleted")] {
        Setup::default().run(async |rig| {
            let _gate = keep_busy(rig).await;
            create(rig, "b", json!({"dependencies": ["first"]})).await;
            create(rig, "c", json!({"dependencies": ["b"]})).await;
            act(rig, action, "first").await.unwrap();
            rig.idle().await;
            assert_eq!(rig.events("turn_finished").await[0].data["outcome"], "cancelled");
            assert!(get(rig, "b").await["reason"].as_str().unwrap().ends_with(words));
            assert_eq!(get(rig, "c").await["status"], "failed");
            assert_eq!(
                notices(rig).await.iter().map(|notice| notice.lines().count()).collect::<Vec<_>>(),
                [2]
            );
        });
    }
}

#[test]
fn starting_a_failed_task_again_revives_those_that_failed_with_it() {
    Setup::default().run(async |rig| {
        let _gate = keep_busy(rig).await;
        create(rig, "b", json!({"dependencies": ["first"]})).await;
        create(rig, "c", json!({"dependencies": ["b"]})).await;
        act(rig, "fail", "first").await.unwrap();
        refused(act(rig, "start", "b").await, ErrorCode::Conflict, "complete that first");
        rig.model.script(|_| say("done"));
        assert_eq!(act(rig, "start", "first").await.unwrap()["status"], "running");
        rig.idle().await;
        assert_eq!(get(rig, "c").await["status"], "completed");
    });
}

#[test]
fn tasks_that_make_tasks_stop_at_the_hop_limit_and_say_so() {
    let another = call("task", json!({"action": "create", "description": "again"}));
    Setup::new(steps([another])).setting("limits.hops", 3).run(async |rig| {
        create(rig, "again", json!({})).await;
        rig.idle().await;
        let listed = rig.call("task", json!({"action": "list"})).await;
        let statuses: Vec<&Value> =
            listed["items"].as_array().unwrap().iter().map(|task| &task["status"]).collect();
        assert_eq!(statuses, ["failed", "completed", "completed", "completed"]);
        assert_eq!(notices(rig).await.iter().filter(|notice| notice.contains("limits.hops")).count(), 1);
    });
}

#[test]
fn mistakes_are_refused_with_what_would_be_right() {
    Setup::default().setting("limits.tasks", 3).setting("limits.entry_bytes", 100).run(async |rig| {
        for task in ["once", "twice", "twice"] {
            create(rig, task, json!({})).await;
        }
        rig.idle().await;
        refused(act(rig, "delete", "task-9999").await, ErrorCode::NotFound, "\"once\"");
        refused(act(rig, "delete", "twice").await, ErrorCode::Ambiguous, "use one of task-");
        refused(act(rig, "complete", "once").await, ErrorCode::Conflict, "only a pending or running task");
        refused(act(rig, "update", "once").await, ErrorCode::InvalidArguments, "nothing to change");
        refused(
            rig.try_call("task", json!({"action": "fail"})).await,
            ErrorCode::InvalidArguments,
            "`task_id`",
        );
        let create = |description: String| json!({"action": "create", "description": description});
        refused(rig.try_call("task", create("x".into())).await, ErrorCode::Limit, "limits.tasks");
        act(rig, "delete", "once").await.unwrap();
        refused(rig.try_call("task", create(" ".into())).await, ErrorCode::InvalidArguments, "`description`");
        refused(rig.try_call("task", create("x".repeat(101))).await, ErrorCode::Limit, "limits.entry_bytes");
        rig.being("Ada").await;
        assert_eq!(
            rig.call_as("Ada", "task", json!({"action": "list"})).await.unwrap(),
            json!({"items": []})
        );
    });
}

#[test]
fn a_task_is_done_and_reported_once_wherever_the_engine_crashes() {
    let setup = || Setup::new(steps([call("task", json!({"action": "complete", "result": "read"}))]));
    let crashes = at_every_crash_point(setup, async |rig| {
        rig.arm();
        rig.despite_crash(CallTool::new("task", json!({"action": "create", "description": "Read"}))).await;
        rig.idle().await;
        let asked = rig.events("tool_called").await.len().min(1);
        for kind in ["task_created", "message_received", "task_briefed", "task_completed", "notice_posted"] {
            assert_eq!(rig.events(kind).await.len(), asked, "{kind}");
        }
    });
    assert!(crashes > 10, "{crashes}");
}

#[test]
fn long_texts_are_cut_so_that_the_briefing_fits_a_small_window() {
    Setup::new(|_| say(&"DONE résultat ".repeat(5000))).env("SILICA_CONTEXT_TOKENS", 4096).run(async |rig| {
        create(rig, "first", json!({})).await;
        create(rig, &"Prüfe das. ".repeat(5000), json!({"title": "second", "dependencies": ["first"]})).await;
        rig.idle().await;
        let seen = rig.model.last();
        assert_eq!((title(&seen), seen.opening().matches("shows the rest").count()), ("second", 2));
        assert_eq!(get(rig, "second").await["description"].as_str().unwrap().len(), 60_000);
    });
}

#[test]
fn a_task_ends_only_on_a_verdict_and_a_plain_reply_is_questioned_once() {
    Setup::default().run(async |rig| {
        let no_verdict = "the model gave no verdict. It said: I couldn't reach the server.";
        let complete = call("task", json!({"action": "complete"}));
        for (reply, answer, status, text, requests) in [
            ("DONE: 42", say(""), "completed", "DONE: 42", 1),
            ("FAILED: no such file", say(""), "failed", "FAILED: no such file", 1),
            ("Forty-two.", say("DONE"), "completed", "Forty-two.", 2),
            ("Forty-three.", say("Yes."), "completed", "Forty-three.", 2),
            ("Forty-four.", complete, "completed", "Forty-four.", 2),
            ("The server is down.", say("no"), "failed", "The server is down.", 2),
            ("I couldn't reach the server.", say("I couldn't reach the server."), "failed", no_verdict, 2),
        ] {
            let before = rig.model.seen().len();
            rig.model.script(move |seen| if title(seen).is_empty() { answer.clone() } else { say(reply) });
            create(rig, reply, json!({})).await;
            rig.idle().await;
            let task = get(rig, reply).await;
            assert_eq!(
                [&task["status"], &task[if status == "failed" { "reason" } else { "result" }]],
                [status, text]
            );
            assert_eq!(rig.model.seen().len() - before, requests, "{reply}");
        }
        assert!(rig.model.last().opening().contains("Answer DONE if it is, or FAILED"));
    });
}
