//! Events of a tool call. A call's id is the position of its `tool_called`, and each later event of
//! the call has that as its cause.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{JsonText, Seq, TurnContext, WorkChange, WorkKind};

family! {
    /// A step of a tool call.
    CallEvent in Call = 4 {
        1 ToolCalled "tool_called" erasable,
        2 EffectStarted "effect_started" permanent,
        3 ToolFinished "tool_finished" erasable,
        4 BytesStored "bytes_stored" erasable,
        5 FileChanging "file_changing" erasable,
        6 CallResumed "call_resumed" permanent,
    }
}

impl Family for CallEvent {
    fn work(&self, cause: Option<Seq>) -> Vec<WorkChange> {
        // Without a cause the event names no open call, so the log refuses it.
        let call = cause.unwrap_or(Seq::START);
        vec![match self {
            Self::ToolCalled(ToolCalled { origin: CallOrigin::Script, .. }) => {
                return vec![WorkChange::Within(call), WorkChange::Open(WorkKind::Call)];
            }
            Self::ToolCalled(_) => WorkChange::Open(WorkKind::Call),
            Self::ToolFinished(_) => WorkChange::Close(call),
            _ => WorkChange::Within(call),
        }]
    }
}

/// The source of a tool call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOrigin {
    /// The model, in the response that is this event's cause.
    Model {
        /// An opaque signature from the provider, which must be sent back unchanged with the call.
        provider_id: String,
        /// A signature that must go back with the call exactly as it came.
        verbatim: Option<JsonText>,
    },
    /// The user, acting as themselves.
    User(TurnContext),
    /// The user, acting as the being and limited to its permissions.
    AsBeing(TurnContext),
    /// A script, run by the call that is this event's cause.
    Script,
    /// The engine, with the being's rights, before it starts the turn that is this event's cause.
    Engine,
}

/// An unambiguous mistake in a model's tool arguments that the engine repaired.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// A string held an unescaped line break, tab or other control character.
    ControlCharacters,
    /// Quotes and backslashes were escaped twice.
    DoubleEscapes,
    /// Closing brackets were missing after a complete value.
    MissingBrackets,
    /// A comma came before a closing bracket.
    TrailingComma,
    /// The JSON was in a Markdown fence.
    Fence,
    /// The value was surrounded by other text.
    SurroundingText,
    /// An object or array was written as a string.
    JsonInString,
    /// A number or boolean was written as a string, or the other way round.
    WrongScalarType,
    /// The whole call was written as the reply's text.
    CallAsText,
    /// A backslash started an invalid escape sequence.
    InvalidEscape,
}

/// A tool was called. The call's id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCalled {
    /// The tool's name as the caller gave it. It might not match any tool.
    pub tool: String,
    /// The arguments that the call runs with, or `{}` if they were unusable.
    pub arguments: JsonText,
    /// The source of the call.
    pub origin: CallOrigin,
    /// The repairs that turned the model's text into `arguments`.
    pub repairs: Vec<Repair>,
    /// The model's original text, if it differs from `arguments`.
    pub written: Option<String>,
    /// Why the model's text is unusable, if it is. Such a call never runs.
    pub defect: Option<String>,
}

/// A call that belongs to no turn was started again after a restart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallResumed {}

/// A call is about to make a change outside the engine. After this event the call is never retried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EffectStarted {}

/// The category of a failure, as reported to programs and models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// No tool has that name.
    UnknownTool,
    /// The arguments are invalid.
    InvalidArguments,
    /// The named item doesn't exist.
    NotFound,
    /// The name matches several items.
    Ambiguous,
    /// The current state doesn't allow the operation.
    Conflict,
    /// Permission was denied.
    Denied,
    /// A limit or a budget was reached.
    Limit,
    /// The operation timed out.
    Timeout,
    /// The operation failed for any other reason.
    Failed,
    /// The operation may or may not have taken effect.
    OutcomeUnknown,
}

impl ErrorCode {
    /// The code as it appears in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::InvalidArguments => "invalid_arguments",
            Self::NotFound => "not_found",
            Self::Ambiguous => "ambiguous",
            Self::Conflict => "conflict",
            Self::Denied => "denied",
            Self::Limit => "limit",
            Self::Timeout => "timeout",
            Self::Failed => "failed",
            Self::OutcomeUnknown => "outcome_unknown",
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// The call succeeded and returned this JSON value.
    Result(JsonText),
    /// The call failed.
    Error {
        /// The category of the failure.
        code: ErrorCode,
        /// What went wrong and how to correct it.
        message: String,
    },
}

/// A call finished. Every call has exactly one such event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolFinished {
    /// The call's result or error.
    pub outcome: CallOutcome,
    /// The positions of the `bytes_stored` events that hold the result's pictures.
    pub images: Vec<Seq>,
}

/// A call stored a picture, or a file's content before a write. The body doesn't name the call, so identical
/// bytes give identical bodies and are stored once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BytesStored {
    /// The media type, such as `image/png`.
    pub media_type: String,
    /// The content. In JSON this field is the number of bytes.
    #[serde(with = "opaque")]
    pub bytes: Vec<u8>,
}

/// What was at a path before a call changed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileBefore {
    /// The path didn't exist.
    Absent,
    /// The path was a folder.
    Folder,
    /// The path was a file, and its content was saved.
    Kept {
        /// The position of the `bytes_stored` or `difference_stored` that holds the content, with known secrets masked.
        content: Seq,
        /// The file's Unix permission bits.
        mode: u32,
    },
    /// The path was a link or a file that is too large, so nothing was saved.
    NotKept,
}

/// A call is about to change a path. The event holds what undo needs to reverse the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChanging {
    /// The resolved path.
    pub path: String,
    /// What is at the path before the change.
    pub before: FileBefore,
    /// The hash of the new content, or `None` if the path won't be a file.
    pub after: Option<crate::Hash>,
}

pub(super) mod opaque {
    use serde::{Deserialize, Deserializer, Serializer, de::Visitor};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.serialize_u64(bytes.len() as u64) } else { to.serialize_bytes(bytes) }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        if from.is_human_readable() { Vec::deserialize(from) } else { from.deserialize_byte_buf(BytesVisitor) }
    }

    /// Reads the bytes in one piece; the default for `Vec` decodes them one by one.
    struct BytesVisitor;

    impl Visitor<'_> for BytesVisitor {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("bytes")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }

        fn visit_byte_buf<E>(self, bytes: Vec<u8>) -> Result<Vec<u8>, E> {
            Ok(bytes)
        }
    }
}
