//! Keeping a board's cards and its project's tasks in step.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::*;

async fn task(rig: &Rig, action: &str, mut more: Value) -> Value {
    (more["action"], more["project_id"]) = (action.into(), "B".into());
    rig.call("project_task", more).await
}

#[test]
fn a_task_is_a_card_that_moves_with_it_whatever_the_columns_are_called() {
    Setup::default().run(async |rig| {
        open(rig, &[]).await;
        rig.call("update_column", json!({"columnName": "In Progress", "newName": "Läuft"})).await;
        task(rig, "create", json!({"title": "t", "description": "Do it."})).await;
        for (action, more, expected) in [
            ("update", json!({"title": "T"}), "To Do: T | Läuft: | Done:"),
            ("start", json!({}), "To Do: | Läuft: T | Done:"),
            ("fail", json!({"reason": "no ink"}), "To Do: T | Läuft: | Done:"),
            ("start", json!({}), "To Do: | Läuft: T | Done:"),
            ("complete", json!({"result": "Printed."}), "To Do: | Läuft: | Done: T"),
        ] {
            let mut more = more;
            more["task_id"] = "t".into();
            task(rig, action, more).await;
            assert_eq!(layout_of(rig, "B").await, expected, "{action}");
        }
        let shown = card(rig, "B", "T").await;
        assert_eq!(shown["content"], "Do it.");
        assert_eq!(texts(&shown["comments"], "text"), ["Failed: no ink", "Printed."]);

        task(rig, "create", json!({"title": "kept"})).await;
        rig.call("add_comment", json!({"cardId": "kept", "text": "Mine."})).await;
        task(rig, "cancel", json!({"task_id": "kept"})).await;
        for name in ["T", "kept"] {
            task(rig, "delete", json!({"task_id": name})).await;
        }
        assert_eq!(layout_of(rig, "B").await, "To Do: | Läuft: | Done: | Cancelled: kept");
    });
}

#[test]
fn a_board_gets_the_columns_that_its_tasks_need_in_their_order() {
    Setup::default().run(async |rig| {
        rig.call("populate_board", json!({"title": "B", "columns": [{"name": "Ideen"}, {"name": "Fertig"}]}))
            .await;
        task(rig, "create", json!({"title": "t"})).await;
        rig.call("move_card", json!({"cardId": "t", "toColumn": "Ideen"})).await;
        task(rig, "start", json!({"task_id": "t"})).await;
        assert_eq!(layout_of(rig, "B").await, "Ideen: | To Do: | In Progress: t | Fertig:");
    });
}

#[test]
fn what_is_done_to_a_card_is_done_to_its_task() {
    Setup::default().run(async |rig| {
        open(rig, &[]).await;
        for title in ["a", "b"] {
            task(rig, "create", json!({"title": title})).await;
        }
        rig.call("update_card", json!({"cardId": "a", "heading": "Aa", "content": "More."})).await;
        rig.call("move_card", json!({"cardId": "Aa", "toColumn": "Done"})).await;
        rig.call("delete_card", json!({"cardId": "b"})).await;
        let (a, b) = (
            task(rig, "get", json!({"task_id": "Aa"})).await,
            task(rig, "get", json!({"task_id": "b"})).await,
        );
        assert_eq!([&a["status"], &a["description"], &b["status"]], ["completed", "More.", "cancelled"]);
        assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: Aa");
    });
}

#[test]
fn an_assignee_starts_on_a_card_and_the_outcome_is_a_comment() {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    Setup::new(move |_| say("Done. Five questions.").after(&held)).run(async |rig| {
        open(rig, &["Quiz"]).await;
        rig.being("ada").await;
        rig.call("add_comment", json!({"cardId": "Quiz", "text": "For year 8."})).await;
        rig.call("update_card", json!({"cardId": "Quiz", "assignee": "Ada"})).await;
        rig.model.asked(1).await;
        let seen = rig.model.last();
        assert!(
            seen.system().contains("You are ada")
                && seen.mentions("About Quiz.")
                && seen.mentions("For year 8.")
        );
        assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: Quiz | Done:");
        gate.add_permits(9);
        rig.idle().await;
        assert_eq!(layout_of(rig, "B").await, "To Do: | In Progress: | Done: Quiz");
        let quiz = card(rig, "B", "Quiz").await;
        let outcome = &quiz["comments"][1];
        assert_eq!(
            [&outcome["text"], &outcome["authorName"], &quiz["task"]["status"]],
            ["Done. Five questions.", "ada", "completed"]
        );
        assert_eq!(rig.model.seen().len(), 1);
        assert!(rig.events("notice_posted").await[0].data.to_string().contains("Five questions."));
    });
}

