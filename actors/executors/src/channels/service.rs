//! What the engine needs of a chat service.

use async_trait::async_trait;
use silica_core::Result;
use silica_events::{Seq, Timestamp};

use super::api::{Api, Failure};

/// A chat service that a channel can be on.
pub struct Kind {
    /// Its name in commands.
    pub name: &'static str,
    /// Its name for people.
    pub title: &'static str,
    /// The base URL of its API, if all its users have the same one.
    pub url: Option<&'static str>,
    /// Whether a text could be a token at that URL. Another service's token must not be sent there.
    pub is_token: fn(&str) -> bool,
    /// Given a bot's name and a code, returns a link that sends the bot that code.
    pub pairing_link: fn(&str, &str) -> Option<String>,
    pub(super) open: fn(Api) -> Box<dyn Service>,
}

/// One bot's client. It keeps no state: what must outlive a crash is in the log.
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait Service: Send + Sync {
    /// Checks the token, and says whose it is.
    async fn identify(&self) -> Result<Account, Failure>;

    /// Returns the cursor that a new channel starts from, if the service has cursors.
    async fn first_cursor(&self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    /// Fetches the updates that wait, oldest first. Those of bots are left out.
    async fn receive(&self, poll: Poll<'_>) -> Result<Received, Failure>;

    /// Tells the service that the updates with this receipt are in the log.
    async fn confirm(&self, receipt: &str) -> Result<(), Failure> {
        Ok(())
    }

    /// Fetches a file that came with a message.
    async fn download(&self, file: &RemoteFile, most_bytes: usize) -> Result<Vec<u8>, Failure>;

    /// Splits Markdown into messages. Each leaves room for another 200 characters.
    fn render(&self, markdown: &str) -> Vec<Text>;

    /// Sends a message, with buttons if it is a question, and returns its id.
    async fn send(&self, to: &Address, text: &Text, question: Option<&Question>) -> Result<String, Failure>;

    /// Sends a picture or another file.
    async fn send_file(&self, to: &Address, file: &File) -> Result<(), Failure>;

    /// Replaces a message's text, and removes its buttons.
    async fn replace(&self, to: &Address, message: &str, text: &Text) -> Result<(), Failure>;

    /// Shows a few words to the person who pressed a button.
    async fn acknowledge(&self, press: &Press, words: &str) -> Result<(), Failure> {
        Ok(())
    }

    /// Shows for a few seconds that the bot is writing.
    async fn show_typing(&self, chat: &str) -> Result<(), Failure>;
}

/// An account on a service.
#[derive(Debug, Clone)]
pub struct Account {
    /// The id that the service vouches for.
    pub id: String,
    /// The name that people know it by.
    pub name: String,
}

/// A request for updates.
#[derive(Clone, Copy)]
pub struct Poll<'a> {
    /// The cursor of the last updates that were acted on.
    pub cursor: Option<&'a str>,
    /// The id of the paired user. The updates of others may then be left out.
    pub user: Option<&'a str>,
    /// How long the service may wait for an update.
    pub wait_seconds: u64,
}

/// The answer to a [`Poll`].
pub struct Received {
    /// The updates, oldest first.
    pub updates: Vec<Update>,
    /// The position after them, if it is the engine that keeps that.
    pub cursor: Option<String>,
    /// What confirms them, if it is the service that keeps the position.
    pub receipt: Option<String>,
}

/// Something that a person did in a chat.
pub struct Update {
    /// It is the same whenever the service delivers this update.
    pub id: String,
    /// The chat's id.
    pub chat: String,
    /// Who did it.
    pub sender: Account,
    /// When, by the service's clock.
    pub time: Timestamp,
    /// What they did.
    pub content: Content,
}

/// What a person did in a chat.
pub enum Content {
    /// They sent a message.
    Message(Message),
    /// They answered a question.
    Press(Press),
    /// They encrypted the chat, or sent something encrypted.
    Encrypted,
}

/// A message to the bot.
pub struct Message {
    /// The sender's own words.
    pub text: String,
    /// Words that are not the sender's own, such as those that were forwarded or replied to.
    pub quoted: Option<String>,
    /// The picture or other file that came with it.
    pub file: Option<RemoteFile>,
}

/// A file on the service.
pub struct RemoteFile {
    /// The service's id for it.
    pub id: String,
    /// Its name, as the sender gave it.
    pub name: String,
}

/// An answer that a question offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Allow this one call.
    Allow,
    /// Deny this one call.
    Deny,
    /// Allow it, and remember that.
    Always,
}

/// The buttons under a question.
pub struct Question {
    /// A [`Press`] gives this back. It has at most 60 bytes.
    pub tag: String,
    /// The answers to offer.
    pub choices: &'static [Choice],
}

/// A press of a question's button.
pub struct Press {
    /// The service's id for the press.
    pub id: String,
    /// The question's tag.
    pub tag: String,
    /// The id of the message with the button.
    pub message: String,
    /// The answer.
    pub choice: Choice,
}

/// Where a message goes, and what it is.
pub struct Address {
    /// The chat's id.
    pub chat: String,
    /// An idempotency key.
    pub key: String,
    /// The events whose text the message holds.
    pub carries: Vec<Seq>,
}

/// One message's text.
#[derive(Debug, Clone, Default)]
pub struct Text {
    /// As it was written.
    pub markdown: String,
    /// In the HTML that the service takes.
    pub html: String,
}

/// A file to send.
pub struct File {
    /// Where it was read.
    pub path: String,
    /// The name that it is sent under.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
}
