//! Parses time zones by name or offset, and converts between local times and instants.

use std::{fmt, ops::Range, str::FromStr};

use chrono::{
    DateTime, Datelike, FixedOffset, MappedLocalTime, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset,
    TimeDelta, TimeZone, Utc,
};
use jiff::tz::AmbiguousOffset;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    error::{check_length, invalid},
    fold::key,
    zone_data::{self, MACHINE, names},
};

/// A time zone. It parses from an IANA name in any case, the city of one, or an offset such as `+05:30`
/// or `UTC-3`, and serialises as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Zone(Rule);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Rule {
    Named(&'static str),
    Fixed(FixedOffset),
}

/// A zone with its offset at some instant, as chrono's times hold it.
#[derive(Debug, Clone, Copy)]
pub struct ZoneOffset(Zone, FixedOffset);

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Zone = Zone(Rule::Named("UTC"));

    /// The machine's zone. The variable `TZ` is read as POSIX has it, so `UTC-8` is eight hours east.
    pub fn of_machine() -> Self {
        let rules = jiff::tz::TimeZone::try_system().unwrap_or(jiff::tz::TimeZone::UTC);
        // The system may lack the data of the zone that `TZ` names.
        let variable = std::env::var("TZ").ok();
        let given = [variable.as_deref().map(|name| name.trim_start_matches(':')), rules.iana_name()];
        let name = given.into_iter().flatten().find_map(|given| names().find(|name| *name == given));
        let now = jiff::Timestamp::now();
        Self(match name {
            Some(name) => Rule::Named(name),
            None if rules.following(now).next().is_none() => Rule::Fixed(fixed(rules.to_offset(now))),
            None => Rule::Named(MACHINE),
        })
    }

    /// The local time at `instant`.
    pub fn local(self, instant: DateTime<Utc>) -> DateTime<FixedOffset> {
        instant.with_timezone(&self).fixed_offset()
    }

    /// The instant of the local time `local`. A repeated time means its first occurrence. A time that a clock
    /// change skips is moved forwards by the length of the change.
    pub fn instant(self, local: NaiveDateTime) -> DateTime<Utc> {
        let offset = self.offset_from_local_datetime(&local).earliest().unwrap_or_else(|| {
            self.offset_from_utc_datetime(&local.checked_sub_signed(TimeDelta::days(1)).unwrap_or(local))
        });
        local.checked_sub_offset(offset.fix()).unwrap_or(local).and_utc()
    }

    /// The local day that holds `instant`.
    pub fn day_of(self, instant: DateTime<Utc>) -> Range<DateTime<Utc>> {
        let day = self.local(instant).date_naive();
        self.start_of(day)..self.start_of(day.succ_opt().unwrap_or(day))
    }

    /// The local month that holds `instant`.
    pub fn month_of(self, instant: DateTime<Utc>) -> Range<DateTime<Utc>> {
        let day = self.local(instant).date_naive();
        let first = day.with_day(1).unwrap_or(day);
        self.start_of(first)..self.start_of(first.checked_add_months(Months::new(1)).unwrap_or(day))
    }

    /// The first instant of a local day.
    pub fn start_of(self, day: NaiveDate) -> DateTime<Utc> {
        self.instant(day.and_time(NaiveTime::MIN))
    }

    /// The short name in use at `instant`, such as `CEST`.
    pub(crate) fn abbreviation(self, instant: DateTime<Utc>) -> String {
        match self.0 {
            Rule::Named(name) => {
                let rules = zone_data::rules(name);
                rules.to_offset_info(timestamp(&instant.naive_utc())).abbreviation().to_owned()
            }
            Rule::Fixed(offset) => offset.to_string(),
        }
    }

    pub(crate) fn is_fixed(self) -> bool {
        matches!(self.0, Rule::Fixed(_)) || self == Self::UTC
    }
}

impl TimeZone for Zone {
    type Offset = ZoneOffset;

    fn from_offset(offset: &ZoneOffset) -> Self {
        offset.0
    }

    fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<ZoneOffset> {
        self.offset_from_local_datetime(&local.and_time(NaiveTime::MIN))
    }

    fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<ZoneOffset> {
        let name = match self.0 {
            Rule::Named(name) => name,
            Rule::Fixed(offset) => return MappedLocalTime::Single(ZoneOffset(*self, offset)),
        };
        let local = jiff::tz::Offset::UTC.to_datetime(timestamp(local));
        let with = |offset| ZoneOffset(*self, fixed(offset));
        match zone_data::rules(name).to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => MappedLocalTime::Single(with(offset)),
            AmbiguousOffset::Fold { before, after } => MappedLocalTime::Ambiguous(with(before), with(after)),
            AmbiguousOffset::Gap { .. } => MappedLocalTime::None,
        }
    }

    fn offset_from_utc_date(&self, utc: &NaiveDate) -> ZoneOffset {
        self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
    }

    fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> ZoneOffset {
        let offset = match self.0 {
            Rule::Named(name) => fixed(zone_data::rules(name).to_offset(timestamp(utc))),
            Rule::Fixed(offset) => offset,
        };
        ZoneOffset(*self, offset)
    }
}

