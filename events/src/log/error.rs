//! What can go wrong with the log.

use std::{fmt, path::Path};

use crate::Seq;

/// Why the log could not do what it was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// Another process, or another `Log` in this one, holds the store.
    #[error("the log is in use")]
    Locked,
    /// The disk refuses writes (or reads); the log keeps trying.
    #[error("the log can't be written: {0}")]
    Stalled(String),
    /// The log was closed, or cut by a crash point.
    #[error("the log is closed")]
    Closed,
    /// A `Within` or `Close` named work that isn't open. Nothing of the batch was appended.
    #[error("work {0} is not open")]
    NotOpen(Seq),
    /// The position is 0, or beyond the last event.
    #[error("there is no event {0}")]
    NoSuchEvent(Seq),
    /// A body, or the bodies of one batch together, are past their limit. Nothing was appended.
    #[error("an event of {bytes} bytes is larger than the limit of {limit}")]
    TooLarge {
        /// The size that was asked for.
        bytes: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// What is on the disk is not what was written.
    #[error("the log is damaged at event {at}: {reason}")]
    Damaged {
        /// The first event that can't be trusted.
        at: Seq,
        /// What was found.
        reason: String,
    },
    /// The folder holds a log in a format that this version doesn't know. It was left as it is.
    #[error(
        "the log's format is `{found}`, but this version of Silica reads `{supported}`; \
         open it with the version that wrote it, or a later one"
    )]
    Format {
        /// What the folder says of itself.
        found: String,
        /// What this version writes.
        supported: &'static str,
    },
    /// An event can't be turned into bytes. Nothing of the batch was appended.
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
