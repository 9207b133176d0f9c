//! When the curator gets a planning turn on a project, and when it doesn't.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::*;

#[test]
fn a_curator_that_does_nothing_is_woken_once_for_each_need() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        assert!(thoughts(rig)[0].contains("it has no tasks yet"));
        project(rig, "update", json!({"description": "Or Mars."})).await;
        add_task(rig, "Build", "").await;
        rig.restart().await;
        rig.idle().await;
        assert_eq!((thoughts(rig).len(), notices(rig).await.len()), (1, 0));

        on_p(rig, "project_task", "assign", json!({"task_id": "Build", "assignee_id": "Ada"})).await.unwrap();
        rig.idle().await;
        assert_eq!(thoughts(rig).len(), 2);
        assert_eq!(notices(rig).await, ["Project \"P\": all tasks are done. The curator says: done"]);
        assert_eq!(on_p(rig, "project_work", "complete", json!({})).await.unwrap()["status"], "completed");
        add_task(rig, "More", "").await;
        assert_eq!(on_p(rig, "project_work", "status", json!({})).await.unwrap()["status"], "active");
    });
}

#[test]
fn the_curator_plans_and_completes_and_the_user_is_told_once() {
    let script = |seen: &Seen| match (is_thought(seen), seen.round()) {
        (true, 0) if seen.mentions("no tasks yet") => calls([
            ("project", json!({"action": "assign", "project_id": "P", "being_id": "Ada"})),
            ("project_work", json!({"action": "create-task", "title": "Build", "assignee_id": "Ada"})),
        ]),
        (true, 0) => call("project_work", json!({"action": "complete", "summary": "We landed."})),
        _ => say("DONE: A rocket."),
    };
    Setup::new(script).run(async |rig| {
        rig.being("Ada").await;
        open(rig, &[]).await;
        assert!(thoughts(rig)[1].contains("Ada, completed: DONE: A rocket."));
        assert_eq!(notices(rig).await, ["Project \"P\": completed. We landed."]);
        assert_eq!(project(rig, "get", json!({})).await["summary"], "We landed.");
        let status = json!({"action": "status", "project_id": "P"});
        refused(rig.call_as("curator", "project_work", status).await, ErrorCode::Denied, "");
    });
}

#[test]
fn needs_that_pile_up_make_one_turn_and_one_that_has_passed_makes_none() {
    Setup::default().setting("limits.work_at_once", 1).run(async |rig| {
        open(rig, &[]).await;
        for (mended, expected) in [(true, 1), (false, 2)] {
            let gate = Arc::new(Semaphore::new(0));
            let held = Arc::clone(&gate);
            rig.model
                .script(move |seen| if is_thought(seen) { say("done") } else { say("done").after(&held) });
            let asked = rig.model.seen().len();
            rig.call("task", json!({"action": "create", "title": format!("Busy {mended}")})).await;
            rig.model.asked(asked + 1).await;
            for name in ["A", "B", "C"].map(|name| format!("{name}{mended}")) {
                add_task(rig, &name, "").await;
                for action in ["start", "fail"].into_iter().chain(mended.then_some("start")) {
                    task(rig, action, &name).await.unwrap();
                }
            }
            gate.add_permits(1);
            rig.idle().await;
            assert_eq!(thoughts(rig).len(), expected);
        }
        assert_eq!(rig.events("curator_called").await.len(), 3);
    });
}

#[test]
fn retrying_a_task_that_always_fails_comes_to_an_end() {
    let retry = json!({"action": "assign-task", "task_id": "Build", "assignee_id": "Ada"});
    for (hops, failures, last_words) in [(32, 3, "The curator says"), (3, 2, "limits.hops")] {
        Setup::default().setting("limits.hops", hops).run(async |rig| {
            open(rig, &["Ada"]).await;
            let retry = retry.clone();
            rig.model.script(move |seen| match (is_thought(seen), seen.round()) {
                (true, 0) => call("project_work", retry.clone()),
                _ => say("FAILED"),
            });
            add_task(rig, "Build", "Ada").await;
            rig.idle().await;
            assert_eq!(rig.events("task_failed").await.len(), failures);
            assert!(notices(rig).await.last().unwrap().contains(last_words), "{:?}", notices(rig).await);
        });
    }
}

#[test]
fn what_only_the_user_can_mend_does_not_wake_the_curator() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        rig.model.script(|_| http(401, "bad key"));
        add_task(rig, "Build", "Ada").await;
        rig.idle().await;
        assert_eq!((thoughts(rig).len(), notices(rig).await.len()), (1, 1));
    });
}

#[test]
fn a_task_that_a_member_made_for_nobody_is_not_left_lying() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        rig.call_as("Ada", "project_task", json!({"action": "create", "project_id": "P", "title": "Fuel"}))
            .await
            .unwrap();
        rig.idle().await;
        assert_eq!(
            notices(rig).await,
            ["Project \"P\": tasks are open that nobody works on. The curator says: done"]
        );
    });
}
