//! Undoing what a turn did to files.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use silica::commands::Undo;
use silica_tests::{
    site::{Reply, Site},
    *,
};

use super::{fates, turn_of, undo, write};
use crate::cli::binary::Binary;

type ModeAndBytes = (u32, Vec<u8>);

/// Every path below a folder, with each file's mode and bytes, and each link's target.
pub fn tree(folder: &Path) -> Vec<(String, Option<ModeAndBytes>)> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let listed = paths.into_iter().flat_map(|path| {
        let file =
            path.is_file().then(|| (path.metadata().unwrap().permissions().mode(), fs::read(&path).unwrap()));
        let file =
            path.read_link().ok().map(|target| (0, target.into_os_string().into_encoded_bytes())).or(file);
        let below = if path.is_dir() && !path.is_symlink() { tree(&path) } else { Vec::new() };
        [(path.display().to_string(), file)].into_iter().chain(below)
    });
    listed.collect()
}

fn disk(action: &str, path: &str) -> (&'static str, Value) {
    ("disk", json!({"action": action, "path": path, "recursive": (action == "delete").then_some(true)}))
}

#[test]
fn writes_edits_downloads_and_deletions_are_reversed_byte_for_byte() {
    Setup::default().run(async |rig| {
        let (site, folder) = (Site::start(|_| Reply::text("fetched")).await, rig.workspace("curator"));
        rig.grant("curator", "network", &site.url).await;
        fs::create_dir_all(folder.join("old/deep/empty")).unwrap();
        fs::write(folder.join("edited.txt"), b"\xff\xfea\0\r\0\n\0").unwrap();
        fs::write(folder.join("replaced.bin"), [0, 159, 146, 150]).unwrap();
        fs::write(folder.join("old/deep/run.sh"), "echo hi\n").unwrap();
        fs::set_permissions(folder.join("old/deep/run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
        let before = tree(&folder);
        let changes = [
            ("disk", write("edited.txt", "one")),
            (
                "disk",
                json!({"action": "replace_text", "path": "edited.txt", "old_text": "one", "new_text": "two"}),
            ),
            ("network", json!({"action": "download", "url": site.at("/f"), "path": "replaced.bin"})),
            disk("create_directory", "new"),
            ("disk", write("new/on/the/way.txt", "x")),
            disk("delete", "old"),
            ("disk", write("old", "a file where the folder was")),
        ];
        let turn = turn_of(rig, "curator", changes).await;
        assert!(rig.model.last().results().iter().all(|result| result["ok"] == true));

        let (after, foreseen) = (tree(&folder), rig.engine().run(Undo::new(turn).dry_run()).await.unwrap());
        assert_eq!((tree(&folder), fates(&foreseen)), (after, vec!["file reversed".to_owned(); 8]));
        assert_eq!(undo(rig, turn).await.items, foreseen.items);
        assert_eq!(tree(&folder), before);
    });
}

#[test]
fn a_file_that_was_changed_since_is_left_and_the_command_says_so() {
    Setup::default().setting("limits.kept_file_bytes", 100).run(async |rig| {
        let folder = rig.workspace("curator");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("large"), "x".repeat(200)).unwrap();
        let mut changes = Vec::from(["plain", "edited", "large", "way/a"].map(|path| ("disk", write(path, "new"))));
        changes.push(disk("create_directory", "filled"));
        let turn = turn_of(rig, "curator", changes).await;
        fs::write(folder.join("edited"), "mine").unwrap();
        fs::write(folder.join("filled/mine"), "mine").unwrap();
        fs::rename(folder.join("way"), rig.files.join("elsewhere")).unwrap();
        symlink(rig.files.join("elsewhere"), folder.join("way")).unwrap();

        let ran = Binary::instead_of(rig).await.run(&["undo", &turn.to_string()]).await;
        let expected = "Taken back:\n  file large: set back\n  file plain: deleted\nRefused:\n  file filled: the folder is not empty\n  \
            file way/a: a link has appeared on the way to it\n  file edited: it has been changed since\n";
        assert_eq!((ran.code, ran.stdout.replace(&format!("{}/", folder.display()), "")), (Some(1), expected.to_owned()));
        assert_eq!(fs::read_to_string(folder.join("edited")).unwrap(), "mine");
        assert!(rig.files.join("elsewhere/a").exists() && !folder.join("plain").exists());
    });
}

#[test]
fn a_file_with_a_secret_comes_back_without_the_log_holding_it() {
    const KEY: &str = "sk-0123456789abcdefghij";
    Setup::default().env("SILICA_API_KEY", KEY).run(async |rig| {
        let (folder, content) = (rig.workspace("curator"), format!("KEY={KEY}\nMODE=old\n"));
        fs::create_dir_all(&folder).unwrap();
        ["edited", "emptied"].iter().for_each(|name| fs::write(folder.join(name), &content).unwrap());
        let edit = json!({"action": "replace_text", "path": "edited", "old_text": "old", "new_text": "new"});
        let turn = turn_of(rig, "curator", [("disk", edit), ("disk", write("emptied", "gone"))]).await;
        assert_eq!(fates(&undo(rig, turn).await), ["file reversed"; 2]);
        assert_eq!(
            ["edited", "emptied"].map(|name| fs::read_to_string(folder.join(name)).unwrap()),
            [content.as_str(); 2]
        );
    });
}

#[test]
fn the_users_own_call_is_undone_like_a_turn() {
    Setup::default().run(async |rig| {
        rig.call("disk", write(rig.files.join("a.txt"), "x")).await;
        let call = rig.events("tool_called").await[0].seq;
        assert_eq!(fates(&undo(rig, call).await), ["file reversed"]);
        assert_eq!(tree(&rig.files), []);
    });
}
