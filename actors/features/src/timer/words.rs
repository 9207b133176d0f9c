//! The words of a time as people say it: its time of day, and lengths of time.

use std::time::Duration;

use chrono::{Days, Months, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

/// Each is replaced in turn, as whole words.
const SYNONYMS: &[(&str, &str)] = &[
    ("half an hour", "30 minutes"),
    ("a half hour", "30 minutes"),
    ("half hour", "30 minutes"),
    ("a quarter of an hour", "15 minutes"),
    ("quarter of an hour", "15 minutes"),
    ("every quarter", "every 3 months"),
    ("hour and a half", "hour 30 minutes"),
    ("hours and a half", "hours 30 minutes"),
    ("and a half hours", "hours 30 minutes"),
    ("a quarter", "quarter"),
    ("a couple of", "2"),
    ("each", "every"),
    ("once a", "every"),
    ("once an", "every"),
    ("hourly", "every hour"),
    ("daily", "every day"),
    ("everyday", "every day"),
    ("nightly", "every night"),
    ("weekly", "every week"),
    ("monthly", "every month"),
    ("quarterly", "every 3 months"),
    ("yearly", "every year"),
    ("annually", "every year"),
    ("monday to friday", "weekdays"),
    ("in the morning", "morning"),
    ("in the afternoon", "afternoon"),
    ("in the evening", "evening"),
    ("at night", "night"),
    ("this morning", "today morning"),
    ("this afternoon", "today afternoon"),
    ("this evening", "today evening"),
    ("tonight", "today night"),
    ("12 noon", "noon"),
    ("noon", "12 pm"),
    ("midday", "12 pm"),
    ("midnight", "12 am"),
    ("a", "1"),
    ("an", "1"),
];
const NUMBERS: [&str; 19] = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
/// The parts of a day, each with the hour that it means by itself.
const DAY_PARTS: [(&str, u32); 4] = [("morning", 9), ("afternoon", 15), ("evening", 18), ("night", 21)];
const FILLERS: [&str; 5] = ["at", "on", "the", "of", "and"];

/// A text, split at its time of day.
pub(super) struct Words {
    before: Vec<String>,
    after: Vec<String>,
    pub time: Option<NaiveTime>,
    /// Whether the time is an hour alone, as in `at 9`, which could also be in the afternoon.
    pub is_bare_hour: bool,
}

/// A time of day as it was written, and the number of its words.
struct Written {
    words: usize,
    hour: u32,
    minutes: i64,
    is_pm: Option<bool>,
    has_minutes: bool,
}

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = normalised(text);
        let part =
            DAY_PARTS.iter().find_map(|&(name, hour)| Some((words.iter().position(|it| it == name)?, hour)));
        if let Some((at, _)) = part {
            words.remove(at);
        }
        let all: Vec<&str> = words.iter().map(String::as_str).collect();
        let is_hour = |at| at == 0 && part.is_some_and(|(at, _)| at == 1);
        let found = (0..all.len()).find_map(|at| {
            let written = Written::read(&all[at..], is_hour(at))?;
            let is_bare = !written.has_minutes && written.is_pm.is_none() && part.is_none();
            Some((at..at + written.words, written.time(part.map(|(_, hour)| hour))?, is_bare))
        });
        let usual =
            || part.and_then(|(at, hour)| Some((at..at, NaiveTime::from_hms_opt(hour, 0, 0)?, false)));
        let Some((place, time, is_bare_hour)) = found.or_else(usual) else {
            return Self { before: words, after: Vec::new(), time: None, is_bare_hour: false };
        };
        let mut after = words.split_off(place.end);
        words.truncate(place.start);
        // A night's small hours are on the next day.
        let is_night = part.is_some_and(|(_, hour)| hour > 18) && time - NaiveTime::MIN < TimeDelta::hours(6);
        for words in [&mut words, &mut after] {
            words.retain(|word| word != "today" || !(is_night || time == NaiveTime::MIN));
            for word in words.iter_mut().filter(|_| is_night) {
                if let Ok(day) = word.parse::<Weekday>() {
                    *word = day.succ().to_string().to_lowercase();
                } else if word == "tomorrow" {
                    "day after tomorrow".clone_into(word);
                }
            }
        }
        Self { before: words, after, time: Some(time), is_bare_hour }
    }

    /// The words that say which day is meant.
    pub fn date(&self) -> Vec<&str> {
        meaningful(&self.before).chain(meaningful(&self.after)).collect()
    }

    /// The text with this time, in a form that the calendars read.
    pub fn with_time(&self, time: Option<NaiveTime>) -> String {
        let time = time.map(|time| time.format("%H:%M").to_string());
        let words = meaningful(&self.before).chain(time.as_deref()).chain(meaningful(&self.after));
        words.collect::<Vec<_>>().join(" ")
    }
}

