//! Events that open and close a turn. A turn's id is the position of its message.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BeingId, ChatId, ErrorCode, ProjectId, Seq, TaskId, TimerId, WorkChange, WorkKind};

family! {
    /// A step in the life of a turn.
    TurnEvent in Turn = 2 {
        1 MessageReceived "message_received" erasable,
        2 TurnStarted "turn_started" erasable,
        3 TurnSuspended "turn_suspended" permanent,
        4 TurnResumed "turn_resumed" permanent,
        5 TurnCancelRequested "turn_cancel_requested" permanent,
        6 TurnFinished "turn_finished" permanent,
        7 TurnAnswered "turn_answered" erasable,
        8 ModelCorrected "model_corrected" permanent,
    }
}

impl TurnEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        vec![match self {
            Self::MessageReceived(_) => WorkChange::Open(WorkKind::Turn),
            Self::TurnStarted(TurnStarted { turn, .. })
            | Self::TurnSuspended(TurnSuspended { turn })
            | Self::TurnResumed(TurnResumed { turn })
            | Self::TurnAnswered(TurnAnswered { turn, .. })
            | Self::ModelCorrected(ModelCorrected { turn, .. })
            | Self::TurnCancelRequested(TurnCancelRequested { turn }) => WorkChange::Within(*turn),
            Self::TurnFinished(finished) => WorkChange::Close(finished.turn),
        }]
    }

    pub(super) fn text(&self) -> Option<&str> {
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

/// The kind of work that a turn is. It decides the prompt and the tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scenario {
    /// A conversation with the user or another being.
    #[default]
    Chat,
    /// Working on a task.
    Task,
    /// Woken by a timer.
    Timer,
    /// Summarising older turns.
    MemoryCompression,
    /// The curator thinking on a project.
    Project,
}

impl Scenario {
    /// All five.
    pub const ALL: [Self; 5] = [Self::Chat, Self::Task, Self::Timer, Self::MemoryCompression, Self::Project];

    /// The public name.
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

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    /// The user.
    User,
    /// Another being.
    Being(BeingId),
    /// The engine itself: a timer, a task that became ready, a project that needs thought.
    Engine,
}

/// What a turn or a call is done in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surroundings {
    /// The kind of work.
    pub scenario: Scenario,
    /// The project that it is about.
    pub project: Option<ProjectId>,
    /// The card that "this card" means.
    pub card: Option<String>,
    /// The resolved folder that the user opened the being in.
    pub dir: Option<String>,
}

/// Where in a chain of causes a delivery stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    /// The user's message or call, or the timer's firing, that started it all.
    pub root: Seq,
    /// How many deliveries lie between the root and this one.
    pub hops: u32,
}

/// What a turn is for, and so who learns of its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Answering the user.
    User,
    /// Summarising the oldest steps of a thread.
    Summary {
        /// The turn whose own rounds are meant; `None` is the being's conversation.
        turn: Option<Seq>,
        /// The last step to be replaced.
        through: Seq,
    },
    /// Answering in a chat.
    Chat(ChatId),
    /// Working on a task.
    Task {
        /// Which.
        task: TaskId,
        /// Its project; `None` for one of the being's own.
        project: Option<ProjectId>,
    },
    /// A run of a timer.
    Timer(TimerId),
    /// Thinking on a project.
    Project(ProjectId),
}

/// A message was delivered to a being, and waits for its turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessageReceived {
    /// Who sent it.
    pub from: Sender,
    /// The words.
    pub text: String,
    /// What the turn is for.
    pub subject: Subject,
    /// What it is done in.
    pub surroundings: Surroundings,
    /// How it came about.
    pub chain: Chain,
    /// Lower is more urgent. The user's messages go first whatever it is.
    pub priority: i32,
}

/// A being took up a message. This fixes what the turn's prompt is made of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStarted {
    /// Which.
    pub turn: Seq,
    /// Events whose text follows the soul in the system prompt.
    pub instructions: Vec<Seq>,
    /// What opens the turn's first message: the time, and whatever else holds only now.
    pub preface: String,
    /// Events whose text follows the preface, such as recalled memories.
    pub recalled: Vec<Seq>,
}

/// A turn is put aside on purpose: the engine shut down cleanly, or the being was paused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnSuspended {
    /// Which.
    pub turn: Seq,
}

/// A turn goes on after the engine, or the being's actor, stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnResumed {
    /// Which.
    pub turn: Seq,
}

/// A turn is to end as soon as it can.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnCancelRequested {
    /// Which.
    pub turn: Seq,
}

/// A turn has its reply from something other than the model: a tool that ends it, or a script.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnAnswered {
    /// Which.
    pub turn: Seq,
    /// The reply.
    pub text: String,
}

/// The model's last response can't end the turn, and it is told why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelCorrected {
    /// Which.
    pub turn: Seq,
    /// What the model is told.
    pub text: String,
}

/// A turn is over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnFinished {
    /// Which.
    pub turn: Seq,
    /// How it ended.
    pub outcome: TurnOutcome,
    /// Its calls that failed and were not made good, to be shown beside the reply.
    pub failed_calls: Vec<Seq>,
}

/// How a turn ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    /// With a reply.
    Replied {
        /// The event whose text is the reply.
        reply: Seq,
    },
    /// Without one.
    Failed {
        /// The kind of cause.
        code: ErrorCode,
        /// The cause, for people.
        message: String,
        /// Whether the same work would fail again until the user changes something, such as a key
        /// or a budget. Repeating work pauses on it.
        needs_user: bool,
    },
    /// It was cancelled, or was no longer wanted when its time came.
    Cancelled,
    /// It was given up because the engine kept stopping while it ran.
    Parked,
}
