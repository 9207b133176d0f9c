//! Rewrites the store without the bodies that were erased, while appends go on.

use std::sync::Arc;

use super::{
    Log, LogError,
    batch::Staged,
    disk::Disk,
    pack::{Pack, Place, Stored},
    rewriter::Rewriter,
};
use crate::{Owner, Record, Seq};

/// Commits are held back for the last events only: about this many, or those of this many rounds.
const LAST_EVENTS: u64 = 1024;
const MOST_ROUNDS: usize = 4;

/// What a compaction did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compacted {
    /// How many events were written anew.
    pub events: u64,
    /// How many erased bodies were removed.
    pub removed: u64,
    /// The size of the log's folder before.
    pub bytes_before: u64,
    /// And after.
    pub bytes_after: u64,
}

impl Log {
    /// Writes a new store with the same events and hashes, but without erased bodies, reads it back,
    /// and puts it in the old one's place. It blocks, and needs room for both.
    ///
    /// `progress` is told each event twice: when it is written, and when it is read back.
    pub fn compact(&self, progress: &mut dyn FnMut(Seq)) -> Result<Compacted, LogError> {
        let _alone = self.shared().whole.write();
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
            removed += u64::from(is_erased && !matches!(stored.place, Place::Dropped));
            progress(stored.envelope.seq);
            new.add(stage(disk, pack, stored, is_erased)?)
        })?;
        new.read_back(after, progress)
    };
    copy(&mut new, through)?;
    new.check_file()?;
    for _ in 0..MOST_ROUNDS {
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

fn stage(disk: &Disk, pack: &Pack, stored: &Stored, is_erased: bool) -> Result<Staged, LogError> {
    let is_elsewhere = is_erased || matches!(stored.place, Place::File);
    Ok(Staged {
        record: Arc::new(Record { envelope: stored.envelope.clone(), event: None }),
        hash: stored.hash,
        body: if is_elsewhere { None } else { Some(disk.body(pack, stored)?.into_owned()) },
        is_dropped: is_erased,
        changes: stored.changes.clone(),
        ends_batch: stored.ends_batch,
    })
}
