//! The gate: it gathers what a decision depends on, records the decision, and asks the user.

pub mod address;
mod decide;
mod policy;
pub mod question;
pub mod resource;

use std::{net::IpAddr, path::Path};

use silica_events::{
    Access, Answer, Bar, Decision, Demand, Draft, Inputs, Permission, PermissionDecided, PermissionType,
    Requester, Step, Verdict,
};

pub use decide::decide;
pub use policy::Policy;

use crate::{Core, Error, Result, directory::Entry, tool::Call};

/// A request, with what the gate must know besides.
#[derive(Debug, Clone, PartialEq)]
pub struct Petition {
    /// What is wanted.
    pub request: Permission,
    /// What the user must see to judge it, beyond the call's arguments. An answer binds to it.
    pub detail: Option<String>,
    /// Why the user must be asked in any case.
    pub demand: Option<Demand>,
}

impl From<Permission> for Petition {
    fn from(request: Permission) -> Self {
        Self { request, detail: None, demand: None }
    }
}

/// The inputs to a decision on a being's request, as things stand. `dir` is the folder that the
/// user opened it in.
pub async fn gather(
    core: &Core,
    being: &Entry,
    requester: Requester,
    dir: Option<&str>,
    request: Permission,
) -> Result<Inputs> {
    let now = core.clock().now();
    let (rules, remembered) =
        core.entity::<Policy>(()).read(|policy| policy.covering(being.id, &request, now))?;
    let path = (request.permission_type == PermissionType::Filesystem).then(|| Path::new(&request.resource));
    let is_engine_own =
        path.is_some_and(|path| core.home.is_engine_own(path, request.access.unwrap_or(Access::Write)));
    let mut callback = Verdict::Ask;
    if let Some(path) = path
        && usual_folders(core, being, dir)?.iter().any(|folder| path.starts_with(folder))
    {
        callback = Verdict::Allow;
    }
    if requester != Requester::User {
        for extension in &core.extensions {
            callback = extension.callback(core, being.id, &request, callback).await.unwrap_or(callback);
        }
    }
    let bar = is_engine_own.then_some(Bar::EngineOwn);
    Ok(Inputs {
        request,
        address: None,
        requester,
        bar,
        rules,
        remembered,
        callback,
        demand: None,
        answer: None,
    })
}

/// The folders that the default callback allows.
pub fn usual_folders(core: &Core, being: &Entry, dir: Option<&str>) -> Result<Vec<std::path::PathBuf>> {
    let mut folders = vec![core.home.workspace(&being.name)];
    folders.extend(dir.map(Into::into));
    for extension in &core.extensions {
        folders.extend(extension.folders(core, being.id)?);
    }
    Ok(folders)
}

/// Lets a call pass, asking the user if need be, or fails with why not.
pub(crate) async fn pass(call: &Call, petition: Petition) -> Result<()> {
    pass_to(call, petition, None).await
}

/// The same as [`Call::permit`], for a URL whose host stands for `address`.
pub async fn pass_to(call: &Call, mut petition: Petition, address: Option<IpAddr>) -> Result<()> {
    call.require_recorded()?;
    let core = call.core();
    // The decision is made on what is recorded, so that an audit makes the same one.
    core.secrets.mask_string(&mut petition.request.resource);
    petition.detail.iter_mut().for_each(|detail| core.secrets.mask_string(detail));
    let mut asked = question::asked_before(call, &petition)?;
    loop {
        let answer = match asked {
            Some(question) => Some((question, question::wait(call, question).await?)),
            None => None,
        };
        // Gathered after the wait: a rule that was added meanwhile counts.
        let inputs =
            Inputs { demand: petition.demand, answer, ..call.inputs(petition.request.clone()).await? };
        let inputs = address::add(core, call.being().id, inputs, address)?;
        let decision = decide(&inputs);
        let decided = Draft::new(
            call.stream(),
            PermissionDecided { call: call.id(), decision, inputs: inputs.clone() },
        );
        let decided = decided.caused_by(answer.map_or(call.id(), |(question, _)| question));
        if decision.verdict == Verdict::Ask {
            asked = Some(question::ask(call, &petition, decided).await?);
            continue;
        }
        core.append_patiently(|batch| batch.add(decided.clone())).await?;
        tracing::debug!(resource = inputs.request.resource, ?decision, "decided");
        return match decision.verdict {
            Verdict::Allow => Ok(()),
            _ => Err(Error::denied(explain(&inputs, decision) + &question::reason_given(call, asked)?)),
        };
    }
}

