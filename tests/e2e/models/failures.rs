//! Retries, fallbacks, silence, and models that are down.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use silica::{Timestamp, commands::Cancel};
use silica_tests::*;

use super::{nobody_there, profile};

/// A script that gives these answers once each, and then says `done`.
fn at_first(answers: Vec<Say>) -> impl Fn(&Seen) -> Say + Send + Sync + 'static {
    let asked = AtomicUsize::new(0);
    move |_| answers.get(asked.fetch_add(1, SeqCst)).cloned().unwrap_or_else(|| say("done"))
}

fn one_chunk_then_silence() -> Say {
    Say::Stall(vec![json!({"choices": [{"index": 0, "delta": {"content": "Well"}}]})])
}

/// Waits for the failure with this number, and returns how long its retry is put off.
async fn next_wait(rig: &mut Rig, failures: usize) -> Duration {
    let failure = rig.wait_for("model_failed", failures).await.swap_remove(failures - 1);
    let retry: Timestamp = serde_json::from_value(failure.data["next"]["retry"].clone()).unwrap();
    retry.since(failure.time)
}

async fn faults(rig: &Rig) -> Vec<Value> {
    rig.events("model_failed").await.into_iter().map(|failure| failure.data["fault"].clone()).collect()
}

#[test]
fn a_busy_or_empty_answer_is_asked_again_with_the_same_bytes() {
    Setup::new(at_first(vec![http(429, "slow down"), http(503, "busy"), say("")])).run(async |rig| {
        assert_eq!(rig.ask("curator", "Hello.").await, "done");
        assert_eq!(faults(rig).await, ["busy", "busy", "empty"]);
        assert!(rig.model.seen().iter().all(|seen| seen.body == rig.model.last().body));
    });
}

#[test]
fn retry_after_is_kept_to_even_across_a_restart() {
    let headers = vec![("retry-after".to_owned(), "500".to_owned())];
    Setup::new(at_first(vec![Say::Http { status: 429, headers, body: String::new() }])).run(async |rig| {
        rig.being("Ada").await;
        rig.tell("curator", "Hello.").await;
        assert!((450..=500).contains(&next_wait(rig, 1).await.as_secs()));
        rig.restart().await;
        rig.ask("Ada", "Meanwhile.").await;
        assert_eq!(rig.model.seen().len(), 2);
        rig.clock.advance(Duration::from_secs(500));
        rig.idle().await;
        assert!(rig.model.last().opening().ends_with("Hello."));
    });
}

#[test]
fn a_retry_does_not_wait_for_a_clock_that_was_set_back_to_catch_up() {
    let headers = vec![("retry-after".to_owned(), "500".to_owned())];
    Setup::new(at_first(vec![Say::Http { status: 429, headers, body: String::new() }])).run(async |rig| {
        rig.tell("curator", "Hello.").await;
        next_wait(rig, 1).await;
        rig.stop().await;
        rig.clock.set(Timestamp(rig.clock.now().0 - 86_400_000));
        rig.start().await;
        rig.idle().await;
        assert_eq!(rig.model.seen().len(), 2);
    });
}

#[test]
fn what_cannot_succeed_is_not_retried_and_other_beings_are_not_affected() {
    let refusal = Say::delta(json!({"content": ""}), "content_filter");
    for answer in [http(400, "bad request"), http(401, "bad key"), http(404, "model not found"), refusal] {
        let script =
            move |seen: &Seen| if seen.system().contains("Ada") { answer.clone() } else { say("done") };
        Setup::new(script).run(async |rig| {
            rig.being("Ada").await;
            rig.engine().ask("Ada", "Hello.").await.unwrap_err();
            assert_eq!(rig.model.seen().len(), 1);
            assert_eq!(rig.ask("curator", "Hello.").await, "done");
        });
    }
}

#[test]
fn a_fallback_serves_the_rest_of_the_turn_and_a_circle_of_them_ends() {
    Setup::new(|_| http(500, "down")).setting("limits.model_attempts", 2).run(async |rig| {
        let spare = ScriptedModel::start(steps([call("system", json!({"action": "list_beings"}))])).await;
        profile(rig, "Spare", &spare.url, json!({"Fallback": "Default"})).await;
        rig.call("config", json!({"action": "write", "key": "AIClients.Default.Fallback", "value": "spare"}))
            .await;
        assert_eq!(rig.ask("curator", "Hello.").await, "done");
        assert_eq!((rig.model.seen().len(), spare.seen().len()), (2, 2));

        spare.script(|_| http(404, "also down"));
        rig.engine().ask("curator", "Hello.").await.unwrap_err();
        assert_eq!((rig.model.seen().len(), spare.seen().len()), (4, 3));
        // The profile that was skipped is asked before the turn is given up.
        rig.model.script(|_| say("back"));
        assert_eq!(rig.ask("curator", "Hello.").await, "back");
    });
}

