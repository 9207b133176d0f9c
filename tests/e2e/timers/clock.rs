//! Timers and budgets recover from a wrong clock.

use silica::commands::{Grant, ListRemembered};

use super::*;

async fn start_at(rig: &mut Rig, clock: &str) {
    rig.kill().await;
    rig.clock.set(time(clock));
    rig.start().await;
}

async fn next_firings(rig: &Rig) -> Vec<String> {
    let next = |timer: &Value| timer["next_firing"].as_str().unwrap().chars().take(16).collect::<String>();
    list(rig).await.iter().rev().map(next).collect()
}

#[test]
fn one_start_a_year_ahead_loses_no_timer_and_no_budget() {
    let setup = Setup::new(|_| costing(10_000)).setting("budgets.day_tokens", 200_000);
    setup.setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        let mut ids = Vec::new();
        for at in ["every day at 9", "every 6 hours", "every month", "2027-07-01 10:00"] {
            ids.push(create(rig, json!({"at": at, "notify": false})).await);
        }
        let before = next_firings(rig).await;
        start_at(rig, "2028-05-01T08:10:00Z").await;
        for &id in &ids {
            settled(rig, id).await;
        }
        assert_eq!(notices(rig).await.iter().filter(|notice| notice.contains("clock has jumped")).count(), 3);
        create(rig, json!({"at": "tomorrow at 7", "notify": false})).await;
        rig.model.script(|_| costing(159_000));
        rig.ask("curator", "Spend the rest.").await;

        start_at(rig, "2027-05-01T08:20:00Z").await;
        assert_eq!(next_firings(rig).await, [before, vec!["2027-05-02T07:00".to_owned()]].concat());
        rig.restart().await;
        let told = notices(rig).await;
        assert!(told.len() == 4 && told[3].contains("set back from 2028-05-01"), "{told:?}");
        for id in list(rig).await {
            act(rig, "delete", id["id"].as_str().unwrap().parse().unwrap()).await;
        }
        for day in ["2027-05-01", "2027-05-03", "2028-05-01"] {
            rig.clock.set(time(&format!("{day}T08:30:00Z")));
            rig.ask("curator", "Hello").await;
        }
    });
}

#[test]
fn a_clock_that_falls_behind_while_running_stops_nothing_and_its_correction_repeats_nothing() {
    Setup::default().setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        let id = create(rig, json!({"at": "every day at 9", "notify": false})).await;
        next_run(rig, id).await;
        rig.clock.set(time("2020-01-01T00:00:00Z"));
        rig.wait_for("clock_set_back", 1).await;
        next_run(rig, id).await;
        rig.clock.set(time("2027-05-01T20:00:00Z"));
        settled(rig, id).await;
        next_run(rig, id).await;
        let due = ["2027-05-01T09:00:00Z", "2020-01-01T09:00:00Z", "2027-05-02T09:00:00Z"];
        assert_eq!(history(rig, id, "due").await, due);
        assert_eq!(notices(rig).await.len(), 2);
    });
}

#[test]
fn days_under_a_wrong_clock_do_not_reset_the_months_budget() {
    for wrong_year in [2028, 2017] {
        let setup = Setup::new(|_| costing(100_000)).setting("budgets.month_tokens", 300_000);
        setup.setting("time_zone", "UTC").run(async |rig| {
            let wrong = [21, 22, 23].map(|day| format!("{wrong_year}-05-{day}"));
            for (index, day) in
                ["2027-05-02", "2027-05-20"].map(String::from).iter().chain(&wrong).enumerate()
            {
                rig.model.script(move |_| costing(if index < 2 { 100_000 } else { 1000 }));
                rig.clock.set(time(&format!("{day}T08:00:00Z")));
                rig.ask("curator", "Hello").await;
            }
            rig.clock.set(time("2027-05-24T08:00:00Z"));
            rig.model.script(|_| costing(100_000));
            rig.ask("curator", "Spend the rest.").await;
            let refused = rig.engine().ask("curator", "Hello").await.unwrap_err();
            assert!(refused.message.contains("budgets.month_tokens"), "{refused}");
        });
    }
}