/// Records that the guard refuses a tool or action, and returns the error for it.
pub(crate) async fn refuse_unavailable(call: &Call, name: String, why: String) -> Result<Error> {
    let request = Permission { permission_type: PermissionType::Function, resource: name, access: None };
    let inputs = Inputs { bar: Some(Bar::Unavailable(why)), ..call.inputs(request).await? };
    let decision = decide(&inputs);
    let refusal = Error::denied(explain(&inputs, decision));
    let decided = Draft::new(call.stream(), PermissionDecided { call: call.id(), decision, inputs })
        .caused_by(call.id());
    call.core().append_patiently(|batch| batch.add(decided.clone())).await?;
    Ok(refusal)
}

/// A permission in words, such as `filesystem write /data/a.txt`.
pub fn describe(permission: &Permission) -> String {
    let Permission { permission_type, resource, access } = permission;
    match access {
        Some(access) => format!("{permission_type} {access} {resource}"),
        None => format!("{permission_type} {resource}"),
    }
}

/// A decision in words, for the model and the user.
pub fn explain(inputs: &Inputs, decision: Decision) -> String {
    let what = describe(&inputs.request);
    let rule = inputs.rules.iter().chain(&inputs.remembered).find(|rule| Some(rule.id) == decision.rule);
    let rule = rule.map(|rule| format!("{} for {}", rule.id, describe(&rule.scope))).unwrap_or_default();
    let is = match decision.verdict {
        Verdict::Allow => "is allowed",
        Verdict::Ask => "needs the user's approval",
        Verdict::Deny => "is denied",
    };
    match (decision.step, &inputs.bar, inputs.answer) {
        (Step::Guard, Some(Bar::Unavailable(why)), _) => {
            format!("{} is not available: {why}", inputs.request.resource)
        }
        (Step::Guard, Some(Bar::EngineOwn), _) => format!("{what} {is}: it belongs to the engine itself"),
        (Step::Guard, None, _) if decision.rule.is_none() => format!(
            "{what} {is}: its host leads to {}, a private address, which only a rule or a remembered answer \
             that names this host or that address opens",
            inputs.address.map(|address| address.to_string()).unwrap_or_default()
        ),
        (Step::OwnAct, ..) => format!("{what} {is}: it is the user's own act"),
        (Step::Remembered, ..) => format!("{what} {is} by the user's remembered answer {rule}"),
        (Step::Callback, ..) => format!("{what} {is} by the being's callback"),
        (Step::Acl, ..) if decision.rule.is_none() => {
            let Permission { permission_type, resource, .. } = &inputs.request;
            let mut needed = serde_json::json!({
                "action": "manage_acl", "acl_action": "add_rule", "permission_type": permission_type,
                "resource_prefix": resource, "acl_result": "allow",
            });
            inputs.request.access.iter().for_each(|access| needed["access"] = access.to_string().into());
            format!(
                "{what} {is}: no rule allows it. The curator or the user can add one with the permission tool: {needed}"
            )
        }
        (Step::Guard | Step::Acl, ..) => format!("{what} {is} by the ACL's rule {rule}"),
        (Step::User, _, Some((_, Answer::TimedOut))) => {
            format!("{what} {is}: the user did not answer in time")
        }
        (Step::User, _, Some(_)) => format!("{what} {is} by the user"),
        (Step::User, _, None) => format!("{what} {is}"),
    }
}
