//! `silica project`, `silica task` and `silica timer`.

use std::collections::HashMap;

use serde_json::{Value, json};
use silica_core::Error;

use super::{
    Session,
    failure::Outcome,
    output::{self, Style},
    progress, table,
};
use crate::commands::{CallTool, Follow, Status};

#[derive(Default, clap::Subcommand)]
pub enum Projects {
    /// List the projects, newest first
    #[default]
    List,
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

#[derive(clap::Subcommand)]
pub enum Timers {
    /// List the timers, newest first
    List {
        /// Only this being's
        #[arg(long, value_name = "B")]
        being: Option<String>,
    },
    /// Rehearse a timer now, so that its questions can be answered in advance
    Run {
        /// Its id or name
        timer: String,
    },
}

impl Default for Timers {
    fn default() -> Self {
        Self::List { being: None }
    }
}

fn list_call(tool: &str, mut filter: Value) -> CallTool {
    filter["action"] = "list".into();
    CallTool::new(tool, filter)
}

impl Projects {
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        let projects = link.list(list_call("project", json!({}))).await?;
        let columns = [("ID", "/id"), ("NAME", "/name"), ("STATUS", "/status"), ("MEMBERS", "/members")];
        let beings = link.list(CallTool::new("system", json!({"action": "list_beings"}))).await?;
        let names: HashMap<_, _> =
            beings.iter().map(|being| (being["id"].as_str(), &being["name"])).collect();
        let with_names = |project: &Value| {
            let mut project = project.clone();
            for member in project["members"].as_array_mut().into_iter().flatten() {
                *member = names.get(&member.as_str()).map_or(&*member, |name| *name).clone();
            }
            project
        };
        out.list(&projects, "There is no project.", |projects| {
            table::of_items(columns, &projects.iter().map(with_names).collect::<Vec<_>>())
        })
    }
}

impl Tasks {
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        let Self::List { being, project, status } = self;
        let mut tasks = Vec::new();
        let projects = match project {
            Some(project) => vec![json!({"id": project, "name": project})],
            None => {
                let own =
                    CallTool { as_being: being.clone(), ..list_call("task", json!({"status": status})) };
                tasks = link.list(own).await?;
                let all = if being.is_none() {
                    link.list(list_call("project", json!({}))).await?
                } else {
                    Vec::new()
                };
                all.into_iter().filter(|project| project["status"] != "archived").collect()
            }
        };
        for project in projects {
            let filter = json!({"project_id": project["id"], "status": status, "assignee_id": being});
            for mut task in link.list(list_call("project_task", filter)).await? {
                task["project"] = project["name"].clone();
                tasks.push(task);
            }
        }
        let columns = [
            ("ID", "/id"),
            ("PROJECT", "/project"),
            ("STATUS", "/status"),
            ("ASSIGNEE", "/assignee"),
            ("AFTER", "/dependencies"),
            ("TITLE", "/title"),
        ];
        out.list(&tasks, "There is no such task.", |tasks| table::of_items(columns, tasks))
    }
}

impl Timers {
    pub async fn run(self, session: &Session) -> Outcome {
        match self {
            Self::List { being } => list_timers(session, being).await,
            Self::Run { timer } => {
                let mut started =
                    session.link.call("timer", json!({"action": "run", "timer_id": timer})).await?;
                let turn = serde_json::from_value(started["turn"].take());
                let turn = turn.map_err(|_| Error::failed("the timer started no turn"))?;
                let hint = format!(
                    "Rehearsing as turn {turn}. Answers that you have remembered hold for its real runs."
                );
                output::note(Style::Dim, &hint);
                progress::attend(session, None, Follow { turn }).await
            }
        }
    }
}

async fn list_timers(Session { link, out, .. }: &Session, being: Option<String>) -> Outcome {
    let timers = link.list(list_call("timer", json!({"being_id": being}))).await?;
    let columns = [
        ("ID", "/id"),
        ("NAME", "/name"),
        ("BEING", "/being"),
        ("STATUS", "/status"),
        ("SCHEDULE", "/schedule"),
        ("NEXT", "/next_firing"),
        ("RUNS", "/runs"),
        ("MESSAGE", "/message"),
        ("PAUSED BECAUSE", "/paused_because"),
        ("ERROR", "/error/message"),
    ];
    out.list(&timers, "There is no timer.", |timers| table::of_items(columns, timers))?;
    if timers.iter().any(|timer| timer["status"] == "active") && !link.run(Status {}).await?.resuming {
        output::note(
            Style::Warning,
            "No engine is running to fire them; start `silica serve` or `silica chat`.",
        );
    }
    Ok(())
}
