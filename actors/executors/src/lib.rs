//! The executors: access to files, the network, a browser, processes, scripts and MCP servers. Each asks the
//! gate before it acts.

#[cfg(feature = "browser")]
pub mod browser;
pub mod channels;
mod child_process;
pub mod documents;
pub mod files;
pub mod formats;
mod markdown;
pub mod mcp;
pub mod network;
pub mod notify;
mod own_port;
mod process_group;
mod proxy;
#[cfg(feature = "nostr")]
pub mod relay;
pub mod retention;
mod scratch;
pub mod scripts;
pub mod shell;
pub mod skills;
pub mod undo;

pub use own_port::OwnPort;

/// Registers the executors' hooks and shared state.
pub fn register(registry: &mut silica_core::Registry) {
    registry.add::<dyn silica_core::turn::TurnHooks>(std::sync::Arc::new(files::guide::FolderGuide));
    files::upkeep::register(registry);
    files::forget::register(registry);
    undo::register(registry);
    retention::register(registry);
    registry.add(std::sync::Arc::new(formats::DocumentCache::default()));
    network::company::register(registry);
    skills::register(registry);
    notify::register(registry);
    channels::register(registry);
    scripts::register(registry);
    mcp::register(registry);
    shell::register(registry);
    #[cfg(feature = "browser")]
    browser::register(registry);
}
