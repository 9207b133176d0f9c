//! One timer's state, and the changes that several of its actions share.

use std::{ops::Deref, time::Duration};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, entities::Addressed};
use silica_events::{
    Batch, Draft, Event, Owner, Record, Seq, Stream, TimerArmed, TimerEnded, TimerEvent, TimerExtended,
    TimerId, TimerMoved, TimerPaused, TimerRemoved, TimerResumed, TimerSchedule, TimerSet, Timestamp,
    TurnOutcome,
};
use silica_snapshots::Entity;

use super::schedule::Schedule;

/// If the clock is set back by less, the occurrence that has just fired doesn't fire again.
pub(super) const SMALL_CLOCK_CHANGE: Duration = Duration::from_secs(3 * 3600);

/// A timer, without its message and schedule, which stay in the log.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    /// Its latest `timer_set`; `None` if there is no such timer.
    pub set: Option<Seq>,
    /// The `timer_extended` that goes with that.
    pub extended: Option<Seq>,
    /// Whether it fires.
    pub status: TimerStatus,
    /// Why the engine paused it.
    pub paused_because: Option<String>,
    /// The row of open work and the time of its next occurrence.
    pub armed: Option<(Seq, Timestamp)>,
    /// The run that is not over.
    pub running: Option<Run>,
    /// How often it has fired.
    pub firings: u64,
    /// Its latest firing.
    pub last_firing: Option<Firing>,
    /// Where its next occurrence was before the clock was set back.
    pub before_jump: Option<BeforeJump>,
    /// Whether the latest firing was the schedule's last.
    pub spent: bool,
    /// How many runs have failed in a row.
    pub failures: u32,
    /// The event whose text is the reply of the latest run that had one.
    pub last_reply: Option<Seq>,
    /// The result of its script in the latest run that succeeded, which holds the script's `state`.
    pub script_result: Option<Seq>,
    /// Whether its script failed in the latest run.
    pub script_fails: bool,
}

/// When a timer was due, and when it fired.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Firing {
    /// When it was due.
    pub due: Timestamp,
    /// When it fired.
    pub at: Timestamp,
}

/// An occurrence that was moved because the clock was set back.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BeforeJump {
    /// When it was due.
    pub due: Timestamp,
    /// What the clock showed before.
    pub from: Timestamp,
    /// What it was set to.
    pub to: Timestamp,
}

/// A timer's message, schedule and options.
#[derive(Clone)]
pub(super) struct Config {
    pub set: TimerSet,
    pub extended: TimerExtended,
}

impl Deref for Config {
    type Target = TimerSet;

    fn deref(&self) -> &TimerSet {
        &self.set
    }
}

impl Config {
    /// The date of its single run, or the end of time if it repeats.
    pub fn last_date(&self) -> Timestamp {
        if let TimerSchedule::Once(at) = self.schedule { at } else { Timestamp(i64::MAX) }
    }

    /// Whether both fire at the same times.
    pub fn has_times_of(&self, other: &Self) -> bool {
        (&self.schedule, &self.zone, self.extended.days_before)
            == (&other.schedule, &other.zone, other.extended.days_before)
    }

    pub fn record(self, batch: &mut Batch<'_>, id: TimerId) {
        let (stream, owner) = (Stream::Timer(id), Owner::Being(self.being));
        batch.add(Draft::new(stream, self.set).owned_by(owner));
        if self.extended != TimerExtended::default() {
            batch.add(Draft::new(stream, self.extended).owned_by(owner));
        }
    }
}

/// Whether a timer fires.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimerStatus {
    /// It fires when it is due.
    #[default]
    Active,
    /// It doesn't fire until it is resumed.
    Paused,
    /// It has had its last run.
    Done,
    /// It was deleted.
    Deleted,
}

/// A run that is not over.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Its turn.
    pub turn: Seq,
    /// Its `timer_fired`; `None` for a rehearsal.
    pub fired: Option<Seq>,
    /// The result of its script.
    pub script_result: Option<Seq>,
    /// Whether its script found nothing, so that it has no reply of its own.
    pub is_quiet: bool,
    /// Whether it failed for a reason that may pass by itself.
    pub is_excused: bool,
}

