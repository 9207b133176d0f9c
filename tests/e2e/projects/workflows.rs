//! Templates, and projects that they drive.

use silica::commands::Ask;

use super::*;

/// Creates the project `P` from a template, with a new being in each of these roles, named as it is.
async fn open_from(rig: &mut Rig, template: &str, roles: &[&str]) {
    rig.call("project", json!({"action": "create", "name": "P", "workflow_template": template})).await;
    rig.idle().await;
    for role in roles {
        rig.being(role).await;
        project(rig, "assign_role", json!({"being_id": role, "role_name": role})).await;
    }
}

fn titles(rig: &Rig) -> Vec<String> {
    rig.model.seen().iter().map(|seen| title(seen).to_owned()).filter(|title| !title.is_empty()).collect()
}

#[test]
fn a_model_that_only_gives_verdicts_goes_through_each_stage_once() {
    Setup::new(|seen| say(if title(seen) == "review" { "Approved." } else { "done" })).run(async |rig| {
        open_from(rig, "Code Review", &["author"]).await;
        assert!(thoughts(rig)[0].contains("the role `reviewer` needs 1 more"));
        rig.being("Ada").await;
        let role = |name: &str| json!({"being_id": "Ada", "role_name": name});
        refused(on_p(rig, "project", "assign_role", role("author")).await, ErrorCode::Conflict, "is full");
        refused(
            on_p(rig, "project", "assign_role", role("boss")).await,
            ErrorCode::NotFound,
            "author, reviewer",
        );
        assert!(rig.events("task_created").await.is_empty());
        project(rig, "assign_role", role("Reviewer")).await;
        rig.idle().await;
        assert_eq!(titles(rig), ["implement", "review"]);
        assert_eq!(
            (thoughts(rig).len(), notices(rig).await),
            (2, vec!["Project \"P\": completed. done".to_owned()])
        );
    });
}

#[test]
fn rework_is_bounded_and_what_was_turned_down_does_not_pass() {
    let script =
        |seen: &Seen| say(if title(seen).starts_with("review") { "Rework: no tests" } else { "done" });
    Setup::new(script).setting("limits.reworks", 2).setting("limits.hops", 2).run(async |rig| {
        open_from(rig, "code-review", &["author", "reviewer"]).await;
        rig.idle().await;
        assert_eq!(titles(rig).len(), 6);
        let last = task(rig, "get", "review (rework 2)").await.unwrap();
        assert!(last["reason"].as_str().unwrap().contains("limits.reworks"));
        assert_eq!(project(rig, "get", json!({})).await["status"], "active");
        assert!(notices(rig).await[0].contains("no tests"));
    });
}

#[test]
fn a_stage_goes_to_the_next_holder_of_its_role_and_cancelling_it_calls_the_workflow_off() {
    Setup::new(|seen| if is_thought(seen) { say("done") } else { Say::Stall(Vec::new()) }).run(async |rig| {
        open_from(rig, "code-review", &["author", "reviewer"]).await;
        rig.model.asked(2).await;
        let rework = json!({"task_id": "implement", "reason": "bad"});
        refused(on_p(rig, "project_task", "rework", rework).await, ErrorCode::Conflict, "no review");
        project(rig, "remove_role", json!({"being_id": "author", "role_name": "author"})).await;
        rig.idle().await;
        assert!(thoughts(rig)[1].contains("the role `author` needs 1 more"));
        project(rig, "assign_role", json!({"being_id": "reviewer", "role_name": "author"})).await;
        assert_eq!(task(rig, "get", "implement").await.unwrap()["assignee"], "reviewer");
        task(rig, "cancel", "implement").await.unwrap();
        rig.idle().await;
        assert_eq!(project(rig, "get", json!({})).await["workflow"]["state"], "called_off");
        assert_eq!(rig.events("task_created").await.len(), 1);
    });
}

