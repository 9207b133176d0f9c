//! The homes that this one was forked or restored from, and the paths that it has had.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use silica_events::{CopyKind, CopyResumed, HomeCopied, HomeMoved, Record, Seq, Stream};
use silica_snapshots::Entity;
use uuid::Uuid;

use crate::entities::Addressed;

/// Every fork and restore that led to this home.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// The `home_copied` events, oldest first.
    copies: Vec<(Seq, HomeCopied)>,
    /// The last event at each earlier path of the home, and that path, oldest first.
    paths: Vec<(Seq, String)>,
    /// The last `copy_resumed`.
    resumed: Seq,
}

impl Entity for Lineage {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        self.copies.extend(record.get::<HomeCopied>().map(|copied| (record.seq(), copied.clone())));
        let copied = record.get::<HomeCopied>().map(|copied| (record.seq(), copied.from.clone()));
        self.paths
            .extend(copied.or(record.get::<HomeMoved>().map(|moved| (moved.through, moved.from.clone()))));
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

    /// Returns the id of the copy in which an event happened, or `None` for the original home.
    pub(crate) fn home_of(&self, event: Seq) -> Option<Uuid> {
        self.copies.iter().rfind(|(copied, _)| *copied <= event).map(|(_, copy)| copy.home)
    }

    /// Whether an event happened in a home that this one was forked from.
    pub(crate) fn is_before_fork(&self, event: Seq) -> bool {
        self.copies.iter().any(|(copied, copy)| *copied > event && copy.how == CopyKind::Fork)
    }

    /// Translates a path that an event names to this home, which is at `root`. A path inside an earlier home
    /// maps to the same place in this one.
    pub fn relocate(&self, event: Seq, path: &Path, root: &Path) -> PathBuf {
        let inside = self.path_at(event).and_then(|earlier| path.strip_prefix(earlier).ok());
        inside.map_or_else(|| path.to_owned(), |inside| root.join(inside))
    }

    /// The path that the home had at an event, unless it still has that.
    pub fn path_at(&self, event: Seq) -> Option<&str> {
        self.paths.iter().find(|(through, _)| *through >= event).map(|(_, path)| path.as_str())
    }

    pub(crate) fn earlier_paths(&self) -> &[(Seq, String)] {
        &self.paths
    }

    /// The copies that the user has not resumed.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = &(Seq, HomeCopied)> {
        self.copies.iter().filter(|(copied, _)| *copied > self.resumed)
    }
}
