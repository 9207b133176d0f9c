//! The file system as it will be once the steps that are planned so far have been taken.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use rustix::io::Errno;
use silica_events::{KeptIn, PathState};

use crate::files::{
    nofollow::{self, Folder, Kind},
    stamp::Stamp,
    tree,
};

/// A folder with more entries than this is not empty, whatever they are.
const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub(super) struct View(Vec<Layer>);

enum Layer {
    Set(HashMap<PathBuf, PathState>),
    Move { from: PathBuf, to: PathBuf },
}

/// What is at a path.
pub(super) struct Found {
    pub state: PathState,
    /// The metadata, unless the path is absent or its state is only planned.
    pub stamp: Option<Stamp>,
    pub has_links: bool,
}

impl View {
    /// Plans a state for a path. A folder that is planned like this is empty.
    pub fn set(&mut self, path: &Path, state: PathState) {
        match self.0.last_mut() {
            Some(Layer::Set(states)) => drop(states.insert(path.to_owned(), state)),
            _ => self.0.push(Layer::Set([(path.to_owned(), state)].into())),
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        self.0.push(Layer::Move { from: from.to_owned(), to: to.to_owned() });
    }

    /// The real path that has what `path` will have, or else its planned state.
    pub fn locate(&self, path: &Path) -> Result<PathBuf, PathState> {
        let mut path = path.to_owned();
        for layer in self.0.iter().rev() {
            match layer {
                Layer::Set(states) => match path.ancestors().find_map(|above| states.get_key_value(above)) {
                    Some((own, state)) if *own == path => return Err(state.clone()),
                    Some(_) => return Err(PathState::Absent),
                    None => {}
                },
                Layer::Move { from, to } if path.starts_with(to) => path = tree::moved(&path, to, from),
                Layer::Move { from, .. } if path.starts_with(from) => return Err(PathState::Absent),
                Layer::Move { .. } => {}
            }
        }
        Ok(path)
    }

    /// Looks at a path. A file is hashed if `needs_hash` says so of its `Unread` state.
    pub fn look(&self, path: &Path, needs_hash: impl Fn(&PathState) -> bool) -> io::Result<Found> {
        let planned = |state| Ok(Found { state, stamp: None, has_links: false });
        let path = match self.locate(path) {
            Ok(path) => path,
            Err(state) => return planned(state),
        };
        let stat = match nofollow::stat(&path) {
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR)) => {
                return planned(PathState::Absent);
            }
            stat => stat?,
        };
        let (stamp, (folder, name)) = (Stamp::of(&stat), nofollow::split(&path));
        let state = match (stamp.kind(), PathState::Unread(stamp.version())) {
            (Kind::Folder, _) => PathState::Folder(Some(stamp.permissions())),
            (Kind::Link, _) => {
                PathState::Link(Folder::open(folder)?.link(name)?.to_string_lossy().into_owned())
            }
            (Kind::Special, _) => PathState::Unwatched,
            (Kind::File, unread) if needs_hash(&unread) => {
                stamp.file(nofollow::hash(&path)?, KeptIn::Nowhere)
            }
            (Kind::File, unread) => unread,
        };
        Ok(Found { state, stamp: Some(stamp), has_links: stamp.kind() == Kind::File && stat.st_nlink > 1 })
    }

    pub fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(self.look(path, |_| false)?.state != PathState::Absent)
    }

    /// Whether a folder will hold nothing but folders, such as those that a write creates.
    pub fn has_only_folders(&self, folder: &Path) -> bool {
        let Ok(real) = self.locate(folder) else { return true };
        let Ok(entries) = Folder::open(&real).and_then(|open| open.entries(MAX_ENTRIES)) else {
            return false;
        };
        entries.len() < MAX_ENTRIES
            && entries.into_iter().all(|(name, kind)| match self.locate(&folder.join(&name)) {
                Err(state) => matches!(state, PathState::Absent | PathState::Folder(_)),
                Ok(_) => kind == Kind::Folder && self.has_only_folders(&folder.join(name)),
            })
    }
}
