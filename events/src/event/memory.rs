//! Events of a being's long-term memory.

use serde::{Deserialize, Serialize};

use crate::{Seq, Timestamp, WorkChange};

family! {
    /// A change to what a being remembers.
    MemoryEvent in Memory = 12 {
        1 MemoryWritten "memory_written" erasable,
        2 MemoryDeleted "memory_deleted" permanent,
        3 SummaryKept "summary_kept" permanent,
        4 MemoryRestored "memory_restored" erasable,
    }
}

impl MemoryEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::MemoryWritten(written) => Some(&written.content),
            _ => None,
        }
    }
}

/// A being keeps something. The memory's id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryWritten {
    /// A name for it, unique among the being's memories whatever the letter case.
    pub key: Option<String>,
    /// What is kept.
    pub content: String,
    /// The memory that had the key until now, and is gone.
    pub replaces: Option<Seq>,
}

/// A memory is no longer listed, found or recalled. Its text stays in the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryDeleted {
    /// Which.
    pub memory: Seq,
}

/// A summary joins long-term memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SummaryKept {
    /// The event whose text is the summary. Its position is the memory's id.
    pub summary: Seq,
    /// The length of that text.
    pub bytes: u32,
}

/// An undo brings a memory back, with the id that it had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryRestored {
    /// Which.
    pub memory: Seq,
    /// Its key.
    pub key: Option<String>,
    /// Its text.
    pub content: String,
    /// Whether it is a summary.
    pub summary: bool,
    /// When it was first kept.
    pub kept: Timestamp,
}