impl Run {
    fn new(turn: Seq, fired: Option<Seq>) -> Self {
        Self { turn, fired, script_result: None, is_quiet: false, is_excused: false }
    }
}

impl Entity for Timer {
    const VERSION: u32 = 3;
    const MILESTONES: bool = true;

    fn apply(&mut self, record: &Record) {
        if record.is::<TimerSet>() {
            (self.set, self.extended) = (Some(record.seq()), None);
        } else if record.is::<TimerExtended>() {
            self.extended = Some(record.seq());
        }
        let Some(Event::Timer(event)) = &record.event else { return };
        match event {
            TimerEvent::TimerReverted(to) => (self.set, self.extended) = (Some(to.set), to.extended),
            TimerEvent::TimerArmed(armed) => {
                (self.armed, self.spent) = (Some((record.seq(), armed.due)), false)
            }
            TimerEvent::TimerMoved(moved) => {
                let before = self.armed.zip(moved.clock_was);
                self.before_jump = before.map(|((_, due), from)| BeforeJump { due, from, to: record.time() });
                self.last_firing = self.last_firing.filter(|firing| firing.at <= record.time());
                (self.armed, self.spent) = (Some((record.seq(), moved.due)), false);
            }
            TimerEvent::TimerFired(fired) => {
                (self.armed, self.spent) = (None, true);
                self.running = Some(Run::new(fired.turn, Some(record.seq())));
                self.firings += 1;
                self.last_firing = Some(Firing { due: fired.due, at: record.time().max(fired.due) });
                self.before_jump = self.before_jump.filter(|jump| record.time() < jump.from);
            }
            TimerEvent::TimerRehearsed(run) => self.running = Some(Run::new(run.turn, None)),
            TimerEvent::TimerChecked(checked) => {
                if let Some(run) = self.running.as_mut().filter(|run| run.fired.is_some()) {
                    self.script_fails = checked.result.is_none();
                    (run.script_result, run.is_quiet) = (checked.result, !checked.found);
                    run.is_excused |= self.script_fails;
                }
            }
            TimerEvent::TimerExcused(_) => self.running.iter_mut().for_each(|run| run.is_excused = true),
            TimerEvent::TimerRan(ran) => {
                let Some(run) = self.running.take().filter(|run| run.fired.is_some()) else { return };
                // What came due during the run must be reported as missed, even if the clock has leapt since.
                if self.armed.is_some_and(|(_, due)| due <= record.time()) {
                    self.before_jump = None;
                }
                match ran.outcome {
                    TurnOutcome::Replied { reply } => {
                        self.last_reply = if run.is_quiet { self.last_reply } else { Some(reply) };
                        (self.script_result, self.failures) = (run.script_result, 0);
                    }
                    TurnOutcome::Cancelled => {}
                    TurnOutcome::Failed { .. } | TurnOutcome::Parked => {
                        self.failures += u32::from(!run.is_excused)
                    }
                }
            }
            TimerEvent::TimerPaused(paused) => {
                (self.status, self.armed, self.paused_because) =
                    (TimerStatus::Paused, None, paused.reason.clone());
            }
            TimerEvent::TimerResumed(_) => {
                (self.status, self.failures, self.paused_because) = (TimerStatus::Active, 0, None);
            }
            TimerEvent::TimerEnded(ended) => {
                self.status = if ended.deleted { TimerStatus::Deleted } else { TimerStatus::Done };
                (self.armed, self.paused_because) = (None, None);
            }
            TimerEvent::TimerCreated(_)
            | TimerEvent::TimerSet(_)
            | TimerEvent::TimerExtended(_)
            | TimerEvent::ClockSetBack(_)
            | TimerEvent::TimerRemoved(_)
            | TimerEvent::TimerRestored(_) => {}
        }
    }
}

impl Addressed for Timer {
    type Id = TimerId;

    fn stream(id: TimerId) -> Stream {
        Stream::Timer(id)
    }
}

impl Timer {
    /// Loads a timer's current state, with its message and schedule.
    pub(super) fn load(core: &Core, id: TimerId) -> Result<(Self, Config)> {
        let timer = core.entity::<Self>(id).read(Self::clone)?;
        let config = timer.config(core, id)?;
        Ok((timer, config))
    }

