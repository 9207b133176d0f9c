//! The ACL, and what a change to it would have done.

use std::collections::HashMap;

use askama::Template;
use silica_core::Result;
use silica_events::{Seq, Verdict};
use silica_features::page::Page;
use silica_tools::{
    permission::{AclAction, AclView, ManageAcl, RuleView},
    silicon_manager::BeingView,
};

use crate::commands::{Divergences, Grant, ListRemembered, ProposedRule, Remembered, Revoke, WhatIf};
use crate::console::{
    context::{Frame, PageContext, PageResult},
    html,
    query::{Query, variant},
    send,
};

/// How far back a change is tried, unless the whole log is asked for.
const TRIED_EVENTS: u64 = 10_000;
const MAX_DIFFERENCES: usize = 10_000;

#[derive(Template)]
#[template(path = "permissions.html")]
struct PermissionsPage {
    page: PageContext,
    rules: Vec<RuleView>,
    trial: Option<Trial>,
    remembered: Vec<Remembered>,
    beings: Vec<BeingView>,
}

impl PermissionsPage {
    /// What changes when a rule of the tried one's type does, which outdates the trial.
    fn alike(&self, trial: &Trial) -> String {
        let alike =
            self.rules.iter().filter(|rule| rule.permission_type.name() == trial.rule.permission_type);
        html::fingerprint(Vec::from_iter(alike.map(|rule| rule.id)))
    }
}

/// A rule that the query adds or removes, tried on the decisions after an event.
struct Trial {
    rule: ProposedRule,
    save: ManageAcl,
    after: u64,
    /// The error is that of a mistyped rule, which is shown above its form.
    outcome: Result<Divergences>,
}

pub async fn page(page: PageContext) -> PageResult {
    let mut rules = Vec::new();
    loop {
        let list =
            ManageAcl { page: Page { limit: Some(1000), offset: Some(rules.len()) }, ..Default::default() };
        let AclView::Rules(listed) = page.engine.perform(list).await? else { break };
        rules.extend(listed.items);
        if listed.next.is_none() {
            break;
        }
    }
    let (trial, beings) = (try_change(&page, &rules).await?, page.beings().await?);
    let remembered = page.engine.run(ListRemembered {}).await?.items;
    let frame = Frame { still: trial.is_some(), ..page.frame("audit", "Permissions") };
    frame.show(PermissionsPage { page, rules, trial, remembered, beings }).await
}

async fn try_change(page: &PageContext, rules: &[RuleView]) -> Result<Option<Trial>> {
    let proposed = |rule: &RuleView| ProposedRule {
        access: rule.access,
        id: Some(rule.id),
        ..ProposedRule::new(rule.permission_type.name(), &rule.resource_prefix, &html::word(rule.acl_result))
    };
    let (query, present) = (&page.query, Vec::from_iter(rules.iter().map(proposed)));
    let mut changed = present.clone();
    let (acl_action, rule) = if let Some(id) = query.seq("remove")? {
        let Some(removed) = changed.extract_if(.., |rule| rule.id == Some(id)).next() else {
            return Ok(None);
        };
        (AclAction::RemoveRule, removed)
    } else {
        let Some(prefix) = query.get("resource_prefix") else { return Ok(None) };
        let mut added = ProposedRule::new(query.text("permission_type"), prefix, query.text("acl_result"));
        added.access = query.get("access").as_deref().map(variant).transpose()?;
        changed.push(added.clone());
        (AclAction::AddRule, added)
    };
    let after = if query.has("all") { 0 } else { page.status.events.0.saturating_sub(TRIED_EVENTS) };
    let what_if =
        |rules| page.engine.run(WhatIf { rules, after: Some(Seq(after)), limit: Some(MAX_DIFFERENCES) });
    let outcome = tokio::try_join!(what_if(changed), what_if(present)).map(|(mut tried, anyway)| {
        // A decision that differs under the present rules too is no effect of this change.
        let anyway: HashMap<_, _> = anyway.items.iter().map(|found| (found.seq, found.would_be)).collect();
        tried.items.retain(|found| anyway.get(&found.seq) != Some(&found.would_be));
        tried
    });
    let save = ManageAcl {
        acl_action,
        permission_type: Some(rule.permission_type.clone()),
        resource_prefix: Some(rule.resource_prefix.clone()),
        acl_result: variant(&rule.acl_result).ok(),
        access: rule.access,
        page: Page::default(),
    };
    Ok(Some(Trial { rule, save, after, outcome }))
}
