//! Recovers the log's state from the checkpoint and the commits after it.

use super::{Disk, files, witness::Witness};
use crate::{
    Hash, LogError, Seq,
    log::tables::{Tables, WorkDelta},
};

/// The log's state after the last complete commit.
pub struct Recovered {
    pub tables: Tables,
    /// The size of the events that were read after the checkpoint.
    pub tail_bytes: usize,
}

impl Disk {
    pub(super) fn recover(&self, witness: Option<Witness>) -> Result<Recovered, LogError> {
        let recovered = self.replay(self.read_checkpoint()?)?;
        let Tables { head, head_hash, .. } = recovered.tables;
        if let Some(Witness { seq, hash, .. }) = witness {
            if head < seq {
                let reason = format!("the store ends here, but events up to {seq} were on disk");
                return Err(LogError::damaged(head.next(), reason));
            }
            if !self.ends_commit(seq, hash)? {
                return Err(LogError::damaged(seq, "it is not the event that was written here"));
            }
        }
        // The checkpoint may be later than a file that is missing from the end of the archive.
        let unarchived = self.store.last_archived()?.next();
        if unarchived <= head {
            self.pack(unarchived)?;
        }
        self.store.remove_after(head)?;
        // A killed process may have written its last commit without syncing it, so sync it before use.
        if head > Seq::START {
            self.sync(head, head_hash)?;
        }
        Ok(recovered)
    }

    fn read_checkpoint(&self) -> Result<Tables, LogError> {
        match files::read_with_hash::<Tables>(&self.folder.join("checkpoint"))? {
            Some(tables) if self.ends_commit(tables.head, tables.head_hash)? => Ok(tables),
            _ => Ok(Tables::default()),
        }
    }

    fn ends_commit(&self, seq: Seq, hash: Hash) -> Result<bool, LogError> {
        let header = self.pack_from(seq)?.map(|pack| pack.header);
        Ok(header.is_some_and(|header| header.ends_commit && (header.last, header.last_hash) == (seq, hash)))
    }

    /// Applies every complete commit after `tables`. The packs of a torn commit are skipped.
    fn replay(&self, mut tables: Tables) -> Result<Recovered, LogError> {
        let (mut commit, mut next, mut tail_bytes) = (Vec::new(), tables.head.next(), 0);
        while let Some(pack) = self.pack_from(next)? {
            let header = pack.header;
            if header.first != next {
                return Err(LogError::damaged(next, "it is missing from the store"));
            }
            next = header.last.next();
            tail_bytes += pack.memory_size();
            commit.extend(pack.events);
            if header.ends_commit {
                for event in commit.drain(..) {
                    tables.check_next(&event.envelope)?;
                    tables.apply(&event.envelope, event.hash, &event.changes, &mut WorkDelta::default());
                }
            }
        }
        Ok(Recovered { tables, tail_bytes })
    }
}
