//! The console speaks in words for people, and offers nothing that can only fail.

use silica_tests::*;

use super::{
    Served,
    chromium::{ENTER, Tab, at_both_latencies},
};

at_both_latencies!(refusals_are_in_the_words_of_the_page);

fn refusals_are_in_the_words_of_the_page(latency_ms: u64) {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        rig.call("project", json!({"action": "create", "name": "Kiln"})).await;
        let site = Served::of(rig).await;
        let tab = Tab::with_latency(&site, latency_ms).await;
        let refusal = async || {
            tab.sees("form .problem", "").await;
            tab.visible("form .problem").await
        };

        tab.go("/projects").await;
        tab.click("#new summary", "").await;
        tab.types("[name=name]", &format!("kiln{ENTER}")).await;
        assert_eq!(
            refusal().await,
            json!(["The project “Kiln” already has that name; use it, or choose another"])
        );
        tab.holds("[name=name]", "kiln").await;

        tab.go("/settings").await;
        tab.replace("[id='value-budgets.day_tokens']", &format!("lots{ENTER}")).await;
        assert_eq!(
            refusal().await,
            json!(["That is no value for budgets.day_tokens: expected a whole number"])
        );

        rig.call("config", json!({"action": "write", "key": "budgets.day_tokens", "value": 10})).await;
        tab.go("/chat").await;
        tab.types("#message", &format!("Hello{ENTER}")).await;
        tab.sees(".turn .problem", "“Settings → Budgets → day_tokens”").await;

        rig.call("project", json!({"action": "archive", "project_id": "Kiln"})).await;
        rig.call("silicon_manager", json!({"action": "retire", "being_id": "Ada"})).await;
        let controls = "main form[data-command], main :is(button, input)[data-command]:enabled";
        for (path, offered) in [
            ("/projects/Kiln", json!(["Restore", "Destroy"])),
            ("/projects/Kiln?tab=tools", json!([])),
            ("/beings/Ada", json!([])),
            ("/beings/Ada?tab=notes", json!([])),
            ("/chat/Ada", json!([])),
        ] {
            tab.go(path).await;
            assert_eq!(tab.visible(controls).await, offered, "{path}");
        }
        tab.close().await;
    });
}
