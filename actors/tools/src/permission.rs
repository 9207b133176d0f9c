//! The `permission` tool: dry runs of the gate, the ACL, and beings' callbacks.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Error, Result, USER, actions,
    gate::{self, PermissionRequest, Policy, resource, scope},
    text,
    tool::{Call, CrashKind, Output, Request, Spec},
};
use silica_events::{
    Access, Answerer, CodeRole, GrantAdded, Grantee, Permission, PermissionType, Requester, Rule, Seq, Step,
    Terms, Verdict,
};
use silica_executors::scripts::{self, InstalledCode};
use silica_features::{
    page::{Page, Paged},
    work::project::resume_allowed,
};

actions! {
    pub(crate) enum PermissionAction for "permission" {
        QueryPermission(QueryPermission) = "A dry run.",
        Grant(GrantPermission) = "To one being, or a project's members.",
        ManageAcl(ManageAcl) = "Rules for all beings.",
        GetCallback(GetCallback),
        SetCallback(SetCallback),
    }
}

pub(crate) fn spec() -> Spec {
    Spec::new("permission", "See what a being may do, and allow it more.")
        .curator_only()
        .sealed(&["code"])
        .keywords("permission permit grant allow deny denied acl rule access right forbid")
}

/// Finds out what the gate would decide, without asking anyone.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueryPermission {
    pub being_id: String,
    /// filesystem, network, command, function, data, recipient or admin.
    pub permission_type: String,
    pub resource: String,
    #[schemars(with = "Option<AccessSchema>")]
    pub access: Option<Access>,
}

impl Request for QueryPermission {
    type View = DecisionView;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, permission_type) = (call.core(), resource::parse_type(&self.permission_type)?);
        let being = core.find_being(&self.being_id)?;
        let access = self.access.or((permission_type == PermissionType::Filesystem).then_some(Access::Read));
        let workspace = core.home.workspace(&being.name);
        let request = match permission_type {
            PermissionType::Data => scope::parse(core, permission_type, &self.resource, access).await?,
            _ => resource::normalise(permission_type, &self.resource, access, Some(&workspace))?,
        };
        let requester = if being.curator { Requester::Curator } else { Requester::Being };
        let inputs = gate::gather(core, &being, requester, None, request).await?;
        let decision = gate::decide(&inputs);
        let (why, resource) = (gate::explain(&inputs, decision), inputs.request.resource);
        Output::of(DecisionView {
            result: decision.verdict,
            step: decision.step,
            rule: decision.rule,
            resource,
            access,
            why,
        })
    }
}

/// Allows something to one being, or to a project's members for as long as they are members.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GrantPermission {
    pub being_id: Option<String>,
    pub project_id: Option<String>,
    pub permission_type: String,
    pub resource: String,
    #[schemars(with = "Option<AccessSchema>")]
    pub access: Option<Access>,
    /// The folder that a command must start in.
    pub dir: Option<String>,
}

impl Request for GrantPermission {
    type View = GrantView;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, permission_type) = (call.core(), resource::parse_type(&self.permission_type)?);
        let (to, who) = match (&self.being_id, &self.project_id) {
            (Some(being), None) => {
                core.find_being(being).map(|being| (Grantee::Being(being.id), being.name))?
            }
            (None, Some(name)) => {
                core.find_project(name).map(|id| (Grantee::Project(id), format!("Each member of {id}")))?
            }
            _ => return Err(Error::invalid("give either `being_id` or `project_id`")),
        };
        let scope = scope::parse(core, permission_type, &self.resource, self.access).await?;
        let terms = Terms {
            dir: scope::folder(core, permission_type, self.dir.as_deref()).await?,
            ..Terms::default()
        };
        let covers = scope::words(&scope, &terms);
        let request = Permission {
            permission_type: PermissionType::Admin,
            resource: "permission.grant".to_owned(),
            access: None,
        };
        call.permit(PermissionRequest {
            detail: Some(format!("{who} is then allowed {covers}.")),
            ..request.into()
        })
        .await?;
        let by = Answerer { user: USER.to_owned(), channel: "permission".to_owned(), reason: None };
        let granted = GrantAdded { to, scope, allow: true, terms, expires: None, by };
        let committed = call.commit::<Policy, _>((), |policy, batch| {
            Ok(GrantView { id: policy.remember(batch, granted)?, covers })
        });
        resume_tasks(call, committed.await).await
    }
}

/// Lets the tasks go on that a new grant or rule allows. The call already has its result.
async fn resume_tasks<T>(call: &Call, committed: Result<T>) -> Result<T> {
    if committed.is_ok()
        && let Err(error) = resume_allowed(call.core()).await
    {
        tracing::warn!(%error, "the tasks that were denied something could not go on");
    }
    committed
}

/// Adds, removes or lists rules of the ACL.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ManageAcl {
    pub acl_action: AclAction,
    pub permission_type: Option<String>,
    /// A folder, a URL or host, a command's first words, a tool's name, or * for all.
    pub resource_prefix: Option<String>,
    #[schemars(with = "Option<VerdictSchema>")]
    pub acl_result: Option<Verdict>,
    #[schemars(with = "Option<AccessSchema>")]
    pub access: Option<Access>,
    #[serde(flatten)]
    pub page: Page,
}

impl Request for ManageAcl {
    type View = AclView;

