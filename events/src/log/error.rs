//! The log's error type.

use std::{fmt, path::Path};

use crate::Seq;

/// The reason why an operation on the log failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// Another process, or another `Log` in this one, holds the store.
    #[error("the log is in use")]
    Locked,
    /// A write or read on the disk failed. The log keeps retrying writes.
    #[error("the log can't be written: {0}")]
    Stalled(String),
    /// The log was closed, or stopped by a crash point.
    #[error("the log is closed")]
    Closed,
    /// The log was opened only to be read.
    #[error("the log is open only for reading")]
    ReadOnly,
    /// The log's files can't be read, or copied to where they are read from.
    #[error("the log can't be read, or copied to the temporary folder: {0}")]
    Unreadable(String),
    /// A `Within` or `Close` named work that isn't open. Nothing of the batch was appended.
    #[error("work {0} is not open")]
    NotOpen(Seq),
    /// The position is 0, or beyond the last event.
    #[error("there is no event {0}")]
    NoSuchEvent(Seq),
    /// A body, or the total of a batch's bodies, is over its limit. Nothing was appended.
    #[error("an event of {bytes} bytes is larger than the limit of {limit}")]
    TooLarge {
        /// The actual size in bytes.
        bytes: usize,
        /// The maximum size in bytes.
        limit: usize,
    },
    /// The data on disk differs from what was written.
    #[error("the log is damaged at event {at}: {reason}")]
    Damaged {
        /// The first event that can't be trusted.
        at: Seq,
        /// A description of the damage.
        reason: String,
    },
    /// The folder holds a log in a format that this version doesn't support. The folder was not changed.
    #[error(
        "the log's format is `{found}`, but this version of Silica reads `{supported}`; \
         open it with the version that wrote it, or a later one"
    )]
    Format {
        /// The format named in the folder.
        found: String,
        /// The format that this version reads and writes.
        supported: &'static str,
    },
    /// An event can't be encoded. Nothing of the batch was appended.
    #[error("an event can't be stored: {0}")]
    Unstorable(String),
}

impl LogError {
    pub(super) fn damaged(at: Seq, reason: impl fmt::Display) -> Self {
        Self::Damaged { at, reason: reason.to_string() }
    }

    pub(super) fn io(path: &Path, error: impl fmt::Display) -> Self {
        Self::Stalled(format!("{}: {error}", path.display()))
    }
}
