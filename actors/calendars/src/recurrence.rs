//! Conditions on a calendar, and the next instant that meets them.

use chrono::{DateTime, NaiveTime, Utc};
use serde_json::Value;

use crate::{
    Calendar, Error, Moment, Result, Zone,
    day::Day,
    error::invalid,
    fields::Fields,
    layout::LocatedDay,
    resolve::unknown_field,
    text::components::{boolean, day_number, field_name, integer, month_number, numbered},
};

/// How far ahead a search looks: 400 years, after which the Gregorian calendar repeats.
const HORIZON_DAYS: i64 = 146_097;
/// A calendar's own fields are slow to compute, and none has a cycle of over sixty years. So a search with
/// conditions on them stops after 61 years, unless the conditions name a year.
const FIELD_HORIZON_DAYS: i64 = 22_280;
const EXAMPLE: &str = r#"{"month": 1, "day": 1, "hour": 9}"#;

/// Conditions such as `{"month": 1, "day": 1, "hour": 9}` on a calendar. An empty list allows anything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recurrence {
    calendar: Calendar,
    years: Vec<i32>,
    /// Each month's number, and whether its name was a leap month's.
    months: Vec<(u8, bool)>,
    leap_month: Vec<bool>,
    days: Vec<DayRule>,
    weekdays: Vec<u8>,
    /// The calendar's own fields, each with the values allowed.
    fields: Vec<(String, Vec<Value>)>,
    hours: Vec<u32>,
    minutes: Vec<u32>,
    seconds: Vec<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum DayRule {
    Number(u8),
    /// Counts from the end of the month, whose last day is 1.
    FromEnd(u8),
}

impl Recurrence {
    /// Reads an object of conditions. Each names a field of the calendar's dates, or `hour`, `minute` or
    /// `second`, and gives a value or a list of values. Times default to zero.
    pub fn parse(calendar: Calendar, conditions: &Value) -> Result<Self> {
        let object = conditions
            .as_object()
            .ok_or_else(|| invalid!("conditions must be an object such as {EXAMPLE}"))?;
        let mut rule = Self { calendar, ..Self::default() };
        let blank = rule.clone();
        for (name, value) in object.iter().filter(|(_, value)| !value.is_null()) {
            let name = field_name(name, value)?;
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            if values.is_empty() {
                return Err(invalid!("`{name}` is an empty list; give a value or leave it out"));
            }
            rule.add(name, values)?;
        }
        if rule == blank {
            return Err(invalid!("there are no conditions; give some, such as {EXAMPLE}"));
        }
        if rule.hours.is_empty()
            && (Self { minutes: Vec::new(), seconds: Vec::new(), ..rule.clone() }) == blank
        {
            // A minute alone means that minute of every hour.
            rule.hours = (0..24).collect();
        }
        for part in [&mut rule.hours, &mut rule.minutes, &mut rule.seconds] {
            part.extend(part.is_empty().then_some(0));
            part.sort_unstable();
            part.dedup();
        }
        Ok(rule)
    }

    fn add(&mut self, name: String, values: &[Value]) -> Result<()> {
        let calendar = self.calendar;
        let clock = |max| each(values, |value| Ok(integer(&name, value, 0, max)?.unsigned_abs()));
        match name.as_str() {
            "year" => self.years = each(values, |value| integer(&name, value, -99_999, 99_999))?,
            "month" => self.months = each(values, |value| month_number(calendar, value))?,
            "leap_month" => self.leap_month = each(values, |value| boolean(&name, value))?,
            "day" => self.days = each(values, |value| day_rule(calendar, value))?,
            "weekday" => {
                self.weekdays =
                    each(values, |value| Ok(integer(&name, &numbered(&name, value), 1, 7)? as u8))?;
            }
            "hour" => self.hours = clock(23)?,
            "minute" => self.minutes = clock(59)?,
            "second" => self.seconds = clock(59)?,
            _ => {
                let known = Fields::sample(calendar);
                if !known.0.contains_key(&name) {
                    return Err(unknown_field(calendar, &name, &known));
                }
                let values = values.iter().map(|value| numbered(&name, value)).collect();
                self.fields.push((name, values));
            }
        }
        Ok(())
    }

    /// The first occurrence strictly after `after`, in the local time of `zone`.
    ///
    /// A time that a clock change skips or repeats occurs once, as [`Zone::instant`] places it. Conditions
    /// not met within 400 years (61 for a calendar's own fields), or before its range ends, give [`Error::Never`].
    pub fn next_after(&self, after: DateTime<Utc>, zone: Zone) -> Result<DateTime<Utc>> {
        // The exact search comes first, so that a date which no year has is an error.
        let exact = self.search(after, zone, false)?;
        if self.is_anniversary() { self.search(after, zone, true) } else { Ok(exact) }
    }

