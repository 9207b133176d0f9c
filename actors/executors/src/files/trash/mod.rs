//! The trash: earlier contents of files that undo needs and the log doesn't hold, for a limited time.
//!
//! Contents are encrypted rather than masked, so a file with a secret in it comes back byte for byte.

mod store;

use std::path::Path;

use parking_lot::Mutex;
use silica_core::{Core, Error, Result, gate, settings::Limit};
use silica_events::{DAY_MS, KeptIn, Owner, PathState, ProjectId, Seq, TurnContext};

pub(super) use self::store::{Fallible, Store};
use super::{nofollow, stamp::Stamp};

/// Larger files leave a tenth of the trash free, so that they can't crowd out edits of source files.
const LARGE_BYTES: u64 = 1 << 20;

/// The engine's store of copies, which is opened on first use.
#[derive(Default)]
pub(super) struct Trash(Mutex<Option<Store>>);

/// Runs `work` in one transaction, which is on disk when this returns. It blocks.
pub(super) fn with<T>(core: &Core, work: impl FnOnce(&mut Store) -> Fallible<T>) -> Result<T> {
    let mut open = core.registry().get::<Trash>()?.0.lock();
    // After a failure the store is closed, which rolls the transaction back.
    let transaction = || -> Fallible<T> {
        let mut store = open.take().map_or_else(|| Store::open(&core.home.trash()), Ok)?;
        store.connection.execute_batch("BEGIN")?;
        let result = work(&mut store)?;
        store.connection.execute_batch("COMMIT")?;
        *open = Some(store);
        Ok(result)
    };
    transaction()
        .map_err(|error| Error::failed(format!("can't use {}: {error}", core.home.trash().display())))
}

/// Like [`with`], but does nothing if nothing was ever kept.
pub(super) fn if_any<T: Default>(core: &Core, work: impl FnOnce(&mut Store) -> Fallible<T>) -> Result<T> {
    if Store::exists(&core.home.trash()) { with(core, work) } else { Ok(T::default()) }
}

/// Closes the store, which also moves its write-ahead log into the file and deletes that log.
pub(super) fn close(core: &Core) {
    drop(core.registry().get::<Trash>().map(|trash| trash.0.lock().take()));
}

pub(super) fn megabytes(limit: Limit) -> u64 {
    u64::from(limit.get()) * 1_000_000
}

/// The owner of what a call does to a path: the project whose workspace holds it, or else the call's owner.
pub(super) fn owner(core: &Core, call: Seq, path: &Path) -> Result<Owner> {
    match gate::path_owner(core, &path.to_string_lossy(), &TurnContext::default()) {
        Some(project) => Ok(Owner::Project(project)),
        None => Ok(core.log.envelope(call)?.owner),
    }
}

pub(super) fn holds(core: &Core, copy: i64) -> bool {
    if_any(core, |store| store.number("SELECT count(*) FROM trash WHERE copy = ?", [copy])) == Ok(1)
}

/// Puts files into the trash, as far as they fit without pushing out any from the last day.
pub(super) struct Keeper<'a> {
    core: &'a Core,
    store: &'a mut Store,
    capacity: u64,
    room: u64,
}

impl<'a> Keeper<'a> {
    pub fn new(core: &'a Core, store: &'a mut Store) -> Fallible<Self> {
        let capacity = megabytes(core.settings()?.limits.trash_megabytes);
        let recent =
            store.number("SELECT sum(bytes) FROM trash WHERE time > ?", [core.clock().now().0 - DAY_MS])?;
        Ok(Self { core, store, capacity, room: capacity.saturating_sub(recent.unsigned_abs()) })
    }

    /// Takes up room for a file, if there is enough.
    pub fn reserve(&mut self, bytes: u64) -> bool {
        let fits =
            bytes.saturating_add(if bytes > LARGE_BYTES { self.capacity / 10 } else { 0 }) <= self.room;
        self.room -= if fits { bytes } else { 0 };
        fits
    }

    /// Keeps the file that is at a path now, for the sake of a `call`. The result is `Unread` if it can't.
    pub fn keep_file(&mut self, call: Seq, path: &Path, stamp: &Stamp) -> Fallible<PathState> {
        let file = nofollow::file(path).ok().filter(|_| self.reserve(stamp.bytes));
        match file.map(|(file, _)| self.store.add(None, file, stamp.bytes)).transpose()?.flatten() {
            Some((copy, hash)) => Ok(stamp.file(hash, self.insert(call, path, copy, stamp.bytes)?)),
            None => Ok(PathState::Unread(stamp.version())),
        }
    }

