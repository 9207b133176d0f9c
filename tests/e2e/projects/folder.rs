//! A project's folder, what its members may do, and what it costs.

use std::path::PathBuf;

use silica::commands::{Ask, CallTool, Grant, ListNotices, Revoke, Ruling};

use super::*;

fn folder(rig: &Rig) -> PathBuf {
    let folder = rig.files.join("app");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn create(rig: &Rig) -> Value {
    json!({"action": "create", "name": "P", "folder": folder(rig), "members": ["Ada"]})
}

/// What the gate says to a being's write in the folder, and to its command there.
async fn rights(rig: &Rig, being: &str) -> [bool; 2] {
    use silica_core::gate::{self, PermissionRequest, resource};
    use silica_events::{Access, PermissionType, Requester, Verdict};
    let (core, dir) = (rig.core(), folder(rig).to_str().map(str::to_owned));
    let write = resource::path_permission(&folder(rig).join("a"), Some(Access::Write)).unwrap().into();
    let run = resource::normalise(PermissionType::Command, "make test", None, None).unwrap();
    let allows = async |needed: PermissionRequest| {
        let inputs =
            gate::gather(core, &core.find_being(being).unwrap(), Requester::Being, None, needed).await;
        gate::decide(&inputs.unwrap()).verdict == Verdict::Allow
    };
    [allows(write).await, allows(PermissionRequest { dir, ..run.into() }).await]
}

#[test]
fn members_work_in_the_folder_for_as_long_as_they_are_members() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.being("Eve").await;
        std::fs::write(folder(rig).join("AGENTS.md"), "Use tabs.").unwrap();
        rig.call("project", create(rig)).await;
        rig.idle().await;
        assert_eq!((rights(rig, "Ada").await, rights(rig, "Eve").await), ([true; 2], [false; 2]));

        let write = |path| call("disk", json!({"action": "write", "path": path, "content": "fn main() {}"}));
        let read = call("disk", json!({"action": "read", "path": "main.rs"}));
        let (member, curator) = (steps([write("main.rs")]), steps([read, write("other.rs")]));
        rig.model.script(move |seen| if is_thought(seen) { curator(seen) } else { member(seen) });
        add_task(rig, "Build", "Ada").await;
        rig.idle().await;
        assert!(
            rig.model.seen().iter().any(|seen| title(seen) == "Build" && seen.system().contains("Use tabs."))
        );
        let signing_off = rig.model.last().results();
        assert_eq!(
            [&signing_off[0]["result"]["content"], &signing_off[1]["error"]["code"]],
            ["fn main() {}", "denied"]
        );
        assert!(folder(rig).join("main.rs").exists() && rig.events("approval_requested").await.is_empty());

        for (action, more, expected) in [
            ("archive", json!({}), [false; 2]),
            ("restore", json!({}), [true; 2]),
            ("update", json!({"commands": false}), [true, false]),
            ("update", json!({"folder": "none"}), [false; 2]),
            ("update", json!({"folder": folder(rig)}), [true; 2]),
            ("remove", json!({"being_id": "Ada"}), [false; 2]),
        ] {
            project(rig, action, more).await;
            assert_eq!(rights(rig, "Ada").await, expected, "{action}");
        }
        project(rig, "destroy", json!({})).await;
        assert!(folder(rig).join("main.rs").exists());
    });
}

#[test]
fn a_bad_folder_or_member_makes_no_project() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        for (field, value, code) in [
            ("folder", json!(rig.files.join("missing")), ErrorCode::NotFound),
            ("folder", json!(rig.home), ErrorCode::Denied),
            ("members", json!(["Ada", "Nobody"]), ErrorCode::NotFound),
        ] {
            let mut arguments = create(rig);
            arguments[field] = value;
            refused(rig.try_call("project", arguments).await, code, "");
        }
        assert!(rig.events("project_created,grant_added").await.is_empty());
    });
}

#[test]
fn the_curator_passes_on_only_what_the_user_allowed_it() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let creating = steps([call("project", create(rig))]);
        rig.model.script(move |seen| if is_thought(seen) { say("done") } else { creating(seen) });
        for (ruling, expected) in [(Ruling::deny(), [false; 2]), (Ruling::allow(), [true; 2])] {
            rig.tell("curator", "Set it up.").await;
            assert!(rig.answer(ruling).await.detail.unwrap().contains("run commands there"));
            rig.idle().await;
            assert_eq!(rights(rig, "Ada").await, expected);
        }
        project(rig, "destroy", json!({})).await;

        let mut opened = Ask::new("curator", "Set it up here.");
        opened.dir = Some(folder(rig));
        rig.engine().run(opened).await.unwrap();
        assert_eq!(rights(rig, "Ada").await, [true, false]);
        let mut commands = Grant::new("curator", "command", "*");
        commands.dir = folder(rig).to_str().map(str::to_owned);
        let id = rig.engine().run(commands).await.unwrap().id;
        assert_eq!(rights(rig, "Ada").await, [true; 2]);
        rig.engine().run(Revoke { id }).await.unwrap();
        assert_eq!(rights(rig, "Ada").await, [true, false]);
        project(rig, "destroy", json!({})).await;

        let granted = Grant::new("curator", "filesystem", rig.files.to_str().unwrap());
        let id = rig.engine().run(granted).await.unwrap().id;
        rig.call_as("curator", "project", create(rig)).await.unwrap();
        assert_eq!(rights(rig, "Ada").await, [true, false]);
        rig.engine().run(Revoke { id }).await.unwrap();
        assert_eq!(rights(rig, "Ada").await, [false; 2]);
        assert_eq!(rig.events("approval_requested").await.len(), 2);
    });
}

