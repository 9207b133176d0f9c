//! Events of the engine as a whole: its home, supervisors, settings and words to the user.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{BeingId, JsonText, Owner, Seq, Timestamp, WorkChange};

family! {
    /// Something that happened to the engine.
    EngineEvent in Engine = 0 {
        1 HomeCreated "home_created" permanent,
        2 OwnerErased "owner_erased" permanent,
        3 WorkerRestarted "worker_restarted" permanent,
        4 SettingChanged "setting_changed" permanent,
        5 NoticePosted "notice_posted" erasable,
        6 NoticesRead "notices_read" permanent,
    }
}

impl EngineEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::NoticePosted(notice) = self { Some(&notice.text) } else { None }
    }
}

/// The first event of every log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HomeCreated {
    /// Tells this home's chain and idempotency keys from every other's.
    pub home: Uuid,
}

/// From here on, all of an owner's erasable bodies read as erased.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnerErased {
    /// Whose.
    pub owner: Owner,
}

/// A supervisor replaced a child that panicked or hung.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkerRestarted {
    /// The child: a tool's name, or an entity's stream.
    pub worker: String,
    /// What went wrong.
    pub reason: String,
    /// How often it has crashed lately, this time included.
    pub crashes: u32,
    /// When it takes work again.
    pub ready_at: Timestamp,
    /// Whether work is refused until then, instead of waiting.
    pub breaker_open: bool,
}

/// A setting was written or unset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingChanged {
    /// The dotted key, in its usual spelling.
    pub key: String,
    /// The new value; `None` returns to the file or the default.
    pub value: Option<JsonText>,
    /// What `config.toml` said then. Once the file says something else, it is the later word.
    pub file_value: Option<JsonText>,
}

/// The user is told something outside a conversation. It is kept until read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoticePosted {
    /// The being that it is from or about.
    pub being: Option<BeingId>,
    /// Why the user is told.
    pub topic: Topic,
    /// The words.
    pub text: String,
}

/// Why the user is told something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// A being has something to say.
    Message,
    /// Work failed, or its outcome is unknown.
    Failure,
    /// A budget or another limit stopped work.
    Limit,
}

/// The user has seen these notices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoticesRead {
    /// Their positions.
    pub notices: Vec<Seq>,
}
