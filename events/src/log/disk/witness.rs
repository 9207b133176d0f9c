//! A note of how far the log is known to be durable, kept outside the store.
//!
//! A write that a crash tore and a byte that rotted look alike. The witness tells them apart: it is
//! written only after a sync, so anything wrong before the point that it names is damage.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{files, store::Offset};
use crate::{Hash, LogError, Seq};

/// The end of a commit that was synced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Witness {
    pub seq: Seq,
    pub hash: Hash,
    pub offset: Offset,
}

/// Of a fixed size, so that it is overwritten in place, within one sector, even on a full disk.
#[derive(Serialize, Deserialize)]
struct Stored {
    seq: [u8; 8],
    hash: Hash,
    offset: [u8; 8],
}

pub struct WitnessFile {
    path: PathBuf,
    file: File,
}

impl WitnessFile {
    pub fn open(path: &Path) -> Result<Self, LogError> {
        let file = File::options().create(true).write(true).truncate(false).open(path);
        Ok(Self { path: path.to_owned(), file: file.map_err(|error| LogError::io(path, error))? })
    }

    pub fn read(&self) -> Result<Option<Witness>, LogError> {
        Ok(files::read_sealed(&self.path)?.map(|Stored { seq, hash, offset }| Witness {
            seq: Seq(u64::from_be_bytes(seq)),
            hash,
            offset: Offset(u64::from_be_bytes(offset)),
        }))
    }

    /// Not synced: a witness that lags behind is still true.
    pub fn write(&self, Witness { seq, hash, offset }: Witness) -> Result<(), LogError> {
        let bytes = files::seal(&Stored { seq: seq.0.to_be_bytes(), hash, offset: offset.0.to_be_bytes() })?;
        self.file.write_all_at(&bytes, 0).map_err(|error| LogError::io(&self.path, error))
    }

    pub fn sync(&self) -> Result<(), LogError> {
        self.file.sync_data().map_err(|error| LogError::io(&self.path, error))
    }
}
