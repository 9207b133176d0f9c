//! Moving, copying and appending, and that no file is lost.

use std::{
    os::unix::fs::{MetadataExt, symlink},
    time::Duration,
};

use silica::commands::{Fate, Ruling, Undo, Undone};

use super::*;
use crate::audit::undo_files::tree;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn transfer(action: &str, path: impl AsRef<Path>, to: impl AsRef<Path>) -> Value {
    json!({"action": action, "path": path.as_ref(), "to": to.as_ref()})
}

fn with_text(action: &str, path: &str, content: &str) -> Value {
    json!({"action": action, "path": path, "content": content})
}

fn delete(path: &str) -> Value {
    json!({"action": "delete", "path": path, "recursive": true})
}

async fn undo_last_call(rig: &Rig) -> Undone {
    rig.engine().run(Undo::new(rig.events("tool_called").await.last().unwrap().seq)).await.unwrap()
}

#[test]
fn a_tidying_turn_is_undone_whatever_the_order_of_its_steps() {
    let calls = calls(
        [
            with_text("append", "log.txt", "two\n"),
            transfer("move", "log.txt", "old/2026/"),
            with_text("append", "old/2026/log.txt", "three\n"),
            with_text("write", "old/2026/log.txt", "other"),
            with_text("write", "log.txt", "anew"),
            transfer("copy", "photos", "backup"),
            delete("b"),
            transfer("move", "a", "b"),
            transfer("move", "photos", "old"),
            delete("old/photos/link"),
            with_text("write", "old/photos/new", ""),
        ]
        .map(|arguments| ("disk", arguments)),
    );
    Setup::new(steps([calls])).run(async |rig| {
        ["a", "b", "log.txt", "photos/x/1.jpg"].iter().for_each(|name| drop(put(rig, name, name)));
        let folder = rig.workspace("curator");
        symlink("x/1.jpg", folder.join("photos/link")).unwrap();
        let (before, turn) = (tree(&folder), rig.engine().ask("curator", "Tidy up.").await.unwrap().turn);
        assert!(
            rig.model.last().results().iter().all(|result| result["ok"] == true),
            "{:?}",
            rig.model.last().results()
        );
        assert_eq!(
            ["b", "backup/link"].map(|name| fs::read_to_string(folder.join(name)).unwrap()),
            ["a", "photos/x/1.jpg"]
        );

        let foreseen = rig.engine().run(Undo::new(turn).dry_run()).await.unwrap().items;
        assert!(foreseen.iter().all(|item| item.fate == Fate::Reversed), "{foreseen:#?}");
        assert_eq!(rig.engine().run(Undo::new(turn)).await.unwrap().items, foreseen);
        let again = rig.engine().run(Undo::new(turn)).await.unwrap().items;
        assert!(again.iter().all(|item| item.fate == Fate::Unchanged), "{again:#?}");
        assert_eq!(tree(&folder), before);
    });
}

#[test]
fn a_move_or_a_copy_replaces_nothing_and_gets_round_no_rule() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let folder = rig.workspace("Ada");
        ["a", "b", "d/closed"].iter().for_each(|name| drop(save(folder.join(name), name)));
        rig.rule("filesystem", folder.join("d/closed").display(), "deny").await;
        let (before, outside) = (tree(&folder), save(rig.files.join("f"), ""));
        for action in ["move", "copy"] {
            for (arguments, code) in [
                (transfer(action, "a", "b"), ErrorCode::Conflict),
                (transfer(action, "a", "."), ErrorCode::InvalidArguments),
                (transfer(action, "d", "d/e"), ErrorCode::InvalidArguments),
                (transfer(action, "missing", "c"), ErrorCode::NotFound),
                (transfer(action, "d", "e"), ErrorCode::Denied),
                (transfer(action, "a", &rig.files), ErrorCode::Denied),
                (transfer(action, &outside, "c"), ErrorCode::Denied),
            ] {
                assert_eq!(
                    rig.call_as("Ada", "disk", arguments.clone()).await.unwrap_err().code,
                    code,
                    "{arguments}"
                );
            }
        }
        assert_eq!(tree(&folder), before);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_move_to_another_file_system_and_back_keeps_the_files_and_their_dates() {
    Setup::default().run(async |rig| {
        let (file, other) = (put(rig, "d/e/f", "text"), tempfile::tempdir_in("/dev/shm").unwrap());
        let (before, date) = (tree(&rig.workspace("curator")), file.metadata().unwrap().modified().unwrap());
        disk(rig, transfer("move", "d", other.path())).await;
        assert!(!file.exists() && other.path().join("d/e/f").exists());
        undo_last_call(rig).await;
        assert_eq!(
            (tree(&rig.workspace("curator")), file.metadata().unwrap().modified().unwrap()),
            (before, date)
        );
    });
}

