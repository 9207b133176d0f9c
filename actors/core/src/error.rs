//! The error that commands, tools and turns share: a stable code and words for whoever reads it.

use silica_events::{CallOutcome, ErrorCode, LogError};

/// Something was refused or went wrong.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Error {
    /// The kind of cause.
    pub code: ErrorCode,
    /// What was wrong, and what would be right.
    pub message: String,
}

/// A result with Silica's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! constructors {
    ($($name:ident $code:ident,)*) => {$(
        #[doc = concat!("An error with the code [`ErrorCode::", stringify!($code), "`].")]
        pub fn $name(message: impl Into<String>) -> Self {
            Self { code: ErrorCode::$code, message: message.into() }
        }
    )*};
}

impl Error {
    constructors! {
        unknown_tool UnknownTool,
        invalid InvalidArguments,
        not_found NotFound,
        ambiguous Ambiguous,
        conflict Conflict,
        denied Denied,
        limit Limit,
        timeout Timeout,
        failed Failed,
        outcome_unknown OutcomeUnknown,
    }
}

impl From<LogError> for Error {
    fn from(error: LogError) -> Self {
        match error {
            LogError::NotOpen(id) => Self::conflict(format!("{id} has already ended")),
            LogError::NoSuchEvent(_) => Self::not_found(error.to_string()),
            LogError::TooLarge { .. } => Self::limit(error.to_string()),
            _ => Self::failed(error.to_string()),
        }
    }
}

impl From<Error> for CallOutcome {
    fn from(error: Error) -> Self {
        Self::Error { code: error.code, message: error.message }
    }
}
