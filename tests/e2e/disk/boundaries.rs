//! What a being can't reach.

use std::os::unix::{fs::symlink, net::UnixListener};

use super::*;

async fn denied(rig: &Rig, arguments: Value) -> String {
    let error = rig.call_as("Ada", "disk", arguments.clone()).await.expect_err(&arguments.to_string());
    assert_eq!(error.code, ErrorCode::Denied, "{arguments}: {error}");
    error.message
}

#[test]
fn an_allowed_folder_covers_neither_its_namesake_nor_a_way_out() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.rule("filesystem", rig.files.join("a").display(), "allow").await;
        ["a/f", "a-b/f", "b/f"].iter().for_each(|name| drop(save(rig.files.join(name), name)));
        let read = |name: &str| json!({"action": "read", "path": rig.files.join(name)});
        assert_eq!(rig.call_as("Ada", "disk", read("b/../a/f")).await.unwrap()["content"], "a/f");
        for name in ["a-b/f", "a/../b/f", "b/missing"] {
            denied(rig, read(name)).await;
        }
    });
}

#[test]
fn a_link_that_leads_outside_is_denied_and_nothing_is_created() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let workspace = rig.workspace("Ada");
        denied(rig, json!({"action": "write", "path": "../Eve/f", "content": ""})).await;
        assert!(!workspace.exists() && !rig.workspace("Eve").exists());
        save(workspace.join("own"), "own");
        symlink(save(rig.files.join("f"), "outside"), workspace.join("file")).unwrap();
        symlink(&rig.files, workspace.join("folder")).unwrap();
        symlink(rig.files.join("new"), workspace.join("dangling")).unwrap();
        for path in ["file", "folder/f", "folder/new/f", "dangling", "dangling/f"] {
            for action in ["read", "write", "replace_text", "create_directory", "list", "count_lines"] {
                let all = json!({"action": action, "path": path, "content": "x", "old_text": "out", "new_text": "x"});
                denied(rig, all).await;
            }
        }
        denied(rig, json!({"action": "delete", "path": "folder/f"})).await;
        let found = rig.call_as("Ada", "disk", json!({"action": "search_content", "keyword": "o"})).await;
        assert_eq!(paths(&found.unwrap()), ["own"]);
        assert_eq!(names(&rig.files), ["f"]);
        assert!(rig.events("file_changing,effect_started").await.is_empty());

        symlink("own", workspace.join("inner")).unwrap();
        rig.call_as("Ada", "disk", replace("inner", "own", "edited")).await.unwrap();
        assert!(workspace.join("inner").is_symlink());
        assert_eq!(fs::read_to_string(workspace.join("own")).unwrap(), "edited");
    });
}

#[test]
fn what_is_denied_below_an_allowed_folder_is_not_listed_searched_hinted_at_or_deleted() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let all = ["open", "closed/f", "careful"].map(|name| save(rig.files.join(name), "word"));
        let above = rig.files.parent().unwrap();
        rig.rule("filesystem", above.display(), "allow").await;
        rig.rule("filesystem", rig.files.join("closed").display(), "deny").await;
        rig.rule("filesystem", all[2].display(), "ask").await;
        let as_ada = async |arguments| rig.call_as("Ada", "disk", arguments).await;

        let listed = as_ada(json!({"action": "list", "path": above, "recursive": true})).await.unwrap();
        assert_eq!(paths(&listed), [&rig.files, &all[2], &all[0]].map(|path| path.to_str().unwrap()));
        let found =
            as_ada(json!({"action": "search_content", "path": above, "keyword": "word"})).await.unwrap();
        assert_eq!(paths(&found), [all[0].to_str().unwrap()]);
        assert!(found["incomplete"].as_str().unwrap().contains("careful needs the user's approval"));
        let missing = as_ada(json!({"action": "read", "path": rig.files.join("x")})).await.unwrap_err();
        assert!(missing.message.ends_with("has: open"), "{missing}");

        let delete = |path: &Path| json!({"action": "delete", "path": path, "recursive": true});
        assert!(denied(rig, delete(&rig.files)).await.contains("needs the user's approval"));
        fs::remove_file(&all[2]).unwrap();
        assert!(denied(rig, delete(&rig.files)).await.contains("may not be changed"));
        refusal(rig, ErrorCode::Denied, delete(above)).await;
        refusal(rig, ErrorCode::Denied, json!({"action": "list", "path": rig.home.join("log")})).await;
        assert!(all[0].exists() && all[1].exists());
    });
}

#[test]
fn a_being_that_may_only_write_learns_nothing_by_editing() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let file = save(rig.files.join("f"), "private");
        let rule = json!({
            "action": "manage_acl", "acl_action": "add_rule", "permission_type": "filesystem",
            "resource_prefix": rig.files, "acl_result": "allow", "access": "write",
        });
        rig.call("permission", rule).await;
        assert_eq!(
            denied(rig, replace(&file, "private", "x")).await,
            denied(rig, replace(&file, "PRIV", "x")).await
        );
        rig.call_as("Ada", "disk", json!({"action": "write", "path": file, "content": "new"})).await.unwrap();
        assert_eq!(fs::read_to_string(file).unwrap(), "new");
    });
}

#[test]
fn a_fifo_or_socket_is_refused_without_waiting() {
    Setup::default().run(async |rig| {
        assert!(std::process::Command::new("mkfifo").arg(rig.files.join("fifo")).status().unwrap().success());
        let _socket = UnixListener::bind(rig.files.join("socket")).unwrap();
        for name in ["fifo", "socket"] {
            for action in ["read", "write", "delete", "search_content"] {
                let arguments =
                    json!({"action": action, "path": rig.files.join(name), "content": "", "keyword": "x"});
                assert!(
                    refusal(rig, ErrorCode::InvalidArguments, arguments)
                        .await
                        .contains("FIFO, device or socket")
                );
            }
        }
        let found = disk(rig, json!({"action": "search_content", "path": rig.files, "keyword": "x"})).await;
        assert_eq!(found, json!({"items": []}));
    });
}