impl Offset for ZoneOffset {
    fn fix(&self) -> FixedOffset {
        self.1
    }
}

/// Converts a time for jiff, clamped to jiff's range.
fn timestamp(utc: &NaiveDateTime) -> jiff::Timestamp {
    let seconds = utc.and_utc().timestamp();
    let nearest = if seconds < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    jiff::Timestamp::from_second(seconds).unwrap_or(nearest)
}

fn fixed(offset: jiff::tz::Offset) -> FixedOffset {
    FixedOffset::east_opt(offset.seconds()).unwrap_or(Utc.fix())
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check_length("the time zone", text)?;
        let name = text.trim().replace(' ', "_");
        if name.eq_ignore_ascii_case("z") {
            return Ok(Self::UTC);
        }
        if let Some(offset) = offset(&name.to_ascii_uppercase().replace('_', "")) {
            return Ok(Self(Rule::Fixed(offset)));
        }
        let find = |part: fn(&'static str) -> &'static str| {
            names().find(|&zone| part(zone).eq_ignore_ascii_case(&name)).map(Rule::Named)
        };
        find(|whole| whole).or_else(|| find(city)).map(Self).ok_or_else(|| unknown(text))
    }
}

/// The city of a name like `Asia/Tokyo`. A name without a city, such as `Brazil/East`, is returned whole.
fn city(name: &'static str) -> &'static str {
    let legacy = ["Etc/", "US/", "Canada/", "Brazil/", "Chile/", "Mexico/"];
    let bare = name.rsplit('/').next().unwrap_or(name);
    let is_region =
        ["North", "South", "West"].contains(&bare) || legacy.iter().any(|area| name.starts_with(area));
    if is_region { name } else { bare }
}

fn offset(text: &str) -> Option<FixedOffset> {
    let signed = text.strip_prefix("UTC").or_else(|| text.strip_prefix("GMT")).unwrap_or(text);
    let size = signed
        .strip_prefix(['+', '-'])
        .filter(|size| size.bytes().all(|b| b.is_ascii_digit() || b == b':'))?;
    let parts: Vec<i32> = match size.split_at_checked(2) {
        Some((hours, minutes)) if size.len() == 4 && !size.contains(':') => {
            vec![hours.parse().ok()?, minutes.parse().ok()?]
        }
        _ => size.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?,
    };
    if parts.len() > 3 || parts.iter().any(|&part| part >= 60) {
        return None;
    }
    let seconds: i32 = parts.iter().zip([3600, 60, 1]).map(|(part, worth)| part * worth).sum();
    FixedOffset::east_opt(if signed.starts_with('-') { -seconds } else { seconds })
}

/// Suggests the zone whose city shares the most pairs of letters with what was written.
fn unknown(text: &str) -> Error {
    let wanted = key(text.rsplit('/').next().unwrap_or(text));
    let suggestion = match wanted.as_str() {
        "beijing" | "peking" | "china" => Some("Asia/Shanghai"),
        "india" | "delhi" | "newdelhi" | "mumbai" => Some("Asia/Kolkata"),
        "pst" | "pdt" | "pt" | "sanfrancisco" => Some("America/Los_Angeles"),
        "edt" | "et" => Some("America/New_York"),
        "jst" => Some("Asia/Tokyo"),
        "cest" => Some("Europe/Berlin"),
        _ if wanted.len() < 4 || !wanted.starts_with(char::is_alphabetic) => None,
        _ => {
            let likeness = |name: &'static str| {
                let city = key(city(name));
                let shared = wanted
                    .as_bytes()
                    .windows(2)
                    .filter(|&pair| city.as_bytes().windows(2).any(|p| p == pair));
                100 * shared.count() / city.len().max(wanted.len())
            };
            let scored = names().map(|name| (likeness(name), name));
            scored.max_by_key(|&(score, _)| score).filter(|&(score, _)| score >= 40).map(|(_, name)| name)
        }
    };
    let suggestion = suggestion.map(|name| format!(" (did you mean {name}?)")).unwrap_or_default();
    invalid!(
        "unknown time zone {text:?}{suggestion}; use an IANA name such as Europe/Paris, or an offset such as +05:30"
    )
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.to_string()
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Rule::Named(name) => f.write_str(name),
            Rule::Fixed(offset) => offset.fmt(f),
        }
    }
}
