//! The gate: what a permission decision depends on, the decision itself, and the user's answers.

pub mod address;
pub mod aliases;
mod decide;
mod explain;
pub mod exposure;
pub mod guarded;
pub mod offer;
mod policy;
pub mod question;
pub mod resource;
pub mod scope;

use std::path::{Component, Path, PathBuf};

use async_trait::async_trait;
use silica_events::{
    Access, ApprovalReason, BeingId, DecisionInputs, Grantee, GuardDenial, Permission, PermissionType,
    ProjectId, Requester, Rule, Scenario, Seq, TurnContext, TurnPurpose, Verdict,
};

use crate::{Core, Result, directory::Entry};

pub use decide::decide;
pub use explain::{describe, explain, explain_demand};
pub use policy::{Covering, Policy};

/// A permission that a call needs, with the details for asking the user.
#[derive(Debug, Clone, PartialEq)]
pub struct PermissionRequest {
    /// The permission that is needed.
    pub request: Permission,
    /// What the user must see to judge the request, besides the call's arguments. An answer holds only for
    /// this text.
    pub detail: Option<String>,
    /// Why the user must be asked even if a rule allows the request.
    pub demand: Option<ApprovalReason>,
    /// For a command, the resolved folder that it starts in.
    pub dir: Option<String>,
    /// What the request would take out of an exposed turn.
    pub outflow: exposure::Outflow,
    /// Whether it comes from another person's conversation. The default callback then allows only that
    /// conversation's folder, since the workspaces are common to all.
    pub is_personal: bool,
}

impl From<Permission> for PermissionRequest {
    fn from(request: Permission) -> Self {
        Self {
            request,
            detail: None,
            demand: None,
            dir: None,
            outflow: exposure::Outflow::Usual,
            is_personal: false,
        }
    }
}

/// A feature's part in permission decisions, and the paths that it owns.
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait GateHooks: Send + Sync {
    /// The folders that the default callback lets a being use, besides its own workspace.
    fn folders(&self, core: &Core, being: BeingId) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// The projects whose grants apply to a being.
    fn projects(&self, core: &Core, being: BeingId) -> Result<Vec<ProjectId>> {
        Ok(Vec::new())
    }

    /// The events that wrote the timer or the task that a being's turn is for. If the user is behind one, it vouches
    /// for the destinations that they named.
    fn written_in(&self, core: &Core, being: BeingId, subject: TurnPurpose) -> Result<Vec<Seq>> {
        Ok(Vec::new())
    }

    /// The remembered answers of another being that also apply to this being's request. `dir` is where a command
    /// would start.
    fn shared_answers(
        &self,
        core: &Core,
        being: BeingId,
        request: &Permission,
        dir: Option<&str>,
    ) -> Result<Vec<Rule>> {
        Ok(Vec::new())
    }

    /// The folders that the curator may read in its turn on a project.
    fn reviewed_folders(&self, core: &Core, project: ProjectId) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Learns that a turn was denied something only because no rule or answer covers it.
    async fn uncovered(
        &self,
        core: &Core,
        being: &Entry,
        turn: Seq,
        needed: &PermissionRequest,
    ) -> Result<()> {
        Ok(())
    }

    /// The project that owns an absolute path. A call on such a path is erased with that project.
    fn path_owner(&self, core: &Core, path: &Path) -> Option<ProjectId> {
        None
    }

    /// The verdict of a being's own callback, given that of the default one. `None` if the being has none.
    async fn callback(
        &self,
        core: &Core,
        being: BeingId,
        request: &Permission,
        default: Verdict,
    ) -> Option<Verdict> {
        None
    }
}

/// The project that owns a path in a call's arguments. Links are not followed.
pub fn path_owner(core: &Core, path: &str, surroundings: &TurnContext) -> Option<ProjectId> {
    // Every being's workspace is as deep as this one.
    let mut full = surroundings.dir.as_ref().map_or_else(|| core.home.workspace("any"), PathBuf::from);
    for step in Path::new(path).components() {
        if step == Component::ParentDir { _ = full.pop() } else { full.push(step) }
    }
    core.registry().all::<dyn GateHooks>().iter().find_map(|hooks| hooks.path_owner(core, &full))
}

/// A being, and the projects whose grants apply to it.
pub fn grantees(core: &Core, being: BeingId) -> Result<Vec<Grantee>> {
    let mut grantees = vec![Grantee::Being(being)];
    for hooks in core.registry().all::<dyn GateHooks>() {
        grantees.extend(hooks.projects(core, being)?.into_iter().map(Grantee::Project));
    }
    Ok(grantees)
}

/// The rules and remembered answers that now cover a being's request. `dir` is where a command would start.
pub fn covering(core: &Core, being: BeingId, request: &Permission, dir: Option<&str>) -> Result<Covering> {
    let (policy, now) = (core.entity::<Policy>(()), core.clock().now());
    let own = policy.read(|policy| {
        (!policy.has_project_grants()).then(|| policy.covering(&[Grantee::Being(being)], request, dir, now))
    })?;
    let mut covering = own.map_or_else(
        || {
            let grantees = grantees(core, being)?;
            policy.read(|policy| policy.covering(&grantees, request, dir, now))
        },
        Ok,
    )?;
    for hooks in core.registry().all::<dyn GateHooks>() {
        covering.remembered.extend(hooks.shared_answers(core, being, request, dir)?);
    }
    Ok(covering)
}

