//! The ACL, and what a change to it would have done.

use std::collections::HashMap;

use serde_json::{Value, json};
use silica_core::{Error, Result};

use super::{Page, Visit, items};
use crate::commands::{ListRemembered, Status, WhatIf};

/// How far back a change is tried, unless the whole log is asked for.
const TRIED_EVENTS: u64 = 10_000;
const MOST_DIFFERENCES: usize = 10_000;

pub async fn page(mut visit: Visit) -> Page {
    let rules = rules(&visit).await?;
    if let Some((change, changed)) = proposal(&visit, &rules)? {
        visit.set("change", change);
        // A mistyped rule is shown above its form.
        if let Err(error) = compare(&mut visit, &rules, changed).await {
            visit.set("problem", error.message);
        }
    }
    visit.set("rules", rules);
    visit.set("remembered", visit.run(ListRemembered {}).await?.items);
    visit.offer_beings().await?;
    visit.show("permissions").await
}

async fn rules(visit: &Visit) -> Result<Vec<Value>> {
    let mut rules = Vec::new();
    loop {
        let list =
            json!({"action": "manage_acl", "acl_action": "list_rules", "limit": 1000, "offset": rules.len()});
        let listed = visit.look("permission", list).await?;
        rules.extend_from_slice(items(&listed));
        if listed["next"].is_null() {
            return Ok(rules);
        }
    }
}

/// The rule that the query adds or removes, and the ACL after that.
fn proposal(visit: &Visit, rules: &[Value]) -> Result<Option<(Value, Vec<Value>)>> {
    const FIELDS: [&str; 4] = ["permission_type", "resource_prefix", "acl_result", "access"];
    let mut changed = rules.to_vec();
    if let Some(id) = visit.number::<u64>("remove")? {
        let removed = changed.extract_if(.., |rule| rule["id"] == id).next();
        let removed = removed.ok_or_else(|| Error::not_found(format!("there is no rule {id}")))?;
        return Ok(Some((
            FIELDS.map(|field| (field, removed[field].clone())).into_iter().collect(),
            changed,
        )));
    }
    let added: Value = FIELDS.map(|field| (field, visit.asked(field))).into_iter().collect();
    changed.push(added.clone());
    Ok(visit.asked("resource_prefix").map(|_| (added, changed)))
}

async fn compare(visit: &mut Visit, rules: &[Value], changed: Vec<Value>) -> Result<()> {
    let head = visit.run(Status {}).await?.events.0;
    let after = if visit.asked("all").is_some() { 0 } else { head.saturating_sub(TRIED_EVENTS) };
    let what_if =
        |rules| visit.run_json::<WhatIf>(json!({"rules": rules, "after": after, "limit": MOST_DIFFERENCES}));
    let (mut tried, anyway) = tokio::try_join!(what_if(changed), what_if(rules.to_vec()))?;
    // What differs under today's rules already is no effect of this change.
    let anyway: HashMap<_, _> = anyway.items.iter().map(|found| (found.seq, found.would_be)).collect();
    tried.items.retain(|found| anyway.get(&found.seq) != Some(&found.would_be));
    visit.set("after", after);
    visit.set("checked", tried.checked);
    visit.set("cut", tried.next.is_some());
    visit.set("differences", tried.items);
    Ok(())
}
