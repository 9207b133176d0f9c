//! The scheduler in a being's actor. It starts a child task for each turn that is due and for each call that
//! the user makes, and never waits for them.

use std::collections::{BTreeSet, HashMap};

use futures_util::FutureExt;
use ractor::ActorRef;
use silica_events::{
    BeingEvent, BeingId, BeingStatus, CallEvent, CallOrigin, CallResumed, Draft, Event, PermissionEvent,
    Record, Seq, Stream, TurnEvent, TurnSuspended, WorkKind, log::Appended,
};
use tokio::{sync::watch, task::JoinSet};

use super::{driver, retry};
use crate::{
    Core, Error, Result,
    being::{Being, Turn},
    entities::{Message, Scheduler},
    model, tool,
};

struct TurnScheduler {
    core: Core,
    id: BeingId,
    /// The turns that are running. Turns that are only being closed don't count.
    running: BTreeSet<Seq>,
    /// The cancellation signal of each child task, by the id of its turn or call.
    children: HashMap<Seq, watch::Sender<bool>>,
    /// The child tasks, which are aborted when the actor stops.
    tasks: JoinSet<()>,
}

impl TurnScheduler {
    fn start<F>(
        &mut self,
        myself: &ActorRef<Message>,
        work: Seq,
        child: impl FnOnce(Core, watch::Receiver<bool>) -> F,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        if self.children.contains_key(&work) {
            return;
        }
        let (cancel, cancelled) = watch::channel(false);
        self.children.insert(work, cancel);
        // A turn's future is large, and the task below would keep room for it twice.
        let child = child(self.core.clone(), cancelled).boxed();
        let (core, myself) = (self.core.clone(), myself.clone());
        // The handle keeps the being in memory until the actor has handled `ChildEnded`.
        let handle = core.entity::<Being>(self.id);
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(async move {
            let stall = core.log.watch_for_stall();
            let mut ended = driver::catching_panics(child).await;
            if ended.is_err() && (stall.has_stalled() || core.log.work(work).is_none()) {
                ended = Ok(());
            }
            // On a full disk, starting again at once would only fail again.
            if core.writable().await.is_ok() {
                let _ = myself.cast(Message::ChildEnded(work, ended, Box::new(handle)));
            }
        });
    }

    /// Whether a turn is a summary that another turn's task is running. That task also ends it.
    fn is_run_by_another_turn(&self, being: &Being, turn: &Turn) -> bool {
        let mut others = self.running.iter().filter_map(|other| being.turns.get(other));
        others.any(|other| other.waits_for(turn) && (turn.parent == Some(other.id) || turn.opening.is_some()))
    }
}

impl Scheduler for TurnScheduler {
    fn start_due_work(&mut self, myself: &ActorRef<Message>) -> Result<()> {
        let (core, id) = (self.core.clone(), self.id);
        // An actor that was still starting when the others were stopped ends a moment after them.
        if core.tree().is_stopped() {
            return Ok(());
        }
        let (status, settings) = (core.being_entry(id)?.status, core.settings()?);
        let may_run = |work| core.takes_up(work);
        let (calls, to_cancel, due, waits) = core.entity::<Being>(id).read(|being| {
            let deferred = retry::Deferred::of(&core, being, &settings.limits);
            let calls = being
                .calls
                .values()
                .filter(|call| call.is_direct() && (call.cancelled || may_run(call.id)))
                .map(|call| (call.id, call.cancelled));
            let to_cancel =
                being.turns.values().filter(|turn| turn.progress.cancelled || status == BeingStatus::Retired);
            let to_cancel = to_cancel.filter(|turn| !self.is_run_by_another_turn(being, turn));
            (
                calls.collect::<Vec<_>>(),
                to_cancel.map(|turn| turn.id).collect::<Vec<_>>(),
                being.due_turns(
                    &settings.limits,
                    |turn| self.running.contains(&turn),
                    |turn| deferred.allows(turn),
                ),
                deferred.waits(),
            )
        })?;
        for (call, is_cancelled) in calls {
            self.start(myself, call, |core, mut cancelled| async move {
                tokio::select! {
                    biased;
                    true = async { cancelled.wait_for(|&cancelled| cancelled).await.is_ok() } => {}
                    ran = run_direct(&core, id, call), if !is_cancelled => return ran,
                    else => {}
                }
                tool::abandon(&core, id, call, Error::failed("it was cancelled")).await
            });
            self.children
                .entry(call)
                .and_modify(|cancel| cancel.send_modify(|cancelled| *cancelled = is_cancelled));
        }
        for turn in to_cancel {
            self.start(myself, turn, |core, cancelled| driver::run(core, id, turn, cancelled));
            self.children.entry(turn).and_modify(|cancel| cancel.send_modify(|cancelled| *cancelled = true));
        }
        for (turn, deferral) in waits.into_iter().filter(|_| status == BeingStatus::Active) {
            self.start(myself, turn, |core, cancelled| retry::wait(core, deferral, cancelled));
        }
        for turn in due.into_iter().filter(|_| status == BeingStatus::Active) {
            self.running.insert(turn);
            self.start(myself, turn, |core, cancelled| driver::run(core, id, turn, cancelled));
        }
        Ok(())
    }

