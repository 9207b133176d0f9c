//! The tools that edit a board.

use silica::commands::BoardHistory;

use super::*;

#[test]
fn every_project_has_a_board_on_which_each_argument_has_its_effect() {
    Setup::default().run(async |rig| {
        rig.call("project", json!({"action": "create", "name": "B"})).await;
        assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done:");
        rig.call("add_column", json!({"name": "Später", "color": "Red"})).await;
        rig.call("update_column", json!({"columnName": "SPÄTER", "newName": "Größe", "position": 1})).await;
        for heading in ["a", "b", "c"] {
            let card =
                json!({"heading": heading, "columnName": "GRÖSSE", "content": "text", "labels": ["x"]});
            rig.call("add_card", card).await;
        }
        rig.call("move_card", json!({"cardId": "C", "toColumn": "Größe", "position": 0})).await;
        rig.call(
            "move_card",
            json!({"cardId": "a", "toColumn": "done", "fromColumn": "größe", "position": 9}),
        )
        .await;
        assert_eq!(layout_of(rig, "B").await, "To Do: | Größe: c, b | In Progress: | Done: a");

        let id = card(rig, "B", "b").await["id"].as_str().unwrap().to_owned();
        let links = json!([{"url": "https://example.org/", "title": "Source"}]);
        rig.call("update_card", json!({"cardId": id, "links": links, "image": "https://example.org/i.png"}))
            .await;
        rig.call(
            "update_card",
            json!({"cardId": id.get(..11), "heading": "B2", "content": "", "color": "blue"}),
        )
        .await;
        rig.call("add_comment", json!({"cardId": "b2", "text": "Good."})).await;
        let b = card(rig, "B", "B2").await;
        assert_eq!(
            json!([b["content"], b["labels"], b["links"], b["image"], b["color"], b["comments"][0]["text"]]),
            json!(["text", ["x"], links, "https://example.org/i.png", "blue", "Good."])
        );
        let relabelled =
            rig.call("update_card", json!({"cardId": "b2", "labels": ["y"], "image": "none"})).await;
        assert_eq!(relabelled["removed_labels"], json!(["x"]));
        assert_eq!(card(rig, "B", "B2").await.get("image"), None);

        rig.call("update_board", json!({"name": "Title", "description": "Why", "tags": ["t"]})).await;
        rig.call("update_board", json!({"tags": ["u"]})).await;
        let board = shown(rig, "title").await;
        assert_eq!(
            json!([board["name"], board["description"], board["tags"], board["columns"][1]["color"]]),
            json!(["Title", "Why", ["u"], "red"])
        );
        rig.call("delete_column", json!({"columnName": "Größe", "moveCardsTo": "Done"})).await;
        rig.call("delete_card", json!({"cardId": "c"})).await;
        rig.restart().await;
        assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: a, B2");
    });
}

#[test]
fn a_mistake_changes_nothing_and_is_told_what_would_be_right() {
    use ErrorCode::*;
    Setup::default().setting("limits.cards", 4).run(async |rig| {
        let none = rig.try_call("add_column", json!({"name": "x"})).await.unwrap_err();
        assert!(none.message.contains("`populate_board` makes one"), "{none}");
        open(rig, &["Quiz", "Twin", "twin"]).await;
        let bad_second = json!([{"name": "New", "cards": [{"heading": "fine"}, {"heading": " "}]}]);
        let too_many = json!([{"name": "New", "cards": [{"heading": "4"}, {"heading": "5"}]}]);
        for (tool, arguments, code, words) in [
            ("delete_card", json!({"cardId": "Qui"}), NotFound, "\"Quiz\" in To Do"),
            ("delete_card", json!({"cardId": "TWIN"}), Ambiguous, "\"twin\" in To Do"),
            ("delete_card", json!({"cardId": "card-"}), NotFound, "whole heading"),
            ("add_card", json!({"heading": "x", "columnName": "Todo"}), NotFound, "To Do, In Progress, Done"),
            (
                "move_card",
                json!({"cardId": "Quiz", "toColumn": "Done", "fromColumn": "Done"}),
                Conflict,
                "is in `To Do`",
            ),
            (
                "delete_column",
                json!({"columnName": "To Do"}),
                Conflict,
                "`moveCardsTo`, out of In Progress, Done",
            ),
            (
                "delete_column",
                json!({"columnName": "To Do", "moveCardsTo": "to do"}),
                Conflict,
                "another column",
            ),
            ("add_column", json!({"name": "done"}), Conflict, "already a column `Done`"),
            ("add_column", json!({"name": "x", "color": "mauve"}), InvalidArguments, "slate, red"),
            ("update_card", json!({"cardId": "Quiz"}), InvalidArguments, "nothing to change"),
            (
                "update_card",
                json!({"cardId": "Quiz", "links": [{"url": "javascript:x()"}]}),
                InvalidArguments,
                "no web address",
            ),
            (
                "update_card",
                json!({"cardId": "Quiz", "heading": "x", "assignee": "nobody here"}),
                NotFound,
                "curator",
            ),
            (
                "update_card",
                json!({"cardId": "Quiz", "content": "é".repeat(200_000)}),
                Limit,
                "limits.entry_bytes",
            ),
            (
                "populate_board",
                json!({"title": "T", "columns": bad_second}),
                InvalidArguments,
                "heading can't be empty",
            ),
            ("populate_board", json!({"title": "T", "columns": too_many}), Limit, "limits.cards"),
            (
                "populate_board",
                json!({"title": "T", "columns": bad_second, "newBoard": true}),
                InvalidArguments,
                "heading can't be empty",
            ),
        ] {
            refused(rig, tool, arguments, code, words).await;
        }
        assert_eq!(rig.engine().run(ListBoards::default()).await.unwrap().items.len(), 1);

        rig.being("ada").await;
        let outsider = rig.call_as("ada", "read_board", json!({"project_id": "B"})).await.unwrap_err();
        assert_eq!(outsider.code, Denied);
        rig.call("project", json!({"action": "archive", "project_id": "B"})).await;
        refused(rig, "delete_card", json!({"cardId": "Quiz"}), Conflict, "archived").await;
    });
}

