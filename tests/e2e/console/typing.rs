//! Nothing that is typed into the console is lost or joined.

use silica::commands::CreateBoard;
use silica_events::ErrorCode;
use silica_tests::*;

use super::{
    Served,
    chromium::{ENTER, Tab, at_both_latencies},
};

at_both_latencies!(quick_entries_stay_apart_and_drafts_outlive_their_forms, an_edit_never_overwrites_another);

const THREE: [&str; 3] = ["Quiz", "Video", "Plakat"];

/// The values of a field in the events of a kind.
async fn recorded(rig: &Rig, kind: &str, field: &str) -> Value {
    rig.events(kind).await.iter().map(|event| event.data[field].clone()).collect()
}

fn quick_entries_stay_apart_and_drafts_outlive_their_forms(latency_ms: u64) {
    Setup::default().run(async |rig| {
        rig.engine().run(CreateBoard::new("Plan")).await.unwrap();
        let site = Served::of(rig).await;
        let tab = Tab::with_latency(&site, latency_ms).await;
        let entries = |start: &str, end: &str| THREE.map(|entry| format!("{start}{entry}{end}")).concat();
        let board =
            async || site.run("board.show", json!({"project": "Plan"})).await["board"]["columns"].take();
        let all = |list: &Value, field: &str| {
            Value::from_iter(list.as_array().unwrap().iter().map(|it| it[field].clone()))
        };

        tab.go("/boards/Plan").await;
        tab.types(".column .adding input", &entries("", ENTER)).await;
        tab.types("#new-column input", &entries("", ENTER)).await;
        tab.settled().await;
        assert_eq!(all(&board().await[0]["cards"], "heading"), json!(THREE));
        assert_eq!(all(&board().await, "name").as_array().unwrap()[3..], THREE);
        tab.click(".card h3 a", "Quiz").await;
        tab.types("#comment [name=text]", &format!("{}Half a comment", entries("", ENTER))).await;
        tab.settled().await;
        assert_eq!(all(&board().await[0]["cards"][0]["comments"], "text"), json!(THREE));

        // The comment's draft waits through the history, another card and a closed card.
        tab.click("[data-close]", "").await;
        tab.sees("#drafts summary", "1 unsent draft").await;
        tab.click(".card h3 a", "Video").await;
        tab.holds("#comment [name=text]", "").await;
        tab.click("[data-close]", "").await;
        tab.until("!document.querySelector('#comment')").await;
        tab.click("a", "History").await;
        tab.click("a", "Back to now").await;
        tab.until("!document.querySelector('#history')").await;
        tab.click(".card h3 a", "Quiz").await;
        tab.holds("#comment [name=text]", "Half a comment").await;

        tab.go("/beings/curator?tab=memories").await;
        tab.types("#new-memory textarea", &entries("", &format!("\t{ENTER}\u{e008}\t\u{e000}"))).await;
        // The link waits for the entries that are still to be sent.
        tab.click(".rail a", "Knowledge").await;
        tab.types("[name=subject]", &entries("", &format!("\tis\tfun{ENTER}\u{e008}\t\t\u{e000}"))).await;
        tab.settled().await;
        assert_eq!(recorded(rig, "memory_written", "content").await, json!(THREE));
        let facts = ["Plakat is fun", "Video is fun", "Quiz is fun"];
        assert_eq!(tab.visible("#triples p").await, json!(facts));

        tab.go("/chat").await;
        tab.types("#message", &format!("{}Half a message", entries("", ENTER))).await;
        for name in ["a.txt", "b.txt"] {
            std::fs::write(rig.files.join(name), name).unwrap();
            tab.types("[type=file]", rig.files.join(name).to_str().unwrap()).await;
        }
        tab.settled().await;
        assert_eq!(recorded(rig, "message_received", "text").await, json!(THREE));
        tab.go("/inbox").await;
        tab.go("/chat/curator").await;
        tab.holds("#message", "Half a message").await;
        tab.sees(".attached", "b.txt").await;
        tab.types("#message", ENTER).await;
        let sent = rig.wait_for("message_received", 4).await.pop().unwrap();
        super::assert_has(sent.data["text"].as_str().unwrap(), &["Half a message", "a.txt", "b.txt"]);
        tab.close().await;
    });
}

