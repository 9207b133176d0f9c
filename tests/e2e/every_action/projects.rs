//! Projects, their tasks, and how the curator leads one.

use silica::{
    ErrorCode::{Conflict, Denied, NotFound},
    commands::CallTool,
};
use silica_events::Scenario;
use silica_tests::{Rig, Say, json, say};

use super::{Using, heard, inbox, set_going, using};

/// Makes the project `P` with the member Ada and a curator that does nothing, and uses a tool on it.
async fn open(rig: &Rig, tool: &'static str) -> Using {
    set_going(rig, "pause", "curator").await;
    rig.being("Ada").await;
    using("project").run(rig, "create", json!({"name": "P"})).await;
    using("project").run(rig, "assign", json!({"project_id": "P", "being_id": "Ada"})).await;
    using(tool).with("project_id", "P")
}

pub(super) async fn projects(rig: &mut Rig) {
    set_going(rig, "pause", "curator").await;
    rig.being("Ada").await;
    let all = using("project");
    all.lists(rig, "list-workflow-templates", json!({}), "name", &["code-review", "research-write-review"])
        .await;
    let new = json!({"name": "Draft", "description": "A parser.", "workflow_template": "code-review"});
    let id = all.run(rig, "create", new).await["id"].take();
    let project = all.with("project_id", id.clone());
    let made = json!({"description": "A parser.", "workflow": {"name": "code-review"}, "members": [{"name": "curator"}]});
    project.gives(rig, "get", json!({}), made).await;
    project.run(rig, "update", json!({"name": "Parser", "description": "A fast one."})).await;
    all.gives(rig, "get", json!({"project_id": "Parser"}), json!({"id": id, "description": "A fast one."}))
        .await;

    let (ada, notes) =
        (project.with("being_id", "Ada"), using("project_work_note").by("Ada").with("project_id", id));
    let note = json!({"summary": "Plan", "content": "Begin."});
    notes.refuses(rig, "create", note.clone(), Denied).await;
    ada.run(rig, "assign", json!({})).await;
    notes.run(rig, "create", note.clone()).await;
    let roles = |authors| json!({"items": [{"name": "author", "members": authors}, {"name": "reviewer", "filled": false}]});
    ada.run(rig, "assign_role", json!({"role_name": "author"})).await;
    project.gives(rig, "list_roles", json!({}), roles(json!([{"name": "Ada"}]))).await;
    ada.run(rig, "remove_role", json!({"role_name": "author"})).await;
    project.gives(rig, "list_roles", json!({}), roles(json!([]))).await;

    project.run(rig, "archive", json!({})).await;
    all.gives(rig, "list", json!({}), json!({"items": [{"name": "Parser", "status": "archived"}]})).await;
    notes.refuses(rig, "create", note.clone(), Conflict).await;
    project.run(rig, "restore", json!({})).await;
    notes.gives(rig, "create", note, json!({"page_number": 2})).await;
    ada.run(rig, "remove", json!({})).await;
    notes.refuses(rig, "list", json!({}), Denied).await;

    // Destroying a project erases the calls on it, which would then not count as made.
    let project = all.with("project_id", all.run(rig, "create", json!({"name": "Spare"})).await["id"].take());
    let workspace = project.run(rig, "get", json!({})).await["workspace"].as_str().unwrap().to_owned();
    using("disk")
        .run(rig, "write", json!({"path": format!("{workspace}/a.txt"), "content": "Private."}))
        .await;
    let is_in_log = async || {
        rig.events("tool_called").await.iter().any(|call| call.data.to_string().contains("Private."))
    };
    assert!(is_in_log().await);
    project.run(rig, "destroy", json!({})).await;
    all.lists(rig, "list", json!({}), "name", &["Parser"]).await;
    assert!(!std::path::Path::new(&workspace).exists() && !is_in_log().await);
}

