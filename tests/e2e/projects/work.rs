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
fn assigning_wakes_a_member_with_a_small_briefing() {
    Setup::default().env("SILICA_CONTEXT_TOKENS", 8192).run(async |rig| {
        let id = open(rig, &["Ada"]).await;
        rig.being("Bob").await;
        add_task(rig, "Build", "").await;
        let assign = |to: &str| json!({"task_id": "Build", "assignee_id": to});
        refused(
            on_p(rig, "project_work", "assign-task", assign("Bob")).await,
            ErrorCode::Conflict,
            "not a member",
        );
        on_p(rig, "project_task", "assign", assign("Ada")).await.unwrap();
        rig.idle().await;
        let seen = rig.model.seen().into_iter().find(|seen| title(seen) == "Build").unwrap();
        assert!(
            seen.system().starts_with("You are Ada.") && seen.tools().contains(&"project_task"),
            "{seen:?}"
        );
        assert!(seen.mentions("Reach the moon.") && seen.mentions(rig.workspace(&id).to_str().unwrap()));
        assert!(seen.bytes < 4800, "{}", seen.bytes);
        assert!(rig.model.last().tools().contains(&"project_work"));
        assert_eq!(task(rig, "get", "Build").await.unwrap()["result"], "done");
    });
}

#[test]
fn reassigning_a_running_task_cancels_its_turn_and_only_the_assignee_ends_it() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada", "Bob"]).await;
        add_hanging_task(rig, "Build", "Ada").await;
        let complete = json!({"action": "complete", "project_id": "P", "task_id": "Build"});
        refused(rig.call_as("Bob", "project_task", complete).await, ErrorCode::Denied, "is assigned to");
        rig.model.script(|_| say("DONE: Bob's work"));
        on_p(rig, "project_task", "assign", json!({"task_id": "Build", "assignee_id": "Bob"})).await.unwrap();
        rig.idle().await;
        let got = task(rig, "get", "Build").await.unwrap();
        assert_eq!([&got["assignee"], &got["result"]], ["Bob", "DONE: Bob's work"]);
        assert_eq!(rig.events("turn_cancel_requested").await.len(), 1);
    });
}

#[test]
fn a_retired_being_loses_its_tasks_roles_and_memberships() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        project(rig, "assign_role", json!({"being_id": "Ada", "role_name": "Pilot"})).await;
        add_hanging_task(rig, "Build", "Ada").await;
        rig.call_as("Ada", "task", json!({"action": "create", "description": "Her own"})).await.unwrap();
        rig.call("silicon_manager", json!({"action": "retire", "being_id": "Ada"})).await;
        rig.idle().await;
        let (build, whole) = (task(rig, "get", "Build").await.unwrap(), project(rig, "get", json!({})).await);
        assert_eq!([&build["status"], &build["assignee_id"]], [&json!("pending"), &Value::Null]);
        assert_eq!((whole["members"].as_array().unwrap().len(), &whole["roles"]), (1, &json!([])));
        assert_eq!(rig.events("task_cancelled").await.len(), 1);
        assert!(thoughts(rig)[1].contains("lost its assignee"));
        assert!(notices(rig).await[0].contains("lost its assignee"));
        refused(
            on_p(rig, "project", "assign", json!({"being_id": "Ada"})).await,
            ErrorCode::Conflict,
            "retired",
        );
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

#[test]
fn the_group_chat_wakes_whom_it_names() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada", "Bob"]).await;
        on_p(rig, "project_work", "chat", json!({"message": "@Ada how far?"})).await.unwrap();
        rig.idle().await;
        let woken = |name: &str| {
            rig.model.seen().iter().any(|seen| seen.system().starts_with(&format!("You are {name}.")))
        };
        assert!(woken("Ada") && !woken("Bob"));
    });
}
