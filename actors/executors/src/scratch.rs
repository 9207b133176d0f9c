//! Temporary folders for child processes. Those of a killed engine are removed by the next one.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use silica_core::{Home, text};
use silica_events::Hash;

/// A temporary folder, which is removed when this is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// Creates a private folder in `parent`. Only one process uses a home at a time, so
/// the first call removes this home's leftover folders.
pub fn create(home: &Home, parent: &Path) -> io::Result<Scratch> {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let home = Hash::of(home.root().as_os_str().as_bytes()).to_string();
    let prefix = format!("silica-{}-", text::head(&home, 16));
    let mut swept = SWEPT.lock();
    if swept.insert(parent.canonicalize()?.join(&prefix)) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
                remove(&entry.path());
            }
        }
    }
    let folder = tempfile::Builder::new().prefix(&prefix).permissions(owner_only()).tempdir_in(parent)?;
    Ok(Scratch(folder.keep()))
}

fn owner_only() -> fs::Permissions {
    fs::Permissions::from_mode(0o700)
}

/// Removes a folder, also if a command has left folders in it that can't be read or changed.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    let mut queue = vec![folder.to_owned()];
    while let Some(path) = queue.pop() {
        if path.symlink_metadata().is_ok_and(|found| found.is_dir())
            && fs::set_permissions(&path, owner_only()).is_ok()
        {
            queue.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    let _ = fs::remove_dir_all(folder);
}
