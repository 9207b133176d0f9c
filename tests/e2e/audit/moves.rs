//! Rules, grants, folders, callbacks and undo follow the home, however its path changes.

use std::{fs, os::unix::fs::symlink};

use silica::{
    ErrorCode,
    commands::{Ask, Backup, Fate, Fork, Restore, Undo},
};
use silica_tests::*;

use super::write;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Rename,
    /// The old path becomes a link to the new one.
    Link,
    /// The home is renamed before any version that notes its path has opened it.
    RenameUnnoted,
    Restore,
    Fork,
    /// A fork is renamed before its first start.
    ForkAndRename,
}

async fn relocate(rig: &mut Rig, way: Way) {
    let (old, new, backup) = (rig.home.clone(), rig.files.join("new home"), rig.files.join("backup"));
    match way {
        Way::Restore => {
            let mut request = Backup::new(&backup);
            request.secrets = true;
            rig.engine().run(request).await.unwrap();
            rig.engine().run(Restore::new(&backup, &new)).await.unwrap();
        }
        Way::Fork => drop(rig.engine().run(Fork::new(&new, rig.core().log.head())).await.unwrap()),
        Way::ForkAndRename => {
            drop(rig.engine().run(Fork::new(&backup, rig.core().log.head())).await.unwrap())
        }
        _ => {}
    }
    rig.stop().await;
    match way {
        Way::Rename | Way::Link | Way::RenameUnnoted => fs::rename(&old, &new).unwrap(),
        Way::ForkAndRename => fs::rename(&backup, &new).unwrap(),
        _ => {}
    }
    match way {
        Way::Link => symlink(&new, &old).unwrap(),
        Way::RenameUnnoted => fs::remove_file(new.join("location")).unwrap(),
        _ => {}
    }
    rig.home = if way == Way::Link { old } else { new.clone() };
    rig.start().await;
    rig.home = new;
}

#[test]
fn what_names_a_path_in_the_home_follows_it() {
    for way in [Way::Rename, Way::Link, Way::RenameUnnoted, Way::Restore, Way::Fork, Way::ForkAndRename] {
        Setup::default().run(async |rig| {
            let (ada, _) = (rig.being("Ada").await, rig.being("Bob").await);
            let (own, bobs) = (rig.workspace("Ada"), rig.workspace("Bob"));
            for folder in [own.join("private"), own.join("hidden"), bobs.join("shared")] {
                rig.call("disk", write(folder.join("a.txt"), "Text.")).await;
            }
            let written = rig.events("tool_called").await.pop().unwrap().seq;
            rig.rule("filesystem", own.join("private").display(), "deny").await;
            rig.grant("Ada", "filesystem", bobs.join("shared").display()).await;
            let code =
                format!("(it) => it.resource.startsWith({:?}) ? 'denied' : it.default", own.join("hidden"));
            rig.call("permission", json!({"action": "set_callback", "being_id": ada, "code": code})).await;
            let mut ask = Ask::new("curator", "Look around.");
            (ask.conversation, ask.dir) = (Some("work".to_owned()), Some(bobs.join("shared")));
            rig.engine().run(ask.clone()).await.unwrap();

            relocate(rig, way).await;
            rig.restart().await;
            let read = async |path| {
                let read = rig.call_as("Ada", "disk", json!({"action": "read", "path": path})).await;
                read.map(drop).map_err(|error| error.code)
            };
            let shared = rig.workspace("Bob").join("shared/a.txt");
            assert_eq!(read(shared.clone()).await, Ok(()), "{way:?}");
            for denied in ["private/a.txt", "hidden/a.txt"] {
                assert_eq!(read(denied.into()).await, Err(ErrorCode::Denied), "{denied} after {way:?}");
            }
            if way != Way::Link {
                assert_eq!(read(bobs.join("shared/a.txt")).await, Err(ErrorCode::Denied), "{way:?}");
            }
            ask.dir = None;
            rig.engine().run(ask).await.unwrap();
            let message = rig.events("message_received").await.pop().unwrap();
            assert_eq!(message.data["surroundings"]["dir"], json!(shared.parent()), "{way:?}");
            assert_eq!(rig.engine().run(Undo::new(written)).await.unwrap().items[0].fate, Fate::Reversed);
            let original_stays = matches!(way, Way::Restore | Way::Fork | Way::ForkAndRename);
            assert_eq!(
                (shared.exists(), bobs.join("shared/a.txt").exists()),
                (false, original_stays),
                "{way:?}"
            );
        });
    }
}

#[test]
fn a_projects_folder_in_the_home_follows_it() {
    for way in [Way::Rename, Way::Fork] {
        Setup::default().run(async |rig| {
            rig.being("Ada").await;
            let folder = rig.workspace("curator").join("app");
            rig.call("disk", write(folder.join("a.txt"), "Text.")).await;
            let create = json!({"action": "create", "name": "P", "folder": folder, "members": ["Ada"]});
            rig.call("project", create).await;
            rig.idle().await;
            relocate(rig, way).await;
            for (folder, is_open) in [(rig.workspace("curator").join("app"), true), (folder, false)] {
                let read = json!({"action": "read", "path": folder.join("a.txt")});
                let read = rig.call_as("Ada", "disk", read).await.map(drop).map_err(|error| error.code);
                assert_eq!(read, if is_open { Ok(()) } else { Err(ErrorCode::Denied) }, "{way:?}");
            }
        });
    }
}

#[test]
fn a_callback_that_cannot_be_opened_denies_until_it_is_removed() {
    Setup::default().run(async |rig| {
        let ada = rig.being("Ada").await;
        std::fs::write(rig.files.join("a.txt"), "Text.").unwrap();
        rig.rule("filesystem", rig.files.join("a.txt").display(), "allow").await;
        rig.call("permission", json!({"action": "set_callback", "being_id": ada, "code": "() => 'denied'"}))
            .await;
        let (backup, restored) = (rig.files.join("backup"), rig.files.join("restored"));
        rig.engine().run(Backup::new(&backup)).await.unwrap();
        rig.engine().run(Restore::new(&backup, &restored)).await.unwrap();
        std::fs::remove_file(restored.join("code.key")).unwrap();
        rig.stop().await;
        rig.home = restored;
        rig.start().await;
        let read = json!({"action": "read", "path": rig.files.join("a.txt")});
        assert_eq!(rig.call_as("Ada", "disk", read.clone()).await.unwrap_err().code, ErrorCode::Denied);
        rig.call("silicon_manager", json!({"action": "reset", "being_id": ada})).await;
        rig.call_as("Ada", "disk", read).await.unwrap();
    });
}
