//! How a log is opened, and the failures that a test can stage.

use std::sync::Arc;

use crate::{Clock, Record};

/// What a crash point does with a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// All earlier batches reach the disk; this one and all later ones don't.
    Before,
    /// This batch is the last to reach the disk. Nobody is told that it did.
    After,
}

/// Chooses where a test's log ends. It runs under the log's lock, so it must not call the log.
pub type CrashPoint = Arc<dyn Fn(&Record) -> Option<Cut> + Send + Sync>;

/// What [`Log::open`](super::Log::open) needs besides a folder.
#[derive(Clone, Default)]
pub struct Options {
    /// Gives events their time.
    pub clock: Clock,
    /// For tests: shown each record as it is appended; `Some` ends the log as a crash would.
    pub crash_point: Option<CrashPoint>,
}

/// For tests: a way for commits to fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Nothing of a commit is written, as on a full disk.
    Write,
    /// All of a commit is written, but syncing it fails.
    Sync,
    /// Putting a compacted store in place fails before this step, counted from 0.
    Swap(u8),
}
