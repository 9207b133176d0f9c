//! Events of the timer family.

use crate::{Seq, WorkChange};

family! {
    /// A timer event.
    TimerEvent in Timer = 8 {
    }
}

impl TimerEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}
