//! Timers fire once for each occurrence, whatever the clock, the model and the disk do.

mod clock;
mod editing;
mod outages;
mod scripts;
mod words;

use std::{sync::Arc, time::Duration};

use silica::{ErrorCode, Timestamp};
use silica_events::{BeingStatus, TimerId, log::Fault};
use silica_features::timer::Timer;
use silica_tests::{Rig, Seen, Setup, Value, at_every_crash_point, call, http, json, retry_of, say, steps};
use tokio::sync::Semaphore;

use crate::chat::{notices, set_status};

const HOUR: Duration = Duration::from_secs(3600);

/// The instant of an RFC 3339 text.
pub fn time(text: &str) -> Timestamp {
    chrono::DateTime::parse_from_rfc3339(text).unwrap().into()
}

fn creation(mut schedule: Value) -> Value {
    schedule["action"] = "create".into();
    schedule.as_object_mut().unwrap().entry("message").or_insert("tick".into());
    schedule
}

fn hourly() -> Value {
    json!({"interval": 3600, "repeat": true})
}

async fn create(rig: &Rig, schedule: Value) -> TimerId {
    rig.call("timer", creation(schedule)).await["id"].as_str().unwrap().parse().unwrap()
}

async fn act(rig: &Rig, action: &str, id: TimerId) -> Value {
    rig.call("timer", json!({"action": action, "timer_id": id})).await
}

async fn list(rig: &Rig) -> Vec<Value> {
    rig.call("timer", json!({"action": "list"})).await["items"].as_array().unwrap().clone()
}

/// One field of each run, oldest first.
async fn history(rig: &Rig, id: TimerId, field: &str) -> Vec<Value> {
    let runs = act(rig, "get_execution_history", id).await;
    runs["items"].as_array().unwrap().iter().rev().map(|run| run[field].clone()).collect()
}

/// A reply that reports this many tokens.
fn costing(tokens: u64) -> silica_tests::Say {
    let choices = json!([{"index": 0, "delta": {"content": "ok"}, "finish_reason": "stop"}]);
    let usage = json!({"prompt_tokens": tokens - 10, "completion_tokens": 10});
    silica_tests::Say::Chunks(vec![json!({"choices": choices, "usage": usage})])
}

/// Waits until a timer neither runs nor is due, or its run waits for a later retry, and returns it.
async fn settled(rig: &mut Rig, id: TimerId) -> Timer {
    rig.until(|core| {
        let (timer, now) = (core.entity::<Timer>(id).read(Timer::clone).ok()?, core.clock().now());
        let next = match timer.running {
            Some(run) => Some(retry_of(core, run.turn)?),
            None => timer.armed.map(|(_, due)| due),
        };
        next.is_none_or(|next| next > now).then_some(timer)
    })
    .await
}

/// Moves the clock to a timer's next occurrence, and waits for the run.
async fn next_run(rig: &mut Rig, id: TimerId) -> Timer {
    let (_, due) = settled(rig, id).await.armed.expect("the timer has a next occurrence");
    rig.clock.set(due);
    settled(rig, id).await
}

#[test]
fn a_reminder_fires_once_in_a_fresh_context_and_reaches_the_user() {
    let script = |seen: &Seen| match (seen.system().contains("A timer woke you"), seen.round()) {
        (true, _) => say("Time for tea!"),
        (false, 0) => call("timer", creation(json!({"at": "17:00", "message": "Remind the user of tea"}))),
        (false, _) => say("I will."),
    };
    Setup::new(script).setting("time_zone", "Asia/Tokyo").run(async |rig| {
        rig.clock.set(time("2027-05-01T18:00:00+09:00"));
        rig.ask("curator", "remind me at five").await;
        let created = rig.model.last().results()[0]["result"].clone();
        let id = created["id"].as_str().unwrap().parse().unwrap();
        let at = "2027-05-02T17:00:00+09:00";
        assert_eq!(
            created,
            json!({"id": id, "status": "active", "next_firing": at, "timezone": "Asia/Tokyo", "schedule": format!("once at {at}")})
        );
        assert!(next_run(rig, id).await.has_ended());
        assert_eq!(rig.model.last().messages().len(), 2);
        assert_eq!(notices(rig).await, ["Time for tea!"]);
        assert_eq!(history(rig, id, "result").await, ["Time for tea!"]);
        assert_eq!(list(rig).await, Vec::<Value>::new());
    });
}

