//! Events of going back: undoing a turn, and carrying on from a copy of a home.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Seq, TimerId, WorkChange};

family! {
    /// The user went back on something.
    HistoryEvent in History = 24 {
        1 TurnUndone "turn_undone" permanent,
        2 FileRestored "file_restored" erasable,
        3 HomeCopied "home_copied" permanent,
        4 CopyResumed "copy_resumed" permanent,
    }
}

impl HistoryEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// The user takes a turn's changes back. This is the cause of the events that do it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnUndone {
    /// The turn, or a call that belongs to none.
    pub turn: Seq,
    /// The way that the wish came in, such as `terminal`.
    pub channel: String,
}

/// A path is about to be made what it was before a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRestored {
    /// The resolved path.
    pub path: String,
    /// The `file_changing` that says what was there.
    pub change: Seq,
}

/// How a home came from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Copying {
    /// It was forked.
    Fork,
    /// It was restored from a backup.
    Restore,
}

/// The events before this one happened in another home. What they left open waits for `copy_resumed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HomeCopied {
    /// How they came here.
    pub how: Copying,
    /// Where that home was, which is what the paths in those events start with.
    pub from: String,
    /// Tells later idempotency keys from that home's, which uses the same positions.
    pub home: Uuid,
    /// The timers that are paused for this reason.
    pub paused: Vec<TimerId>,
}

/// The user lets a copy take up the work that it inherited.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CopyResumed {}
