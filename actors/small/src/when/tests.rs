use chrono::{NaiveDate, NaiveDateTime};

use super::When;

/// A Wednesday.
fn now() -> NaiveDateTime {
    NaiveDate::from_ymd_opt(2027, 3, 10).unwrap().and_hms_opt(16, 20, 0).unwrap()
}

#[test]
fn schedules_are_read_in_four_languages() {
    let cases = "in 25 minutes = in 25 minutes
        in an hour and a half = in 90 minutes
        in twenty five mins = in 25 minutes
        1.5 hours = in 90 minutes
        in einer Viertelstunde = in 15 minutes
        in anderthalb Stunden = in 90 minutes
        dentro de media hora = in 30 minutes
        en hora y media = in 90 minutes
        一个半小时后 = in 90 minutes
        四十五分钟以后 = in 45 minutes
        两个小时后 = in 2 hours
        in 2 weeks at 9 = 2027-03-24 09:00
        at 5 = 2027-03-10 17:00
        at 8 = 2027-03-10 20:00
        at 8am = 2027-03-11 08:00
        wake me at 5:30 = 2027-03-11 05:30
        at 05:30 = 2027-03-11 05:30
        tonight at quarter to nine = 2027-03-10 20:45
        at midnight = 2027-03-11 00:00
        tomorrow at noon = 2027-03-11 12:00
        Friday morning = 2027-03-12 09:00
        on Wednesday at 6pm = 2027-03-10 18:00
        next Wednesday at 6pm = 2027-03-17 18:00
        on 4 May 2041 at 15:00 = 2041-05-04 15:00
        at 9 on May 4th = 2027-05-04 09:00
        an hour before Friday at 3 = 2027-03-12 14:00
        morgen früh um halb acht = 2027-03-11 07:30
        übermorgen um 14 Uhr = 2027-03-12 14:00
        am 4.5. um 7.30 Uhr = 2027-05-04 07:30
        am 3. Juni um 10 Uhr 15 = 2027-06-03 10:15
        nächste Woche Freitag abends = 2027-03-19 19:00
        mañana a las 8 de la mañana = 2027-03-11 08:00
        el viernes a las seis y media de la tarde = 2027-03-12 18:30
        pasado mañana a las diez menos cuarto = 2027-03-12 09:45
        el 15 a las 10 = 2027-03-15 10:00
        明天下午三点半 = 2027-03-11 15:30
        下周五上午十点 = 2027-03-19 10:00
        2041年5月4日晚上8点15分 = 2041-05-04 20:15
        every day at 7:30 = every day at 07:30
        every 2 hours = every 2 hours
        Mondays and Fridays at 6pm = every Monday and Friday at 18:00
        every other Tuesday = every other Tuesday at 09:00
        on the 1st of every month = every month on the 1st at 09:00
        jeden Morgen um 7 = every day at 07:00
        todos los domingos a las 9 de la noche = every Sunday at 21:00
        每周三晚上七点 = every Wednesday at 19:00
        a las 10 menos 5 = 2027-03-10 21:55
        tomorrow first thing = 2027-03-11 09:00
        6ish = 2027-03-10 18:00
        in 1 hour 30 = in 90 minutes
        in ner Stunde = in 1 hours
        on the first Monday of every month = none
        on 4/5/2041 = none
        on 30 February = none
        at 25:00 = none
        in 99999999999 days = none
        sometime = none";
    let wrong: Vec<String> = cases
        .lines()
        .filter_map(|case| case.trim().split_once(" = "))
        .map(|(text, wanted)| (text, wanted, When::read(text).schedule(now()).unwrap_or("none".to_owned())))
        .filter(|(_, wanted, found)| wanted != found)
        .map(|case| format!("{case:?}"))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_message_completes_a_quotation_but_the_subject_does_not() {
    let schedule = |quoted, subject, message| {
        let mut when = When::read(quoted);
        when.complete(When::read(message), &When::read(subject));
        when.schedule(now()).unwrap()
    };
    assert_eq!(schedule("at 8", "go", "I fly on Friday, so remind me at 8 to go"), "2027-03-12 08:00");
    assert_eq!(schedule("at 5", "book for Friday", "At 5, remind me to book for Friday"), "2027-03-10 17:00");
    assert_eq!(schedule("", "stretch", "Jeden Tag um 11 Uhr dehnen"), "every day at 11:00");
}

#[test]
fn a_quotation_counts_only_as_the_message_has_it() {
    for (quoted, message, wanted) in [
        ("tomorrow at 7", "wake me tomorrow at 7:30", None),
        ("at 1", "call at 10", None),
        ("in an hour", "ping me in an hour and a half", Some("in 90 minutes")),
        ("明天下午三点", "明天下午三点半开会", Some("2027-03-11 15:30")),
        ("at 3", "tomorrow at 9 call Bo and at 3 call Cy", Some("2027-03-11 15:00")),
        ("at 5", "at 5 call Bo and tomorrow at 9 call Cy", Some("2027-03-10 17:00")),
    ] {
        let schedule = When::quoted(quoted, message, true).and_then(|when| when.schedule(now()));
        assert_eq!(schedule.as_deref(), wanted, "{message}");
    }
}

#[test]
fn dates_are_found_in_a_question() {
    for (text, wanted) in [
        ("What date is 45 days after 2026-03-01?", "2026-04-15"),
        ("How many days between 3 March and 9 May 2031?", "2031-03-03 2031-05-09"),
        ("Wie lange noch bis Weihnachten?", "2027-12-25"),
        ("Welches Datum war vor 3 Wochen?", "2027-02-17"),
        ("¿En qué día cae el 12 de octubre de 2030?", "2030-10-12"),
        ("下个月5号是星期几？", "2027-04-05"),
        ("从2027年1月5日到2028年3月1日有多少天", "2027-01-05 2028-03-01"),
        ("100天后是几号", "2027-06-18"),
        ("Was für ein Tag ist der 3. Oktober 2030?", "2030-10-03"),
        ("2030年10月1日是哪一天", "2030-10-01"),
        ("What day is Christmas in 2030?", "2030-12-25"),
        ("What day was 1 January this year?", "2027-01-01"),
        ("How many days since 1 February?", "2027-02-01"),
        ("from 15 December 2027 to 10 January", "2027-12-15 2028-01-10"),
        ("May I ask what day it is?", ""),
    ] {
        let when = When::read(text);
        let mut dates = when.dates(now().date()).unwrap();
        if let Some(moved) = when.moved(dates.last().copied().unwrap_or(now().date())) {
            dates = vec![moved];
        }
        assert_eq!(dates.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "), wanted, "{text}");
    }
}
