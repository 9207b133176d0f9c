//! The error for a model that can't be loaded. Its message is shown after the model's name.

use std::{fmt, io, path::Path};

pub(crate) type Result<T, E = LoadError> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct LoadError {
    why: String,
    /// Whether this machine can't have the model, as opposed to a fault that may pass, such as an outage.
    pub rules_out: bool,
}

impl LoadError {
    pub fn ruling_out(why: String) -> Self {
        Self { why, rules_out: true }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

impl From<String> for LoadError {
    fn from(why: String) -> Self {
        Self { why, rules_out: false }
    }
}

impl From<&str> for LoadError {
    fn from(why: &str) -> Self {
        why.to_owned().into()
    }
}

impl From<silica_inference::Error> for LoadError {
    fn from(error: silica_inference::Error) -> Self {
        error.to_string().into()
    }
}

/// Adds the path to a file system error.
pub(crate) fn with_path(path: &Path) -> impl Fn(io::Error) -> LoadError {
    move |error| match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            format!("the disk is full at {}; free some room, or set HF_HOME to another disk", path.display())
                .into()
        }
        _ => format!("{}: {error}", path.display()).into(),
    }
}
