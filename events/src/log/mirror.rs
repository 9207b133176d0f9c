//! A stand-in for a log's folder that must not be written to. sled can't open a store without writing to it.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::symlink,
    path::Path,
};

use super::LogError;

/// Makes the new folder `into` a log with the same events as the one at the absolute path `folder`, which is only
/// read. Files that never change are linked to, and the others are copied. Open the result as
/// [read-only](super::Options::read_only), since a commit could write through a link.
pub fn mirror(folder: &Path, into: &Path) -> Result<(), LogError> {
    let lock = File::open(folder.join("lock")).ok();
    if lock.as_ref().is_some_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))) {
        return Err(LogError::Locked);
    }
    mirror_folder(folder, into)
        .map_err(|error| LogError::Unreadable(format!("{}: {error}", folder.display())))
}

fn mirror_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        let (source, target) = (from.join(&name), to.join(&name));
        match name.to_str() {
            Some("lock" | "incoming" | "compacting" | "discarded") => {}
            _ if name == "bodies" || from.ends_with("archive") => symlink(source, target)?,
            _ if source.is_dir() => mirror_folder(&source, &target)?,
            // `fs::copy` would copy a read-only mode too.
            _ => _ = io::copy(&mut File::open(source)?, &mut File::create(target)?)?,
        }
    }
    Ok(())
}
