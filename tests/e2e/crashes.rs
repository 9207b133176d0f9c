//! Crashes, restarts and a full disk: every call gets one result, and no effect happens twice.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use silica::{
    ErrorCode, OpenError,
    commands::{
        AnswerApproval, Ask, CallTool, EventView, ListApprovals, ListNotices, Request, Ruling, Status,
    },
};
use silica_core::gate::Policy;
use silica_events::{
    Cost, CostSettled, Draft, EffectStarted, LogError, Seq, Stream, TextStored, ToolCalled, ToolFinished,
    WorkKind,
    log::{Fault, Health},
};
use silica_tests::*;

fn probe(action: &str) -> (&'static str, Value) {
    ("probe", json!({"action": action}))
}

fn write(note: &str) -> (&'static str, Value) {
    ("probe", json!({"action": "write", "note": note}))
}

/// Lists the outcome of each call: `ok`, or the error's code.
fn outcomes(finished: &[EventView]) -> Vec<&str> {
    finished.iter().map(|event| event.data["outcome"]["error"]["code"].as_str().unwrap_or("ok")).collect()
}

/// Checks in the log that every call has exactly one result.
pub(crate) async fn assert_each_call_has_one_result(rig: &Rig) {
    let called: Vec<_> = rig.events("tool_called").await.iter().map(|event| Some(event.seq)).collect();
    let mut finished: Vec<_> = rig.events("tool_finished").await.iter().map(|event| event.cause).collect();
    finished.sort();
    assert_eq!(finished, called);
    let effects: Vec<_> = rig.events("effect_started").await.iter().map(|event| event.cause).collect();
    assert_eq!(effects.iter().collect::<BTreeSet<_>>().len(), effects.len());
    assert_eq!(rig.events("cost_settled").await.len(), rig.events("model_requested").await.len());
}

#[test]
fn a_turn_with_several_calls_and_a_question_finishes_wherever_it_is_crashed() {
    let current = RefCell::new(Probe::default());
    let unknown = RefCell::new(0);
    let setup = || {
        let hire = ("silicon_manager", json!({"action": "create_being", "name": "Ada", "soul": "Kind."}));
        current.replace(Probe::default());
        Setup::new(steps([calls([probe("read"), hire, write("asked")]), calls([probe("read")])]))
            .tool(&*current.borrow())
    };
    let crashes = at_every_crash_point(setup, async |rig| {
        rig.grant("curator", "function", "probe.read").await;
        rig.arm();
        let mut ask = Ask::new("curator", "Go.");
        ask.wait = Some(false);
        while rig.events("message_received").await.is_empty() {
            rig.despite_crash(ask.clone()).await;
        }
        rig.answer(Ruling::allow()).await;
        rig.idle().await;

        assert_each_call_has_one_result(rig).await;
        assert_eq!(rig.events("approval_requested").await.len(), 1);
        assert_eq!(rig.events("being_created").await.len(), 2);
        assert_eq!(rig.events("model_responded").await.len(), 3, "a recorded response was requested again");
        assert!(rig.events("turn_finished").await[0].data["outcome"]["replied"].is_object());
        let (finished, writes) = (rig.events("tool_finished").await, current.borrow().count("Write"));
        match outcomes(&finished)[..] {
            ["ok", "ok", "ok", "ok"] => assert_eq!(writes, 1),
            ["ok", "ok", "outcome_unknown", "ok"] => {
                assert!(writes <= 1);
                let notices = rig.events("notice_posted").await;
                assert_eq!(notices.iter().filter(|notice| notice.data["topic"] != "reply").count(), 1);
                *unknown.borrow_mut() += 1;
            }
            ref other => panic!("{other:?}"),
        }
    });
    assert!(crashes >= 36, "only {crashes} crashes");
    // Just after `effect_started`, and just before the result.
    assert_eq!(unknown.into_inner(), 2);
}

#[test]
fn after_a_kill_behind_the_first_of_three_results_the_next_request_pairs_all_three() {
    let tool = Probe::default();
    Setup::new(steps([calls([write("a"), write("b"), write("c")])])).tool(&tool).run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        rig.crash_after(|record| record.is::<ToolFinished>());
        rig.tell("curator", "Go.").await;
        rig.idle().await;
        assert_eq!(rig.model.last().results(), vec![json!({"ok": true, "result": {"done": true}}); 3]);
        assert_eq!((rig.model.seen().len(), tool.count("Write")), (2, 3));
    });
}

