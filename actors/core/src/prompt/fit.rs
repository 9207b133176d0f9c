//! Fitting a turn into the model's window: what is shown whole, cut, summarised or left out.
//!
//! Sizes are bytes of text, since no tokenizer is at hand. The estimate errs on the safe side, and an
//! overflow from the provider corrects it for the rest of the turn.

use std::sync::Arc;

use silica_events::{
    BeingId, Cost, Envelope, MessageReceived, Parameters, Part, PromptAdjusted, Record, SchemaStored, Seq,
    TurnContext, TurnPurpose, TurnStarted,
};
use silica_models::Occasion;

use super::{
    Records,
    adjust::{self, Adjustments},
    binding,
    budget::Budget,
    join::text_of,
    library, shown,
    size::{SizedThread, Sizer},
};
use crate::{
    Core, Error, Result,
    being::{Being, Lists, Thread, Turn, conversation},
    directory::Entry,
    tool::{Offer, Provenance},
};

/// The assumed bytes per token. English prose has about four; JSON, code and most other languages have fewer.
pub const BYTES_PER_TOKEN: usize = 3;

/// The state that a turn's next request is built from.
pub(crate) struct TurnInputs {
    pub turn: Turn,
    pub last_request: Option<(Seq, Lists)>,
    /// For a summary, what the turn that needs it has spent, and the profile that it fell back to.
    pub parent_spent: Cost,
    pub parent_fallback: Option<String>,
    soul: Option<Seq>,
    /// The earlier turns; for a summary, what is to be summarised.
    past: Thread,
    shown: Vec<Seq>,
    /// The changes that made providers accept the earlier prompts, and the one that is being tried.
    adjusted: Vec<PromptAdjusted>,
}

impl TurnInputs {
    /// Returns `None` once the turn has finished.
    pub fn of(core: &Core, being: BeingId, id: Seq) -> Result<Option<Self>> {
        let Some(mut view) = core.entity::<Being>(being).read(|being| Self::own(being, id))? else {
            return Ok(None);
        };
        let turn = &view.turn;
        let (mut last_request, mut summary) = (turn.last_request, turn.thread.summary);
        if let Some(place) = turn.place {
            conversation::read(core, being, place.conversation, |conversation| {
                view.adjusted.splice(..0, conversation.adjusted.iter().cloned());
                match turn.subject {
                    TurnPurpose::Summary { turn: Some(_), .. } => {}
                    TurnPurpose::Summary { through, .. } => view.past = conversation.thread.up_to(through),
                    _ => {
                        view.past = conversation.thread.clone();
                        (last_request, summary) =
                            (last_request.or(conversation.last_request), view.past.summary);
                    }
                }
            })?;
        }
        if let Some(request) = last_request {
            let lists = Lists::clone(&*Lists::recent(core, request)?);
            // The choice of tools starts afresh after a summary.
            view.shown = if summary < Some(request) { lists.tools.clone() } else { Vec::new() };
            view.last_request = Some((request, lists));
        }
        Ok(Some(view))
    }

    /// The inputs that don't come from the turn's conversation.
    fn own(being: &Being, id: Seq) -> Option<Self> {
        let turn = being.turns.get(&id)?;
        let past = match turn.subject {
            TurnPurpose::Summary { turn: Some(summarised), through } => {
                being.turns.get(&summarised).map(|turn| turn.thread.up_to(through))
            }
            _ => None,
        };
        let parent = turn.parent.and_then(|parent| being.turns.get(&parent));
        let of_work = being.adjusted.iter().filter(|_| turn.place.is_none());
        let accepted = of_work.chain(parent.into_iter().chain([turn]).flat_map(|turn| &turn.adjusted));
        Some(Self {
            turn: turn.clone(),
            last_request: None,
            parent_spent: parent.map(|parent| parent.progress.spent).unwrap_or_default(),
            parent_fallback: parent.and_then(|parent| parent.progress.fallbacks.last().cloned()),
            soul: being.soul.filter(|_| !turn.is_summary()),
            past: past.unwrap_or_default(),
            shown: Vec::new(),
            adjusted: accepted.chain(&turn.progress.adjusted).cloned().collect(),
        })
    }
}

