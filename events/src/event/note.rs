//! Events of notes. Each note is a numbered page in a notebook.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, Seq, Timestamp};

family! {
    /// A change to, or a read of, a being's or a project's notebook.
    NoteEvent in Note = 11 {
        1 NoteCreated "note_created" erasable,
        2 NoteUpdated "note_updated" erasable,
        3 NoteDeleted "note_deleted" permanent,
        4 NoteRead "note_read" permanent,
        5 NoteRestored "note_restored" erasable,
    }
}

impl Family for NoteEvent {}

/// The author of a note or a triple.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contributor {
    /// The user, through a direct tool call.
    User,
    /// A being.
    Being(BeingId),
}

/// The reader or writer of a note, and the model context in which they saw it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteViewer {
    /// The turn if it has its own context, or else its conversation. `None` is the being's first conversation.
    pub turn: Option<Seq>,
    /// The being or user.
    pub who: Contributor,
}

/// One version of a note.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoteText {
    /// The line that is shown for the note in the notebook's directory.
    pub summary: String,
    /// Extra search terms.
    pub keywords: Vec<String>,
    /// The note's body.
    pub content: String,
}

/// A note was created. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteCreated {
    /// The note's page number, which never changes.
    pub page: u32,
    /// The note's author.
    pub by: NoteViewer,
    /// The note's first version.
    pub text: NoteText,
}

/// A note was given a new version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteUpdated {
    /// The note's id.
    pub note: Seq,
    /// The author of the new version.
    pub by: NoteViewer,
    /// The new version, including unchanged fields.
    pub text: NoteText,
}

/// A note was deleted. Its page number is not reused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteDeleted {
    /// The note's id.
    pub note: Seq,
    /// The being or user that deleted the note.
    pub by: Contributor,
}

/// A reader saw a version of a note for the first time, and may now overwrite it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteRead {
    /// The note's id.
    pub note: Seq,
    /// The reader.
    pub by: NoteViewer,
    /// The number of the version that was read, from 1.
    pub version: u32,
}

/// An undo made an earlier text the newest version of a note, recreating the note if it was deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NoteRestored {
    /// The note's id.
    pub note: Seq,
    /// The note's page number.
    pub page: u32,
    /// The note's original author.
    pub author: Contributor,
    /// When the note was first created.
    pub created: Timestamp,
    /// The positions of the events that hold the versions, oldest first. The last is the restored version.
    pub versions: Vec<Seq>,
    /// The restored version.
    pub text: NoteText,
}
