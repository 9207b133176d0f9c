//! Waiting: for events to be durable, and for work to close.

use tokio::sync::watch;

use super::{Log, LogError, state::State};
use crate::Seq;

/// Whether the log takes events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    /// It does.
    Writing,
    /// The disk refused a commit, for this reason. The log keeps the events and tries again.
    Stalled(String),
    /// It has ended and released its folder.
    Closed,
}

impl Health {
    pub(super) fn check(&self) -> Result<(), LogError> {
        match self {
            Self::Writing => Ok(()),
            Self::Stalled(reason) => Err(LogError::Stalled(reason.clone())),
            Self::Closed => Err(LogError::Closed),
        }
    }
}

/// How far the disk has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    /// The last event that is on disk.
    pub durable: Seq,
    /// Whether more will follow.
    pub health: Health,
}

/// Tells whether a failure may be the disk's doing, even once the disk takes events again.
#[derive(Debug, Clone)]
pub struct StallWatch {
    log: Log,
    stalls_ended: u64,
}

impl StallWatch {
    /// Whether the log has refused events at any time since the watch began.
    pub fn saw_one(&self) -> bool {
        let state = self.log.shared().state.lock();
        state.stalls_ended != self.stalls_ended || state.health() != Health::Writing
    }
}

impl Log {
    /// Begins to watch for a stall.
    pub fn watch_for_stall(&self) -> StallWatch {
        StallWatch { log: self.clone(), stalls_ended: self.shared().state.lock().stalls_ended }
    }

    /// Waits until all that was appended before the call is on disk. Fails at once while stalled.
    pub async fn sync(&self) -> Result<(), LogError> {
        self.sync_unless(|health| *health != Health::Writing).await
    }

    /// The same, but waits through a stall. Fails only when closed.
    pub async fn sync_patiently(&self) -> Result<(), LogError> {
        self.sync_unless(|health| *health == Health::Closed).await
    }

    /// Like [`sync`](Self::sync), for a thread that may block.
    pub fn sync_blocking(&self) -> Result<(), LogError> {
        let mut state = self.shared().state.lock();
        let head = self.want_head(&mut state);
        loop {
            state.check_writing()?;
            if state.durable >= head {
                return Ok(());
            }
            self.shared().writer_moved.wait(&mut state);
        }
    }

    /// Follows the disk. It changes with each commit and each change of health.
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.shared().progress.subscribe()
    }

    /// Returns once this work is not open (closed in memory; not necessarily durable). Wakes only this
    /// work's waiters. Fails when the log closes.
    pub async fn work_closed(&self, id: Seq) -> Result<(), LogError> {
        loop {
            let mut dropped = {
                let mut state = self.shared().state.lock();
                if !state.tables.is_open(id) {
                    return Ok(());
                }
                if state.is_ending() {
                    return Err(LogError::Closed);
                }
                state.work_waiters.entry(id).or_default().subscribe()
            };
            // Nothing is ever sent: the sender is dropped when the work or the log closes.
            let _ = dropped.changed().await;
        }
    }

    async fn sync_unless(&self, gives_up: fn(&Health) -> bool) -> Result<(), LogError> {
        let head = {
            let mut state = self.shared().state.lock();
            let health = state.health();
            if gives_up(&health) {
                return health.check();
            }
            self.want_head(&mut state)
        };
        let mut progress = self.progress();
        loop {
            let Progress { durable, health } = progress.borrow_and_update().clone();
            if durable >= head {
                return Ok(());
            }
            // News of a stall may be stale: its end is published just after appends are taken again.
            let is_stale = || health != Health::Closed && self.shared().state.lock().health() != health;
            if gives_up(&health) && !is_stale() {
                return health.check();
            }
            progress.changed().await.map_err(|_| LogError::Closed)?;
        }
    }

    /// Asks the writer not to linger.
    fn want_head(&self, state: &mut State) -> Seq {
        if state.wanted < state.tables.head {
            state.wanted = state.tables.head;
            self.shared().wake_writer.notify_one();
        }
        state.wanted
    }
}
