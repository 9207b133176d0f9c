//! The state of one task.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_events::{
    BeingId, Chain, Denial, RestoredStatus, Sender, Seq, TaskCreated, TaskEvent, TaskId, TaskRestored,
    Timestamp,
};

/// A task's status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[allow(missing_docs, reason = "they would go into every schema, and the names say it all")]
pub enum Status {
    Pending,
    Running,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    /// All five statuses.
    pub const ALL: [Self; 5] = [Self::Pending, Self::Running, Self::Completed, Self::Failed, Self::Cancelled];

    /// Whether the task is pending or running.
    pub const fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }

    /// Whether the task is open, or has failed and can be started again.
    pub const fn is_unfinished(self) -> bool {
        !matches!(self, Self::Completed | Self::Cancelled)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        })
    }
}

/// One task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The task's id.
    pub id: TaskId,
    /// The title, on one line.
    pub title: String,
    /// The event whose text is its description.
    pub description: Seq,
    /// A lower number is more urgent.
    pub priority: i32,
    /// The tasks that must be completed first.
    pub dependencies: Vec<TaskId>,
    /// The being that does the task.
    pub assignee: Option<BeingId>,
    /// The task's status.
    pub status: Status,
    /// The assignee's turn for the task, while that is queued or runs.
    pub turn: Option<Seq>,
    /// The event whose text is its result, or why it failed.
    pub outcome: Option<Seq>,
    /// The stage of the workflow that it was made for.
    pub stage: Option<u32>,
    /// Whether it was a review that sent the work back.
    pub rework: bool,
    /// How often it has failed, not counting failed dependencies.
    pub failures: u32,
    /// Who created the task.
    pub by: Sender,
    /// When the task was created.
    pub created: Timestamp,
    /// When it last changed.
    pub updated: Timestamp,
    /// Whether it waits for the answer to its last question.
    pub waiting: bool,
    /// How often it was sent back.
    pub(crate) reworks: u32,
    /// The last `task_denied` of its latest turn, and that event's denials.
    pub(crate) denied: Option<(Seq, Vec<Denial>)>,
    /// The events whose texts are its questions and their answers, and its results that were sent back with
    /// the reasons, in order.
    pub(crate) dialogue: Vec<Seq>,
    /// Whether it failed only because of a dependency.
    pub(crate) blocked: bool,
    /// The event at which its assignee left, until it has another.
    pub(crate) stranded: Option<Seq>,
    /// The briefing of its current turn.
    pub(crate) briefing: Option<Seq>,
    /// The task's turn continues the chain that requested it, not that of a dependency. So a long series of
    /// dependencies costs one hop, while tasks that create tasks still reach the limit.
    pub(crate) chain: Chain,
}

/// Returns the task that the event at `seq` is about.
pub(crate) fn subject(seq: Seq, event: &TaskEvent) -> TaskId {
    match event {
        TaskEvent::TaskCreated(_) => TaskId(seq),
        TaskEvent::TaskUpdated(event) => event.task,
        TaskEvent::TaskAssigned(event) => event.task,
        TaskEvent::TaskReleased(event) => event.task,
        TaskEvent::TaskQueued(event) => event.task,
        TaskEvent::TaskStarted(event) => event.task,
        TaskEvent::TaskBriefed(event) => event.task,
        TaskEvent::TaskCompleted(event) => event.task,
        TaskEvent::TaskFailed(event) => event.task,
        TaskEvent::TaskCancelled(event) => event.task,
        TaskEvent::TaskDeleted(event) => event.task,
        TaskEvent::TaskReset(event) => event.task,
        TaskEvent::TaskAsked(event) => event.task,
        TaskEvent::TaskAnswered(event) => event.task,
        TaskEvent::TaskRestored(event) => event.task,
        TaskEvent::TaskSentBack(event) => event.task,
        TaskEvent::TaskDenied(event) => event.task,
    }
}

impl Task {
    /// Returns the id and the title, for people and models.
    pub fn label(&self) -> String {
        format!("{} \"{}\"", self.id, self.title)
    }

    /// Whether the task has a turn, or waits for the user's answer.
    pub(crate) fn is_in_progress(&self) -> bool {
        self.turn.is_some() || self.waiting
    }

    /// Returns the event at which the task failed or lost its assignee, if it is still in that state.
    pub(crate) fn problem_since(&self) -> Option<Seq> {
        match self.status {
            Status::Failed => self.outcome,
            Status::Pending => self.stranded,
            _ => None,
        }
    }

