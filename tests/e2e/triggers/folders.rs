//! Files in watched folders.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};

use silica::commands::{AddTrigger, ListRemembered, ListTriggers, RemoveTrigger};
use silica_tests::*;

use super::texts;

fn setup() -> Setup {
    Setup::default().setting("limits.settle_milliseconds", 30)
}

async fn watch(rig: &Rig, folder: &Path) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    rig.engine().run(AddTrigger::new("scans", "File it.").watching(folder)).await.unwrap();
    folder.to_owned()
}

/// Waits until so many files have woken the being, and returns their names.
async fn woken(rig: &mut Rig, count: usize) -> Vec<String> {
    rig.wait_for("file_attached", count).await;
    rig.idle().await;
    let name = |path: &Value| path.as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    rig.events("file_attached").await.iter().map(|event| name(&event.data["path"])).collect()
}

#[test]
fn each_file_wakes_once_when_it_is_whole_also_if_it_came_while_the_engine_was_down() {
    setup().run(async |rig| {
        fs::write(rig.files.join("old.txt"), "old").unwrap();
        let folder = watch(rig, &rig.files).await;
        let mut slow = File::create(folder.join("slow.txt")).unwrap();
        slow.write_all(b"The first half").unwrap();
        for name in [".hidden", "film.mp4.crdownload", "~$report.docx", "paper.txt.part"] {
            fs::write(folder.join(name), "unfinished").unwrap();
        }
        fs::write(folder.join("paper.txt"), "").unwrap();
        std::os::unix::fs::symlink(rig.home.join("log/format"), folder.join("link")).unwrap();
        fs::write(folder.join("a.txt"), "Invoice 17").unwrap();
        assert_eq!(woken(rig, 1).await, ["a.txt"]);
        assert!(rig.model.last().mentions("Invoice 17") && rig.model.last().mentions("File it."));

        rig.stop().await;
        fs::create_dir(folder.join("done")).unwrap();
        fs::rename(folder.join("a.txt"), folder.join("done/17.txt")).unwrap();
        fs::write(folder.join("done/größe 2.bin"), [0; 64]).unwrap();
        rig.start().await;
        assert_eq!(woken(rig, 2).await, ["a.txt", "größe 2.bin"]);
        slow.write_all(b" and the second.").unwrap();
        drop(slow);
        assert_eq!(woken(rig, 3).await[2], "slow.txt");
        assert!(rig.model.last().mentions("The first half and the second."));

        File::open(folder.join("slow.txt")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        fs::rename(folder.join("paper.txt.part"), folder.join("paper.txt")).unwrap();
        assert_eq!(woken(rig, 4).await[3..], ["paper.txt"]);
        fs::write(folder.join("slow.txt"), "Another scan").unwrap();
        assert_eq!(woken(rig, 5).await[4..], ["slow.txt"]);
        assert!(rig.model.last().mentions("Another scan"));
    });
}

#[test]
fn a_file_is_one_turn_whenever_the_engine_is_killed() {
    let crashes = at_every_crash_point(setup, async |rig| {
        let folder = watch(rig, &rig.files).await;
        rig.arm();
        fs::write(folder.join("a.txt"), "a").unwrap();
        woken(rig, 1).await;
        rig.cancel_crash();
        fs::write(folder.join("b.txt"), "b").unwrap();
        assert_eq!(woken(rig, 2).await, ["a.txt", "b.txt"]);
        assert_eq!(texts(rig, "notice_posted").await, ["done", "done"]);
    });
    assert!(crashes >= 6);
}

#[test]
fn the_beings_own_output_wakes_nobody_and_many_files_wait_their_turn() {
    setup().setting("limits.trigger_turns", 2).run(async |rig| {
        let folder = watch(rig, &rig.workspace("curator").join("in")).await;
        rig.model.script(|seen| {
            let summary = json!({"action": "write", "path": "in/summary.md", "content": seen.opening()});
            if seen.round() == 0 { call("disk", summary) } else { say("done") }
        });
        let names = ["1", "2", "3", "4", "5", "6"];
        names[..5].iter().for_each(|name| fs::write(folder.join(name), name).unwrap());
        woken(rig, 5).await;
        fs::write(folder.join("6"), "6").unwrap();
        assert_eq!(woken(rig, 6).await, names);
        assert!(folder.join("summary.md").exists());
    });
}

#[test]
fn the_being_may_read_the_folder_but_no_key_in_it_and_a_missing_folder_is_reported() {
    setup().run(async |rig| {
        rig.being("Ada").await;
        let (folder, mut add) = (rig.files.join("in"), AddTrigger::new("scans", "File it."));
        add.being = Some("Ada".to_owned());
        for (unfit, cause) in [
            (folder.clone(), "No such file"),
            (rig.home.join("log"), "the engine itself"),
            ("in".into(), "absolute"),
        ] {
            let error = rig.engine().run(add.clone().watching(unfit)).await.unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
        fs::create_dir(&folder).unwrap();
        rig.engine().run(add.watching(&folder)).await.unwrap();
        fs::write(folder.join("id_rsa"), "a private key").unwrap();
        woken(rig, 1).await;
        assert!(rig.model.last().mentions("id_rsa") && !rig.model.last().mentions("a private key"));

        fs::rename(&folder, rig.files.join("away")).unwrap();
        rig.wait_for("trigger_checked", 1).await;
        assert!(texts(rig, "notice_posted").await[1].contains("The trigger scans has a fault"));
        fs::write(rig.files.join("away/a.txt"), "a").unwrap();
        fs::rename(rig.files.join("away"), &folder).unwrap();
        assert_eq!(woken(rig, 2).await, ["id_rsa", "a.txt"]);
        assert_eq!(rig.engine().run(ListTriggers::default()).await.unwrap().items[0].fault, None);

        let disk = |action: &str| json!({"action": action, "path": folder.join("a.txt")});
        assert!(rig.call_as("Ada", "disk", disk("read")).await.is_ok());
        assert!(rig.call_as("Ada", "disk", disk("delete")).await.is_err());
        rig.engine().run(RemoveTrigger { trigger: "scans".to_owned() }).await.unwrap();
        assert!(rig.engine().run(ListRemembered {}).await.unwrap().items.is_empty());
    });
}
