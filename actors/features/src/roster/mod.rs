//! Which projects exist and who their members are. Every feature that belongs to a project asks here.

mod state;

use std::path::PathBuf;

use silica_core::{Core, Error, Result, being::conversation, gate::Policy, tool::Call};
use silica_events::{Access, BeingId, Draft, ProjectId, ProjectSelected, ProjectStatus, Scenario, Stream};

pub use state::{Listing, Roster};

/// Finds the project with this id or name, and checks the caller's access: the user, the curator and members
/// have it, and an archived project can only be read. In a conversation, naming a project selects it.
pub fn resolve(call: &Call, name: &str, access: Access) -> Result<ProjectId> {
    let being = call.being();
    let listing =
        call.core().entity::<Roster>(()).read(|roster| roster.find(name, Some(being.id)).cloned())??;
    if !listing.members.contains(&being.id) {
        return Err(Error::denied(format!(
            "{} is not a member of {}; the curator can add it with `project` `assign`",
            being.name, listing.id
        )));
    }
    if access == Access::Write {
        check_writable(listing.id, listing.status)?;
    }
    if call.surroundings().scenario == Scenario::Chat && selected(call)? != Some(listing.id) {
        let selection = Draft::new(Stream::Being(being.id), ProjectSelected { project: Some(listing.id) });
        call.core().log.append_one(selection.caused_by(call.id()))?;
    }
    Ok(listing.id)
}

/// Does the same for the project that is named, or else the one that the call is made in.
pub fn resolve_or_current(call: &Call, name: Option<&str>, access: Access) -> Result<ProjectId> {
    match (name, call.surroundings().project) {
        (Some(name), _) => resolve(call, name, access),
        (None, Some(project)) => resolve(call, &project.to_string(), access),
        (None, None) => Err(Error::invalid("`project_id` is missing; give the project's id or name")),
    }
}

/// Returns a project's members, the curator among them. A destroyed project has none.
pub fn members(core: &Core, project: ProjectId) -> Result<Vec<BeingId>> {
    core.entity::<Roster>(())
        .read(|roster| roster.get(project).map(|listing| listing.members.clone()).unwrap_or_default())
}

/// Returns the projects that a being is a member of.
pub fn joined_by(core: &Core, being: BeingId) -> Result<Vec<ProjectId>> {
    core.entity::<Roster>(()).read(|roster| roster.joined_by(being).map(|listing| listing.id).collect())
}

/// Returns a project's name, status and members, unless it was destroyed.
pub fn listing(core: &Core, project: ProjectId) -> Result<Option<Listing>> {
    core.entity::<Roster>(()).read(|roster| roster.get(project).cloned())
}

/// Returns the folder in the home that a project's members share. It may not exist yet.
pub fn workspace(core: &Core, project: ProjectId) -> PathBuf {
    core.home.workspace(&project.to_string())
}

/// Returns a project's folder if the being may work in it now: it is a member, the project is not archived,
/// and the grant that allowed the folder still holds.
pub fn folder(core: &Core, project: ProjectId, being: BeingId) -> Result<Option<String>> {
    let is_open = |it: &Listing| it.members.contains(&being) && check_writable(project, it.status).is_ok();
    let Some(listing) = listing(core, project)?.filter(is_open) else { return Ok(None) };
    let Some(grant) = listing.folder_grant else { return Ok(listing.folder) };
    let now = core.clock().now();
    let holds = core.entity::<Policy>(()).read(|policy| policy.remembered(now).any(|(id, _)| id == grant))?;
    Ok(listing.folder.filter(|_| holds))
}

/// Fails unless the project can be changed.
pub(crate) fn writable(core: &Core, project: ProjectId) -> Result<()> {
    core.entity::<Roster>(()).read(|roster| roster.writable(project).map(drop))?
}

pub(crate) fn selected(call: &Call) -> Result<Option<ProjectId>> {
    conversation::selected_project(call.core(), call.being().id, call.turn())
}

pub(crate) fn check_writable(project: ProjectId, status: ProjectStatus) -> Result<()> {
    match status {
        ProjectStatus::Active | ProjectStatus::Completed => Ok(()),
        ProjectStatus::Archived => Err(Error::conflict(format!(
            "{project} is archived and can only be read; `restore` it with the `project` tool first"
        ))),
        ProjectStatus::Destroyed => Err(destroyed(project)),
    }
}

pub(crate) fn destroyed(project: ProjectId) -> Error {
    Error::not_found(format!("{project} was destroyed"))
}
