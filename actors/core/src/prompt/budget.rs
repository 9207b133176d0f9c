//! How many bytes of text a request may hold, and the shares that results and tools get of them.

use silica_events::{ModelRequested, Overflow, Parameters, Part, SchemaStored};

use super::{BYTES_PER_TOKEN, READ_RESULT, join::text_of, shown};
use crate::{
    Result,
    being::{Being, Lists},
    tool::{Call, Offer},
};

/// A result is never cut shorter than this.
pub(super) const LEAST_SHOWN_BYTES: usize = 200;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Budget {
    /// The context window, minus the space that is reserved for the reply.
    pub window: usize,
    /// The target size of the prompt: the window, or less after a prompt has overflowed.
    pub target: usize,
    /// The target size minus the soul and the instructions.
    pub after_system: usize,
}

impl Budget {
    pub fn new(parameters: &Parameters, overflow: Option<Overflow>, system_bytes: usize) -> Self {
        let window = (parameters.context_tokens - parameters.max_output_tokens) as usize * BYTES_PER_TOKEN;
        let target = overflow.map_or(window, |overflow| window.min(overflow.prompt_bytes as usize * 2 / 3));
        Self { window, target, after_system: target.saturating_sub(system_bytes) }
    }

    /// The most that is shown of each of a round's results.
    pub fn for_result(self, results: usize, limit: usize) -> usize {
        (self.after_system / 3 / results.max(1)).max(LEAST_SHOWN_BYTES).min(limit)
    }

    /// The most that the pictures of one message or round may take.
    pub fn for_pictures(self) -> usize {
        self.after_system * 2 / 3
    }

    /// The most that all the tools shown may take.
    pub fn for_tools(self) -> usize {
        self.after_system / 2
    }
}

/// The space for results and tools in the next request of a call's turn.
#[derive(Debug, Clone)]
pub struct Allowance {
    /// The longest result of this call that is shown whole, in bytes of JSON.
    pub result_bytes: usize,
    /// The tools that the model has been shown.
    shown: Vec<String>,
    /// The bytes that further tools may take.
    tool_bytes: usize,
}

impl Allowance {
    /// Computes the allowance of a call. Outside a turn, only `limits.shown_result_bytes` applies, and no
    /// tool can be shown.
    pub fn of(call: &Call) -> Result<Self> {
        let core = call.core();
        let limit = core.settings()?.limits.shown_result_bytes.size();
        let outside = Self { result_bytes: limit, shown: Vec::new(), tool_bytes: 0 };
        let found = core.entity::<Being>(call.being().id).read(|being| {
            let turn = being.turns.get(&call.turn()?)?;
            let calls = turn.thread.steps.last()?.parts.iter().filter(|part| matches!(part, Part::Call(_)));
            Some((turn.last_request?, turn.progress.clone(), calls.count()))
        })?;
        let Some((request, progress, calls)) = found else { return Ok(outside) };
        let lists = Lists::recent(core, request)?;
        let request = core.log.record(request)?;
        let Some(request) = request.get::<ModelRequested>() else { return Ok(outside) };
        let system = lists.system.iter().map(|&text| Ok(text_of(&*core.log.record(text)?).len()));
        let budget = Budget::new(&request.parameters, progress.overflow, system.sum::<Result<_>>()?);

        let (mut shown, mut used) = (Vec::new(), 0);
        for &schema in &lists.tools {
            if let Some(SchemaStored { schema }) = core.log.record(schema)?.get() {
                shown.push(schema.name.clone());
                used += shown::schema_bytes(schema);
            }
        }
        // Space is reserved for these tools first, even if they are not shown yet.
        let is_due = |name: &String| name == READ_RESULT || progress.wanted.contains(name);
        let offers = core.tools().offers(call.being(), call.surroundings())?;
        let due = offers
            .iter()
            .filter(|offer| is_due(&offer.tool.spec.name) && !shown.contains(&offer.tool.spec.name));
        used += due.map(shown::bytes).sum::<usize>();
        Ok(Self {
            result_bytes: budget.for_result(calls, limit),
            shown,
            tool_bytes: budget.for_tools().saturating_sub(used),
        })
    }

    /// Reserves space for a tool, and returns whether it fits. The model is sure to be shown a tool that
    /// fits.
    pub fn admit(&mut self, offer: &Offer) -> bool {
        let needed = if self.shown.contains(&offer.tool.spec.name) { 0 } else { shown::bytes(offer) };
        self.tool_bytes.checked_sub(needed).map(|left| self.tool_bytes = left).is_some()
    }
}
