//! Settings: where they come from, and reading and changing them.

use silica::{
    ErrorCode,
    commands::{Ruling, Status},
};
use silica_core::settings;
use silica_tests::*;

fn write(key: &str, value: impl Into<Value>) -> Value {
    json!({"action": "write", "key": key, "value": value.into()})
}

async fn read(rig: &Rig, key: &str) -> (Value, Value) {
    let read = rig.call("config", json!({"action": "read", "key": key})).await;
    (read["value"].clone(), read["source"].clone())
}

#[test]
fn a_write_applies_at_once_outlives_a_restart_and_can_be_unset() {
    let info = json!({"action": "list_beings"});
    Setup::new(move |_| call("system", info.clone())).run(async |rig| {
        assert_eq!(read(rig, "AIClients.Ollama.Model").await, (json!("auto"), json!("default")));
        let written = rig.call("config", write("LIMITS.chat-rounds", "2")).await;
        assert_eq!(written, json!({"key": "limits.chat_rounds", "value": 2}));
        assert!(rig.engine().ask("curator", "Go.").await.unwrap_err().message.contains("its 2 rounds"));

        rig.restart().await;
        assert_eq!(read(rig, "limits.chat_rounds").await, (json!(2), json!("written")));
        let unset = json!({"action": "unset", "key": "limits.chat_rounds"});
        rig.call("config", unset.clone()).await;
        assert_eq!(read(rig, "limits.chat_rounds").await, (json!(128), json!("default")));
        assert_eq!(rig.try_call("config", unset).await.unwrap_err().code, ErrorCode::Conflict);
    });
}

#[test]
fn a_write_that_a_flag_or_a_variable_outranks_says_so() {
    Setup::default().setting("limits.hops", 5).run(async |rig| {
        let flagged = rig.call("config", write("limits.hops", 9)).await;
        assert_eq!(flagged["outranked_by"], "flag");
        assert_eq!(read(rig, "limits.hops").await, (json!(5), json!("flag")));
        let model = rig.call("config", write("AIClients.Default.Model", "mine")).await;
        assert_eq!(model["note"], "It is saved, but has no effect while SILICA_MODEL is set.");

        rig.environment.remove("SILICA_MODEL");
        rig.restart().await;
        rig.ask("curator", "Hello.").await;
        assert_eq!(rig.model.last().body["model"], "mine");
    });
}

#[test]
fn of_the_file_and_a_write_the_later_wins_in_any_encoding() {
    Setup::default().run(async |rig| {
        let file = rig.home.join("config.toml");
        std::fs::write(&file, "\u{feff}[Limits]\r\nhops = 3\r\n").unwrap();
        rig.restart().await;
        assert_eq!(read(rig, "limits.hops").await, (json!(3), json!("file")));
        rig.call("config", write("limits.hops", 4)).await;
        rig.restart().await;
        assert_eq!(read(rig, "limits.hops").await, (json!(4), json!("written")));

        let utf16: Vec<u8> = "\u{feff}limits.hops = 6".encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(&file, utf16).unwrap();
        rig.restart().await;
        assert_eq!(read(rig, "limits.hops").await, (json!(6), json!("file")));

        rig.stop().await;
        std::fs::write(&file, "[limits]\nhop = 3").unwrap();
        let refused = rig.builder().open().await.err().unwrap().to_string();
        assert!(refused.contains("config.toml") && refused.contains("no setting `limits.hop`"), "{refused}");
        std::fs::remove_file(&file).unwrap();
    });
}

#[test]
fn a_model_changes_a_setting_only_with_the_users_leave() {
    Setup::new(steps([call("config", write("budgets.day_tokens", 99_000_000))])).run(async |rig| {
        for (ruling, value) in [(Ruling::deny(), 30_000_000), (Ruling::allow(), 99_000_000)] {
            rig.tell("curator", "Spend more.").await;
            let question = rig.answer(ruling).await;
            assert_eq!(question.resource, "config.write");
            assert_eq!(question.detail.unwrap(), "budgets.day_tokens: 30000000 → 99000000");
            rig.idle().await;
            assert_eq!(read(rig, "budgets.day_tokens").await.0, value);
        }
        rig.being("Ada").await;
        let denied = rig.call_as("Ada", "config", json!({"action": "list"})).await;
        assert_eq!(denied.unwrap_err().code, ErrorCode::Denied);
    });
}

#[test]
fn a_bad_write_is_refused_with_what_would_be_right() {
    Setup::default().run(async |rig| {
        for (arguments, right) in [
            (write("limits.hop", 1), "hops"),
            (write("limits.hops", "many"), "nonzero u32"),
            (write("time_zone", "Mars/Olympus"), "time_zone"),
            (write("profile", "Olama"), "the profiles are"),
            (write("AIClients.Ollama.Fallback", "nobody"), "the profiles are"),
            (write("AIClients.Ollama.Url", "ftp://"), "Write it like"),
            (write("AIClients.Ollama.Model", ""), "use unset"),
            (json!({"action": "set_ai_config"}), "give url, model"),
            (json!({"action": "set_ai_config", "profile": "a.b", "model": "m"}), "dot"),
        ] {
            let message = rig.try_call("config", arguments.clone()).await.unwrap_err().message;
            assert!(message.contains(right), "{arguments}: {message}");
        }
        assert!(rig.events("setting_changed").await.is_empty());
    });
}

