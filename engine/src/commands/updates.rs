//! Following one turn as it happens: its events, with the model's words as they are written.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Result,
    live::{Piece, Streamed},
};
use silica_events::{
    AfterFailure, Answer, BeingId, CallEvent, ConversationId, Event, ModelEvent, PermissionEvent, Record,
    Seq, Stream, TurnEvent, TurnPurpose, log::Health,
};
use silica_models::Preparation;
use tokio::sync::broadcast;

use super::{Approval, Context, ToolResult};

/// Something that happened in a turn. All but `text`, `reasoning`, `notice`, `progress` and `output` are on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "update", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
#[allow(clippy::large_enum_variant, reason = "programs match on an unboxed `Approval`")]
pub enum Update {
    /// The message is on disk, and is this turn. Always the first.
    #[non_exhaustive]
    Accepted { turn: Seq, conversation: Option<ConversationId> },
    /// The being has started on the turn.
    Started,
    /// The next piece of what the model is saying. Pieces can be missing, and the attempt can still fail.
    #[non_exhaustive]
    Text { text: String },
    /// The same for its reasoning.
    #[non_exhaustive]
    Reasoning { text: String },
    /// Something to know about the model, such as that it is being downloaded.
    #[non_exhaustive]
    Notice { text: String },
    /// How many bytes of a download, or another step of getting the model ready, are done.
    #[non_exhaustive]
    Progress { what: String, done: u64, total: u64 },
    /// All that the model said in one response. It is empty if the pieces turned out to be a call.
    #[non_exhaustive]
    Said { text: String },
    /// An attempt failed, and another follows, to the profile `fallback` if there is one.
    #[non_exhaustive]
    Retrying { message: String, fallback: Option<String> },
    /// Older turns are being summarised to make room.
    Summarising,
    /// The model made a call.
    #[non_exhaustive]
    ToolCalled { call: Seq, tool: String, arguments: Value },
    /// The next piece of what a running command prints, masked. Pieces can be missing.
    #[non_exhaustive]
    Output { call: Seq, text: String },
    /// The call has its result.
    #[non_exhaustive]
    ToolFinished { call: Seq, tool: String, result: ToolResult },
    /// A unified diff of what a call has written to a file. It is not on disk, and can be missing.
    #[non_exhaustive]
    Diff { call: Seq, diff: String },
    /// The turn waits for the user.
    #[non_exhaustive]
    Question { approval: Approval },
    /// The question is closed, by whatever channel.
    #[non_exhaustive]
    Answered { id: Seq, answer: Answer },
}

struct UpdateReader<'a> {
    context: &'a Context<Update>,
    stream: Stream,
    /// The turn, or the call that the user made.
    work: Seq,
    seen: Seq,
    /// The tools of its calls, and its questions.
    calls: HashMap<Seq, String>,
    questions: Vec<Seq>,
}

/// Yields the updates of a turn or a call until it has ended, or the log has stopped.
pub(super) async fn follow(
    context: &Context<Update>,
    being: BeingId,
    work: Seq,
    mut streamed: broadcast::Receiver<Streamed>,
) -> Result<()> {
    let log = &context.core.log;
    let before = Seq(work.0 - 1);
    let mut reader = UpdateReader {
        context,
        stream: Stream::Being(being),
        work,
        seen: before,
        calls: HashMap::new(),
        questions: Vec::new(),
    };
    let mut progress = log.progress();
    loop {
        let now = progress.borrow_and_update().clone();
        // A response reaches the disk after its last piece was sent, so pieces go first.
        loop {
            match streamed.try_recv() {
                Ok(piece) => reader.piece(piece).await?,
                Err(broadcast::error::TryRecvError::Lagged(_)) => {}
                Err(_) => break,
            }
        }
        if reader.catch_up(now.durable).await? || now.health != Health::Writing {
            return Ok(());
        }
        tokio::select! {
            Ok(piece) = streamed.recv() => reader.piece(piece).await?,
            _ = progress.changed() => {}
        }
    }
}

