//! Silica's features, one folder each. A folder holds the feature's state, its tool, its part in turns,
//! its undo and its search documents. Its `register` function adds them to the engine.

mod authorship;
pub mod chat;
pub mod contributor;
pub mod conversation;
pub mod database;
pub mod defaults;
pub mod forget;
pub mod knowledge;
pub mod memory;
pub mod notes;
pub mod page;
pub mod roster;
pub mod search;
pub mod timer;
pub mod trigger;
pub mod work;

use std::sync::Arc;

use silica_core::{Registry, gate::GateHooks};

/// Registers every feature. Their hooks run in this order, so those that brief a turn come before memory,
/// which recalls what fits the briefing.
pub fn register(registry: &mut Registry) {
    work::register(registry);
    chat::register(registry);
    timer::register(registry);
    trigger::register(registry);
    memory::register(registry);
    notes::register(registry);
    knowledge::register(registry);
    database::register(registry);
    conversation::register(registry);
    search::register(registry);
    forget::register(registry);
    registry.add::<dyn GateHooks>(Arc::new(authorship::Authorship));
}
