//! Copying, moving and removing entries, without following links. The caller has asked the gate.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{self, AtFlags, RenameFlags},
    io::Errno,
};

use super::{
    atomic::{self, StagedFile},
    nofollow::{self, Folder, Kind},
    stamp::Stamp,
};

/// The place of `path` once `from`, which is or holds it, is at `to`.
pub(super) fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.iter().chain(path.iter().skip(from.iter().count())).collect()
}

/// A path and all that is below it, each folder before its contents.
pub(super) fn entries(root: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
    let (mut entries, mut next) = (vec![(root.to_owned(), Kind::of(&nofollow::stat(root)?))], 0);
    while let Some((path, kind)) = entries.get(next).cloned() {
        if kind == Kind::Folder {
            let inside = Folder::open(&path)?.entries(usize::MAX)?;
            entries.extend(inside.into_iter().map(|(name, kind)| (path.join(name), kind)));
        }
        next += 1;
    }
    Ok(entries)
}

/// Removes a file, a link or an empty folder.
pub(super) fn remove_entry(path: &Path, kind: Kind) -> io::Result<()> {
    let (folder, name) = nofollow::split(path);
    let flags = if kind == Kind::Folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    Ok(fs::unlinkat(&Folder::open(folder)?.0, name, flags)?)
}

/// Makes a folder. Its owner may always fill it, whatever the `mode`.
pub(super) fn make_folder(path: &Path, mode: Option<u32>) -> io::Result<()> {
    let folder = Folder::create(path)?;
    mode.map_or(Ok(()), |mode| Ok(fs::fchmod(folder.readable()?, nofollow::mode(mode | 0o700))?))
}

/// Copies a link, a folder without its contents, or a file with its mode, attributes and date.
pub(super) fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    let ((source, source_name), (folder, name)) = (nofollow::split(from), nofollow::split(to));
    let (source, folder) = (Folder::open(source)?, Folder::create(folder)?);
    let stamp = Stamp::of(&source.stat(source_name)?);
    if nofollow::if_present(folder.stat(name))?.is_some() {
        return Err(Errno::EXIST.into());
    }
    match stamp.kind() {
        Kind::Folder => make_folder(to, Some(stamp.permissions()))?,
        Kind::Link => fs::symlinkat(source.link(source_name)?, &folder.0, name)?,
        Kind::File | Kind::Special => {
            let ((mut file, _), mut staged) =
                (source.file(source_name)?, StagedFile::begin(&folder, name, None)?);
            // The target's file system may have no attributes or modes.
            let _ = atomic::copy_attributes(&file, &staged.file);
            let _ = fs::fchmod(&staged.file, nofollow::mode(stamp.permissions() & 0o777));
            io::copy(&mut file, &mut staged.file)?;
            staged.file.set_modified(file.metadata()?.modified()?)?;
            staged.sync().and_then(|()| staged.put())?;
        }
    }
    folder.sync()
}

/// Moves a path to one that doesn't exist. Between file systems, nothing is removed until all is copied.
pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let ((source, source_name), (folder, name)) = (nofollow::split(from), nofollow::split(to));
    let (source, folder) = (Folder::open(source)?, Folder::create(folder)?);
    if nofollow::if_present(folder.stat(name))?.is_some() {
        return Err(Errno::EXIST.into());
    }
    let renamed = match fs::renameat_with(&source.0, source_name, &folder.0, name, RenameFlags::NOREPLACE) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::renameat(&source.0, source_name, &folder.0, name)
        }
        renamed => renamed,
    };
    match renamed {
        Err(Errno::XDEV) => copy_and_remove(from, to)?,
        renamed => renamed?,
    }
    folder.sync().and(source.sync())
}

fn copy_and_remove(from: &Path, to: &Path) -> io::Result<()> {
    let entries = entries(from)?;
    for (done, (path, _)) in entries.iter().enumerate() {
        if let Err(error) = copy_entry(path, &moved(path, from, to)) {
            for (path, kind) in entries.iter().take(done).rev() {
                let _ = remove_entry(&moved(path, from, to), *kind);
            }
            return Err(error);
        }
    }
    entries.iter().rev().try_for_each(|(path, kind)| remove_entry(path, *kind))
}