    fn crash_kind(&self) -> CrashKind {
        if self.acl_action == AclAction::ListRules { CrashKind::Read } else { CrashKind::Internal }
    }

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let permission_type = self.permission_type.as_deref().map(resource::parse_type).transpose()?;
        if self.acl_action == AclAction::ListRules {
            let wanted =
                |rule: &&Rule| permission_type.is_none_or(|wanted| wanted == rule.scope.permission_type);
            let list = |policy: &Policy| {
                self.page.view(policy.rules().iter().rev().filter(wanted), |rule| {
                    let overridden_by = policy.answers_over(rule, call.core().clock().now());
                    Ok(RuleView { overridden_by, ..rule.clone().into() })
                })
            };
            return Output::of(AclView::Rules(call.core().entity::<Policy>(()).read(list)??));
        }
        let (Some(permission_type), Some(prefix)) = (permission_type, &self.resource_prefix) else {
            return Err(Error::invalid("a rule needs `permission_type` and `resource_prefix`"));
        };
        // A rule that was meant for one being must not silently apply to all.
        if call
            .ignored_arguments()
            .iter()
            .any(|name| ["being_id", "project_id"].iter().any(|one| text::same_name(name, one)))
        {
            return Err(Error::invalid(
                "a rule of the ACL holds for every being, so leave `being_id` and `project_id` out; to allow one being \
                 or project something, use `grant`, as the user does with `silica approvals grant`",
            ));
        }
        // A rule that can't match may have been stored earlier, and can still be removed.
        let written = resource::normalise(permission_type, prefix, self.access, None)?;
        let is_stored = |policy: &Policy| policy.rules().iter().any(|rule| rule.scope == written);
        let scope = if self.acl_action == AclAction::RemoveRule
            && call.core().entity::<Policy>(()).read(is_stored)?
        {
            written
        } else {
            scope::parse(call.core(), permission_type, prefix, self.access).await?
        };
        let verdict = match (self.acl_action, self.acl_result) {
            (AclAction::AddRule, Some(verdict)) => Some(verdict),
            (AclAction::AddRule, None) => {
                return Err(Error::invalid("a new rule needs `acl_result`: allow, deny or ask"));
            }
            _ => None,
        };
        // The user must see where a path really leads, which the arguments don't show.
        let request = Permission {
            permission_type: PermissionType::Admin,
            resource: "permission.manage_acl".to_owned(),
            access: None,
        };
        call.permit(PermissionRequest {
            detail: Some(format!("The rule covers {}", gate::describe(&scope))),
            ..request.into()
        })
        .await?;
        let expected = self.acl_result;
        let committed = call.commit::<Policy, _>((), move |policy, batch| {
            let rule = match verdict {
                Some(verdict) => Rule { id: policy.add_rule(batch, scope.clone(), verdict)?, scope, verdict },
                None => policy.remove_rule(batch, &scope)?,
            };
            if expected.is_some_and(|expected| expected != rule.verdict) {
                return Err(Error::conflict("that rule has another result now, so it was not removed"));
            }
            Ok(AclView::Rule(rule.into()))
        });
        resume_tasks(call, committed.await).await
    }
}

/// Reads a being's permission callback.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetCallback {
    pub being_id: String,
}

impl Request for GetCallback {
    type View = CallbackView;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let code =
            scripts::source(call.core(), call.core().find_being(&self.being_id)?.id, CodeRole::Callback)?;
        let default = code.is_none();
        Output::of(CallbackView {
            default,
            code: code.unwrap_or_else(|| "(request) => request.default".into()),
        })
    }
}

/// Installs a being's permission callback.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SetCallback {
    pub being_id: String,
    /// A JavaScript function from a request to "allowed", "denied" or "ask".
    pub code: String,
}

impl Request for SetCallback {
    type View = InstalledCode;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        scripts::install(call, &call.core().find_being(&self.being_id)?, CodeRole::Callback, &self.code).await
    }
}

/// What [`ManageAcl`] does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
pub enum AclAction {
    AddRule,
    RemoveRule,
    #[default]
    ListRules,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(dead_code, reason = "it only gives the schema of `Verdict`")]
enum VerdictSchema {
    Allow,
    Deny,
    Ask,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(dead_code, reason = "it only gives the schema of `Access`")]
enum AccessSchema {
    Read,
    Write,
}

/// What the gate would decide.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DecisionView {
    /// The verdict.
    pub result: Verdict,
    /// The step of the permission chain that reached it.
    pub step: Step,
    /// The rule or remembered answer that it rests on.
    pub rule: Option<Seq>,
    /// The resource in its normal form.
    pub resource: String,
    /// The access that was checked.
    pub access: Option<Access>,
    /// The reason in words.
    pub why: String,
}

/// A new grant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GrantView {
    /// Its id, with which the user can revoke it.
    pub id: Seq,
    /// What it allows, in words.
    pub covers: String,
}

/// The result of [`ManageAcl`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AclView {
    /// The rule that was added or removed.
    Rule(RuleView),
    /// The rules, newest first.
    Rules(Paged<RuleView>),
}

/// A rule of the ACL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleView {
    /// The event that added the rule.
    pub id: Seq,
    /// The type of permission that it covers.
    pub permission_type: PermissionType,
    /// The resources that it covers.
    pub resource_prefix: String,
    /// The access that it covers, if only one.
    pub access: Option<Access>,
    /// Its verdict.
    pub acl_result: Verdict,
    /// The remembered answers that replace all or a part of it, for the beings that they apply to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overridden_by: Vec<Seq>,
}

impl From<Rule> for RuleView {
    fn from(Rule { id, scope, verdict }: Rule) -> Self {
        let Permission { permission_type, resource, access } = scope;
        Self {
            id,
            permission_type,
            resource_prefix: resource,
            access,
            acl_result: verdict,
            overridden_by: Vec::new(),
        }
    }
}

/// A being's permission callback.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallbackView {
    /// Whether the being has none of its own.
    pub default: bool,
    /// The JavaScript.
    pub code: String,
}
