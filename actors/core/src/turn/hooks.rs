//! The hooks through which a feature takes part in turns, and what those hooks are given.

use async_trait::async_trait;
use serde_json::Value;
use silica_events::{
    Batch, BeingId, ConversationId, Draft, ErrorCode, MessageReceived, PersonId, Place, ProjectId, Seq,
    Stream, Topic, TurnFinished, TurnOutcome, TurnPurpose,
};

use crate::{
    Core, Error, Result, being::Turn, directory::Entry, inbox, model::UnansweredRequest,
    prompt::BYTES_PER_TOKEN,
};

const MAX_SECTION_BYTES: usize = 32 << 10;

/// A feature's part in turns. Hooks run in the order that they were registered, and after a crash they
/// may run again for the same turn. A feature handles the messages to it here, by their `Subject`.
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait TurnHooks: Send + Sync {
    /// Returns a tool and its arguments, to be called with the being's rights before a turn starts. The model is
    /// not shown the call; [`Opening::first_result`] has its result.
    fn first_call(
        &self,
        core: &Core,
        turn: Seq,
        subject: TurnPurpose,
    ) -> Result<Option<(&'static str, Value)>> {
        Ok(None)
    }

    /// Whether a turn is to be retried through an outage even though it has a waiter. This must not read a being.
    fn is_unattended(&self, core: &Core, turn: Seq) -> bool {
        false
    }

    /// Adds to the prompt of a turn that is about to start, or answers it without the model.
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        Ok(())
    }

    /// Returns what the model is to be told if its reply can't end this turn. The turn then goes on.
    fn object_to_reply(&self, core: &Core, being: BeingId, turn: Seq, reply: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Ends a turn whose subject is this feature's, by calling [`Ending::record`] in the same batch as the
    /// turn's consequences. Returns whether it did. If no feature does, the core ends the turn.
    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        Ok(false)
    }
}

/// A turn that is about to start. Features add to it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Opening {
    /// The being that the turn belongs to.
    pub being: Entry,
    /// The turn's id.
    pub turn: Seq,
    /// The turn's conversation. Work on a task, a timer or a project has none.
    pub place: Option<Place>,
    /// The message that started the turn.
    pub message: MessageReceived,
    /// The project that the turn is about: the message's, or else the conversation's.
    pub project: Option<ProjectId>,
    /// Texts for the system prompt, after the soul. They should rarely change, or providers' caches
    /// miss; and they are shared between beings and never erased.
    pub instructions: Vec<String>,
    /// Paragraphs that are only true for this turn, such as the time. They begin the turn's first message.
    pub preface: Vec<String>,
    /// Events whose text follows the preface.
    pub recalled: Vec<Seq>,
    /// A ready reply. If it is set, the model is not called.
    pub answer: Option<String>,
    /// Whether the turn is no longer wanted, such as one for a task that was cancelled meanwhile.
    pub withdrawn: bool,
    /// The `tool_finished` of the turn's [first call](TurnHooks::first_call), if it had one.
    pub first_result: Option<Seq>,
}

impl Opening {
    /// The person whose conversation the turn is in, unless it is the user's. Such a turn must be told nothing
    /// of the being's other work.
    pub fn person(&self) -> Option<PersonId> {
        self.place?.person
    }

    /// How many bytes of text the context window of the turn's model holds.
    pub async fn window_bytes(&self, core: &Core) -> Result<usize> {
        let settings = core.settings()?;
        // If the model can't be reached, the turn itself reports that.
        let model = core.models().resolve_own(core, &settings, self.being.profile.as_deref()).await;
        let tokens = model.map_or(usize::MAX, |model| model.parameters(None).context_tokens as usize);
        Ok(tokens.saturating_mul(BYTES_PER_TOKEN))
    }

    /// How many bytes one section of a briefing may take: about a sixth of the context window.
    pub async fn section_bytes(&self, core: &Core) -> Result<usize> {
        Ok((self.window_bytes(core).await? / 6).min(MAX_SECTION_BYTES))
    }
}

/// A turn that is about to end. None of its calls is running any more.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Ending {
    /// The being that the turn belongs to.
    pub being: Entry,
    /// The turn's id.
    pub turn: Seq,
    /// The turn's conversation, if it has one.
    pub place: Option<Place>,
    /// The message that started the turn, unless it was erased.
    pub message: Option<MessageReceived>,
    /// The turn's outcome.
    pub outcome: TurnOutcome,
    /// The text of the turn's reply, if it has one.
    pub reply: Option<String>,
    /// Whether a failure is posted to the user's inbox. A feature that posts its own notice turns this off.
    pub tell_user: bool,
    /// Whether the turn failed because its model was down.
    pub is_outage: bool,
    /// The `tool_finished` of the turn's [first call](TurnHooks::first_call), if it had one.
    pub first_result: Option<Seq>,
    /// Whether the reply is posted to the user's inbox, because nobody waits for it.
    pub(super) is_unheard: bool,
    /// The turn's state, if its conversation has a stream of its own.
    pub(super) to_keep: Option<(ConversationId, Turn)>,
    pub(super) failed_calls: Vec<Seq>,
    pub(super) request: Option<UnansweredRequest>,
}

impl Ending {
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
        if let Some((conversation, turn)) = self.to_keep.clone() {
            batch
                .add(Draft::new(Stream::Conversation(conversation), turn.into_kept(&self.outcome, finished)));
        }
        if let Some(reply) = self.reply.as_ref().filter(|_| self.is_unheard) {
            let mut text = reply.clone();
            if let failed @ 1.. = self.failed_calls.len() {
                text += &format!("\n\n(Failed calls in turn {}: {failed}.)", self.turn);
            }
            inbox::post(batch, finished, Some(self.being.id), Topic::Reply, text);
        }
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

    /// Returns the turn's error, or `None` if it replied.
    pub fn error(&self) -> Option<Error> {
        Error::of_turn(&self.outcome)
    }
}
