//! Boards and the audit, in a real Chromium.

use base64::{Engine, engine::general_purpose::STANDARD};
use silica::commands::ImportBoard;
use silica_tests::*;

use super::{
    Served, assert_has,
    chromium::{ENTER, Tab, at_both_latencies},
};
use crate::boards::{card, layout_of, relay::Relay, shown};

at_both_latencies!(
    a_board_is_shaped_searched_and_set_back,
    cards_are_filtered_and_dragged,
    a_card_is_worked_on_in_its_view,
    a_board_is_shared
);

const ESCAPE: &str = "\u{e00c}";
const SHIFT_RIGHT: &str = "\u{e008}\u{e014}\u{e000}";
const CONTROL_P: &str = "\u{e009}p\u{e000}";
const CONTROL_Z: &str = "\u{e009}z\u{e000}";
/// A picture of one pixel.
const GIF: &str = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";

/// Imports the board `B`, and opens the console on a laptop's screen.
async fn start(rig: &Rig, columns: Value, latency_ms: u64) -> (Served, Tab) {
    rig.engine().run(ImportBoard::new(json!({"name": "B", "columns": columns}).to_string())).await.unwrap();
    let site = Served::of(rig).await;
    let tab = Tab::with_latency(&site, latency_ms).await;
    resize(&tab, 1280, 800).await;
    (site, tab)
}

async fn resize(tab: &Tab, width: u32, height: u32) {
    let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
    tab.cdp("Emulation.setDeviceMetricsOverride", screen).await;
}

/// Whether an element is on the screen, and nothing covers it.
fn in_sight(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].slice(-1).some((it) => {{ const box = it.getBoundingClientRect(); \
        return it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)); }})",
        json!(selector)
    )
}

async fn pointer(tab: &Tab, actions: Value) {
    tab.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]})).await;
}

fn over(element: Value) -> Value {
    json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0})
}

fn button(action: &str) -> Value {
    json!({"type": action, "button": 0})
}

