//! Ending a turn, together with whatever it leaves open and whatever follows from it.

use silica_events::{
    Batch, BeingId, Draft, ErrorCode, Event, MessageReceived, Seq, Stream, Subject, Topic, TurnFinished,
    TurnOutcome,
};

use super::{Being, OpenCall};
use crate::{Core, Error, Result, directory::Entry, inbox, model::Unanswered, supervisor::Standing, tool};

/// A turn that is about to end. Nothing of it is running any more.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Ending {
    /// Whose turn.
    pub being: Entry,
    /// Which.
    pub turn: Seq,
    /// Its message, unless that was erased.
    pub message: Option<MessageReceived>,
    /// How it ends.
    pub outcome: TurnOutcome,
    /// The text of its reply, if it has one.
    pub reply: Option<String>,
    /// Whether the user is told of a failure. An extension that tells them in better words turns it off.
    pub tell_user: bool,
    failed_calls: Vec<Seq>,
    request: Option<Unanswered>,
}

impl Ending {
    pub(super) async fn finish(
        core: &Core,
        being: BeingId,
        turn: Seq,
        mut outcome: TurnOutcome,
    ) -> Result<()> {
        if let TurnOutcome::Failed { message, .. } = &mut outcome {
            core.secrets.mask_string(message);
        }
        // Closed by the being's own actor, so that a worker's `effect_started` can't slip in unseen.
        let why = Error::failed(if outcome == TurnOutcome::Cancelled {
            "the turn was cancelled"
        } else {
            "the turn was given up"
        });
        let state = core.entity::<Being>(being);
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
        let Some(progress) = state.read(|state| state.turns.get(&turn).map(|turn| turn.progress.clone()))?
        else {
            return Ok(());
        };
        let message = core.log.record(turn)?.get::<MessageReceived>().cloned();
        let reply = match outcome {
            TurnOutcome::Replied { reply } => {
                core.log.record(reply)?.event.as_ref().and_then(Event::text).map(str::to_owned)
            }
            _ => None,
        };
        let ending = Self {
            being: core.being_entry(being)?,
            turn,
            tell_user: is_news(message.as_ref().map(|message| message.subject), &outcome),
            message,
            outcome,
            reply,
            failed_calls: progress.failed.iter().map(|failed| failed.id).collect(),
            request: progress.request.map(|request| Unanswered::find(core, request)).transpose()?,
        };
        for extension in &core.extensions {
            match extension.close_turn(core, &ending).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                // The being's actor is restarted and tries again, but not for ever: it has other work.
                Err(error) if !keeps_crashing(core, being) => return Err(error),
                Err(error) => {
                    tracing::error!(%being, %turn, %error, "the turn ends without what should follow from it")
                }
            }
        }
        core.append_patiently(|batch| ending.record(batch)).await.map(drop)
    }

    /// Adds `turn_finished` to a batch, makes it the cause of what follows there, and returns it.
    pub fn record(&self, batch: &mut Batch<'_>) -> Seq {
        self.request.iter().for_each(|request| request.record(batch));
        let finished = TurnFinished {
            turn: self.turn,
            outcome: self.outcome.clone(),
            failed_calls: self.failed_calls.clone(),
        };
        let finished = batch.add(Draft::new(Stream::Being(self.being.id), finished).caused_by(self.turn));
        batch.set_cause(finished);
        if let Some(error) = self.error().filter(|_| self.tell_user) {
            let topic = if error.code == ErrorCode::Limit { Topic::Limit } else { Topic::Failure };
            inbox::post(
                batch,
                finished,
                Some(self.being.id),
                topic,
                format!("Turn {} of {} failed: {error}", self.turn, self.being.name),
            );
        }
        finished
    }

    /// Why there is no reply, if there is none.
    pub fn error(&self) -> Option<Error> {
        Error::of_turn(&self.outcome)
    }
}

fn keeps_crashing(core: &Core, being: BeingId) -> bool {
    core.tree.crashes.standing(&Stream::Being(being).to_string()).is_some_and(Standing::breaker_open)
}

/// The user sees their own turn fail, and a failed summary is worked around. But they may have left,
/// so what only they can mend is also kept for them.
fn is_news(subject: Option<Subject>, outcome: &TurnOutcome) -> bool {
    match (subject, outcome) {
        (Some(Subject::Summary { .. }), _) | (_, TurnOutcome::Replied { .. } | TurnOutcome::Cancelled) => {
            false
        }
        (Some(Subject::User), TurnOutcome::Failed { code, needs_user, .. }) => {
            *needs_user || *code == ErrorCode::Limit
        }
        _ => true,
    }
}

impl Error {
    /// Why a turn that ended so has no reply, if it has none.
    pub fn of_turn(outcome: &TurnOutcome) -> Option<Self> {
        match outcome {
            TurnOutcome::Replied { .. } => None,
            TurnOutcome::Failed { code, message, .. } => Some(Self { code: *code, message: message.clone() }),
            TurnOutcome::Cancelled => Some(Self::failed("the turn was cancelled")),
            TurnOutcome::Parked => Some(Self::limit(
                "the turn was parked, because the engine kept stopping while it ran (limits.recoveries)",
            )),
        }
    }
}
