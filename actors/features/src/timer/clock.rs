//! Putting timers and timed grants right after the clock was set back.
//!
//! A jump forwards can't be told from downtime, so timers fire as they do after one. If the clock was wrong, it is
//! set back later, and that is noticed: the log then has events from the future.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use silica_core::{Core, Error, Result, gate::Policy, inbox, model::Ledger, text, when};
use silica_events::{
    AnswerRevoked, Batch, BeingStatus, ClockSetBack, DAY_MS, Draft, Payload, Seq, Stream, TimerId,
    TimerRemoved, TimerRestored, TimerResumed, TimerSchedule, Timestamp, Topic, log::Appended,
};
use tokio::sync::Notify;

use super::{
    LocalTime, Timer, TimerStatus, Timers, run,
    schedule::Schedule,
    state::{Config, Firing, SMALL_CLOCK_CHANGE},
};

/// A smaller step back only delays timers by that much.
const TOLERANCE: Duration = Duration::from_secs(120);
/// A start looks at the times of this many events, in case the last run ended just after the jump.
const EVENTS_CHECKED: u64 = 64;

/// The latest time that the clock has shown.
#[derive(Default)]
pub(super) struct ClockWatch {
    latest: AtomicI64,
    suspicious: Notify,
}

/// The clock has gone back from one time to another.
#[derive(Clone, Copy)]
struct Jump {
    from: Timestamp,
    to: Timestamp,
}

impl ClockWatch {
    /// Compares the clock with the log's last events.
    pub async fn start(&self, core: &Core) -> Result<()> {
        let head = core.log.head().0;
        for seq in (head.saturating_sub(EVENTS_CHECKED) + 1..=head).rev() {
            let event = core.log.envelope(Seq(seq))?;
            self.latest.fetch_max(event.time.0, SeqCst);
            if event.kind == ClockSetBack::KIND {
                break;
            }
        }
        self.check(core).await
    }

    pub fn appended(&self, appended: &Appended<'_>) {
        let Some(time) = appended.records.last().map(|record| record.time()) else { return };
        if Timestamp(self.latest.fetch_max(time.0, SeqCst)).since(time) > TOLERANCE {
            self.suspicious.notify_one();
        }
    }

    /// Watches the clock until the engine stops.
    pub async fn run(self: Arc<Self>, core: Core) {
        while core.writable().await.is_ok() {
            let seen = core.clock().now();
            if let Err(error) = self.check(&core).await {
                tracing::warn!(%error, "the clock was set back, and the timers could not be moved yet");
            }
            tokio::select! {
                () = core.clock().wait_for_change(seen) => {}
                () = self.suspicious.notified() => {}
            }
        }
    }

    async fn check(&self, core: &Core) -> Result<()> {
        loop {
            let to = core.clock().now();
            let from = Timestamp(self.latest.fetch_max(to.0, SeqCst));
            if from.since(to) <= TOLERANCE {
                return Ok(());
            }
            if (Jump { from, to }).heal(core).await? {
                self.latest.store(to.0, SeqCst);
            }
        }
    }
}

impl Jump {
    fn size(self) -> Duration {
        self.from.since(self.to)
    }

    /// Moves the timers and tells the user, in one batch. Returns false if a timer changed first.
    async fn heal(self, core: &Core) -> Result<bool> {
        let (mut moves, mut heads, ids) = (Vec::new(), Vec::new(), self.timers(core)?);
        let (grants, spent_at) = (self.timed_grants(core)?, core.entity::<Ledger>(()).read(Ledger::latest)?);
        if ids.is_empty() && grants.is_empty() && spent_at.since(self.to) <= TOLERANCE {
            return Ok(true);
        }
        for id in ids {
            let head = core.log.stream_head(Stream::Timer(id))?;
            // A timer that can't be read or searched is reported when it is due.
            let Ok((timer, config)) = Timer::load(core, id) else { continue };
            if let Ok(Some(due)) = self.due(core, &timer, &config).await {
                heads.push((id, head));
                moves.push((id, timer, config.being, due));
            }
        }
        let zone = when::zone(core)?;
        let moved = moves.iter().map(|(id, _, _, due)| format!("{id} to {}", LocalTime::new(*due, zone)));
        let mut text = format!(
            "The clock was set back from {} to {}. Budgets follow the new date. {}",
            LocalTime::new(self.from, zone),
            LocalTime::new(self.to, zone),
            match moves.is_empty() {
                true => "No timer had to be moved.".to_owned(),
                false => format!("These timers were moved: {}.", text::list(moved)),
            }
        );
        if !grants.is_empty() {
            let ids = text::list(grants.iter().map(Seq::to_string));
            text +=
                &format!(" These grants would have lasted longer than you said, and were revoked: {ids}.");
        }
        core.log.append(|batch| {
            for &(id, head) in &heads {
                if batch.stream_head(Stream::Timer(id))? != head {
                    return Ok(false);
                }
            }
            let set_back = batch.add(Draft::new(Stream::Timers, ClockSetBack { from: self.from }));
            batch.set_cause(set_back);
            for &answer in &grants {
                batch.add(Draft::new(Stream::Policy, AnswerRevoked { answer }));
            }
            for &(id, ref timer, being, due) in &moves {
                if timer.has_ended() {
                    batch.add(Draft::new(Stream::Timers, TimerRestored { timer: id, being }));
                    batch.add(Draft::new(Stream::Timer(id), TimerResumed {}));
                }
                timer.move_to(batch, id, due, Some(self.from));
            }
            inbox::post(batch, set_back, None, Topic::Failure, text);
            Ok::<_, Error>(true)
        })
    }