/// A request that is ready to be sent.
pub(crate) struct Draft {
    pub parameters: Parameters,
    pub lists: Lists,
    pub prompt: silica_models::Prompt,
    /// The estimated size of the request.
    pub bytes: usize,
    /// Whether the request holds anything that another attempt could leave out.
    pub can_shrink: bool,
    pub reading: super::Reading,
    pub occasion: Option<Occasion>,
}

/// The model that a request is fitted to.
pub(crate) struct Target<'a> {
    pub profile: &'a str,
    pub parameters: Parameters,
    pub sees_images: bool,
    pub short_functions: bool,
}

/// A kind of event that tells a turn what it is for, in place of its message. A feature registers one for
/// each such kind. The event is never left out of the prompt, and its text guides the choice of tools.
pub struct BriefingKind {
    /// Whether an event in a turn's `recalled` list is such a briefing.
    pub matches: fn(&Envelope) -> bool,
    /// The tool that the work is done with, which the model is always shown.
    pub tool: &'static str,
}

#[allow(clippy::large_enum_variant, reason = "it is only returned, and nearly always `Ready`")]
pub(crate) enum Fitted {
    Ready(Draft),
    /// Not even the soul and the message fit.
    TooLarge(Error),
    /// The prompt doesn't fit until these steps of the conversation, or of this turn, are summarised.
    Summarise {
        turn: Option<Seq>,
        through: Seq,
    },
}

pub(crate) async fn fit(
    core: &Core,
    being: &Entry,
    message: &MessageReceived,
    view: &TurnInputs,
    Target { profile, mut parameters, sees_images, short_functions }: Target<'_>,
    records: &mut Records,
) -> Result<Fitted> {
    records.next_prompt();
    let (turn, limits) = (&view.turn, &core.settings()?.limits);
    let overflow = turn.progress.overflow;
    let adjustments = Adjustments::new(&view.adjusted, profile, &parameters.model);
    parameters.dialect = adjustments.dialect(parameters.dialect);
    let earlier = adjustments.past(view.past.clone(), turn.is_summary());
    let opening = turn.opening.as_ref().ok_or_else(|| Error::failed("the turn has not started"))?;
    let started = records.get(opening.id)?;
    let started = started.get::<TurnStarted>();
    let instructions = started.into_iter().flat_map(|started| started.instructions.iter().copied());
    let system: Vec<Seq> = view.soul.into_iter().chain(instructions).collect();
    let briefing = briefing(core, started, records)?;
    let system_bytes =
        system.iter().map(|&text| Ok(text_of(&*records.get(text)?).len())).sum::<Result<usize>>()?;
    let budget = Budget::new(&parameters, overflow, system_bytes);
    let result_bytes = limits.shown_result_bytes.size();
    let mut sizer = Sizer { records, result_bytes, budget, images: sees_images };

    let briefed = briefing.as_ref().map(|(record, _)| record.seq());
    let recalled = started.map_or(&[][..], |started| &started.recalled);
    let is_needed = |part: &Part| Some(part.event()) == briefed || !recalled.contains(&part.event());
    let minimal_opening = sizer.parts(opening.parts.iter().copied().filter(is_needed))?;
    let least_bytes = system_bytes + minimal_opening.bytes;
    if least_bytes > budget.window {
        return Ok(Fitted::TooLarge(too_large(system_bytes, minimal_opening.bytes, &parameters)));
    }
    // Recalled memories are optional, so they are dropped if they don't fit.
    let opening = Some(sizer.step(opening)?)
        .filter(|opening| opening.bytes <= budget.after_system)
        .unwrap_or(minimal_opening);
    let mut own = sizer.thread(&turn.thread)?;
    let mut past = if turn.is_summary() { SizedThread::default() } else { sizer.thread(&earlier)? };

    let surroundings = TurnContext { project: turn.project, ..message.surroundings.clone() };
    let message_text = briefing.as_ref().map_or(message.text.as_str(), |(record, _)| text_of(record));
    let criteria = shown::Criteria {
        toolbox: core.tools(),
        budget,
        needed: briefing.as_ref().map(|(_, tool)| *tool),
        // A summary needs no tool, and a small model that is shown one will call it.
        message: (!turn.is_summary()).then_some(message_text),
        before: &names_of(&view.shown, sizer.records)?,
        short_functions,
        asked_for: &turn.progress.wanted,
        has_cut: opening.has_cut() || own.has_cut() || past.has_cut(),
    };
    let mut offers = adjustments.tools(core.tools().offers(being, &surroundings)?, sizer.records)?;
    offers.retain(|offer| !offer.tool.is_kept_from(core, turn.place.and_then(|it| it.person), &surroundings));
    let built_in =
        offers.iter().filter(|offer| short_functions && offer.tool.provenance == Provenance::BuiltIn);
    let built_in: Vec<String> = built_in.map(|offer| offer.tool.spec.name.clone()).collect();
    let mut tools = shown::choose(offers, &criteria);
    let fixed =
        |tools: &[Offer]| system_bytes + opening.bytes + tools.iter().map(shown::bytes).sum::<usize>();
    while fixed(&tools) > budget.target && tools.pop().is_some() {}
    let free = budget.target.saturating_sub(fixed(&tools));

    let history = limits.history_tokens.size() * BYTES_PER_TOKEN;
    if !turn.is_summary() && !turn.progress.summary_failed {
        // A summary leaves half of the space free, so that the next one is not needed soon.
        let for_past = history.min(free.saturating_sub(own.bytes()));
        if let Some(through) = past.to_summarise(for_past, budget.target) {
            return Ok(Fitted::Summarise { turn: None, through });
        }
        if let Some(through) = own.to_summarise(free.saturating_sub(past.bytes()), budget.target) {
            return Ok(Fitted::Summarise { turn: Some(turn.id), through });
        }
    }
    // A model that is shown nothing of what it has just done would do it again.
    own.trim_all_but_newest(free);
    while fixed(&tools) + own.bytes() > budget.target && tools.pop().is_some() {}
    let free = budget.target.saturating_sub(fixed(&tools) + own.bytes());
    if turn.is_summary() {
        past.summary = sizer.transcript(&earlier, free)?;
    } else {
        past.trim(history.min(free));
        past.start_with_user();
    }

    let bytes = fixed(&tools) + past.bytes() + own.bytes();
    let can_shrink = bytes > least_bytes && bytes <= budget.target;
    let mut messages = adjustments.parts(past.into_parts().chain(opening.parts).chain(own.into_parts()));
    adjust::limit_pictures(&mut messages, &parameters, records)?;
    let mut lists = Lists { system, tools: library::schemas(core, &tools).await?, messages };
    if silica_models::binds_reasoning(&parameters) {
        binding::drop_stale_thinking(
            &mut lists,
            &parameters,
            view.last_request.as_ref(),
            &core.log,
            records,
        )?;
    }
    let prompt = super::join(&lists, records)?;
    let mut occasion = None;
    if short_functions && !turn.is_summary() {
        let message = text_of(&*records.get(briefed.unwrap_or(turn.id))?).to_owned();
        occasion = Some(Occasion { message, scenario: surroundings.scenario, tools: built_in });
    }
    Ok(Fitted::Ready(Draft {
        prompt,
        parameters,
        lists,
        bytes,
        can_shrink,
        reading: records.reading(),
        occasion,
    }))
}

