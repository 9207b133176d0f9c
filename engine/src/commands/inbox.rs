//! The user's inbox: notices from outside a conversation.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, inbox::Inbox};
use silica_events::{
    Batch, BeingId, Denial, NoticePosted, Payload, Record, Seq, Stream, TaskDenied, Timestamp, Topic,
    log::Walk,
};

use super::{Command, Context, Done, Grant, Items};

const MAX_NOTICES: usize = 1000;
/// How far back in the inbox a page of a conversation looks, as [`Walk::read_cost`], and how much it takes.
const MAX_TOLD_READ_COST: u64 = 15_000;
const MAX_UNPROMPTED: usize = 20;
/// How many notices one event marks as read.
const MARKED_AT_ONCE: usize = 10_000;

/// A notice in the user's inbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The notice's id.
    pub id: Seq,
    /// When it was posted.
    pub time: Timestamp,
    /// The name of the being that it is from or about.
    pub being: Option<String>,
    /// The kind of notice.
    pub topic: Topic,
    /// The notice's text.
    pub text: String,
    /// Whether the user has read it.
    pub read: bool,
    /// The grants that it offers, for what a task was denied. Each is a command to run as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
}

impl Notice {
    /// `None` for any other event, and for one that was erased.
    fn of(core: &Core, record: &Record, read: bool) -> Result<Option<Self>> {
        let Some(NoticePosted { being, topic, text }) = record.get().cloned() else { return Ok(None) };
        let being = being.map(|being| core.being_entry(being)).transpose()?.map(|entry| entry.name);
        let cause = record
            .envelope
            .cause
            .filter(|_| topic != Topic::Message)
            .map(|cause| core.log.record(cause))
            .transpose()?;
        let denials = cause
            .iter()
            .filter_map(|cause| cause.get::<TaskDenied>())
            .flat_map(|denied| denied.denials.clone());
        let grant = |Denial { grantee, scope, dir, .. }| Grant {
            access: scope.access,
            dir,
            ..Grant::new(grantee, scope.permission_type.name(), scope.resource)
        };
        let grants = denials.map(grant).collect();
        Ok(Some(Self { id: record.seq(), time: record.time(), being, topic, text, read, grants }))
    }
}

/// Lists the first 1,000 unread notices, oldest first. It marks none as read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListNotices {
    /// List the latest 1,000 instead, read or not.
    #[serde(default)]
    pub all: bool,
    /// List only this many, the latest.
    pub latest: Option<usize>,
    /// List only those before this notice.
    pub before: Option<Seq>,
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
        let (inbox, most) = (core.entity::<Inbox>(()), self.latest.unwrap_or(MAX_NOTICES).min(MAX_NOTICES));
        let positions: Box<dyn Iterator<Item = Result<Seq>>> = if self.all {
            Box::new(core.log.envelopes_back(Stream::Inbox, self.before)?.map(|envelope| Ok(envelope?.seq)))
        } else {
            // They are read one at a time, since the set may be large and an erased notice doesn't count.
            let (inbox, mut rest) = (&inbox, Seq::START..self.before.unwrap_or(Seq(u64::MAX)));
            Box::new(std::iter::from_fn(move || {
                let take = |inbox: &Inbox| {
                    let mut unread = inbox.unread().range(rest.clone()).copied();
                    match self.latest {
                        Some(_) => unread.next_back().inspect(|&notice| rest.end = notice),
                        None => unread.next().inspect(|notice| rest.start = notice.next()),
                    }
                };
                inbox.read(take).transpose()
            }))
        };
        let mut items = Vec::new();
        for position in positions {
            if items.len() >= most {
                break;
            }
            let position = position?;
            let is_unread = inbox.read(|inbox| inbox.unread().contains(&position))?;
            items.extend(Notice::of(core, &*core.log.record(position)?, !is_unread)?);
        }
        items.sort_by_key(|notice| notice.id);
        Ok(Items { items })
    }
}

/// A being's latest messages to the user between two positions.
#[derive(Default)]
pub(super) struct Told {
    /// The messages, oldest first.
    pub items: Vec<Notice>,
    /// The position before which there may be more.
    pub next: Option<Seq>,
    /// Whether more were found than fit.
    pub is_full: bool,
}

pub(super) fn told(core: &Core, being: BeingId, after: Seq, before: Option<Seq>) -> Result<Told> {
    let (inbox, mut told) = (core.entity::<Inbox>(()), Told::default());
    let (mut spent, mut reached) = (0, None);
    for envelope in core.log.envelopes_back(Stream::Inbox, entry(core, before)?)? {
        let envelope = envelope?;
        if envelope.seq <= after {
            break;
        } else if before.is_some_and(|before| envelope.seq >= before) {
            continue;
        }
        let is_own = |notice: &NoticePosted| notice.being == Some(being) && notice.topic == Topic::Message;
        let record =
            (envelope.kind == NoticePosted::KIND).then(|| core.log.record(envelope.seq)).transpose()?;
        let own = record.filter(|record| record.get().is_some_and(is_own));
        told.is_full = own.is_some() && told.items.len() == MAX_UNPROMPTED;
        if told.is_full || spent >= MAX_TOLD_READ_COST {
            told.next = reached;
            break;
        }
        if let Some(record) = own {
            let is_unread = inbox.read(|inbox| inbox.unread().contains(&record.seq()))?;
            told.items.extend(Notice::of(core, &record, !is_unread)?);
        }
        (spent, reached) = (spent + Walk::read_cost(&envelope), Some(envelope.seq));
    }
    told.items.reverse();
    Ok(told)
}

/// An event of the inbox at or soon after a position. A stream can only be entered at one of its events, or
/// at its head.
fn entry(core: &Core, position: Option<Seq>) -> Result<Option<Seq>> {
    let Some(Seq(start)) = position else { return Ok(None) };
    let end = core.log.stream_head(Stream::Inbox)?.0.min(start.saturating_add(MAX_TOLD_READ_COST));
    for seq in (start.max(1)..=end).map(Seq) {
        if core.log.envelope(seq)?.stream == Stream::Inbox {
            return Ok(Some(seq));
        }
    }
    Ok(None)
}

/// The unread notice that told the user of a message in a chat or of a turn's end, if there is one.
pub(super) fn unread_of(core: &Core, message: Seq, topic: Topic) -> Result<Option<Seq>> {
    // It is in the message's batch, where only the deliveries and a word on limits come between.
    let following = |inbox: &Inbox| inbox.unread().range(message..).take(2).copied().collect::<Vec<_>>();
    for notice in core.entity::<Inbox>(()).read(following)? {
        let record = core.log.record(notice)?;
        if record.envelope.cause == Some(message)
            && record.get::<NoticePosted>().is_some_and(|notice| notice.topic == topic)
        {
            return Ok(Some(notice));
        }
    }
    Ok(None)
}

/// Marks notices as read. Send it once they have really been shown.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkRead {
    /// The notices' ids.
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

/// Marks every notice as read, up to one that the user has seen.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkAllRead {
    /// The last position that is meant. What came later stays unread.
    pub through: Seq,
}

impl Command for MarkAllRead {
    const METHOD: &'static str = "inbox.read_all";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        let through = self.through;
        let marked = move |inbox: &Inbox, batch: &mut Batch<'_>| {
            let notices = inbox.unread().range(..=through).take(MARKED_AT_ONCE).copied().collect();
            Ok(inbox.mark_read(batch, notices))
        };
        while core.entity::<Inbox>(()).decide(marked).await? == MARKED_AT_ONCE {}
        Ok(Done {})
    }
}
