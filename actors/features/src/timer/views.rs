//! Timers and their runs, as results show them.

use std::{fmt, time::Duration};

use chrono::{DateTime, FixedOffset, SecondsFormat};
use serde::{Deserialize, Serialize};
use silica_calendars::Zone;
use silica_core::{
    Core, Error, Result,
    being::{Being, Deferral},
    text::excerpt,
};
use silica_events::{
    BeingId, Event, Seq, Stream, TimerEvent, TimerId, TimerSchedule, Timestamp, TurnOutcome,
};

use super::{Need, Timer, TimerStatus, state::Config};

/// A list shows this much of a message or a reply.
const SHOWN_BYTES: usize = 2000;

/// A timer in a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimerView {
    /// The timer's id.
    pub id: TimerId,
    /// The name that it was given.
    pub name: Option<String>,
    /// The name of the being that it wakes.
    pub being: String,
    /// Whether it fires.
    pub status: TimerStatus,
    /// An excerpt of what the being is told.
    pub message: String,
    /// The schedule in words.
    pub schedule: String,
    /// When it fires next.
    pub next_firing: Option<LocalTime>,
    /// The schedule's time zone.
    pub timezone: Zone,
    /// Whether replies go to the user's inbox.
    pub notify: bool,
    /// How often it has fired.
    pub runs: u64,
    /// The turn of a run that has not ended.
    pub running: Option<Seq>,
    /// Why the engine paused it.
    pub paused_because: Option<String>,
    /// Whether `message` is cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// The script that runs first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The permissions that its runs will need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Need>,
    /// When its run is tried again, if that is late because of an outage or a budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_retry: Option<LocalTime>,
}

impl TimerView {
    /// The view of a timer in this state, which may be an earlier one.
    pub fn of(core: &Core, id: TimerId, timer: &Timer) -> Result<Self> {
        let set = timer.config(core, id)?;
        let timezone: Zone = set.zone.parse()?;
        Ok(Self {
            id,
            name: set.name.clone(),
            being: core.being_entry(set.being)?.name,
            status: timer.status,
            message: excerpt(&set.message, SHOWN_BYTES),
            schedule: describe_schedule(&set, timezone),
            next_firing: timer.armed.map(|(_, due)| LocalTime::new(due, timezone)),
            timezone,
            notify: set.notify,
            runs: timer.firings,
            running: timer.running.map(|run| run.turn),
            paused_because: timer.paused_because.clone(),
            cut: set.message.len() > SHOWN_BYTES,
            script: set.extended.script.clone(),
            needs: Vec::new(),
            next_retry: None,
        })
    }
}

/// A timer that was created, changed or resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScheduledTimer {
    /// The timer's id.
    pub id: TimerId,
    /// The name of the being that has the `needs`. Without any, it is empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub being: String,
    /// It is active, unless a paused timer was changed.
    pub status: TimerStatus,
    /// When it fires next. A timer that was resumed during its last run has no such time.
    pub next_firing: Option<LocalTime>,
    /// The time zone of `next_firing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<Zone>,
    /// What would keep it from running when it is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The schedule of a new or changed timer, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// The permissions that its runs will need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Need>,
}

/// A timer that was paused or deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangedTimer {
    /// The timer's id.
    pub id: TimerId,
    /// Its new status.
    pub status: TimerStatus,
}

/// A run that was started by hand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StartedRun {
    /// The timer's id.
    pub id: TimerId,
    /// The run's turn.
    pub turn: Seq,
}

/// One run of a timer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunView {
    /// The run's turn.
    pub turn: Seq,
    /// Whether it was started by hand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rehearsal: bool,
    /// When a scheduled run was due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<LocalTime>,
    /// How many occurrences a scheduled run stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrences: Option<u64>,
    /// Whether there were more occurrences than were counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncounted: bool,
    /// When it was started.
    pub fired: LocalTime,
    /// An excerpt of a completed run's reply, or `Some(None)` if the reply was erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Option<String>>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// How it ended.
    pub status: RunStatus,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// It has not ended.
    Running,
    /// The being replied.
    Completed,
    /// The turn failed.
    Failed,
    /// The turn was cancelled.
    Cancelled,
}