    /// Whether the conditions name days of months and nothing else about the date. In a year whose month is too
    /// short for such a day, it occurs on the month's last day.
    pub fn is_anniversary(&self) -> bool {
        let has_other = !self.years.is_empty() || !self.weekdays.is_empty() || !self.fields.is_empty();
        !self.months.is_empty()
            && !self.days.is_empty()
            && !has_other
            && self.calendar != Calendar::Sexagenary
    }

    fn search(&self, after: DateTime<Utc>, zone: Zone, or_last_day: bool) -> Result<DateTime<Utc>> {
        let today = Moment::at(after, zone)?.day();
        let (first, last) = self.calendar.definition().range;
        if today > last {
            return Err(Error::out_of_range(today, self.calendar));
        }
        let is_cyclic = !self.fields.is_empty() && self.years.is_empty();
        let horizon = if is_cyclic { FIELD_HORIZON_DAYS } else { HORIZON_DAYS };
        // A clock change can push yesterday's time into today.
        let (first, last) = (first.max(today + -1), last.min(first.max(today) + horizon));
        let days = first.through(last).filter_map(|day| self.calendar.locate(day));
        let mut due = days.filter(|located| self.is_due(located, or_last_day));
        due.find_map(|located| self.first_time_on(located.day, after, zone)).ok_or_else(|| Error::Never {
            calendar: self.calendar,
            from: first.max(today).to_string(),
            until: last.to_string(),
        })
    }

    /// The day's earliest matching instant after `after`. A skipped 02:30 comes after that day's 03:00.
    fn first_time_on(&self, day: Day, after: DateTime<Utc>, zone: Zone) -> Option<DateTime<Utc>> {
        let date = day.naive();
        let minutes =
            self.hours.iter().flat_map(|&hour| self.minutes.iter().map(move |&minute| (hour, minute)));
        let first_in = |(hour, minute)| {
            let start = zone.instant(date.and_time(NaiveTime::from_hms_opt(hour, minute, 0)?));
            let mut instants =
                self.seconds.iter().map(|&second| start + chrono::TimeDelta::seconds(second.into()));
            instants.find(|&instant| instant > after)
        };
        minutes.filter_map(first_in).min()
    }

    fn is_due(&self, located: &LocatedDay, or_last_day: bool) -> bool {
        let stands_in = |rule| {
            or_last_day
                && located.neighbour(1).is_none()
                && matches!(rule, DayRule::Number(wanted) if wanted > located.label.day)
        };
        allows(&self.weekdays, |&weekday| weekday == located.day.weekday())
            && self.is_due_month(located)
            && allows(&self.days, |&rule| self.is_due_day(located, rule) || stands_in(rule))
            && allows(&self.years, |&year| year == located.label.year || year == located.written_year())
            && (self.fields.is_empty() || self.has_fields(&Fields::of(located)))
    }

    fn has_fields(&self, fields: &Fields) -> bool {
        self.fields.iter().all(|(name, values)| values.iter().any(|value| fields.matches(name, value)))
    }

    /// A month that is named means the regular one, unless `leap_month` says otherwise.
    fn is_due_month(&self, located: &LocatedDay) -> bool {
        let label = located.label;
        allows(&self.leap_month, |&leap| leap == label.leap_month)
            && allows(&self.months, |&(number, leap)| {
                number == label.month && (leap == label.leap_month || !self.leap_month.is_empty())
            })
    }

    /// A doubled day number matches the first of its two days. A skipped number matches the day before, or
    /// else the month's first day. A condition on `leap_day` chooses between the two days itself.
    fn is_due_day(&self, located: &LocatedDay, rule: DayRule) -> bool {
        let (wanted, number) = match rule {
            DayRule::FromEnd(count) => return located.month().end() - located.day == i64::from(count),
            DayRule::Number(wanted) => (wanted, located.label.day),
        };
        if !matches!(self.calendar, Calendar::Tibetan | Calendar::Mongolian | Calendar::Saka) {
            return wanted == number;
        }
        let before = located.neighbour(-1);
        if wanted == number {
            return before != Some(number) || self.fields.iter().any(|(name, _)| name == "leap_day");
        }
        (number < wanted && wanted < located.neighbour(1).unwrap_or(31))
            || (before.is_none() && wanted < number)
    }
}

fn day_rule(calendar: Calendar, value: &Value) -> Result<DayRule> {
    let longest = i32::from(calendar.day_numbers().1);
    match integer("day", value, -longest, -1) {
        Ok(back) if calendar != Calendar::Sexagenary => Ok(DayRule::FromEnd(back.unsigned_abs() as u8)),
        _ => day_number(calendar, value).map(DayRule::Number),
    }
}

fn each<T>(values: &[Value], read: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    values.iter().map(read).collect()
}

fn allows<T>(listed: &[T], test: impl Fn(&T) -> bool) -> bool {
    listed.is_empty() || listed.iter().any(test)
}
