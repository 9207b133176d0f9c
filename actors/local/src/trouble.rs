//! Why a model can't be had, in words that follow its name.

use std::{fmt, io, path::Path};

#[derive(Debug)]
pub(crate) struct Trouble(String);

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<String> for Trouble {
    fn from(why: String) -> Self {
        Self(why)
    }
}

impl From<&str> for Trouble {
    fn from(why: &str) -> Self {
        Self(why.to_owned())
    }
}

impl From<silica_inference::Error> for Trouble {
    fn from(error: silica_inference::Error) -> Self {
        Self(error.to_string())
    }
}

/// Names the path in an error of the file system.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Trouble {
    move |error| match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            format!("the disk is full at {}; free some room, or set HF_HOME to another disk", path.display())
                .into()
        }
        _ => format!("{}: {error}", path.display()).into(),
    }
}
