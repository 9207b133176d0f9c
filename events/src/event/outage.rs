//! Events about model providers that are down.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::Timestamp;

family! {
    /// A change in which profiles are tried.
    OutageEvent in Outage = 37 {
        1 OutageNoted "outage_noted" permanent,
    }
}

impl Family for OutageEvent {}

/// A profile gave no answer, so for a while requests go straight to its fallback.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutageNoted {
    /// The profile's name.
    pub profile: String,
    /// When the profile is tried again.
    pub until: Timestamp,
}
