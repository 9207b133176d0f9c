//! Which of the available tools a model is shown. A call to any other still runs.
//!
//! A model with a large context window gets the everyday tools, whatever its message says. A small model
//! chooses badly among many, so it gets the few that match its message. Both get a tool to load more. Until
//! the next summary, tools are only added at the end, which keeps the start of the prompt stable for caches.
//! Above the providers' limit on the number of tools, those that the turn hasn't asked for are dropped.

use std::sync::Arc;

use silica_events::ToolSchema;
use silica_models::MOST_TOOLS;

use super::{LOAD_TOOLS, READ_RESULT, budget::Budget};
use crate::{
    text,
    tool::{Offer, Provenance, Toolbox},
};

/// Tools that take no more than this together are all shown, since hiding some would save little.
const FEW_TOOLS_BYTES: usize = 6 << 10;
/// The everyday tools are shown if they fit in the space after the system prompt, divided by this.
const ALL_TOOLS_DIVISOR: usize = 5;
/// Otherwise `load_tools` and the tools that one message suggests may take that space divided by this.
const NEW_TOOLS_DIVISOR: usize = 7;
/// A suggested tool is added only while all shown tools fit in that space divided by this.
const SHOWN_TOOLS_DIVISOR: usize = 3;

/// This many of the providers' tool slots are kept for tools that messages suggest or the model loads.
const RESERVED_SLOTS: usize = 32;

/// The inputs to the choice of tools.
pub(super) struct Criteria<'a> {
    pub toolbox: Toolbox<'a>,
    pub budget: Budget,
    /// The tool that the turn's instructions speak of.
    pub needed: Option<&'a str>,
    /// The turn's message, unless the model is to get only the tools that it asks for.
    pub message: Option<&'a str>,
    /// The tools that were shown last.
    pub before: &'a [String],
    /// Whether the model has short functions in place of the built-in tools.
    pub short_functions: bool,
    /// The tools that the model has called or loaded in this turn.
    pub asked_for: &'a [String],
    /// Whether a result in the prompt is cut.
    pub has_cut: bool,
}

pub(super) fn bytes(offer: &Offer) -> usize {
    schema_bytes(offer.schema())
}

pub(super) fn schema_bytes(schema: &ToolSchema) -> usize {
    schema.name.len() + schema.description.len() + schema.parameters.as_str().len() + 60
}

pub(super) fn choose(available: Vec<Offer>, criteria: &Criteria<'_>) -> Vec<Offer> {
    let named = |name: &str| available.iter().find(|offer| offer.tool.spec.name == name);
    let tools: Vec<&Offer> = available
        .iter()
        .filter(|offer| ![LOAD_TOOLS, READ_RESULT].contains(&offer.tool.spec.name.as_str()))
        .collect();
    let reader = named(READ_RESULT)
        .filter(|_| criteria.has_cut || criteria.before.iter().any(|name| name == READ_RESULT));
    let (after_system, most) = (criteria.budget.after_system, criteria.budget.for_tools());
    if criteria.short_functions {
        let mut shown = Shown::default();
        for offer in tools.into_iter().filter(|offer| offer.tool.provenance != Provenance::BuiltIn) {
            if criteria.message.is_some() && shown.bytes + bytes(offer) <= most {
                shown.add(offer);
            }
        }
        return shown.within_limit(&[]);
    }
    let is_few = total_bytes(&tools) <= FEW_TOOLS_BYTES;
    let (everyday, others): (Vec<&Offer>, Vec<&Offer>) =
        tools.iter().copied().partition(|offer| is_few || criteria.toolbox.is_everyday(&offer.tool));
    let all_fit = criteria.message.is_some() && total_bytes(&everyday) <= after_system / ALL_TOOLS_DIVISOR;
    if all_fit && others.is_empty() && tools.len() < MOST_TOOLS {
        return tools.into_iter().chain(reader).cloned().collect();
    }

    let shows_everyday = all_fit && everyday.len() <= MOST_TOOLS - RESERVED_SLOTS;
    let mut shown = Shown::default();
    if let Some(loader) = named(LOAD_TOOLS).filter(|_| criteria.message.is_some()) {
        let loadable = if shows_everyday { &others } else { &tools };
        let has = |tool: &str| criteria.before.iter().chain(criteria.asked_for).any(|name| name == tool);
        let listed =
            loadable.iter().filter(|offer| shows_everyday || offer.tool.spec.named_after.is_none_or(has));
        let names: Vec<&str> = listed.map(|offer| offer.tool.spec.name.as_str()).collect();
        let names = Some(names.join(", "))
            .filter(|all| all.len() <= after_system / NEW_TOOLS_DIVISOR / 2)
            .unwrap_or_else(|| text::list(names));
        shown.add(&loader.with_note(&format!("Tools: {names}.")));
    }
    let for_new = (after_system / NEW_TOOLS_DIVISOR).saturating_sub(shown.bytes);
    let earlier: Vec<&Offer> = criteria.before.iter().filter_map(|name| named(name)).collect();
    if all_fit && earlier.is_empty() {
        everyday.iter().take(MOST_TOOLS - RESERVED_SLOTS).for_each(|offer| shown.add(offer));
    }
    // Only an overflow, or another model or soul, makes the earlier set too large.
    if total_bytes(&earlier) <= most {
        earlier.into_iter().for_each(|offer| shown.add(offer));
    }
    criteria.needed.and_then(named).into_iter().for_each(|offer| shown.add(offer));
    // An everyday tool may have been added since the last request.
    everyday.iter().filter(|_| shows_everyday).for_each(|offer| shown.add(offer));
    let mut new_bytes = 0;
    let message = criteria.message.filter(|_| !shows_everyday);
    let mut suggested = message.map(|message| best_first(tools, message)).unwrap_or_default();
    suggested.truncate(RESERVED_SLOTS);
    for &(_, offer) in &suggested {
        new_bytes += bytes(offer);
        let is_best = new_bytes == bytes(offer);
        if (is_best || new_bytes <= for_new)
            && shown.bytes + bytes(offer) <= after_system / SHOWN_TOOLS_DIVISOR
        {
            shown.add(offer);
        }
    }
    for offer in reader.into_iter().chain(criteria.asked_for.iter().filter_map(|name| named(name))) {
        if shown.bytes + bytes(offer) <= most {
            shown.add(offer);
        }
    }
    let asked_for = criteria.asked_for.iter().rev().map(String::as_str);
    let first = [LOAD_TOOLS, READ_RESULT].into_iter().chain(criteria.needed).chain(asked_for);
    shown.within_limit(
        &first.chain(suggested.iter().map(|(_, it)| it.tool.spec.name.as_str())).collect::<Vec<_>>(),
    )
}

