//! Finding the files in a watched folder, and telling when one is fully written.
//!
//! The user chose the folder, so the gate isn't asked. A listing decides what is there; the kernel's notifications only
//! say when to list again, and which files a writer has yet to close.

#[cfg(target_os = "linux")]
mod notifier;
#[cfg(not(target_os = "linux"))]
#[path = "no_notifier.rs"]
mod notifier;

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs::{self, Metadata},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use silica_core::{Core, Error, Home, Result};
use silica_events::{Access, Hash, SeenFile};

use self::notifier::Notifier;
use super::{blocking, open_resolved};

/// Programs give these to a file that they are still writing.
const UNFINISHED_EXTENSIONS: [&str; 10] =
    ["!qb", "crdownload", "download", "filepart", "opdownload", "part", "partial", "swp", "temp", "tmp"];
/// Notifications don't come from other machines, so a folder is also listed this often.
const LIST_EVERY: Duration = Duration::from_secs(15);
/// The longest that a change waits because the last listing was slow.
const LONGEST_REST: Duration = Duration::from_secs(3);
/// How often a folder is listed on a system that gives no notifications.
const POLL_EVERY: Duration = Duration::from_secs(2);

/// A regular file in a watched folder.
#[derive(Debug, Clone)]
pub struct Found {
    /// Its resolved path.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// When its inode last changed, by the system's clock.
    pub changed: SystemTime,
    /// Its identity, without the content.
    pub seen: SeenFile,
}