#[test]
fn the_first_request_after_days_under_a_clock_years_behind_meets_the_spent_budget() {
    let setup = Setup::default().setting("budgets.month_tokens", 300_000);
    setup.setting("time_zone", "UTC").run(async |rig| {
        let wrong = ["2017-05-21", "2017-05-22"].map(|day| (day, 1000));
        for (day, tokens) in [("2027-05-02", 100_000), ("2027-05-20", 200_000)].into_iter().chain(wrong) {
            rig.model.script(move |_| costing(tokens));
            rig.clock.set(time(&format!("{day}T08:00:00Z")));
            rig.ask("curator", "Hello").await;
        }
        rig.clock.set(time("2027-05-24T08:00:00Z"));
        let refused = rig.engine().ask("curator", "Hello").await.unwrap_err();
        assert!(refused.message.contains("budgets.month_tokens"), "{refused}");
    });
}

#[test]
fn what_came_due_during_a_late_run_is_reported_though_the_clock_leapt_to_where_it_had_been() {
    Setup::default().setting("limits.model_attempts", 1).setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        let id = create(rig, json!({"at": "every day at 9", "notify": false})).await;
        next_run(rig, id).await;
        rig.clock.set(time("2027-04-21T00:00:00Z"));
        rig.wait_for("clock_set_back", 1).await;
        rig.model.script(|_| http(503, "busy"));
        let waiting = next_run(rig, id).await;
        assert!(waiting.running.is_some() && waiting.before_jump.is_some());
        rig.model.script(|_| say("done"));
        rig.clock.set(time("2027-05-01T20:00:00Z"));
        settled(rig, id).await;
        let due = ["2027-05-01T09:00:00Z", "2027-04-21T09:00:00Z", "2027-04-22T09:00:00Z"];
        assert_eq!(history(rig, id, "due").await, due);
        let told = notices(rig).await;
        assert!(told.iter().any(|notice| notice.contains("missed 9 of its occurrences")), "{told:?}");
    });
}

#[test]
fn hours_back_repeat_no_run_that_was_delivered_late() {
    Setup::default().setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        let daily = create(rig, json!({"at": "every day at 9"})).await;
        start_at(rig, "2027-05-01T09:45:00Z").await;
        settled(rig, daily).await;
        start_at(rig, "2027-05-01T04:45:00Z").await;
        assert_eq!(next_firings(rig).await, ["2027-05-02T09:00"]);
    });
}

#[test]
fn hours_back_repeat_no_daily_run_and_silence_no_frequent_one() {
    Setup::default().setting("time_zone", "UTC").run(async |rig| {
        rig.clock.set(time("2027-05-01T08:59:00Z"));
        let daily = create(rig, json!({"at": "every day at 9"})).await;
        let often = create(rig, json!({"cron": "*/10 * * * *"})).await;
        next_run(rig, daily).await;
        settled(rig, often).await;
        start_at(rig, "2027-05-01T01:01:00Z").await;
        assert_eq!(next_firings(rig).await, ["2027-05-02T09:00", "2027-05-01T01:10"]);
    });
}

#[test]
fn a_grant_that_was_timed_by_a_clock_a_year_ahead_is_revoked() {
    Setup::default().run(async |rig| {
        let grant = async |rig: &Rig, how_long: &str| {
            let mut grant = Grant::new("curator", "network", format!("https://news.example/{how_long}"));
            grant.remember = Some(how_long.to_owned());
            rig.engine().run(grant).await.unwrap().id
        };
        rig.clock.set(time("2027-05-01T08:00:00Z"));
        let earlier = grant(rig, "900d").await;
        start_at(rig, "2028-05-01T08:10:00Z").await;
        let (lasting, timed) = (grant(rig, "always").await, grant(rig, "1h").await);
        start_at(rig, "2027-05-01T08:20:00Z").await;
        let left = rig.engine().run(ListRemembered {}).await.unwrap().items;
        assert_eq!(Vec::from_iter(left.iter().map(|it| it.id)), [lasting, earlier]);
        assert!(notices(rig).await.pop().unwrap().ends_with(&format!("were revoked: {timed}.")));
    });
}
