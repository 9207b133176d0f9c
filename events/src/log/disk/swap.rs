//! Putting a rewritten store in the old one's place, so that a crash leaves one of them whole.
//!
//! The rename of `compacting/` to `compacted/` decides it. Before that the old store is the log; after
//! it, whoever next opens the store finishes the swap, each step of which can be done twice.

use std::path::PathBuf;

use super::{Disk, files, store::Offset, witness::WitnessFile};
use crate::{LogError, Owner, Seq, log::Fault};

impl Disk {
    /// Where the new store is written, as a log of its own without large bodies.
    pub fn compacting(&self) -> PathBuf {
        self.folder.join("compacting")
    }

    /// The last event that is committed.
    pub fn committed(&self) -> Result<Seq, LogError> {
        self.committed.lock().ok_or(LogError::Closed)
    }

    /// Holds commits back, has `complete` bring the new store up to the last of them and close it, and
    /// swaps the stores. Then it removes the large bodies of `erased`.
    pub fn swap(
        &self,
        erased: &[Owner],
        complete: impl FnOnce(Seq) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let committed = self.committed.lock();
        complete(committed.ok_or(LogError::Closed)?)?;
        // With the store closed, so that nothing can go into the old one once it is given up.
        let swapped = self.store.reopen(|| {
            self.fail_if(Fault::Swap(0))?;
            files::rename(&self.compacting(), &self.folder.join("compacted"))?;
            self.settle()
        });
        if swapped.is_err() {
            // If this fails too, so does the next commit, and the writer keeps trying.
            let _ = self.store.reopen(|| self.settle());
        }
        swapped?;
        erased.iter().try_for_each(|owner| self.bodies.remove(*owner))
    }

    /// Removes what a compaction that failed has written. A closed log leaves that to the next.
    pub fn abandon_compaction(&self) -> Result<(), LogError> {
        let committed = self.committed.lock();
        committed.map_or(Ok(()), |_| files::remove_folder(&self.compacting()))
    }

    /// How much room the log takes.
    pub fn bytes(&self) -> u64 {
        files::bytes_in(&self.folder)
    }

    /// Finishes a swap that was decided, and returns up to where the store must be whole.
    pub(super) fn settle(&self) -> Result<Option<Offset>, LogError> {
        let new = self.folder.join("compacted");
        if new.join("store").exists() {
            self.fail_if(Fault::Swap(1))?;
            files::sync_folder(&self.folder)?;
            let witness = WitnessFile::open(&new.join("witness"))?.read()?;
            let witness = witness.ok_or_else(|| LogError::io(&new, "its witness is missing"))?;
            self.witness.write(witness).and_then(|()| self.witness.sync())?;
            self.fail_if(Fault::Swap(2))?;
            if new.join("checkpoint").exists() {
                files::rename(&new.join("checkpoint"), &self.folder.join("checkpoint"))?;
            }
            files::remove_folder(&self.folder.join("store"))?;
            self.fail_if(Fault::Swap(3))?;
            files::rename(&new.join("store"), &self.folder.join("store"))?;
        }
        if new.exists() {
            self.fail_if(Fault::Swap(4))?;
            files::remove_folder(&new)?;
        }
        Ok(self.witness.read()?.map(|seen| seen.offset))
    }
}
