//! Reviews: their verdicts, and the work that they send back.

use super::*;

fn titles(rig: &Rig) -> Vec<String> {
    let first = rig.model.seen().into_iter().filter(|seen| seen.round() == 0 && !title(seen).is_empty());
    first.map(|seen| title(&seen).to_owned()).collect()
}

async fn team(rig: &mut Rig) {
    for name in ["Ada", "Bo", "reviewer"] {
        rig.being(name).await;
    }
    let members = json!(["Ada:developer", {"being": "Bo", "role": "writer"}, "reviewer"]);
    rig.call("project", json!({"action": "create", "name": "P", "workflow_template": "develop-write-review", "members": members})).await;
    rig.idle().await;
}

#[test]
fn a_review_sends_back_the_task_that_it_names() {
    let script = |seen: &Seen| match title(seen) {
        "review" => {
            call("project_task", json!({"action": "rework", "task_id": "write", "reason": "No example."}))
        }
        "write (rework 1)" if !seen.mentions("No example.") => say("FAILED"),
        "review (rework 1)" => say("This is wrong."),
        "" if seen.opening().contains("APPROVE if it is") => say("No."),
        "develop (rework 2)" if !seen.mentions("This is wrong.") => say("FAILED"),
        "review (rework 2)" => {
            let id =
                seen.opening().split("Result of ").find(|it| it.contains("\"write (rework 2)\"")).unwrap();
            say(&format!("REWORK {}: a typo", id.split(' ').next().unwrap()))
        }
        "review (rework 3)" => say("LGTM"),
        _ => say("done"),
    };
    Setup::new(script).run(async |rig| {
        team(rig).await;
        let stages: Vec<String> =
            titles(rig).iter().map(|title| title.split(' ').next().unwrap().to_owned()).collect();
        assert_eq!(stages.join(" "), "develop write review write review develop write review write review");
        assert_eq!(
            (thoughts(rig).len(), notices(rig).await),
            (1, vec!["Project \"P\": completed. done".to_owned()])
        );
    });
}

#[test]
fn a_review_without_a_verdict_approves_nothing() {
    Setup::new(|seen| say(if title(seen) == "review" { "This is wrong." } else { "done" })).run(
        async |rig| {
            team(rig).await;
            assert_eq!(
                task(rig, "get", "review").await.unwrap()["reason"],
                "the model gave no verdict. It said: This is wrong."
            );
            assert_eq!(project(rig, "get", json!({})).await["status"], "active");
        },
    );
}

#[test]
fn outside_a_workflow_a_task_that_is_sent_back_runs_again_and_then_its_review() {
    Setup::default().setting("limits.reworks", 2).run(async |rig| {
        open(rig, &["Ada", "Bob"]).await;
        rig.model.script(|seen| say(if title(seen) == "Check" { "REWORK: no tests" } else { "DONE: built" }));
        add_task(rig, "Build", "Ada").await;
        let check = json!({"title": "Check", "assignee_id": "Bob", "dependencies": ["Build"]});
        on_p(rig, "project_task", "create", check).await.unwrap();
        rig.idle().await;
        assert_eq!(titles(rig).join(" "), "Build Check Build Check Build Check");
        let again = rig.model.seen().into_iter().rfind(|seen| title(seen) == "Build").unwrap();
        assert!(
            again.mentions("Your earlier result: DONE: built")
                && again.mentions("for rework: REWORK: no tests")
        );
        assert!(
            task(rig, "get", "Check").await.unwrap()["reason"].as_str().unwrap().contains("limits.reworks")
        );

        let rework =
            json!({"action": "rework", "project_id": "P", "task_id": "Build", "reason": "Too slow."});
        refused(
            rig.call_as("curator", "project_task", rework.clone()).await,
            ErrorCode::Limit,
            "limits.reworks",
        );
        rig.call("project_task", rework).await;
        rig.idle().await;
        assert_eq!((titles(rig).len(), status(rig, "Build").await), (7, json!("completed")));
    });
}
