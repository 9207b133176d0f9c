//! What a model is shown, in no provider's form.

use silica_events::{JsonText, Reasoning, ToolSchema};

/// What a model is shown, in no provider's form.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompt {
    /// The system prompt; may be empty.
    pub system: String,
    /// The tools on offer, in the order shown.
    pub tools: Vec<ToolSchema>,
    /// The conversation, oldest first.
    pub messages: Vec<Message>,
}

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// Said to the model.
    User {
        /// What was said.
        text: String,
    },
    /// Said by the model.
    Assistant {
        /// What it said.
        text: String,
        /// What it thought.
        reasoning: Option<Reasoning>,
        /// The tools that it called.
        calls: Vec<Call>,
    },
    /// Follows its call's message; every call has one, in order.
    Result {
        /// The id of the call.
        call_id: String,
        /// The tool that was called.
        tool: String,
        /// What it returned.
        content: String,
        /// Whether that is an error.
        failed: bool,
        /// Pictures that go with it.
        images: Vec<Image>,
    },
    /// A picture from the user, which belongs with the `User` message before it.
    Picture(Image),
}

/// A call that the model made earlier. Its id is unique within the prompt and not empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// What pairs it with its result.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// A JSON object.
    pub arguments: JsonText,
    /// A signature that must go back exactly as it came.
    pub verbatim: Option<JsonText>,
}

/// A picture.
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes.
    pub bytes: Vec<u8>,
}

impl Image {
    /// The media type that a file's first bytes show, if it is one that providers take. Frozen, since
    /// recorded requests depend on it.
    pub fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }
}
