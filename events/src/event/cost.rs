//! Events of the ledger: what model calls may cost, and what they did.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::{BeingId, ProjectId, Seq, WorkChange};
use super::Family;



family! {
    /// An entry in the ledger.
    CostEvent in Cost = 6 {
        1 CostReserved "cost_reserved" permanent,
        2 CostSettled "cost_settled" permanent,
        3 CostEstimated "cost_estimated" permanent,
        4 PriceUnknown "price_unknown" permanent,
        5 ModelAnnounced "model_announced" permanent,
        6 CostAttributed "cost_attributed" permanent,
    }
}

impl Family for CostEvent {
    fn work(&self, cause: Option<Seq>) -> Vec<WorkChange> {
        // Without a cause the event names no open request, so the log refuses it.
        let request = cause.unwrap_or(Seq::START);
        vec![match self {
            Self::CostSettled(_) => WorkChange::Close(request),
            _ => WorkChange::Within(request),
        }]
    }

}

/// Tokens, and their price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// All of the prompt, whether or not a cache served it.
    pub prompt_tokens: u64,
    /// The output, reasoning included.
    pub completion_tokens: u64,
    /// In billionths of a US dollar; zero if the price is not known.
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

/// The most that a request can cost is reserved. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CostReserved {
    /// Who pays; `None` for a plain request.
    pub being: Option<BeingId>,
    /// The root of the chain of causes, if the turn is not that root itself.
    pub root: Option<Seq>,
    /// How much.
    pub cost: Cost,
}

/// A reservation is replaced by what the call cost. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CostSettled {
    /// How much.
    pub cost: Cost,
    /// Whether the provider reported it. If not, it is an estimate, or all that was reserved.
    pub reported: bool,
}

/// A request was abandoned before its answer came, and its reservation is lowered to an estimate of what it
/// had used. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CostEstimated {
    /// How much.
    pub cost: Cost,
}

/// A request goes to a model that is not local and has no known price, so it counts towards the cap on such
/// tokens. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PriceUnknown {
    /// The model's name.
    pub model: String,
}

/// The user was told what a model costs and which cap applies. Its cause is the first request to that model.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModelAnnounced {
    /// The model's name.
    pub model: String,
    /// Its endpoint, unless the embedding program brought it.
    pub url: Option<String>,
}

/// A request counts towards a project's cost. Its cause is the `model_requested`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CostAttributed {
    /// The project that the request's turn works on.
    pub project: ProjectId,
}
