//! Summaries, overflows, and what can't fit at all.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use silica::{
    ErrorCode,
    commands::{Ask, Cancel},
};
use silica_tests::*;

use super::{read_book, with_window, words, write_book};

fn summarising(seen: &Seen) -> Say {
    say(if seen.is_summary() { "THE-GIST" } else { "done" })
}

fn summaries(rig: &Rig) -> usize {
    rig.model.seen().iter().filter(|seen| seen.is_summary()).count()
}

#[test]
fn no_call_is_parted_from_its_result_wherever_among_ten_compaction_is_forced() {
    for (per_round, position) in (0..=10).map(|position| (1, position)).chain([(5, 5), (5, 10), (10, 10)]) {
        let (made, overflowed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let script = move |seen: &Seen| match made.load(SeqCst) {
            _ if seen.is_summary() || !seen.opening().contains("Read it ten times") => summarising(seen),
            count if count == position && !overflowed.swap(true, SeqCst) => {
                http(400, "context length exceeded")
            }
            10 => say("read"),
            _ => {
                made.fetch_add(per_round, SeqCst);
                calls(vec![read_book(); per_round])
            }
        };
        with_window(16_384, script).run(async |rig| {
            write_book(rig, &words(900)).await;
            rig.ask("curator", &words(6000)).await;
            assert_eq!(rig.ask("curator", "Read it ten times.").await, "read", "at {position}");
            assert!(summaries(rig) > 0 && rig.model.last().mentions("THE-GIST"), "at {position}");
            assert_eq!(rig.events("tool_finished").await.len(), 1 + 10);
            assert_eq!(rig.events("model_failed").await.len(), 1, "the strict server refused a request");
        });
    }
}

#[test]
fn a_long_conversation_stays_within_the_window_and_each_summary_takes_in_the_last() {
    with_window(4096, summarising).run(async |rig| {
        for turn in 0..30 {
            rig.ask("curator", &format!("<{turn}> {}", words(900))).await;
        }
        let (summaries, turns): (Vec<_>, Vec<_>) = rig.model.seen().into_iter().partition(Seen::is_summary);
        assert!((3..15).contains(&summaries.len()), "{}", summaries.len());
        assert!(summaries[1..].iter().all(|seen| seen.mentions("THE-GIST") && seen.tools().is_empty()));
        assert!(turns.iter().chain(&summaries).all(|seen| seen.bytes < 4096 * 3));
        for marker in (0..30).map(|turn| format!("<{turn}>")) {
            let places = summaries.iter().chain(turns.last()).filter(|seen| seen.mentions(&marker));
            assert_eq!(places.count(), 1, "{marker} is summarised once, or still shown");
        }
        let total = rig.call("token_audit", json!({"action": "summary"})).await["total_tokens"].clone();
        assert_eq!(total, 110 * (30 + summaries.len()));
    });
}

#[test]
fn the_history_limit_holds_in_a_window_that_never_fills() {
    Setup::new(summarising).setting("limits.history_tokens", 1000).run(async |rig| {
        for _ in 0..12 {
            rig.ask("curator", &words(600)).await;
        }
        assert!(summaries(rig) > 0);
        assert!(rig.model.seen().iter().all(|seen| seen.messages().len() <= 11));
    });
}

#[test]
fn a_soul_or_message_larger_than_the_window_gets_one_clear_error_and_no_request() {
    with_window(2048, summarising).run(async |rig| {
        write_book(rig, &words(9000)).await;
        for (being, message) in [("Book", "Hello.".to_owned()), ("curator", words(9000))] {
            let error = rig.engine().ask(being, &message).await.unwrap_err();
            assert_eq!(error.code, ErrorCode::Limit);
            assert!(error.message.contains("don't fit test's window of 2048"), "{error}");
        }
        assert_eq!((rig.model.seen().len(), rig.events("turn_finished").await.len()), (0, 2));
        assert_eq!(rig.ask("curator", "Shorter.").await, "done");
        assert!(!rig.model.last().mentions("lorem"));
    });
}

#[test]
fn a_soul_that_takes_most_of_the_window_still_leaves_room_for_a_result() {
    let script = steps([call("system", json!({"action": "list_beings"}))]);
    with_window(4096, script).run(async |rig| {
        write_book(rig, &words(7000)).await;
        for number in 0..30 {
            rig.being(&format!("b{number}")).await;
        }
        assert_eq!(rig.ask("Book", "Hello.").await, "done");
        assert_eq!((summaries(rig), rig.model.last().results().len()), (0, 1));
    });
}

#[test]
fn after_a_failed_compaction_the_message_is_answered_and_the_next_turn_summarises() {
    let broken = |seen: &Seen| if seen.is_summary() { http(400, "no") } else { say("done") };
    with_window(4096, broken).run(async |rig| {
        while summaries(rig) == 0 {
            assert_eq!(
                rig.ask("curator", &format!("<{}> {}", rig.model.seen().len(), words(2000))).await,
                "done"
            );
        }
        assert!(summaries(rig) == 1 && !rig.model.last().mentions("<0>"));

        rig.model.script(summarising);
        assert_eq!(rig.ask("curator", &words(2000)).await, "done");
        assert!(rig.model.last().mentions("THE-GIST"));
        let retold = rig.model.seen().into_iter().filter(|seen| seen.is_summary() && seen.mentions("<0>"));
        assert_eq!(retold.count(), 2, "what the failure left out is not lost");
    });
}

#[test]
fn a_round_that_neither_fits_nor_can_be_summarised_is_still_shown_and_so_not_repeated() {
    for is_refused in [false, true] {
        let hire =
            ("silicon_manager", json!({"action": "create_being", "name": "Book", "soul": words(9000)}));
        let script = move |seen: &Seen| match seen.round() {
            _ if seen.is_summary() => http(400, "no"),
            0 => calls([hire.clone()]),
            _ if is_refused => http(400, "prompt is too long"),
            _ => say("done"),
        };
        with_window(4096, script).run(async |rig| {
            let ended = rig.engine().ask("curator", "Hire Book.").await;
            assert_eq!(rig.events("tool_called").await.len(), 1);
            assert_eq!(ended.err().map(|error| error.code), is_refused.then_some(ErrorCode::Limit));
            let last = rig.model.last();
            assert_eq!((last.results().len(), last.tools().len(), rig.model.seen().len()), (1, 0, 3));
        });
    }
}

#[test]
fn a_summary_that_is_cancelled_while_its_request_is_out_settles_that_once() {
    let gate = std::sync::Arc::new(tokio::sync::Semaphore::new(0));
    let held = http(400, "no").after(&gate);
    with_window(4096, move |seen| if seen.is_summary() { held.clone() } else { say("done") }).run(
        async |rig| {
            while summaries(rig) == 0 {
                rig.idle().await;
                let asked = rig.model.seen().len();
                rig.tell("curator", &words(2000)).await;
                rig.model.asked(asked + 1).await;
            }
            let summary = rig.events("message_received").await.pop().unwrap().seq;
            rig.engine().run(Cancel { turn: summary }).await.unwrap();
            gate.add_permits(10);
            rig.idle().await;
            assert_eq!(rig.events("model_failed").await[0].data["fault"], "interrupted");
            assert_eq!(rig.events("cost_settled").await.len(), rig.events("cost_reserved").await.len());
        },
    );
}

#[test]
fn a_window_that_is_smaller_than_was_assumed_is_recovered_from_and_remembered() {
    for (complaint, most_overflows) in
        [("maximum context length is 3000 tokens", 1), ("prompt is too long", 3)]
    {
        let strict =
            move |seen: &Seen| if seen.bytes > 12_000 { http(400, complaint) } else { summarising(seen) };
        Setup::new(strict).env("SILICA_CONTEXT_TOKENS", "").run(async |rig| {
            for _ in 0..12 {
                assert_eq!(rig.ask("curator", &words(1500)).await, "done");
            }
            let overflows = rig.events("model_failed").await.len();
            assert!((1..=most_overflows).contains(&overflows), "{complaint}: {overflows}");
        });
    }
}

#[test]
fn an_overflow_with_nothing_left_to_leave_out_is_not_sent_again() {
    with_window(8192, |_| http(400, "prompt is too long")).run(async |rig| {
        assert_eq!(rig.engine().ask("curator", "Hello.").await.unwrap_err().code, ErrorCode::Limit);
        let sizes: Vec<usize> = rig.model.seen().iter().map(|seen| seen.bytes).collect();
        assert!(sizes.len() == 2 && sizes[1] < sizes[0], "{sizes:?}");
    });
}

#[test]
fn each_request_begins_with_the_one_before_across_rounds_turns_days_and_a_restart() {
    for window in [8192, 1_000_000] {
        with_window(window, steps([calls([read_book()]), calls([read_book(), read_book()])])).run(
            async |rig| {
                write_book(rig, "Short.").await;
                rig.ask("curator", "Show the being Book.").await;
                rig.clock.advance(std::time::Duration::from_secs(90_000));
                rig.ask("curator", "Again.").await;
                rig.restart().await;
                rig.ask("curator", "And again.").await;
                let seen = rig.model.seen();
                assert_eq!(seen.len(), 9);
                for pair in seen.windows(2) {
                    let [before, after] = [0, 1].map(|index| pair[index].body["messages"].to_string());
                    assert!(after.starts_with(before.trim_end_matches(']')), "{before}\n{after}");
                    assert_eq!(pair[0].body["tools"].to_string(), pair[1].body["tools"].to_string());
                }
            },
        );
    }
}

#[test]
fn compaction_of_the_past_and_of_a_turns_own_rounds_survives_a_crash_at_every_point() {
    let script = |seen: &Seen| match seen.is_summary() {
        true => say(if seen.mentions("Call: ") { "OWN-GIST" } else { "PAST-GIST" }),
        false if seen.mentions("OWN-GIST") || !seen.opening().contains("Read on.") => say("done"),
        false => calls([read_book()]),
    };
    let crashes = at_every_crash_point(
        || with_window(1536, script),
        async |rig| {
            write_book(rig, &words(700)).await;
            rig.ask("curator", &words(1200)).await;
            rig.arm();
            let mut ask = Ask::new("curator", "Read on.");
            ask.wait = Some(false);
            rig.despite_crash(ask).await;
            rig.idle().await;
            let (received, finished) =
                (rig.events("message_received").await, rig.events("turn_finished").await);
            assert_eq!(received.len(), finished.len());
            assert!(finished.iter().all(|turn| turn.data["outcome"]["replied"].is_object()), "{finished:?}");
            // With one message, the crash came before the second was on disk.
            if received.len() > 1 {
                let last = rig.model.last();
                assert!(last.mentions("PAST-GIST") && last.mentions("OWN-GIST") && last.mentions("Read on."));
                let replies = rig.events("model_responded").await;
                assert_eq!(replies.iter().filter(|reply| reply.data["text"] == "OWN-GIST").count(), 1);
            }
        },
    );
    assert!(crashes > 30, "{crashes}");
}
