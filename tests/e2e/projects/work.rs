//! A project's tasks, and what is said to its members.

use super::*;

#[test]
fn a_task_without_an_assignee_is_taken_through_its_states_by_hand() {
    Setup::default().run(async |rig| {
        open(rig, &[]).await;
        for name in ["A", "B", "C"] {
            assert_eq!(add_task(rig, name, "").await["status"], "pending");
        }
        refused(task(rig, "complete", "A").await, ErrorCode::Conflict, "`start` it first");
        for (action, name, then) in [
            ("start", "A", "running"),
            ("fail", "A", "failed"),
            ("start", "A", "running"),
            ("complete", "A", "completed"),
            ("cancel", "B", "cancelled"),
        ] {
            assert_eq!(task(rig, action, name).await.unwrap()["status"], then);
        }
        for action in ["start", "complete", "fail", "cancel"] {
            refused(task(rig, action, "A").await, ErrorCode::Conflict, "is completed");
            refused(task(rig, action, "B").await, ErrorCode::Conflict, "is cancelled");
        }
        refused(task(rig, "remove_assignee", "C").await, ErrorCode::Conflict, "no assignee");
        let changes = json!({"task_id": "C", "title": "D", "description": "More.", "priority": 3, "status": "running"});
        on_p(rig, "project_task", "update", changes).await.unwrap();
        let first = &on_p(rig, "project_task", "list", json!({})).await.unwrap()["items"][0];
        assert_eq!([&first["title"], &first["description"], &first["priority"]], [&json!("D"), &json!("More."), &json!(3)]);
        refused(on_p(rig, "project_work", "complete", json!({})).await, ErrorCode::Conflict, "\"D\"");
        assert_eq!(task(rig, "delete", "B").await.unwrap()["deleted"], true);
        assert_eq!(
            on_p(rig, "project_task", "stats", json!({})).await.unwrap(),
            json!({"total": 2, "pending": 0, "running": 1, "completed": 1, "failed": 0, "cancelled": 0, "unassigned": 1})
        );
    });
}

#[test]
fn reassigning_a_running_task_cancels_its_turn_and_only_the_assignee_ends_it() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada", "Bob"]).await;
        add_hanging_task(rig, "Build", "Ada").await;
        let complete = json!({"action": "complete", "project_id": "P", "task_id": "Build"});
        refused(rig.call_as("Bob", "project_task", complete).await, ErrorCode::Denied, "is assigned to");
        rig.model.script(|_| say("Bob's work"));
        on_p(rig, "project_task", "assign", json!({"task_id": "Build", "assignee_id": "Bob"})).await.unwrap();
        rig.idle().await;
        let got = task(rig, "get", "Build").await.unwrap();
        assert_eq!([&got["assignee"], &got["result"]], ["Bob", "Bob's work"]);
        assert_eq!(rig.events("turn_cancel_requested").await.len(), 1);
    });
}

#[test]
fn a_broadcast_wakes_nobody_and_is_seen_once_by_members_alone() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        rig.being("Bob").await;
        on_p(rig, "project_work", "broadcast", json!({"message": "Use metres."})).await.unwrap();
        rig.idle().await;
        assert_eq!(rig.model.seen().len(), 1);
        for (being, sees) in [("Bob", false), ("Ada", true), ("Ada", false)] {
            rig.ask(being, "Hello").await;
            assert_eq!(rig.model.last().opening().contains("Broadcast in project \"P\": Use metres."), sees);
        }
    });
}
