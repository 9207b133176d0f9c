//! The sandbox on Linux.

mod channel;
mod files;
mod filters;
mod handle;
mod init;
mod namespaces;
mod sys;
mod usage;

use std::{fmt::Display, io};

pub use handle::{Network, Sandbox, listens_on};
pub use namespaces::isolate;

/// Puts what was being done in front of an error.
trait Context<T> {
    fn context(self, what: impl Display) -> io::Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> io::Result<T> {
        self.map_err(|error| io::Error::other(format!("{what}: {error}")))
    }
}