#[test]
fn the_curator_grants_to_one_being_or_project_once_the_user_agrees() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        rig.being("Eve").await;
        rig.being("Bob").await;
        for (whose, name) in [("project_id", "P"), ("being_id", "Eve")] {
            let grant = json!({"action": "grant", whose: name, "permission_type": "filesystem", "resource": folder(rig)});
            rig.model.script(steps([call("permission", grant)]));
            rig.tell("curator", "Allow it.").await;
            assert!(rig.answer(Ruling::allow()).await.detail.unwrap().contains("reading, writing and deleting"));
            rig.idle().await;
        }
        let may_write = async |being| rights(rig, being).await[0];
        assert_eq!([may_write("Ada").await, may_write("Eve").await, may_write("Bob").await], [true, true, false]);
    });
}

#[test]
fn a_denied_member_gives_the_user_one_notice_whose_grant_lets_the_task_go_on() {
    for ending in [
        say("FAILED"),
        call("project_task", json!({"action": "fail"})),
        call("ask_clarification", json!({"question": "And now?"})),
    ] {
        Setup::default().run(async |rig| {
            open(rig, &["Ada"]).await;
            let path = rig.files.join("it's data.txt");
            std::fs::write(&path, "quartz").unwrap();
            let read = call("disk", json!({"action": "read", "path": path}));
            rig.model.script(move |seen| match seen.results().last().map(|last| last["ok"] == true) {
                _ if is_thought(seen) => say("done"),
                None => read.clone(),
                Some(false) if seen.round() == 1 => read.clone(),
                Some(false) => ending.clone(),
                Some(true) => say("DONE"),
            });
            add_task(rig, "Read", "Ada").await;
            rig.idle().await;
            rig.restart().await;
            let [notice] = &rig.engine().run(ListNotices::default()).await.unwrap().items[..] else {
                panic!()
            };
            let command = format!("silica approvals grant Ada filesystem \"{}\" --read-only", path.display());
            assert!(notice.text.contains(&command), "{}", notice.text);
            assert_eq!((notice.grants.len(), thoughts(rig).len()), (1, 1));

            rig.grant("Ada", "network", "example.org").await;
            assert_eq!(rig.events("task_queued").await.len(), 1);
            assert_eq!(rig.engine().run(notice.grants[0].clone()).await.unwrap().resumed.len(), 1);
            rig.idle().await;
            assert_eq!(status(rig, "Read").await, "completed");
        });
    }
}

#[test]
fn without_a_folder_the_curator_reads_its_members_files_only_in_its_turn_on_the_project() {
    Setup::default().run(async |rig| {
        open(rig, &["Ada"]).await;
        rig.call_as("Ada", "disk", json!({"action": "write", "path": "a.md", "content": "Draft"})).await.unwrap();
        let path = rig.workspace("Ada").join("a.md");
        let mut read = CallTool::new("disk", json!({"action": "read", "path": path})).as_being("curator");
        (read.scenario, read.project) = (Some(silica_events::Scenario::Project), Some("P".to_owned()));
        assert_eq!(rig.engine().run(read).await.unwrap().into_result().unwrap()["content"], "Draft");
        let query = json!({"action": "query_permission", "being_id": "curator", "permission_type": "filesystem", "resource": path});
        assert_eq!(rig.call("permission", query).await["result"], "ask");
    });
}

#[test]
fn each_project_shows_what_its_own_turns_cost() {
    Setup::default().setting("budgets.day_money", "none").run(async |rig| {
        let prices =
            json!({"action": "set_ai_config", "settings": {"InputPrice": 1000, "OutputPrice": 10_000}});
        rig.call("config", prices).await;
        open(rig, &["Ada"]).await;
        add_task(rig, "Build", "Ada").await;
        rig.idle().await;
        rig.ask("curator", "And the weather?").await;
        rig.call("project", json!({"action": "create", "name": "Q"})).await;
        rig.idle().await;
        rig.restart().await;
        let details = project(rig, "get", json!({})).await;
        assert_eq!([&details["total_tokens"], &details["cost"]], [&json!(330), &json!(0.6)]);
        assert_eq!(rig.call("project", json!({"action": "list"})).await["items"][0]["cost"], 0.2);
    });
}
