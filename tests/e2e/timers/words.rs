//! Times as people say them, and the zones that they are in.

use silica_calendars::Zone;
use silica_features::timer::read_time;

use super::*;
use crate::cli::binary::Binary;

/// Reads a text on Thursday, 31 December 2026 at 04:14 in Berlin, and returns its first firing.
fn firing(text: &str) -> Option<String> {
    let zone: Zone = "Europe/Berlin".parse().unwrap();
    let (_, first) = read_time(text, time("2026-12-31T04:14:00+01:00"), zone).ok()?;
    Some(zone.local(first.to_utc()).format("%Y-%m-%d %H:%M").to_string())
}

#[test]
fn a_phrase_is_read_whole_or_refused() {
    let cases = [
        ("2026-12-31 04:24", "in 10 minutes|10m|in ten minutes|10 minutes from now|every 10 minutes"),
        ("2026-12-31 04:39", "in twenty five minutes|in twenty-five minutes"),
        ("2026-12-31 04:44", "in half an hour|every half hour"),
        ("2026-12-31 05:14", "in an hour|hourly|every hour|every 60 minutes"),
        ("2026-12-31 05:44", "in an hour and a half|in 1.5 hours|1h30m|every 1 hour and 30 minutes"),
        (
            "2026-12-31 09:00",
            "at 9|9am|today at 9|at nine o'clock|this morning|every morning|every weekday at 9am",
        ),
        (
            "2026-12-31 09:00",
            "every month on the 31st|the last day of every month|every last Thursday of the month",
        ),
        ("2026-12-31 12:00", "noon|every day at noon|daily at 12 p.m.|at noon every day|weekdays at midday"),
        ("2026-12-31 15:00", "at 3|3 in the afternoon|at 3pm|15:00"),
        ("2026-12-31 18:05", "6:05 PM daily|Every evening at 6:05"),
        ("2026-12-31 20:00", "tonight at 8|this evening at eight|every night at 8"),
        ("2027-01-01 00:00", "midnight|tonight at midnight|every day at midnight"),
        ("2027-01-01 08:45", "tomorrow at a quarter to nine|tomorrow at 8.45"),
        (
            "2027-01-01 09:00",
            "tomorrow at 9|at 9 tomorrow|tomorrow morning|Friday morning|on Friday at 9|in 1 day at 9",
        ),
        (
            "2027-01-01 09:00",
            "every month on the 1st|on the first of each month|every Friday|tomorrow at 8 UTC",
        ),
        ("2027-01-02 01:00", "tomorrow night at 1|Friday night at 1|every Friday night at 1|Saturday at 1am"),
        ("2027-01-03 21:15", "every Monday and Sunday at 21:15|Mondays and Sundays at a quarter past 9 pm"),
        (
            "2027-01-04 09:30",
            "every other Monday at half past 9|every 2 weeks on Monday at 9:30|next Monday at 9:30",
        ),
        ("2027-01-04 09:30", "every first Monday of the month at 9:30"),
        ("2027-01-14 09:00", "in 2 weeks at 9|in a fortnight at 9am"),
        ("2027-01-15 08:00", "on the 15th at 8|every 15th at 8"),
        ("2027-01-31 04:14", "in 1 month|in a month|every month|monthly|1M"),
        ("2027-02-28 04:14", "in 2 months|every other month"),
        ("2027-03-31 04:14", "every quarter|quarterly"),
        ("2027-04-10 04:14", "in 100 days|every 100 days"),
        ("2027-04-30 09:00", "3 days before 3 May at 9|3 days before every 3 May|the day before May 1 at 9"),
        ("2027-05-03 09:00", "every year on 3 May|every May 3rd|on the 3rd of May at 9|May 3 in the morning"),
        ("2027-12-31 04:14", "in a year|every year"),
    ];
    let mut wrong = Vec::new();
    for (expected, texts) in cases {
        let read = texts.split('|').map(|text| (text, firing(text)));
        wrong.extend(read.filter(|(_, read)| read.as_deref() != Some(expected)));
    }
    let refused = "every|every 0 seconds|every second Monday|every day at 25|at 9 and 17 every day|in 1.5 months|\
        every 2 hours at 9|every 30 February|today at 1am|in 99999999 years|every blue moon|soon|at 13 am|in an hour at 9";
    wrong.extend(refused.split('|').map(|text| (text, firing(text))).filter(|(_, read)| read.is_some()));
    assert_eq!(wrong, []);
}

