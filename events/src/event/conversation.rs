//! Events of a being's conversations: the list of them, which turns they have, and what comes with a message.
//!
//! A turn's own events are in its being's stream. A conversation's stream only refers to them, so that a being's
//! state needn't hold any history but that of its first conversation.

use serde::{Deserialize, Serialize};

use crate::{BeingId, ConversationId, Cost, JsonText, Part, PersonId, ProjectSelected, PromptAdjusted, Seq, WorkChange};
use super::Family;



family! {
    /// A change to a conversation, or something that joins one of its turns.
    ConversationEvent in Conversation = 25 {
        1 ConversationOpened "conversation_opened" erasable,
        2 ConversationRenamed "conversation_renamed" erasable,
        3 ConversationMoved "conversation_moved" erasable,
        4 ConversationDeleted "conversation_deleted" permanent,
        5 ConversationUsed "conversation_used" erasable,
        6 TurnPlaced "turn_placed" permanent,
        7 TurnKept "turn_kept" permanent,
        8 FileAttached "file_attached" erasable,
        9 DataSupplied "data_supplied" erasable,
        10 MessageAdded "message_added" erasable,
        11 MessagesTaken "messages_taken" permanent,
        12 PersonMet "person_met" erasable,
        13 ReplyStopped "reply_stopped" erasable,
        14 MessageRelayed "message_relayed" permanent,
    }
}

impl Family for ConversationEvent {
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        match self {
            Self::TurnPlaced(TurnPlaced { turn, .. })
            | Self::FileAttached(FileAttached { turn, .. })
            | Self::DataSupplied(DataSupplied { turn, .. })
            | Self::MessageAdded(MessageAdded { turn, .. })
            | Self::ReplyStopped(ReplyStopped { turn, .. })
            | Self::MessageRelayed(MessageRelayed { turn })
            | Self::MessagesTaken(MessagesTaken { turn }) => vec![WorkChange::Within(*turn)],
            _ => Vec::new(),
        }
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::FileAttached(FileAttached { text, .. }) | Self::MessageAdded(MessageAdded { text, .. }) => {
                Some(text)
            }
            Self::MessagesTaken(_) => Some("(I pause here, because the user has written more.)"),
            _ => None,
        }
    }
}

impl ConversationId {
    /// The conversation that a being has from its creation.
    pub const fn first_of(being: BeingId) -> Self {
        Self(being.0)
    }
}

/// The conversation that a turn belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The conversation's id.
    pub conversation: ConversationId,
    /// The person whose conversation it is, unless it is the user's.
    pub person: Option<PersonId>,
}

impl Place {
    /// A being's first conversation.
    pub const fn first_of(being: BeingId) -> Self {
        Self { conversation: ConversationId::first_of(being), person: None }
    }
}

/// A conversation was created. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationOpened {
    /// The being that takes part in it.
    pub being: BeingId,
    /// Its name. Without one, it takes the messages that name no conversation and have its folder and person.
    pub name: Option<String>,
    /// The resolved path of its folder, if it has one.
    pub dir: Option<String>,
    /// The person whose conversation it is, unless it is the user's.
    pub person: Option<PersonId>,
}

/// Someone other than the user wrote to a being for the first time. Their id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PersonMet {
    /// The being that they wrote to.
    pub being: BeingId,
    /// What the embedding program calls them.
    pub name: String,
}

/// A conversation was given a name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationRenamed {
    /// The conversation's id.
    pub conversation: ConversationId,
    /// The new name.
    pub name: String,
}

/// A conversation was given another folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationMoved {
    /// The conversation's id.
    pub conversation: ConversationId,
    /// The folder's resolved path.
    pub dir: String,
}

/// A conversation was deleted. This is recorded in the list of conversations, and where its history is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationDeleted {
    /// The conversation's id.
    pub conversation: ConversationId,
}

/// The user sent a message to a conversation. A message to a first conversation has this only if it has a key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationUsed {
    /// The conversation's id.
    pub conversation: ConversationId,
    /// The message's turn.
    pub turn: Seq,
    /// The key that the sender gave the message, if any.
    pub key: Option<String>,
}

/// A turn belongs to a conversation other than its being's first. This directly follows the turn's message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnPlaced {
    /// The turn's id.
    pub turn: Seq,
    /// The turn's conversation.
    pub place: Place,
}

/// What a finished turn adds to its conversation. The turn's `turn_finished` is this event's cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnKept {
    /// The turn's id.
    pub turn: Seq,
    /// The steps that join the history.
    pub steps: Vec<HistoryStep>,
    /// If the turn summarised the conversation, the last step that it replaces and the event with the summary.
    pub summary: Option<(Seq, Seq)>,
    /// The project that the turn selected, if it selected one.
    pub selected: Option<ProjectSelected>,
    /// The turn's last `resources_found`.
    pub found: Option<Seq>,
    /// The turn's last `model_requested`.
    pub last_request: Option<Seq>,
    /// What the turn's model calls cost, with those of the summaries that it needed. Such a summary adds nothing.
    pub spent: Cost,
    /// The changes that made a provider accept the turn's prompts.
    pub adjusted: Vec<PromptAdjusted>,
}

/// Parts that are kept or dropped together: a turn's opening, or a response with its calls and results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryStep {
    /// The event that began the step.
    pub id: Seq,
    /// The step's parts, in order.
    pub parts: Vec<Part>,
}

/// A file came with a turn's message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileAttached {
    /// The turn's id.
    pub turn: Seq,
    /// The file's path.
    pub path: String,
    /// What the model is shown: a line that names the file, and the file's text.
    pub text: String,
    /// The `bytes_stored` events that hold the file as a picture, or its scanned pages.
    pub pictures: Vec<Seq>,
}

/// The embedding program gave a turn data for its own tools. No model is shown it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DataSupplied {
    /// The turn's id.
    pub turn: Seq,
    /// The data.
    pub data: JsonText,
}

/// The user wrote more while a turn ran. The model is shown it in the turn's next round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessageAdded {
    /// The turn's id.
    pub turn: Seq,
    /// What the user wrote.
    pub text: String,
}

/// The messages that were added to a turn so far joined its prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessagesTaken {
    /// The turn's id.
    pub turn: Seq,
}

/// What the model had written when its turn was cancelled. People are shown it, and no prompt has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplyStopped {
    /// The turn.
    pub turn: Seq,
    /// The start of the reply.
    pub text: String,
}

/// A turn's message was written by a program, such as an MCP client, and so is outside text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessageRelayed {
    /// The turn's id.
    pub turn: Seq,
}
