//! The records of the rarer ways out, and whom each record is for.

use std::sync::Arc;

use silica::{
    Way,
    audit::{PermitKind, SentItem},
    commands::{AddSkills, Ask, EnableEmbeddings, Forget, Ruling, ShowUsage, UpdatePrices},
};
use silica_events::Visibility;
use silica_tests::{
    site::{Hit, Reply, Site},
    telegram::{self, Telegram},
    *,
};

use super::{
    sent::{USER, closed_port, givers, rows, sent, sha256},
    turn_of,
};
use crate::cli::binary::Binary;

async fn only(rig: &Rig, way: Way) -> SentItem {
    let mut all = sent(rig, way).await;
    assert_eq!(all.len(), 1, "{all:?}");
    all.remove(0)
}

#[test]
fn a_command_outside_the_sandbox_and_an_added_tool_are_listed_as_unseen() {
    let setup = Setup::new(steps([call("shell", json!({"action": "run", "command": "echo tea"}))]));
    setup.setting("shell.sandbox", false).tool(&Probe::default()).run(async |rig| {
        rig.tell("curator", "Go.").await;
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        rig.grant("curator", "function", "probe").await;
        turn_of(rig, "curator", [("probe", json!({"action": "write"}))]).await;

        let (command, tool) = (only(rig, Way::Command).await, only(rig, Way::Tool).await);
        assert_eq!((&*command.destination, &*command.action), ("command:unconfined", "echo tea"));
        assert_eq!((&*tool.destination, givers(&tool)), ("tool:probe", vec![(PermitKind::Grant, USER)]));
        assert!(givers(&command).contains(&(PermitKind::Answer, USER)), "{command:?}");
        for item in [command, tool] {
            assert_eq!((item.visibility, item.sha256), (Visibility::Nothing, None));
            assert!(item.note.unwrap().contains("not seen"));
        }
        let places = rows(rig, "What was sent where").await;
        for place in ["unknown (a command outside the sandbox)", "unknown (the added tool probe)"] {
            let row = places.iter().find(|row| row[0] == place).unwrap();
            assert!(row[1].ends_with("Content not seen") && row[4] == "unknown", "{row:?}");
        }
        assert_eq!(Binary::beside(rig).stdout(&["audit", "sent"]).await.matches("size unknown").count(), 2);
    });
}

#[test]
fn a_download_is_the_users_act_and_is_listed_without_its_key_if_it_connected() {
    Setup::default().run(async |rig| {
        let (site, (_socket, closed)) =
            (Site::start(|_| Reply::new(404, "text/plain", "no")).await, closed_port());
        for url in [closed, site.at("/prices.json?token=hidden")] {
            let mut update = UpdatePrices::default();
            update.url = Some(url);
            rig.engine().run(update).await.unwrap_err();
        }
        let source = site.at("/skills.git").replace("//", "//me:hidden@");
        rig.engine().run(AddSkills { source, ..AddSkills::default() }).await.unwrap_err();

        let items = sent(rig, Way::Download).await;
        let told = items.iter().map(|it| json!([it.action, it.destination, it.status]));
        let expected =
            json!([["GET", site.at("/prices.json"), 404], ["git clone", site.at("/skills.git"), null]]);
        assert_eq!(Value::from_iter(told), expected);
        assert!(items.iter().all(|item| givers(item) == [(PermitKind::OwnAct, USER)]));
        assert!(site.hits("/prices.json").len() == 1 && !site.hits("/skills.git").is_empty());
    });
}

/// Turns embeddings on, which makes one request. A thousand tokens cost a cent.
fn enable(url: &str) -> (Value, EnableEmbeddings) {
    let write = json!({"action": "write", "key": "AIClients.Near.Url", "value": format!("{url}/v1")});
    (write, EnableEmbeddings { profile: Some("Near".into()), model: None })
}

fn priced() -> Setup {
    Setup::default().setting("AIClients.Near.Model", "tiny").setting("AIClients.Near.InputPrice", 10)
}