#[test]
fn an_append_keeps_the_encoding_and_the_line_ends_and_is_undone() {
    Setup::default().run(async |rig| {
        let latin1 = |text: &str| text.chars().map(|c| c as u8).collect();
        let with_bom = |text: &str| format!("\u{feff}{text}").into_bytes();
        for spell in [utf16, latin1, with_bom] as [fn(&str) -> Vec<u8>; 3] {
            for (old, added, new) in [
                ("Viele Grüße\r\n", "für\nKöln\n", "Viele Grüße\r\nfür\r\nKöln\r\n"),
                ("Viele Grüße\n", "für\r\n", "Viele Grüße\nfür\n"),
                ("Viele Grüße\raus", "Köln\n", "Viele Grüße\raus\rKöln\r"),
                ("Viele Grüße", " aus Köln", "Viele Grüße aus Köln"),
            ] {
                let file = put(rig, "f", spell(old));
                disk(rig, with_text("append", "f", added)).await;
                assert_eq!(fs::read(&file).unwrap(), spell(new));
                undo_last_call(rig).await;
                assert_eq!(fs::read(&file).unwrap(), spell(old));
            }
        }
        assert_eq!(disk(rig, with_text("append", "new/g", "x")).await["created"], true);
        assert!(rig.events("bytes_stored").await.is_empty());
    });
}

#[test]
fn text_is_never_written_over_a_binary_file() {
    Setup::default().setting("limits.file_bytes", 1000).run(async |rig| {
        for bytes in [
            b"%PDF-1.4\nplain".to_vec(),
            b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec(),
            vec![0; 5000],
            [&b"a.txt"[..], &[0; 95], &[b'x'; 900]].concat(),
        ] {
            let file = put(rig, "f", &bytes);
            for action in ["write", "append"] {
                let message = refusal(rig, ErrorCode::InvalidArguments, with_text(action, "f", "text")).await;
                assert!(message.contains("not a text file"), "{message}");
            }
            assert_eq!(fs::read(file).unwrap(), bytes);
        }
    });
}

#[test]
fn a_write_and_its_undo_keep_hard_links_and_attributes() {
    Setup::default().run(async |rig| {
        let [linked, marked] = ["linked", "marked"].map(|name| put(rig, name, "the old text"));
        fs::hard_link(&linked, rig.files.join("twin")).unwrap();
        let has_attributes =
            rustix::fs::setxattr(&marked, "user.tag", b"red", rustix::fs::XattrFlags::empty()).is_ok();
        let state = || {
            let mut tag = [0; 3];
            let _ = rustix::fs::getxattr(&marked, "user.tag", &mut tag);
            assert_eq!((linked.metadata().unwrap().nlink(), &tag == b"red"), (2, has_attributes));
            [&rig.files.join("twin"), &marked].map(|path| fs::read_to_string(path).unwrap())
        };
        for (index, name) in ["linked", "marked"].into_iter().enumerate() {
            for content in ["short", "a text that is longer than the old one"] {
                disk(rig, with_text("write", name, content)).await;
                assert_eq!(state()[index], content);
                undo_last_call(rig).await;
                assert_eq!(state(), ["the old text"; 2]);
            }
        }
    });
}

#[test]
fn a_large_file_stays_in_the_trash_for_its_days_and_through_a_start_with_a_wrong_clock() {
    Setup::default().run(async |rig| {
        let text = "Line.\n".repeat(1_000_000);
        let file = put(rig, "large", &text);
        for arguments in [delete("large"), with_text("write", "large", "x")] {
            disk(rig, arguments).await;
            rig.clock.advance(29 * DAY);
            rig.restart().await;
            undo_last_call(rig).await;
            assert!(fs::read_to_string(&file).unwrap() == text);
        }
        disk(rig, delete("large")).await;
        let call = rig.events("tool_called").await.last().unwrap().seq;
        let (now, _) = (rig.clock.now(), put(rig, "other", &text));
        rig.clock.advance(365 * DAY);
        rig.restart().await;
        disk(rig, delete("other")).await;
        rig.clock.set(now);
        assert_eq!(rig.engine().run(Undo::new(call).dry_run()).await.unwrap().items[0].fate, Fate::Reversed);

        rig.clock.advance(31 * DAY);
        put(rig, "other", &text);
        disk(rig, delete("other")).await;
        rig.clock.advance(DAY);
        rig.restart().await;
        while rig.engine().run(Undo::new(call).dry_run()).await.unwrap().items[0].fate == Fate::Reversed {}
        let undone = rig.engine().run(Undo::new(call)).await.unwrap();
        assert_eq!(undone.items[0].detail, "what was there is no longer in the trash");
    });
}

#[test]
fn what_the_trash_has_no_room_for_is_not_deleted_or_overwritten_unasked() {
    Setup::default().setting("limits.trash_megabytes", 10).run(async |rig| {
        let [_, second] = ["first", "second"].map(|name| put(rig, name, "Line.\n".repeat(1_000_000)));
        rig.call_as("curator", "disk", delete("first")).await.unwrap();
        let first = rig.events("tool_called").await[0].seq;
        for arguments in [delete("second"), with_text("write", "second", "x")] {
            rig.model.script(steps([call("disk", arguments)]));
            rig.tell("curator", "Go.").await;
            assert!(rig.answer(Ruling::deny()).await.detail.unwrap().contains("undo can't bring"));
            rig.idle().await;
            assert_eq!(second.metadata().unwrap().len(), 6_000_000);
        }
        rig.clock.advance(2 * DAY);
        rig.call_as("curator", "disk", delete("second")).await.unwrap();
        assert_eq!(rig.engine().run(Undo::new(first)).await.unwrap().items[0].fate, Fate::Irreversible);
        assert_eq!(undo_last_call(rig).await.items[0].fate, Fate::Reversed);
    });
}
