//! Events of the task family.

use crate::{Seq, WorkChange};

family! {
    /// A task event.
    TaskEvent in Task = 9 {
    }
}

impl TaskEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