#[test]
fn embeddings_cost_what_is_reported_and_one_that_found_no_connection_is_not_listed() {
    priced().run(async |rig| {
        let site = Site::start(|hit| {
            let texts =
                serde_json::from_slice::<Value>(&hit.body).unwrap()["input"].as_array().unwrap().len();
            let data = vec![json!({"embedding": [1.0, 0.0]}); texts];
            Reply::new(
                200,
                "application/json",
                json!({"data": data, "usage": {"prompt_tokens": 1000}}).to_string(),
            )
        })
        .await;
        let (busy, (_socket, closed)) =
            (Site::start(|_| Reply::new(503, "text/plain", "busy")).await, closed_port());
        for (url, works) in [(&closed, false), (&busy.url, false), (&site.url, true)] {
            let (write, enable) = enable(url);
            rig.call("config", write).await;
            assert_eq!(rig.engine().run(enable).await.is_ok(), works);
        }
        rig.idle().await;

        let hits = [busy.hits("/"), site.hits("/")].concat();
        let told =
            Vec::from_iter(sent(rig, Way::Embeddings).await.iter().map(|it| (it.bytes as usize, it.status)));
        assert_eq!(told, [(hits[0].body.len(), Some(503)), (hits[1].body.len(), None)]);
        let used = rig.engine().run(ShowUsage::default()).await.unwrap().total;
        assert_eq!((used.figures.total_tokens, used.figures.cost, used.estimated), (1000, Some(0.01), None));
    });
}

#[test]
fn embeddings_that_are_cut_off_are_listed_and_cost_their_estimate() {
    priced().run(async |rig| {
        let site = Site::start(|_| Reply::Stall("")).await;
        let (write, enable) = enable(&site.url);
        rig.call("config", write).await;
        for (count, is_killed) in [(1, false), (2, true)] {
            tokio::select! {
                enabled = rig.engine().run(enable.clone()) => panic!("{enabled:?}"),
                _ = site.hit("/", count) => {}
            }
            if is_killed {
                rig.kill().await;
            } else {
                rig.stop().await;
            }
            rig.start().await;
            rig.idle().await;
        }
        assert_eq!(sent(rig, Way::Embeddings).await.len(), 2);
        let used = rig.engine().run(ShowUsage::default()).await.unwrap();
        assert!(used.total.figures.total_tokens > 0, "{used:?}");
        assert_eq!((used.total.estimated, used.reserved), (Some(used.total.figures), None));
    });
}

#[test]
fn a_notification_is_for_its_being_and_a_selected_project_is_not_named() {
    Setup::default().run(async |rig| {
        let site = Site::start(|_| Reply::text("ok")).await;
        rig.call("project", json!({"action": "create", "name": "P"})).await;
        rig.idle().await;
        rig.grant("curator", "network", &site.url).await;
        rig.model.script(steps([call("network", json!({"action": "get", "url": site.at("/page")}))]));
        // The second turn is in a conversation that the first has made select the project.
        for ask in [json!({"project": "P", "message": "Go."}), json!({"message": "Again."})] {
            rig.engine().run(serde_json::from_value::<Ask>(ask).unwrap()).await.unwrap();
        }
        let (pages, prompts) = (sent(rig, Way::Network).await, sent(rig, Way::Model).await);
        assert_eq!(Vec::from_iter(pages.iter().map(|it| it.project.as_deref())), [Some("P"), None]);
        assert_eq!(prompts.last().unwrap().project, None);

        let receiver = Site::start(|_| Reply::text("ok")).await;
        rig.call("config", json!({"action": "write", "key": "notify", "value": receiver.url})).await;
        rig.model.script(steps([call("network", json!({"action": "get", "url": receiver.at("/page")}))]));
        rig.tell("curator", "Look.").await;
        let question = rig.question().await.id;
        let mut count = 1;
        while !receiver.hit("/", count).await.text().contains(&format!("allow {question}")) {
            count += 1;
        }
        assert_eq!(sent(rig, Way::Notification).await[count - 1].being.as_deref(), Some("curator"));
    });
}

