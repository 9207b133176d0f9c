//! Reading the log backwards from its end, a line for each event.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, text};
use silica_events::{Envelope, Seq, Timestamp, log::Walk};

use super::{Command, Context, EventFilter, EventView, events::Matcher};

const PAGE_EVENTS: usize = 100;
/// A page ends early after this much [`Walk::read_cost`].
const MAX_PAGE_READ_COST: u64 = 10_000;
const SUMMARY_BYTES: usize = 300;
/// A larger body is not read for its summary.
const MAX_READ_BYTES: u32 = 256 << 10;

/// Reads the latest 100 events that match, newest first. Its cost doesn't grow with the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The events to list.
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Only before this position: the `next` of a later page.
    pub before: Option<Seq>,
    /// With `being` and `before`: the `heads` of that page, which lead past the events of others.
    pub heads: Option<Vec<Seq>>,
}

/// A page of the timeline. It can be empty and still have a `next`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimelinePage {
    /// The events.
    pub items: Vec<EventLine>,
    /// The `before` of the page with earlier events.
    pub next: Option<Seq>,
    /// The `heads` of that page: where each of the being's streams goes on.
    pub heads: Option<Vec<Seq>>,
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
    /// A summary of its body.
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
        let heads = self.heads.filter(|_| self.before.is_some());
        super::blocking(core, move |core| {
            let walk = match (matcher.being, heads) {
                (Some(being), Some(heads)) => {
                    Some(Walk::resume(&core.log, being, before, heads).ok_or_else(|| {
                        Error::invalid("`heads` are not those of a page of this being's events")
                    })?)
                }
                (Some(being), None) => Walk::of_being(&core.log, being, before, MAX_PAGE_READ_COST / 2)?,
                (None, _) => None,
            };
            page(core, &matcher, walk.unwrap_or_else(|| Walk::all(&core.log, before)), after, before)
        })
        .await
    }
}

fn page(core: &Core, matcher: &Matcher, mut cursor: Walk, after: Seq, before: Seq) -> Result<TimelinePage> {
    let (mut items, mut reached, mut spent) = (Vec::new(), before, 0);
    loop {
        let heads = cursor.heads().map(<[Seq]>::to_vec);
        let envelope = cursor
            .next()
            .transpose()?
            .filter(|envelope| envelope.seq > after && envelope.time >= matcher.since);
        let Some(envelope) = envelope else { return Ok(TimelinePage { items, next: None, heads: None }) };
        let matches = matcher.matches(&envelope);
        if spent >= MAX_PAGE_READ_COST || (matches && items.len() == PAGE_EVENTS) {
            return Ok(TimelinePage { items, next: Some(reached), heads });
        }
        if matches {
            items.push(line(core, &envelope)?);
        }
        spent += if heads.is_some() { Walk::read_cost(&envelope) } else { 1 };
        reached = envelope.seq;
    }
}

fn line(core: &Core, envelope: &Envelope) -> Result<EventLine> {
    let is_small = envelope.body_bytes <= MAX_READ_BYTES;
    let record = match is_small {
        true => core.log.record(envelope.seq)?,
        false => silica_events::Record { envelope: envelope.clone(), event: None, is_redacted: false }.into(),
    };
    let event = EventView::of(core, &record)?;
    let gist = match is_small {
        true => text::head(&event.summary(), SUMMARY_BYTES).to_owned(),
        false => format!("({} KiB)", envelope.body_bytes >> 10),
    };
    let EventView { seq, time, stream, being, kind, .. } = event;
    Ok(EventLine { seq, time, who: being.unwrap_or(stream), kind, gist })
}
