//! Estimating a prompt's tokens before a provider has counted them.
//!
//! No token is shorter than a byte, but that bound is about four times too high. So a request is compared
//! with an earlier one that the provider counted: it has at most that count, and a token for each new byte.

use std::collections::HashMap;

use bytes::Bytes;
use silica_events::{Hash, ModelRequested, Parameters, Seq};
use silica_models::{Message, Prompt};

use super::{LastBody, ledger::Reported};
use crate::{
    Core,
    being::Lists,
    prompt::{self, BYTES_PER_TOKEN, Records},
};

/// The assumed upper bound on a picture's tokens. Its size in bytes says little about them.
const PICTURE_TOKENS: usize = 16_384;
/// The most that precedes a picture's bytes in its JSON string, as in `data:image/png;base64,`.
const PICTURE_PREFIX_BYTES: usize = 64;

/// What is known of the size of a request's prompt.
#[derive(Debug, Clone, Copy)]
pub(super) struct PromptTokens {
    /// The upper bound on the prompt's tokens.
    pub most: u64,
    /// The best estimate of the prompt's tokens.
    pub likely: u64,
    /// The earlier request that these come from, and how many of its tokens this one repeats.
    pub similar: Option<(Reported, u64)>,
}

impl PromptTokens {
    /// Estimates from sizes alone. The context window bounds pictures but not text, because the provider's
    /// window may be larger than the configured one.
    pub fn new(draft: &prompt::Draft, body: &[u8]) -> Self {
        let most = body.len().min(draft.bytes.max(draft.parameters.context_tokens as usize));
        Self {
            most: most as u64,
            likely: draft.bytes.div_ceil(BYTES_PER_TOKEN).min(most) as u64,
            similar: None,
        }
    }

    /// Improves the figures by comparing `body` with an earlier request, if that went to the same model.
    /// `known` is a request whose lists need not be read from the log.
    pub fn compare(
        &mut self,
        core: &Core,
        (draft, body): (&prompt::Draft, &[u8]),
        earlier: Reported,
        known: Option<&(Seq, Lists)>,
        last_body: &LastBody,
    ) {
        let Some(old) = rebuild(core, earlier.request, &draft.parameters, known, last_body) else { return };
        let (repeated, new) = difference(&old, body, &draft.prompt);
        let counted = earlier.cost.prompt_tokens;
        // A gateway that adds text of its own counts more tokens than the request has bytes.
        let has_hidden_text = counted > old.len() as u64;
        if counted.saturating_add(new) < self.most || has_hidden_text {
            let repeated = counted.saturating_mul(repeated) / old.len().max(1) as u64;
            let likely = repeated + new.div_ceil(BYTES_PER_TOKEN as u64);
            *self = Self {
                most: counted.saturating_add(new),
                likely: likely.min(counted.saturating_add(new)),
                similar: Some((earlier, repeated)),
            };
        }
    }
}

/// The body of a recorded request, unless it went to another model or a part of it was erased.
fn rebuild(
    core: &Core,
    request: Seq,
    now: &Parameters,
    known: Option<&(Seq, Lists)>,
    last_body: &LastBody,
) -> Option<Bytes> {
    let record = core.log.record(request).ok()?;
    let ModelRequested { parameters, hash, .. } = record.get()?;
    if (&parameters.model, parameters.dialect) != (&now.model, now.dialect) {
        return None;
    }
    if let Some(body) = last_body.with_hash(*hash) {
        return Some(body);
    }
    let lists = match known {
        Some((seq, lists)) if *seq == request => lists.clone(),
        _ => Lists::of(&core.log, request).ok()?,
    };
    let prompt = prompt::join(&lists, &mut Records::new(core.log.clone())).ok()?;
    Some(Bytes::from(silica_models::encode(parameters, &prompt))).filter(|body| Hash::of(body) == *hash)
}

/// The bytes of `body` that `old` has too, and the most tokens that the others can be. Both are cut at
/// each quotation mark, so that a JSON string is found again wherever it has moved.
fn difference(old: &[u8], body: &[u8], prompt: &Prompt) -> (u64, u64) {
    let is_quote = |byte: &u8| *byte == b'"';
    let mut unmatched: HashMap<&[u8], usize> = HashMap::new();
    old.split_inclusive(is_quote).for_each(|piece| *unmatched.entry(piece).or_default() += 1);
    let pictures = prompt.messages.iter().flat_map(|message| match message {
        Message::Result { images, .. } => images.as_slice(),
        Message::Picture(image) => std::slice::from_ref(image),
        _ => &[],
    });
    let picture_bytes: Vec<usize> = pictures.map(|picture| picture.bytes.len().div_ceil(3) * 4).collect();
    let (mut repeated, mut new) = (0, 0);
    for piece in body.split_inclusive(is_quote) {
        let is_picture = |&bytes: &usize| (bytes..bytes + PICTURE_PREFIX_BYTES).contains(&piece.len());
        match unmatched.get_mut(piece).filter(|left| **left > 0) {
            Some(left) => (*left, repeated) = (*left - 1, repeated + piece.len()),
            None if picture_bytes.iter().any(is_picture) => new += PICTURE_TOKENS,
            None => new += piece.len(),
        }
    }
    (repeated as u64, new as u64)
}
