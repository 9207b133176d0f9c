//! The event types, with one module for each family of related events.

#[macro_use]
mod family;
#[cfg(test)]
mod frozen;
#[cfg(test)]
mod sampler;

use std::{
    cell::{Cell, RefCell},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use crate::{
    Seq, WorkChange,
    codec::{CodecError, Replace},
};

/// How a family's events affect open work and prompts. By default they affect neither.
trait Family {
    /// Implements [`Event::work`].
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    /// Implements [`Event::text`].
    fn text(&self) -> Option<&str> {
        None
    }
}

/// Joins the families into [`Event`]. Each family implements [`Family`].
macro_rules! families {
    ($($module:ident::$family:ident as $variant:ident,)*) => {
        $(mod $module; pub use $module::*;)*

        /// An event of any kind.
        #[derive(Debug, Clone, PartialEq)]
        #[allow(clippy::large_enum_variant, reason = "records are shared by pointer, not moved")]
        pub enum Event {
            $(#[doc = concat!("See [`", stringify!($family), "`].")] $variant($family),)*
        }

        const FAMILIES: &[&[KindRow]] = &[$($family::KINDS,)*];

        impl Event {
            /// The kind of this event.
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$variant(event) => event.kind(),)*
                }
            }

            /// Encodes the body as it is stored.
            pub fn encode(&self) -> Result<Vec<u8>, CodecError> {
                self.encode_with(&|_| None)
            }

            pub(crate) fn encode_with(&self, replace: Replace<'_>) -> Result<Vec<u8>, CodecError> {
                match self {
                    $(Self::$variant(event) => event.encode(replace),)*
                }
            }

            /// The body as JSON, as shown to people and programs.
            pub fn to_json(&self) -> serde_json::Result<serde_json::Value> {
                match self {
                    $(Self::$variant(event) => event.to_json(),)*
                }
            }

            /// The changes to the table of open work that appending this event with this cause makes.
            pub fn work(&self, cause: Option<Seq>) -> Vec<WorkChange> {
                match self {
                    $(Self::$variant(event) => event.work(cause),)*
                }
            }

            /// The text that this event contributes to a prompt that includes it. The result must never
            /// change, because recorded requests are rebuilt from it.
            pub fn text(&self) -> Option<&str> {
                match self {
                    $(Self::$variant(event) => event.text(),)*
                }
            }
        }
    };
}

families! {
    engine::EngineEvent as Engine,
    history::HistoryEvent as History,
    backup::BackupEvent as Backup,
    being::BeingEvent as Being,
    turn::TurnEvent as Turn,
    conversation::ConversationEvent as Conversation,
    model::ModelEvent as Model,
    call::CallEvent as Call,
    file::FileEvent as File,
    permission::PermissionEvent as Permission,
    cost::CostEvent as Cost,
    outage::OutageEvent as Outage,
    chat::ChatEvent as Chat,
    timer::TimerEvent as Timer,
    trigger::TriggerEvent as Trigger,
    task::TaskEvent as Task,
    project::ProjectEvent as Project,
    board::BoardEvent as Board,
    note::NoteEvent as Note,
    memory::MemoryEvent as Memory,
    knowledge::KnowledgeEvent as Knowledge,
    database::DatabaseEvent as Database,
    notification::NotificationEvent as Notification,
    script::ScriptEvent as Script,
    redaction::RedactionEvent as Redaction,
    channel::ChannelEvent as Channel,
    outbound::OutboundEvent as Outbound,
}

impl Event {
    /// This event with some of its strings and byte strings replaced, or `None` if `replace` changed none. It
    /// is given each one of two bytes or more. A [`JsonText`](crate::JsonText) is one string, and must stay JSON.
    pub fn map_texts(
        &self,
        replace: impl FnMut(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Option<Self>, CodecError> {
        let (replace, changed) = (RefCell::new(replace), Cell::new(false));
        let body = self.encode_with(&|text| {
            replace.borrow_mut()(text).filter(|new| new != text).inspect(|_| changed.set(true))
        })?;
        changed.get().then(|| self.kind().decode(&body)).transpose()
    }

    /// Whether the event has any string or byte string of two bytes or more.
    pub fn has_text(&self) -> Result<bool, CodecError> {
        Ok(self.encode_noting_text()?.1)
    }

    /// Encodes the body, and tells whether it has any text.
    pub(crate) fn encode_noting_text(&self) -> Result<(Vec<u8>, bool), CodecError> {
        let has_text = Cell::new(false);
        let body = self.encode_with(&|_| {
            has_text.set(true);
            None
        })?;
        Ok((body, has_text.get()))
    }
}

mod request;
pub use request::*;

/// The body of one kind of event.
pub trait Payload: Into<Event> {
    /// The kind of event that has this body.
    const KIND: Kind;

    /// The body of `event`, if it is of this kind.
    fn of(event: &Event) -> Option<&Self>;
}

/// A kind of event, as its stored code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind(u16);

struct KindRow {
    kind: Kind,
    name: &'static str,
    erasable: bool,
    decode: fn(&[u8]) -> Result<Event, CodecError>,
    #[cfg(test)]
    sample: fn(&mut sampler::Sampler) -> Result<Event, serde::de::value::Error>,
}

fn rows() -> impl Iterator<Item = &'static KindRow> {
    FAMILIES.iter().copied().flatten()
}

impl Kind {
    /// Every kind that this version knows.
    pub fn all() -> impl Iterator<Item = Self> {
        rows().map(|row| row.kind)
    }

    /// The public name, such as `tool_called`.
    pub fn name(self) -> &'static str {
        self.row().map_or("unknown", |row| row.name)
    }

    /// The number of the kind's family.
    pub fn family(self) -> u8 {
        self.0.to_be_bytes()[0]
    }

    /// Whether bodies of this kind are erased along with their owner.
    pub fn is_erasable(self) -> bool {
        self.row().is_some_and(|row| row.erasable)
    }

    /// Whether an event of this kind joins the prompt of one turn only, and is left out of the conversation
    /// afterwards. Each turn gets a fresh one, which an older one would contradict.
    pub fn is_for_one_turn(self) -> bool {
        [BoardShown::KIND].contains(&self)
    }

    /// Decodes a stored body of this kind.
    pub fn decode(self, body: &[u8]) -> Result<Event, CodecError> {
        let unknown = || CodecError(format!("kind {} is unknown to this version of Silica", self.0));
        (self.row().ok_or_else(unknown)?.decode)(body)
    }

    fn row(self) -> Option<&'static KindRow> {
        rows().find(|row| row.kind == self)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let wanted = name.replace('-', "_");
        rows().find(|row| row.name.eq_ignore_ascii_case(&wanted)).map(|row| row.kind).ok_or_else(|| {
            let names: Vec<_> = rows().map(|row| row.name).collect();
            format!("no kind of event is called `{name}`; the kinds are {}", names.join(", "))
        })
    }
}