    /// Keeps a copy that a checkpoint has released.
    pub fn keep_copy(&mut self, call: Seq, path: &Path, copy: i64, bytes: u64) -> Fallible<KeptIn> {
        let release = "UPDATE copies SET released = NULL WHERE id = ? AND folder IS NULL";
        if self.reserve(bytes) && self.store.execute(release, [copy])? == 1 {
            return self.insert(call, path, copy, bytes);
        }
        Ok(KeptIn::Nowhere)
    }

    fn insert(&self, call: Seq, path: &Path, copy: i64, bytes: u64) -> Fallible<KeptIn> {
        let project =
            if let Owner::Project(id) = owner(self.core, call, path)? { Some(id.0.0 as i64) } else { None };
        let row = (copy, bytes as i64, self.core.clock().now().0, call.0 as i64, project);
        self.store.execute("INSERT OR REPLACE INTO trash VALUES (?, ?, ?, ?, ?)", row)?;
        Ok(KeptIn::Trash(copy))
    }
}

/// The time of the last noted trim that is a day ago or more, or 0. One trim a day is noted. Ages are measured
/// from it, so that a clock which is far ahead for less than a day deletes nothing early.
fn trusted_time(core: &Core, store: &Store) -> Fallible<i64> {
    let now = core.clock().now().0;
    let trusted = store.number("SELECT max(time) FROM trims WHERE time <= ?", [now - DAY_MS])?;
    store.execute("DELETE FROM trims WHERE time NOT BETWEEN ? AND ?", [trusted, now])?;
    let note = "INSERT INTO trims SELECT ? WHERE NOT EXISTS (SELECT 1 FROM trims WHERE time > ?)";
    store.execute(note, [now, now - DAY_MS]).map(|_| trusted)
}

/// Deletes what is too old, then the oldest files until the trash is within its size, and the copies that
/// nothing needs.
pub(super) fn trim(core: &Core, store: &mut Store) -> Fallible<()> {
    let limits = &core.settings()?.limits;
    let oldest = trusted_time(core, store)? - i64::from(limits.trash_days.get()) * DAY_MS;
    store.execute("DELETE FROM copies WHERE id IN (SELECT copy FROM trash WHERE time < ?)", [oldest])?;
    let capacity = megabytes(limits.trash_megabytes) as i64;
    if store.number("SELECT sum(bytes) FROM trash", [])? > capacity {
        let newer = "SELECT copy, sum(bytes) OVER (ORDER BY time DESC, copy DESC) AS total FROM trash";
        let evict = format!("DELETE FROM copies WHERE id IN (SELECT copy FROM ({newer}) WHERE total > ?)");
        store.execute(&evict, [capacity])?;
    }
    let unused = "SELECT id FROM folders WHERE used < ? AND id NOT IN (SELECT folder FROM running)";
    for [folder] in store.rows(unused, [oldest])? {
        store.drop_checkpoint(folder)?;
    }
    let unneeded = "DELETE FROM copies WHERE released < (SELECT coalesce(min(watch), 1 << 62) FROM running)
        AND id NOT IN (SELECT copy FROM trash)";
    store.execute(unneeded, []).map(drop)
}

/// One file in the trash.
pub(super) struct Trashed {
    pub copy: i64,
    /// The call whose change it was kept for.
    pub call: Seq,
    pub project: Option<ProjectId>,
}

/// Counts the files that are `wanted`. Unless it is a `dry_run`, it deletes them and every checkpoint, and
/// their bytes are gone when this returns.
pub(super) fn erase(
    core: &Core,
    dry_run: bool,
    wanted: impl Fn(&Store, &Trashed) -> Fallible<bool>,
) -> Result<usize> {
    let erased = if_any(core, |store| {
        let mut erased = 0;
        for [copy, call, project] in store.rows("SELECT copy, call, project FROM trash", [])? {
            let project = (project > 0).then_some(ProjectId(Seq(project as u64)));
            if wanted(store, &Trashed { copy, call: Seq(call as u64), project })? {
                erased += 1;
                store.execute("DELETE FROM copies WHERE id = ? AND NOT ?", (copy, dry_run))?;
            }
        }
        if !dry_run {
            store.execute("DELETE FROM copies WHERE id NOT IN (SELECT copy FROM trash)", [])?;
            store.execute("DELETE FROM folders", [])?;
            store.generation = uuid::Uuid::new_v4();
        }
        Ok(erased)
    });
    close(core);
    erased
}
