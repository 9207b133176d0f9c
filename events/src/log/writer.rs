//! The writer thread. It commits all pending events as a group, and retries while the disk is full.

use std::{mem, sync::Arc, time::Duration};

use super::{
    Health, LogError, Progress, Shared,
    batch::StagedEvent,
    pack::Packer,
    state::{Pending, Phase, State},
    tables::Tables,
};

/// The longest that a commit is delayed when nobody is waiting for it.
const COMMIT_DELAY: Duration = Duration::from_millis(20);
/// With this many bytes pending, the writer commits at once, and appends block until it has taken them.
pub(super) const MAX_PENDING_BYTES: usize = 8 << 20;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);
/// A checkpoint is due when opening would have to read this much after the last one.
const CHECKPOINT_TAIL_BYTES: usize = 8 << 20;
/// Large tables are saved less often, so that checkpoints stay a small share of all writing.
const TAIL_BYTES_PER_ROW: usize = 256;
/// On closing, reading a shorter tail again is faster than syncing a checkpoint.
const CLOSING_TAIL_BYTES: usize = 256 << 10;

pub(super) struct Writer {
    pub shared: Arc<Shared>,
    pub packer: Packer,
    /// The size of the events since the last checkpoint.
    pub tail_bytes: usize,
}

struct Group {
    events: Vec<StagedEvent>,
    /// The tables after the last of the events, if they are to be saved.
    checkpoint: Option<Tables>,
    is_last: bool,
}

impl Writer {
    /// Runs until the log ends. Fails if events were left unwritten.
    pub fn run(mut self) -> Result<(), LogError> {
        loop {
            let group = self.next_group();
            self.commit(&group.events)?;
            self.shared.disk.sync_witness_if_due();
            if let Some(Err(error)) =
                group.checkpoint.map(|tables| self.shared.disk.write_checkpoint(&tables))
            {
                tracing::warn!(%error, "no checkpoint was saved; the next start will take longer");
            }
            if group.is_last {
                return Ok(());
            }
        }
    }

    fn next_group(&mut self) -> Group {
        let mut state = self.shared.state.lock();
        while !is_urgent(&state) {
            match state.pending.since {
                None => match self.shared.disk.witness_due() {
                    Some(due) if self.shared.wake_writer.wait_until(&mut state, due).timed_out() => break,
                    Some(_) => {}
                    None => self.shared.wake_writer.wait(&mut state),
                },
                Some(since) if since.elapsed() >= COMMIT_DELAY => break,
                Some(since) => _ = self.shared.wake_writer.wait_until(&mut state, since + COMMIT_DELAY),
            }
        }
        let Pending { events, bytes, .. } = mem::take(&mut state.pending);
        self.shared.writer_changed.notify_all();
        self.tail_bytes += bytes;
        let checkpoint = checkpoint_is_due(&state, self.tail_bytes).then(|| state.tables.clone());
        if checkpoint.is_some() {
            self.tail_bytes = 0;
        }
        Group { events, checkpoint, is_last: state.is_ending() }
    }

    /// Retries until the events are durable, or until an attempt fails after the log began to close.
    fn commit(&mut self, events: &[StagedEvent]) -> Result<(), LogError> {
        let Some(last) = events.last() else { return Ok(()) };
        let mut outcome = self.shared.disk.commit(events, &mut self.packer);
        let mut pause = FIRST_RETRY_DELAY;
        while let Err(error) = outcome {
            let ending = self.stall(error, pause);
            pause = MAX_RETRY_DELAY.min(pause * 2);
            let (disk, durable) = (&self.shared.disk, self.shared.state.lock().durable);
            outcome = disk.roll_back(durable).and_then(|()| disk.commit(events, &mut self.packer));
            if ending {
                outcome.clone()?;
            }
        }
        let mut state = self.shared.state.lock();
        let _evicted = state.committed(last.record.seq());
        if matches!(state.phase, Phase::Stalled(_)) {
            tracing::info!("the log can be written again");
            state.phase = Phase::Writing;
            state.stalls_ended += 1;
        }
        let progress = progress(&state);
        drop(state);
        self.publish(progress);
        Ok(())
    }

    /// Reports a failed commit and waits before the retry. Returns whether the log is closing.
    fn stall(&self, error: LogError, pause: Duration) -> bool {
        let reason = match error {
            LogError::Stalled(reason) => reason,
            other => other.to_string(),
        };
        let mut state = self.shared.state.lock();
        if state.phase == Phase::Writing {
            tracing::error!(%reason, "the log can't be written; nothing will be done until it can");
        }
        if !state.is_ending() {
            state.phase = Phase::Stalled(reason);
        }
        let progress = progress(&state);
        parking_lot::MutexGuard::unlocked(&mut state, || self.publish(progress));
        self.shared.wake_writer.wait_while_for(&mut state, |state| !state.is_ending(), pause);
        state.is_ending()
    }

    fn publish(&self, progress: Option<Progress>) {
        if let Some(progress) = progress {
            self.shared.progress.send_if_modified(|old| mem::replace(old, progress) != *old);
        }
        self.shared.writer_changed.notify_all();
    }
}

/// Releases the store and wakes every waiter, even if the writer panicked.
impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.state.lock().end(Phase::Cut);
        self.shared.disk.close();
        self.shared.progress.send_modify(|progress| progress.health = Health::Closed);
        self.shared.state.lock().work_waiters.clear();
        self.shared.writer_changed.notify_all();
    }
}

/// The progress to publish, if any. `Closed` is published only once the store is released.
fn progress(state: &State) -> Option<Progress> {
    let health = match state.phase {
        Phase::Cut => return None,
        Phase::Closing => Health::Writing,
        Phase::Writing | Phase::Stalled(_) => state.health(),
    };
    Some(Progress { durable: state.durable, health })
}

fn is_urgent(state: &State) -> bool {
    state.is_ending() || state.wanted > state.durable || state.pending.bytes >= MAX_PENDING_BYTES
}

fn checkpoint_is_due(state: &State, tail_bytes: usize) -> bool {
    let rows = state.tables.stream_heads.len() + state.tables.work.len();
    match state.phase {
        Phase::Cut => false,
        Phase::Closing => tail_bytes >= CLOSING_TAIL_BYTES,
        Phase::Writing | Phase::Stalled(_) => {
            tail_bytes >= CHECKPOINT_TAIL_BYTES.max(rows * TAIL_BYTES_PER_ROW)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::{Draft, ExposureTracked, Log, Stream};

    #[test]
    fn an_open_log_syncs_its_witness_soon_after_its_last_commit() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::open(folder.path(), Default::default()).unwrap();
        let is_unsynced = || log.shared().disk.witness_due().is_some();
        assert!((0..100).any(|_| {
            log.append_one(Draft::new(Stream::Policy, ExposureTracked {})).unwrap();
            log.sync_blocking().unwrap();
            is_unsynced()
        }));
        assert!((0..2000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            !is_unsynced()
        }));
    }
}
