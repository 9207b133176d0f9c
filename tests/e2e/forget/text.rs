//! Forgetting a piece of text, wherever and however it is stored.

use silica::{
    ErrorCode, Seq,
    commands::{Backup, Fate, Fork, Replay, Restore, Undo, Verify},
};
use silica_events::{Hash, Record};

use super::*;

/// Puts the text into every kind of event and every cache, and returns the turn that did most of that.
pub(super) async fn spread(rig: &mut Rig) -> Seq {
    let table = json!({"action": "create_table", "table": "t", "columns": {"a": "text unique"}});
    let insert =
        |value: String| ("database", json!({"action": "insert", "table": "t", "data": {"a": value}}));
    let all = vec![
        write("a.txt", &format!("The key is {MARK}. ").repeat(2000)),
        write("a.txt", "Nothing."),
        write(&format!("{MARK}.txt"), MARK),
        remember(MARK, &format!("The gate opens with {MARK} at noon.")),
        ("memory", json!({"action": "search", "query": MARK})),
        ("work_note", json!({"action": "create", "summary": MARK, "content": MARK.to_uppercase()})),
        ("task", json!({"action": "create", "title": MARK})),
        ("database", table),
        insert(MARK.to_owned()),
        insert(MARK.to_uppercase()),
        insert("other".to_owned()),
        ("database", json!({"action": "query", "table": "t"})),
        (
            "compile",
            json!({"action": "compile_class", "code": format!("class A extends SiliconBeingBase {{ /* {MARK} */ }}")}),
        ),
        // A model may escape any character.
        (
            "disk",
            format!(r#"{{"action": "read", "path": "\u0078{}"}}"#, MARK.strip_prefix('x').unwrap()).into(),
        ),
        (MARK, json!({})),
    ];
    on(rig, "Spread it.", all, format!("I have spread {MARK}."));
    let turn = rig.engine().ask("curator", &format!("The key is {MARK}. Spread it.")).await.unwrap().turn;
    rig.idle().await;
    for number in 0..140 {
        rig.call("memory", remember(&format!("k{number}"), "Filler.").1).await;
    }
    for place in ["log/store", "log/bodies", "cache/snapshots", "cache/search", "cache/databases"] {
        assert!(!files_holding(&rig.home.join(place), MARK).is_empty(), "nothing in {place}");
    }
    turn
}

#[test]
fn a_text_leaves_every_event_cache_prompt_backup_and_fork() {
    Setup::default().run(async |rig| {
        let turn = spread(rig).await;
        let before = rig.engine().run(Verify::default()).await.unwrap();
        let dry = forget(rig, Forget::text(MARK).dry_run()).await;
        assert_eq!((rig.core().log.head(), dry.event), (before.head, None));

        let done = forget(rig, Forget::text(MARK)).await;
        assert_gone(rig, MARK).await;
        assert_eq!((&done.kinds, done.unsalted), (&dry.kinds, 0));
        assert_eq!(done.files, [rig.workspace("curator").join(format!("{MARK}.txt"))]);
        let prompt = next_prompt(rig).await;
        assert!(
            !prompt.to_lowercase().contains(MARK) && prompt.contains("The key is {{forgotten}}. Spread it.")
        );
        let code = rig.call("silicon_manager", json!({"action": "get_code", "being_id": "curator"})).await;
        assert_eq!(code["code"], "class A extends SiliconBeingBase { /* {{forgotten}} */ }");
        let found = rig.call("memory", json!({"action": "search", "query": "gate noon"})).await;
        assert_eq!(found["items"][0]["content"], "The gate opens with {{forgotten}} at noon.");
        let rows = rig.call("database", json!({"action": "query", "table": "t"})).await;
        assert_eq!(rows["items"].as_array().unwrap().len(), 3, "{rows}");
        let undone = rig.engine().run(Undo::new(turn).dry_run()).await.unwrap();
        assert!(undone.items.iter().any(|item| item.kind == "file" && item.fate == Fate::Irreversible));

        let mut verify = Verify::default();
        verify.head = Some(before.head_hash);
        assert_eq!(rig.engine().run(verify).await.unwrap().earlier_head, Some(before.head));
        let replayed = rig.engine().run(Replay::default()).await.unwrap();
        assert_eq!(
            (replayed.forgotten[0].event, replayed.erased),
            (done.event.unwrap(), done.events + done.related)
        );

        std::fs::remove_file(&done.files[0]).unwrap();
        rig.engine().run(Backup::new(rig.files.join("backup"))).await.unwrap();
        rig.engine().run(Restore::new(rig.files.join("backup"), rig.files.join("restored"))).await.unwrap();
        rig.engine().run(Fork::new(rig.files.join("fork"), before.head)).await.unwrap();
        assert_eq!(files_holding(&rig.files, MARK), [] as [PathBuf; 0]);
        rig.stop().await;
        rig.home = rig.files.join("fork");
    });
}

#[test]
fn no_hash_that_is_left_confirms_a_guess() {
    Setup::default().run(async |rig| {
        on(rig, MARK, vec![write("a.txt", MARK)], "Written.".to_owned());
        rig.ask("curator", MARK).await;
        rig.ask("curator", "Thanks.").await;
        let bare =
            |record: std::sync::Arc<Record>| Hash::of(&record.event.as_ref().unwrap().encode().unwrap());
        let holds_it = |record: &std::sync::Arc<Record>| format!("{record:?}").contains(MARK);
        let mut guesses: Vec<Hash> =
            rig.core().log.scan(Seq::START).flatten().filter(holds_it).map(bare).collect();
        guesses.extend(rig.model.seen().iter().map(|seen| seen.hash).chain([Hash::of(MARK.as_bytes())]));
        forget(rig, Forget::text(MARK)).await;
        let left = format!("{:?}", Vec::from_iter(rig.core().log.scan(Seq::START)));
        assert_eq!(guesses.iter().find(|guess| left.contains(&guess.to_string())), None);
    });
}

#[test]
fn a_text_is_found_in_other_encodings_and_as_a_number() {
    Setup::default().run(async |rig| {
        let (text, folder) = ("Grüße \"4111111111111111\"", rig.workspace("curator"));
        std::fs::create_dir_all(&folder).unwrap();
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (name, bytes) in [("wide", &wide[..]), ("latin", b"Gr\xfc\xdfe \"4111111111111111\"")] {
            std::fs::write(folder.join(name), bytes).unwrap();
            std::fs::write(folder.join(format!("{name}.copy")), bytes).unwrap();
            rig.call("disk", write(name, "Nothing.").1).await;
        }
        let done = forget(rig, Forget::text(text)).await;
        assert_eq!(done.kinds["bytes_stored"], 2);
        assert_eq!(done.files, [folder.join("latin.copy"), folder.join("wide.copy")]);

        rig.call("database", json!({"action": "create_table", "table": "t", "columns": {"card": "integer"}}))
            .await;
        rig.call(
            "database",
            json!({"action": "insert", "table": "t", "data": {"card": 4111111111111111_u64}}),
        )
        .await;
        forget(rig, Forget::text("4111111111111111")).await;
        assert_gone(rig, "4111111111111111").await;
        rig.call("database", json!({"action": "query", "table": "t"})).await;
    });
}

#[test]
fn what_would_do_harm_is_refused_and_changes_nothing() {
    Setup::default().run(async |rig| {
        let (head, mut both) = (rig.core().log.head(), Forget::text(MARK));
        both.turn = Some(head);
        for (request, code) in [
            (Forget::default(), ErrorCode::InvalidArguments),
            (both, ErrorCode::InvalidArguments),
            (Forget::text(" abc "), ErrorCode::InvalidArguments),
            (Forget::text("Forgot"), ErrorCode::InvalidArguments),
            (Forget::text("x".repeat(20_000)), ErrorCode::Limit),
            (Forget::text("Curator"), ErrorCode::Conflict),
            (Forget::turn(Seq(1)), ErrorCode::InvalidArguments),
            (Forget::turn(Seq(9999)), ErrorCode::NotFound),
            (Forget::memory("memory-2"), ErrorCode::NotFound),
            (Forget::conversation("none"), ErrorCode::NotFound),
        ] {
            assert_eq!(rig.engine().run(request.clone()).await.unwrap_err().code, code, "{request:?}");
        }
        assert_eq!(rig.core().log.head(), head);
    });
}

#[test]
fn what_a_command_deleted_leaves_the_trash_and_no_hash_of_it_stays() {
    Setup::default().run(async |rig| {
        let folder = rig.workspace("curator");
        std::fs::create_dir_all(&folder).unwrap();
        for (name, content) in [("key", MARK), ("other", "Nothing.")] {
            std::fs::write(folder.join(name), content).unwrap();
        }
        rig.call("shell", json!({"action": "run", "command": "rm key other"})).await;
        let hash = Hash::of(MARK.as_bytes()).to_string();
        assert!(json!(rig.events("paths_changed").await).to_string().contains(&hash));
        assert_eq!(
            forget(rig, Forget::text(MARK)).await.stores,
            ["earlier contents of files in the trash: 1"]
        );
        assert_gone(rig, &hash).await;
        for call in rig.events("tool_called").await {
            rig.engine().run(Undo::new(call.seq)).await.unwrap();
        }
        assert_eq!((folder.join("key").exists(), folder.join("other").exists()), (false, true));
    });
}

#[test]
fn a_word_file_that_holds_the_text_is_listed_and_a_damaged_one_is_counted() {
    Setup::default().run(async |rig| {
        let folder = rig.workspace("curator");
        for (path, content) in [("key.docx", MARK), ("other.docx", "Nothing.")] {
            rig.call("disk", json!({"action": "write", "path": path, "content": content})).await;
        }
        let bytes = std::fs::read(folder.join("key.docx")).unwrap();
        std::fs::write(folder.join("half.docx"), &bytes[..bytes.len() / 2]).unwrap();
        let forgot = rig.engine().run(Forget::text(MARK)).await.unwrap();
        assert_eq!(forgot.files, [folder.join("key.docx")]);
        assert!(forgot.warnings.iter().any(|it| it.ends_with("may hold it: 1.")), "{:?}", forgot.warnings);
        assert_gone(rig, &Hash::of(&bytes).to_string()).await;
    });
}

#[test]
fn earlier_versions_of_a_word_file_go_from_the_log_and_the_trash() {
    for kept_bytes in [1, 1 << 20] {
        Setup::default().setting("limits.kept_file_bytes", kept_bytes).run(async |rig| {
            let (mut calls, mut hashes) = (Vec::new(), Vec::new());
            for (path, content) in [("key.docx", MARK), ("other.docx", "Harmless.")] {
                rig.call("disk", write(path, content).1).await;
                hashes.push(Hash::of(&std::fs::read(rig.workspace("curator").join(path)).unwrap()));
                rig.call("disk", write(path, "Nothing.").1).await;
                calls.push(rig.events("tool_called").await.pop().unwrap().seq);
            }
            forget(rig, Forget::text(MARK)).await;
            assert_gone(rig, &hashes[0].to_string()).await;
            for (call, is_restored) in calls.into_iter().zip([false, true]) {
                let undone = rig.engine().run(Undo::new(call)).await.unwrap();
                assert_eq!(undone.items[0].fate == Fate::Reversed, is_restored, "{undone:?}");
            }
        });
    }
}

#[test]
fn a_long_text_that_several_edits_wrote_is_in_no_kept_version() {
    Setup::default().run(async |rig| {
        let halves = ["a", "b"].map(|letter| (0..80).map(|number| format!("{letter}{number}.")).collect::<String>());
        rig.call("disk", write("a.txt", &format!("{}@", "Harmless. ".repeat(1000))).1).await;
        let edit = |old: &str, new: &str| json!({"action": "replace_text", "path": "a.txt", "old_text": old, "new_text": new});
        for half in &halves {
            rig.call("disk", edit("@", &format!("{half}@"))).await;
        }
        rig.call("disk", write("a.txt", "Nothing.").1).await;
        let last = rig.events("tool_called").await.pop().unwrap().seq;
        let forgot = forget(rig, Forget::text(halves.concat())).await;
        assert_eq!(forgot.kinds.get("difference_stored"), Some(&1), "{forgot:?}");
        assert_ne!(rig.engine().run(Undo::new(last)).await.unwrap().items[0].fate, Fate::Reversed);
        assert_eq!(std::fs::read_to_string(rig.workspace("curator").join("a.txt")).unwrap(), "Nothing.");
    });
}

#[test]
fn a_sent_file_outside_the_home_loses_its_hash_though_it_was_edited_since() {
    Setup::default().run(async |rig| {
        let (site, path) = (site::Site::start(|_| site::Reply::text("ok")).await, rig.files.join("key.txt"));
        std::fs::write(&path, MARK).unwrap();
        rig.call("network", json!({"action": "upload", "url": site.at("/in"), "path": path})).await;
        std::fs::write(&path, format!("{MARK} and more")).unwrap();
        let hash = Hash::of(MARK.as_bytes()).to_string();
        assert!(json!(rig.events("data_sent").await).to_string().contains(&hash));
        forget(rig, Forget::text(MARK)).await;
        assert_gone(rig, &hash).await;
    });
}
