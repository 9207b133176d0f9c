//! Triggers: the webhooks and watched folders that wake a being.
//!
//! A request's key or a file's identity is recorded in the same batch as the message that it causes, so each is exactly
//! one turn. The engine receives the requests and looks at the folders.

mod firing;
mod hooks;
mod list;
mod state;

use std::sync::Arc;

use silica_core::{Lifecycle, Registry, inbox::OriginNames, turn::TurnHooks};
use silica_events::Stream;

pub use firing::{Arrival, Fired, check, fire, note, set_fault};
pub use list::{Triggers, remove};
pub use state::{Firing, KnownFile, MAX_FILES, Trigger};

/// Adds triggers.
pub(crate) fn register(registry: &mut Registry) {
    registry.entity::<Triggers>(|stream| stream == Stream::Triggers);
    registry.entity::<Trigger>(|stream| matches!(stream, Stream::Trigger(_)));
    registry.add::<dyn TurnHooks>(Arc::new(hooks::TriggerHooks));
    registry.add::<dyn OriginNames>(Arc::new(hooks::TriggerHooks));
    registry.add::<dyn Lifecycle>(Arc::new(hooks::TriggerHooks));
}