#[test]
fn populating_adds_to_a_board_and_removes_only_empty_columns_when_asked() {
    Setup::default().run(async |rig| {
        open(rig, &["Old"]).await;
        let columns =
            json!([{"name": "done", "cards": [{"heading": "New", "content": "c"}]}, {"name": "Ideas"}]);
        rig.call("populate_board", json!({"title": "T", "columns": columns})).await;
        assert_eq!(layout_of(rig, "B").await, "To Do: Old | In Progress: | Done: New | Ideas:");
        let again = rig
            .call("populate_board", json!({"title": "T", "columns": columns, "removeUnusedColumns": true}))
            .await;
        assert_eq!(again["kept_because_they_have_cards"], json!(["To Do"]));
        assert_eq!(layout_of(rig, "B").await, "To Do: Old | Done: New | Ideas:");
        let other =
            rig.call("populate_board", json!({"title": "B", "columns": columns, "newBoard": true})).await;
        assert_eq!(other["project"], "B (2)");
        assert_eq!(layout_of(rig, "B (2)").await, "done: New | Ideas:");
    });
}

#[test]
fn the_board_is_known_at_every_position() {
    Setup::default().run(async |rig| {
        open(rig, &["a", "b", "c"]).await;
        rig.being("ada").await;
        let mut layouts = Vec::new();
        for (tool, arguments) in [
            ("update_board", json!({"name": "T", "tags": ["t"]})),
            ("add_column", json!({"name": "X"})),
            ("update_column", json!({"columnName": "X", "newName": "Y", "position": 0})),
            ("add_comment", json!({"cardId": "b", "text": "hm"})),
            ("move_card", json!({"cardId": "c", "toColumn": "To Do", "position": 0})),
            ("delete_card", json!({"cardId": "b"})),
            ("delete_column", json!({"columnName": "To Do", "moveCardsTo": "Y"})),
            ("update_card", json!({"cardId": "a", "heading": "A", "assignee": "ada"})),
        ] {
            rig.call(tool, arguments).await;
            rig.idle().await;
            layouts.push((rig.core().log.head(), layout_of(rig, "B").await));
        }
        for (at, expected) in layouts {
            let mut show = ShowBoard::new("B");
            show.at = Some(at);
            assert_eq!(layout(&json!(rig.engine().run(show).await.unwrap().board)), expected);
        }
        let history = rig.engine().run(BoardHistory::new("B")).await.unwrap().items;
        assert_eq!([&history[0].kind, &history.last().unwrap().kind], ["board_opened", "task_completed"]);
    });
}

#[test]
fn a_destroyed_project_takes_its_cards_out_of_the_log() {
    Setup::default().run(async |rig| {
        open(rig, &["Zebra"]).await;
        rig.ask("curator", "Hello.").await;
        assert!(rig.model.last().mentions("Zebra"));
        rig.call("project", json!({"action": "destroy", "project_id": "B"})).await;
        for record in rig.core().log.scan(silica::Seq::START).flatten() {
            assert!(!format!("{:?}", record.event).contains("Zebra"), "{record:?}");
        }
    });
}
