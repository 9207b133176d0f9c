//! Events of the database family.

use crate::{Seq, WorkChange};

family! {
    /// A database event.
    DatabaseEvent in Database = 14 {
    }
}

impl DatabaseEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
