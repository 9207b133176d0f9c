//! The `log` tool.

use std::time::Duration;

use silica_events::ErrorCode;
use silica_tests::{Setup, Value, http, json, say};

fn each<'a>(page: &'a Value, field: &str) -> Vec<&'a str> {
    page["items"].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

#[test]
fn events_come_newest_first_from_a_level_up() {
    Setup::default().run(async |rig| {
        rig.ask("curator", "hello").await;
        let at = async |level| {
            rig.call("log", json!({"action": "query_logs", "being_id": "curator", "level": level})).await
        };
        assert_eq!(
            each(&at("info").await, "kind"),
            ["turn_finished", "model_responded", "message_received", "soul_written"]
        );
        assert!(each(&at("DEBUG").await, "kind").contains(&"model_requested"));
        assert_eq!(at("warn").await, json!({"items": []}));

        rig.try_call("memory", json!({"action": "read", "key": "absent"})).await.unwrap_err();
        rig.model.script(|_| http(400, "no"));
        rig.engine().ask("curator", "again").await.unwrap_err();
        assert_eq!(each(&at("error").await, "kind"), ["turn_finished", "model_failed"]);
        // The request is repeated, and then tried twice with less of the history. The oldest warning is the failed call.
        assert_eq!(each(&at("warning").await, "level"), [&["error"; 2][..], &["warning"; 4]].concat());
        let error = rig.try_call("log", json!({"action": "query_logs", "level": "loud"})).await.unwrap_err();
        assert!(error.message.contains("debug, info, warning and error"));
    });
}

#[test]
fn pages_hold_each_event_once_while_the_log_grows() {
    Setup::default().run(async |rig| {
        for being in [Value::Null, "curator".into()] {
            rig.ask("curator", &"é".repeat(5000)).await;
            rig.call("memory", json!({"action": "write", "content": "kept"})).await;
            let page = async |limit: u32, offset: &Value| {
                rig.call(
                    "log",
                    json!({"action": "query_logs", "being_id": being, "limit": limit, "offset": offset}),
                )
                .await
            };
            let mut last = page(3, &Value::Null).await;
            let mut all = last["items"].as_array().unwrap().clone();
            while !last["next"].is_null() {
                last = page(3, &last["next"]).await;
                all.extend(last["items"].as_array().unwrap().clone());
            }
            assert_eq!(page(1000, &all[0]["seq"]).await, json!({"items": all}));
            assert!(all.iter().any(|item| item["kind"] == "memory_written"));
            assert!(all.iter().all(|item| item.to_string().len() < 1500));
        }
    });
}

#[test]
fn conversations_are_listed_searched_and_counted_within_times() {
    Setup::new(|_| say("Noted.")).run(async |rig| {
        rig.ask("curator", "The old café").await;
        rig.clock.advance(Duration::from_secs(3 * 86_400));
        rig.ask("curator", "The new cafe").await;
        let all = rig.call("log", json!({"action": "query_conversations"})).await;
        assert_eq!(each(&all, "content"), ["Noted.", "The new cafe", "Noted.", "The old café"]);
        assert_eq!(each(&all, "from"), ["curator", "user-0", "curator", "user-0"]);
        let found = rig.call("log", json!({"action": "query_conversations", "keyword": "CAFÉ"})).await;
        assert_eq!(each(&found, "content"), ["The new cafe", "The old café"]);
        let lately = json!({"action": "query_conversations", "keyword": "cafe", "start_time": "1d"});
        assert_eq!(each(&rig.call("log", lately).await, "content"), ["The new cafe"]);

        let stats = rig.call("log", json!({"action": "get_stats"})).await;
        assert_eq!((&stats["turns"], &stats["complete"]), (&json!(2), &json!(true)));
        assert_eq!(rig.call("log", json!({"action": "get_stats", "start_time": "1d"})).await["turns"], 1);
        let long_ago = json!({
            "action": "query_logs", "being_id": "curator", "level": "info",
            "start_time": "2020-04-20T00:00:00Z", "end_time": "2020-04-26T23:59:59Z",
        });
        assert_eq!(rig.call("log", long_ago).await, json!({"items": []}));
    });
}

#[test]
fn a_being_sees_only_its_own_unless_a_rule_allows_more() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        let bob = rig.being("bob").await;
        rig.ask("bob", "The merger is in May.").await;
        let queries = [
            json!({"action": "query_logs", "level": "debug"}),
            json!({"action": "query_conversations"}),
            json!({"action": "query_conversations", "keyword": "merger"}),
        ];
        let of_bob = |query: &Value| {
            let mut query = query.clone();
            query["being_id"] = "bob".into();
            query
        };
        let sees = async |being, query| {
            rig.call_as(being, "log", query).await.unwrap().to_string().contains("in May")
        };
        for query in &queries {
            assert!(!sees("ada", query.clone()).await);
            assert!(sees("bob", query.clone()).await && sees("curator", query.clone()).await);
            assert_eq!(rig.call_as("ada", "log", of_bob(query)).await.unwrap_err().code, ErrorCode::Denied);
        }
        assert_eq!(rig.call_as("ada", "log", json!({"action": "get_stats"})).await.unwrap()["turns"], 0);
        rig.rule("data", format!("{bob}.log"), "allow").await;
        for query in &queries {
            assert!(sees("ada", of_bob(query)).await);
        }
    });
}
