//! Events of the ledger: what model calls may cost, and what they did.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::{BeingId, Seq, WorkChange};

family! {
    /// An entry in the ledger.
    CostEvent in Cost = 6 {
        1 CostReserved "cost_reserved" permanent,
        2 CostSettled "cost_settled" permanent,
    }
}

impl CostEvent {
    pub(super) fn work(&self, cause: Option<Seq>) -> Vec<WorkChange> {
        // Without a cause the event names no open request, so the log refuses it.
        let request = cause.unwrap_or(Seq::START);
        vec![match self {
            Self::CostReserved(_) => WorkChange::Within(request),
            Self::CostSettled(_) => WorkChange::Close(request),
        }]
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// Tokens, and their price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// All of the prompt, whether or not a cache served it.
    pub prompt_tokens: u64,
    /// The output, reasoning included.
    pub completion_tokens: u64,
    /// In billionths of the currency that prices are set in; zero without prices.
    pub money_nanos: u64,
}

impl Cost {
    /// Prompt and output together.
    pub const fn total_tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens.saturating_add(other.prompt_tokens),
            completion_tokens: self.completion_tokens.saturating_add(other.completion_tokens),
            money_nanos: self.money_nanos.saturating_add(other.money_nanos),
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// The most that a request can cost is set aside. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CostReserved {
    /// Who pays; `None` for a plain request.
    pub being: Option<BeingId>,
    /// The root of the chain of causes, if the turn is not that root itself.
    pub root: Option<Seq>,
    /// How much.
    pub cost: Cost,
}

/// A reservation gives way to the real cost. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CostSettled {
    /// How much.
    pub cost: Cost,
    /// Whether the provider reported it. If not, it is an estimate, or all that was reserved.
    pub reported: bool,
}
