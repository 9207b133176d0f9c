//! Leaves out thinking that is bound to a prompt which has since changed.
//!
//! Claude signs each thinking block together with the system prompt, the tools and the messages before
//! it, and refuses the block once any of those differs. The request that led to the newest block shows
//! what that block is bound to, and which older blocks were valid then.

use silica_events::{Dialect, Hash, Log, ModelRequested, ModelResponded, Parameters, Part, Seq};

use super::{Records, join};
use crate::{Result, being::Lists};

/// Removes the thinking blocks that the provider would refuse. `last` is the thread's last request, whose
/// lists needn't be read from the log.
pub(super) fn drop_stale_thinking(
    lists: &mut Lists,
    parameters: &Parameters,
    last: Option<&(Seq, Lists)>,
    log: &Log,
    records: &mut Records,
) -> Result<()> {
    let Some((newest, request)) = newest_signed(&lists.messages, records)? else { return Ok(()) };
    let bound = match last {
        Some((last, lists)) if *last == request => lists.clone(),
        _ => Lists::of(log, request)?,
    };
    let request = records.get(request)?;
    let Some(ModelRequested { parameters: then, hash, .. }) = request.get() else { return Ok(()) };
    let mut is_same = (then.dialect, &then.model) == (parameters.dialect, &parameters.model)
        && (&bound.system, &bound.tools) == (&lists.system, &lists.tools)
        // Erasing an event changes a prompt whose lists stay the same.
        && (!records.any_erased() || Hash::of(&silica_models::encode(then, &join(&bound, records)?)) == *hash);
    for (position, part) in lists.messages.iter_mut().enumerate().take(newest + 1) {
        let (was, without) =
            (bound.messages.get(position).copied(), Part::AssistantWithoutReasoning(part.event()));
        is_same &=
            if position == newest { was.is_none() } else { was == Some(*part) || was == Some(without) };
        if matches!(part, Part::Assistant(_)) && (!is_same || was == Some(without)) {
            *part = without;
        }
    }
    Ok(())
}

/// The position of the newest response with signed thinking, and the request that it answered.
fn newest_signed(parts: &[Part], records: &mut Records) -> Result<Option<(usize, Seq)>> {
    for (position, part) in
        parts.iter().enumerate().rev().filter(|(_, part)| matches!(part, Part::Assistant(_)))
    {
        let record = records.get(part.event())?;
        let reasoning = record.get::<ModelResponded>().and_then(|response| response.reasoning.as_ref());
        if reasoning.is_some_and(|it| it.dialect.provider() == Dialect::Anthropic && it.verbatim.is_some()) {
            return Ok(record.envelope.cause.map(|request| (position, request)));
        }
    }
    Ok(None)
}
