//! Opening a home or a backup only to read it. All that an engine would write goes to a temporary folder.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::Path,
};

use silica_core::{Error, Result, blocking::blocking};
use silica_events::{Clock, Hash, LogError, Timestamp, log};
use silica_features::forget::PENDING_FILE;

use crate::{Builder, Engine, audit::ProgressReporter, copy, temporary::TemporaryHome};

/// Whether a home can be read as it is. A new one must be made first, and a forgetting that was cut short is finished
/// if that is possible.
pub fn is_readable(home: &Path) -> bool {
    let is_writable = || File::options().write(true).open(home.join("log/lock")).is_ok();
    home.join("log/format").exists() && !(home.join(PENDING_FILE).exists() && is_writable())
}

/// Opens the home at an absolute path, unless an engine holds it.
pub async fn open_home(home: &Path, with: impl FnOnce(Builder) -> Builder) -> Result<Option<Engine>> {
    let root = home.to_owned();
    let scratch = blocking(move || {
        let scratch = TemporaryHome::create().map_err(|error| {
            Error::failed(format!("reading a home needs a temporary folder ({error}); set TMPDIR to another"))
        })?;
        match log::mirror(&root.join("log"), &scratch.path().join("log")) {
            Err(LogError::Locked) => return Ok(None),
            mirrored => mirrored?,
        }
        link_snapshots(&root, scratch.path())?;
        Ok(Some(scratch))
    });
    let Some(scratch) = scratch.await? else { return Ok(None) };
    let stand_in = scratch.path().display().to_string();
    let as_in_home =
        |error: Error| Error { message: error.message.replace(&stand_in, &home.to_string_lossy()), ..error };
    with(Engine::builder(home)).open_to_read(scratch).await.map(Some).map_err(as_in_home)
}

/// Links to each snapshot, so that it is loaded and verified. Replacing or deleting one then affects only the link.
fn link_snapshots(home: &Path, scratch: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(home.join("cache/snapshots")).into_iter().flatten() {
        let link = scratch.join(entry.path().strip_prefix(home).map_err(io::Error::other)?);
        if entry.file_type().is_dir() { fs::create_dir_all(link)? } else { symlink(entry.path(), link)? }
    }
    Ok(())
}

/// Opens the backup at an absolute path, and returns when it was made and its hash. The engine's clock starts from that time.
pub async fn open_backup(
    file: &Path,
    with: impl FnOnce(Builder) -> Builder,
) -> Result<(Engine, Timestamp, Option<Hash>)> {
    let file = file.to_owned();
    let opened = blocking(move || copy::open_backup(&file, &mut ProgressReporter::new(None))).await?;
    let clock = Clock::system();
    clock.set(opened.created);
    let builder = with(Engine::builder(opened.home.path()).clock(clock));
    Ok((builder.open_to_read(opened.home).await?, opened.created, opened.hash))
}
