//! Replaces the store with a compacted or an empty one, so that a crash always leaves the log intact.
//!
//! Renaming `compacting/` to `compacted/` is the commit point. Before it, the old store is the log. After it,
//! the next open finishes the swap, whose steps are all idempotent.

use std::{collections::HashSet, path::PathBuf};

use super::{
    Disk, FORMAT, files,
    store::Offset,
    witness::{Witness, WitnessFile},
};
use crate::{
    Envelope, Hash, LogError, Owner, Seq,
    log::{Fault, pack::BodyFile},
};

impl Disk {
    /// The folder that the new store is written to, as a separate log without large bodies.
    pub fn compacting(&self) -> PathBuf {
        self.folder.join("compacting")
    }

    /// The last committed event.
    pub fn committed(&self) -> Result<Seq, LogError> {
        self.committed.lock().ok_or(LogError::Closed)
    }

    /// Blocks commits, calls `complete` to copy the last events to the new store and close it, and swaps the
    /// stores. Then removes the large bodies of the `erased` owners.
    pub fn swap(
        &self,
        erased: &[Owner],
        complete: impl FnOnce(Seq) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let committed = self.committed.lock();
        complete(committed.ok_or(LogError::Closed)?)?;
        // The store is closed during the rename, so that nothing is written to the old one afterwards.
        let swapped = self.store.reopen(|| {
            self.fail_if(Fault::Swap(0))?;
            files::rename(&self.compacting(), &self.folder.join("compacted"))?;
            self.finish_swap()
        });
        if swapped.is_err() {
            // If this fails too, so does the next commit, and the writer keeps trying.
            let _ = self.store.reopen(|| self.finish_swap());
        }
        swapped?;
        erased.iter().try_for_each(|owner| self.bodies.remove(*owner))
    }

    /// Moves sled's packs to the archive, and starts sled empty. They end with the event `last`, which has this
    /// hash. If they can't be copied, the log goes on as it is.
    pub(super) fn archive(&self, last: Seq, hash: Hash) -> Result<(), LogError> {
        let copied = files::replace(&self.folder.join("format"), format!("{FORMAT}\n").as_bytes())
            .and_then(|()| self.store.archive(last));
        if let Err(error) = copied {
            tracing::warn!(%error, "older events were not archived; that will be tried again");
            return Ok(());
        }
        self.store.reopen(|| {
            self.fail_if(Fault::Archive(0))?;
            // From here on nothing in sled is needed, so it may be missing or half made.
            self.witness.write(Witness { seq: last, hash, offset: Offset::default() })?;
            self.witness.sync()?;
            self.fail_if(Fault::Archive(1))?;
            files::rename(&self.folder.join("store"), &self.folder.join("discarded"))?;
            self.finish_swap()
        })
    }

    /// Stores the large body of an event that is being redacted. The old store doesn't refer to it.
    pub fn write_body(&self, envelope: &Envelope, file: BodyFile, content: &[u8]) -> Result<(), LogError> {
        let committed = self.committed.lock();
        committed.ok_or(LogError::Closed)?;
        self.bodies.write(envelope, file, content)
    }

    /// Removes all large bodies but these. Nothing may be appended meanwhile.
    pub fn retain_bodies(&self, used: &HashSet<(Owner, Hash)>) -> Result<(), LogError> {
        let committed = self.committed.lock();
        committed.ok_or(LogError::Closed)?;
        self.bodies.retain(used)
    }

    /// Removes the files of a failed compaction. If the log is closed, the next open removes them.
    pub fn abandon_compaction(&self) -> Result<(), LogError> {
        let committed = self.committed.lock();
        committed.map_or(Ok(()), |_| files::remove_folder(&self.compacting()))
    }

    /// The size of the log on disk.
    pub fn bytes(&self) -> u64 {
        files::bytes_in(&self.folder)
    }

    /// Finishes a swap that passed its commit point, and returns how far the store must be intact.
    pub(super) fn finish_swap(&self) -> Result<Option<Offset>, LogError> {
        files::remove_folder(&self.folder.join("discarded"))?;
        let new = self.folder.join("compacted");
        if new.join("store").exists() {
            self.fail_if(Fault::Swap(1))?;
            files::sync_folder(&self.folder)?;
            let witness = WitnessFile::open(&new.join("witness"))?.read()?;
            let witness = witness.ok_or_else(|| LogError::io(&new, "its witness is missing"))?;
            self.witness.write(witness).and_then(|()| self.witness.sync())?;
            self.fail_if(Fault::Swap(2))?;
            for name in ["checkpoint", "causes", "format"].into_iter().filter(|name| new.join(name).exists())
            {
                files::rename(&new.join(name), &self.folder.join(name))?;
            }
            if new.join("archive").exists() {
                files::remove_folder(&self.folder.join("archive"))?;
                files::rename(&new.join("archive"), &self.folder.join("archive"))?;
            }
            files::remove_folder(&self.folder.join("store"))?;
            self.fail_if(Fault::Swap(3))?;
            files::rename(&new.join("store"), &self.folder.join("store"))?;
        }
        if new.exists() {
            self.fail_if(Fault::Swap(4))?;
            files::remove_folder(&new)?;
        }
        Ok(self.witness.read()?.map(|seen| seen.offset).filter(|&offset| offset > Offset::default()))
    }
}
