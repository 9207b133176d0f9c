//! Listing and searching.

use super::*;

#[test]
fn a_listing_is_sorted_and_paged() {
    Setup::default().run(async |rig| {
        assert_eq!(disk(rig, json!({"action": "list"})).await, json!({"items": []}));
        put(rig, "b.txt", "12");
        (0..201).for_each(|number| drop(put(rig, &format!("a/{number:03}"), "")));
        let items =
            json!([{"path": "a", "type": "directory"}, {"path": "b.txt", "type": "file", "bytes": 2}]);
        assert_eq!(disk(rig, json!({"action": "list", "path": "."})).await, json!({"items": items}));
        let first = disk(rig, json!({"action": "list", "recursive": true})).await;
        assert_eq!(paths(&first)[..3], ["a", "b.txt", "a/000"]);
        let rest = disk(rig, json!({"action": "list", "recursive": true, "offset": first["next"]})).await;
        assert_eq!((paths(&rest), rest.get("next")), (vec!["a/198", "a/199", "a/200"], None));
    });
}

#[test]
fn files_are_found_by_name_and_by_what_they_say() {
    Setup::default().run(async |rig| {
        put(rig, "notes.txt", "one\r\nIt's in a/b.py, but why?\r\n");
        put(rig, "deep/more.TXT", utf16("今天天气很好\nÄRGER"));
        put(rig, "deep/data.bin", b"\0\x01why?");
        put(rig, ".git/old.txt", "why?");
        let found = disk(rig, json!({"action": "search_files", "path": ".", "pattern": "*.txt"})).await;
        assert_eq!(paths(&found), ["notes.txt", "deep/more.TXT"]);
        let in_notes = json!({"path": "notes.txt", "line": 2, "text": "It's in a/b.py, but why?"});
        for (keyword, hit) in [
            ("it's", in_notes.clone()),
            ("a/b.py", in_notes.clone()),
            ("why?", in_notes),
            ("天气", json!({"path": "deep/more.TXT", "line": 1, "text": "今天天气很好"})),
            ("ärger", json!({"path": "deep/more.TXT", "line": 2, "text": "ÄRGER"})),
        ] {
            let found = disk(rig, json!({"action": "search_content", "path": ".", "keyword": keyword})).await;
            assert_eq!(found, json!({"items": [hit]}));
        }
        let narrowed =
            disk(rig, json!({"action": "search_content", "keyword": "e", "pattern": "deep/*"})).await;
        assert_eq!(paths(&narrowed), ["deep/more.TXT"]);
    });
}

#[test]
fn a_search_that_stops_at_a_bound_says_so_and_a_deletion_does_not_begin() {
    Setup::default().run(async |rig| {
        let file = put(rig, &format!("{}f", "d/".repeat(70)), "");
        let found = disk(rig, json!({"action": "search_files", "pattern": "f"})).await;
        assert_eq!(found["items"], json!([]));
        assert!(found["incomplete"].as_str().unwrap().ends_with("is over 64 folders deep"));
        refusal(rig, ErrorCode::Failed, json!({"action": "delete", "path": "d", "recursive": true})).await;
        assert!(file.exists());
    });
}
