//! Linux's notifications of changes in a folder. They also tell of writers that belong to other users.

use std::{
    collections::HashMap,
    ffi::OsStr,
    io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use tokio::io::unix::AsyncFd;

/// A file can be changed without being opened, so a close is awaited for only this long after the last write.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Notifier {
    inotify: AsyncFd<OwnedFd>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    folders: HashMap<i32, PathBuf>,
    /// When each file that has not been closed since was created or written, and whether it was written.
    unclosed: HashMap<PathBuf, (Instant, bool)>,
    has_changed: bool,
}

impl Notifier {
    #[allow(
        deprecated,
        reason = "it is unsound only for a type that can swap its descriptor, which `OwnedFd` can't"
    )]
    pub fn new() -> io::Result<Self> {
        let inotify = AsyncFd::new(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?;
        Ok(Self { inotify, state: Mutex::default() })
    }

    /// Past the system's limit on watches, a folder is only listed from time to time.
    pub fn watch(&self, folder: &Path) {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVED_TO;
        let flags = names | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE_SELF;
        if let Ok(watch) = inotify::add_watch(self.inotify.get_ref(), folder, flags) {
            self.state.lock().folders.insert(watch, folder.to_owned());
        }
    }

    /// Forgets the changes that the listing which begins now will find.
    pub fn begin_listing(&self) {
        self.read();
        let mut state = self.state.lock();
        state.unclosed.retain(|_, (time, _)| time.elapsed() < LONGEST_PAUSE);
        state.has_changed = false;
    }

    /// A new hard link is never closed, so only an empty file counts as open from its creation.
    pub fn is_unclosed(&self, file: &Path, bytes: u64) -> bool {
        self.read();
        self.state.lock().unclosed.get(file).is_some_and(|&(_, was_written)| was_written || bytes == 0)
    }

    /// Waits for a change since the last listing began.
    pub async fn changed(&self) {
        while !self.read() {
            let Ok(mut ready) = self.inotify.readable().await else { return };
            ready.clear_ready();
        }
    }

    /// Takes in the waiting notifications, and returns whether anything has changed since the last listing began.
    fn read(&self) -> bool {
        let (mut state, mut buffer) = (self.state.lock(), [MaybeUninit::uninit(); 4096]);
        let mut reader = Reader::new(self.inotify.get_ref(), &mut buffer);
        while let Ok(event) = reader.next() {
            let (flags, name) =
                (event.events(), event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
            state.has_changed = true;
            match state.folders.get(&event.wd()).zip(name).map(|(folder, name)| folder.join(name)) {
                Some(file) if flags.intersects(ReadFlags::CREATE | ReadFlags::MODIFY) => {
                    state.unclosed.insert(file, (Instant::now(), flags.contains(ReadFlags::MODIFY)));
                }
                Some(file) => _ = state.unclosed.remove(&file),
                None if flags.contains(ReadFlags::IGNORED) => _ = state.folders.remove(&event.wd()),
                None if flags.contains(ReadFlags::QUEUE_OVERFLOW) => state.unclosed.clear(),
                None => {}
            }
        }
        state.has_changed
    }
}
