//! Events of the project family.

use crate::{Seq, WorkChange};

family! {
    /// A project event.
    ProjectEvent in Project = 10 {
    }
}

impl ProjectEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
