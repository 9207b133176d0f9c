//! Dates are named in English and their own script, and written by pattern and locale.

use serde_json::json;
use silica_calendars::Calendar;

use crate::{context_in, shown};

#[test]
fn a_date_serialises_as_one_flat_object() {
    assert_eq!(
        serde_json::to_value(shown("lunar", "2025-07-25").unwrap()).unwrap(),
        json!({
            "calendar": "chinese_lunar", "year": 2025, "month": 6, "day": 1, "leap_month": true,
            "gregorian": "2025-07-25", "text": "day 1 of leap month 6, 2025",
            "text_native": "2025乙巳年闰六月初一", "approximate": false,
            "ganzhi_year": "乙巳", "ganzhi_year_name": "yi-si", "zodiac": "Snake", "zodiac_native": "蛇",
            "element": "Wood", "element_native": "木", "day_name": "day 1", "day_name_native": "初一",
            "month_name": "leap month 6", "month_name_native": "闰六月", "days_in_month": 29,
            "weekday": 5, "weekday_name": "Friday", "weekday_name_native": "星期五",
        })
    );
}

#[test]
fn texts_in_both_scripts() {
    for (calendar, gregorian, english, native) in [
        ("hebrew", "2026-04-02", "15 Nisan 5786 AM", "ט״ו ניסן ה׳תשפ״ו"),
        ("japanese", "2019-05-01", "1 May, Reiwa 1", "令和元年5月1日"),
        ("persian", "2026-03-21", "1 Farvardin 1405 SH", "۱ فروردین ۱۴۰۵"),
        ("roman", "2024-03-09", "25 February 2777 AUC", "a.d. bis VI Kal. Mart. MMDCCLXXVII a.u.c."),
        ("french", "1799-11-09", "18 Brumaire, year 8", "18 brumaire an VIII"),
        ("mayan", "2012-12-21", "13.0.0.0.0, 4 Ajaw 3 K'ank'in", "13.0.0.0.0, 4 Ajaw 3 K'ank'in"),
    ] {
        let date = shown(calendar, gregorian).unwrap();
        assert_eq!((date.text.as_str(), date.text_native.as_str()), (english, native));
    }
    assert_eq!(shown("vietnamese", "2023-06-01").unwrap().fields["zodiac"], "Cat");
}

#[test]
fn no_name_is_blank_on_any_day_of_a_year() {
    let first = context_in("UTC").read_text("2023-01-01", Calendar::Gregorian).unwrap();
    for calendar in Calendar::ALL {
        for days in 0..384 {
            let date = first.add_days(days).unwrap().date(calendar).unwrap();
            assert!(date.fields.values().all(|value| value != ""), "{date:?}");
        }
    }
}

#[test]
fn patterns_and_locales() {
    let moment = context_in("Europe/Berlin").read_text("2026-04-02 15:04:05", Calendar::Gregorian).unwrap();
    for (calendar, pattern, locale, expected) in [
        ("gregorian", Some("%A, %-d. %B %Y %H:%M %Z"), Some("de"), "Donnerstag, 2. April 2026 15:04 CEST"),
        ("gregorian", Some("yyyy-MM-dd'T'HH:mm:ssXXX"), None, "2026-04-02T15:04:05+02:00"),
        ("gregorian", Some("EEEE D MMMM YYYY"), Some("fr_CA.UTF-8"), "jeudi 2 avril 2026"),
        ("gregorian", Some("h 'o''clock' a"), None, "3 o'clock PM"),
        ("gregorian", Some("%x"), Some("zh-Hans"), "2026年04月02日"),
        ("gregorian", Some("RFC 3339"), None, "2026-04-02T15:04:05+02:00"),
        ("gregorian", None, None, "2 April 2026 15:04:05 CEST"),
        ("japanese", Some("%EC%Y年%-m月%-d日"), Some("ja"), "令和8年4月2日"),
        ("hebrew", Some("%d %B %Y"), None, "15 Nisan 5786"),
        ("hebrew", Some("%B"), Some("he"), "ניסן"),
    ] {
        assert_eq!(moment.format(calendar.parse().unwrap(), pattern, locale), Ok(expected.into()));
    }
    for (pattern, locale) in [("%Q", "en"), ("%", "en"), ("yyyy q", "en"), ("%Y", "xx")] {
        assert!(moment.format(Calendar::Gregorian, Some(pattern), Some(locale)).is_err(), "{pattern}");
    }
    for locale in
        "en zh ja ko ar he fa hi ne km vi bo am th ru uk pl tr sv no my lo mn es pt it id".split(' ')
    {
        assert!(moment.format(Calendar::Gregorian, None, Some(locale)).is_ok(), "{locale}");
    }
}