fn a_board_is_shaped_searched_and_set_back(latency_ms: u64) {
    Setup::default().run(async |rig| {
        let long = Value::from_iter((0..70).map(|number| json!({"heading": format!("Old {number}")})));
        let mut columns = vec![json!({"name": "To Do", "cards": long})];
        let quiz = json!([{"heading": "Quiz", "labels": ["Group"]}]);
        columns.extend([json!({"name": "In Progress", "cards": quiz}), json!({"name": "Done"})]);
        columns.extend(["A", "B", "C"].map(|name| json!({"name": name})));
        let (site, tab) = start(rig, json!(columns), latency_ms).await;
        let names = async || {
            let columns = shown(rig, "B").await["columns"].take();
            Value::from_iter(columns.as_array().unwrap().iter().map(|column| column["name"].clone()))
        };
        let write = json!({"action": "write", "path": rig.files.join("a.txt"), "content": "text"});
        rig.model.script(steps([call("disk", write)]));
        rig.call("update_card", json!({"cardId": "Quiz", "assignee": "curator"})).await;
        tab.go("/boards/B").await;

        // A card whose being waits for an answer says so, and passes through Done with its work intact.
        tab.sees(".card .badge", "curator: waits for your answer").await;
        tab.types(".card:has(.label) h3 a", &SHIFT_RIGHT.repeat(2)).await;
        tab.sees("#announcement", "Moved to A").await;
        assert_eq!(card(rig, "B", "Quiz").await["task"]["status"], "running");

        tab.click("h1", "B").await;
        tab.keys(&format!("Größe{ENTER}")).await;
        tab.click(".column h2", "To Do").await;
        tab.keys("Ideas").await;
        tab.types(".column .adding input", &format!("Newest{ENTER}")).await;
        tab.sees(".card", "Newest").await;
        assert_eq!(tab.eval(&in_sight(".column:first-child .card")).await, true);
        tab.sees(".gap", "Show 6 more").await;
        tab.sees(".column h2", "Ideas").await;
        tab.sees("h1", "Größe").await;
        tab.settled().await;
        let file = site.send("GET /boards/B/export/csv", "").await;
        assert_eq!(
            file.header("content-disposition"),
            Some("attachment; filename*=UTF-8''Gr%C3%B6%C3%9Fe.csv")
        );

        // The board scrolls for as long as a column is held at its edge.
        let (head, board) = (tab.sees(".head", "Ideas").await, tab.sees("#columns", "").await);
        let edge = tab.eval("Math.floor(document.getElementById('columns').clientWidth / 2) - 5").await;
        let at_edge = json!({"type": "pointerMove", "origin": board, "x": edge, "y": 0});
        pointer(&tab, json!([over(head), button("pointerDown"), at_edge])).await;
        tab.sees("#columns > .column:last-of-type", "Ideas").await;
        pointer(&tab, json!([button("pointerUp")])).await;
        tab.sees("#announcement", "Moved to place 6").await;
        assert_eq!(names().await, json!(["In Progress", "Done", "A", "B", "C", "Ideas"]));

        tab.types("#find", "OLD 53").await;
        tab.sees("#found", "1 card found").await;
        assert_eq!(tab.visible(".card h3").await, json!(["Old 53"]));
        tab.until("!document.querySelector('#undo[aria-disabled]')").await;
        tab.types(".card h3 a", CONTROL_Z).await;
        tab.sees("#toasts", "undone").await;
        assert_eq!(names().await[0], "Ideas");

        // A name that is left as it was is no mistake.
        tab.go("/boards/B").await;
        tab.click(".column h2", "Done").await;
        tab.keys(ENTER).await;
        tab.settled().await;
        assert_eq!(tab.visible(".problem, #toasts .bad").await, json!([]));

        tab.go("/boards/B?step=1").await;
        tab.click("button", "Restore this version").await;
        tab.sees("#toasts", "One newer card went to the archive.").await;
        assert_eq!(names().await, json!(["To Do", "In Progress", "Done", "A", "B", "C"]));

        rig.call("project", json!({"action": "archive", "project_id": "B"})).await;
        let id = card(rig, "B", "Quiz").await["id"].take();
        for query in [format!("card={}", id.as_str().unwrap()), "panel=archive".into(), "step=1".into()] {
            let page = site.page(&format!("/boards/B?{query}")).await;
            let own = page.split("id=\"beside\"").next().unwrap();
            assert_eq!(own.matches("data-command").count(), 1, "only the project's Restore: {own}");
        }
        tab.close().await;
    });
}

fn cards_are_filtered_and_dragged(latency_ms: u64) {
    Setup::default().run(async |rig| {
        let first = json!([{"heading": "Quiz", "labels": ["Group"]}, {"heading": "Video"}]);
        let second =
            json!([{"heading": "Map"}, {"heading": "Poster", "labels": ["Group"]}, {"heading": "Song"}]);
        let columns = json!([{"name": "One", "cards": first}, {"name": "Two", "cards": second}]);
        let (_site, tab) = start(rig, columns, latency_ms).await;
        rig.call("update_card", json!({"cardId": "Poster", "due": "2020-03-01"})).await;
        rig.call("update_card", json!({"cardId": "Video", "assignee": "curator"})).await;
        rig.idle().await;
        tab.go("/boards/B").await;

        // A card lands below the one that it is dropped on, whatever the filter hides around it.
        tab.types("#by-label", "Group").await;
        tab.sees("#found", "2 cards found").await;
        assert_eq!(tab.visible(".card h3").await, json!(["Quiz", "Poster"]));
        let (quiz, poster) = (tab.sees(".card", "Quiz").await, tab.sees(".card", "Poster").await);
        let below = json!({"type": "pointerMove", "origin": poster, "x": 0, "y": 15});
        pointer(&tab, json!([over(quiz), button("pointerDown"), below, button("pointerUp")])).await;
        tab.sees("#announcement", "Moved to Two, place 2").await;
        assert_eq!(layout_of(rig, "B").await, "One: Video | Two: Map, Poster, Quiz, Song");
        assert_eq!(tab.visible(".detail").await, json!([]));

        tab.types("#by-due", "Overdue").await;
        tab.sees("#found", "1 card found").await;
        assert_eq!(tab.visible(".card h3").await, json!(["Poster"]));
        tab.click("#unfilter", "").await;
        tab.until("!document.querySelector('#found')").await;
        tab.types("#by-being", "curator").await;
        tab.sees("#found", "1 card found").await;
        assert_eq!(tab.visible(".card h3").await, json!(["Video"]));
        tab.close().await;
    });
}

