//! Stores the newest packs in sled, keyed by the position of their last event, and older ones in the archive.
//! No other module uses sled.

mod archive;
mod preflight;
mod segments;

use std::{
    fs::{self, File},
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use parking_lot::RwLock;
use rustix::process::{Resource, getrlimit};

use self::{archive::Archive, segments::Segments};
use super::files;
use crate::{LogError, Seq, log::pack::Packed};

/// sled moves a page of more than a quarter of a segment to `blobs/`, which it never syncs. A page
/// holds up to 17 values, so the two limits go together. Larger segments would slow every start,
/// when sled fills the rest of the last one with zeros.
const SEGMENT_BYTES: u64 = 2 << 20;
const MAX_VALUE_BYTES: usize = 28 << 10;
const _: () = assert!(18 * MAX_VALUE_BYTES < SEGMENT_BYTES as usize / 4);

/// Once sled has written this much, its packs move to the archive and it starts empty. This bounds its memory,
/// and what it reads when it opens.
const ARCHIVE_BYTES: u64 = 32 << 20;

const CACHE_BYTES: u64 = 4 << 20;
/// sled trims each of its 256 cache shards only on every 64th access, so pages that are used once or twice
/// would fill memory. To force trimming, a pack gets one extra lookup for this many of its bytes.
const BYTES_PER_EXTRA_LOOKUP: usize = 512;
/// Reading one pack loads its whole page, which is about this large even if its packs are small.
const MIN_READ_BYTES: usize = 12 << 10;

/// sled's threads can hold its lock for a moment after the last handle is dropped.
const LOCK_TRIES: u32 = 1000;
const LOCK_PAUSE: Duration = Duration::from_millis(2);

/// A position in sled's own log, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset(pub u64);

impl Offset {
    /// The start of the segment that holds this position.
    fn segment(self) -> Self {
        Self(self.0 - self.0 % SEGMENT_BYTES)
    }
}

pub struct Store {
    folder: PathBuf,
    /// The open store, or the reason why it isn't open.
    open: RwLock<Result<Open, LogError>>,
    /// The offset from which archiving is due.
    archive_at: AtomicU64,
}

struct Open {
    db: sled::Db,
    /// sled's data file. sled's `flush` doesn't flush the drive's cache, so the file is synced directly.
    file: File,
    archive: Archive,
}

impl Open {
    /// Writes sled's buffers to the kernel, and returns the offset of their end.
    fn flush(&self) -> sled::Result<Offset> {
        self.db.flush()?;
        Ok(written(&self.db))
    }

    fn trim_cache(&self, key: &[u8], bytes: usize) -> sled::Result<()> {
        (0..bytes / BYTES_PER_EXTRA_LOOKUP).try_for_each(|_| self.db.contains_key(key).map(drop))
    }
}

/// The end of the data that sled has written to the kernel.
fn written(db: &sled::Db) -> Offset {
    Offset(u64::try_from(db.context.pagecache.log.stable_offset() + 1).unwrap_or(0))
}

impl Store {
    pub fn closed(folder: PathBuf) -> Self {
        Self { folder, open: RwLock::new(Err(LogError::Closed)), archive_at: AtomicU64::new(archive_bytes()) }
    }

    /// Closes the store and opens it again, if it is intact up to the offset that `prepare` returns.
    /// `prepare` runs while the store is closed and readers wait. A failed write breaks sled until it reopens.
    pub fn reopen(&self, prepare: impl FnOnce() -> Result<Option<Offset>, LogError>) -> Result<(), LogError> {
        let mut open = self.open.write();
        release(&mut open);
        // `prepare` may replace the folder, so sled's threads must have stopped writing to it.
        self.await_lock();
        *open = prepare().and_then(|synced| self.start(synced));
        open.as_ref().map(drop).map_err(LogError::clone)
    }

    /// Whether sled has written enough that its packs should be archived.
    pub fn is_full(&self) -> bool {
        self.open.read().as_ref().is_ok_and(|open| written(&open.db).0 >= self.archive_at.load(Relaxed))
    }

    /// Copies sled's packs to the archive. `last` is the last event in them. After a failure, the store isn't
    /// full until as much again has been written.
    pub fn archive(&self, last: Seq) -> Result<(), LogError> {
        let archived = self.with(last, |open| {
            self.archive_at.store(written(&open.db).0 + archive_bytes(), Relaxed);
            if open.archive.last() == last {
                return Ok(Ok(()));
            }
            let packs = open.db.range(key(open.archive.last().next())..).map(|row| {
                row.and_then(|(key, pack)| open.trim_cache(&key, pack.len()).map(|()| pack))
                    .map_err(io::Error::other)
            });
            Ok(open.archive.add(last, packs))
        });
        archived?.inspect(|()| self.archive_at.store(archive_bytes(), Relaxed))
    }

    /// The last event in the archive.
    pub fn last_archived(&self) -> Result<Seq, LogError> {
        self.with(Seq(1), |open| Ok(open.archive.last()))
    }

    pub fn close(&self) {
        release(&mut self.open.write());
    }

    /// Checks that the disk has space to reopen the store, which writes up to a segment, and to keep writing.
    /// Without that space the old handle is kept, since it may still serve reads.
    pub fn check_free_space(&self) -> Result<(), LogError> {
        let path = self.folder.with_file_name("room");
        // The data is random, because a compressing file system can store any number of zeros.
        let mut noise = vec![0; 2 * SEGMENT_BYTES as usize];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        let written = File::create(&path).and_then(|mut file| file.write_all(&noise));
        written.and(fs::remove_file(&path)).map_err(|error| LogError::io(&self.folder, error))
    }

    fn start(&self, synced: Option<Offset>) -> Result<Open, LogError> {
        let path = self.folder.join("db");
        self.await_lock();
        let archive = Archive::open(&self.folder.with_file_name("archive"))?;
        preflight::check(&self.folder, synced)?;
        let config = sled::Config::new()
            .path(&self.folder)
            .segment_size(SEGMENT_BYTES as usize)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        let db = self.catch_errors(Seq(1), || config.open())?;
        let file = File::options().write(true).open(&path).map_err(|error| LogError::io(&path, error))?;
        if synced.is_none() {
            let conf = self.folder.join("conf");
            File::open(&conf).and_then(|file| file.sync_all()).map_err(|error| LogError::io(&conf, error))?;
        }
        files::sync_folder(&self.folder)?;
        Ok(Open { db, file, archive })
    }

    /// Waits for an earlier handle to release sled's lock. After a timeout, opening reports the error.
    fn await_lock(&self) {
        let Ok(file) = File::open(self.folder.join("db")) else { return };
        for _ in 0..LOCK_TRIES {
            if !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                // Closing the file is not enough if a child process is being spawned.
                let _ = file.unlock();
                return;
            }
            thread::sleep(LOCK_PAUSE);
        }
    }

    /// The first pack that ends at or after `seq`.
    pub fn pack_from(&self, seq: Seq) -> Result<Option<Vec<u8>>, LogError> {
        self.with(seq, |open| {
            if seq <= open.archive.last() {
                return Ok(open.archive.pack(seq));
            }
            let Some((key, pack)) = open.db.range(key(seq)..).next().transpose()? else {
                return Ok(Ok(None));
            };
            open.trim_cache(&key, pack.len().max(MIN_READ_BYTES))?;
            Ok(Ok(Some(pack.to_vec())))
        })?
    }

    /// Inserts packs in order. After a crash, only a prefix of them may be stored.
    pub fn insert(&self, packs: Vec<Packed>) -> Result<(), LogError> {
        for (last, pack) in packs {
            if pack.len() > MAX_VALUE_BYTES {
                return Err(LogError::TooLarge { bytes: pack.len(), limit: MAX_VALUE_BYTES });
            }
            self.with(last, |open| {
                open.db.insert(key(last), &pack[..])?;
                open.trim_cache(&key(last), pack.len())
            })?;
        }
        Ok(())
    }

    /// Removes the packs after `seq`, last first, so that a crash leaves no gap.
    pub fn remove_after(&self, seq: Seq) -> Result<(), LogError> {
        self.with(seq.next(), |open| {
            let keys = open.db.range(key(seq.next())..).keys().collect::<sled::Result<Vec<_>>>()?;
            keys.iter().rev().try_for_each(|key| open.db.remove(key).map(drop))
        })
    }

    /// Makes all changes up to the event `last` durable, and returns the offset of their end.
    pub fn sync(&self, last: Seq) -> Result<Offset, LogError> {
        self.with(last, |open| {
            let end = open.flush()?;
            open.file.sync_data()?;
            Ok(end)
        })
    }

    /// Checks every checksum in the file itself, since reads may be served from sled's memory.
    pub fn check_file(&self) -> Result<(), LogError> {
        let path = self.folder.join("db");
        for slot in 0.. {
            // The write lock keeps sled from reusing the segment, and the file from being replaced.
            let open = self.open.write();
            let open = open.as_ref().map_err(LogError::clone)?;
            let mut segments = Segments::open(&path).map_err(|error| LogError::io(&path, error))?;
            if slot >= segments.slots()? {
                break;
            }
            segments.check(slot, self.catch_errors(Seq(1), || open.flush())?)?;
        }
        Ok(())
    }

    fn with<T>(&self, at: Seq, action: impl FnOnce(&Open) -> sled::Result<T>) -> Result<T, LogError> {
        let open = self.open.read();
        let open = open.as_ref().map_err(LogError::clone)?;
        self.catch_errors(at, || action(open))
    }

    /// Converts sled's errors to `LogError`, including the panics that some damaged pages cause.
    fn catch_errors<T>(&self, at: Seq, action: impl FnOnce() -> sled::Result<T>) -> Result<T, LogError> {
        let damaged = |what: &str| LogError::damaged(at, format!("{}: {what}", self.folder.display()));
        match catch_unwind(AssertUnwindSafe(action)) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(sled::Error::Io(error))) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(LogError::io(&self.folder, error))
            }
            Ok(Err(error)) => Err(damaged(&error.to_string())),
            Err(_) => Err(damaged("the store can't make sense of its file")),
        }
    }
}

/// How much sled writes before its packs are archived. It keeps the files below the process's limit on their size.
fn archive_bytes() -> u64 {
    getrlimit(Resource::Fsize)
        .current
        .map_or(ARCHIVE_BYTES, |most| (most / 2).clamp(SEGMENT_BYTES, ARCHIVE_BYTES))
}

/// Drops sled's handle, which panics if its last sync fails. Nothing depends on that sync.
fn release(open: &mut Result<Open, LogError>) {
    let old = std::mem::replace(open, Err(LogError::Closed));
    let _ = catch_unwind(AssertUnwindSafe(|| drop(old)));
}

fn key(seq: Seq) -> [u8; 8] {
    seq.0.to_be_bytes()
}