/// The first 64 bits of a hash.
pub fn short_hash(bytes: &[u8]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = Hash::of(bytes).0;
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl Found {
    fn of(folder: &Path, path: PathBuf, metadata: &Metadata) -> Self {
        let inside = path.strip_prefix(folder).unwrap_or(&path).as_os_str().as_encoded_bytes();
        let created =
            metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let seen = SeenFile {
            path: short_hash(inside),
            // A backup keeps only whole seconds.
            stamp: short_hash(format!("{} {}", metadata.len(), metadata.mtime()).as_bytes()),
            inode: short_hash(
                format!("{} {}", metadata.ino(), created.unwrap_or_default().as_nanos()).as_bytes(),
            ),
            content: None,
        };
        Self { bytes: metadata.len(), changed: changed(metadata), seen, path }
    }

    /// Reads the file. It gives `None` if the file has changed since it was listed.
    pub async fn read(&self) -> Result<Option<Vec<u8>>> {
        let found = self.clone();
        blocking(move || {
            let mut bytes = Vec::new();
            let read =
                open_resolved(&found.path).and_then(|file| file.take(found.bytes).read_to_end(&mut bytes));
            let now = found.path.symlink_metadata().map(|now| (now.len(), changed(&now)));
            if now.ok() != Some((found.bytes, found.changed)) {
                return Ok(None);
            }
            Ok(Some(read.map(|_| bytes)?))
        })
        .await
    }
}

fn changed(metadata: &Metadata) -> SystemTime {
    let since = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH + since
}

/// One watched folder.
pub struct Arrivals {
    folder: PathBuf,
    most_files: usize,
    notifier: Option<Arc<Notifier>>,
    /// The size and time of each new file, and since when it has had them.
    unchanged: HashMap<PathBuf, ((u64, SystemTime), Instant)>,
    last_listing: Duration,
}

impl Arrivals {
    /// For a resolved path. A folder with more than `most_files` can't be listed.
    pub fn new(folder: PathBuf, most_files: usize) -> Self {
        let notifier = Notifier::new().ok().map(Arc::new);
        Self { folder, most_files, notifier, unchanged: HashMap::new(), last_listing: Duration::ZERO }
    }

    /// The files in the folder and below it, except hidden and unfinished ones. Links are not followed.
    pub async fn list(&mut self, core: &Core) -> Result<Vec<Found>> {
        let (home, folder, notifier) = (core.home.clone(), self.folder.clone(), self.notifier.clone());
        let (most, began) = (self.most_files, Instant::now());
        let listed = blocking(move || list(&home, &folder, most, notifier.as_deref())).await;
        self.last_listing = began.elapsed();
        listed
    }

    /// Of the `new` files, those that have stayed unchanged for `quiet` and that nobody has open for writing, oldest
    /// first. Also returns how long it is until another has stayed unchanged for so long.
    pub async fn settled(
        &mut self,
        new: Vec<Found>,
        quiet: Duration,
    ) -> Result<(Vec<Found>, Option<Duration>)> {
        let (before, mut settled, mut soonest) =
            (std::mem::take(&mut self.unchanged), Vec::new(), None::<Duration>);
        for file in new {
            let state = (file.bytes, file.changed);
            let since =
                before.get(&file.path).filter(|(old, _)| *old == state).map_or_else(Instant::now, |it| it.1);
            self.unchanged.insert(file.path.clone(), (state, since));
            match quiet.checked_sub(since.elapsed()) {
                Some(left) => soonest = Some(soonest.map_or(left, |other| other.min(left))),
                None if self.notifier.as_ref().is_some_and(|it| it.is_unclosed(&file.path, file.bytes)) => {}
                None => settled.push(file),
            }
        }
        if !settled.is_empty() {
            let open = blocking(|| Ok(open_for_writing())).await?;
            settled.retain(|file| !open.contains(&file.path));
        }
        settled.sort_by(|one, other| (one.changed, &one.path).cmp(&(other.changed, &other.path)));
        Ok((settled, soonest))
    }

    /// Waits until the folder may have changed, or for `at_most`. After a slow listing it waits longer, to spare the CPU.
    pub async fn wait(&self, at_most: Option<Duration>, quiet: Duration) {
        let least = (quiet / 8).max((self.last_listing * 9).min(LONGEST_REST));
        let changed = async {
            match &self.notifier {
                Some(notifier) => notifier.changed().await,
                None => tokio::time::sleep(POLL_EVERY).await,
            }
        };
        let _ = tokio::join!(
            tokio::time::sleep(least),
            tokio::time::timeout(at_most.unwrap_or(LIST_EVERY).min(LIST_EVERY), changed)
        );
    }
}

fn list(home: &Home, folder: &Path, most: usize, notifier: Option<&Notifier>) -> Result<Vec<Found>> {
    let unreadable =
        |error: std::io::Error| Error::failed(format!("{} can't be read: {error}", folder.display()));
    notifier.into_iter().for_each(Notifier::begin_listing);
    fs::read_dir(folder).map_err(unreadable)?;
    if folder.canonicalize().map_err(unreadable)? != folder {
        return Err(Error::failed(format!("{} has become a link to another folder", folder.display())));
    }
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(is_ignored(entry.file_name()) || home.is_engine_own(entry.path(), Access::Read))
    };
    let mut files = Vec::new();
    for (index, entry) in
        walkdir::WalkDir::new(folder).into_iter().filter_entry(is_wanted).flatten().enumerate()
    {
        if index > most {
            return Err(Error::limit(format!(
                "{} holds more than {most} files and folders",
                folder.display()
            )));
        } else if entry.file_type().is_dir() {
            notifier.into_iter().for_each(|notifier| notifier.watch(entry.path()));
        } else if let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file) {
            // Firefox keeps an empty file under a download's name until the download is complete.
            if metadata.len() > 0 || !entry.path().with_added_extension("part").exists() {
                files.push(Found::of(folder, entry.into_path(), &metadata));
            }
        }
    }
    Ok(files)
}

fn is_ignored(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name.starts_with(['.', '~'])
        || name.ends_with('~')
        || ["thumbs.db", "desktop.ini"].contains(&name.as_str())
        || name.rsplit_once('.').is_some_and(|(_, extension)| UNFINISHED_EXTENSIONS.contains(&extension))
}

/// The files that the user's processes have open for writing, where the system has `/proc`.
fn open_for_writing() -> HashSet<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors = inside("/proc".into()).flat_map(|process| inside(process.path().join("fd")));
    // The mode of a descriptor's link tells how the file was opened.
    let writing = descriptors.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
    writing.filter_map(|link| link.path().read_link().ok()).collect()
}
