//! Adding text to the end of a file. The file is not rewritten, and undo cuts it back.

use std::{
    io::{self, Read, Write},
    os::unix::fs::FileExt,
};

use rustix::fs::{OFlags, Stat};
use silica_core::{Error, Result, tool::Call};
use silica_events::{Access, Hash, KeptIn, PathChange, PathState};

use super::{
    change::{self, FileState},
    edit,
    nofollow::{self, Folder},
    path::ResolvedPath,
    stamp::Stamp,
    write::{self, Written},
};

/// How much of a file's end decides its line ends. It is even, as UTF-16 needs.
const TAIL_BYTES: u64 = 4096;

/// Appends text in the file's encoding and with its line ends. A missing file is made.
pub async fn append(call: &Call, path: &str, content: String) -> Result<Written> {
    let target = write::file_path(call, path).await?;
    target.permit(Access::Write, None).await?;
    let lock = change::lock(&target).await;
    let prepare = move |target: &ResolvedPath| match write::current_state(target)? {
        Some(found) => Ok((Some(found.stat), record(target, &found, &content)?)),
        None if crate::formats::writing::names_document(&target.path) => Err(Error::invalid(format!(
            "{target} would not be a text file; `write` makes a .docx or an .xlsx"
        ))),
        None => {
            let bytes = target.call.core().secrets.restore(&content, "")?.into_bytes();
            change::record_write(target, None, Hash::of(&bytes), false).map(|()| (None, bytes))
        }
    };
    let (old, bytes) = target.blocking(prepare).await?;
    call.begin_effect().await?;
    let size = old.map_or(0, |old| Stamp::of(&old).bytes as usize) + bytes.len();
    let finish = move |target: &ResolvedPath| {
        let _lock = lock;
        match old {
            Some(old) => extend(target, &old, &bytes).map_err(|error| target.explain(error)),
            None => write::put(target, &bytes, None),
        }
    };
    target.blocking(finish).await?;
    Ok(Written { path: target.to_string(), bytes: size, created: old.is_none(), replacements: 0 })
}

/// Records the change, and returns the bytes to append.
fn record(target: &ResolvedPath, found: &FileState, content: &str) -> Result<Vec<u8>> {
    let ((encoding, text), stamp) = (found.text(target)?, Stamp::of(&found.stat));
    let read = || {
        let (file, mut hasher) = (nofollow::file(&target.path)?.0, blake3::Hasher::new());
        let mut tail = vec![0; stamp.bytes.min(TAIL_BYTES) as usize];
        file.read_exact_at(&mut tail, stamp.bytes.saturating_sub(TAIL_BYTES))?;
        hasher.update_reader(file.take(stamp.bytes))?;
        Ok((tail, hasher))
    };
    let (tail, mut hasher) = read().map_err(|error| target.explain(error))?;
    let added = edit::continuation(&text, &encoding.decode(&tail), content);
    let bytes =
        write::encode(target, encoding.without_bom(), &target.call.core().secrets.restore(&added, &text)?)?;
    if bytes.is_empty() {
        return Err(Error::invalid("content is empty; give the text to append"));
    }
    let before = stamp.file(Hash(hasher.finalize().into()), KeptIn::Prefix(stamp.bytes));
    let after = PathState::hashed(Hash(hasher.update(&bytes).finalize().into()));
    change::record(target, &[PathChange::set(&target.path, before, after)]).map(|()| bytes)
}

fn extend(target: &ResolvedPath, old: &Stat, bytes: &[u8]) -> io::Result<()> {
    let (folder, name) = nofollow::split(&target.path);
    let (mut file, now) = Folder::open(folder)?.file_to_write(name, OFlags::APPEND)?;
    if now.st_ino != old.st_ino {
        return Err(io::Error::other("another program has just replaced it, so nothing was written"));
    }
    if let Err(error) = file.write_all(bytes) {
        return file.set_len(Stamp::of(&now).bytes).and(Err(error));
    }
    file.sync_all()
}
