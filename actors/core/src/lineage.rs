//! The homes that this one was copied from, and the hold on what they left open.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use silica_events::{
    BeingId, CopyResumed, Copying, Draft, HomeCopied, Log, LogError, Owner, OwnerErased, ProjectId,
    ProjectListed, ProjectStatus, ProjectStatusChanged, Record, Seq, Stream, TimerId,
};
use silica_snapshots::Entity;
use uuid::Uuid;

use crate::{Core, Error, Result, entities::Addressed, timer};

/// Every fork and restore that led to this home.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// Oldest first.
    copies: Vec<(Seq, HomeCopied)>,
    /// The last `copy_resumed`.
    resumed: Seq,
}

impl Entity for Lineage {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        self.copies.extend(record.get::<HomeCopied>().map(|copied| (record.seq(), copied.clone())));
        if record.is::<CopyResumed>() {
            self.resumed = record.seq();
        }
    }
}

impl Addressed for Lineage {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Lineage
    }
}

impl Lineage {
    /// Work up to this position waits until the user resumes it.
    pub(crate) fn held_through(&self) -> Seq {
        self.waiting().last().map_or(Seq::START, |(copied, _)| *copied)
    }

    /// The copy in which an event happened, unless that was the first home.
    pub(crate) fn home_of(&self, event: Seq) -> Option<Uuid> {
        self.copies.iter().rfind(|(copied, _)| *copied <= event).map(|(_, copy)| copy.home)
    }

    /// Whether an event happened in a home that this one was forked from.
    pub(crate) fn is_before_fork(&self, event: Seq) -> bool {
        self.copies.iter().any(|(copied, copy)| *copied > event && copy.how == Copying::Fork)
    }

    /// Where a path that an event names is now, if the home is at `root`. One in the workspaces of an
    /// earlier home is that home's own, and stands for the same place in this one.
    pub fn relocate(&self, event: Seq, path: &Path, root: &Path) -> PathBuf {
        let earlier = self.copies.iter().find(|(copied, _)| *copied > event);
        let inside = earlier.and_then(|(_, copy)| path.strip_prefix(&copy.from).ok());
        inside.map_or_else(|| path.to_owned(), |inside| root.join(inside))
    }

    fn waiting(&self) -> impl Iterator<Item = &(Seq, HomeCopied)> {
        self.copies.iter().filter(|(copied, _)| *copied > self.resumed)
    }
}

/// Makes a log that was copied from the home at `from` one of its own, before any engine runs on it:
/// its timers are paused and its open work is held. Returns those timers.
///
/// What was `erased` in the original stays so, even if the copy ends before that.
pub fn begin(log: &Log, how: Copying, from: &Path, erased: &[Owner]) -> Result<Vec<TimerId>> {
    // An id is a position, and the copy gives those after its end to other things.
    let head = log.head();
    let existed = |owner: Owner| match owner {
        Owner::Project(ProjectId(created)) | Owner::Being(BeingId(created)) => created <= head,
        Owner::Engine => false,
    };
    for &owner in erased.iter().filter(|&&owner| existed(owner) && !log.is_erased(owner)) {
        erase(log, owner)?;
    }
    let (active, from) = (timer::active(log)?, from.to_string_lossy().into_owned());
    let paused: Vec<TimerId> = active.iter().map(|(id, _)| *id).collect();
    let reason = match how {
        Copying::Fork => "this home is a fork; `silica resume` lets it fire",
        Copying::Restore => "this home was restored from a backup; `silica resume` lets it fire",
    };
    log.append(|batch| {
        let copied = HomeCopied { how, from, home: Uuid::new_v4(), paused: paused.clone() };
        let copied = batch.add(Draft::new(Stream::Lineage, copied));
        batch.set_cause(copied);
        for (id, timer) in &active {
            timer.pause(batch, *id, Some(reason.to_owned()));
        }
        Ok::<_, Error>(())
    })?;
    Ok(paused)
}

fn erase(log: &Log, owner: Owner) -> Result<(), LogError> {
    log.append(|batch| {
        if let Owner::Project(project) = owner {
            let status = ProjectStatus::Destroyed;
            batch.add(Draft::new(Stream::Project(project), ProjectStatusChanged { status }));
            batch.add(Draft::new(Stream::Projects, ProjectListed { project, status, members: Vec::new() }));
        }
        batch.add(Draft::new(Stream::Engine, OwnerErased { owner }));
        Ok(())
    })
}

/// Ends the hold on a copy's open work, and with `timers` lets those fire that were paused with it.
/// Returns the ones that it resumed.
pub async fn resume(core: &Core, timers: bool) -> Result<Vec<TimerId>> {
    let lineage = core.entity::<Lineage>(()).read(Lineage::clone)?;
    if lineage.held_through() == Seq::START {
        return Err(Error::conflict(
            "nothing is held: this home is no fork or restored backup, or was resumed",
        ));
    }
    // The timers first, so that after a crash in between the command can be given again.
    let mut resumed = Vec::new();
    for (copied, copy) in lineage.waiting().filter(|_| timers) {
        for &id in &copy.paused {
            if timer::resume_paused_by_engine(core, id, *copied).await? {
                resumed.push(id);
            }
        }
    }
    core.log.append_one(Draft::new(Stream::Lineage, CopyResumed {}))?;
    core.release_held();
    Ok(resumed)
}
