//! Undoing a turn's changes to a timer.

use async_trait::async_trait;
use silica_core::{
    Result,
    undo::{Aspect, Effect, Reversal, Undo, Undoing},
};
use silica_events::{
    BeingStatus, Draft, Event, Record, Seq, Stream, TimerEvent, TimerId, TimerRestored, TimerReverted,
};

use super::{Timer, TimerStatus};

/// A timer's status, and the events of its configuration. Firing doesn't count as a change, so a timer that has fired since can still be undone.
struct StatusAspect;

impl Aspect for StatusAspect {
    const KIND: &str = "timer";
    type Entity = Timer;
    type Key = TimerId;
    type Value = (TimerStatus, Seq, Option<Seq>);

    fn touched(_: &Timer, record: &Record) -> Vec<TimerId> {
        let (Stream::Timer(id), Some(Event::Timer(event))) = (record.envelope.stream, &record.event) else {
            return Vec::new();
        };
        let was_asked_for = match event {
            TimerEvent::TimerSet(_)
            | TimerEvent::TimerExtended(_)
            | TimerEvent::TimerReverted(_)
            | TimerEvent::TimerResumed(_) => true,
            TimerEvent::TimerPaused(paused) => paused.reason.is_none(),
            TimerEvent::TimerEnded(ended) => ended.deleted,
            _ => false,
        };
        Vec::from_iter(was_asked_for.then_some(id))
    }

    fn value(timer: &Timer, _: &TimerId) -> Option<Self::Value> {
        timer
            .set
            .filter(|_| timer.status != TimerStatus::Deleted)
            .map(|set| (timer.status, set, timer.extended))
    }

    fn same(one: &Self::Value, other: &Self::Value) -> bool {
        one == other
    }
}

async fn undo(undoing: &Undoing<'_>, id: TimerId) -> Result<Vec<Reversal>> {
    let Some(trace) = undoing.trace::<StatusAspect>(id).await?.pop() else { return Ok(Vec::new()) };
    let core = undoing.core;
    let (mut earlier, present) = Timer::load(core, id)?;
    if let Some((_, set, extended)) = trace.before {
        (earlier.set, earlier.extended) = (Some(set), extended);
    }
    let config = earlier.config(core, id)?;
    let next = earlier.next_with(&config, core.clock().now()).await?;
    let (being, is_moved) = (core.being_entry(config.being)?, !config.has_times_of(&present));
    let decided = undoing.decide::<Timer>(id, move |timer, batch| {
        let reversal = trace.settle(timer, || {
            let Some((before, set, extended)) = trace.before else {
                timer.end(batch, id, true);
                return Ok(());
            };
            if being.status == BeingStatus::Retired {
                return Err(format!("{} is retired", being.name));
            }
            if timer.has_ended() {
                batch.add(Draft::new(Stream::Timers, TimerRestored { timer: id, being: being.id }));
            }
            if timer.set != Some(set) {
                batch.add(Draft::new(Stream::Timer(id), TimerReverted { set, extended }));
            }
            match before {
                TimerStatus::Active if timer.status == before && is_moved => {
                    _ = timer.move_to(batch, id, next, None)
                }
                _ if timer.status == before => {}
                TimerStatus::Active => _ = timer.resume(batch, id, next),
                _ => _ = timer.pause(batch, id, None),
            }
            Ok(())
        });
        Ok(vec![reversal])
    });
    decided.await
}

pub(crate) struct TimerUndo;

#[async_trait]
impl Undo for TimerUndo {
    fn classify(&self, _: Stream, event: &Event) -> Option<Effect> {
        matches!(event, Event::Timer(_)).then_some(Effect::Reversible)
    }

    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        match stream {
            Stream::Timer(id) => undo(undoing, id).await,
            _ => Ok(Vec::new()),
        }
    }
}
