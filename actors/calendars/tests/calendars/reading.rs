//! Dates are read as people write them, and refused with a reason when they can't be.

use serde_json::{Value, json};
use silica_calendars::{Calendar, Error, Zone};

use crate::{context_in, instant, iso, read, shown};

#[test]
fn gregorian_dates_in_common_forms() {
    let forms = "2026-04-26|2026/4/26|26.04.2026|26. 4. 2026|April 26, 2026|apr 26th 2026|26 April 2026|\
        Sunday, the 26th of April 2026|26-Apr-2026|2026年4月26日|２０２６年４月２６日(日)|2026 年 4 月 26 日|\
        二〇二六年四月二十六日 星期日|2026년 4월 26일|20260426|04/26/2026|26/04/2026|26 avril 2026|\
        26 de abril de 2026|2026-04-26T23:59:60.5-11:00| today |٢٠٢٦-٠٤-٢٦";
    for text in forms.split('|') {
        assert_eq!(iso("gregorian", text), Ok("2026-04-26".into()), "{text}");
    }
}

#[test]
fn dates_of_other_calendars() {
    for (calendar, date, expected) in [
        ("Hijri", json!("1 Ramadan 1447 AH"), "2026-02-18"),
        ("islamic", json!("١ رمضان ١٤٤٧"), "2026-02-18"),
        ("JALALI", json!("1405/1/1"), "2026-03-21"),
        ("Hebrew calendar", json!("15 Nisan 5786"), "2026-04-02"),
        ("hebrew", json!({"year": 5784, "month": "Adar I", "day": 1}), "2024-02-10"),
        ("hebrew", json!("14 Adar II 5784"), "2024-03-24"),
        ("lunar", json!("2025年闰六月初一"), "2025-07-25"),
        ("chinese-lunar", json!({"year": "2025", "month": 6.0, "day": 1, "leap_month": 1}), "2025-07-25"),
        ("lunar", json!(r#"{"year": 2026, "month": "正月", "day": 1}"#), "2026-02-17"),
        ("japanese", json!("令和元年5月1日"), "2019-05-01"),
        ("hebrew", json!("ט״ו בניסן תשפ\"ו"), "2026-04-02"),
        ("hebrew", json!("י״ד אדר א׳ ה׳תשפ״ד"), "2024-02-23"),
        ("lunar", json!("2025-06L-01"), "2025-07-25"),
        ("sexagenary", json!({"names": "甲午 丁丑 庚戌", "related_year": 2014}), "2015-02-03"),
        ("japanese", json!("H31.4.30"), "2019-04-30"),
        ("japanese", json!({"era": "Shōwa", "year": 64, "month": 1, "day": 7}), "1989-01-07"),
        ("minguo", json!("民國115年4月26日"), "2026-04-26"),
        ("chinese_historical", json!("開元元年十二月初一"), "0713-12-26"),
        ("chinese_historical", json!("贞观十年腊月十三"), "0637-01-17"),
        ("chinese_historical", json!("清天聰元年正月初一"), "1627-02-16"),
        ("french", json!("18 brumaire an VIII"), "1799-11-09"),
        ("maya", json!("13.0.0.0.0"), "2012-12-21"),
        ("julian", json!("15 March 44 BC"), "-0043-03-13"),
        ("roman", json!({"year": 2779, "event": "Ides", "event_month": "March", "count": 1}), "2026-03-28"),
        ("zoroastrian", json!({"qadimi_year": 1380, "qadimi_month": 2, "qadimi_day": 1}), "2010-08-19"),
        ("vietnamese", json!("ngày 1 tháng Giêng năm Bính Ngọ 2026"), "2026-02-17"),
    ] {
        assert_eq!(iso(calendar, date.clone()), Ok(expected.into()), "{calendar} {date}");
    }
}

#[test]
fn an_ambiguous_date_lists_its_candidates() {
    for (calendar, date, expected) in [
        ("gregorian", json!("04/05/2026"), "2026-04-05 2026-05-04"),
        ("lunar", json!("丙午年正月初一"), "1906-01-25 1966-01-21 2026-02-17 2086-02-14"),
        (
            "japanese",
            json!({"year": 20, "month": 1, "day": 1}),
            "1887-01-01 1945-01-01 2008-01-01 2038-01-01",
        ),
        ("chinese_historical", json!("至元二年正月初一"), "1265-01-26 1336-02-21"),
        ("chinese_historical", json!("上元二年正月初一"), "0675-02-04 0761-02-14"),
    ] {
        let days = match iso(calendar, date.clone()) {
            Err(Error::Ambiguous { candidates, .. }) => candidates.into_iter().map(|c| c.gregorian).collect(),
            other => vec![other.unwrap()],
        };
        assert_eq!(days.join(" "), expected, "{date}");
    }
    for (calendar, text) in [("sexagenary", "甲午年丁丑月庚戌日"), ("mayan", "4 Ahau 3 Kankin")] {
        assert!(matches!(read(calendar, text), Err(Error::Ambiguous { .. })), "{text}");
    }
}

#[test]
fn a_refusal_says_what_would_be_right() {
    for (calendar, date, expected) in [
        ("gregorian", json!("2026-02-29"), "days 1 to 28"),
        ("gregorian", json!("2026-13-01"), "from 1 to 12"),
        ("gregorian", json!("26/4/26"), "four digits"),
        ("gregorian", json!("April 26"), "no year"),
        ("gregorian", json!("09:00"), "has no date"),
        ("lunar", json!({"year": "丙午", "month": 1, "day": 1}), "or 2026-02-17"),
        ("mayan", json!({"tzolkin": "4 Ahau", "haab": "3 Kankin"}), "or 2012-12-21"),
        ("gregorian", json!(""), "no year"),
        ("gregorian", json!("next blursday"), "\"next\" is unknown"),
        ("gregorian", json!("Monday, April 26, 2026"), "`weekday` is 7"),
        ("gregorian", json!("2026-04-26 25:00"), "00:00 to 23:59"),
        ("gregorian", json!("2026-04-26 09:00 Europe/Pariss"), "did you mean Europe/Paris"),
        ("gregorian", json!("10000-01-01"), "to 9999-12-31"),
        ("gregorian", json!("9".repeat(600)), "limit is 512"),
        ("gregorian", json!({"year": 2026, "mnth": 4, "day": 1}), "no field `mnth`"),
        ("gregorian", Value::Null, "must be text"),
        ("lunar", json!({"year": 2025, "month": 5, "day": 1, "leap_month": true}), "is 6, not 5"),
        ("lunar", json!("2200-01-01"), "1900-01-01 to 2101-01-28"),
        ("hebrew", json!("1 Adar I 5786"), "no leap month"),
        ("mongolian", json!("2025-01-01"), "days 2 to"),
        ("japanese", json!("Heisei 31-05-01"), "to 2019-04-30"),
        ("mayan", json!("13.0.0.18.0"), "0 to 17"),
        ("klingon", json!("2026-04-26"), "use one of gregorian"),
    ] {
        let message = read(calendar, date.clone()).unwrap_err().to_string();
        assert!(message.contains(expected), "{date}: {message}");
    }
    assert!(matches!(shown("juche", "1911-12-31"), Err(Error::OutOfRange { calendar: Calendar::Juche, .. })));
}

#[test]
fn times_are_read_in_the_zone_unless_they_have_their_own() {
    let tokyo = context_in("Asia/Tokyo");
    for (text, expected) in [
        ("2026-04-26 09:00", "2026-04-26T00:00:00Z"),
        ("2026-04-26", "2026-04-25T15:00:00Z"),
        ("2026-04-26t09:00:00.25z", "2026-04-26T09:00:00.25Z"),
        ("2026-04-26T09:00:00+0530", "2026-04-26T03:30:00Z"),
        ("2026-04-26 09:00 europe/paris", "2026-04-26T07:00:00Z"),
        ("2026-10-25T02:30:00+01:00[Europe/Paris]", "2026-10-25T01:30:00Z"),
        ("Sun, 26 Apr 2026 09:00:00 GMT", "2026-04-26T09:00:00Z"),
        ("April 26, 2026 at 9:30 p.m.", "2026-04-26T12:30:00Z"),
        ("12am April 26, 2026", "2026-04-25T15:00:00Z"),
        ("2026年4月26日下午3点30分", "2026-04-26T06:30:00Z"),
        ("20260426T0930Z", "2026-04-26T09:30:00Z"),
        ("2026-04-26T09", "2026-04-26T00:00:00Z"),
        ("now", "2026-04-26T22:30:00Z"),
        ("Today", "2026-04-26T15:00:00Z"),
        ("yesterday", "2026-04-25T15:00:00Z"),
        ("tomorrow at 9 am", "2026-04-28T00:00:00Z"),
    ] {
        assert_eq!(tokyo.start_of(text), Ok(instant(expected)), "{text}");
    }
}

#[test]
fn an_end_date_includes_its_day() {
    let paris = context_in("Europe/Paris");
    assert_eq!(paris.end_of("2026-10-25"), Ok(instant("2026-10-25T22:59:59.999999999Z")));
    assert_eq!(paris.end_of("2026-10-25 12:00"), Ok(instant("2026-10-25T11:00:00Z")));
    // This day had no midnight.
    assert_eq!(context_in("America/Sao_Paulo").start_of("2018-11-04"), Ok(instant("2018-11-04T03:00:00Z")));
}

#[test]
fn a_period_or_a_date_without_a_year_is_read_against_today() {
    // A Sunday.
    let context = context_in("UTC");
    for (text, first, last) in [
        ("2024", "2024-01-01", "2024-12-31"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("2/2024", "2024-02-01", "2024-02-29"),
        ("February 2024", "2024-02-01", "2024-02-29"),
        ("2024年2月", "2024-02-01", "2024-02-29"),
        ("December", "2025-12-01", "2025-12-31"),
        ("Feb 29", "2024-02-29", "2024-02-29"),
        ("Monday", "2026-04-20", "2026-04-20"),
        ("last Sunday", "2026-04-19", "2026-04-19"),
        ("this week", "2026-04-20", "2026-04-26"),
        ("Last week", "2026-04-13", "2026-04-19"),
        ("last month", "2026-03-01", "2026-03-31"),
        ("last year", "2025-01-01", "2025-12-31"),
        ("2 weeks ago", "2026-04-12", "2026-04-12"),
    ] {
        assert_eq!(context.start_of(text), Ok(instant(&format!("{first}T00:00:00Z"))), "{text}");
        assert_eq!(context.end_of(text), Ok(instant(&format!("{last}T23:59:59.999999999Z"))), "{text}");
    }
    for (text, expected) in [
        ("next monday 9am", "2026-04-27T09:00:00Z"),
        ("Sunday 23:00", "2026-04-26T23:00:00Z"),
        ("Sunday at 9 pm", "2026-05-03T21:00:00Z"),
        ("April 26", "2027-04-26T00:00:00Z"),
        ("Friday, May 1 at noon", "2026-05-01T12:00:00Z"),
        ("in 3 days at 8:00", "2026-04-29T08:00:00Z"),
    ] {
        assert_eq!(context.coming(text), Ok(instant(expected)), "{text}");
    }
    let end = context.end_after(instant("2026-04-01T00:00:00Z"), "April 30");
    assert_eq!(end, Ok(instant("2026-04-30T23:59:59.999999999Z")));
    for text in
        ["2026-13", "2026-02-30", "Feb 30", "04/05/2026", "4/5", "Monday, May 1", "next", "next time", ""]
    {
        assert!(context.coming(text).is_err(), "{text}");
    }
}

#[test]
fn zones_by_name_city_or_offset() {
    for (text, expected) in [
        ("asia/TOKYO", "Asia/Tokyo"),
        ("new york", "America/New_York"),
        ("utc", "UTC"),
        ("UTC+8", "+08:00"),
        ("GMT-3:30", "-03:30"),
        ("Etc/GMT+3", "Etc/GMT+3"),
    ] {
        assert_eq!(text.parse::<Zone>().unwrap().to_string(), expected);
    }
    assert!("Asia/Beijing".parse::<Zone>().unwrap_err().to_string().contains("Asia/Shanghai"));
    assert!("+25:00".parse::<Zone>().is_err());
}

#[test]
fn no_name_belongs_to_two_calendars() {
    for calendar in Calendar::ALL {
        let info = calendar.info();
        for name in info.aliases.iter().chain([&info.name]) {
            assert_eq!(name.parse(), Ok(calendar), "{name}");
        }
    }
}