fn asks_until_answered(seen: &Seen) -> Say {
    match seen.opening().contains("The answer: Blue.") {
        true => say("Done. Painted blue."),
        false => call("ask_clarification", json!({"question": "Which colour?"})),
    }
}

#[test]
fn a_task_waits_through_a_restart_for_the_comment_that_answers_its_question() {
    Setup::new(asks_until_answered).run(async |rig| {
        open(rig, &["Paint"]).await;
        rig.call("update_card", json!({"cardId": "Paint", "assignee": "curator"})).await;
        rig.idle().await;
        rig.restart().await;
        task(rig, "create", json!({"title": "Other"})).await;
        rig.idle().await;
        let waiting = card(rig, "B", "Paint").await["task"].clone();
        assert_eq!((&waiting["waits_for_answer"], rig.model.seen().len()), (&json!(true), 1));
        assert!(rig.events("notice_posted").await[0].data.to_string().contains("Which colour?"));
        rig.call("add_comment", json!({"cardId": waiting["id"], "text": "Blue."})).await;
        rig.idle().await;
        assert_eq!(
            texts(&card(rig, "B", "Paint").await["comments"], "text"),
            ["Which colour?", "Blue.", "Done. Painted blue."]
        );
    });
}

#[test]
fn a_beings_own_task_gets_its_answer_through_the_conversation() {
    let script = |seen: &Seen| match seen.opening().contains("you asked: Which colour?") {
        true => {
            steps([call("task", json!({"action": "answer", "task_id": "Paint", "answer": "Blue."}))])(seen)
        }
        false => asks_until_answered(seen),
    };
    Setup::new(script).run(async |rig| {
        rig.call("task", json!({"action": "create", "title": "Paint"})).await;
        rig.idle().await;
        rig.ask("curator", "Blue, please.").await;
        rig.idle().await;
        assert_eq!(
            rig.call("task", json!({"action": "get", "task_id": "Paint"})).await["result"],
            "Done. Painted blue."
        );
    });
}

#[test]
fn a_card_stays_in_its_lesson_and_only_its_being_or_a_stop_ends_its_work() {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    Setup::new(move |_| say("Done. Five questions.").after(&held)).run(async |rig| {
        let cards = json!([{"heading": "Quiz"}, {"heading": "Film"}]);
        let lessons = json!([{"name": "Lesson 1", "cards": cards}, {"name": "Lesson 2"}]);
        rig.call("populate_board", json!({"title": "B", "columns": lessons})).await;
        rig.call("update_card", json!({"cardId": "Film", "assignee": "curator"})).await;
        rig.model.asked(1).await;
        rig.call("update_card", json!({"cardId": "Film", "assignee": "none"})).await;
        rig.idle().await;
        assert_eq!(layout_of(rig, "B").await, "Lesson 1: Quiz, Film | Lesson 2:");

        rig.call("update_card", json!({"cardId": "Quiz", "assignee": "curator"})).await;
        rig.model.asked(2).await;
        rig.call("add_column", json!({"name": "Done"})).await;
        for column in ["Done", "Lesson 2"] {
            let moved = rig.call("move_card", json!({"cardId": "Quiz", "toColumn": column})).await;
            assert_eq!(moved["task"]["status"], "running");
        }
        gate.add_permits(9);
        rig.idle().await;
        rig.restart().await;
        assert_eq!(layout_of(rig, "B").await, "Lesson 1: Film | Lesson 2: Quiz | Done:");
        assert_eq!(texts(&card(rig, "B", "Quiz").await["comments"], "text"), ["Done. Five questions."]);
    });
}

#[test]
fn lessons_keep_their_cards_also_on_a_board_that_began_with_the_usual_columns() {
    Setup::new(|_| say("Done. Five questions.")).run(async |rig| {
        open(rig, &["Quiz", "Film"]).await;
        rig.call("update_column", json!({"columnName": "To Do", "newName": "1. Stunde"})).await;
        rig.call("update_card", json!({"cardId": "Quiz", "assignee": "curator"})).await;
        rig.idle().await;
        assert_eq!(layout_of(rig, "B").await, "1. Stunde: Quiz, Film | In Progress: | Done:");
        rig.call("update_column", json!({"columnName": "1. Stunde", "newName": "Rome"})).await;
        rig.call("update_column", json!({"columnName": "Done", "newName": "Athens", "dropRole": true})).await;
        rig.call("update_card", json!({"cardId": "Film", "assignee": "curator"})).await;
        rig.idle().await;
        assert_eq!(layout_of(rig, "B").await, "Rome: Quiz, Film | In Progress: | Athens:");
        assert_eq!(card(rig, "B", "Film").await["task"]["status"], "completed");
    });
}
