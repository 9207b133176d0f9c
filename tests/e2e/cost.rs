//! What model calls cost, and the budgets on that.

mod money;

use std::{sync::Arc, time::Duration};

use silica::{ErrorCode, Timestamp, commands::ListNotices};
use silica_core::being::Delivery;
use silica_events::{Chain, Sender, TurnContext, TurnPurpose};
use silica_tests::*;
use tokio::sync::Semaphore;

const DAY: Duration = Duration::from_secs(86_400);
const CAP: u64 = 20_000;

/// A small window, and a price of a dollar for 100,000 tokens.
fn priced(script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Setup {
    let setup = Setup::new(script).env("SILICA_CONTEXT_TOKENS", 8192);
    let prices = [
        "AIClients.Default.InputPrice",
        "AIClients.Default.OutputPrice",
        "AIClients.Default.CacheWritePrice",
    ];
    prices.into_iter().fold(setup, |setup, price| setup.setting(price, 10))
}

/// Sets a budget to [`CAP`] tokens, or to what they cost.
async fn cap(rig: &Rig, budget: &str) {
    let value = if budget.ends_with("money") { json!(CAP as f64 / 1e5) } else { json!(CAP) };
    rig.call("config", json!({"action": "write", "key": format!("budgets.{budget}"), "value": value})).await;
}

/// Gives an answer the highest usage that its request allows.
fn with_highest_usage(seen: &Seen, answer: Say) -> Say {
    let Say::Chunks(mut chunks) = answer else { panic!("not a stream") };
    chunks[0]["usage"] = json!({"prompt_tokens": seen.bytes, "completion_tokens": seen.body["max_tokens"]});
    Say::Chunks(chunks)
}

fn never_done(seen: &Seen) -> Say {
    with_highest_usage(seen, call("system", json!({"action": "list_beings", "limit": 1})))
}

fn set_clock(rig: &Rig, time: &str) {
    rig.clock.set(serde_json::from_value::<Timestamp>(time.into()).unwrap());
}

async fn audit(rig: &Rig, action: &str, time_range: &str) -> Value {
    rig.call("token_audit", json!({"action": action, "time_range": time_range})).await
}

async fn spent(rig: &Rig) -> u64 {
    audit(rig, "summary", "year").await["total_tokens"].as_u64().unwrap()
}

async fn is_refused(rig: &Rig, being: &str) -> bool {
    let before = rig.model.seen().len();
    assert_eq!(rig.engine().ask(being, "Go on.").await.unwrap_err().code, ErrorCode::Limit);
    rig.model.seen().len() == before
}

#[test]
fn every_budget_bites_tells_the_user_and_holds_across_a_restart_for_as_long_as_it_should() {
    // Whether it still refuses: the same being, another being, on the next day.
    for (scope, refuses) in [
        ("turn", [false, false, false]),
        ("being_day", [true, false, false]),
        ("day", [true, true, false]),
        ("month", [true, true, true]),
    ] {
        for budget in [format!("{scope}_tokens"), format!("{scope}_money")] {
            priced(never_done).run(async |rig| {
                set_clock(rig, "2031-03-10T12:00:00Z");
                rig.call(
                    "silicon_manager",
                    json!({"action": "create_being", "name": "Ada", "soul": "Talks. ".repeat(500)}),
                )
                .await;
                cap(rig, &budget).await;
                let error = rig.engine().ask("curator", "Go.").await.unwrap_err();
                assert!(error.message.contains(&format!("budgets.{budget}")), "{error}");
                assert!((CAP / 2..=CAP).contains(&spent(rig).await), "{budget}");
                let notices = rig.engine().run(ListNotices::default()).await.unwrap().items;
                assert_eq!(notices.iter().filter(|notice| notice.text.contains(&error.message)).count(), 1);

                rig.restart().await;
                let today = [is_refused(rig, "curator").await, is_refused(rig, "Ada").await];
                rig.clock.advance(DAY);
                assert_eq!([today[0], today[1], is_refused(rig, "curator").await], refuses, "{budget}");
                set_clock(rig, "2031-04-01T00:00:01Z");
                assert!(!is_refused(rig, "curator").await, "{budget}");
            });
        }
    }
}

#[test]
fn a_turns_budget_counts_what_it_spent_before_each_crash() {
    priced(never_done).run(async |rig| {
        cap(rig, "turn_tokens").await;
        rig.crash_after(|record| record.envelope.kind.name() == "model_requested");
        rig.tell("curator", "Go.").await;
        rig.wait_for("turn_resumed", 1).await;
        rig.restart().await;
        rig.idle().await;
        assert!(rig.events("turn_finished").await[0].data.to_string().contains("budgets.turn_tokens"));
        assert_eq!(rig.events("cost_settled").await[0].data["reported"], false);
        assert!((CAP / 2..=CAP).contains(&spent(rig).await));
    });
}

#[test]
fn the_turns_that_one_cause_sets_off_share_a_budget() {
    priced(|seen| with_highest_usage(seen, say("done"))).run(async |rig| {
        cap(rig, "chain_tokens").await;
        let after = Some(Chain { root: rig.core().log.head(), hops: 0 });
        for number in 0..8 {
            let being = rig.being(&format!("b{number}")).await.parse().unwrap();
            let (text, surroundings) = ("Go.".to_owned(), TurnContext::default());
            let delivery = Delivery {
                from: Sender::Engine,
                text,
                subject: TurnPurpose::User,
                surroundings,
                after,
                priority: 0,
            };
            let settings = rig.core().settings().unwrap();
            rig.core().log.append(|batch| delivery.record(batch, &settings.limits, being)).unwrap();
            rig.idle().await;
            rig.restart().await;
        }
        assert!((CAP / 2..=CAP).contains(&spent(rig).await));
        assert!(rig.events("turn_finished").await[7].data.to_string().contains("budgets.chain_tokens"));
        assert_eq!(rig.ask("b7", "Something else.").await, "done");
    });
}

#[test]
fn calls_at_once_never_pass_a_budget_and_wait_if_the_others_may_leave_enough() {
    for (budget, is_dear) in [("day_tokens", true), ("month_money", true), ("day_tokens", false)] {
        let gate = Arc::new(Semaphore::new(0));
        let held = Arc::clone(&gate);
        let script = move |seen: &Seen| {
            if is_dear { with_highest_usage(seen, say("done")) } else { say("done") }.after(&held)
        };
        priced(script).run(async |rig| {
            set_clock(rig, "2031-03-10T12:00:00Z");
            cap(rig, budget).await;
            for name in (0..16).map(|number| format!("b{number}")) {
                rig.being(&name).await;
                rig.tell(&name, "Go.").await;
            }
            rig.wait_for("turn_started", 16).await;
            rig.model.asked(4).await;
            let reserved = audit(rig, "summary", "today").await["reserved"]["total_tokens"].as_u64().unwrap();
            assert!(reserved <= CAP);
            gate.add_permits(16);
            rig.at_rest().await;
            let (answered, told) = (rig.model.seen().len(), rig.events("notice_posted").await);
            let told = told.iter().filter(|notice| notice.data["topic"] == "limit").count();
            assert!(spent(rig).await <= CAP);
            assert_eq!((answered + told, told > 0), (16, is_dear), "{budget}");
        });
    }
}

#[test]
fn a_call_that_ends_after_midnight_is_charged_to_the_day_that_let_it_in() {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    priced(move |_| say("done").after(&held)).run(async |rig| {
        set_clock(rig, "2031-03-10T23:30:00Z");
        rig.tell("curator", "Go.").await;
        rig.model.asked(1).await;
        set_clock(rig, "2031-03-11T00:01:00Z");
        gate.add_permits(1);
        rig.idle().await;
        let days = audit(rig, "trend", "month").await;
        assert_eq!([&days["items"][0]["total_tokens"], &days["items"][1]["total_tokens"]], [0, 110]);
    });
}

#[test]
fn under_a_money_cap_only_a_model_that_is_priced_or_plainly_local_is_called() {
    let capped = || Setup::default().setting("budgets.month_money", 5);
    let keyed = || capped().env("SILICA_API_KEY", "sk-gateway-0123456789");
    let cloud = || capped().env("SILICA_MODEL_URL", "").with(|builder| builder.model("cloud", Remote));
    for (setup, is_called) in [
        (capped(), true),
        (cloud(), false),
        (keyed(), false),
        (keyed().setting("budgets.unpriced_day_tokens", 1_000_000), true),
        (capped().setting("AIClients.Default.InputPrice", 1), false),
        (
            keyed().setting("AIClients.Default.InputPrice", 0).setting("AIClients.Default.OutputPrice", 0),
            true,
        ),
    ] {
        setup.run(async |rig| {
            for reply in [
                rig.engine().ask("curator", "Go.").await.map(|turn| turn.reply),
                rig.engine().request("", "Go.").await,
            ] {
                assert_eq!(reply.is_ok(), is_called);
                assert!(reply.err().is_none_or(|error| error.message.contains("InputPrice and OutputPrice")));
            }
            assert_eq!(rig.events("model_requested").await.is_empty(), !is_called);
        });
    }
}

/// A model that doesn't say that it is local.
struct Remote;

#[silica::async_trait]
impl silica_models::Model for Remote {
    async fn complete(
        &self,
        _: silica_models::Request,
        _: &mut (dyn for<'a> FnMut(silica_models::Delta<'a>) + Send),
    ) -> Result<silica_models::Reply, silica_models::ModelError> {
        Ok(silica_models::Reply { text: "paid for".to_owned(), ..Default::default() })
    }
}

