//! The `task` tool: a being's own tasks.

use silica_core::{
    Result, actions,
    being::Delivery,
    tool::{Call, Output, Spec},
};
use silica_events::TaskId;

use super::{
    DeletedTask, DependenciesView, Status, TaskDetails, TaskFields, TaskTransaction, TaskView, Tasks, commit,
    text_or_reply,
};
use crate::{
    defaults::default_of,
    page::{Page, Paged},
    requests,
};

actions! {
    pub(super) enum TaskAction for "task" {
        #[schemars(transform = default_of("priority", Delivery::USUAL_PRIORITY))]
        Create(CreateTask),
        List(ListTasks),
        Get(GetTask),
        Update(UpdateTask),
        Complete(CompleteTask),
        Fail(FailTask),
        Answer(AnswerTask) = "Answer its question.",
        Start(StartTask) = "Retry a failed task.",
        Cancel(CancelTask),
        Delete(DeleteTask),
        GetDependencies(GetDependencies),
    }
}

pub(super) fn spec() -> Spec {
    Spec::new("task", "Your own tasks. Each runs by itself once its dependencies are complete.")
        .keywords("todo backlog depend aufgabe erledig 任务 待办")
}

requests! {
    /// Creates a task for the being itself.
    pub struct CreateTask { #[serde(flatten)] pub fields: TaskFields }
    fn write(self, call) -> TaskView {
        let being = Some(call.being().id);
        commit(call, move |tasks| tasks.create(self.fields, being), |tasks, id| tasks.view(id)).await
    }

    /// Lists the being's tasks, the open ones first.
    pub struct ListTasks { pub status: Option<Status>, #[serde(flatten)] pub page: Page }
    fn read(self, call) -> Paged<TaskView> {
        Output::of(own(call)?.page(call.core(), self.page, self.status, None)?)
    }

    /// Reads a task, by default the one that the turn works on.
    pub struct GetTask { pub task_id: Option<String> }
    fn read(self, call) -> TaskDetails {
        let (tasks, name) = (own(call)?, self.task_id);
        Output::of(TaskDetails::of(call.core(), tasks.named_or_current(name.as_deref(), call.turn())?)?)
    }

    /// Changes a task's fields, and then its status.
    pub struct UpdateTask {
        pub task_id: String,
        #[serde(flatten)] pub fields: TaskFields,
        pub status: Option<Status>,
    }
    fn write(self, call) -> TaskView {
        change(call, Some(self.task_id), move |tasks, id| tasks.update_to(id, self.fields, self.status)).await
    }

    /// Completes a task.
    pub struct CompleteTask { pub task_id: Option<String>, pub result: Option<String> }
    fn write(self, call) -> TaskView {
        let result = text_or_reply(call, self.result)?.unwrap_or_default();
        change(call, self.task_id, |tasks, id| tasks.complete(id, result)).await
    }

    /// Fails a task.
    pub struct FailTask { pub task_id: Option<String>, pub reason: Option<String> }
    fn write(self, call) -> TaskView {
        let reason = text_or_reply(call, self.reason)?;
        change(call, self.task_id, |tasks, id| tasks.fail(id, reason)).await
    }

    /// Answers the question that a task waits on.
    pub struct AnswerTask { pub task_id: String, pub answer: String }
    fn write(self, call) -> TaskView {
        change(call, Some(self.task_id), |tasks, id| tasks.answer(id, self.answer)).await
    }

    /// Starts a pending task, or retries a failed one.
    pub struct StartTask { pub task_id: String }
    fn write(self, call) -> TaskView {
        change(call, Some(self.task_id), |tasks, id| tasks.start(id)).await
    }

    /// Cancels an open or failed task.
    pub struct CancelTask { pub task_id: String }
    fn write(self, call) -> TaskView {
        change(call, Some(self.task_id), |tasks, id| tasks.cancel(id)).await
    }

    /// Deletes a task.
    pub struct DeleteTask { pub task_id: String }
    fn write(self, call) -> DeletedTask {
        commit(call, move |tasks| tasks.delete(tasks.list.find(&self.task_id)?.id), |_, task| Ok(task)).await
    }

    /// Lists what a task depends on, and what depends on it.
    pub struct GetDependencies { pub task_id: String }
    fn read(self, call) -> DependenciesView {
        let tasks = own(call)?;
        Output::of(tasks.dependencies(tasks.find(&self.task_id)?))
    }
}

fn own(call: &Call) -> Result<Tasks> {
    call.core().entity::<Tasks>(call.being().id).read(Tasks::clone)
}

async fn change(
    call: &Call,
    name: Option<String>,
    act: impl FnOnce(&mut TaskTransaction<'_, '_>, TaskId) -> Result<()> + Send + 'static,
) -> Result<Output<TaskView>> {
    let act = move |tasks: &mut TaskTransaction<'_, '_>| {
        let id = tasks.named_or_current(name.as_deref())?;
        act(tasks, id).map(|()| id)
    };
    commit(call, act, |tasks, id| tasks.view(id)).await
}
