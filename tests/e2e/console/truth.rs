//! The console's pages say only what is so.

use silica::commands::Ruling;
use silica_tests::*;

use super::{
    Served,
    chromium::{ENTER, Tab, at_both_latencies},
};

at_both_latencies!(
    a_chat_shows_what_became_of_each_turn,
    settings_waiting_work_and_the_timeline_are_as_shown,
    a_test_result_goes_with_its_url_and_a_period_is_the_browsers
);

fn a_chat_shows_what_became_of_each_turn(latency_ms: u64) {
    let write = call("disk", json!({"action": "write", "path": "a.txt", "content": "draft"}));
    Setup::new(steps([write])).run(async |rig| {
        rig.being("Ada").await;
        rig.ask("Ada", "Write a draft.").await;
        let (site, file) = (Served::of(rig).await, rig.workspace("Ada").join("a.txt"));
        let tab = Tab::with_latency(&site, latency_ms).await;

        tab.go("/chat/Ada").await;
        tab.click("footer a", "Undo").await;
        tab.sees("#reversed", "a.txt").await;
        std::fs::write(&file, "changed since").unwrap();
        tab.click("button", "Take back").await;
        tab.sees("#refused", "a.txt").await;
        let said = "Nothing was done, because this has changed since it was shown. Please look at it again.";
        assert_eq!(tab.visible("#toasts p").await, json!([said]));
        std::fs::write(&file, "draft").unwrap();
        tab.reload().await;
        tab.click("button", "Take back").await;
        tab.sees("#toasts", "Undone.").await;
        tab.go("/chat/Ada").await;
        tab.sees("footer .badge", "Undone").await;

        rig.model.script(|_| say("Ada wrote a draft."));
        tab.click("button", "Compact").await;
        tab.sees("#summarised", "summarised").await;

        let piece = json!({"choices": [{"index": 0, "delta": {"content": "Half a **thought**"}}]});
        rig.model.script(move |_| Say::Stall(vec![piece.clone()]));
        tab.types("#message", &format!("Think.{ENTER}")).await;
        tab.sees(".draft", "Half a thought").await;
        assert!(rig.model.last().mentions("Ada wrote a draft."));
        tab.reload().await;
        tab.sees(".draft", "Half a thought").await;
        tab.click("button", "Stop").await;
        tab.sees(".turn:has(footer) .prose:not(.draft)", "Half a thought").await;

        for number in 0..45 {
            let notice = json!({"action": "send_message", "target_id": "user-0", "message": format!("Notice {number}.")});
            rig.call_as("Ada", "chat", notice).await.unwrap();
        }
        for (last, count) in [("Notice 44.", 20), ("Notice 24.", 20), ("Notice 4.", 5)] {
            tab.sees("[id^=notice-]", last).await;
            assert_eq!(tab.visible("[id^=notice-]").await.as_array().unwrap().len(), count);
            if count == 20 {
                tab.click("#earlier", "").await;
            }
        }
        tab.sees(".mine", "Write a draft.").await;

        rig.model.script(|_| http(401, "the key is wrong"));
        let group = rig.call("chat", json!({"action": "create_group", "name": "Lab", "members": ["Ada"]})).await;
        tab.go(&format!("/chat/{}", group["id"].as_str().unwrap())).await;
        tab.types("#message", &format!("@Ada hello{ENTER}")).await;
        tab.sees(".problem", "Ada could not answer").await;
        tab.close().await;
    });
}

