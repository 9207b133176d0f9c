//! Following, stopping and adding to a turn that is under way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, being, turn::Waiter};
use silica_events::{
    CallOrigin, Draft, MessageAdded, MessageReceived, Record, Seq, Stream, ToolCalled, TurnPurpose, Work,
    WorkKind,
};

use super::{
    Asked, Command, Context, Done, Update,
    ask::{check_runs, report},
    updates,
};

/// Waits for a turn that something else began, and yields its [`Update`]s from its start.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    /// The turn's id.
    pub turn: Seq,
}

impl Command for Follow {
    const METHOD: &'static str = "follow";
    type Output = Asked;
    type Item = Update;

    async fn run(self, context: &Context<Update>) -> Result<Asked> {
        let (core, turn) = (&context.core, self.turn);
        let message = core.log.record(turn).ok().filter(|record| record.is::<MessageReceived>());
        let Some(Stream::Being(being)) = message.map(|record| record.envelope.stream) else {
            return Err(Error::not_found(format!("{turn} is no turn")));
        };
        check_runs(core, being, turn)?;
        let _waiter = Waiter::for_turn(core, turn);
        if context.items.is_some() {
            updates::follow(context, being, turn, core.live.subscribe()).await?;
        }
        report(core, being, turn).await
    }
}

/// Stops a turn, whether it runs or waits. Returns once it has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// The id of the turn, or of a call that was made with `call`.
    pub turn: Seq,
}

impl Command for Cancel {
    const METHOD: &'static str = "cancel";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        let can_stop = |work: &Work| {
            let origin = |record: Arc<Record>| record.get::<ToolCalled>().map(|called| called.origin.clone());
            let origin = core.log.record(work.id).ok().and_then(origin);
            work.kind == WorkKind::Turn
                || matches!(origin, Some(CallOrigin::User(_) | CallOrigin::AsBeing(_)))
        };
        let Some(Work { stream: Stream::Being(being), .. }) = core.log.work(self.turn).filter(can_stop)
        else {
            return Err(Error::not_found(format!("{} is no turn that runs or waits", self.turn)));
        };
        core.log.append(|batch| {
            being::cancel(batch, being, self.turn);
            Ok::<_, Error>(())
        })?;
        super::unless_stalled(core, &format!("turn {}", self.turn), async {
            Ok(core.log.work_closed(self.turn).await?)
        })
        .await?;
        Ok(Done {})
    }
}

/// Adds to the user's message while its turn runs. The being is shown the text in its next round.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddMessage {
    /// The turn's id. If the turn already has its reply, the command fails with `conflict`.
    pub turn: Seq,
    /// The text.
    pub message: String,
}

impl Command for AddMessage {
    const METHOD: &'static str = "add_message";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        let (Self { turn, message: text }, limits) = (self, &core.settings()?.limits);
        let ended = || Error::conflict(format!("turn {turn} takes no more messages; send a new one"));
        let Some(stream @ Stream::Being(being)) = core.log.work(turn).map(|work| work.stream) else {
            return Err(ended());
        };
        core.entity::<being::Being>(being).decide_now(|state, batch| {
            let open = state.turns.get(&turn).filter(|it| it.subject == TurnPurpose::User);
            let open = open.filter(|it| it.progress.reply.is_none() && !it.progress.cancelled).ok_or_else(ended)?;
            let (bytes, count) = (limits.message_bytes, limits.queued_messages);
            if text.trim().is_empty() {
                return Err(Error::invalid("the message is empty"));
            } else if text.len() > bytes.size() || open.added.len() >= count.size() {
                return Err(Error::limit(format!(
                    "at most {count} messages of {bytes} bytes may wait (limits.queued_messages, limits.message_bytes)"
                )));
            }
            batch.add(Draft::new(stream, MessageAdded { turn, text }).caused_by(turn));
            Ok(Done {})
        })
    }
}
