//! Events of timers. A timer's next occurrence is a row of open work, which its firing closes.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, Chain, JsonText, Permission, Seq, TimerId, Timestamp, TurnOutcome, WorkChange, WorkKind};

family! {
    /// A change to a timer, or a step of one of its runs.
    TimerEvent in Timer = 8 {
        1 TimerCreated "timer_created" permanent,
        2 TimerSet "timer_set" erasable,
        3 TimerArmed "timer_armed" permanent,
        4 TimerFired "timer_fired" permanent,
        5 TimerRehearsed "timer_rehearsed" permanent,
        6 TimerRan "timer_ran" permanent,
        7 TimerPaused "timer_paused" permanent,
        8 TimerResumed "timer_resumed" permanent,
        9 TimerEnded "timer_ended" permanent,
        10 TimerRemoved "timer_removed" permanent,
        11 TimerRestored "timer_restored" permanent,
        12 TimerExtended "timer_extended" erasable,
        13 TimerReverted "timer_reverted" permanent,
        14 TimerMoved "timer_moved" permanent,
        15 TimerChecked "timer_checked" permanent,
        16 TimerExcused "timer_excused" permanent,
        17 ClockSetBack "clock_set_back" permanent,
    }
}

impl Family for TimerEvent {
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        match self {
            Self::TimerArmed(armed) => vec![WorkChange::Open(WorkKind::Due(armed.due))],
            Self::TimerMoved(TimerMoved { armed, due, .. }) => {
                armed.map(WorkChange::Close).into_iter().chain([WorkChange::Open(WorkKind::Due(*due))]).collect()
            }
            Self::TimerFired(fired) => vec![WorkChange::Close(fired.armed)],
            Self::TimerPaused(TimerPaused { armed, .. }) | Self::TimerEnded(TimerEnded { armed, .. }) => {
                armed.iter().copied().map(WorkChange::Close).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// When a timer fires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimerSchedule {
    /// Once, at this time.
    Once(Timestamp),
    /// At a fixed interval, unaffected by daylight saving time.
    Every {
        /// The time of the first occurrence.
        first: Timestamp,
        /// The interval in milliseconds.
        interval_ms: u64,
    },
    /// Whenever this cron expression matches.
    Cron(String),
    /// Whenever a date in a calendar matches some conditions.
    Calendar {
        /// The calendar's id.
        calendar: String,
        /// The conditions, as an object such as `{"month": 1, "day": 1}`.
        conditions: JsonText,
    },
    /// Every so many months and days, at the same local time. A short month's last day stands in for a later one.
    Stepped {
        /// The local date and time that steps are counted from, such as `2027-01-31T09:00:00`.
        start: String,
        /// The months in a step.
        months: u32,
        /// The days in a step.
        days: u32,
    },
}

/// A timer was created. Its id is this event's position. The event is in the `timers` stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerCreated {
    /// The being that the timer wakes.
    pub being: BeingId,
}

/// A timer was configured or edited. The timer's own stream begins with such an event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerSet {
    /// The being that the timer wakes.
    pub being: BeingId,
    /// An optional name that can be used in place of the id.
    pub name: Option<String>,
    /// The message that the being receives on each run.
    pub message: String,
    /// When the timer fires.
    pub schedule: TimerSchedule,
    /// The time zone in which the schedule is evaluated.
    pub zone: String,
    /// Whether a run's reply goes to the user's inbox.
    pub notify: bool,
    /// The chain of turns that the first run continues, if a being set the timer on its own initiative.
    pub continues: Option<Chain>,
}

/// A timer's next occurrence was scheduled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerArmed {
    /// When the occurrence is due.
    pub due: Timestamp,
}

/// A timer fired and queued a turn for its being.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerFired {
    /// The position of the `timer_armed` event that scheduled this occurrence.
    pub armed: Seq,
    /// When the occurrence was due.
    pub due: Timestamp,
    /// The number of occurrences from `due` until now, inclusive. This one run stands for them all.
    pub occurrences: u64,
    /// Whether counting stopped at a limit, so that there were more than `occurrences`.
    pub uncounted: bool,
    /// The id of the turn that handles this run.
    pub turn: Seq,
}

/// A timer was run on request, outside its schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRehearsed {
    /// The id of the turn that handles this run.
    pub turn: Seq,
}

/// A timer's run finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRan {
    /// The id of the run's turn.
    pub turn: Seq,
    /// How the turn ended.
    pub outcome: TurnOutcome,
}

/// A timer was paused, and won't fire until it is resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerPaused {
    /// The position of the `timer_armed` event whose occurrence is cancelled, if there is one.
    pub armed: Option<Seq>,
    /// The reason why the engine paused the timer, or `None` if someone asked for the pause.
    pub reason: Option<String>,
}

/// A paused timer was resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerResumed {}

/// A timer ended, and won't fire again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerEnded {
    /// The position of the `timer_armed` event whose occurrence is cancelled, if there is one.
    pub armed: Option<Seq>,
    /// Whether the timer was deleted (`true`) or had its last run.
    pub deleted: bool,
}

/// An ended timer was removed from the list of timers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRemoved {
    /// The removed timer.
    pub timer: TimerId,
}

/// An undo put a deleted timer back on the list of timers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRestored {
    /// The restored timer.
    pub timer: TimerId,
    /// The being that the timer wakes.
    pub being: BeingId,
}

/// The further options of the `timer_set` that this event follows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TimerExtended {
    /// JavaScript that runs first. The model is woken only if it returns something.
    pub script: Option<String>,
    /// How many days before each date of its schedule the timer fires.
    pub days_before: u32,
    /// The permissions that its runs are expected to need.
    pub needs: Vec<Permission>,
}

/// An undo gave a timer an earlier configuration back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerReverted {
    /// The position of that configuration's `timer_set`.
    pub set: Seq,
    /// The position of its `timer_extended`, if it has one.
    pub extended: Option<Seq>,
}

/// A timer's next occurrence was moved, because its schedule, its zone's rules or the clock changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerMoved {
    /// The position of the event that scheduled the occurrence which is cancelled, if there is one.
    pub armed: Option<Seq>,
    /// When the next occurrence is due now.
    pub due: Timestamp,
    /// What the clock showed before it was set back, if that is the reason.
    pub clock_was: Option<Timestamp>,
}

/// A run's script has run. The event comes just before the run's `timer_ran`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerChecked {
    /// The position of the script's `tool_finished`, or `None` if the script failed.
    pub result: Option<Seq>,
    /// Whether it found something, and so woke the model.
    pub found: bool,
}

/// The run whose `timer_ran` follows was given up during an outage, so it doesn't count towards a pause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerExcused {}

/// The clock was found to have been set back, to this event's time. The event is in the `timers` stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClockSetBack {
    /// The latest time that the clock had shown.
    pub from: Timestamp,
}
