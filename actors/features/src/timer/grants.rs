//! Revoking the grants that were given for timers, once no timer needs them.

use std::sync::Arc;

use silica_core::{
    Core, Result,
    blocking::blocking,
    gate::{Policy, resource},
};
use silica_events::{ApprovalRequested, BeingId, Grantee, NeededBy, Permission, Seq, Stream};
use tokio::sync::Notify;

use super::{Timer, Timers};

/// Looks at the grants whenever a timer has ended or changed, until the engine stops.
pub(super) async fn follow(core: Core, changed: Arc<Notify>) {
    while core.writable().await.is_ok() {
        changed.notified().await;
        if let Err(error) = revoke_unneeded(&core).await {
            tracing::warn!(%error, "the grants of timers that have ended were not revoked yet");
        }
    }
}

pub(super) async fn revoke_unneeded(core: &Core) -> Result<()> {
    if core.log.stream_head(Stream::Policy)? == Seq::START {
        return Ok(());
    }
    let core = core.clone();
    blocking(move || {
        let (policy, now) = (core.entity::<Policy>(()), core.clock().now());
        let grants: Vec<_> = policy.read(|policy| {
            let all = policy.remembered(now).filter(|(_, it)| it.terms.needed_by == Some(NeededBy::Timer));
            all.map(|(id, grant)| (id, grant.to, grant.scope.clone())).collect()
        })?;
        for (id, to, scope) in grants {
            let Grantee::Being(being) = to else { continue };
            if !is_being_set(&core, id)? && !is_needed(&core, being, &scope)? {
                policy.decide_now(|policy, batch| {
                    batch.set_cause(id);
                    let holds = policy.remembered(now).any(|(held, _)| held == id);
                    if holds { policy.revoke(batch, id) } else { Ok(()) }
                })?;
            }
        }
        Ok(())
    })
    .await
}

/// Whether the call that asked for a grant is still open, so that its timer may be yet to come.
fn is_being_set(core: &Core, grant: Seq) -> Result<bool> {
    let cause = core.log.envelope(grant)?.cause.filter(|&cause| cause > Seq::START);
    let question = cause.map(|cause| core.log.record(cause)).transpose()?;
    let call = question.and_then(|question| Some(question.get::<ApprovalRequested>()?.call));
    Ok(call.is_some_and(|call| core.log.work(call).is_some()))
}

fn is_needed(core: &Core, being: BeingId, scope: &Permission) -> Result<bool> {
    let timers: Vec<_> = core.entity::<Timers>(()).read(|timers| timers.of(being).collect())?;
    let mut needs =
        timers.into_iter().flat_map(|id| Timer::load(core, id)).flat_map(|(_, it)| it.extended.needs);
    Ok(needs.any(|need| resource::covers(scope, &need).is_some()))
}
