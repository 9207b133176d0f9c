//! Finding the files in a command's folders that it may not read or change unasked.
//!
//! A mount protects those that exist. Nothing can be mounted on a name that is still free, so one that the command
//! creates is renamed afterwards.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use silica_core::{
    gate::{aliases, guarded},
    text,
};
use silica_sandbox::{Plan, View};
use uuid::Uuid;

use super::{
    git,
    listings::{Listings, change_time},
};
use crate::files::nofollow::Folder;

/// How many names are looked at, the shallowest first, for a right to the whole file system. Walking all of the user's
/// files would take seconds for each command. Any other folder is walked to its end.
const MAX_ENTRIES: usize = 200_000;
/// Folders of other people's code, which are large, and whose keys are examples.
pub const DEPENDENCIES: [&str; 5] = [".venv", "__pycache__", "node_modules", "site-packages", "target"];
/// Files get their times from a clock that lags by up to this much.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// A path that other programs obey, or that may hold a key.
pub struct Found {
    pub path: PathBuf,
    /// Whether it may hold a key that the repository's history doesn't show anyway.
    pub is_secret: bool,
}

/// The folders of one command.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Guard {
    #[serde(skip)]
    listings: Arc<Listings>,
    roots: BTreeSet<PathBuf>,
    /// The root that stands for the whole file system, if one does.
    pub everything: Option<PathBuf>,
    views: BTreeMap<PathBuf, View>,
    /// Guarded paths that the command may change.
    exempt: Vec<PathBuf>,
    /// Paths that the command may not write, and that didn't exist to be mounted.
    absent: Vec<PathBuf>,
    /// Whether the first walk looked at every name, so that whatever a later one adds is new.
    has_seen_all: bool,
    began: Option<SystemTime>,
}

impl Guard {
    pub fn new(roots: Vec<PathBuf>, plan: &Plan, listings: Arc<Listings>) -> Self {
        let exempt =
            roots.iter().filter(|root| plan.views.get(*root) == Some(&View::Write) && is_obeyed(root));
        Self {
            exempt: exempt.cloned().collect(),
            roots: roots.into_iter().collect(),
            listings,
            views: plan.views.clone(),
            ..Self::default()
        }
    }

    /// Finds the guarded paths. It blocks.
    pub fn prepare(&mut self) -> Vec<Found> {
        for root in self.roots.iter().filter(|root| self.is_writable(root) && root.join(".git/HEAD").exists())
        {
            let _ = Folder::create(&root.join(".git/hooks"));
        }
        let mut indexes = git::Indexes::default();
        let found =
            |path: PathBuf| Found { is_secret: guarded::is_sensitive(&path) && !indexes.have(&path), path };
        let paths;
        (paths, self.has_seen_all) = self.walk();
        let aliases = self.roots.iter().flat_map(|root| aliases::of(root));
        let aliases = aliases.filter(|path| path.exists() && self.is_writable(path) && !is_obeyed(path));
        paths.into_iter().chain(aliases).map(found).collect()
    }

    pub fn exempt(&mut self, path: PathBuf) {
        self.exempt.push(path);
    }

    /// Takes the final views, just before the command starts.
    pub fn watch(&mut self, plan: &Plan) {
        self.views = plan.views.clone();
        let is_absent = |path: &&PathBuf| {
            let is_free = path.symlink_metadata().is_err();
            is_free && !self.is_writable(path) && path.parent().is_some_and(|folder| self.is_writable(folder))
        };
        self.absent = self.views.keys().filter(is_absent).cloned().collect();
        self.began = Some(SystemTime::now() - CLOCK_LAG);
    }

    /// Whether there is a confined command to look after.
    pub fn is_watching(&self) -> bool {
        self.began.is_some()
    }

