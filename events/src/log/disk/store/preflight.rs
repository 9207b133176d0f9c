//! Readies sled's folder to be opened, or refuses it.

use std::{fs, io, path::Path};

use super::{Offset, segments::Segments};
use crate::{LogError, Seq, log::disk::files};

/// Fails, with nothing overwritten, if opening would lose any of what was `synced`.
pub fn check(folder: &Path, synced: Option<Offset>) -> Result<(), LogError> {
    let path = folder.join("db");
    if path.metadata().map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |file| file.len() == 0) {
        if synced.is_some() {
            return Err(LogError::damaged(Seq(1), format!("{} is missing or empty", path.display())));
        }
        // A crash during creation can leave half of this file, which sled would then refuse.
        return remove(&folder.join("conf"));
    }
    let from = recovery_start(folder)?;
    // sled syncs its file before it takes a snapshot, so that much is known even without a witness.
    let synced = synced.unwrap_or_default().max(from);
    if synced == Offset::default() {
        return Ok(());
    }
    Segments::open(&path).map_err(|error| LogError::io(&path, error))?.check_recovery(from, synced)
}

/// Where sled's newest snapshot of its page table stands.
///
/// sled takes a half-written or damaged snapshot for the newest and then never opens again, although
/// it can do without. So those are removed.
fn recovery_start(folder: &Path) -> Result<Offset, LogError> {
    let mut newest = Offset::default();
    for entry in fs::read_dir(folder).map_err(|error| LogError::io(folder, error))? {
        let path = entry.map_err(|error| LogError::io(folder, error))?.path();
        let Some(suffix) = path.file_name().and_then(|name| name.to_str()?.strip_prefix("snap.")) else {
            continue;
        };
        match u64::from_str_radix(suffix, 16) {
            Ok(offset) if files::read(&path)?.is_some_and(|bytes| is_sound(&bytes)) => {
                newest = newest.max(Offset(offset));
            }
            _ => remove(&path)?,
        }
    }
    Ok(newest)
}

/// A snapshot ends in its length, of eight bytes, and its checksum.
fn is_sound(snapshot: &[u8]) -> bool {
    snapshot.split_last_chunk::<12>().is_some_and(|(content, &[.., a, b, c, d])| {
        !content.is_empty() && crc32fast::hash(content) == u32::from_le_bytes([a, b, c, d])
    })
}

fn remove(path: &Path) -> Result<(), LogError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(LogError::io(path, error)),
        _ => Ok(()),
    }
}
