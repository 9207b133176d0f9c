//! Forks, backups, and the homes that are restored from them.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use silica::{
    ErrorCode,
    commands::{Backup, Compact, Fork, Restore, ResumeCopy, ShowState, Status, Verify},
};
use silica_tests::*;

use super::{fates, turn_of, undo, write};
use crate::cli::binary::Binary;

/// Runs the rig on another home from now on, so that it is the one that is audited in the end.
pub(super) async fn move_to(rig: &mut Rig, home: PathBuf) -> PathBuf {
    rig.stop().await;
    let original = std::mem::replace(&mut rig.home, home);
    rig.start().await;
    original
}

#[test]
fn a_fork_has_the_history_and_the_files_of_then_and_resumes_nothing_until_asked() {
    let probe = Probe::default();
    Setup::default().tool(&probe).run(async |rig| {
        rig.being("ada").await;
        rig.call("timer", json!({"action": "create", "interval": 60, "repeat": true, "message": "tick"}))
            .await;
        turn_of(rig, "curator", [("disk", write("a.txt", "then"))]).await;
        rig.model.script(|_| Say::Stall(Vec::new()));
        let asked = rig.model.seen().len();
        let open = rig.tell("ada", "Still open.").await;
        rig.model.asked(asked + 1).await;
        turn_of(rig, "curator", [("disk", write("a.txt", "later")), ("disk", write("b.txt", "later"))]).await;
        rig.being("late").await;
        rig.call("probe", json!({"action": "read"})).await;

        let fork = rig.engine().run(Fork::new(rig.files.join("fork"), open)).await.unwrap();
        assert_eq!(
            (fork.head, fork.held, fork.paused_timers.len(), &fork.warnings),
            (open, 1, 1, &Vec::new())
        );
        assert_eq!(fork.head_hash, rig.core().log.envelope(open).unwrap().hash());
        assert_eq!(fork.home.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        rig.model.script(|_| say("in the fork"));
        let original = move_to(rig, fork.home).await;
        assert_eq!(fs::read_to_string(rig.workspace("curator").join("a.txt")).unwrap(), "then");
        assert!(
            !rig.workspace("curator").join("b.txt").exists()
                && original.join("workspaces/curator/b.txt").exists()
        );
        assert!(rig.core().find_being("late").is_err() && rig.engine().run(Status {}).await.unwrap().held);

        // If the held turn had been resumed, it would have run before this one.
        rig.clock.advance(Duration::from_secs(600));
        assert_eq!(rig.ask("ada", "Something new.").await, "in the fork");
        assert!(rig.core().log.work(open).is_some() && rig.events("timer_fired").await.is_empty());
        assert_eq!(rig.call("timer", json!({"action": "list"})).await["items"][0]["status"], "paused");
        rig.call("probe", json!({"action": "read"})).await;
        let homes: Vec<_> =
            probe.runs().iter().map(|(_, key)| key.rsplit_once('-').unwrap().0.to_owned()).collect();
        assert_ne!(homes[0], homes[1], "the two homes use the same positions, so their keys must differ");

        assert_eq!(rig.engine().run(ResumeCopy::default()).await.unwrap().timers, fork.paused_timers);
        rig.until(|core| core.log.work(open).is_none().then_some(())).await;
        rig.clock.advance(Duration::from_secs(60));
        rig.wait_for("timer_ran", 1).await;
        assert_eq!(rig.engine().run(ResumeCopy::default()).await.unwrap_err().code, ErrorCode::Conflict);
    });
}

#[test]
fn a_fork_at_any_event_is_a_home_whose_work_can_be_finished() {
    Setup::default().run(async |rig| {
        let remember = ("memory", json!({"action": "write", "content": "Once."}));
        let turn = turn_of(rig, "curator", [remember]).await;
        let mut forks = Vec::new();
        for at in turn.0..=rig.core().log.head().0 {
            if forks.last().is_none_or(|last: &silica::commands::NewHome| last.head.0 < at) {
                forks.push(
                    rig.engine()
                        .run(Fork::new(rig.files.join(at.to_string()), silica::Seq(at)))
                        .await
                        .unwrap(),
                );
            }
        }
        for fork in forks {
            move_to(rig, fork.home).await;
            rig.engine().run(ResumeCopy::default()).await.unwrap();
            rig.idle().await;
            assert_eq!(
                [rig.events("memory_written").await.len(), rig.events("turn_finished").await.len()],
                [1, 1],
                "{}",
                fork.head
            );
        }
    });
}

#[test]
fn a_fork_from_before_a_project_was_destroyed_does_not_bring_it_back() {
    Setup::default().run(async |rig| {
        let id = rig.call("project", json!({"action": "create", "name": "P"})).await["id"].clone();
        rig.call("project_task", json!({"action": "create", "project_id": "P", "title": "Secret"})).await;
        rig.idle().await;
        let then = rig.core().log.head();
        rig.call("project", json!({"action": "destroy", "project_id": "P"})).await;
        rig.engine().run(Compact::default()).await.unwrap();
        let fork = rig.engine().run(Fork::new(rig.files.join("fork"), then)).await.unwrap();
        move_to(rig, fork.home).await;
        let error = rig.engine().run(ShowState::new(id.as_str().unwrap())).await.unwrap_err();
        assert!(error.message.contains("was destroyed"), "{error}");
        assert_eq!(rig.events("task_created").await[0].data, Value::Null);
    });
}

#[test]
fn a_backup_of_a_running_engine_is_restored_paused_and_an_undo_there_leaves_the_original_alone() {
    Setup::default().run(async |rig| {
        let silica = Binary::beside(rig);
        silica.run_with(&["secret", "set", "TOKEN"], "a-very-secret-value").await;
        rig.call("timer", json!({"action": "create", "interval": 60, "repeat": true, "message": "tick"}))
            .await;
        let (name, content) = (format!("{}/ü.txt", "long".repeat(40)), "large ".repeat(10_000));
        let turn = turn_of(rig, "curator", [("disk", write(&name, &content))]).await;
        std::os::unix::fs::symlink("../../secrets.json", rig.workspace("curator").join("link")).unwrap();
        let before = rig.engine().run(Verify::default()).await.unwrap();

        let made = &silica.json(&["backup", "plain.bak"]).await[0];
        assert_eq!(json!([made["head_hash"], made["left_out"]]), json!([before.head_hash, ["secrets.json"]]));
        assert_eq!(rig.files.join("plain.bak").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let unpacked = zstd::decode_all(&fs::read(rig.files.join("plain.bak")).unwrap()[..]).unwrap();
        assert!(!super::holds(&unpacked, "a-very-secret-value"));
        silica.stdout(&["backup", "keys.bak", "--secrets", "--no-workspaces"]).await;
        silica.stdout(&["restore", "keys.bak", "--home", "keys"]).await;
        assert_eq!(
            rig.files.join("keys/secrets.json").metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
        assert!(!rig.files.join("keys/workspaces").exists());

        fs::create_dir(rig.files.join("restored")).unwrap();
        silica.stdout(&["restore", "plain.bak", "--home", "restored"]).await;
        silica
            .stdout(&["audit", "verify", "--home", "restored", "--head", &before.head_hash.to_string()])
            .await;
        let original = move_to(rig, rig.files.join("restored")).await;
        assert_eq!(fs::read_to_string(rig.workspace("curator").join(&name)).unwrap(), content);
        assert!(
            rig.workspace("curator").join("link").is_symlink() && !rig.home.join("secrets.json").exists()
        );
        assert_eq!(rig.call("timer", json!({"action": "list"})).await["items"][0]["status"], "paused");
        assert_eq!(fates(&undo(rig, turn).await), ["file reversed"]);
        assert!(
            !rig.workspace("curator").join(&name).exists()
                && original.join("workspaces/curator").join(&name).exists()
        );
    });
}

#[test]
fn nothing_is_overwritten_and_a_damaged_backup_leaves_nothing_behind() {
    Setup::default().run(async |rig| {
        turn_of(rig, "curator", [("disk", write("a.txt", "precious words"))]).await;
        let (engine, file, taken) = (rig.engine(), rig.files.join("home.bak"), rig.files.join("taken"));
        engine.run(Backup::new(&file)).await.unwrap();
        fs::create_dir(&taken).unwrap();
        fs::write(taken.join("mine"), "").unwrap();
        let codes = [
            engine.run(Backup::new(&file)).await.unwrap_err(),
            engine.run(Restore::new(&file, &taken)).await.unwrap_err(),
            engine.run(Fork::new(&taken, silica::Seq(1))).await.unwrap_err(),
            Restore::new(&file, &rig.home).run_alone(None).await.unwrap_err(),
        ];
        assert_eq!(codes.map(|error| error.code), [ErrorCode::Conflict; 4]);
        let inside = rig.workspace("curator").join("copy");
        assert_eq!(engine.run(Backup::new(&inside)).await.unwrap_err().code, ErrorCode::InvalidArguments);
        assert_eq!(
            engine.run(Fork::new(&inside, silica::Seq(1))).await.unwrap_err().code,
            ErrorCode::InvalidArguments
        );

        let sound = fs::read(&file).unwrap();
        let flipped = |at: usize| [&sound[..at], &[sound[at] ^ 0x10], &sound[at + 1..]].concat();
        let mut forged = zstd::decode_all(&sound[..]).unwrap();
        let at = forged.windows(8).position(|text| text == b"precious").unwrap();
        forged[at] = b'P';
        let (end, target) = (sound.len() - 1, rig.files.join("new"));
        let forged = zstd::encode_all(&forged[..], 1).unwrap();
        for bytes in [
            Vec::new(),
            b"text".to_vec(),
            sound[..end / 2].to_vec(),
            sound[..end].to_vec(),
            flipped(end / 2),
            flipped(end),
            forged,
        ] {
            fs::write(&file, bytes).unwrap();
            let error = engine.run(Restore::new(&file, &target)).await.unwrap_err();
            assert!(error.message.contains("can't be restored") && !target.exists(), "{error}");
        }
    });
}

#[test]
fn a_fork_has_a_file_that_was_undone_since() {
    Setup::default().run(async |rig| {
        let turn = turn_of(rig, "curator", [("disk", write("a.txt", "then"))]).await;
        let then = rig.core().log.head();
        undo(rig, turn).await;
        let fork = rig.engine().run(Fork::new(rig.files.join("fork"), then)).await.unwrap();
        assert_eq!(fs::read_to_string(fork.home.join("workspaces/curator/a.txt")).unwrap(), "then");
        assert!(fork.warnings.is_empty());
    });
}