#[test]
fn a_model_that_repeats_a_failing_call_is_stopped_within_ten_rounds() {
    let failing = || call("silicon_manager", json!({"action": "pause", "being_id": "Nobody"}));
    let between = || call("system", json!({"action": "list_beings"}));
    for answers in [
        vec![failing()],
        vec![failing(), between()],
        vec![call("no_such_tool", json!({}))],
        vec![call("system", json!("{\"action\": \"inf"))],
    ] {
        Setup::new(move |seen| answers[seen.round() % answers.len()].clone()).run(async |rig| {
            let error = rig.engine().ask("curator", "Go.").await.unwrap_err();
            assert!(error.message.contains("limits.repeated_failures"), "{error}");
            assert!(rig.model.seen().len() <= 10);
        });
    }
}

#[test]
fn the_audit_sums_each_range_by_being_and_over_time() {
    priced(|_| say("done")).run(async |rig| {
        let ada = rig.being("Ada").await;
        for (time, being) in [
            ("2030-03-31T12:00:00Z", "Ada"),
            ("2030-04-01T12:00:00Z", "curator"),
            ("2031-02-20T12:00:00Z", "Ada"),
            ("2031-03-04T12:00:00Z", "Ada"),
            ("2031-03-09T13:10:00Z", "Ada"),
            ("2031-03-10T12:10:00Z", "curator"),
        ] {
            set_clock(rig, time);
            rig.ask(being, "Go.").await;
        }
        rig.restart().await;
        for (range, calls, spans) in [("today", 2, 24), ("week", 3, 168), ("month", 4, 30), ("year", 5, 12)] {
            let (summary, trend) = (audit(rig, "summary", range).await, audit(rig, "trend", range).await);
            let figures = ["prompt_tokens", "completion_tokens", "total_tokens", "cost"]
                .map(|name| summary[name].as_f64().unwrap());
            assert_eq!(
                figures,
                [
                    100.0 * calls as f64,
                    10.0 * calls as f64,
                    110.0 * calls as f64,
                    (11 * calls) as f64 / 10_000.0
                ]
            );
            for items in [&summary["items"], &trend["items"]] {
                let tokens =
                    items.as_array().unwrap().iter().map(|item| item["total_tokens"].as_u64().unwrap());
                assert_eq!(tokens.sum::<u64>(), 110 * calls, "{range}");
            }
            assert_eq!(trend["items"].as_array().unwrap().len(), spans);
        }
        assert_eq!(audit(rig, "summary", "month").await["items"][0]["id"], ada);
        let hers = rig
            .call("token_audit", json!({"action": "trend", "time_range": "week", "being_id": "Ada"}))
            .await;
        assert_eq!(hers["total_tokens"], 220);
        assert_eq!(
            (&hers["items"][23]["start"], &hers["items"][23]["total_tokens"]),
            (&json!("2031-03-09T13:00:00.000Z"), &json!(110))
        );
    });
}

