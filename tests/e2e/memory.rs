//! The `memory` tool, recall and compression.

use silica::commands::CallTool;
use silica_events::{ErrorCode, Timestamp};
use silica_tests::{Rig, Say, Seen, Setup, Value, at_every_crash_point, call, http, json, say, steps};

async fn write(rig: &Rig, key: &str, content: &str) -> Value {
    rig.call("memory", json!({"action": "write", "key": key, "content": content})).await
}

async fn items(rig: &Rig, arguments: Value) -> Vec<Value> {
    rig.call("memory", arguments).await["items"].as_array().unwrap().clone()
}

async fn search(rig: &Rig, query: &str) -> Vec<Value> {
    items(rig, json!({"action": "search", "query": query})).await
}

fn each<'a>(items: &'a [Value], field: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[field].as_str().unwrap()).collect()
}

async fn compress(rig: &mut Rig) {
    assert_eq!(rig.call("memory", json!({"action": "compress"})).await["status"], "requested");
    rig.idle().await;
}

/// A model whose summaries keep nothing.
fn forgetful(seen: &Seen) -> Say {
    say(if seen.is_summary() { "We chatted." } else { "Noted." })
}

async fn new_conversation(rig: &Rig) {
    let command: silica::commands::NewConversation = serde_json::from_value(json!({})).unwrap();
    rig.engine().run(command).await.unwrap();
}

#[test]
fn a_key_is_written_read_overwritten_and_deleted() {
    Setup::default().run(async |rig| {
        let first = write(rig, "important_fact", "Der Bericht ist freitags fällig.").await;
        let range = json!({"start": "2026-04-01", "end": "2099-04-26"});
        let read = items(rig, json!({"action": "read", "key": "important_fact", "time_range": range})).await;
        assert_eq!(each(&read, "content"), ["Der Bericht ist freitags fällig."]);

        let second = write(rig, " Important_Fact", "Jetzt montags.").await;
        assert_eq!(second["replaced"], first["id"]);
        assert!(search(rig, "freitags").await.is_empty());
        assert_eq!(each(&search(rig, "important fact").await, "content"), ["Jetzt montags."]);
        let by_id = items(rig, json!({"action": "read", "id": second["id"]})).await;
        assert_eq!(each(&by_id, "key"), ["Important_Fact"]);
        let stats = rig.call("memory", json!({"action": "get_stats"})).await;
        assert_eq!([&stats["total"], &stats["keys"], &stats["bytes"]], [1, 1, 14]);

        rig.call("memory", json!({"action": "delete", "key": "important_fact"})).await;
        assert!(search(rig, "montags").await.is_empty());
        assert!(items(rig, json!({"action": "list"})).await.is_empty());
    });
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    Setup::default().setting("limits.entry_bytes", 10).run(async |rig| {
        use ErrorCode::{InvalidArguments, Limit, NotFound};
        for (arguments, code) in [
            (json!({"action": "write", "content": " "}), InvalidArguments),
            (json!({"action": "write", "content": "日本語です"}), Limit),
            (json!({"action": "write", "content": "a", "key": "é".repeat(201)}), InvalidArguments),
            (json!({"action": "delete"}), InvalidArguments),
            (json!({"action": "delete", "id": "memory-1"}), NotFound),
            (json!({"action": "read", "key": "absent"}), NotFound),
            (json!({"action": "read", "id": "event-99999"}), NotFound),
            (json!({"action": "list", "time_range": {"start": "not a date"}}), InvalidArguments),
            (json!({"action": "search", "query": " "}), InvalidArguments),
        ] {
            assert_eq!(
                rig.try_call("memory", arguments.clone()).await.unwrap_err().code,
                code,
                "{arguments}"
            );
        }
        assert!(rig.events("memory_written,memory_deleted").await.is_empty());
    });
}

#[test]
fn lists_are_paged_and_an_end_date_includes_its_day() {
    Setup::default().setting("time_zone", "UTC").run(async |rig| {
        for (time, content) in [("01T10", "one"), ("02T23", "two"), ("03T00", "three")] {
            let time = chrono::DateTime::parse_from_rfc3339(&format!("2031-03-{time}:30:00Z")).unwrap();
            rig.clock.set(Timestamp::from(time));
            write(rig, "", content).await;
        }
        let range = json!({"start": "1 March 2031", "end": "2031-03-02"});
        assert_eq!(
            each(&items(rig, json!({"action": "read", "time_range": range})).await, "content"),
            ["two", "one"]
        );
        let page = rig.call("memory", json!({"action": "list", "limit": 2})).await;
        assert_eq!(
            each(&items(rig, json!({"action": "list", "offset": page["next"]})).await, "content"),
            ["one"]
        );
    });
}

