//! What has been said so far, as references: a being's conversation, or the rounds of one turn.

use serde::{Deserialize, Serialize};
use silica_events::{Part, Seq};

/// A run of steps, the oldest of which may have given way to a summary.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// The event whose text stands for all that came before `steps`.
    pub summary: Option<Seq>,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// The schemas that the model was last shown. A summary starts the set afresh.
    pub shown: Vec<Seq>,
}

/// Parts that stay or go together: a turn's opening, or a response with its calls and their results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The event that began it.
    pub id: Seq,
    /// In order.
    pub parts: Vec<Part>,
}

impl Thread {
    /// The steps up to and including this one; none if it is no longer here.
    pub fn through(&self, last: Seq) -> &[Step] {
        let count = self.steps.iter().position(|step| step.id == last).map_or(0, |index| index + 1);
        self.steps.split_at(count).0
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
            self.shown.clear();
        }
    }
}
