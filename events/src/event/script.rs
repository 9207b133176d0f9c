//! Events of the code that beings give themselves, and of plugins.

use serde::{Deserialize, Serialize};

use crate::{BeingId, Hash, Scenario, Seq, ToolSchema, WorkChange};

family! {
    /// A change to a being's code, or to the plugins.
    ScriptEvent in Script = 16 {
        1 CodeInstalled "code_installed" permanent,
        2 CodeRemoved "code_removed" permanent,
        3 HookFailed "hook_failed" permanent,
        4 HookRecovered "hook_recovered" permanent,
        5 PluginExamined "plugin_examined" permanent,
    }
}

impl ScriptEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// Which of a being's two pieces of code is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CodeRole {
    /// The class with its hooks and tools.
    Class,
    /// Its step of the permission chain.
    Callback,
}

/// What a class or a plugin turned out to have when it was first run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exports {
    /// Whether it may answer messages.
    pub on_message: bool,
    /// Whether it adds to prompts.
    pub add_to_prompt: bool,
    /// The tools that it defines.
    pub tools: Vec<ScriptTool>,
}

/// A tool that a script defines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptTool {
    /// What a model is told of it.
    pub schema: ToolSchema,
    /// Where it is available.
    pub scenarios: Vec<Scenario>,
    /// Whether only the curator gets it.
    pub curator_only: bool,
    /// Whether the user must approve every call.
    pub approve_every_call: bool,
}

/// A being has new code, in place of any that it had in that role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CodeInstalled {
    /// Whose.
    pub being: BeingId,
    /// As what.
    pub role: CodeRole,
    /// A nonce of 12 bytes, then the code under AES-256-GCM. JSON shows only the length.
    #[serde(with = "super::call::opaque")]
    pub sealed: Vec<u8>,
    /// What it has.
    pub exports: Exports,
}

/// A being is back to the default in one role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CodeRemoved {
    /// Whose.
    pub being: BeingId,
    /// Which.
    pub role: CodeRole,
    /// Whether that is because it kept failing, and not because someone asked.
    pub kept_failing: bool,
}

/// A being's code threw, hung or could not be run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HookFailed {
    /// Whose.
    pub being: BeingId,
    /// Which.
    pub role: CodeRole,
    /// The function that was called.
    pub hook: String,
    /// What went wrong.
    pub message: String,
}

/// A function of a being's code that had failed has run well.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HookRecovered {
    /// Whose.
    pub being: BeingId,
    /// Which.
    pub role: CodeRole,
    /// The function.
    pub hook: String,
}

/// A file in the folder of plugins was new or had changed, and was run to see what it defines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PluginExamined {
    /// Its name.
    pub file: String,
    /// The hash of its content.
    pub hash: Hash,
    /// Its tools; none if it is broken.
    pub tools: Vec<ScriptTool>,
    /// Why it is broken, if it is.
    pub defect: Option<String>,
}
