//! Reading the log.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{Core, Error, Result};
use silica_events::{BeingId, Envelope, Event, Kind, Owner, Record, Seq, Stream, Timestamp, log::Health};
use tokio::sync::Semaphore;

use super::{Command, Context, Done};

const DEFAULT_PAGE_ITEMS: usize = 1000;
/// A page ends early once its bodies have this many bytes, or this many events were looked at.
const PAGE_BYTES: usize = 2 << 20;
const PAGE_SCANNED: usize = 100_000;
/// A subscriber holds its page until it has taken all of it, so that page has few events and bytes.
const SUBSCRIBED_PAGE: (usize, usize) = (64, 16 << 10);
/// Every commit wakes all subscribers. Only this many read at once, since each needs a thread for it.
static READING_SUBSCRIBERS: Semaphore = Semaphore::const_new(4);

/// An event, as people and programs are shown it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventView {
    /// Its position in the log.
    pub seq: Seq,
    /// When it happened.
    pub time: Timestamp,
    /// Its stream, such as `being-2` or `policy`.
    pub stream: String,
    /// The name of the being that the stream belongs to, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub being: Option<String>,
    /// Its kind, such as `tool_called`.
    pub kind: String,
    /// The event that led to it.
    pub cause: Option<Seq>,
    /// Its body as JSON; `null` if that was erased. [`EventView::typed`] has it as a Rust type.
    pub data: Value,
}

impl EventView {
    /// Its body as a Rust type. This is `None` if the body was erased, and for `bytes_stored`,
    /// `difference_stored` and `code_installed`, whose bytes a view leaves out.
    #[inline]
    pub fn typed(&self) -> Option<crate::events::Event> {
        crate::events::Event::read(&self.kind, &self.data)
    }

    /// What matters most in its body, in a few words.
    pub fn summary(&self) -> String {
        crate::summary::of_event(&self.kind, &self.data)
    }

    pub(crate) fn of(core: &Core, record: &Record) -> Result<Self> {
        let envelope = &record.envelope;
        let data = record.event.as_ref().map(Event::to_json).transpose();
        Ok(Self {
            seq: envelope.seq,
            time: envelope.time,
            stream: envelope.stream.to_string(),
            being: being_of(envelope.stream)
                .map(|being| core.being_entry(being))
                .transpose()?
                .map(|entry| entry.name),
            kind: envelope.kind.name().to_owned(),
            cause: envelope.cause,
            data: data
                .map_err(|error| Error::failed(format!("can't show event {}: {error}", envelope.seq)))?
                .unwrap_or_default(),
        })
    }
}

fn being_of(stream: Stream) -> Option<BeingId> {
    if let Owner::Being(being) = stream.owner() { Some(being) } else { None }
}

/// A filter on events. The default matches all.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventFilter {
    /// Only those in this being's streams.
    pub being: Option<String>,
    /// Only these kinds, separated by commas.
    pub kind: Option<String>,
    /// Only from this time on: a date, RFC 3339, or a span back from now such as `10m`.
    pub since: Option<String>,
    /// Only after this position.
    pub after: Option<Seq>,
}

#[derive(Clone)]
pub(crate) struct Matcher {
    pub being: Option<BeingId>,
    kinds: Vec<Kind>,
    pub since: Timestamp,
}

impl EventFilter {
    /// Only these kinds, separated by commas.
    pub fn of_kind(kinds: impl Into<String>) -> Self {
        Self { kind: Some(kinds.into()), ..Self::default() }
    }

    pub(crate) fn check(&self, core: &Core) -> Result<Matcher> {
        let kinds = self
            .kind
            .iter()
            .flat_map(|kinds| kinds.split(','))
            .map(|kind| kind.trim().parse().map_err(Error::invalid));
        Ok(Matcher {
            being: self.being.as_deref().map(|name| core.find_being(name)).transpose()?.map(|being| being.id),
            kinds: kinds.collect::<Result<_>>()?,
            since: self
                .since
                .as_deref()
                .map_or(Ok(Timestamp(i64::MIN)), |since| silica_core::when::since(core, since))?,
        })
    }
}

