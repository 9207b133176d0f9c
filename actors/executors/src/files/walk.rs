//! Walking a folder: breadth first, in name order, without following links, and within limits.

use std::{
    collections::{HashSet, VecDeque},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use silica_core::{
    Result,
    gate::{Policy, guarded},
    text,
};
use silica_events::{Access, CodeRole, Verdict};

use super::{
    gitignore::{GIT, IgnoreRules},
    lines,
    nofollow::{self, Folder, Kind},
    parallel,
    path::ResolvedPath,
};
use crate::scripts::state::Scripts;

const MAX_ENTRIES: usize = 1_000_000;
const MAX_DEPTH: usize = 64;
const MAX_WALK: Duration = Duration::from_secs(20);
const MAX_GAPS: usize = 5;
/// How many folders are listed side by side.
const FOLDERS_AT_ONCE: usize = 128;

/// An entry below the folder.
pub(super) struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
    /// 1 for what is in the folder itself, and 0 for a root that is no folder.
    pub depth: usize,
    pub is_ignored: bool,
}

/// Whether the gate's decision on a folder also covers an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryAccess {
    Allowed,
    /// The entry holds credentials, or other programs obey it, so the user must be asked about it.
    Guarded,
    /// The user wants to be asked about it, and wasn't.
    NeedsAsking,
    Denied,
}

/// One access to a root, which the gate allows or the user is asked about.
pub(super) struct Coverage<'a> {
    pub root: &'a ResolvedPath,
    access: Access,
    verdict: Verdict,
    /// The paths that rules and answers name. It is `None` if the being has a callback, which may single out any.
    named: Option<HashSet<PathBuf>>,
}

impl<'a> Coverage<'a> {
    /// This and [`Coverage::of`] block.
    pub fn new(root: &'a ResolvedPath, access: Access) -> Result<Self> {
        let (core, being) = (root.call.core(), root.call.being().id);
        let has_callback =
            core.entity::<Scripts>(()).read(|all| all.code(being, CodeRole::Callback).is_some())?;
        let named = core.entity::<Policy>(()).read(|policy| {
            let answers = policy.remembered(core.clock().now()).map(|(_, answer)| &answer.scope);
            let scopes = policy.rules().iter().map(|rule| &rule.scope).chain(answers);
            scopes.map(|scope| PathBuf::from(&scope.resource)).collect()
        })?;
        Ok(Self {
            root,
            access,
            verdict: root.foresee_blocking(access)?,
            named: (!has_callback).then_some(named),
        })
    }

    fn is_guarded(&self, path: &Path) -> bool {
        match self.access {
            Access::List => false,
            Access::Read => guarded::is_sensitive(path),
            _ => guarded::is_obeyed(path),
        }
    }

    /// Like [`Coverage::of`], for a file in a folder that is allowed. Asking the gate takes about as long as searching
    /// a file, so it is skipped where nothing can tell the file from its folder.
    pub fn of_file(&self, path: &Path) -> Result<EntryAccess> {
        let is_unnamed =
            |named: &HashSet<PathBuf>| path.ancestors().take(2).all(|path| !named.contains(path));
        if self.named.as_ref().is_some_and(is_unnamed) && !self.is_guarded(path) {
            return Ok(EntryAccess::Allowed);
        }
        self.of(path)
    }

    pub fn of(&self, path: &Path) -> Result<EntryAccess> {
        if path == self.root.path {
            return Ok(EntryAccess::Allowed);
        }
        Ok(match (self.root.at(path.to_owned()).foresee_blocking(self.access)?, self.verdict) {
            (Verdict::Deny, _) => EntryAccess::Denied,
            (Verdict::Ask, _) if self.is_guarded(path) && !self.is_guarded(&self.root.path) => {
                EntryAccess::Guarded
            }
            (Verdict::Allow, _) | (Verdict::Ask, Verdict::Ask) => EntryAccess::Allowed,
            (Verdict::Ask, _) => EntryAccess::NeedsAsking,
        })
    }
}

/// Which folders a walk enters, as far as the gate allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// It enters none below the root.
    Top,
    /// It enters all but `.git` and those that Git ignores.
    Unignored,
    AllButGit,
    /// It enters all, even guarded ones.
    All,
}

/// One walk. It blocks.
pub(super) struct Walk<'a> {
    pub coverage: Coverage<'a>,
    pub deadline: Instant,
    reach: Reach,
    /// The root, if it is not a folder and has not been returned yet.
    single: Option<Entry>,
    /// The folders to list, each with its depth and the rules from above.
    queue: VecDeque<(PathBuf, usize, IgnoreRules)>,
    entries_left: usize,
    /// What was skipped, and why.
    gaps: Vec<String>,
}

/// The entries of one folder, the rules for them, and what was skipped.
#[derive(Default)]
struct Listing(Vec<Entry>, IgnoreRules, Vec<String>);

