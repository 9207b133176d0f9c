//! The shared graph: its newest triples, those that a search finds, or those around a term.

use serde_json::{Value, json};

use super::{Page, Visit, items};
use crate::console::graph::Drawing;

/// More than these can't be told apart in one picture.
const PAGE_TRIPLES: usize = 30;

pub async fn page(mut visit: Visit) -> Page {
    let offset = visit.number::<usize>("offset")?;
    let wanted = match (visit.asked("q"), visit.asked("term")) {
        (Some(words), _) => vec![json!({"action": "search", "query": words})],
        (None, Some(term)) => ["subject", "object"].map(|role| json!({"action": "query", role: term})).into(),
        (None, None) => vec![json!({"action": "query"})],
    };
    let (mut triples, mut next, limit) = (Vec::<Value>::new(), None, PAGE_TRIPLES / wanted.len());
    for mut arguments in wanted {
        (arguments["offset"], arguments["limit"]) = (json!(offset), json!(limit));
        let found = visit.look("knowledge", arguments).await?;
        let new: Vec<Value> =
            items(&found).iter().filter(|triple| !triples.contains(triple)).cloned().collect();
        triples.extend(new);
        next = next.or(found["next"].as_u64());
    }
    let terms = triples.iter().map(|triple| {
        ["subject", "predicate", "object"].map(|role| triple[role].as_str().unwrap_or_default())
    });
    visit.set("drawing", Drawing::of(terms));
    visit.set("listed", json!({"items": triples, "next": next}));
    visit.offer_beings().await?;
    visit.show("knowledge").await
}