#[test]
fn usage_that_is_not_reported_is_estimated_and_without_prices_there_is_no_cost() {
    let silent = Say::Chunks(vec![
        json!({"choices": [{"delta": {"content": "x".repeat(300)}, "finish_reason": "stop"}]}),
    ]);
    Setup::new(move |_| silent.clone()).run(async |rig| {
        rig.engine().request("", &"y".repeat(3000)).await.unwrap();
        let summary = audit(rig, "summary", "today").await;
        assert_eq!((&summary["prompt_tokens"], &summary["completion_tokens"]), (&json!(1000), &json!(100)));
        assert!(summary.get("cost").is_none());
        assert_eq!(rig.events("cost_settled").await[0].data["reported"], false);
    });
}

#[test]
fn a_usage_of_zeros_is_no_report_and_is_estimated() {
    let choices = json!([{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}]);
    let chunk = json!({"choices": choices, "usage": {"prompt_tokens": 0, "completion_tokens": 0}});
    Setup::new(move |_| Say::Chunks(vec![chunk.clone()])).run(async |rig| {
        rig.ask("curator", "Hello").await;
        let settled = &rig.events("cost_settled").await[0].data;
        assert_eq!(settled["reported"], false);
        assert!(settled["cost"]["prompt_tokens"].as_u64() > Some(100), "{settled}");
    });
}

#[test]
fn dense_text_is_reserved_in_full_though_the_window_was_set_smaller() {
    priced(|_| say("done")).run(async |rig| {
        rig.ask("curator", &"1 ".repeat(6000)).await;
        let reserved = &rig.events("cost_reserved").await[0].data["cost"]["prompt_tokens"];
        assert!(reserved.as_u64().unwrap() > 12_000, "{reserved}");
    });
}
