//! Events of scheduled backups.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{Hash, Seq};

family! {
    /// The result of a scheduled backup.
    BackupEvent in Backup = 35 {
        1 BackupWritten "backup_written" permanent,
    }
}

impl Family for BackupEvent {}

/// A scheduled backup is on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BackupWritten {
    /// The backup's path.
    pub file: String,
    /// Its last event.
    pub head: Seq,
    /// The hash that covers its log and all its files.
    pub hash: Hash,
}
