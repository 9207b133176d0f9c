//! `silica project` and `silica task` list the work of the collective.

use std::{collections::HashMap, path::PathBuf};

use serde::Serialize;
use silica_core::{Error, directory::CURATOR};
use silica_events::{BeingId, ProjectStatus};
use silica_features::{
    page::Page,
    work::{
        project::{CreateProject, ListProjectTasks, ListProjects, Members, ProjectFolder, ProjectSummary},
        task::{ListTasks, TaskView},
    },
};
use silica_tools::silicon_manager::ListBeings;

use super::{Outcome, Session, output, parse, table::cell};
use crate::commands::{Perform, Status};

#[derive(Default, clap::Subcommand)]
pub enum Projects {
    /// List the projects, newest first
    #[default]
    List,
    /// Create a project
    Create(NewProject),
}

#[derive(clap::Args)]
pub struct NewProject {
    /// Its name
    name: String,
    /// What it is to achieve
    goal: Option<String>,
    /// The folder that its members may change, and run sandboxed commands in
    #[arg(long, value_name = "D", value_parser = parse::absolute)]
    folder: Option<PathBuf>,
    /// Don't allow commands in that folder
    #[arg(long, requires = "folder")]
    no_commands: bool,
    /// Its members, each with a role or without
    #[arg(long, alias = "member", value_name = "B[:ROLE],…", value_delimiter = ',')]
    members: Vec<String>,
    /// A workflow template, such as develop-write-review
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Tasks {
    /// List tasks, newest first; without a flag, the curator's and those of all projects
    List {
        /// A being's own tasks; with --project, those assigned to it there
        #[arg(long, value_name = "B")]
        being: Option<String>,
        /// A project's tasks
        #[arg(long, value_name = "P")]
        project: Option<String>,
        /// Only pending, running, completed, failed or cancelled ones
        #[arg(long)]
        status: Option<String>,
    },
}

impl Default for Tasks {
    fn default() -> Self {
        Self::List { being: None, project: None, status: None }
    }
}

impl NewProject {
    async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let folder = self.folder.map(|folder| folder.to_string_lossy().into_owned());
        let request = CreateProject {
            name: self.name,
            description: self.goal,
            workflow_template: self.template,
            members: Some(Members(self.members)),
            place: ProjectFolder { folder, commands: self.no_commands.then_some(false) },
        };
        let project = engine.perform(request).await?;
        if !engine.run(Status {}).await?.resuming {
            output::hint("Work on it goes on when `silica serve` or `silica chat` runs.");
        }
        out.value(&project, |project| format!("Created {} as {}.", project.name, project.id))
    }
}

impl Projects {
    pub async fn run(self, session: &Session) -> Outcome {
        if let Self::Create(new) = self {
            return new.run(session).await;
        }
        let Session { engine, out, .. } = session;
        let projects = engine.all_pages(Perform::new(ListProjects::default())).await?;
        let beings = engine.all_pages(Perform::new(ListBeings::default())).await?;
        let names: HashMap<_, _> = beings.into_iter().map(|being| (being.id, being.name)).collect();
        let name = |id: &BeingId| names.get(id).cloned().unwrap_or_else(|| id.to_string());
        out.table(
            &projects,
            "There is no project.",
            ["ID", "NAME", "STATUS", "MEMBERS", "COST", "FOLDER"],
            |project| {
                let members: Vec<_> = project.members.iter().map(name).collect();
                let ProjectSummary { id, name, status, used, folder, .. } = project;
                [cell(id), cell(name), cell(status), cell(&members), used.to_string(), cell(folder)]
            },
        )
    }
}

#[derive(Serialize)]
struct ListedTask {
    #[serde(flatten)]
    task: TaskView,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
}

impl Tasks {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let Self::List { being, project, status } = self;
        let status = status.as_deref().map(parse::task_status).transpose().map_err(Error::invalid)?;
        let (mut tasks, mut projects, page) = (Vec::new(), Vec::new(), Page::default());
        if let Some(name) = project {
            projects.push((name.clone(), name));
        } else {
            let own = Perform::new(ListTasks { status, page }).for_being(being.as_deref().unwrap_or(CURATOR));
            let found = engine.all_pages(own).await?;
            tasks.extend(found.into_iter().map(|task| ListedTask { task, project: None }));
            if being.is_none() {
                let all = engine.all_pages(Perform::new(ListProjects { page })).await?.into_iter();
                let open = all.filter(|project| project.status != ProjectStatus::Archived);
                projects.extend(open.map(|project| (project.id.to_string(), project.name)));
            }
        }
        for (id, name) in projects {
            let list = ListProjectTasks { project_id: Some(id), status, assignee_id: being.clone(), page };
            let found = engine.all_pages(Perform::new(list)).await?;
            tasks.extend(found.into_iter().map(|task| ListedTask { task, project: Some(name.clone()) }));
        }
        let headings = ["ID", "PROJECT", "STATUS", "ASSIGNEE", "AFTER", "TITLE"];
        out.table(&tasks, "There is no such task.", headings, |ListedTask { task, project }| {
            let TaskView { id, status, assignee, dependencies, title, .. } = task;
            [cell(id), cell(project), cell(status), cell(assignee), cell(dependencies), cell(title)]
        })
    }
}