#[test]
fn a_question_outlives_a_kill_and_the_write_before_it_happens_once() {
    let tool = Probe::default();
    Setup::new(steps([calls([write("allowed"), probe("read")])])).tool(&tool).run(async |rig| {
        rig.grant("curator", "function", "probe.write").await;
        rig.tell("curator", "Go.").await;
        let asked = rig.question().await;
        for _ in 0..6 {
            rig.restart().await;
        }
        assert_eq!(rig.answer(Ruling::allow()).await, asked);
        rig.idle().await;
        assert_eq!((tool.count("Write"), tool.count("Read")), (1, 1));

        // The answer was for that one call, and the grant still holds.
        rig.tell("curator", "Again.").await;
        assert_eq!(rig.question().await.resource, "probe.read");
        assert_eq!((tool.count("Write"), tool.count("Read")), (2, 1));
    });
}

#[test]
fn an_engine_opened_for_one_job_takes_an_answer_and_a_new_message_but_wakes_nothing() {
    let tool = Probe::default();
    Setup::new(steps([calls([write("old")])])).tool(&tool).run(async |rig| {
        rig.tell("curator", "The old message.").await;
        let id = rig.question().await.id;
        rig.kill().await;
        rig.start_quietly().await;
        assert!(!rig.engine().run(AnswerApproval { id, ruling: Ruling::allow() }).await.unwrap().goes_on);
        rig.model.script(|_| say("done"));
        rig.ask("curator", "The new message.").await;
        assert!(!rig.model.last().mentions("The old message."));
        assert_eq!(tool.count("Write"), 0);

        rig.core().resume();
        rig.idle().await;
        assert_eq!(tool.count("Write"), 1);
    });
}

#[test]
fn a_write_that_brings_the_process_down_runs_once_and_its_repeat_needs_approval() {
    let tool = Probe::default();
    let retry = ("probe", json!({"note": null, "action": "write-and-die"}));
    Setup::new(steps([calls([probe("write_and_die")]), calls([retry])])).tool(&tool).run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        rig.tell("curator", "Go.").await;
        let question = rig.question().await;
        for _ in 0..4 {
            rig.restart().await;
        }
        assert_eq!(question.repeats, Some(rig.events("tool_called").await[0].seq));
        assert_eq!(rig.model.last().results()[0]["error"]["code"], "outcome_unknown");
        let notices = rig.engine().run(ListNotices::default()).await.unwrap().items;
        assert!(notices[0].text.contains("may or may not"), "{notices:?}");
        rig.answer(Ruling::deny()).await;
        rig.idle().await;
        assert_eq!(tool.count("WriteAndDie"), 1);
    });
}

#[test]
fn a_turn_that_keeps_crashing_is_parked_and_other_beings_go_on() {
    let tool = Probe::default();
    let script = |seen: &Seen| {
        if seen.opening().ends_with("Die.") { calls([probe("read_and_die")]) } else { say("alive") }
    };
    Setup::new(script).tool(&tool).run(async |rig| {
        rig.being("Ada").await;
        rig.grant("curator", "function", "probe").await;
        rig.tell("curator", "Die.").await;
        rig.idle().await;
        assert_eq!(rig.events("turn_finished").await[0].data["outcome"], "parked");
        let keys: BTreeSet<_> = tool.runs().into_iter().map(|(_, key)| key).collect();
        assert_eq!((tool.count("ReadAndDie"), keys.len()), (4, 1));
        assert_each_call_has_one_result(rig).await;
        for being in ["Ada", "curator"] {
            assert_eq!(rig.ask(being, "Hello.").await, "alive");
        }
    });
}

#[test]
fn clean_restarts_are_not_held_against_a_turn() {
    Setup::new(|_| Say::Stall(vec![])).setting("limits.recoveries", 1).run(async |rig| {
        rig.tell("curator", "Think.").await;
        for asked in 1..=8 {
            rig.model.asked(asked).await;
            rig.stop().await;
            rig.start().await;
        }
        rig.model.asked(9).await;
        assert_eq!(rig.events("turn_finished").await, []);
    });
}

#[test]
fn one_who_waits_through_a_stop_is_told_which_turn_goes_on() {
    Setup::new(|_| Say::Stall(vec![])).run(async |rig| {
        let engine = rig.engine().clone();
        let (asked, ()) = tokio::join!(engine.ask("curator", "Think."), async {
            rig.model.asked(1).await;
            rig.stop().await;
        });
        let message = asked.unwrap_err().message;
        rig.start_quietly().await;
        let turn = rig.events("message_received").await[0].seq;
        assert!(
            message.starts_with(&format!("the engine stopped before turn {turn} had ended")),
            "{message}"
        );
    });
}

