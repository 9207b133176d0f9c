//! Recording what a command does to a folder, so that undo can take it back.
//!
//! Each folder has a checkpoint, which is brought up to date before a command and after it. Git is not run, and
//! `.git` is neither entered nor changed.

mod activity;
mod checkpoint;
mod compare;
mod scan;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use silica_core::{
    Core, Result,
    gate::{Policy, resource},
    tool::Call,
};
use silica_events::{
    Access, Draft, Envelope, FolderCompared, FolderWatched, PathChange, PathsChanged, PermissionType, Seq,
    Stream, Verdict,
};
use uuid::Uuid;

use self::{
    activity::Activity,
    checkpoint::Checkpoint,
    compare::{Differences, Period},
    scan::{Moment, Scan},
};
use super::{
    blocking, change, stamp,
    trash::{self, Fallible, Keeper, Store},
};

/// One command can have two folders, and commands in different repositories run side by side.
const CHECKPOINTS_IN_MEMORY: usize = 4;

/// The commands that are running, and the checkpoints that were used last.
#[derive(Default)]
pub(super) struct Watches {
    /// The key is the position of the `folder_watched` event.
    running: Mutex<BTreeMap<Seq, Running>>,
    recent: Mutex<Vec<(CheckpointKey, Arc<Checkpoint>)>>,
}

/// A checkpoint's folder, by its id, and the store's generation.
type CheckpointKey = (i64, Uuid);

struct Running {
    call: Seq,
    before: Arc<Checkpoint>,
    activity: Activity,
    has_ended: bool,
    goes_on: bool,
}

/// The watch over the folders of one command. If it is dropped, as by a cancel, it ends in the background.
pub(crate) struct Watch {
    core: Core,
    events: Vec<Seq>,
}

impl Watch {
    /// Saves the state of the working folder, and that of `cwd` if it lies elsewhere and the call may change it.
    /// `time` is the command's time limit. If a folder can't be saved, the log says why and the command still runs.
    pub async fn begin(call: &Call, cwd: &Path, time: Duration) -> Result<Self> {
        let mut folders = vec![call.working_folder()];
        if !cwd.starts_with(call.working_folder())
            && call.foresee(resource::path_permission(cwd, Some(Access::Write))?).await? == Verdict::Allow
        {
            folders.retain(|working| !working.starts_with(cwd));
            folders.push(cwd.to_owned());
        }
        let (core, id, stream) = (call.core().clone(), call.id(), Stream::Being(call.being().id));
        blocking(move || {
            settle(&core);
            let mut watch = Self { core: core.clone(), events: Vec::new() };
            for folder in folders {
                let watched = FolderWatched { folder: folder.to_string_lossy().into_owned() };
                let draft =
                    Draft::new(stream, watched).caused_by(id).owned_by(trash::owner(&core, id, &folder)?);
                let event = core.log.append_one(draft)?;
                watch.events.push(event);
                if let Err(error) =
                    trash::with(&core, |store| start(&core, store, (event, id), &folder, time))
                {
                    core.registry().get::<Watches>()?.running.lock().remove(&event);
                    record(&core, event, &[], Err(error.message))?;
                }
            }
            Ok(watch)
        })
        .await
    }

    /// Records what has changed since [`Watch::begin`], and whether the command `goes_on` unwatched.
    pub async fn end(mut self, goes_on: bool) -> Result<()> {
        self.end_in_background(goes_on).await.map_err(silica_core::Error::other)
    }

    fn end_in_background(&mut self, goes_on: bool) -> tokio::task::JoinHandle<()> {
        let (core, events) = (self.core.clone(), std::mem::take(&mut self.events));
        if let Ok(watches) = core.registry().get::<Watches>() {
            let mut running = watches.running.lock();
            running
                .iter_mut()
                .filter(|(event, _)| events.contains(event))
                .for_each(|(_, it)| (it.has_ended, it.goes_on) = (true, goes_on));
        }
        self.core.tree().runtime().spawn_blocking(move || settle(&core))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !self.events.is_empty() {
            self.end_in_background(false);
        }
    }
}

fn start(
    core: &Core,
    store: &mut Store,
    (event, call): (Seq, Seq),
    root: &Path,
    time: Duration,
) -> Fallible<()> {
    let activity = Activity::new();
    let before = match refresh(core, store, root, Moment::Before(&activity))? {
        Ok(before) => before,
        Err(why) => return Ok(record(core, event, &[], Err(why))?),
    };
    let began = stamp::now();
    let ends = began.saturating_add(time.as_nanos().try_into().unwrap_or(i64::MAX));
    store.execute(
        "INSERT OR REPLACE INTO running VALUES (?, ?, ?, ?)",
        [event.0 as i64, store.id_of(root), began, ends],
    )?;
    let running = Running { call, before, activity, has_ended: false, goes_on: false };
    core.registry().get::<Watches>()?.running.lock().insert(event, running);
    Ok(())
}

/// Records the changes of every command that has ended, or that a cancel or a crash cut off. It blocks.
pub(crate) fn settle(core: &Core) {
    let Ok(watches) = core.registry().get::<Watches>() else { return };
    let rows =
        trash::if_any(core, |store| store.rows::<1>("SELECT watch FROM running", [])).unwrap_or_default();
    for event in rows.into_iter().map(|[event]| Seq(event as u64)) {
        let finished = trash::with(core, |store| {
            let mut all = watches.running.lock();
            if all.get(&event).is_some_and(|it| !it.has_ended && core.log.work(it.call).is_some()) {
                return Ok(());
            }
            let running = all.remove(&event);
            drop(all);
            finish(core, store, event, running)
        });
        // The row stays, so this is tried again.
        if let Err(error) = finished {
            tracing::warn!(%event, %error, "a command's changes to files are not recorded yet");
        }
    }
}

