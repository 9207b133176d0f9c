//! Web search, against stand-ins that answer as the three services do.

use std::sync::atomic::{AtomicUsize, Ordering};

use silica::{Error, ErrorCode};
use silica_tests::{
    site::{Reply, Site},
    *,
};

use crate::cli::binary::Binary;

const KEY: &str = "key-0123456789abcdef";

fn answer(status: u16, body: Value) -> Reply {
    Reply::new(status, "application/json", body.to_string())
}

async fn set(rig: &Rig, key: &str, value: &str) {
    rig.call("config", json!({"action": "write", "key": key, "value": value})).await;
}

async fn search(rig: &Rig, query: &str) -> Result<Value, Error> {
    rig.try_call("network", json!({"action": "search", "query": query})).await
}

#[test]
fn without_a_service_the_error_says_how_to_get_one() {
    Setup::default().run(async |rig| {
        assert!(search(rig, "tea").await.unwrap_err().message.contains("silica init --search"));
        set(rig, "web.search", "Brave").await;
        assert!(search(rig, "tea").await.unwrap_err().message.contains("silica secret set BRAVE_API_KEY"));
        let unknown =
            rig.try_call("config", json!({"action": "write", "key": "web.search", "value": "bing"}));
        assert!(unknown.await.unwrap_err().message.contains("give brave, tavily"));
    });
}

#[test]
fn searxng_gives_results_through_the_gate_and_its_failures_are_not_an_empty_list() {
    Setup::default().run(async |rig| {
        let site = Site::start(|hit| match hit.path.as_str() {
            "/sx/search?q=tea+%26+scones&format=json" => answer(
                200,
                json!({"results": [
                {"url": "https://a.example/", "title": "Tea", "content": "At\n five."},
                {"url": "https://a.example/", "title": "Again"},
                {"url": "magnet:?xt=1", "title": "No page"},
                {"url": "https://b.example/", "title": "Scones"},
            ], "unresponsive_engines": [["one", "timeout"]]}),
            ),
            "/sx/search?q=none&format=json" => {
                answer(200, json!({"results": [], "unresponsive_engines": []}))
            }
            "/sx/search?q=down&format=json" => {
                answer(200, json!({"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]}))
            }
            _ => Reply::new(403, "text/html", "Forbidden"),
        })
        .await;
        set(rig, "web.search", &site.at("/sx/search?q=copied")).await;
        rig.being("Ada").await;
        let arguments = json!({"action": "search", "query": "tea & scones"});
        assert_eq!(
            rig.call_as("Ada", "network", arguments.clone()).await.unwrap_err().code,
            ErrorCode::Denied
        );
        assert!(site.hits("/").is_empty());
        rig.rule("network", &site.url, "allow").await;
        let found = rig.call_as("Ada", "network", arguments).await.unwrap();
        let expected = json!([
            {"title": "Tea", "url": "https://a.example/", "snippet": "At five."},
            {"title": "Scones", "url": "https://b.example/", "snippet": ""},
        ]);
        assert_eq!(found["items"], expected);
        assert_eq!(search(rig, "none").await.unwrap()["items"], json!([]));
        assert!(search(rig, "down").await.unwrap_err().message.contains("one (CAPTCHA)"));
        assert!(search(rig, "html only").await.unwrap_err().message.contains("search.formats"));
    });
}

#[test]
fn brave_is_retried_for_its_limit_a_second_and_not_for_its_limit_a_month() {
    Setup::default().env("BRAVE_API_KEY", KEY).run(async |rig| {
        let tries = AtomicUsize::new(0);
        let site = Site::start(move |hit| {
            let error =
                |status, code, detail| answer(status, json!({"error": {"code": code, "detail": detail}}));
            let limited = |remaining| {
                let reply =
                    error(429, "RATE_LIMITED", "Rate limit exceeded").header("x-ratelimit-limit", "1, 2000");
                reply.header("x-ratelimit-remaining", remaining).header("x-ratelimit-reset", "0, 86400")
            };
            match hit.path.trim_start_matches("/res/v1/web/search?q=").split('&').next().unwrap() {
                "tea" if tries.fetch_add(1, Ordering::Relaxed) == 0 => limited("0, 1999"),
                "tea" => answer(
                    200,
                    json!({"type": "search", "web": {"results": [
                        {"title": "Ada&#x27;s", "url": "https://a.example/", "description": "Tea &amp; cake"},
                    ]}}),
                ),
                "none" => answer(200, json!({"type": "search"})),
                "spent" => limited("1, 0"),
                _ => error(422, "SUBSCRIPTION_TOKEN_INVALID", KEY),
            }
        })
        .await;
        set(rig, "web.search", "brave").await;
        set(rig, "web.search_url", &site.url).await;
        let expected = json!([{"title": "Ada's", "url": "https://a.example/", "snippet": "Tea & cake"}]);
        assert_eq!(search(rig, "tea").await.unwrap()["items"], expected);
        assert_eq!(site.hits("/")[0].header("x-subscription-token"), Some(KEY));
        assert_eq!(search(rig, "none").await.unwrap()["items"], json!([]));
        let spent = search(rig, "spent").await.unwrap_err();
        assert!(spent.code == ErrorCode::Limit && spent.message.contains("86400 seconds"), "{spent}");
        let refused = search(rig, "other").await.unwrap_err().message;
        assert!(refused.contains("secret set BRAVE_API_KEY") && !refused.contains(KEY), "{refused}");
        assert_eq!(search(rig, &"a ".repeat(51)).await.unwrap_err().code, ErrorCode::Limit);
        assert_eq!(search(rig, KEY).await.unwrap_err().code, ErrorCode::Denied);
        assert_eq!(site.hits("/").len(), 5);
    });
}

#[test]
fn init_sets_up_tavily_and_stores_its_key() {
    Setup::default().run(async |rig| {
        let site = Site::start(|hit| match hit.text().contains("spent") {
            true => answer(432, json!({"detail": {"error": "Over the plan's limit."}})),
            false => {
                answer(200, json!({"results": [{"title": "T", "url": "https://a.example/", "content": "C"}]}))
            }
        })
        .await;
        set(rig, "web.search_url", &site.url).await;
        let silica = Binary::instead_of(rig).await;
        assert_eq!(silica.run_with(&["init", "--search", "tavily", "--key-stdin"], KEY).await.code, Some(0));
        rig.start().await;
        assert_eq!(search(rig, "tea").await.unwrap()["items"][0]["snippet"], "C");
        let hit = site.hit("/search", 1).await;
        assert_eq!(hit.header("authorization"), Some(&*format!("Bearer {KEY}")));
        assert_eq!(hit.text(), r#"{"query":"tea","max_results":8}"#);
        assert_eq!(search(rig, "spent").await.unwrap_err().code, ErrorCode::Limit);
    });
}
