//! Events of the knowledge family.

use crate::{Seq, WorkChange};

family! {
    /// A knowledge event.
    KnowledgeEvent in Knowledge = 13 {
    }
}

impl KnowledgeEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
