//! Retrying turns that nobody waits for. Such a turn stays open through an outage or a spent budget, so it
//! survives restarts and repeats none of its calls. While it waits, it has no running task.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use silica_events::{
    BeingId, DeferralReason, Draft, LogError, MessageReceived, ModelCorrected, ModelFault, NoticePosted,
    Scenario, Seq, Stream, Timestamp, Topic, TurnDeferred, TurnOutcome, TurnPurpose,
};
use tokio::{sync::watch, time::Instant};

use super::{TurnHooks, waiting::is_awaited};
use crate::{
    Core, Error, Result,
    being::{Being, Deferral, Turn},
    inbox,
    settings::Limits,
    text,
};

/// The wait doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// A spent budget is checked this often, since an edit of `config.toml` leaves no event to wait for.
const BUDGET_WAIT: Duration = Duration::from_secs(3600);
/// The notice quotes this much of a timer's message, so that a reminder gets through without a model.
const REMINDER_BYTES: usize = 2000;
const CUT_OFF: &str = "Your reply was cut off by a budget, and nobody has seen it. Write it again, whole.";

/// Defers a turn that would end with this outcome, or returns the outcome that it ends with. `resets` is when
/// the budget that refused the turn begins anew.
pub(super) async fn defer_or_end(
    core: &Core,
    (being, id): (BeingId, Seq),
    mut outcome: TurnOutcome,
    resets: Option<Timestamp>,
) -> Result<Option<TurnOutcome>> {
    let TurnOutcome::Failed { message, .. } = &mut outcome else { return Ok(Some(outcome)) };
    let turn = core.entity::<Being>(being).read(|being| being.turns.get(&id).cloned())?;
    let Some(turn) = turn.filter(|turn| is_unattended(core, turn)) else { return Ok(Some(outcome)) };
    // A timer pauses for a bad key, a task is kept, and a chat is answered. A trigger's message would be lost.
    let is_trigger = matches!(turn.subject, TurnPurpose::Trigger(_));
    let reason = match turn.progress.final_fault() {
        _ if resets.is_some() => DeferralReason::Budget,
        _ if turn.progress.is_outage() => DeferralReason::Outage,
        Some(ModelFault::Account) if is_trigger => DeferralReason::Account,
        _ => return Ok(Some(outcome)),
    };
    let (now, hours) = (core.clock().now(), core.settings()?.limits.retry_hours);
    let (waits, since) = turn.progress.deferral_for(reason).map_or((0, now), |it| (it.waits, it.since));
    if reason == DeferralReason::Outage && now.since(since) >= hours.seconds() * 3600 {
        *message = format!("it was given up after {hours} hours of retries (limits.retry_hours): {message}");
        return Ok(Some(outcome));
    }
    let back_off = FIRST_WAIT.saturating_mul(2u32.saturating_pow(waits)).min(LONGEST_WAIT);
    let until = resets.map_or(now + back_off, |resets| resets.min(now + BUDGET_WAIT));
    // The user hears of an outage once, and again only of what they could mend.
    let is_news = match reason {
        DeferralReason::Outage => !was_told(core, &turn),
        _ => turn.progress.deferral.is_none_or(|it| it.reason != reason),
    };
    let notice = is_news.then(|| notice(core, being, &turn, reason, message)).transpose()?;
    let topic = if reason == DeferralReason::Budget { Topic::Limit } else { Topic::Failure };
    let stream = Stream::Being(being);
    core.append_patiently(|batch| {
        batch.set_cause(id);
        if turn.progress.reply.is_some() {
            batch.add(Draft::new(stream, ModelCorrected { turn: id, text: CUT_OFF.to_owned() }));
        }
        let deferred = batch.add(Draft::new(stream, TurnDeferred { turn: id, until, reason }));
        if let Some(text) = &notice {
            inbox::post(batch, deferred, Some(being), topic, text.clone());
        }
    })
    .await?;
    Ok(None)
}

/// Tells the user if a model that was first asked at `since` is still silent after a while, since its timeouts and
/// retries can take most of an hour. The request goes on. Work on tasks and projects is not due at any time.
pub(super) async fn tell_if_late(
    core: &Core,
    (being, id): (BeingId, Seq),
    since: Instant,
    has_begun: &AtomicBool,
) -> Result<()> {
    let patience = core.settings()?.limits.model_late_seconds;
    tokio::time::sleep_until(since + patience.seconds()).await;
    let turn = core.entity::<Being>(being).read(|being| being.turns.get(&id).cloned())?;
    let Some(turn) = turn.filter(|turn| matches!(turn.scenario, Scenario::Timer | Scenario::Chat)) else {
        return Ok(());
    };
    if !has_begun.load(Relaxed) && is_unattended(core, &turn) && !was_told(core, &turn) {
        let cause = format!("the model has not answered within {patience} s (limits.model_late_seconds)");
        let text = notice(core, being, &turn, DeferralReason::Outage, &cause)?;
        core.append_patiently(|batch| inbox::post(batch, id, Some(being), Topic::Failure, text.clone()))
            .await?;
    }
    Ok(())
}

