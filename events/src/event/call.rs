//! Events of a tool call. A call's id is the position of its `tool_called`, and each later event of
//! the call has that as its cause.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{JsonText, Seq, Surroundings, WorkChange, WorkKind};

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

impl CallEvent {
    pub(super) fn work(&self, cause: Option<Seq>) -> Vec<WorkChange> {
        // Without a cause the event names no open call, so the log refuses it.
        let call = cause.unwrap_or(Seq::START);
        vec![match self {
            Self::ToolCalled(ToolCalled { origin: Origin::Script, .. }) => {
                return vec![WorkChange::Within(call), WorkChange::Open(WorkKind::Call)];
            }
            Self::ToolCalled(_) => WorkChange::Open(WorkKind::Call),
            Self::ToolFinished(_) => WorkChange::Close(call),
            _ => WorkChange::Within(call),
        }]
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// Who made a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The model, in the response that is this event's cause.
    Model {
        /// The provider's id for the call, which may be empty or used before.
        provider_id: String,
        /// A signature that must go back with the call exactly as it came.
        verbatim: Option<JsonText>,
    },
    /// The user, as their own act.
    User(Surroundings),
    /// The user, with exactly the being's rights.
    AsBeing(Surroundings),
    /// A script, run by the call that is this event's cause.
    Script,
}

/// A mistake in a model's arguments that had only one sensible reading, and was mended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// A raw line break, tab or the like stood inside a string.
    ControlCharacters,
    /// Quotes and backslashes were escaped twice.
    DoubleEscapes,
    /// Closing brackets were missing after a complete value.
    MissingBrackets,
    /// A comma stood before a closing bracket.
    TrailingComma,
    /// The JSON was in a Markdown fence.
    Fence,
    /// Other text stood around the value.
    SurroundingText,
    /// An object or array was written as a string.
    JsonInString,
    /// A number or boolean was written as a string, or the other way round.
    WrongScalarType,
    /// The whole call was written as the reply's text.
    CallAsText,
    /// A backslash began no valid escape.
    InvalidEscape,
}

/// A tool is called.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCalled {
    /// The name as given, which may be no tool's.
    pub tool: String,
    /// The arguments that it runs with; `{}` if they were unusable.
    pub arguments: JsonText,
    /// Who called.
    pub origin: Origin,
    /// What was mended to get `arguments`.
    pub repairs: Vec<Repair>,
    /// What the model wrote, where that isn't `arguments`.
    pub written: Option<String>,
    /// Why what it wrote is unusable. Such a call never runs.
    pub defect: Option<String>,
}

/// A call that belongs to no turn runs again after a restart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallResumed {}

/// A call is about to change the world. From here on it never runs again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EffectStarted {}

/// The kind of a failure, as programs and models are told it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// No tool has that name.
    UnknownTool,
    /// The arguments don't fit.
    InvalidArguments,
    /// What was named doesn't exist.
    NotFound,
    /// What was named could be several things.
    Ambiguous,
    /// It doesn't fit the present state.
    Conflict,
    /// It is not allowed.
    Denied,
    /// It is past a limit or a budget.
    Limit,
    /// It took too long.
    Timeout,
    /// It went wrong in another way.
    Failed,
    /// It may or may not have happened.
    OutcomeUnknown,
}

impl ErrorCode {
    /// The public name.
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
    /// It did what was asked, and returns this.
    Result(JsonText),
    /// It didn't.
    Error {
        /// The kind of cause.
        code: ErrorCode,
        /// What was wrong, and what would be right.
        message: String,
    },
}

/// A call has its one result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolFinished {
    /// How it ended.
    pub outcome: CallOutcome,
    /// The `bytes_stored` events of pictures that go with the result.
    pub images: Vec<Seq>,
}

/// Bytes that a call wants kept: a picture, or a file's content before a write. The body names no
/// call, so that the same bytes make the same body and are stored once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BytesStored {
    /// Such as `image/png`.
    pub media_type: String,
    /// The bytes. JSON shows only how many there are.
    #[serde(with = "opaque")]
    pub bytes: Vec<u8>,
}

/// What was at a path before a call changed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileBefore {
    /// Nothing.
    Absent,
    /// A folder.
    Folder,
    /// A file.
    Kept {
        /// The `bytes_stored` with its content, in which known secrets are masked.
        content: Seq,
        /// Its permission bits.
        mode: u32,
    },
    /// Something that was not kept: a link, or a file too large.
    NotKept,
}

/// A call is about to change a path. This is what undoing it needs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChanging {
    /// The resolved path.
    pub path: String,
    /// What is there now.
    pub before: FileBefore,
    /// The hash of the file's new content, if it is to be a file.
    pub after: Option<crate::Hash>,
}

pub(super) mod opaque {
    use serde::{Deserialize, Deserializer, Serializer, de::Visitor};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.serialize_u64(bytes.len() as u64) } else { to.serialize_bytes(bytes) }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        if from.is_human_readable() { Vec::deserialize(from) } else { from.deserialize_byte_buf(Whole) }
    }

    /// Takes the bytes at once, where a `Vec` would decode them one by one.
    struct Whole;

    impl Visitor<'_> for Whole {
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
