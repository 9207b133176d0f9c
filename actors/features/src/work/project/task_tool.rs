//! The `project_task` tool: the tasks that a project's members share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Core, Result, actions,
    being::Delivery,
    directory::Entry,
    tool::{Call, Output, Scenarios, Spec},
};
use silica_events::{Access, ProjectId, TaskId, TurnContext};

use super::{Project, ProjectTransaction, TaskStats, commit_task};
use crate::{
    defaults::default_of,
    page::{Page, Paged},
    requests, roster,
    work::task::{DeletedTask, Status, TaskDetails, TaskFields, TaskView, Tasks, text_or_reply},
};

actions! {
    pub(super) enum ProjectTaskAction for "project_task" {
        #[schemars(transform = default_of("priority", Delivery::USUAL_PRIORITY))]
        Create(CreateProjectTask),
        List(ListProjectTasks),
        Get(GetProjectTask),
        Update(UpdateProjectTask),
        Assign(AssignProjectTask),
        RemoveAssignee(UnassignProjectTask),
        Start(StartProjectTask),
        Complete(CompleteProjectTask),
        Rework(RequestRework) = "Send a completed task, or what you review, back.",
        Fail(FailProjectTask),
        Cancel(CancelProjectTask),
        Delete(DeleteProjectTask),
        Stats(GetTaskStats),
    }
}

pub(super) fn spec() -> Spec {
    let description = "A project's tasks. Assigning one wakes the assignee. Ids default to what you work on.";
    Spec::new("project_task", description)
        .scenarios(Scenarios::USUAL | Scenarios::PROJECT)
        .keywords("assign delegat zuweis projektaufgabe 分配 项目任务")
}

/// A call belongs to the project that it names, or else to the one that it is made in.
pub(super) fn owner(core: &Core, arguments: &Value, surroundings: &TurnContext) -> Option<ProjectId> {
    let current = surroundings.project.map(|project| project.to_string());
    let given =
        ["project_id", "projectId", "project"].into_iter().find_map(|key| arguments.get(key)?.as_str());
    core.find_project(given.filter(|name| !name.is_empty()).or(current.as_deref())?).ok()
}

/// A project and one of its tasks, each by id or name. Each defaults to the one that the turn works on.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a field's doc comment is sent to models")]
pub struct TaskRef {
    pub project_id: Option<String>,
    pub task_id: Option<String>,
}

