//! Parsing and checking the schedule of a timer.

use std::time::Duration;

use chrono::{NaiveTime, TimeDelta, Timelike};
use serde_json::Value;
use silica_calendars::{Calendar, Context, Zone};
use silica_core::{Error, Result, settings::Limit, text};
use silica_events::{TimerSchedule, Timestamp};

use super::{
    CreateTimer, LocalTime, phrase,
    schedule::Schedule,
    words::{Span, Words, is_day_of_month},
};

/// A thousand years.
const LONGEST_INTERVAL_SECONDS: f64 = 1000.0 * 365.25 * 86_400.0;
/// This many gaps of a cron line or of conditions are checked against the shortest interval.
const GAPS_CHECKED: usize = 64;
const MOST_DAYS_BEFORE: u32 = 366;
const LONGEST_TIME_BYTES: usize = 256;

/// A schedule that has been checked.
pub(super) struct Plan {
    pub schedule: TimerSchedule,
    pub days_before: u32,
    /// Its first firing.
    pub first: Timestamp,
    /// Whether it looks like an anniversary, but some years have none.
    pub skips_years: bool,
}

/// Reads a time in words as a timer's `at` does, and returns its schedule and its first firing.
pub fn read_time(text: &str, now: Timestamp, zone: Zone) -> Result<(TimerSchedule, Timestamp)> {
    let request = CreateTimer { at: Some(text.to_owned()), ..CreateTimer::default() };
    request.plan(now, zone).map(|plan| (plan.schedule, plan.first))
}

impl Plan {
    pub fn new(schedule: TimerSchedule, days_before: u32, now: Timestamp, zone: Zone) -> Result<Self> {
        if days_before > MOST_DAYS_BEFORE {
            return Err(Error::invalid(format!("`days_before` is at most {MOST_DAYS_BEFORE}")));
        }
        let ready = Schedule::new(&schedule, days_before, zone)?;
        let first = ready.next_after(now)?;
        Ok(Self { schedule, days_before, first, skips_years: ready.skips_years(now) })
    }

    /// Refuses a schedule whose occurrences are closer together than `shortest`.
    pub fn check_gaps(self, zone: Zone, shortest: Limit) -> Result<Self> {
        let schedule = Schedule::new(&self.schedule, self.days_before, zone)?;
        // A cron line or conditions can't name times less than a second apart.
        let is_interval = matches!(self.schedule, TimerSchedule::Every { .. });
        let gaps = if shortest.get() > 1 { GAPS_CHECKED } else { usize::from(is_interval) };
        let times = std::iter::successors(Some(self.first), |&after| schedule.next_after(after).ok());
        let times: Vec<Timestamp> = times.take(gaps + 1).collect();
        if times.iter().zip(times.iter().skip(1)).any(|(one, next)| next.since(*one) < shortest.seconds()) {
            return Err(Error::invalid(format!(
                "a repeating timer fires at least {shortest} s apart (limits.shortest_interval_seconds)"
            )));
        }
        Ok(self)
    }
}

impl CreateTimer {
    pub(super) fn plan(&self, now: Timestamp, zone: Zone) -> Result<Plan> {
        if self.at.as_ref().is_some_and(|at| at.len() > LONGEST_TIME_BYTES) {
            return Err(Error::invalid(format!("`at` has at most {LONGEST_TIME_BYTES} bytes")));
        }
        let (in_words, at) = self.at.as_deref().map(days_before).unzip();
        let days_before = in_words.flatten().or(self.days_before).unwrap_or(0);
        let mut plan = Plan::new(self.stored(at, now, zone)?, days_before, now, zone)?;
        if self.repeat == Some(false) && !matches!(plan.schedule, TimerSchedule::Once(_)) {
            let date = Schedule::new(&plan.schedule, days_before, zone)?.date_of(plan.first);
            (plan.schedule, plan.skips_years) = (TimerSchedule::Once(date), false);
        }
        Ok(plan)
    }

    fn stored(&self, at: Option<&str>, now: Timestamp, zone: Zone) -> Result<TimerSchedule> {
        let calendar: Calendar = self.calendar.as_deref().map_or(Ok(Calendar::Gregorian), str::parse)?;
        // Models fill the fields that they don't need with zeros and empty objects.
        let conditions = self.conditions.as_ref().filter(|given| !given.is_empty());
        let has_other = at.is_some() || self.cron.is_some() || conditions.is_some();
        let interval =
            self.interval.filter(|&seconds| seconds != 0.0 || !has_other).map(duration).transpose()?;
        let is_alone = interval.is_none() && self.cron.is_none() && conditions.is_none();
        if let Some((at, words)) = at.filter(|_| is_alone).map(|at| (at, Words::of(at)))
            && words.date().contains(&"every")
        {
            return repeating(at, &words, calendar, now, zone);
        }
        let at = at.map(|at| instant(at, calendar, now, zone)).transpose()?;
        Ok(match (interval, at, &self.cron, conditions) {
            (Some(interval), None, None, None) if self.repeat != Some(true) => {
                TimerSchedule::Once(now + interval)
            }
            (Some(interval), at, None, None) => TimerSchedule::Every {
                first: at.unwrap_or(now + interval),
                interval_ms: interval.as_millis() as u64,
            },
            (None, Some(_), None, None) if self.repeat == Some(true) => {
                return Err(Error::invalid(
                    "`at` is one time; to repeat, write it like `every day at 9`, add an `interval` or use `cron`",
                ));
            }
            (None, Some(at), None, None) => TimerSchedule::Once(at),
            (None, None, Some(line), None) => TimerSchedule::Cron(line.trim().to_owned()),
            (None, None, None, Some(conditions)) => TimerSchedule::Calendar {
                calendar: calendar.id().to_owned(),
                conditions: Value::Object(conditions.clone()).into(),
            },
            _ => {
                return Err(Error::invalid(
                    "give exactly one of `interval` (seconds), `at` (such as 2030-04-26 09:00), `cron` (such as \
                     30 9 * * 1-5), or `calendar` with `conditions` (such as {\"month\": 1, \"day\": 1, \"hour\": 9})",
                ));
            }
        })
    }
}