#[test]
fn the_users_templates_load_as_they_were_saved_and_a_broken_one_harms_nothing() {
    let own = "description = \"Für zwei\"\r\n[[roles]]\r\nname = \"cook\"\r\nmin = 2\r\n[[roles]]\r\nname = \"taster\"\r\nmin = 0\r\n\
        [[stages]]\r\nname = \"taste\"\r\nrole = \"taster\"\r\n[[stages]]\r\nname = \"cook\"\r\nrole = \"Cook\"\r\n";
    let marked = format!("\u{feff}{own}");
    let files: [(&str, Vec<u8>); 5] = [
        ("bom.toml", marked.clone().into()),
        ("latin.TOML", own.chars().map(|c| c as u8).collect()),
        ("wide.toml", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("._bom.toml", vec![0, 5]),
        ("torn.toml", b"\n[[roles]\n".to_vec()),
    ];
    Setup::default().run(async |rig| {
        let folder = rig.home.join("workflows");
        std::fs::create_dir(&folder).unwrap();
        files.iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
        let listed = rig.call("project", json!({"action": "list_workflow_templates"})).await;
        let items = listed["items"].as_array().unwrap();
        let names: Vec<&Value> = items.iter().map(|item| &item["name"]).collect();
        assert_eq!(
            names,
            ["code-review", "develop-write-review", "research-write-review", "bom", "latin", "wide"]
        );
        assert!(items[3..].iter().all(|item| item["description"] == "Für zwei"));
        assert_eq!(listed["broken"].as_array().unwrap().len(), 1);
        let create = |template: &str| json!({"action": "create", "name": "P", "workflow_template": template});
        refused(rig.try_call("project", create("torn")).await, ErrorCode::InvalidArguments, "line 2");
        refused(rig.try_call("project", create("nope")).await, ErrorCode::NotFound, "code-review");

        open_from(rig, "wide", &["cook"]).await;
        std::fs::remove_dir_all(&folder).unwrap();
        rig.restart().await;
        project(rig, "assign_role", json!({"being_id": "curator", "role_name": "cook"})).await;
        rig.idle().await;
        assert_eq!(titles(rig), ["cook", "cook"]);
        assert_eq!(project(rig, "get", json!({})).await["status"], "completed");
    });
}

/// Each answer follows from the request alone, and shows that the right results were handed on.
fn collective(seen: &Seen) -> Say {
    let role = |name| {
        ("project", json!({"action": "assign_role", "project_id": "P", "being_id": name, "role_name": name}))
    };
    match title(seen) {
        _ if seen.round() > 0 => say("Under way."),
        "research" => say("DONE The moon is far."),
        "write" if seen.mentions("The moon is far.") => say("DONE Draft one."),
        "review" if seen.mentions("Draft one.") => {
            call("project_task", json!({"action": "rework", "reason": "How far?"}))
        }
        "write (rework 1)" if seen.mentions("How far?") && seen.mentions("Draft one.") => {
            say("DONE Draft two.")
        }
        "review (rework 1)" if seen.mentions("Draft two.") => {
            call("project_task", json!({"action": "complete", "result": "Good."}))
        }
        "" if is_thought(seen) && seen.mentions("all tasks are done") => {
            call("project_work", json!({"action": "complete", "summary": "The text is ready."}))
        }
        "" if is_thought(seen) => calls(["researcher", "writer", "reviewer"].map(role)),
        "" => call(
            "project",
            json!({"action": "create", "name": "P", "workflow_template": "research-write-review"}),
        ),
        _ => say("FAILED: an earlier result is missing"),
    }
}

#[test]
fn a_curator_and_three_beings_finish_a_project_with_rework_wherever_the_engine_crashes() {
    // In a small window few tools are shown, which keeps the many runs short.
    let setup = || Setup::new(collective).env("SILICA_CONTEXT_TOKENS", 8192);
    let crashes = at_every_crash_point(setup, async |rig| {
        for name in ["researcher", "writer", "reviewer"] {
            rig.being(name).await;
        }
        let mut goal = Ask::new("curator", "Write about the moon.");
        goal.wait = Some(false);
        rig.engine().run(goal).await.unwrap();
        rig.arm();
        rig.idle().await;

        let events =
            rig.events("message_received,task_created,task_completed,task_failed,notice_posted").await;
        let fields =
            |field: &str| events.iter().filter_map(|event| event.data[field].as_str()).collect::<Vec<_>>();
        assert_eq!(fields("title"), ["research", "write", "review", "write (rework 1)", "review (rework 1)"]);
        assert_eq!(
            fields("result"),
            ["DONE The moon is far.", "DONE Draft one.", "How far?", "DONE Draft two.", "Good."]
        );
        assert_eq!(events.len(), 8 + 5 + 5 + 2, "eight messages, five tasks made and done, and two notices");
        assert!(fields("text").contains(&"Project \"P\": completed. The text is ready."));
    });
    println!("{crashes} crashes");
    assert!(crashes > 60, "{crashes}");
}
