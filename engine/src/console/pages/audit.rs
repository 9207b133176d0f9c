//! The audit: the timeline, one event with its causes, a prompt, and what an undo would do.

use axum::extract::Path;
use serde_json::{Value, json};
use silica_core::Error;
use silica_events::{Kind, Seq};

use super::{Page, Visit, number};
use crate::commands::{ListEvents, ShowPrompt, Timeline, Undo, Why};

pub async fn timeline(mut visit: Visit) -> Page {
    let heads =
        visit.asked("heads").map(|heads| heads.split('-').map(|head| number("heads", head)).collect());
    let heads: Option<Vec<u64>> = heads.transpose()?;
    let filter = json!({
        "being": visit.asked("being"), "kind": visit.asked("kind"), "since": visit.asked("since"),
        "before": visit.number::<u64>("before")?, "heads": heads,
    });
    // A mistyped filter is shown beside its form.
    match visit.run_json::<Timeline>(filter).await {
        Ok(page) => visit.set("listed", page),
        Err(error) => visit.set("problem", error.message),
    }
    let mut kinds: Vec<_> = Kind::all().map(Kind::name).collect();
    kinds.sort_unstable();
    visit.set("kinds", kinds);
    visit.offer_beings().await?;
    visit.show("audit").await
}

pub async fn event(mut visit: Visit, Path(seq): Path<String>) -> Page {
    let seq: u64 = number("an event", &seq)?;
    let found = visit.run_json::<ListEvents>(json!({"after": seq.saturating_sub(1), "limit": 1})).await?;
    let event = found.items.into_iter().find(|event| event.seq == Seq(seq));
    visit.set("event", event.ok_or_else(|| Error::not_found(format!("there is no event {seq}")))?);
    visit.set("why", visit.run(Why { seq: Seq(seq) }).await?);
    visit.show("event").await
}

pub async fn prompt(mut visit: Visit, Path(seq): Path<String>) -> Page {
    let seq = Seq(number("an event", &seq)?);
    let prompt = visit.run(ShowPrompt { seq }).await?;
    visit.set("seq", seq);
    visit.set("parts", serde_json::from_str::<Value>(&prompt.body).ok());
    visit.set("prompt", prompt);
    visit.show("prompt").await
}

pub async fn undo(mut visit: Visit, Path(turn): Path<String>) -> Page {
    visit.set("undo", visit.run(Undo::new(Seq(number("a turn", &turn)?)).dry_run()).await?);
    visit.show("undo").await
}
