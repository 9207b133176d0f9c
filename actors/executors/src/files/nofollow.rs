//! Opening a resolved path. It had no link in it when the gate saw it, so any link is refused.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::OwnedFd,
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags, Stat},
    io::Errno,
};
use silica_events::Hash;

const ALWAYS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// With these flags, opening a FIFO doesn't wait, and a terminal doesn't become the controlling one.
const TO_READ: OFlags = ALWAYS.union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
#[cfg(target_os = "linux")]
const TO_PASS: OFlags = ALWAYS.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const TO_PASS: OFlags = ALWAYS.union(OFlags::DIRECTORY);

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A FIFO, device or socket.
    Special,
}

impl From<FileType> for Kind {
    fn from(file_type: FileType) -> Self {
        match file_type {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Folder,
            FileType::Symlink => Self::Link,
            _ => Self::Special,
        }
    }
}

impl Kind {
    pub(super) fn of(stat: &Stat) -> Self {
        FileType::from_raw_mode(stat.st_mode).into()
    }

    /// Fails for all but a regular file.
    pub(super) fn require_file(self) -> io::Result<()> {
        match self {
            Self::File => Ok(()),
            Self::Folder => Err(Errno::ISDIR.into()),
            Self::Link => Err(Errno::LOOP.into()),
            Self::Special => Err(Errno::NXIO.into()),
        }
    }
}

/// An open folder. It stays the same folder, whatever becomes of its path.
pub(crate) struct Folder(pub OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Ok(fd) = fs::openat2(fs::CWD, path, TO_PASS, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
            return Ok(Self(fd));
        }
        // This also serves kernels without `openat2`, and tells a link from a file in the path.
        Self::descend(path, Self::child)
    }

    /// Opens a folder, creating it and its parents if they are missing.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::descend(path, |parent, name| match parent.child(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                match fs::mkdirat(&parent.0, name, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => parent.sync()?,
                    Err(error) => return Err(error.into()),
                }
                parent.child(name)
            }
            opened => opened,
        })
    }

    fn descend(path: &Path, step: impl Fn(&Self, &OsStr) -> io::Result<Self>) -> io::Result<Self> {
        let root = Self(fs::open("/", TO_PASS, Mode::empty())?);
        path.iter().skip(1).try_fold(root, |folder, name| step(&folder, name))
    }

    fn child(&self, name: &OsStr) -> io::Result<Self> {
        match fs::openat(&self.0, name, TO_PASS, Mode::empty()) {
            Err(Errno::NOTDIR) if Kind::of(&self.stat(name)?) == Kind::Link => Err(Errno::LOOP.into()),
            opened => Ok(Self(opened?)),
        }
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Opens a regular file to read it.
    pub fn file(&self, name: &OsStr) -> io::Result<(File, Stat)> {
        // Even opening a device can have side effects.
        Kind::of(&self.stat(name)?).require_file()?;
        regular(fs::openat(&self.0, name, TO_READ, Mode::empty())?)
    }

    /// Opens a regular file to change it in place. `flags` may add `APPEND`.
    pub fn file_to_write(&self, name: &OsStr, flags: OFlags) -> io::Result<(File, Stat)> {
        Kind::of(&self.stat(name)?).require_file()?;
        regular(fs::openat(&self.0, name, TO_READ | OFlags::WRONLY | flags, Mode::empty())?)
    }

    /// The target of a link.
    pub fn link(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(fs::readlinkat(&self.0, name, Vec::new())?.into_bytes()))
    }

    /// Up to `most` entries, sorted by name.
    pub fn entries(&self, most: usize) -> io::Result<Vec<(OsString, Kind)>> {
        let (mut listing, mut entries) = (fs::Dir::new(self.readable()?)?, Vec::new());
        while entries.len() < most
            && let Some(entry) = listing.next().transpose()?
        {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => None,
                FileType::Unknown => if_present(self.stat(name))?.as_ref().map(Kind::of),
                known => Some(known.into()),
            };
            entries.extend(kind.map(|kind| (name.to_owned(), kind)));
        }
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(entries)
    }

    /// The names of up to `most` entries, sorted.
    pub fn names(&self, most: usize) -> io::Result<Vec<OsString>> {
        Ok(self.entries(most)?.into_iter().map(|(name, _)| name).collect())
    }

    /// Syncs the folder's entries to disk.
    pub fn sync(&self) -> io::Result<()> {
        match self.readable().and_then(|fd| File::from(fd).sync_all()) {
            // Some file systems can't sync a folder, and a write-only folder can't be opened for it.
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::INVAL | Errno::ACCESS)) => {
                Ok(())
            }
            synced => synced,
        }
    }

    pub fn readable(&self) -> io::Result<OwnedFd> {
        Ok(fs::openat(&self.0, ".", ALWAYS | OFlags::DIRECTORY, Mode::empty())?)
    }
}

