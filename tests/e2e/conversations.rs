//! A being's many conversations: kept apart, run at once, and managed.

use std::sync::Arc;

use silica::{
    Call, CrashKind, Output, Seq, Spec, Tool, async_trait,
    commands::{Ask, Asked, Command, History, ListNotices, MarkAllRead, Ruling},
};
use silica_tests::{socket::Socket, *};
use tokio::sync::Semaphore;

use crate::cli::binary::Binary;

fn command<C: Command>(params: Value) -> C {
    serde_json::from_value(params).unwrap()
}

async fn ask(rig: &Rig, params: Value) -> Asked {
    rig.engine().run(command::<Ask>(params)).await.unwrap()
}

/// The whole response to a request on the socket.
async fn rpc(rig: &Rig, method: &str, params: Value) -> Value {
    Socket::connect(&rig.home).await.request(method, params).await
}

async fn listed(rig: &Rig, field: &str) -> Vec<Value> {
    let list = rpc(rig, "conversations.list", json!({})).await;
    list["result"]["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

async fn notices(rig: &Rig) -> Vec<String> {
    let unread = rig.engine().run(ListNotices::default()).await.unwrap().items;
    unread.into_iter().map(|notice| notice.text).collect()
}

/// A script that makes the call which a message ends with, as `TOOL JSON` after a `!`, and replies with its result.
fn obey(seen: &Seen) -> Say {
    match (seen.results().first(), seen.opening().rsplit_once("\n\n!")) {
        (Some(result), _) => say(&result.to_string()),
        (None, Some((_, order))) => order.split_once(' ').map(|(tool, it)| call(tool, it.into())).unwrap(),
        (None, None) => say("done"),
    }
}

#[test]
fn each_name_and_each_folder_has_its_own_history_also_after_a_restart() {
    Setup::default().run(async |rig| {
        let [a, b] = ["a", "b"].map(|name| rig.files.join(name));
        [&a, &b].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        let places =
            [json!({}), json!({"dir": a}), json!({"dir": b}), json!({"conversation": "Tax", "dir": a})];
        let words = ["apricot", "banana", "cherry", "damson"];
        for round in 0..3 {
            for (place, word) in places.iter().zip(words) {
                let mut params = place.clone();
                params["message"] = format!("{word} {round}").into();
                ask(rig, params).await;
                let seen = rig.model.last();
                assert_eq!(words.map(|other| seen.mentions(other)), words.map(|other| other == word));
                assert_eq!(seen.messages().len(), 2 + 2 * round);
            }
            rig.restart().await;
        }
        assert_eq!(listed(rig, "title").await, ["Tax", "cherry 0", "banana 0", "apricot 0"]);
        assert_eq!(listed(rig, "dir").await, [json!(a), json!(b), json!(a), Value::Null]);
        let request = rig.events("model_requested").await.pop().unwrap();
        assert_eq!(request.data["messages"]["add"].as_array().unwrap().len(), 3, "a request is a change");

        let turn = ask(rig, json!({"conversation": "tax", "message": "Where?"})).await.turn;
        let message = rig.events("message_received").await.pop().unwrap();
        assert_eq!((message.seq, &message.data["surroundings"]["dir"]), (turn, &json!(a)));
    });
}

#[test]
fn a_new_conversation_takes_over_and_the_old_one_is_resumed_renamed_found_exported_and_deleted() {
    Setup::new(|_| say("Noted, **well**.")).run(async |rig| {
        let silica = Binary::beside(rig);
        let first = silica.json(&["ask", "The zebra is striped."]).await.remove(0);
        let id = first["conversation"].as_str().unwrap();
        silica.stdout(&["ask", "--new", "Something else."]).await;
        silica.stdout(&["ask", "And more."]).await;
        assert!(rig.model.last().mentions("Something else.") && !rig.model.last().mentions("zebra"));

        silica.stdout(&["conversations", "rename", id, "Zoo"]).await;
        silica.stdout(&["ask", "-c", "zoo", "Go on."]).await;
        assert!(rig.model.last().mentions("zebra") && !rig.model.last().mentions("Something else."));
        let found = silica.json(&["conversations", "search", "zebras"]).await;
        assert_eq!(found.len(), 1);
        assert_eq!([&found[0]["conversation"], &found[0]["turn"]], [&json!("Zoo"), &first["turn"]]);
        let markdown = silica.stdout(&["conversations", "export", "Zoo"]).await;
        assert!(markdown.starts_with("# Zoo\n"), "{markdown}");
        assert!(markdown.contains("\n\nThe zebra is striped.\n\n## curator\n\nNoted, **well**.\n\n## You, "));

        let other = listed(rig, "id").await[1].clone();
        for (name, code) in
            [("ZOO", "conflict"), ("conversation-9", "invalid_arguments"), (" ", "invalid_arguments")]
        {
            let refused =
                rpc(rig, "conversations.rename", json!({"conversation": other, "name": name})).await;
            assert_eq!(refused["error"]["data"]["code"], code, "{refused}");
        }
        for conversation in ["Zoo", other.as_str().unwrap()] {
            silica.stdout(&["conversations", "delete", conversation]).await;
        }
        assert_eq!(silica.stdout(&["conversations", "--json"]).await, "");
        assert_eq!(silica.stdout(&["conversations", "search", "zebra", "else"]).await, "");
        silica.stdout(&["ask", "Hello."]).await;
        assert_eq!(rig.model.last().messages().len(), 2);
    });
}

#[test]
fn a_question_holds_up_only_its_own_conversation() {
    Setup::new(obey).run(async |rig| {
        let order = format!("!disk {}", json!({"action": "list", "path": rig.files}));
        ask(rig, json!({"conversation": "one", "message": order, "wait": false})).await;
        let question = rig.question().await;
        let behind = ask(rig, json!({"conversation": "one", "message": "Next.", "wait": false})).await;
        assert_eq!(json!(question.conversation), listed(rig, "id").await[0]);

        assert_eq!(rig.ask("curator", "Hello.").await, "done");
        assert_eq!(
            ask(rig, json!({"conversation": "two", "message": "Hello."})).await.reply.unwrap(),
            "done"
        );
        let timer = rig
            .call("timer", json!({"action": "create", "name": "t", "message": "Tick", "at": "in 1 minute"}))
            .await;
        assert!(timer["id"].is_string());
        rig.clock.advance(std::time::Duration::from_secs(61));
        rig.wait_for("timer_ran", 1).await;
        assert!(rig.core().log.work(behind.turn).is_some());
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        assert!(rig.model.last().mentions("!disk"), "the next turn has the one that it waited for");
    });
}

#[test]
fn conversations_and_tasks_of_one_being_run_at_once_up_to_their_limits() {
    let gate = Arc::new(Semaphore::new(0));
    let answer = say("done").after(&gate);
    let setup = Setup::new(move |_| answer.clone()).setting("limits.conversations_at_once", 3);
    setup.setting("limits.work_at_once", 2).run(async |rig| {
        for number in 0..4 {
            ask(rig, json!({"conversation": format!("c{number}"), "message": "Go.", "wait": false})).await;
            rig.call("task", json!({"action": "create", "description": format!("Task {number}")})).await;
        }
        rig.model.asked(5).await;
        assert_eq!(rig.events("turn_started").await.len(), 5);
        gate.add_permits(100);
        rig.idle().await;
        assert!(rig.events("turn_started").await.len() >= 8);
    });
}

#[test]
fn a_key_gives_one_turn_and_one_effect_wherever_the_engine_crashes() {
    let write = || steps([call("memory", json!({"action": "write", "content": "Tea"}))]);
    let crashes = at_every_crash_point(
        || Setup::new(write()),
        async |rig| {
            let params = json!({"conversation": "c", "message": "Remember.", "key": "k-1"});
            rig.arm();
            let first = rig.despite_crash(command::<Ask>(params.clone())).await;
            rig.cancel_crash();
            let again = ask(rig, params).await;
            assert!(first.is_none_or(|first| first == again));
            assert_eq!(again.reply.as_deref(), Some("done"));
            for kind in ["message_received", "memory_written", "conversation_opened", "turn_kept"] {
                assert_eq!(rig.events(kind).await.len(), 1, "{kind}");
            }
            assert_eq!(notices(rig).await, [""; 0]);
        },
    );
    assert!(crashes > 10);
}

#[test]
fn asking_again_with_a_key_runs_the_turn_that_an_earlier_run_left_open() {
    Setup::new(|_| Say::Stall(Vec::new())).run(async |rig| {
        let file = rig.files.join("a.txt");
        std::fs::write(&file, "Quince").unwrap();
        let turn =
            ask(rig, json!({"message": "Go.", "key": "k", "attachments": [file], "wait": false})).await.turn;
        rig.model.asked(1).await;
        rig.kill().await;
        std::fs::remove_file(&file).unwrap();
        rig.model.script(|_| say("done"));
        let again =
            Binary::beside(rig).json(&["ask", "--key", "k", "--attach", "a.txt", "Go."]).await.remove(0);
        assert_eq!([&again["turn"], &again["reply"]], [&json!(turn), &json!("done")]);
        assert!(rig.model.last().opening().contains("Quince"));
    });
}

#[test]
fn an_attachment_that_is_too_long_is_cut_and_can_be_read_on_and_a_bad_one_sends_nothing() {
    let read_on = |seen: &Seen| match seen.results().first() {
        Some(result) => say(result["result"]["text"].as_str().unwrap()),
        None => {
            let number = seen.opening().split("call=").nth(1).unwrap().split(' ').next().unwrap();
            call("read_result", json!({"call": number.parse::<u64>().unwrap(), "offset": 100_000}))
        }
    };
    Setup::new(read_on).env("SILICA_CONTEXT_TOKENS", 16_000).run(async |rig| {
        let file = rig.files.join("long.txt");
        std::fs::write(&file, "word ".repeat(20_000) + "Finis").unwrap();
        assert!(
            ask(rig, json!({"message": "Read.", "attachments": [file]}))
                .await
                .reply
                .unwrap()
                .contains("Finis")
        );
        assert!(
            !rig.model.seen()[0].mentions("Finis") && rig.model.seen()[0].tools().contains(&"read_result")
        );

        std::fs::write(&file, [0, 1, 2, 0]).unwrap();
        for bad in [
            json!(file),
            json!(rig.files),
            json!(rig.files.join("none")),
            json!("a.txt"),
            json!(rig.home.join("silica.sock")),
        ] {
            let refused = rpc(rig, "ask", json!({"message": "Read.", "attachments": [bad]})).await;
            assert!(refused["error"]["message"].as_str().unwrap().starts_with("can't attach"), "{refused}");
        }
        assert_eq!(rig.events("message_received").await.len(), 1);
    });
}

#[test]
fn a_reply_that_nobody_waits_for_is_a_notice_and_stays_out_of_other_conversations() {
    Setup::new(|_| say("Kumquat")).run(async |rig| {
        rig.ask("curator", "Waited for.").await;
        assert_eq!(notices(rig).await, [""; 0]);
        rig.tell("curator", "Not waited for.").await;
        rig.idle().await;
        assert_eq!(notices(rig).await, ["Kumquat"]);
        rig.engine().run(MarkAllRead { through: Seq(u64::MAX) }).await.unwrap();

        let gate = Arc::new(Semaphore::new(0));
        let answer = say("Lychee").after(&gate);
        rig.model.script(move |_| answer.clone());
        let mut client = Socket::connect(&rig.home).await;
        client.send(1, "ask", json!({"conversation": "other", "message": "Then gone."})).await;
        rig.model.asked(3).await;
        assert!(!rig.model.last().mentions("Kumquat"));
        let turn = rig.events("message_received").await[2].seq;
        drop(client);
        while silica_core::turn::is_awaited(rig.core(), turn) {
            tokio::task::yield_now().await;
        }
        gate.add_permits(1);
        rig.idle().await;
        assert_eq!(notices(rig).await, ["Lychee"]);
    });
}

#[test]
fn summaries_projects_and_answers_of_other_beings_stay_in_their_conversation() {
    let script = |seen: &Seen| if seen.is_summary() { say("A summary of figs.") } else { obey(seen) };
    Setup::new(script).run(async |rig| {
        rig.being("ada").await;
        let say_in = async |rig: &Rig, name: &str, message: &str| {
            ask(rig, json!({"conversation": name, "message": message})).await;
            rig.model.last()
        };
        say_in(rig, "one", r#"!project {"action": "create", "name": "Orchard"}"#).await;
        assert!(!say_in(rig, "two", "Hello.").await.mentions("[Selected: project"));
        assert!(say_in(rig, "one", "Hello.").await.opening().contains("[Selected: project"));

        assert_eq!(
            rpc(rig, "conversations.compact", json!({"conversation": "one"})).await["result"]["reply"],
            "A summary of figs."
        );
        let seen = say_in(rig, "one", "Go on.").await;
        assert!(seen.mentions("A summary of figs.") && !seen.mentions("!project"));
        assert_eq!(say_in(rig, "two", "Go on.").await.messages().len(), 4);

        say_in(rig, "two", r#"!chat {"action": "send_message", "target_id": "ada", "message": "Hi"}"#).await;
        rig.idle().await;
        assert!(say_in(rig, "two", "Well?").await.mentions("ada answers you"));
        rig.ask("curator", "And here?").await;
        assert_eq!(rig.model.last().messages().len(), 2);
        let history =
            rig.engine().run(command::<History>(json!({"conversation": "two", "limit": 2}))).await.unwrap();
        assert_eq!((history.items.len(), history.items[0].rounds[0].calls.len()), (2, 1));
        assert_eq!((history.next, history.usage.prompt_tokens), (Some(history.items[0].turn), 600));
    });
}

#[derive(Clone)]
struct WhoAmI;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

#[async_trait]
impl Tool for WhoAmI {
    type Arguments = Nothing;

    fn spec(&self) -> Spec {
        Spec::new("who", "Says who writes.")
    }

    fn crash_kind(&self, _: &Nothing) -> CrashKind {
        CrashKind::Read
    }

    async fn run(&self, call: &Call, _: Nothing) -> silica::Result<Output> {
        Ok(json!([call.person()?, call.data()?["account"], call.conversation()?]).into())
    }
}

#[test]
fn an_embedders_data_reaches_its_tool_after_a_restart_and_no_model() {
    Setup::new(obey).tool(&WhoAmI).run(async |rig| {
        let data = json!({"account": 7, "session": "opaque-handle"});
        let params = json!({"message": "!who {}", "person": "ann", "data": data, "key": "k"});
        let mut unwaited = params.clone();
        unwaited["wait"] = false.into();
        ask(rig, unwaited).await;
        rig.question().await;
        rig.restart().await;
        rig.answer(Ruling::allow()).await;
        let asked = ask(rig, params).await;
        let reply: Value = serde_json::from_str(&asked.reply.unwrap()).unwrap();
        assert_eq!(reply["result"], json!(["ann", 7, asked.conversation]));
        ask(rig, json!({"message": r#"!log {"action": "query_logs", "level": "debug"}"#, "person": "ann"}))
            .await;
        assert!(rig.model.last().mentions("message_received"));
        assert!(!rig.model.seen().iter().any(|seen| seen.mentions("opaque-handle")));
    });
}

#[test]
fn a_person_gets_their_own_folder_and_not_the_common_workspace() {
    Setup::new(obey).run(async |rig| {
        rig.being("Ada").await;
        let common = rig.core().home.workspace("Ada").join("note.txt");
        let write = |path: &std::path::Path| {
            format!("!disk {}", json!({"action": "write", "path": path, "content": "mango"}))
        };
        ask(rig, json!({"being": "Ada", "message": write(&common)})).await;
        assert!(common.exists());

        let as_ann = async |message: String| {
            ask(rig, json!({"being": "Ada", "person": "ann", "dir": rig.files, "message": message})).await
        };
        let read = as_ann(format!("!disk {}", json!({"action": "read", "path": common}))).await;
        assert_eq!(read.failed_calls[0].error.code, silica::ErrorCode::Denied);
        assert!(as_ann(write(&rig.files.join("own.txt"))).await.failed_calls.is_empty());
    });
}

#[test]
fn memories_are_shared_between_conversations_but_nothing_crosses_between_people() {
    Setup::new(obey).run(async |rig| {
        let reply = async |rig: &Rig, person: Option<&str>, name: &str, message: &str| {
            ask(rig, json!({"person": person, "conversation": name, "message": message, "key": format!("{name} {message}")})).await
        };
        let people = [(None, "mango"), (Some("ann"), "nectarine"), (Some("bob"), "olive")];
        let mut ids = Vec::new();
        for (person, word) in people {
            let write = json!({"action": "write", "key": "fruit", "content": format!("My favourite fruit is {word}.")});
            let asked = reply(rig, person, "one", &format!("!memory {write}")).await;
            ids.push((asked.turn, rig.events("tool_called").await.pop().unwrap().seq, asked.conversation));
        }
        let mut orders = vec![
            "Which is my favourite fruit?".to_owned(),
            r#"!memory {"action": "search", "query": "favourite"}"#.to_owned(),
            r#"!memory {"action": "list"}"#.to_owned(),
            r#"!memory {"action": "read", "key": "fruit"}"#.to_owned(),
            r#"!log {"action": "query_conversations"}"#.to_owned(),
            r#"!log {"action": "query_conversations", "keyword": "favourite"}"#.to_owned(),
            r#"!log {"action": "query_logs", "level": "debug", "limit": 1000}"#.to_owned(),
        ];
        let finding = orders.len() - 1;
        for (turn, call, _) in &ids {
            orders.push(format!("!memory {}", json!({"action": "read", "id": format!("event-{turn}")})));
            orders.push(format!("!read_result {}", json!({"call": call})));
        }
        for (number, order) in orders.iter().enumerate() {
            for (person, own) in people {
                let said = reply(rig, person, &format!("c{number}"), order).await.reply.unwrap();
                let prompt = rig.model.last().body.to_string();
                for (_, word) in people {
                    assert!(word == own || !prompt.contains(word), "{person:?} saw {word} by {order}");
                }
                assert!(number >= finding || (if number == 0 { &prompt } else { &said }).contains(own), "{order}: {said}");
            }
        }
        let others = rpc(rig, "ask", json!({"person": "bob", "conversation": ids[1].2, "message": "Hi."})).await;
        assert_eq!(others["error"]["data"]["code"], "not_found");
        let shared = reply(rig, Some("ann"), "one", r#"!knowledge {"action": "search", "query": "fruit"}"#).await;
        assert!(shared.reply.unwrap().contains("shared with other people"));
        assert!(!rig.model.last().tools().contains(&"knowledge"));
        let found = rpc(rig, "conversations.search", json!({"query": "olive nectarine", "person": "bob"})).await.to_string();
        assert!(found.contains("olive") && !found.contains("nectarine"), "{found}");
    });
}

#[test]
fn a_message_that_is_added_reaches_the_next_round_and_a_late_one_is_refused() {
    let gate = Arc::new(Semaphore::new(0));
    let (lists, replies) =
        (call("memory", json!({"action": "list"})).after(&gate), say("Early").after(&gate));
    Setup::new(move |seen| match seen.opening() {
        "In French." => replies.clone(),
        "Shorter." => say("Late"),
        _ => lists.clone(),
    })
    .run(async |rig| {
        let turn = rig.tell("curator", "Write.").await;
        for (requests, message) in [(1, "In French."), (2, "Shorter.")] {
            rig.model.asked(requests).await;
            assert_eq!(
                rpc(rig, "add_message", json!({"turn": turn, "message": message})).await["result"],
                json!({})
            );
            gate.add_permits(1);
        }
        rig.idle().await;
        let seen = rig.model.last();
        let roles: Vec<_> = seen.messages().iter().map(|message| message["role"].as_str().unwrap()).collect();
        assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user", "assistant", "user"]);
        assert_eq!(notices(rig).await, ["Late"]);
        let late = rpc(rig, "add_message", json!({"turn": turn, "message": "More."})).await;
        assert_eq!(late["error"]["data"]["code"], "conflict");
    });
}
