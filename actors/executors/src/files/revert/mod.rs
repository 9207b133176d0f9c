//! Restoring paths to their state before calls changed them, for an undo and for a fork's workspaces.
//!
//! Moves are reversed one by one, last first. Between two moves, each path goes straight back to its first
//! state. The gate isn't asked here, and no link is followed.

mod earlier;
mod plan;
mod view;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    path::{Path, PathBuf},
};

use silica_core::{
    Core, Result,
    lineage::Lineage,
    undo::{Fate, FileChange, Reversal},
};
use silica_events::{Access, Draft, FileRestored, Owner, PathChange, PathState, PathsChanged, Seq, Stream};
use tokio::runtime::Handle;

use self::{
    earlier::NotReverted,
    plan::{History, Plan, Step, refused, unusable},
    view::View,
};
use super::{
    change, edit,
    encoding::TextEncoding,
    lines,
    nofollow::{self, Kind},
    trash::{self, Keeper},
    tree,
};

/// How a reversal is carried out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    DryRun,
    /// This `turn_undone` is the cause of the events that record it.
    Undo(Seq),
    /// Paths are restored whatever has happened since, and nothing is recorded.
    Force,
}

/// What a reversal does with one path.
pub struct Reverted {
    /// The path.
    pub path: PathBuf,
    /// Where the path's content is taken from, if a move is reversed.
    pub moved_from: Option<PathBuf>,
    /// The outcome, for the report.
    pub reversal: Reversal,
}

/// Reverses a turn's changes to paths, and lists them last first. `cause` is the `turn_undone`; without one it is
/// a dry run. It blocks.
pub fn undo(core: &Core, changes: &[FileChange], cause: Option<Seq>) -> Result<Vec<Reverted>> {
    let parts = split(changes, relocation(core)?);
    let done = moved_back(core, changes, &parts)?;
    Reverter::new(core, cause.map_or(Mode::DryRun, Mode::Undo)).run(&parts, done)
}

/// Reverses changes whatever happened since. `place` gives the path that a change's path stands for, or `None`
/// to skip it. It blocks.
pub fn rewind(
    core: &Core,
    changes: &[FileChange],
    place: impl Fn(Seq, &str) -> Option<PathBuf>,
) -> Result<Vec<Reverted>> {
    let parts = split(changes, place);
    Reverter::new(core, Mode::Force).run(&parts, parts.len())
}

/// A unified diff from what the changed files held before to what they hold now. It blocks.
pub fn diff(core: &Core, changes: &[FileChange]) -> Result<String> {
    let (mut shown, mut seen, limit) =
        (String::new(), BTreeSet::new(), core.settings()?.limits.kept_file_bytes.size());
    let text =
        |bytes: &[u8]| TextEncoding::read(bytes).map(|(_, text)| core.secrets.mask(&text).into_owned());
    for part in split(changes, relocation(core)?) {
        let histories = match part {
            Part::Sets(histories) => histories,
            Part::Move { from, to, .. } => {
                shown += &format!("Moved {} to {}\n", from.display(), to.display());
                continue;
            }
        };
        for history in histories.into_values().filter(|history| seen.insert(history.path.clone())) {
            let (path, name) = (&history.path, history.path.to_string_lossy());
            let (earlier, mut old) = (history.earlier(core, path), vec![0; limit]);
            let mut room = old.as_mut_slice();
            let is_file =
                !matches!(earlier.state, PathState::Absent | PathState::Folder(_) | PathState::Link(_));
            let is_known = !is_file || earlier.write(core, path, &mut room).is_ok();
            let length = limit - room.len();
            let (new, rest) =
                nofollow::file(path).and_then(|(file, _)| lines::read_up_to(file, limit)).unwrap_or_default();
            match text(old.split_at(length).0).zip(text(&new)).filter(|_| is_known && rest.is_none()) {
                Some((old, new)) if old == new => {}
                Some((old, new)) => shown += &edit::diff(&name, &old, &name, &new),
                None => shown += &format!("Changed {name}\n"),
            }
            if shown.len() > limit {
                return Ok(shown + "[The rest is not shown]\n");
            }
        }
    }
    Ok(shown)
}

/// Maps the paths in events to this home.
fn relocation(core: &Core) -> Result<impl Fn(Seq, &str) -> Option<PathBuf>> {
    let lineage = core.entity::<Lineage>(()).read(Lineage::clone)?;
    Ok(move |event, path: &str| Some(lineage.relocate(event, Path::new(path), core.home.root())))
}

