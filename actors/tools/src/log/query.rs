//! A bounded query of the log by being and time, and its pages.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use silica_core::{Core, Result, blocking::blocking_caught, tool::Call};
use silica_events::{
    BeingId, Envelope, Seq, Timestamp,
    log::{LogError, Walk},
};
use silica_features::page::Page;

/// The most events that one call looks at.
const MOST_LOOKED_AT: usize = 200_000;
/// Clocks get set back, so an event this much older than the range doesn't yet end the walk.
const CLOCK_SLACK_MS: i64 = 24 * 60 * 60 * 1000;

/// The events to read.
pub(super) struct Query {
    core: Core,
    being: Option<BeingId>,
    times: RangeInclusive<Timestamp>,
    /// The newest event to read.
    from: Seq,
}

/// Envelopes within the query's time range, newest first.
pub(super) struct Events {
    /// `None` once it has passed the start of the time range.
    walk: Option<Walk>,
    times: RangeInclusive<Timestamp>,
    looks_left: usize,
}

impl Query {
    /// From just before the call, which has no use for its own events.
    pub fn new(call: &Call, being: Option<BeingId>, times: RangeInclusive<Timestamp>) -> Self {
        Self { core: call.core().clone(), being, times, from: Seq(call.id().0 - 1) }
    }

    /// Hands the events to `read`, on a thread that may take its time.
    pub async fn run(
        self,
        read: impl FnOnce(&Core, &mut Events) -> Result<Value> + Send + 'static,
    ) -> Result<Value> {
        blocking_caught("reading the log", move || read(&self.core, &mut self.events()?)).await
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

    fn events(&self) -> Result<Events> {
        let (log, before) = (&self.core.log, self.from.next());
        let walk = match self.being {
            Some(being) => Walk::of_being(log, being, before, u64::MAX)?,
            None => Some(Walk::all(log, before)),
        };
        Ok(Events { walk, times: self.times.clone(), looks_left: MOST_LOOKED_AT })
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
                Ok(envelope) if !self.times.contains(&envelope.time) => {}
                found => return Some(found),
            }
        }
    }
}
