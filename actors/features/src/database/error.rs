//! The errors of a database's file, and the messages that the caller gets for them.

use rusqlite::{ErrorCode, ffi};
use silica_core::{Error, text};
use silica_events::LogError;

#[derive(Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The file is readable, but doesn't match the log.
    #[error("{0}")]
    Stale(&'static str),
    /// The error has nothing to do with the file.
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<LogError> for FileError {
    fn from(error: LogError) -> Self {
        Self::Other(error.into())
    }
}

impl FileError {
    /// Whether a statement failed because of the file's bytes.
    pub fn is_damage(&self) -> bool {
        let Self::Sqlite(error) = self else { return false };
        matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Other(error) => error,
            FileError::Stale(why) => Self::failed(format!("the database can't be rebuilt: {why}")),
            FileError::Sqlite(rusqlite::Error::Empty) => {
                Self::invalid("`sql` has no statement; give one SELECT")
            }
            FileError::Sqlite(rusqlite::Error::MultipleStatement) => {
                Self::invalid("`sql` has several statements; give one SELECT")
            }
            FileError::Sqlite(rusqlite::Error::SqlInputError { error, msg, .. }) => explain(error, &msg),
            FileError::Sqlite(rusqlite::Error::SqliteFailure(error, Some(message))) => {
                explain(error, &message)
            }
            FileError::Sqlite(error) => Self::failed(format!("the database failed: {error}")),
        }
    }
}

/// The refusal of SQL that does anything but read tables.
pub(super) fn read_only() -> Error {
    Error::denied(
        "`sql` is one SELECT on this database's tables, and can change nothing; \
         to write, use the actions create_table, alter_table, insert, import, update, delete and drop_table",
    )
}

fn explain(error: ffi::Error, message: &str) -> Error {
    let message = text::excerpt(message, 300);
    match error.code {
        ErrorCode::ConstraintViolation if error.extended_code.get() == ffi::SQLITE_CONSTRAINT_NOTNULL => {
            Error::conflict(format!("nothing was changed: {message}; every row must have a value there"))
        }
        ErrorCode::ConstraintViolation => Error::conflict(format!(
            "nothing was changed: {message}; two rows can't have the same value there"
        )),
        ErrorCode::OperationInterrupted => Error::timeout(
            "the statement was stopped at its time limit (limits.query_seconds), and nothing was changed; \
             narrow it, and give a recursive query an end",
        ),
        ErrorCode::TooBig => Error::limit(
            "a row or a computed value is too large: it may have four times limits.entry_bytes; nothing was changed",
        ),
        ErrorCode::OutOfMemory => Error::limit("the statement needs too much memory; narrow it"),
        ErrorCode::AuthorizationForStatementDenied => read_only(),
        ErrorCode::Unknown if message.starts_with("not authorized") => read_only(),
        ErrorCode::Unknown | ErrorCode::TypeMismatch => Error::invalid(format!("SQLite says: {message}")),
        _ => Error::failed(format!("the database failed: {message}")),
    }
}
