//! Where [triggers](silica_features::trigger) meet the world: requests to webhooks, and files in watched folders.

mod effects;
mod folder;
#[cfg(feature = "console")]
pub mod webhook;

use std::sync::Arc;

use silica_core::{Lifecycle, Registry};

use crate::commands::WebhookOrigin;

pub fn register(registry: &mut Registry) {
    registry.add(Arc::new(WebhookOrigin::default()));
    registry.add::<dyn Lifecycle>(Arc::new(folder::Watchers::default()));
}
