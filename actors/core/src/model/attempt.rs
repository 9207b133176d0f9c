//! One attempt at a model request: reserve its cost, record it, send it, and settle.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use silica_events::{AfterFailure, Cost, Finish, ModelFault, Overflow, Seq};
use silica_models::{Delta, ModelError, Preparation, Reply, Request, WrittenCall};

use super::{
    LastBody, Refusal, Requester, Resolved,
    fallback::Choice,
    record::{self, Charge},
    reservation::{Reservation, reserve},
};
use crate::{
    Core, Error, Result,
    being::Lists,
    live::Piece,
    prompt,
    settings::{Settings, Source},
};

/// A request that a full disk held up for longer is reserved again, since another day's budget may apply by then.
const RESERVATION_LIFE: Duration = Duration::from_secs(60);

/// The result of a request that was sent.
pub(crate) struct AttemptResult {
    /// The position of the `model_responded` or `model_failed` event.
    pub outcome: Seq,
    /// The calls in the reply to a plain request. They are neither recorded nor run.
    pub calls: Vec<WrittenCall>,
}

/// Resolves the named profile, or the default one. If its model can't be reached, this records a failed
/// attempt and returns that event's position as the inner error.
pub(crate) async fn resolve_or_record(
    core: &Core,
    name: Option<&str>,
    requester: &Requester,
) -> Result<Result<Arc<Resolved>, Seq>> {
    let settings = core.settings()?;
    let (name, picked) = match name {
        Some(name) => (name.to_owned(), None),
        None => core.models().look_for_default(core, &settings).await,
    };
    let choice = Choice::new(core, &settings, requester, &name);
    if let Some((why, fallback)) = choice.skip()? {
        let next = AfterFailure::Fallback(fallback);
        return record::failure(core, requester, None, &why, None, next).await.map(Err);
    }
    let mut error = match resolve_and_prepare(core, &settings, &name, requester).await {
        Ok(resolved) => return Ok(Ok(resolved)),
        Err(error) => error,
    };
    if let Some(why) = picked {
        // The user didn't choose this profile, so an unreachable server is not retried.
        error.retryable &= error.fault != ModelFault::Unreachable;
        error.message = format!(
            "{}. The profile {name} was tried because {why}; `silica init` sets a model up",
            error.message.trim_end_matches('.')
        );
    }
    let next = after_failure(core, &settings, &choice, requester, &error)?;
    record::failure(core, requester, None, &error, None, next).await.map(Err)
}

async fn resolve_and_prepare(
    core: &Core,
    settings: &Settings,
    name: &str,
    requester: &Requester,
) -> Result<Arc<Resolved>, ModelError> {
    let resolved = core.models().resolve(core, settings, name).await?;
    let mut report = |step| {
        if let Preparation::Notice(text) = &step {
            tracing::info!("{text}");
        }
        core.live.send(requester.turn_id(), requester.cause, || Piece::Preparation(step));
    };
    if !resolved.model.prepare(&mut report).await? {
        return Ok(resolved);
    }
    core.models().forget(&resolved.name);
    core.models().resolve(core, settings, name).await
}

/// Makes one attempt. `before` is the thread's last request.
pub(crate) async fn attempt(
    core: &Core,
    requester: &Requester,
    profile: &Resolved,
    draft: prompt::Draft,
    before: Option<(Seq, Lists)>,
    last_body: &mut LastBody,
) -> Result<Result<AttemptResult, Refusal>> {
    let settings = core.settings()?;
    let refused = |refusal| Ok(Err(refusal));
    if let Some(error) = missing_price_error(core, &settings, profile)? {
        return refused(Refusal { error, resets: None });
    }
    let slots = core.models().slots(settings.limits.model_calls_at_once);
    let _slot = slots.acquire().await;
    let (bytes, can_shrink) = (draft.bytes, draft.can_shrink);
    let (window, dialect) = (draft.parameters.context_tokens, draft.parameters.dialect);
    let stall = core.log.watch_for_stall();
    let (mut reservation, request) = match reserve(core, requester, profile, draft, before, last_body).await?
    {
        Ok(reserved) => reserved,
        Err(refusal) => return refused(refusal),
    };
    // The other turns that are ready to run go first, so that their requests share this sync.
    tokio::task::yield_now().await;
    core.log.sync_through_stall().await?;
    let (id, now) = (reservation.request, core.clock().now());
    if stall.has_stalled() && now.since(core.log.envelope(id)?.time) > RESERVATION_LIFE {
        let unsent = Charge { request: id, cost: Cost::default(), reported: false };
        let why =
            ModelError::new(ModelFault::Interrupted, "the request was not sent while the disk was full");
        let outcome =
            record::failure(core, requester, Some(unsent), &why, None, AfterFailure::Retry(now)).await?;
        return Ok(Ok(AttemptResult { outcome, calls: Vec::new() }));
    }

    let choice = Choice::new(core, &settings, requester, &profile.name);
    requester.has_begun.store(false, Relaxed);
    let sent = tokio::select! {
        biased;
        sent = send(core, &settings, profile, requester, &mut reservation, request) => sent,
        silence = choice.wait(id) => Err(silence),
    };
    let usage = sent.as_ref().ok().and_then(|reply| reply.usage);
    let cost = match (usage, &sent) {
        (Some(usage), _) => profile.cost(usage),
        (None, Err(error)) if !error.maybe_charged => Cost::default(),
        (None, _) => reservation.estimate(),
    };
    let charge = Charge { request: reservation.request, cost, reported: usage.is_some() };
    let mut error = match sent
        .and_then(|reply| empty_reply_error(&reply, &profile.name).map_or(Ok(reply), Err))
    {
        Ok(reply) => {
            let cut_off_by = reservation.lowered_by.filter(|_| reply.finish == Finish::Length);
            let calls = if requester.turn.is_none() { reply.calls.clone() } else { Vec::new() };
            let outcome = record::response(core, requester, charge, reply).await?;
            // A truncated reply must not be taken as complete, and the budget can't pay for the rest.
            return cut_off_by.map_or(Ok(Ok(AttemptResult { outcome, calls })), |cap| refused(cap.cut_off()));
        }
        Err(error) => error,
    };
    let overflow = (error.fault == ModelFault::Overflow)
        .then_some(Overflow { prompt_bytes: bytes as u32, context_tokens: error.context_tokens });
    if let Some(overflow) = overflow {
        profile.learn_from(overflow);
        // Another attempt is worth making only if its prompt or its output limit would differ.
        let is_narrowed = profile.parameters(None).context_tokens < window;
        (error.retryable, error.retry_after) = (can_shrink || is_narrowed, Some(Duration::ZERO));
    } else if error.fault == ModelFault::Unreachable {
        core.models().forget(&profile.name);
    }
    let next = match profile.changes_dialect_after(dialect, &error) {
        true => AfterFailure::Retry(core.clock().now()),
        false => after_failure(core, &settings, &choice, requester, &error)?,
    };
    let outcome = record::failure(core, requester, Some(charge), &error, overflow, next).await?;
    Ok(Ok(AttemptResult { outcome, calls: Vec::new() }))
}

