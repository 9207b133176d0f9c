//! Recorded requests under another ACL.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    gate::{self, resource, scope},
};
use silica_events::{
    Access, ApprovalReason, CallOrigin, Decision, DecisionInputs, MessageReceived, ModelResponded,
    Permission, PermissionDecided, PermissionType, Rule, Seq, Step, Stream, Timestamp, ToolCalled, Verdict,
};

use crate::{
    audit::{Progress, ProgressReporter, describe},
    commands::{Command, Context, with_progress},
};

const MAX_RULES: usize = 10_000;
const DEFAULT_PAGE_ITEMS: usize = 1000;
const MAX_PAGE_ITEMS: usize = 10_000;

/// A rule of an ACL, in the form that the `permission` tool lists it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ProposedRule {
    /// The kind of resource.
    pub permission_type: String,
    /// The resource. The rule covers everything below it too.
    pub resource_prefix: String,
    /// `allow`, `deny` or `ask`.
    pub acl_result: String,
    /// For a path, only this access; both by default.
    pub access: Option<Access>,
    /// The id of a listed rule, which is then taken as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Seq>,
    /// Ignored. It is here so that a listed rule can be given as it is.
    #[serde(default, skip_serializing)]
    pub overridden_by: Vec<Seq>,
}

impl ProposedRule {
    /// A rule for any access.
    pub fn new(permission_type: &str, resource_prefix: impl Into<String>, acl_result: &str) -> Self {
        let (permission_type, acl_result) = (permission_type.to_owned(), acl_result.to_owned());
        Self {
            permission_type,
            resource_prefix: resource_prefix.into(),
            acl_result,
            access: None,
            id: None,
            overridden_by: Vec::new(),
        }
    }

    async fn check(&self, core: &Core, id: Seq) -> Result<Rule> {
        let permission_type = resource::parse_type(&self.permission_type)?;
        let verdict = serde_json::from_value(self.acl_result.trim().to_lowercase().into())
            .map_err(|_| Error::invalid("`acl_result` is allow, deny or ask"))?;
        if permission_type == PermissionType::Admin && verdict == Verdict::Allow {
            return Err(Error::invalid("no rule can allow admin: the user is asked each time"));
        }
        let scope = match self.id {
            Some(_) => resource::normalise(permission_type, &self.resource_prefix, self.access, None)?,
            None => scope::parse(core, permission_type, &self.resource_prefix, self.access).await?,
        };
        Ok(Rule { id, scope, verdict })
    }
}

/// Decides each recorded request again, with these rules as the whole ACL, and lists those that differ.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WhatIf {
    /// The ACL.
    pub rules: Vec<ProposedRule>,
    /// Only decisions after this position.
    pub after: Option<Seq>,
    /// At most this many differences; 1,000 by default, and never more than 10,000.
    pub limit: Option<usize>,
}

impl WhatIf {
    /// From the first decision on.
    pub fn new(rules: Vec<ProposedRule>) -> Self {
        Self { rules, after: None, limit: None }
    }
}

/// A page of the decisions that would differ, oldest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Divergences {
    /// The decisions.
    pub items: Vec<Divergence>,
    /// How many decisions were made again for this page.
    pub checked: u64,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Seq>,
}

/// A decision that would differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Divergence {
    /// The position of its `permission_decided`.
    pub seq: Seq,
    /// When it was made.
    pub time: Timestamp,
    /// Whose request it was.
    pub being: Option<String>,
    /// The call that it was decided for.
    pub call: Seq,
    /// The permission that was requested.
    #[serde(flatten)]
    pub request: Permission,
    /// What was decided.
    pub was: Verdict,
    /// What these rules would decide.
    pub would_be: Verdict,
    /// The step of the permission chain that would decide.
    pub step: Step,
    /// The given rule that would decide, counted from 1.
    pub rule: Option<u64>,
}

impl Command for WhatIf {
    const METHOD: &'static str = "audit.what_if";
    type Output = Divergences;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Divergences> {
        let rules = self.acl(&context.core).await?;
        with_progress(context, move |core, reporter| self.compare(core, rules, reporter)).await
    }
}

