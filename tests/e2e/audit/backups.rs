//! A backup is whole or refused, brings back a collective that works, and can be scheduled.

use std::{
    fs::{self, Permissions},
    io::Read,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    time::Duration,
};

use silica::{
    Hash,
    commands::{Backup, Fork, ListBackups, NewHome, Restore},
};
use silica_tests::*;

use super::copies::move_to;
use crate::cli::binary::Binary;

const DAY: Duration = Duration::from_secs(86_400);
const INVOICE: &str = "home/workspaces/curator/invoice.txt";

type Entries = Vec<(String, tar::Header, Vec<u8>)>;

fn entries_of(backup: &[u8]) -> Entries {
    let mut archive = tar::Archive::new(zstd::Decoder::new(backup).unwrap());
    let mut entries = Vec::new();
    for entry in archive.entries().unwrap() {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        entries.push((entry.path().unwrap().display().to_string(), entry.header().clone(), bytes));
    }
    entries
}

fn pack(entries: Entries) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, mut header, bytes) in entries {
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap()
}

fn entry<'a>(entries: &'a mut Entries, name: &str) -> &'a mut (String, tar::Header, Vec<u8>) {
    entries.iter_mut().find(|entry| entry.0 == name).unwrap()
}

/// Changes a text in the first of these entries, and in each later one the hash of the one before it.
fn forge(entries: &mut Entries, names: &[&str], old: &str, new: &str) {
    let (mut old, mut new) = (old.to_owned(), new.to_owned());
    for name in names {
        let bytes = &mut entry(entries, name).2;
        let changed = String::from_utf8_lossy(bytes).replace(&old, &new).into_bytes();
        (old, new) = (Hash::of(bytes).to_string(), Hash::of(&changed).to_string());
        *bytes = changed;
    }
}

struct Tampering {
    sound: Entries,
    file: PathBuf,
    target: PathBuf,
}

impl Tampering {
    async fn restore(&self, change: impl Fn(&mut Entries), kept: Option<Hash>) -> silica::Result<NewHome> {
        let (mut entries, mut request) = (self.sound.clone(), Restore::new(&self.file, &self.target));
        change(&mut entries);
        fs::write(&self.file, pack(entries)).unwrap();
        request.hash = kept;
        request.run_alone(None).await
    }

    async fn refused(&self, change: impl Fn(&mut Entries), kept: Option<Hash>, cause: &str) {
        let error = self.restore(change, kept).await.unwrap_err();
        assert!(error.message.contains(cause) && !self.target.exists(), "{cause}: {error}");
    }
}

#[test]
fn a_backup_with_any_entry_changed_is_refused() {
    Setup::default().run(async |rig| {
        rig.call("disk", super::write("invoice.txt", "Paid.")).await;
        fs::write(rig.workspace("curator").join("invoice.txt"), "Pay 9000.").unwrap();
        symlink("invoice.txt", rig.workspace("curator").join("link")).unwrap();
        let (file, target) = (rig.files.join("home.bak"), rig.files.join("new"));
        let hash = rig.engine().run(Backup::new(&file)).await.unwrap().hash;
        let tampering = Tampering { sound: entries_of(&fs::read(&file).unwrap()), file, target };
        tampering
            .refused(|all| forge(all, &[INVOICE], "9000", "1000"), None, "invoice.txt was changed")
            .await;
        tampering.refused(|all| entry(all, INVOICE).1.set_mode(0o755), None, "invoice.txt was changed").await;
        tampering
            .refused(|all| entry(all, INVOICE).0 += "2", None, "invoice.txt2 was changed or added")
            .await;
        tampering.refused(|all| all.retain(|entry| entry.0 != INVOICE), None, "invoice.txt is missing").await;
        tampering
            .refused(|all| all.retain(|entry| entry.0 != "hashes"), None, "a part of it is missing")
            .await;
        let link = "home/workspaces/curator/link";
        tampering
            .refused(|all| entry(all, link).1.set_link_name("other").unwrap(), None, "link was changed")
            .await;
        tampering.refused(|all| forge(all, &["format"], "2", "1"), None, "no backup has such an entry").await;
        let verified = Binary::beside(rig).run(&["audit", "verify", "--backup", "home.bak"]).await;
        assert!(verified.code == Some(1) && verified.stderr.contains("can't be opened"), "{verified:?}");
        let chain = [INVOICE, "hashes", "manifest.json", "hash"];
        tampering
            .refused(|all| forge(all, &chain[..2], "9000", "1000"), None, "list of hashes was changed")
            .await;
        tampering
            .refused(|all| forge(all, &chain[..3], "9000", "1000"), None, "list of hashes was changed")
            .await;
        tampering
            .refused(|all| forge(all, &chain, "9000", "1000"), Some(hash), "another backup, or was changed")
            .await;
        assert_eq!(tampering.restore(|_| (), Some(hash)).await.unwrap().hash, Some(hash));
    });
}

