//! The append-only log.
#![allow(unused, missing_docs, clippy::all)]

use std::{path::Path, sync::Arc};

use tokio::sync::watch;
use uuid::Uuid;

use crate::{Clock, Draft, Envelope, Hash, Record, Seq, Stream, Timestamp, Work};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// Another process, or another `Log` in this one, holds the store.
    #[error("the log is in use")]
    Locked,
    /// The disk refuses writes (or reads); the log keeps trying.
    #[error("the log can't be written: {0}")]
    Stalled(String),
    /// The log was closed, or cut by a crash point.
    #[error("the log is closed")]
    Closed,
    /// A `Within` or `Close` named work that isn't open. Nothing of the batch was appended.
    #[error("work {0} is not open")]
    NotOpen(Seq),
    #[error("there is no event {0}")]
    NoSuchEvent(Seq),
    #[error("an event of {bytes} bytes is larger than the limit of {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error("the log is damaged at event {at}: {reason}")]
    Damaged { at: Seq, reason: String },
}

/// What a crash point does with a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// All earlier batches reach the disk; this one and all later ones don't.
    Before,
    /// This batch is the last to reach the disk. Nobody is told that it did.
    After,
}

#[derive(Clone, Default)]
pub struct Options {
    pub clock: Clock,
    /// For tests: shown each record as it is appended; `Some` ends the log as a crash would.
    pub crash_point: Option<Arc<dyn Fn(&Record) -> Option<Cut> + Send + Sync>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Writing,
    Stalled(String),
    Closed,
}

/// How far the disk has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub durable: Seq,
    pub health: Health,
}

/// What one append did.
pub struct Appended<'a> {
    pub records: &'a [Arc<Record>],
    pub opened: &'a [Work],
    pub closed: &'a [Work],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    pub checked: u64,
    pub erased: u64,
    pub head: Seq,
    pub head_hash: Hash,
}

/// Events that are appended together or not at all. It does no I/O that a caller can see and reads no clock.
pub struct Batch<'a>(&'a ());

impl Batch<'_> {
    /// The time that all of the batch's events get.
    pub fn now(&self) -> Timestamp {
        todo!()
    }
    /// The position that the next `add` will get.
    pub fn next_seq(&self) -> Seq {
        todo!()
    }
    /// Adds an event. A draft without a cause gets the batch's.
    pub fn add(&mut self, draft: Draft) -> Seq {
        todo!()
    }
    /// Sets the cause of all later drafts that name none.
    pub fn set_cause(&mut self, cause: Seq) {
        todo!()
    }
    /// The last event of a stream before this batch.
    pub fn stream_head(&self, stream: Stream) -> Result<Seq, LogError> {
        todo!()
    }
    /// Whether work was open before this batch.
    pub fn is_open(&self, work: Seq) -> bool {
        todo!()
    }
    /// A stream's open work before this batch, oldest first. Costs no more than that stream's rows.
    pub fn open_work(&self, stream: Stream) -> impl Iterator<Item = Work> + '_ {
        std::iter::empty()
    }
}

/// A cheap handle.
#[derive(Clone)]
pub struct Log(Arc<()>);

impl Log {
    /// Opens or creates the log in `dir`; a new one starts with `home_created`.
    pub fn open(dir: &Path, options: Options) -> Result<Self, LogError> {
        todo!()
    }
    pub fn home(&self) -> Uuid {
        todo!()
    }
    pub fn clock(&self) -> &Clock {
        todo!()
    }
    /// Runs `build` under the log's lock and appends what it added, unless it fails or panics. The events can be read at once, and are durable after `sync`.
    pub fn append<T, E: From<LogError>>(
        &self,
        build: impl FnOnce(&mut Batch<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        todo!()
    }
    pub fn append_one(&self, draft: Draft) -> Result<Seq, LogError> {
        todo!()
    }
    /// Waits until all that was appended before the call is on disk. Fails at once while stalled.
    pub async fn sync(&self) -> Result<(), LogError> {
        todo!()
    }
    /// The same, but waits through a stall. Fails only when closed.
    pub async fn sync_patiently(&self) -> Result<(), LogError> {
        todo!()
    }
    pub fn progress(&self) -> watch::Receiver<Progress> {
        todo!()
    }
    /// Sets the one observer. It is called after each append, outside the log's lock, on the appender's thread. Dropped on close.
    pub fn observe(&self, observer: impl Fn(&Appended<'_>) + Send + Sync + 'static) {
        todo!()
    }
    /// The last event appended, durable or not.
    pub fn head(&self) -> Seq {
        todo!()
    }
    pub fn stream_head(&self, stream: Stream) -> Result<Seq, LogError> {
        todo!()
    }
    /// Every stream that has events.
    pub fn streams(&self) -> Result<Vec<Stream>, LogError> {
        todo!()
    }
    pub fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        todo!()
    }
    /// A stream's events after `after`, oldest first, up to its head at the time of the call.
    pub fn stream(
        &self,
        stream: Stream,
        after: Seq,
    ) -> impl Iterator<Item = Result<Arc<Record>, LogError>> + Send + use<> {
        std::iter::empty()
    }
    /// A stream's events, newest first.
    pub fn stream_back(
        &self,
        stream: Stream,
    ) -> impl Iterator<Item = Result<Arc<Record>, LogError>> + Send + use<> {
        std::iter::empty()
    }
    /// All events after `after`, up to the head at the time of the call.
    pub fn scan(&self, after: Seq) -> impl Iterator<Item = Result<Arc<Record>, LogError>> + Send + use<> {
        std::iter::empty()
    }
    /// All open work, oldest first.
    pub fn open_work(&self) -> Vec<Work> {
        todo!()
    }
    pub fn work(&self, id: Seq) -> Option<Work> {
        todo!()
    }
    /// Returns once this work is not open (closed in memory; not necessarily durable). Wakes only this work's waiters. Fails when the log closes.
    pub async fn work_closed(&self, id: Seq) -> Result<(), LogError> {
        todo!()
    }
    /// Checks the chain, the bodies, the stream pointers and the table of open work against the disk.
    pub fn verify(&self, progress: &mut dyn FnMut(Seq)) -> Result<Verified, LogError> {
        todo!()
    }
    /// Writes what is pending, stops the writer and releases the store, even while other handles exist. Blocks.
    pub fn close(&self) -> Result<(), LogError> {
        todo!()
    }
}

impl Envelope {
    /// The hash that the next envelope's `chain` holds.
    pub fn hash(&self) -> Hash {
        todo!()
    }
}
