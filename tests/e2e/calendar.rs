//! The `calendar` tool.

use silica::{ErrorCode, Scenario, commands::CallTool};
use silica_tests::{Setup, Value, json};

use crate::timers::time;

/// Whether `result` has all of `expected`'s fields.
fn has(result: &Value, expected: &Value) -> bool {
    expected.as_object().unwrap().iter().all(|(name, value)| result[name] == *value)
}

#[test]
fn every_action_answers() {
    Setup::default().setting("time_zone", "Europe/Berlin").run(async |rig| {
        rig.clock.set(time("2026-04-26T22:30:00Z"));
        for (arguments, expected) in [
            (json!({"action": "now"}), json!({"gregorian": "2026-04-27", "hour": 0, "timezone": "Europe/Berlin"})),
            (json!({"action": "now", "timezone": "New York"}), json!({"day": 26, "hour": 18})),
            (json!({"action": "get_now_components", "calendar": "Hebrew"}), json!({"year": 5786, "month": 8, "day": 10})),
            (
                json!({"action": "format", "date": "26.04.2026", "pattern": "%A, %-d. %B %Y", "locale": "de"}),
                json!({"text": "Sonntag, 26. April 2026"}),
            ),
            (json!({"action": "format", "format": "yyyy/MM/dd"}), json!({"text": "2026/04/27"})),
            (
                json!({"action": "add_days", "date": "2026-03-28 09:00", "days": 1}),
                json!({"datetime": "2026-03-29T09:00:00+02:00"}),
            ),
            (json!({"action": "diff", "date": "2026-03-29", "date2": "March 30, 2026"}), json!({"days": 1, "seconds": 82_800})),
            (
                json!({"action": "get_components", "date": "2026-04-26", "calendar": "hijri"}),
                json!({"year": 1447, "month": 11, "day": 9, "leap_month": false, "approximate": false}),
            ),
            (json!({"action": "get_components", "date": "15 Nisan 5786", "calendar": "hebrew"}), json!({"gregorian": "2026-04-02"})),
            (
                json!({"action": "get_components", "date": {"year": 1405, "month": 1, "day": 1}, "calendar": "jalali"}),
                json!({"gregorian": "2026-03-21"}),
            ),
            (
                json!({"action": "convert", "date": "2026-04-26", "from_calendar": "gregorian", "to_calendar": "chinese_lunar"}),
                json!({"year": 2026, "month": 3, "day": 10, "gregorian": "2026-04-26"}),
            ),
        ] {
            let result = rig.call("calendar", arguments.clone()).await;
            assert!(has(&result, &expected), "{arguments} gave {result}");
        }
        let listed = rig.call("calendar", json!({"action": "list_calendars"})).await;
        assert_eq!(listed["items"].as_array().unwrap().len(), 33);
        for scenario in Scenario::ALL {
            let mut call = CallTool::new("calendar", json!({"action": "now"})).as_being("curator");
            call.scenario = Some(scenario);
            rig.engine().run(call).await.unwrap().into_result().unwrap();
        }
    });
}

#[test]
fn a_bad_date_is_an_error_and_never_today() {
    Setup::default().run(async |rig| {
        for (date, calendar, code, words) in [
            ("04/05/2026", "hebrew", ErrorCode::Ambiguous, "2026-05-04"),
            ("2026-02-30", "hebrew", ErrorCode::InvalidArguments, "28"),
            ("February 30, 2026", "coptic", ErrorCode::InvalidArguments, "28"),
            ("1500-01-01", "lunar", ErrorCode::InvalidArguments, "1900"),
            ("2026-04-26", "klingon", ErrorCode::InvalidArguments, "gregorian"),
        ] {
            let arguments = json!({"action": "get_components", "date": date, "calendar": calendar});
            let error = rig.try_call("calendar", arguments).await.unwrap_err();
            assert!(error.code == code && error.message.contains(words), "{date}: {error:?}");
        }
    });
}

#[test]
fn a_sample_of_the_vectors_converts_both_ways() {
    Setup::default().run(async |rig| {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../actors/calendars/tests/vectors");
        let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut checked = 0;
        for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "csv")) {
            let (calendar, table) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
            for row in table.lines().skip(1).step_by(15) {
                let cells: Vec<&str> = row.split(',').collect();
                let there = json!({"action": "convert", "date": cells[0], "from_calendar": "gregorian", "to_calendar": calendar});
                let date = rig.call("calendar", there).await;
                for (name, cell) in table.lines().next().unwrap().split(',').zip(&cells) {
                    let is_compared = ["year", "month", "day"].contains(&name) && !cell.is_empty();
                    assert!(!is_compared || date[name] == cell.parse::<i64>().unwrap(), "{calendar} {row}: {date}");
                }
                let back = json!({"action": "convert", "date": date, "from_calendar": calendar, "to_calendar": "gregorian"});
                assert_eq!(rig.call("calendar", back).await["gregorian"], cells[0], "{calendar}");
                checked += 1;
            }
        }
        assert_eq!(checked, 112);
    });
}