    /// The grants that expire, and were given at a time which is now in the future. A denial is left to last.
    fn timed_grants(self, core: &Core) -> Result<Vec<Seq>> {
        let mut timed: Vec<Seq> = core.entity::<Policy>(()).read(|policy| {
            let timed = policy.remembered(self.to).filter(|(_, it)| it.allow && it.expires.is_some());
            timed.map(|(id, _)| id).collect()
        })?;
        timed.retain(|&id| core.log.envelope(id).is_ok_and(|given| given.time.since(self.to) > TOLERANCE));
        Ok(timed)
    }

    /// The present timers, and those that ended at a time which is now in the future.
    fn timers(self, core: &Core) -> Result<Vec<TimerId>> {
        let mut ids: Vec<TimerId> = core.entity::<Timers>(()).read(|timers| timers.all().collect())?;
        for record in core.log.stream_back(Stream::Timers) {
            let record = record?;
            if record.time() <= self.to {
                break;
            }
            ids.extend(record.get::<TimerRemoved>().map(|removed| removed.timer));
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// When a timer is due by the new clock, if that differs.
    async fn due(self, core: &Core, timer: &Timer, config: &Config) -> Result<Option<Timestamp>> {
        let is_live = matches!(timer.status, TimerStatus::Active | TimerStatus::Done);
        if !is_live || core.being_entry(config.being)?.status == BeingStatus::Retired {
            return Ok(None);
        }
        let Some((row, due)) = timer.armed else {
            // A last run that was much later than it was due, just before this jump, came of the wrong clock.
            let early =
                timer.last_firing.filter(|it| it.at.since(it.due) > self.from.since(it.at).max(TOLERANCE));
            return Ok(early.map(|firing| firing.due).filter(|&due| due > self.to));
        };
        let armed = core.log.envelope(row)?.time;
        if armed <= self.to {
            return Ok(None);
        }
        if let TimerSchedule::Once(_) = config.schedule {
            return Ok(self.shifted(due.since(armed), due));
        }
        let two = move |it: &Schedule| Ok(it.next_in_step(self.to).map(|next| (next, it.next_in_step(next))));
        let Some((next, after_that)) = Schedule::query(config, two).await? else { return Ok(None) };
        // A single occurrence is not repeated if it was delivered at its time, or can have been only hours early.
        let was_on_time = |it: Firing| it.at.since(it.due) <= TOLERANCE;
        let is_delivered = after_that.is_none_or(|it| it >= due)
            && timer.last_firing.is_some_and(|it| was_on_time(it) || self.from.0 - self.to.0 < DAY_MS);
        Ok((next < due && !is_delivered).then_some(next))
    }

    /// A single time that was set shortly ahead of the wrong clock stays as far ahead. One that was hours ahead
    /// keeps its time of day too.
    fn shifted(self, ahead: Duration, due: Timestamp) -> Option<Timestamp> {
        let size = self.from.0 - self.to.0;
        let is_by_days = size > DAY_MS && ahead > SMALL_CLOCK_CHANGE;
        let size = if is_by_days { (size + DAY_MS / 2) / DAY_MS * DAY_MS } else { size };
        (ahead < self.size() / 2).then_some(Timestamp(due.0 - size))
    }
}

/// If the clock has leapt back to where it was before it was set back, a due timer returns to the occurrence that
/// it had then, so that it repeats none. This returns whether it did.
pub(super) fn undo_move(timer: &Timer, batch: &mut Batch<'_>, id: TimerId, config: &Config) -> bool {
    let (Some(jump), Some((_, due)), now) = (timer.before_jump, timer.armed, batch.now()) else {
        return false;
    };
    let has_leapt =
        now + TOLERANCE >= jump.from && due < jump.from && now.since(due) > jump.from.since(jump.to) / 2;
    if has_leapt {
        let moved = timer.move_to(batch, id, jump.due, None);
        let title = run::title(id, config);
        let text =
            format!("The clock is again where it was before it was set back, so {title} goes on from there.");
        inbox::post(batch, moved, Some(config.being), Topic::Failure, text);
    }
    has_leapt
}