/// Refuses a model without a price if the user has set a cap on money, because that cap can't be enforced.
/// The model is allowed if the user has also set the token cap that applies to it.
fn missing_price_error(core: &Core, settings: &Settings, profile: &Resolved) -> Result<Option<Error>> {
    let is_set = |key| core.sources().source(core, key).map(|source| source != Source::Default);
    if profile.price().is_some() || is_set("budgets.unpriced_day_tokens")? {
        return Ok(None);
    }
    let name = &profile.name;
    Ok(settings.budgets.money_caps().find(|key| is_set(key).unwrap_or(true)).map(|key| {
        Error::limit(format!(
            "{key} is set, but the price of the profile {name} is not known; set AIClients.{name}.InputPrice and \
             OutputPrice, to 0 if it is free, or cap it in tokens by setting budgets.unpriced_day_tokens"
        ))
    }))
}

/// Returns the error for a reply that is empty or a refusal.
fn empty_reply_error(reply: &Reply, profile: &str) -> Option<ModelError> {
    let (fault, what) = match reply.finish {
        _ if !reply.text.trim().is_empty() || !reply.calls.is_empty() => return None,
        // The output limit is reported elsewhere: to the model in a turn, and to the caller of a plain
        // request.
        Finish::Length => return None,
        Finish::Refusal => (ModelFault::Rejected, "refused to answer"),
        _ => (ModelFault::Empty, "gave an empty reply"),
    };
    Some(ModelError::new(fault, format!("the model of the profile {profile} {what}")))
}

async fn send(
    core: &Core,
    settings: &Settings,
    profile: &Resolved,
    requester: &Requester,
    reservation: &mut Reservation<'_>,
    request: Request,
) -> Result<Reply, ModelError> {
    let turn = requester.turn_id();
    reservation.is_sent = true;
    let mut on_delta = |delta: Delta<'_>| {
        reservation.count(delta);
        requester.has_begun.fetch_or(delta != Delta::Written(0), Relaxed);
        let masked = |text: &str| core.secrets.mask(text).into_owned();
        match delta {
            Delta::Text(text) => {
                core.live.write(turn, reservation.request, text, || Piece::Text(masked(text)))
            }
            Delta::Reasoning(text) => {
                core.live.send(turn, reservation.request, || Piece::Reasoning(masked(text)))
            }
            _ => {}
        }
    };
    let allowed = settings.limits.model_seconds;
    let reply = tokio::time::timeout(allowed.seconds(), profile.model.complete(request, &mut on_delta)).await;
    let late = || format!("the model did not finish within {allowed} seconds (limits.model_seconds)");
    let reply = reply.map_err(|_| ModelError::new(ModelFault::Broken, late()))??;
    reservation.count_reply(&reply);
    Ok(reply)
}

fn after_failure(
    core: &Core,
    settings: &Settings,
    choice: &Choice<'_>,
    requester: &Requester,
    error: &ModelError,
) -> Result<AfterFailure> {
    if requester.is_test {
        return Ok(AfterFailure::GiveUp);
    }
    let failures = requester.attempts + 1;
    let wait = error.wait(failures, core.log.head().0);
    if let Some(wait) = wait.filter(|_| failures < settings.limits.model_attempts.get())
        && !choice.is_too_slow(error)?
    {
        return Ok(AfterFailure::Retry(core.clock().now() + wait));
    }
    Ok(choice.after(error)?.map_or(AfterFailure::GiveUp, AfterFailure::Fallback))
}