fn meaningful(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().map(String::as_str).filter(|word| !FILLERS.contains(word))
}

fn normalised(text: &str) -> Vec<String> {
    // `1M` is a month and `1m` a minute, which lower case would lose.
    let spelt = text.split_whitespace().map(|word| match word.strip_suffix('M') {
        Some(count) if count.parse::<u32>().is_ok() => format!("{count} months"),
        _ => word.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm"),
    });
    let text = format!(" {} ", spelt.collect::<Vec<_>>().join(" ").trim_end_matches('.').replace(',', " "));
    let text =
        SYNONYMS.iter().fold(text, |text, (from, to)| text.replace(&format!(" {from} "), &format!(" {to} ")));
    let text = TENS.iter().fold(text, |text, tens| {
        let join = |text: String, ones: &&str| {
            text.replace(&format!(" {tens} {ones} "), &format!(" {tens}-{ones} "))
        };
        NUMBERS[..9].iter().fold(text, join)
    });
    let mut words = Vec::new();
    for word in text.split_whitespace() {
        let suffix = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '.');
        let is_day = |day: &&str| day.ends_with("day") && day.parse::<Weekday>().is_ok();
        let singular =
            word.strip_suffix('s').filter(|day| is_day(day) || ["weekday", "weekend"].contains(day));
        if let Some(number) = number(word) {
            words.push(number.to_string());
        } else if let Some(day) = singular {
            words.extend(["every", day].map(str::to_owned));
        } else if ["am", "pm"].contains(&suffix) && suffix != word {
            words.extend([word.trim_end_matches(suffix), suffix].map(str::to_owned));
        } else {
            words.push(word.to_owned());
        }
    }
    words
}

/// Reads a number below a hundred, such as `forty-five`.
fn number(word: &str) -> Option<usize> {
    let small = |word: &str| NUMBERS.iter().position(|name| *name == word).map(|index| index + 1);
    let tens = |word: &str| TENS.iter().position(|name| *name == word).map(|index| (index + 2) * 10);
    match word.split_once('-') {
        Some((first, second)) => Some(tens(first)? + small(second).filter(|&ones| ones < 10)?),
        None => small(word).or(tens(word)),
    }
}

/// Whether a word is a day of the month, such as `15th`.
pub(super) fn is_day_of_month(word: &str) -> bool {
    let ending = word.trim_start_matches(|c: char| c.is_ascii_digit());
    ending != word && ["st", "nd", "rd", "th"].contains(&ending)
}

impl Written {
    /// Reads a time from the start of `all`. A number alone is one only after `at`, or if `is_hour` says so.
    fn read(all: &[&str], is_hour: bool) -> Option<Self> {
        let words = all.strip_prefix(&["at"]).unwrap_or(all);
        let (past, words) = match words {
            ["half", "past", rest @ ..] => (30, rest),
            ["quarter", "past", rest @ ..] => (15, rest),
            ["quarter", "to", rest @ ..] => (-15, rest),
            _ => (0, words),
        };
        let (figures, rest) =
            words.split_first().filter(|(it, _)| it.starts_with(|c: char| c.is_ascii_digit()))?;
        let marker = rest.first().filter(|word| ["am", "pm", "o'clock", "o’clock"].contains(word));
        if !is_hour && words.len() == all.len() && marker.is_none() && !figures.contains(':') {
            return None;
        }
        let (hour, minute) = figures.split_once([':', '.']).unwrap_or((*figures, "00"));
        let minute = minute.parse::<u8>().ok().filter(|&it| it < 60 && minute.len() == 2)?;
        Some(Self {
            words: all.len() - rest.len() + usize::from(marker.is_some()),
            hour: hour.parse().ok()?,
            minutes: i64::from(minute) + past,
            is_pm: marker.filter(|word| word.len() == 2).map(|word| *word == "pm"),
            has_minutes: hour != *figures,
        })
    }

