//! Options for opening a log, and the failures that tests can inject.

use std::sync::Arc;

use crate::{Clock, Record};

/// Where a simulated crash happens, relative to a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// All earlier batches reach the disk; this one and all later ones don't.
    Before,
    /// This batch is the last to reach the disk, and it is not acknowledged.
    After,
}

/// Chooses where a test's log crashes. It runs under the log's lock, so it must not call the log.
pub type CrashPoint = Arc<dyn Fn(&Record) -> Option<Cut> + Send + Sync>;

/// The options of [`Log::open`](super::Log::open).
#[derive(Clone, Default)]
pub struct Options {
    /// The clock that gives events their time.
    pub clock: Clock,
    /// Whether the log refuses every event.
    pub read_only: bool,
    /// For tests: called with each record as it is appended. Returning `Some` stops the log as a crash would.
    pub crash_point: Option<CrashPoint>,
}

/// For tests: a way for commits to fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Nothing of a commit is written, as on a full disk.
    Write,
    /// All of a commit is written, but syncing it fails.
    Sync,
    /// Swapping in a compacted store fails before this step, counted from 0.
    Swap(u8),
    /// Each commit first archives sled's packs. Emptying sled then fails before this step, if it is 0 or 1.
    Archive(u8),
}
