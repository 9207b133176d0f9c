//! Projects as tools return them.

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Result,
    model::{Used, project_usage},
};
use silica_events::{BeingId, ChatId, ProjectId, ProjectStatus, Seq, Timestamp, Workflow};

use super::{
    Phase, Project, ProjectContext, ProjectTransaction, blockers,
    state::{ProjectInfo, Role},
};
use crate::{
    roster::{self, Listing},
    work::task::{Key, Status, Tasks},
};

const MOST_BLOCKERS: usize = 20;

/// A project, as a change to it returns it. `M` stands for each member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectView<M = BeingId> {
    /// The project's id.
    pub id: ProjectId,
    /// The project's name.
    pub name: String,
    /// The project's status.
    pub status: ProjectStatus,
    /// The curator, and then the other members in the order that they joined.
    pub members: Vec<M>,
    /// The project's group chat.
    pub chat_id: Option<ChatId>,
    /// The first 20 reasons why the project needs the curator, such as `task-12 failed`.
    pub needs: Vec<String>,
    /// The project's workflow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<WorkflowView>,
}

/// Everything about a project but its single tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectDetails {
    /// The project, with its members' names.
    #[serde(flatten)]
    pub project: ProjectView<MemberView>,
    /// The counts of its tasks.
    pub tasks: TaskStats,
    /// The project's goal.
    pub description: Option<String>,
    /// The project's roles.
    pub roles: Vec<RoleView>,
    /// The folder in the home that the members share.
    pub workspace: String,
    /// The folder that the members work in.
    pub folder: Option<String>,
    /// What its turns have used so far. An earlier state of the project doesn't have this.
    #[serde(flatten)]
    pub used: Option<Used>,
    /// The outcome of a completed project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

/// A project, as a list shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectSummary {
    /// The project's id.
    pub id: ProjectId,
    /// The project's name.
    pub name: String,
    /// The project's status.
    pub status: ProjectStatus,
    /// The curator, and then the other members in the order that they joined.
    pub members: Vec<BeingId>,
    /// When the project was created.
    pub created: Timestamp,
    /// The folder that the members work in.
    pub folder: Option<String>,
    /// What its turns have used so far.
    #[serde(flatten)]
    pub used: Used,
}

/// How far a project's workflow has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkflowView {
    /// The template's name.
    pub name: String,
    /// The current stage's name.
    pub stage: Option<String>,
    /// The state at that stage.
    pub state: Phase,
    /// How often a review sent the work back.
    pub reworks: u32,
}

/// A member of a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemberView {
    /// The being's id.
    pub id: BeingId,
    /// The being's name.
    pub name: String,
}

/// A role in a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoleView {
    /// The role's name.
    pub name: String,
    /// How many members the role needs.
    pub min: u32,
    /// How many members it may have; only a workflow's roles have a limit.
    pub max: Option<u32>,
    /// The members that have the role.
    pub members: Vec<MemberView>,
    /// Whether it has at least `min` members.
    pub filled: bool,
}

/// How many tasks a project has in all, and with each status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are named after the statuses")]
pub struct TaskStats {
    pub total: usize,
    pub pending: usize,
    pub running: usize,
    pub completed: usize,
    pub failed: usize,
    pub cancelled: usize,
    /// How many open tasks have no assignee.
    pub unassigned: usize,
}

/// The result of renaming a project or changing its description.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UpdatedProject {
    /// The project's id.
    pub id: ProjectId,
    /// The project's name.
    pub name: String,
    /// The project's status.
    pub status: ProjectStatus,
}

/// The result of destroying a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DestroyedProject {
    /// The id that the project had.
    pub id: ProjectId,
    /// This is always `Destroyed`.
    pub status: ProjectStatus,
}

/// The result of a broadcast.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SentBroadcast {
    /// The broadcast's event.
    pub id: Seq,
    /// How many members will see it.
    pub recipients: usize,
}

/// The workflow templates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TemplateList {
    /// The templates that can be used.
    pub items: Vec<TemplateView>,
    /// The files that can't be used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<BrokenTemplate>,
}

/// A workflow template.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TemplateView {
    /// The template's name.
    pub name: String,
    /// What the template is for.
    pub description: String,
    /// The template's roles.
    pub roles: Vec<TemplateRole>,
    /// The template's stages, in order.
    pub stages: Vec<TemplateStage>,
}

/// A role in a template.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TemplateRole {
    /// The role's name.
    pub name: String,
    /// How many members the role needs.
    pub min: u32,
    /// How many members it may have.
    pub max: u32,
}