#[test]
fn months_days_ranges_and_anniversaries_are_the_calendars() {
    Setup::default().setting("time_zone", "Europe/Berlin").run(async |rig| {
        let lunar = json!({"calendar": "chinese_lunar", "conditions": {"month": 8, "day": 30, "hour": 9}});
        for (start, schedule, expected) in [
            (
                "2027-01-31T04:14",
                json!({"at": "every month"}),
                "2027-02-28T04:14 2027-03-31T04:14 2027-04-30T04:14",
            ),
            ("2027-03-25T10:00", json!({"at": "every 2 days"}), "2027-03-27T10:00 2027-03-29T10:00"),
            (
                "2027-11-01T23:30",
                json!({"cron": "0 22-1 * * *"}),
                "2027-11-02T00:00 2027-11-02T01:00 2027-11-02T22:00",
            ),
            ("2027-11-06T12:00", json!({"cron": "0 9 * * fri-sun"}), "2027-11-07T09:00 2027-11-12T09:00"),
            (
                "2028-03-01T12:00",
                json!({"at": "every 28 March", "days_before": 3}),
                "2028-03-25T09:00 2029-03-25T09:00",
            ),
            ("2027-01-01T12:00", lunar, "2027-09-29T09:00 2028-10-17T09:00"),
        ] {
            rig.clock.set(time(&format!("{start}:00+01:00")));
            let id = create(rig, schedule).await;
            for _ in expected.split(' ') {
                next_run(rig, id).await;
            }
            let due = history(rig, id, "due").await;
            let due: Vec<String> =
                due.iter().map(|due| due.as_str().unwrap().chars().take(16).collect()).collect();
            assert_eq!(due.join(" "), expected);
            act(rig, "delete", id).await;
        }
        assert!(
            rig.model
                .seen()
                .iter()
                .any(|seen| seen.mentions("3 days before the date that it is about, Tuesday 2028-03-28"))
        );
        let leap =
            json!({"calendar": "chinese_lunar", "conditions": {"month": 5, "day": 1, "leap_month": true}});
        assert_eq!(rig.call("timer", creation(leap)).await["warning"], "some years don't have this date");
    });
}

#[test]
fn zones_come_from_the_system_and_tz_is_posix() {
    Setup::default().run(async |rig| {
        // The file has one rule: three hours east, for ever.
        let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
        let file = [&b"TZif"[..], &[0; 16], &counts, &10_800u32.to_be_bytes(), b"\0\0XYZ\0"].concat();
        std::fs::create_dir(rig.files.join("Europe")).unwrap();
        std::fs::write(rig.files.join("Europe/Berlin"), file).unwrap();
        let mut silica = Binary::instead_of(rig).await;
        let folder = rig.files.to_str().unwrap();
        for (zone, data, offset) in [
            ("UTC-8", None, "+08:00"),
            ("CET-1CEST,M3.5.0,M10.5.0/3", None, "+01:00"),
            ("America/Vancouver", None, "-07:00"),
            ("Africa/Casablanca", None, "Z"),
            ("Europe/Berlin", Some(folder), "+03:00"),
            ("Asia/Tokyo", Some(folder), "+09:00"),
        ] {
            silica.environment.insert("TZ".to_owned(), zone.to_owned());
            silica.environment.extend(data.map(|folder| ("TZDIR".to_owned(), folder.to_owned())));
            let set = silica.json(&["timer", "add", "Tea.", "--at", "2099-01-15 09:00"]).await;
            assert_eq!(set[0]["next_firing"], format!("2099-01-15T09:00:00{offset}"), "{zone}");
        }
    });
}
