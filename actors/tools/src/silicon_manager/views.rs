//! Beings as results show them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use silica_core::directory::Entry;
use silica_events::{BeingId, BeingStatus, CodeRole, ProjectId};

/// A being in a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BeingView {
    /// The being's id.
    pub id: BeingId,
    /// Its name.
    pub name: String,
    /// Whether it is active, paused or retired.
    pub status: BeingStatus,
    /// Whether it is the curator.
    pub curator: bool,
    /// Its model profile, unless it uses the default one.
    pub model: Option<String>,
}

impl From<&Entry> for BeingView {
    fn from(being: &Entry) -> Self {
        let Entry { id, name, status, curator, profile, .. } = being.clone();
        Self { id, name, status, curator, model: profile }
    }
}

/// A being with its soul and scripts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BeingDetails {
    /// The being.
    #[serde(flatten)]
    pub being: BeingView,
    /// Its soul, in Markdown.
    pub soul: Option<String>,
    /// The event that wrote this soul.
    pub soul_version: Option<silica_events::Seq>,
    /// The tools and `tool.action`s that are switched off for it.
    pub tools_off: BTreeSet<String>,
    /// Its script.
    pub code: Option<String>,
    /// Its permission callback.
    pub callback: Option<String>,
}

/// A new being.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CreatedBeing {
    /// The being's id.
    pub id: BeingId,
    /// Its name.
    pub name: String,
}

/// A being that was reset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemovedScripts {
    /// The being's id.
    pub id: BeingId,
    /// The scripts that it had.
    pub removed: Vec<CodeRole>,
}

/// What an update changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum UpdateResult {
    /// It changed a being.
    Being {
        /// The being.
        #[serde(flatten)]
        being: BeingView,
        /// The tools and `tool.action`s that are now off.
        tools_off: BTreeSet<String>,
    },
    /// It changed a project's tool switches.
    Project {
        /// The project.
        project_id: ProjectId,
        /// The tools and `tool.action`s that are now off.
        tools_off: BTreeSet<String>,
    },
}
