//! Narrow rules for the questions that the user keeps approving.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    gate::{self, Covering, resource},
};
use silica_events::{
    Access, Answer, ApprovalReason, BeingId, DecisionInputs, Permission, PermissionDecided, PermissionType,
    Requester, Rule, Seq, Stream, Verdict,
};

use crate::{
    audit::{Progress, ProgressReporter},
    commands::{Command, Context, Items, with_progress},
};

const DEFAULT_TIMES: u64 = 3;
/// Past this many kinds of question, the half that was approved least is forgotten.
const MAX_GROUPS: usize = 10_000;
const MAX_EXAMPLES: usize = 5;

/// Proposes what would spare the user the questions that they keep approving. It adds nothing itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Suggest {
    /// How often something must have been approved; 3 by default.
    pub times: Option<u64>,
}

/// A rule for the ACL or, for the curator, to whom the ACL allows nothing, an answer to remember.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// The being to remember the answer for; `None` for a rule, which holds for all but the curator.
    pub being: Option<String>,
    /// The kind of resource.
    pub permission_type: PermissionType,
    /// The resource. The rule covers everything below it too.
    pub resource_prefix: String,
    /// For a path, the one access that was approved.
    pub access: Option<Access>,
    /// Always `allow`.
    pub acl_result: Verdict,
    /// How many questions it would have spared.
    pub approvals: u64,
    /// The latest of them.
    pub questions: Vec<Seq>,
}

/// Approvals that one scope could stand for.
struct Group {
    /// The narrowest that covers them all.
    scope: Permission,
    approvals: u64,
    /// The latest: who asked, which question it was, and what it was decided from.
    examples: Vec<(BeingId, Seq, DecisionInputs)>,
}

/// The curator, if it is the one that asked, and the widest scope that is ever proposed.
type Key = (Option<BeingId>, Permission);

impl Command for Suggest {
    const METHOD: &'static str = "audit.suggest";
    type Output = Items<Suggestion>;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Items<Suggestion>> {
        let times = self.times.unwrap_or(DEFAULT_TIMES);
        if times == 0 {
            return Err(Error::invalid("`times` is at least 1"));
        }
        with_progress(context, move |core, reporter| suggest(core, reporter, times)).await
    }
}

fn suggest(core: &Core, reporter: &mut ProgressReporter, times: u64) -> Result<Items<Suggestion>> {
    let mut groups = HashMap::new();
    reporter.begin("reading approvals", core.log.head().0);
    answers(core, reporter, Answer::Allowed, |being, question, inputs| {
        // The user is asked about these each time, whatever is remembered.
        if matches!(inputs.demand, None | Some(ApprovalReason::Exposed(_)))
            && inputs.request.permission_type != PermissionType::Admin
            && inputs.request.access != Some(Access::Delete)
        {
            add(
                &mut groups,
                (curator(being, inputs), widest(core, &inputs.request)),
                (being, question, inputs.clone()),
            );
        }
    })?;
    groups.retain(|_, group| group.approvals >= times);
    let mut judged = HashSet::new();
    reporter.begin("reading denials", core.log.head().0);
    answers(core, reporter, Answer::Denied, |being, _, inputs| {
        let key = (curator(being, inputs), inputs.request.clone());
        groups
            .retain(|(whose, _), group| *whose != key.0 || resource::covers(&group.scope, &key.1).is_none());
    })?;
    let mut items = Vec::new();
    for ((being, _), group) in groups {
        if would_help(core, being, &group)? && judged.insert((being, group.scope.clone())) {
            let Permission { permission_type, resource: resource_prefix, access } = group.scope;
            items.push(Suggestion {
                being: being.map(|id| core.being_entry(id)).transpose()?.map(|entry| entry.name),
                permission_type,
                resource_prefix,
                access,
                acl_result: Verdict::Allow,
                approvals: group.approvals,
                questions: group.examples.iter().map(|(_, question, _)| *question).collect(),
            });
        }
    }
    items.sort_by_key(|item| Reverse((item.approvals, item.questions.last().copied())));
    Ok(Items { items })
}

