//! What people do in the console, in a real Chromium.

use silica::commands::ListRemembered;
use silica_events::log::Fault;
use silica_tests::*;

use super::{
    Served,
    chromium::{ENTER, Tab},
};

#[test]
fn a_chat_streams_stops_asks_and_takes_a_file() {
    Setup::default().run(async |rig| {
        let (site, remote) = (Served::of(rig).await, site::Site::start(|_| site::Reply::text("")).await);
        let tab = Tab::open(&site).await;
        assert_eq!(tab.eval("location.search + document.cookie").await, "");
        tab.click(".rail a", "Chat").await;

        let piece = |text| json!({"choices": [{"index": 0, "delta": {"content": text}}]});
        rig.model.script(move |_| Say::Stall(vec![piece("Half **a"), piece(" thought** and")]));
        tab.types("#message", &format!("Think.{ENTER}")).await;
        tab.sees(".draft strong", "a thought").await;
        tab.click("button", "Stop").await;
        tab.sees(".turn footer", "Stopped").await;

        let (report, attached) = (rig.files.join("report.txt"), rig.files.join("Daten ä.csv"));
        std::fs::write(&attached, "a;b").unwrap();
        let reply = format!("Written. <b id=mine>b</b> ![chart]({})", remote.at("/chart.png"));
        let write = call("disk", json!({"action": "write", "path": report, "content": "Findings"}));
        rig.model.script(steps([write, say(&reply)]));
        tab.types("[type=file]", attached.to_str().unwrap()).await;
        tab.types("#message", &format!("Report.{ENTER}")).await;
        tab.click(".question label", "this folder").await;
        tab.click(".question button", "Allow for").await;
        tab.sees(".prose", "Written. <b id=mine>b</b>").await;
        tab.click(".call summary", "disk").await;
        tab.sees(".call[open] pre", "Findings").await;

        let later = json!({"action": "send_message", "target_id": "user-0", "message": "One *more* thing"});
        rig.call_as("curator", "chat", later).await.unwrap();
        tab.sees("[id^=notice] em", "more").await;

        assert_eq!(std::fs::read_to_string(&report).unwrap(), "Findings");
        let request = rig.model.last();
        let path = request.opening().rsplit("Attached file: ").next().unwrap();
        assert_eq!(std::fs::read_to_string(rig.workspace("curator").join(path)).unwrap(), "a;b");
        let answer = rig.engine().run(ListRemembered {}).await.unwrap().items.remove(0);
        assert_eq!(
            (answer.scope.resource.as_str(), answer.by.channel.as_str()),
            (rig.files.to_str().unwrap(), "console")
        );
        assert!(answer.expires.is_some() && remote.hits("/chart.png").is_empty());
        tab.close().await;
    });
}

#[test]
fn a_reply_that_was_seen_in_its_group_is_read_and_one_elsewhere_is_not() {
    Setup::new(|_| say("Here I am.")).run(async |rig| {
        rig.being("Ada").await;
        let group =
            rig.call("chat", json!({"action": "create_group", "name": "Lab", "members": ["Ada"]})).await;
        let aside = json!({"action": "send_message", "target_id": "user-0", "message": "Aside"});
        rig.call_as("Ada", "chat", aside).await.unwrap();
        let site = Served::of(rig).await;
        let tab = Tab::open(&site).await;
        tab.go(&format!("/chat/{}", group["id"].as_str().unwrap())).await;
        tab.types("#message", &format!("@Ada hello{ENTER}")).await;
        tab.sees(".turn:not([data-unread]) .prose:not(.draft)", "Here I am.").await;
        let notices = site.run("inbox.list", json!({"all": true})).await;
        let notices = notices["items"].as_array().unwrap().iter().map(|it| json!([it["text"], it["read"]]));
        assert_eq!(
            Value::from_iter(notices),
            json!([["Aside", false], ["In the group `Lab`: Here I am.", true]])
        );

        tab.go("/overview").await;
        tab.click("button", "Mark all as read").await;
        tab.sees("#news", "Nothing unread").await;
        tab.close().await;
    });
}

#[test]
fn a_page_finds_a_restarted_engine_and_keeps_what_was_typed() {
    Setup::default().run(async |rig| {
        let site = Served::of(rig).await;
        let (tab, address) = (Tab::open(&site).await, site.address.to_string());
        tab.go("/chat").await;
        tab.types("#message", "Half a").await;
        drop(site);
        rig.restart().await;
        tab.sees("#connection", "can't be reached").await;
        rig.ask("curator", "While it was away").await;

        let site = Served::at(rig, &address).await;
        tab.sees(".mine", "While it was away").await;
        tab.until("!document.getElementById('connection').textContent").await;
        tab.types("#message", &format!(" sentence{ENTER}")).await;
        tab.sees(".mine", "Half a sentence").await;

        // Nor is it lost while the log can't be written, or when another conversation begins.
        rig.idle().await;
        tab.types("#message", "Kept").await;
        rig.core().log.inject_fault(Some(Fault::Write));
        site.run("new_conversation", json!({})).await;
        tab.sees("#stalled", "can't be written").await;
        rig.core().log.inject_fault(None);
        tab.until("!document.getElementById('stalled')").await;
        assert_eq!(tab.eval("document.getElementById('message').value").await, "Kept");
        tab.close().await;
    });
}