#[test]
fn a_default_backup_brings_back_classes_and_modes_and_a_missing_key_drops_no_class() {
    Setup::default().run(async |rig| {
        let code = "class A extends SiliconBeingBase { onMessage() { return 'pong'; } }";
        rig.call("compile", json!({"action": "compile_class", "code": code})).await;
        let modes = [("private", 0o700), ("private/fixed", 0o555), ("shared", 0o2775)];
        for (name, _) in modes {
            fs::create_dir_all(rig.workspace("curator").join(name)).unwrap();
            fs::write(rig.workspace("curator").join(name).join("a.txt"), name).unwrap();
        }
        for (name, mode) in modes {
            fs::set_permissions(rig.workspace("curator").join(name), Permissions::from_mode(mode)).unwrap();
        }
        let silica = Binary::beside(rig);
        let printed = silica.stdout(&["backup", "home.bak"]).await;
        silica
            .stdout(&["restore", "home.bak", "--home", "new", "--hash", printed.lines().last().unwrap()])
            .await;
        rig.engine().run(Fork::new(rig.files.join("fork"), rig.core().log.head())).await.unwrap();
        for (copy, (name, mode)) in ["new", "fork"].into_iter().flat_map(|copy| modes.map(|it| (copy, it))) {
            let folder = rig.files.join(copy).join("workspaces/curator").join(name);
            assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o7777, mode, "{copy} {name}");
            assert_eq!(fs::read_to_string(folder.join("a.txt")).unwrap(), name);
        }

        move_to(rig, rig.files.join("new")).await;
        assert_eq!(rig.ask("curator", "ping").await, "pong");
        fs::rename(rig.home.join("code.key"), rig.files.join("code.key")).unwrap();
        for _ in 0..4 {
            assert_eq!(rig.ask("curator", "ping").await, "done");
        }
        fs::rename(rig.files.join("code.key"), rig.home.join("code.key")).unwrap();
        assert_eq!(rig.ask("curator", "ping").await, "pong");
        assert_eq!(rig.events("notice_posted").await.len(), 1);
    });
}

#[test]
fn scheduled_backups_rotate_and_a_failure_is_told_and_deletes_nothing() {
    Setup::default().run(async |rig| {
        let (silica, folder) = (Binary::beside(rig), rig.files.join("backups"));
        silica.stdout(&["backup", "--every", "day", "--keep", "2", "backups"]).await;
        rig.wait_for("backup_written", 1).await;
        let others = ["mine.tar.zst", "silica-00000000-20200101T000000Z-1.tar.zst"];
        others.iter().for_each(|name| fs::write(folder.join(name), "").unwrap());
        rig.clock.advance(DAY);
        rig.wait_for("backup_written", 2).await;
        rig.stop().await;
        rig.clock.advance(5 * DAY);
        rig.start().await;
        let written = rig.wait_for("backup_written", 3).await;
        let kept = rig.engine().run(ListBackups {}).await.unwrap().items;
        assert_eq!(
            json!([kept[0].file, kept[1].file]),
            json!([written[2].data["file"], written[1].data["file"]])
        );
        assert!(kept.len() == 2 && others.iter().all(|name| folder.join(name).exists()));
        let mut restore = Restore::new(&kept[0].file, rig.files.join("new"));
        restore.hash = written[2].data["hash"].as_str().map(|hash| hash.parse().unwrap());
        assert!(restore.run_alone(None).await.unwrap().hash.is_some());

        fs::rename(&folder, rig.files.join("away")).unwrap();
        fs::write(&folder, "").unwrap();
        rig.clock.advance(DAY);
        let notice = &rig.wait_for("notice_posted", 1).await[0];
        assert!(notice.data["text"].as_str().unwrap().contains("The scheduled backup failed"));
        fs::remove_file(&folder).unwrap();
        fs::rename(rig.files.join("away"), &folder).unwrap();
        assert_eq!(silica.json(&["backup", "--list"]).await.len(), 2);
        rig.clock.advance(DAY / 24);
        rig.wait_for("backup_written", 4).await;
        silica.stdout(&["backup", "--stop"]).await;
        assert_eq!(rig.engine().run(ListBackups {}).await.unwrap().next, None);
    });
}