impl Matcher {
    pub fn matches(&self, envelope: &Envelope) -> bool {
        envelope.time >= self.since
            && self.has_kind(envelope.kind)
            && self
                .being
                .is_none_or(|being| being_of(envelope.stream) == Some(being) || envelope.seq == being.0)
    }

    pub fn has_kind(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    /// The matches after `after` that are on disk, and how far it looked.
    fn page(
        &self,
        core: &Core,
        mut after: Seq,
        (most, most_bytes): (usize, usize),
    ) -> Result<(Vec<EventView>, Seq)> {
        let (durable, mut events, mut bytes) = (core.log.progress().borrow().durable, Vec::new(), 0);
        for record in core.log.scan(after).take(PAGE_SCANNED) {
            let record = record?;
            let envelope = &record.envelope;
            if envelope.seq > durable || events.len() >= most || bytes >= most_bytes {
                break;
            }
            after = envelope.seq;
            if self.matches(envelope) {
                bytes += envelope.body_bytes as usize;
                events.push(EventView::of(core, &record)?);
            }
        }
        Ok((events, after))
    }
}

/// Reads a page of events, oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListEvents {
    /// The events to list.
    #[serde(flatten)]
    pub filter: EventFilter,
    /// At most this many; 1,000 by default.
    pub limit: Option<usize>,
}

/// A page of events. It can be empty and still have a `next`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventPage {
    /// The events.
    pub items: Vec<EventView>,
    /// The `after` of the next page, if the log goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Seq>,
}

impl Command for ListEvents {
    const METHOD: &'static str = "events";
    const WHILE_STALLED: bool = true;
    type Output = EventPage;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<EventPage> {
        let _ = core.log.sync().await;
        let (matcher, durable) = (self.filter.check(core)?, core.log.progress().borrow().durable);
        let (after, most) =
            (self.filter.after.unwrap_or_default(), self.limit.unwrap_or(DEFAULT_PAGE_ITEMS).max(1));
        let (items, reached) =
            super::blocking(core, move |core| matcher.page(core, after, (most, PAGE_BYTES))).await?;
        Ok(EventPage { items, next: (reached < durable).then_some(reached) })
    }
}

/// Yields the events that match as they reach the disk, until the listener or the engine goes away.
/// It starts at `after` or `since`, or else now.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Subscribe {
    /// The events to yield.
    #[serde(flatten)]
    pub filter: EventFilter,
}

impl Command for Subscribe {
    const METHOD: &'static str = "events.subscribe";
    const WHILE_STALLED: bool = true;
    type Output = Done;
    type Item = EventView;

    async fn run(self, context: &Context<EventView>) -> Result<Done> {
        let core = &context.core;
        let listener =
            context.items.as_ref().ok_or_else(|| Error::invalid("a subscription needs someone to listen"))?;
        let (matcher, mut progress) = (self.filter.check(core)?, core.log.progress());
        let mut after = self
            .filter
            .after
            .unwrap_or_else(|| if self.filter.since.is_some() { Seq::START } else { core.log.head() });
        loop {
            let more = async {
                progress
                    .wait_for(|now| now.durable > after || now.health == Health::Closed)
                    .await
                    .is_ok_and(|now| now.health != Health::Closed)
            };
            let more = tokio::select! {
                more = more => more,
                () = listener.closed() => false,
            };
            if !more || listener.reserve().await.is_err() {
                return Ok(Done {});
            }
            let (matcher, reading) = (matcher.clone(), READING_SUBSCRIBERS.acquire().await);
            let (events, reached) =
                super::blocking(core, move |core| matcher.page(core, after, SUBSCRIBED_PAGE)).await?;
            drop(reading);
            after = reached;
            for event in events {
                context.send(event).await;
            }
        }
    }
}
