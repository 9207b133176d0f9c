//! What the user was told outside a conversation.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, inbox::Inbox};
use silica_events::{BeingId, NoticePosted, Record, Seq, Stream, Timestamp, Topic};

use super::{Command, Context, Done, Items};

const MOST_NOTICES: usize = 1000;
/// How far back in the inbox a conversation looks, and how much it takes from there.
const RECENT_EVENTS: usize = 200;
const MOST_TOLD: usize = 20;

/// Something that the user was told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// Its id.
    pub id: Seq,
    /// When.
    pub time: Timestamp,
    /// The name of the being that it is from or about.
    pub being: Option<String>,
    /// Why they were told.
    pub topic: Topic,
    /// The words.
    pub text: String,
    /// Whether they have read it.
    pub read: bool,
}

impl Notice {
    /// `None` for any other event, and for one that was erased.
    fn of(core: &Core, record: &Record, read: bool) -> Result<Option<Self>> {
        let Some(NoticePosted { being, topic, text }) = record.get().cloned() else { return Ok(None) };
        let being = being.map(|being| core.being_entry(being)).transpose()?.map(|entry| entry.name);
        Ok(Some(Self { id: record.seq(), time: record.time(), being, topic, text, read }))
    }
}

/// Lists the first 1,000 unread notices, oldest first. It marks none as read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListNotices {
    /// List the latest 1,000 instead, read or not.
    #[serde(default)]
    pub all: bool,
    /// List only this many, the latest.
    pub latest: Option<usize>,
}

impl Command for ListNotices {
    const METHOD: &'static str = "inbox.list";
    type Output = Items<Notice>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Notice>> {
        super::blocking(core, move |core| self.list(core)).await
    }
}

impl ListNotices {
    fn list(&self, core: &Core) -> Result<Items<Notice>> {
        let unread = core.entity::<Inbox>(()).read(|inbox| inbox.unread().clone())?;
        let records: Box<dyn Iterator<Item = _>> = match self.all {
            true => Box::new(core.log.stream_back(Stream::Inbox)),
            false if self.latest.is_some() => {
                Box::new(unread.iter().rev().map(|&notice| core.log.record(notice)))
            }
            false => Box::new(unread.iter().map(|&notice| core.log.record(notice))),
        };
        let mut items = Vec::new();
        for record in records {
            let record = record?;
            items.extend(Notice::of(core, &record, !unread.contains(&record.seq()))?);
            if items.len() >= self.latest.unwrap_or(MOST_NOTICES).min(MOST_NOTICES) {
                break;
            }
        }
        items.sort_by_key(|notice| notice.id);
        Ok(Items { items })
    }
}

/// A being's messages to the user between two positions, among the inbox's latest events.
pub(super) fn told(core: &Core, being: BeingId, after: Seq, before: Option<Seq>) -> Result<Vec<Notice>> {
    let (inbox, mut told) = (core.entity::<Inbox>(()), Vec::new());
    for record in core.log.stream_back(Stream::Inbox).take(RECENT_EVENTS) {
        let record = record?;
        if record.seq() <= after || told.len() == MOST_TOLD {
            break;
        }
        let is_own = |notice: &NoticePosted| notice.being == Some(being) && notice.topic == Topic::Message;
        if record.get().is_some_and(is_own) && before.is_none_or(|before| record.seq() < before) {
            let is_unread = inbox.read(|inbox| inbox.unread().contains(&record.seq()))?;
            told.extend(Notice::of(core, &record, !is_unread)?);
        }
    }
    told.reverse();
    Ok(told)
}

/// Marks notices as read. Send it once they have really been shown.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkRead {
    /// Their ids.
    pub ids: Vec<Seq>,
}

impl Command for MarkRead {
    const METHOD: &'static str = "inbox.read";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        core.entity::<Inbox>(()).decide(move |inbox, batch| Ok(inbox.mark_read(batch, self.ids))).await?;
        Ok(Done {})
    }
}