#[test]
fn a_long_memory_is_found_and_recalled_by_the_part_that_matches() {
    Setup::default().run(async |rig| {
        let text = format!("{0}The vault opens with 8812. {0}", "Lorem ipsum dolor é. ".repeat(5000));
        write(rig, "", &text).await;
        let found = &search(rig, "vault").await[0];
        assert!(found["content"].as_str().is_some_and(|part| part.contains("8812") && part.len() < 1100));
        assert_eq!(found["cut"], true);
        assert_eq!(items(rig, json!({"action": "read", "id": found["id"]})).await[0]["content"], text);
        rig.ask("curator", "How does the vault open?").await;
        let seen = rig.model.last();
        assert!(seen.opening().contains("8812") && seen.opening().len() < 1000);
    });
}

#[test]
fn what_bears_on_a_message_is_recalled_and_the_log_says_which() {
    Setup::default().run(async |rig| {
        let dog = write(rig, "dog", "He is called Biscuit.").await;
        write(rig, "", "The report is due on Fridays.").await;
        rig.ask("curator", "What is the name of my dog?").await;
        let opening = rig.model.last().opening().to_owned();
        assert!(opening.contains("Remembered data") && opening.contains("your memory `dog`"), "{opening}");
        assert!(opening.ends_with("He is called Biscuit.\n\nWhat is the name of my dog?"), "{opening}");
        assert!(!opening.contains("Fridays"));
        let recalled = &rig.events("turn_started").await[0].data["recalled"];
        assert_eq!(dog["id"], format!("memory-{}", recalled[0]));

        rig.call("memory", json!({"action": "delete", "id": dog["id"]})).await;
        for message in ["What is the name of my dog?", "Is it on?", "Write a poem about the sea."] {
            rig.ask("curator", message).await;
            assert!(!rig.model.last().opening().contains("Remembered"), "{message}");
        }
    });
}

#[test]
fn recall_keeps_to_its_budget_which_a_small_window_lowers() {
    let limited = Setup::default().setting("limits.recall_tokens", 256);
    for setup in [limited, Setup::default().env("SILICA_CONTEXT_TOKENS", 4096)] {
        setup.run(async |rig| {
            for number in 0..20 {
                write(rig, "", &format!("Orchid {number} {}", "needs light. ".repeat(14))).await;
            }
            rig.ask("curator", "orchids?").await;
            let opening = rig.model.last().opening().to_owned();
            assert_eq!(opening.matches("Orchid ").count(), 2, "{opening}");
        });
    }
}

#[test]
fn an_index_that_cannot_be_opened_fails_a_search_but_no_turn() {
    Setup::default().run(async |rig| {
        write(rig, "", "The walrus is called Paul.").await;
        std::fs::create_dir_all(rig.home.join("cache")).unwrap();
        std::fs::write(rig.home.join("cache/search"), "in the way").unwrap();
        assert_eq!(rig.ask("curator", "walrus?").await, "done");
        let error = rig.try_call("memory", json!({"action": "search", "query": "walrus"})).await.unwrap_err();
        assert!(error.message.contains("cache/search"), "{error}");
    });
}

#[test]
fn a_code_word_outlasts_two_compactions() {
    Setup::new(forgetful).run(async |rig| {
        assert_eq!(rig.call("memory", json!({"action": "compress"})).await["status"], "nothing_to_compress");
        rig.ask("curator", "The code word is PERIWINKLE.").await;
        compress(rig).await;
        rig.ask("curator", "Nice weather today.").await;
        assert!(!rig.model.last().mentions("PERIWINKLE"));
        compress(rig).await;

        let found = search(rig, "code word").await;
        assert_eq!(each(&found, "content"), ["The code word is PERIWINKLE."]);
        assert_eq!([&found[0]["kind"], &found[0]["from"]], ["message", "user-0"]);
        assert_eq!(items(rig, json!({"action": "read", "id": found[0]["id"]})).await, found);
        assert_eq!(each(&items(rig, json!({"action": "list"})).await, "kind"), ["summary", "summary"]);
        assert_eq!(each(&search(rig, "chatted").await, "kind"), ["summary", "summary"]);

        rig.ask("curator", "What was the code word?").await;
        let opening = rig.model.last().opening().to_owned();
        assert!(opening.contains("what the user said on") && opening.contains("PERIWINKLE"), "{opening}");
    });
}

#[test]
fn a_model_can_compress_in_the_middle_of_its_turn() {
    Setup::new(forgetful).run(async |rig| {
        rig.ask("curator", "The first thing.").await;
        let script = steps([call("memory", json!({"action": "compress"}))]);
        rig.model.script(move |seen| if seen.is_summary() { forgetful(seen) } else { script(seen) });
        assert_eq!(rig.ask("curator", "Tidy up.").await, "done");
        assert!(rig.model.last().mentions("We chatted.") && !rig.model.last().mentions("The first thing."));
    });
}

