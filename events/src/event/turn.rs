//! Events that open and close a turn. A turn's id is the position of its message.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BeingId, ChatId, ErrorCode, ProjectId, Seq, TaskId, TimerId, Timestamp, TriggerId, WorkChange, WorkKind};
use super::Family;





family! {
    /// A step of a turn.
    TurnEvent in Turn = 2 {
        1 MessageReceived "message_received" erasable,
        2 TurnStarted "turn_started" erasable,
        3 TurnSuspended "turn_suspended" permanent,
        4 TurnResumed "turn_resumed" permanent,
        5 TurnCancelRequested "turn_cancel_requested" permanent,
        6 TurnFinished "turn_finished" permanent,
        7 TurnAnswered "turn_answered" erasable,
        8 ModelCorrected "model_corrected" permanent,
        9 TurnDeferred "turn_deferred" permanent,
    }
}

impl Family for TurnEvent {
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        vec![match self {
            Self::MessageReceived(_) => WorkChange::Open(WorkKind::Turn),
            Self::TurnStarted(TurnStarted { turn, .. })
            | Self::TurnSuspended(TurnSuspended { turn })
            | Self::TurnResumed(TurnResumed { turn })
            | Self::TurnDeferred(TurnDeferred { turn, .. })
            | Self::TurnAnswered(TurnAnswered { turn, .. })
            | Self::ModelCorrected(ModelCorrected { turn, .. })
            | Self::TurnCancelRequested(TurnCancelRequested { turn }) => WorkChange::Within(*turn),
            Self::TurnFinished(finished) => WorkChange::Close(finished.turn),
        }]
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::MessageReceived(message) => Some(&message.text),
            Self::TurnStarted(started) => Some(&started.preface),
            Self::TurnAnswered(answered) => Some(&answered.text),
            Self::ModelCorrected(corrected) => Some(&corrected.text),
            Self::TurnFinished(finished) => match finished.outcome {
                TurnOutcome::Replied { .. } => None,
                TurnOutcome::Cancelled => Some("(I was stopped before I could answer.)"),
                TurnOutcome::Failed { .. } | TurnOutcome::Parked => Some("(An error kept me from answering.)"),
            },
            _ => None,
        }
    }
}

/// The kind of work that a turn does, which determines its prompt and tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scenario {
    /// A conversation with the user or another being.
    #[default]
    Chat,
    /// Working on a task.
    Task,
    /// Handling a timer's or a trigger's message.
    Timer,
    /// Summarising older turns.
    MemoryCompression,
    /// The curator's review of a project.
    Project,
}

impl Scenario {
    /// Every scenario.
    pub const ALL: [Self; 5] = [Self::Chat, Self::Task, Self::Timer, Self::MemoryCompression, Self::Project];

    /// The scenario as it appears in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Task => "task",
            Self::Timer => "timer",
            Self::MemoryCompression => "memory_compression",
            Self::Project => "project",
        }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The sender of a message, or the author of a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    /// The user.
    User,
    /// A being.
    Being(BeingId),
    /// The engine itself, such as for a timer, a task that became ready or a project that needs the curator.
    Engine,
}

/// The scenario, project, card and folder that a turn or a call runs in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnContext {
    /// The kind of work.
    pub scenario: Scenario,
    /// The project that the work is about, if any.
    pub project: Option<ProjectId>,
    /// The id of the card that "this card" refers to, if any.
    pub card: Option<String>,
    /// The resolved path of the folder that the user opened the being in, if any.
    pub dir: Option<String>,
}

/// A delivery's position in the chain of turns that one message, call or timer firing set off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    /// The position of the user's message or call, or of the timer's firing, that started the chain.
    pub root: Seq,
    /// The number of deliveries between the root and this one.
    pub hops: u32,
}

