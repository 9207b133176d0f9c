//! Events of notifications: what was sent to the user's phone, and what could not be. None holds the URL.

use serde::{Deserialize, Serialize};

use crate::{Seq, Timestamp, WorkChange};

family! {
    /// An attempt to reach the user.
    NotificationEvent in Notification = 15 {
        1 NotificationSent "notification_sent" permanent,
        2 NotificationFailed "notification_failed" permanent,
    }
}

impl NotificationEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// The receiver took a notification.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotificationSent {
    /// The notices and questions that it told of, oldest first.
    pub subjects: Vec<Seq>,
}

/// The receiver could not be reached, or refused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotificationFailed {
    /// The notices and questions that it was to tell of, oldest first.
    pub subjects: Vec<Seq>,
    /// How many attempts in a row have failed, this one included.
    pub attempt: u32,
    /// What went wrong.
    pub reason: String,
    /// When it is tried again. `None` gives these subjects up.
    pub retry_at: Option<Timestamp>,
}