/// Splits `3 days before` from the start of a time.
fn days_before(text: &str) -> (Option<u32>, &str) {
    let split = text.split_once(" before ").and_then(|(span, rest)| {
        let words = Words::of(span);
        let span = Span::read(&words.date()).or((words.date() == ["day"]).then_some(Span::DAY))?;
        (span.months == 0 && span.exact.is_zero() && words.time.is_none()).then_some((Some(span.days), rest))
    });
    split.unwrap_or((None, text))
}

fn repeating(
    at: &str,
    words: &Words,
    calendar: Calendar,
    now: Timestamp,
    zone: Zone,
) -> Result<TimerSchedule> {
    let schedule = phrase::repeating(words, now, zone).ok_or_else(|| {
        Error::invalid(format!(
            "`{}` is not understood; write it like `every 2 hours`, `every day at noon`, `every Monday at 9:15` \
             or `every month on the 1st`, or use `cron`",
            text::brief(at)
        ))
    })?;
    let has_months =
        matches!(schedule, TimerSchedule::Stepped { months: 1.., .. } | TimerSchedule::Calendar { .. });
    if has_months && calendar != Calendar::Gregorian {
        return Err(Error::invalid("months in words are Gregorian; for another calendar, give `conditions`"));
    }
    Ok(schedule)
}

fn duration(seconds: f64) -> Result<Duration> {
    if !(0.001..=LONGEST_INTERVAL_SECONDS).contains(&seconds) {
        return Err(Error::invalid(format!(
            "`interval` must be a number of seconds above zero and within a thousand years, such as 3600 for an hour, not {seconds}"
        )));
    }
    Ok(Duration::from_millis((seconds * 1000.0).round() as u64))
}

/// Parses a future time: a date with or without a time, the next `09:00` or `Friday 9am`, or `in 10 minutes`.
fn instant(text: &str, calendar: Calendar, now: Timestamp, zone: Zone) -> Result<Timestamp> {
    let words = Words::of(text);
    let read = |text: &str| date(text, calendar, now, zone);
    let rewritten = |time| read(&words.with_time(time));
    let at = match from_now(&words, now, zone)? {
        Some(at) => at,
        None if matches!(words.date()[..], [day] if is_day_of_month(day)) => {
            let monthly = repeating(text, &Words::of(&format!("every {text}")), calendar, now, zone)?;
            Plan::new(monthly, 0, now, zone)?.first
        }
        // In the text as it was written, the hour might be taken for a year.
        None if words.is_bare_hour => {
            let is_open = |time: &NaiveTime| {
                (1..12).contains(&time.hour()) && matches!(words.date()[..], [] | ["today"])
            };
            let afternoon = words.time.filter(is_open).map(|time| time + TimeDelta::hours(12));
            let (at, other) = (rewritten(words.time)?, afternoon.and_then(|time| rewritten(Some(time)).ok()));
            other.into_iter().chain([at]).filter(|&at| at > now).min().unwrap_or(at)
        }
        None => read(text).or_else(|error| rewritten(words.time).map_err(|_| error))?,
    };
    if at <= now {
        let (at, now) = (LocalTime::new(at, zone), LocalTime::new(now, zone));
        return Err(Error::invalid(format!("{at} has passed; it is now {now}, so give a later time")));
    }
    Ok(at)
}

/// Reads a time such as `in 10 minutes` or `in 2 weeks at 9`. Months and days keep the local time.
fn from_now(words: &Words, now: Timestamp, zone: Zone) -> Result<Option<Timestamp>> {
    let date = words.date();
    let (["in" | "after", span @ ..] | [span @ .., "from", "now"] | [span @ .., "later"] | span) =
        date.as_slice();
    let Some(span) = Span::read(span).filter(|span| span.exact.is_zero() || words.time.is_none()) else {
        return Ok(None);
    };
    let local = zone.local(now.to_utc()).naive_local();
    let day = span.step(words.time.map_or(local, |time| local.date().and_time(time)), 1);
    // Within a repeated hour, going through the local time would lose an hour.
    let day = day.map(|day| if (span.months, span.days) == (0, 0) { now } else { zone.instant(day).into() });
    let at = day.map_or(Timestamp(i64::MAX), |day| day + span.exact);
    duration(at.since(now).as_secs_f64()).map(|_| Some(at))
}

fn date(text: &str, calendar: Calendar, now: Timestamp, zone: Zone) -> Result<Timestamp> {
    let context = Context::new(now.to_utc(), zone);
    let time_of_day = |day| {
        let moment = context.read_text(&format!("{day} {text}"), Calendar::Gregorian).ok()?;
        Some(Timestamp::from(moment.start())).filter(|&at| moment.has_time() && at > now)
    };
    match context.read_text(text, calendar) {
        Ok(moment) => Ok(moment.start().into()),
        Err(error) => {
            let coming = || context.coming(text).ok().filter(|_| calendar == Calendar::Gregorian);
            let soonest = ["today", "tomorrow"].into_iter().find_map(time_of_day);
            Ok(soonest.or_else(|| coming().map(Timestamp::from)).ok_or(error)?)
        }
    }
}
