//! Finds the part of a prompt that a provider refuses, so that it can't block a conversation for good.
//!
//! The part that the error names is left out first. If it names none, the request is repeated once, since the
//! refusal may be a mistake. After that, each attempt leaves out one guess, from the smallest to the largest.
//! Refused requests cost nothing, and a change is kept only if the provider then accepts the request.

use silica_events::{
    Adjustment, AfterFailure, BeingId, Dialect, ModelFailed, ModelFault, ModelRequested, ModelResponded,
    Part, PromptAdjusted, SchemaStored, Seq,
};
use silica_models::Refused;

use crate::{
    Core, Result,
    being::{Being, Lists},
    text,
    tool::Provenance,
};

/// At most this many parts are left out because errors name them. Beyond that, single parts are not the
/// cause.
const MAX_NAMED: usize = 16;
/// The candidates of one kind are left out in this many groups, and then all together.
const GROUPS: usize = 4;

/// How a refused request is sent again.
pub(super) enum Retry {
    Unchanged,
    Adjusted(PromptAdjusted),
}

/// What to try after a turn's last request was refused, if anything is left.
pub(super) fn next_retry(core: &Core, being: BeingId, turn: Seq, refused: Refused) -> Result<Option<Retry>> {
    let found = core.entity::<Being>(being).read(|being| {
        // A summary is never adjusted, because it would replace messages that it had not seen.
        let turn = being.turns.get(&turn).filter(|turn| !turn.is_summary())?;
        let was_repeated = matches!(
            turn.progress.failure,
            Some(ModelFailed { fault: ModelFault::Rejected, next: AfterFailure::Retry(_), .. })
        );
        Some((turn.last_request?, turn.opening.as_ref()?.id, turn.progress.adjusted.clone(), was_repeated))
    })?;
    let Some((request, opening, tried, was_repeated)) = found else { return Ok(None) };
    let is_confirmed = was_repeated || tried.is_some();
    let lists = Lists::recent(core, request)?;
    let record = core.log.record(request)?;
    let Some(request) = record.get::<ModelRequested>() else { return Ok(None) };
    let refusal = RefusedRequest { core, being, request, lists: &lists, opening };
    let (mut changes, mut alternatives) = match tried {
        Some(tried) => (tried.changes, tried.alternatives),
        None => (Vec::new(), refusal.guesses()?),
    };
    match refusal.named(refused).filter(|named| !changes.contains(named) && changes.len() < MAX_NAMED) {
        Some(named) => {
            alternatives.retain(|guess| *guess != [named]);
            alternatives.iter_mut().chain([&mut changes]).for_each(|changes| changes.push(named));
        }
        None if alternatives.is_empty() => return Ok(None),
        None if !is_confirmed => return Ok(Some(Retry::Unchanged)),
        None => changes = alternatives.remove(0),
    }
    let (profile, model) = (request.profile.clone(), request.parameters.model.clone());
    let notice = format!(
        "{model} refused the request, so it is sent again {}. If that works, it stays so in this conversation.",
        describe(core, &changes)?
    );
    Ok(Some(Retry::Adjusted(PromptAdjusted { turn, profile, model, changes, notice, alternatives })))
}

struct RefusedRequest<'a> {
    core: &'a Core,
    being: BeingId,
    request: &'a ModelRequested,
    lists: &'a Lists,
    /// The first event of the turn's own messages.
    opening: Seq,
}

