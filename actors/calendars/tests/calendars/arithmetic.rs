//! Adding days and measuring distances respect a zone's clock changes.

use serde_json::json;
use silica_calendars::{Calendar, Difference, Error, Moment};

use crate::context_in;

fn new_york(text: &str) -> Moment {
    context_in("America/New_York").read_text(text, Calendar::Gregorian).unwrap()
}

#[test]
fn adding_days_keeps_the_time_on_the_clock() {
    for (from, days, expected) in [
        ("2026-03-07 09:00", 1, "2026-03-08T09:00:00-04:00"),
        ("2026-03-07 02:30", 1, "2026-03-08T03:30:00-04:00"),
        ("2026-11-02 01:30", -1, "2026-11-01T01:30:00-04:00"),
        ("2026-11-01T01:30-05:00[America/New_York]", 0, "2026-11-01T01:30:00-05:00"),
    ] {
        let date = new_york(from).add_days(days).unwrap().date(Calendar::Gregorian).unwrap();
        assert_eq!(date.fields["datetime"], expected);
        assert_eq!(context_in("UTC").read(&json!(date), Calendar::Gregorian), new_york(from).add_days(days));
    }
    for days in [i64::MIN, i64::MAX, 3_000_000] {
        assert!(matches!(new_york("2026-01-01").add_days(days), Err(Error::OutOfRange { .. })));
    }
}

#[test]
fn an_instant_keeps_its_date_unless_a_zone_is_asked_for() {
    let (home, text) = (context_in("UTC"), "2026-04-26T01:00:00+08:00");
    let day = |moment: Moment| moment.date(Calendar::Gregorian).unwrap().day;
    assert_eq!(day(home.read_text(text, Calendar::Gregorian).unwrap()), 26);
    assert_eq!(day(home.shown_in("UTC".parse().unwrap()).read_text(text, Calendar::Gregorian).unwrap()), 25);
    assert_eq!(day(context_in("Asia/Tokyo").now().unwrap()), 27);
}

#[test]
fn a_difference_counts_days_and_real_time() {
    assert_eq!(
        new_york("2026-03-08").until(&new_york("2026-03-09")),
        Difference { days: 1, seconds: 23 * 3600, years: 0, months: 0, remaining_days: 1 }
    );
    assert_eq!(
        new_york("2026-03-01").until(&new_york("2024-01-31")),
        Difference { days: -760, seconds: -760 * 86_400, years: -2, months: -1, remaining_days: -1 }
    );
}
