//! Events of the memory family.

use crate::{Seq, WorkChange};

family! {
    /// A memory event.
    MemoryEvent in Memory = 12 {
    }
}

impl MemoryEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
