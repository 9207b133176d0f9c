//! Events of the note family.

use crate::{Seq, WorkChange};

family! {
    /// A note event.
    NoteEvent in Note = 11 {
    }
}

impl NoteEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