fn a_card_is_worked_on_in_its_view(latency_ms: u64) {
    Setup::new(|_| call("ask_clarification", json!({"question": "Which year?"}))).run(async |rig| {
        let content = format!("- [ ] Print\n- [ ] Cut\n\n{}", "A line.\n\n".repeat(40));
        let columns =
            json!([{"name": "Lesson 1", "cards": [{"id": "q", "heading": "Draft", "content": content}]}]);
        let (_site, tab) = start(rig, columns, latency_ms).await;
        rig.call("add_comment", json!({"cardId": "q", "text": "Too esay"})).await;
        rig.call("add_comment", json!({"cardId": "q", "text": "Wrong card"})).await;
        tab.cdp("Emulation.setTimezoneOverride", json!({"timezoneId": "Pacific/Auckland"})).await;

        // A click beside the card saves its title.
        tab.go("/boards/B?card=q").await;
        tab.click("#card-name h2", "Draft").await;
        tab.keys("Quiz").await;
        let edge = tab.eval("3 - Math.floor(document.getElementById('sheet').clientWidth / 2)").await;
        let beside =
            json!({"type": "pointerMove", "origin": tab.sees("#sheet", "").await, "x": edge, "y": 0});
        pointer(&tab, json!([beside, button("pointerDown"), button("pointerUp")])).await;
        tab.sees(".card h3", "Quiz").await;
        tab.go("/boards/B?card=q").await;

        tab.click("[aria-label=Print]", "").await;
        tab.click("[aria-label=Cut]", "").await;
        tab.types("#add-label input", &format!("Group{ENTER}")).await;
        tab.eval("Object.assign(document.forms.due.elements.day, {value: '2031-05-01'})").await;
        tab.eval("Object.assign(document.forms.due.elements.time, {value: '09:00'})").await;
        tab.click("#due button", "Set").await;
        tab.types("[name=assignee]", "curator").await;
        tab.click("#assign button", "Assign").await;
        tab.sees("#card-badges .ticks", "2/2").await;
        tab.sees("#card-badges .due", "May 1, 2031, 9:00").await;
        tab.sees("#card-badges .work", "waits for your answer").await;
        tab.sees("#card-badges .label[data-color]", "Group").await;
        assert_eq!(card(rig, "B", "Quiz").await["dueAt"], "2031-04-30T21:00:00.000Z");

        tab.click("#stop", "").await;
        tab.click("#comments summary", "Edit").await;
        tab.replace("#comments textarea", "Too easy").await;
        tab.click("#comments button", "Save").await;
        tab.click("#comments li:nth-child(2) button", "Delete").await;
        tab.click("#card-name h2", "Quiz").await;
        tab.keys(&format!("Test{ENTER}")).await;
        tab.settled().await;
        assert_eq!(tab.visible("#comments .prose").await, json!(["Too easy", "Which year?"]));
        assert_eq!(card(rig, "B", "Test").await["task"]["status"], "pending");

        // A save never overwrites what a being wrote meanwhile.
        tab.click("#edit-card summary", "Edit").await;
        for (width, height) in [(375, 667), (1280, 800)] {
            resize(&tab, width, height).await;
            assert_eq!(tab.eval(&in_sight("#card-content .primary")).await, true, "at {width}");
        }
        tab.replace("[name=content]", "Mine").await;
        rig.call_as("curator", "update_card", json!({"cardId": "q", "content": "Theirs"})).await.unwrap();
        tab.click("#card-content button", "Save").await;
        tab.sees(".conflict pre", "Theirs").await;
        assert_eq!(card(rig, "B", "Test").await["content"], "Theirs");
        tab.click(".conflict button", "Keep mine").await;
        tab.sees("#card-text", "Mine").await;

        tab.click_twice("#copy", "", 200).await;
        tab.until("document.querySelector('.detail:not([data-card=q])')").await;
        tab.types(".detail", ESCAPE).await;
        tab.until("!document.querySelector('.detail') && document.activeElement.textContent === 'Test'")
            .await;
        tab.click(".card h3 a", "Test").await;
        tab.click("#archive", "").await;
        tab.sees("a", "Archived (1)").await;
        let board = shown(rig, "B").await;
        assert_eq!(board["columns"].as_array().unwrap().len(), 1);
        assert_eq!(board["columns"][0]["cards"].as_array().unwrap().len(), 1);
        assert_eq!(board["archivedCards"][0]["id"], "q");
        tab.close().await;
    });
}