#[test]
fn from_the_first_run_to_a_being_with_a_soul_switches_and_notes() {
    Setup::default().env("SILICA_MODEL_URL", "").run(async |rig| {
        let site = Served::of(rig).await;
        let tab = Tab::open(&site).await;
        tab.sees("h1", "Welcome").await;
        tab.click("summary", "Another endpoint").await;
        tab.types("[name=url]", &format!("{}{ENTER}", rig.model.url)).await;
        tab.sees(".rail .model", "Custom").await;
        tab.sees(".finding.warning", "Profile Custom: test answers").await;

        tab.click(".rail a", "Beings").await;
        tab.types("[name=soul]", "You check facts.").await;
        tab.types("[name=name]", &format!("user{ENTER}")).await;
        tab.sees(".problem", "can't be a name").await;
        tab.types("[name=name]", &format!("s friend{ENTER}")).await;
        tab.types("#soul-text", " Twice.").await;
        tab.click("button", "Save the soul").await;
        tab.sees("#toasts", "saved").await;
        tab.click(".tabs a", "Tools").await;
        tab.click("#switch-shell", "").await;
        tab.sees("#tool-shell summary", "0 of").await;
        let being =
            rig.call("silicon_manager", json!({"action": "get_code", "being_id": "users friend"})).await;
        assert_eq!(
            (&being["soul"], &being["tools_off"]),
            (&json!("You check facts. Twice."), &json!(["shell"]))
        );

        // An edit that another has overtaken is refused, and stays on the page.
        let note = async |arguments| rig.call_as("users friend", "work_note", arguments).await.unwrap();
        note(json!({"action": "create", "summary": "Plan", "content": "One"})).await;
        tab.click(".tabs a", "Notes").await;
        tab.click("#notes a", "Plan").await;
        tab.click("summary", "Edit").await;
        tab.types("#edit textarea", ", mine").await;
        note(json!({"action": "update", "page_number": 1, "content": "One, theirs"})).await;
        tab.sees("article .prose", "One, theirs").await;
        tab.click("button", "Save the note").await;
        tab.sees("#edit .conflict", "One, theirs").await;
        assert_eq!(tab.eval("document.querySelector('#edit textarea').value").await, "One, mine");
        tab.close().await;
    });
}

#[test]
fn on_a_phone_in_another_time_zone_pages_fit_and_a_timer_means_the_time_there() {
    Setup::default().run(async |rig| {
        for name in ["Ada", "Grace Brewster Murray Hopper", "Katherine", "Margaret"] {
            rig.being(name).await;
        }
        rig.call("knowledge", json!({"action": "add", "subject": "a", "predicate": "b", "object": "c"}))
            .await;
        let site = Served::of(rig).await;
        let tab = Tab::open(&site).await;
        let phone = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true});
        for (name, params) in [("DeviceMetrics", phone), ("Timezone", json!({"timezoneId": "Asia/Tokyo"}))] {
            tab.cdp(&format!("Emulation.set{name}Override"), params).await;
        }
        let unlabelled = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]\
            .filter((it) => !it.labels.length && !it.ariaLabel).length";
        let overflow = "document.getElementById('main').scrollWidth - innerWidth > 0";
        for page in ["overview", "boards", "projects", "audit", "permissions", "settings", "knowledge"] {
            tab.go(&format!("/{page}")).await;
            assert_eq!(tab.eval(&format!("[{unlabelled}, {overflow}]")).await, json!([0, false]), "{page}");
        }
        assert_eq!(tab.eval("document.querySelector('.scrolls').scrollLeft > 100").await, true);
        tab.go("/chat/Margaret").await;
        let end = "document.querySelector('.partners [aria-current]').getBoundingClientRect().right";
        assert_eq!(tab.eval(&format!("{end} <= innerWidth")).await, true);

        tab.go("/beings/Ada?tab=timers").await;
        tab.types("[name=message]", "Plan the day").await;
        tab.types("[name=cron]", &format!("0 9 * * *{ENTER}")).await;
        tab.sees("#timers", "(Asia/Tokyo)").await;
        tab.click("#timers summary", "Edit").await;
        tab.replace("#timers [name=message]", "Read https://news.example/feed").await;
        tab.types("#timers [name=at]", &format!("every weekday at noon{ENTER}")).await;
        tab.sees("#timers", "cron 0 12 * * 1-5 (Asia/Tokyo)").await;
        tab.click("#timers button", "Allow").await;
        assert_eq!(
            rig.wait_for("grant_added", 1).await[0].data["scope"]["resource"],
            "https://news.example/feed"
        );
        tab.close().await;
    });
}

#[test]
fn a_bot_is_connected_paired_and_removed_on_one_page() {
    Setup::default().run(async |rig| {
        let (site, bot) = (Served::of(rig).await, telegram::Telegram::start().await);
        let tab = Tab::open(&site).await;
        tab.go("/settings").await;
        tab.click("header a", "Channels").await;
        tab.types("#add-channel [name=token]", telegram::TOKEN).await;
        tab.types("#add-channel [name=url]", &bot.url).await;
        tab.click("#add-channel button", "Connect").await;
        tab.sees("#channels li code", "/pair ").await;
        let pair = tab.eval("document.querySelector('#channels li code').textContent").await;
        bot.write(telegram::USER, telegram::USER, pair.as_str().unwrap());
        tab.sees("#channels li", "Paired with Ada").await;
        tab.eval("void (window.confirm = () => true)").await;
        tab.click("#channels li button", "Remove").await;
        tab.sees("#channels .empty", "No bot is connected").await;
        tab.close().await;
    });
}