pub(super) async fn project_tasks(rig: &mut Rig) {
    let all = open(rig, "project_task").await;
    let [build, test, ship] = ["Build", "Test", "Ship"].map(|title| all.with("task_id", title));
    all.run(rig, "create", json!({"description": "Build", "priority": 5})).await;
    all.run(rig, "create", json!({"title": "Test"})).await;
    all.run(rig, "create", json!({"title": "Ship", "priority": 200})).await;
    all.by("Ada").lists(rig, "list", json!({}), "title", &["Build", "Test", "Ship"]).await;
    build.run(rig, "update", json!({"description": "From wood."})).await;
    for (task, action, arguments, then) in [
        (
            &build,
            "start",
            json!({}),
            json!({"status": "running", "description": "From wood.", "priority": 5}),
        ),
        (&build, "fail", json!({"reason": "No wood."}), json!({"status": "failed", "reason": "No wood."})),
        (&build, "start", json!({}), json!({"status": "running"})),
        (&build, "complete", json!({"result": "Built."}), json!({"status": "completed", "result": "Built."})),
        (&ship, "cancel", json!({}), json!({"status": "cancelled"})),
    ] {
        task.run(rig, action, arguments).await;
        task.gives(rig, "get", json!({}), then).await;
    }
    let stats = json!({"total": 3, "pending": 1, "running": 0, "completed": 1, "cancelled": 1});
    all.gives(rig, "stats", json!({}), stats).await;
    ship.run(rig, "delete", json!({})).await;
    ship.refuses(rig, "get", json!({}), NotFound).await;

    rig.model.script(|_| Say::Stall(Vec::new()));
    test.run(rig, "assign", json!({"assignee_id": "Ada"})).await;
    rig.model.asked(1).await;
    assert!(heard(rig, "Ada").contains("Test"));
    test.run(rig, "remove_assignee", json!({})).await;
    test.gives(rig, "get", json!({}), json!({"status": "pending", "assignee_id": null})).await;
    rework(rig).await;
}

/// Ada is the author in a code review, and Bob never ends his review by himself.
async fn rework(rig: &mut Rig) {
    rig.being("Bob").await;
    rig.model.script(|seen| match seen.system().starts_with("You are Ada.") {
        true => say("Written."),
        false => Say::Stall(Vec::new()),
    });
    let review = json!({"name": "R", "description": "A parser.", "workflow_template": "code-review"});
    using("project").run(rig, "create", review).await;
    for (being, role) in [("Ada", "author"), ("Bob", "reviewer")] {
        let staffing = json!({"project_id": "R", "being_id": being, "role_name": role});
        using("project").run(rig, "assign_role", staffing).await;
    }
    rig.wait_for("task_completed", 2).await;
    rig.model.asked(3).await;
    let tasks = using("project_task").with("project_id", "R");
    let review = tasks.run(rig, "list", json!({"assignee_id": "Bob"})).await["items"][0]["id"].take();
    tasks.run(rig, "rework", json!({"task_id": review, "reason": "It has no tests."})).await;
    rig.model.asked(4).await;
    assert!(heard(rig, "Ada").contains("It has no tests."));
}

pub(super) async fn project_work(rig: &mut Rig) {
    let work = open(rig, "project_work").await;
    let tasks = using("project_task").with("project_id", "P");
    let id = work.run(rig, "create-task", json!({"title": "Build"})).await["id"].take();
    tasks.gives(rig, "list", json!({}), json!({"items": [{"id": id, "title": "Build"}]})).await;
    work.gives(rig, "status", json!({}), json!({"name": "P", "tasks": {"total": 1, "unassigned": 1}})).await;
    work.refuses(rig, "complete", json!({}), Conflict).await;

    work.run(rig, "broadcast", json!({"message": "Use metres."})).await;
    assert!(rig.model.seen().is_empty());
    rig.ask("Ada", "Anything new?").await;
    assert!(heard(rig, "Ada").contains("Use metres."));
    work.run(rig, "chat", json!({"message": "@Ada how far?"})).await;
    rig.model.asked(2).await;
    assert!(heard(rig, "Ada").contains("how far?"));

    work.run(rig, "assign-task", json!({"task_id": id, "assignee_id": "Ada"})).await;
    rig.wait_for("task_completed", 1).await;
    tasks.gives(rig, "get", json!({"task_id": id}), json!({"assignee": "Ada", "result": "done"})).await;
    let complete = json!({"action": "complete", "project_id": "P", "summary": "It stands."});
    let mut complete = CallTool::new("project_work", complete).as_being("curator");
    complete.scenario = Some(Scenario::Project);
    rig.engine().run(complete).await.unwrap().into_result().unwrap();
    let done = json!({"status": "completed", "summary": "It stands."});
    using("project").gives(rig, "get", json!({"project_id": "P"}), done).await;
    assert!(inbox(rig).await.contains("It stands."));
}
