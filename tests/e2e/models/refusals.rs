//! What a provider still refuses in a prompt is left out, and the conversation goes on.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use silica::commands::{Ask, Update};
use silica_tests::*;

use super::hosted::{CLAUDE, GPT, PNG, count, refusals, use_model, with_echo};

/// A provider that refuses any request with `text` in it, and doesn't say why.
fn refusing(text: &'static str, script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Setup {
    Setup::new(move |seen| match format!("{}{}", seen.sent, seen.body).contains(text) {
        true => http(400, "The request was refused."),
        false => script(seen),
    })
}

/// The changes that were tried, in order.
async fn notices(rig: &Rig) -> Vec<String> {
    let events = rig.events("prompt_adjusted").await;
    let change = |notice: &str| {
        notice
            .split_once("sent again ")
            .unwrap()
            .1
            .split(['.', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'])
            .next()
            .unwrap()
            .trim()
            .to_owned()
    };
    events.iter().map(|event| change(event.data["notice"].as_str().unwrap())).collect()
}

/// Checks that a turn after a restart is answered without another refusal.
async fn later_turns_go_through(rig: &mut Rig) {
    rig.restart().await;
    let failures = rig.events("model_failed").await.len();
    assert_eq!(rig.ask("curator", "Later.").await, "done");
    assert_eq!(rig.events("model_failed").await.len(), failures);
}

/// Makes these calls for the message `Go.`, and says `done` to all else.
fn on_go(first: Say) -> impl Fn(&Seen) -> Say + Send + Sync + 'static {
    move |seen| if seen.opening().ends_with("Go.") && seen.round() == 0 { first.clone() } else { say("done") }
}

#[test]
fn only_the_refused_result_is_left_out_and_the_user_is_told() {
    let read = |name| ("disk", json!({"action": "read", "path": name}));
    with_echo(refusing("POISON", on_go(calls([read("bad"), read("good")]))), async |rig| {
        use_model(rig, GPT, json!({})).await;
        for (name, content) in [("bad", "POISON"), ("good", "HARMLESS")] {
            rig.call("disk", json!({"action": "write", "path": name, "content": content})).await;
        }
        let (sender, mut updates) = tokio::sync::mpsc::channel(256);
        assert_eq!(
            rig.engine().run_with(Ask::new("curator", "Go."), sender).await.unwrap().reply.unwrap(),
            "done"
        );
        let mut told = String::new();
        while let Some(update) = updates.recv().await {
            if let Update::Notice { text, .. } = update {
                told = text;
            }
        }
        let refused = rig.events("tool_finished").await.iter().rev().nth(1).unwrap().seq;
        assert!(told.contains(&format!("without the tool result in event {refused}.")), "{told}");
        later_turns_go_through(rig).await;
        assert_eq!(["HARMLESS", "left_out", "encrypted_content\":"].map(|text| count(rig, text)), [1, 1, 2]);

        // A summary leaves the result out too.
        rig.call("config", json!({"action": "write", "key": "limits.history_tokens", "value": 50})).await;
        later_turns_go_through(rig).await;
        assert!(rig.model.seen().iter().any(|seen| seen.is_summary() && seen.mentions("HARMLESS")));
    });
}

#[test]
fn a_damaged_picture_is_left_out_and_its_neighbour_stays() {
    let pictures = json!({"pictures": [format!("{PNG}bad"), PNG]});
    // This is `bad` in base64.
    with_echo(refusing("YmFk", on_go(call("echo", pictures))), async |rig| {
        use_model(rig, CLAUDE, json!({})).await;
        assert_eq!(rig.ask("curator", "Go.").await, "done");
        later_turns_go_through(rig).await;
        assert_eq!(notices(rig).await, ["without the picture in event"; 2]);
        assert_eq!((count(rig, "image/png"), refusals(rig)), (1, vec![]));
    });
}

#[test]
fn reasoning_that_was_encrypted_for_another_key_is_left_out() {
    with_echo(Setup::default().env("SILICA_API_KEY", "the-first-key-of-two"), async |rig| {
        use_model(rig, GPT, json!({})).await;
        rig.ask("curator", "Hello.").await;
        rig.environment.insert("SILICA_API_KEY".into(), "the-second-key-of-two".into());
        rig.restart().await;
        assert_eq!(rig.ask("curator", "Again.").await, "done");
        later_turns_go_through(rig).await;
        assert_eq!(notices(rig).await, ["without the model's earlier reasoning"]);
        assert_eq!(count(rig, "encrypted_content\":"), 1, "what came under the new key goes back");
    });
}

#[test]
fn a_refused_tool_is_no_longer_offered_whether_or_not_the_error_names_it() {
    for names_it in [true, false] {
        let script = move |seen: &Seen| match seen.tools().iter().position(|name| *name == "odd") {
            Some(position) if names_it => {
                http(400, &format!("tools.{position}.custom.input_schema: invalid"))
            }
            Some(_) => http(422, "Invalid request"),
            None => say("done"),
        };
        let odd = Probe::default().with_spec(|_| silica::Spec::new("odd", "Is odd."));
        with_echo(Setup::new(script).tool(&odd).tool(&Probe::default()), async |rig| {
            use_model(rig, CLAUDE, json!({})).await;
            assert_eq!(rig.ask("curator", "Hello.").await, "done");
            later_turns_go_through(rig).await;
            let tried = notices(rig).await;
            assert_eq!(
                (tried.len(), tried.last().unwrap().as_str()),
                (2 - usize::from(names_it), "without the tool odd")
            );
            assert!(rig.model.last().tools().contains(&"probe"));
        });
    }
}

#[test]
fn mistral_under_another_name_is_known_by_its_error() {
    with_echo(Setup::new(on_go(call("echo", json!({})))), async |rig| {
        use_model(rig, GPT, json!({})).await;
        rig.ask("curator", "Go.").await;
        use_model(rig, ("compatible", "mistral-alias"), json!({})).await;
        assert_eq!(rig.ask("curator", "Go.").await, "done");
        later_turns_go_through(rig).await;
        assert_eq!(notices(rig).await, ["in the form that Mistral demands"]);
        assert_eq!(count(rig, "tool_call_id"), 2);
    });
}

#[test]
fn another_providers_calls_become_text_or_its_turn_is_left_out() {
    for (refused, change, kept) in [
        ("\"tool_calls\":[{", "with earlier tool calls as plain text", "Call: echo"),
        ("Go.", "without the messages in events", "First."),
    ] {
        let script = move |seen: &Seen| match seen.body["model"] == "picky"
            && seen.body.to_string().contains(refused)
        {
            true => http(400, "No."),
            false => on_go(call("echo", json!({})))(seen),
        };
        with_echo(Setup::new(script), async |rig| {
            use_model(rig, GPT, json!({})).await;
            for message in ["First.", "Go.", "Last."] {
                rig.ask("curator", message).await;
            }
            use_model(rig, ("compatible", "picky"), json!({})).await;
            assert_eq!(rig.ask("curator", "Hello.").await, "done");
            later_turns_go_through(rig).await;
            assert_eq!(notices(rig).await.last().unwrap(), change);
            assert!(rig.model.last().mentions(kept) && rig.model.last().mentions("Last."));

            use_model(rig, GPT, json!({})).await;
            rig.ask("curator", "Back.").await;
            assert_eq!(count(rig, "function_call_output"), 1, "other models still get it all");
        });
    }
}

#[test]
fn nothing_is_lost_when_no_change_helps() {
    static IS_DOWN: AtomicBool = AtomicBool::new(false);
    let script = |seen: &Seen| {
        if IS_DOWN.load(SeqCst) { http(400, "No.") } else { on_go(call("echo", json!({"a": "KEPT"})))(seen) }
    };
    with_echo(Setup::new(script), async |rig| {
        use_model(rig, GPT, json!({})).await;
        rig.ask("curator", "Go.").await;
        IS_DOWN.store(true, SeqCst);
        assert!(rig.engine().ask("curator", "Hello.").await.unwrap_err().message.contains("400: No"));
        assert_eq!(notices(rig).await.len(), 4);
        IS_DOWN.store(false, SeqCst);
        later_turns_go_through(rig).await;
        assert_eq!(["KEPT", "encrypted_content\":"].map(|text| count(rig, text)), [2, 2]);
    });
}

#[test]
fn one_mistaken_refusal_takes_nothing_out_of_the_conversation() {
    let has_erred = AtomicBool::new(false);
    let script = move |seen: &Seen| match seen.round() == 1 && !has_erred.swap(true, SeqCst) {
        true => http(400, "No."),
        false => on_go(call("echo", json!({"a": "KEPT"})))(seen),
    };
    with_echo(Setup::new(script), async |rig| {
        use_model(rig, GPT, json!({})).await;
        assert_eq!(rig.ask("curator", "Go.").await, "done");
        later_turns_go_through(rig).await;
        assert_eq!((rig.events("model_failed").await.len(), notices(rig).await.len()), (1, 0));
        assert_eq!(["KEPT", "encrypted_content\":"].map(|text| count(rig, text)), [2, 2]);
    });
}

#[test]
fn the_search_for_the_refused_part_survives_a_crash_at_any_point() {
    let setup = || {
        refusing(
            "You are Ada",
            on_go(call("silicon_manager", json!({"action": "get_code", "being_id": "Ada"}))),
        )
    };
    let crashes = at_every_crash_point(setup, async |rig| {
        rig.being("Ada").await;
        rig.tell("curator", "Hello.").await;
        rig.idle().await;
        rig.arm();
        while rig.events("message_received").await.len() < 2 {
            rig.despite_crash(Ask::new("curator", "Go.")).await;
        }
        rig.idle().await;
        assert!(rig.model.last().mentions("left_out"));
        assert_eq!(notices(rig).await, ["without the tool result in event"]);
    });
    assert!(crashes >= 10);
}
