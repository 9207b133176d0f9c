//! Which notifications have been sent, and which are still due.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, entities::Addressed, gate::question, inbox::Inbox};
use silica_events::{
    NotificationFailed, NotificationPartSent, NotificationSent, Record, Seq, Stream, Timestamp,
};
use silica_snapshots::Entity;

/// Older notices stay in the inbox, so that a newly set URL isn't sent the whole history.
const STALE_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// When more than this wait, they go as one notification.
const MAX_SENT_SINGLY: usize = 5;
const MAX_IN_A_DIGEST: usize = 200;

/// Notifications are sent in log order, so one position marks all that are sent or given up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outbox {
    settled_through: Seq,
    /// Attempts that have failed in a row.
    pub failures: u32,
    pub retry_at: Timestamp,
    /// How long before `retry_at` the last attempt failed.
    pub wait: Duration,
    /// The subjects of a notification that was sent only in part, and the number of those parts.
    pub partial: Option<(Vec<Seq>, u32)>,
}

impl Entity for Outbox {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        if let Some(NotificationPartSent { subjects, parts }) = record.get::<NotificationPartSent>().cloned()
        {
            *self = Self {
                settled_through: self.settled_through,
                partial: Some((subjects, parts)),
                ..Self::default()
            };
        }
        let subjects = match (record.get(), record.get()) {
            (Some(&NotificationFailed { attempt, retry_at: Some(retry_at), .. }), _) => {
                (self.failures, self.retry_at, self.wait) =
                    (attempt, retry_at, retry_at.since(record.time()));
                return;
            }
            (Some(NotificationFailed { subjects, .. }), _) | (_, Some(NotificationSent { subjects })) => {
                subjects
            }
            (None, None) => return,
        };
        let settled_through = subjects.last().copied().unwrap_or(self.settled_through);
        *self = Self { settled_through, ..Self::default() };
    }
}

impl Addressed for Outbox {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Notifications
    }
}

impl Outbox {
    /// The unread notices and open questions for the next notification.
    pub fn next_subjects(&self, core: &Core) -> Result<Vec<Arc<Record>>> {
        if let Some((subjects, _)) = &self.partial {
            return subjects.iter().map(|&subject| Ok(core.log.record(subject)?)).collect();
        }
        // Later events are ignored, so that one which arrives between the two reads below is not skipped.
        let head = core.log.head();
        let mut waiting: Vec<Seq> = core
            .entity::<Inbox>(())
            .read(|inbox| inbox.unread().range(self.settled_through.next()..).copied().collect())?;
        waiting.extend(question::open(core)?.iter().map(|question| question.seq()));
        waiting.retain(|&subject| self.settled_through < subject && subject <= head);
        waiting.sort_unstable();
        let mut subjects = Vec::new();
        for subject in waiting {
            let record = core.log.record(subject)?;
            if subjects.len() == MAX_IN_A_DIGEST {
                break;
            } else if is_worth_sending(core, &record)? {
                subjects.push(record);
            }
        }
        if subjects.len() <= MAX_SENT_SINGLY {
            subjects.truncate(1);
        }
        Ok(subjects)
    }
}

fn is_worth_sending(core: &Core, subject: &Record) -> Result<bool> {
    let cause = subject.envelope.cause.filter(|&cause| cause != Seq::START);
    let cause = cause.map(|cause| core.log.envelope(cause)).transpose()?;
    let is_about_notifying = cause.is_some_and(|cause| cause.stream == Stream::Notifications);
    let is_fresh = core.clock().now().since(subject.time()) < STALE_AFTER;
    Ok(subject.event.is_some() && is_fresh && !core.is_held(subject.seq()) && !is_about_notifying)
}