/// Visits each question that got this answer, once.
fn answers(
    core: &Core,
    reporter: &mut ProgressReporter,
    wanted: Answer,
    mut visit: impl FnMut(BeingId, Seq, &DecisionInputs),
) -> Result<()> {
    // A call that runs again, or meets the same request twice, is decided again on the same answer.
    let mut latest = HashMap::new();
    for record in core.log.scan(Seq::START) {
        let record = record?;
        reporter.reach(record.seq().0);
        if let (Some(PermissionDecided { inputs, .. }), Stream::Being(being)) =
            (record.get(), record.envelope.stream)
            && let Some((question, _)) = inputs.answer.filter(|(_, answer)| *answer == wanted)
            && latest.insert(being, question) != Some(question)
        {
            visit(being, question, inputs);
        }
    }
    Ok(())
}

fn curator(being: BeingId, inputs: &DecisionInputs) -> Option<BeingId> {
    (inputs.requester == Requester::Curator).then_some(being)
}

fn add(groups: &mut HashMap<Key, Group>, key: Key, example: (BeingId, Seq, DecisionInputs)) {
    if groups.len() >= MAX_GROUPS {
        let mut ranks: Vec<_> = groups.values().map(Group::rank).collect();
        let middle = *ranks.select_nth_unstable(MAX_GROUPS / 2).1;
        groups.retain(|_, group| group.rank() > middle);
    }
    let request = &example.2.request;
    let group = groups.entry(key).or_insert_with(|| Group {
        scope: narrowest(request),
        approvals: 0,
        examples: Vec::new(),
    });
    while resource::covers(&group.scope, request).is_none() {
        let Some(wider) = parent(&group.scope) else { return };
        group.scope = wider;
    }
    group.approvals += 1;
    group.examples.push(example);
    group.examples.drain(..group.examples.len().saturating_sub(MAX_EXAMPLES));
}

impl Group {
    fn rank(&self) -> (u64, Option<Seq>) {
        (self.approvals, self.examples.last().map(|(_, question, _)| *question))
    }
}

/// A scope has no query, and listing counts as reading.
fn narrowest(request: &Permission) -> Permission {
    let normal = (request.permission_type == PermissionType::Network)
        .then(|| resource::normalise(PermissionType::Network, &request.resource, request.access, None).ok());
    Permission {
        access: request.access.map(Access::basic),
        ..normal.flatten().unwrap_or_else(|| request.clone())
    }
}

/// A file's own folder, unless all of a user's or the system's files lie there; a URL's site; and for
/// all else the request itself.
fn widest(core: &Core, request: &Permission) -> Permission {
    let request = narrowest(request);
    match request.permission_type {
        PermissionType::Filesystem => {
            let homes: Vec<PathBuf> =
                std::env::home_dir().into_iter().chain([core.home.workspace("")]).collect();
            let is_narrow = |folder: &Permission| {
                let folder = Path::new(&folder.resource);
                folder.iter().count() > 2 && !homes.iter().any(|home| home.starts_with(folder))
            };
            parent(&request).filter(is_narrow).unwrap_or(request)
        }
        _ => std::iter::successors(Some(request.clone()), parent).last().unwrap_or(request),
    }
}

/// One step up a path or a URL.
fn parent(scope: &Permission) -> Option<Permission> {
    let resource = match scope.permission_type {
        PermissionType::Filesystem => Path::new(&scope.resource).parent()?.to_str()?,
        PermissionType::Network => {
            Some(scope.resource.rsplit_once('/')?.0).filter(|above| !above.ends_with(":/"))?
        }
        _ => return None,
    };
    Some(Permission { resource: resource.to_owned(), ..scope.clone() })
}

/// Whether, under today's policy, the latest of its requests would be asked about, and with it would not.
fn would_help(core: &Core, curator: Option<BeingId>, group: &Group) -> Result<bool> {
    for (being, _, asked) in &group.examples {
        let Covering { rules, remembered, .. } = gate::covering(core, *being, &asked.request, None)?;
        let mut inputs = DecisionInputs { rules, remembered, answer: None, ..asked.clone() };
        let without = gate::decide(&inputs).verdict;
        let list = if curator.is_some() { &mut inputs.remembered } else { &mut inputs.rules };
        list.retain(|rule| rule.scope != group.scope);
        list.push(Rule { id: Seq::START, scope: group.scope.clone(), verdict: Verdict::Allow });
        if without == Verdict::Ask && gate::decide(&inputs).verdict == Verdict::Allow {
            return Ok(true);
        }
    }
    Ok(false)
}
