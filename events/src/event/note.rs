//! What happens to the pages of a notebook.

use serde::{Deserialize, Serialize};

use crate::{BeingId, Seq, Timestamp, WorkChange};

family! {
    /// Something that happened in a being's or a project's notebook.
    NoteEvent in Note = 11 {
        1 NoteCreated "note_created" erasable,
        2 NoteUpdated "note_updated" erasable,
        3 NoteDeleted "note_deleted" permanent,
        4 NoteRead "note_read" permanent,
        5 NoteRestored "note_restored" erasable,
    }
}

impl NoteEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// Who wrote a note or a triple.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contributor {
    /// The user, in a call of their own.
    User,
    /// A being.
    Being(BeingId),
}

/// Someone who reads or writes a note, and the context that they remember it in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteViewer {
    /// The turn, if it has a context of its own; `None` in the conversation, which outlasts turns.
    pub turn: Option<Seq>,
    /// Who.
    pub who: Contributor,
}

/// All that one version of a note says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoteText {
    /// Its line in the directory.
    pub summary: String,
    /// Further words to find it by.
    pub keywords: Vec<String>,
    /// The note itself.
    pub content: String,
}

/// A new page. The position of this event is the note's id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteCreated {
    /// Its number, for good.
    pub page: u32,
    /// Who wrote it.
    pub by: NoteViewer,
    /// Its first version.
    pub text: NoteText,
}

/// A page has a new version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteUpdated {
    /// The event that created it.
    pub note: Seq,
    /// Who changed it.
    pub by: NoteViewer,
    /// The whole new version.
    pub text: NoteText,
}

/// A page is gone, and its number with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteDeleted {
    /// The event that created it.
    pub note: Seq,
    /// Who deleted it.
    pub by: Contributor,
}

/// Someone saw a version for the first time, and so may write over it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteRead {
    /// The event that created the note.
    pub note: Seq,
    /// Who read it.
    pub by: NoteViewer,
    /// What they read. The first version is 1.
    pub version: u32,
}

/// An undo gives a page an earlier text as its newest version, and brings it back if it was deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteRestored {
    /// The event that created it.
    pub note: Seq,
    /// Its number.
    pub page: u32,
    /// Who created it.
    pub author: Contributor,
    /// When.
    pub created: Timestamp,
    /// The event that holds each version, oldest first. The last is the one that is restored.
    pub versions: Vec<Seq>,
    /// What that one says.
    pub text: NoteText,
}
