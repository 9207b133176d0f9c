//! The only module that knows sled. It keeps packs, keyed by the position of their last event.

mod preflight;
mod segments;

use std::{
    fs::{self, File},
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    thread,
    time::Duration,
};

use parking_lot::RwLock;

use self::segments::Segments;
use super::files;
use crate::{LogError, Seq, log::pack::Packed};

/// sled moves a page of more than a quarter of a segment to `blobs/`, which it never syncs. A page
/// holds up to 17 values, so the two limits go together. Larger segments would slow every start,
/// when sled fills the rest of the last one with zeros.
const SEGMENT_BYTES: u64 = 2 << 20;
const MAX_VALUE_BYTES: usize = 28 << 10;
const _: () = assert!(18 * MAX_VALUE_BYTES < SEGMENT_BYTES as usize / 4);

/// sled saves its page table only when it opens, and to do so reads all that it wrote since it last
/// did. Reopening after this much keeps a start quick, however long the process before it ran.
const REFRESH_BYTES: u64 = 128 << 20;

const CACHE_BYTES: u64 = 4 << 20;
/// sled trims each of the 256 parts of its cache only at every 64th use of that part, so pages that are
/// used once or twice would fill memory. A pack is therefore looked up once more for this much of it.
const BYTES_A_NUDGE: usize = 512;
/// Reading one pack brings in all of its page, which weighs about this much even if its packs are small.
const LEAST_READ_BYTES: usize = 12 << 10;

/// sled's threads can hold its lock for a moment after the last handle is gone.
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
    /// Or why it isn't open.
    open: RwLock<Result<Open, LogError>>,
}

struct Open {
    db: sled::Db,
    /// sled's file. Its own `flush` doesn't reach through the drive's cache, so it is synced here.
    file: File,
    opened_at: Offset,
}

impl Open {
    /// Hands all that sled holds to the kernel, and returns where that ends.
    fn flush(&self) -> sled::Result<Offset> {
        self.db.flush()?;
        Ok(written(&self.db))
    }

    fn nudge_cache(&self, key: &[u8], bytes: usize) -> sled::Result<()> {
        (0..bytes / BYTES_A_NUDGE).try_for_each(|_| self.db.contains_key(key).map(drop))
    }
}

/// The end of what sled has handed to the kernel.
fn written(db: &sled::Db) -> Offset {
    Offset(u64::try_from(db.context.pagecache.log.stable_offset() + 1).unwrap_or(0))
}

impl Store {
    pub fn closed(folder: PathBuf) -> Self {
        Self { folder, open: RwLock::new(Err(LogError::Closed)) }
    }

    /// Opens the store, if it is whole up to the offset that `prepare` returns. That runs while the
    /// store is closed and readers wait. After one failed write, sled fails until it is opened again.
    pub fn reopen(&self, prepare: impl FnOnce() -> Result<Option<Offset>, LogError>) -> Result<(), LogError> {
        let mut open = self.open.write();
        release(&mut open);
        // `prepare` may replace the folder, in which sled's threads must then write no more.
        self.await_lock();
        *open = prepare().and_then(|synced| self.start(synced));
        open.as_ref().map(drop).map_err(LogError::clone)
    }

    /// Whether so much was written since opening that it is time to reopen.
    pub fn wants_refresh(&self) -> bool {
        self.open.read().as_ref().is_ok_and(|open| written(&open.db).0 - open.opened_at.0 >= REFRESH_BYTES)
    }

    pub fn close(&self) {
        release(&mut self.open.write());
    }

    /// Tries out whether there is room for opening, which writes up to a segment, and for going on.
    /// Until there is, the old handle is better kept: it may still serve reads.
    pub fn check_room(&self) -> Result<(), LogError> {
        let path = self.folder.with_file_name("room");
        // Noise, since a file system that compresses finds room for any number of zeros.
        let mut noise = vec![0; 2 * SEGMENT_BYTES as usize];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        let written = File::create(&path).and_then(|mut file| file.write_all(&noise));
        written.and(fs::remove_file(&path)).map_err(|error| LogError::io(&self.folder, error))
    }

