//! The witness is a file outside the store that records how far the log is known to be durable.
//!
//! A torn write and a corrupted byte look alike, and the witness tells them apart. It is written only after a
//! sync, so any error before its position is damage.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{files, store::Offset};
use crate::{Hash, LogError, Seq};

/// How long a written witness may stay unsynced. Syncing it with each commit would double the cost of one.
const SYNC_DELAY: Duration = Duration::from_millis(500);

/// The end of a commit that was synced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Witness {
    pub seq: Seq,
    pub hash: Hash,
    pub offset: Offset,
}

/// This has a fixed size, so that it can be overwritten in place, within one sector, even on a full disk.
#[derive(Serialize, Deserialize)]
struct StoredWitness {
    seq: [u8; 8],
    hash: Hash,
    offset: [u8; 8],
}

pub struct WitnessFile {
    path: PathBuf,
    file: File,
    sync_due: Mutex<Option<Instant>>,
}

impl WitnessFile {
    pub fn open(path: &Path) -> Result<Self, LogError> {
        let file = File::options().create(true).write(true).truncate(false).open(path);
        let file = file.map_err(|error| LogError::io(path, error))?;
        Ok(Self { path: path.to_owned(), file, sync_due: Mutex::default() })
    }

    pub fn read(&self) -> Result<Option<Witness>, LogError> {
        Ok(files::read_with_hash(&self.path)?.map(|StoredWitness { seq, hash, offset }| Witness {
            seq: Seq(u64::from_be_bytes(seq)),
            hash,
            offset: Offset(u64::from_be_bytes(offset)),
        }))
    }

    /// This doesn't sync, because an outdated witness is still correct.
    pub fn write(&self, Witness { seq, hash, offset }: Witness) -> Result<(), LogError> {
        let bytes = files::encode_with_hash(&StoredWitness {
            seq: seq.0.to_be_bytes(),
            hash,
            offset: offset.0.to_be_bytes(),
        })?;
        self.sync_due.lock().get_or_insert_with(|| Instant::now() + SYNC_DELAY);
        self.file.write_all_at(&bytes, 0).map_err(|error| LogError::io(&self.path, error))
    }

    /// When it is to be synced, if it was written since the last time.
    pub fn sync_due(&self) -> Option<Instant> {
        *self.sync_due.lock()
    }

    pub fn sync(&self) -> Result<(), LogError> {
        *self.sync_due.lock() = None;
        self.file.sync_data().map_err(|error| LogError::io(&self.path, error))
    }
}
