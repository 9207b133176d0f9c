//! Events of undoing a turn, and of forking, restoring or moving a home.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Family;
use crate::{Seq, TimerId};

family! {
    /// A step of an undo, a fork, a restore or a move.
    HistoryEvent in History = 24 {
        1 TurnUndone "turn_undone" permanent,
        2 FileRestored "file_restored" erasable,
        3 HomeCopied "home_copied" permanent,
        4 CopyResumed "copy_resumed" permanent,
        5 HomeMoved "home_moved" permanent,
    }
}

impl Family for HistoryEvent {}

/// The user undid a turn. This event is the cause of the events that reverse the turn's changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnUndone {
    /// The undone turn, or an undone call that belongs to no turn.
    pub turn: Seq,
    /// The channel that the request came through, such as `terminal`.
    pub channel: String,
}

/// An undo is about to restore a path to its state before a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRestored {
    /// The resolved path.
    pub path: String,
    /// The position of the `file_changing` event that records the earlier state.
    pub change: Seq,
}

/// How a home was copied from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyKind {
    /// The home was forked.
    Fork,
    /// The home was restored from a backup.
    Restore,
}

/// The earlier events were copied from another home. The work that they left open waits for `copy_resumed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HomeCopied {
    /// Whether the copy is a fork or a restored backup.
    pub how: CopyKind,
    /// The original home's path, which paths in the earlier events start with.
    pub from: String,
    /// A new id for later idempotency keys, since the original home goes on to use the same positions.
    pub home: Uuid,
    /// The timers that were paused because of the copy.
    pub paused: Vec<TimerId>,
}

/// The user allowed a copied home to resume the work that was open when it was copied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CopyResumed {}

/// The home has another path than it had. Each stream whose state holds paths gets this event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HomeMoved {
    /// The resolved path that the home had.
    pub from: String,
    /// The one that it has now.
    pub to: String,
    /// The last event that was recorded at the old path.
    pub through: Seq,
}

impl HomeMoved {
    /// Makes a path inside the old home name the same place in the new one. Returns whether it was inside.
    pub fn relocate(&self, path: &mut String) -> bool {
        let inside = Path::new(path).strip_prefix(&self.from).ok();
        let moved = inside
            .map(|inside| Path::new(&self.to).components().chain(inside.components()).collect::<PathBuf>());
        moved.map(|moved| *path = moved.to_string_lossy().into_owned()).is_some()
    }
}
