//! Ending a turn, together with whatever it leaves open and whatever follows from it.

use silica_events::{
    BeingId, Draft, ErrorCode, Event, MessageReceived, Place, ReplyStopped, Seq, Stream, TurnOutcome,
    TurnPurpose,
};

use super::{Ending, TurnHooks, waiting};
use crate::{
    Core, Error, Result,
    being::{Being, OpenCall},
    model::UnansweredRequest,
    supervisor::Standing,
    tool,
};

/// Closes what a turn left open, and lets the features end it.
pub(super) async fn finish(core: &Core, being: BeingId, turn: Seq, outcome: TurnOutcome) -> Result<()> {
    // The being's actor closes the calls, so that no worker can record `effect_started` in between.
    let why = Error::failed(if outcome == TurnOutcome::Cancelled {
        "the turn was cancelled"
    } else {
        "the turn was given up"
    });
    let (state, written) = (core.entity::<Being>(being), core.live.take_written(turn));
    if state.read(|state| state.calls_of(turn).next().is_some())? {
        state
            .decide_patiently(move |state, batch| {
                let calls: Vec<OpenCall> =
                    state.calls_of(turn).flat_map(|call| state.call_and_children(call.id)).collect();
                calls.iter().for_each(|call| tool::close_unfinished(batch, being, call, &why));
                Ok(())
            })
            .await?;
    }
    let first = Place::first_of(being);
    let found = state.read(|state| {
        let turn = state.turns.get(&turn)?;
        let to_keep = turn.place.filter(|&place| place != first).map(|it| (it.conversation, turn.clone()));
        Some((turn.progress.clone(), turn.place, to_keep))
    })?;
    let Some((progress, place, to_keep)) = found else { return Ok(()) };
    let message = core.log.record(turn)?.get::<MessageReceived>().cloned();
    let reply = match outcome {
        TurnOutcome::Replied { reply } => {
            core.log.record(reply)?.event.as_ref().and_then(Event::text).map(str::to_owned)
        }
        _ => None,
    };
    let subject = message.as_ref().map(|message| message.subject);
    let was_read = matches!(subject, Some(TurnPurpose::User | TurnPurpose::Chat(_)));
    if let Some((request, text)) = written
        && was_read
        && outcome == TurnOutcome::Cancelled
        && progress.request == Some(request)
    {
        let stopped = Draft::new(Stream::Being(being), ReplyStopped { turn, text });
        let stopped = stopped.caused_by(turn).owned_by(core.log.envelope(turn)?.owner);
        core.append_patiently(|batch| batch.add(stopped.clone())).await?;
    }
    let is_unheard = subject == Some(TurnPurpose::User)
        && place.is_some_and(|place| {
            ![turn, place.conversation.0].iter().any(|&it| waiting::is_awaited(core, it))
        });
    let ending = Ending {
        being: core.being_entry(being)?,
        turn,
        place,
        is_unheard,
        to_keep,
        is_outage: progress.is_outage(),
        first_result: progress.first_result,
        tell_user: should_tell_user(subject, &outcome, is_unheard),
        message,
        outcome,
        reply,
        failed_calls: progress.failures_to_show(),
        request: progress.request.map(|request| UnansweredRequest::find(core, request)).transpose()?,
    };
    for hooks in core.registry().all::<dyn TurnHooks>() {
        match hooks.close_turn(core, &ending).await {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            // The being's actor restarts and retries until its breaker opens, so that its other work isn't
            // blocked for ever.
            Err(error) if !keeps_crashing(core, being) => return Err(error),
            Err(error) => {
                tracing::error!(%being, %turn, %error, "the turn ends without what should follow from it")
            }
        }
    }
    core.append_patiently(|batch| ending.record(batch)).await.map(drop)
}

fn keeps_crashing(core: &Core, being: BeingId) -> bool {
    core.tree().standing(&Stream::Being(being).to_string()).is_some_and(Standing::breaker_open)
}

/// Whether a turn's outcome goes to the user's inbox. A failed summary doesn't, because it is worked around.
/// A failure that the user sees is posted only if they must act.
fn should_tell_user(subject: Option<TurnPurpose>, outcome: &TurnOutcome, is_unheard: bool) -> bool {
    match (subject, outcome) {
        (Some(TurnPurpose::Summary { .. }), _)
        | (_, TurnOutcome::Replied { .. } | TurnOutcome::Cancelled) => false,
        (Some(TurnPurpose::User), TurnOutcome::Failed { code, needs_user, .. }) => {
            is_unheard || *needs_user || *code == ErrorCode::Limit
        }
        _ => true,
    }
}
