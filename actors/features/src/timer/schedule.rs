//! When a schedule next occurs, and how often it has. Nothing here reads a clock.

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, SubsecRound};
use croner::{Cron, errors::CronError};
use silica_calendars::{Recurrence, Zone};
use silica_core::{Error, Result, blocking::blocking_caught};
use silica_events::{DAY_MS, TimerSchedule, Timestamp};

use super::{LocalTime, cron, state::Config, words::Span};

/// Missed occurrences of a cron line or of conditions are found one by one, and counted up to this number.
const MOST_COUNTED_BY_CRON: u64 = 10_000;
const MOST_COUNTED_BY_CALENDAR: u64 = 1000;
/// This bounds the text of a cron line or of conditions, and with it the cost of a search.
const LONGEST_RULE_BYTES: usize = 2048;
const MEAN_MONTH_MS: i64 = 2_629_746_000;
/// A year with a leap month has up to 385 days.
const LONGEST_YEAR: Duration = Duration::from_secs(400 * 86_400);
const LARGEST_RULE_CHANGE: Duration = Duration::from_secs(2 * 3600);

/// A schedule that is ready to be searched.
pub(super) struct Schedule {
    rule: Rule,
    /// How many days before each date of the rule the timer fires.
    days_before: u32,
    zone: Zone,
}

enum Rule {
    Once(Timestamp),
    Every { first: Timestamp, interval_ms: u64 },
    Stepped { start: NaiveDateTime, step: Span },
    Cron(Box<Cron>),
    Calendar(Box<Recurrence>),
}

/// The occurrences that one firing covers, and the next one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Passed {
    pub occurrences: u64,
    /// Whether there were more than `occurrences`.
    pub uncounted: bool,
    pub next: Option<Timestamp>,
}

impl Schedule {
    pub fn new(stored: &TimerSchedule, days_before: u32, zone: Zone) -> Result<Self> {
        let rule = match stored {
            &TimerSchedule::Once(at) => Rule::Once(at),
            &TimerSchedule::Every { first, interval_ms } => {
                Rule::Every { first, interval_ms: interval_ms.max(1) }
            }
            &TimerSchedule::Stepped { ref start, months, days } => Rule::Stepped {
                start: start.parse::<NaiveDateTime>().map_err(Error::other)?,
                step: Span { months, days, exact: Duration::ZERO },
            },
            TimerSchedule::Cron(line) => {
                check_length("cron", line)?;
                Rule::Cron(Box::new(cron::parse(line)?))
            }
            TimerSchedule::Calendar { calendar, conditions } => {
                check_length("conditions", conditions.as_str())?;
                Rule::Calendar(Box::new(Recurrence::parse(calendar.parse()?, &conditions.to_value())?))
            }
        };
        Ok(Self { rule, days_before, zone })
    }