impl WhatIf {
    fn compare(
        &self,
        core: &Core,
        mut rules: Vec<Rule>,
        reporter: &mut ProgressReporter,
    ) -> Result<Divergences> {
        let most = self.limit.unwrap_or(DEFAULT_PAGE_ITEMS).clamp(1, MAX_PAGE_ITEMS);
        let has_ask_rules = rules.iter().any(|rule| rule.verdict == Verdict::Ask);
        let mut page = Divergences { items: Vec::new(), checked: 0, next: None };
        reporter.begin("deciding", core.log.head().0);
        for record in core.log.scan(self.after.unwrap_or_default()) {
            let record = record?;
            reporter.reach(record.seq().0);
            let Some(PermissionDecided { call, decision, inputs }) = record.get() else { continue };
            let mut inputs = DecisionInputs { rules, ..inputs.clone() };
            inputs.demand.take_if(|demand| matches!(demand, ApprovalReason::AskRule(_)));
            if has_ask_rules {
                let folders = allowed_folders(core, *call, &inputs)?;
                gate::heed_ask_rule(&mut inputs, &folders);
            }
            let again = decide(&mut inputs);
            rules = inputs.rules;
            if again.verdict != decision.verdict {
                if page.items.len() == most {
                    page.next = Some(Seq(record.seq().0 - 1));
                    break;
                }
                page.items.push(Divergence {
                    seq: record.seq(),
                    time: record.time(),
                    being: describe::being_of(core, record.envelope.stream)?,
                    call: *call,
                    request: inputs.request,
                    was: decision.verdict,
                    would_be: again.verdict,
                    step: again.step,
                    rule: again
                        .rule
                        .filter(|_| matches!(again.step, Step::Guard | Step::Acl))
                        .map(|rule| rule.0),
                });
            }
            page.checked += 1;
        }
        Ok(page)
    }

    async fn acl(&self, core: &Core) -> Result<Vec<Rule>> {
        if self.rules.len() > MAX_RULES {
            return Err(Error::limit(format!("an ACL has at most {MAX_RULES} rules")));
        }
        let mut rules: Vec<Rule> = Vec::new();
        for (number, proposed) in (1..).zip(&self.rules) {
            let numbered = |error: Error| Error { message: format!("rule {number}: {error}"), ..error };
            let rule = proposed.check(core, Seq(number)).await.map_err(numbered)?;
            rules.retain(|earlier| earlier.scope != rule.scope);
            rules.push(rule);
        }
        Ok(rules)
    }
}

/// The user's answer counts only where they would still have been asked.
fn decide(inputs: &mut DecisionInputs) -> Decision {
    let answer = inputs.answer.take();
    let unasked = gate::decide(inputs);
    if answer.is_none() || unasked.verdict == Verdict::Allow {
        return unasked;
    }
    inputs.answer = answer;
    gate::decide(inputs)
}

/// The folders that the default callback allowed to a recorded call on a path.
fn allowed_folders(core: &Core, call: Seq, inputs: &DecisionInputs) -> Result<Vec<PathBuf>> {
    if inputs.request.permission_type != PermissionType::Filesystem || inputs.callback != Verdict::Allow {
        return Ok(Vec::new());
    }
    let mut record = core.log.record(call)?;
    let Stream::Being(being) = record.envelope.stream else { return Ok(Vec::new()) };
    let opened = loop {
        match (record.get::<MessageReceived>(), record.get::<ToolCalled>().map(|called| &called.origin)) {
            (Some(MessageReceived { surroundings, .. }), _)
            | (_, Some(CallOrigin::User(surroundings) | CallOrigin::AsBeing(surroundings))) => {
                break surroundings.dir.clone();
            }
            _ => {}
        }
        let turn = record.get::<ModelResponded>().and_then(|response| response.turn);
        let Some(earlier) = turn.or(record.envelope.cause) else { break None };
        record = core.log.record(earlier)?;
    };
    gate::usual_folders(core, &core.being_entry(being)?, opened.as_deref())
}
