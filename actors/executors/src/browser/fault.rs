//! How a command to the browser can go wrong, and what the caller is told.

use std::time::Duration;

use fantoccini::error::{CmdError, ErrorStatus};
use silica_core::{Error, text};

/// What chromedriver says, under the status "unknown error", of a browser or a tab that is gone.
const SIGNS_OF_DEATH: [&str; 5] =
    ["not reachable", "disconnected", "crash", "not connected", "session deleted"];

#[derive(Debug)]
pub(super) enum Fault {
    /// The browser is sound, and the action failed.
    Refused(Error),
    Died(String),
    /// It gave no answer within this time, nor after its connections were cut.
    Hangs(Duration),
}

impl Fault {
    /// `had_begun` says that an action which changes things was under way.
    pub fn into_error(self, had_begun: bool) -> Error {
        let error = match self {
            Self::Refused(error) => return error,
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

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<CmdError> for Fault {
    fn from(error: CmdError) -> Self {
        let CmdError::Standard(error) = error else {
            return Self::Died("its driver no longer answers".to_owned());
        };
        let said =
            text::head(error.message.split("\n  (Session info").next().unwrap_or_default(), 1000).to_owned();
        Self::Refused(match error.error {
            ErrorStatus::InvalidSessionId | ErrorStatus::NoSuchWindow => {
                return Self::Died(first_line(&said));
            }
            ErrorStatus::UnknownError if SIGNS_OF_DEATH.iter().any(|sign| said.contains(sign)) => {
                return Self::Died(first_line(&said));
            }
            ErrorStatus::InvalidSelector => {
                Error::invalid("the selector is neither CSS nor XPath; get_page_text lists some")
            }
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
