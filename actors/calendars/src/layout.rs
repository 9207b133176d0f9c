//! Finds a day among a calendar's months, and the days that bear given numbers.

use std::cell::RefCell;
use std::rc::Rc;

use crate::Calendar;
use crate::day::Day;
use crate::rules::{sexagenary, suriyayart};

/// One month of one year.
#[derive(Debug)]
pub(crate) struct Month {
    pub number: u8,
    pub leap: bool,
    pub start: Day,
    /// The number of each civil day. Some calendars skip or double a number.
    pub days: Vec<u8>,
}

impl Month {
    /// Lays months of `(number, leap, length)` end to end.
    pub fn run(mut start: Day, months: impl IntoIterator<Item = (u8, bool, u8)>) -> Vec<Month> {
        let place = |(number, leap, length): (u8, bool, u8)| {
            let month = Month { number, leap, start, days: (1..=length).collect() };
            start = month.end();
            month
        };
        months.into_iter().map(place).collect()
    }

    /// The first day of the next month.
    pub fn end(&self) -> Day {
        self.start + self.days.len() as i64
    }
}

/// The numbers of a date. The year runs on through changes of era.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Label {
    pub year: i32,
    pub month: u8,
    pub leap_month: bool,
    pub day: u8,
}

/// Where a day lies in a calendar.
pub(crate) struct Place {
    pub calendar: Calendar,
    pub day: Day,
    pub label: Label,
    /// The number of the run of months. It differs from the label's where the year changes in mid-run.
    pub run_year: i32,
    pub months: Rc<[Month]>,
    pub month_index: usize,
}

impl Place {
    pub fn month(&self) -> &Month {
        &self.months[self.month_index]
    }

    /// The number of the day `offset` days away, if it is in the same month.
    pub fn neighbour(&self, offset: i64) -> Option<u8> {
        let month = self.month();
        month.days.get(usize::try_from(self.day + offset - month.start).ok()?).copied()
    }

    /// Whether this is the first of two days with one number.
    pub fn is_leap_day(&self) -> bool {
        self.neighbour(1) == self.neighbour(0)
    }
}

const CACHE_SLOTS: usize = 128;
type Slot = Option<(Calendar, i32, Rc<[Month]>)>;

thread_local! {
    /// Recent years, since searches stay in one year for hundreds of steps and some years take astronomy.
    static CACHE: RefCell<[Slot; CACHE_SLOTS]> = const { RefCell::new([const { None }; CACHE_SLOTS]) };
}

impl Calendar {
    /// The months of a year; none if it lies well outside the calendar's range.
    pub(crate) fn months(self, year: i32) -> Rc<[Month]> {
        let slot = (year.unsigned_abs() as usize + self as usize * 4) % CACHE_SLOTS;
        let cached = CACHE.with_borrow(|cache| match &cache[slot] {
            Some((calendar, of, months)) if *calendar == self && *of == year => Some(months.clone()),
            _ => None,
        });
        cached.unwrap_or_else(|| {
            let months: Rc<[Month]> = self.compute_months(year).into();
            CACHE.with_borrow_mut(|cache| cache[slot] = Some((self, year, months.clone())));
            months
        })
    }

    fn compute_months(self, year: i32) -> Vec<Month> {
        let entry = self.entry();
        let (known_year, known_start, mean_days) = entry.pace;
        let middle = known_start + ((f64::from(year) - f64::from(known_year) + 0.5) * mean_days) as i64;
        if middle + 366 < entry.range.0 || entry.range.1 + 366 < middle {
            return Vec::new();
        }
        (entry.months)(year, middle)
    }

    /// Locates a day, unless it is out of range.
    pub(crate) fn place(self, day: Day) -> Option<Place> {
        if !self.covers(day) {
            return None;
        }
        let (known_year, known_start, mean_days) = self.entry().pace;
        let guess = known_year + ((day - known_start) as f64 / mean_days).floor() as i32;
        [guess, guess - 1, guess + 1].into_iter().find_map(|run_year| {
            let months = self.months(run_year);
            let month_index = months.partition_point(|month| month.start.0 <= day.0).checked_sub(1)?;
            let label = self.label(run_year, &months[month_index], day)?;
            Some(Place { calendar: self, day, label, run_year, months, month_index })
        })
    }

