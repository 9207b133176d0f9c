//! Reading files, whole and in parts.

use super::*;

#[test]
fn text_is_read_as_it_was_saved() {
    Setup::default().run(async |rig| {
        let text = "Viele Grüße\r\naus Köln";
        for (bytes, expected) in [
            (Vec::new(), json!({"content": ""})),
            (text.into(), json!({"content": text})),
            (format!("\u{feff}{text}").into(), json!({"content": text})),
            (utf16(text), json!({"content": text, "encoding": "UTF-16LE"})),
            (
                b"Viele Gr\xfc\xdfe\r\naus K\xf6ln".into(),
                json!({"content": text, "encoding": "windows-1252"}),
            ),
        ] {
            put(rig, "f", bytes);
            assert_eq!(disk(rig, json!({"action": "read", "path": "f"})).await, expected);
        }
        put(rig, "f.so", b"\x7fELF\x02\x01\x01\0\0\0\0\0");
        let message =
            refusal(rig, ErrorCode::InvalidArguments, json!({"action": "read", "path": "f.so"})).await;
        assert_eq!(
            message,
            "f.so is a binary file; only text, pictures, PDF, Office, OpenDocument and EPUB files can be read"
        );
    });
}

#[test]
fn lines_are_counted_and_read_by_number() {
    Setup::default().run(async |rig| {
        for (text, lines) in [("", 0), ("\n", 1), ("a\rb\r", 2), ("1%\r2%\nb\n", 2), ("a\r\nb\nc", 3)] {
            put(rig, "f", text);
            assert_eq!(disk(rig, json!({"action": "count_lines", "path": "f"})).await, json!({"lines": lines}));
        }
        let lines = |start: u64, count: u64| {
            json!({"action": "read_lines", "path": "f", "start_line": start, "line_count": count})
        };
        let next = json!({"action": "read_lines", "path": "f", "start_line": 3});
        assert_eq!(disk(rig, lines(2, 1)).await, json!({"content": "b\n", "next": next}));
        assert_eq!(disk(rig, lines(2, u64::MAX)).await, json!({"content": "b\nc"}));
        assert_eq!(refusal(rig, ErrorCode::InvalidArguments, lines(4, 1)).await, "line 4 is past the end: f has 3 lines");
        assert_eq!(disk(rig, lines(0, 1)).await["content"], "a\r\n", "a 0 counts as left out");
    });
}

#[test]
fn following_next_gives_all_of_a_long_text_wherever_a_limit_falls_in_a_character() {
    for limit in 500..503 {
        let setup = Setup::default().setting("limits.shown_result_bytes", limit);
        setup.setting("limits.file_bytes", limit).run(async |rig| {
            let text = format!("{}{}\nend", "日本語\"\n".repeat(40), "語😀".repeat(100));
            put(rig, "f", &text);
            let (mut next, mut parts) = (json!({"action": "read", "path": "f"}), Vec::new());
            while !next.is_null() {
                let result = disk(rig, next).await;
                assert!(json!({"ok": true, "result": result}).to_string().len() <= limit);
                assert_eq!(result["truncated"] == true, result["next"].is_object());
                parts.push(result["content"].as_str().unwrap().to_owned());
                next = result["next"].clone();
            }
            assert_eq!(parts.concat(), text);
            assert!(parts[0].ends_with('\n') && parts[1].ends_with('\n'), "{parts:?}");
        });
    }
}

#[test]
fn a_file_too_large_to_hold_is_counted_read_and_searched_but_not_edited() {
    Setup::default().setting("limits.file_bytes", 1001).run(async |rig| {
        put(rig, "f", utf16(&format!("first\n{}Nadel\nlast\n", "語".repeat(600_000))));
        assert_eq!(disk(rig, json!({"action": "count_lines", "path": "f"})).await["lines"], 3);
        assert_eq!(
            disk(rig, json!({"action": "read_lines", "path": "f", "start_line": 3})).await["content"],
            "last\n"
        );
        let end =
            json!({"action": "read_lines", "path": "f", "start_line": 2, "line_count": 1, "column": 600_000});
        assert_eq!(disk(rig, end).await["content"], "語Nadel\n");
        let found = disk(rig, json!({"action": "search_content", "path": "f", "keyword": "nadel"})).await;
        assert_eq!(
            found["items"],
            json!([{"path": "f", "line": 2, "text": format!("…{}Nadel", "語".repeat(34))}])
        );
        assert!(
            refusal(rig, ErrorCode::Limit, replace("f", "first", "1")).await.contains("limits.file_bytes")
        );
    });
}

#[test]
fn a_missing_file_is_answered_with_what_may_have_been_meant() {
    Setup::default().run(async |rig| {
        put(rig, "docs/a.txt", "");
        put(rig, "docs/b.txt", "");
        for (path, message) in [
            ("docs/x/c.txt", "docs/x/c.txt does not exist; docs has: a.txt, b.txt"),
            (
                "curator/docs/a.txt",
                "curator/docs/a.txt does not exist; did you mean the relative path docs/a.txt?",
            ),
        ] {
            assert_eq!(
                refusal(rig, ErrorCode::NotFound, json!({"action": "read", "path": path})).await,
                message
            );
        }
        for (path, code) in [
            ("docs", ErrorCode::InvalidArguments),
            ("docs/a.txt/b", ErrorCode::InvalidArguments),
            ("a\0b", ErrorCode::InvalidArguments),
            (&"語".repeat(86), ErrorCode::Limit),
        ] {
            refusal(rig, code, json!({"action": "read", "path": path})).await;
            refusal(rig, code, json!({"action": "write", "path": path, "content": ""})).await;
        }
        assert!(rig.events("effect_started").await.is_empty());
    });
}

#[test]
fn a_folders_claude_md_is_read_where_it_has_no_agents_md() {
    Setup::default().run(async |rig| {
        for name in ["CLAUDE.md", "AGENTS.md"] {
            save(rig.files.join(name), format!("Rules in {name}"));
            let mut ask = silica::commands::Ask::new("curator", "Hello.");
            ask.dir = Some(rig.files.clone());
            rig.engine().run(ask).await.unwrap();
            let system = rig.model.last().system().to_owned();
            assert!(system.contains(&format!("Its {name} says:\n\nRules in {name}")), "{system}");
            assert_eq!(system.matches("Rules in").count(), 1);
        }
    });
}
