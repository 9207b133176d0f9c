//! Asking the user now for a permission that later work will need, when they may not be there.

use silica_events::{
    ApprovalReason, ErrorCode, GrantAdded, Grantee, NeededBy, Permission, Requester, Seq, Terms, Timestamp,
    Verdict,
};

use super::{Call, permit};
use crate::{
    Core, Result,
    directory::Entry,
    gate::{self, PermissionRequest, Policy, scope},
};

/// Whether a being may do something unasked (`Allow`), is forbidden to (`Deny`), or would need a grant (`Ask`).
/// A yes that has expired by the time `at` doesn't count.
pub async fn verdict_for(
    core: &Core,
    being: &Entry,
    permission: &Permission,
    at: Timestamp,
) -> Result<Verdict> {
    let requester = if being.curator { Requester::Curator } else { Requester::Being };
    let mut inputs = gate::gather(core, being, requester, None, permission.clone()).await?;
    let lapsing: Vec<Seq> = core.entity::<Policy>(()).read(|policy| {
        let answers = policy.remembered(core.clock().now());
        answers
            .filter(|(_, it)| it.allow && it.expires.is_some_and(|end| end <= at))
            .map(|(id, _)| id)
            .collect()
    })?;
    inputs.remembered.retain(|answer| !lapsing.contains(&answer.id));
    let decision = gate::decide(&inputs);
    let is_uncovered = decision.rule.is_none() && inputs.bar.is_none() && inputs.callback != Verdict::Deny;
    Ok(if decision.verdict == Verdict::Deny && is_uncovered { Verdict::Ask } else { decision.verdict })
}

/// Asks the user to grant `being` a permission that it would lack `at` a time, for `purpose`,
/// and remembers a yes. The caller revokes the grant once `needed_by` no longer holds.
/// Nothing is asked in the user's own call, or if the caller could not ask for this permission itself.
pub async fn ask_in_advance(
    call: &Call,
    being: &Entry,
    permission: &Permission,
    (purpose, at, needed_by): (&str, Timestamp, NeededBy),
) -> Result<()> {
    let core = call.core();
    if call.by_user() || verdict_for(core, being, permission, at).await? != Verdict::Ask {
        return Ok(());
    }
    let demand = match call.foresee(permission.clone()).await? {
        Verdict::Deny => return Ok(()),
        Verdict::Ask => None,
        Verdict::Allow => Some(ApprovalReason::EveryCall),
    };
    let terms = Terms { needed_by: Some(needed_by), ..Terms::default() };
    let detail = format!(
        "This is for {purpose}. If you allow it, {} is granted {}.",
        being.name,
        scope::words(permission, &terms)
    );
    let detail = Some(core.secrets.mask(&detail).into_owned());
    let needed = PermissionRequest { detail, demand, ..permission.clone().into() };
    match call.permit(needed.clone()).await {
        Err(error) if error.code == ErrorCode::Denied => return Ok(()),
        permitted => permitted?,
    }
    let Some(question) = permit::asked_before(call, &needed)? else { return Ok(()) };
    let Some(by) = permit::answered(call, question)?.and_then(|answered| answered.by) else {
        return Ok(());
    };
    // The user may have said for how long, or for what else, their answer holds.
    if gate::covering(core, being.id, permission, None)?.remembered.iter().any(|answer| answer.id > question)
    {
        return Ok(());
    }
    let (to, scope) = (Grantee::Being(being.id), permission.clone());
    let grant = GrantAdded { to, scope, allow: true, terms, expires: None, by };
    let policy = core.entity::<Policy>(());
    let remembered = policy.decide_patiently(move |policy, batch| {
        batch.set_cause(question);
        policy.remember(batch, grant).map(drop)
    });
    remembered.await
}
