//! Boards and the audit, in a real Chromium.

use silica::commands::{CreateBoard, ShowBoard};
use silica_tests::*;

use super::{
    Served,
    chromium::{ENTER, Tab},
};

const ESCAPE: &str = "\u{e00c}";
const SHIFT_RIGHT: &str = "\u{e008}\u{e014}";
/// The headings on the page, as `a,b|c` for two columns.
const SHOWN: &str = "[...document.querySelectorAll('.column')]\
    .map((column) => [...column.querySelectorAll('.card > h3')].map((it) => it.textContent)).join('|')";

async fn stored(rig: &Rig) -> Value {
    json!(rig.engine().run(ShowBoard::new("Plan")).await.unwrap().board.columns)
}

#[test]
fn cards_are_made_dragged_keyed_edited_and_seen_as_they_were() {
    Setup::default().run(async |rig| {
        rig.engine().run(CreateBoard::new("Plan")).await.unwrap();
        let site = Served::of(rig).await;
        let tab = Tab::open(&site).await;
        let shows = async |headings: &str| tab.until(&format!("{SHOWN} === '{headings}'")).await;
        tab.go("/boards/Plan").await;
        tab.types(".adding input", &format!("Quiz{ENTER}")).await;
        shows("Quiz||").await;
        rig.model.script(steps([call("add_card", json!({"heading": "Poll", "columnName": "To Do"}))]));
        tab.types("#message", &format!("Add a poll.{ENTER}")).await;
        shows("Quiz,Poll||").await;
        tab.sees(".turn footer", "Undo").await;

        let (poll, done) = (tab.sees(".card", "Poll").await, tab.sees(".column", "Done").await);
        let to = |origin| json!({"type": "pointerMove", "origin": origin, "x": 0, "y": 0});
        let press = |action| json!({"type": action, "button": 0});
        let drag = [to(&poll), press("pointerDown"), to(&done), press("pointerUp")];
        tab.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": drag}]})).await;
        tab.sees("#announcement", "Moved to Done").await;
        tab.types(".card h3 a", SHIFT_RIGHT).await;
        tab.sees("#announcement", "Moved to In Progress").await;
        shows("|Quiz|Poll").await;
        let columns = stored(rig).await;
        assert_eq!(
            [&columns[1]["cards"][0]["heading"], &columns[2]["cards"][0]["heading"]],
            ["Quiz", "Poll"]
        );

        tab.types(".card h3 a", ENTER).await;
        tab.until("document.activeElement.matches('.detail')").await;
        tab.types(".detail", ESCAPE).await;
        tab.until("!document.querySelector('.detail') && document.activeElement.textContent === 'Quiz'")
            .await;
        tab.click(".card h3 a", "Quiz").await;
        tab.types("#comment input", &format!("Too easy{ENTER}")).await;
        tab.sees("#comments", "Too easy").await;
        tab.click("summary", "Edit, move").await;
        tab.types("[name=content]", "Six *hard* questions").await;
        tab.click("button", "Save the card").await;
        tab.sees(".card em", "hard").await;
        rig.model.script(|_| say("Done. Noted."));
        tab.types("#message", &format!("Improve this card.{ENTER}")).await;
        tab.sees(".prose", "Noted.").await;
        let message = rig.events("message_received").await.pop().unwrap();
        assert_eq!(message.data["surroundings"]["card"], columns[1]["cards"][0]["id"]);
        tab.types("[name=assignee]", "curator").await;
        tab.click("button", "Assign").await;
        tab.sees(".card .badge", "curator: completed").await;

        tab.click("a", "History").await;
        tab.types("#slider", "\u{e011}").await;
        shows("||").await;
        tab.types("#slider", "\u{e014}").await;
        shows("Quiz||").await;
        tab.close().await;
    });
}

#[test]
fn a_turn_is_undone_and_a_rule_is_tried_before_it_is_saved() {
    let write = call("disk", json!({"action": "write", "path": "a.txt", "content": "draft"}));
    Setup::new(steps([write])).run(async |rig| {
        rig.being("Ada").await;
        let site = Served::of(rig).await;
        let tab = Tab::open(&site).await;
        tab.go("/audit?kind=permission_decided").await;
        rig.ask("Ada", "Write a draft.").await;
        tab.click(".events a", "a.txt").await;
        tab.sees(".chain", "Write a draft.").await;

        tab.go("/permissions").await;
        tab.types("[name=acl_result]", "deny").await;
        tab.types("[name=resource_prefix]", &format!("{}{ENTER}", rig.workspace("Ada").display())).await;
        tab.sees("#trial li", "allow → deny").await;
        assert!(rig.events("rule_added").await.is_empty());
        tab.click("button", "Save the rule").await;
        tab.click("#rules li a", "Remove").await;
        tab.click("button", "Remove the rule").await;
        tab.sees("#rules", "No rules yet").await;
        assert_eq!(rig.events("rule_added,rule_removed").await.len(), 2);

        tab.go("/chat/Ada").await;
        tab.click("footer a", "Undo").await;
        tab.sees("#reversed", "a.txt").await;
        assert!(rig.workspace("Ada").join("a.txt").exists());
        tab.click("button", "Take back").await;
        tab.sees("#unchanged", "a.txt").await;
        assert!(!rig.workspace("Ada").join("a.txt").exists());
        tab.close().await;
    });
}
