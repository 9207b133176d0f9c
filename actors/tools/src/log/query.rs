//! A bounded query of the log by being and time, and its pages.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use silica_core::{Core, Result, blocking::blocking_caught, tool::Call};
use silica_events::{
    BeingId, DAY_MS, DataSupplied, Envelope, Payload, Seq, Stream, Timestamp,
    log::{LogError, Walk},
};
use silica_features::{conversation::People, page::Page};

/// The most events that one call looks at.
const MOST_LOOKED_AT: usize = 200_000;
/// Clocks get set back, so an event this much older than the range doesn't yet end the walk.
const CLOCK_SLACK_MS: i64 = DAY_MS;

/// Whether the caller may be shown an event.
type IsVisible = Box<dyn Fn(&Envelope) -> bool + Send>;

/// The events to read.
pub(super) struct Query {
    core: Core,
    being: Option<BeingId>,
    times: RangeInclusive<Timestamp>,
    /// The newest event to read.
    from: Seq,
    is_visible: IsVisible,
}

/// Envelopes within the query's time range, newest first.
pub(super) struct Events {
    /// `None` once it has passed the start of the time range.
    walk: Option<Walk>,
    times: RangeInclusive<Timestamp>,
    looks_left: usize,
    is_visible: IsVisible,
}

impl Query {
    /// From just before the call, which has no use for its own events.
    pub fn new(call: &Call, being: Option<BeingId>, times: RangeInclusive<Timestamp>) -> Result<Self> {
        let (by_user, is_own) = (call.by_user(), People::visible_to(call)?);
        // The list of conversations names other people, and an embedder's data is for its tools only.
        let is_visible = Box::new(move |it: &Envelope| {
            let is_private = it.stream == Stream::Conversations || it.kind == DataSupplied::KIND;
            (by_user || !is_private) && is_own(it.seq).unwrap_or(false)
        });
        Ok(Self { core: call.core().clone(), being, times, from: Seq(call.id().0 - 1), is_visible })
    }

    /// Hands the events to `read`, on a thread that may take its time.
    pub async fn run(
        self,
        read: impl FnOnce(&Core, &mut Events) -> Result<Value> + Send + 'static,
    ) -> Result<Value> {
        blocking_caught("reading the log", move || read(&self.core.clone(), &mut self.events()?)).await
    }

    /// A page of the events that `show` makes something of. Its `next` is a position in the log, so
    /// that pages stay the same while the log grows.
    pub async fn page(
        mut self,
        page: Page,
        show: impl Fn(&Core, &Envelope) -> Result<Option<Value>> + Send + 'static,
    ) -> Result<Value> {
        if let Some(offset) = page.offset.filter(|&offset| offset > 0) {
            self.from = self.from.min(Seq(offset as u64));
        }
        let size = Page { offset: None, ..page }.needs() - 1;
        self.run(move |core, events| {
            let mut items = Vec::new();
            for envelope in &mut *events {
                let envelope = envelope?;
                match show(core, &envelope)? {
                    Some(_) if items.len() == size => {
                        return Ok(json!({"items": items, "next": envelope.seq}));
                    }
                    item => items.extend(item),
                }
            }
            Ok(match events.unread() {
                Some(next) => json!({"items": items, "next": next}),
                None => json!({"items": items}),
            })
        })
        .await
    }

    fn events(self) -> Result<Events> {
        let (log, before) = (&self.core.log, self.from.next());
        let walk = match self.being {
            Some(being) => Walk::of_streams(log, Stream::of_being(being), before, u64::MAX)?,
            None => Some(Walk::all(log, before)),
        };
        Ok(Events { walk, times: self.times, looks_left: MOST_LOOKED_AT, is_visible: self.is_visible })
    }
}

impl Events {
    /// The newest event that was not looked at, if there is one.
    pub fn unread(&self) -> Option<Seq> {
        self.walk.as_ref()?.peek()
    }
}

impl Iterator for Events {
    type Item = Result<Envelope, LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.looks_left = self.looks_left.checked_sub(1)?;
            match self.walk.as_mut()?.next()? {
                Ok(old) if old.time.0 < self.times.start().0.saturating_sub(CLOCK_SLACK_MS) => {
                    self.walk = None
                }
                Ok(envelope) if !self.times.contains(&envelope.time) || !(self.is_visible)(&envelope) => {}
                found => return Some(found),
            }
        }
    }
}
