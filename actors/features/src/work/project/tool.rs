//! The `project` tool: the curator creates projects, manages their members and ends them.

use serde_json::Value;
use silica_core::{
    Core, Result, actions,
    directory::Entry,
    text,
    tool::{Call, Output, Scenarios, Spec},
};
use silica_events::{Access, ProjectId, Seq, TurnContext};

use super::{
    Members, ProjectFolder, ProjectTransaction, lifecycle, task_tool, template, transaction::commit, view::*,
};
use crate::{
    page::{Page, Paged},
    requests,
    roster::{self, Listing, Roster},
};

actions! {
    pub(super) enum ProjectAction for "project" {
        Create(CreateProject),
        List(ListProjects),
        Get(GetProject),
        Update(UpdateProject),
        Assign(AddProjectMember) = "Add a member.",
        Remove(RemoveProjectMember),
        AssignRole(AssignRole),
        RemoveRole(RemoveRole),
        ListRoles(ListRoles),
        #[serde(rename = "list-workflow-templates")]
        ListWorkflowTemplates(ListWorkflowTemplates),
        Archive(ArchiveProject),
        Restore(RestoreProject),
        Destroy(DestroyProject) = "Erase for good.",
    }
}

pub(super) fn spec() -> Spec {
    Spec::new("project", "Create and manage projects, their members and roles.")
        .scenarios(Scenarios::USUAL | Scenarios::PROJECT)
        .curator_only()
        .keywords("workflow role member archiv projekt rolle 项目 角色 工作流")
}

/// No project owns a `destroy`, which would erase its own result, or a `create` or `list`, which name none.
pub(super) fn owner(core: &Core, arguments: &Value, _: &TurnContext) -> Option<ProjectId> {
    let action = arguments.get("action")?.as_str()?.trim();
    if ["destroy", "create", "list"].iter().any(|unowned| text::same_name(action, unowned)) {
        return None;
    }
    task_tool::owner(core, arguments, &TurnContext::default())
}

requests! {
    /// Creates a project, and selects it for the conversation.
    pub struct CreateProject {
        pub name: String,
        /// The goal.
        pub description: Option<String>,
        /// develop-write-review, code-review, research-write-review or the user's own.
        pub workflow_template: Option<String>,
        /// Beings, each as "Ada" or "Ada:role".
        pub members: Option<Members>,
        #[serde(flatten)] pub place: ProjectFolder,
    }
    fn write(self, call) -> ProjectView { lifecycle::create(call, self).await }

    /// Lists the projects, newest first.
    pub struct ListProjects { #[serde(flatten)] pub page: Page }
    fn read(self, call) -> Paged<ProjectSummary> {
        let all: Vec<Listing> = call.core().entity::<Roster>(()).read(|it| it.projects().cloned().collect())?;
        Output::of(self.page.view(all.into_iter().rev(), |listing| ProjectSummary::of(call.core(), listing))?)
    }

    /// Reads a project.
    pub struct GetProject { pub project_id: String }
    fn read(self, call) -> ProjectDetails {
        Output::of(ProjectDetails::current(call.core(), readable(call, &self.project_id)?)?)
    }

    /// Changes a project's name, description or folder.
    pub struct UpdateProject {
        pub project_id: String,
        pub name: Option<String>,
        pub description: Option<String>,
        #[serde(flatten)] pub place: ProjectFolder,
        /// Optional: an event, since which the project may not have changed.
        #[schemars(with = "Option<u64>")]
        pub as_of: Option<Seq>,
    }
    fn write(self, call) -> UpdatedProject { lifecycle::update(call, self).await }

    /// Makes a being a member, with a role if one is given.
    pub struct AddProjectMember {
        pub project_id: String,
        pub being_id: String,
        pub role_name: Option<String>,
    }
    fn write(self, call) -> ProjectView {
        change_member(call, &self.project_id, &self.being_id, |change, being| match self.role_name {
            Some(role) => change.assign_role(being, &role),
            None => change.add_member(being),
        })
        .await
    }

    /// Removes a member, who loses its roles and unfinished tasks.
    pub struct RemoveProjectMember { pub project_id: String, pub being_id: String }
    fn write(self, call) -> ProjectView {
        change_member(call, &self.project_id, &self.being_id, |change, it| change.remove_member(it)).await
    }

    /// Gives a being a role, and makes it a member.
    pub struct AssignRole { pub project_id: String, pub being_id: String, pub role_name: String }
    fn write(self, call) -> ProjectView {
        let Self { project_id, being_id, role_name: role } = self;
        change_member(call, &project_id, &being_id, move |change, it| change.assign_role(it, &role)).await
    }

    /// Takes a role, and that role's unfinished tasks, from a member.
    pub struct RemoveRole { pub project_id: String, pub being_id: String, pub role_name: String }
    fn write(self, call) -> ProjectView {
        let Self { project_id, being_id, role_name: role } = self;
        change_member(call, &project_id, &being_id, move |change, it| change.remove_role(it, &role)).await
    }

    /// Lists all of a project's roles on one page.
    pub struct ListRoles { pub project_id: String }
    fn read(self, call) -> Paged<RoleView> {
        let project = ProjectDetails::current(call.core(), readable(call, &self.project_id)?)?;
        Output::of(Paged { items: project.roles, next: None })
    }

    /// Lists the workflow templates.
    pub struct ListWorkflowTemplates {}
    fn read(self, call) -> TemplateList {
        let template::Catalogue { workflows, broken } = template::load(call.core()).await?;
        Output::of(TemplateList { items: workflows.into_iter().map(TemplateView::of).collect(), broken })
    }

    /// Stops all work on a project, and makes it read-only.
    pub struct ArchiveProject { pub project_id: String }
    fn write(self, call) -> ProjectView {
        commit(call, readable(call, &self.project_id)?, |change| change.archive()).await
    }

    /// Gives an archived project the status that it had before.
    pub struct RestoreProject { pub project_id: String }
    fn write(self, call) -> ProjectView {
        commit(call, readable(call, &self.project_id)?, |change| change.restore()).await
    }

    /// Erases a project and its files for good.
    pub struct DestroyProject { pub project_id: String }
    fn write(self, call) -> DestroyedProject { lifecycle::destroy(call, &self.project_id).await }
}

fn readable(call: &Call, project: &str) -> Result<ProjectId> {
    roster::resolve(call, project, Access::Read)
}

async fn change_member(
    call: &Call,
    project: &str,
    being: &str,
    act: impl FnOnce(&mut ProjectTransaction<'_, '_>, &Entry) -> Result<()> + Send + 'static,
) -> Result<Output<ProjectView>> {
    let (project, being) = (roster::resolve(call, project, Access::Write)?, call.core().find_being(being)?);
    commit(call, project, move |change| act(change, &being)).await
}