#[test]
fn clean_stops_among_running_turns_lose_no_turn_and_fail_no_call() {
    let (tool, beings) = (Probe::default(), ["Ada", "Bo", "Cy", "Di"]);
    let file = json!({"action": "write", "path": "a.txt", "content": "Hello."});
    let round = [probe("read"), ("system", json!({"action": "list_beings"})), ("disk", file)];
    Setup::new(steps([calls(round.clone()), calls(round)])).tool(&tool).run(async |rig| {
        for being in beings {
            rig.being(being).await;
            rig.grant(being, "function", "probe").await;
        }
        let before = rig.events("tool_finished").await.len();
        for being in beings {
            rig.tell(being, "Go.").await;
        }
        for events in [60, 10, 30, 20, 40, 25] {
            let stop_at = Seq(rig.core().log.head().0 + events);
            rig.until(|core| (core.log.head() >= stop_at || core.log.open_work().is_empty()).then_some(()))
                .await;
            rig.stop().await;
            rig.start().await;
        }
        rig.idle().await;
        let ended = rig.events("turn_finished").await;
        let replied = ended.iter().filter(|turn| turn.data["outcome"]["replied"].is_object());
        assert_eq!(replied.count(), beings.len(), "{ended:?}");
        assert_ne!(rig.events("turn_resumed").await, []);
        assert_eq!(outcomes(&rig.events("tool_finished").await[before..]), ["ok"; 24]);
    });
}

#[test]
fn the_users_own_call_is_brought_to_a_result_too() {
    let tool = Probe::default();
    Setup::default().tool(&tool).run(async |rig| {
        let command = |action: &str| CallTool::new("probe", json!({"action": action}));
        rig.crash_after(|record| record.is::<ToolCalled>());
        rig.despite_crash(command("write")).await;
        rig.idle().await;
        rig.crash_after(|record| record.is::<EffectStarted>());
        rig.despite_crash(command("write")).await;
        rig.idle().await;
        rig.despite_crash(command("read_and_die")).await;
        rig.idle().await;
        assert_eq!(outcomes(&rig.events("tool_finished").await), ["ok", "outcome_unknown", "failed"]);
        assert_eq!((tool.count("Write"), tool.count("ReadAndDie")), (1, 4));
    });
}

#[test]
fn a_second_engine_on_one_home_names_the_first() {
    Setup::default().run(async |rig| {
        let second = rig.builder().open().await.err().unwrap();
        let OpenError::InUse { home, process, .. } = second else { panic!("{second}") };
        assert_eq!((&home, process), (&rig.home, Some(std::process::id())));
        assert_eq!(rig.ask("curator", "Still there?").await, "done");
    });
}

#[test]
fn on_a_full_disk_nothing_acts_and_with_room_everything_goes_on() {
    for fault in [Fault::Write, Fault::Sync] {
        let tool = Probe::default();
        Setup::new(steps([calls([write("once")])])).tool(&tool).run(async |rig| {
            rig.tell("curator", "Go.").await;
            let id = rig.question().await.id;
            rig.core().log.inject_fault(Some(fault));
            let error = rig.engine().run(AnswerApproval { id, ruling: Ruling::allow() }).await.unwrap_err();
            assert!(error.message.contains("can't be written"), "{error}");
            assert_eq!(rig.engine().ask("curator", "More.").await.unwrap_err().code, ErrorCode::Failed);
            assert!(rig.engine().run(Status {}).await.unwrap().stalled.is_some());
            assert_eq!((tool.count("Write"), rig.model.seen().len()), (0, 1));

            rig.core().log.inject_fault(None);
            rig.core().log.progress().wait_for(|now| now.health == Health::Writing).await.unwrap();
            rig.idle().await;
            assert_eq!((tool.count("Write"), outcomes(&rig.events("tool_finished").await)), (1, vec!["ok"]));
            assert_eq!(rig.events("turn_finished").await.len(), 1);
            assert_eq!(rig.engine().run(ListApprovals {}).await.unwrap().items, []);
            assert!(!rig.core().log.open_work().iter().any(|work| work.kind == WorkKind::Turn));
        });
    }
}

