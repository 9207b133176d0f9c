//! Reading the log backwards from its end, a line for each event.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, directory::CURATOR, text, when};
use silica_events::{
    EffectStarted, Envelope, Kind, Payload, PermissionDecided, Seq, Stream, Timestamp, ToolCalled,
    ToolFinished, log::Walk,
};

use super::{Command, Context, EventFilter, EventView, actor, events::Matcher};

const PAGE_EVENTS: usize = 100;
/// A page ends early after this much [`Walk::read_cost`].
const MAX_PAGE_READ_COST: u64 = 10_000;
/// The shared streams that record what is done to a being.
const ABOUT_BEINGS: [Stream; 6] =
    [Stream::Triggers, Stream::Directory, Stream::Policy, Stream::Projects, Stream::Timers, Stream::Chats];
const CALL_KINDS: [Kind; 4] =
    [ToolCalled::KIND, PermissionDecided::KIND, EffectStarted::KIND, ToolFinished::KIND];
const SUMMARY_BYTES: usize = 300;
/// A larger body is not read for its summary.
const MAX_READ_BYTES: u32 = 256 << 10;

/// Reads the latest 100 events that match, newest first. Its cost doesn't grow with the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The events to list. Those of a being include what was done to it, such as a pause or a grant.
    #[serde(flatten)]
    pub filter: EventFilter,
    /// The time zone in which `since` is read, if not the engine's.
    pub zone: Option<String>,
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
    /// Whose act it is: `user`, or the name of a being or a person. Otherwise, its stream.
    pub who: String,
    /// The being that it concerns, if that is not the one who acted.
    pub whom: Option<String>,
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
        let (mut matcher, end) = (self.filter.check(core)?, core.log.progress().borrow().durable.next());
        if let Some((since, zone)) = self.filter.since.as_deref().zip(self.zone.as_deref()) {
            matcher.since = when::since_in(core, since, zone.parse()?)?;
        }
        let (after, before) = (self.filter.after.unwrap_or_default(), self.before.unwrap_or(end).min(end));
        let heads = self.heads.filter(|_| self.before.is_some());
        super::blocking(core, move |core| {
            let streams =
                matcher.being.map(|being| [Stream::of_being(being), ABOUT_BEINGS.to_vec()].concat());
            let walk = match (streams, heads) {
                (Some(streams), Some(heads)) => {
                    Some(Walk::resume(&core.log, streams, before, heads).ok_or_else(|| {
                        Error::invalid("`heads` are not those of a page of this being's events")
                    })?)
                }
                (Some(streams), None) => {
                    Walk::of_streams(&core.log, streams, before, MAX_PAGE_READ_COST / 2)?
                }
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
        let matches = matcher.matches(&envelope)
            || (matcher.being.is_some()
                && ABOUT_BEINGS.contains(&envelope.stream)
                && matcher.has_kind(envelope.kind)
                && actor::concerned(core, &envelope)? == matcher.being);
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
    let EventView { seq, time, stream, mut being, kind, .. } = event;
    let who = actor::of(core, envelope)?.or_else(|| being.clone()).unwrap_or(stream);
    if ABOUT_BEINGS.contains(&envelope.stream) {
        being =
            actor::concerned(core, envelope)?.map(|id| core.being_entry(id)).transpose()?.map(|it| it.name);
    }
    // The user's own calls are in the curator's stream, whatever they are about.
    let is_stand_in = who == actor::USER && CALL_KINDS.contains(&envelope.kind);
    let whom = being.filter(|name| *name != who && !(is_stand_in && name == CURATOR));
    Ok(EventLine { seq, time, who, whom, kind, gist })
}
