//! The changes between two checkpoints of a folder.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use silica_core::{Core, Result, undo::FileChange};
use silica_events::{FolderCompared, KeptIn, PathChange, PathState, Seq};

use super::checkpoint::{Checkpoint, Content, Item, find};
use crate::files::{
    nofollow::Kind,
    trash::{Fallible, Keeper},
};

/// How many unwatched folders an undo names.
const MAX_UNWATCHED: usize = 8;

/// The paths that differ, each with its item before and after.
pub(super) struct Differences<'a>(BTreeMap<PathBuf, (Option<&'a Item>, Option<&'a Item>)>);

/// When a command ran, as file systems count time.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub began: i64,
    /// Any later change is not the command's.
    pub ends: i64,
}

impl<'a> Differences<'a> {
    pub fn of(before: &'a Checkpoint, after: &'a Checkpoint) -> Self {
        let folders =
            BTreeSet::from_iter(before.differing(after).chain(after.differing(before)).map(|(path, _)| path));
        let mut differences = BTreeMap::new();
        for folder in folders {
            let Some((old, new)) = before.items(folder).zip(after.items(folder)) else { continue };
            for Item { name, .. } in old.iter().chain(new) {
                let pair = (find(old, name), find(new, name));
                if !pair.0.zip(pair.1).is_some_and(|(old, new)| is_same(old, new)) {
                    differences.insert(folder.join(name), pair);
                }
            }
        }
        Self(differences)
    }

    /// Leaves out what other calls and undos have done since the event `watch`, by their own record. Returns
    /// whether this comparison is already recorded, as it may be after a crash.
    pub fn drop_others(&mut self, core: &Core, watch: Seq, call: Seq) -> Result<bool> {
        let mut is_recorded = false;
        for record in core.log.scan(watch) {
            let record = record?;
            is_recorded |= record.get::<FolderCompared>().is_some_and(|compared| compared.watch == watch);
            for FileChange { change, .. } in
                FileChange::of(&record).iter().filter(|change| change.call != call)
            {
                match change {
                    PathChange::Move { from, to } => {
                        self.0.retain(|path, _| !path.starts_with(from) && !path.starts_with(to));
                    }
                    PathChange::Set { path, after, .. } => {
                        let now = self.0.get(Path::new(path)).map(|(_, new)| state(*new));
                        if now.is_some_and(|now| now.matches(after)) {
                            self.0.remove(Path::new(path));
                        }
                    }
                }
            }
        }
        Ok(is_recorded)
    }

    /// The changes, in an order in which they could have happened. The earlier contents go to the trash.
    pub fn into_changes(
        mut self,
        keeper: &mut Keeper<'_>,
        call: Seq,
        period: Period,
    ) -> Fallible<Vec<PathChange>> {
        let moves = self.take_moves();
        let mut by_size = Vec::from_iter(self.0);
        by_size.sort_by_key(|(_, (old, _))| old.map(|old| old.stamp.bytes));
        let (mut changes, mut removals) = (BTreeMap::new(), BTreeMap::new());
        for (path, (old, new)) in by_size {
            let (mut before, mut after) = (state(old), state(new));
            if let (PathState::File(file), Some((old, (copy, _)))) =
                (&mut before, old.zip(old.and_then(Item::copy)))
            {
                file.kept = keeper.keep_copy(call, &path, copy, old.stamp.bytes)?;
            }
            let stamp = new.map(|new| new.stamp).filter(|stamp| stamp.kind() != Kind::Folder);
            if stamp.is_some_and(|stamp| stamp.modified.max(stamp.changed) > period.ends) {
                // No file has this version, so an undo leaves the path alone.
                after = PathState::Unread(Default::default());
            }
            let is_older = stamp.is_some_and(|stamp| stamp.modified < period.began - CLOCK_LAG_NANOS);
            let change =
                PathChange::Set { path: path.to_string_lossy().into_owned(), before, after, is_older };
            if new.is_none() && !moves.is_empty() { &mut removals } else { &mut changes }
                .insert(path, change);
        }
        Ok(changes.into_values().chain(moves).chain(removals.into_values()).collect())
    }

    /// Finds the files that have no copy but were only renamed, so that they can be renamed back.
    fn take_moves(&mut self) -> Vec<PathChange> {
        let uncopied = |item: &&Item| item.content == Content::File(None);
        let gone = self.0.iter().filter(|(_, (_, new))| new.is_none());
        let mut gone: HashMap<_, _> = gone
            .filter_map(|(path, (old, _))| Some((old.filter(uncopied)?.stamp.version(), path.clone())))
            .collect();
        let arrived = self.0.iter().filter(|(_, (old, _))| old.is_none());
        let moves: Vec<_> = arrived
            .filter_map(|(to, (_, new))| Some((gone.remove(&(*new)?.stamp.version())?, to.clone())))
            .collect();
        let as_change = |(from, to): (PathBuf, PathBuf)| {
            self.0.remove(&from);
            self.0.remove(&to);
            PathChange::Move {
                from: from.to_string_lossy().into_owned(),
                to: to.to_string_lossy().into_owned(),
            }
        };
        moves.into_iter().map(as_change).collect()
    }
}

/// How far the time that a file gets can lag behind the system's clock.
const CLOCK_LAG_NANOS: i64 = 20_000_000;

fn is_same(old: &Item, new: &Item) -> bool {
    let same_content = match (old.copy().zip(new.copy()), &old.content, &new.content) {
        (Some((old, new)), ..) => old.1 == new.1,
        (None, Content::File(_), Content::File(_)) => old.stamp.version() == new.stamp.version(),
        (None, old, new) => old == new,
    };
    same_content && old.stamp.mode == new.stamp.mode
}

fn state(item: Option<&Item>) -> PathState {
    let Some(Item { stamp, content, .. }) = item else { return PathState::Absent };
    match content {
        Content::File(Some((_, hash))) => stamp.file(*hash, KeptIn::Nowhere),
        Content::File(None) => PathState::Unread(stamp.version()),
        Content::Link(target) => PathState::Link(target.clone()),
        Content::Folder => PathState::Folder(Some(stamp.permissions())),
        Content::Unwatched(_) => PathState::Unwatched,
    }
}

/// The unwatched folders nearest the top, relative to `root`.
pub(super) fn unwatched(checkpoint: &Checkpoint, root: &Path) -> Vec<String> {
    let mut paths = BTreeSet::new();
    for (folder, listing) in &checkpoint.0 {
        for item in listing.items.iter().filter(|item| matches!(item.content, Content::Unwatched(_))) {
            let path = folder.strip_prefix(root).unwrap_or(folder).join(&item.name);
            paths.insert((path.iter().count(), path.to_string_lossy().into_owned()));
        }
    }
    let more =
        paths.len().checked_sub(MAX_UNWATCHED).filter(|&more| more > 0).map(|more| format!("{more} more"));
    paths.into_iter().take(MAX_UNWATCHED).map(|(_, path)| path).chain(more).collect()
}
