//! Writing, editing and deleting.

use std::os::unix::fs::{PermissionsExt, symlink};

use silica::commands::{Ask, CallTool};
use silica_events::{BytesStored, Hash, Seq};

use super::*;

#[test]
fn a_write_makes_its_folders_and_records_what_was_there_before_it_begins() {
    Setup::default().setting("limits.kept_file_bytes", 4).run(async |rig| {
        for (content, created) in [("ü", true), ("日本", false), ("", false)] {
            let written = disk(rig, json!({"action": "write", "path": "a/b/f", "content": content})).await;
            assert_eq!(written, json!({"path": "a/b/f", "bytes": content.len(), "created": created}));
            assert_eq!(fs::read_to_string(rig.workspace("curator").join("a/b/f")).unwrap(), content);
        }
        assert_eq!(names(&rig.workspace("curator").join("a/b")), ["f"]);
        let events = rig.events("file_changing,paths_changed,effect_started").await;
        let kinds: Vec<_> = events.iter().map(|event| event.kind.as_str()).collect();
        assert_eq!(
            kinds,
            ["file_changing", "file_changing", "paths_changed"].map(|it| [it, "effect_started"]).concat()
        );
        assert_eq!(events[0].data["before"], "absent");
        assert!(events[4].data["changes"][0]["set"]["before"]["file"]["kept"]["trash"].is_number());
        assert_eq!(events[2].data["after"], Hash::of("日本".as_bytes()).to_string());
        let kept: Seq = serde_json::from_value(events[2].data["before"]["kept"]["content"].clone()).unwrap();
        assert_eq!(rig.core().log.record(kept).unwrap().get::<BytesStored>().unwrap().bytes, "ü".as_bytes());
    });
}

#[test]
fn an_edit_keeps_encoding_bom_line_ends_and_mode() {
    Setup::default().run(async |rig| {
        let latin1 = |text: &str| text.chars().map(|c| c as u8).collect();
        let with_bom = |text: &str| format!("\u{feff}{text}").into_bytes();
        for spell in [utf16, latin1, with_bom] as [fn(&str) -> Vec<u8>; 3] {
            let file = put(rig, "f", spell("Viele Grüße\r\naus Köln\nund Bonn\r\n"));
            fs::set_permissions(&file, fs::Permissions::from_mode(0o751)).unwrap();
            assert_eq!(disk(rig, replace("f", "Grüße\naus", "Küsse\nfür")).await["replacements"], 1);
            assert_eq!(fs::read(&file).unwrap(), spell("Viele Küsse\r\nfür Köln\nund Bonn\r\n"));
            disk(rig, json!({"action": "write", "path": "f", "content": "für Köln\nund Bonn\nEnde\n"})).await;
            assert_eq!(fs::read(&file).unwrap(), spell("für Köln\nund Bonn\r\nEnde\r\n"));
            assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o7777, 0o751);
        }
    });
}

#[test]
fn an_edit_that_cannot_be_made_changes_nothing() {
    Setup::default().run(async |rig| {
        refusal(rig, ErrorCode::InvalidArguments, json!({"action": "write", "path": ".", "content": ""}))
            .await;
        refusal(rig, ErrorCode::InvalidArguments, json!({"action": "write", "path": "f"})).await;
        let bytes = b"Viele Gr\xfc\xdfe\nViele K\xfcsse\n";
        let file = put(rig, "f", bytes);
        put(rig, "damaged", ["größer für".as_bytes(), b" \xe6\x97"].concat());
        for (arguments, code, says) in [
            (replace("f", "Viele", "x"), ErrorCode::Ambiguous, "2 times (from line 1, 2)"),
            (replace("f", "viele küsse", "x"), ErrorCode::NotFound, "Line 2 is close"),
            (replace("f", "", "x"), ErrorCode::InvalidArguments, "empty"),
            (replace("f", "Grüße", "日本"), ErrorCode::InvalidArguments, "windows-1252, which has no '日'"),
            (replace("g", "a", "b"), ErrorCode::NotFound, ". has: damaged, f"),
            (replace("damaged", "für", "b"), ErrorCode::Conflict, "not regular UTF-8"),
        ] {
            let message = refusal(rig, code, arguments).await;
            assert!(message.contains(says), "{message}");
        }
        assert_eq!(fs::read(&file).unwrap(), bytes);
        assert!(rig.events("file_changing,effect_started").await.is_empty());

        let all =
            json!({"action": "replace_text", "path": "f", "old_text": "Viele ", "new_text": "", "all": true});
        assert_eq!(disk(rig, all).await["replacements"], 2);
        assert_eq!(fs::read(&file).unwrap(), b"Gr\xfc\xdfe\nK\xfcsse\n");
    });
}