#[test]
fn the_user_hears_a_run_once_and_not_at_all_when_there_is_nothing_to_report() {
    let tell = call("chat", json!({"action": "send_message", "target_id": "user-0", "message": "Tea!"}));
    Setup::new(steps([tell, say("I told them.")])).run(async |rig| {
        let id = create(rig, hourly()).await;
        next_run(rig, id).await;
        rig.model.script(|_| say("Nothing to report."));
        next_run(rig, id).await;
        act(rig, "delete", id).await;
        rig.model.script(|_| say("only for the history"));
        let quiet = create(rig, json!({"interval": 60, "notify": false})).await;
        next_run(rig, quiet).await;
        assert_eq!(notices(rig).await, ["Tea!"]);
    });
}

#[test]
fn half_past_two_in_berlin_runs_once_a_day_over_both_clock_changes() {
    Setup::default().run(async |rig| {
        for (start, expected) in [
            (
                "2027-03-26T12:00:00Z",
                ["2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"],
            ),
            (
                "2027-10-29T12:00:00Z",
                ["2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"],
            ),
        ] {
            rig.clock.set(time(start));
            let id = create(rig, json!({"cron": "30 2 * * *", "timezone": "Europe/Berlin"})).await;
            for _ in 0..3 * 48 {
                rig.clock.advance(HOUR / 2);
                settled(rig, id).await;
            }
            assert_eq!(history(rig, id, "due").await, expected);
            act(rig, "delete", id).await;
        }
    });
}

#[test]
fn restarts_around_nine_and_a_clock_set_back_give_one_run() {
    Setup::default().run(async |rig| {
        rig.clock.set(time("2027-05-01T05:00:00Z"));
        let id = create(rig, json!({"cron": "0 9 * * *", "timezone": "UTC"})).await;
        for (clock, runs) in [("06:00", 0), ("08:59", 0), ("09:01", 1), ("08:30", 1), ("09:02", 1)] {
            rig.kill().await;
            rig.clock.set(time(&format!("2027-05-01T{clock}:00Z")));
            rig.start().await;
            assert_eq!(settled(rig, id).await.firings, runs, "at {clock}");
        }
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        act(rig, "pause", id).await;
        assert_eq!(act(rig, "resume", id).await["next_firing"], "2027-05-02T09:00:00Z");
    });
}

#[test]
fn after_downtime_the_missed_ones_fire_as_one_with_their_count() {
    Setup::default().run(async |rig| {
        rig.stop().await;
        rig.start_quietly().await;
        let created = rig.call("timer", creation(hourly())).await;
        assert!(created["warning"].as_str().unwrap().contains("no engine is running"));
        let id = created["id"].as_str().unwrap().parse().unwrap();
        rig.clock.advance(HOUR * 21 / 2);
        assert_eq!(list(rig).await[0]["runs"], 0);
        rig.restart().await;
        settled(rig, id).await;
        assert!(rig.model.last().opening().contains("missed 10 occurrences"));
        next_run(rig, id).await;
        assert_eq!(history(rig, id, "occurrences").await, [10, 1]);
    });
}

#[test]
fn a_run_never_overlaps_or_piles_up_behind_the_last() {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    Setup::new(move |_| say("slow").after(&held)).run(async |rig| {
        let id = create(rig, hourly()).await;
        rig.clock.advance(HOUR);
        rig.model.asked(1).await;
        for _ in 0..3 {
            rig.clock.advance(HOUR);
            assert_eq!(history(rig, id, "status").await, ["running"]);
        }
        let rehearsal = rig.try_call("timer", json!({"action": "run", "timer_id": id})).await;
        assert_eq!(rehearsal.unwrap_err().code, ErrorCode::Conflict);
        gate.add_permits(9);
        settled(rig, id).await;
        assert_eq!(history(rig, id, "occurrences").await, [1, 3]);
    });
}

