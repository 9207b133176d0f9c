//! Events of chats: who belongs to them, what is written there, and who has seen it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BeingId, ChatId, ProjectId, Seq, WorkChange};

family! {
    /// Something that happened in a chat, or to one.
    ChatEvent in Chat = 7 {
        1 ChatOpened "chat_opened" permanent,
        2 ChatJoined "chat_joined" permanent,
        3 ChatLeft "chat_left" permanent,
        4 ChatPosted "chat_posted" erasable,
        5 ChatRead "chat_read" permanent,
        6 ChatReached "chat_reached" permanent,
        7 HopLimitReported "hop_limit_reported" permanent,
    }
}

impl ChatEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// Someone who can be in a chat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    /// The user.
    User,
    /// A being.
    Being(BeingId),
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("user-0"),
            Self::Being(being) => being.fmt(f),
        }
    }
}

/// What kind of chat one is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChatKind {
    /// Between these two, the lesser first.
    Direct(Party, Party),
    /// A group with this name.
    Group(String),
    /// Among the members of a project, whoever they are at the time.
    Project(ProjectId),
}

/// A chat exists. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatOpened {
    /// What kind.
    pub kind: ChatKind,
}

/// A group has a new member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatJoined {
    /// The group.
    pub chat: ChatId,
    /// Who.
    pub member: Party,
}

/// A group has lost a member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatLeft {
    /// The group.
    pub chat: ChatId,
    /// Who.
    pub member: Party,
}

/// Who waits for the reply of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// The user, who started the work in a conversation.
    User,
    /// The author of this `chat_posted`.
    Message(Seq),
}

/// Something was written in a chat. It is the cause of the deliveries that wake its readers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatPosted {
    /// Who wrote it.
    pub from: Party,
    /// The words.
    pub text: String,
    /// The message that it answers. An answer is never answered in turn.
    pub answers: Option<Seq>,
    /// Whom the author asks for, and so who hears what the author makes of the answer.
    pub errand: Option<Errand>,
}

/// A being has seen a chat's messages.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatRead {
    /// Which.
    pub being: BeingId,
    /// All up to this position.
    pub through: Seq,
    /// Whether it also declines to answer them.
    pub declined: bool,
}

/// A turn has sent a message, which bears on where its own reply goes. This is in the sender's stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatReached {
    /// The turn.
    pub turn: Seq,
    /// Whether the message woke a being.
    pub being: bool,
    /// Whether it went to the user's inbox.
    pub user: bool,
}

/// The user was told that a chain of causes has reached the hop limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HopLimitReported {
    /// The chain's root.
    pub root: Seq,
}
