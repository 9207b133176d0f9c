//! Reading the log backwards from its end, a line for each event.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, text};
use silica_events::{BeingId, Envelope, Seq, Stream, Timestamp};

use super::{Command, Context, EventFilter, EventView, events::Matcher};

const PAGE_EVENTS: usize = 100;
/// A page ends early once this many envelopes were looked at.
const PAGE_SCANNED: usize = 10_000;
const GIST_BYTES: usize = 300;
/// A larger body is not read for its gist.
const LARGEST_READ_BYTES: u32 = 256 << 10;

/// Reads the latest 100 events that match, newest first. Its cost doesn't grow with the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// Which.
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Only before this position: the `next` of a later page.
    pub before: Option<Seq>,
}

/// A page of the timeline. It can be empty and still have a `next`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimelinePage {
    /// The events.
    pub items: Vec<EventLine>,
    /// The `before` of the page with earlier events.
    pub next: Option<Seq>,
}

/// An event in a line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventLine {
    /// Its position in the log.
    pub seq: Seq,
    /// When it happened.
    pub time: Timestamp,
    /// The name of its being, or else its stream.
    pub who: String,
    /// Its kind.
    pub kind: String,
    /// What matters most in its body.
    pub gist: String,
}

impl Command for Timeline {
    const METHOD: &'static str = "events.timeline";
    const WHILE_STALLED: bool = true;
    type Output = TimelinePage;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<TimelinePage> {
        let _ = core.log.sync().await;
        let (matcher, end) = (self.filter.check(core)?, core.log.progress().borrow().durable.next());
        let (after, before) = (self.filter.after.unwrap_or_default(), self.before.unwrap_or(end).min(end));
        super::blocking(core, move |core| page(core, &matcher, after, before)).await
    }
}

fn page(core: &Core, matcher: &Matcher, after: Seq, before: Seq) -> Result<TimelinePage> {
    let (mut items, mut reached) = (Vec::new(), before);
    let mut walk = Walk::new(core, matcher.being, before)?;
    for _ in 0..PAGE_SCANNED {
        let envelope =
            walk.next(core)?.filter(|envelope| envelope.seq > after && envelope.time >= matcher.since);
        let Some(envelope) = envelope else { return Ok(TimelinePage { items, next: None }) };
        if envelope.seq < before && matcher.matches(&envelope) {
            if items.len() == PAGE_EVENTS {
                break;
            }
            items.push(line(core, &envelope)?);
        }
        reached = reached.min(envelope.seq);
    }
    Ok(TimelinePage { items, next: Some(reached) })
}

/// The way back through the log.
enum Walk {
    /// Through every event, from this one.
    All(Seq),
    /// Through a being's streams, from these events.
    Streams(Vec<Seq>),
}

impl Walk {
    /// A being's streams lead straight to its events, however rare. But a stream is entered only at its
    /// head or at one of its events, so on a later page, a small one is walked from its head again.
    fn new(core: &Core, being: Option<BeingId>, before: Seq) -> Result<Self> {
        let all = Self::All(Seq(before.0.saturating_sub(1)));
        let Some(being) = being else { return Ok(all) };
        let entry = core.log.envelope(before).ok();
        let mut heads = Vec::new();
        for stream in [Stream::Being, Stream::Memory, Stream::Tasks, Stream::Notes, Stream::Database] {
            let known = entry.as_ref().filter(|entry| entry.stream == stream(being));
            let mut head = known.map_or(core.log.stream_head(stream(being))?, |entry| entry.previous);
            for _ in 0..PAGE_SCANNED / 5 {
                if head < before || head == Seq::START {
                    break;
                }
                head = core.log.envelope(head)?.previous;
            }
            if head >= before {
                return Ok(all);
            }
            heads.push(head);
        }
        Ok(Self::Streams(heads))
    }

    fn next(&mut self, core: &Core) -> Result<Option<Envelope>> {
        let (place, by_stream) = match self {
            Self::All(seq) => (Some(seq), false),
            Self::Streams(heads) => (heads.iter_mut().max(), true),
        };
        let Some(place) = place.filter(|seq| **seq > Seq::START) else { return Ok(None) };
        let envelope = core.log.envelope(*place)?;
        *place = if by_stream { envelope.previous } else { Seq(place.0 - 1) };
        Ok(Some(envelope))
    }
}

fn line(core: &Core, envelope: &Envelope) -> Result<EventLine> {
    let is_small = envelope.body_bytes <= LARGEST_READ_BYTES;
    let record = match is_small {
        true => core.log.record(envelope.seq)?,
        false => silica_events::Record { envelope: envelope.clone(), event: None }.into(),
    };
    let event = EventView::of(core, &record)?;
    let gist = match is_small {
        true => text::head(&crate::gist::of(&event), GIST_BYTES).to_owned(),
        false => format!("({} KiB)", envelope.body_bytes >> 10),
    };
    let EventView { seq, time, stream, being, kind, .. } = event;
    Ok(EventLine { seq, time, who: being.unwrap_or(stream), kind, gist })
}
