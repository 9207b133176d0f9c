//! Forking, backing up and restoring a home. Every function here blocks, except the loop of scheduled backups.

mod backup;
mod contents;
mod fork;
mod listing;
mod restore;
pub(crate) mod schedule;
mod staging;
mod unpack;

use std::{
    fmt,
    path::{Path, PathBuf},
};

use silica_core::{Core, Error, Result, gate::resource};

#[cfg(feature = "cli")]
pub(crate) use self::restore::open_backup;
pub(crate) use self::{backup::backup, fork::fork, restore::restore};
pub use self::{
    backup::{BackedUp, Backup},
    schedule::{BackupSchedule, KeptBackup},
    staging::NewHome,
};

/// Where a path leads, which must not be into this engine's home: a copy there would copy itself, be
/// within reach of beings, and outlive an erasure.
pub(crate) fn outside(core: &Core, path: &Path) -> Result<PathBuf> {
    let resolved = resolve(path)?;
    if resolved.starts_with(core.home.root()) {
        return Err(Error::invalid(format!(
            "{} is in the home itself; choose a place outside it",
            path.display()
        )));
    }
    Ok(resolved)
}

fn resolve(path: &Path) -> Result<PathBuf> {
    if !path.is_absolute() {
        return Err(Error::invalid(format!("`{}` is no absolute path", path.display())));
    }
    resource::resolve_path(path).map_err(at(path))
}

/// Names the path that an error of the system is about.
fn at<E: fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::failed(format!("{}: {error}", path.display()))
}

/// Warnings about a copy. Only the first hundred are kept.
#[derive(Default)]
struct Warnings {
    kept: Vec<String>,
    more: usize,
}

impl Warnings {
    const MAX: usize = 100;

    fn add(&mut self, path: &Path, what: impl fmt::Display) {
        if self.kept.len() < Self::MAX {
            self.kept.push(format!("{}: {what}", path.display()));
        } else {
            self.more += 1;
        }
    }

    fn into_list(mut self) -> Vec<String> {
        self.kept.extend((self.more > 0).then(|| format!("and {} more", self.more)));
        self.kept
    }
}