fn total_bytes(offers: &[&Offer]) -> usize {
    offers.iter().map(|offer| bytes(offer)).sum()
}

#[derive(Default)]
struct Shown {
    offers: Vec<Offer>,
    bytes: usize,
}

impl Shown {
    fn add(&mut self, offer: &Offer) {
        if !self.offers.iter().any(|shown| Arc::ptr_eq(&shown.tool, &offer.tool)) {
            self.bytes += bytes(offer);
            self.offers.push(offer.clone());
        }
    }

    /// Drops tools until their number is within the providers' limit: first the newest that are not in
    /// `preferred`, then the least preferred.
    fn within_limit(mut self, preferred: &[&str]) -> Vec<Offer> {
        let rank = |offer: &Offer| {
            preferred.iter().position(|name| *name == offer.tool.spec.name).unwrap_or(usize::MAX)
        };
        while self.offers.len() > MOST_TOOLS {
            let last = self.offers.iter().enumerate().max_by_key(|(_, offer)| rank(offer));
            self.offers.remove(last.map_or(0, |(position, _)| position));
        }
        self.offers
    }
}

/// The tools that a message suggests, each with its score.
fn best_first<'a>(tools: Vec<&'a Offer>, message: &str) -> Vec<(usize, &'a Offer)> {
    let message = text::head(message, 4096).split_whitespace().map(without_file_name);
    let message = message.collect::<Vec<_>>().join(" ").to_lowercase();
    let words: Vec<&str> =
        message.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    // Keywords in writing systems without spaces, and those such as `.txt`, match anywhere in the message.
    let mentions = |keyword: &str| match keyword.starts_with(|c: char| c.is_alphanumeric() && c < '\u{0e00}')
    {
        true => words.iter().any(|word| word.starts_with(keyword)),
        false => message.contains(keyword),
    };
    let score = |offer: &Offer| {
        let spec = &offer.tool.spec;
        let keywords = spec.keywords.iter().filter(|keyword| mentions(keyword)).count();
        // A tool without keywords, such as an embedder's, is known by its description.
        let description =
            if spec.keywords.is_empty() { spec.description.to_lowercase() } else { String::new() };
        let described = description
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 3 && words.contains(word))
            .count();
        3 * usize::from(mentions(&spec.name.to_lowercase())) + 2 * keywords + described
    };
    let mut scored: Vec<(usize, &Offer)> =
        tools.into_iter().map(|offer| (score(offer), offer)).filter(|(score, _)| *score > 0).collect();
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    scored
}

/// Reduces a file name to its extension, because `notes.txt` suggests the tools for `.txt` and not those for
/// notes.
fn without_file_name(word: &str) -> &str {
    let name = word.trim_end_matches(|c: char| c.is_ascii_punctuation());
    let is_address = word.contains("://") || word.contains("www.");
    let is_kind =
        |kind: &str| (2..=4).contains(&kind.len()) && kind.bytes().all(|byte| byte.is_ascii_lowercase());
    match name.rsplit_once('.') {
        Some((stem, kind)) if name.is_ascii() && !is_address && is_kind(kind) => name.split_at(stem.len()).1,
        _ => word,
    }
}
