//! Projects: members, tasks and a workflow. The curator gets a turn when a project is blocked.
//!
//! The [`Roster`] answers lookups without waking a project. A [`Project`] changes only through a
//! `ProjectTransaction`, which adds everything that follows to the same batch.

mod blockers;
mod brief;
mod denials;
mod folder;
mod hooks;
mod lifecycle;
mod members;
mod review;
mod stages;
mod state;
mod task_tool;
mod template;
mod tool;
mod transaction;
mod view;
mod work_tool;

use std::sync::Arc;

use silica_core::{
    Lifecycle, Registry, copy::CopyHooks, directory::ProjectNames, gate::GateHooks, prompt::BriefingKind,
    turn::TurnHooks,
};
use silica_events::{CuratorBriefed, Payload, Stream, TaskBriefed};

use self::hooks::ProjectHooks;
use crate::roster::Roster;

pub use self::{
    denials::resume_allowed,
    folder::ProjectFolder,
    members::Members,
    state::{Phase, Project},
    task_tool::*,
    tool::*,
    view::*,
    work_tool::*,
};
pub(crate) use self::{
    lifecycle::open,
    transaction::{ProjectContext, ProjectTransaction, commit_task},
};

/// Adds projects.
pub(crate) fn register(registry: &mut Registry) {
    registry.project_actions::<tool::ProjectAction>(tool::spec(), tool::owner);
    registry.project_actions::<task_tool::ProjectTaskAction>(task_tool::spec(), task_tool::owner);
    registry.project_actions::<work_tool::WorkAction>(work_tool::spec(), task_tool::owner);
    registry.entity::<Roster>(|stream| stream == Stream::Projects);
    registry.entity::<Project>(|stream| matches!(stream, Stream::Project(_)));
    registry.add(Arc::new(BriefingKind {
        matches: |event| event.kind == CuratorBriefed::KIND,
        tool: "project_work",
    }));
    registry.add(Arc::new(BriefingKind {
        matches: |event| event.kind == TaskBriefed::KIND && matches!(event.stream, Stream::Project(_)),
        tool: "project_task",
    }));
    registry.add::<dyn TurnHooks>(Arc::new(ProjectHooks));
    registry.add::<dyn GateHooks>(Arc::new(ProjectHooks));
    registry.add::<dyn Lifecycle>(Arc::new(ProjectHooks));
    registry.add::<dyn CopyHooks>(Arc::new(ProjectHooks));
    registry.add::<dyn ProjectNames>(Arc::new(ProjectHooks));
}