    /// The message, schedule and options that it has in this state.
    pub(super) fn config(&self, core: &Core, id: TimerId) -> Result<Config> {
        let set = self.set.ok_or_else(|| Error::not_found(format!("there is no timer {id}")))?;
        let set = core.log.record(set)?.get::<TimerSet>().cloned();
        let set = set.ok_or_else(|| Error::not_found(format!("the message of {id} was erased")))?;
        let extended = self.extended.map(|extended| core.log.record(extended)).transpose()?;
        let extended = extended.and_then(|record| record.get::<TimerExtended>().cloned());
        Ok(Config { set, extended: extended.unwrap_or_default() })
    }

    /// Makes `due` its next occurrence. `clock_was` is given if the reason is that the clock was set back.
    pub(super) fn move_to(
        &self,
        batch: &mut Batch<'_>,
        id: TimerId,
        due: Timestamp,
        clock_was: Option<Timestamp>,
    ) -> Seq {
        batch.add(Draft::new(Stream::Timer(id), TimerMoved { armed: self.row(), due, clock_was }))
    }

    /// When it would fire next with this configuration. If its last occurrence has passed, that is now.
    pub(super) async fn next_with(&self, config: &Config, now: Timestamp) -> Result<Timestamp> {
        let fired = self.last_firing.map(|firing| firing.at).filter(|at| at.since(now) < SMALL_CLOCK_CHANGE);
        let after = fired.map_or(now, |fired| fired.max(now));
        let was_ahead = self.last_firing.is_some_and(|firing| firing.at > now) || self.before_jump.is_some();
        let next = move |it: &Schedule| {
            Ok(if was_ahead { it.next_in_step(after) } else { it.next_after(after).ok() })
        };
        Ok(Schedule::query(config, next).await?.unwrap_or(now))
    }

    /// Whether it will never fire again.
    pub fn has_ended(&self) -> bool {
        matches!(self.status, TimerStatus::Done | TimerStatus::Deleted)
    }

    pub(crate) fn pause(&self, batch: &mut Batch<'_>, id: TimerId, reason: Option<String>) -> Seq {
        batch.add(Draft::new(Stream::Timer(id), TimerPaused { armed: self.row(), reason }))
    }

    /// Resumes the timer, and returns whether it is armed for `next`. It isn't during its last run.
    pub(super) fn resume(&self, batch: &mut Batch<'_>, id: TimerId, next: Timestamp) -> bool {
        batch.add(Draft::new(Stream::Timer(id), TimerResumed {}));
        let is_last_run = self.spent && self.running.is_some_and(|run| run.fired.is_some());
        if !is_last_run {
            arm(batch, id, next);
        }
        !is_last_run
    }

    pub(super) fn end(&self, batch: &mut Batch<'_>, id: TimerId, deleted: bool) {
        batch.add(Draft::new(Stream::Timer(id), TimerEnded { armed: self.row(), deleted }));
        batch.add(Draft::new(Stream::Timers, TimerRemoved { timer: id }));
    }

    fn row(&self) -> Option<Seq> {
        self.armed.map(|(row, _)| row)
    }
}

pub(super) fn arm(batch: &mut Batch<'_>, id: TimerId, due: Timestamp) {
    batch.add(Draft::new(Stream::Timer(id), TimerArmed { due }));
}

/// Deletes the timer of a being that is retired.
pub(super) async fn cancel(core: &Core, id: TimerId, cause: Seq) -> Result<()> {
    let cancel = move |timer: &Timer, batch: &mut Batch<'_>| {
        if !timer.has_ended() {
            batch.set_cause(cause);
            timer.end(batch, id, true);
        }
        Ok(())
    };
    core.entity::<Timer>(id).decide(cancel).await
}

/// What a timer does, and when it would fire if it were resumed now.
pub(super) async fn next_if_resumed(core: &Core, id: TimerId) -> Result<(Config, Timestamp)> {
    let (timer, config) = Timer::load(core, id)?;
    let next = timer.next_with(&config, core.clock().now()).await?;
    Ok((config, next))
}