/// A time in a timer's zone. As text it is RFC 3339, in whole seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct LocalTime(pub DateTime<FixedOffset>);

impl LocalTime {
    pub(super) fn new(time: Timestamp, zone: Zone) -> Self {
        Self(zone.local(time.to_utc()))
    }
}

impl fmt::Display for LocalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

impl Serialize for LocalTime {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl TryFrom<String> for LocalTime {
    type Error = chrono::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

/// Up to `most` of a timer's runs, newest first.
pub(super) fn latest_runs(core: &Core, id: TimerId, most: usize) -> Result<Vec<RunView>> {
    let zone: Zone = Timer::load(core, id)?.1.zone.parse()?;
    let (mut runs, mut last_end) = (Vec::new(), None);
    // Runs never overlap, so in reverse order each end is followed by its own start.
    for record in core.log.stream_back(Stream::Timer(id)) {
        let record = record?;
        let (turn, fired) = match &record.event {
            Some(Event::Timer(TimerEvent::TimerRan(ran))) => {
                last_end = Some(ran.outcome.clone());
                continue;
            }
            Some(Event::Timer(TimerEvent::TimerRehearsed(run))) => (run.turn, None),
            Some(Event::Timer(TimerEvent::TimerFired(fired))) => (fired.turn, Some(fired)),
            _ => continue,
        };
        let (status, result, error) = match last_end.take() {
            None => (RunStatus::Running, None, None),
            Some(TurnOutcome::Cancelled) => (RunStatus::Cancelled, None, None),
            Some(TurnOutcome::Replied { reply }) => {
                let reply = core.log.record(reply)?;
                let text = reply.event.as_ref().and_then(Event::text);
                (RunStatus::Completed, Some(text.map(|text| excerpt(text, SHOWN_BYTES))), None)
            }
            Some(failed) => (RunStatus::Failed, None, Error::of_turn(&failed)),
        };
        runs.push(RunView {
            turn,
            rehearsal: fired.is_none(),
            due: fired.map(|fired| LocalTime::new(fired.due, zone)),
            occurrences: fired.map(|fired| fired.occurrences),
            uncounted: fired.is_some_and(|fired| fired.uncounted),
            fired: LocalTime::new(record.time(), zone),
            result,
            error,
            status,
        });
        if runs.len() >= most {
            break;
        }
    }
    Ok(runs)
}

/// A schedule in words.
pub(super) fn describe_schedule(config: &Config, zone: Zone) -> String {
    let counted = |count: u32, unit: &str| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    let dates = match &config.schedule {
        TimerSchedule::Once(at) => format!("once at {}", LocalTime::new(*at, zone)),
        TimerSchedule::Every { interval_ms, .. } => {
            format!("every {} s", Duration::from_millis(*interval_ms).as_secs_f64())
        }
        TimerSchedule::Stepped { start, months, days } => {
            let step = [(*months, "month"), (*days, "day")].into_iter().filter(|(count, _)| *count > 0);
            let step: Vec<String> = step.map(|(count, unit)| counted(count, unit)).collect();
            format!("every {} from {}", step.join(" and "), start.replace('T', " "))
        }
        TimerSchedule::Cron(line) => format!("cron {line}"),
        TimerSchedule::Calendar { calendar, conditions } => format!("{calendar} {}", conditions.as_str()),
    };
    match config.extended.days_before {
        0 => dates,
        days => format!("{dates}, {} before", counted(days, "day")),
    }
}

/// The wait of a timer's run, if it is late because of an outage or a budget.
pub(super) fn deferral(core: &Core, timer: &Timer, being: BeingId) -> Result<Option<Deferral>> {
    let Some(run) = timer.running else { return Ok(None) };
    core.entity::<Being>(being).read(|being| being.turns.get(&run.turn)?.progress.deferred())
}
