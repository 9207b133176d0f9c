//! Which projects exist, who belongs to them, and which broadcasts each being has yet to see.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, text};
use silica_events::{
    BeingId, Event, HomeMoved, ProjectEvent, ProjectId, ProjectListed, ProjectStatus, Record, Sender, Seq,
    Stream, Timestamp,
};
use silica_snapshots::Entity;

const LONGEST_NAME_CHARS: usize = 200;

/// Every project.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    projects: BTreeMap<ProjectId, Listing>,
    by_name: BTreeMap<String, ProjectId>,
    /// The destroyed projects, each with the call that destroyed it.
    pub(crate) destroyed: BTreeMap<ProjectId, Option<Seq>>,
    unseen: BTreeMap<BeingId, BTreeMap<Seq, ProjectId>>,
}

/// A project's entry in the roster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// The project's id.
    pub id: ProjectId,
    /// The project's name.
    pub name: String,
    /// The project's status.
    pub status: ProjectStatus,
    /// The curator, and then the others as they joined.
    pub members: Vec<BeingId>,
    /// When the project was created.
    pub created: Timestamp,
    /// The folder that its members work in.
    pub folder: Option<String>,
    /// The curator's grant that the members' right to the folder ends with, if there is one.
    pub(crate) folder_grant: Option<Seq>,
    /// Whether the members may run the commands in the folder that the curator may.
    pub(crate) shares_commands: bool,
}

impl Entity for Roster {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        if let Some(moved) = record.get::<HomeMoved>() {
            let folders = self.projects.values_mut().flat_map(|listing| &mut listing.folder);
            folders.for_each(|folder| _ = moved.relocate(folder));
        }
        let Some(Event::Project(event)) = &record.event else { return };
        match event {
            ProjectEvent::ProjectCreated(created) => {
                self.reserve(ProjectId(record.seq()), created.name.clone(), record.time());
            }
            ProjectEvent::ProjectRenamed(renamed) => {
                let Some(listing) = self.projects.get_mut(&renamed.project) else { return };
                self.by_name.remove(&listing.name.to_lowercase());
                self.by_name.insert(renamed.name.to_lowercase(), listing.id);
                listing.name.clone_from(&renamed.name);
            }
            ProjectEvent::ProjectFolderSet(set) => {
                let Some(listing) = self.projects.get_mut(&set.project) else { return };
                (listing.folder, listing.folder_grant) = (set.folder.clone(), set.grant);
                listing.shares_commands = set.shares_commands;
            }
            ProjectEvent::ProjectListed(listed) => self.listed(listed, record.envelope.cause),
            ProjectEvent::BroadcastSent(sent) => {
                let members =
                    self.projects.get(&sent.project).into_iter().flat_map(|listing| &listing.members);
                for &member in members.filter(|&&member| sent.from != Sender::Being(member)) {
                    self.unseen.entry(member).or_default().insert(record.seq(), sent.project);
                }
            }
            ProjectEvent::BroadcastsSeen(seen) => {
                self.forget(seen.being, |broadcast, _| seen.broadcasts.contains(&broadcast));
            }
            _ => {}
        }
    }
}

impl Addressed for Roster {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Projects
    }
}

impl Roster {
    /// Returns all projects, oldest first.
    pub fn projects(&self) -> impl DoubleEndedIterator<Item = &Listing> + ExactSizeIterator {
        self.projects.values()
    }

    /// Returns the project with this id.
    pub fn get(&self, id: ProjectId) -> Option<&Listing> {
        self.projects.get(&id)
    }

    /// Returns the projects that a being is a member of.
    pub fn joined_by(&self, being: BeingId) -> impl Iterator<Item = &Listing> {
        self.projects().filter(move |listing| listing.members.contains(&being))
    }

    /// Finds the project with this id, or this name in any letter case. The error names only the projects
    /// of `asker`, if one is given.
    pub fn find(&self, name: &str, asker: Option<BeingId>) -> Result<&Listing> {
        let name = name.trim();
        let id = name.parse().ok().or_else(|| self.by_name.get(&name.to_lowercase()).copied());
        if let Some(id) = id.filter(|id| self.destroyed.contains_key(id)) {
            return Err(super::destroyed(id));
        }
        id.and_then(|id| self.get(id)).ok_or_else(|| {
            let known =
                self.projects().rev().filter(|listing| asker.is_none_or(|id| listing.members.contains(&id)));
            let known = text::list(known.map(|listing| &listing.name));
            Error::not_found(format!("there is no project `{}`; the projects are {known}", text::brief(name)))
        })
    }

    /// Returns a project that can be changed.
    pub(crate) fn writable(&self, id: ProjectId) -> Result<&Listing> {
        let listing = self.get(id).ok_or_else(|| super::destroyed(id))?;
        super::check_writable(id, listing.status).map(|()| listing)
    }

    /// Returns the broadcasts that a being has not seen, oldest first.
    pub(crate) fn unseen(&self, being: BeingId) -> impl Iterator<Item = Seq> {
        self.unseen.get(&being).into_iter().flat_map(|unseen| unseen.keys().copied())
    }

    /// Checks that `name` can be that of a new project, or of the project `own`.
    pub(crate) fn check_name(&self, name: &str, own: Option<ProjectId>) -> Result<()> {
        let fits = (1..=LONGEST_NAME_CHARS).contains(&name.chars().count());
        if !fits || name.contains(char::is_control) || name.to_lowercase().parse::<ProjectId>().is_ok() {
            return Err(Error::invalid(format!(
                "`{}` can't be a project's name: use one line of 1 to {LONGEST_NAME_CHARS} characters that doesn't look like an id",
                text::brief(name)
            )));
        }
        match self.by_name.get(&name.to_lowercase()).filter(|&&taken| Some(taken) != own) {
            Some(taken) => {
                Err(Error::conflict(format!("{taken} already has that name; use it, or choose another")))
            }
            None => Ok(()),
        }
    }

    /// Lists a new project, and takes its name.
    pub(crate) fn reserve(&mut self, id: ProjectId, name: String, created: Timestamp) {
        self.by_name.insert(name.to_lowercase(), id);
        let (status, members, folder, folder_grant, shares_commands) = Default::default();
        self.projects.insert(
            id,
            Listing { id, name, status, members, created, folder, folder_grant, shares_commands },
        );
    }

    fn listed(&mut self, listed: &ProjectListed, cause: Option<Seq>) {
        let ProjectListed { project, status, members } = listed;
        if *status == ProjectStatus::Destroyed {
            // After an erasure, the roster is replayed without the name and the broadcasts.
            self.destroyed.insert(*project, cause);
        }
        let Some(listing) = self.projects.get_mut(project) else { return };
        listing.status = *status;
        let before = std::mem::replace(&mut listing.members, members.clone());
        let staying: BTreeSet<&BeingId> = members.iter().collect();
        for gone in before.into_iter().filter(|member| !staying.contains(member)) {
            self.forget(gone, |_, of| of == *project);
        }
    }

    fn forget(&mut self, being: BeingId, which: impl Fn(Seq, ProjectId) -> bool) {
        let Some(unseen) = self.unseen.get_mut(&being) else { return };
        unseen.retain(|&broadcast, &mut project| !which(broadcast, project));
        if unseen.is_empty() {
            self.unseen.remove(&being);
        }
    }
}
