//! No byte of a destroyed project is left, and a compaction loses nothing however often it is killed.

use std::path::PathBuf;

use silica::commands::{Compact, Replay, Verify};
use silica_events::{Draft, SoulWritten, Stream};
use silica_features::roster::Roster;
use silica_snapshots::Replica;
use silica_tests::*;

use super::write;
use crate::{cli::binary::Binary, forget::files_holding};

const MARK: &str = "xylograph";

/// Writes the marker text into every kind of project data, and loads it into each cache.
async fn fill(rig: &mut Rig) {
    let id = rig.call("project", json!({"action": "create", "name": format!("The {MARK}"), "description": format!("About a {MARK}.")})).await["id"]
        .as_str()
        .unwrap()
        .to_owned();
    // The curator is briefed on a new project, but a task would end that turn, perhaps before its request.
    rig.idle().await;
    let (file, large) = (rig.workspace(&id).join("a.txt"), format!("{MARK} ").repeat(3000));
    for (tool, mut arguments) in [
        ("project", json!({"action": "update", "name": MARK, "description": MARK})),
        ("project_task", json!({"action": "create", "title": MARK})),
        ("project_work_note", json!({"action": "create", "summary": MARK, "content": large})),
        ("project_work_note", json!({"action": "search", "keyword": MARK})),
        ("add_card", json!({"heading": "A card", "columnName": "To Do", "content": MARK})),
        ("database", json!({"action": "create_table", "table": "t", "columns": {"a": "text"}})),
        ("database", json!({"action": "insert", "table": "t", "data": {"a": MARK}})),
        ("database", json!({"action": "query", "table": "t"})),
    ] {
        arguments["project_id"] = id.as_str().into();
        rig.call(tool, arguments).await;
    }
    rig.call("disk", write(&file, MARK)).await;
    rig.call("disk", write(format!("../{id}/a.txt"), &large)).await;
    rig.call("disk", json!({"action": "read", "path": file})).await;
    rig.idle().await;
    let core = rig.core();
    let mut roster = Replica::<Roster>::rebuild(&core.log, Stream::Projects, core.log.head()).unwrap();
    roster.snapshot(core.entities().snapshots()).unwrap();
    let places = files_holding(&rig.home, MARK);
    for place in
        ["log/store", "log/bodies", "cache/snapshots", "cache/search", "cache/databases", "workspaces"]
    {
        assert!(
            places.iter().any(|file| file.starts_with(rig.home.join(place))),
            "nothing in {place}: {places:?}"
        );
    }
}

#[test]
fn no_byte_of_a_destroyed_project_is_left_in_a_running_engines_home() {
    Setup::default().run(async |rig| {
        fill(rig).await;
        rig.call("project", json!({"action": "list"})).await;
        rig.try_call("project_task", json!({"action": "list", "project_id": "Another"})).await.unwrap_err();
        rig.call("project", json!({"action": "destroy", "project_id": MARK})).await;
        let before = rig.engine().run(Verify::default()).await.unwrap();
        assert_eq!(files_holding(&rig.home, MARK), [] as [PathBuf; 0]);
        assert_eq!(rig.engine().run(Compact::default()).await.unwrap().removed, 0);
        assert_eq!(rig.engine().run(Verify::default()).await.unwrap(), before);
        let replayed = rig.engine().run(Replay::default()).await.unwrap();
        assert_eq!((replayed.erased, replayed.erased_requests), (before.erased, 1));
        assert_eq!(rig.ask("curator", "Still there?").await, "done");
    });
}

#[test]
fn nor_if_the_engine_died_the_moment_that_the_project_was_destroyed() {
    Setup::default().run(async |rig| {
        fill(rig).await;
        let destroy = json!({"action": "destroy", "project_id": rig.core().find_project(MARK).unwrap()});
        rig.crash_after(|record| record.is::<silica_events::OwnerErased>());
        let _ = rig.engine().call("project", destroy).await;
        Binary::instead_of(rig).await.stdout(&["status"]).await;
        assert_eq!(files_holding(&rig.home, MARK), [] as [PathBuf; 0]);
    });
}

#[test]
fn a_compaction_that_is_killed_loses_nothing() {
    Setup::default().run(async |rig| {
        let stream = Stream::Being(rig.core().find_being("curator").unwrap().id);
        for number in 0..2000 {
            rig.core()
                .log
                .append_one(Draft::new(stream, SoulWritten { text: format!("Soul {number}") }))
                .unwrap();
        }
        let head = rig.engine().run(Verify::default()).await.unwrap().head_hash;
        let silica = Binary::instead_of(rig).await;
        for signs in [
            &["compacting"][..],
            &["compacting/store/db"],
            &["compacting/checkpoint", "compacted"],
            &["compacted"],
        ] {
            let mut compacting = silica.start(&["compact"]);
            let is_there = || signs.iter().any(|sign| rig.home.join("log").join(sign).exists());
            while !is_there() && compacting.child.try_wait().unwrap().is_none() {
                std::thread::yield_now();
            }
            let _ = compacting.child.kill().await;
            assert_eq!(
                silica.json(&["audit", "verify"]).await[0]["head_hash"],
                json!(head),
                "killed at {signs:?}"
            );
        }
    });
}
