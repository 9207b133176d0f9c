//! A command that embeds the engine waits for the turns that it starts.

use std::sync::Arc;

use silica_tests::{Say, Seen, Setup, call, json, say};
use tokio::sync::Semaphore;

use super::{assert_has, binary::Binary};

/// The curator tells ada something, and ada answers so.
fn delegating(ada: Say) -> impl Fn(&Seen) -> Say + Send + Sync + 'static {
    move |seen| match seen.round() {
        _ if seen.system().contains("You are ada.") => ada.clone(),
        0 if seen.opening().ends_with("Tell ada.") => call("chat", message()),
        _ => say("done"),
    }
}

fn message() -> serde_json::Value {
    json!({"action": "send_message", "target_id": "ada", "message": "Hello"})
}

#[test]
fn ask_and_call_stay_for_them_so_that_no_request_is_paid_twice() {
    let gate = Arc::new(Semaphore::new(0));
    Setup::new(delegating(say("Hello too").after(&gate))).run(async |rig| {
        rig.being("ada").await;
        let silica = Binary::instead_of(rig).await;
        let mut asking = silica.start(&["ask", "Tell ada."]);
        asking.says("done").await;
        asking.notes("Staying for the turns").await;
        gate.add_permits(100);
        assert_eq!(asking.finish().await.code, Some(0));
        assert_eq!(silica.json(&["status"]).await[0]["open_turns"], 0);

        silica.stdout(&["call", "chat", &message().to_string()]).await;
        assert_eq!(silica.json(&["status"]).await[0]["open_turns"], 0);
        assert_eq!(rig.model.seen().iter().filter(|seen| seen.system().contains("You are ada.")).count(), 2);
        assert_eq!(silica.stdout(&["events", "--kind", "turn_suspended,model_failed"]).await, "");
    });
}

#[test]
fn one_that_waits_for_the_user_or_is_paused_holds_no_command_up() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        rig.rule("filesystem", rig.files.display(), "ask").await;
        rig.model.script(delegating(call("disk", json!({"action": "list", "path": rig.files}))));
        let silica = Binary::instead_of(rig).await;
        assert_has(&silica.run(&["ask", "Tell ada."]).await.stderr, &["1 open turn will go on"]);
        assert_eq!(silica.json(&["approvals", "list"]).await.len(), 1);
        silica.stdout(&["being", "pause", "ada"]).await;
        assert_has(&silica.run(&["ask", "Tell ada."]).await.stderr, &["will go on"]);
    });
}

#[test]
fn serve_takes_the_home_over_from_a_command_that_stays() {
    Setup::new(delegating(Say::Stall(vec![]))).run(async |rig| {
        rig.being("ada").await;
        let silica = Binary::instead_of(rig).await;
        let mut asking = silica.start(&["ask", "Tell ada."]);
        asking.says("done").await;
        rig.model.asked(3).await;
        assert_has(&silica.stdout(&["usage"]).await, &["reserved for calls without an answer"]);
        let mut server = silica.start(&["serve"]);
        assert_eq!(asking.finish().await.code, Some(0));
        server.notes("listening on").await;
        server.terminate().await;
    });
}

#[test]
fn call_finishes_the_task_that_it_starts() {
    Setup::new(silica_tests::steps([call("task", json!({"action": "complete", "result": "Read."}))])).run(
        async |rig| {
            let silica = Binary::instead_of(rig).await;
            silica.stdout(&["call", "task", r#"{"action": "create", "description": "Read"}"#]).await;
            assert_eq!(silica.json(&["events", "--kind", "task_completed"]).await.len(), 1);
            assert_eq!(silica.json(&["status"]).await[0]["open_turns"], 0);
        },
    );
}
