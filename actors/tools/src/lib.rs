//! Silica's built-in tools, one module each.

mod board;
mod calendar;
mod chat;
mod compile;
mod config;
mod database;
mod defaults;
mod disk;
mod execute_code;
mod help;
mod knowledge;
mod listing;
mod load_tools;
mod log;
mod memory;
mod network;
mod permission;
mod project;
mod project_task;
mod project_work;
mod project_work_note;
mod read_result;
mod shell;
mod silicon_manager;
mod system;
mod task;
mod time_limit;
mod timer;
mod token_audit;
#[cfg(feature = "browser")]
mod webview_browser;
mod work_note;

use silica_core::{Result, tool::Toolbox};

/// Adds every built-in tool, in the order that models are shown them.
pub fn register(tools: &Toolbox) -> Result<()> {
    disk::register(tools)?;
    memory::register(tools)?;
    calendar::register(tools)?;
    timer::register(tools)?;
    task::register(tools)?;
    chat::register(tools)?;
    work_note::register(tools)?;
    knowledge::register(tools)?;
    database::register(tools)?;
    network::register(tools)?;
    #[cfg(feature = "browser")]
    webview_browser::register(tools)?;
    silicon_manager::register(tools)?;
    project::register(tools)?;
    project_task::register(tools)?;
    project_work::register(tools)?;
    project_work_note::register(tools)?;
    board::register(tools)?;
    shell::register(tools)?;
    execute_code::register(tools)?;
    compile::register(tools)?;
    permission::register(tools)?;
    config::register(tools)?;
    token_audit::register(tools)?;
    log::register(tools)?;
    system::register(tools)?;
    help::register(tools)?;
    load_tools::register(tools)?;
    read_result::register(tools)?;
    Ok(())
}
