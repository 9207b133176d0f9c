//! Forgetting: taking a text, a memory or what some turns said out of the log, the caches and the other stores.
//!
//! A [`Plan`] says what goes. It is saved before anything changes and deleted after everything has. Each step
//! can be repeated, so the next start finishes a plan that it finds.

mod fields;
mod pending;
mod plan;
mod redactor;
mod requests;
mod rows;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use silica_core::{
    Core, Error, Lifecycle, Registry, Result, being,
    blocking::blocking,
    forget::{Forget, Target},
};
use silica_events::{Finder, Record, Seq, Stream, WorkKind};
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

use self::redactor::Redactor;
pub use self::{
    pending::FILE as PENDING_FILE,
    plan::{Plan, SHORTEST_TEXT_CHARS},
    redactor::Tally,
};

/// How long a forgetting waits for replies that are being written with the forgotten turns in view.
const REPLY_TIMEOUT: Duration = Duration::from_secs(20);

/// Is told a stage, how many events it has done, and how many there are.
pub type Progress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

/// What a forgetting erased, or would erase.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The `forgotten` event, unless it was a dry run.
    pub event: Option<Seq>,
    /// What changed in the log.
    pub tally: Tally,
    /// A line about each item in another store.
    pub stores: Vec<String>,
}

/// There is one forgetting at a time.
#[derive(Default)]
struct Lock(Arc<Mutex<()>>);

pub(crate) fn register(registry: &mut Registry) {
    registry.add(Arc::new(Lock::default()));
}

/// Finds what a plan would erase, and changes nothing.
pub async fn preview(core: &Core, mut plan: Plan, progress: Progress) -> Result<Outcome> {
    add_contents(core, &mut plan).await?;
    let (target, own) = (Arc::new(plan.target()?), core.clone());
    let stores = in_stores(core, &target, true).await?;
    let tally = blocking(move || {
        let mut redactor = Redactor::new(&own, &plan, &target, Seq(u64::MAX))?;
        let report = reporter(&own, "searching the log", &progress);
        own.log.preview_redaction(&mut |record, body| redactor.edit(report(record), body))?;
        Ok(redactor.tally)
    });
    Ok(Outcome { event: None, tally: tally.await?, stores })
}

/// Finishes the forgetting that a crash or an error cut short, if there is one.
pub async fn finish_pending(core: &Core) -> Result<()> {
    lock_after_pending(core).await.map(drop)
}

/// A forgetting whose plan is saved, so that it happens even if the engine stops.
pub struct Begun {
    core: Core,
    plan: Plan,
    lock: OwnedMutexGuard<()>,
}

/// Waits for other forgettings to end, and saves the plan.
pub async fn begin(core: &Core, mut plan: Plan) -> Result<Begun> {
    let lock = lock_after_pending(core).await?;
    add_contents(core, &mut plan).await?;
    // The plan names events by position, so they must not be lost in a crash.
    core.log.sync().await?;
    let (own, saved) = (core.clone(), plan.clone());
    blocking(move || pending::save(&own.home, &saved)).await?;
    Ok(Begun { core: core.clone(), plan, lock })
}

impl Begun {
    /// Deletes the plan, and erases nothing.
    pub async fn abandon(self) -> Result<()> {
        let home = self.core.home.clone();
        blocking(move || pending::remove(&home)).await
    }

    /// Erases all that the plan names. It goes on even if this future is dropped.
    pub async fn finish(self, progress: Progress) -> Result<Outcome> {
        let (Self { core, plan, lock }, (sender, outcome)) = (self, oneshot::channel());
        core.clone().tree().spawn(async move {
            let _ = sender.send(erase(&core, plan, progress).await);
            drop(lock);
        });
        let stopped = |_| Err(Error::failed("the engine stopped"));
        outcome.await.unwrap_or_else(stopped).map_err(|Error { code, message }| Error {
            code,
            message: format!("the forgetting is not finished, and the next start finishes it: {message}"),
        })
    }
}

async fn lock_after_pending(core: &Core) -> Result<OwnedMutexGuard<()>> {
    let (lock, home) = (Arc::clone(&core.registry().get::<Lock>()?.0).lock_owned().await, core.home.clone());
    if let Some(plan) = blocking(move || pending::read(&home)).await? {
        tracing::info!("finishing a forgetting that was cut short");
        erase(core, plan, Arc::new(|_, _, _| {})).await?;
    }
    Ok(lock)
}