enum Part<'a> {
    Sets(BTreeMap<PathBuf, History<'a>>),
    Move { rank: usize, record: &'a FileChange, from: PathBuf, to: PathBuf },
}

fn split<'a>(changes: &'a [FileChange], place: impl Fn(Seq, &str) -> Option<PathBuf>) -> Vec<Part<'a>> {
    let (mut parts, mut sets) = (Vec::new(), BTreeMap::new());
    for (rank, record) in changes.iter().enumerate() {
        let (path, before, after, is_older) = match &record.change {
            PathChange::Set { path, before, after, is_older } => {
                (place(record.id, path), before, after, *is_older)
            }
            PathChange::Move { from, to } => match (place(record.id, from), place(record.id, to)) {
                (Some(from), Some(to)) => {
                    parts.extend([
                        Part::Sets(std::mem::take(&mut sets)),
                        Part::Move { rank, record, from, to },
                    ]);
                    continue;
                }
                (None, to) => (to, &PathState::Absent, &PathState::Absent, false),
                (from, None) => (from, &PathState::Unwatched, &PathState::Absent, false),
            },
        };
        let (Some(path), step) = (path, Step { rank, record, before, after, is_older }) else { continue };
        match sets.entry(path.clone()) {
            Entry::Vacant(vacant) => drop(vacant.insert(History { path, first: step, later: Vec::new() })),
            Entry::Occupied(history) => history.into_mut().later.push(step),
        }
    }
    parts.push(Part::Sets(sets));
    parts
}

/// The index of the first move that an earlier undo has reversed. That undo has dealt with all later parts,
/// whose paths no longer mean what they did.
fn moved_back(core: &Core, changes: &[FileChange], parts: &[Part<'_>]) -> Result<usize> {
    let Some(first) = changes.first().filter(|_| parts.len() > 1) else { return Ok(parts.len()) };
    let mut restored = BTreeSet::new();
    for record in core.log.stream(Stream::Engine, first.id) {
        restored.extend(record?.get::<FileRestored>().map(|it| (it.change, PathBuf::from(&it.path))));
    }
    let is_back = |part: &Part<'_>| {
        matches!(part, Part::Move { record, from, .. }
            if restored.contains(&(record.id, from.clone())) && nofollow::stat(from).is_ok())
    };
    Ok(parts.iter().position(is_back).unwrap_or(parts.len()))
}

struct Reverter<'a> {
    core: &'a Core,
    mode: Mode,
    view: View,
    /// The outcomes, by the place of each path's first change.
    reverted: BTreeMap<Reverse<usize>, Reverted>,
}

impl<'a> Reverter<'a> {
    fn new(core: &'a Core, mode: Mode) -> Self {
        Self { core, mode, view: View::default(), reverted: BTreeMap::new() }
    }