    fn label(self, run_year: i32, month: &Month, day: Day) -> Option<Label> {
        let number = *month.days.get((day - month.start) as usize)?;
        let year = match self {
            Self::Sexagenary => return Some(sexagenary::pillars(run_year, day)),
            Self::ChulaSakarat | Self::Dai => suriyayart::solar_year(day),
            Self::Khmer if month.number == 5 || (month.number == 6 && number < 16) => run_year - 1,
            Self::DehongDai if month.number < 5 => run_year + 1,
            _ => run_year,
        };
        Some(Label { year, month: month.number, leap_month: month.leap, day: number })
    }

    /// Every day in range that bears `label`, earliest first.
    pub(crate) fn find(self, label: Label) -> Vec<Day> {
        if self == Self::Sexagenary {
            return sexagenary::find(label);
        }
        let reach = i32::from(matches!(self, Self::ChulaSakarat | Self::Dai | Self::Khmer | Self::DehongDai));
        let mut found = Vec::new();
        for run_year in label.year - reach..=label.year + reach {
            let months = self.months(run_year);
            for month in months.iter().filter(|m| m.number == label.month && m.leap == label.leap_month) {
                let first = month.start + month.days.partition_point(|&number| number < label.day) as i64;
                for day in [first, first + 1] {
                    if self.covers(day) && self.label(run_year, month, day) == Some(label) {
                        found.push(day);
                    }
                }
            }
        }
        found
    }

    /// Every day in range whose label has this year.
    pub(crate) fn places_in(self, year: i32) -> Vec<Place> {
        let mut places = Vec::new();
        for run_year in year - 1..=year + 1 {
            for month in self.months(run_year).iter() {
                let days = month.start.through(month.end() + -1);
                places.extend(days.filter_map(|day| self.place(day)).filter(|p| p.label.year == year));
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks every `stride`th day of each range, or of 1600–2400 at an end that has no limit.
    fn round_trip(stride: usize) -> usize {
        let mut checked = 0;
        for calendar in Calendar::ALL {
            let (first, last) = calendar.entry().range;
            let first = if first == Day::MIN { Day::gregorian(1600, 1, 1) } else { first };
            let last = if last == Day::MAX { Day::gregorian(2400, 12, 31) } else { last };
            for day in (first.0..=last.0).step_by(stride).map(Day) {
                let place = calendar.place(day).unwrap_or_else(|| panic!("{calendar} lacks {day}"));
                let found = calendar.find(place.label);
                assert!(found.contains(&day), "{calendar} {day}: {:?} gives {found:?}", place.label);
                assert!(found.len() == 1 || repeats_labels(calendar), "{calendar} {day}: {found:?}");
                checked += 1;
            }
        }
        checked
    }

    fn repeats_labels(calendar: Calendar) -> bool {
        use Calendar::*;
        matches!(calendar, Sexagenary | Tibetan | Mongolian | ChulaSakarat | Dai | ChineseHistorical)
    }

    #[test]
    fn every_eleventh_day_round_trips() {
        assert!(round_trip(11) > 900_000);
    }

    #[test]
    #[ignore = "exhaustive; run with --ignored"]
    fn every_day_round_trips() {
        let days = round_trip(1);
        println!("{days} days");
        assert!(days > 10_000_000);
    }

    #[test]
    fn years_join_without_gap_or_overlap() {
        for calendar in Calendar::ALL {
            let (first, last) = calendar.entry().range;
            let years = calendar.place(first).unwrap().run_year..=calendar.place(last).unwrap().run_year;
            let stride = if years.clone().count() > 2000 { 97 } else { 1 };
            for year in (*years.start()..*years.end()).step_by(stride) {
                let (this, next) = (calendar.months(year), calendar.months(year + 1));
                for (month, after) in this.iter().zip(this.iter().skip(1).chain(next.first())) {
                    assert_eq!(month.end(), after.start, "{calendar} {year} {month:?}");
                }
                assert!(this.len() >= 10, "{calendar} {year}");
            }
        }
    }
}
