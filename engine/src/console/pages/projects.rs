//! The projects, and all about one of them.

use axum::extract::Path;
use serde_json::json;
use silica_core::Error;

use super::{Page, Visit};
use crate::commands::{ListSwitches, ReadNote, Whose};

pub async fn list(mut visit: Visit) -> Page {
    let arguments = json!({"action": "list", "offset": visit.number::<usize>("offset")?});
    visit.set("listed", visit.look("project", arguments).await?);
    offer_workflows(&mut visit).await?;
    visit.show("projects").await
}

pub async fn page(mut visit: Visit, Path(project): Path<String>) -> Page {
    visit.set("project", visit.look("project", json!({"action": "get", "project_id": project})).await?);
    let whose = Whose::Project(project.clone());
    match visit.asked("tab").unwrap_or("team") {
        "team" => {
            visit.offer_beings().await?;
            offer_workflows(&mut visit).await?;
        }
        "tools" => visit.set("switches", visit.run(ListSwitches { whose }).await?.items),
        "tasks" => {
            let tasks =
                json!({"action": "list", "project_id": project, "offset": visit.number::<usize>("offset")?});
            visit.set("listed", visit.look("project_task", tasks).await?);
        }
        "notes" => {
            let mut notes = visit.listing("keyword")?;
            notes["project_id"] = project.into();
            visit.set("listed", visit.look("project_work_note", notes).await?);
            if let Some(page) = visit.number("page")? {
                visit.set("note", visit.run(ReadNote { whose, page }).await?);
            }
        }
        _ => return Err(Error::not_found("a project has no such tab").into()),
    }
    visit.show("project").await
}

async fn offer_workflows(visit: &mut Visit) -> Result<(), Error> {
    let workflows = visit.look("project", json!({"action": "list-workflow-templates"})).await?;
    visit.set("workflows", &workflows["items"]);
    Ok(())
}
