//! Events that describe changes to files for undo, and that tell a being about an undo.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, FileBefore, FileChanging, Hash, Seq};

family! {
    /// A step of recording changes to files, or of telling a being that its work was undone.
    FileEvent in File = 29 {
        1 PathsChanged "paths_changed" erasable,
        2 FolderWatched "folder_watched" erasable,
        3 FolderCompared "folder_compared" erasable,
        4 UndoNoted "undo_noted" erasable,
        5 UndoTold "undo_told" permanent,
        6 DifferenceStored "difference_stored" erasable,
    }
}

impl Family for FileEvent {}

/// Where a file's content is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptIn {
    /// The content was not kept.
    Nowhere,
    /// The content is in the trash under this id, until it expires.
    Trash(i64),
    /// The change is an append, so the content is this many bytes at the start of the file.
    Prefix(u64),
}

/// A file whose content was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileContent {
    /// The hash of the content.
    pub hash: Hash,
    /// The Unix permission bits, if they are known.
    pub mode: Option<u32>,
    /// The inode, if it is known. It tells a file that was written from one that was replaced.
    pub inode: Option<u64>,
    /// Where the content is kept.
    pub kept: KeptIn,
}

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathState {
    /// The path doesn't exist.
    Absent,
    /// A folder, with its Unix permission bits if they are known.
    Folder(Option<u32>),
    /// A symbolic link, with its target.
    Link(String),
    /// A file whose content was read.
    File(FileContent),
    /// A file whose content is in the log.
    Logged {
        /// The position of the `bytes_stored` or `difference_stored` event.
        content: Seq,
        /// The Unix permission bits.
        mode: u32,
    },
    /// A file that was not read, with a hash of its inode, size and modification time.
    Unread(Hash),
    /// Something that undo doesn't follow, such as a large folder that Git ignores.
    Unwatched,
}

impl PathState {
    /// A file of which only the hash is known.
    pub fn hashed(hash: Hash) -> Self {
        Self::File(FileContent { hash, mode: None, inode: None, kept: KeptIn::Nowhere })
    }

    /// Whether two states are known to be the same. A mode counts only if both have one.
    pub fn matches(&self, other: &Self) -> bool {
        let same_mode = |one: Option<u32>, other: Option<u32>| one.zip(other).is_none_or(|(one, other)| one == other);
        match (self, other) {
            (Self::File(one), Self::File(other)) => one.hash == other.hash && same_mode(one.mode, other.mode),
            (Self::Folder(one), Self::Folder(other)) => same_mode(*one, *other),
            (Self::Unwatched, _) => false,
            _ => self == other,
        }
    }
}

/// One change to the file system. Its paths are resolved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathChange {
    /// A path gets another state.
    Set {
        /// The path.
        path: String,
        /// Its state before the change.
        before: PathState,
        /// Its state after the change.
        after: PathState,
        /// Whether the new file is older than the change, and so was probably moved here.
        is_older: bool,
    },
    /// A file or a folder moves to a path that didn't exist.
    Move {
        /// The old path.
        from: String,
        /// The new path.
        to: String,
    },
}

impl PathChange {
    /// A change of a path's state.
    pub fn set(path: &std::path::Path, before: PathState, after: PathState) -> Self {
        Self::Set { path: path.to_string_lossy().into_owned(), before, after, is_older: false }
    }
}

impl From<&FileChanging> for PathChange {
    fn from(FileChanging { path, before, after }: &FileChanging) -> Self {
        let after = match (after, before) {
            (Some(hash), _) => PathState::hashed(*hash),
            (None, FileBefore::Absent) => PathState::Folder(None),
            (None, _) => PathState::Absent,
        };
        let before = match *before {
            FileBefore::Absent => PathState::Absent,
            FileBefore::Folder => PathState::Folder(None),
            FileBefore::Kept { content, mode } => PathState::Logged { content, mode },
            FileBefore::NotKept => PathState::Unread(Hash::default()),
        };
        Self::set(path.as_ref(), before, after)
    }
}

/// The call or the undo that is this event's cause is about to change paths, or its command has changed them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathsChanged {
    /// The changes, in order.
    pub changes: Vec<PathChange>,
}

/// A call kept a file's content before a write, as its difference from a content that was kept earlier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DifferenceStored {
    /// The position of the `bytes_stored` or `difference_stored` event with the earlier content.
    pub base: Seq,
    /// How many bytes at the start of that content stay.
    pub head: u64,
    /// How many bytes at its end stay.
    pub tail: u64,
    /// What comes between them. In JSON this field is the number of bytes.
    #[serde(with = "super::call::opaque")]
    pub bytes: Vec<u8>,
    /// The hash of the whole content.
    pub hash: Hash,
}

/// A folder's state was saved, because the call that is this event's cause is about to run a command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FolderWatched {
    /// The resolved path.
    pub folder: String,
}

/// A folder was compared with its saved state, and any `paths_changed` in this batch have the differences.
/// After a cancel or a crash, this event can follow the end of its call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FolderCompared {
    /// The position of the `folder_watched` event.
    pub watch: Seq,
    /// The first of the paths in the folder that were not compared.
    pub unwatched: Vec<String>,
    /// Why nothing could be compared, if so.
    pub failure: Option<String>,
}

/// A being is to be told about the undo that is this event's cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoNoted {
    /// The being.
    pub being: BeingId,
    /// The undone turn, or an undone call that belongs to no turn.
    pub turn: Seq,
    /// What the being is told.
    pub text: String,
}

/// The turn that is this event's cause opens with an `undo_noted`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoTold {
    /// The position of the `undo_noted` event.
    pub note: Seq,
}
