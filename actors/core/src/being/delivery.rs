//! Sending a message to a being, cancelling its turn, and waiting for the turn's outcome.

use silica_events::{
    Batch, BeingId, Chain, Draft, MessageReceived, Place, Sender, Seq, Stream, TurnCancelRequested,
    TurnContext, TurnFinished, TurnPlaced, TurnPurpose, WorkKind,
};

use crate::{Core, Error, Result, settings::Limits};

/// A message that is about to be sent to a being.
#[derive(Debug, Clone, PartialEq)]
pub struct Delivery {
    /// The sender of the message.
    pub from: Sender,
    /// The message text, with secrets already masked.
    pub text: String,
    /// What the turn is for.
    pub subject: TurnPurpose,
    /// The scenario, project, card and folder that the turn runs in.
    pub surroundings: TurnContext,
    /// The sender's position in its chain of causes. `None` starts a new chain.
    pub after: Option<Chain>,
    /// The turn's priority. A lower number is more urgent.
    pub priority: i32,
}

impl Delivery {
    /// The default priority.
    pub const USUAL_PRIORITY: i32 = 100;

    /// Like [`Delivery::record`], for a turn in this conversation.
    pub fn record_in(
        self,
        batch: &mut Batch<'_>,
        limits: &Limits,
        to: BeingId,
        place: Option<Place>,
    ) -> Result<Seq> {
        let turn = self.record(batch, limits, to)?;
        if let Some(place) = place.filter(|&place| place != Place::first_of(to)) {
            batch.add(Draft::new(Stream::Being(to), TurnPlaced { turn, place }).caused_by(turn));
        }
        Ok(turn)
    }

    /// Delivers the message by adding it to a batch, and returns the id of its turn. A chat turn is in the
    /// being's first conversation. If a limit is exceeded, it fails and adds nothing.
    pub fn record(self, batch: &mut Batch<'_>, limits: &Limits, to: BeingId) -> Result<Seq> {
        let Self { from, text, subject, surroundings, after, priority } = self;
        // A summary belongs to the turn that needs it, so it doesn't count as a hop.
        let is_summary = matches!(subject, TurnPurpose::Summary { .. });
        let chain = match after {
            Some(chain) => Chain { hops: chain.hops + u32::from(!is_summary), ..chain },
            None => Chain { root: batch.next_seq(), hops: 0 },
        };
        if chain.hops > limits.hops.get() {
            let (root, hops) = (chain.root, limits.hops);
            return Err(Error::limit(format!(
                "the work that began at event {root} has been passed on {hops} times, which is the most (limits.hops)"
            )));
        }
        if text.len() > limits.message_bytes.size() {
            return Err(Error::limit(format!(
                "a message has at most {} bytes (limits.message_bytes)",
                limits.message_bytes
            )));
        }
        let stream = Stream::Being(to);
        let waiting = batch.open_work(stream).filter(|work| work.kind == WorkKind::Turn).count();
        if waiting >= limits.queued_messages.size() && !is_summary {
            return Err(Error::limit(format!(
                "{to} already has {waiting} messages waiting (limits.queued_messages)"
            )));
        }
        Ok(batch
            .add(Draft::new(stream, MessageReceived { from, text, subject, surroundings, chain, priority })))
    }
}

/// Asks a turn, or a call outside any turn, to stop, whether it runs or waits.
pub fn cancel(batch: &mut Batch<'_>, being: BeingId, turn: Seq) {
    batch.add(Draft::new(Stream::Being(being), TurnCancelRequested { turn }));
}

/// Waits for a turn to end, and returns its `turn_finished` with that event's position.
pub async fn outcome_of(core: &Core, turn: Seq) -> Result<(Seq, TurnFinished)> {
    core.log.work_closed(turn).await?;
    for record in core.log.stream_back(core.log.record(turn)?.envelope.stream) {
        let record = record?;
        match record.get::<TurnFinished>() {
            Some(finished) if finished.turn == turn => return Ok((record.seq(), finished.clone())),
            _ if record.seq() <= turn => break,
            _ => {}
        }
    }
    Err(Error::not_found(format!("{turn} is no turn")))
}
