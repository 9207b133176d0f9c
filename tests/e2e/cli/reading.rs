//! Commands that list or show something append no event.

use silica_tests::{Setup, json};

use super::{assert_has, binary::Binary};

/// Each line is a command, and words that it must print.
const READS: &str = "\
    status: Engine
    being list: ada
    being export ada: You are ada.
    being tools ada: No tool is off.
    project list: Garden
    task list: Plant
    task list --being curator: Read
    task list --project Garden --status Pending: Plant
    timer list: report
    timer list --being ada: There is no timer.
    board list: Garden
    board show Garden: Plant
    board show Garden --card Plant: Plant (in
    board history Garden: KIND
    board export Garden --format csv: Plant
    config list: limits.chat_rounds
    config get limits: chat_rounds
    usage: TOKENS
    usage week --trend: TOKENS
    approvals list: No question is open.
    approvals remembered: No answer is remembered.
    inbox --peek: Read
    secret list: No secret is stored.
    tools: disk
    events: tool_called
    audit verify: The log is whole
    audit state ada: ada
    audit report: Plant
    audit suggest: There is nothing";

#[test]
fn listing_and_showing_leave_the_head_of_the_log_unchanged() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let silica = Binary::instead_of(rig).await;
        for (tool, arguments) in [
            ("project", json!({"action": "create", "name": "Garden"})),
            ("project_task", json!({"action": "create", "project_id": "Garden", "title": "Plant"})),
            ("task", json!({"action": "create", "title": "Read"})),
            ("timer", json!({"action": "create", "name": "report", "message": "Write.", "interval": 3600})),
        ] {
            silica.stdout(&["call", tool, &arguments.to_string()]).await;
        }
        let head = async || silica.json(&["status"]).await[0]["events"].as_u64().unwrap();
        let before = head().await;
        for (command, words) in READS.lines().map(|line| line.trim().split_once(": ").unwrap()) {
            let ran = silica.run(&command.split(' ').collect::<Vec<_>>()).await;
            assert_eq!((ran.code, head().await), (Some(0), before), "{command}: {ran:?}");
            assert_has(&(ran.stdout + &ran.stderr), &[words]);
        }
    });
}