#[test]
fn a_question_in_a_chat_loses_its_hash_with_a_text_that_only_its_call_held() {
    let (word, shared) = ("heron-4711-pond", Arc::new(std::sync::OnceLock::<String>::new()));
    let url = Arc::clone(&shared);
    let script = move |seen: &Seen| match seen.round() {
        0 => call("network", json!({"action": "post", "url": url.get(), "body": word})),
        _ => say("done"),
    };
    Setup::new(script).run(async |rig| {
        let (chat, site) = (Telegram::paired(rig).await, Site::start(|_| Reply::text("ok")).await);
        shared.set(site.at("/in")).unwrap();
        let is_message = |item: &SentItem| item.visibility == Visibility::Content;
        chat.write(telegram::USER, telegram::USER, "Go.");
        let question = chat.sees(rig, word).await;
        let asked = sent(rig, Way::Channel).await.into_iter().rfind(is_message).unwrap();
        chat.press(telegram::USER, &question, "Deny");
        chat.sees(rig, "done").await;
        rig.idle().await;

        rig.engine().run(Forget::text(word)).await.unwrap();
        let after = sent(rig, Way::Channel).await.into_iter().find(|item| item.seq == asked.seq).unwrap();
        assert_eq!((asked.sha256.is_some(), after.sha256, after.bytes), (true, None, asked.bytes));
    });
}

#[test]
fn what_a_callback_allowed_is_listed_file_by_file() {
    Setup::default().run(async |rig| {
        let (site, ada) = (Site::start(|_| Reply::text("ok")).await, rig.being("ada").await);
        let code = "(request) => 'allowed'";
        rig.call("permission", json!({"action": "set_callback", "being_id": ada, "code": code})).await;
        rig.grant("ada", "network", &site.url).await;
        for name in ["a.txt", "b.txt"] {
            std::fs::write(rig.files.join(name), "tea").unwrap();
            let upload = json!({"action": "upload", "url": site.url, "path": rig.files.join(name)});
            rig.call_as("ada", "network", upload).await.unwrap();
        }
        let mut permits = rows(rig, "Who allowed it").await;
        permits.retain(|row| row[1].starts_with("files at"));
        assert_eq!(permits.len(), 2, "{permits:?}");
        for (row, name) in permits.iter().zip(["a.txt", "b.txt"]) {
            assert!(
                row[1].ends_with(name) && row[2].contains("own permission code") && row[3] == "user-0",
                "{row:?}"
            );
        }
    });
}

#[test]
fn a_small_models_records_are_of_the_questions_that_its_server_got() {
    let setup = Setup::new(|_| say("Hello there."));
    setup.setting("AIClients.Default.ShortFunctions", true).run(async |rig| {
        let refuse =
            |hit: &Hit| Reply::new(if hit.path.contains("/chat") { 400 } else { 404 }, "text/plain", "no");
        let (server, word) = (Site::start(refuse).await, "heron-4711-pond");
        rig.ask("curator", &format!("Tell me about {word}.")).await;
        let (items, seen) = (sent(rig, Way::Model).await, rig.model.seen());
        assert!(!seen.is_empty());
        let sizes = Vec::from_iter(items.iter().map(|it| (it.bytes as usize, it.being.as_deref())));
        assert_eq!(sizes, Vec::from_iter(seen.iter().map(|it| (it.bytes, Some("curator")))));

        rig.engine().run(Forget::text(word)).await.unwrap();
        assert!(sent(rig, Way::Model).await.iter().all(|item| item.sha256.is_none()));

        // This server keeps the very bytes.
        rig.stop().await;
        rig.environment.insert("SILICA_MODEL_URL".into(), server.at("/v1"));
        rig.start().await;
        rig.engine().ask("curator", "Tell me more.").await.unwrap_err();
        let (last, hit) =
            (sent(rig, Way::Model).await.pop().unwrap(), server.hits("/v1/chat").pop().unwrap());
        assert_eq!((last.sha256, last.status), (sha256(hit.body), Some(400)));
    });
}