    /// Reverses the first `open` parts.
    fn run(mut self, parts: &[Part<'_>], open: usize) -> Result<Vec<Reverted>> {
        let sets =
            parts.iter().filter_map(|part| if let Part::Sets(sets) = part { Some(sets) } else { None });
        let lost = sets
            .flat_map(BTreeMap::values)
            .find(|history| self.mode != Mode::Force && history.is_lost(self.core));
        let as_it_was = || (Fate::Unchanged, Reversal::AS_IT_WAS.to_owned());
        for (index, part) in parts.iter().enumerate().rev() {
            match part {
                Part::Sets(sets) if index >= open => {
                    sets.values().for_each(|it| self.report(it.first.rank, &it.path, None, as_it_was()));
                }
                Part::Sets(sets) => self.restore(sets, lost.map(|history| history.path.as_path()))?,
                Part::Move { rank, record, from, to } => {
                    let outcome = if index >= open { as_it_was() } else { self.move_back(record, from, to)? };
                    self.report(*rank, from, Some(to.clone()), outcome);
                }
            }
            if self.mode != Mode::DryRun {
                self.view = View::default();
            }
        }
        Ok(self.reverted.into_values().collect())
    }

    fn report(&mut self, rank: usize, path: &Path, moved_from: Option<PathBuf>, (fate, detail): NotReverted) {
        let reversal = Reversal::new("file", path.display(), fate, detail);
        self.reverted.insert(Reverse(rank), Reverted { path: path.to_owned(), moved_from, reversal });
    }

    fn restore(&mut self, sets: &BTreeMap<PathBuf, History<'_>>, lost: Option<&Path>) -> Result<()> {
        // New paths go first and from the bottom up. The others are restored from the top down.
        let (new, old): (Vec<_>, Vec<_>) =
            sets.values().partition(|it| *it.first.before == PathState::Absent);
        let mut plans = Vec::new();
        for history in new.into_iter().rev().chain(old) {
            match history.plan(self.core, &self.view, self.mode == Mode::Force, lost) {
                Ok(plan) => {
                    if !matches!(
                        (&plan.now.state, &plan.earlier.state),
                        (PathState::Folder(_), PathState::Folder(_))
                    ) {
                        self.view.set(&history.path, plan.earlier.state.clone());
                    }
                    plans.push((history, plan));
                }
                Err(left) => self.report(history.first.rank, &history.path, None, left),
            }
        }
        if let (Mode::Undo(cause), [_, ..]) = (self.mode, plans.as_slice()) {
            let changes = self.keep_present(&plans);
            self.record(
                cause,
                plans.iter().zip(changes).map(|((it, _), change)| (it.first.record, &*it.path, change)),
            )?;
        }
        for (History { path, first, .. }, plan) in plans {
            let applied = self.act(path, || plan.apply(self.core, path));
            let outcome = applied.map_or_else(unusable, |()| (Fate::Reversed, plan.describe().to_owned()));
            self.report(first.rank, path, None, outcome);
        }
        Ok(())
    }

    /// Describes what an undo is about to do. The files that it replaces go to the trash as far as they fit,
    /// since they may hold what the user wrote while a command ran.
    fn keep_present(&self, plans: &[(&History<'_>, Plan)]) -> Vec<PathChange> {
        let mut states = Vec::from_iter(plans.iter().map(|(_, plan)| plan.now.state.clone()));
        let kept = trash::with(self.core, |store| {
            let mut keeper = Keeper::new(self.core, store)?;
            for ((history, plan), state) in plans.iter().zip(&mut states) {
                if let Some(stamp) = plan.now.stamp.filter(|stamp| stamp.kind() == Kind::File) {
                    *state = keeper.keep_file(history.first.record.call, &history.path, &stamp)?;
                }
            }
            trash::trim(self.core, store)
        });
        kept.unwrap_or_else(|error| tracing::warn!(%error, "what an undo replaces was not kept"));
        let change = |((history, plan), now): (&(&History<'_>, Plan), _)| {
            PathChange::set(&history.path, now, plan.earlier.state.clone())
        };
        plans.iter().zip(states).map(change).collect()
    }

    fn move_back(&mut self, record: &FileChange, from: &Path, to: &Path) -> Result<NotReverted> {
        if [from, to].iter().any(|path| self.core.home.is_engine_own(path, Access::Write)) {
            return Ok(refused("it belongs to the engine itself"));
        }
        match self.view.exists(from).and_then(|is_taken| Ok((is_taken, self.view.exists(to)?))) {
            Err(error) => return Ok(unusable(error)),
            Ok((true, false)) => return Ok((Fate::Unchanged, Reversal::AS_IT_WAS.to_owned())),
            Ok((true, true)) => {
                return Ok(refused(&format!("something else is there now, so it stays at {}", to.display())));
            }
            Ok((false, false)) => return Ok(refused(&format!("it is no longer at {}", to.display()))),
            Ok((false, true)) => self.view.rename(to, from),
        }
        if let Mode::Undo(cause) = self.mode {
            let back = PathChange::Move {
                from: to.to_string_lossy().into_owned(),
                to: from.to_string_lossy().into_owned(),
            };
            self.record(cause, [(record, from, back)].into_iter())?;
        }
        let moved = self.act(from, || tree::rename(to, from));
        Ok(moved.map_or_else(unusable, |()| (Fate::Reversed, format!("moved back from {}", to.display()))))
    }

    /// Writes to disk what an undo is about to do to each path, and which change that reverses.
    fn record<'b>(
        &self,
        cause: Seq,
        all: impl Iterator<Item = (&'b FileChange, &'b Path, PathChange)>,
    ) -> Result<()> {
        let all = Vec::from_iter(all);
        let append =
            |draft: Draft, owner: Owner| self.core.log.append_one(draft.caused_by(cause).owned_by(owner));
        for alike in all
            .chunk_by(|one, other| one.0.owner == other.0.owner)
            .flat_map(|it| it.chunks(change::PER_EVENT))
        {
            let changes = alike.iter().map(|(.., change)| change.clone()).collect();
            append(Draft::new(Stream::Engine, PathsChanged { changes }), alike[0].0.owner)?;
            for (record, path, _) in alike {
                let restored = FileRestored { path: path.to_string_lossy().into_owned(), change: record.id };
                append(Draft::new(Stream::Engine, restored), record.owner)?;
            }
        }
        Ok(self.core.log.sync_blocking()?)
    }

    fn act(&self, path: &Path, change: impl FnOnce() -> std::io::Result<()>) -> std::io::Result<()> {
        if self.mode == Mode::DryRun {
            return Ok(());
        }
        let _lock = Handle::current().block_on(change::lock_path(path));
        change()
    }
}
