//! Listing and searching.

use std::time::{Duration, UNIX_EPOCH};

use super::*;

#[test]
fn a_listing_is_sorted_and_paged() {
    Setup::default().setting("time_zone", "Europe/Berlin").run(async |rig| {
        assert_eq!(disk(rig, json!({"action": "list"})).await, json!({"items": []}));
        let file = put(rig, "b.txt", "12");
        (0..201).for_each(|number| drop(put(rig, &format!("a/{number:03}"), "")));
        for path in [file.with_file_name("a"), file] {
            fs::File::open(path)
                .unwrap()
                .set_modified(UNIX_EPOCH + Duration::from_secs(1_700_000_000))
                .unwrap();
        }
        let time = "2023-11-14T23:13:20+01:00";
        let items = json!([
            {"path": "a", "type": "directory", "modified": time},
            {"path": "b.txt", "type": "file", "bytes": 2, "modified": time},
        ]);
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

#[test]
fn searches_skip_what_git_ignores_unless_asked() {
    Setup::default().run(async |rig| {
        put(rig, ".gitignore", "\u{feff}.venv/\r\n*.log\r\n!keep.log\r\n");
        put(rig, ".git/info/exclude", "private");
        put(rig, "src/.gitignore", "/made");
        for name in
            [".venv/a.log", "a.log", "keep.log", "private", "made", "src/made", "src/b.log", "src/.hidden"]
        {
            put(rig, name, "needle");
        }
        let search = async |path: &str, all: bool| {
            disk(rig, json!({"action": "search_content", "path": path, "keyword": "needle", "all": all}))
                .await
        };
        assert_eq!(paths(&search(".", false).await), ["keep.log", "made", "src/.hidden"]);
        assert_eq!(paths(&search("src", false).await), ["src/.hidden"]);
        assert_eq!(paths(&search(".venv", false).await), [".venv/a.log"]);
        assert_eq!(paths(&search(".", true).await).len(), 8);
        let none = disk(rig, json!({"action": "search_files", "pattern": "a.log"})).await;
        assert!(paths(&none).is_empty() && none["hint"].is_string());
        let listed = disk(rig, json!({"action": "list", "recursive": true})).await;
        assert!(paths(&listed).contains(&".venv") && !paths(&listed).contains(&".venv/a.log"));
    });
}

#[test]
fn a_regex_matches_within_lines_of_masked_text_in_any_form_of_file() {
    Setup::default().env("SILICA_API_KEY", "sk-0123456789abcdef").run(async |rig| {
        let text = "fn one() {\n\n  key = sk-0123456789abcdef\nFN two()\nRe\u{301}sume\u{301} café\nlast";
        let forms =
            [text.into(), text.replace('\n', "\r\n").into(), text.replace('\n', "\r").into(), utf16(text)];
        for bytes in forms {
            put(rig, "f", bytes);
            for (keyword, regex, lines) in [
                (r"^fn \w+\(\)", true, &[1, 4][..]),
                (r"(?-i)^FN", true, &[4]),
                (r"\)$|^$|st$", true, &[2, 4, 6]),
                (r"\{\s+key", true, &[]),
                (r"sk-0\d", true, &[]),
                (r"r[é]sum. ", true, &[5]),
                ("()", false, &[1, 4]),
                ("sk-0123", false, &[]),
                ("api_key", false, &[3]),
                ("= {{", false, &[3]),
                ("RÉSUMÉ cafe\u{301}", false, &[5]),
            ] {
                let found =
                    disk(rig, json!({"action": "search_content", "keyword": keyword, "regex": regex})).await;
                let numbers =
                    found["items"].as_array().unwrap().iter().map(|hit| hit["line"].as_u64().unwrap());
                assert_eq!(Vec::from_iter(numbers), lines, "{keyword}");
            }
        }
        put(rig, "f", format!("{}\n{text}", "-".repeat(9 << 20)));
        let found = disk(rig, json!({"action": "search_content", "keyword": "two"})).await;
        assert_eq!(found["items"], json!([{"path": "f", "line": 5, "text": "FN two()"}]));
        let broken = json!({"action": "search_content", "keyword": "(", "regex": true});
        assert!(refusal(rig, ErrorCode::InvalidArguments, broken).await.contains("unclosed group"));
    });
}

#[test]
fn a_name_is_found_and_used_however_its_accents_are_spelled() {
    Setup::default().run(async |rig| {
        put(rig, "Cafe\u{301}/Re\u{301}sume\u{301}.txt", "cv");
        let found = disk(rig, json!({"action": "search_files", "pattern": "résumé"})).await;
        assert_eq!(paths(&found), ["Cafe\u{301}/Re\u{301}sume\u{301}.txt"]);
        assert_eq!(disk(rig, json!({"action": "read", "path": "Café/Résumé.txt"})).await["content"], "cv");
        disk(rig, json!({"action": "move", "path": "Café/Résumé.txt", "to": "cv.txt"})).await;
    });
}

#[test]
fn a_search_shows_no_credentials_unasked() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.rule("filesystem", rig.files.display(), "allow").await;
        let [_, open] = [".env", "open"].map(|name| save(rig.files.join(name), "TOKEN=1"));
        let search = json!({"action": "search_content", "path": rig.files, "keyword": "token"});
        let found = rig.call_as("Ada", "disk", search).await.unwrap();
        assert_eq!(paths(&found), [open.to_str().unwrap()]);
        assert!(found["incomplete"].as_str().unwrap().contains(".env needs the user's approval"));
    });
}

#[test]
fn a_search_heeds_a_rule_on_one_file_deep_in_a_folder() {
    Setup::default().run(async |rig| {
        let [closed, careful, _] =
            ["closed", "careful", "open"].map(|name| put(rig, &format!("a/b/{name}"), "word"));
        rig.rule("filesystem", closed.display(), "deny").await;
        rig.rule("filesystem", careful.display(), "ask").await;
        let search = json!({"action": "search_content", "keyword": "word"});
        let found = rig.call_as("curator", "disk", search).await.unwrap();
        assert_eq!(paths(&found), ["a/b/open"]);
        assert_eq!(found["incomplete"], "a/b/careful needs the user's approval; search it by itself");
    });
}
