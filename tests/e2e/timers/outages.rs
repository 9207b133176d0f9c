//! Work that nobody waits for outlasts outages and spent budgets, and its questions wait for the morning.

use silica::commands::Ruling;
use silica_tests::Say;

use super::*;

fn down() -> Setup {
    Setup::new(|_| http(503, "busy")).setting("limits.model_attempts", 1)
}

async fn retry(rig: &mut Rig, id: TimerId) -> Timer {
    let turn = settled(rig, id).await.running.unwrap().turn;
    rig.clock.set(retry_of(rig.core(), turn).unwrap());
    settled(rig, id).await
}

#[test]
fn a_reminder_is_late_once_and_repeats_no_call_across_restarts() {
    let note = call("memory", json!({"action": "write", "content": "Began."}));
    down().run(async |rig| {
        rig.model.script(move |seen| if seen.round() == 0 { note.clone() } else { http(503, "busy") });
        let id = create(rig, json!({"at": "every day at 9", "message": "Take your pills."})).await;
        next_run(rig, id).await;
        for _ in 0..8 {
            rig.restart().await;
            retry(rig, id).await;
        }
        assert!(list(rig).await[0]["next_retry"].is_string());
        rig.model.script(|_| say("Pills!"));
        assert_eq!(retry(rig, id).await.running, None);
        let told = notices(rig).await;
        assert!(told[0].contains("Take your pills.") && told[0].contains("is late"), "{told:?}");
        assert_eq!(told[1..], ["Pills!"]);
        assert_eq!((rig.events("memory_written").await.len(), rig.model.seen().len()), (1, 11));
    });
}

#[test]
fn a_retry_is_reported_once_wherever_the_engine_crashes() {
    let crashes = at_every_crash_point(down, async |rig| {
        let id = create(rig, json!({"interval": 60})).await;
        rig.arm();
        next_run(rig, id).await;
        rig.model.script(|_| say("done"));
        assert!(retry(rig, id).await.has_ended());
        let told = notices(rig).await;
        assert!(told.len() == 2 && told[0].contains("is late") && told[1] == "done", "{told:?}");
    });
    assert!(crashes >= 10, "{crashes}");
}

#[test]
fn days_of_outage_give_runs_up_and_pause_nothing() {
    down().setting("limits.timer_failures", 2).run(async |rig| {
        let id = create(rig, json!({"at": "every day at 9"})).await;
        for _ in 0..3 {
            next_run(rig, id).await;
            rig.clock.advance(HOUR * 13);
            assert_eq!(settled(rig, id).await.running, None);
        }
        rig.model.script(|_| say("done"));
        next_run(rig, id).await;
        assert_eq!(history(rig, id, "status").await, ["failed", "failed", "failed", "completed"]);
        let told = notices(rig).await;
        let count = |words| told.iter().filter(|notice| notice.contains(words)).count();
        assert_eq!((count("is late"), count("given up"), told.len()), (3, 3, 7));

        rig.model.script(|_| http(503, "busy"));
        next_run(rig, id).await;
        act(rig, "delete", id).await;
        rig.idle().await;
    });
}

#[test]
fn messages_and_tasks_wait_in_order_and_hold_up_nobody_who_is_there() {
    down().setting("limits.work_at_once", 1).run(async |rig| {
        for description in ["Sow.", "Reap."] {
            rig.call("task", json!({"action": "create", "description": description})).await;
            rig.wait_for("turn_deferred", 1).await;
        }
        rig.tell("curator", "first").await;
        rig.wait_for("turn_deferred", 2).await;
        rig.tell("curator", "second").await;
        assert!(rig.engine().ask("curator", "I am waiting").await.is_err());
        let id = create(rig, json!({"interval": 1, "message": "Call Ann"})).await;
        next_run(rig, id).await;
        let told = notices(rig).await;
        assert!(told.len() == 3 && told[2].contains("Call Ann"), "{told:?}");

        // Any change of a setting may be the remedy, so nothing waits for its retry.
        rig.model.script(|seen| say(&format!("DONE: {}", seen.opening().lines().last().unwrap())));
        rig.call("config", json!({"action": "write", "key": "limits.hops", "value": 30})).await;
        rig.idle().await;
        let mut told = notices(rig).await;
        told.retain(|notice| notice.ends_with("first") || notice.ends_with("second"));
        assert_eq!(told, ["DONE: first", "DONE: second"]);
        assert_eq!(rig.events("task_completed").await.len(), 2);
    });
}

