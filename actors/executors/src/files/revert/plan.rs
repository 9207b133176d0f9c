//! Deciding whether a path is restored, and restoring it.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{self, OFlags},
    io::Errno,
};
use silica_core::{
    Core,
    undo::{Fate, FileChange, Reversal},
};
use silica_events::{Access, FileContent, PathState};

use super::{
    earlier::{Earlier, NotReverted},
    view::{Found, View},
};
use crate::files::{
    atomic::StagedFile,
    nofollow::{self, Folder, Kind},
    stamp::Stamp,
    tree,
};

/// A new file of this size may be an archive or a conversion of something that was lost.
const MAY_HOLD_LOST_BYTES: u64 = 64 << 10;

/// One change of a path's state.
pub(super) struct Step<'a> {
    /// Its place among all the changes.
    pub rank: usize,
    pub record: &'a FileChange,
    pub before: &'a PathState,
    pub after: &'a PathState,
    pub is_older: bool,
}

/// The changes to one path between two moves, in order.
pub(super) struct History<'a> {
    pub path: PathBuf,
    pub first: Step<'a>,
    pub later: Vec<Step<'a>>,
}

/// A path that is to be restored.
pub(super) struct Plan {
    pub now: Found,
    pub earlier: Earlier,
    /// Whether the file is still the one that was there, so that its other hard links are restored with it.
    is_same_file: bool,
}

impl<'a> History<'a> {
    fn steps(&self) -> impl Iterator<Item = &Step<'a>> {
        [&self.first].into_iter().chain(&self.later)
    }

    fn last(&self) -> &Step<'a> {
        self.later.last().unwrap_or(&self.first)
    }

    pub fn earlier(&self, core: &Core, present: &Path) -> Earlier {
        Earlier::of(core, present, self.steps().map(|step| step.before))
    }

    /// Whether something was removed here that can't be restored.
    pub fn is_lost(&self, core: &Core) -> bool {
        *self.last().after == PathState::Absent && self.earlier(core, &self.path).check().is_err()
    }

    /// Plans the restoration. With `by_force`, later changes don't prevent it. `lost` is a path that
    /// [is lost](Self::is_lost).
    pub fn plan(
        &self,
        core: &Core,
        view: &View,
        by_force: bool,
        lost: Option<&Path>,
    ) -> Result<Plan, NotReverted> {
        let Self { path, first, .. } = self;
        if core.home.is_engine_own(path, Access::Write) {
            return Err(refused("it belongs to the engine itself"));
        }
        let now = view.look(path, |unread| unread != self.last().after).map_err(unusable)?;
        let earlier = self.earlier(core, &view.locate(path).unwrap_or_else(|_| path.clone()));
        if now.state.matches(&earlier.state) {
            return Err((Fate::Unchanged, Reversal::AS_IT_WAS.to_owned()));
        }
        earlier.check()?;
        if self.steps().any(|step| [step.before, step.after].contains(&&PathState::Unwatched)) {
            return Err((Fate::Irreversible, super::earlier::UNWATCHED.to_owned()));
        }
        if !by_force {
            self.check_unchanged(core, &now, &earlier)?;
        }
        let is_folder = |state: &PathState| matches!(state, PathState::Folder(_));
        if is_folder(&now.state) && !is_folder(&earlier.state) && !view.has_only_folders(path) {
            return Err(refused("the folder is not empty"));
        }
        let file = now.stamp.filter(|stamp| stamp.kind() == Kind::File && earlier.state == PathState::Absent);
        if let Some((file, lost)) = file.zip(lost)
            && (first.is_older || file.bytes >= MAY_HOLD_LOST_BYTES)
        {
            return Err(refused(&format!("it may be all that is left of {}", lost.display())));
        }
        let is_same_file = match earlier.state {
            PathState::File(FileContent { inode: Some(inode), .. }) if now.has_links => {
                now.stamp.is_some_and(|stamp| stamp.inode == inode)
            }
            _ => !now.has_links || self.steps().all(|step| *step.after != PathState::Absent),
        };
        Ok(Plan { now, earlier, is_same_file })
    }

    /// Fails unless the path is in a state that the changes may have left. A failed call may or may not have
    /// made its change, and so may a download that a crash made run again.
    fn check_unchanged(&self, core: &Core, now: &Found, earlier: &Earlier) -> Result<(), NotReverted> {
        let mut possible = vec![&earlier.state, self.first.after];
        possible.drain(..usize::from(!self.first.record.is_doubtful));
        for (previous, step) in self.steps().zip(&self.later) {
            let found = Earlier::of(core, &self.path, [step.before].into_iter()).state;
            let is_unknown =
                |state: &PathState| matches!(state, PathState::Unread(_) | PathState::Logged { .. });
            let fits = |state: &&PathState| is_unknown(state) || state.matches(&found);
            if previous.record.call != step.record.call && !is_unknown(&found) && !possible.iter().any(fits) {
                return Err(refused("something else changed it during the turn"));
            }
            possible.retain(|_| step.record.is_doubtful);
            possible.push(step.after);
        }
        // A file with hard links is written in place, which a crash can leave half done.
        let may_be_torn = now.has_links && self.last().record.is_doubtful;
        if !may_be_torn && !possible.iter().any(|state| state.matches(&now.state)) {
            return Err(refused(Reversal::CHANGED_SINCE));
        }
        Ok(())
    }
}

