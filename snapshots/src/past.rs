//! An entity as it was, found from the nearest milestone and not from its first event.

use std::sync::Arc;

use silica_events::{Log, LogError, Record, Seq, Stream};

use crate::{Entity, Snapshots};

/// An entity that stands at one of its milestones, or before its first event, and can be led on from there.
///
/// A stream can only be read backwards, so the next milestone also tells where to enter it.
#[derive(Debug)]
pub struct Past<E> {
    log: Log,
    stream: Stream,
    state: E,
    /// The last event that is applied or in `stretch`.
    reached: Seq,
    /// The events up to the next milestone, newest first.
    stretch: Vec<Seq>,
    /// The milestones after that, newest first.
    ahead: Vec<Seq>,
}

impl<E: Entity> Past<E> {
    /// At the last milestone that is not after `at`.
    pub fn near(log: &Log, snapshots: &Snapshots, stream: Stream, at: Seq) -> Self {
        let mut past = Self::first(log, snapshots, stream);
        let mut earlier = past.ahead.iter().filter(|&&position| position <= at);
        let found = earlier.find_map(|&position| snapshots.read_milestone::<E>(log, stream, position).ok());
        if let Some(found) = found {
            (past.state, past.reached) = (found.state, found.basis.position);
        }
        past
    }

    /// At the last milestone whose state is `early_enough`. Once that is false, it must stay so.
    pub fn last_where(
        log: &Log,
        snapshots: &Snapshots,
        stream: Stream,
        early_enough: impl Fn(&E) -> bool,
    ) -> Self {
        let mut past = Self::first(log, snapshots, stream);
        let mut untried = past.ahead.clone();
        while let Some(&position) = untried.get(untried.len() / 2) {
            match snapshots.read_milestone::<E>(log, stream, position) {
                Ok(found) if early_enough(&found.state) => {
                    (past.state, past.reached) = (found.state, position);
                    untried.retain(|&other| other > position);
                }
                Ok(_) => untried.retain(|&other| other < position),
                Err(_) => untried.retain(|&other| other != position),
            }
        }
        past
    }

    /// The entity, with the events that were applied so far.
    pub fn state(&self) -> &E {
        &self.state
    }

    /// The event that comes next, if any does.
    pub fn peek(&mut self) -> Result<Option<Arc<Record>>, LogError> {
        if self.stretch.is_empty() {
            self.find_stretch()?;
        }
        self.stretch.last().map(|&seq| self.log.record(seq)).transpose()
    }

    /// Applies the next event, unless there is none up to `until`. Returns whether it did.
    pub fn step(&mut self, until: Seq) -> Result<bool, LogError> {
        let Some(record) = self.peek()?.filter(|record| record.seq() <= until) else { return Ok(false) };
        self.stretch.pop();
        self.state.apply(&record);
        Ok(true)
    }

    fn first(log: &Log, snapshots: &Snapshots, stream: Stream) -> Self {
        let (state, ahead) = (E::default(), snapshots.milestones(stream));
        Self { log: log.clone(), stream, state, reached: Seq::START, stretch: Vec::new(), ahead }
    }

    fn find_stretch(&mut self) -> Result<(), LogError> {
        // A file's name is trusted only as far as the log bears it out.
        let is_entry = |&seq: &Seq| {
            seq > self.reached && self.log.envelope(seq).is_ok_and(|it| it.stream == self.stream)
        };
        let milestone = std::iter::from_fn(|| self.ahead.pop()).find(is_entry);
        let end = milestone.map_or_else(|| self.log.stream_head(self.stream), Ok)?;
        let mut seq = end;
        while seq > self.reached {
            self.stretch.push(seq);
            // The whole record, so that it is in the log's cache when its turn comes.
            seq = match self.log.record(seq)?.envelope.previous {
                previous if previous < seq => previous,
                _ => return Err(LogError::NoSuchEvent(seq)),
            };
        }
        self.reached = self.reached.max(end);
        Ok(())
    }
}
