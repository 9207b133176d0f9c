//! Which tools a model is shown.

use silica::commands::NewConversation;
use silica_tests::*;

use super::{with_window, words};

/// 1,200 tokens at 3 bytes each. With SmolLM2's tokenizer and chat template, such a request has about 3.5.
const FIRST_REQUEST_BYTES: usize = 3600;

#[test]
fn a_fresh_beings_first_request_is_small_whatever_its_message_suggests() {
    with_window(8192, |_| say("done")).run(async |rig| {
        let specs: Vec<_> = rig.core().tools().all().iter().map(|tool| tool.spec.clone()).collect();
        let pairs = specs.iter().enumerate().flat_map(|(index, first)| {
            specs[index..]
                .iter()
                .step_by(4)
                .map(move |second| format!("Use {} and {}.", first.name, second.name))
        });
        let everything = specs.iter().filter_map(|spec| spec.keywords.first().cloned()).collect::<Vec<_>>();
        for message in pairs.chain([everything.join(" "), "Hello.".to_owned()]) {
            rig.engine().run(NewConversation::new("curator")).await.unwrap();
            rig.ask("curator", &message).await;
            let seen = rig.model.last();
            assert!(seen.bytes <= FIRST_REQUEST_BYTES, "{message} {:?}: {}", seen.tools(), seen.bytes);
        }
    });
}

#[test]
fn a_small_window_gets_a_few_tools_that_only_grow_until_a_summary() {
    with_window(8192, |_| say("done")).run(async |rig| {
        let mut before: Vec<String> = Vec::new();
        for (message, tool) in [
            ("Hello.", "load_tools"),
            ("How busy is the CPU?", "system"),
            ("Wie hoch sind die Kosten?", "token_audit"),
            ("请修改设置", "config"),
        ] {
            rig.ask("curator", message).await;
            let shown: Vec<String> = rig.model.last().tools().into_iter().map(str::to_owned).collect();
            assert!(shown.starts_with(&before) && shown.len() <= before.len() + 2, "{before:?} {shown:?}");
            assert!(shown.contains(&tool.to_owned()), "{message}: {shown:?}");
            before = shown;
        }
        while !rig.model.seen().iter().any(Seen::is_summary) {
            assert_eq!(rig.model.last().tools(), before);
            rig.ask("curator", &words(4000)).await;
        }
        assert_eq!(rig.model.last().tools(), ["load_tools"]);
    });
}

#[test]
fn a_loaded_tool_is_shown_from_then_on_and_an_unshown_one_still_runs() {
    let script = steps([
        call("load_tools", json!({"tools": ["Token-Audit"]})),
        call("system", json!({"action": "list_beings"})),
        call("load_tools", json!({"tools": "teleport"})),
    ]);
    with_window(8192, script).run(async |rig| {
        rig.ask("curator", "Hello.").await;
        let seen = rig.model.seen();
        assert!(
            seen[0].body["tools"][0]["function"]["description"].as_str().unwrap().contains("token_audit")
        );
        assert_eq!(seen[1].tools(), ["load_tools", "token_audit"]);
        let results = seen[3].results();
        assert_eq!(results[1]["result"]["items"][0]["name"], "curator");
        assert!(results[2]["error"]["message"].as_str().unwrap().contains("your tools are"));

        rig.restart().await;
        rig.model.script(|_| say("done"));
        rig.ask("curator", "Hello.").await;
        assert_eq!(rig.model.last().tools(), ["load_tools", "token_audit", "system"]);
    });
}

#[test]
fn a_tool_that_the_full_set_has_no_room_for_comes_in_the_result() {
    let names = ["config", "permission", "silicon_manager", "system", "token_audit"];
    let script = steps(names.map(|name| call("load_tools", json!({"tools": name}))));
    with_window(4096, script).run(async |rig| {
        rig.ask("curator", "Hello.").await;
        let (seen, mut given) = (rig.model.seen(), 0);
        for (name, seen) in names.iter().zip(&seen[1..]) {
            let result = seen.results().pop().unwrap();
            match result["result"]["loaded"] == json!([name]) {
                true => assert!(seen.tools().contains(name), "{name}"),
                false => given += usize::from(result.to_string().contains("also_callable")),
            }
        }
        assert!(given > 0 && rig.events("tools_loaded").await.len() + given == names.len());
    });
}

#[test]
fn a_task_is_shown_the_tool_that_ends_it_and_those_that_its_description_suggests() {
    with_window(8192, |_| say("done")).run(async |rig| {
        rig.call("task", json!({"action": "create", "description": "Read the file notes.txt."})).await;
        rig.idle().await;
        assert_eq!(rig.model.last().tools(), ["load_tools", "task", "disk"]);
    });
}

#[test]
fn with_a_large_window_the_first_request_is_small_and_always_begins_the_same() {
    with_window(200_000, |_| say("done")).run(async |rig| {
        let all: Vec<_> = rig.core().tools().all().iter().map(|tool| tool.spec.clone()).collect();
        let keywords =
            all.iter().filter_map(|spec| spec.keywords.first().cloned()).collect::<Vec<_>>().join(" ");
        for message in ["Hello.", "Make a kanban board.", &keywords] {
            rig.engine().run(NewConversation::new("curator")).await.unwrap();
            rig.ask("curator", message).await;
            rig.clock.advance(std::time::Duration::from_secs(90_000));
            let (first, seen) = (rig.model.seen().remove(0), rig.model.last());
            println!("{} bytes", seen.bytes);
            assert!(seen.bytes <= 16_000, "{:?}: {}", seen.tools(), seen.bytes);
            assert_eq!((&seen.body["tools"], seen.system()), (&first.body["tools"], first.system()));
        }
        let first = rig.model.last();
        let loader = first.body["tools"][0]["function"]["description"].as_str().unwrap();
        let is_reachable =
            |name: &str| first.tools().contains(&name) != loader.split([' ', ',', '.']).any(|it| it == name);
        for spec in all.iter().filter(|spec| !["project_work", "read_result"].contains(&spec.name.as_str())) {
            assert!(is_reachable(&spec.name), "{}", spec.name);
        }
        assert!(["disk", "shell", "project"].iter().all(|tool| first.tools().contains(tool)));

        rig.model.script(steps([call("load_tools", json!({"tools": ["populate_board", "search_oer"]}))]));
        rig.ask("curator", "Go on.").await;
        assert_eq!(rig.model.last().tools(), [first.tools(), vec!["populate_board", "search_oer"]].concat());
    });
}