/// Like [`settle`], at a shutdown. Every command has been killed by then.
pub(super) fn settle_all(core: &Core) {
    let Ok(watches) = core.registry().get::<Watches>() else { return };
    let ended = watches.running.lock().values_mut().map(|running| running.has_ended = true).count();
    if ended > 0 {
        settle(core);
    }
}

/// Without `running`, the engine has stopped meanwhile, and the folder's stored checkpoint is the earlier state.
fn finish(core: &Core, store: &mut Store, event: Seq, running: Option<Running>) -> Fallible<()> {
    let Some([id, began, ends]) = store
        .rows("DELETE FROM running WHERE watch = ? RETURNING folder, began, ends", [event.0 as i64])?
        .pop()
    else {
        return Ok(());
    };
    // A crash may have lost the event. Then the command never began.
    let Ok(watched) = core.log.record(event) else { return Ok(()) };
    let root = watched.get::<FolderWatched>().map(|watched| Path::new(&watched.folder));
    let Some((root, call)) = root.filter(|root| store.id_of(root) == id).zip(watched.envelope.cause) else {
        return Ok(());
    };
    let later =
        running.as_ref().filter(|it| it.goes_on).map(|_| "the background after its call returned".to_owned());
    let (before, quiet, ends) = match running {
        Some(Running { before, activity, .. }) => (before, activity.quiet(), i64::MAX),
        None => (last(core, store, id)?, HashSet::new(), ends),
    };
    let after = match refresh(core, store, root, Moment::After(&quiet))? {
        Ok(after) => after,
        Err(why) => return Ok(record(core, event, &[], Err(why))?),
    };
    let mut differences = Differences::of(&before, &after);
    let is_recorded = differences.drop_others(core, event, call)?;
    let changes = differences.into_changes(&mut Keeper::new(core, store)?, call, Period { began, ends })?;
    if !is_recorded {
        record(
            core,
            event,
            &changes,
            Ok(compare::unwatched(&after, root).into_iter().chain(later).collect()),
        )?;
    }
    // The events reach the disk first, since a crash before the commit only repeats this comparison.
    if !changes.is_empty() {
        core.log.sync_blocking()?;
    }
    trash::trim(core, store)
}

/// A folder's newest checkpoint.
fn last(core: &Core, store: &Store, folder: i64) -> Fallible<Arc<Checkpoint>> {
    let cached = core.registry().get::<Watches>()?.recent.lock().clone();
    match cached.into_iter().find(|(key, _)| *key == (folder, store.generation)) {
        Some((_, checkpoint)) => Ok(checkpoint),
        None => Checkpoint::load(store, folder).map(Arc::new),
    }
}

/// Makes and stores a new checkpoint. The inner error says why this folder can't have one.
fn refresh(
    core: &Core,
    store: &mut Store,
    root: &Path,
    moment: Moment<'_>,
) -> Fallible<Result<Arc<Checkpoint>, String>> {
    let (folder, settings) = (store.id_of(root), core.settings()?);
    let (old, excluded) = (last(core, store, folder)?, excluded(core)?);
    let scan = Scan { root, old: &old, limits: &settings.limits, excluded: &excluded, moment };
    let mut new = match scan.list() {
        Ok(new) => new,
        Err(why) => return Ok(Err(why)),
    };
    scan.copy(store, folder, &mut new)?;
    new.save(store, folder, &old, core.log.head(), core.clock().now())?;
    let new = Arc::new(new);
    let mut recent = core.registry().get::<Watches>()?.recent.lock();
    recent.retain(|((other, generation), _)| *other != folder && *generation == store.generation);
    recent.insert(0, ((folder, store.generation), Arc::clone(&new)));
    recent.truncate(CHECKPOINTS_IN_MEMORY);
    Ok(Ok(new))
}

/// The home, and the paths that the ACL lets no being read.
fn excluded(core: &Core) -> Result<Vec<PathBuf>> {
    core.entity::<Policy>(()).read(|policy| {
        let denied =
            policy.rules().iter().filter(|rule| rule.verdict == Verdict::Deny).map(|rule| &rule.scope);
        let denied = denied.filter(|scope| {
            scope.permission_type == PermissionType::Filesystem
                && matches!(scope.access, None | Some(Access::Read))
        });
        denied.map(|scope| PathBuf::from(&scope.resource)).chain([core.home.root().to_owned()]).collect()
    })
}

/// Appends the outcome of a watch: the changes and the unwatched folders, or why nothing was compared.
fn record(
    core: &Core,
    watch: Seq,
    changes: &[PathChange],
    outcome: Result<Vec<String>, String>,
) -> Result<()> {
    let Envelope { stream, cause, owner, .. } = core.log.envelope(watch)?;
    let compared =
        FolderCompared { watch, unwatched: outcome.clone().unwrap_or_default(), failure: outcome.err() };
    let changed = changes
        .chunks(change::PER_EVENT)
        .map(|some| Draft::new(stream, PathsChanged { changes: some.to_vec() }));
    core.log.append(|batch| {
        for draft in changed.chain([Draft::new(stream, compared)]) {
            batch.add(draft.caused_by(cause).owned_by(owner));
        }
        Ok(())
    })
}
