//! Atomic file replacement: a crash leaves the old content or the new, and never a mix.
//!
//! The exception is a file that would lose something by being replaced: other hard links, its owner or an
//! extended attribute. It is overwritten in place, once the new content is complete.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Seek, Write},
};

use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Stat, Uid, XattrFlags};

use super::nofollow::Folder;

const TO_WRITE: OFlags = OFlags::RDWR.union(OFlags::CLOEXEC);
/// Linux allows no more for a value or for the list of names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
/// These attributes vouch for the old content, so any write drops them.
const CONTENT_ATTRIBUTES: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// A temporary file in the target's folder. If it is dropped before `put`, it is removed.
pub(super) struct StagedFile<'a> {
    folder: &'a Folder,
    name: &'a OsStr,
    pub file: File,
    /// The mode that the file gets, which is at first that of the replaced file.
    pub mode: Option<Mode>,
    replaces: Option<&'a Stat>,
    in_place: bool,
    temporary_name: String,
    is_named: bool,
}

impl<'a> StagedFile<'a> {
    /// Creates a file that will get the `name`, and all but the content of the file that it `replaces`.
    pub fn begin(folder: &'a Folder, name: &'a OsStr, replaces: Option<&'a Stat>) -> io::Result<Self> {
        let temporary_name = format!(".silica-{}.tmp", uuid::Uuid::new_v4());
        let first_mode = Mode::from_raw_mode(if replaces.is_some() { 0o600 } else { 0o666 });
        let nameless = nameless::create(folder, first_mode);
        let is_named = nameless.is_none();
        let file = match nameless {
            Some(file) => file,
            None => {
                fs::openat(&folder.0, &temporary_name, TO_WRITE | OFlags::CREATE | OFlags::EXCL, first_mode)?
                    .into()
            }
        };
        let mode = replaces.map(|old| Mode::from_raw_mode(old.st_mode));
        Ok(Self { folder, name, file, mode, replaces, in_place: false, temporary_name, is_named })
    }

    /// Sets the owner, attributes and mode, and syncs the content.
    pub fn sync(&mut self) -> io::Result<()> {
        self.in_place = self.replaces.is_some_and(|old| old.st_nlink > 1 || self.inherit(old).is_err());
        if self.in_place {
            return Ok(());
        }
        self.mode.map(|mode| fs::fchmod(&self.file, mode)).transpose()?;
        self.file.sync_all()
    }

    fn inherit(&self, old: &Stat) -> io::Result<()> {
        let own = fs::fstat(&self.file)?;
        if (own.st_uid, own.st_gid) != (old.st_uid, old.st_gid) {
            fs::fchown(&self.file, Some(Uid::from_raw(old.st_uid)), Some(Gid::from_raw(old.st_gid)))?;
        }
        copy_attributes(&self.folder.file(self.name)?.0, &self.file)
    }

    /// Gives the content its name, replacing whatever was there.
    pub fn put(mut self) -> io::Result<()> {
        if self.in_place {
            return self.overwrite();
        }
        if !self.is_named {
            nameless::name(&self.file, self.folder, &self.temporary_name)?;
            self.is_named = true;
        }
        fs::renameat(&self.folder.0, &self.temporary_name, &self.folder.0, self.name)?;
        self.is_named = false;
        Ok(())
    }

    fn overwrite(&mut self) -> io::Result<()> {
        let (mut old, stat) = self.folder.file_to_write(self.name, OFlags::empty())?;
        if self.replaces.is_some_and(|expected| expected.st_ino != stat.st_ino) {
            return Err(io::Error::other("another program has just replaced it"));
        }
        // The part past the old end goes first, so that a full disk fails while the old content is whole.
        let (old_bytes, bytes) = (stat.st_size.unsigned_abs(), self.file.metadata()?.len());
        let mut copy_from = |start, bytes| {
            self.file.seek(io::SeekFrom::Start(start)).and(old.seek(io::SeekFrom::Start(start)))?;
            io::copy(&mut io::Read::take(&self.file, bytes), &mut old)
        };
        if let Err(error) = copy_from(old_bytes, bytes.saturating_sub(old_bytes)) {
            return old.set_len(old_bytes).and(Err(error));
        }
        copy_from(0, old_bytes)?;
        old.set_len(bytes)?;
        if let Some(mode) = self.mode.filter(|mode| *mode != Mode::from_raw_mode(stat.st_mode)) {
            fs::fchmod(&old, mode)?;
        }
        old.sync_all()
    }
}

/// Gives `to` exactly the extended attributes of `from`, which on Linux include its access control list.
pub(super) fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let (wanted, present) = (attributes(from)?, attributes(to)?);
    for (name, _) in present.iter().filter(|(name, _)| wanted.iter().all(|(other, _)| other != name)) {
        fs::fremovexattr(to, name.as_slice())?;
    }
    for (name, value) in wanted.iter().filter(|attribute| !present.contains(attribute)) {
        fs::fsetxattr(to, name.as_slice(), value, XattrFlags::empty())?;
    }
    Ok(())
}

fn attributes(file: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    // A file system without attributes gives an error.
    let length = fs::flistxattr(file, names.as_mut_slice()).unwrap_or(0);
    names.truncate(length);
    let names =
        names.split(|&byte| byte == 0).filter(|name| !name.is_empty() && !CONTENT_ATTRIBUTES.contains(name));
    let with_value = |name: &[u8]| {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        let length = fs::fgetxattr(file, name, value.as_mut_slice())?;
        value.truncate(length);
        Ok((name.to_vec(), value))
    };
    names.map(with_value).collect()
}

impl Write for StagedFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for StagedFile<'_> {
    fn drop(&mut self) {
        if self.is_named {
            let _ = fs::unlinkat(&self.folder.0, &self.temporary_name, AtFlags::empty());
        }
    }
}

/// A file without a name vanishes with the process, so that even `kill -9` leaves no half of one.
#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use super::*;

    pub fn create(folder: &Folder, mode: Mode) -> Option<File> {
        let file = fs::openat(&folder.0, ".", TO_WRITE | OFlags::TMPFILE, mode).ok()?.into();
        fs::stat(handle(&file)).is_ok().then_some(file)
    }

    pub fn name(file: &File, folder: &Folder, name: &str) -> io::Result<()> {
        Ok(fs::linkat(fs::CWD, handle(file), &folder.0, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

/// Other systems have no such files.
#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::*;

    pub fn create(_folder: &Folder, _mode: Mode) -> Option<File> {
        None
    }

    pub fn name(_file: &File, _folder: &Folder, _name: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_that_is_given_up_leaves_the_folder_as_it_was() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("taken")).unwrap();
        let folder = Folder::open(&dir.path().canonicalize().unwrap()).unwrap();
        StagedFile::begin(&folder, "new".as_ref(), None).unwrap().write_all(b"half").unwrap();
        assert!(StagedFile::begin(&folder, "taken".as_ref(), None).unwrap().put().is_err());
        assert_eq!(folder.names(10).unwrap(), ["taken"]);
    }
}
