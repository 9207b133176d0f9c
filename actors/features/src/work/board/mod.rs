//! Boards: every project has one, whose cards also show its tasks.
//!
//! A [`Board`] is part of its project's state, texts included, since nearly every use reads many of
//! them; `limits.board_bytes` bounds it. It changes through a [`BoardEditor`], or by following the events
//! of tasks. A [`LoadedBoard`] is a copy of it at any position, for showing and exporting.

mod brief;
mod cards;
pub mod changes;
mod checks;
mod columns;
mod comments;
mod commit;
pub mod content;
pub mod conversation;
mod due;
mod editor;
pub mod file;
mod filter;
mod labels;
mod loaded;
pub mod merge;
mod outline;
mod parts;
pub mod publication;
mod restore;
mod tools;
mod undo;
mod view;

use std::sync::Arc;

use silica_core::{Core, Error, Registry, Result, text, tool::Call, turn::TurnHooks};
use silica_events::{Access, ProjectId, Scenario, Stream};

pub(crate) use self::parts::Parts;
pub use self::{
    checks::{LONGEST_HEADING_BYTES, is_safe_link},
    commit::{commit, create, edit, import},
    due::{DueState, DueView},
    editor::BoardEditor,
    file::{BoardCard, BoardColumn, BoardComment, BoardView},
    filter::CardFilter,
    labels::LabelView,
    loaded::{LoadedBoard, Step, history},
    tools::*,
    view::*,
};
pub use super::board_state::{Board, CardPosition, Column};
use super::{board_state::same_name, project::Project};
use crate::roster::{self, Roster};

/// The colours of cards and columns. The first is the default.
pub const COLORS: [&str; 8] = ["slate", "red", "orange", "yellow", "green", "blue", "purple", "pink"];

/// Adds boards.
pub(crate) fn register(registry: &mut Registry) {
    tools::register_tools(registry);
    registry.entity::<publication::Publications>(|stream| stream == Stream::Relays);
    registry.add::<dyn TurnHooks>(Arc::new(brief::Boards));
}

/// Finds the project with this id or name, or else the only one whose board has this title.
pub fn find_project(core: &Core, name: &str) -> Result<ProjectId> {
    let unknown = match core.find_project(name) {
        Err(unknown) if name.trim().parse::<ProjectId>().is_err() => unknown,
        found => return found,
    };
    let all: Vec<ProjectId> =
        core.entity::<Roster>(()).read(|roster| roster.projects().map(|listing| listing.id).collect())?;
    let mut titled = Vec::new();
    for id in all {
        let title = core.entity::<Project>(id).read(|project| project.board.about.name.clone())?;
        titled.extend(title.filter(|title| same_name(title, name)).map(|_| id));
    }
    match titled.as_slice() {
        [] => Err(unknown),
        [only] => Ok(*only),
        several => Err(Error::ambiguous(format!(
            "several boards have that title; use one of {}",
            text::list(several.iter().map(ProjectId::to_string))
        ))),
    }
}

/// Resolves the project that a call names, or else the one that it is made in, or else the one that the
/// conversation has selected. It returns `None` if there is none.
pub fn named_or_current(call: &Call, name: Option<&str>, access: Access) -> Result<Option<ProjectId>> {
    let (core, surroundings) = (call.core(), call.surroundings());
    let project = match (name, surroundings.project) {
        (Some(name), _) => find_project(core, name).ok(),
        (None, None) if surroundings.scenario == Scenario::Chat => roster::selected(call)?,
        (None, current) => current,
    };
    match (project, name) {
        (Some(project), None) if roster::listing(core, project)?.is_none() => Ok(None),
        (Some(project), _) => roster::resolve(call, &project.to_string(), access).map(Some),
        // The roster's error names only the caller's own projects.
        (None, Some(name)) => roster::resolve(call, name, access).map(Some),
        (None, None) => Ok(None),
    }
}

/// Does the same, but fails if there is none.
pub fn resolve(call: &Call, name: Option<&str>, access: Access) -> Result<ProjectId> {
    if let Some(project) = named_or_current(call, name, access)? {
        return Ok(project);
    }
    let being = call.being().id;
    let known = call.core().entity::<Roster>(()).read(|roster| {
        let joined: Vec<_> = roster.joined_by(being).collect();
        text::list(joined.iter().rev().map(|listing| &listing.name))
    })?;
    Err(Error::not_found(format!(
        "no board is selected; `populate_board` makes one, or give `project_id` (the projects are {known})"
    )))
}