    /// Queries a timer's schedule. A search may cover centuries, so it runs on a thread that may block.
    pub async fn query<T: Send + 'static>(
        set: &Config,
        query: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let schedule = Self::new(&set.schedule, set.extended.days_before, set.zone.parse()?)?;
        match schedule.rule {
            Rule::Once(_) | Rule::Every { .. } => query(&schedule),
            _ => search_blocking(move || query(&schedule)).await,
        }
    }

    /// The first occurrence strictly after `after`, or why there is none.
    pub fn next_after(&self, after: Timestamp) -> Result<Timestamp> {
        self.next(after, 0)
    }

    /// The same for a timer that has begun. After the clock was set back, its steps also lie before its start.
    pub fn next_in_step(&self, after: Timestamp) -> Option<Timestamp> {
        self.next(after, i64::MIN).ok()
    }

    fn next(&self, after: Timestamp, first_step: i64) -> Result<Timestamp> {
        let passed = |at| {
            let [at, now] = [at, after].map(|time| LocalTime::new(time, self.zone));
            Error::invalid(format!("{at} has passed; it is now {now}, so give a later time"))
        };
        let mut date = self.date_of(after);
        loop {
            date = self.next_date(date, first_step)?;
            let firing = self.shifted(date, -1);
            match self.rule {
                _ if firing > after => return Ok(firing),
                Rule::Once(_) => return Err(passed(firing)),
                _ => {}
            }
        }
    }

    /// The date that a firing is for.
    pub fn date_of(&self, firing: Timestamp) -> Timestamp {
        self.shifted(firing, 1)
    }

    fn shifted(&self, time: Timestamp, direction: i64) -> Timestamp {
        if self.days_before == 0 {
            return time;
        }
        let (days, local) = (Span { days: self.days_before, ..Span::DAY }, self.zone.local(time.to_utc()));
        days.step(local.naive_local(), direction).map_or(time, |local| self.zone.instant(local).into())
    }

    /// Whether the conditions name a date, but one of the next years has none, as for a leap month's.
    pub fn skips_years(&self, now: Timestamp) -> bool {
        let times = std::iter::successors(Some(now), |&after| self.next_after(after).ok());
        let mut gaps = times.clone().zip(times.skip(1)).take(3).map(|(one, next)| next.since(one));
        matches!(&self.rule, Rule::Calendar(rule) if rule.is_anniversary())
            && gaps.any(|gap| gap > LONGEST_YEAR)
    }

    /// Where an occurrence has moved to, if its zone's rules have changed since it was scheduled.
    pub fn moved(&self, due: Timestamp) -> Option<Timestamp> {
        let is_local = !matches!(self.rule, Rule::Once(_) | Rule::Every { .. });
        let next = is_local.then(|| self.next_in_step(Timestamp(due.0 - 1))).flatten()?;
        Some(next).filter(|&next| next != due && next.since(due) <= LARGEST_RULE_CHANGE)
    }

    fn next_date(&self, after: Timestamp, first_step: i64) -> Result<Timestamp> {
        match &self.rule {
            Rule::Once(at) => Ok(*at),
            Rule::Every { first, interval_ms } => {
                let interval = i64::try_from(*interval_ms).unwrap_or(i64::MAX);
                let steps = (after.0.saturating_sub(first.0).div_euclid(interval) + 1).max(first_step);
                Ok(Timestamp(first.0.saturating_add(steps.saturating_mul(interval))))
            }
            Rule::Stepped { start, step } => {
                let mean_ms = i64::from(step.months) * MEAN_MONTH_MS + i64::from(step.days) * DAY_MS;
                let elapsed = after.0.saturating_sub(start.and_utc().timestamp_millis());
                let near = (elapsed.div_euclid(mean_ms.max(1)) - 2).max(first_step);
                let times = (near..near + 6).filter_map(|steps| step.step(*start, steps));
                let next =
                    times.map(|local| Timestamp::from(self.zone.instant(local))).find(|&at| at > after);
                next.ok_or_else(|| Error::invalid("the schedule has no time to come"))
            }
            Rule::Cron(cron) => self.next_match(cron, after).map_err(|_| {
                Error::invalid(format!(
                    "the cron line `{}` matches no time to come; check its day, month and year",
                    cron.as_str()
                ))
            }),
            Rule::Calendar(recurrence) => Ok(recurrence.next_after(after.to_utc(), self.zone)?.into()),
        }
    }

    fn next_match(&self, cron: &Cron, after: Timestamp) -> Result<Timestamp, CronError> {
        let after: DateTime<_> = after.to_utc().trunc_subsecs(0);
        Ok(cron.find_next_occurrence(&after.with_timezone(&self.zone), false)?.into())
    }

    /// The occurrences from `due` up to `now`. The work is bounded however long that is.
    pub fn passed(&self, due: Timestamp, now: Timestamp) -> Passed {
        let now = now.max(due);
        let most = match self.rule {
            Rule::Once(_) => return Passed { occurrences: 1, uncounted: false, next: None },
            Rule::Every { interval_ms, .. } => {
                let occurrences = now.0.abs_diff(due.0) / interval_ms + 1;
                return Passed { occurrences, uncounted: false, next: self.next_in_step(now) };
            }
            Rule::Cron(_) | Rule::Stepped { .. } => MOST_COUNTED_BY_CRON,
            Rule::Calendar(_) => MOST_COUNTED_BY_CALENDAR,
        };
        let mut latest = due;
        for occurrences in 1..=most {
            match self.next_in_step(latest) {
                Some(next) if next <= now => latest = next,
                next => return Passed { occurrences, uncounted: false, next },
            }
        }
        Passed { occurrences: most, uncounted: true, next: self.next_in_step(now) }
    }
}

