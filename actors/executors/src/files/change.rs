//! The steps before any change to a path: locking it, and keeping its content for undo.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use encoding_rs::{UTF_16BE, UTF_16LE};
use rustix::{
    fs::{self, AtFlags, Stat},
    io::Errno,
};
use silica_core::{Core, Error, Result, secrets::PLACEHOLDER_START};
use silica_events::{FileBefore, FileChanging, Hash, PathChange, PathState, PathsChanged};
use tokio::{
    runtime::Handle,
    sync::{Mutex, OwnedMutexGuard},
};

use super::{
    copies,
    encoding::TextEncoding,
    lines,
    nofollow::{self, Folder, Kind},
    path::ResolvedPath,
    stamp::Stamp,
    trash::{self, Keeper, Store},
};
use crate::formats;

/// How many changes one event holds.
pub(super) const PER_EVENT: usize = 2000;

/// The locks are global, since two engines in one process may work on the same files.
static LOCKS: parking_lot::Mutex<BTreeMap<PathBuf, Weak<Mutex<()>>>> =
    parking_lot::Mutex::new(BTreeMap::new());

/// Waits until no other call is changing the path. Never hold this while the user is asked.
pub(super) async fn lock(target: &ResolvedPath) -> OwnedMutexGuard<()> {
    lock_path(&target.path).await
}

pub(super) async fn lock_path(path: &Path) -> OwnedMutexGuard<()> {
    let lock = {
        let mut locks = LOCKS.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(path).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(path.to_owned(), Arc::downgrade(&lock));
        lock
    };
    lock.lock_owned().await
}

/// A file's metadata and content before a change.
pub(super) struct FileState {
    pub stat: Stat,
    /// `None` if the file is too large.
    pub bytes: Option<Vec<u8>>,
    /// The start of a file that is too large.
    start: Vec<u8>,
}

impl FileState {
    /// Reads the file, which blocks.
    pub fn at(target: &ResolvedPath, most_bytes: usize) -> io::Result<Self> {
        let (file, stat) = nofollow::file(&target.path)?;
        let (bytes, rest) = lines::read_up_to(file, most_bytes)?;
        let (bytes, start) = if rest.is_none() { (Some(bytes), Vec::new()) } else { (None, bytes) };
        Ok(Self { stat, bytes, start })
    }

    /// The encoding and the text, or its start. It fails for a binary file, which text would destroy.
    pub fn text(&self, target: &ResolvedPath) -> Result<(TextEncoding, Cow<'_, str>)> {
        let bytes = self.bytes.as_ref().unwrap_or(&self.start);
        // An archive of text files can pass for text, but for its padding.
        let is_padded = memchr::memmem::find(bytes.get(..1024).unwrap_or(bytes), &[0; 32]).is_some();
        TextEncoding::read(bytes).filter(|_| !is_padded && !formats::is_document(bytes)).ok_or_else(|| {
            Error::invalid(format!(
                "{target} is not a text file, and writing to it would destroy it; write a new file, or delete this one first"
            ))
        })
    }

    /// Reads the file that a write would replace, if there is one. Fails if it may not be replaced.
    pub fn before_write(target: &ResolvedPath, most_bytes: usize) -> Result<Option<Self>> {
        let read = || -> io::Result<_> {
            if target.is_workspace() {
                return Err(Errno::ISDIR.into());
            }
            let found = nofollow::if_present(Self::at(target, most_bytes))?;
            if found.is_some() {
                // A rename would replace even a file that is protected from writing.
                fs::accessat(fs::CWD, &target.path, fs::Access::WRITE_OK, AtFlags::empty())?;
            }
            Ok(found)
        };
        read().map_err(|error| target.explain(error))
    }

    /// A hash that differs for any other state of the file.
    pub fn fingerprint(&self) -> Hash {
        self.bytes.as_deref().map_or_else(|| Stamp::of(&self.stat).version(), Hash::of)
    }
}

/// Says why undo could not bring these entries back, if it couldn't. It blocks.
pub(super) fn loss(target: &ResolvedPath, entries: &[(PathBuf, Stamp)]) -> Result<Option<String>> {
    let (core, mut log) = (target.call.core(), LogRoom::new(target.call.core())?);
    let mut files = entries.iter().filter(|(_, stamp)| stamp.kind() == Kind::File);
    let is_unreadable =
        |path| fs::accessat(fs::CWD, path, fs::Access::READ_OK, AtFlags::empty()) == Err(Errno::ACCESS);
    if let Some((path, _)) = files.clone().find(|(path, _)| is_unreadable(path)) {
        return Ok(Some(format!("{} can't be read, so undo can't bring it back.", path.display())));
    }
    let large =
        Vec::from_iter(files.by_ref().map(|(_, stamp)| stamp.bytes).filter(|&bytes| !log.reserve(bytes)));
    let fit = |store: &mut Store| {
        Keeper::new(core, store).map(|mut it| large.iter().all(|&bytes| it.reserve(bytes)))
    };
    Ok(match if large.is_empty() { Ok(true) } else { trash::with(core, fit) } {
        Ok(true) => None,
        Ok(false) => Some(format!(
            "The trash has no room for {} bytes (limits.trash_megabytes), so undo can't bring all of it back.",
            large.iter().sum::<u64>()
        )),
        Err(error) => Some(format!("Undo can't bring all of it back: {error}")),
    })
}

