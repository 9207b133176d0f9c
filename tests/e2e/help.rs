//! The `help` tool.

use std::path::Path;

use silica::commands::CallTool;
use silica_events::{ErrorCode, Scenario};
use silica_tests::{Setup, json};

#[test]
fn every_page_of_the_manual_is_served() {
    Setup::default().run(async |rig| {
        let listed = rig.call("help", json!({"action": "list", "limit": 1000})).await;
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
        let files = std::fs::read_dir(docs).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "md")) {
            let id = file.file_stem().unwrap().to_str().unwrap();
            assert!(listed["items"].as_array().unwrap().iter().any(|item| item["id"] == id), "{id}");
            let page = rig.call("help", json!({"action": "get", "id": id})).await;
            assert_eq!(page["content"], std::fs::read_to_string(&file).unwrap());
        }
    });
}

#[test]
fn pages_are_ranked_and_found_by_a_link() {
    Setup::default().run(async |rig| {
        for (keyword, id) in [("How are memories recalled?", "memory"), ("the Hebrew calendar", "calendars")]
        {
            let found = rig.call("help", json!({"action": "search", "keyword": keyword})).await;
            assert_eq!(found["items"][0]["id"], id);
        }
        let found = rig.call("help", json!({"action": "search", "keyword": "permission"})).await;
        assert!(found["items"][0]["snippet"].as_str().unwrap().to_lowercase().contains("permission"));
        assert_eq!(
            rig.call("help", json!({"action": "search", "keyword": "qqqzzz*"})).await,
            json!({"items": []})
        );
        assert_eq!(
            rig.call("help", json!({"action": "get", "id": "docs/Memory.md#recall"})).await["id"],
            "memory"
        );
        let error = rig.try_call("help", json!({"action": "get", "id": "absent"})).await.unwrap_err();
        assert!(error.code == ErrorCode::NotFound && error.message.contains("memory"));
    });
}

#[test]
fn it_is_for_chats_only() {
    Setup::default().run(async |rig| {
        let mut list = CallTool::new("help", json!({"action": "list"})).as_being("curator");
        list.scenario = Scenario::Task.into();
        assert_eq!(rig.engine().run(list).await.unwrap().into_result().unwrap_err().code, ErrorCode::Denied);
    });
}