/// Runs a search on a thread that may block. A panic becomes an error, so the timer is paused and not
/// retried.
pub(super) async fn search_blocking<T: Send + 'static>(
    search: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    blocking_caught("the search for the next firing", search).await
}

fn check_length(argument: &str, text: &str) -> Result<()> {
    if text.len() > LONGEST_RULE_BYTES {
        return Err(Error::limit(format!("`{argument}` has at most {LONGEST_RULE_BYTES} bytes")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Timestamp {
        DateTime::parse_from_rfc3339(text).unwrap().into()
    }

    fn occurrences(line: &str, zone: &str, after: &str, count: usize) -> String {
        let zone: Zone = zone.parse().unwrap();
        let schedule = Schedule::new(&TimerSchedule::Cron(line.to_owned()), 0, zone).unwrap();
        let all = std::iter::successors(Some(time(after)), |&after| schedule.next_after(after).ok());
        let shown =
            all.skip(1).take(count).map(|at| zone.local(at.to_utc()).format("%d %H:%M%:::z").to_string());
        shown.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn named_times_occur_once_over_a_clock_change_and_steps_keep_their_pace() {
        for (line, after, expected) in [
            ("30 2 * * *", "2027-03-27T00:00:00Z", "27 02:30+01, 28 03:00+02, 29 02:30+02"),
            ("30 2 * * *", "2027-10-31T00:00:00Z", "31 02:30+02, 01 02:30+01, 02 02:30+01"),
            ("30 2 * * *", "2027-10-31T01:10:00Z", "01 02:30+01, 02 02:30+01, 03 02:30+01"),
            ("30 2,14 * * *", "2027-10-31T00:00:00Z", "31 02:30+02, 31 14:30+01, 01 02:30+01"),
            ("*/30 * * * *", "2027-10-31T00:00:00.5Z", "31 02:30+02, 31 02:00+01, 31 02:30+01"),
            ("@daily", "2027-01-01T00:00:00Z", "02 00:00+01, 03 00:00+01, 04 00:00+01"),
        ] {
            assert_eq!(occurrences(line, "Europe/Berlin", after, 3), expected, "{line} after {after}");
        }
        assert_eq!(
            occurrences("0 9 * * MON", "-03:00", "2027-01-01T00:00:00Z", 2),
            "04 09:00-03, 11 09:00-03"
        );
    }

    #[test]
    fn years_of_missed_occurrences_are_counted_only_so_far() {
        let (due, now) = (time("2027-01-01T00:00:00Z"), time("2037-01-01T00:00:30Z"));
        let passed = |stored| Schedule::new(&stored, 0, Zone::UTC).unwrap().passed(due, now);
        let next = Some(time("2037-01-01T00:01:00Z"));
        assert_eq!(
            passed(TimerSchedule::Every { first: due, interval_ms: 60_000 }),
            Passed { occurrences: 3653 * 1440 + 1, uncounted: false, next }
        );
        assert_eq!(
            passed(TimerSchedule::Cron("* * * * *".to_owned())),
            Passed { occurrences: MOST_COUNTED_BY_CRON, uncounted: true, next }
        );
    }
}
