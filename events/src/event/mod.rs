//! The stored vocabulary: one module for each family of events.

#[macro_use]
mod family;
#[cfg(test)]
mod frozen;
#[cfg(test)]
mod sampler;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Seq, WorkChange, codec::CodecError};

/// Joins the families into [`Event`]. Each has a `work` method, for what it does to open work, and
/// a `text` method, for what it can add to a prompt.
macro_rules! families {
    ($($module:ident::$family:ident as $variant:ident,)*) => {
        $(mod $module; pub use $module::*;)*

        /// Anything that can happen.
        #[derive(Debug, Clone, PartialEq)]
        #[allow(clippy::large_enum_variant, reason = "records are shared by pointer, not moved")]
        pub enum Event {
            $(#[doc = concat!("See [`", stringify!($family), "`].")] $variant($family),)*
        }

        const FAMILIES: &[&[KindRow]] = &[$($family::KINDS,)*];

        impl Event {
            /// Which kind of event this is.
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$variant(event) => event.kind(),)*
                }
            }

            /// The stored body.
            pub fn encode(&self) -> Result<Vec<u8>, CodecError> {
                match self {
                    $(Self::$variant(event) => event.encode(),)*
                }
            }

            /// The body as people and programs are shown it.
            pub fn to_json(&self) -> serde_json::Result<serde_json::Value> {
                match self {
                    $(Self::$variant(event) => event.to_json(),)*
                }
            }

            /// What appending this event, with this cause, does to the table of open work.
            pub fn work(&self, cause: Option<Seq>) -> Vec<WorkChange> {
                match self {
                    $(Self::$variant(event) => event.work(cause),)*
                }
            }

            /// The text that a prompt gets when one of its parts names this event. Frozen: recorded
            /// requests are joined again with it.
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
    being::BeingEvent as Being,
    turn::TurnEvent as Turn,
    model::ModelEvent as Model,
    call::CallEvent as Call,
    permission::PermissionEvent as Permission,
    cost::CostEvent as Cost,
    chat::ChatEvent as Chat,
    timer::TimerEvent as Timer,
    task::TaskEvent as Task,
    project::ProjectEvent as Project,
    board::BoardEvent as Board,
    note::NoteEvent as Note,
    memory::MemoryEvent as Memory,
    knowledge::KnowledgeEvent as Knowledge,
    database::DatabaseEvent as Database,
    notification::NotificationEvent as Notification,
    script::ScriptEvent as Script,
}

mod request;
pub use request::*;

/// The body of one kind of event.
pub trait Payload: Into<Event> {
    /// Its kind.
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

    /// Whether bodies of this kind go when their owner is erased.
    pub fn is_erasable(self) -> bool {
        self.row().is_some_and(|row| row.erasable)
    }

    /// The event that a stored body of this kind holds.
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