requests! {
    /// Creates a task in a project.
    pub struct CreateProjectTask {
        pub project_id: Option<String>,
        #[serde(flatten)] pub fields: TaskFields,
        pub assignee_id: Option<String>,
    }
    fn write(self, call) -> TaskView {
        let (project, assignee) = (writable(call, self.project_id)?, being(call, self.assignee_id)?);
        let create =
            move |change: &mut ProjectTransaction<'_, '_>| change.create_task(self.fields, assignee.as_ref());
        commit_task(call, project, create, |change, id| change.tasks.view(id)).await
    }

    /// Lists a project's tasks, the open ones first.
    pub struct ListProjectTasks {
        pub project_id: Option<String>,
        pub status: Option<Status>,
        pub assignee_id: Option<String>,
        #[serde(flatten)] pub page: Page,
    }
    fn read(self, call) -> Paged<TaskView> {
        let assignee = being(call, self.assignee_id)?.map(|being| being.id);
        Output::of(tasks(call, self.project_id)?.page(call.core(), self.page, self.status, assignee)?)
    }

    /// Reads a task.
    pub struct GetProjectTask { #[serde(flatten)] pub task: TaskRef }
    fn read(self, call) -> TaskDetails {
        let (tasks, name) = (tasks(call, self.task.project_id)?, self.task.task_id);
        Output::of(TaskDetails::of(call.core(), tasks.named_or_current(name.as_deref(), call.turn())?)?)
    }

    /// Changes a task's assignee, then its fields, and then its status.
    pub struct UpdateProjectTask {
        #[serde(flatten)] pub task: TaskRef,
        #[serde(flatten)] pub fields: TaskFields,
        pub assignee_id: Option<String>,
        pub status: Option<Status>,
    }
    fn write(self, call) -> TaskView {
        let assignee = being(call, self.assignee_id)?;
        let only_assigns =
            assignee.is_some() && self.fields == TaskFields::default() && self.status.is_none();
        change(call, self.task, move |change, id| {
            assignee.iter().try_for_each(|assignee| change.assign_task(id, assignee))?;
            if only_assigns { Ok(()) } else { change.tasks.update_to(id, self.fields, self.status) }
        })
        .await
    }

    /// Gives an open or failed task to a member.
    pub struct AssignProjectTask { #[serde(flatten)] pub task: TaskRef, pub assignee_id: String }
    fn write(self, call) -> TaskView {
        let assignee = call.core().find_being(&self.assignee_id)?;
        change(call, self.task, move |change, id| change.assign_task(id, &assignee)).await
    }

    /// Takes a task from its assignee.
    pub struct UnassignProjectTask { #[serde(flatten)] pub task: TaskRef }
    fn write(self, call) -> TaskView {
        change(call, self.task, |change, id| change.remove_assignee(id)).await
    }

    /// Starts a pending task, or retries a failed one.
    pub struct StartProjectTask { #[serde(flatten)] pub task: TaskRef }
    fn write(self, call) -> TaskView { change(call, self.task, |change, id| change.tasks.start(id)).await }

    /// Completes a running task.
    pub struct CompleteProjectTask { #[serde(flatten)] pub task: TaskRef, pub result: Option<String> }
    fn write(self, call) -> TaskView {
        let result = text_or_reply(call, self.result)?.unwrap_or_default();
        change(call, self.task, |change, id| change.complete_task(id, result)).await
    }

    /// Sends a completed task back to its assignee. Given a running review, it sends back what that reviews.
    pub struct RequestRework { #[serde(flatten)] pub task: TaskRef, pub reason: String }
    fn write(self, call) -> TaskView {
        change(call, self.task, |change, id| change.request_rework(id, self.reason)).await
    }

    /// Fails a running task.
    pub struct FailProjectTask { #[serde(flatten)] pub task: TaskRef, pub reason: Option<String> }
    fn write(self, call) -> TaskView {
        let reason = text_or_reply(call, self.reason)?;
        change(call, self.task, |change, id| change.tasks.fail(id, reason)).await
    }

    /// Cancels an open or failed task.
    pub struct CancelProjectTask { #[serde(flatten)] pub task: TaskRef }
    fn write(self, call) -> TaskView { change(call, self.task, |change, id| change.tasks.cancel(id)).await }

    /// Deletes a task.
    pub struct DeleteProjectTask { #[serde(flatten)] pub task: TaskRef }
    fn write(self, call) -> DeletedTask {
        let delete = move |change: &mut ProjectTransaction<'_, '_>| {
            change.tasks.delete(change.tasks.named_or_current(self.task.task_id.as_deref())?)
        };
        commit_task(call, writable(call, self.task.project_id)?, delete, |_, task| Ok(task)).await
    }

    /// Counts a project's tasks by status.
    pub struct GetTaskStats { pub project_id: Option<String> }
    fn read(self, call) -> TaskStats { Output::of(TaskStats::of(&tasks(call, self.project_id)?)) }
}

async fn change(
    call: &Call,
    task: TaskRef,
    act: impl FnOnce(&mut ProjectTransaction<'_, '_>, TaskId) -> Result<()> + Send + 'static,
) -> Result<Output<TaskView>> {
    let act = move |change: &mut ProjectTransaction<'_, '_>| {
        let id = change.tasks.named_or_current(task.task_id.as_deref())?;
        act(change, id).map(|()| id)
    };
    commit_task(call, writable(call, task.project_id)?, act, |change, id| change.tasks.view(id)).await
}

pub(super) fn writable(call: &Call, project: Option<String>) -> Result<ProjectId> {
    roster::resolve_or_current(call, project.as_deref(), Access::Write)
}

fn tasks(call: &Call, project: Option<String>) -> Result<Tasks> {
    let project = roster::resolve_or_current(call, project.as_deref(), Access::Read)?;
    call.core().entity::<Project>(project).read(|project| project.tasks.clone())
}

fn being(call: &Call, name: Option<String>) -> Result<Option<Entry>> {
    name.map(|name| call.core().find_being(&name)).transpose()
}