impl<'a> Walk<'a> {
    pub fn new(root: &'a ResolvedPath, access: Access, reach: Reach) -> Result<Self> {
        let (mut single, mut queue) = (None, VecDeque::new());
        match nofollow::stat(&root.path).map(|stat| Kind::of(&stat)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && root.is_workspace() => {}
            Err(error) => return Err(root.explain(error)),
            Ok(Kind::Folder) => {
                queue.push_back((
                    root.path.clone(),
                    1,
                    IgnoreRules::above(&root.path, &root.call.working_folder()),
                ));
            }
            Ok(kind) => single = Some(Entry { path: root.path.clone(), kind, depth: 0, is_ignored: false }),
        }
        let (coverage, deadline) = (Coverage::new(root, access)?, lines::deadline(root, MAX_WALK)?);
        Ok(Self { coverage, deadline, reach, single, queue, entries_left: MAX_ENTRIES, gaps: Vec::new() })
    }

    /// Notes that something was left out.
    pub fn gap(&mut self, why: String) {
        self.gaps.push(why);
    }

    /// The first things that were left out.
    pub fn into_gaps(mut self) -> Vec<String> {
        let more = self.gaps.drain(MAX_GAPS.min(self.gaps.len())..).count();
        self.gaps.extend((more > 0).then(|| format!("and {more} more")));
        self.gaps
    }

    /// Ends the walk if it has passed a limit, and returns whether it has.
    pub fn is_over_limit(&mut self) -> bool {
        let bound = match self.entries_left {
            0 => format!("{MAX_ENTRIES} entries"),
            _ if Instant::now() > self.deadline => "time".to_owned(),
            _ => return false,
        };
        self.gaps.insert(0, format!("stopped at the limit of {bound}; give a folder further down"));
        self.queue.clear();
        true
    }

    /// The entries of the next folders, or the root itself if that is not a folder. The caller checks its
    /// [`Coverage`] of each entry that it uses.
    pub fn next(&mut self) -> Result<Option<Vec<Entry>>> {
        if self.queue.is_empty() || self.is_over_limit() {
            return Ok(self.single.take().map(|root| vec![root]));
        }
        let (folders, mut all) =
            (Vec::from_iter(self.queue.drain(..FOLDERS_AT_ONCE.min(self.queue.len()))), Vec::new());
        for listing in parallel::map(&folders, |(path, depth, rules)| self.list(path, *depth, rules)) {
            let Listing(entries, rules, gaps) = listing?;
            self.gaps.extend(gaps);
            for entry in entries.iter().filter(|entry| entry.kind == Kind::Folder && !entry.is_ignored) {
                match self.reach {
                    Reach::Top => {}
                    Reach::Unignored | Reach::AllButGit if entry.path.ends_with(GIT) => {}
                    _ if entry.depth < MAX_DEPTH => {
                        self.queue.push_back((entry.path.clone(), entry.depth + 1, rules.clone()))
                    }
                    _ => self.gap(format!(
                        "{} is over {MAX_DEPTH} folders deep",
                        self.coverage.root.at(entry.path.clone())
                    )),
                }
            }
            all.extend(entries);
        }
        self.entries_left = self.entries_left.saturating_sub(all.len());
        if self.entries_left == 0 {
            self.is_over_limit();
        }
        Ok(Some(all))
    }

    fn list(&self, path: &Path, depth: usize, above: &IgnoreRules) -> Result<Listing> {
        let folder = self.coverage.root.at(path.to_owned());
        let skipped = |why| Ok(Listing(Vec::new(), IgnoreRules::default(), vec![why]));
        match self.coverage.of(path)? {
            EntryAccess::Allowed => {}
            EntryAccess::Guarded if self.reach == Reach::All => {}
            EntryAccess::Denied => return Ok(Listing::default()),
            _ => return skipped(needs_asking(&folder)),
        }
        let names = match Folder::open(path).and_then(|open| open.entries(self.entries_left)) {
            Ok(names) => names,
            Err(error) if depth == 1 => return Err(folder.explain(error)),
            Err(error) => return skipped(format!("{folder}: {error}")),
        };
        let rules = above.within(path, |wanted| {
            names.binary_search_by(|(name, _)| name.as_os_str().cmp(wanted.as_ref())).is_ok()
        });
        let (mut entries, mut gaps) = (Vec::with_capacity(names.len()), Vec::new());
        for (name, kind) in names {
            if name.to_str().is_none() {
                gaps.push(format!(
                    "the name {} in {folder} is not UTF-8",
                    text::brief(&name.to_string_lossy())
                ));
                continue;
            }
            let path = path.join(name);
            let is_ignored = self.reach == Reach::Unignored && rules.ignores(&path, kind == Kind::Folder);
            entries.push(Entry { path, kind, depth, is_ignored });
        }
        Ok(Listing(entries, rules, gaps))
    }
}

pub(super) fn needs_asking(target: &ResolvedPath) -> String {
    format!("{target} needs the user's approval; search it by itself")
}