#[test]
fn a_key_is_never_shown_and_never_becomes_a_setting() {
    let (known, unknown) = ("sk-known-0123456789", "sk-unknown-0123456789");
    Setup::default().env("SILICA_API_KEY", known).run(async |rig| {
        for arguments in [
            write("AIClients.Default.ApiKey", unknown),
            write("AIClients.Default.ApiKey", known),
            write("AIClients.Default.Model", known),
            write("OPENAI_API_KEY", unknown),
            write("AIClients.Default.Url", format!("{}?key={unknown}", rig.model.url)),
            json!({"action": "set_ai_config", "settings": {"ApiKey": unknown}}),
            json!({"action": "set_ai_config", "model": "m", "api_key": unknown}),
        ] {
            let message = rig.try_call("config", arguments).await.unwrap_err().message;
            assert!(message.contains("silica secret set") && !message.contains("0123456789"), "{message}");
        }
        assert!(rig.events("setting_changed").await.is_empty());

        assert!(!format!("{:?}", rig.events("tool_called,tool_finished").await).contains("0123456789"));

        let config = rig.call("config", json!({"action": "get_ai_config"})).await;
        assert_eq!((&config["api_key"], &config["has_key"]), (&json!("SILICA_API_KEY"), &json!(true)));
        let all = rig.call("config", json!({"action": "list"})).await;
        assert!(!format!("{config}{all}").contains(known));
        let missing = rig.call("config", write("AIClients.OpenAI.ApiKey", "WORK_KEY")).await;
        assert!(missing["note"].as_str().unwrap().contains("silica secret set WORK_KEY"));
    });
}

#[test]
fn a_profile_is_set_up_whole_or_not_at_all_and_serves_an_empty_environment() {
    let bare = || {
        Setup::default().env("SILICA_MODEL_URL", "").env("SILICA_MODEL", "").env("SILICA_CONTEXT_TOKENS", "")
    };
    bare().run(async |rig| {
        let mut mine = json!({
            "action": "set_ai_config", "profile": "Mine", "url": rig.model.url, "model": "m1", "default": true,
            "settings": {"input_price": 2, "Temperature": -1},
        });
        rig.try_call("config", mine.clone()).await.unwrap_err();
        assert!(rig.events("setting_changed").await.is_empty());

        mine["settings"]["Temperature"] = json!(0.5);
        rig.call("config", mine).await;
        rig.restart().await;
        assert_eq!(rig.engine().run(Status {}).await.unwrap().model.profile, "Mine");
        rig.ask("curator", "Hello.").await;
        let sent = rig.model.last().body;
        assert_eq!((&sent["model"], &sent["temperature"]), (&json!("m1"), &json!(0.5)));

        rig.call("config", json!({"action": "unset", "key": "aiclients.mine"})).await;
        assert!(!rig.core().settings().unwrap().profiles.contains_key("Mine"));
    });

    let crashes = at_every_crash_point(bare, async |rig| {
        let both = json!({"action": "set_ai_config", "url": rig.model.url, "model": "m2"});
        rig.arm();
        rig.despite_crash(silica::commands::CallTool::new("config", both)).await;
        rig.idle().await;
        assert!([0, 2].contains(&rig.events("setting_changed").await.len()));
    });
    assert!(crashes >= 4);
}

#[test]
fn the_table_in_the_docs_has_every_setting() {
    const GROUPS: [(&str, &str); 9] = [
        ("", "General"),
        ("AIClients", "Model profiles"),
        ("budgets", "Budgets"),
        ("limits", "Limits"),
        ("web", "The web"),
        ("shell", "Commands"),
        ("embeddings", "Searching by meaning"),
        ("backup", "Backups"),
        ("*", "Others"),
    ];
    let group_of = |key: &str| {
        let prefix = key.split_once('.').map_or("", |(prefix, _)| prefix);
        GROUPS.iter().position(|(group, _)| *group == prefix).unwrap_or(GROUPS.len() - 1)
    };
    let mut lists = vec![String::new(); GROUPS.len()];
    for setting in settings::reference() {
        assert!(!setting.description.is_empty(), "{} has no doc comment", setting.key);
        let default =
            if setting.default.is_null() { String::new() } else { format!(" (`{}`)", setting.default) };
        lists[group_of(&setting.key)] += &format!("- `{}`{default}: {}\n", setting.key, setting.description);
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
    let page = std::fs::read_to_string(path).unwrap();
    let mut current = page.split_once("\n### General\n").unwrap().0.to_owned();
    for ((_, title), list) in GROUPS.iter().zip(lists).filter(|(_, list)| !list.is_empty()) {
        current += &format!("\n### {title}\n\n{list}");
    }
    match std::env::var_os("SILICA_REWRITE_DOCS") {
        Some(_) => std::fs::write(path, current).unwrap(),
        None => assert!(
            page == current,
            "docs/settings.md is out of date; run this test with SILICA_REWRITE_DOCS=1"
        ),
    }
}
