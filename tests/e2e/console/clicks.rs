//! A click in the console does one thing, to what the user saw.

use silica::commands::{ListApprovals, ListRemembered, ListTurns};
use silica_events::ErrorCode;
use silica_tests::*;

use super::{
    Served,
    chromium::{ENTER, Tab, at_both_latencies},
};

at_both_latencies!(two_clicks_act_once, an_answer_or_a_confirmation_is_for_what_was_shown);

fn two_clicks_act_once(latency_ms: u64) {
    Setup::new(|_| Say::Stall(Vec::new())).run(async |rig| {
        rig.call("project", json!({"action": "create", "name": "Kiln"})).await;
        for name in ["Ada", "Bo"] {
            rig.being(name).await;
            rig.grant(name, "network", "example.org").await;
            rig.call("project", json!({"action": "assign", "project_id": "Kiln", "being_id": name})).await;
            rig.tell(name, "Think.").await;
        }
        let site = Served::of(rig).await;
        let tab = Tab::with_latency(&site, latency_ms).await;
        let twice = async |path, selector, words, gap_ms| {
            tab.go(path).await;
            tab.click_twice(selector, words, gap_ms).await;
            tab.settled().await;
        };

        twice("/permissions", "button", "Revoke", 300).await;
        assert_eq!(rig.engine().run(ListRemembered {}).await.unwrap().items.len(), 1);
        let turns = async || rig.engine().run(ListTurns {}).await.unwrap().items.len();
        let before = turns().await;
        twice("/overview", "button", "Stop", 200).await;
        assert_eq!((before > 1, turns().await), (true, before - 1));
        twice("/projects/Kiln", "#people button", "Remove", 300).await;
        assert_eq!(tab.visible("#people li button").await, json!(["Remove"]));
        twice("/projects/Kiln", "button", "Archive", 300).await;
        assert_eq!(tab.visible("#ending button").await, json!(["Restore", "Destroy"]));
        twice("/beings/Ada", "button", "Pause", 200).await;
        assert_eq!(rig.events("being_status_changed").await.len(), 1);

        rig.model.script(|_| say("Done."));
        let timer =
            rig.call("timer", json!({"action": "create", "message": "Look", "cron": "0 9 1 1 *"})).await;
        twice("/beings/curator?tab=timers", "button", "Run now", 100).await;
        let calls = rig.events("tool_called").await;
        let runs = calls.iter().filter(|call| call.data.to_string().contains(timer["id"].as_str().unwrap()));
        assert_eq!(runs.count(), 1);

        // A tool comes back on with the actions that it had.
        let off = json!({"action": "update_being", "being_id": "Bo", "tools": {"disk.delete": false}});
        assert_eq!(rig.call("silicon_manager", off).await["tools_off"], json!(["disk.delete"]));
        let tools_off = async || {
            rig.call("silicon_manager", json!({"action": "get_code", "being_id": "Bo"})).await["tools_off"]
                .take()
        };
        let is_on = async || tab.eval("document.getElementById('switch-disk').checked").await;
        twice("/beings/Bo?tab=tools", "#switch-disk", "", 100).await;
        assert_eq!(json!([is_on().await, tools_off().await]), json!([false, ["disk", "disk.delete"]]));
        tab.click("#switch-disk", "").await;
        tab.settled().await;
        assert_eq!(json!([is_on().await, tools_off().await]), json!([true, ["disk.delete"]]));
        tab.close().await;
    });
}

fn an_answer_or_a_confirmation_is_for_what_was_shown(latency_ms: u64) {
    Setup::default().run(async |rig| {
        let (draft, thesis) = (rig.files.join("a.txt"), rig.files.join("b.txt"));
        std::fs::write(&thesis, "Thesis").unwrap();
        let write = json!({"action": "write", "path": draft, "content": "Draft"});
        rig.model.script(steps([calls([("disk", write), ("disk", json!({"action": "delete", "path": thesis}))])]));
        rig.tell("curator", "Tidy up.").await;
        let site = Served::of(rig).await;
        let tab = Tab::with_latency(&site, latency_ms).await;

        // The second question is clicked at the instant that it appears.
        tab.go("/chat").await;
        tab.eval("document.addEventListener('refreshed', () => { \
            const next = [...document.querySelectorAll('.question')].find((it) => it.textContent.includes('delete this')); \
            if (!next || window.clicked) return; \
            next.querySelector('.primary').dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true, detail: 1})); \
            document.body.dataset.clicked = window.clicked = true; })").await;
        tab.click_twice(".question button", "Allow once", 300).await;
        tab.until("document.body.dataset.clicked").await;
        tab.settled().await;
        let open = rig.engine().run(ListApprovals {}).await.unwrap().items;
        assert_eq!((open[0].verb.as_str(), draft.exists(), thesis.exists()), ("delete", true, true));

        // Nor does a question that arrives move the one under the pointer.
        let button = tab.sees(".question .primary", "").await;
        let hover = json!({"type": "pointerMove", "origin": button, "x": 0, "y": 0});
        tab.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": [hover]}]})).await;
        let top = "Math.round(document.querySelector('.question .primary').getBoundingClientRect().top / 4)";
        let before = tab.eval(top).await;
        rig.call("task", json!({"action": "create", "description": "Tidy more"})).await;
        tab.until("document.querySelectorAll('.question').length === 2").await;
        assert_eq!(tab.eval(top).await, before);

        rig.rule("network", "example.org", "allow").await;
        tab.go("/permissions").await;
        tab.click("#rules a", "Remove").await;
        tab.sees("#trial", "were removed").await;
        rig.rule("network", "example.org", "deny").await;
        tab.click("button", "Remove the rule").await;
        tab.sees("#gone", "replaced or removed").await;
        let stale = json!({
            "action": "manage_acl", "acl_action": "remove_rule",
            "permission_type": "network", "resource_prefix": "example.org", "acl_result": "allow",
        });
        assert_eq!(rig.try_call("permission", stale).await.unwrap_err().code, ErrorCode::Conflict);
        assert!(rig.events("rule_removed").await.is_empty());

        tab.types("[name=resource_prefix]", &format!("/tried{ENTER}")).await;
        tab.sees("#trial", "/tried").await;
        tab.replace("[name=resource_prefix]", "/typed").await;
        assert_eq!(tab.visible("#trial button").await, json!([]));
        tab.keys(ENTER).await;
        tab.sees("#trial", "/typed").await;
        tab.click("button", "Save the rule").await;
        tab.sees("#rules li", "/typed").await;
        assert_eq!(rig.events("rule_added").await.len(), 3);
        tab.close().await;
    });
}
