//! When and where backups are written without being asked for.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Limit;
use crate::{Error, Result};

/// The settings under `backup.`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backups {
    /// The folder for scheduled backups, outside the home; `~` is your home folder. Unset, none are made.
    pub folder: Option<String>,
    /// Hours from one scheduled backup to the next.
    pub every_hours: Limit,
    /// Scheduled backups that are kept; older ones are deleted.
    pub keep: Limit,
    /// Whether scheduled backups hold the stored secrets and the list of MCP servers too, unencrypted.
    pub secrets: bool,
    /// Whether scheduled backups hold the workspaces.
    pub workspaces: bool,
}

impl Default for Backups {
    fn default() -> Self {
        Self {
            folder: None,
            every_hours: Limit::of(24),
            keep: Limit::of(7),
            secrets: false,
            workspaces: true,
        }
    }
}

impl Backups {
    pub(super) fn check(&self) -> Result<()> {
        match self.folder.as_deref().map(Path::new) {
            Some(folder) if !folder.is_absolute() && !folder.starts_with("~") => {
                Err(Error::invalid("give an absolute path, or one that begins with ~/"))
            }
            _ => Ok(()),
        }
    }
}
