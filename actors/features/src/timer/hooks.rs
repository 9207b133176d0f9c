//! How timers take part in turns, and in the engine's start and a being's retirement.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use silica_core::{
    Core, Lifecycle, Result,
    turn::{Ending, Opening, TurnHooks},
};
use silica_events::{
    BeingId, Record, Seq, TimerExtended, TimerRemoved, TimerReverted, TurnPurpose, log::Appended,
};
use tokio::sync::Notify;

use super::{Timers, clock::ClockWatch, grants, run, scheduler::Scheduler, script, state};

#[derive(Default)]
pub(super) struct TimerHooks {
    scheduler: Arc<Scheduler>,
    clock: Arc<ClockWatch>,
    needs_changed: Arc<Notify>,
}

#[async_trait]
impl TurnHooks for TimerHooks {
    fn first_call(
        &self,
        core: &Core,
        turn: Seq,
        subject: TurnPurpose,
    ) -> Result<Option<(&'static str, Value)>> {
        let TurnPurpose::Timer(timer) = subject else { return Ok(None) };
        script::call(core, timer, turn)
    }

    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let TurnPurpose::Timer(timer) = opening.message.subject else { return Ok(()) };
        run::open(core, timer, opening).await
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        let subject = ending.message.as_ref().map(|message| message.subject);
        let Some(TurnPurpose::Timer(timer)) = subject else { return Ok(false) };
        run::close(core, timer, ending).await.map(|()| true)
    }
}

#[async_trait]
impl Lifecycle for TimerHooks {
    async fn start(&self, core: &Core) -> Result<()> {
        if let Err(error) = self.clock.start(core).await {
            tracing::warn!(%error, "the clock could not be checked against the log");
        }
        if let Err(error) = grants::revoke_unneeded(core).await {
            tracing::warn!(%error, "the grants of timers that have ended were not revoked yet");
        }
        Ok(())
    }

    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        for timer in core.entity::<Timers>(()).read(|timers| timers.of(being).collect::<Vec<_>>())? {
            state::cancel(core, timer, cause).await?;
        }
        Ok(())
    }

    fn appended(&self, _core: &Core, appended: &Appended<'_>) {
        self.scheduler.update(appended);
        self.clock.appended(appended);
        let changes_needs = |it: &Arc<Record>| {
            it.is::<TimerRemoved>() || it.is::<TimerExtended>() || it.is::<TimerReverted>()
        };
        if appended.records.iter().any(changes_needs) {
            self.needs_changed.notify_one();
        }
    }

    fn resume(&self, core: &Core) {
        let (scheduler, own) = (Arc::clone(&self.scheduler), core.clone());
        core.tree().supervise("timer scheduler", move || Arc::clone(&scheduler).run(own.clone()));
        let (clock, own) = (Arc::clone(&self.clock), core.clone());
        core.tree().supervise("clock watch", move || Arc::clone(&clock).run(own.clone()));
        let (changed, own) = (Arc::clone(&self.needs_changed), core.clone());
        core.tree().supervise("timer grants", move || grants::follow(own.clone(), Arc::clone(&changed)));
    }
}