    /// `usual` is the hour of the part of the day, if one was named.
    fn time(&self, usual: Option<u32>) -> Option<NaiveTime> {
        let is_small_hour = |usual: u32| usual > 18 && self.hour % 12 < 6;
        let hour = match (self.hour, self.is_pm.or(usual.map(|usual| usual > 12 && !is_small_hour(usual)))) {
            (hour @ 1..=12, Some(is_pm)) => hour % 12 + 12 * u32::from(is_pm),
            (13.., _) if self.is_pm == Some(false) => return None,
            (hour, _) => hour,
        };
        Some(NaiveTime::from_hms_opt(hour, 0, 0)? + TimeDelta::minutes(self.minutes))
    }
}

/// A length of time. Its months and days are the calendar's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Span {
    pub months: u32,
    pub days: u32,
    pub exact: Duration,
}

impl Span {
    pub const DAY: Self = Self { months: 0, days: 1, exact: Duration::ZERO };

    /// Reads words such as `2 weeks 3 days`, `1.5 hours` or `1h30m`. The span is above zero.
    pub fn read(words: &[&str]) -> Option<Self> {
        let (text, mut span) = (words.join(" "), Self::default());
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (count, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let tail = tail.trim_start();
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            let (count, unit) = (count.parse::<f64>().ok().filter(|&it| it < 1e9)?, Self::unit(unit)?);
            let (months, days) = (count * f64::from(unit.months), count * f64::from(unit.days));
            if months.fract() != 0.0 || months > 12_000.0 || days > 366_000.0 {
                return None;
            }
            span.months = span.months.checked_add(months as u32)?;
            span.days = span.days.checked_add(days as u32)?;
            span.exact += unit.exact.mul_f64(count) + Duration::from_secs_f64(days.fract() * 86_400.0);
            rest = tail.trim_start();
        }
        Some(span).filter(|span| *span != Self::default())
    }

    /// The span of a unit's name.
    pub fn unit(name: &str) -> Option<Self> {
        let (months, days, milliseconds) = match name {
            "ms" | "msec" | "millis" => (0, 0, 1),
            "s" | "sec" | "secs" | "second" | "seconds" => (0, 0, 1000),
            "m" | "min" | "mins" | "minute" | "minutes" => (0, 0, 60_000),
            "h" | "hr" | "hrs" | "hour" | "hours" => (0, 0, 3_600_000),
            "d" | "day" | "days" => (0, 1, 0),
            "w" | "wk" | "wks" | "week" | "weeks" => (0, 7, 0),
            "fortnight" | "fortnights" => (0, 14, 0),
            "month" | "months" => (1, 0, 0),
            "y" | "yr" | "yrs" | "year" | "years" => (12, 0, 0),
            _ => return None,
        };
        Some(Self { months, days, exact: Duration::from_millis(milliseconds) })
    }

    /// The same local time, this span's months and days later, `times` over.
    pub fn step(self, local: NaiveDateTime, times: i64) -> Option<NaiveDateTime> {
        let count = u32::try_from(times.unsigned_abs()).ok()?;
        let months = Months::new(self.months.checked_mul(count)?);
        let days = Days::new(u64::from(self.days) * u64::from(count));
        match times {
            0.. => local.checked_add_months(months)?.checked_add_days(days),
            _ => local.checked_sub_months(months)?.checked_sub_days(days),
        }
    }
}
