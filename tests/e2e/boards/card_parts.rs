//! Due dates, labels, checklists, comments, copies and the archive.

use silica::ErrorCode::{Conflict, InvalidArguments, NotFound};

use super::*;

async fn on_quiz(rig: &Rig, tool: &str, mut arguments: Value) -> Value {
    arguments["cardId"] = "Quiz".into();
    rig.call(tool, arguments).await
}

async fn found(rig: &Rig, filter: Value) -> Vec<String> {
    texts(&rig.call("read_board", filter).await["items"], "heading")
}

#[test]
fn a_due_date_is_read_and_shown_in_the_users_zone() {
    Setup::default().setting("time_zone", "Pacific/Auckland").run(async |rig| {
        rig.clock.set(serde_json::from_value(json!("2031-03-01T12:00:00Z")).unwrap());
        open(rig, &["Quiz", "Other"]).await;
        // In Auckland it is one o'clock on Sunday, 2 March.
        for (said, stored, at, state) in [
            ("2031-03-01", "2031-03-01", "2031-03-01", "overdue"),
            ("today", "2031-03-02", "2031-03-02", "soon"),
            ("Friday", "2031-03-07", "2031-03-07", "soon"),
            ("2031-05-01 09:00", "2031-04-30T21:00:00.000Z", "2031-05-01T09:00:00+12:00", "later"),
            (
                "2031-03-03 09:00 Europe/Berlin",
                "2031-03-03T08:00:00.000Z",
                "2031-03-03T21:00:00+13:00",
                "soon",
            ),
        ] {
            on_quiz(rig, "update_card", json!({"due": said})).await;
            let quiz = card(rig, "B", "Quiz").await;
            assert_eq!(
                json!([quiz["dueAt"], quiz["due"]]),
                json!([stored, {"at": at, "state": state}]),
                "{said}"
            );
            assert_eq!(found(rig, json!({"due": state})).await, ["Quiz"]);
        }
        on_quiz(rig, "update_card", json!({"dueComplete": true})).await;
        assert_eq!(found(rig, json!({"due": "done"})).await, ["Quiz"]);
        refused(rig, "update_card", json!({"cardId": "Quiz", "due": "2031-02-30"}), InvalidArguments, "")
            .await;
        on_quiz(rig, "update_card", json!({"due": "none"})).await;
        refused(rig, "update_card", json!({"cardId": "Quiz", "dueComplete": true}), Conflict, "no due date")
            .await;
    });
}

#[test]
fn a_checklist_is_ticked_by_its_text_and_nothing_else_changes() {
    Setup::default().run(async |rig| {
        open(rig, &["Quiz"]).await;
        let content = "```\r\n- [ ] Übung\r\n```\r\n- [ ] Übung\r\n+++\r\n1. [X] Film\r\n   - [ ] Übung\r\n\r\nEnd";
        on_quiz(rig, "update_card", json!({"content": content})).await;
        let item = |item: &str| json!({"cardId": "Quiz", "item": item});
        refused(rig, "check_item", item("übung"), ErrorCode::Ambiguous, "give the number").await;
        refused(rig, "check_item", item("End"), NotFound, "Übung, Film, Übung").await;
        on_quiz(rig, "check_item", json!({"item": "Übung", "number": 3})).await;
        on_quiz(rig, "check_item", json!({"item": "film", "number": 1, "checked": false})).await;
        on_quiz(rig, "check_item", json!({"item": "Plakat", "add": true})).await;
        let expected =
            "```\r\n- [ ] Übung\r\n```\r\n- [ ] Übung\r\n+++\r\n1. [ ] Film\r\n   - [x] Übung\n- [ ] Plakat\n\r\nEnd";
        assert_eq!(card(rig, "B", "Quiz").await["content"], expected);
    });
}

