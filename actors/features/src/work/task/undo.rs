//! Undoing a turn's changes to tasks.

use async_trait::async_trait;
use silica_core::{
    Result,
    entities::Addressed,
    undo::{Aspect, Effect, Reversal, Trace, Undo, Undoing},
};
use silica_events::{
    BeingId, BeingStatus, Event, Record, RestoredStatus, Sender, Seq, Stream, TaskEvent, TaskId, TaskRestored,
};

use super::{Author, Key, Status, Task, TaskTransaction, Tasks, own, subject};

/// An entity that has tasks.
pub(crate) trait HasTasks: Addressed {
    fn tasks(&self) -> &Tasks;
}

impl HasTasks for Tasks {
    fn tasks(&self) -> &Tasks {
        self
    }
}

/// The tasks of `E`.
pub(crate) struct TasksOf<E>(std::marker::PhantomData<fn() -> E>);

impl<E: HasTasks> Aspect for TasksOf<E> {
    const KIND: &str = "task";
    type Entity = E;
    type Key = TaskId;
    type Value = Task;

    fn touched(_: &E, record: &Record) -> Vec<TaskId> {
        let Some(Event::Task(event)) = &record.event else { return Vec::new() };
        vec![subject(record.seq(), event)]
    }

    fn value(entity: &E, id: &TaskId) -> Option<Task> {
        entity.tasks().get(*id).cloned()
    }

    fn same(one: &Task, other: &Task) -> bool {
        let chosen =
            |task: &Task| (task.description, task.priority, task.assignee, task.status, task.outcome);
        chosen(one) == chosen(other)
            && one.title == other.title
            && one.dialogue == other.dialogue
            && one.dependencies == other.dependencies
    }
}

/// Undoes the changes to a being's own tasks.
async fn undo(undoing: &Undoing<'_>, being: BeingId) -> Result<Vec<Reversal>> {
    let (mut traces, core) = (undoing.trace::<TasksOf<Tasks>>(being).await?, undoing.core);
    release_from(&mut traces, undoing.trail.turn);
    let author = Author { by: Sender::User, ..Author::engine(core, being, undoing.chain())? };
    let workers = Vec::from_iter((core.being_entry(being)?.status != BeingStatus::Retired).then_some(being));
    let decided = undoing.decide::<Tasks>(being, move |tasks, batch| {
        Ok(own::decide(tasks, batch, author, |change| Ok(change.undo(tasks, traces, &workers)))?.1)
    });
    decided.await
}

/// Unassigns the task that the undone turn worked on, or else the work would be done again at once.
pub(crate) fn release_from<E: HasTasks>(traces: &mut [Trace<TasksOf<E>>], turn: Seq) {
    let earlier = traces.iter_mut().filter_map(|trace| trace.before.as_mut());
    for task in earlier.filter(|task| task.turn == Some(turn)) {
        (task.assignee, task.status) = (None, Status::Pending);
    }
}

impl TaskTransaction<'_, '_> {
    /// Restores tasks. `now` is the entity that this transaction began with, and `workers` are the
    /// beings that may have a task in it.
    pub(crate) fn undo<E: HasTasks>(
        &mut self,
        now: &E,
        mut traces: Vec<Trace<TasksOf<E>>>,
        workers: &[BeingId],
    ) -> Vec<Reversal> {
        // Undoing a new task's own turn unassigns it, and that must not count as a later change.
        let made =
            traces.iter_mut().filter(|trace| trace.before.is_none()).filter_map(|trace| trace.after.as_mut());
        for task in made.filter(|task| now.tasks().get(task.id).is_some_and(|now| now.assignee.is_none())) {
            task.assignee = None;
        }
        // A task can be deleted only after its dependents, and those are mostly newer.
        let (kept, made): (Vec<_>, Vec<_>) = traces.iter().partition(|trace| trace.before.is_some());
        let in_order = kept.into_iter().chain(made.into_iter().rev());
        in_order.map(|trace| trace.settle(now, || self.reverse(trace, workers))).collect()
    }

    fn reverse<E: HasTasks>(&mut self, trace: &Trace<TasksOf<E>>, workers: &[BeingId]) -> Result<(), String> {
        let (id, status) = (trace.key, |task: &Option<Task>| task.as_ref().map(|task| task.status));
        let is_staged = trace.before.iter().chain(&trace.after).any(|task| task.stage.is_some());
        if is_staged && status(&trace.before) != status(&trace.after) {
            return Err("it is a step of a workflow, which doesn't go backwards".to_owned());
        }
        let Some(before) = &trace.before else {
            if let Some(waiting) = self.list.with(Key::DependsOn(id)).next() {
                return Err(format!("{} depends on it", waiting.id));
            }
            return self.delete(id).map(drop).map_err(|error| error.message);
        };
        if let Some(gone) =
            before.assignee.filter(|being| before.status.is_open() && !workers.contains(being))
        {
            return Err(format!("{gone}, whose task it was, has left"));
        }
        self.refuse_cycle(id, &before.dependencies).map_err(|error| error.message)?;
        if let Ok(task) = self.task(id) {
            self.stop_work(&task, "was set back");
        }
        self.emit(restored(before.clone()));
        Ok(())
    }
}

fn restored(task: Task) -> TaskRestored {
    let standing = match task.status {
        Status::Pending => RestoredStatus::Pending,
        Status::Running => RestoredStatus::Running,
        Status::Completed => RestoredStatus::Completed { result: task.outcome, rework: task.rework },
        Status::Failed => RestoredStatus::Failed { reason: task.outcome, blocked: task.blocked },
        Status::Cancelled => RestoredStatus::Cancelled,
    };
    TaskRestored {
        task: task.id,
        title: task.title,
        description: task.description,
        priority: task.priority,
        dependencies: task.dependencies,
        assignee: task.assignee,
        standing,
        waiting: task.waiting,
        dialogue: task.dialogue,
        stage: task.stage,
        failures: task.failures,
        by: task.by,
        created: task.created,
        chain: task.chain,
    }
}

pub(crate) struct TaskUndo;

#[async_trait]
impl Undo for TaskUndo {
    fn classify(&self, _: Stream, event: &Event) -> Option<Effect> {
        match event {
            Event::Task(TaskEvent::TaskDenied(_)) => Some(Effect::Bookkeeping),
            Event::Task(_) => Some(Effect::Reversible),
            _ => None,
        }
    }

    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        match stream {
            Stream::Tasks(being) => undo(undoing, being).await,
            _ => Ok(Vec::new()),
        }
    }
}
