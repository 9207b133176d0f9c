//! What the builder declares: beings, souls, and which built-in tools beings get.

use silica::{
    ErrorCode, OpenError,
    requests::{
        projects::{AddProjectMember, CreateProject},
        tasks::{CreateProjectTask, CreateTask, ListProjectTasks, ListTasks, Status, TaskFields},
        timers::{CreateTimer, RunTimer},
    },
};
use silica_tests::*;

async fn refusal(builder: silica::Builder) -> silica::Error {
    builder.open().await.map(drop).map_err(OpenError::into).unwrap_err()
}

#[test]
fn declared_beings_are_created_once_and_a_changed_soul_is_applied() {
    let declare =
        |builder: silica::Builder| builder.being("Clerk", "You file.").being("curator", "You lead.");
    Setup::default().with(declare).run(async |rig| {
        for (being, soul) in [("clerk", "You file."), ("curator", "You lead.")] {
            rig.ask(being, "Hello.").await;
            assert!(rig.model.last().system().starts_with(soul));
        }
        let head = rig.core().log.head();
        rig.restart().await;
        assert_eq!(rig.core().log.head(), head, "an unchanged declaration appends nothing");

        rig.stop().await;
        let builder = || silica::Engine::builder(&rig.home).environment(rig.environment.clone());
        let engine = builder().being("CLERK", "You count.").open().await.unwrap();
        engine.ask("clerk", "Hello.").await.unwrap();
        assert!(rig.model.last().system().starts_with("You count."));
        engine.shut_down().await.unwrap();

        assert_eq!(refusal(builder().being("a", "A.").being("A", "B.")).await.code, ErrorCode::Conflict);
        assert!(refusal(builder().being("a/b", "A.")).await.message.contains("can't be a name"));
        assert!(refusal(builder().being("clerk", " ")).await.message.contains("`clerk`: the soul is empty"));
    });
}

#[test]
fn a_tool_that_is_left_out_is_not_shown_named_or_run_for_a_being_but_the_user_reaches_it() {
    let write = json!({"action": "write", "path": "a.txt", "content": "x"});
    let setup = Setup::new(steps([call("disk", write.clone())])).tool(&Probe::default());
    setup.with(|builder| builder.built_in_tools(["memory"])).run(async |rig| {
        let answer = rig.engine().ask("curator", "Write.").await.unwrap();
        assert_eq!(answer.failed_calls[0].error.code, ErrorCode::UnknownTool);
        assert!(!rig.workspace("curator").join("a.txt").exists());
        let seen = rig.model.last();
        assert_eq!(seen.tools(), ["memory", "probe"]);
        assert!(!seen.system().contains("project"), "{}", seen.system());

        rig.call("disk", write).await;
        assert!(rig.workspace("curator").join("a.txt").exists());
        rig.stop().await;
        let unknown = refusal(rig.builder().built_in_tools(["memroy"])).await;
        assert!(unknown.message.contains("no built-in tool `memroy`; they are disk, memory"), "{unknown}");
    });
}

#[test]
fn without_built_in_tools_tasks_timers_and_projects_run_and_no_prompt_speaks_of_a_tool() {
    Setup::default().with(|builder| builder.without_built_in_tools().being("clerk", "You file.")).run(
        async |rig| {
            let (engine, clerk) = (rig.engine().clone(), || "clerk".to_owned());
            let fields =
                TaskFields { description: Some("File the letters.".into()), ..TaskFields::default() };
            engine.perform_for("clerk", CreateTask { fields: fields.clone() }).await.unwrap();
            let timer = CreateTimer {
                message: "File.".into(),
                interval: Some(3600.0),
                notify: Some(false),
                ..CreateTimer::default()
            };
            let timer_id = engine.perform_for("clerk", timer).await.unwrap().id.to_string();
            engine.perform(RunTimer { timer_id }).await.unwrap();
            let project = CreateProject {
                name: "Post".into(),
                description: Some("Sort it.".into()),
                workflow_template: None,
                ..CreateProject::default()
            };
            engine.perform(project).await.unwrap();
            engine
                .perform(AddProjectMember { project_id: "Post".into(), being_id: clerk(), role_name: None })
                .await
                .unwrap();
            let task =
                CreateProjectTask { fields, assignee_id: Some(clerk()), ..CreateProjectTask::default() };
            engine.perform_in("Post", task).await.unwrap();
            rig.ask("curator", "How is it going?").await;
            rig.idle().await;

            let own = engine.perform_for("clerk", ListTasks::default()).await.unwrap().items;
            let shared = engine.perform_in("Post", ListProjectTasks::default()).await.unwrap().items;
            assert_eq!([own[0].status, shared[0].status], [Status::Completed; 2]);
            assert_eq!(rig.model.seen().len(), 4, "the two tasks, the timer and the question");
            for seen in rig.model.seen() {
                assert!(
                    seen.tools().is_empty() && !seen.mentions("`") && !seen.mentions("chat message"),
                    "{}",
                    seen.body
                );
            }
        },
    );
}
