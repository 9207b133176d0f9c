//! State rebuilt from a snapshot and the events after it.
#![allow(unused, missing_docs, clippy::all)]

use std::path::PathBuf;

use serde::{Serialize, de::DeserializeOwned};
use silica_events::{Log, LogError, Record, Seq, Stream};

/// State that is a pure fold over one stream.
pub trait Entity: Default + PartialEq + Serialize + DeserializeOwned + Send + 'static {
    /// Raised whenever the state's shape or the meaning of `apply` changes, so that older snapshots are ignored.
    const VERSION: u32;

    /// Takes in the stream's next event. Pure: no clock, randomness or I/O.
    fn apply(&mut self, record: &Record);
}

/// The folder of snapshots. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Snapshots(PathBuf);

impl Snapshots {
    pub fn new(dir: PathBuf) -> Self {
        todo!()
    }
    /// Deletes a stream's snapshot, if there is one.
    pub fn remove(&self, stream: Stream) -> std::io::Result<()> {
        todo!()
    }
}

/// An entity and the position that it stands at.
pub struct Replica<E>(E);

impl<E: Entity> Replica<E> {
    /// From the snapshot, if there is a sound one, and the tail after it.
    pub fn load(log: &Log, snapshots: &Snapshots, stream: Stream) -> Result<Self, LogError> {
        todo!()
    }
    /// From the first event, up to and including `at`, with no snapshot.
    pub fn rebuild(log: &Log, stream: Stream, at: Seq) -> Result<Self, LogError> {
        todo!()
    }
    pub fn state(&self) -> &E {
        todo!()
    }
    /// The last event applied.
    pub fn position(&self) -> Seq {
        todo!()
    }
    /// Applies what was appended since. Nearly free when nothing was.
    pub fn catch_up(&mut self, log: &Log) -> Result<(), LogError> {
        todo!()
    }
    /// Writes a snapshot if the tail outweighs the last one. A failure is traced, not returned: it is only a cache.
    pub fn snapshot_if_due(&mut self, snapshots: &Snapshots) {
        todo!()
    }
    /// Writes a snapshot now.
    pub fn snapshot(&mut self, snapshots: &Snapshots) -> std::io::Result<()> {
        todo!()
    }
}
