//! A message history, as references to events: a conversation, or the rounds of one turn.

use serde::{Deserialize, Serialize};
use silica_events::{Part, Seq};

use super::Step;

/// A sequence of steps. A summary may have replaced the oldest ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// The event whose text summarises everything before `steps`.
    pub summary: Option<Seq>,
    /// The steps, oldest first.
    pub steps: Vec<Step>,
}

impl Thread {
    /// Returns the steps up to and including `last`, or none if that step is no longer in the thread.
    pub fn through(&self, last: Seq) -> &[Step] {
        let count = self.steps.iter().position(|step| step.id == last).map_or(0, |index| index + 1);
        self.steps.split_at(count).0
    }

    /// Returns a copy that ends with the step `last`.
    pub(crate) fn up_to(&self, last: Seq) -> Self {
        Self { summary: self.summary, steps: self.through(last).to_vec() }
    }

    pub(super) fn begin_step(&mut self, id: Seq, part: Part) {
        self.steps.push(Step { id, parts: vec![part] });
    }

    pub(super) fn extend_step(&mut self, part: Part) {
        if let Some(step) = self.steps.last_mut() {
            step.parts.push(part);
        }
    }

    pub(super) fn summarise(&mut self, through: Seq, summary: Seq) {
        let count = self.through(through).len();
        if count > 0 {
            self.steps.drain(..count);
            self.summary = Some(summary);
        }
    }
}
