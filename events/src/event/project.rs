//! Events of projects. Names, broadcasts and listings are in the roster's stream, the rest in the
//! project's own. Whatever holds a word of a project is erasable, and the project's.

use serde::{Deserialize, Serialize};

use crate::{BeingId, ChatId, ProjectId, Sender, Seq, TaskId, WorkChange};

family! {
    /// A change to a project.
    ProjectEvent in Project = 10 {
        1 ProjectCreated "project_created" erasable,
        2 ProjectRenamed "project_renamed" erasable,
        3 ProjectListed "project_listed" permanent,
        4 BroadcastSent "broadcast_sent" erasable,
        5 BroadcastsSeen "broadcasts_seen" permanent,
        6 ProjectOpened "project_opened" erasable,
        7 ProjectDescribed "project_described" erasable,
        8 ProjectStatusChanged "project_status_changed" permanent,
        9 ProjectCompleted "project_completed" erasable,
        10 ProjectJoined "project_joined" permanent,
        11 ProjectLeft "project_left" permanent,
        12 RoleAssigned "role_assigned" erasable,
        13 RoleRemoved "role_removed" erasable,
        14 StageEntered "stage_entered" permanent,
        15 StageStaffed "stage_staffed" permanent,
        16 WorkflowEnded "workflow_ended" permanent,
        17 CuratorCalled "curator_called" permanent,
        18 CuratorBriefed "curator_briefed" erasable,
        19 CuratorInformed "curator_informed" permanent,
        20 CuratorDismissed "curator_dismissed" permanent,
    }
}

impl ProjectEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::BroadcastSent(broadcast) => Some(&broadcast.text),
            Self::ProjectDescribed(described) => Some(&described.description),
            Self::ProjectCompleted(completed) => Some(&completed.summary),
            Self::CuratorBriefed(briefed) => Some(&briefed.text),
            _ => None,
        }
    }
}

/// Where a project stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProjectStatus {
    /// It is being worked on.
    #[default]
    Active,
    /// Its goal is reached. A new task makes it active again.
    Completed,
    /// It can only be read.
    Archived,
    /// Its data is erased.
    Destroyed,
}

/// The roles and stages that drive a project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workflow {
    /// The template's name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Who takes part.
    pub roles: Vec<WorkflowRole>,
    /// What is done, in order.
    pub stages: Vec<WorkflowStage>,
}

/// A part that members play in a workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkflowRole {
    /// Unique in its workflow.
    pub name: String,
    /// What its holders do.
    pub description: String,
    /// The least members that it needs.
    pub min: u32,
    /// The most that it takes.
    pub max: u32,
}

/// A step of a workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkflowStage {
    /// Unique in its workflow.
    pub name: String,
    /// The role whose holders each get a task.
    pub role: String,
    /// Those tasks' description.
    pub instructions: String,
    /// The earlier stage that they can send the work back to, counted from 0.
    pub rework: Option<u32>,
}

/// A project joins the roster. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCreated {
    /// Unique, whatever the letter case.
    pub name: String,
}

/// A project has a new name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectRenamed {
    /// Which.
    pub project: ProjectId,
    /// The name.
    pub name: String,
}

/// The roster learns how a project stands now, so that lookups need not wake it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectListed {
    /// Which.
    pub project: ProjectId,
    /// Its status.
    pub status: ProjectStatus,
    /// Its members.
    pub members: Vec<BeingId>,
}

/// A project's members are to see something on their next turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BroadcastSent {
    /// Which.
    pub project: ProjectId,
    /// Who sent it.
    pub from: Sender,
    /// What they are shown.
    pub text: String,
}

/// A being has had a turn with these broadcasts in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BroadcastsSeen {
    /// Who.
    pub being: BeingId,
    /// Their positions.
    pub broadcasts: Vec<Seq>,
}

/// The first event of a project's own stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectOpened {
    /// Who created it.
    pub by: Sender,
    /// Its group chat.
    pub chat: ChatId,
    /// Its template as it was then.
    pub workflow: Option<Workflow>,
}

/// A project has a new description.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectDescribed {
    /// Its goal.
    pub description: String,
}

/// A project was archived, restored, taken up again or destroyed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectStatusChanged {
    /// What it is now.
    pub status: ProjectStatus,
}

/// A project has reached its goal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCompleted {
    /// The outcome.
    pub summary: String,
}

/// A being is a member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectJoined {
    /// Who.
    pub being: BeingId,
}

/// A being is no longer a member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectLeft {
    /// Who.
    pub being: BeingId,
}

/// A member holds a role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoleAssigned {
    /// Who.
    pub being: BeingId,
    /// Which.
    pub role: String,
}

/// A member no longer holds a role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoleRemoved {
    /// Who.
    pub being: BeingId,
    /// Which.
    pub role: String,
}

/// The workflow has come to a stage, which waits for its tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StageEntered {
    /// Which, counted from 0.
    pub stage: u32,
    /// Whether a review sent the work back to it.
    pub rework: bool,
}

/// The present stage has its tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StageStaffed {
    /// One for each holder of its role.
    pub tasks: Vec<TaskId>,
}

/// The workflow makes no more tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkflowEnded {
    /// Whether it passed its last stage, rather than being called off.
    pub finished: bool,
}

/// The curator was given a turn to think on the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorCalled {
    /// The turn.
    pub turn: Seq,
}

/// That turn is told how the project stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorBriefed {
    /// The last event that the briefing knows of.
    pub through: Seq,
    /// The briefing.
    pub text: String,
}

/// Nothing up to here needs a further turn of the curator: it did it itself, or the user was told instead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorInformed {}

/// The curator's turn on the project is over, or no longer wanted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorDismissed {
    /// Whether it was cut short, so that what it was told still needs thought.
    pub early: bool,
}
