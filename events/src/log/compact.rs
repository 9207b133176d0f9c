//! Rewrites the store without its erased bodies, while appends continue.

use std::sync::Arc;

use super::{
    Log, LogError,
    batch::StagedEvent,
    disk::Disk,
    pack::{BodyLocation, Pack, StoredEvent},
    rewriter::Rewriter,
};
use crate::{Owner, Record, Seq};

/// Commits are blocked while the last events are copied: at most this many, unless `MAX_ROUNDS` of copying
/// didn't catch up that far.
pub(super) const LAST_EVENTS: u64 = 1024;
pub(super) const MAX_ROUNDS: usize = 4;

/// The result of a compaction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compacted {
    /// The number of events that were rewritten.
    pub events: u64,
    /// The number of erased bodies that were removed.
    pub removed: u64,
    /// The size of the log's folder before the compaction.
    pub bytes_before: u64,
    /// The size of the log's folder after the compaction.
    pub bytes_after: u64,
}

impl Log {
    /// Writes a new store with the same events and hashes but without erased bodies, verifies it, and
    /// replaces the old store. This blocks, and needs disk space for both stores.
    ///
    /// `progress` is called twice for each event: when it is written, and when it is read back.
    pub fn compact(&self, progress: &mut dyn FnMut(Seq)) -> Result<Compacted, LogError> {
        let _guard = self.shared().compaction_lock.write();
        // An erasure must be durable before anything is removed for it.
        let erased = self.erased();
        self.sync_blocking()?;
        let disk = &self.shared().disk;
        let bytes_before = disk.bytes();
        disk.abandon_compaction()?;
        let (events, removed) = rewrite(disk, &erased, progress).inspect_err(|_| {
            let _ = disk.abandon_compaction();
        })?;
        Ok(Compacted { events, removed, bytes_before, bytes_after: disk.bytes() })
    }
}

fn rewrite(disk: &Disk, erased: &[Owner], progress: &mut dyn FnMut(Seq)) -> Result<(u64, u64), LogError> {
    let mut through = disk.committed()?;
    let (mut new, mut removed) = (Rewriter::create(&disk.compacting())?, 0);
    let mut copy = |new: &mut Rewriter, through: Seq| {
        let after = new.head().0;
        disk.walk(after, through, |pack, stored| {
            let is_erased = erased.binary_search(&stored.envelope.owner).is_ok();
            removed += u64::from(is_erased && !matches!(stored.location, BodyLocation::Dropped));
            progress(stored.envelope.seq);
            new.add(stage(disk, pack, stored, is_erased)?)
        })?;
        new.read_back(after, progress)
    };
    copy(&mut new, through)?;
    new.check_file()?;
    for _ in 0..MAX_ROUNDS {
        let committed = disk.committed()?;
        if committed.0 - through.0 <= LAST_EVENTS {
            break;
        }
        through = committed;
        copy(&mut new, through)?;
    }
    disk.swap(erased, |last| {
        through = last;
        copy(&mut new, last)?;
        new.finish()
    })?;
    Ok((through.0, removed))
}

/// An event as it is copied to a new store. A large body stays in its file.
pub(super) fn stage(
    disk: &Disk,
    pack: &Pack,
    stored: &StoredEvent,
    is_erased: bool,
) -> Result<StagedEvent, LogError> {
    let (body, file) = match stored.location {
        _ if is_erased => (None, None),
        BodyLocation::File(file) => (None, Some(file)),
        _ => (Some(disk.body(pack, stored)?.into_owned()), None),
    };
    let record = Record { envelope: stored.envelope.clone(), event: None, is_redacted: stored.is_redacted };
    Ok(StagedEvent {
        record: Arc::new(record),
        hash: stored.hash,
        body,
        file,
        changes: stored.changes.clone(),
        ends_batch: stored.ends_batch,
    })
}
