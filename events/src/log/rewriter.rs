//! Writes events that already have their places in a chain into an empty folder.

use std::path::Path;

use super::{
    LogError,
    batch::Staged,
    disk::Disk,
    pack::Packer,
    state::weight,
    tables::{Rows, Tables},
};
use crate::{Hash, Seq};

/// A commit ends with the first batch that takes it past this weight.
const COMMIT_BYTES: usize = 8 << 20;

pub(super) struct Rewriter {
    disk: Disk,
    packer: Packer,
    tables: Tables,
    pending: Vec<Staged>,
    pending_bytes: usize,
}

impl Rewriter {
    pub fn create(folder: &Path) -> Result<Self, LogError> {
        let (disk, found) = Disk::open(folder)?;
        if found.tables.head > Seq::START {
            return Err(LogError::io(folder, "there is a log here already"));
        }
        Ok(Self { disk, packer: Packer::new()?, tables: found.tables, pending: Vec::new(), pending_bytes: 0 })
    }

    /// The last event that it was given, and that envelope's hash.
    pub fn head(&self) -> (Seq, Hash) {
        (self.tables.head, self.tables.head_hash)
    }

    /// Takes the next event, if it continues the chain.
    pub fn add(&mut self, event: Staged) -> Result<(), LogError> {
        self.tables.expect(&event.record.envelope)?;
        self.tables.apply(&event.record.envelope, event.hash, &event.changes, &mut Rows::default());
        self.pending_bytes += weight(&event.record);
        let is_due = event.ends_batch && self.pending_bytes >= COMMIT_BYTES;
        self.pending.push(event);
        if is_due { self.commit() } else { Ok(()) }
    }

    /// Reads back what was written after `after`, which must make the same chain.
    pub fn read_back(&mut self, after: Seq, progress: &mut dyn FnMut(Seq)) -> Result<(), LogError> {
        self.commit()?;
        let mut last = None;
        self.disk.walk(after, self.tables.head, |_, stored| {
            let seq = stored.envelope.seq;
            let follows = last.replace(stored.hash).is_none_or(|last| last == stored.envelope.chain);
            if !follows || (seq == self.tables.head && stored.hash != self.tables.head_hash) {
                return Err(LogError::damaged(seq, "its copy is not what was written"));
            }
            progress(seq);
            Ok(())
        })
    }

    /// Checks the new store's file as it is on the disk.
    pub fn check_file(&self) -> Result<(), LogError> {
        self.disk.check_file()
    }

    /// Makes all of it durable, and releases the folder.
    pub fn finish(mut self) -> Result<(), LogError> {
        self.commit()?;
        self.disk.write_checkpoint(&self.tables)?;
        self.disk.sync_witness(self.tables.head)
    }

    fn commit(&mut self) -> Result<(), LogError> {
        self.pending_bytes = 0;
        self.disk.commit(&std::mem::take(&mut self.pending), &mut self.packer)
    }
}

impl Drop for Rewriter {
    fn drop(&mut self) {
        self.disk.close();
    }
}
