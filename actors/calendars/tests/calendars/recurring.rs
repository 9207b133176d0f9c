//! Conditions on any calendar give each occurrence exactly once.

use serde_json::{Value, json};
use silica_calendars::{Calendar, Error, Recurrence, Result, Zone};

use crate::instant;

/// The next local times after `after`.
fn next(calendar: &str, conditions: Value, zone: &str, after: &str, count: usize) -> Result<String> {
    let (rule, zone) = (Recurrence::parse(calendar.parse()?, &conditions)?, zone.parse::<Zone>()?);
    let (mut at, mut times) = (instant(after), Vec::new());
    for _ in 0..count {
        at = rule.next_after(at, zone)?;
        times.push(zone.local(at).format("%F %R%:::z").to_string());
    }
    Ok(times.join(", "))
}

fn dates(calendar: &str, conditions: Value, after: &str, count: usize) -> String {
    next(calendar, conditions, "UTC", &format!("{after}T00:00:00Z"), count).unwrap().replace(" 00:00+00", "")
}

#[test]
fn feasts_of_several_calendars() {
    assert_eq!(
        next("lunar", json!({"month": 1, "day": 1, "hour": 9}), "Asia/Shanghai", "2026-02-17T00:59:59Z", 2),
        Ok("2026-02-17 09:00+08, 2027-02-06 09:00+08".into())
    );
    assert_eq!(
        dates("hijri", json!({"month": "Ramadan", "day": 1}), "2025-01-01", 2),
        "2025-03-01, 2026-02-18"
    );
    assert_eq!(
        dates("hebrew", json!({"month": "Nisan", "day": 15}), "2024-01-01", 2),
        "2024-04-23, 2025-04-13"
    );
    assert_eq!(dates("saka", json!({"month": 10, "day": 1}), "2025-01-01", 2), "2025-03-29, 2026-03-19");
    assert_eq!(dates("gregorian", json!({"day": 13, "weekday": "fri"}), "2026-04-01", 1), "2026-11-13");
    assert_eq!(dates("lunar", json!({"month": 12, "day": -1}), "2026-01-01", 1), "2026-02-16");
    assert_eq!(
        dates("mayan", json!({"tzolkin_number": 4, "tzolkin_name": "Ahau"}), "2012-12-01", 1),
        "2012-12-21"
    );
}

#[test]
fn a_leap_month_counts_only_when_asked_for_or_when_no_month_is_named() {
    let after = "2025-06-01";
    assert_eq!(dates("lunar", json!({"month": 6, "day": 1}), after, 2), "2025-06-25, 2026-07-14");
    assert_eq!(dates("lunar", json!({"month": 6, "day": 1, "leap_month": true}), after, 1), "2025-07-25");
    assert_eq!(dates("lunar", json!({"day": 1}), after, 2), "2025-06-25, 2025-07-25");
    assert_eq!(dates("hebrew", json!({"month": "Adar", "day": 14}), "2024-01-01", 1), "2024-03-24");
}

#[test]
fn an_anniversary_comes_each_year_on_the_last_day_of_a_short_month() {
    let leap_day = json!({"month": 2, "day": 29});
    assert_eq!(dates("gregorian", leap_day, "2027-01-01", 3), "2027-02-28, 2028-02-29, 2029-02-28");
    let on_monday = json!({"month": 2, "day": 29, "weekday": 1});
    assert_eq!(dates("gregorian", on_monday, "2027-01-01", 1), "2044-02-29");
    let [thirtieth, last] =
        [30, -1].map(|day| dates("lunar", json!({"month": 8, "day": day}), "2026-01-01", 9));
    assert_eq!(thirtieth, last);
}

#[test]
fn skipped_and_doubled_days_occur_once_in_every_month() {
    assert_eq!(dates("mongolian", json!({"month": 1, "day": 1}), "2025-01-01", 1), "2025-03-01");
    for (calendar, day) in
        ["tibetan", "mongolian", "saka"].into_iter().flat_map(|c| (1..=30).map(move |d| (c, d)))
    {
        let rule = Recurrence::parse(calendar.parse().unwrap(), &json!({"day": day})).unwrap();
        let mut at = rule.next_after(instant("2020-01-01T00:00:00Z"), Zone::UTC).unwrap();
        for _ in 0..60 {
            let next = rule.next_after(at, Zone::UTC).unwrap();
            assert!((27..=32).contains(&(next - at).num_days()), "{calendar} day {day}: {at} to {next}");
            at = next;
        }
    }
}

#[test]
fn a_clock_change_neither_drops_nor_repeats_an_occurrence() {
    let paris = |conditions, after| next("gregorian", conditions, "Europe/Paris", after, 2).unwrap();
    let (spring, autumn) = ("2026-03-28T12:00:00Z", "2026-10-24T12:00:00Z");
    assert_eq!(paris(json!({"hour": 2, "minute": 30}), spring), "2026-03-29 03:30+02, 2026-03-30 02:30+02");
    assert_eq!(paris(json!({"hour": [2, 3]}), spring), "2026-03-29 03:00+02, 2026-03-30 02:00+02");
    assert_eq!(paris(json!({"hour": 2, "minute": 30}), autumn), "2026-10-25 02:30+02, 2026-10-26 02:30+01");
    assert_eq!(paris(json!({"minute": 15}), autumn), "2026-10-24 14:15+02, 2026-10-24 15:15+02");
    // Samoa had no 30 December 2011.
    assert_eq!(
        next("gregorian", json!({"hour": 9}), "Pacific/Apia", "2011-12-29T20:00:00Z", 2),
        Ok("2011-12-31 09:00+14, 2012-01-01 09:00+14".into())
    );
}

#[test]
fn conditions_that_never_occur_are_errors() {
    for (calendar, conditions) in [
        ("gregorian", json!({"month": 2, "day": 30})),
        ("gregorian", json!({"year": 2020})),
        ("hijri", json!({"leap_month": true})),
        ("hebrew", json!({"month": "Elul", "day": 30})),
        ("javanese", json!({"pasaran": "nonesuch"})),
    ] {
        let result = next(calendar, conditions, "UTC", "2026-01-01T00:00:00Z", 1);
        assert!(matches!(result, Err(Error::Never { .. })), "{calendar}: {result:?}");
    }
    for conditions in
        [json!({}), json!([]), json!({"hour": 24}), json!({"day": 31}), json!({"day": []}), json!({"x": 1})]
    {
        assert!(matches!(Recurrence::parse(Calendar::ChineseLunar, &conditions), Err(Error::Invalid(_))));
    }
}
