//! The state of each item in an entity before and after a turn, and whether it has changed since.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use silica_events::{Record, Seq, Stream};
use silica_snapshots::{Entity, Past};

use super::{Fate, Reversal};
use crate::{
    Core, Result,
    entities::{Addressed, Handle},
};

/// A function that lists the events about one of an entity's items.
pub type History<E, K> = fn(&E, &K) -> Vec<Seq>;

/// One kind of item in an entity, such as its notes. Each item is undone separately.
pub trait Aspect: 'static {
    /// The name of this kind of item in an undo's report.
    const KIND: &str;
    /// The entity that holds the items.
    type Entity: Addressed;
    /// The id of an item.
    type Key: Clone + Ord + fmt::Display + Send;
    /// The state of an item.
    type Value: Send;

    /// Lists all events about an item, if the entity knows them and they alone give the item's state. An undo then
    /// replays only those, and not the whole entity.
    const HISTORY: Option<History<Self::Entity, Self::Key>> = None;

    /// Returns the items that an event is about to change.
    fn touched(entity: &Self::Entity, record: &Record) -> Vec<Self::Key>;

    /// Returns an item's current state, if it exists.
    fn value(entity: &Self::Entity, key: &Self::Key) -> Option<Self::Value>;

    /// Whether two states of an item are equal, apart from automatic fields such as timestamps.
    fn same(one: &Self::Value, other: &Self::Value) -> bool;
}

/// What a turn did to one item.
pub struct Trace<A: Aspect> {
    /// The item's id.
    pub key: A::Key,
    /// The turn's first event about the item.
    pub first: Seq,
    /// The item's state before the turn, if it existed.
    pub before: Option<A::Value>,
    /// The item's state after the turn, if it existed.
    pub after: Option<A::Value>,
    /// Whether someone else changed the item between two of the turn's changes.
    changed_by_others: bool,
}

impl<A: Aspect> Trace<A> {
    /// Calls `reverse` to restore the item, if it is still as the turn left it. To refuse, `reverse` adds no
    /// event and returns `Err`.
    pub fn settle(&self, now: &A::Entity, reverse: impl FnOnce() -> Result<(), String>) -> Reversal {
        let (fate, detail) =
            match self.check(now).and_then(|()| reverse().map_err(|why| (Fate::Refused, why))) {
                Err(left) => left,
                Ok(()) if self.before.is_none() => (Fate::Reversed, "deleted".to_owned()),
                Ok(()) if self.after.is_none() => (Fate::Reversed, "brought back".to_owned()),
                Ok(()) => (Fate::Reversed, "set back".to_owned()),
            };
        Reversal::new(A::KIND, &self.key, fate, detail)
    }

    /// Whether the item is still as the turn left it.
    pub fn is_reversible(&self, now: &A::Entity) -> bool {
        self.check(now).is_ok()
    }

    fn check(&self, now: &A::Entity) -> Result<(), (Fate, String)> {
        let now = A::value(now, &self.key);
        if same::<A>(&now, &self.before) {
            Err((Fate::Unchanged, Reversal::AS_IT_WAS.to_owned()))
        } else if !same::<A>(&now, &self.after) {
            Err((Fate::Refused, Reversal::CHANGED_SINCE.to_owned()))
        } else if self.changed_by_others {
            Err((Fate::Refused, "someone else changed it during the turn".to_owned()))
        } else {
            Ok(())
        }
    }
}

fn same<A: Aspect>(one: &Option<A::Value>, other: &Option<A::Value>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => A::same(one, other),
        _ => one.is_none() && other.is_none(),
    }
}

/// Replays a stream across a turn's `own` events, and returns the items that they changed. An item that ended
/// in the state that it began in is left out.
pub(super) fn of<A: Aspect>(
    core: &Core,
    entity: &Handle<A::Entity>,
    stream: Stream,
    own: &BTreeSet<Seq>,
) -> Result<Vec<Trace<A>>> {
    let Some((&first, &last)) = own.first().zip(own.last()) else { return Ok(Vec::new()) };
    let mut tracer = Tracer::<A> { own, traces: BTreeMap::new() };
    if let Some(history) = A::HISTORY {
        let (mut state, mut keys) = (A::Entity::default(), BTreeSet::new());
        for &seq in own {
            keys.extend(A::touched(&state, &*core.log.record(seq)?));
        }
        let events = entity.read(|now| BTreeSet::from_iter(keys.iter().flat_map(|key| history(now, key))))?;
        for &seq in events.range(..=last) {
            let record = core.log.record(seq)?;
            let keys = tracer.before(&state, &record);
            state.apply(&record);
            tracer.after(&state, keys);
        }
    } else {
        let start = Seq(first.0.saturating_sub(1));
        let mut past = Past::<A::Entity>::near(&core.log, core.entities().snapshots(), stream, start);
        while let Some(record) = past.peek()?.filter(|record| record.seq() <= last) {
            let keys = tracer.before(past.state(), &record);
            past.step(last)?;
            tracer.after(past.state(), keys);
        }
    }
    Ok(tracer.traces.into_values().filter(|trace| !same::<A>(&trace.before, &trace.after)).collect())
}

/// Notes the state of items around each of a turn's `own` events.
struct Tracer<'a, A: Aspect> {
    own: &'a BTreeSet<Seq>,
    traces: BTreeMap<A::Key, Trace<A>>,
}

impl<A: Aspect> Tracer<'_, A> {
    /// Returns the items that an event is about to change, if the event is the turn's.
    fn before(&mut self, state: &A::Entity, record: &Record) -> Vec<A::Key> {
        let first = record.seq();
        let keys = if self.own.contains(&first) { A::touched(state, record) } else { Vec::new() };
        for key in &keys {
            let before = A::value(state, key);
            match self.traces.get_mut(key) {
                Some(trace) => trace.changed_by_others |= !same::<A>(&before, &trace.after),
                None => {
                    let trace =
                        Trace { key: key.clone(), first, before, after: None, changed_by_others: false };
                    self.traces.insert(key.clone(), trace);
                }
            }
        }
        keys
    }

    fn after(&mut self, state: &A::Entity, keys: Vec<A::Key>) {
        for key in keys {
            self.traces.entry(key).and_modify(|trace| trace.after = A::value(state, &trace.key));
        }
    }
}
