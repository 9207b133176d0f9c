//! Chats: the user's conversation with a being, or a chat of several.

use axum::extract::Path;
use serde_json::json;
use silica_core::{Result, directory::CURATOR};
use silica_events::Seq;

use super::{Page, Visit};
use crate::commands::{History, ListApprovals, ListChats, ListTurns, ReadChat};

pub async fn with_curator(visit: Visit) -> Page {
    page(visit, Path(CURATOR.to_owned())).await
}

pub async fn page(mut visit: Visit, Path(with): Path<String>) -> Page {
    match with.parse() {
        Ok(chat) => {
            let before = visit.number("before")?.map(Seq);
            visit.set("group", visit.run(ReadChat { chat, before }).await?);
            visit.set("questions", visit.run(ListApprovals {}).await?.items);
        }
        Err(_) => converse(&mut visit, &with).await?,
    }
    visit.offer_beings().await?;
    visit.set("chats", visit.run(ListChats {}).await?.items);
    visit.set("turns", visit.run(ListTurns {}).await?.items);
    visit.show("chat").await
}

/// Gives the template what `conversation` needs.
pub async fn converse(visit: &mut Visit, being: &str) -> Result<()> {
    let history =
        History { being: Some(being.to_owned()), before: visit.number("before")?.map(Seq), limit: None };
    visit
        .set("being", visit.look("silicon_manager", json!({"action": "get_code", "being_id": being})).await?);
    visit.set("history", visit.run(history).await?);
    visit.set("questions", visit.run(ListApprovals {}).await?.items);
    Ok(())
}
