//! Events of a model call.

use serde::{Deserialize, Serialize};

use crate::{Adjustment, Cost, Dialect, Hash, JsonText, ListChange, Parameters, Part, Seq, Timestamp, ToolSchema, WorkChange, WorkKind};
use super::Family;


family! {
    /// A step of a model call, or something stored for one.
    ModelEvent in Model = 3 {
        1 TextStored "text_stored" erasable,
        2 SchemaStored "schema_stored" permanent,
        3 ModelRequested "model_requested" permanent,
        4 ModelResponded "model_responded" erasable,
        5 ModelFailed "model_failed" permanent,
        6 ToolsLoaded "tools_loaded" permanent,
        7 PromptAdjusted "prompt_adjusted" permanent,
    }
}

impl Family for ModelEvent {
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        match self {
            Self::ModelRequested(ModelRequested { turn, .. }) => {
                turn.map(WorkChange::Within).into_iter().chain([WorkChange::Open(WorkKind::Request)]).collect()
            }
            Self::ModelResponded(ModelResponded { turn, .. }) | Self::ModelFailed(ModelFailed { turn, .. }) => {
                turn.map(WorkChange::Within).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::TextStored(stored) => Some(&stored.text),
            Self::ModelResponded(response) => Some(&response.text),
            _ => None,
        }
    }
}

/// A text that prompts refer to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextStored {
    /// The text.
    pub text: String,
}

/// A tool's schema, as prompts refer to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SchemaStored {
    /// The schema.
    pub schema: ToolSchema,
}

/// A request is about to go to a model. It holds no text, only where each part is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelRequested {
    /// The turn, unless it is a plain request.
    pub turn: Option<Seq>,
    /// The profile that it goes to.
    pub profile: String,
    /// All but the prompt.
    pub parameters: Parameters,
    /// The request that the three lists are changes from; with `None` they start empty.
    pub base: Option<Seq>,
    /// The events whose texts make the system prompt.
    pub system: ListChange<Seq>,
    /// The `schema_stored` events of the tools shown.
    pub tools: ListChange<Seq>,
    /// The messages.
    pub messages: ListChange<Part>,
    /// The hash of the bytes that were sent.
    pub hash: Hash,
}

/// A model's reasoning, kept apart from its reply.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reasoning {
    /// What can be read of it.
    pub text: String,
    /// Who wrote it. Signatures mean nothing to another provider.
    pub dialect: Dialect,
    /// Blocks, details and signatures that must go back exactly as they came.
    pub verbatim: Option<JsonText>,
}

/// Why a model stopped writing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It had said what it wanted to.
    #[default]
    Complete,
    /// It reached the limit on output or the end of its window.
    Length,
    /// It, or the provider's filter, refused to go on.
    Refusal,
}

/// A model answered. Its cause is the request, and its calls follow at once as `tool_called`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelResponded {
    /// The turn, unless it is a plain request.
    pub turn: Option<Seq>,
    /// What it said.
    pub text: String,
    /// What it thought.
    pub reasoning: Option<Reasoning>,
    /// Why it stopped.
    pub finish: Finish,
    /// What the call was charged.
    pub cost: Cost,
}

impl ModelResponded {
    /// Drops the signed and encrypted form of the reasoning, which can't be changed with the rest.
    pub fn drop_signatures(&mut self) {
        if let Some(verbatim) = self.reasoning.as_mut().and_then(|reasoning| reasoning.verbatim.as_mut()) {
            *verbatim = JsonText::empty_object();
        }
    }
}

/// Why a model call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelFault {
    /// No connection could be made.
    Unreachable,
    /// The provider is overloaded, limits the rate or had an error of its own.
    Busy,
    /// The answer went silent, broke off or made no sense.
    Broken,
    /// The answer had neither text nor a call.
    Empty,
    /// The prompt is larger than the window.
    Overflow,
    /// The key, the credit or the model's name is wrong.
    Account,
    /// The provider won't take this request.
    Rejected,
    /// The turn was cancelled or the engine stopped before the answer came.
    Interrupted,
}

impl ModelFault {
    /// Whether the provider is down, which passes by itself.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::Unreachable | Self::Busy | Self::Broken)
    }
}

/// A model call gave no answer. Its cause is the request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelFailed {
    /// The turn, unless it is a plain request.
    pub turn: Option<Seq>,
    /// The kind of failure.
    pub fault: ModelFault,
    /// The cause, for people.
    pub message: String,
    /// What didn't fit, if the fault is an overflow.
    pub overflow: Option<Overflow>,
    /// What is done about it.
    pub next: AfterFailure,
    /// What the call was charged.
    pub cost: Cost,
}

/// A prompt that was too large for the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overflow {
    /// How much text it had.
    pub prompt_bytes: u32,
    /// The window, where the provider told it.
    pub context_tokens: Option<u32>,
}

/// What follows a failed model call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AfterFailure {
    /// The same profile is asked again, no earlier than this.
    Retry(Timestamp),
    /// This profile is asked for the rest of the turn.
    Fallback(String),
    /// The turn fails.
    GiveUp,
}

/// A provider refused a request, and the next attempt is made with a changed prompt. If that one is
/// answered, the changes stay for the rest of the conversation with this model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PromptAdjusted {
    /// In which turn.
    pub turn: Seq,
    /// The profile that refused.
    pub profile: String,
    /// Its model.
    pub model: String,
    /// What is changed.
    pub changes: Vec<Adjustment>,
    /// The same, for people.
    pub notice: String,
    /// What to try instead, in order, if this is refused too.
    pub alternatives: Vec<Vec<Adjustment>>,
}

/// A model asked to be shown more tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolsLoaded {
    /// In which turn.
    pub turn: Seq,
    /// Their names.
    pub tools: Vec<String>,
}
