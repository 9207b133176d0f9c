//! Undoing what a command did to its folder, and telling the being.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use silica::{
    Seq,
    commands::{Cancel, Fork, ShowDiff, Undo, Undone},
};
use silica_tests::*;

use super::{fates, files_in, holds, turn_of, undo, undo_files::tree, write};
use crate::disk::save;

const KEY: &str = "sk-0123456789abcdefghij";

fn setup() -> Setup {
    Setup::default().env("PATH", "/usr/bin:/bin").env("SILICA_API_KEY", KEY)
}

/// Runs a command of the user's in `rig.files`, and returns the call.
async fn run(rig: &Rig, line: &str) -> Seq {
    let _ = rig.try_call("shell", json!({"action": "run", "command": line, "cwd": rig.files})).await;
    rig.events("tool_called").await.last().unwrap().seq
}

/// The outcome for each file, such as `Reversed a.txt: deleted`.
fn report(undone: &Undone, folder: &Path) -> Vec<String> {
    let files = undone.items.iter().filter(|item| item.kind == "file");
    let lines = files.map(|item| format!("{:?} {}: {}", item.fate, item.id, item.detail));
    lines.map(|line| line.replace(&format!("{}/", folder.display()), "")).collect()
}

fn project(folder: &Path) -> PathBuf {
    for (name, content) in [
        (".gitignore", "/build\n.env\n.idea/\n"),
        (".env", &format!("KEY={KEY}\n")),
        (".git/HEAD", "ref: refs/heads/main\n"),
        (".idea/state", "open"),
        ("src/a.py", "a = 1\n"),
        ("src/deep/b.py", "b = 2\n"),
        ("was-a-file", "file"),
    ] {
        save(folder.join(name), content);
    }
    symlink("src/a.py", folder.join("link")).unwrap();
    folder.to_owned()
}

#[test]
fn a_failed_commands_edits_deletions_and_new_files_are_reversed_and_no_secret_is_kept_in_the_clear() {
    setup().run(async |rig| {
        let folder = project(&rig.files);
        let before = tree(&folder);
        let line = "echo 'a = 2' > src/a.py; chmod +x .gitignore; rm -r .env .idea src/deep link was-a-file; \
                    mkdir -p was-a-file/x new/er; touch was-a-file/x/y new/er/z; ln -s new src/deep; exit 3";
        let call = run(rig, line).await;
        let after = tree(&folder);
        assert_ne!(after, before);
        rig.restart().await;
        let diff = rig.engine().run(ShowDiff::new(call)).await.unwrap();
        assert!(diff.contains("-a = 1\n+a = 2\n") && !diff.contains(KEY), "{diff}");

        let foreseen = rig.engine().run(Undo::new(call).dry_run()).await.unwrap();
        let undone = undo(rig, call).await;
        assert_eq!((tree(&folder), &undone.items), (before.clone(), &foreseen.items));
        assert!(undone.items.last().unwrap().detail.ends_with(", or in .git"), "{undone:?}");
        assert!(report(&undo(rig, call).await, &folder).iter().all(|line| line.starts_with("Unchanged")));
        assert!(files_in(&rig.home).iter().all(|file| !holds(&fs::read(file).unwrap_or_default(), KEY)));

        undo(rig, undone.event.unwrap()).await;
        assert_eq!(tree(&folder), after);
    });
}

