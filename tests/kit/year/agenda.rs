//! What a seed decides: the timers, the caps, and what happens when.

use chrono::{Datelike, NaiveDate, NaiveTime, Weekday};
use fastrand::Rng;
use silica::Timestamp;
use silica_calendars::Zone;

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// Their clocks change on different days, and in the last by half an hour.
const ZONES: [&str; 3] = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"];
/// Summer time skips or repeats the second and the third of these.
const TIMES: [(u32, u32); 5] = [(0, 15), (1, 45), (2, 15), (7, 30), (23, 45)];

#[derive(Debug, Clone, Copy)]
pub enum Repeat {
    Daily,
    /// On Sunday or on Monday.
    Weekly(Weekday),
    Monthly(u32),
}

/// When a timer is meant to fire.
#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub repeat: Repeat,
    pub time: NaiveTime,
    pub zone: Zone,
}

impl Schedule {
    /// The schedule as a user would say it.
    pub fn words(&self) -> String {
        let time = self.time.format("%H:%M");
        match self.repeat {
            Repeat::Daily => format!("every day at {time}"),
            Repeat::Weekly(day) => format!("every {day}day at {time}"),
            Repeat::Monthly(day) => {
                format!("every month on the {day}{} at {time}", if day == 31 { "st" } else { "th" })
            }
        }
    }

    /// Its occurrences from `start` on, found without the engine's scheduler. Each has whether its time exists that day.
    pub fn occurrences(self, start: Timestamp) -> impl Iterator<Item = (Timestamp, bool)> {
        let is_due = move |date: &NaiveDate| match self.repeat {
            Repeat::Daily => true,
            Repeat::Weekly(day) => date.weekday() == day,
            Repeat::Monthly(day) => date.day() == day.min(date.num_days_in_month().into()),
        };
        let dates = self.zone.local(start.to_utc()).date_naive().iter_days().filter(is_due);
        let instants = dates.map(move |date| self.zone.instant(date.and_time(self.time)));
        instants
            .map(move |at| (Timestamp::from(at), self.zone.local(at).time() == self.time))
            .filter(move |it| it.0 > start)
    }
}

/// What the user or the world does. A span is in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Chat,
    Webhook,
    Task,
    /// The provider goes down, or comes back.
    Outage(bool),
    /// Each reply begins to take all the tokens that it may, or ceases to.
    Spree(bool),
    RevokeKey,
    /// The user starts the engine with a new key, and resumes the paused timers.
    ReplaceKey,
    Sleep(i64),
    Stop(i64),
    Crash,
    FullDisk(i64),
    /// From now on the clock is ahead by this much.
    Clock(i64),
    /// Memory is measured.
    Measure,
}

/// One seed's year.
pub struct Year {
    pub seed: u64,
    pub has_restarts: bool,
    /// The user's time zone.
    pub zone: Zone,
    pub start: Timestamp,
    pub end: Timestamp,
    pub day_tokens: u64,
    pub month_tokens: u64,
    pub schedules: Vec<Schedule>,
    /// The actions, by their true time.
    pub agenda: Vec<(Timestamp, Action)>,
}

impl Year {
    pub fn new(seed: u64, rng: &mut Rng) -> Self {
        let zone = |turn: u64| ZONES[((seed + turn) % 3) as usize].parse::<Zone>().unwrap();
        // One of the four is a leap year.
        let year = 2040 + (seed % 4) as i32;
        let first =
            |year, month| Timestamp::from(zone(0).start_of(NaiveDate::from_ymd_opt(year, month, 1).unwrap()));
        let (start, end) = (first(year, 1), first(year + 1, 1));
        let repeats = [
            Repeat::Daily,
            Repeat::Weekly([Weekday::Sun, Weekday::Mon][rng.usize(..2)]),
            Repeat::Monthly(31),
            Repeat::Monthly(rng.u32(28..31)),
            Repeat::Monthly(rng.u32(4..15)),
        ];
        let shift = rng.u64(..3);
        let schedule = |(repeat, turn): (Repeat, u64)| {
            let (hour, minute) = TIMES[rng.usize(..TIMES.len())];
            Schedule { repeat, time: NaiveTime::from_hms_opt(hour, minute, 0).unwrap(), zone: zone(turn) }
        };
        let schedules: Vec<Schedule> = repeats.into_iter().zip(shift..).map(schedule).collect();

        let mut agenda = vec![(first(year, 2), Action::Measure), (end, Action::Measure)];
        let days = (end.0 - start.0) / DAY;
        for (action, every) in [(Action::Chat, 7), (Action::Webhook, 11), (Action::Task, 14)] {
            let on = |day: i64| (Timestamp(start.0 + day * DAY + rng.i64(HOUR..DAY)), action);
            agenda.extend((0..days - 1).step_by(every).map(on));
        }
        // January and December have no faults, so that they can be compared.
        let (from, until) = (first(year, 2).0 + DAY, first(year, 11).0 + 20 * DAY);
        for kind in 0..8_usize {
            let (mut time, lead) = (from, if kind == 0 { 2 * SECOND } else { 30 * SECOND });
            loop {
                time += rng.i64(DAY..[30, 90, 200, 30, 50, 30, 90, 70][kind] * DAY);
                // Half of the faults begin just before the daily timer is due.
                if rng.bool() {
                    time = schedules[0].occurrences(Timestamp(time)).next().unwrap().0.0 - lead;
                }
                if time > until {
                    break;
                }
                let span = [8 * SECOND, 22 * SECOND, 10 * MINUTE, 3 * HOUR, 14 * HOUR, 2 * DAY, 4 * DAY]
                    [rng.usize(..7)];
                let offset =
                    [366 * DAY + 7 * HOUR, -3650 * DAY, 5 * HOUR, -5 * HOUR, 90 * SECOND, -90 * SECOND]
                        [rng.usize(..6)];
                let (begin, cease) = match kind {
                    0 => (Action::Outage(true), Some(Action::Outage(false))),
                    1 => (Action::Spree(true), Some(Action::Spree(false))),
                    2 => (Action::RevokeKey, Some(Action::ReplaceKey)),
                    3 => (Action::Sleep(span), None),
                    4 => (Action::Stop(span), None),
                    5 => (Action::Crash, None),
                    6 => (Action::FullDisk(span), None),
                    _ => (Action::Clock(offset), Some(Action::Clock(0))),
                };
                agenda.push((Timestamp(time), begin));
                // More work comes in the middle of a fault.
                let work = [Action::Chat, Action::Webhook, Action::Task][rng.usize(..3)];
                agenda.extend(cease.map(|_| (Timestamp(time + span / 2), work)));
                time += span;
                agenda.extend(cease.map(|cease| (Timestamp(time), cease)));
            }
        }
        // Every fifth year runs on one start, so that its memory is that of one engine.
        let has_restarts = seed % 5 != 4;
        let restarts = |action| {
            matches!(action, Action::RevokeKey | Action::ReplaceKey | Action::Stop(_) | Action::Crash)
        };
        agenda.retain(|&(_, action)| has_restarts || !restarts(action));
        agenda.sort_by_key(|(time, _)| *time);
        // Every third collective has so small a budget that a month's may run out.
        let month_tokens = if seed.is_multiple_of(3) { 90_000 } else { 2_000_000 };
        Self {
            seed,
            has_restarts,
            zone: zone(0),
            start,
            end,
            day_tokens: 14_000,
            month_tokens,
            schedules,
            agenda,
        }
    }
}
