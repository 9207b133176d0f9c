//! Small edits of a large file keep only what differs, and can still be undone and forgotten.

use std::fs;

use silica::{
    Seq,
    commands::{Fate, Forget, Undo},
};
use silica_tests::*;

use super::noise;
use crate::forget::files_holding;

/// Adds an entry above the journal's last line, and returns the call.
async fn add(rig: &Rig, entry: &str) -> Seq {
    let edit = json!({"action": "replace_text", "path": "journal", "old_text": "END", "new_text": format!("{entry}\nEND")});
    rig.call("disk", edit).await;
    rig.events("tool_called").await.last().unwrap().seq
}

async fn undo(rig: &Rig, call: Seq) -> Fate {
    rig.engine().run(Undo::new(call)).await.unwrap().items[0].fate
}

#[test]
fn a_journal_is_kept_once_across_restarts_and_each_edit_is_undone_exactly() {
    Setup::default().run(async |rig| {
        let (file, mut edits) = (rig.workspace("curator").join("journal"), Vec::new());
        fs::create_dir_all(rig.workspace("curator")).unwrap();
        fs::write(&file, noise(1, 50_000) + "\nEND").unwrap();
        for number in 0..20 {
            if number == 10 {
                rig.restart().await;
                fs::write(&file, fs::read_to_string(&file).unwrap().replace("Entry 7", "By hand")).unwrap();
            }
            edits.push((fs::read(&file).unwrap(), add(rig, &format!("Entry {number}")).await));
        }
        let stored = rig.events("bytes_stored,difference_stored").await;
        let bytes: u64 = stored.iter().map(|event| event.data["bytes"].as_u64().unwrap()).sum();
        assert!(stored.len() == 20 && bytes < 60_000, "{bytes}");
        for (before, call) in edits.split_off(10).into_iter().rev() {
            assert_eq!(undo(rig, call).await, Fate::Reversed);
            assert!(fs::read(&file).unwrap() == before);
        }

        // No edit has the whole word, but the file's next copy does.
        add(rig, "xylo-graph42").await;
        let join = json!({"action": "replace_text", "path": "journal", "old_text": "o-g", "new_text": "o7g"});
        rig.call("disk", join).await;
        add(rig, &noise(2, 640)).await;
        let last = add(rig, "Entry 30").await;
        rig.engine().run(Forget::text("xylo7graph42")).await.unwrap();
        assert!(files_holding(&rig.home.join("log"), "xylo7graph42").is_empty());
        assert_ne!(undo(rig, last).await, Fate::Reversed);
        let (before, call) = (fs::read(&file).unwrap(), add(rig, "Entry 31").await);
        assert_eq!(undo(rig, call).await, Fate::Reversed);
        assert!(fs::read(&file).unwrap() == before);
    });
}
