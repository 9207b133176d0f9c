//! The ways a browser command can fail, and the error that the caller gets.

use std::time::Duration;

use fantoccini::error::{CmdError, ErrorStatus};
use silica_core::{Error, text};

/// Phrases in chromedriver's "unknown error" messages that mean the browser or the tab is gone.
const CRASH_MESSAGES: [&str; 5] =
    ["not reachable", "disconnected", "crash", "not connected", "session deleted"];

#[derive(Debug)]
pub(super) enum Failure {
    /// The action failed, and the browser still works.
    Action(Error),
    /// A dialog is open, and blocks the page until it is answered.
    Dialog,
    Died(String),
    /// The browser did not answer within this time, even after its connections were closed.
    Hangs(Duration),
}

impl Failure {
    /// `had_begun` says whether an action with side effects had started.
    pub fn into_error(self, had_begun: bool) -> Error {
        let error = match self {
            Self::Action(error) => return error,
            Self::Dialog => return Error::conflict("the page shows a dialog; use answer_dialog"),
            Self::Died(reason) => Error::failed(format!("the browser crashed ({reason})")),
            Self::Hangs(time) => {
                Error::timeout(format!("the page was still busy after {time:?}, so the browser was ended"))
            }
        };
        let message = format!("{error}; the next call starts it again");
        match had_begun {
            true => Error::outcome_unknown(format!("{message}. The action may or may not have taken effect")),
            false => Error { message, ..error },
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Action(error)
    }
}

impl From<CmdError> for Failure {
    fn from(error: CmdError) -> Self {
        let CmdError::Standard(error) = error else {
            return Self::Died("its driver no longer answers".to_owned());
        };
        let said =
            text::head(error.message.split("\n  (Session info").next().unwrap_or_default(), 1000).to_owned();
        Self::Action(match error.error {
            ErrorStatus::InvalidSessionId | ErrorStatus::NoSuchWindow => {
                return Self::Died(first_line(&said));
            }
            ErrorStatus::UnknownError if CRASH_MESSAGES.iter().any(|sign| said.contains(sign)) => {
                return Self::Died(first_line(&said));
            }
            ErrorStatus::UnexpectedAlertOpen => return Self::Dialog,
            ErrorStatus::InvalidArgument => Error::invalid(said),
            ErrorStatus::ScriptTimeout | ErrorStatus::Timeout => {
                Error::timeout(format!("{said}; set_timeout allows longer"))
            }
            ErrorStatus::ElementNotInteractable | ErrorStatus::InvalidElementState => {
                Error::conflict("the element is hidden or disabled, or is not of a kind that takes this")
            }
            ErrorStatus::ElementClickIntercepted | ErrorStatus::StaleElementReference => {
                Error::conflict(said)
            }
            _ => Error::failed(said),
        })
    }
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}
