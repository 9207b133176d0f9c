//! State rebuilt from a snapshot and the events after it.
//!
//! A snapshot is only a cache. One that is damaged, outdated, from another log, ahead of the log or
//! older than an erasure that touches it is ignored, and the state is replayed from the first event.

mod audit;
mod folder;
mod past;
mod replica;

use serde::{Serialize, de::DeserializeOwned};
use silica_events::Record;

pub use self::{
    audit::{Audit, Rebuild},
    folder::{Snapshots, Unusable},
    past::Past,
    replica::Replica,
};

/// State that is a pure fold over one stream.
pub trait Entity: Default + PartialEq + Serialize + DeserializeOwned + Send + 'static {
    /// Raised whenever the state's shape or the meaning of `apply` changes, so that older snapshots are ignored.
    const VERSION: u32;

    /// Whether snapshots of earlier states are kept too, so that its [`Past`] is found quickly.
    const MILESTONES: bool = false;

    /// Takes in the stream's next event. Pure: no clock, randomness or I/O.
    fn apply(&mut self, record: &Record);
}