#[test]
fn a_comment_is_edited_only_by_its_author_and_a_stale_edit_of_a_card_is_refused() {
    Setup::default().run(async |rig| {
        open(rig, &["Quiz"]).await;
        rig.being("ada").await;
        rig.call("project", json!({"action": "assign", "project_id": "B", "being_id": "ada"})).await;
        let as_ada = async |tool: &str, mut arguments: Value| {
            (arguments["project_id"], arguments["cardId"]) = ("B".into(), "Quiz".into());
            rig.call_as("ada", tool, arguments).await
        };
        on_quiz(rig, "add_comment", json!({"text": "Mien"})).await;
        as_ada("add_comment", json!({"text": "Hers"})).await.unwrap();
        let read = on_quiz(rig, "read_board", json!({})).await;
        let (mine, hers) = (&read["comments"][0]["id"], &read["comments"][1]["id"]);
        assert_eq!(
            as_ada("delete_comment", json!({"commentId": mine})).await.unwrap_err().code,
            ErrorCode::Denied
        );
        let forged = json!({"cardId": "Quiz", "commentId": hers, "text": "x"});
        refused(rig, "update_comment", forged, ErrorCode::Denied, "who wrote").await;
        on_quiz(rig, "update_comment", json!({"commentId": mine, "text": "Mine"})).await;
        on_quiz(rig, "delete_comment", json!({"commentId": hers})).await;
        let comments = card(rig, "B", "Quiz").await["comments"].take();
        assert!(texts(&comments, "text") == ["Mine"] && comments[0]["editedAt"].is_string(), "{comments}");

        on_quiz(rig, "update_card", json!({"content": "First", "version": read["version"]})).await;
        let stale = json!({"cardId": "Quiz", "content": "Second", "version": read["version"]});
        refused(rig, "update_card", stale, Conflict, "changed meanwhile").await;
    });
}

#[test]
fn labels_copies_and_the_archive_survive_a_restart_and_a_round_trip() {
    Setup::default().run(async |rig| {
        open(rig, &["Quiz", "Last"]).await;
        on_quiz(rig, "set_label", json!({"label": "Gruppe", "color": "green"})).await;
        let labels = rig.call("set_label", json!({"label": "gruppe", "cardId": "Last"})).await;
        assert_eq!(labels["items"], json!([{"name": "Gruppe", "color": "green"}]));
        on_quiz(rig, "update_card", json!({"due": "2031-03-01"})).await;
        on_quiz(rig, "add_comment", json!({"text": "Only here"})).await;
        on_quiz(rig, "copy_card", json!({"heading": "Copy"})).await;
        let copy = card(rig, "B", "Copy").await;
        assert_eq!(
            json!([copy["content"], copy["labels"], copy["dueAt"], copy["comments"]]),
            json!(["About Quiz.", ["Gruppe"], "2031-03-01", []])
        );
        on_quiz(rig, "move_card", json!({"toColumn": "To Do", "after": "Copy"})).await;
        assert_eq!(found(rig, json!({"label": "GRUPPE"})).await, ["Copy", "Quiz", "Last"]);
        on_quiz(rig, "move_card", json!({"toColumn": "Done"})).await;
        on_quiz(rig, "archive_card", json!({})).await;
        refused(rig, "update_card", json!({"cardId": "Quiz", "heading": "x"}), NotFound, "is archived").await;
        assert_eq!(found(rig, json!({"archived": true})).await, ["Quiz"]);

        rig.restart().await;
        rig.call("update_board", json!({"name": "Größe: 分数 / 2"})).await;
        let file = rig.engine().run(ExportBoard::new("B", BoardFormat::Json)).await.unwrap();
        assert_eq!(file.file_name, "Größe-分数-2.json");
        let name = import(rig, &file.text).await.unwrap().remove(0);
        let board = |text: &str| serde_json::from_str::<Value>(text).unwrap()["board"].take();
        assert_eq!(board(&export(rig, &name, BoardFormat::Json).await), board(&file.text));
        on_quiz(rig, "archive_card", json!({"restore": true})).await;
        assert_eq!(layout_of(rig, &name).await, "To Do: Copy, Last | In Progress: | Done: Quiz");
        on_quiz(rig, "delete_card", json!({"project_id": "B"})).await;
        assert_eq!(shown(rig, "B").await["archivedCards"], Value::Null);
    });
}
