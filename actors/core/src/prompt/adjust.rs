//! Leaves out of a prompt what its provider doesn't take, or has refused before.

use silica_events::{Adjustment, BytesStored, Dialect, Parameters, Part, PromptAdjusted, SchemaStored, Seq};
use silica_models::PictureLimits;

use super::Records;
use crate::{Result, being::Thread, tool::Offer};

/// The changes that are made to a being's prompts for one model.
pub(super) struct Adjustments(Vec<Adjustment>);

impl Adjustments {
    pub fn new(all: &[PromptAdjusted], profile: &str, model: &str) -> Self {
        let own = all.iter().filter(|adjusted| adjusted.profile == profile && adjusted.model == model);
        Self(own.flat_map(|adjusted| &adjusted.changes).copied().collect())
    }

    pub fn dialect(&self, usual: Dialect) -> Dialect {
        if usual == Dialect::Compatible && self.0.contains(&Adjustment::MistralForm) {
            Dialect::Mistral
        } else {
            usual
        }
    }

    pub fn tools(&self, mut offers: Vec<Offer>, records: &mut Records) -> Result<Vec<Offer>> {
        for change in &self.0 {
            if let Adjustment::WithoutTool(schema) = *change
                && let Some(SchemaStored { schema }) = records.get(schema)?.get()
            {
                offers.retain(|offer| offer.schema() != schema);
            }
        }
        Ok(offers)
    }

    /// Removes the steps that are left out from the earlier turns. A transcript needs no result for each
    /// call, so refused results are removed from it too.
    pub fn past(&self, mut past: Thread, is_transcript: bool) -> Thread {
        let is_left_out = |event| self.covers(event, Adjustment::WithoutHistory);
        past.summary.take_if(|summary| is_left_out(*summary));
        past.steps.retain(|step| !is_left_out(step.id));
        for step in past.steps.iter_mut().filter(|_| is_transcript) {
            step.parts.retain(|part| !self.0.contains(&Adjustment::WithoutResult(part.event())));
        }
        past
    }

    /// What is shown in place of a part. `result` is the result that a picture belongs to, if any.
    fn part(&self, part: Part, result: Option<Seq>) -> Option<Part> {
        let event = part.event();
        let as_text = self.covers(event, Adjustment::CallsAsText);
        let is_refused = |result| self.0.contains(&Adjustment::WithoutResult(result));
        Some(match part {
            Part::Assistant(_) if as_text || self.covers(event, Adjustment::WithoutReasoning) => {
                Part::AssistantWithoutReasoning(event)
            }
            Part::Call(_) if as_text => Part::Retold { event, max_bytes: None },
            Part::Result { .. } if is_refused(event) => (!as_text).then_some(Part::ResultLeftOut(event))?,
            Part::Result { max_bytes, .. } if as_text => Part::Retold { event, max_bytes },
            Part::Picture(_)
            | Part::PictureLeftOut(_)
            | Part::PictureUnseen(_)
            | Part::PictureWithoutRoom(_)
                if result.is_some_and(|result| as_text || is_refused(result)) =>
            {
                return None;
            }
            Part::Picture(_) if self.0.contains(&Adjustment::WithoutPicture(event)) => {
                Part::PictureLeftOut(event)
            }
            other => other,
        })
    }

    pub fn parts(&self, parts: impl Iterator<Item = Part>) -> Vec<Part> {
        if self.0.is_empty() {
            return parts.collect();
        }
        let mut result = None;
        let adjusted = parts.filter_map(|part| {
            match part {
                Part::Result { finished, .. } => result = Some(finished),
                Part::User(_) => result = None,
                _ => {}
            }
            self.part(part, result)
        });
        adjusted.collect()
    }

    /// Whether a change of this kind has the event in its range.
    fn covers(&self, event: Seq, kind: fn(Seq, Seq) -> Adjustment) -> bool {
        use Adjustment::{CallsAsText, WithoutHistory, WithoutReasoning};
        self.0.iter().any(|change| match *change {
            WithoutReasoning(from, to) | WithoutHistory(from, to) | CallsAsText(from, to) => {
                *change == kind(from, to) && (from..=to).contains(&event)
            }
            _ => false,
        })
    }
}

/// Leaves out the pictures that the provider doesn't take, and the oldest ones past its limits.
pub(super) fn limit_pictures(
    parts: &mut [Part],
    parameters: &Parameters,
    records: &mut Records,
) -> Result<()> {
    let (limits, mut shown) = (PictureLimits::of(parameters), Vec::new());
    for part in parts.iter_mut().filter(|part| matches!(part, Part::Picture(_))) {
        match records.get(part.event())?.get::<BytesStored>().filter(|stored| limits.takes(&stored.bytes)) {
            Some(stored) => shown.push((part, stored.bytes.len())),
            None => *part = Part::PictureLeftOut(part.event()),
        }
        // Half of the pictures are dropped at once, because each change to an old message invalidates the
        // provider's cache.
        while shown.len() > limits.count
            || shown.iter().map(|(_, bytes)| bytes).sum::<usize>() > limits.total_bytes
        {
            for (part, _) in shown.drain(..shown.len().div_ceil(2)) {
                *part = Part::PictureLeftOut(part.event());
            }
        }
    }
    Ok(())
}
