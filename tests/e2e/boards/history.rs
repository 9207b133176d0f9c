//! Undoing one's own changes, and restoring an earlier state.

use silica::commands::UndoBoardChange;

use super::*;

/// The board without the times of its changes.
async fn state(rig: &Rig) -> String {
    let file = export(rig, "B", BoardFormat::Json).await;
    Vec::from_iter(file.lines().filter(|line| !line.contains("updatedAt") && !line.contains("exportedAt")))
        .join("\n")
}

fn changes() -> [(&'static str, Value); 13] {
    [
        ("set_label", json!({"cardId": "a", "label": "x", "color": "red"})),
        ("update_card", json!({"cardId": "a", "due": "2031-03-01"})),
        ("check_item", json!({"cardId": "a", "item": "one", "add": true})),
        ("add_comment", json!({"cardId": "b", "text": "hm"})),
        ("copy_card", json!({"cardId": "a", "heading": "c"})),
        ("archive_card", json!({"cardId": "b"})),
        ("archive_card", json!({"cardId": "b", "restore": true})),
        ("add_column", json!({"name": "New"})),
        ("move_card", json!({"cardId": "a", "toColumn": "New"})),
        ("update_column", json!({"columnName": "Done", "newName": "Over", "position": 0})),
        ("delete_column", json!({"columnName": "To Do", "moveCardsTo": "Over"})),
        ("delete_card", json!({"cardId": "b"})),
        ("update_board", json!({"description": "Other"})),
    ]
}

#[test]
fn each_of_the_users_changes_is_undone_in_turn_and_a_beings_is_not() {
    Setup::default().run(async |rig| {
        open(rig, &["a", "b"]).await;
        let mut states = Vec::new();
        for (tool, arguments) in changes() {
            states.push((tool, state(rig).await));
            rig.call(tool, arguments).await;
        }
        while let Some((tool, before)) = states.pop() {
            rig.engine().run(UndoBoardChange::new("B")).await.unwrap();
            assert_eq!(state(rig).await, before, "{tool}");
        }
        rig.call_as("curator", "update_card", json!({"cardId": "b", "content": "Theirs"})).await.unwrap();
        let refused = rig.engine().run(UndoBoardChange::new("B")).await.unwrap_err();
        assert!(refused.message.contains("\"b\": it has been changed since"), "{refused}");
        assert_eq!(card(rig, "B", "b").await["content"], "Theirs");
    });
}

#[test]
fn a_board_or_a_card_is_restored_and_newer_cards_go_to_the_archive() {
    Setup::default().run(async |rig| {
        open(rig, &["a", "b"]).await;
        let (at, mut before) = (rig.core().log.head(), shown(rig, "B").await);
        for (tool, arguments) in changes() {
            rig.call(tool, arguments).await;
        }
        let changed = state(rig).await;
        let restored = rig.call("restore_board", json!({"at": at})).await;
        assert_eq!(restored["note"], "One newer card went to the archive.");
        let mut after = shown(rig, "B").await;
        assert_eq!(texts(&after["archivedCards"], "heading"), ["c"]);
        (before["archivedCards"], before["updatedAt"]) = (after["archivedCards"].clone(), Value::Null);
        after["updatedAt"].take();
        assert_eq!(after, before);

        rig.engine().run(UndoBoardChange::new("B")).await.unwrap();
        assert_eq!(state(rig).await, changed);
        rig.call("restore_board", json!({"at": at, "cardId": "b"})).await;
        assert_eq!(layout_of(rig, "B").await, "To Do: b | Over: c | In Progress: | New: a");
    });
}