async fn erase(core: &Core, plan: Plan, progress: Progress) -> Result<Outcome> {
    // Whether a project was erased is certain only once the log is on disk.
    core.log.sync().await?;
    let mut outcome = Outcome::default();
    if plan.is_due(core) {
        let (target, plan) = (Arc::new(plan.target()?), Arc::new(plan));
        let mask = target.finder().cloned();
        mask.iter().for_each(|finder| core.secrets.add_temporary(finder));
        outcome.stores = in_stores(core, &target, false).await?;
        let (event, tally, in_flight) = rewrite(core, &plan, &target, Seq(u64::MAX), &progress).await?;
        (outcome.event, outcome.tally) = (Some(event), tally);
        if await_replies(core, &in_flight).await? {
            rewrite(core, &plan, &target, event, &progress).await?;
        }
        progress("clearing the caches", 0, 0);
        for store in core.registry().all::<dyn Forget>() {
            store.drop_cache(core).await?;
        }
        scrub(core).await?;
        mask.into_iter().for_each(|finder| mask_until_idle(core, finder));
    }
    let home = core.home.clone();
    blocking(move || pending::remove(&home)).await?;
    Ok(outcome)
}

/// Removes erased and replaced content from the snapshots and from the features' files.
pub async fn scrub(core: &Core) -> Result<()> {
    for hooks in core.registry().all::<dyn Lifecycle>() {
        hooks.scrub(core).await?;
    }
    let failed = |error| Error::failed(format!("a snapshot with erased content may remain: {error}"));
    let core = core.clone();
    blocking(move || core.entities().snapshots().scrub(&core.log).map_err(failed)).await
}

async fn add_contents(core: &Core, plan: &mut Plan) -> Result<()> {
    let target = Arc::new(plan.target()?);
    for store in core.registry().all::<dyn Forget>() {
        plan.contents.extend(store.hashes(core, &target).await?);
    }
    Ok(())
}

async fn in_stores(core: &Core, target: &Arc<Target>, dry_run: bool) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for store in core.registry().all::<dyn Forget>() {
        lines.extend(store.forget(core, target, dry_run).await?);
    }
    Ok(lines)
}

/// Rewrites the log. Returns the record of that, what changed, and the open work that has seen what went.
async fn rewrite(
    core: &Core,
    plan: &Arc<Plan>,
    target: &Arc<Target>,
    earlier: Seq,
    progress: &Progress,
) -> Result<(Seq, Tally, BTreeSet<Seq>)> {
    let (core, plan, target, progress) = (core.clone(), plan.clone(), target.clone(), progress.clone());
    blocking(move || {
        let mut redactor = Redactor::new(&core, &plan, &target, earlier)?;
        let report = reporter(&core, "rewriting the log", &progress);
        let edit = &mut |record: &Record, body: &[u8]| redactor.edit(report(record), body);
        let event = core.log.redact(plan.subject, &plan.channel, edit)?;
        let in_flight = redactor.in_flight();
        Ok((event, redactor.tally, in_flight))
    })
    .await
}

/// Reports each percent of a pass over the log, and hands the record on.
fn reporter<'a>(
    core: &Core,
    stage: &'a str,
    progress: &'a Progress,
) -> impl Fn(&Record) -> &Record + use<'a> {
    let total = core.log.head().0;
    progress(stage, 0, total);
    move |record| {
        if record.seq().0.is_multiple_of((total / 100).max(1)) {
            progress(stage, record.seq().0.min(total), total);
        }
        record
    }
}

/// Cancels the summaries among this work and waits for all of it. Returns whether there was any.
async fn await_replies(core: &Core, in_flight: &BTreeSet<Seq>) -> Result<bool> {
    // Work of an earlier run has no answer on its way.
    let in_flight: Vec<Seq> = in_flight.iter().copied().filter(|&work| !core.is_inherited(work)).collect();
    for work in in_flight.iter().filter_map(|&work| core.log.work(work)) {
        if let (WorkKind::Turn, Stream::Being(id)) = (work.kind, work.stream) {
            core.log.append(|batch| {
                if batch.is_open(work.id) {
                    being::cancel(batch, id, work.id);
                }
                Ok::<_, Error>(())
            })?;
        }
    }
    let _late = tokio::time::timeout(REPLY_TIMEOUT, closed(core, &in_flight)).await;
    Ok(!in_flight.is_empty())
}

/// Keeps masking the texts until the requests and calls that may have them in memory have ended.
fn mask_until_idle(core: &Core, finder: Arc<Finder>) {
    let open =
        core.log.open_work().into_iter().filter(|work| !core.is_inherited(work.id) || core.is_resuming());
    let running = open.filter(|work| matches!(work.kind, WorkKind::Request | WorkKind::Call));
    let (own, running): (_, Vec<Seq>) = (core.clone(), running.map(|work| work.id).collect());
    if !running.is_empty() {
        core.tree().spawn(async move {
            closed(&own, &running).await;
            drop(finder);
        });
    }
}

async fn closed(core: &Core, works: &[Seq]) {
    for &work in works {
        let _ = core.log.work_closed(work).await;
    }
}