fn settings_waiting_work_and_the_timeline_are_as_shown(latency_ms: u64) {
    Setup::default().setting("time_zone", "UTC").run(async |rig| {
        let site = Served::of(rig).await;
        let tab = Tab::with_latency(&site, latency_ms).await;

        // The engine's environment names the model's URL.
        tab.go("/settings").await;
        tab.click("summary", "Another endpoint").await;
        tab.types("[name=url]", &format!("{}{ENTER}", rig.model.url)).await;
        tab.sees("#toasts .bad", "Saved, but not in use").await;
        assert!(!tab.visible("#toasts p").await.to_string().contains("chosen"));
        tab.sees("#report .finding", "").await;
        let profile = site.run("status", json!({})).await["model"]["profile"].take();
        let key = format!("AIClients.{}.Fallback", profile.as_str().unwrap());
        rig.call("config", json!({"action": "write", "key": key, "value": "Custom"})).await;
        tab.until("!document.querySelector('#report .finding')").await;

        let budget = "[id='value-budgets.day_tokens']";
        tab.replace(budget, &format!("100k{ENTER}")).await;
        tab.holds(budget, "100000").await;
        tab.click("#budgets button", "Unset").await;
        tab.holds(budget, "30000000").await;

        let write = json!({"action": "write", "path": rig.files.join("a.txt"), "content": "text"});
        rig.model.script(steps([call("disk", write)]));
        rig.call("task", json!({"action": "create", "title": "Report", "description": "Write it"})).await;
        rig.call("timer", json!({"action": "create", "name": "Yearly", "message": "Look", "cron": "0 9 1 1 *"})).await;
        rig.call("timer", json!({"action": "run", "timer_id": "Yearly"})).await;
        rig.wait_for("approval_requested", 2).await;
        tab.go("/overview").await;
        tab.sees(".question .origin", "For the task “Report”").await;
        tab.sees(".question .origin", "For the timer “Yearly”").await;
        let waits = "waits for your answer";
        assert_eq!(tab.visible("#news [id^=turn-] .badge").await, json!([waits, waits]));
        for list in ["tasks", "timers"] {
            tab.go(&format!("/beings/curator?tab={list}")).await;
            assert_eq!(tab.visible(&format!("#{list} .badge")).await, json!([waits]));
        }
        rig.answer(Ruling::deny()).await;

        rig.being("Ada").await;
        rig.grant("Ada", "network", "example.org").await;
        rig.model.script(|_| say("Done."));
        rig.call("project", json!({"action": "create", "name": "Kiln"})).await;
        rig.call("project", json!({"action": "assign", "project_id": "Kiln", "being_id": "Ada"})).await;
        site.run("call", json!({"tool": "memory", "arguments": {"action": "write", "content": "a"}, "for": "Ada"})).await;
        rig.call_as("Ada", "memory", json!({"action": "write", "content": "b"})).await.unwrap();
        rig.call("silicon_manager", json!({"action": "pause", "being_id": "Ada"})).await;
        tab.go("/audit?being=Ada&kind=being_created,being_status_changed,memory_written,answer_remembered,project_listed").await;
        let by_user = "You → Ada";
        assert_eq!(tab.visible(".events a > :nth-child(3)").await, json!([by_user, "Ada", by_user, by_user, by_user, by_user]));
        let summaries = tab.visible(".events a > :last-child").await.to_string();
        assert!(summaries.contains("being=Ada") && !summaries.contains("being-") && !summaries.contains("project-"), "{summaries}");

        // An hour from now in UTC is already past in Tokyo.
        tab.cdp("Emulation.setTimezoneOverride", json!({"timezoneId": "Asia/Tokyo"})).await;
        let soon = tab.eval("new Date(Date.now() + 3600e3).toISOString().slice(0, 16).replace('T', ' ')").await;
        tab.types("[name=since]", &format!("{}{ENTER}", soon.as_str().unwrap())).await;
        tab.until("location.search.includes('zone=Asia') && document.querySelector('.events li')").await;

        tab.go("/settings").await;
        tab.click("#secrets summary", "").await;
        tab.click("#secret-CONSOLE_TOKEN button", "Remove").await;
        tab.sees("#connection", "Stop the engine and start it again").await;
        tab.close().await;
        drop(site);
        rig.restart().await;
        Served::of(rig).await.page("/overview").await;
    });
}

fn a_test_result_goes_with_its_url_and_a_period_is_the_browsers(latency_ms: u64) {
    Setup::default().env("SILICA_MODEL_URL", "").setting("time_zone", "UTC").run(async |rig| {
        let site = Served::of(rig).await;
        site.run("init", json!({"url": rig.model.url})).await;
        let tab = Tab::with_latency(&site, latency_ms).await;

        tab.go("/settings?profile=Custom").await;
        tab.click("#try-model", "").await;
        tab.sees("#report .finding", "Profile Custom: test answers").await;
        let other = format!("{}/other", rig.model.url);
        rig.call("config", json!({"action": "write", "key": "AIClients.Custom.Url", "value": other})).await;
        tab.sees("#profile-Custom", &other).await;
        assert_eq!(tab.visible("#report .finding").await, json!([]));

        // The second of the two times is enough to send the zone, and the downloads get it too.
        tab.cdp("Emulation.setTimezoneOverride", json!({"timezoneId": "Asia/Tokyo"})).await;
        tab.go("/audit").await;
        tab.types("[name=to]", &format!("2020-03-02{ENTER}")).await;
        tab.sees(".fact", "to 2020-03-02 23:59:59, in the time zone Asia/Tokyo").await;
        let link = tab.eval("document.querySelector('a[href*=\"report.html\"]').getAttribute('href')").await;
        let file = site.page(&format!("{}&from=2020-03-02", link.as_str().unwrap())).await;
        super::assert_has(
            &file,
            &["From 2020-03-02 00:00:00 to 2020-03-02 23:59:59, in the time zone Asia/Tokyo"],
        );
        tab.close().await;
    });
}