#[test]
fn a_budgets_day_is_the_users_and_a_timer_goes_on_when_it_resets() {
    let setup = Setup::new(|_| costing(99_000)).setting("budgets.day_tokens", 100_000);
    setup.setting("time_zone", "Asia/Kathmandu").run(async |rig| {
        // UTC's day begins between these two.
        rig.clock.set(time("2027-05-01T05:00:00+05:45"));
        rig.ask("curator", "Hello").await;
        let id = create(rig, json!({"at": "every day at 9"})).await;
        next_run(rig, id).await;
        let refusal = rig.engine().ask("curator", "Again").await.unwrap_err().message;
        assert!(refusal.contains("resets at 2027-05-02 00:00 +05:45"), "{refusal}");
        rig.clock.set(time("2027-05-01T23:55:00+05:45"));
        settled(rig, id).await;
        assert_eq!(rig.model.seen().len(), 1);
        assert!(retry(rig, id).await.armed.is_some());
        assert_eq!(history(rig, id, "status").await, ["completed"]);
    });
}

#[test]
fn a_question_at_night_waits_a_day_and_holds_up_nothing() {
    Setup::default().setting("limits.work_at_once", 1).run(async |rig| {
        let path = rig.files.join("a.txt");
        let write = steps([call("disk", json!({"action": "write", "path": path, "content": "x"}))]);
        rig.model
            .script(move |seen| if seen.opening().ends_with("Write.") { write(seen) } else { say("ok") });
        let asking = create(rig, json!({"interval": 60, "message": "Write."})).await;
        let other = create(rig, hourly()).await;
        rig.clock.advance(HOUR / 2);
        rig.question().await;
        next_run(rig, other).await;
        assert_eq!(rig.ask("curator", "Hello").await, "ok");
        rig.clock.advance(HOUR * 23);
        rig.restart().await;
        rig.answer(Ruling::allow()).await;
        settled(rig, asking).await;
        assert!(path.exists());
    });
}

#[test]
fn an_outage_is_waited_out_even_if_the_fallback_refuses_its_key() {
    down().run(async |rig| {
        let spare = silica_tests::ScriptedModel::start(|_| http(401, "bad key")).await;
        for (key, value) in
            [("Spare.Url", spare.url.as_str()), ("Spare.Model", "m"), ("Default.Fallback", "Spare")]
        {
            rig.call("config", json!({"action": "write", "key": format!("AIClients.{key}"), "value": value}))
                .await;
        }
        let id = create(rig, hourly()).await;
        assert!(next_run(rig, id).await.running.is_some() && !spare.seen().is_empty());
        rig.model.script(|_| say("done"));
        retry(rig, id).await;
        assert_eq!(history(rig, id, "status").await, ["completed"]);
    });
}

#[test]
fn a_reminder_is_told_as_late_while_its_provider_hangs_and_only_once() {
    let gate = Arc::new(Semaphore::new(0));
    let hang = http(503, "busy").after(&gate);
    down().setting("limits.model_late_seconds", 1).run(async |rig| {
        // A reply that has begun is not late.
        let begun = Say::Stall(vec![json!({"choices": [{"index": 0, "delta": {"content": "So"}}]})]);
        rig.model.script(move |seen| if seen.mentions("your pills") { hang.clone() } else { begun.clone() });
        let turn = rig.tell("curator", "Write at length.").await;
        rig.model.asked(1).await;
        let id = create(rig, json!({"interval": 60, "message": "Take your pills."})).await;
        rig.clock.advance(HOUR);
        rig.wait_for("notice_posted", 1).await;
        assert!(rig.events("model_failed").await.is_empty());
        rig.engine().run(silica::commands::Cancel { turn }).await.unwrap();
        rig.restart().await;
        gate.add_permits(9);
        settled(rig, id).await;
        rig.model.script(|_| say("Pills!"));
        retry(rig, id).await;
        let told = notices(rig).await;
        assert!(told[0].contains("your pills") && told[0].contains("not answered within 1 s"), "{told:?}");
        assert_eq!(told[1..], ["Pills!"]);
    });
}

#[test]
fn a_reminder_does_not_wait_for_long_tasks() {
    Setup::new(|_| Say::Stall(Vec::new())).setting("limits.work_at_once", 1).run(async |rig| {
        rig.call("task", json!({"action": "create", "description": "Dig."})).await;
        rig.model.asked(1).await;
        rig.model.script(|_| say("Tea!"));
        let id = create(rig, json!({"interval": 60})).await;
        next_run(rig, id).await;
        assert_eq!(notices(rig).await, ["Tea!"]);
    });
}

#[test]
fn a_tasks_question_waits_a_day_and_then_counts_as_a_denial() {
    Setup::default().run(async |rig| {
        let path = rig.files.join("a.txt");
        let write = call("disk", json!({"action": "write", "path": path, "content": "x"}));
        rig.model.script(steps([write, say("DONE: I tried.")]));
        for (hours, is_written) in [(25, false), (23, true)] {
            rig.call("task", json!({"action": "create", "description": "Write."})).await;
            rig.question().await;
            rig.clock.advance(HOUR * hours);
            rig.restart().await;
            if is_written {
                rig.answer(Ruling::allow()).await;
            }
            rig.idle().await;
            assert_eq!(path.exists(), is_written);
        }
        assert_eq!(rig.events("approval_answered").await[0].data["answer"], "timed_out");
    });
}