/// Keeps what is at these paths, in the log or else in the trash. Unless the user has agreed that it `may_lose`
/// some, it fails if it can't keep all. It blocks.
pub(super) fn keep(
    target: &ResolvedPath,
    entries: &[(PathBuf, Stamp)],
    may_lose: bool,
) -> Result<Vec<PathState>> {
    let (call, core) = (&target.call, target.call.core());
    let (mut log, mut states) = (LogRoom::new(core)?, Vec::new());
    for (path, stamp) in entries {
        let (folder, name) = nofollow::split(path);
        states.push(match stamp.kind() {
            Kind::Folder => PathState::Folder(Some(stamp.permissions())),
            Kind::Link => {
                let link = Folder::open(folder).and_then(|folder| folder.link(name));
                link.ok()
                    .and_then(|link| link.into_string().ok())
                    .map_or(PathState::Unwatched, PathState::Link)
            }
            Kind::Special => PathState::Unwatched,
            Kind::File => {
                match log.reserve(stamp.bytes).then(|| without_secrets(core, path, stamp)).flatten() {
                    Some(bytes) => {
                        let content = copies::store(call, path, bytes)?;
                        PathState::Logged { content, mode: stamp.permissions() }
                    }
                    None => PathState::Unread(stamp.version()),
                }
            }
        });
    }
    let is_unread = |state: &PathState| matches!(state, PathState::Unread(_));
    if states.iter().any(is_unread) {
        let kept = trash::with(core, |store| {
            let mut keeper = Keeper::new(core, store)?;
            for ((path, stamp), state) in
                entries.iter().zip(&mut states).filter(|(_, state)| is_unread(state))
            {
                *state = keeper.keep_file(call.id(), path, stamp)?;
                if is_unread(state) && !may_lose {
                    return Err(format!(
                        "{} could not be kept for undo, so nothing was changed",
                        path.display()
                    )
                    .into());
                }
            }
            trash::trim(core, store)
        });
        kept.or_else(|error| if may_lose { Ok(()) } else { Err(error) })?;
    }
    Ok(states)
}

/// Keeps what a write replaces, and records the write. It blocks.
pub(super) fn record_write(
    target: &ResolvedPath,
    old: Option<&Stat>,
    after: Hash,
    may_lose: bool,
) -> Result<()> {
    let replaced = Vec::from_iter(old.map(|old| (target.path.clone(), Stamp::of(old))));
    let before = match keep(target, &replaced, may_lose)?.pop() {
        None => FileBefore::Absent,
        Some(PathState::Logged { content, mode }) => FileBefore::Kept { content, mode },
        Some(before) => {
            return record(target, &[PathChange::set(&target.path, before, PathState::hashed(after))]);
        }
    };
    let changing =
        FileChanging { path: target.path.to_string_lossy().into_owned(), before, after: Some(after) };
    Handle::current().block_on(target.call.record(changing)).map(drop)
}

/// Records changes that the call is about to make. It blocks.
pub(super) fn record(target: &ResolvedPath, changes: &[PathChange]) -> Result<()> {
    changes.chunks(PER_EVENT).try_for_each(|some| {
        Handle::current().block_on(target.call.record(PathsChanged { changes: some.to_vec() })).map(drop)
    })
}

/// How much of earlier contents one call may still put into the log.
struct LogRoom {
    each: u64,
    left: u64,
}

impl LogRoom {
    fn new(core: &Core) -> Result<Self> {
        let limits = &core.settings()?.limits;
        Ok(Self { each: limits.kept_file_bytes.get().into(), left: limits.file_bytes.get().into() })
    }

    fn reserve(&mut self, bytes: u64) -> bool {
        let fits = bytes <= self.each.min(self.left);
        self.left -= if fits { bytes } else { 0 };
        fits
    }
}

/// A file's content, unless it holds a known secret or what looks like a masked one.
fn without_secrets(core: &Core, path: &Path, stamp: &Stamp) -> Option<Vec<u8>> {
    let (bytes, rest) = lines::read_up_to(nofollow::file(path).ok()?.0, stamp.bytes.try_into().ok()?).ok()?;
    let has_secret = |text: &str| text.contains(PLACEHOLDER_START) || core.secrets.mask(text).was_changed();
    // Binary formats often have UTF-16 inside, at any offset.
    let is_in_utf16 = |bytes: &[u8]| {
        [UTF_16LE, UTF_16BE].iter().any(|encoding| has_secret(&encoding.decode_without_bom_handling(bytes).0))
    };
    let holds_one = has_secret(&String::from_utf8_lossy(&bytes))
        || (!bytes.is_ascii() && has_secret(&silica_formats::encoding::decode(&bytes, None).0))
        || (bytes.contains(&0) && (is_in_utf16(&bytes) || is_in_utf16(bytes.split_at(1).1)));
    (rest.is_none() && !holds_one).then_some(bytes)
}
