//! A transaction on a project: one change and all its effects, in one batch.

use serde::Serialize;
use silica_core::{
    Core, Error, Result,
    directory::Entry,
    tool::{Call, Output},
};
use silica_events::{
    Batch, BeingId, CuratorInformed, Draft, Event, ProjectId, ProjectListed, ProjectOpened, ProjectStatus,
    ProjectStatusChanged, Seq, Stream, TaskId, Workflow,
};

use super::{Project, ProjectView, state::ProjectInfo};
use crate::{
    roster,
    work::task::{Author, Key, TaskFields, TaskTransaction},
};

/// The data that a transaction needs from outside the project's state. It is read beforehand.
pub(crate) struct ProjectContext {
    pub id: ProjectId,
    pub name: String,
    pub workflow: Option<Workflow>,
}

impl ProjectContext {
    pub fn gather(core: &Core, id: ProjectId) -> Result<Self> {
        let name = roster::listing(core, id)?.map(|listing| listing.name).unwrap_or_default();
        let opened = core
            .entity::<Project>(id)
            .read(|project| project.info.progress.is_some().then_some(project.info.opened))?;
        let opened = opened.map(|opened| core.log.record(opened)).transpose()?;
        let workflow = opened.and_then(|opened| opened.get::<ProjectOpened>()?.workflow.clone());
        Ok(Self { id, name, workflow })
    }
}

/// One transaction on a project.
pub(crate) struct ProjectTransaction<'a, 'b> {
    pub(crate) tasks: TaskTransaction<'a, 'b>,
    pub(crate) info: ProjectInfo,
    pub(crate) context: ProjectContext,
    /// Whether only the user can deal with what happened, so that the curator is not woken.
    pub(crate) needs_user: bool,
}

/// Changes a project, and commits the call with the project as its result.
pub(super) async fn commit(
    call: &Call,
    project: ProjectId,
    act: impl FnOnce(&mut ProjectTransaction<'_, '_>) -> Result<()> + Send + 'static,
) -> Result<Output<ProjectView>> {
    commit_with(call, project, act, |change, ()| Ok(change.view())).await
}

/// Changes the tasks of a project that is not archived, and commits the call with what `view` returns.
pub(crate) async fn commit_task<T: 'static, V: Serialize + 'static>(
    call: &Call,
    project: ProjectId,
    act: impl FnOnce(&mut ProjectTransaction<'_, '_>) -> Result<T> + Send + 'static,
    view: fn(&ProjectTransaction<'_, '_>, T) -> Result<V>,
) -> Result<Output<V>> {
    commit_with(call, project, |change| change.check_writable().and_then(|()| act(change)), view).await
}

async fn commit_with<T: 'static, V: Serialize + 'static>(
    call: &Call,
    project: ProjectId,
    act: impl FnOnce(&mut ProjectTransaction<'_, '_>) -> Result<T> + Send + 'static,
    view: fn(&ProjectTransaction<'_, '_>, T) -> Result<V>,
) -> Result<Output<V>> {
    let (author, context) = (Author::of(call)?, ProjectContext::gather(call.core(), project)?);
    call.commit::<Project, _>(project, move |state, batch| {
        if state.info.status == ProjectStatus::Destroyed {
            return Err(roster::destroyed(project));
        }
        ProjectTransaction::decide(state, batch, author, context, act)
            .and_then(|(change, value)| view(&change, value))
    })
    .await
}

/// Changes a project outside a call's result.
pub(super) async fn apply(
    core: &Core,
    project: ProjectId,
    author: Author,
    act: impl FnOnce(&mut ProjectTransaction<'_, '_>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let context = ProjectContext::gather(core, project)?;
    let project = core.entity::<Project>(project);
    project
        .decide_patiently(move |state, batch| {
            ProjectTransaction::decide(state, batch, author, context, act).map(drop)
        })
        .await
}

impl<'a, 'b> ProjectTransaction<'a, 'b> {
    pub(crate) fn decide<T>(
        project: &Project,
        batch: &'a mut Batch<'b>,
        author: Author,
        context: ProjectContext,
        act: impl FnOnce(&mut ProjectTransaction<'_, '_>) -> Result<T>,
    ) -> Result<(Self, T)> {
        let before = &project.info;
        let by_curator_turn = before.curator_turn.is_some_and(|own| author.turn == Some(own.turn));
        let tasks = TaskTransaction::new(batch, author, Stream::Project(context.id), project.tasks.clone());
        let mut change = Self { tasks, info: before.clone(), context, needs_user: false };
        let was_informed = !change.has_new_blocker();
        let value = act(&mut change)?;
        change.needs_user |= change.tasks.offered.is_some() && change.tasks.list.any(Key::Denied);
        change.follow_up();
        // A blocker that the curator causes in its own turn is not new to it, or it would wake itself.
        if (by_curator_turn || change.needs_user) && was_informed && change.has_new_blocker() {
            change.emit(CuratorInformed {});
        }
        change.call_curator();
        if (change.info.status, &change.info.members) != (before.status, &before.members) {
            let ProjectInfo { status, members, .. } = change.info.clone();
            let listed = ProjectListed { project: change.context.id, status, members };
            change.tasks.batch.add(Draft::new(Stream::Projects, listed));
        }
        change.tasks.post_notice(&format!("Project \"{}\": ", change.context.name));
        Ok((change, value))
    }

    /// Creates a task, for a member if one is given.
    pub fn create_task(&mut self, new: TaskFields, assignee: Option<&Entry>) -> Result<TaskId> {
        let assignee = assignee.map(|being| self.member(being)).transpose()?;
        self.tasks.create(new, assignee)
    }

    /// Gives a task to a member.
    pub fn assign_task(&mut self, task: TaskId, assignee: &Entry) -> Result<()> {
        self.tasks.assign(task, self.member(assignee)?)
    }

    /// Takes a task from its assignee.
    pub fn remove_assignee(&mut self, id: TaskId) -> Result<()> {
        let task = self.tasks.task(id)?;
        if task.assignee.is_none() {
            return Err(Error::conflict(format!("{id} has no assignee; `assign` gives it one")));
        }
        self.tasks.release(&task, false);
        Ok(())
    }

    pub(crate) fn emit(&mut self, event: impl Into<Event>) -> Seq {
        let event = event.into();
        if let Event::Project(event) = &event {
            self.info.apply(self.tasks.batch.next_seq(), event);
        }
        self.tasks.emit(event)
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        roster::check_writable(self.context.id, self.info.status)
    }

    pub(super) fn member(&self, being: &Entry) -> Result<BeingId> {
        if self.info.members.contains(&being.id) {
            return Ok(being.id);
        }
        Err(Error::conflict(format!(
            "{} is not a member of {}; the curator can add it with `project` `assign`",
            being.name, self.context.id
        )))
    }

    fn follow_up(&mut self) {
        if self.info.status == ProjectStatus::Completed && self.tasks.list.any(Key::Open) {
            self.emit(ProjectStatusChanged { status: ProjectStatus::Active });
        }
        if self.info.status == ProjectStatus::Active {
            self.advance();
            self.tasks.dispatch();
        }
    }
}
