//! Events of projects. Names, broadcasts and listings are in the `projects` stream, and the rest in the
//! project's own. Every event that holds a project's text is erasable and owned by that project.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, ChatId, ProjectId, Sender, Seq, TaskId};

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
        21 ProjectFolderSet "project_folder_set" erasable,
        22 ReworkRequested "rework_requested" permanent,
    }
}

impl Family for ProjectEvent {
    fn text(&self) -> Option<&str> {
        match self {
            Self::BroadcastSent(broadcast) => Some(&broadcast.text),
            Self::ProjectDescribed(described) => Some(&described.description),
            Self::ProjectCompleted(completed) => Some(&completed.summary),
            Self::CuratorBriefed(briefed) => Some(&briefed.text),
            _ => None,
        }
    }
}

/// The status of a project.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProjectStatus {
    /// The project is being worked on.
    #[default]
    Active,
    /// The project reached its goal. A new task makes it active again.
    Completed,
    /// The project is read-only.
    Archived,
    /// The project's data was erased.
    Destroyed,
}

/// The roles and stages that drive a project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workflow {
    /// The template's name.
    pub name: String,
    /// The workflow's purpose.
    pub description: String,
    /// The roles that members can hold.
    pub roles: Vec<WorkflowRole>,
    /// The stages, in order.
    pub stages: Vec<WorkflowStage>,
}

/// A role that members can hold in a workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkflowRole {
    /// The role's name, which is unique in the workflow.
    pub name: String,
    /// What the role's holders do.
    pub description: String,
    /// The minimum number of holders.
    pub min: u32,
    /// The maximum number of holders.
    pub max: u32,
}

/// A step of a workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkflowStage {
    /// The stage's name, which is unique in the workflow.
    pub name: String,
    /// The role whose holders each get a task.
    pub role: String,
    /// The description that those tasks get.
    pub instructions: String,
    /// The index, from 0, of the earlier stage that this stage can send the work back to, if any.
    pub rework: Option<u32>,
}

/// A project was created. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCreated {
    /// The project's name, which is unique ignoring case.
    pub name: String,
}

/// A project was renamed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectRenamed {
    /// The renamed project.
    pub project: ProjectId,
    /// The new name.
    pub name: String,
}

/// A project's status and members were copied to the project list, so that lookups needn't load the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectListed {
    /// The listed project.
    pub project: ProjectId,
    /// The project's current status.
    pub status: ProjectStatus,
    /// The project's current members.
    pub members: Vec<BeingId>,
}

/// A broadcast was sent. Each member of the project sees it in its next turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BroadcastSent {
    /// The project whose members receive the broadcast.
    pub project: ProjectId,
    /// The broadcast's sender.
    pub from: Sender,
    /// The text that the members are shown.
    pub text: String,
}

/// A being was shown broadcasts in a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BroadcastsSeen {
    /// The being that saw them.
    pub being: BeingId,
    /// The positions of their `broadcast_sent` events.
    pub broadcasts: Vec<Seq>,
}

/// A project was set up. This is the first event of the project's own stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectOpened {
    /// The project's creator.
    pub by: Sender,
    /// The project's group chat.
    pub chat: ChatId,
    /// A copy of the workflow template that the project was created with, if any.
    pub workflow: Option<Workflow>,
}

/// A project's description was set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectDescribed {
    /// The new description, which states the project's goal.
    pub description: String,
}

/// A project was archived, restored, reactivated or destroyed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectStatusChanged {
    /// The new status.
    pub status: ProjectStatus,
}

/// A project reached its goal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCompleted {
    /// A summary of the outcome.
    pub summary: String,
}

/// A being joined a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectJoined {
    /// The new member.
    pub being: BeingId,
}

/// A being left a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectLeft {
    /// The former member.
    pub being: BeingId,
}

/// A member was given a role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoleAssigned {
    /// The member that now holds the role.
    pub being: BeingId,
    /// The role's name.
    pub role: String,
}

/// A member lost a role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoleRemoved {
    /// The member that held the role.
    pub being: BeingId,
    /// The role's name.
    pub role: String,
}

/// A workflow entered a stage. The stage's tasks don't exist yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StageEntered {
    /// The stage's index, from 0.
    pub stage: u32,
    /// Whether a review sent the work back to this stage.
    pub rework: bool,
}

/// The tasks of the current stage were created.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StageStaffed {
    /// One task for each holder of the stage's role.
    pub tasks: Vec<TaskId>,
}

/// A workflow ended, and creates no more tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkflowEnded {
    /// Whether the workflow passed its last stage (`true`) or was cancelled.
    pub finished: bool,
}

/// A turn was queued for the curator to review the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorCalled {
    /// The id of the curator's turn.
    pub turn: Seq,
}

/// The project's state was added to the prompt of the curator's turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorBriefed {
    /// The position of the last event that the briefing covers.
    pub through: Seq,
    /// The briefing's text.
    pub text: String,
}

/// The project's earlier events need no curator turn: the curator caused them, or the user was told instead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorInformed {}

/// The curator's turn on the project finished or was stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CuratorDismissed {
    /// Whether the turn was stopped early, so that the events in its briefing still need a review.
    pub early: bool,
}

/// A project's folder was set or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectFolderSet {
    /// The project whose members work in the folder.
    pub project: ProjectId,
    /// The folder's resolved path, or `None` if the project no longer has one.
    pub folder: Option<String>,
    /// The curator's grant that allowed the folder, if the members' right ends with it.
    pub grant: Option<Seq>,
    /// Whether the members may run the commands there that the curator may.
    pub shares_commands: bool,
}

/// A review asked that the workflow return to a stage, once the current one has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReworkRequested {
    /// The stage's index, from 0.
    pub stage: u32,
}