    /// Renames what the command created and may not write, and returns a sentence on each. If it `ended` some time
    /// ago, only what changed while it ran counts as its work. It blocks.
    pub fn set_aside(&self, ended: Option<SystemTime>) -> Vec<String> {
        let Some(began) = self.began else { return Vec::new() };
        let is_its_work = |path: &PathBuf| {
            let changed = path.symlink_metadata().map(|found| change_time(&found));
            (self.has_seen_all && ended.is_none())
                || changed.is_ok_and(|time| time >= began && ended.is_none_or(|ended| time <= ended))
        };
        // A clone or a new project may bring its own instructions, which nothing obeys until it is opened.
        let is_in_new_folder = |path: &Path| {
            let folders = path.ancestors().skip(1).take_while(|folder| !self.views.contains_key(*folder));
            let mut visible = folders.filter(|folder| {
                !folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            });
            visible.any(|folder| {
                folder.metadata().and_then(|found| found.created()).is_ok_and(|made| made >= began)
            })
        };
        let (mut new, _) = self.walk();
        new.retain(|path| {
            is_obeyed(path) && self.is_writable(path) && !self.exempt.iter().any(|top| path.starts_with(top))
        });
        let offending = new.into_iter().flat_map(|path| match git::is_control_path(&path) {
            true => git::active_files(path),
            false => Vec::from_iter(Some(path).filter(|path| !is_in_new_folder(path))),
        });
        offending
            .chain(self.absent.iter().cloned())
            .filter(is_its_work)
            .filter_map(|path| rename(&path).map(|held| (path, held)))
            .map(|(path, held)| {
                let (path, held) = (path.display(), held.display());
                format!(
                    "{path} appeared while a command ran, which may not write it unasked, so it is now {held}"
                )
            })
            .collect()
    }

    fn view(&self, path: &Path) -> Option<&View> {
        path.ancestors().find_map(|top| self.views.get(top))
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.view(path) == Some(&View::Write)
    }

    /// The topmost guarded paths below the roots, and whether all names were looked at.
    fn walk(&self) -> (Vec<PathBuf>, bool) {
        let (mut found, mut is_complete) = (Vec::new(), true);
        for root in self.roots.iter().filter(|root| !guarded::is_sensitive(&root.join("x"))) {
            let mut queue = VecDeque::from([(root.clone(), guarded::is_obeyed(root))]);
            let mut left = if self.everything.as_ref() == Some(root) { MAX_ENTRIES } else { usize::MAX };
            while let Some((folder, is_in_obeyed)) = queue.pop_front().filter(|_| left > 0) {
                let listing = self.listings.of(&folder, left).or_else(|_| {
                    if self.is_writable(&folder) {
                        unlock(&folder, 0o500);
                    }
                    self.listings.of(&folder, left)
                });
                let Ok(listing) = listing else { continue };
                left = left.saturating_sub(listing.count);
                for &(ref name, is_folder) in &listing.entries {
                    let (path, is_candidate) = (folder.join(name), guarded::could_begin(name));
                    // A folder called `.env` holds Python's packages, and no key.
                    let is_sensitive = is_candidate
                        && guarded::is_sensitive(&if is_folder { path.join("x") } else { path.clone() });
                    let is_obeyed = is_candidate && !is_in_obeyed && is_obeyed(&path);
                    if is_sensitive || is_obeyed {
                        found.push(path.clone());
                    }
                    if is_folder && !is_sensitive && self.is_worth_entering(&path) {
                        queue.push_back((path, is_in_obeyed || is_obeyed));
                    }
                }
            }
            is_complete &= left > 0;
        }
        (found, is_complete)
    }

    fn is_worth_entering(&self, folder: &Path) -> bool {
        let is_bulk = DEPENDENCIES.iter().any(|name| folder.ends_with(name)) || git::is_storage(folder);
        // A dependency folder can be made into a repository, whose settings Git would then obey.
        let is_skipped = is_bulk && folder.join(".git").symlink_metadata().is_err();
        !is_skipped && self.views.get(folder) != Some(&View::Hidden) && !self.roots.contains(folder)
    }
}

/// Whether other programs obey what is at a path. A `.git` that is no folder tells Git where its settings are.
pub fn is_obeyed(path: &Path) -> bool {
    guarded::is_obeyed(path)
        || path.ends_with(".git") && !path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Gives a folder's owner these rights, which a command may have taken away to keep its files from being seen.
fn unlock(folder: &Path, rights: u32) {
    if let Ok(found) = folder.symlink_metadata()
        && found.is_dir()
        && found.mode() & rights != rights
    {
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(found.mode() | rights));
    }
}

/// Gives a file a name that nothing obeys. It follows no link, since the command may still be running.
fn rename(path: &Path) -> Option<PathBuf> {
    let (parent, name) = (path.parent()?, path.file_name()?);
    let held = format!(
        "held-{}-{}.txt",
        text::head(&Uuid::new_v4().to_string(), 8),
        text::head(&name.to_string_lossy(), 200)
    );
    let Folder(folder) = Folder::open(parent).ok()?;
    rustix::fs::statat(&folder, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
    unlock(parent, 0o300);
    rustix::fs::renameat(&folder, name, &folder, &held).ok().map(|()| parent.join(held))
}
