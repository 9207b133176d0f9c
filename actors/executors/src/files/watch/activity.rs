//! Learning from the kernel which folders a command left alone, so that they needn't be scanned again.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

#[cfg(target_os = "linux")]
pub(super) use self::inotify::Activity;

#[cfg(target_os = "linux")]
mod inotify {
    use std::{mem::MaybeUninit, os::fd::OwnedFd};

    use parking_lot::Mutex;
    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        io::Errno,
    };

    use super::*;

    /// The user's other programs share the system's supply of watches.
    const MAX_FOLDERS: usize = 16_000;
    const CHANGES: WatchFlags = WatchFlags::ALL_EVENTS
        .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE))
        .union(WatchFlags::ONLYDIR.union(WatchFlags::DONT_FOLLOW));
    /// After these, a watch no longer says what happened at its path, or below it.
    const LOST_TRACK: ReadFlags =
        ReadFlags::QUEUE_OVERFLOW.union(ReadFlags::MOVE_SELF).union(ReadFlags::UNMOUNT);

    pub(in crate::files::watch) struct Activity {
        queue: Option<OwnedFd>,
        watched: Mutex<Vec<(i32, PathBuf)>>,
    }

    impl Activity {
        pub fn new() -> Self {
            Self {
                queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
                watched: Mutex::default(),
            }
        }

        /// Watches a folder from now on, if the system allows it.
        pub fn watch(&self, folder: &Path) {
            let queue = self.queue.as_ref().filter(|_| self.watched.lock().len() < MAX_FOLDERS);
            if let Some(id) = queue.and_then(|queue| inotify::add_watch(queue, folder, CHANGES).ok()) {
                self.watched.lock().push((id, folder.to_owned()));
            }
        }

        /// The watched folders in which nothing has changed.
        pub fn quiet(self) -> HashSet<PathBuf> {
            let Some(queue) = self.queue else { return HashSet::new() };
            let (mut buffer, mut busy) = ([MaybeUninit::uninit(); 16 << 10], HashSet::new());
            let mut events = inotify::Reader::new(&queue, &mut buffer);
            let is_complete = loop {
                match events.next() {
                    Ok(event) if !event.events().intersects(LOST_TRACK) => _ = busy.insert(event.wd()),
                    ended => break ended.is_err_and(|error| error == Errno::AGAIN),
                }
            };
            // Closing the queue waits for the kernel for several milliseconds.
            tokio::task::spawn_blocking(move || drop(queue));
            let quiet =
                self.watched.into_inner().into_iter().filter(|(id, _)| is_complete && !busy.contains(id));
            quiet.map(|(_, folder)| folder).collect()
        }
    }
}

/// On other systems, every folder is scanned again.
#[cfg(not(target_os = "linux"))]
pub(super) struct Activity;

#[cfg(not(target_os = "linux"))]
impl Activity {
    pub fn new() -> Self {
        Self
    }

    pub fn watch(&self, _folder: &Path) {}

    pub fn quiet(self) -> HashSet<PathBuf> {
        HashSet::new()
    }
}
