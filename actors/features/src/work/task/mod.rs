//! Tasks: one model for a being's own and for a project's.
//!
//! [`Tasks`] is the state. Every change goes through a `TaskTransaction`, which then gives each ready
//! task its turn and fails those whose dependencies can't be completed, all in the same batch.

mod actions;
mod brief;
mod list;
mod own;
mod questions;
mod state;
mod tool;
mod transaction;
mod undo;
mod verdict;
mod view;

use std::sync::Arc;

use silica_core::{Lifecycle, Registry, prompt::BriefingKind, turn::TurnHooks, undo::Undo};
use silica_events::{Payload, Stream, TaskBriefed};

pub(crate) use self::{
    actions::headline,
    brief::{Briefing, open_with},
    list::Key,
    own::{change, commit},
    state::subject,
    transaction::{Author, TaskTransaction},
    undo::{HasTasks, TasksOf, release_from},
    verdict::{Judgement, TaskKind, Verdict, text_or_reply},
};
pub use self::{
    actions::{TaskFields, TaskNames},
    list::Tasks,
    state::{Status, Task},
    tool::*,
    view::*,
};

/// Adds beings' own tasks.
pub(crate) fn register(registry: &mut Registry) {
    registry.actions::<tool::TaskAction>(tool::spec());
    registry.entity::<Tasks>(|stream| matches!(stream, Stream::Tasks(_)));
    registry.add(Arc::new(BriefingKind {
        matches: |event| event.kind == TaskBriefed::KIND && matches!(event.stream, Stream::Tasks(_)),
        tool: "task",
    }));
    registry.add::<dyn TurnHooks>(Arc::new(own::OwnTasks));
    registry.add::<dyn Lifecycle>(Arc::new(own::OwnTasks));
    registry.add::<dyn Undo>(Arc::new(undo::TaskUndo));
}
