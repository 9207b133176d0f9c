//! The user's inbox: notices from outside a conversation, which are kept until they are read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use silica_events::{
    Batch, BeingId, Draft, MessageReceived, NoticePosted, NoticesRead, Record, Seq, Stream, Topic,
    TurnPurpose,
};
use silica_snapshots::Entity;

use crate::{Core, Result, entities::Addressed};

/// The notices that the user has not read.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inbox {
    unread: BTreeSet<Seq>,
}

impl Entity for Inbox {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        if record.get::<NoticePosted>().is_some() {
            self.unread.insert(record.seq());
        }
        for notice in record.get::<NoticesRead>().into_iter().flat_map(|read| &read.notices) {
            self.unread.remove(notice);
        }
    }
}

impl Addressed for Inbox {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Inbox
    }
}

impl Inbox {
    /// The positions of the unread notices, oldest first.
    pub fn unread(&self) -> &BTreeSet<Seq> {
        &self.unread
    }

    /// Marks notices as read, and returns how many of them were unread.
    pub fn mark_read(&self, batch: &mut Batch<'_>, mut notices: Vec<Seq>) -> usize {
        notices.retain(|notice| self.unread.contains(notice));
        let count = notices.len();
        if count > 0 {
            batch.add(Draft::new(Stream::Inbox, NoticesRead { notices }));
        }
        count
    }
}

/// Adds a notice to the user's inbox.
pub fn post(batch: &mut Batch<'_>, cause: Seq, being: Option<BeingId>, topic: Topic, text: String) -> Seq {
    batch.add(Draft::new(Stream::Inbox, NoticePosted { being, topic, text }).caused_by(cause))
}

/// Reports a fault in the user's own files. Every start would find the same one, so it is posted only if it isn't
/// waiting to be read already.
pub fn report_once(core: &Core, text: &str) {
    let text = core.secrets.mask(text).into_owned();
    tracing::warn!("{text}");
    let unread = core.entity::<Inbox>(()).read(|inbox| inbox.unread().clone()).unwrap_or_default();
    let says_so = |&notice: &Seq| {
        core.log
            .record(notice)
            .is_ok_and(|record| record.get::<NoticePosted>().is_some_and(|notice| notice.text == text))
    };
    if !unread.iter().rev().take(100).any(says_so) {
        let notice = NoticePosted { being: None, topic: Topic::Failure, text };
        let _ = core.log.append_one(Draft::new(Stream::Inbox, notice));
    }
}

/// Gives the names of the things that start turns by themselves, such as timers.
pub trait OriginNames: Send + Sync {
    /// The name of what has turns with this purpose, or `None` if that is another feature's.
    fn name(&self, core: &Core, purpose: TurnPurpose) -> Option<String>;
}

/// The name of the timer or the like that a notice or a question is from, given the turn that led to it.
pub fn origin_name(core: &Core, subject: &Record, turn: Option<Seq>) -> Result<Option<String>> {
    let cause = subject.envelope.cause.filter(|&cause| cause > Seq::START);
    let purpose = match (cause.map(|cause| core.log.envelope(cause)).transpose()?.map(|it| it.stream), turn) {
        (Some(Stream::Timer(timer)), _) => Some(TurnPurpose::Timer(timer)),
        (_, Some(turn)) => core.log.record(turn)?.get::<MessageReceived>().map(|message| message.subject),
        (_, None) => None,
    };
    Ok(core.registry().all::<dyn OriginNames>().iter().find_map(|names| names.name(core, purpose?)))
}
