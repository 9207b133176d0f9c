//! Events of timers. A timer's next occurrence is a row of open work, which its firing closes.

use serde::{Deserialize, Serialize};

use crate::{BeingId, Chain, JsonText, Seq, TimerId, Timestamp, TurnOutcome, WorkChange, WorkKind};

family! {
    /// A step in the life of a timer.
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
    }
}

impl TimerEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        match self {
            Self::TimerArmed(armed) => vec![WorkChange::Open(WorkKind::Due(armed.due))],
            Self::TimerFired(fired) => vec![WorkChange::Close(fired.armed)],
            Self::TimerPaused(TimerPaused { armed, .. }) | Self::TimerEnded(TimerEnded { armed, .. }) => {
                armed.iter().copied().map(WorkChange::Close).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// When a timer fires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimerSchedule {
    /// At this time only.
    Once(Timestamp),
    /// At even steps, whatever the clocks of a zone do.
    Every {
        /// The first time.
        first: Timestamp,
        /// The step.
        interval_ms: u64,
    },
    /// Whenever this cron line matches.
    Cron(String),
    /// Whenever conditions on a calendar hold.
    Calendar {
        /// The calendar's id.
        calendar: String,
        /// An object such as `{"month": 1, "day": 1}`.
        conditions: JsonText,
    },
}

/// A being has a new timer, whose id is this event's position. This is in the roster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerCreated {
    /// Whom it wakes.
    pub being: BeingId,
}

/// What a timer does, and when. The first event of its stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerSet {
    /// Whom it wakes.
    pub being: BeingId,
    /// What it can be called besides its id.
    pub name: Option<String>,
    /// What the being is told.
    pub message: String,
    /// When.
    pub schedule: TimerSchedule,
    /// The time zone whose clocks the schedule goes by.
    pub zone: String,
    /// Whether a run's reply goes to the user's inbox.
    pub notify: bool,
    /// The chain that the first firing continues, if a being set the timer of its own accord.
    pub continues: Option<Chain>,
}

/// A timer's next occurrence is fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerArmed {
    /// Its time.
    pub due: Timestamp,
}

/// A timer has woken its being.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerFired {
    /// The `timer_armed` that this fulfils.
    pub armed: Seq,
    /// When that was due.
    pub due: Timestamp,
    /// How many occurrences have come since then, that one included. They all fire as this one.
    pub occurrences: u64,
    /// Whether there were more than could be counted.
    pub uncounted: bool,
    /// The turn that is the run.
    pub turn: Seq,
}

/// A timer is run outside its schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRehearsed {
    /// The turn that is the run.
    pub turn: Seq,
}

/// A run is over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRan {
    /// Its turn.
    pub turn: Seq,
    /// How it ended.
    pub outcome: TurnOutcome,
}

/// A timer doesn't fire until it is resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerPaused {
    /// The occurrence that is called off.
    pub armed: Option<Seq>,
    /// Why the engine paused it; `None` if someone asked for that.
    pub reason: Option<String>,
}

/// A paused timer fires again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerResumed {}

/// A timer will never fire again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerEnded {
    /// The occurrence that is called off.
    pub armed: Option<Seq>,
    /// Whether it was deleted, as opposed to having had its last run.
    pub deleted: bool,
}

/// A timer that has ended leaves the roster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRemoved {
    /// Which.
    pub timer: TimerId,
}

/// An undo puts a deleted timer back into the roster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerRestored {
    /// Which.
    pub timer: TimerId,
    /// Whom it wakes.
    pub being: BeingId,
}
