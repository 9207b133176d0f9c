//! Keeping the cache of the prompt's fixed start on disk, so that it is read once and not by every process.

use std::{os::unix::fs::MetadataExt, path::Path};

use silica_inference::{Cancelled, Error, Runner, Turn};

use crate::hub;

/// Restores the prefix from `file`, or else reads it and saves it there. A file that can't be read or written
/// only costs time.
pub(crate) fn prepare(
    runner: &mut Runner,
    turns: &[Turn],
    (weights, file): (&Path, Option<&Path>),
    cancelled: Cancelled<'_>,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<(), Error> {
    let weights = weights.metadata()?;
    let source = format!(
        "{} {} {} {}",
        env!("CARGO_PKG_VERSION"),
        weights.len(),
        weights.mtime(),
        weights.mtime_nsec()
    );
    // The hash at the file's start shows that the rest is whole, and of these weights.
    let hash = |bytes: &[u8]| blake3::Hasher::new().update(source.as_bytes()).update(bytes).finalize();
    if let Some(saved) = file.and_then(|file| std::fs::read(file).ok())
        && let Some((stated, bytes)) = saved.split_first_chunk::<{ blake3::OUT_LEN }>()
        && hash(bytes) == *stated
        && runner.restore_prefix(turns, bytes)
    {
        return Ok(());
    }
    let bytes = runner.read_prefix(turns, cancelled, progress)?;
    if let Some(file) = file.filter(|file| hub::make_parent(file).is_ok()) {
        let whole = [hash(&bytes).as_bytes().as_slice(), bytes.as_slice()].concat();
        let _ = std::fs::write(file, whole).or_else(|_| std::fs::remove_file(file));
    }
    Ok(())
}