#[test]
fn a_call_that_a_full_disk_fails_before_any_effect_runs_again() {
    let tool = Probe::default();
    Setup::new(steps([calls([probe("fill_disk")])])).tool(&tool).run(async |rig| {
        rig.grant("curator", "function", "probe").await;
        let mut progress = rig.core().log.progress();
        rig.tell("curator", "Go.").await;
        progress.wait_for(|now| now.health != Health::Writing).await.unwrap();
        // The fault lasts long enough for the tool to notice it.
        tokio::time::sleep(Duration::from_millis(200)).await;
        rig.core().log.inject_fault(None);
        progress.wait_for(|now| now.health == Health::Writing).await.unwrap();
        rig.idle().await;
        assert_eq!(outcomes(&rig.events("tool_finished").await), ["ok"]);
    });
}

#[test]
fn a_request_that_a_full_disk_holds_up_counts_for_the_day_on_which_it_is_sent() {
    Setup::default().run(async |rig| {
        let (log, mut progress) = (rig.core().log.clone(), rig.core().log.progress());
        let filled = log.clone();
        rig.model.script(move |seen| {
            if seen.round() > 0 {
                return say("done");
            }
            filled.inject_fault(Some(Fault::Write));
            call("no_such_tool", json!({}))
        });
        rig.tell("curator", "Go.").await;
        progress.wait_for(|now| now.health != Health::Writing).await.unwrap();
        log.clock().advance(Duration::from_hours(48));
        let freed = log.clock().now();
        log.inject_fault(None);
        progress.wait_for(|now| now.health == Health::Writing).await.unwrap();
        rig.idle().await;
        let answered = rig.events("model_responded").await.pop().unwrap();
        assert_eq!((&answered.data["text"], rig.model.seen().len()), (&json!("done"), 2));
        assert!(log.envelope(answered.cause.unwrap()).unwrap().time >= freed);
    });
}

#[test]
fn a_decision_waits_out_a_full_disk_and_one_that_is_dropped_is_never_made() {
    Setup::default().run(async |rig| {
        let (log, policy) = (&rig.core().log, rig.core().entity::<Policy>(()));
        let text = |text: &str| Draft::new(Stream::Engine, TextStored { text: text.to_owned() });
        log.inject_fault(Some(Fault::Write));
        log.append_one(text("first")).unwrap();
        log.sync().await.unwrap_err();
        let [mut dropped, mut kept] = ["dropped", "kept"]
            .map(text)
            .map(|draft| Box::pin(policy.decide_patiently(|_, batch| Ok(batch.add(draft)))));
        for decision in [&mut dropped, &mut kept] {
            tokio::time::timeout(Duration::from_millis(50), decision).await.unwrap_err();
        }
        drop(dropped);
        log.inject_fault(None);
        kept.await.unwrap();
        let stored = rig.events("text_stored").await;
        assert_eq!(stored.iter().map(|event| &event.data["text"]).collect::<Vec<_>>(), ["first", "kept"]);
    });
}

#[test]
fn a_plain_request_that_a_crash_cuts_off_is_settled_once() {
    Setup::new(|_| Say::Stall(Vec::new())).run(async |rig| {
        tokio::select! {
            _ = rig.engine().run(Request::new("Be brief.", "Hello.")) => panic!("the model has answered"),
            () = rig.model.asked(1) => {}
        }
        rig.kill().await;
        rig.start().await;
        rig.idle().await;
        let [reserved, settled] = [rig.events("cost_reserved").await, rig.events("cost_settled").await];
        assert_eq!((settled.len(), &settled[0].data["cost"]), (1, &reserved[0].data["cost"]));
        assert_eq!(rig.events("model_failed").await[0].data["next"], "give_up");

        let request = settled[0].cause.unwrap();
        let again = Draft::new(Stream::Ledger, CostSettled { cost: Cost::default(), reported: false });
        assert_eq!(rig.core().log.append_one(again.caused_by(request)), Err(LogError::NotOpen(request)));
    });
}

#[test]
fn a_damaged_snapshot_is_rebuilt_from_the_log() {
    Setup::default().run(async |rig| {
        rig.ask("curator", &format!("{} The word is quince.", "filler ".repeat(12_000))).await;
        rig.ask("curator", "Thanks.").await;
        rig.stop().await;
        let snapshots: Vec<_> =
            std::fs::read_dir(rig.home.join("cache/snapshots")).unwrap().flatten().collect();
        assert!(!snapshots.is_empty());
        for snapshot in snapshots {
            let mut bytes = std::fs::read(snapshot.path()).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            std::fs::write(snapshot.path(), bytes).unwrap();
        }
        rig.start().await;
        rig.ask("curator", "What was the word?").await;
        assert!(rig.model.last().mentions("quince"));
    });
}
