//! Why a file can't be read or written.

/// A failure. A reader's message is worded to follow the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes are in none of the formats that are read.
    #[error("is a binary file, and no document that can be read")]
    Unknown,
    /// The file is in a format of Office 97 to 2003 that isn't read.
    #[error("is in the old binary format of Word or PowerPoint; save it as docx, pptx or PDF")]
    Outdated,
    /// The content is encrypted.
    #[error("is protected by a password or by DRM; save a copy without that")]
    Encrypted,
    /// The file breaks its format's rules.
    #[error("is damaged: {0}")]
    Damaged(String),
    /// The content passes a limit, which the message names.
    #[error("{0}")]
    Limit(String),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}
