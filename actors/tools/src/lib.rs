//! The tools that use executors, and those that manage the engine itself. A feature's tool is in its folder.

pub mod board;
mod calendar;
mod compile;
pub mod config;
mod disk;
mod execute_code;
mod help;
mod load_tools;
mod log;
mod network;
pub mod permission;
mod read_result;
mod shell;
pub mod silicon_manager;
mod skill;
mod system;
mod table_files;
mod time_limit;
mod token_audit;
mod undo;
#[cfg(feature = "browser")]
mod webview_browser;

#[cfg(feature = "nostr")]
pub use board::nostr;
use std::sync::Arc;

use silica_core::{Registry, gate::exposure::TextOrigins, tool::PersonalTools};

/// The tools that a model with a large context window is shown at once. With them, the curator's first
/// request must stay within 16 KB.
const EVERYDAY: &[&str] = &[
    "disk",
    "shell",
    "undo",
    "network",
    "memory",
    "timer",
    "task",
    "chat",
    "silicon_manager",
    "project",
    "ask_clarification",
    "skill",
    "help",
];

/// Models are shown these tools first, and they win a tie for room in a small context window.
const SHOWN_FIRST: &[&str] = &[
    "disk",
    "memory",
    "calendar",
    "timer",
    "task",
    "chat",
    "work_note",
    "knowledge",
    "database",
    "network",
    "webview_browser",
    "silicon_manager",
    "project",
    "project_task",
    "project_work",
    "project_work_note",
];

const PERSONAL: PersonalTools = PersonalTools {
    always: &["memory", "log", "calendar", "network", "execute_code", "help", "load_tools", "read_result"],
    with_folder: &["disk", "shell", "undo"],
};

/// Registers these tools. Call it after the features have registered theirs.
pub fn register(registry: &mut Registry) {
    registry.add(std::sync::Arc::new(PERSONAL));
    registry.tool(disk::Disk);
    registry.add::<dyn silica_features::database::TableFiles>(std::sync::Arc::new(table_files::Files));
    registry.tool(calendar::Calendars);
    registry.tool(network::Network);
    #[cfg(feature = "browser")]
    registry.tool(webview_browser::WebviewBrowser);
    registry.actions::<silicon_manager::BeingAction>(silicon_manager::spec());
    board::register(registry);
    registry.tool(shell::Shell);
    registry.tool(undo::Undo);
    registry.tool(execute_code::ExecuteCode);
    registry.add::<dyn silica_features::timer::ScriptSyntax>(Arc::new(execute_code::ExecuteCode));
    registry.tool(compile::Compile);
    registry.actions::<skill::SkillAction>(skill::spec());
    registry.actions::<permission::PermissionAction>(permission::spec());
    registry.tool(config::ConfigTool);
    registry.actions::<token_audit::AuditAction>(token_audit::spec());
    registry.tool(log::LogTool);
    registry.tool(system::SystemTool);
    registry.actions::<help::HelpAction>(help::spec());
    registry.add(Arc::new(help::MANUAL));
    registry.tool(load_tools::LoadTools);
    registry.tool(read_result::ReadResult);
    registry.add(Arc::new(TextOrigins {
        engine_tools: &["calendar", "help", "load_tools", "token_audit"],
        engine_paragraphs: &["You work in the folder "],
        page_tools: &["webview_browser"],
    }));
    registry.show_first(SHOWN_FIRST);
    registry.show_always(EVERYDAY);
}
