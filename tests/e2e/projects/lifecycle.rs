//! Creating, staffing, archiving and destroying a project.

use silica::commands::{CallTool, Ruling};
use silica_core::being::Being;
use silica_events::Seq;

use super::*;

#[test]
fn a_project_is_created_selected_listed_and_renamed() {
    Setup::default().run(async |rig| {
        let id = open(rig, &["Ada"]).await;
        let curator = rig.core().find_being("curator").unwrap().id;
        let selected = rig.core().entity::<Being>(curator).read(|being| being.project).unwrap();
        assert_eq!(selected.unwrap().to_string(), id);
        let got = project(rig, "get", json!({})).await;
        assert_eq!(
            [&got["description"], &got["members"][0]["name"], &got["members"][1]["name"]],
            ["Reach the moon.", "curator", "Ada"]
        );

        let create = |name: &str| json!({"action": "create", "name": name});
        refused(rig.try_call("project", create(" p ")).await, ErrorCode::Conflict, &id);
        refused(
            rig.try_call("project", create("project-7")).await,
            ErrorCode::InvalidArguments,
            "look like an id",
        );
        refused(
            on_p(rig, "project", "update", json!({})).await,
            ErrorCode::InvalidArguments,
            "nothing to change",
        );
        project(rig, "update", json!({"name": "Mond / 月", "description": "Land."})).await;
        refused(
            on_p(rig, "project", "get", json!({})).await,
            ErrorCode::NotFound,
            "the projects are Mond / 月",
        );
        assert_eq!(
            rig.call("project", json!({"action": "get", "project_id": id})).await["description"],
            "Land."
        );
        rig.call("project", create("P")).await;
        let listed = rig.call("project", json!({"action": "list"})).await;
        assert_eq!([&listed["items"][0]["name"], &listed["items"][1]["name"]], ["P", "Mond / 月"]);
    });
}

#[test]
fn only_members_reach_its_tasks_and_its_workspace() {
    Setup::default().run(async |rig| {
        let id = open(rig, &["Ada"]).await;
        let list = json!({"action": "list", "project_id": "P"});
        let write = json!({"action": "write", "path": rig.workspace(&id).join("a.txt"), "content": "a"});
        rig.call_as("Ada", "project_task", list.clone()).await.unwrap();
        rig.call_as("Ada", "disk", write.clone()).await.unwrap();
        project(rig, "remove", json!({"being_id": "Ada"})).await;
        refused(rig.call_as("Ada", "project_task", list).await, ErrorCode::Denied, "Ada is not a member");
        refused(rig.call_as("Ada", "disk", write).await, ErrorCode::Denied, "");
        let unknown = json!({"action": "list", "project_id": "Q"});
        refused(
            rig.call_as("Ada", "project_task", unknown).await,
            ErrorCode::NotFound,
            "the projects are none",
        );
        for (being, words) in [("Ada", "not a member"), ("curator", "every project")] {
            refused(
                on_p(rig, "project", "remove", json!({"being_id": being})).await,
                ErrorCode::Conflict,
                words,
            );
        }
    });
}

#[test]
fn without_a_workflow_any_name_is_a_role() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        let role = json!({"being_id": "Ada", "role_name": "Pilot"});
        project(rig, "assign_role", role.clone()).await;
        assert_eq!(project(rig, "list_roles", json!({})).await["items"][0]["members"][0]["name"], "Ada");
        project(rig, "remove_role", role.clone()).await;
        refused(on_p(rig, "project", "remove_role", role).await, ErrorCode::NotFound, "the roles are none");
    });
}