fn an_edit_never_overwrites_another(latency_ms: u64) {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let site = Served::of(rig).await;
        let tab = Tab::with_latency(&site, latency_ms).await;
        let manage = async |action, soul: Option<&str>, version: Value| {
            let arguments = json!({"action": action, "being_id": "Ada", "soul": soul, "soul_version": version});
            rig.try_call("silicon_manager", arguments).await
        };
        let read = async || manage("get_code", None, Value::Null).await.unwrap();

        // The other's change comes so late that the page hasn't shown it.
        tab.go("/beings/Ada").await;
        tab.replace("#soul-text", "Mine.").await;
        let first = read().await["soul_version"].take();
        manage("update_being", Some("Theirs."), Value::Null).await.unwrap();
        tab.eval("document.getElementById('soul').requestSubmit()").await;
        tab.settled().await;
        assert_eq!(tab.visible(".conflict pre").await, json!(["Theirs.", "Mine."]));
        assert_eq!(manage("update_being", Some("Stale."), first).await.unwrap_err().code, ErrorCode::Conflict);
        assert_eq!(read().await["soul"], "Theirs.");
        tab.click(".conflict button", "Keep mine").await;
        tab.sees("#toasts", "saved").await;
        assert_eq!(read().await["soul"], "Mine.");

        // Changes to different fields of a note merge, and its draft outlives it.
        let note = async |arguments| rig.call_as("Ada", "work_note", arguments).await.unwrap();
        note(json!({"action": "create", "summary": "Plan", "content": "One"})).await;
        tab.go("/beings/Ada?tab=notes&page=1").await;
        tab.click("summary", "Edit").await;
        tab.types("#edit textarea", ", mine").await;
        tab.types("#edit [name=keywords]", "school").await;
        note(json!({"action": "update", "page_number": 1, "summary": "Their plan", "content": "Two"})).await;
        tab.click(".conflict button", "Take theirs").await;
        tab.holds("#edit textarea", "Two").await;
        tab.types("#edit textarea", ", mine").await;
        tab.click("button", "Save the note").await;
        tab.settled().await;
        let stored = site.run("notes.read", json!({"being": "Ada", "page": 1})).await;
        assert_eq!(
            json!([stored["summary"], stored["keywords"], stored["content"]]),
            json!(["Their plan", ["school"], "Two, mine"])
        );
        tab.click("summary", "Edit").await;
        tab.types("#edit textarea", " again").await;
        note(json!({"action": "delete", "page_number": 1})).await;
        tab.sees("#gone", "no longer there").await;
        tab.holds("#drafts[open] textarea", "Two, mine again").await;

        // An entry that is refused after the next was begun is not joined to it.
        tab.go("/beings").await;
        tab.click("#new summary", "").await;
        tab.types("[name=soul]", "First soul").await;
        tab.eval("(document.querySelector('[name=name]').value = 'Ada', document.querySelector('#new form').requestSubmit(), \
            document.execCommand('insertText', false, 'Second'))").await;
        tab.holds("#drafts[open] textarea", "First soul").await;
        tab.holds("[name=soul]", "Second").await;
        tab.close().await;
    });
}

#[test]
fn a_form_that_is_sent_after_anothers_change_is_refused() {
    Setup::default().setting("AIClients.Other.Url", "http://127.0.0.1:1/v1").run(async |rig| {
        rig.being("Ada").await;
        let timer = json!({"action": "create", "message": "Tick.", "interval": 3600, "being_id": "Ada"});
        let timer = rig.call("timer", timer).await["id"].take();
        rig.engine().run(CreateBoard::new("Plan")).await.unwrap();
        rig.call("add_card", json!({"columnName": "To Do", "heading": "Quiz"})).await;
        let comment = rig.call("add_comment", json!({"cardId": "Quiz", "text": "First."})).await["id"].take();
        let site = Served::of(rig).await;
        let shown = site.run("board.show", json!({"project": "Plan"})).await;
        let (column, text) =
            (&shown["board"]["columns"][0], |value: &Value| value.as_str().unwrap().to_owned());
        let board = format!("/boards/{}?card={}", text(&shown["project"]), text(&column["cards"][0]["id"]));
        for (page, form, field, theirs, mine) in [
            ("/beings/Ada", "model".to_owned(), "model", "Other", "none"),
            ("/beings/Ada?tab=timers", format!("{}-edit", text(&timer)), "message", "Theirs", "Mine"),
            (board.as_str(), "rename-board".to_owned(), "name", "Theirs", "Mine"),
            (board.as_str(), format!("rename:{}", text(&column["id"])), "newName", "Theirs", "Mine"),
            (board.as_str(), format!("edit:{}", text(&comment)), "text", "Theirs", "Mine"),
        ] {
            let html = site.page(page).await;
            let tag = html.split_once(&format!("<form id=\"{form}\"")).expect(&form).1;
            let params = tag.split_once("data-params=\"").unwrap().1.split_once('"').unwrap().0;
            let mut params: Value =
                serde_json::from_str(&params.replace("&#34;", "\"").replace("&quot;", "\"")).unwrap();
            params["arguments"][field] = theirs.into();
            assert_eq!(site.run("call", params.clone()).await["error"], Value::Null, "{form}");
            params["arguments"][field] = mine.into();
            assert_eq!(site.run("call", params).await["error"]["code"], "conflict", "{form}");
        }
    });
}