#[test]
fn a_firing_happens_once_wherever_the_engine_crashes() {
    let crashes = at_every_crash_point(Setup::default, async |rig| {
        let id = create(rig, hourly()).await;
        rig.arm();
        next_run(rig, id).await;
        assert_eq!(next_run(rig, id).await.firings, 2);
        assert_eq!(rig.events("message_received").await.len(), 2);
        assert_eq!(notices(rig).await, ["done", "done"]);
    });
    assert!(crashes >= 16, "{crashes}");
}

#[test]
fn an_occurrence_outlasts_a_full_disk_and_a_full_queue() {
    Setup::default().setting("limits.queued_messages", 1).run(async |rig| {
        let id = create(rig, hourly()).await;
        rig.core().log.inject_fault(Some(Fault::Write));
        rig.clock.advance(HOUR);
        let mut progress = rig.core().log.progress();
        progress.wait_for(|now| now.health != silica_events::log::Health::Writing).await.unwrap();
        rig.core().log.inject_fault(None);
        assert_eq!(settled(rig, id).await.firings, 1);
        act(rig, "delete", id).await;

        rig.being("ann").await;
        set_status(rig, "ann", BeingStatus::Paused);
        rig.tell("ann", "fills the queue").await;
        let blocked = create(rig, json!({"interval": 3000, "being_id": "ann"})).await;
        let other = create(rig, json!({"interval": 3300})).await;
        rig.clock.advance(HOUR);
        assert_eq!(settled(rig, other).await.firings, 1);
        set_status(rig, "ann", BeingStatus::Active);
        rig.idle().await;
        rig.clock.advance(HOUR);
        assert_eq!(settled(rig, blocked).await.firings, 1);
    });
}

#[test]
fn a_hundred_runs_show_the_last_result_and_the_request_does_not_grow() {
    Setup::new(|seen| say(&format!("{} {}", seen.opening().lines().next().unwrap(), "long ".repeat(2000))))
        .run(async |rig| {
            rig.clock.set(time("2027-05-01T00:10:00Z"));
            let id = create(rig, json!({"cron": "0 * * * *", "notify": false})).await;
            for _ in 0..100 {
                next_run(rig, id).await;
            }
            let seen = rig.model.seen();
            let stamp = seen[98].opening().lines().next().unwrap();
            assert!(seen[99].opening().contains(&format!("The last run's result:\n{stamp}")));
            // The names of the weekdays differ in length.
            assert!(
                seen.iter().all(|later| later.bytes <= seen[1].bytes + 8)
                    && seen[1].bytes < seen[0].bytes + 2100
            );
        });
}

#[test]
fn a_half_hourly_timer_waits_for_the_next_month_and_is_paused_by_a_401() {
    let setup = Setup::new(|_| costing(20_000)).setting("budgets.month_tokens", 200_000);
    setup.setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T00:00:00Z"));
        let id = create(rig, json!({"interval": 1800, "repeat": true, "notify": false})).await;
        while next_run(rig, id).await.running.is_none() {}
        let runs = rig.model.seen().len();
        assert!((7..=10).contains(&runs), "{runs}");
        for _ in 0..3 {
            rig.clock.advance(HOUR * 24);
            settled(rig, id).await;
        }
        let told = notices(rig).await;
        assert!(told.len() == 1 && told[0].contains("month_tokens"), "{told:?}");
        assert!(told[0].contains("resets at 2027-06-01 00:00 +00:00"), "{told:?}");

        rig.clock.set(time("2027-06-01T00:10:00Z"));
        assert_eq!(settled(rig, id).await.running, None);
        assert!(notices(rig).await[1].contains("missed"));
        rig.model.script(|_| http(401, "bad key"));
        assert_eq!(next_run(rig, id).await.armed, None);
        assert!(list(rig).await[0]["paused_because"].as_str().unwrap().contains("bad key"));
        assert_eq!((rig.model.seen().len(), notices(rig).await.len()), (runs + 3, 3));
    });
}

