//! How a command can end badly, and its exit code.

use std::{io, process::ExitCode};

use silica_core::Error;

use super::output::{self, Style};

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// It failed or was denied.
    Failed(Error),
    /// The same, and the output has said so.
    Shown,
    /// The words of the command make no sense together.
    Usage(String),
    /// A signal came first.
    Stopped,
    /// Nobody reads the output any more, as after `| head`.
    PipeClosed,
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let (message, code) = match self {
            Self::Failed(error) => (error.message, 1),
            Self::Usage(message) => (message, 2),
            Self::Stopped => ("stopped by a signal".to_owned(), 1),
            Self::Shown => return ExitCode::FAILURE,
            Self::PipeClosed => return ExitCode::SUCCESS,
        };
        output::note(Style::Bad, &format!("error: {message}"));
        ExitCode::from(code)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed(Error::failed(error.to_string()))
    }
}
