//! Requests, decisions and the reasons for questions, in words.

use silica_events::{
    Answer, ApprovalReason, Decision, DecisionInputs, GuardDenial, Permission, PermissionType, Step, Verdict,
};

use crate::{Core, Result};

/// Formats a request, as in `filesystem write /data/a.txt`.
pub fn describe(permission: &Permission) -> String {
    let Permission { permission_type, resource, access } = permission;
    match access.filter(|_| *permission_type != PermissionType::Network) {
        Some(access) => format!("{permission_type} {access} {resource}"),
        None => format!("{permission_type} {resource}"),
    }
}

/// Explains a decision to the model and the user.
pub fn explain(inputs: &DecisionInputs, decision: Decision) -> String {
    let what = describe(&inputs.request);
    let rule = inputs.rules.iter().chain(&inputs.remembered).find(|rule| Some(rule.id) == decision.rule);
    let rule = rule.map(|rule| format!("{} for {}", rule.id, describe(&rule.scope))).unwrap_or_default();
    let is = match decision.verdict {
        Verdict::Allow => "is allowed",
        Verdict::Ask => "needs the user's approval",
        Verdict::Deny => "is denied",
    };
    match (decision.step, &inputs.bar, inputs.answer) {
        (Step::Guard, Some(GuardDenial::Unavailable(why)), _) => {
            format!("{} is not available: {why}", inputs.request.resource)
        }
        (Step::Guard, Some(GuardDenial::EngineOwn), _) => {
            format!("{what} {is}: it belongs to the engine itself")
        }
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
                "{what} {is}: no rule allows it. The curator or the user can allow it to one being or project with the permission tool's `grant`, or to all with {needed}"
            )
        }
        (Step::Guard | Step::Acl, ..) => format!("{what} {is} by the ACL's rule {rule}"),
        (Step::User, _, Some((_, Answer::TimedOut))) => {
            format!("{what} {is}: the user did not answer in time")
        }
        (Step::User, _, Some(_)) => format!("{what} {is} by the user"),
        (Step::User | Step::Exposure, ..) => format!("{what} {is}"),
    }
}

/// Says why the user is asked even if a rule or an answer allows the request, where the call doesn't say so itself.
pub fn explain_demand(core: &Core, inputs: &DecisionInputs) -> Result<Option<String>> {
    if let Some(ApprovalReason::Exposed(exposure)) = &inputs.demand {
        return super::exposure::explain(core, inputs, exposure).map(Some);
    }
    Ok(Some(match inputs.demand.as_ref().filter(|_| super::decide::requires_approval(inputs)) {
        Some(ApprovalReason::Obeyed(path)) => format!("Other programs run or obey {path} without asking."),
        Some(ApprovalReason::Sensitive(path)) => format!("{path} usually holds keys or passwords."),
        Some(ApprovalReason::Irreversible) => "Undo couldn't take this back.".to_owned(),
        Some(ApprovalReason::AskRule(rule)) => {
            format!("Rule {rule} says to ask, and is narrower than what allows this.")
        }
        _ => return Ok(None),
    }))
}
