//! Events of the engine as a whole: its home, supervisors, settings and notices to the user.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Family;
use crate::{BeingId, JsonText, Owner, Seq, Timestamp};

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

impl Family for EngineEvent {
    fn text(&self) -> Option<&str> {
        if let Self::NoticePosted(notice) = self { Some(&notice.text) } else { None }
    }
}

/// The first event of every log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HomeCreated {
    /// A random id that distinguishes this home's hash chain and idempotency keys from those of other homes.
    pub home: Uuid,
}

/// An owner's data was erased. From this event on, all of its erasable bodies read as erased.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnerErased {
    /// The being or project whose data was erased.
    pub owner: Owner,
}

/// A supervisor restarted a worker that panicked or hung.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkerRestarted {
    /// The worker's name, such as a tool's name or an entity's stream.
    pub worker: String,
    /// A description of the failure.
    pub reason: String,
    /// The number of the worker's recent crashes, including this one.
    pub crashes: u32,
    /// When the worker accepts work again.
    pub ready_at: Timestamp,
    /// Whether the circuit breaker is open, so that work fails until `ready_at` instead of waiting.
    pub breaker_open: bool,
}

/// A setting was written or unset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingChanged {
    /// The setting's dotted key, in its canonical spelling.
    pub key: String,
    /// The new value, or `None` to go back to the value in `config.toml` or the default.
    pub value: Option<JsonText>,
    /// The value in `config.toml` at the time. If the file's value changes later, it overrides this event.
    pub file_value: Option<JsonText>,
}

/// A notice was posted to the user's inbox. It stays unread until a `notices_read` event names it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoticePosted {
    /// The being that the notice is from or about, if any.
    pub being: Option<BeingId>,
    /// The notice's category.
    pub topic: Topic,
    /// The notice's text.
    pub text: String,
}

/// The category of a notice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// A being sent the user a message.
    Message,
    /// Work failed, or its outcome is unknown.
    Failure,
    /// A budget or another limit stopped work.
    Limit,
    /// A being replied to the user, and nobody was waiting for the reply.
    Reply,
}

/// The user read some notices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoticesRead {
    /// The positions of their `notice_posted` events.
    pub notices: Vec<Seq>,
}
