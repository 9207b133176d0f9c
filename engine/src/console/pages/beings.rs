//! The beings, and all about one of them.

use axum::extract::Path;
use serde_json::json;
use silica_core::Error;

use super::{Page, Visit, settings};
use crate::commands::{ListSwitches, ListTurns, Look, ReadNote, Whose};

pub async fn list(mut visit: Visit) -> Page {
    let arguments = json!({"action": "list_beings", "offset": visit.number::<usize>("offset")?});
    visit.set("listed", visit.look("silicon_manager", arguments).await?);
    visit.set("turns", visit.run(ListTurns {}).await?.items);
    visit.show("beings").await
}

pub async fn page(mut visit: Visit, Path(being): Path<String>) -> Page {
    visit
        .set("being", visit.look("silicon_manager", json!({"action": "get_code", "being_id": being})).await?);
    let (whose, offset) = (Whose::Being(being.clone()), visit.number::<usize>("offset")?);
    let own = |tool, arguments| Look::new(tool, arguments).for_being(&being);
    match visit.asked("tab").unwrap_or("profile") {
        "profile" => {
            settings::offer_profiles(&mut visit).await?;
            visit.set("turns", visit.run(ListTurns {}).await?.items);
            let spent = json!({"action": "trend", "time_range": "month", "being_id": being});
            visit.set("days", visit.look("token_audit", spent).await?);
            visit.set(
                "budgets",
                &visit.look("config", json!({"action": "read", "key": "budgets"})).await?["value"],
            );
        }
        "tools" => visit.set("switches", visit.run(ListSwitches { whose }).await?.items),
        "tasks" => {
            visit.set("listed", visit.run(own("task", json!({"action": "list", "offset": offset}))).await?)
        }
        "timers" => {
            let timers = json!({"action": "list", "being_id": being, "offset": offset});
            visit.set("listed", visit.look("timer", timers).await?);
            if let Some(timer) = visit.asked("timer") {
                let runs = json!({"action": "get_execution_history", "timer_id": timer, "limit": 20});
                visit.set("runs", visit.look("timer", runs).await?);
            }
        }
        "memories" => {
            visit.set("listed", visit.run(own("memory", visit.listing("query")?)).await?);
            if let Some(id) = visit.asked("memory") {
                let whole = visit.run(own("memory", json!({"action": "read", "id": id}))).await.ok();
                visit.set("whole", whole.as_ref().map(|whole| &whole["items"][0]));
            }
        }
        "notes" => {
            visit.set("listed", visit.run(own("work_note", visit.listing("keyword")?)).await?);
            if let Some(page) = visit.number("page")? {
                visit.set("note", visit.run(ReadNote { whose, page }).await?);
            }
        }
        _ => return Err(Error::not_found("a being has no such tab").into()),
    }
    visit.show("being").await
}