/// Whether the user has heard that a turn is late.
fn was_told(core: &Core, turn: &Turn) -> bool {
    let mut later = core.log.stream_back(Stream::Inbox).flatten().take_while(|it| it.seq() > turn.id);
    turn.progress.deferral.is_some()
        || later.any(|it| {
            it.envelope.cause == Some(turn.id)
                && it.get::<NoticePosted>().is_some_and(|it| it.topic == Topic::Failure)
        })
}

fn notice(core: &Core, being: BeingId, turn: &Turn, reason: DeferralReason, cause: &str) -> Result<String> {
    let (name, message) = (core.being_entry(being)?.name, core.text_at(turn.id)?);
    let what = match turn.subject {
        TurnPurpose::Timer(timer) => format!("{timer} (\"{}\")", text::excerpt(&message, REMINDER_BYTES)),
        TurnPurpose::Trigger(trigger) => format!("{trigger} (\"{}\")", text::brief(&message)),
        TurnPurpose::Task { task, .. } => format!("The work of {name} on {task}"),
        TurnPurpose::User => format!("The answer of {name} to \"{}\"", text::brief(&message)),
        _ => format!("Turn {} of {name}", turn.id),
    };
    let next = match reason {
        DeferralReason::Outage => {
            format!("It is tried again for {} hours", core.settings()?.limits.retry_hours)
        }
        DeferralReason::Budget => "It goes on by itself when the budget allows".to_owned(),
        DeferralReason::Account => "It goes on by itself once that is mended".to_owned(),
    };
    Ok(format!("{what} is late: {}. {next}.", cause.trim_end_matches('.')))
}

/// Whether nobody is there to see a turn fail. A summary is not retried, because its failure is worked around.
fn is_unattended(core: &Core, turn: &Turn) -> bool {
    if core.registry().all::<dyn TurnHooks>().iter().any(|hooks| hooks.is_unattended(core, turn.id)) {
        return !turn.is_summary();
    }
    let also = match turn.subject {
        TurnPurpose::Summary { .. } => return false,
        TurnPurpose::User => turn.place.map(|place| place.conversation.0),
        TurnPurpose::Chat(_) => {
            let record = core.log.record(turn.id).ok();
            record.and_then(|it| Some(it.get::<MessageReceived>()?.chain.root))
        }
        _ => None,
    };
    !also.into_iter().chain([turn.id]).any(|awaited| is_awaited(core, awaited))
}

/// A wait ends early if a setting has changed, or if the clock was set back.
fn is_over(core: &Core, deferral: &Deferral) -> bool {
    !(deferral.at..deferral.until).contains(&core.clock().now())
        || core.log.stream_head(Stream::Settings).is_ok_and(|changed| changed > deferral.event)
}

/// The turns of a being that wait to be tried again.
pub(super) struct Deferred<'a> {
    core: &'a Core,
    turns: Vec<(&'a Turn, Deferral)>,
    /// Whether so many tasks wait that no further one is started, only to fail and be reported too.
    holds_tasks: bool,
}

impl<'a> Deferred<'a> {
    pub fn of(core: &'a Core, being: &'a Being, limits: &Limits) -> Self {
        let deferred = being.turns.values().filter_map(|turn| Some((turn, turn.progress.deferred()?)));
        let turns: Vec<_> =
            deferred.filter(|(turn, it)| core.takes(turn.id, turn.scenario) && !is_over(core, it)).collect();
        let tasks = turns.iter().filter(|(turn, _)| turn.scenario == Scenario::Task).count();
        Self { core, turns, holds_tasks: tasks >= limits.work_at_once.size() }
    }

    /// Their ids and their deferrals.
    pub fn waits(&self) -> Vec<(Seq, Deferral)> {
        self.turns.iter().map(|(turn, deferral)| (turn.id, *deferral)).collect()
    }

    /// Whether a turn may run now. New turns keep their order behind a deferred one, unless someone waits for them.
    pub fn allows(&self, turn: &Turn) -> bool {
        let is_held = match turn.opening {
            Some(_) => self.turns.iter().any(|(waiting, _)| waiting.id == turn.id),
            None => {
                let is_behind = (self.holds_tasks && turn.scenario == Scenario::Task)
                    || self.turns.iter().any(|(waiting, _)| waiting.shares_queue_with(turn));
                is_behind && is_unattended(self.core, turn)
            }
        };
        !is_held && self.core.takes(turn.id, turn.scenario)
    }
}

/// Returns when a deferral is over, or its turn is cancelled.
pub(super) async fn wait(core: Core, deferral: Deferral, mut cancelled: watch::Receiver<bool>) -> Result<()> {
    let mut commits = core.log.progress();
    loop {
        let seen = core.clock().now();
        if is_over(&core, &deferral) {
            return Ok(());
        }
        tokio::select! {
            () = async { drop(cancelled.wait_for(|&cancelled| cancelled).await) } => return Ok(()),
            commit = commits.changed() => commit.map_err(|_| Error::from(LogError::Closed))?,
            () = core.clock().sleep_until(deferral.until) => {}
            () = core.clock().wait_for_change(seen) => {}
        }
    }
}
