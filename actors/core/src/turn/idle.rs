//! Waiting until an engine that was opened for one job has finished all the turns that the job started.

use std::collections::BTreeSet;

use silica_events::{BeingId, BeingStatus, Stream, WorkKind, log::Health};

use super::retry::Deferred;
use crate::{Core, Result, being::Being};

/// Returns once no turn can continue without the user or a later retry. It returns at once if the engine is resuming, because
/// such an engine never finishes, or if the log can't be written.
pub async fn at_rest(core: &Core) -> Result<()> {
    let mut progress = core.log.progress();
    loop {
        let writing = progress.borrow_and_update().health == Health::Writing;
        let head = core.log.head();
        if !writing || core.is_resuming() {
            return Ok(());
        }
        // Beings are checked one by one, so the check is repeated if an event was appended meanwhile.
        if !any_is_busy(core)? && core.log.head() == head {
            return Ok(());
        }
        let _ = progress.changed().await;
    }
}

fn any_is_busy(core: &Core) -> Result<bool> {
    let turns = core.log.open_work().into_iter().filter(|work| work.kind == WorkKind::Turn);
    let streams: BTreeSet<_> =
        turns.filter(|turn| !core.is_inherited(turn.id)).map(|turn| turn.stream).collect();
    for stream in streams {
        if let Stream::Being(being) = stream
            && is_busy(core, being)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_busy(core: &Core, id: BeingId) -> Result<bool> {
    let active = core.being_entry(id)?.status == BeingStatus::Active;
    let settings = core.settings()?;
    core.entity::<Being>(id).read(|being| {
        let deferred = Deferred::of(core, being, &settings.limits);
        let due = being.due_turns(&settings.limits, |_| false, |turn| deferred.allows(turn));
        let asking = being.turns_with_questions();
        active && due.iter().any(|turn| !asking.contains(turn))
    })
}
