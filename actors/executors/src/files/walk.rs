//! Going through a folder: breadth first, by name, through no link, and within bounds.

use std::{
    collections::VecDeque,
    io,
    time::{Duration, Instant},
};

use rustix::fs::Stat;
use silica_core::{Result, text};
use silica_events::{Access, Verdict};

use super::{
    lines,
    nofollow::{self, Folder, Kind},
    place::Place,
};

const MOST_ENTRIES: usize = 100_000;
const MOST_DEPTH: usize = 64;
const LONGEST_WALK: Duration = Duration::from_secs(20);
const MOST_GAPS: usize = 5;

/// Something below the folder.
pub(super) struct Entry {
    pub place: Place,
    pub stat: Stat,
    pub kind: Kind,
    pub standing: Standing,
    /// 1 for what is in the folder itself.
    pub depth: usize,
}

impl Entry {
    pub fn is_root(&self) -> bool {
        self.depth == 0
    }
}

/// What the gate's yes to the folder means for an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Covered,
    /// The user wants to be asked about it, and wasn't.
    NeedsAsking,
    Denied,
}

/// How to go on after an entry.
pub(super) enum Next {
    /// Also into it, if it is a folder.
    Enter,
    Pass,
    Stop,
}

/// One walk. It blocks, and the gate must have allowed its root.
pub(super) struct Walk<'a> {
    root: &'a Place,
    access: Access,
    root_verdict: Verdict,
    pub deadline: Instant,
    entries_left: usize,
    /// What could not be looked at, and why.
    gaps: Vec<String>,
    more_gaps: usize,
}

impl<'a> Walk<'a> {
    pub fn new(root: &'a Place, access: Access) -> Result<Self> {
        let (root_verdict, deadline) = (root.foresee_blocking(access)?, lines::deadline(root, LONGEST_WALK)?);
        Ok(Self {
            root,
            access,
            root_verdict,
            deadline,
            entries_left: MOST_ENTRIES,
            gaps: Vec::new(),
            more_gaps: 0,
        })
    }

    /// Notes that something was left out.
    pub fn gap(&mut self, why: String) {
        if self.gaps.len() < MOST_GAPS {
            self.gaps.push(why);
        } else {
            self.more_gaps += 1;
        }
    }

    /// Shows `visit` each entry, or the root itself if that is no folder. Returns the gaps.
    pub fn run(mut self, mut visit: impl FnMut(Entry, &mut Self) -> Result<Next>) -> Result<Vec<String>> {
        let (root, mut ahead) = (self.root, VecDeque::new());
        match nofollow::stat(&root.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && root.is_workspace() => {}
            Err(error) => return Err(root.explain(error)),
            Ok(stat) => match Kind::of(&stat) {
                Kind::Folder => ahead.push_back((root.clone(), 1)),
                kind => {
                    let entry =
                        Entry { place: root.clone(), stat, kind, standing: Standing::Covered, depth: 0 };
                    visit(entry, &mut self)?;
                }
            },
        }
        'walk: while let Some((folder, depth)) = ahead.pop_front() {
            for (place, stat) in self.entries(&folder)? {
                if let Some(bound) = self.spend() {
                    self.gaps
                        .insert(0, format!("stopped at the limit of {bound}; give a folder further down"));
                    break 'walk;
                }
                let (kind, standing) = (Kind::of(&stat), self.standing(&place)?);
                match visit(Entry { place: place.clone(), stat, kind, standing, depth }, &mut self)? {
                    Next::Stop => break 'walk,
                    Next::Enter if kind == Kind::Folder && depth < MOST_DEPTH => {
                        ahead.push_back((place, depth + 1))
                    }
                    Next::Enter if kind == Kind::Folder => {
                        self.gap(format!("{place} is over {MOST_DEPTH} folders deep"))
                    }
                    Next::Enter | Next::Pass => {}
                }
            }
        }
        self.gaps.extend((self.more_gaps > 0).then(|| format!("and {} more", self.more_gaps)));
        Ok(self.gaps)
    }

    /// Counts an entry. Returns the bound that it passes, if any.
    fn spend(&mut self) -> Option<String> {
        if self.entries_left == 0 {
            return Some(format!("{MOST_ENTRIES} entries"));
        }
        self.entries_left -= 1;
        (Instant::now() > self.deadline).then(|| "time".to_owned())
    }

    fn entries(&mut self, place: &Place) -> Result<Vec<(Place, Stat)>> {
        let opened =
            Folder::open(&place.path).and_then(|open| Ok((open.names(self.entries_left + 1)?, open)));
        let (names, folder) = match opened {
            Ok(opened) => opened,
            Err(error) if place.path == self.root.path => return Err(place.explain(error)),
            Err(error) => {
                self.gap(format!("{place}: {error}"));
                return Ok(Vec::new());
            }
        };
        let mut entries = Vec::with_capacity(names.len());
        for name in names {
            match nofollow::if_present(folder.stat(&name)) {
                _ if name.to_str().is_none() => {
                    self.gap(format!(
                        "the name {} in {place} is not UTF-8",
                        text::brief(&name.to_string_lossy())
                    ));
                }
                Ok(stat) => entries.extend(stat.map(|stat| (place.at(place.path.join(&name)), stat))),
                Err(error) => self.gap(format!("an entry of {place}: {error}")),
            }
        }
        Ok(entries)
    }

    fn standing(&self, place: &Place) -> Result<Standing> {
        Ok(match (place.foresee_blocking(self.access)?, self.root_verdict) {
            (Verdict::Deny, _) => Standing::Denied,
            (Verdict::Allow, _) | (Verdict::Ask, Verdict::Ask) => Standing::Covered,
            (Verdict::Ask, _) => Standing::NeedsAsking,
        })
    }
}