/// A stage in a template.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TemplateStage {
    /// The stage's name.
    pub name: String,
    /// The role whose members do the stage.
    pub role: String,
    /// The stage that a review sends work back to.
    pub rework: Option<String>,
}

/// A template file that can't be used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BrokenTemplate {
    /// The file's path.
    pub file: String,
    /// What is wrong with the file.
    pub problem: String,
}

impl ProjectTransaction<'_, '_> {
    pub(super) fn view(&self) -> ProjectView {
        ProjectView::of(&self.context, &self.info, &self.tasks.list, self.info.members.clone())
    }
}

impl<M> ProjectView<M> {
    fn of(context: &ProjectContext, info: &ProjectInfo, tasks: &Tasks, members: Vec<M>) -> Self {
        let workflow = context.workflow.as_ref().zip(info.progress.as_ref()).map(|(workflow, progress)| {
            let stage = workflow.stages.get(progress.stage as usize).map(|stage| stage.name.clone());
            WorkflowView {
                name: workflow.name.clone(),
                stage,
                state: progress.phase,
                reworks: progress.reworks,
            }
        });
        let needs = blockers::of(info, tasks).take(MOST_BLOCKERS).map(|it| it.kind.to_string()).collect();
        let (id, name) = (context.id, context.name.clone());
        Self { id, name, status: info.status, members, chat_id: info.chat, needs, workflow }
    }
}

impl ProjectSummary {
    pub(super) fn of(core: &Core, listing: Listing) -> Result<Self> {
        let Listing { id, name, status, members, created, folder, .. } = listing;
        Ok(Self { id, name, status, members, created, folder, used: project_usage(core, id)? })
    }
}

impl ProjectDetails {
    pub(super) fn current(core: &Core, id: ProjectId) -> Result<Self> {
        let (info, tasks) = core.entity::<Project>(id).read(|it| (it.info.clone(), it.tasks.clone()))?;
        Ok(Self {
            folder: roster::listing(core, id)?.and_then(|listing| listing.folder),
            used: Some(project_usage(core, id)?),
            ..Self::with(core, &ProjectContext::gather(core, id)?, &info, &tasks)?
        })
    }

    /// Describes an earlier state of a project, which the caller has rebuilt.
    pub fn of(core: &Core, listing: &Listing, project: &Project) -> Result<Self> {
        let context =
            ProjectContext { name: listing.name.clone(), ..ProjectContext::gather(core, listing.id)? };
        Ok(Self {
            folder: listing.folder.clone(),
            ..Self::with(core, &context, &project.info, &project.tasks)?
        })
    }

    fn with(core: &Core, context: &ProjectContext, info: &ProjectInfo, tasks: &Tasks) -> Result<Self> {
        let role = |role: &Role| {
            let (members, filled) = (members(core, &role.holders)?, role.missing() == 0);
            Ok(RoleView { name: role.name.clone(), min: role.min, max: role.max, members, filled })
        };
        Ok(Self {
            project: ProjectView::of(context, info, tasks, members(core, &info.members)?),
            tasks: TaskStats::of(tasks),
            description: info.description.map(|at| core.text_at(at)).transpose()?,
            roles: info.roles.iter().map(role).collect::<Result<_>>()?,
            workspace: roster::workspace(core, context.id).to_string_lossy().into_owned(),
            folder: None,
            used: None,
            summary: info.summary.map(|at| core.text_at(at)).transpose()?,
        })
    }
}

impl TaskStats {
    pub(super) fn of(tasks: &Tasks) -> Self {
        let [pending, running, completed, failed, cancelled] =
            Status::ALL.map(|status| tasks.with(Key::Status(status)).count());
        let unassigned = tasks.with(Key::Open).filter(|task| task.assignee.is_none()).count();
        Self { total: tasks.iter().len(), pending, running, completed, failed, cancelled, unassigned }
    }
}

impl TemplateView {
    pub(super) fn of(Workflow { name, description, roles, stages }: Workflow) -> Self {
        let roles =
            roles.into_iter().map(|role| TemplateRole { name: role.name, min: role.min, max: role.max });
        let stages = stages.iter().map(|stage| TemplateStage {
            name: stage.name.clone(),
            role: stage.role.clone(),
            rework: stage.rework.and_then(|index| Some(stages.get(index as usize)?.name.clone())),
        });
        Self { name, description, roles: roles.collect(), stages: stages.collect() }
    }
}

fn members(core: &Core, beings: &[BeingId]) -> Result<Vec<MemberView>> {
    beings.iter().map(|&id| Ok(MemberView { id, name: core.being_entry(id)?.name })).collect()
}
