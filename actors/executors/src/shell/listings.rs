//! A cache of folders' entries, so that looking for guarded files costs one `stat` for each unchanged folder.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use silica_core::gate::guarded;

const MAX_FOLDERS: usize = 50_000;
/// A folder that changed more recently than this could change again and keep its time.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Listings(Mutex<HashMap<PathBuf, Arc<Listing>>>);

pub struct Listing {
    /// The folder's inode and change time.
    version: (u64, SystemTime),
    /// The number of all its entries.
    pub count: usize,
    /// Its folders, and the other entries whose names could be guarded, each with whether it is a folder.
    pub entries: Vec<(OsString, bool)>,
}

/// When a file's inode last changed, which no program can set.
pub fn change_time(found: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32)
}

impl Listings {
    /// Lists a folder, up to `most` entries. It fails unless the folder can be both read and searched.
    pub fn of(&self, folder: &Path, most: usize) -> io::Result<Arc<Listing>> {
        let found = folder.join(".").metadata()?;
        let version = (found.ino(), change_time(&found));
        if let Some(known) = self.0.lock().get(folder).filter(|known| known.version == version) {
            return Ok(Arc::clone(known));
        }
        let is_settled = version.1.elapsed().is_ok_and(|age| age > SETTLING_TIME);
        let mut listing = Listing { version, count: 0, entries: Vec::new() };
        for entry in fs::read_dir(folder)?.flatten().take(most) {
            let (name, is_folder) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            listing.count += 1;
            if is_folder || guarded::could_begin(&name) {
                listing.entries.push((name, is_folder));
            }
        }
        let (listing, mut known) = (Arc::new(listing), self.0.lock());
        if is_settled && listing.count < most {
            if known.len() >= MAX_FOLDERS {
                known.clear();
            }
            known.insert(folder.to_owned(), Arc::clone(&listing));
        }
        Ok(listing)
    }
}
