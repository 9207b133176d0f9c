//! The web console: over bare HTTP, and in a real Chromium.

mod access;
mod boards;
mod chromium;
mod clicks;
mod commands;
mod first_run;
mod flows;
mod long_logs;
mod pages;
mod truth;
mod typing;
mod wording;

use std::net::SocketAddr;

use silica::console::Console;
use silica_tests::{
    client::{Fetched, fetch},
    *,
};

/// The console of a rig's engine.
struct Served {
    console: Console,
    address: SocketAddr,
    token: String,
}

impl Served {
    async fn of(rig: &Rig) -> Self {
        Self::at(rig, "127.0.0.1:0").await
    }

    async fn at(rig: &Rig, address: &str) -> Self {
        let console = Console::start(rig.engine(), Some(address)).await.unwrap();
        let token = console.link().split_once("token=").unwrap().1.to_owned();
        Self { address: console.address(), console, token }
    }

    /// A request that has the token.
    async fn send(&self, request: &str, body: &str) -> Fetched {
        fetch(self.address, request, &[("authorization", &format!("Bearer {}", self.token))], body).await
    }

    /// A page that must be there.
    async fn page(&self, path: &str) -> String {
        let page = self.send(&format!("GET {path}"), "").await;
        assert_eq!(page.status, 200, "{path}: {}", page.body);
        page.body
    }

    /// A command's result, or its `error`.
    async fn run(&self, method: &str, params: Value) -> Value {
        serde_json::from_str(&self.send(&format!("POST /api/{method}"), &params.to_string()).await.body)
            .unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in:\n{text}"));
}

#[test]
fn pages_are_served_after_the_consoles_loop_is_killed() {
    Setup::default().run(async |rig| {
        let served = Served::of(rig).await;
        kill_loop(rig.core(), "console").await;
        assert_has(&served.page("/overview").await, &["timer scheduler", "it was killed"]);
    });
}

#[test]
fn conversations_are_listed_searched_opened_and_exported() {
    Setup::default().run(async |rig| {
        let served = Served::of(rig).await;
        let asked = served.run("ask", json!({"conversation": "<b>Tax", "message": "Receipts & more"})).await;
        let id = asked["conversation"].as_str().unwrap();
        rig.ask("curator", "Weather").await;
        assert_has(
            &served.page("/conversations").await,
            &["&#60;b&#62;Tax", "Weather", "conversations.delete"],
        );
        assert_has(
            &served.page("/conversations?q=receipt").await,
            &[&format!("/chat/{id}?before="), "Receipts"],
        );
        assert_has(&served.page(&format!("/chat/{id}")).await, &["Receipts", &format!("conversation={id}")]);
        assert!(!served.page("/chat").await.contains("Receipts"));
        assert_has(
            &served.page(&format!("/conversations/{id}/export/markdown")).await,
            &["# <b>Tax", "Receipts & more"],
        );
    });
}

#[test]
fn the_audit_opens_with_the_report_that_can_be_downloaded() {
    Setup::default().run(async |rig| {
        rig.ask("curator", "Hello.").await;
        let served = Served::of(rig).await;
        let head = rig.engine().run(silica::commands::Verify::default()).await.unwrap().head_hash.to_string();
        for path in ["/audit?of=curator&from=1d", "/audit/export/report.html?of=curator&from=1d"] {
            assert_has(
                &served.page(path).await,
                &[&head, "only the being curator", "Prompts to a model", "1 request"],
            );
        }
        assert_has(&served.page("/audit/export/sent.csv").await, &[&rig.model.url]);
        assert_has(&served.page("/audit/export/usage.csv").await, &[",curator,"]);
        assert_has(&served.page("/audit?from=nonsense").await, &["nonsense", "class=\"problem\""]);
        assert_has(&served.page("/audit?events=all").await, &["Hold still"]);
    });
}
