//! Manages the log's folder, and the order in which its files become durable.
//!
//! ```text
//! format       the version of this layout
//! lock         held by the one process that has the log open
//! store/       sled, which holds the newest packs
//! archive/     the older packs, in files that never change
//! bodies/      large bodies, by owner and hash
//! witness      the last commit that is known to be durable
//! checkpoint   the tables at some commit; a cache
//! causes       the cause of each event; a cache
//! compacting/  a new store that is being written; worthless after a crash
//! compacted/   a new store that is whole, and on its way to take the old one's place
//! discarded/   sled's folder after its packs were archived; worthless
//! ```

mod bodies;
mod causes;
mod files;
mod recovery;
mod store;
mod swap;
mod witness;

use std::{
    borrow::Cow,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::Instant,
};

use parking_lot::Mutex;

use self::{
    bodies::Bodies,
    store::Store,
    witness::{Witness, WitnessFile},
};
use super::{
    Fault, LogError,
    batch::StagedEvent,
    pack::{BodyLocation, Pack, Packer, StoredEvent},
    tables::Tables,
};
use crate::{Event, Hash, Seq};

pub(super) use self::{causes::Causes, recovery::Recovered};

/// This must change whenever the files, the packs or the envelope's hash do.
const FORMAT: &str = "silica log 2";
/// The format of a log with nothing in its archive.
const UNARCHIVED_FORMAT: &str = "silica log 1";

pub(super) struct Disk {
    folder: PathBuf,
    store: Store,
    bodies: Bodies,
    witness: WitnessFile,
    pub fault: Mutex<Option<Fault>>,
    /// The last committed event, or `None` once closed. Every change to the folder holds this lock.
    committed: Mutex<Option<Seq>>,
    /// The rows for the index of causes that don't fill a block yet.
    unindexed: Mutex<Vec<u8>>,
    /// This field is last so that it is dropped after the store.
    lock: Lock,
}

impl Disk {
    /// Opens or creates the folder, and recovers the log's state.
    pub fn open(folder: &Path) -> Result<(Self, Recovered), LogError> {
        files::create_folder(folder)?;
        let lock = Lock::take(&folder.join("lock"))?;
        check_format(folder)?;
        let witness = WitnessFile::open(&folder.join("witness"))?;
        let disk = Self {
            folder: folder.to_owned(),
            store: Store::closed(folder.join("store")),
            bodies: Bodies { folder: folder.join("bodies") },
            witness,
            fault: Mutex::new(None),
            committed: Mutex::new(None),
            unindexed: Mutex::default(),
            lock,
        };
        files::remove_folder(&disk.compacting())?;
        disk.store.reopen(|| disk.finish_swap())?;
        let recovered = disk.recover(disk.witness.read()?)?;
        *disk.committed.lock() = Some(recovered.tables.head);
        files::sync_folder(folder)?;
        Ok((disk, recovered))
    }

    /// Makes `events` durable atomically.
    pub fn commit(&self, events: &[StagedEvent], packer: &mut Packer) -> Result<(), LogError> {
        let Some(last) = events.last() else { return Ok(()) };
        let mut committed = self.committed.lock();
        self.fail_if(Fault::Write)?;
        let is_staged = matches!(*self.fault.lock(), Some(Fault::Archive(_)));
        if is_staged || self.store.is_full() {
            self.archive(Seq(events[0].record.seq().0 - 1), events[0].record.envelope.chain)?;
        }
        for (event, (file, content)) in events.iter().filter_map(|event| Some((event, event.large_body()?))) {
            self.bodies.write(&event.record.envelope, file, content)?;
        }
        self.store.insert(packer.pack(events)?)?;
        self.fail_if(Fault::Sync)?;
        self.sync(last.record.seq(), last.hash)?;
        *committed = Some(last.record.seq());
        self.index_causes(events);
        Ok(())
    }

    /// Rolls the store back to the event `durable` after a failed commit.
    pub fn roll_back(&self, durable: Seq) -> Result<(), LogError> {
        let _guard = self.committed.lock();
        self.fail_if(Fault::Write)?;
        self.store.check_free_space()?;
        self.store.reopen(|| self.finish_swap())?;
        self.store.remove_after(durable)
    }

    fn sync(&self, seq: Seq, hash: Hash) -> Result<(), LogError> {
        let offset = self.store.sync(seq)?;
        // The events are durable even if the witness isn't written, so the commit must not fail.
        if let Err(error) = self.witness.write(Witness { seq, hash, offset }) {
            tracing::warn!(%error, "the log's witness lags behind");
        }
        Ok(())
    }

    fn fail_if(&self, fault: Fault) -> Result<(), LogError> {
        if *self.fault.lock() == Some(fault) {
            return Err(LogError::io(&self.folder, format_args!("a test staged a {fault:?} fault")));
        }
        Ok(())
    }

