//! The commands that the console's pages are made from, over its `/api`.

use silica_events::{Draft, ProjectSelected, Stream};
use silica_tests::*;

use super::{Served, assert_has};

fn all<'a>(page: &'a Value, field: &str) -> Vec<&'a Value> {
    page["items"].as_array().unwrap().iter().map(|item| &item[field]).collect()
}

#[test]
fn a_look_reads_without_a_trace_and_does_nothing_else() {
    Setup::default().run(async |rig| {
        let (site, web) = (Served::of(rig).await, site::Site::start(|_| site::Reply::text("page")).await);
        rig.being("Ada").await;
        let write = json!({"action": "write", "content": "quartz"});
        site.run("call", json!({"tool": "memory", "arguments": write, "for": "Ada"})).await;
        std::fs::write(rig.files.join("a.txt"), "text").unwrap();

        let head = rig.core().log.head();
        let list = |being| json!({"tool": "memory", "arguments": {"action": "list"}, "for": being});
        assert_eq!(all(&site.run("look", list("Ada")).await, "content"), ["quartz"]);
        assert_eq!(site.run("look", list("curator")).await["items"], json!([]));
        for (tool, arguments) in [
            ("memory", write),
            ("disk", json!({"action": "read", "path": rig.files.join("a.txt")})),
            ("network", json!({"action": "get", "url": web.at("/")})),
        ] {
            let refused = site.run("look", json!({"tool": tool, "arguments": arguments})).await;
            assert_eq!(refused["error"]["code"], "denied", "{tool}: {refused}");
        }
        assert_eq!((rig.core().log.head(), web.hits("/").len()), (head, 0));
    });
}

#[test]
fn history_pages_through_every_turn_once_and_leaps_over_other_work() {
    let calendar = || call("calendar", json!({"action": "now"}));
    Setup::new(steps([calendar(), say("noon")])).run(async |rig| {
        let site = Served::of(rig).await;
        // Sent at once, so that the turns overlap in the log.
        for number in 0..5 {
            rig.tell("curator", &format!("message {number}")).await;
        }
        rig.idle().await;
        rig.ask("curator", "message 5").await;
        let (mut before, mut turns) = (Value::Null, Vec::new());
        loop {
            let page = site.run("history", json!({"limit": 1, "before": before})).await;
            turns.splice(..0, page["items"].as_array().unwrap().clone());
            before = page["next"].clone();
            if before.is_null() {
                break;
            }
        }
        assert_eq!(turns.len(), 6);
        for (number, turn) in turns.iter().enumerate() {
            let seen = json!([
                turn["message"],
                turn["open"],
                turn["rounds"][0]["calls"][0]["ok"],
                turn["rounds"][1]["text"]
            ]);
            assert_eq!(seen, json!([format!("message {number}"), false, true, "noon"]));
        }

        let stream = Stream::Being(rig.core().find_being("curator").unwrap().id);
        for _ in 0..7000 {
            rig.core().log.append_one(Draft::new(stream, ProjectSelected { project: None })).unwrap();
        }
        assert_eq!(site.run("history", json!({})).await["items"], json!(turns));
    });
}

#[test]
fn the_timeline_is_the_log_backwards_whatever_the_filter() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        rig.being("Ada").await;
        for number in 0..40 {
            rig.call_as("Ada", "memory", json!({"action": "write", "content": format!("fact {number}")}))
                .await
                .unwrap();
            rig.call("calendar", json!({"action": "now"})).await;
        }
        for mut filter in [json!({}), json!({"being": "Ada"}), json!({"kind": "tool_called,tool_finished"})] {
            let forwards = site.run("events", filter.clone()).await;
            let wanted: Vec<Value> = all(&forwards, "seq").into_iter().rev().cloned().collect();
            let mut found = Vec::new();
            loop {
                let page = site.run("events.timeline", filter.clone()).await;
                found.extend(all(&page, "seq").into_iter().cloned());
                (filter["before"], filter["heads"]) = (page["next"].clone(), page["heads"].clone());
                if page["next"].is_null() {
                    break;
                }
            }
            assert!(found.len() > 100);
            assert_eq!(found, wanted, "{filter}");
        }
    });
}

#[test]
fn an_attached_file_lands_in_each_workspace_and_nowhere_else() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        rig.being("Ada").await;
        let group =
            rig.call("chat", json!({"action": "create_group", "name": "Lab", "members": ["Ada"]})).await;
        let attach = async |to: &Value, name| {
            site.run("attach", json!({"to": to, "name": name, "base64": "AP8="})).await
        };
        let path = attach(&group["id"], "Größe 1.bin").await["path"].as_str().unwrap().to_owned();
        for being in ["curator", "Ada"] {
            assert_eq!(std::fs::read(rig.workspace(being).join(&path)).unwrap(), [0, 255]);
        }
        for name in ["../a", "/a", "..", "", "a\nb"] {
            assert_eq!(attach(&json!("Ada"), name).await["error"]["code"], "invalid_arguments", "{name}");
        }
        std::fs::remove_dir_all(rig.workspace("Ada").join("attachments")).unwrap();
        std::os::unix::fs::symlink(&rig.files, rig.workspace("Ada").join("attachments")).unwrap();
        assert_eq!(attach(&json!("Ada"), "a").await["error"]["code"], "failed");
        assert_eq!(std::fs::read_dir(&rig.files).unwrap().count(), 0);
    });
}

#[test]
fn a_bad_request_is_told_its_cause() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        for (request, body, status, cause) in [
            ("POST /api/nothing", "{}", 404, "no method `nothing`"),
            ("POST /api/ask", "{", 400, "EOF"),
            ("POST /api/ask", "{}", 400, "missing field `message`"),
            ("POST /api/watch", "", 400, "needs someone to listen"),
            ("GET /nothing", "", 404, "no such page"),
            ("GET /beings/nobody", "", 404, "no being “nobody”"),
            ("GET /beings/curator?tab=frame", "", 404, "no such tab"),
            ("GET /beings?offset=-1", "", 400, "no number for offset"),
            ("GET /chat/chat-99", "", 404, "no chat"),
            ("GET /chat/conversation-1", "", 404, "no conversation"),
            ("GET /audit/0", "", 404, "no event 0"),
            ("GET /audit/18446744073709551615", "", 404, "no event"),
            ("GET /audit?kind=nothing", "", 200, "No kind of event"),
        ] {
            let answer = site.send(request, body).await;
            assert_eq!(answer.status, status, "{request}: {}", answer.body);
            assert_has(&answer.body, &[cause]);
        }
    });
}

#[test]
fn the_page_of_a_forgetting_shows_what_goes_and_its_button_erases_that() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        let turn = rig.engine().ask("curator", "My <b>password</b> is hunter2.").await.unwrap().turn;
        let page = site.page(&format!("/forget?turn={turn}")).await;
        assert_has(&page, &["password", "Message received", r#"data-command="forget""#]);
        assert!(!page.contains("<b>password") && rig.events("forgotten").await.is_empty());
        assert_eq!(site.run("forget", json!({"turn": turn})).await["kinds"]["message_received"], 1);
        assert!(!site.page("/chat").await.contains("hunter2"));
    });
}
