//! Events of tasks. A being's own tasks and a project's use the same events, in different streams.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, Chain, Permission, Sender, Seq, TaskId, Timestamp};

family! {
    /// A change to a task.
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
        16 TaskSentBack "task_sent_back" erasable,
        17 TaskDenied "task_denied" erasable,
    }
}

impl Family for TaskEvent {
    fn text(&self) -> Option<&str> {
        match self {
            Self::TaskCreated(created) => Some(&created.description),
            Self::TaskUpdated(updated) => updated.description.as_deref(),
            Self::TaskBriefed(briefed) => Some(&briefed.text),
            Self::TaskCompleted(completed) => Some(&completed.result),
            Self::TaskFailed(failed) => Some(&failed.reason),
            Self::TaskAsked(asked) => Some(&asked.question),
            Self::TaskAnswered(answered) => Some(&answered.answer),
            Self::TaskSentBack(sent) => Some(&sent.reason),
            _ => None,
        }
    }
}

/// A task was created. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCreated {
    /// The task's one-line title.
    pub title: String,
    /// The work to be done.
    pub description: String,
    /// The task's priority. A lower number is more urgent.
    pub priority: i32,
    /// The tasks that must be completed first.
    pub dependencies: Vec<TaskId>,
    /// The being that is to do the task, if one is assigned.
    pub assignee: Option<BeingId>,
    /// The index, from 0, of the workflow stage that the task was created for, if any.
    pub stage: Option<u32>,
    /// The task's creator.
    pub by: Sender,
    /// The chain of turns that the task's turn continues.
    pub chain: Chain,
}

/// A task was edited. A field that is `None` is unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskUpdated {
    /// The edited task.
    pub task: TaskId,
    /// The new title.
    pub title: Option<String>,
    /// The new description.
    pub description: Option<String>,
    /// The new priority.
    pub priority: Option<i32>,
    /// The complete new list of dependencies.
    pub dependencies: Option<Vec<TaskId>>,
}

/// A task was assigned to a being, and is pending.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskAssigned {
    /// The assigned task.
    pub task: TaskId,
    /// The being that is to do the task.
    pub assignee: BeingId,
    /// The chain of turns that the task's turn continues.
    pub chain: Chain,
}

/// A task's assignee was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskReleased {
    /// The task that is now unassigned.
    pub task: TaskId,
    /// Whether the assignee left, so that the task needs a new one.
    pub stranded: bool,
}

/// A turn was queued for a task's assignee.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskQueued {
    /// The task that the turn works on.
    pub task: TaskId,
    /// The id of the queued turn.
    pub turn: Seq,
}

/// A task started running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskStarted {
    /// The running task.
    pub task: TaskId,
    /// The chain of turns that the task's turn continues, if the task has no turn yet.
    pub chain: Chain,
}

/// A task's briefing was added to the prompt of its turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskBriefed {
    /// The task that the briefing describes.
    pub task: TaskId,
    /// The briefing's text.
    pub text: String,
}

/// A task was completed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCompleted {
    /// The completed task.
    pub task: TaskId,
    /// The result that was reported.
    pub result: String,
    /// Whether the task was a review that sends the work back to an earlier stage.
    pub rework: bool,
}

/// A task failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskFailed {
    /// The failed task.
    pub task: TaskId,
    /// The reason for the failure.
    pub reason: String,
    /// Whether only a dependency caused the failure. The task is then pending again once that is fixed.
    pub blocked: bool,
}

/// A task was cancelled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCancelled {
    /// The cancelled task.
    pub task: TaskId,
}

/// A task was deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskDeleted {
    /// The deleted task.
    pub task: TaskId,
}

/// A task was reset to pending, with no turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskReset {
    /// The reset task.
    pub task: TaskId,
}

/// A task's turn ended with a question, and the task waits for the answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskAsked {
    /// The waiting task.
    pub task: TaskId,
    /// The question's text.
    pub question: String,
}

/// A task's question was answered, and the task continues in a new turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskAnswered {
    /// The task that asked.
    pub task: TaskId,
    /// The answer's text.
    pub answer: String,
    /// The chain of turns that the new turn continues.
    pub chain: Chain,
}

/// The status that an undo restores a task to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestoredStatus {
    /// The task has not started.
    Pending,
    /// The task has started.
    Running,
    /// The task was completed.
    Completed {
        /// The position of the event that holds the result's text.
        result: Option<Seq>,
        /// Whether the task was a review that sent the work back.
        rework: bool,
    },
    /// The task failed.
    Failed {
        /// The position of the event that holds the reason's text.
        reason: Option<Seq>,
        /// Whether only a dependency caused the failure.
        blocked: bool,
    },
    /// The task was cancelled.
    Cancelled,
}

/// An undo restored a task to an earlier state, recreating it if it was deleted. The task has no turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskRestored {
    /// The restored task.
    pub task: TaskId,
    /// The task's title.
    pub title: String,
    /// The position of the event that holds the task's description.
    pub description: Seq,
    /// The task's priority. A lower number is more urgent.
    pub priority: i32,
    /// The tasks that must be completed first.
    pub dependencies: Vec<TaskId>,
    /// The being that is to do the task, if one is assigned.
    pub assignee: Option<BeingId>,
    /// The task's status.
    pub standing: RestoredStatus,
    /// Whether the task waits for the answer to its last question.
    pub waiting: bool,
    /// The positions of the events that hold the task's questions and their answers.
    pub dialogue: Vec<Seq>,
    /// The index, from 0, of the workflow stage that the task was created for, if any.
    pub stage: Option<u32>,
    /// How often the task has failed, not counting failures caused by a dependency.
    pub failures: u32,
    /// The task's creator.
    pub by: Sender,
    /// When the task was first created.
    pub created: Timestamp,
    /// The chain of turns that the task's turn continues.
    pub chain: Chain,
}

/// A completed task was sent back to its assignee, and is pending again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskSentBack {
    /// The task that must be done again.
    pub task: TaskId,
    /// What must change.
    pub reason: String,
    /// The chain of turns that the task's next turn continues.
    pub chain: Chain,
}

/// A task's turn was denied something, because no rule covered it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskDenied {
    /// The task that the turn works on.
    pub task: TaskId,
    /// All such denials of that turn so far.
    pub denials: Vec<Denial>,
}

/// A request that no rule covered, and the grant that the user is offered for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    /// The request that was denied.
    pub request: Permission,
    /// The name of the being, or the id of the project, that the grant is for.
    pub grantee: String,
    /// What the grant covers.
    pub scope: Permission,
    /// For a command, the folder that the grant is limited to.
    pub dir: Option<String>,
}