impl RefusedRequest<'_> {
    fn named(&self, refused: Refused) -> Option<Adjustment> {
        let parts = &self.lists.messages;
        match refused {
            Refused::Tool(position) => self.lists.tools.get(position).copied().map(Adjustment::WithoutTool),
            Refused::Reasoning if parts.iter().any(|part| matches!(part, Part::Assistant(_))) => {
                span(parts, Adjustment::WithoutReasoning)
            }
            Refused::MistralForm if self.request.parameters.dialect == Dialect::Compatible => {
                Some(Adjustment::MistralForm)
            }
            _ => None,
        }
    }

    fn guesses(&self) -> Result<Vec<Vec<Adjustment>>> {
        let parts = self.lists.messages.as_slice();
        let (accepted_parts, accepted_tools) = self.accepted()?;
        let new = parts.split_at(accepted_parts).1;
        let pictures = new.iter().filter_map(|part| match *part {
            Part::Picture(picture) => Some(Adjustment::WithoutPicture(picture)),
            _ => None,
        });
        let results = new.iter().filter_map(|part| match *part {
            Part::Result { finished, .. } => Some(Adjustment::WithoutResult(finished)),
            _ => None,
        });
        let (results, mut tools, mut has_reasoning) = (results.collect::<Vec<_>>(), Vec::new(), false);
        for &schema in self.lists.tools.iter().filter(|schema| !accepted_tools.contains(schema)) {
            let tool = self.core.tools().find_for(self.being, &tool_name(self.core, schema)?);
            if tool.is_some_and(|tool| tool.provenance != Provenance::BuiltIn) {
                tools.push(Adjustment::WithoutTool(schema));
            }
        }
        for part in parts.iter().filter(|part| matches!(part, Part::Assistant(_))) {
            let record = self.core.log.record(part.event())?;
            has_reasoning |= record.get::<ModelResponded>().is_some_and(|it| it.reasoning.is_some());
        }
        let has_calls = parts.iter().any(|part| matches!(part, Part::Call(_)));
        // The turn's own rounds always stay, since a model that forgot a call would make it again.
        let past = parts.split(|part| *part == Part::User(self.opening)).next().unwrap_or_default();
        let new_past = past.get(accepted_parts..).unwrap_or_default();
        let new_turns = new_past.chunk_by(|a, b| matches!(a, Part::User(_)) || !matches!(b, Part::User(_)));
        let new_turns = new_turns.filter_map(|turn| span(turn, Adjustment::WithoutHistory)).collect();

        let mut guesses = groups(pictures.collect());
        guesses
            .extend(span(parts, Adjustment::WithoutReasoning).filter(|_| has_reasoning).map(|it| vec![it]));
        guesses.extend(groups(results.clone()));
        guesses.extend(span(parts, Adjustment::CallsAsText).filter(|_| has_calls).map(|it| vec![it]));
        guesses.extend(groups(tools.clone()).into_iter().chain(groups(new_turns)));
        guesses.push([results, tools, span(past, Adjustment::WithoutHistory).into_iter().collect()].concat());
        let mut seen = vec![Vec::new()];
        guesses.retain(|guess| {
            !seen.contains(guess) && {
                seen.push(guess.clone());
                true
            }
        });
        Ok(guesses)
    }

    /// Returns the number of parts before this model's last response, and the tools that it was offered then.
    /// The provider has accepted those, so they are left out last.
    fn accepted(&self) -> Result<(usize, Vec<Seq>)> {
        let log = &self.core.log;
        for (position, part) in self.lists.messages.iter().enumerate().rev() {
            let record = log.record(part.event())?;
            let Some(request) = record.envelope.cause.filter(|_| record.is::<ModelResponded>()) else {
                continue;
            };
            let is_same = |it: &ModelRequested| {
                it.profile == self.request.profile && it.parameters.model == self.request.parameters.model
            };
            if log.record(request)?.get().is_some_and(is_same) {
                return Ok((position, Lists::of(log, request)?.tools));
            }
        }
        Ok(Default::default())
    }
}

/// The change for the range of positions that these parts cover.
fn span(parts: &[Part], change: fn(Seq, Seq) -> Adjustment) -> Option<Adjustment> {
    let events = || parts.iter().map(|part| part.event());
    Some(change(events().min()?, events().max()?))
}

/// Splits the candidates into a few groups, newest first, followed by one group with all of them.
fn groups(candidates: Vec<Adjustment>) -> Vec<Vec<Adjustment>> {
    let groups = candidates.rchunks(candidates.len().div_ceil(GROUPS).max(1));
    groups.chain([candidates.as_slice()]).map(<[_]>::to_vec).collect()
}

fn tool_name(core: &Core, schema: Seq) -> Result<String> {
    let record = core.log.record(schema)?;
    Ok(record.get::<SchemaStored>().map(|stored| stored.schema.name.clone()).unwrap_or_default())
}

fn describe(core: &Core, changes: &[Adjustment]) -> Result<String> {
    const MAX_LISTED: usize = 8;
    let mut phrases = Vec::new();
    for change in changes.iter().take(MAX_LISTED) {
        phrases.push(match *change {
            Adjustment::WithoutTool(schema) => format!("without the tool {}", tool_name(core, schema)?),
            Adjustment::WithoutPicture(event) => format!("without the picture in event {event}"),
            Adjustment::WithoutResult(event) => format!("without the tool result in event {event}"),
            Adjustment::WithoutReasoning(..) => "without the model's earlier reasoning".to_owned(),
            Adjustment::WithoutHistory(from, to) => format!("without the messages in events {from} to {to}"),
            Adjustment::CallsAsText(..) => "with earlier tool calls as plain text".to_owned(),
            Adjustment::MistralForm => "in the form that Mistral demands".to_owned(),
        });
    }
    let more = changes.len() - phrases.len();
    phrases.extend((more > 0).then(|| format!("with {more} more such changes")));
    Ok(text::list(phrases))
}