#[test]
fn a_provider_that_hangs_is_shown_left_early_and_skipped_for_a_while_even_after_a_restart() {
    Setup::new(|_| Say::Stall(Vec::new())).setting("limits.model_fallback_seconds", 2).run(async |rig| {
        let gate = std::sync::Arc::new(tokio::sync::Semaphore::new(0));
        let answer = say("spare").after(&gate);
        let spare = ScriptedModel::start(move |_| answer.clone()).await;
        profile(rig, "Spare", &spare.url, json!({})).await;
        rig.call("config", json!({"action": "write", "key": "AIClients.Default.Fallback", "value": "Spare"}))
            .await;
        let silica = crate::cli::binary::Binary::beside(rig);
        let mut ask = silica.start(&["ask", "Hello."]);
        ask.notes("no answer for 1 s. After 2 s, Spare is asked instead.").await;
        ask.notes("trying the profile Spare").await;
        spare.asked(1).await;
        let status = silica.stdout(&["status"]).await;
        for words in ["of curator since", "waiting for the model since", "Default gave no answer"] {
            assert!(status.contains(words), "{status}");
        }
        gate.add_permits(10);
        assert_eq!(ask.finish().await.stdout.trim(), "spare");

        rig.restart().await;
        rig.model.script(|_| say("back"));
        assert_eq!((rig.ask("curator", "Again.").await.as_str(), rig.model.seen().len()), ("spare", 1));
        rig.clock.advance(Duration::from_secs(300));
        assert_eq!(rig.ask("curator", "And again.").await, "back");
    });
}

#[test]
fn a_model_that_is_down_is_tried_with_back_off_then_named_and_costs_nothing() {
    Setup::default().env("SILICA_MODEL_URL", "").run(async |rig| {
        let (_port, url) = nobody_there();
        profile(rig, "Default", &format!("{url}/v1"), json!({})).await;
        rig.tell("curator", "Hello.").await;
        for (failures, longest_ms) in [(1, 500), (2, 1000), (3, 2000)] {
            let wait = next_wait(rig, failures).await;
            assert!(wait.as_millis() <= longest_ms);
            rig.clock.advance(wait);
        }
        let outcome = rig.wait_for("notice_posted", 1).await[0].data["text"].to_string();
        assert!(outcome.contains(&url), "{outcome}");
        assert_eq!(faults(rig).await, ["unreachable"; 4]);
        assert_eq!(rig.call("token_audit", json!({"action": "summary"})).await["total_tokens"], 0);

        profile(rig, "Default", &rig.model.url, json!({})).await;
        assert_eq!(rig.ask("curator", "Again.").await, "done");
    });
}

#[test]
fn silence_times_out_and_nothing_of_the_broken_reply_is_kept() {
    for (limit, silence) in [
        ("limits.model_idle_seconds", one_chunk_then_silence()),
        ("limits.model_first_output_seconds", Say::Stall(Vec::new())),
        ("limits.model_seconds", one_chunk_then_silence()),
    ] {
        Setup::new(move |_| silence.clone()).setting(limit, 1).setting("limits.model_attempts", 1).run(
            async |rig| {
                rig.engine().ask("curator", "Hello.").await.unwrap_err();
                assert_eq!(faults(rig).await, ["broken"], "{limit}");
                assert!(rig.events("model_responded").await.is_empty());
            },
        );
    }
}

#[test]
fn a_silent_model_can_be_cancelled_and_the_next_message_is_answered() {
    Setup::new(at_first(vec![one_chunk_then_silence()])).run(async |rig| {
        let turn = rig.tell("curator", "Hello.").await;
        rig.model.asked(1).await;
        rig.engine().run(Cancel { turn }).await.unwrap();
        assert_eq!(rig.ask("curator", "Again.").await, "done");
        assert_eq!(faults(rig).await, ["interrupted"]);
        assert_eq!(rig.events("cost_settled").await.len(), 2);
    });
}
