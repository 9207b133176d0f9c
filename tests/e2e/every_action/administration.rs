//! Permissions, settings, spending, and the two tools that serve a small window.

use silica::ErrorCode::{Denied, Limit};
use silica_tests::{Rig, ScriptedModel, call, json, say, steps};

use super::{assert_has, using};

pub(super) async fn permissions(rig: &mut Rig) {
    rig.being("Ada").await;
    let file = rig.files.join("a.txt").display().to_string();
    std::fs::write(&file, "outside").unwrap();
    let (permission, disk) = (using("permission"), using("disk").by("Ada").with("path", file.as_str()));
    let (ada, acl) = (permission.with("being_id", "Ada"), permission.with("permission_type", "filesystem"));
    let (query, rule) =
        (acl.with("being_id", "Ada").with("resource", file), acl.with("resource_prefix", json!(rig.files)));
    let rule = rule.with("access", "read");
    disk.refuses(rig, "read", json!({}), Denied).await;
    query.gives(rig, "query_permission", json!({}), json!({"result": "deny"})).await;

    rule.run(rig, "manage_acl", json!({"acl_action": "add_rule", "acl_result": "allow"})).await;
    disk.gives(rig, "read", json!({}), json!({"content": "outside"})).await;
    disk.refuses(rig, "write", json!({"content": "x"}), Denied).await;
    query.gives(rig, "query_permission", json!({}), json!({"result": "allow", "step": "acl"})).await;
    let listed = json!({"items": [{"resource_prefix": rig.files, "access": "read", "acl_result": "allow"}]});
    acl.gives(rig, "manage_acl", json!({"acl_action": "list_rules"}), listed).await;
    rule.run(rig, "manage_acl", json!({"acl_action": "remove_rule"})).await;
    disk.refuses(rig, "read", json!({}), Denied).await;

    let code = json!({"code": "(request) => request.access === 'read' ? 'allowed' : 'denied'"});
    ada.gives(rig, "get_callback", json!({}), json!({"default": true})).await;
    ada.run(rig, "set_callback", code.clone()).await;
    ada.gives(rig, "get_callback", json!({}), code).await;
    disk.gives(rig, "read", json!({}), json!({"content": "outside"})).await;
    query.gives(rig, "query_permission", json!({}), json!({"result": "allow", "step": "callback"})).await;
}

pub(super) async fn settings(rig: &mut Rig) {
    let config = using("config");
    let (beings, ada) = (config.with("key", "Limits.Beings"), json!({"name": "Ada", "soul": "You are Ada."}));
    beings.run(rig, "write", json!({"value": 1})).await;
    using("silicon_manager").refuses(rig, "create_being", ada.clone(), Limit).await;
    beings.gives(rig, "read", json!({}), json!({"key": "limits.beings", "value": 1})).await;
    let listed = config.run(rig, "list", json!({})).await;
    let is_written = |item: &&silica_tests::Value| item["key"] == "limits.beings";
    assert_eq!(listed["items"].as_array().unwrap().iter().find(is_written).unwrap()["value"], 1);
    beings.run(rig, "unset", json!({})).await;
    using("silicon_manager").run(rig, "create_being", ada).await;

    let other = ScriptedModel::start(|_| say("from the other")).await;
    let profile = json!({"profile": "Other", "url": other.url, "model": "small"});
    config.with("context_tokens", 100_000).run(rig, "set_ai_config", profile.clone()).await;
    config.gives(rig, "get_ai_config", json!({"profile": "other"}), profile).await;
    config.gives(rig, "read", json!({"key": "AIClients.Other.Model"}), json!({"value": "small"})).await;
    using("silicon_manager").run(rig, "update_being", json!({"being_id": "Ada", "model": "Other"})).await;
    assert_eq!(rig.ask("Ada", "Hello.").await, "from the other");
    assert_eq!(other.last().body["model"], "small");
}

pub(super) async fn spending(rig: &mut Rig) {
    let prices = json!({"settings": {"InputPrice": 1000, "OutputPrice": 10_000}});
    using("config").run(rig, "set_ai_config", prices).await;
    rig.being("Ada").await;
    for being in ["Ada", "curator", "curator"] {
        rig.ask(being, "Hello.").await;
    }
    for (range, spans) in [("today", 24), ("week", 168), ("month", 30), ("year", 12)] {
        let audit = using("token_audit").with("time_range", range);
        let all = json!({"prompt_tokens": 300, "completion_tokens": 30, "total_tokens": 330, "cost": 0.6});
        audit.gives(rig, "summary", json!({}), all).await;
        let trend = audit.run(rig, "trend", json!({"being_id": "Ada"})).await;
        let totals =
            trend["items"].as_array().unwrap().iter().map(|span| span["total_tokens"].as_u64().unwrap());
        assert_eq!((totals.len(), totals.sum::<u64>(), &trend["total_tokens"]), (spans, 110, &json!(110)));
    }
}

pub(super) async fn small_windows(rig: &mut Rig) {
    let result = using("calendar").run(rig, "list_calendars", json!({})).await.to_string();
    let number = rig.events("tool_called").await[0].seq;
    let rest = rig.call("read_result", json!({"call": number, "offset": 9})).await;
    assert_has(&rest, json!({"text": result.get(9..), "bytes": result.len()}));

    rig.environment.insert("SILICA_CONTEXT_TOKENS".to_owned(), "8192".to_owned());
    rig.restart().await;
    rig.model.script(steps([call("load_tools", json!({"tools": ["knowledge"]}))]));
    rig.ask("curator", "Hello.").await;
    let is_shown: Vec<bool> =
        rig.model.seen().iter().map(|seen| seen.tools().contains(&"knowledge")).collect();
    assert_eq!(is_shown, [false, true]);
}