/// A path's folder and its name there.
pub(super) fn split(path: &Path) -> (&Path, &OsStr) {
    path.parent().zip(path.file_name()).unwrap_or((path, OsStr::new(".")))
}

pub(super) fn stat(path: &Path) -> io::Result<Stat> {
    let (folder, name) = split(path);
    Folder::open(folder)?.stat(name)
}

pub(super) fn file(path: &Path) -> io::Result<(File, Stat)> {
    let (folder, name) = split(path);
    Folder::open(folder)?.file(name)
}

/// Like [`file`], and quicker, for a path that a listing has just shown to be a regular file.
pub(super) fn listed_file(path: &Path) -> io::Result<(File, Stat)> {
    #[cfg(target_os = "linux")]
    if let Ok(fd) = fs::openat2(fs::CWD, path, TO_READ, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
        return regular(fd);
    }
    file(path)
}

fn regular(fd: OwnedFd) -> io::Result<(File, Stat)> {
    let stat = fs::fstat(&fd)?;
    Kind::of(&stat).require_file()?;
    Ok((fd.into(), stat))
}

/// The hash of a regular file's content.
pub(super) fn hash(path: &Path) -> io::Result<Hash> {
    Ok(Hash(blake3::Hasher::new().update_reader(file(path)?.0)?.finalize().into()))
}

/// Converts permission bits as the log stores them.
#[allow(clippy::unnecessary_cast, reason = "a mode has 16 bits on macOS")]
pub(super) fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as fs::RawMode)
}

/// Turns a "not found" error into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Reads that the kernel serves from its caches. They fail rather than wait for the disk, so they can run on
/// async threads, which saves a typical read two thread switches.
#[cfg(target_os = "linux")]
pub(super) mod cached {
    use super::*;

    const AT_ONCE: fs::ResolveFlags = fs::ResolveFlags::NO_SYMLINKS.union(fs::ResolveFlags::CACHED);

    /// Whether it is known that the path has no link in it, and names a regular file.
    pub fn is_plain_file(path: &Path) -> bool {
        let found = fs::openat2(fs::CWD, path, ALWAYS | OFlags::PATH, Mode::empty(), AT_ONCE);
        found.and_then(fs::fstat).is_ok_and(|stat| Kind::of(&stat) == Kind::File)
    }

    /// The content of a regular file of at most `most_bytes`.
    pub fn read(path: &Path, most_bytes: usize) -> Option<Vec<u8>> {
        let fd = fs::openat2(fs::CWD, path, TO_READ, Mode::empty(), AT_ONCE).ok()?;
        let stat = fs::fstat(&fd).ok().filter(|stat| Kind::of(stat) == Kind::File)?;
        let size = usize::try_from(stat.st_size).ok().filter(|size| (1..=most_bytes).contains(size))?;
        // The spare byte shows whether the file has grown.
        let mut bytes = vec![0; size + 1];
        let buffers = &mut [io::IoSliceMut::new(&mut bytes)];
        let read = rustix::io::preadv2(&fd, buffers, 0, rustix::io::ReadWriteFlags::NOWAIT).ok()?;
        bytes.truncate(size);
        (read == size).then_some(bytes)
    }
}

/// Other systems have no non-blocking file reads.
#[cfg(not(target_os = "linux"))]
pub(super) mod cached {
    pub fn is_plain_file(_path: &std::path::Path) -> bool {
        false
    }

    pub fn read(_path: &std::path::Path, _most_bytes: usize) -> Option<Vec<u8>> {
        None
    }
}