impl Plan {
    /// What restoring does, for the report.
    pub fn describe(&self) -> &'static str {
        match (&self.earlier.state, &self.now.state) {
            (PathState::Absent, _) => "deleted",
            (_, PathState::Absent) => "brought back",
            _ => "set back",
        }
    }

    pub fn apply(&self, core: &Core, path: &Path) -> io::Result<()> {
        let (folder, name) = nofollow::split(path);
        let folder = Folder::create(folder)?;
        let present = nofollow::if_present(folder.stat(name))?;
        let (stamp, kind) = (present.as_ref().map(Stamp::of), present.as_ref().map(Kind::of));
        if kind.is_some_and(|kind| kind != Kind::Folder)
            && stamp.map(|it| it.version()) != self.now.stamp.map(|it| it.version())
        {
            return Err(io::Error::other(Reversal::CHANGED_SINCE));
        }
        let clear = || match kind {
            None => Ok(()),
            Some(Kind::Folder) => tree::entries(path)?
                .iter()
                .rev()
                .try_for_each(|(path, _)| tree::remove_entry(path, Kind::Folder)),
            Some(kind) => tree::remove_entry(path, kind),
        };
        match (&self.earlier.state, self.earlier.cut()) {
            (PathState::Folder(mode), _) if kind == Some(Kind::Folder) => tree::make_folder(path, *mode)?,
            (PathState::Folder(mode), _) => clear().and_then(|()| tree::make_folder(path, *mode))?,
            (PathState::Link(target), _) => {
                clear().and_then(|()| Ok(fs::symlinkat(target, &folder.0, name)?))?
            }
            (PathState::File(_), Some(length)) => {
                self.earlier.write(core, path, &mut io::sink())?;
                let (file, _) = folder.file_to_write(name, OFlags::empty())?;
                file.set_len(length).and_then(|()| file.sync_all())?;
            }
            (PathState::File(file), None) => {
                let replaced = present.as_ref().filter(|_| kind == Some(Kind::File) && self.is_same_file);
                let mut staged = StagedFile::begin(&folder, name, replaced)?;
                staged.mode = file.mode.map(nofollow::mode).or(staged.mode);
                self.earlier.write(core, path, &mut staged).and_then(|()| staged.sync())?;
                if kind == Some(Kind::Folder) {
                    clear()?;
                }
                staged.put()?;
            }
            _ => clear()?,
        }
        folder.sync()
    }
}

pub(super) fn refused(why: &str) -> NotReverted {
    (Fate::Refused, why.to_owned())
}

pub(super) fn unusable(error: io::Error) -> NotReverted {
    match Errno::from_io_error(&error) {
        Some(Errno::LOOP) => refused("a link has appeared on the way to it"),
        _ => refused(&error.to_string()),
    }
}
