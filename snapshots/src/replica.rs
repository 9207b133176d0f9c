//! Keeps an entity's state up to date with its stream.

use std::{io, sync::Arc};

use silica_events::{Envelope, Log, LogError, Owner, Record, Seq, Stream, block_in_place, log::Revision};

use crate::{
    Entity, Snapshots, Unusable,
    folder::{Basis, Snapshot},
};

/// Replaying a shorter tail is faster than writing a snapshot.
const MIN_TAIL_BYTES: usize = 64 << 10;
/// The size counted for each event besides its body, so that many empty events also trigger a snapshot.
const ENVELOPE_BYTES: usize = 32;
/// An unloaded entity is snapshotted if its tail has more events, since each can cost a pack to read.
const MAX_UNLOADED_TAIL_EVENTS: usize = 64;
/// The minimum number of events between two milestones, and the most disk that milestones use per event.
const MILESTONE_EVENTS: usize = 128;
const MILESTONE_BYTES_PER_EVENT: usize = 512;
/// Longer replays and larger snapshots move off the runtime's worker. Small ones don't, because each move
/// brings in another thread with an allocator heap of its own.
const SHORT_REPLAY_EVENTS: usize = 1024;
const SMALL_SNAPSHOT_BYTES: usize = 256 << 10;

/// An entity's state and its position in its stream.
#[derive(Debug)]
pub struct Replica<E> {
    stream: Stream,
    state: E,
    /// Its hash is computed from `last` only when a snapshot is written.
    basis: Basis,
    last: Option<Envelope>,
    /// The log's revision when `basis` was last checked against it.
    revision: Revision,
    tail_bytes: usize,
    tail_events: usize,
    snapshot_bytes: usize,
    /// The folder to write milestones to, if the entity keeps them.
    milestones: Option<Snapshots>,
}

impl<E: Entity> Replica<E> {
    /// Loads the snapshot, if there is a valid one, and applies the events after it.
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

    /// Replays the stream up to and including `at`, without using a snapshot.
    pub fn rebuild(log: &Log, stream: Stream, at: Seq) -> Result<Self, LogError> {
        let mut replica = Self::empty(log, stream);
        replica.advance(log, at)?;
        Ok(replica)
    }

    /// The state after the events applied so far.
    pub fn state(&self) -> &E {
        &self.state
    }

    /// The last event applied.
    pub fn position(&self) -> Seq {
        self.basis.position
    }

    /// Applies the events appended since the last call. This is nearly free when there are none.
    ///
    /// If bodies that were applied have since been erased or replaced, the stream is replayed, so the state
    /// always equals what a restart would give.
    pub fn catch_up(&mut self, log: &Log) -> Result<(), LogError> {
        let revision = log.revision();
        if revision != self.revision {
            if self.basis.is_stale(log) {
                let mut fresh = Self { milestones: self.milestones.clone(), ..Self::empty(log, self.stream) };
                fresh.advance(log, self.position())?;
                *self = fresh;
            }
            self.revision = revision;
        }
        if log.stream_head(self.stream)? == self.position() {
            return Ok(());
        }
        self.advance(log, Seq(u64::MAX))
    }

    /// Writes a snapshot if the events since the last one are larger than it. A failure is only logged.
    pub fn snapshot_if_due(&mut self, snapshots: &Snapshots) {
        if self.tail_bytes >= self.snapshot_bytes.max(MIN_TAIL_BYTES)
            && let Err(error) = self.snapshot(snapshots)
        {
            tracing::warn!(stream = %self.stream, %error, "no snapshot was written");
            // The retry waits for another full tail, so that a full disk doesn't slow every event.
            self.tail_bytes = 0;
        }
    }

    /// Writes a snapshot if the next load would otherwise read many events. Call this before unloading.
    pub fn snapshot_before_unload(&mut self, log: &Log, snapshots: &Snapshots) {
        if self.tail_events > MAX_UNLOADED_TAIL_EVENTS
            && !self.basis.is_stale(log)
            && let Err(error) = self.snapshot(snapshots)
        {
            tracing::warn!(stream = %self.stream, %error, "no snapshot was written");
        }
    }

    /// Writes a snapshot now, unless the stream has no events.
    pub fn snapshot(&mut self, snapshots: &Snapshots) -> io::Result<()> {
        if let Some(last) = self.last.take() {
            self.basis.hash = last.hash();
        }
        if self.position() > Seq::START {
            self.snapshot_bytes = write_sized(self.snapshot_bytes, || {
                snapshots.write(self.stream, &self.state, self.basis.clone())
            })?;
            (self.tail_bytes, self.tail_events) = (0, 0);
        }
        Ok(())
    }

    fn empty(log: &Log, stream: Stream) -> Self {
        let revision = log.revision();
        Self {
            stream,
            state: E::default(),
            basis: Basis { redaction: log.last_redaction(), ..Basis::default() },
            last: None,
            revision,
            tail_bytes: 0,
            tail_events: 0,
            snapshot_bytes: 0,
            milestones: None,
        }
    }

    fn advance(&mut self, log: &Log, until: Seq) -> Result<(), LogError> {
        let wanted =
            |record: &Result<Arc<Record>, _>| !record.as_ref().is_ok_and(|record| record.seq() > until);
        let mut records = log.stream(self.stream, self.position()).take_while(wanted).fuse().peekable();
        self.apply_all(log, records.by_ref().take(SHORT_REPLAY_EVENTS))?;
        if records.peek().is_none() { Ok(()) } else { block_in_place(|| self.apply_all(log, records)) }
    }

    fn apply_all(
        &mut self,
        log: &Log,
        records: impl Iterator<Item = Result<Arc<Record>, LogError>>,
    ) -> Result<(), LogError> {
        for record in records {
            let record = record?;
            self.apply(&record);
            self.milestone_if_due(log, &record.envelope);
        }
        Ok(())
    }

    fn milestone_if_due(&mut self, log: &Log, last: &Envelope) {
        let (Some(snapshots), basis) = (&self.milestones, &mut self.basis) else { return };
        basis.since_milestone += 1;
        if basis.since_milestone >= MILESTONE_EVENTS.max(basis.milestone_bytes / MILESTONE_BYTES_PER_EVENT) {
            (basis.hash, basis.since_milestone) = (last.hash(), 0);
            match write_sized(basis.milestone_bytes, || {
                snapshots.write_milestone(log, self.stream, &self.state, basis)
            }) {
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

/// Writes a snapshot whose predecessor had `last_bytes`.
fn write_sized<T>(last_bytes: usize, write: impl FnOnce() -> T) -> T {
    if last_bytes <= SMALL_SNAPSHOT_BYTES { write() } else { block_in_place(write) }
}
