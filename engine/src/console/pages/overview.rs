//! The overview: what waits for the user, what is being spent, and how the engine is.

use serde_json::json;
use silica_core::settings::{LOCAL_PROFILE, OLLAMA_PROFILE};
use silica_events::Seq;

use super::{Page, Visit, settings};
use crate::commands::{ListApprovals, ListNotices, ListTurns, Status, Supervisors};

const SHOWN_NOTICES: usize = 10;
const PAGE_NOTICES: usize = 30;

/// The first-run page while no model was chosen and none has ever answered, and else the overview.
pub async fn start(visit: Visit) -> Page {
    let model = visit.run(Status {}).await?.model;
    let used = visit.look("token_audit", json!({"action": "summary", "time_range": "year"})).await?;
    let is_last_resort = [OLLAMA_PROFILE, LOCAL_PROFILE].contains(&model.profile.as_str());
    if is_last_resort && model.picked_because.is_some() && used["total_tokens"] == 0 {
        return settings::welcome(visit).await;
    }
    page(visit).await
}

pub async fn page(mut visit: Visit) -> Page {
    visit.set("questions", visit.run(ListApprovals {}).await?.items);
    visit.set(
        "notices",
        visit.run(ListNotices { latest: Some(SHOWN_NOTICES), ..ListNotices::default() }).await?.items,
    );
    visit.set("turns", visit.run(ListTurns {}).await?.items);
    visit.set("tree", visit.run(Supervisors {}).await?);
    for (name, action, range) in [
        ("hours", "trend", "today"),
        ("days", "trend", "month"),
        ("months", "trend", "year"),
        ("spenders", "summary", "today"),
    ] {
        visit.set(name, visit.look("token_audit", json!({"action": action, "time_range": range})).await?);
    }
    visit.set("budgets", &visit.look("config", json!({"action": "read", "key": "budgets"})).await?["value"]);
    visit.show("overview").await
}

/// All that the user was ever told, read or not.
pub async fn inbox(mut visit: Visit) -> Page {
    let wanted =
        ListNotices { all: true, latest: Some(PAGE_NOTICES + 1), before: visit.number("before")?.map(Seq) };
    let mut notices = visit.run(wanted).await?.items;
    notices.reverse();
    let has_more = notices.len() > PAGE_NOTICES;
    notices.truncate(PAGE_NOTICES);
    visit.set("next", notices.last().filter(|_| has_more).map(|notice| notice.id));
    visit.set("notices", notices);
    visit.show("inbox").await
}
