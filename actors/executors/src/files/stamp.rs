//! The metadata that shows whether a file has changed, without reading it.

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};
use silica_events::{FileContent, Hash, KeptIn, PathState};

use super::nofollow::Kind;

pub(super) const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The metadata of a path. Times are nanoseconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub inode: u64,
    pub bytes: u64,
    pub modified: i64,
    /// When the inode last changed. No program can set this time.
    pub changed: i64,
    /// The type and the permission bits.
    pub mode: u32,
}

#[allow(clippy::unnecessary_cast, reason = "the widths of these fields differ between systems")]
impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(nanos);
        Self {
            inode: stat.st_ino as u64,
            bytes: stat.st_size as u64,
            modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            mode: stat.st_mode as u32,
        }
    }

    pub fn kind(&self) -> Kind {
        FileType::from_raw_mode(self.mode as _).into()
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    /// A hash that changes when the file is written or replaced, but not when it is renamed.
    pub fn version(&self) -> Hash {
        Hash::of(format!("{} {} {}", self.inode, self.bytes, self.modified).as_bytes())
    }

    /// The state of this file, given its content's hash.
    pub fn file(&self, hash: Hash, kept: KeptIn) -> PathState {
        PathState::File(FileContent { hash, mode: Some(self.permissions()), inode: Some(self.inode), kept })
    }
}

/// The time as file systems record it. The engine's clock may differ.
pub(super) fn now() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}
