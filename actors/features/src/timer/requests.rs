//! The `timer` tool's requests. Each one that changes a timer commits the call together with its events.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result, actions, being,
    blocking::blocking,
    directory::Entry,
    tool::{Call, CrashKind, Output, Request, Spec},
};
use silica_events::{BeingStatus, Draft, Stream, TimerId, TimerRehearsed};

use super::{
    ChangedTimer, CreateTimer, LocalTime, Need, RunView, ScheduledTimer, StartedRun, Timer, TimerStatus,
    TimerView, UpdateTimer, firing, lookup, state, views,
};
use crate::{
    chat,
    page::{ListItem, Page, Paged},
};

actions! {
    pub(super) enum TimerAction for "timer" {
        Create(CreateTimer) = "Set a reminder. Give one of `at`, interval, cron, conditions.",
        List(ListTimers) = "Show the reminders.",
        Update(UpdateTimer),
        Delete(DeleteTimer) = "Cancel a reminder.",
        Pause(PauseTimer),
        Resume(ResumeTimer),
        Run(RunTimer) = "Rehearse now.",
        GetExecutionHistory(ListTimerRuns),
    }
}

pub(super) fn spec() -> Spec {
    Spec::new("timer", "Be woken later, once or repeatedly: reminders and schedules.").keywords(
        "timer remind schedul every daily hourly weekly later cron alarm wake erinner täglich jede wecker 提醒 定时 每",
    )
}

/// Lists the active and paused timers that the caller may see, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListTimers {
    pub being_id: Option<String>,
    #[serde(flatten)]
    pub page: Page,
}

impl Request for ListTimers {
    type View = Paged<ListItem<TimerId, TimerView>>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, ids) = (call.core().clone(), lookup::visible(call, self.being_id.as_deref())?);
        let view = move |id| TimerView::of(&core, id, &core.entity::<Timer>(id).read(Timer::clone)?);
        let mut page = blocking(move || self.page.view(ids, |id| Ok(ListItem::of(id, view(id))))).await?;
        for item in &mut page.items {
            if let ListItem::Readable(view) = item {
                let (core, (timer, config)) = (call.core(), Timer::load(call.core(), view.id)?);
                view.needs = Need::all(core, &core.being_entry(config.being)?, &config).await?;
                let deferral = views::deferral(core, &timer, config.being)?;
                view.next_retry = deferral.map(|it| LocalTime::new(it.until, view.timezone));
            }
        }
        Output::of(page)
    }
}

/// Deletes a timer. A run that is queued or waits for a retry is dropped, one under way goes on, and the history stays.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeleteTimer {
    /// Its id, or words of its message.
    pub timer_id: String,
}

impl Request for DeleteTimer {
    type View = ChangedTimer;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let id = lookup::find(call, &self.timer_id)?;
        let (timer, config) = Timer::load(call.core(), id)?;
        let waiting = views::deferral(call.core(), &timer, config.being)?.and(timer.running);
        call.commit::<Timer, _>(id, move |timer, batch| {
            check_live(timer, id)?;
            timer.end(batch, id, true);
            if let Some(run) = waiting.filter(|run| batch.is_open(run.turn)) {
                being::cancel(batch, config.being, run.turn);
            }
            Ok(ChangedTimer { id, status: TimerStatus::Deleted })
        })
        .await
    }
}

/// Keeps a timer from firing until it is resumed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PauseTimer {
    pub timer_id: String,
}

impl Request for PauseTimer {
    type View = ChangedTimer;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let id = lookup::find(call, &self.timer_id)?;
        call.commit::<Timer, _>(id, move |timer, batch| {
            check_live(timer, id)?;
            if timer.status == TimerStatus::Paused {
                return Err(Error::conflict(format!("{id} is already paused; it can be resumed or deleted")));
            }
            timer.pause(batch, id, None);
            Ok(ChangedTimer { id, status: TimerStatus::Paused })
        })
        .await
    }
}

/// Lets a paused timer fire again, from its next occurrence. If its last one has passed, it fires now.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ResumeTimer {
    pub timer_id: String,
}

impl Request for ResumeTimer {
    type View = ScheduledTimer;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, id) = (call.core(), lookup::find(call, &self.timer_id)?);
        let (set, next) = state::next_if_resumed(core, id).await?;
        let (warning, zone) = (warning(core, &core.being_entry(set.being)?), set.zone.parse()?);
        call.commit::<Timer, _>(id, move |timer, batch| {
            check_live(timer, id)?;
            if timer.status == TimerStatus::Active {
                return Err(Error::conflict(format!("{id} is not paused; it can be paused or deleted")));
            }
            let timezone = timer.resume(batch, id, next).then_some(zone);
            let (next_firing, warning) =
                (timezone.map(|zone| LocalTime::new(next, zone)), timezone.and(warning));
            Ok(ScheduledTimer {
                id,
                status: TimerStatus::Active,
                next_firing,
                timezone,
                warning,
                schedule: None,
                needs: Vec::new(),
                being: String::new(),
            })
        })
        .await
    }
}

/// Runs a timer now, without moving its schedule.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunTimer {
    pub timer_id: String,
}

impl Request for RunTimer {
    type View = StartedRun;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let id = lookup::find(call, &self.timer_id)?;
        let (set, settings) = (Timer::load(call.core(), id)?.1, call.core().settings()?);
        chat::check_hops(call).await?;
        let delivery = firing::delivery(id, &set, Some(call.chain()));
        call.commit::<Timer, _>(id, move |timer, batch| {
            check_live(timer, id)?;
            if let Some(turn) = timer.running.map(|run| run.turn) {
                return Err(Error::conflict(format!(
                    "{id} is running as turn {turn}; try again when that is over"
                )));
            }
            let turn = batch.next_seq().next();
            let rehearsed = batch.add(Draft::new(Stream::Timer(id), TimerRehearsed { turn }));
            batch.set_cause(rehearsed);
            delivery.record(batch, &settings.limits, set.being)?;
            Ok(StartedRun { id, turn })
        })
        .await
    }
}

/// Lists a timer's runs, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListTimerRuns {
    pub timer_id: String,
    #[serde(flatten)]
    pub page: Page,
}

impl Request for ListTimerRuns {
    type View = Paged<RunView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, id, page) = (call.core().clone(), lookup::find(call, &self.timer_id)?, self.page);
        Output::of(blocking(move || page.view(views::latest_runs(&core, id, page.needs())?, Ok)).await?)
    }
}

/// What would keep a timer of this being from running when it is due.
pub(super) fn warning(core: &Core, being: &Entry) -> Option<String> {
    if !core.is_resuming() {
        return Some(
            "no engine is running to fire it; start one with `silica serve` or `silica chat`".into(),
        );
    }
    (being.status == BeingStatus::Paused)
        .then(|| format!("{} is paused, so the run waits until it is resumed", being.name))
}

pub(super) fn check_live(timer: &Timer, id: TimerId) -> Result<()> {
    match timer.status {
        TimerStatus::Active | TimerStatus::Paused => Ok(()),
        TimerStatus::Done => Err(Error::conflict(format!("{id} has had its last run; create a new timer"))),
        TimerStatus::Deleted => Err(Error::not_found(format!("{id} was deleted; only its history is left"))),
    }
}