    /// Saves the tables as of the end of a commit, so that opening needn't read earlier events.
    pub fn write_checkpoint(&self, tables: &Tables) -> Result<(), LogError> {
        let _guard = self.committed.lock();
        files::replace(&self.folder.join("checkpoint"), &files::encode_with_hash(tables)?)
    }

    /// The pack that holds `seq`, which must have been committed.
    pub fn pack(&self, seq: Seq) -> Result<Pack, LogError> {
        let pack = self.pack_from(seq)?.filter(|pack| pack.get(seq).is_some());
        pack.ok_or_else(|| LogError::damaged(seq, "it is missing from the store"))
    }

    /// Visits the committed events after `after`, up to and including `through`.
    pub fn walk<E: From<LogError>>(
        &self,
        mut after: Seq,
        through: Seq,
        mut visit: impl FnMut(&Pack, &StoredEvent) -> Result<(), E>,
    ) -> Result<(), E> {
        while after < through {
            let pack = self.pack(after.next())?;
            let is_wanted =
                |stored: &&StoredEvent| after < stored.envelope.seq && stored.envelope.seq <= through;
            pack.events.iter().filter(is_wanted).try_for_each(|stored| visit(&pack, stored))?;
            after = pack.header.last;
        }
        Ok(())
    }

    fn pack_from(&self, seq: Seq) -> Result<Option<Pack>, LogError> {
        self.store.pack_from(seq)?.map(|bytes| Pack::read(&bytes, seq)).transpose()
    }

    /// Decodes the body of one of a pack's events.
    pub fn event(&self, pack: &Pack, stored: &StoredEvent) -> Result<Event, LogError> {
        stored.decode(&self.body(pack, stored)?)
    }

    /// Reads the encoded body of one of a pack's events.
    pub fn body<'a>(&self, pack: &'a Pack, stored: &StoredEvent) -> Result<Cow<'a, [u8]>, LogError> {
        match &stored.location {
            BodyLocation::Inline(range) => Ok(pack.inline(range).into()),
            BodyLocation::File(file) => {
                let body = self.bodies.read(&stored.envelope, *file)?;
                if file.salt.is_some() && !stored.is_redacted && Hash::of(&body) != stored.envelope.body_hash
                {
                    return Err(LogError::damaged(stored.envelope.seq, "its body doesn't match its hash"));
                }
                Ok(body.into())
            }
            BodyLocation::Dropped => Err(LogError::damaged(
                stored.envelope.seq,
                "its body is gone, but its owner was never erased",
            )),
        }
    }

    /// Verifies the checksums in the store's file.
    pub fn check_file(&self) -> Result<(), LogError> {
        self.store.check_file()
    }

    /// When the witness is to be synced, if it needs that.
    pub fn witness_due(&self) -> Option<Instant> {
        self.witness.sync_due()
    }

    pub fn sync_witness_if_due(&self) {
        if self.witness_due().is_some_and(|due| due <= Instant::now())
            && let Err(error) = self.witness.sync()
        {
            tracing::warn!(%error, "the log's witness lags behind");
        }
    }

    /// Makes the witness durable. Fails if the witness is not at `head`.
    pub fn sync_witness(&self, head: Seq) -> Result<(), LogError> {
        if self.witness.read()?.map(|seen| seen.seq).unwrap_or_default() != head {
            return Err(LogError::io(&self.folder, "the witness could not be written"));
        }
        self.witness.sync()
    }

    /// Closes the store and releases the lock, so that another `Log` can open the folder.
    pub fn close(&self) {
        let mut committed = self.committed.lock();
        *committed = None;
        self.store.close();
        if let Err(error) = self.witness.sync() {
            tracing::warn!(%error, "the log's witness lags behind");
        }
        self.lock.release();
    }
}

struct Lock(File);

impl Lock {
    fn take(path: &Path) -> Result<Self, LogError> {
        let file = File::options().create(true).write(true).truncate(false).open(path);
        let file = file.map_err(|error| LogError::io(path, error))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(LogError::Locked),
            Err(TryLockError::Error(error)) => Err(LogError::io(path, error)),
        }
    }

    /// Closing the file is not enough, because a child process that is being spawned shares it.
    fn release(&self) {
        let _ = self.0.unlock();
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}

fn check_format(folder: &Path) -> Result<(), LogError> {
    let path = folder.join("format");
    let found = match files::read(&path)? {
        Some(bytes) => String::from_utf8_lossy(&bytes).trim().chars().take(40).collect(),
        None if folder.join("store").exists() => format!("unknown, since {} is missing", path.display()),
        None => return files::replace(&path, format!("{UNARCHIVED_FORMAT}\n").as_bytes()),
    };
    match found.as_str() {
        FORMAT | UNARCHIVED_FORMAT => Ok(()),
        _ => Err(LogError::Format { found, supported: FORMAT }),
    }
}
