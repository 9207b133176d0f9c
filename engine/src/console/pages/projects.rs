//! The list of projects, and the page of one project.

use askama::Template;
use axum::extract::Path;
use silica_core::{Error, Result, directory::CURATOR};
use silica_events::ProjectStatus;
use silica_features::{
    notes::ProjectNotebook,
    page::Paged,
    work::project::{
        AddProjectMember, ArchiveProject, AssignRole, CreateProject, DestroyProject, GetProject,
        ListProjects, ListWorkflowTemplates, MemberView, ProjectDetails, ProjectSummary, ProjectView,
        RemoveProjectMember, RemoveRole, RestoreProject, TemplateStage, TemplateView, UpdateProject,
    },
};
use silica_tools::silicon_manager::BeingView;

use super::tabs::{self, Owner};
use crate::console::{
    context::{PageContext, PageResult},
    html::{self, Part},
    parts::Pager,
    send,
};

#[derive(Template)]
#[template(path = "projects.html")]
struct ProjectList {
    page: PageContext,
    listed: Paged<ProjectSummary>,
    workflows: Vec<TemplateView>,
}

pub async fn list(page: PageContext) -> PageResult {
    let listed = page.engine.perform(ListProjects { page: page.query.page()? }).await?;
    let workflows = page.engine.perform(ListWorkflowTemplates {}).await?.items;
    page.frame("projects", "Projects").show(ProjectList { page, listed, workflows }).await
}

#[derive(Template)]
#[template(path = "project.html")]
struct ProjectPage {
    project: ProjectView<MemberView>,
    tab: String,
    content: Part,
}

pub async fn page(page: PageContext, Path(project_id): Path<String>) -> PageResult {
    let details = page.engine.perform(GetProject { project_id }).await?;
    let (project, tab) = (details.project.clone(), page.query.get("tab").unwrap_or("team".into()));
    let (frame, owner) = (page.frame("projects", &project.name), Owner::Project(project.clone()));
    let content = match tab.as_str() {
        "team" => team(page, details).await?,
        "tools" => tabs::tools(page, owner).await?,
        "tasks" => tabs::tasks(page, owner).await?,
        "tables" => tabs::tables(page, owner).await?,
        "notes" => tabs::notes(page, owner, ProjectNotebook { project_id: project.id.to_string() }).await?,
        _ => return Err(Error::not_found("a project has no such tab").into()),
    };
    frame.show(ProjectPage { project, tab, content }).await
}

#[derive(Template)]
#[template(path = "project_team.html")]
struct TeamTab {
    page: PageContext,
    details: ProjectDetails,
    /// The stages of the project's workflow, and the index of the present one.
    stages: Vec<TemplateStage>,
    present_stage: usize,
    beings: Vec<BeingView>,
    non_members: Vec<BeingView>,
}

async fn team(page: PageContext, details: ProjectDetails) -> Result<Part> {
    let (mut stages, mut present_stage) = (Vec::new(), 0);
    if let Some(workflow) = &details.project.workflow {
        let templates = page.engine.perform(ListWorkflowTemplates {}).await?.items;
        stages = templates.into_iter().find(|it| it.name == workflow.name).map_or(stages, |it| it.stages);
        present_stage = stages.iter().take_while(|it| Some(&it.name) != workflow.stage.as_ref()).count();
    }
    let beings = page.beings().await?;
    let mut non_members = beings.clone();
    non_members.retain(|being| details.project.members.iter().all(|member| member.id != being.id));
    Ok(html::part(TeamTab { page, details, stages, present_stage, beings, non_members }))
}
