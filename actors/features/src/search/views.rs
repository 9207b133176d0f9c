//! Memories and entries of a conversation, as results show them.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, USER};
use silica_events::{EventId, MemoryId, MessageReceived, Record, Sender, Stream, Timestamp};

use super::{ConversationEntry, Hit, snippet};

const HIT_BYTES: usize = 500;

/// A memory, or an entry of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EntryView {
    /// The id that reads the whole entry.
    pub id: EntryId,
    /// What kind of entry it is, unless it is a conversation's and was erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<EntryKind>,
    /// When it was recorded. It is known whenever `kind` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The memory's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The name of the being whose conversation it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub being: Option<String>,
    /// Who wrote it in that conversation: a being's name, `user-0`, `engine` or `tool`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The text, or a part of it.
    pub content: String,
    /// Whether `content` is only a part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
}

/// The id of a memory, or of an entry of a conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum EntryId {
    /// A memory's id.
    Memory(MemoryId),
    /// The event that holds the entry.
    Event(EventId),
}

impl std::fmt::Display for EntryId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Memory(id) => id.fmt(f),
            Self::Event(id) => id.fmt(f),
        }
    }
}

/// The kinds of entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// A memory that the being or the user wrote.
    Memory,
    /// A summary of older turns.
    Summary,
    /// A message to the being.
    Message,
    /// The being's reply.
    Reply,
    /// A tool call by the being's model.
    Call,
    /// A tool's result.
    Result,
}

impl EntryView {
    /// The entry of a conversation that a search found, cut down to the part that matches.
    pub fn of_hit(core: &Core, Hit { id: seq, passage, .. }: Hit, query: &str) -> Result<Self> {
        let found = Self::of_part(core, &*core.log.record(seq)?, (query, passage), HIT_BYTES)?;
        let (id, content) = (EntryId::Event(EventId(seq)), "(erased)".to_owned());
        Ok(found.unwrap_or(Self {
            id,
            kind: None,
            time: None,
            key: None,
            being: None,
            from: None,
            content,
            cut: false,
        }))
    }

    /// What an event adds to its being's conversation, if anything.
    pub fn of_event(core: &Core, record: &Record, max_bytes: usize) -> Result<Option<Self>> {
        Self::of_part(core, record, ("", 0), max_bytes)
    }

    fn of_part(
        core: &Core,
        record: &Record,
        (query, passage): (&str, usize),
        max_bytes: usize,
    ) -> Result<Option<Self>> {
        let (Stream::Being(being), Some(ConversationEntry { kind, text })) =
            (record.envelope.stream, ConversationEntry::of(&core.log, record)?)
        else {
            return Ok(None);
        };
        let being = core.being_entry(being)?.name;
        let from = match record.get::<MessageReceived>().map(|message| message.from) {
            Some(Sender::User) => USER.to_owned(),
            Some(Sender::Being(sender)) => core.being_entry(sender)?.name,
            Some(Sender::Engine) => "engine".to_owned(),
            None if kind == EntryKind::Message => USER.to_owned(),
            None if kind == EntryKind::Result => "tool".to_owned(),
            None => being.clone(),
        };
        Ok(Some(Self {
            id: EntryId::Event(EventId(record.seq())),
            kind: Some(kind),
            time: Some(record.time()),
            key: None,
            being: Some(being),
            from: Some(from),
            content: snippet(&core.secrets.mask(&text), query, passage, max_bytes),
            cut: text.len() > max_bytes,
        }))
    }
}
