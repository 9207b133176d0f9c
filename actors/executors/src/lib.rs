//! Silica's ways out. Each asks the gate before it acts.

#[cfg(feature = "browser")]
pub mod browser;
pub mod files;
pub mod network;
pub mod notify;

/// The extensions that keep the executors' state.
pub fn extensions() -> Vec<std::sync::Arc<dyn silica_core::Extension>> {
    vec![
        notify::extension(),
        #[cfg(feature = "browser")]
        std::sync::Arc::new(browser::Browsers::default()),
    ]
}
