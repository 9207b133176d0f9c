//! A repeating time in words, such as `every Monday at 9:15`. Small models get cron lines wrong.

use std::time::Duration;

use chrono::{Datelike, Month, Months, NaiveDateTime, NaiveTime, Timelike, Weekday};
use serde_json::json;
use silica_calendars::Zone;
use silica_events::{TimerSchedule, Timestamp};

use super::words::{Span, Words, is_day_of_month};

/// The hour of a day that is named without a time.
const USUAL_HOUR: u32 = 9;
/// The number of the day that stands for a month's last.
const LAST: u32 = 31;

/// Reads a repeating time whole, or not at all.
pub(super) fn repeating(words: &Words, now: Timestamp, zone: Zone) -> Option<TimerSchedule> {
    let (step, on) = step_and_days(&words.date())?;
    let local = zone.local(now.to_utc()).naive_local();
    let time = words.time.or(NaiveTime::from_hms_opt(USUAL_HOUR, 0, 0))?;
    let cron =
        |days: &str| Some(TimerSchedule::Cron(format!("{} {} * * {days}", time.minute(), time.hour())));
    let mut coming = local.date().iter_days().map(|day| day.and_time(time)).filter(|at| *at > local);
    let weekdays: Option<Vec<String>> = on.iter().map(|word| cron_weekdays(word)).collect();
    match (step, on.as_slice()) {
        (Some(Span { months: 0, days, exact }), []) if !exact.is_zero() && words.time.is_none() => {
            let interval = exact + Duration::from_secs(u64::from(days) * 86_400);
            let interval_ms = u32::try_from(interval.as_secs()).ok().map(|_| interval.as_millis() as u64)?;
            (interval_ms > 0).then(|| TimerSchedule::Every { first: now + interval, interval_ms })
        }
        (Some(step), _) if !step.exact.is_zero() => None,
        (_, []) if words.time.is_some() && step.is_none_or(|step| step == Span::DAY) => cron("*"),
        (Some(step), []) if step.months == 0 && words.time.is_some() => stepped(coming.next()?, step),
        (Some(step), []) => stepped(words.time.map_or(local, |time| local.date().and_time(time)), step),
        (None | Some(Span { months: 0, days: 7, .. }), [_, ..]) if weekdays.is_some() => {
            cron(&weekdays?.join(","))
        }
        (Some(step @ Span { months: 0, .. }), [day]) if step.days.is_multiple_of(7) => {
            let day: Weekday = day.parse().ok()?;
            stepped(coming.find(|at| at.weekday() == day)?, step)
        }
        (Some(step @ Span { months: 1.., days: 0, .. }), [day] | [day, "day"] | ["day", day]) => {
            let day = ordinal(day)?;
            let is_last = |at: &NaiveDateTime| at.date().succ_opt().is_some_and(|next| next.day() == 1);
            let first = coming.find(|at| at.day() == day || (at.day() < day && is_last(at)))?;
            // The steps are counted from a month that has the day.
            let earlier =
                |steps: u32| first.checked_sub_months(Months::new(steps * step.months))?.with_day(day);
            stepped((0..12).find_map(earlier)?, step)
        }
        (Some(Span { months: 1, days: 0, .. }), [nth, day]) => {
            let day = day.parse::<Weekday>().ok()?.num_days_from_sunday();
            match ordinal(nth)? {
                LAST => cron(&format!("{day}#L")),
                nth => cron(&format!("{day}#{nth}")),
            }
        }
        (None | Some(Span { months: 12, days: 0, .. }), &[one, other]) => {
            let read = |month: &str, day: &str| {
                Some((month.parse::<Month>().ok()?.number_from_month(), ordinal(day)?))
            };
            let (month, day) = read(one, other).or_else(|| read(other, one))?;
            let conditions =
                json!({"month": month, "day": day, "hour": time.hour(), "minute": time.minute()});
            Some(TimerSchedule::Calendar { calendar: "gregorian".to_owned(), conditions: conditions.into() })
        }
        _ => None,
    }
}

/// Splits the words into the span that follows `every`, if one does, and those that name days.
fn step_and_days<'a>(words: &[&'a str]) -> Option<(Option<Span>, Vec<&'a str>)> {
    let (before, after) = words.split_at(words.iter().position(|word| *word == "every")?);
    let after: Vec<&str> = after.iter().copied().filter(|word| *word != "every").collect();
    let spans = (1..=after.len()).rev().find_map(|words| Some((Span::read(&after[..words])?, words)));
    let (step, rest) = match (after.as_slice(), spans) {
        (_, Some((step, words))) => (Some(step), &after[words..]),
        (["other", day, ..], _) if day.parse::<Weekday>().is_ok() => (Span::unit("fortnight"), &after[1..]),
        (["other", unit, rest @ ..], _) => (Some(Span::read(&["2", *unit])?), rest),
        ([day], _) if is_day_of_month(day) => (Span::unit("month"), &after[..]),
        ([rest @ .., "month"], _) => (Span::unit("month"), rest),
        ([unit, rest @ ..], _) if Span::unit(unit).is_some() => (Span::unit(unit), rest),
        (rest, _) => (None, rest),
    };
    Some((step, [before, rest].concat()))
}

fn stepped(start: NaiveDateTime, Span { months, days, .. }: Span) -> Option<TimerSchedule> {
    Some(TimerSchedule::Stepped { start: start.format("%Y-%m-%dT%H:%M:%S").to_string(), months, days })
}

fn cron_weekdays(word: &str) -> Option<String> {
    match word {
        "weekday" | "workday" => Some("1-5".to_owned()),
        "weekend" => Some("0,6".to_owned()),
        _ => Some(word.parse::<Weekday>().ok()?.num_days_from_sunday().to_string()),
    }
}

fn ordinal(word: &str) -> Option<u32> {
    let named = [("first", 1), ("second", 2), ("third", 3), ("fourth", 4), ("last", LAST)];
    let figures =
        ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    let number = named.iter().find(|(name, _)| *name == word).map(|(_, number)| *number);
    number.or(figures.parse().ok()).filter(|number| (1..=LAST).contains(number))
}
