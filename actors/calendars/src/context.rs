//! Parses dates relative to the current time and a time zone.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use crate::{
    Calendar, Moment, Result, Zone,
    day::Day,
    error::invalid,
    period::{self, Search},
    resolve,
    text::{
        self, DatePart,
        components::{Components, TimeOfDay},
    },
};

/// The current time, and the time zone of dates that don't name one.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    now: DateTime<Utc>,
    zone: Zone,
    moves_instants: bool,
}

impl Context {
    /// Dates without a zone are read in `zone`. One that has its own zone or offset keeps it.
    pub fn new(now: DateTime<Utc>, zone: Zone) -> Self {
        Self { now, zone, moves_instants: false }
    }

    /// Sets an explicit zone. Dates without a zone are read in it, and others are converted to it.
    pub fn shown_in(self, zone: Zone) -> Self {
        Self { zone, moves_instants: true, ..self }
    }

    /// The current moment.
    pub fn now(&self) -> Result<Moment> {
        Moment::at(self.now, self.zone)
    }

    /// Reads a date of `calendar` from text or from an object of components.
    /// An object that has a `calendar` field, as every serialised [`Date`](crate::Date) does, is read in that one.
    pub fn read(&self, date: &Value, calendar: Calendar) -> Result<Moment> {
        match date {
            // Models often send an object as a string of JSON.
            Value::String(text) => match serde_json::from_str(text) {
                Ok(object @ Value::Object(_)) => self.read(&object, calendar),
                _ => self.read_text(text, calendar),
            },
            Value::Number(digits) => self.read_text(&digits.to_string(), calendar),
            Value::Object(object) => {
                let calendar =
                    object.get("calendar").and_then(Value::as_str).map_or(Ok(calendar), str::parse)?;
                let (parts, clock) = Components::from_object(calendar, object)?;
                self.moment(resolve::day_of(calendar, &[parts])?, clock)
            }
            _ => Err(invalid!(
                "a date must be text such as \"2026-04-26\", or an object with `year`, `month` and `day`"
            )),
        }
    }

    /// Reads a date of `calendar` as people write it, with or without a time.
    pub fn read_text(&self, text: &str, calendar: Calendar) -> Result<Moment> {
        self.read_plain(text, calendar).or_else(|error| self.read_abbreviated(text, calendar).ok_or(error))
    }

    /// Reads a date that ends in a zone abbreviation. Several zones share a name such as `CST`, so it is
    /// accepted only if this zone uses it at that time.
    fn read_abbreviated(&self, text: &str, calendar: Calendar) -> Option<Moment> {
        let (rest, name) = text.trim_end().rsplit_once(' ')?;
        let first = self.read_plain(rest, calendar).ok().filter(Moment::has_time)?;
        let (zone, shown) = (first.zone(), first.zone().local(first.start()).naive_local());
        // When the clocks are put back, the abbreviation tells the two equal local times apart.
        let later = |minutes| first.start().checked_add_signed(TimeDelta::minutes(minutes));
        let mut alike =
            [0, 30, 60].into_iter().filter_map(later).filter(|it| zone.local(*it).naive_local() == shown);
        Moment::at(alike.find(|it| zone.abbreviation(*it).eq_ignore_ascii_case(name))?, zone).ok()
    }

    fn read_plain(&self, text: &str, calendar: Calendar) -> Result<Moment> {
        let (written, clock) = text::read(calendar, text)?;
        let day = match written {
            DatePart::Now => return self.now(),
            DatePart::Relative(days) => {
                Moment::at(self.now, clock.zone.or(clock.offset).unwrap_or(self.zone))?.day() + days
            }
            DatePart::Readings(readings) => resolve::day_of(calendar, &readings)?,
        };
        self.moment(day, clock)
    }

    /// The instant of a Gregorian text, or the first instant of its day, week, month or year.
    /// Without a year, as in `Friday` or `1 December`, it is the latest such day up to today.
    pub fn start_of(&self, text: &str) -> Result<DateTime<Utc>> {
        Ok(self.period(text, Search::BackFrom)?.0.start())
    }

    /// Like [`Context::start_of`], but the last nanosecond. A range is `start_of(from)..=end_of(to)`.
    pub fn end_of(&self, text: &str) -> Result<DateTime<Utc>> {
        Ok(self.period(text, Search::BackFrom)?.1.end())
    }

    /// Like [`Context::end_of`], but a date without a year is never before `start`.
    pub fn end_after(&self, start: DateTime<Utc>, text: &str) -> Result<DateTime<Utc>> {
        let end = self.end_of(text)?;
        if end >= start {
            return Ok(end);
        }
        let first = Moment::at(start, self.zone)?.day();
        Ok(self.period(text, |_| Search::ForwardFrom(first))?.1.end())
    }

    /// Like [`Context::start_of`], but a date without a year means its next occurrence in the future.
    pub fn coming(&self, text: &str) -> Result<DateTime<Utc>> {
        let start = self.period(text, Search::ForwardFrom)?.0.start();
        if start > self.now {
            return Ok(start);
        }
        Ok(self.period(text, |today| Search::ForwardFrom(today + 1))?.0.start())
    }

    /// The first and last moment of a Gregorian text. `search` is called with today's day.
    fn period(&self, text: &str, search: impl Fn(Day) -> Search) -> Result<(Moment, Moment)> {
        let error = match self.read_text(text, Calendar::Gregorian) {
            Ok(moment) => return Ok((moment, moment)),
            Err(error) => error,
        };
        let (written, clock) = text::split(Calendar::Gregorian, text)?;
        let today = Moment::at(self.now, clock.zone.or(clock.offset).unwrap_or(self.zone))?.day();
        let (first, last) = period::days(&written, today, search(today)).ok_or(error)?;
        Ok((self.moment(first, clock)?, self.moment(last, clock)?))
    }

    fn moment(&self, day: Day, clock: TimeOfDay) -> Result<Moment> {
        let own_zone = clock.zone.or(clock.offset).unwrap_or(self.zone);
        let Some(time) = clock.time else { return Moment::on(day, own_zone) };
        let instant = clock.offset.unwrap_or(own_zone).instant(day.naive().and_time(time));
        Moment::at(instant, if self.moves_instants { self.zone } else { own_zone })
    }
}

#[test]
fn the_short_name_of_the_zone_is_read_where_it_is_the_right_one() {
    let context = Context::new(DateTime::UNIX_EPOCH, "America/Chicago".parse().unwrap());
    let read = |text| context.read_text(text, Calendar::Gregorian).ok().map(|it| it.start().to_rfc3339());
    assert_eq!(read("1 November 2026 01:30:00 CDT").as_deref(), Some("2026-11-01T06:30:00+00:00"));
    assert_eq!(read("1 November 2026 01:30:00 CST").as_deref(), Some("2026-11-01T07:30:00+00:00"));
    assert_eq!(read("1 July 2026 01:30:00 CST"), None);
}