#[test]
fn failures_in_a_row_pause_a_timer_and_a_failed_reminder_is_not_lost() {
    Setup::new(|_| http(400, "no good")).setting("limits.timer_failures", 3).run(async |rig| {
        let id = create(rig, hourly()).await;
        while next_run(rig, id).await.armed.is_some() {}
        assert_eq!(history(rig, id, "status").await, ["failed"; 3]);
        let once = create(rig, json!({"interval": 60, "message": "Call Ann"})).await;
        next_run(rig, once).await;
        let told = notices(rig).await;
        assert!(
            told.len() == 4 && told[2].contains("3 runs failed in a row") && told[3].contains("Call Ann"),
            "{told:?}"
        );
        rig.model.script(|_| say("Call her!"));
        act(rig, "resume", once).await;
        assert!(settled(rig, once).await.has_ended());
        assert_eq!(history(rig, once, "status").await, ["failed", "completed"]);
    });
}

#[test]
fn setting_a_new_timer_in_every_run_stops_at_the_hop_limit() {
    Setup::new(steps([call("timer", creation(json!({"interval": 600})))])).setting("limits.hops", 3).run(
        async |rig| {
            create(rig, json!({"interval": 600, "notify": false})).await;
            while let Some(timer) = list(rig).await.first() {
                next_run(rig, timer["id"].as_str().unwrap().parse().unwrap()).await;
            }
            assert_eq!(rig.events("timer_fired").await.len(), 4);
            let told = notices(rig).await;
            assert!(told.len() == 1 && told[0].contains("limits.hops"), "{told:?}");
        },
    );
}

#[test]
fn pause_resume_rehearse_and_delete() {
    Setup::default().run(async |rig| {
        let id = create(rig, json!({"interval": 3600, "repeat": true, "name": "Backup"})).await;
        let (_, due) = settled(rig, id).await.armed.unwrap();
        let turn = rig.call("timer", json!({"action": "run", "timer_id": "backup"})).await["turn"].clone();
        assert_eq!(settled(rig, id).await.armed.unwrap().1, due);
        assert_eq!(
            (history(rig, id, "turn").await, history(rig, id, "rehearsal").await),
            (vec![turn], vec![json!(true)])
        );

        act(rig, "pause", id).await;
        rig.clock.advance(HOUR * 5 / 2);
        assert_eq!(list(rig).await[0]["status"], "paused");
        act(rig, "resume", id).await;
        assert_eq!(settled(rig, id).await.armed.unwrap().1, due + HOUR * 2);

        set_status(rig, "curator", BeingStatus::Paused);
        rig.clock.advance(HOUR);
        rig.wait_for("timer_fired", 1).await;
        act(rig, "delete", id).await;
        set_status(rig, "curator", BeingStatus::Active);
        rig.idle().await;
        assert_eq!(history(rig, id, "status").await, ["completed", "cancelled"]);
        assert_eq!((list(rig).await, rig.core().log.open_work()), (vec![], vec![]));
    });
}

#[test]
fn a_being_has_only_its_own_timers_and_loses_them_when_retired() {
    Setup::default().run(async |rig| {
        for name in ["ann", "bob"] {
            rig.being(name).await;
        }
        let id = rig.call_as("ann", "timer", creation(hourly())).await.unwrap()["id"].clone();
        assert_eq!(
            rig.call_as("bob", "timer", json!({"action": "list"})).await.unwrap(),
            json!({"items": []})
        );
        for arguments in [
            json!({"action": "delete", "timer_id": id}),
            json!({"action": "get_execution_history", "timer_id": id}),
            json!({"action": "list", "being_id": "ann"}),
            creation(json!({"interval": 60, "being_id": "ann"})),
        ] {
            assert_eq!(rig.call_as("bob", "timer", arguments).await.unwrap_err().code, ErrorCode::Denied);
        }
        assert_eq!(
            rig.call_as("curator", "timer", json!({"action": "list"})).await.unwrap()["items"][0]["being"],
            "ann"
        );
        rig.call("silicon_manager", json!({"action": "retire", "being_id": "ann"})).await;
        assert_eq!((list(rig).await, rig.core().log.open_work()), (vec![], vec![]));
    });
}