fn a_board_is_shared(latency_ms: u64) {
    Setup::new(|_| say("Noted.")).run(async |rig| {
        let web = site::Site::start(|_| site::Reply::new(200, "image/gif", STANDARD.decode(GIF).unwrap())).await;
        let content = format!("Start\n+++\n| Term | Meaning |\n|-|-|\n| Hoax | Trick |\n\n![Map]({})", web.at("/own"));
        let mut cards = Vec::from_iter((0..35).map(|number| json!({"heading": format!("Old {number}")})));
        cards[0] = json!({"id": "q", "heading": "Quiz", "content": content, "comments": [{"text": "Went well"}]});
        // With twenty columns, each shows thirty cards.
        let mut columns = Value::from_iter((1..=20).map(|number| json!({"name": format!("Lesson {number}")})));
        columns[0]["cards"] = cards.into();
        let (_site, tab) = start(rig, columns, latency_ms).await;
        let theirs = json!({"cardId": "Old 1", "image": web.at("/theirs")});
        rig.call_as("curator", "update_card", theirs).await.unwrap();
        rig.ask("curator", "Something private.").await;

        // The chat beside a board is its own, and knows the open card.
        tab.go("/boards/B?card=q").await;
        tab.types("#message", &format!("Improve this card.{ENTER}")).await;
        tab.sees("#talk .prose", "Noted.").await;
        assert_eq!(tab.visible("#talk .mine").await, json!(["Improve this card."]));
        assert_eq!(rig.events("message_received").await[1].data["surroundings"]["card"], "q");

        // The browser's own Print gives whole cards, also those that a long column leaves out.
        tab.sees(".gap", "Show 5 more").await;
        let pdf = tab.cdp("Page.printToPDF", json!({"scale": 0.3})).await;
        let path = rig.files.join("board.pdf");
        std::fs::write(&path, STANDARD.decode(pdf["data"].as_str().unwrap()).unwrap()).unwrap();
        let text = rig.call("disk", json!({"action": "read", "path": path})).await.to_string();
        assert_has(&text, &["Hoax", "Went well", "Old 17"]);

        let source = "window.print = () => document.body.dataset.printed = document.querySelectorAll('#paper img').length";
        tab.cdp("Page.addScriptToEvaluateOnNewDocument", json!({"source": source})).await;
        tab.types(".detail", CONTROL_P).await;
        tab.sees("#withheld", "1 picture that others put on this board would be fetched from 127.0.0.1").await;
        assert_eq!([web.hits("/own").len(), web.hits("/theirs").len()], [1, 0]);
        tab.click("a", "Load the pictures").await;
        tab.until("document.readyState === 'complete' && document.querySelectorAll('#paper img').length === 2").await;
        tab.click("button", "Print").await;
        tab.sees("[data-printed='2'] #paper td", "Trick").await;

        let relay = Relay::start(1_000_000).await;
        rig.engine().run(ImportBoard::new(json!({"name": "Small", "columns": []}).to_string())).await.unwrap();
        tab.go("/boards/Small?panel=publish").await;
        tab.types("[name=relays]", &format!("{}{ENTER}", relay.url)).await;
        tab.sees("#relays", "has the board").await;
        assert_eq!(relay.events(30301).await.len(), 1);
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
