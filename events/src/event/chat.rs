//! Events of the chat family.

use crate::{Seq, WorkChange};

family! {
    /// A chat event.
    ChatEvent in Chat = 7 {
    }
}

impl ChatEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