#[test]
fn the_users_edits_before_and_after_a_command_stay() {
    setup().run(async |rig| {
        let folder = project(&rig.files);
        run(rig, "true").await;
        save(folder.join("src/a.py"), "a = 7\n");
        save(folder.join("mine"), "mine");
        let call = run(rig, "echo x >> src/a.py; echo x >> src/deep/b.py").await;
        save(folder.join("src/deep/b.py"), "later");
        assert_eq!(
            report(&undo(rig, call).await, &folder),
            ["Reversed src/a.py: set back", "Refused src/deep/b.py: it has been changed since"]
        );
        let texts =
            ["src/a.py", "src/deep/b.py", "mine"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        assert_eq!(texts, ["a = 7\n", "later", "mine"]);
    });
}

#[test]
fn what_was_not_kept_is_named_and_its_last_copy_is_never_deleted() {
    setup().setting("limits.file_bytes", 100_000).run(async |rig| {
        let folder = project(&rig.files);
        (0..300).for_each(|number| drop(save(folder.join(format!("build/{number}.o")), "")));
        ["film", "log"].iter().for_each(|name| drop(save(folder.join(name), vec![7; 200_000])));
        let call = run(
            rig,
            "rm -r build; mkdir videos; mv film videos/; head -c 90000 log > log.gz; rm log; touch new",
        )
        .await;
        let mut lines = report(&undo(rig, call).await, &folder);
        lines.sort();
        let expected = [
            "Irreversible build: undo doesn't keep this: Git's own data, or a large folder that Git ignores",
            "Irreversible log: what was there was too large to keep, or could not be read",
            "Refused log.gz: it may be all that is left of build",
            "Reversed film: moved back from videos/film",
            "Reversed new: deleted",
            "Reversed videos: deleted",
        ];
        assert_eq!(lines, expected);
        assert_eq!(fs::read(folder.join("film")).unwrap().len(), 200_000);
    });
}

#[test]
fn a_folder_that_stops_being_ignored_is_not_taken_for_new() {
    setup().run(async |rig| {
        let folder = project(&rig.files);
        (0..300).for_each(|number| drop(save(folder.join(format!("build/{number}.o")), "")));
        let before = tree(&folder);
        undo(rig, run(rig, "rm .gitignore").await).await;
        assert_eq!(tree(&folder), before);
    });
}

#[test]
fn a_command_that_was_cancelled_or_cut_off_by_a_crash_is_undone() {
    for crashes in [false, true] {
        setup().run(async |rig| {
            let file = save(rig.workspace("curator").join("f"), "old");
            rig.grant("curator", "command", "*").await;
            let line = "echo new > f; touch begun; exec sleep 600";
            rig.model.script(steps([call("shell", json!({"action": "run", "command": line}))]));
            let turn = rig.tell("curator", "Go.").await;
            while !file.with_file_name("begun").exists() {
                tokio::task::yield_now().await;
            }
            if crashes {
                rig.kill().await;
                rig.start().await;
            } else {
                rig.engine().run(Cancel { turn }).await.unwrap();
            }
            rig.idle().await;
            assert_eq!(fates(&undo(rig, turn).await)[..2], ["file reversed"; 2]);
            assert_eq!(
                (fs::read_to_string(&file).unwrap(), file.with_file_name("begun").exists()),
                ("old".into(), false)
            );
        });
    }
}

#[test]
fn what_another_call_writes_while_a_command_runs_is_not_the_commands() {
    setup().run(async |rig| {
        let waiting = run(rig, "touch own; until [ -e other ]; do sleep 0.01; done");
        let writing = async {
            while !rig.files.join("own").exists() {
                tokio::task::yield_now().await;
            }
            rig.call("disk", write(rig.files.join("other"), "x")).await;
        };
        tokio::join!(waiting, writing);
        let call = rig.events("tool_called").await[0].seq;
        assert_eq!(report(&undo(rig, call).await, &rig.files), ["Reversed own: deleted"]);
    });
}

#[test]
fn a_fork_has_the_files_from_before_a_command_and_a_move() {
    setup().run(async |rig| {
        save(rig.workspace("curator").join("a"), "then");
        let then = rig.core().log.head();
        rig.call("disk", json!({"action": "move", "path": "a", "to": "b"})).await;
        rig.call("shell", json!({"action": "run", "command": "echo now > b; touch c"})).await;
        let fork = rig.engine().run(Fork::new(rig.files.join("fork"), then)).await.unwrap();
        let files = files_in(&fork.home.join("workspaces"));
        assert_eq!(
            (files.len(), fs::read_to_string(&files[0]).unwrap(), files[0].ends_with("a")),
            (1, "then".into(), true)
        );
    });
}

#[test]
fn the_being_is_told_of_an_undo_once() {
    setup().run(async |rig| {
        let turn = turn_of(rig, "curator", [("disk", write("plan.md", "x"))]).await;
        undo(rig, turn).await;
        rig.restart().await;
        rig.ask("curator", "What now?").await;
        let opening = rig.model.last().opening().to_owned();
        assert!(
            opening.contains(&format!("undid your turn {turn}")) && opening.contains("plan.md (deleted)"),
            "{opening}"
        );
        rig.ask("curator", "And now?").await;
        assert!(!rig.model.last().opening().contains("undid") && rig.model.last().mentions("undid"));
    });
}

#[test]
fn undo_that_takes_back_the_last_change_and_then_the_one_before() {
    setup().run(async |rig| {
        let file = save(rig.workspace("curator").join("f"), "zero");
        for content in ["one", "two"] {
            turn_of(rig, "curator", [("disk", write("f", content))]).await;
        }
        rig.ask("curator", "Thanks.").await;
        rig.model.script(steps([call("undo", json!({}))]));
        for (code, content) in [(Value::Null, "one"), (Value::Null, "zero"), ("not_found".into(), "zero")] {
            rig.ask("curator", "Undo that.").await;
            assert!(rig.model.last().tools().contains(&"undo"));
            assert_eq!(rig.model.last().results()[0]["error"]["code"], code);
            assert_eq!(fs::read_to_string(&file).unwrap(), content);
        }
    });
}

#[test]
fn a_being_undoes_neither_anothers_turn_nor_a_file_that_it_may_no_longer_change() {
    setup().run(async |rig| {
        rig.being("Ada").await;
        let turn = turn_of(rig, "Ada", [("disk", write("f", "x"))]).await;
        let refused = rig.call_as("curator", "undo", json!({"turn": turn})).await.unwrap_err();
        assert_eq!(refused.code, silica::ErrorCode::NotFound);
        rig.rule("filesystem", rig.workspace("Ada").display(), "deny").await;
        assert_eq!(rig.call_as("Ada", "undo", json!({})).await.unwrap_err().code, silica::ErrorCode::Denied);
        assert!(rig.workspace("Ada").join("f").exists());
    });
}
