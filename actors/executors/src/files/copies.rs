//! Earlier contents of files in the log. A content that is much like the last one kept for its path is stored as
//! the difference.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use silica_core::{Core, Result, tool::Call};
use silica_events::{BytesStored, DifferenceStored, Hash, Seq};
use tokio::runtime::Handle;

pub(super) const MEDIA_TYPE: &str = "application/octet-stream";
/// A smaller file is always stored whole.
const MIN_FILE_BYTES: usize = 2 << 10;
/// A content is stored whole after this many differences, since reading it applies them all.
const MAX_DIFFERENCES: usize = 500;
/// A difference includes this much of what is around it, so that a forgetting finds a text that an edit completed.
const MARGIN_BYTES: usize = 200;
/// The cache of each path's last copy has this many rows. Paths that share one only lose the saving.
const ROWS: u64 = 4096;

/// A content from the log.
pub(super) struct Content {
    pub bytes: Vec<u8>,
    /// How many differences it was built from, and their size.
    differences: (usize, usize),
}

/// Stores a file's content for a call, and returns the position of the event. It blocks.
pub(super) fn store(call: &Call, path: &Path, bytes: Vec<u8>) -> Result<Seq> {
    let (core, mut last) = (call.core(), [0; 8]);
    let open = || {
        std::fs::create_dir_all(core.home.cache()).ok()?;
        File::options().create(true).read(true).write(true).truncate(false).open(cache_path(core)).ok()
    };
    let cache = (bytes.len() >= MIN_FILE_BYTES).then(open).flatten();
    let Hash([low, high, ..]) = Hash::of(path.as_os_str().as_encoded_bytes());
    let row = u64::from(u16::from_le_bytes([low, high])) % ROWS * 8;
    let base = cache.as_ref().and_then(|cache| cache.read_exact_at(&mut last, row).ok());
    let stored = match base.and_then(|()| difference(call, Seq(u64::from_le_bytes(last)), &bytes)) {
        Some(difference) => Handle::current().block_on(call.record(difference)),
        None => Handle::current().block_on(call.store_bytes(MEDIA_TYPE, bytes)),
    }?;
    let _ = cache.map(|cache| cache.write_all_at(&stored.0.to_le_bytes(), row));
    Ok(stored)
}

/// Makes the next copy of every file a whole one, which depends on no earlier event.
pub(crate) fn start_afresh(core: &Core) {
    let _ = std::fs::remove_file(cache_path(core));
}

fn cache_path(core: &Core) -> PathBuf {
    core.home.cache().join("copies")
}

/// The difference from the content at `base`, unless the whole is the better thing to store.
fn difference(call: &Call, base: Seq, new: &[u8]) -> Option<DifferenceStored> {
    let owner = |event: Seq| call.core().log.envelope(event).ok().map(|envelope| envelope.owner);
    // The base must not be erased with another owner.
    (owner(base)? == owner(call.id())?).then_some(())?;
    let Content { bytes: old, differences: (count, size) } = read(call.core(), base).ok()??;
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(old, new)| old == new).count();
    let [head, tail] = [head, tail].map(|same| same.saturating_sub(MARGIN_BYTES));
    let bytes = &new[head..new.len() - tail];
    (count < MAX_DIFFERENCES && size + 2 * bytes.len() < new.len()).then(|| DifferenceStored {
        base,
        head: head as u64,
        tail: tail as u64,
        bytes: bytes.to_vec(),
        hash: Hash::of(new),
    })
}

/// The content that an event stored, unless a part of it is erased.
pub(super) fn read(core: &Core, content: Seq) -> Result<Option<Content>> {
    let (mut records, mut record) = (Vec::new(), core.log.record(content)?);
    while let Some(base) = record.get::<DifferenceStored>().map(|difference| difference.base) {
        if record.is_redacted || base >= record.seq() {
            return Ok(None);
        }
        records.push(std::mem::replace(&mut record, core.log.record(base)?));
    }
    let Some(whole) = record.get::<BytesStored>().filter(|_| !record.is_redacted) else { return Ok(None) };
    let (mut bytes, mut size, mut hash) = (whole.bytes.clone(), 0, None);
    for difference in records.iter().rev().filter_map(|record| record.get::<DifferenceStored>()) {
        if apply(difference, &mut bytes).is_none() {
            return Ok(None);
        }
        (size, hash) = (size + difference.bytes.len(), Some(difference.hash));
    }
    let is_whole = hash.is_none_or(|hash| hash == Hash::of(&bytes));
    Ok(is_whole.then_some(Content { bytes, differences: (records.len(), size) }))
}

/// Turns the content at a difference's base into its own, unless it doesn't fit.
pub(super) fn apply(difference: &DifferenceStored, bytes: &mut Vec<u8>) -> Option<()> {
    let head = difference.head as usize;
    let end = bytes.len().checked_sub(difference.tail as usize).filter(|&end| end >= head)?;
    bytes.splice(head..end, difference.bytes.iter().copied());
    Some(())
}