#[test]
fn archiving_stops_work_and_restoring_takes_it_up() {
    Setup::default().run(async |rig| {
        let id = open(rig, &["Ada"]).await;
        add_hanging_task(rig, "Build", "Ada").await;
        assert_eq!(project(rig, "archive", json!({})).await["status"], "archived");
        rig.idle().await;
        assert_eq!(status(rig, "Build").await, "pending");
        refused(task(rig, "delete", "Build").await, ErrorCode::Conflict, "`restore`");
        refused(on_p(rig, "project", "archive", json!({})).await, ErrorCode::Conflict, "is archived");
        let write = json!({"action": "write", "path": rig.workspace(&id).join("a.txt"), "content": "a"});
        refused(rig.call_as("Ada", "disk", write).await, ErrorCode::Denied, "");

        rig.model.script(|_| say("done"));
        assert_eq!(project(rig, "restore", json!({})).await["status"], "active");
        rig.idle().await;
        assert_eq!(status(rig, "Build").await, "completed");
        refused(on_p(rig, "project", "restore", json!({})).await, ErrorCode::Conflict, "not archived");
    });
}

#[test]
fn destroying_stops_work_and_leaves_no_word_of_the_project() {
    Setup::default().run(async |rig| {
        let id = open(rig, &["Ada"]).await;
        project(rig, "update", json!({"description": "Quokka goal"})).await;
        project(rig, "assign_role", json!({"being_id": "Ada", "role_name": "Quokka keeper"})).await;
        on_p(rig, "project_work", "broadcast", json!({"message": "Quokka news"})).await.unwrap();
        rig.model
            .script(steps([call("project_task", json!({"action": "fail", "reason": "Quokka trouble"}))]));
        add_task(rig, "Quokka one", "Ada").await;
        rig.idle().await;
        add_hanging_task(rig, "Quokka two", "Ada").await;
        project(rig, "update", json!({"name": "Quokka"})).await;
        assert!(rig.workspace(&id).is_dir());

        let destroyed = rig.call("project", json!({"action": "destroy", "project_id": id})).await;
        assert_eq!(destroyed, json!({"id": id, "status": "destroyed"}));
        rig.idle().await;
        assert!(!rig.workspace(&id).exists());
        for record in rig.core().log.scan(Seq::START).flatten() {
            assert!(!format!("{record:?}").contains("Quokka"), "{record:?}");
        }
        assert_eq!(rig.call("project", json!({"action": "list"})).await, json!({"items": []}));
        refused(
            rig.try_call("project", json!({"action": "get", "project_id": id})).await,
            ErrorCode::NotFound,
            "destroyed",
        );
        assert_eq!(rig.ask("Ada", "Still there?").await, "done");
    });
}

#[test]
fn a_model_destroys_only_with_the_users_consent() {
    Setup::default().run(async |rig| {
        open(rig, &[]).await;
        rig.model.script(steps([call("project", json!({"action": "destroy", "project_id": "P"}))]));
        for (ruling, left) in [(Ruling::deny(), 1), (Ruling::allow(), 0)] {
            rig.tell("curator", "Destroy P.").await;
            assert_eq!(rig.answer(ruling).await.resource, "project.destroy");
            rig.idle().await;
            assert_eq!(rig.model.last().results()[0]["ok"], left == 0);
            assert_eq!(
                rig.call("project", json!({"action": "list"})).await["items"].as_array().unwrap().len(),
                left
            );
        }
    });
}

#[test]
fn files_go_with_the_project_wherever_the_engine_crashes() {
    let crashes = at_every_crash_point(Setup::default, async |rig| {
        let id = open(rig, &[]).await;
        let snapshot = rig.home.join(format!("cache/snapshots/{id}.snapshot"));
        for file in [&rig.workspace(&id).join("a.txt"), &snapshot] {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "a").unwrap();
        }
        rig.arm();
        rig.despite_crash(CallTool::new("project", json!({"action": "destroy", "project_id": "P"}))).await;
        rig.idle().await;
        let was_asked = rig.events("tool_called").await.len() == 2;
        assert_eq!(rig.events("owner_erased").await.len(), usize::from(was_asked));
        assert_eq!(rig.workspace(&id).exists(), !was_asked);
        assert!(!was_asked || !snapshot.exists());
        assert!(
            rig.events("tool_finished")
                .await
                .iter()
                .all(|finished| finished.data["outcome"]["error"].is_null())
        );
    });
    assert!(crashes >= 6, "{crashes}");
}
