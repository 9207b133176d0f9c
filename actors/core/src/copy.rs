//! Holding the open work of a forked or restored home until the user resumes it.

use std::path::Path;

use async_trait::async_trait;
use silica_events::{
    Batch, BeingId, CopyKind, CopyResumed, Draft, ForgottenSubject, Hash, HomeCopied, Log, Owner,
    OwnerErased, ProjectId, Seq, Stream, TimerId,
};
use uuid::Uuid;

use crate::{Core, Error, Registry, Result, lineage::Lineage, turn};

/// What a feature does when a home is copied, and when the user resumes the copy.
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait CopyHooks: Send + Sync {
    /// Adds the feature's events for erasing an owner that the original home erased after the copy's last
    /// event.
    fn erase(&self, batch: &mut Batch<'_>, owner: Owner) {}

    /// Reads the copy's log, on which no engine runs yet, and returns what to pause in it.
    fn pause(&self, log: &Log, how: CopyKind) -> Result<Option<Pause>> {
        Ok(None)
    }

    /// Resumes what the `home_copied` at `copied` paused, and returns the timers that it resumed.
    async fn resume(&self, core: &Core, copied: Seq, copy: &HomeCopied) -> Result<Vec<TimerId>> {
        Ok(Vec::new())
    }
}

/// What a feature pauses in a copy.
pub struct Pause {
    /// The paused timers, which `home_copied` lists.
    pub timers: Vec<TimerId>,
    /// Adds the pausing events to the batch that holds `home_copied`.
    pub record: Box<dyn FnOnce(&mut Batch<'_>)>,
}

/// Marks a log as a copy of the home at `from`, before any engine runs on it. This holds the copy's open
/// work, pauses its timers and returns them. The `erased` owners stay erased, even if the copy is older than
/// the erasure, and so do the `redacted` bodies.
pub fn begin(
    registry: &Registry,
    log: &Log,
    how: CopyKind,
    from: &Path,
    (erased, redacted): (&[Owner], &[(Seq, Hash)]),
) -> Result<Vec<TimerId>> {
    let (hooks, head) = (registry.all::<dyn CopyHooks>(), log.head());
    // An id is a log position, so the copy reuses the ids after its last event for other things.
    let existed = |owner: Owner| match owner {
        Owner::Project(ProjectId(created)) | Owner::Being(BeingId(created)) => created <= head,
        Owner::Engine => false,
    };
    for &owner in erased.iter().filter(|&&owner| existed(owner) && !log.is_erased(owner)) {
        log.append(|batch| {
            hooks.iter().for_each(|hooks| hooks.erase(batch, owner));
            Ok::<_, Error>(batch.add(Draft::new(Stream::Engine, OwnerErased { owner })))
        })?;
    }
    if !redacted.is_empty() {
        log.append(|batch| {
            Ok::<_, Error>(batch.add_forgotten(ForgottenSubject::Inherited, "fork", redacted))
        })?;
    }
    let pauses = hooks.iter().filter_map(|hooks| hooks.pause(log, how).transpose());
    let pauses: Vec<Pause> = pauses.collect::<Result<_>>()?;
    let paused: Vec<TimerId> = pauses.iter().flat_map(|pause| pause.timers.iter().copied()).collect();
    let from = from.to_string_lossy().into_owned();
    log.append(|batch| {
        let copied = HomeCopied { how, from, home: Uuid::new_v4(), paused: paused.clone() };
        let copied = batch.add(Draft::new(Stream::Lineage, copied));
        batch.set_cause(copied);
        pauses.into_iter().for_each(|pause| (pause.record)(batch));
        Ok(paused)
    })
}

/// Releases a copy's open work. With `timers`, it also resumes the timers that were paused, and returns them.
pub async fn resume(core: &Core, timers: bool) -> Result<Vec<TimerId>> {
    let lineage = core.entity::<Lineage>(()).read(Lineage::clone)?;
    if lineage.held_through() == Seq::START {
        return Err(Error::conflict(
            "nothing is held: this home is no fork or restored backup, or was resumed",
        ));
    }
    // Timers come first, so that the command can be repeated after a crash in between.
    let mut resumed = Vec::new();
    for (copied, copy) in lineage.waiting().filter(|_| timers) {
        for hooks in core.registry().all::<dyn CopyHooks>() {
            resumed.extend(hooks.resume(core, *copied, copy).await?);
        }
    }
    core.log.append_one(Draft::new(Stream::Lineage, CopyResumed {}))?;
    core.release_held();
    turn::resume_open_work(core);
    Ok(resumed)
}