    fn start(&self, synced: Option<Offset>) -> Result<Open, LogError> {
        let path = self.folder.join("db");
        self.await_lock();
        preflight::check(&self.folder, synced)?;
        let config = sled::Config::new()
            .path(&self.folder)
            .segment_size(SEGMENT_BYTES as usize)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        let db = self.guard(Seq(1), || config.open())?;
        let file = File::options().write(true).open(&path).map_err(|error| LogError::io(&path, error))?;
        if synced.is_none() {
            let conf = self.folder.join("conf");
            File::open(&conf).and_then(|file| file.sync_all()).map_err(|error| LogError::io(&conf, error))?;
        }
        files::sync_folder(&self.folder)?;
        Ok(Open { opened_at: written(&db), db, file })
    }

    /// Waits until an earlier handle has let go. If none does, opening will say so.
    fn await_lock(&self) {
        let Ok(file) = File::open(self.folder.join("db")) else { return };
        for _ in 0..LOCK_TRIES {
            if !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                // Closing the file isn't enough if a child process is being started just now.
                let _ = file.unlock();
                return;
            }
            thread::sleep(LOCK_PAUSE);
        }
    }

    /// The first pack that ends at or after `seq`.
    pub fn pack_from(&self, seq: Seq) -> Result<Option<impl AsRef<[u8]> + use<>>, LogError> {
        self.with(seq, |open| {
            let Some((key, pack)) = open.db.range(key(seq)..).next().transpose()? else { return Ok(None) };
            open.nudge_cache(&key, pack.len().max(LEAST_READ_BYTES))?;
            Ok(Some(pack))
        })
    }

    /// Adds packs, in order. After a crash, some first few of them may be there.
    pub fn insert(&self, packs: Vec<Packed>) -> Result<(), LogError> {
        for (last, pack) in packs {
            if pack.len() > MAX_VALUE_BYTES {
                return Err(LogError::TooLarge { bytes: pack.len(), limit: MAX_VALUE_BYTES });
            }
            self.with(last, |open| {
                open.db.insert(key(last), &pack[..])?;
                open.nudge_cache(&key(last), pack.len())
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

    /// Makes all changes durable, the last of which is of event `last`, and returns where they end.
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
        let mut segments = Segments::open(&path).map_err(|error| LogError::io(&path, error))?;
        for slot in 0..segments.slots()? {
            // Alone, so that sled doesn't reuse the segment while it is read.
            let open = self.open.write();
            let open = open.as_ref().map_err(LogError::clone)?;
            segments.check(slot, self.guard(Seq(1), || open.flush())?)?;
        }
        Ok(())
    }

    fn with<T>(&self, at: Seq, action: impl FnOnce(&Open) -> sled::Result<T>) -> Result<T, LogError> {
        let open = self.open.read();
        let open = open.as_ref().map_err(LogError::clone)?;
        self.guard(at, || action(open))
    }

    /// Turns sled's errors into the log's. On some damaged pages it panics instead.
    fn guard<T>(&self, at: Seq, action: impl FnOnce() -> sled::Result<T>) -> Result<T, LogError> {
        let damaged = |what: &str| LogError::damaged(at, format!("{}: {what}", self.folder.display()));
        match catch_unwind(AssertUnwindSafe(action)) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(sled::Error::Io(error))) if error.kind() != std::io::ErrorKind::UnexpectedEof => {
                Err(LogError::io(&self.folder, error))
            }
            Ok(Err(error)) => Err(damaged(&error.to_string())),
            Err(_) => Err(damaged("the store can't make sense of its file")),
        }
    }
}

/// Drops sled's handle, which panics if its last sync fails. Nothing depends on that sync.
fn release(open: &mut Result<Open, LogError>) {
    let old = std::mem::replace(open, Err(LogError::Closed));
    let _ = catch_unwind(AssertUnwindSafe(|| drop(old)));
}

fn key(seq: Seq) -> [u8; 8] {
    seq.0.to_be_bytes()
}
