//! Events of channels: the bots on chat services through which the user talks to a being. None holds a token or
//! a pairing code.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, ChannelId, ConversationId, Seq, Timestamp};

family! {
    /// A change to the list of channels, or something that one of them received or sent.
    ChannelEvent in Channel = 33 {
        1 ChannelAdded "channel_added" permanent,
        2 ChannelRemoved "channel_removed" permanent,
        3 ChannelPaired "channel_paired" permanent,
        4 ChannelReceived "channel_received" permanent,
        5 ChannelResponded "channel_responded" erasable,
        6 ChannelSynced "channel_synced" permanent,
        7 ChannelSent "channel_sent" permanent,
        8 ChannelFailed "channel_failed" permanent,
        9 ChannelRecovered "channel_recovered" permanent,
    }
}

impl Family for ChannelEvent {}

/// The user set up a channel. Its id is this event's position, unless it existed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelAdded {
    /// The channel that the same bot already had. It keeps its user and its chats.
    pub replaces: Option<ChannelId>,
    /// The service, such as `telegram`.
    pub kind: String,
    /// The base URL of the service's API.
    pub url: String,
    /// The bot's id on the service.
    pub bot: String,
    /// The name by which people find the bot.
    pub name: String,
    /// The name of the secret that holds the bot's token.
    pub secret: String,
    /// The being that gets the messages.
    pub being: BeingId,
    /// The front end that the command came by.
    pub channel: String,
}

/// The user removed a channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelRemoved {
    /// The channel's id.
    pub id: ChannelId,
}

/// An account sent the pairing code, and counts as the user from now on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelPaired {
    /// The account's id on the service.
    pub user: String,
    /// The account's name.
    pub name: String,
}

/// An update from the service was acted on. Its effects are in the same batch, so it has them once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelReceived {
    /// A hash of the service's id for the update.
    pub key: u64,
    /// The service's id of the chat.
    pub chat: String,
    /// What the update did.
    pub effect: ReceivedAs,
}

/// What an update from a chat service did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceivedAs {
    /// It started a turn, whose reply is owed to the chat.
    Message {
        /// The turn's id.
        turn: Seq,
        /// The conversation that the chat has from now on.
        conversation: ConversationId,
    },
    /// The chat's next message starts a conversation.
    NewConversation,
    /// This turn is to be undone. The next `channel_responded` says that it was.
    Undo(Seq),
    /// Notices go to this chat from now on.
    Home,
    /// The chat was told that it is encrypted.
    Encrypted,
    /// It was a wrong pairing code.
    WrongCode {
        /// The `channel_added` whose code was guessed.
        offer: Seq,
        /// A hash of the sender's id.
        sender: u64,
    },
    /// It changed nothing in the channel, as `/status` doesn't.
    Other,
}

/// The engine has a text for a chat, such as the answer to a command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelResponded {
    /// The service's id of the chat.
    pub chat: String,
    /// The text, in Markdown.
    pub text: String,
}

/// Every update up to a position in the service's own order was acted on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelSynced {
    /// The service's token for that position.
    pub cursor: String,
}

/// Something that was owed to a chat was sent, in part or whole, or was given up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelSent {
    /// The turn, `channel_responded`, notice or question that it is about.
    pub subject: Seq,
    /// The service's id of the chat.
    pub chat: String,
    /// What was sent.
    pub what: SentAs,
    /// Why the service refused it for good, if it did.
    pub refusal: Option<String>,
}

/// What was sent to a chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SentAs {
    /// This many of the subject's messages and files, and more are to come.
    Parts(u32),
    /// The end of a turn's reply, or of a `channel_responded`.
    Reply,
    /// The end of a notice.
    Notice,
    /// A question, with the service's id of its message unless it was refused.
    Question(Option<String>),
    /// What was decided about a question.
    Outcome,
}

/// Receiving or sending failed, for another reason than the last time, or for long enough to tell the user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelFailed {
    /// Whether it was sending that failed.
    pub sending: bool,
    /// A description of the failure.
    pub reason: String,
    /// The time of the next attempt.
    pub retry_at: Timestamp,
    /// The notice that told the user, if one did now.
    pub notice: Option<Seq>,
}

/// Receiving or sending works again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelRecovered {
    /// Whether it is sending that works again.
    pub sending: bool,
}
