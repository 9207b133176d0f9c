//! Events that make a being and set it up.

use serde::{Deserialize, Serialize};

use crate::{BeingId, ProjectId, Seq, WorkChange};

family! {
    /// A change to who a being is.
    BeingEvent in Being = 1 {
        1 BeingCreated "being_created" permanent,
        2 BeingStatusChanged "being_status_changed" permanent,
        3 BeingModelChosen "being_model_chosen" permanent,
        4 ToolSwitched "tool_switched" permanent,
        5 SoulWritten "soul_written" erasable,
        6 ConversationCleared "conversation_cleared" permanent,
        7 ProjectSelected "project_selected" permanent,
    }
}

impl BeingEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::SoulWritten(soul) => Some(&soul.text),
            _ => None,
        }
    }
}

/// A being joins the directory. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BeingCreated {
    /// Unique, whatever the letter case.
    pub name: String,
    /// Whether it is the curator.
    pub curator: bool,
}

/// Whether a being takes work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeingStatus {
    /// It does.
    Active,
    /// Messages wait for it.
    Paused,
    /// Never again; its records stay.
    Retired,
}

/// A being was paused, resumed or retired.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BeingStatusChanged {
    /// Which.
    pub being: BeingId,
    /// What it is now.
    pub status: BeingStatus,
}

/// A being was given a model profile of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BeingModelChosen {
    /// Which.
    pub being: BeingId,
    /// The profile; `None` is the default one.
    pub profile: Option<String>,
}

/// Whose tools a switch is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SwitchScope {
    /// One being, everywhere.
    Being(BeingId),
    /// Every being, while it works in or on this project.
    Project(ProjectId),
}

/// A tool, or one action of it, was switched off or on again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSwitched {
    /// For whom.
    pub scope: SwitchScope,
    /// `tool` or `tool.action`.
    pub name: String,
    /// Whether it is on now.
    pub on: bool,
}

/// A being has a new soul: the Markdown that opens each of its prompts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SoulWritten {
    /// The soul.
    pub text: String,
}

/// The being's conversation starts afresh. Earlier turns stay in the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationCleared {}

/// The being's conversation is about this project from now on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectSelected {
    /// Which, if any.
    pub project: Option<ProjectId>,
}
