//! Silica's ways out. Each asks the gate before it acts.

#[cfg(feature = "browser")]
pub mod browser;
pub mod documents;
pub mod files;
pub mod mcp;
pub mod network;
#[cfg(feature = "nostr")]
pub mod nostr;
pub mod notify;
mod own_port;
mod process_group;
mod scratch;
pub mod scripts;
pub mod shell;

pub use own_port::OwnPort;

/// The extensions that keep the executors' state.
pub fn extensions() -> Vec<std::sync::Arc<dyn silica_core::Extension>> {
    vec![
        notify::extension(),
        std::sync::Arc::new(scripts::Scripting::default()),
        std::sync::Arc::new(mcp::McpServers::default()),
        #[cfg(feature = "nostr")]
        std::sync::Arc::new(nostr::Publisher::default()),
        #[cfg(feature = "browser")]
        std::sync::Arc::new(browser::Browsers::default()),
    ]
}