#[test]
fn timers_on_other_calendars() {
    Setup::default().run(async |rig| {
        for (calendar, conditions, zone, expected) in [
            (
                "chinese_lunar",
                json!({"month": 1, "day": 1, "hour": 9}),
                "Asia/Shanghai",
                ["2026-02-17T09:00:00+08:00", "2027-02-06T09:00:00+08:00"],
            ),
            (
                "hijri",
                json!({"month": "Ramadan", "day": 1}),
                "Asia/Riyadh",
                ["2026-02-18T00:00:00+03:00", "2027-02-08T00:00:00+03:00"],
            ),
            (
                "hebrew",
                json!({"month": "Nisan", "day": 15}),
                "Asia/Jerusalem",
                ["2026-04-02T00:00:00+03:00", "2027-04-22T00:00:00+03:00"],
            ),
        ] {
            rig.clock.set(time("2026-01-01T00:00:00Z"));
            let id =
                create(rig, json!({"calendar": calendar, "conditions": conditions, "timezone": zone})).await;
            next_run(rig, id).await;
            next_run(rig, id).await;
            assert_eq!(history(rig, id, "due").await, expected);
            act(rig, "delete", id).await;
        }
    });
}

#[test]
fn mistakes_are_named_with_what_would_be_right() {
    Setup::default().setting("limits.timers", 1).setting("limits.shortest_interval_seconds", 60).run(
        async |rig| {
            for (schedule, words) in [
                (json!({}), "exactly one of"),
                (json!({"interval": 60, "cron": "* * * * *"}), "exactly one of"),
                (json!({"interval": 0}), "exactly one of"),
                (json!({"interval": -5, "repeat": true}), "above zero"),
                (json!({"interval": 1e300}), "thousand years"),
                (json!({"interval": 5, "repeat": true}), "at least 60 s"),
                (json!({"cron": "*/5 * * * * *"}), "at least 60 s"),
                (json!({"cron": "61 * * * *"}), "30 9 * * 1-5"),
                (json!({"cron": "*/0 * * * *"}), "30 9 * * 1-5"),
                (json!({"cron": "jeden Tag früh"}), "30 9 * * 1-5"),
                (json!({"cron": "0 0 30 2 *"}), "no time to come"),
                (json!({"cron": "0 9 * * *", "timezone": "Europe/Berlim"}), "did you mean Europe/Berlin"),
                (json!({"at": "2001-01-01 09:00"}), "it is now"),
                (json!({"at": "last Friday 9am"}), "has passed"),
                (json!({"at": "2999-01-01", "repeat": true}), "use `cron`"),
                (json!({"conditions": {"month": 2, "day": 30}}), "never occur"),
                (json!({"calendar": "tibetan", "conditions": {"zodiac": "unicorn"}}), "never occur"),
                (json!({"calendar": "hebrew", "conditions": {"month": 14}}), "from 1 to 12"),
                (json!({"interval": 60, "message": " "}), "empty"),
            ] {
                let error = rig.try_call("timer", creation(schedule)).await.unwrap_err();
                assert!(
                    error.code == ErrorCode::InvalidArguments && error.message.contains(words),
                    "{words}: {error:?}"
                );
            }
            let id = create(rig, json!({"at": "in 10 minutes"})).await;
            for (arguments, code, words) in [
                (creation(hourly()), ErrorCode::Limit, "limits.timers".to_owned()),
                (json!({"action": "resume", "timer_id": id}), ErrorCode::Conflict, "not paused".to_owned()),
                (
                    json!({"action": "pause", "timer_id": "timer-1"}),
                    ErrorCode::NotFound,
                    format!("the timers are {id}"),
                ),
            ] {
                let error = rig.try_call("timer", arguments).await.unwrap_err();
                assert!(error.code == code && error.message.contains(&words), "{error:?}");
            }
        },
    );
}
