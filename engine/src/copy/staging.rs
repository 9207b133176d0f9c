//! The folder that a new home is built in. It becomes a home only once all of it is there and verified.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, DirBuilder, File, Permissions},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, copy, location};
use silica_events::{CopyKind, Hash, Log, Owner, Seq, TimerId, WorkKind, log::Options};

use super::{Warnings, at, contents::Folder};
use crate::{audit::ProgressReporter, wiring};

/// This folder is inside the target, since the target may be a mount, or lie in a folder that isn't the user's.
const UNFINISHED: &str = ".unfinished";

/// A home that was forked or restored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewHome {
    /// The new home's folder.
    pub home: PathBuf,
    /// The last event that it shares with the original.
    pub head: Seq,
    /// That event's hash.
    pub head_hash: Hash,
    /// The hash of the backup that it was restored from, unless that is of format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    /// How many files it has besides the log.
    pub files: u64,
    /// The timers that were paused.
    pub paused_timers: Vec<TimerId>,
    /// How many turns and calls wait for [`ResumeCopy`](crate::commands::ResumeCopy).
    pub held: usize,
    /// What is not as it was in the original.
    pub warnings: Vec<String>,
}

/// What a new home is a copy of.
pub struct Source<'a> {
    pub how: CopyKind,
    pub root: &'a Path,
    pub head: Seq,
    pub head_hash: Hash,
    /// Owners whose erasure lies after `head`.
    pub erased: &'a [Owner],
    /// Bodies whose redaction lies after `head`.
    pub redacted: &'a [(Seq, Hash)],
}

/// A home that is being built. Dropping it before it is finished leaves the target as it was.
pub struct StagedHome {
    target: PathBuf,
    made_target: bool,
    /// The target folder. It is locked, so that two copies can't be built in one place.
    folder: File,
    /// The folders that were made in it, each before those inside it.
    pub folders: Vec<Folder>,
}

impl StagedHome {
    /// Claims a folder that is empty or doesn't exist. What an attempt that was killed left there is removed.
    pub fn claim(target: &Path) -> Result<Self> {
        let made_target = !target.exists();
        if !made_target {
            check_empty(target)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(target).map_err(at(target))?;
        let folder = File::open(target).map_err(at(target))?;
        if matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(Error::conflict(format!("another home is being made in {}", target.display())));
        }
        let staged = Self { target: target.to_owned(), made_target, folder, folders: Vec::new() };
        let root = staged.root();
        if root.exists() {
            fs::remove_dir_all(&root).map_err(at(&root))?;
        }
        DirBuilder::new().mode(0o700).create(&root).map_err(at(&root))?;
        Ok(staged)
    }

    /// Where the home's files go for now.
    pub fn root(&self) -> PathBuf {
        self.target.join(UNFINISHED)
    }

    /// Makes the log a copy's, verifies it, and moves all into place.
    pub fn finish(
        self,
        source: &Source<'_>,
        files: u64,
        mut warnings: Warnings,
        reporter: &mut ProgressReporter,
    ) -> Result<NewHome> {
        let log = Log::open(&self.root().join("log"), Options::default())?;
        let paused_timers = copy::begin(
            &wiring::registry(),
            &log,
            source.how,
            source.root,
            (source.erased, source.redacted),
        )?;
        location::follow_copy(&log, source.root, &self.root(), &self.target)?;
        reporter.begin("verifying", log.head().0);
        log.verify(&mut |record, _| reporter.reach(record.seq().0))?;
        let is_held = |kind| matches!(kind, WorkKind::Turn | WorkKind::Call);
        let held = log.open_work().iter().filter(|work| is_held(work.kind)).count();
        log.close()?;
        self.move_in(&mut warnings)?;
        let (home, head, head_hash) = (self.target.clone(), source.head, source.head_hash);
        Ok(NewHome {
            home,
            head,
            head_hash,
            hash: None,
            files,
            paused_timers,
            held,
            warnings: warnings.into_list(),
        })
    }

    fn move_in(&self, warnings: &mut Warnings) -> Result<()> {
        let (root, target) = (self.root(), &self.target);
        for entry in walkdir::WalkDir::new(&root) {
            let entry = entry.map_err(at(&root))?;
            // A file whose mode forbids opening it can't be synced, so the system writes it later.
            if let Some(Ok(file)) = (!entry.path_is_symlink()).then(|| File::open(entry.path())) {
                file.sync_all().map_err(at(entry.path()))?;
            }
        }
        check_empty(target)?;
        self.folder.set_permissions(Permissions::from_mode(0o700)).map_err(at(target))?;
        let names =
            fs::read_dir(&root).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let names: Vec<OsString> = names.map_err(at(&root))?;
        let move_up = |name: &OsStr| fs::rename(root.join(name), target.join(name)).map_err(at(target));
        names.iter().filter(|name| *name != "log").try_for_each(|name| move_up(name))?;
        for folder in self.folders.iter().rev() {
            // Some file systems have no modes.
            if let Err(error) = folder.finish(target) {
                warnings.add(&folder.path, format_args!("it didn't get its mode: {error}"));
            }
        }
        // The log moves last, because a folder with a log counts as a home.
        move_up(OsStr::new("log"))?;
        fs::remove_dir(&root).and_then(|()| self.folder.sync_all()).map_err(at(target))?;
        if let Some(Ok(parent)) = target.parent().filter(|_| self.made_target).map(File::open) {
            parent.sync_all().map_err(at(target))?;
        }
        Ok(())
    }
}

impl Drop for StagedHome {
    fn drop(&mut self) {
        // Neither touches a finished home: it has no such folder, and is not empty.
        let _ = fs::remove_dir_all(self.root());
        if self.made_target {
            let _ = fs::remove_dir(&self.target);
        }
        let _ = self.folder.unlock();
    }
}

fn check_empty(target: &Path) -> Result<()> {
    let mut entries = fs::read_dir(target).map_err(at(target))?.flatten();
    if entries.any(|entry| entry.file_name() != UNFINISHED && entry.file_name() != "lost+found") {
        return Err(Error::conflict(format!(
            "{} is not empty, and nothing is ever overwritten; choose a new folder, or move this one away",
            target.display()
        )));
    }
    Ok(())
}
