//! Log positions, ids, streams and owners.
//!
//! An item's id is the position of the event that created it. Ids therefore need no randomness, are short
//! enough for a model to copy, and point to their origin.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An event's position in the log. The first event is 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seq(pub u64);

impl Seq {
    /// The position before the first event.
    pub const START: Self = Self(0);

    /// The position after this one.
    #[must_use]
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Text that is not an id of the kind that was expected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not an id like `{example}`")]
pub struct IdError {
    text: String,
    example: &'static str,
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub Seq);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "-{}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                text.strip_prefix(concat!($prefix, "-"))
                    .and_then(|number| number.parse().ok())
                    .map(|number| Self(Seq(number)))
                    .ok_or_else(|| IdError { text: text.to_owned(), example: concat!($prefix, "-12") })
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                if to.is_human_readable() { to.collect_str(self) } else { self.0.serialize(to) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    String::deserialize(from)?.parse().map_err(de::Error::custom)
                } else {
                    Seq::deserialize(from).map(Self)
                }
            }
        }
    };
}

id!(
    /// The id of a being.
    BeingId, "being"
);
id!(
    /// The id of a project.
    ProjectId, "project"
);
id!(
    /// The id of a conversation.
    ConversationId, "conversation"
);
id!(
    /// The id of someone other than the user, as one being knows them.
    PersonId, "person"
);
id!(
    /// The id of a timer.
    TimerId, "timer"
);
id!(
    /// The id of a bot on a chat service.
    ChannelId, "channel"
);
id!(
    /// The id of a webhook or a watched folder.
    TriggerId, "trigger"
);
id!(
    /// The id of a chat.
    ChatId, "chat"
);
id!(
    /// The id of a being's or a project's task.
    TaskId, "task"
);
id!(
    /// A memory of a being.
    MemoryId, "memory"
);
id!(
    /// A page of a notebook.
    NoteId, "note"
);
id!(
    /// A triple of the knowledge graph.
    TripleId, "triple"
);
id!(
    /// An event, where it is listed among things with other kinds of id.
    EventId, "event"
);

/// The owner of an event's body. Erasing an owner erases its bodies in every stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The engine, whose bodies are never erased.
    Engine,
    /// A being.
    Being(BeingId),
    /// A project.
    Project(ProjectId),
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine => f.write_str("engine"),
            Self::Being(id) => id.fmt(f),
            Self::Project(id) => id.fmt(f),
        }
    }
}
