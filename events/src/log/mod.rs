//! The append-only log.
//!
//! Appending happens in memory, under one lock, and gives each event its position, its pointer to
//! the one before it in its stream, and its link in the hash chain. One thread then commits whatever
//! is pending as a group. `docs/storage.md` has the layout and the guarantees.

mod batch;
mod cache;
mod compact;
mod disk;
mod error;
mod export;
mod mirror;
mod options;
mod pack;
mod progress;
mod read;
mod redact;
mod rewriter;
mod select;
mod sizes;
mod state;
mod tables;
mod verify;
mod walk;
mod writer;

use std::{fmt, path::Path, sync::Arc, thread, time::Duration};

use parking_lot::{Condvar, Mutex, RwLock};
use tokio::sync::watch;
use uuid::Uuid;

use self::{
    batch::StagedEvent,
    disk::{Disk, Recovered},
    pack::Packer,
    read::Caches,
    state::{Phase, State},
    writer::{MAX_PENDING_BYTES, Writer},
};
use crate::{Clock, Draft, HomeCreated, Masker, Owner, Record, Seq, Stream, Work, block_in_place};

pub use self::{
    batch::Batch,
    compact::Compacted,
    error::LogError,
    export::{Exported, Import, MAX_CHUNK_BYTES},
    mirror::mirror,
    options::{CrashPoint, Cut, Fault, Options},
    progress::{Health, Progress, StallWatch},
    redact::Edit,
    verify::Verified,
    walk::Walk,
};

/// The largest stored body.
pub const MAX_BODY_BYTES: usize = 64 << 20;
/// The most that the bodies of one batch may add up to.
pub const MAX_BATCH_BYTES: usize = 256 << 20;

/// How long closing waits for a compaction or a redaction to notice.
const REWRITE_GRACE: Duration = Duration::from_secs(5);

/// The result of one append. Work that it both opened and closed is in both lists.
pub struct Appended<'a> {
    /// The appended events, in order.
    pub records: &'a [Arc<Record>],
    /// The work that they opened.
    pub opened: &'a [Work],
    /// The work that they closed.
    pub closed: &'a [Work],
}

/// A value that changes whenever bodies in the log are erased or replaced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revision(usize, Seq);

