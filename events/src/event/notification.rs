//! Events of push notifications to the user. None of them holds the receiver's URL.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{Seq, Timestamp};

family! {
    /// The result of an attempt to send a notification.
    NotificationEvent in Notification = 15 {
        1 NotificationSent "notification_sent" permanent,
        2 NotificationFailed "notification_failed" permanent,
        3 NotificationPartSent "notification_part_sent" permanent,
    }
}

impl Family for NotificationEvent {}

/// The receiver accepted a notification.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotificationSent {
    /// The positions of the notices and questions that the notification covered, oldest first.
    pub subjects: Vec<Seq>,
}

/// The receiver could not be reached, or rejected a notification.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotificationFailed {
    /// The positions of the notices and questions that the notification covered, oldest first.
    pub subjects: Vec<Seq>,
    /// The number of consecutive failed attempts, including this one.
    pub attempt: u32,
    /// A description of the failure.
    pub reason: String,
    /// The time of the next attempt, or `None` if these subjects won't be retried.
    pub retry_at: Option<Timestamp>,
}

/// The receiver accepted a part of a notification that is too long for one message. More parts follow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotificationPartSent {
    /// The positions of the notices and questions that the notification covers, oldest first.
    pub subjects: Vec<Seq>,
    /// The number of parts that were accepted so far.
    pub parts: u32,
}
