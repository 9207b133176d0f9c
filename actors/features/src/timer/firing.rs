//! Firing one timer, if it is due and its last run is over.

use std::time::Duration;

use silica_core::{Core, Error, Result, being::Delivery, inbox, settings::Limits};
use silica_events::{
    Batch, BeingStatus, Chain, Draft, Scenario, Sender, Seq, Stream, TimerFired, TimerId, TimerSet,
    Timestamp, Topic, TurnContext, TurnPurpose,
};

use super::{
    LocalTime, Timer, clock, run,
    schedule::{Passed, Schedule},
    state::{self, Config},
};

/// The user is told of missed occurrences if the first is this long ago.
const MISSED_FOR: Duration = Duration::from_secs(3600);

/// Fires a timer. If the clock was set back or the timer was edited first, this returns its row and due time.
///
/// A timer that is still running stays due, and is checked again when the run ends.
pub(super) async fn fire(core: &Core, id: TimerId) -> Result<Option<(Seq, Timestamp)>> {
    let (loaded, set) = Timer::load(core, id)?;
    let Some((row, due)) = loaded.armed.filter(|_| loaded.running.is_none()) else { return Ok(None) };
    let now = core.clock().now();
    if now < due {
        return Ok(loaded.armed);
    }
    if core.being_entry(set.being)?.status == BeingStatus::Retired {
        return state::cancel(core, id, row).await.map(|()| None);
    }
    let passed = Schedule::query(&set, move |it| Ok((it.passed(due, now), it.moved(due)))).await;
    let settings = core.settings()?;
    let decide = move |timer: &Timer, batch: &mut Batch<'_>| {
        if timer.armed != Some((row, due)) || timer.running.is_some() {
            return Ok(None);
        }
        if timer.set != loaded.set || batch.now() < now {
            return Ok(timer.armed);
        }
        batch.set_cause(row);
        if clock::undo_move(timer, batch, id, &set) {
            return Ok(None);
        }
        let firing = Firing { id, row, due, set: &set, limits: &settings.limits };
        match passed.and_then(|passed| firing.check(timer).map(|()| passed)) {
            Ok((_, Some(moved))) => _ = timer.move_to(batch, id, moved, None),
            Ok((passed, None)) => firing.record(timer, batch, passed)?,
            Err(error) => run::pause_and_notify(timer, batch, id, &set, "it can't fire", &error),
        }
        Ok(None)
    };
    core.entity::<Timer>(id).decide(decide).await
}

struct Firing<'a> {
    id: TimerId,
    row: Seq,
    due: Timestamp,
    set: &'a Config,
    limits: &'a Limits,
}

impl Firing<'_> {
    fn chain(&self, timer: &Timer) -> Option<Chain> {
        self.set.continues.filter(|_| timer.firings == 0)
    }

    /// The limits may have been lowered since the timer was set, and a retry would not help then.
    fn check(&self, timer: &Timer) -> Result<()> {
        if self.set.message.len() > self.limits.message_bytes.size() {
            return Err(Error::limit("its message is longer than limits.message_bytes"));
        }
        if self.chain(timer).is_some_and(|chain| chain.hops >= self.limits.hops.get()) {
            return Err(Error::limit("the work that set it is past limits.hops"));
        }
        Ok(())
    }

    /// This fails while the being's queue is full, and the occurrence stays due.
    fn record(&self, timer: &Timer, batch: &mut Batch<'_>, passed: Passed) -> Result<()> {
        let Passed { occurrences, uncounted, next } = passed;
        let turn = batch.next_seq().next();
        let fired = TimerFired { armed: self.row, due: self.due, occurrences, uncounted, turn };
        let fired = batch.add(Draft::new(Stream::Timer(self.id), fired));
        batch.set_cause(fired);
        delivery(self.id, self.set, self.chain(timer)).record(batch, self.limits, self.set.being)?;
        if let Some(next) = next {
            state::arm(batch, self.id, next);
        }
        if occurrences > 1 && batch.now().since(self.due) >= MISSED_FOR {
            let text = format!(
                "{} missed {}{} of its occurrences since {}: Silica was off or busy, or the clock has jumped. \
                 It runs once now.",
                run::title(self.id, self.set),
                if uncounted { "more than " } else { "" },
                occurrences - 1,
                LocalTime::new(self.due, self.set.zone.parse()?)
            );
            inbox::post(batch, fired, Some(self.set.being), Topic::Failure, text);
        }
        Ok(())
    }
}

/// The message that starts a run.
pub(super) fn delivery(id: TimerId, set: &TimerSet, after: Option<Chain>) -> Delivery {
    Delivery {
        from: Sender::Engine,
        text: set.message.clone(),
        subject: TurnPurpose::Timer(id),
        surroundings: TurnContext { scenario: Scenario::Timer, ..TurnContext::default() },
        after,
        priority: Delivery::USUAL_PRIORITY,
    }
}
