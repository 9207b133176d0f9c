//! Working out dates and times from the user's own words, in English, German, Spanish and Chinese.
//!
//! A schedule comes out in the English that a timer's `at` takes, so zones and repetition are left to the timer.

mod scan;
#[cfg(test)]
mod tests;
mod tokens;

use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

use self::tokens::Token::{Number, Word};

const DAY_SECONDS: i64 = 86_400;
/// The hour of a reminder for which only the day is given.
const USUAL_HOUR: u32 = 9;

/// What a text says about time.
#[derive(Debug, Clone, Default)]
pub(crate) struct When {
    days: Vec<Day>,
    weekdays: Vec<Weekday>,
    /// How many weeks, months or years on from the present one, as in "next week".
    shift: Option<(i64, &'static str)>,
    clock: Option<(u32, u32)>,
    /// `am`, `pm`, or a part of the day such as `evening`.
    part: Option<&'static str>,
    offset: Option<Offset>,
    /// A count and a unit.
    every: Option<(u32, &'static str)>,
    /// A year that stands apart from the date, as in "Christmas in 2041".
    year: Option<i32>,
    /// Whether a date without a year is the last of its kind, as after "since".
    is_past: bool,
    is_for_waking: bool,
    is_unclear: bool,
}

#[derive(Debug, Clone, Copy)]
enum Day {
    FromToday(i64),
    Date { year: Option<i32>, month: u32, day: u32 },
    OfMonth(u32),
}

#[derive(Debug, Clone, Copy, Default)]
struct Offset {
    months: i64,
    seconds: i64,
    /// Whether a word such as "in" or "before" goes with it.
    is_marked: bool,
}

impl When {
    pub fn read(text: &str) -> Self {
        scan::scan(&tokens::tokens(text))
    }

    /// What the model quoted, if the text really says that. A quotation that stops short of its minutes gets them.
    /// With `follows`, one without a day gets the day that was named before it, as in "tomorrow at 9 and at 3".
    pub fn quoted(quoted: &str, text: &str, follows: bool) -> Option<Self> {
        let (part, whole) = (tokens::tokens(quoted), tokens::tokens(text));
        let start = whole.windows(part.len().max(1)).position(|run| run == part)?;
        let more = match whole[start + part.len()..] {
            [Number(_), Word("minute"), ..] | [Word("less"), _, ..] => 2,
            [Word("half" | "quarter"), ..] => 1,
            _ => 0,
        };
        let mut when = scan::scan(&whole[start..start + part.len() + more]);
        if follows && !when.has_day() && when.offset.is_none() && when.every.is_none() {
            let before = scan::scan(&whole[..start]);
            (when.days, when.weekdays, when.shift, when.every) =
                (before.days, before.weekdays, before.shift, before.every);
            when.is_unclear |= before.is_unclear || when.days.len() + when.weekdays.len() > 1;
        }
        Some(when)
    }

    fn has_day(&self) -> bool {
        !self.days.is_empty() || !self.weekdays.is_empty() || self.shift.is_some()
    }

    /// Takes what is missing from the whole message, unless it belongs to the reminder's subject, as the day does
    /// in "remind me at 5 to book a table for Friday".
    pub fn complete(&mut self, whole: Self, subject: &Self) {
        let is_empty =
            !self.has_day() && self.clock.is_none() && self.offset.is_none() && self.every.is_none();
        if self.offset.is_some_and(|offset| offset.seconds > 0 && offset.seconds % DAY_SECONDS != 0) {
            return;
        }
        if !self.has_day()
            && self.offset.is_none_or(|offset| offset.seconds < 0)
            && (is_empty || !subject.has_day())
        {
            (self.days, self.weekdays, self.shift) = (whole.days, whole.weekdays, whole.shift);
            self.is_unclear |= whole.is_unclear;
        } else if self.every.is_some() && whole.weekdays.len() > self.weekdays.len() && !subject.has_day() {
            // The model may quote only the first of several weekdays.
            self.weekdays = whole.weekdays;
        }
        self.clock = self.clock.or(whole.clock.filter(|_| is_empty || subject.clock.is_none()));
        self.part = self.part.or(whole.part.filter(|_| subject.part.is_none()));
        self.every = self.every.or(whole.every.filter(|_| subject.every.is_none()));
        self.offset = self
            .offset
            .or(whole.offset.filter(|offset| is_empty || (offset.is_marked && subject.offset.is_none())));
        self.is_for_waking |= whole.is_for_waking;
    }

    /// The days that are named, in order. One without a year is the next of its kind. `None` if one doesn't exist
    /// or is unclear.
    pub fn dates(&self, today: NaiveDate) -> Option<Vec<NaiveDate>> {
        if self.is_unclear {
            return None;
        }
        let is_dated = self.days.iter().any(|day| !matches!(day, Day::FromToday(_)));
        let ahead = |weekday: &Weekday| match self.shift {
            Some((weeks, "week")) => {
                7 * weeks + i64::from(weekday.num_days_from_monday())
                    - i64::from(today.weekday().num_days_from_monday())
            }
            Some((-1, "weekday")) => -i64::from(today.weekday().pred().days_since(*weekday)) - 1,
            _ => i64::from(weekday.days_since(today.weekday().succ())) + 1,
        };
        if let Some(days) = self.weekdays.iter().map(ahead).min().filter(|_| !is_dated) {
            return Some(vec![today.checked_add_signed(TimeDelta::days(days))?]);
        }
        let shift = |unit: &str| self.shift.filter(|(_, own)| *own == unit).map(|(count, _)| count);
        // In "from 3 March to 9 May 2031", the year is that of both.
        let any_year =
            self.days.iter().find_map(|day| if let Day::Date { year, .. } = day { *year } else { None });
        let any_year = any_year.or(self.year).or(shift("year").map(|years| today.year() + years as i32));
        let mut dates: Vec<NaiveDate> = Vec::new();
        for day in &self.days {
            let from = dates.last().copied().unwrap_or(today);
            dates.push(match *day {
                Day::FromToday(days) => today.checked_add_signed(TimeDelta::days(days))?,
                Day::Date { year, month, day } => match year.or(any_year.filter(|_| dates.is_empty())) {
                    Some(year) => NaiveDate::from_ymd_opt(year, month, day)?,
                    None if self.is_past && dates.is_empty() => (0..=8)
                        .filter_map(|years| NaiveDate::from_ymd_opt(today.year() - years, month, day))
                        .find(|date| *date <= today)?,
                    None => (0..=8)
                        .filter_map(|years| NaiveDate::from_ymd_opt(from.year() + years, month, day))
                        .find(|date| *date >= from)?,
                },
                Day::OfMonth(day) => {
                    let months = shift("month").unwrap_or(i64::from(day < from.day()));
                    let month = add_months(from.with_day(1)?, months)?;
                    month.with_day(day.min(month.num_days_in_month().into()))?
                }
            });
        }
        match self.shift.filter(|_| dates.is_empty() && self.offset.is_none()) {
            Some((weeks, "week")) => dates.push(today.checked_add_signed(TimeDelta::weeks(weeks))?),
            Some((months, "month")) => dates.push(add_months(today, months)?),
            _ => {}
        }
        Some(dates)
    }

    /// The date moved by an offset of whole days or months, if there is one.
    pub fn moved(&self, date: NaiveDate) -> Option<NaiveDate> {
        // In "was für ein Tag" and "哪一天", the one day is no offset.
        let is_meant = |offset: &Offset| offset.is_marked || offset.seconds != DAY_SECONDS;
        let offset = self.offset.filter(|offset| offset.seconds % DAY_SECONDS == 0).filter(is_meant)?;
        add_months(date, offset.months)?.checked_add_signed(TimeDelta::try_seconds(offset.seconds)?)
    }

    /// The hour, which may be 24, and the minute. Without another sign, an hour up to 5 is in the afternoon.
    fn time(&self) -> Option<(u32, u32)> {
        let usual = |part: &str| match part {
            "noon" => 12,
            "afternoon" | "pm" => 15,
            "evening" => 19,
            "night" => 21,
            _ => USUAL_HOUR,
        };
        let Some((hour, minute)) = self.clock else { return self.part.map(|part| (usual(part), 0)) };
        let hour = match (self.part, hour) {
            (Some("am"), 12) => 0,
            (Some("evening" | "night"), 12) => 24,
            (Some("pm" | "afternoon" | "evening"), 1..=11)
            | (Some("night"), 6..=11)
            | (Some("noon"), 1..=3) => hour + 12,
            (None, 1..=5) if !self.is_for_waking => hour + 12,
            _ => hour,
        };
        Some((hour, minute))
    }

    /// The words for a timer's `at`, or `None` if no time is given or it is unclear.
    pub fn schedule(&self, now: NaiveDateTime) -> Option<String> {
        let (today, time) = (now.date(), self.time());
        if time.is_some_and(|(hour, minute)| hour > 24 || minute > 59) {
            return None;
        }
        let date = self.dates(today)?.last().copied();
        if let Some(every) = self.every {
            return Some(self.repeating(every, date.unwrap_or(today)));
        }
        let offset = self.offset.filter(|offset| offset.is_marked || (date.is_none() && time.is_none()));
        let Offset { months, seconds, .. } = offset.unwrap_or_default();
        if date.is_none()
            && self.clock.is_none()
            && months == 0
            && seconds > 0
            && (time.is_none() || seconds < DAY_SECONDS)
        {
            return Some(match (seconds % 3600, seconds % 60) {
                (0, _) if seconds % DAY_SECONDS == 0 => format!("in {} days", seconds / DAY_SECONDS),
                (0, _) => format!("in {} hours", seconds / 3600),
                (_, 0) => format!("in {} minutes", seconds / 60),
                _ => format!("in {seconds} seconds"),
            });
        }
        if date.is_none() && time.is_none() && months <= 0 {
            return None;
        }
        let (hour, minute) = time.unwrap_or((USUAL_HOUR, 0));
        let since_midnight =
            TimeDelta::try_seconds(i64::from(hour * 3600 + minute * 60).checked_add(seconds)?)?;
        let mut due = add_months(date.unwrap_or(today), months)?
            .and_time(NaiveTime::MIN)
            .checked_add_signed(since_midnight)?;
        if due <= now && date.is_none_or(|date| date == today) {
            // At four in the afternoon, "at 8" is this evening.
            let evening = due + TimeDelta::hours(12);
            let may_be_evening = self.part.is_none()
                && !self.is_for_waking
                && self.clock.is_some_and(|(hour, _)| (6..=11).contains(&hour));
            if may_be_evening && evening > now {
                due = evening;
            } else if date.is_none() {
                due = due.checked_add_days(Days::new(1))?;
            }
        }
        // A weekday's name means today only while that time is still to come.
        let is_today = self.shift.is_none()
            && self.days.is_empty()
            && self.weekdays == [today.weekday()]
            && time.is_some();
        let earlier = due.checked_sub_days(Days::new(7)).filter(|earlier| is_today && *earlier > now);
        Some(earlier.unwrap_or(due).format("%Y-%m-%d %H:%M").to_string())
    }

    fn repeating(&self, (count, unit): (u32, &str), date: NaiveDate) -> String {
        let (hour, minute) = self.time().unwrap_or((USUAL_HOUR, 0));
        let at = format!("at {:02}:{minute:02}", hour % 24);
        let name = |weekday: &Weekday| date.week(*weekday).first_day().format("%A").to_string();
        let weekdays = if self.weekdays.is_empty() { vec![date.weekday()] } else { self.weekdays.clone() };
        let weekdays = weekdays.iter().map(name).collect::<Vec<_>>().join(" and ");
        let day = if let Some(Day::OfMonth(day)) = self.days.last() { *day } else { date.day() };
        let ordinal = match day {
            1 | 21 => format!("{day}st"),
            2 | 22 => format!("{day}nd"),
            3 | 23 => format!("{day}rd"),
            31 => "last day".to_owned(),
            _ => format!("{day}th"),
        };
        match (count, unit) {
            (1, "second" | "minute" | "hour") => format!("every {unit}"),
            (_, "second" | "minute" | "hour") => format!("every {count} {unit}s"),
            (1, "day") if self.weekdays.is_empty() => format!("every day {at}"),
            (1, "day" | "week") => format!("every {weekdays} {at}"),
            (2, "week") => format!("every other {weekdays} {at}"),
            (1, "month") => format!("every month on the {ordinal} {at}"),
            (1, "year") => format!("every year on {} {at}", date.format("%-d %B")),
            _ => format!("every {count} {unit}s {at}"),
        }
    }
}

fn add_months(date: NaiveDate, months: i64) -> Option<NaiveDate> {
    let count = Months::new(months.unsigned_abs().try_into().ok()?);
    if months < 0 { date.checked_sub_months(count) } else { date.checked_add_months(count) }
}