    pub(super) fn new(seq: Seq, time: Timestamp, created: &TaskCreated) -> Self {
        Self {
            id: TaskId(seq),
            title: created.title.clone(),
            description: seq,
            priority: created.priority,
            dependencies: created.dependencies.clone(),
            assignee: created.assignee,
            status: Status::Pending,
            turn: None,
            outcome: None,
            stage: created.stage,
            rework: false,
            failures: 0,
            by: created.by,
            created: time,
            updated: time,
            waiting: false,
            reworks: 0,
            denied: None,
            dialogue: Vec::new(),
            blocked: false,
            stranded: None,
            briefing: None,
            chain: created.chain,
        }
    }

    pub(super) fn restored(updated: Timestamp, task: &TaskRestored) -> Self {
        let (status, outcome, rework, blocked) = match task.standing {
            RestoredStatus::Pending => (Status::Pending, None, false, false),
            RestoredStatus::Running => (Status::Running, None, false, false),
            RestoredStatus::Completed { result, rework } => (Status::Completed, result, rework, false),
            RestoredStatus::Failed { reason, blocked } => (Status::Failed, reason, false, blocked),
            RestoredStatus::Cancelled => (Status::Cancelled, None, false, false),
        };
        Self {
            id: task.task,
            title: task.title.clone(),
            description: task.description,
            priority: task.priority,
            dependencies: task.dependencies.clone(),
            assignee: task.assignee,
            status,
            turn: None,
            outcome,
            stage: task.stage,
            rework,
            failures: task.failures,
            by: task.by,
            created: task.created,
            updated,
            waiting: task.waiting,
            reworks: 0,
            denied: None,
            dialogue: task.dialogue.clone(),
            blocked,
            stranded: None,
            briefing: None,
            chain: task.chain,
        }
    }

    pub(super) fn apply(&mut self, seq: Seq, event: &TaskEvent) {
        match event {
            TaskEvent::TaskUpdated(updated) => {
                updated.title.iter().for_each(|title| self.title.clone_from(title));
                updated.dependencies.iter().for_each(|all| self.dependencies.clone_from(all));
                self.description = updated.description.as_ref().map_or(self.description, |_| seq);
                self.priority = updated.priority.unwrap_or(self.priority);
            }
            TaskEvent::TaskAssigned(assigned) => {
                self.enter(Status::Pending, None);
                (self.assignee, self.stranded, self.chain) = (Some(assigned.assignee), None, assigned.chain);
            }
            TaskEvent::TaskReleased(released) => {
                if self.status.is_open() {
                    self.enter(Status::Pending, None);
                }
                (self.assignee, self.stranded) = (None, released.stranded.then_some(seq));
            }
            TaskEvent::TaskQueued(queued) => (self.turn, self.denied) = (Some(queued.turn), None),
            TaskEvent::TaskDenied(denied) => self.denied = Some((seq, denied.denials.clone())),
            TaskEvent::TaskSentBack(sent) => {
                self.dialogue.extend(self.outcome.into_iter().chain([seq]));
                self.enter(Status::Pending, None);
                (self.reworks, self.rework, self.chain) = (self.reworks + 1, false, sent.chain);
            }
            TaskEvent::TaskStarted(started) => {
                (self.status, self.outcome, self.blocked, self.stranded) =
                    (Status::Running, None, false, None);
                self.chain = self.turn.map_or(started.chain, |_| self.chain);
            }
            TaskEvent::TaskBriefed(_) => self.briefing = Some(seq),
            TaskEvent::TaskCompleted(completed) => {
                self.enter(Status::Completed, Some(seq));
                self.rework = completed.rework;
            }
            TaskEvent::TaskFailed(failed) => {
                self.enter(Status::Failed, Some(seq));
                self.blocked = failed.blocked;
                self.failures += u32::from(!failed.blocked);
            }
            TaskEvent::TaskCancelled(_) => self.enter(Status::Cancelled, None),
            TaskEvent::TaskReset(_) => self.enter(Status::Pending, None),
            TaskEvent::TaskAsked(_) => {
                self.enter(Status::Running, None);
                self.waiting = true;
                self.dialogue.push(seq);
            }
            TaskEvent::TaskAnswered(answered) => {
                (self.waiting, self.chain) = (false, answered.chain);
                self.dialogue.push(seq);
            }
            TaskEvent::TaskCreated(_) | TaskEvent::TaskRestored(_) | TaskEvent::TaskDeleted(_) => {}
        }
    }

    fn enter(&mut self, status: Status, outcome: Option<Seq>) {
        (self.status, self.outcome) = (status, outcome);
        (self.turn, self.briefing, self.blocked, self.waiting) = (None, None, false, false);
    }
}
