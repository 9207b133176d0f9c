//! Projects, their tasks and their workflows.

mod curator;
mod folder;
mod lifecycle;
mod reviews;
mod typed;
mod work;
mod workflows;

use silica::Error;
use silica_events::ErrorCode;
use silica_tests::*;

use crate::tasks::{notices, refused, title};

/// The user's call of `tool` on the project `P`.
async fn on_p(rig: &Rig, tool: &str, action: &str, mut more: Value) -> Result<Value, Error> {
    (more["action"], more["project_id"]) = (action.into(), "P".into());
    rig.try_call(tool, more).await
}

async fn project(rig: &Rig, action: &str, more: Value) -> Value {
    on_p(rig, "project", action, more).await.unwrap()
}

async fn task(rig: &Rig, action: &str, task: &str) -> Result<Value, Error> {
    on_p(rig, "project_task", action, json!({"task_id": task})).await
}

async fn add_task(rig: &Rig, title: &str, assignee: &str) -> Value {
    on_p(rig, "project_task", "create", json!({"title": title, "assignee_id": assignee})).await.unwrap()
}

async fn status(rig: &Rig, name: &str) -> Value {
    task(rig, "get", name).await.unwrap()["status"].clone()
}

/// Creates the project `P` with these new beings, lets the curator think on it, and returns its id.
async fn open(rig: &mut Rig, members: &[&str]) -> String {
    let created =
        rig.call("project", json!({"action": "create", "name": "P", "description": "Reach the moon."})).await;
    for member in members {
        rig.being(member).await;
        project(rig, "assign", json!({"being_id": member})).await;
    }
    rig.idle().await;
    created["id"].as_str().unwrap().to_owned()
}

fn is_thought(seen: &Seen) -> bool {
    seen.system().contains("A project needs you")
}

/// The openings of the curator's turns on projects.
fn thoughts(rig: &Rig) -> Vec<String> {
    rig.model
        .seen()
        .iter()
        .filter(|seen| is_thought(seen) && seen.round() == 0)
        .map(|seen| seen.opening().to_owned())
        .collect()
}

/// Has every task's turn hang in its first request, and returns once `name` of `assignee` does.
async fn add_hanging_task(rig: &Rig, name: &str, assignee: &str) {
    rig.model.script(|seen| if title(seen).is_empty() { say("done") } else { Say::Stall(Vec::new()) });
    let before = rig.model.seen().len();
    add_task(rig, name, assignee).await;
    rig.model.asked(before + 1).await;
}