#[test]
fn a_summary_that_fails_is_not_kept() {
    Setup::new(|seen| if seen.is_summary() { http(400, "no") } else { say("Noted.") }).run(async |rig| {
        rig.ask("curator", "Hello there.").await;
        compress(rig).await;
        assert_eq!(rig.call("memory", json!({"action": "get_stats"})).await["summaries"], 0);
    });
}

#[test]
fn a_cleared_conversation_is_searched_with_its_calls_but_not_recalled() {
    let create = json!({"action": "create_being", "name": "zanzibar", "soul": "You sail."});
    Setup::new(steps([call("silicon_manager", create), say("I made Zanzibar.")])).run(async |rig| {
        rig.ask("curator", "Make Zanzibar.").await;
        new_conversation(rig).await;
        rig.model.script(steps([call("memory", json!({"action": "search", "query": "zanzibar"}))]));
        rig.ask("curator", "Who is Zanzibar?").await;
        let seen = rig.model.last();
        assert!(!seen.opening().contains("Make"));
        let found = seen.results()[0]["result"]["items"].as_array().unwrap().clone();
        let mut kinds = each(&found, "kind");
        kinds.sort_unstable();
        assert_eq!(kinds, ["call", "message", "reply", "result"]);
    });
}

#[test]
fn a_deleted_memory_is_not_found_through_the_calls_that_wrote_and_read_it() {
    let calls = [
        json!({"action": "write", "key": "pin", "content": "quokka"}),
        json!({"action": "read", "key": "pin"}),
        json!({"action": "delete", "key": "pin"}),
    ];
    Setup::new(steps(calls.map(|arguments| call("memory", arguments)))).run(async |rig| {
        rig.ask("curator", "Go.").await;
        assert!(rig.model.last().results().iter().all(|result| result["ok"] == true));
        assert!(search(rig, "quokka").await.is_empty());
    });
}

#[test]
fn memories_and_conversations_are_private() {
    Setup::default().run(async |rig| {
        rig.being("ada").await;
        write(rig, "plan", "The merger is in May.").await;
        rig.ask("curator", "About the merger.").await;
        let found = search(rig, "merger").await;
        assert_eq!(each(&found, "kind"), ["memory", "message"]);

        let as_ada = async |arguments| rig.call_as("ada", "memory", arguments).await;
        assert_eq!(
            as_ada(json!({"action": "search", "query": "merger"})).await.unwrap(),
            json!({"items": []})
        );
        for (action, id) in
            [("read", &found[0]["id"]), ("read", &found[1]["id"]), ("delete", &found[0]["id"])]
        {
            assert_eq!(
                as_ada(json!({"action": action, "id": id})).await.unwrap_err().code,
                ErrorCode::NotFound
            );
        }
        rig.ask("ada", "When is the merger?").await;
        assert!(!rig.model.last().mentions("in May"));
    });
}

#[test]
fn a_write_happens_once_wherever_the_engine_crashes() {
    let setup = || Setup::new(steps([call("memory", json!({"action": "write", "content": "walrus two"}))]));
    let crashes = at_every_crash_point(setup, async |rig| {
        write(rig, "", "walrus one").await;
        search(rig, "walrus").await;
        rig.arm();
        let mut ask = silica::commands::Ask::new("curator", "Go.");
        ask.wait = Some(false);
        while rig.events("message_received").await.is_empty() {
            rig.despite_crash(ask.clone()).await;
        }
        rig.idle().await;
        assert_eq!(rig.events("memory_written").await.len(), 2);
        let again = CallTool::new("memory", json!({"action": "search", "query": "walrus"}));
        rig.crash_after(|_| false);
        let found = rig.engine().run(again).await.unwrap().into_result().unwrap();
        assert_eq!(each(found["items"].as_array().unwrap(), "content"), ["walrus two", "walrus one"]);
    });
    assert!(crashes >= 10, "{crashes}");
}

#[test]
fn a_search_keeps_to_its_time_range() {
    Setup::default().run(async |rig| {
        write(rig, "old", "Some long note that mentions the harbour in passing.").await;
        rig.clock.advance(std::time::Duration::from_secs(400 * 86_400));
        for n in 0..30 {
            write(rig, &format!("new {n}"), "harbour").await;
        }
        for range in [json!({"end": "last month"}), json!({"start": "2000", "end": "2h ago"})] {
            let found =
                items(rig, json!({"action": "search", "query": "harbour", "time_range": range})).await;
            assert_eq!(each(&found, "key"), ["old"]);
        }
    });
}

#[test]
fn a_task_is_not_announced_as_a_memory() {
    Setup::new(forgetful).run(async |rig| {
        write(rig, "invoices", "Invoices go out as PDF.").await;
        rig.call("task", json!({"action": "create", "title": "Send the invoice"})).await;
        rig.idle().await;
        let seen = rig.model.seen().remove(0);
        assert!(
            seen.opening().contains(".]\n\nInvoices go out as PDF.\n\nYour task is"),
            "{}",
            seen.opening()
        );
    });
}