/// The turn's briefing, if it has one, and the tool that the briefing calls for.
fn briefing(
    core: &Core,
    started: Option<&TurnStarted>,
    records: &mut Records,
) -> Result<Option<(Arc<Record>, &'static str)>> {
    for &event in started.into_iter().flat_map(|started| &started.recalled) {
        let record = records.get(event)?;
        let kinds = core.registry().all::<BriefingKind>();
        if let Some(kind) = kinds.iter().find(|kind| (kind.matches)(&record.envelope)) {
            return Ok(Some((record, kind.tool)));
        }
    }
    Ok(None)
}

fn names_of(schemas: &[Seq], records: &mut Records) -> Result<Vec<String>> {
    let name = |&schema: &Seq| {
        Ok(records.get(schema)?.get::<SchemaStored>().map(|stored| stored.schema.name.clone()))
    };
    schemas.iter().map(name).filter_map(Result::transpose).collect()
}

fn too_large(system_bytes: usize, message_bytes: usize, parameters: &Parameters) -> Error {
    let (system, message) = (system_bytes / BYTES_PER_TOKEN, message_bytes / BYTES_PER_TOKEN);
    let Parameters { model, context_tokens, max_output_tokens, .. } = parameters;
    Error::limit(format!(
        "the soul and instructions (about {system} tokens) and the message (about {message}) don't fit {model}'s window of \
         {context_tokens}, of which {max_output_tokens} are kept for the reply; shorten them or use a model with a larger window"
    ))
}