/// The purpose of a turn, which determines where its outcome is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnPurpose {
    /// Answering the user.
    User,
    /// Summarising the oldest steps of a thread.
    Summary {
        /// The turn whose rounds are summarised, or `None` for the being's conversation.
        turn: Option<Seq>,
        /// The position of the last step that the summary replaces.
        through: Seq,
    },
    /// Answering in a chat.
    Chat(ChatId),
    /// Working on a task.
    Task {
        /// The task to work on.
        task: TaskId,
        /// The task's project, or `None` if it is one of the being's own tasks.
        project: Option<ProjectId>,
    },
    /// Handling a run of this timer.
    Timer(TimerId),
    /// Reviewing this project, as the curator.
    Project(ProjectId),
    /// Handling a request to this webhook, or a file in this watched folder.
    Trigger(TriggerId),
}

/// A message was delivered to a being and queued for a turn. The turn's id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessageReceived {
    /// The message's sender.
    pub from: Sender,
    /// The message's text.
    pub text: String,
    /// The purpose of the turn.
    pub subject: TurnPurpose,
    /// The scenario, project, card and folder that the turn runs in.
    pub surroundings: TurnContext,
    /// The chain of turns that led to the message.
    pub chain: Chain,
    /// A lower number is more urgent. The user's messages go first regardless of priority.
    pub priority: i32,
}

/// A being started a turn. The event records the parts of the turn's prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStarted {
    /// The turn's id.
    pub turn: Seq,
    /// The positions of the events whose text follows the soul in the system prompt.
    pub instructions: Vec<Seq>,
    /// The text that opens the turn's first message: the current time, and other facts that apply only now.
    pub preface: String,
    /// The positions of the events whose text follows the preface, such as recalled memories.
    pub recalled: Vec<Seq>,
}

/// A turn was suspended because the engine shut down cleanly or the being was paused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnSuspended {
    /// The turn's id.
    pub turn: Seq,
}

/// A turn that nobody waits for could not get its model's answer. It stays open, and is tried again later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnDeferred {
    /// The turn's id.
    pub turn: Seq,
    /// When it is tried again, unless a setting changes first.
    pub until: Timestamp,
    /// What it waits for.
    pub reason: DeferralReason,
}

/// Why a turn is deferred.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeferralReason {
    /// The provider is unreachable, overloaded or silent.
    Outage,
    /// The budget of the day or the month is spent.
    Budget,
    /// The provider refuses the key, the credit or the model's name.
    Account,
}

/// A turn resumed after the engine or the being's actor had stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnResumed {
    /// The turn's id.
    pub turn: Seq,
}

/// A turn was asked to stop as soon as possible.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnCancelRequested {
    /// The turn's id.
    pub turn: Seq,
}

/// A tool or a script, rather than the model, provided a turn's reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnAnswered {
    /// The turn's id.
    pub turn: Seq,
    /// The reply's text.
    pub text: String,
}

/// The model's last response can't end the turn, so the model is sent a correction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelCorrected {
    /// The turn's id.
    pub turn: Seq,
    /// The correction that the model is sent.
    pub text: String,
}

/// A turn finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnFinished {
    /// The turn's id.
    pub turn: Seq,
    /// How the turn ended.
    pub outcome: TurnOutcome,
    /// The ids of the turn's calls that failed with no successful retry, to show beside the reply.
    pub failed_calls: Vec<Seq>,
}

/// How a turn ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    /// The turn ended with a reply.
    Replied {
        /// The position of the event that holds the reply's text.
        reply: Seq,
    },
    /// The turn failed without a reply.
    Failed {
        /// The category of the failure.
        code: ErrorCode,
        /// A description of the failure, for people.
        message: String,
        /// Whether a retry would fail until the user changes something, such as a key or a budget. Recurring
        /// work pauses after such a failure.
        needs_user: bool,
    },
    /// The turn was cancelled, or was no longer needed when it was due to start.
    Cancelled,
    /// The turn was abandoned because the engine stopped repeatedly while it ran.
    Parked,
}