/// The folder that is opened for a request: the context's own, or in the curator's turn on a project, the
/// reviewed folder that it reads from.
pub(crate) fn opened_for(core: &Core, context: &TurnContext, request: &Permission) -> Result<Option<String>> {
    let is_read = request.permission_type == PermissionType::Filesystem
        && request.access.map(Access::basic) == Some(Access::Read);
    if let Some(project) = context.project.filter(|_| is_read && context.scenario == Scenario::Project) {
        for hooks in core.registry().all::<dyn GateHooks>() {
            let folders = hooks.reviewed_folders(core, project)?;
            if let Some(folder) =
                folders.iter().find(|folder| Path::new(&request.resource).starts_with(folder))
            {
                return Ok(folder.to_str().map(str::to_owned));
            }
        }
    }
    Ok(context.dir.clone())
}

/// Collects the current inputs to a decision on a being's request. `opened` is the folder that the user opened
/// the being in.
pub async fn gather(
    core: &Core,
    being: &Entry,
    requester: Requester,
    opened: Option<&str>,
    needed: impl Into<PermissionRequest>,
) -> Result<DecisionInputs> {
    let PermissionRequest { request, demand, dir, is_personal, .. } = needed.into();
    let Covering { rules, remembered, .. } = covering(core, being.id, &request, dir.as_deref().or(opened))?;
    let path = (request.permission_type == PermissionType::Filesystem).then(|| Path::new(&request.resource));
    let access = request.access.unwrap_or(Access::Write);
    let bar =
        path.filter(|path| core.home.is_engine_own(path, access.basic())).map(|_| GuardDenial::EngineOwn);
    let mut folders = Vec::new();
    let mut guarded = None;
    if let Some(path) = path {
        folders = if is_personal {
            Vec::from_iter(opened.map(PathBuf::from))
        } else {
            usual_folders(core, being, opened)?
        };
        folders.retain(|folder| path.starts_with(folder));
        // What is in a workspace was put there by beings, or for them.
        let is_given = access == Access::Read && path.starts_with(core.home.root());
        guarded = (!is_given).then(|| guarded::demand(path, access)).flatten();
        if guarded.is_none() && access == Access::Write && requester != Requester::User {
            let alias = aliases::around(path, &folders);
            guarded = alias.map(|alias| ApprovalReason::Obeyed(alias.to_string_lossy().into_owned()));
        }
    }
    let mut callback = if folders.is_empty() { Verdict::Ask } else { Verdict::Allow };
    if requester != Requester::User {
        // A callback tells reading a path from writing it, and no other kinds of access.
        let shown = Permission { access: path.and(request.access).map(Access::basic), ..request.clone() };
        for hooks in core.registry().all::<dyn GateHooks>() {
            callback = hooks.callback(core, being.id, &shown, callback).await.unwrap_or(callback);
        }
    }
    let mut inputs = DecisionInputs {
        request,
        address: None,
        requester,
        bar,
        rules,
        remembered,
        callback,
        demand,
        answer: None,
    };
    add_demand(&mut inputs, guarded);
    heed_ask_rule(&mut inputs, &folders);
    Ok(inputs)
}

/// Sets a demand, unless the request already has one that calls for a question.
fn add_demand(inputs: &mut DecisionInputs, demand: Option<ApprovalReason>) {
    if demand.is_some() && inputs.requester != Requester::User && !decide::requires_approval(inputs) {
        inputs.demand = demand;
    }
}

/// Demands a question if the most specific rule says `ask`, and is narrower than each remembered answer and each
/// of the default callback's `folders` that allows the request. Of a rule and an answer with the same scope, the
/// later one wins.
pub fn heed_ask_rule(inputs: &mut DecisionInputs, folders: &[PathBuf]) {
    let request = &inputs.request;
    let Some(rule) =
        decide::most_specific(&inputs.rules, request).filter(|rule| rule.verdict == Verdict::Ask)
    else {
        return;
    };
    let rank = |scope: &Permission, id: Seq| resource::covers(scope, request).map(|fit| (fit, id));
    let answers = inputs.remembered.iter().filter_map(|answer| rank(&answer.scope, answer.id));
    let folders =
        folders.iter().filter_map(|it| rank(&resource::path_permission(it, None).ok()?, Seq(u64::MAX)));
    let allowing = answers.chain(folders).max();
    if allowing.is_some() && allowing < rank(&rule.scope, rule.id) {
        let demand = ApprovalReason::AskRule(rule.id);
        add_demand(inputs, Some(demand));
    }
}

/// The folders that the default callback allows.
pub fn usual_folders(core: &Core, being: &Entry, dir: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut folders = vec![core.home.workspace(&being.name)];
    folders.extend(dir.map(Into::into));
    for hooks in core.registry().all::<dyn GateHooks>() {
        folders.extend(hooks.folders(core, being.id)?);
    }
    Ok(folders)
}