#[test]
fn beings_that_edit_one_file_at_once_lose_no_edit() {
    Setup::default().run(async |rig| {
        let file = save(rig.files.join("f"), "a b c d e f");
        rig.rule("filesystem", rig.files.display(), "allow").await;
        let letters = ["a", "b", "c", "d", "e", "f"];
        for letter in letters {
            rig.being(letter).await;
        }
        let mut edits = tokio::task::JoinSet::new();
        for letter in letters {
            let edit = CallTool::new("disk", replace(&file, letter, &letter.to_uppercase())).as_being(letter);
            let engine = rig.engine().clone();
            edits.spawn(async move { engine.run(edit).await.unwrap().into_result().unwrap() });
        }
        edits.join_all().await;
        assert_eq!(fs::read_to_string(file).unwrap(), "A B C D E F");
    });
}

#[test]
fn folders_are_made_and_deleted_and_a_link_goes_without_its_target() {
    Setup::default().run(async |rig| {
        let (workspace, target) = (rig.workspace("curator"), save(rig.files.join("target"), "stays"));
        for created in [true, false] {
            let made = disk(rig, json!({"action": "create_directory", "path": "a/b"})).await;
            assert_eq!(made, json!({"path": "a/b", "created": created}));
        }
        put(rig, "a/b/f", "kept");
        symlink(&rig.files, workspace.join("a/inner")).unwrap();
        symlink(&rig.files, workspace.join("link")).unwrap();
        refusal(rig, ErrorCode::Conflict, json!({"action": "create_directory", "path": "a/b/f"})).await;
        refusal(rig, ErrorCode::Conflict, json!({"action": "delete", "path": "a"})).await;
        refusal(rig, ErrorCode::InvalidArguments, json!({"action": "delete", "path": "", "recursive": true}))
            .await;
        for (path, deleted) in [("link/", 1), ("a", 4)] {
            assert_eq!(
                disk(rig, json!({"action": "delete", "path": path, "recursive": true})).await["deleted"],
                deleted
            );
        }
        refusal(rig, ErrorCode::NotFound, json!({"action": "delete", "path": "a"})).await;
        assert!(names(&workspace).is_empty());
        assert_eq!(fs::read_to_string(target).unwrap(), "stays");
        assert_eq!(rig.events("bytes_stored").await[0].data["bytes"], 4);
    });
}

#[test]
fn an_edit_crashed_at_any_point_happens_at_most_once_and_leaves_nothing_behind() {
    let setup = || Setup::new(steps([call("disk", replace("f", "end", "once end"))]));
    let crashes = at_every_crash_point(setup, async |rig| {
        let file = put(rig, "f", "end");
        let mut ask = Ask::new("curator", "Edit the file.");
        ask.wait = Some(false);
        rig.arm();
        rig.despite_crash(ask).await;
        rig.idle().await;
        let text = fs::read_to_string(file).unwrap();
        match rig.model.seen().iter().flat_map(Seen::results).last() {
            None => assert_eq!(text, "end"),
            Some(result) if result["ok"] == true => assert_eq!(text, "once end"),
            Some(result) => {
                assert_eq!(result["error"]["code"], "outcome_unknown");
                assert!(text == "end" || text == "once end", "{text}");
            }
        }
        assert_eq!(names(&rig.workspace("curator")), ["f"]);
    });
    assert!(crashes >= 10, "{crashes}");
}