type Observer = Arc<dyn Fn(&Appended<'_>) + Send + Sync>;

/// A handle to the log, which is cheap to clone. Dropping the last handle closes the log.
#[derive(Clone)]
pub struct Log(Arc<Handle>);

/// State that the handles share and the writer doesn't.
struct Handle {
    shared: Arc<Shared>,
    home: Uuid,
    options: Options,
    masker: Masker,
    observer: RwLock<Option<Observer>>,
    writer: Mutex<WriterThread>,
}

struct WriterThread {
    thread: Option<thread::JoinHandle<Result<(), LogError>>>,
    outcome: Result<(), LogError>,
}

/// State that the handles share with the writer.
struct Shared {
    state: Mutex<State>,
    wake_writer: Condvar,
    /// Signalled when the writer takes the pending events, commits them, stalls or stops.
    writer_changed: Condvar,
    progress: watch::Sender<Progress>,
    disk: Disk,
    caches: Caches,
    /// Compaction removes bodies, so it holds the write lock. Verification and export hold the read lock.
    compaction_lock: RwLock<()>,
}

impl Log {
    /// Opens or creates the log in `dir`; a new one starts with `home_created`.
    pub fn open(dir: &Path, options: Options) -> Result<Self, LogError> {
        let (disk, Recovered { tables, tail_bytes }) = Disk::open(dir)?;
        let (mut state, mut packer) = (State::new(tables), Packer::new()?);
        if state.tables.head == Seq::START {
            let mut batch = Batch::new(&state.tables, options.clock.now(), Masker::default());
            let first = batch.add(Draft::new(Stream::Engine, HomeCreated { home: Uuid::new_v4() }));
            let events = batch.finish()?;
            state.append(events);
            disk.commit(&std::mem::take(&mut state.pending).events, &mut packer)?;
            state.committed(first);
        }
        let home = read_home(&disk)?;
        let shared = Arc::new(Shared {
            progress: watch::Sender::new(Progress { durable: state.durable, health: Health::Writing }),
            state: Mutex::new(state),
            wake_writer: Condvar::new(),
            writer_changed: Condvar::new(),
            disk,
            caches: Caches::default(),
            compaction_lock: RwLock::new(()),
        });
        let writer = Writer { shared: shared.clone(), packer, tail_bytes };
        let thread = thread::Builder::new().name("silica-log".into()).spawn(|| writer.run());
        let thread = Some(thread.map_err(|error| LogError::io(dir, error))?);
        let writer = Mutex::new(WriterThread { thread, outcome: Ok(()) });
        Ok(Self(Arc::new(Handle {
            shared,
            home,
            options,
            masker: Masker::default(),
            observer: RwLock::new(None),
            writer,
        })))
    }

    /// The id that distinguishes this log from every other.
    pub fn home(&self) -> Uuid {
        self.0.home
    }

    /// The secrets that are masked in every event that is appended.
    pub fn masker(&self) -> &Masker {
        &self.0.masker
    }

    /// Whether the log refuses every event.
    pub fn is_read_only(&self) -> bool {
        self.0.options.read_only
    }

    /// The clock that gives events their time.
    pub fn clock(&self) -> &Clock {
        &self.0.options.clock
    }

    /// Runs `build` under the log's lock and appends what it added, unless it fails or panics. The
    /// events can be read at once, and are durable after `sync`.
    ///
    /// `build` must not call the log, which would deadlock; the batch has the queries that it needs. When
    /// appends are several megabytes ahead of the disk, this blocks until the writer catches up.
    pub fn append<T, E: From<LogError>>(
        &self,
        build: impl FnOnce(&mut Batch<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.append_when(true, build)
    }

    /// Appends a batch. Only a redaction appends without waiting for its own pause to end.
    fn append_when<T, E: From<LogError>>(
        &self,
        unpaused: bool,
        build: impl FnOnce(&mut Batch<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let (mut build, mut built) = (Some(build), None);
        self.append_if(unpaused, &mut |batch| {
            built = build.take().map(|build| build(batch));
            matches!(built, Some(Ok(_)))
        })?;
        built.expect("the batch was built unless appending failed")
    }

    /// Appends the batch if `build` returns true. This is not generic, so it is compiled only once.
    fn append_if(
        &self,
        unpaused: bool,
        build: &mut dyn FnMut(&mut Batch<'_>) -> bool,
    ) -> Result<(), LogError> {
        if self.is_read_only() {
            return Err(LogError::ReadOnly);
        }
        let shared = self.shared();
        let mut state = shared.state.lock();
        let is_behind = |state: &mut State| {
            (unpaused && state.is_paused && !state.is_ending())
                || (state.pending.bytes >= MAX_PENDING_BYTES && state.phase == Phase::Writing)
        };
        if is_behind(&mut state) {
            block_in_place(|| shared.writer_changed.wait_while(&mut state, is_behind));
        }
        state.check_writing()?;
        let mut batch = Batch::new(&state.tables, self.clock().now(), self.masker().clone());
        if !build(&mut batch) {
            return Ok(());
        }
        let events = batch.finish()?;
        if events.is_empty() {
            return Ok(());
        }
        if let Some(cut) = self.cut(&events) {
            if cut == Cut::After {
                state.queue(events);
            }
            state.end(Phase::Cut);
            drop(state);
            self.0.begin_shutdown();
            return Err(LogError::Closed);
        }
        let was_idle = state.pending.events.is_empty();
        let (records, rows) = state.append(events);
        let wake = was_idle || state.pending.bytes >= MAX_PENDING_BYTES;
        drop(state);
        if wake {
            shared.wake_writer.notify_one();
        }
        let observer = self.0.observer.read().clone();
        if let Some(observer) = observer {
            observer(&Appended { records: &records, opened: &rows.opened, closed: &rows.closed });
        }
        Ok(())
    }

    /// Appends a batch of one event, and returns its position.
    pub fn append_one(&self, draft: Draft) -> Result<Seq, LogError> {
        self.append(|batch| Ok(batch.add(draft)))
    }

    /// Sets the only observer. It is called after each append, outside the log's lock and on the appender's
    /// thread, so calls for two appends can overlap or arrive out of order. Closing the log drops it.
    pub fn observe(&self, observer: impl Fn(&Appended<'_>) + Send + Sync + 'static) {
        let _replaced = self.0.observer.write().replace(Arc::new(observer));
        if self.shared().state.lock().is_ending() {
            self.0.begin_shutdown();
        }
    }

    /// The last event appended, durable or not.
    pub fn head(&self) -> Seq {
        self.shared().state.lock().tables.head
    }

    /// A stream's last event, or [`Seq::START`] if it has none.
    pub fn stream_head(&self, stream: Stream) -> Result<Seq, LogError> {
        Ok(self.shared().state.lock().tables.stream_head(stream))
    }

    /// Every stream that has events.
    pub fn streams(&self) -> Result<Vec<Stream>, LogError> {
        Ok(self.shared().state.lock().tables.stream_heads.keys().copied().collect())
    }

    /// All open work, oldest first.
    pub fn open_work(&self) -> Vec<Work> {
        self.shared().state.lock().tables.work.values().copied().collect()
    }

    /// The work that the event `id` opened, if it is still open.
    pub fn work(&self, id: Seq) -> Option<Work> {
        self.shared().state.lock().tables.work.get(&id).copied()
    }

    /// Whether this owner's bodies read as erased.
    pub fn is_erased(&self, owner: Owner) -> bool {
        self.shared().state.lock().tables.erased.contains(&owner)
    }

    /// The number of erased owners. No record is erased while this number stays the same.
    pub fn erasures(&self) -> usize {
        self.shared().state.lock().tables.erased.len()
    }

    /// No record changes while this stays the same.
    pub fn revision(&self) -> Revision {
        let state = self.shared().state.lock();
        Revision(state.tables.erased.len(), state.last_redaction)
    }

    /// The owners that were erased.
    pub fn erased(&self) -> Vec<Owner> {
        self.shared().state.lock().tables.erased.iter().copied().collect()
    }

    /// For tests: makes commits fail in this way, until it is called with `None`.
    pub fn inject_fault(&self, fault: Option<Fault>) {
        *self.shared().disk.fault.lock() = fault;
    }

    /// Writes the pending events, stops the writer and releases the store, even while other handles exist.
    /// This blocks. It fails if the pending events still can't be written, and they may then be lost.
    pub fn close(&self) -> Result<(), LogError> {
        let closed = self.0.close();
        // A rewrite fails at its next read. Until then it writes to a folder that the next opening reuses.
        drop(self.shared().compaction_lock.try_read_for(REWRITE_GRACE));
        closed
    }

    fn shared(&self) -> &Shared {
        &self.0.shared
    }

    fn cut(&self, events: &[StagedEvent]) -> Option<Cut> {
        let crash_point = self.0.options.crash_point.as_ref()?;
        events.iter().fold(None, |cut, event| cut.or(crash_point(&event.record)))
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log").field("home", &self.0.home).finish_non_exhaustive()
    }
}

impl Handle {
    fn close(&self) -> Result<(), LogError> {
        self.shared.state.lock().end(Phase::Closing);
        self.begin_shutdown();
        let mut writer = self.writer.lock();
        if let Some(thread) = writer.thread.take() {
            let panicked = |_| Err(LogError::Stalled("its writer panicked".into()));
            writer.outcome = thread.join().unwrap_or_else(panicked);
        }
        writer.outcome.clone()
    }

    /// Wakes the writer so that it stops, and drops the observer, which may hold a handle to this log.
    fn begin_shutdown(&self) {
        self.shared.wake_writer.notify_one();
        let _dropped_outside_its_lock = self.observer.write().take();
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!(%error, "the log closed with events that were not yet durable");
        }
    }
}

fn read_home(disk: &Disk) -> Result<Uuid, LogError> {
    let pack = disk.pack(Seq(1))?;
    let first = pack.events.first().map(|stored| disk.event(&pack, stored)).transpose()?;
    let created = first.as_ref().and_then(<HomeCreated as crate::Payload>::of);
    created.map(|created| created.home).ok_or_else(|| LogError::damaged(Seq(1), "it is not `home_created`"))
}
