//! When a schedule next occurs, and how often it has. Nothing here reads a clock.

use std::time::Duration;

use chrono::{DateTime, SubsecRound};
use croner::{
    Cron,
    errors::CronError,
    parser::{CronParser, FixedTimeRule},
};
use silica_calendars::{Recurrence, Zone};
use silica_core::{Error, Result, blocking::blocking_caught, text};
use silica_events::{TimerSchedule, TimerSet, Timestamp};

/// Missed occurrences of a cron line or of conditions are found one by one, and counted up to this number.
const MOST_COUNTED_BY_CRON: u64 = 10_000;
const MOST_COUNTED_BY_CALENDAR: u64 = 1000;
/// This bounds the text of a cron line or of conditions, and with it the cost of a search.
const LONGEST_RULE_BYTES: usize = 2048;

/// A schedule that is ready to be searched.
pub(super) struct Schedule {
    rule: Rule,
    zone: Zone,
}

enum Rule {
    Once(Timestamp),
    Every { first: Timestamp, interval_ms: u64 },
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
    pub fn new(stored: &TimerSchedule, zone: Zone) -> Result<Self> {
        let rule = match stored {
            &TimerSchedule::Once(at) => Rule::Once(at),
            &TimerSchedule::Every { first, interval_ms } => {
                Rule::Every { first, interval_ms: interval_ms.max(1) }
            }
            TimerSchedule::Cron(line) => Rule::Cron(Box::new(cron(line)?)),
            TimerSchedule::Calendar { calendar, conditions } => {
                check_length("conditions", conditions.as_str())?;
                Rule::Calendar(Box::new(Recurrence::parse(calendar.parse()?, &conditions.to_value())?))
            }
        };
        Ok(Self { rule, zone })
    }

    /// Queries a timer's schedule. A search may cover centuries, so it runs on a thread that may block.
    pub async fn query<T: Send + 'static>(
        set: &TimerSet,
        query: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let schedule = Self::new(&set.schedule, set.zone.parse()?)?;
        match schedule.rule {
            Rule::Once(_) | Rule::Every { .. } => query(&schedule),
            Rule::Cron(_) | Rule::Calendar(_) => search_blocking(move || query(&schedule)).await,
        }
    }

    /// The first occurrence strictly after `after`, or why there is none.
    pub fn next_after(&self, after: Timestamp) -> Result<Timestamp> {
        match &self.rule {
            Rule::Once(at) if *at > after => Ok(*at),
            Rule::Once(at) => Err(Error::invalid(format!("{at} has passed"))),
            Rule::Every { first, .. } if *first > after => Ok(*first),
            Rule::Every { first, interval_ms } => {
                let steps = after.0.abs_diff(first.0) / interval_ms + 1;
                Ok(*first + Duration::from_millis(steps.saturating_mul(*interval_ms)))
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
                return Passed { occurrences, uncounted: false, next: self.next_after(now).ok() };
            }
            Rule::Cron(_) => MOST_COUNTED_BY_CRON,
            Rule::Calendar(_) => MOST_COUNTED_BY_CALENDAR,
        };
        let mut latest = due;
        for occurrences in 1..=most {
            match self.next_after(latest).ok() {
                Some(next) if next <= now => latest = next,
                next => return Passed { occurrences, uncounted: false, next },
            }
        }
        Passed { occurrences: most, uncounted: true, next: self.next_after(now).ok() }
    }
}

/// Runs a search on a thread that may block. A panic becomes an error, so the timer is paused and not
/// retried.
pub(super) async fn search_blocking<T: Send + 'static>(
    search: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    blocking_caught("the search for the next firing", search).await
}

fn cron(line: &str) -> Result<Cron> {
    check_length("cron", line)?;
    // As in Vixie cron, a line that names its hours and minutes runs once even if the clocks repeat them.
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(line).map_err(|error| {
        Error::invalid(format!(
            "`{}` is not a cron line ({}); write minute, hour, day, month and weekday, as in `30 9 * * 1-5`",
            text::brief(line),
            text::brief(error.to_string().trim_end_matches('.'))
        ))
    })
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
        let schedule = Schedule::new(&TimerSchedule::Cron(line.to_owned()), zone).unwrap();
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
        let passed = |stored| Schedule::new(&stored, Zone::UTC).unwrap().passed(due, now);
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
