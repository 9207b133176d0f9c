//! Events of triggers, which are webhooks and watched folders.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, Hash, Seq, TriggerId};

family! {
    /// A change to the list of triggers, or something that one of them met.
    TriggerEvent in Trigger = 34 {
        1 TriggerAdded "trigger_added" erasable,
        2 TriggerRemoved "trigger_removed" permanent,
        3 TriggerFired "trigger_fired" permanent,
        4 FilesNoted "files_noted" permanent,
        5 TriggerChecked "trigger_checked" erasable,
    }
}

impl Family for TriggerEvent {
    fn text(&self) -> Option<&str> {
        if let Self::TriggerAdded(added) = self { Some(&added.message) } else { None }
    }
}

/// The user added a trigger. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerAdded {
    /// A name that can be used in place of the id.
    pub name: String,
    /// The being that the trigger wakes.
    pub being: BeingId,
    /// What the being is to do each time.
    pub message: String,
    /// The resolved path of the watched folder, unless this is a webhook.
    pub dir: Option<String>,
    /// The hash of a webhook's secret.
    pub secret: Option<Hash>,
}

/// A trigger was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerRemoved {
    /// The removed trigger.
    pub trigger: TriggerId,
}

/// What identifies a file in a watched folder. It holds no name, so forgetting one wakes nobody again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenFile {
    /// A short hash of the path inside the folder.
    pub path: u64,
    /// A short hash of the size and the modification time.
    pub stamp: u64,
    /// A short hash of the inode and the creation time, which a rename keeps.
    pub inode: u64,
    /// The hash of the content, if that was read.
    pub content: Option<Hash>,
}

/// A request or a file queued a turn for the trigger's being.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerFired {
    /// The id of the turn.
    pub turn: Seq,
    /// A short hash of the request's idempotency key or delivery id, if it had one.
    pub key: Option<u64>,
    /// The file, if the trigger is a watched folder.
    pub file: Option<SeenFile>,
}

/// A watched folder changed in ways that wake nobody.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilesNoted {
    /// The files that were there from the start, were renamed or touched, or were written by the trigger's own turns.
    pub files: Vec<SeenFile>,
    /// The `path` of each file that is no longer there.
    pub gone: Vec<u64>,
}

/// A trigger stopped working, or works again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerChecked {
    /// Why its folder can't be watched or a request was refused, or `None` if it works again.
    pub fault: Option<String>,
}
