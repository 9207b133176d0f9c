//! Events of tasks. They are the same for a being's own and a project's; only the stream differs.

use serde::{Deserialize, Serialize};

use crate::{BeingId, Chain, Sender, Seq, TaskId, Timestamp, WorkChange};

family! {
    /// A step in the life of a task.
    TaskEvent in Task = 9 {
        1 TaskCreated "task_created" erasable,
        2 TaskUpdated "task_updated" erasable,
        3 TaskAssigned "task_assigned" permanent,
        4 TaskReleased "task_released" permanent,
        5 TaskQueued "task_queued" permanent,
        6 TaskStarted "task_started" permanent,
        7 TaskBriefed "task_briefed" erasable,
        8 TaskCompleted "task_completed" erasable,
        9 TaskFailed "task_failed" erasable,
        10 TaskCancelled "task_cancelled" permanent,
        11 TaskDeleted "task_deleted" permanent,
        12 TaskReset "task_reset" permanent,
        13 TaskAsked "task_asked" erasable,
        14 TaskAnswered "task_answered" erasable,
        15 TaskRestored "task_restored" erasable,
    }
}

impl TaskEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::TaskCreated(created) => Some(&created.description),
            Self::TaskUpdated(updated) => updated.description.as_deref(),
            Self::TaskBriefed(briefed) => Some(&briefed.text),
            Self::TaskCompleted(completed) => Some(&completed.result),
            Self::TaskFailed(failed) => Some(&failed.reason),
            Self::TaskAsked(asked) => Some(&asked.question),
            Self::TaskAnswered(answered) => Some(&answered.answer),
            _ => None,
        }
    }
}

/// There is a new task. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCreated {
    /// One line.
    pub title: String,
    /// What is to be done.
    pub description: String,
    /// Lower is more urgent.
    pub priority: i32,
    /// The tasks that must be completed first.
    pub dependencies: Vec<TaskId>,
    /// Who does it.
    pub assignee: Option<BeingId>,
    /// The stage of the workflow that it was made for, counted from 0.
    pub stage: Option<u32>,
    /// Who made it.
    pub by: Sender,
    /// The place in a chain of causes that its turn follows.
    pub chain: Chain,
}

/// A task was changed. What is `None` stays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskUpdated {
    /// Which.
    pub task: TaskId,
    /// Its title.
    pub title: Option<String>,
    /// Its description.
    pub description: Option<String>,
    /// Its priority.
    pub priority: Option<i32>,
    /// All its dependencies.
    pub dependencies: Option<Vec<TaskId>>,
}

/// A task is pending for this being.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskAssigned {
    /// Which.
    pub task: TaskId,
    /// Who does it.
    pub assignee: BeingId,
    /// The place in a chain of causes that its turn follows.
    pub chain: Chain,
}

/// A task has no assignee any more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskReleased {
    /// Which.
    pub task: TaskId,
    /// Whether that is because its assignee left, so that it needs another.
    pub stranded: bool,
}

/// A task's assignee was given a turn for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskQueued {
    /// Which.
    pub task: TaskId,
    /// The turn.
    pub turn: Seq,
}

/// A task is running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskStarted {
    /// Which.
    pub task: TaskId,
    /// The place in a chain of causes that its turn follows, if it has none yet.
    pub chain: Chain,
}

/// A task's turn is told what it needs to know.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskBriefed {
    /// Which.
    pub task: TaskId,
    /// The briefing.
    pub text: String,
}

/// A task is done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCompleted {
    /// Which.
    pub task: TaskId,
    /// What came of it.
    pub result: String,
    /// Whether it was a review that sends the work back.
    pub rework: bool,
}

/// A task could not be done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskFailed {
    /// Which.
    pub task: TaskId,
    /// Why.
    pub reason: String,
    /// Whether only a dependency is at fault, so that it is pending again once that is mended.
    pub blocked: bool,
}

/// A task is no longer wanted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCancelled {
    /// Which.
    pub task: TaskId,
}

/// A task left its list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskDeleted {
    /// Which.
    pub task: TaskId,
}

/// A task is pending again, and has no turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskReset {
    /// Which.
    pub task: TaskId,
}

/// A task's turn ended with a question, and the task waits for the answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskAsked {
    /// Which.
    pub task: TaskId,
    /// The question.
    pub question: String,
}

/// A task's question has its answer, and the task goes on in a new turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskAnswered {
    /// Which.
    pub task: TaskId,
    /// The answer.
    pub answer: String,
    /// The place in a chain of causes that the new turn follows.
    pub chain: Chain,
}

/// Where a restored task stands. A position is that of the event whose text is the result or reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStanding {
    /// It waits.
    Pending,
    /// It was started.
    Running,
    /// It is done.
    Completed {
        /// Its result.
        result: Option<Seq>,
        /// Whether it was a review that sent the work back.
        rework: bool,
    },
    /// It could not be done.
    Failed {
        /// Why.
        reason: Option<Seq>,
        /// Whether only a dependency is at fault.
        blocked: bool,
    },
    /// It is no longer wanted.
    Cancelled,
}

/// An undo makes a task what it was, and brings it back if it was deleted. It has no turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskRestored {
    /// Which.
    pub task: TaskId,
    /// Its title.
    pub title: String,
    /// The event whose text is its description.
    pub description: Seq,
    /// Its priority.
    pub priority: i32,
    /// Its dependencies.
    pub dependencies: Vec<TaskId>,
    /// Who does it.
    pub assignee: Option<BeingId>,
    /// Where it stands.
    pub standing: TaskStanding,
    /// Whether it waits for the answer to its last question.
    pub waiting: bool,
    /// The events whose texts are its questions and their answers.
    pub dialogue: Vec<Seq>,
    /// The stage of the workflow that it was made for.
    pub stage: Option<u32>,
    /// How often it has failed by its own fault.
    pub failures: u32,
    /// Who made it.
    pub by: Sender,
    /// When.
    pub created: Timestamp,
    /// The place in a chain of causes that its turn follows.
    pub chain: Chain,
}