impl UpdateReader<'_> {
    async fn piece(&mut self, Streamed { turn, after, piece }: Streamed) -> Result<()> {
        if turn == self.work {
            self.catch_up(after).await?;
            let update = match piece {
                Piece::Text(text) => Update::Text { text },
                Piece::Diff(diff) => Update::Diff { call: after, diff },
                Piece::Reasoning(text) => Update::Reasoning { text },
                Piece::Preparation(Preparation::Notice(text)) => Update::Notice { text },
                Piece::Preparation(Preparation::Progress { what, done, total }) => {
                    Update::Progress { what, done, total }
                }
                Piece::Output(text) => Update::Output { call: after, text },
                Piece::Preparation(_) => return Ok(()),
            };
            self.context.send(update).await;
        }
        Ok(())
    }

    /// Returns whether the work has ended.
    async fn catch_up(&mut self, until: Seq) -> Result<bool> {
        for record in self.context.core.log.stream(self.stream, self.seen) {
            let record = record?;
            if record.seq() > until {
                break;
            }
            self.seen = record.seq();
            if let Some(update) = self.update(&record)? {
                self.context.send(update).await;
            }
            let ends =
                record.is::<silica_events::TurnFinished>() || record.is::<silica_events::ToolFinished>();
            if ends && record.envelope.cause == Some(self.work) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn update(&mut self, record: &Record) -> Result<Option<Update>> {
        let (seq, cause) = (record.seq(), record.envelope.cause.unwrap_or_default());
        let Some(event) = &record.event else { return Ok(None) };
        Ok(match event {
            Event::Turn(TurnEvent::MessageReceived(_)) if seq == self.work => {
                let place = silica_core::being::place_of(&self.context.core.log, seq)?;
                Some(Update::Accepted { turn: seq, conversation: place.map(|place| place.conversation) })
            }
            Event::Turn(TurnEvent::MessageReceived(message)) if cause == self.work => {
                matches!(message.subject, TurnPurpose::Summary { .. }).then_some(Update::Summarising)
            }
            Event::Turn(TurnEvent::TurnStarted(started)) if started.turn == self.work => {
                Some(Update::Started)
            }
            Event::Model(ModelEvent::ModelResponded(response)) if response.turn == Some(self.work) => {
                self.calls.insert(seq, String::new());
                Some(Update::Said { text: response.text.clone() })
            }
            Event::Model(ModelEvent::PromptAdjusted(adjusted)) if adjusted.turn == self.work => {
                Some(Update::Notice { text: adjusted.notice.clone() })
            }
            Event::Model(ModelEvent::ModelFailed(failed)) if failed.turn == Some(self.work) => match &failed
                .next
            {
                AfterFailure::GiveUp => None,
                _ if failed.fault == silica_events::ModelFault::Interrupted => None,
                AfterFailure::Retry(_) => {
                    Some(Update::Retrying { message: failed.message.clone(), fallback: None })
                }
                AfterFailure::Fallback(name) => {
                    Some(Update::Retrying { message: failed.message.clone(), fallback: Some(name.clone()) })
                }
            },
            Event::Call(CallEvent::ToolCalled(called))
                if seq == self.work || self.calls.contains_key(&cause) =>
            {
                self.calls.insert(seq, called.tool.clone());
                Some(Update::ToolCalled {
                    call: seq,
                    tool: called.tool.clone(),
                    arguments: called.arguments.to_value(),
                })
            }
            Event::Call(CallEvent::ToolFinished(finished)) => self.calls.remove(&cause).map(|tool| {
                Update::ToolFinished { call: cause, tool, result: finished.outcome.clone().into() }
            }),
            Event::Permission(PermissionEvent::ApprovalRequested(asked))
                if self.calls.contains_key(&asked.call) =>
            {
                self.questions.push(seq);
                Some(Update::Question { approval: Approval::of(&self.context.core, record)? })
            }
            Event::Permission(PermissionEvent::ApprovalAnswered(answered))
                if self.questions.contains(&answered.question) =>
            {
                Some(Update::Answered { id: answered.question, answer: answered.answer })
            }
            _ => None,
        })
    }
}
