//! An entity that follows its stream.

use std::{io, sync::Arc};

use silica_events::{Envelope, Log, LogError, Owner, Record, Seq, Stream};

use crate::{
    Entity, Snapshots, Unusable,
    folder::{Basis, Snapshot},
};

/// A shorter tail is replayed faster than a file is written.
const MIN_TAIL_BYTES: usize = 64 << 10;
/// What an event weighs besides its body, so that a long tail of empty ones counts too.
const ENVELOPE_BYTES: usize = 32;
/// Old events lie far apart, and each costs a pack to read. More than these are not left to the next load.
const LONGEST_IDLE_TAIL: usize = 64;
/// The fewest events between two milestones, and the most room that milestones take for each event.
const MILESTONE_EVENTS: usize = 128;
const MILESTONE_BYTES_AN_EVENT: usize = 512;

/// An entity and the position that it stands at.
#[derive(Debug)]
pub struct Replica<E> {
    stream: Stream,
    state: E,
    /// Its hash is brought up to date only for a snapshot, from `last`.
    basis: Basis,
    last: Option<Envelope>,
    /// The log's count of erasures when `basis` was last checked against them.
    erasures: usize,
    tail_bytes: usize,
    tail_events: usize,
    snapshot_bytes: usize,
    /// Where it leaves milestones, if it does.
    milestones: Option<Snapshots>,
}

impl<E: Entity> Replica<E> {
    /// From the snapshot, if there is a sound one, and the tail after it.
    pub fn load(log: &Log, snapshots: &Snapshots, stream: Stream) -> Result<Self, LogError> {
        let mut replica = Self::empty(log, stream);
        replica.milestones = E::MILESTONES.then(|| snapshots.clone());
        match snapshots.read(log, stream) {
            Ok(Snapshot { state, basis, bytes }) => {
                (replica.state, replica.basis, replica.snapshot_bytes) = (state, basis, bytes);
            }
            Err(Unusable::Absent) => {}
            Err(reason) => {
                tracing::info!(%stream, %reason, "replaying without the snapshot");
                if let Err(error) = snapshots.remove(stream) {
                    tracing::warn!(%stream, %error, "an unusable snapshot can't be deleted");
                }
            }
        }
        replica.catch_up(log)?;
        Ok(replica)
    }

    /// From the first event, up to and including `at`, with no snapshot.
    pub fn rebuild(log: &Log, stream: Stream, at: Seq) -> Result<Self, LogError> {
        let mut replica = Self::empty(log, stream);
        replica.advance(log, at)?;
        Ok(replica)
    }

    /// The entity as its events so far have made it.
    pub fn state(&self) -> &E {
        &self.state
    }

    /// The last event applied.
    pub fn position(&self) -> Seq {
        self.basis.position
    }

    /// Applies what was appended since. Nearly free when nothing was.
    ///
    /// If bodies that went into the state were erased meanwhile, it is replayed without them, so it
    /// is always what a restart would make it.
    pub fn catch_up(&mut self, log: &Log) -> Result<(), LogError> {
        let erasures = log.erasures();
        if erasures != self.erasures {
            if self.basis.is_touched_by_erasure(log) {
                let mut fresh = Self { milestones: self.milestones.clone(), ..Self::empty(log, self.stream) };
                fresh.advance(log, self.position())?;
                *self = fresh;
            }
            self.erasures = erasures;
        }
        self.advance(log, Seq(u64::MAX))
    }

    /// Writes a snapshot if the tail outweighs the last one. A failure is traced, not returned: it is only a cache.
    pub fn snapshot_if_due(&mut self, snapshots: &Snapshots) {
        if self.tail_bytes >= self.snapshot_bytes.max(MIN_TAIL_BYTES)
            && let Err(error) = self.snapshot(snapshots)
        {
            tracing::warn!(stream = %self.stream, %error, "no snapshot was written");
            // The next try waits for another tail, so that a full disk doesn't slow every event.
            self.tail_bytes = 0;
        }
    }

    /// Writes a snapshot if the next load would else read many events. For when it leaves memory.
    pub fn snapshot_for_later(&mut self, log: &Log, snapshots: &Snapshots) {
        if self.tail_events > LONGEST_IDLE_TAIL
            && !self.basis.is_touched_by_erasure(log)
            && let Err(error) = self.snapshot(snapshots)
        {
            tracing::warn!(stream = %self.stream, %error, "no snapshot was written");
        }
    }

    /// Writes a snapshot now. A stream without events needs none, and gets none.
    pub fn snapshot(&mut self, snapshots: &Snapshots) -> io::Result<()> {
        if let Some(last) = self.last.take() {
            self.basis.hash = last.hash();
        }
        if self.position() > Seq::START {
            self.snapshot_bytes = snapshots.write(self.stream, &self.state, self.basis.clone())?;
            (self.tail_bytes, self.tail_events) = (0, 0);
        }
        Ok(())
    }

    fn empty(log: &Log, stream: Stream) -> Self {
        Self {
            stream,
            state: E::default(),
            basis: Basis::default(),
            last: None,
            erasures: log.erasures(),
            tail_bytes: 0,
            tail_events: 0,
            snapshot_bytes: 0,
            milestones: None,
        }
    }

    fn advance(&mut self, log: &Log, until: Seq) -> Result<(), LogError> {
        let wanted =
            |record: &Result<Arc<Record>, _>| !record.as_ref().is_ok_and(|record| record.seq() > until);
        for record in log.stream(self.stream, self.position()).take_while(wanted) {
            let record = record?;
            self.apply(&record);
            self.milestone_if_due(log, &record.envelope);
        }
        Ok(())
    }

    fn milestone_if_due(&mut self, log: &Log, last: &Envelope) {
        let (Some(snapshots), basis) = (&self.milestones, &mut self.basis) else { return };
        basis.since_milestone += 1;
        if basis.since_milestone >= MILESTONE_EVENTS.max(basis.milestone_bytes / MILESTONE_BYTES_AN_EVENT) {
            (basis.hash, basis.since_milestone) = (last.hash(), 0);
            match snapshots.write_milestone(log, self.stream, &self.state, basis) {
                Ok(bytes) => basis.milestone_bytes = bytes,
                Err(error) => tracing::warn!(stream = %self.stream, %error, "no milestone was written"),
            }
        }
    }

    fn apply(&mut self, record: &Record) {
        let envelope = &record.envelope;
        self.state.apply(record);
        if record.event.is_some() && envelope.owner != Owner::Engine {
            self.basis.owners.insert(envelope.owner);
        }
        self.basis.position = envelope.seq;
        self.last = Some(envelope.clone());
        self.tail_bytes += ENVELOPE_BYTES + envelope.body_bytes as usize;
        self.tail_events += 1;
    }
}