    fn child_ended(&mut self, work: Seq) {
        self.children.remove(&work);
        self.running.remove(&work);
    }
}

/// Runs a call that belongs to no turn, counting its restarts as a turn does.
async fn run_direct(core: &Core, being: BeingId, call: Seq) -> Result<()> {
    if core.is_inherited(call) {
        let restarts =
            core.entity::<Being>(being).read(|being| being.call(call).map_or(0, |call| call.restarts))?;
        if restarts >= core.settings()?.limits.recoveries.get() {
            return tool::abandon(core, being, call, Error::failed("the engine kept stopping")).await;
        }
        core.append_patiently(|batch| {
            batch.add(Draft::new(Stream::Being(being), CallResumed {}).caused_by(call))
        })
        .await?;
        core.log.sync_through_stall().await?;
    }
    tool::run(core, being, call).await
}

/// Gives each being's actor a scheduler for its turns.
pub(crate) fn attach(core: &Core) {
    let upgrade = core.downgrade();
    core.entities().set_schedulers(Box::new(move |stream| {
        let Stream::Being(id) = stream else { return None };
        let (running, children, tasks) = Default::default();
        Some(Box::new(TurnScheduler { core: upgrade()?, id, running, children, tasks }))
    }));
}

/// Wakes the beings that have open work, and settles the plain requests that an earlier run left open.
pub(crate) fn resume_open_work(core: &Core) {
    let open = core.log.open_work();
    let plain = open.iter().filter(|work| (work.kind, work.stream) == (WorkKind::Request, Stream::Engine));
    plain.filter(|work| core.is_inherited(work.id)).for_each(|work| model::settle_interrupted(core, work.id));
    for stream in open.iter().map(|work| work.stream).collect::<BTreeSet<_>>() {
        if let Stream::Being(being) = stream {
            wake(core, being);
        }
    }
}

/// Runs one turn that an earlier run left open, even if this engine resumes nothing else.
pub fn take_up(core: &Core, being: BeingId, turn: Seq) {
    if core.log.work(turn).is_some() {
        core.ask_again(turn);
        wake(core, being);
    }
}

/// Wakes the beings that these events give work to.
pub(crate) fn wake_for(core: &Core, appended: &Appended<'_>) {
    appended.records.iter().filter_map(|record| woken_by(record)).for_each(|being| wake(core, being));
}

/// The being that has something new to do because of this event.
fn woken_by(record: &Record) -> Option<BeingId> {
    let own = if let Stream::Being(being) = record.envelope.stream { Some(being) } else { None };
    match record.event.as_ref()? {
        Event::Turn(TurnEvent::MessageReceived(_) | TurnEvent::TurnCancelRequested(_)) => own,
        Event::Call(CallEvent::ToolCalled(called)) => {
            own.filter(|_| matches!(called.origin, CallOrigin::User(_) | CallOrigin::AsBeing(_)))
        }
        Event::Permission(PermissionEvent::ApprovalRequested(_)) => own,
        Event::Being(BeingEvent::BeingStatusChanged(changed)) => Some(changed.being),
        _ => None,
    }
}

/// Has a being look for work, and starts its actor if need be.
fn wake(core: &Core, being: BeingId) {
    let being = core.entity::<Being>(being);
    being.post(Message::Wake(Box::new(being.clone())));
}

/// Records that a being's running turns were stopped on purpose, so that this doesn't count as a crash.
pub(crate) fn suspend(core: &Core, being: BeingId) -> Result<()> {
    core.entity::<Being>(being).decide_now(|state, batch| {
        let runs_here = |turn: &&Turn| core.takes(turn.id, turn.scenario);
        for turn in state
            .turns
            .values()
            .filter(runs_here)
            .filter(|turn| turn.opening.is_some() && !turn.progress.suspended)
        {
            batch.add(Draft::new(Stream::Being(being), TurnSuspended { turn: turn.id }).caused_by(turn.id));
        }
        Ok(())
    })
}
