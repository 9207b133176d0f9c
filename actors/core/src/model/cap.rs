//! How much of one budget is left for a request, and the error for when that is too little.

use chrono::{DateTime, FixedOffset};
use silica_calendars::Zone;
use silica_events::{BeingId, Cost, Seq, Timestamp};
use silica_models::Price;

use crate::Error;

/// A model request, as the budgets see it.
#[derive(Debug, Clone)]
pub(super) struct BudgetRequest {
    pub being: Option<BeingId>,
    /// The root of the request's chain of causes.
    pub root: Option<Seq>,
    /// The cost of the request's turn so far.
    pub turn_spent: Cost,
    /// The upper bound on the prompt's tokens.
    pub prompt_tokens: u64,
    /// The model's price, if it is known.
    pub price: Option<Price>,
    /// The zone whose days and months the budgets have.
    pub zone: Zone,
}

/// Why a request was not sent, or its reply was cut off by a budget.
pub(crate) struct Refusal {
    pub error: Error,
    /// When the request would be allowed again. Without such a time, the user must act.
    pub resets: Option<Timestamp>,
}

impl BudgetRequest {
    pub fn is_free(&self) -> bool {
        self.price.as_ref().is_some_and(Price::is_free)
    }

    /// The most that the request can cost with this output limit.
    pub fn cost(&self, output_tokens: u32) -> Cost {
        let (prompt, each) = self.needs(Unit::Nanos);
        let money_nanos = prompt.saturating_add((f64::from(output_tokens) * each).ceil() as u64);
        Cost { prompt_tokens: self.prompt_tokens, completion_tokens: output_tokens.into(), money_nanos }
    }

    /// Returns the highest cost of the prompt, and the cost of each output token, in this unit.
    fn needs(&self, unit: Unit) -> (u64, f64) {
        let (input, output) = match (unit, &self.price) {
            (Unit::Tokens, _) => return (self.prompt_tokens, 1.0),
            (Unit::Nanos, Some(price)) => price.highest_rates(self.prompt_tokens),
            (Unit::Nanos, None) => (0.0, 0.0),
        };
        ((self.prompt_tokens as f64 * input * 1000.0).ceil() as u64, output * 1000.0)
    }
}

/// What a cap counts.
#[derive(Debug, Clone, Copy)]
pub(super) enum Unit {
    Tokens,
    /// Billionths of a US dollar.
    Nanos,
}

/// The state of one budget for one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cap {
    /// The number of output tokens that the budget leaves after the prompt. It is `None` if the prompt
    /// doesn't fit.
    pub output_tokens: Option<u32>,
    who: &'static str,
    key: &'static str,
    unit: Unit,
    used: u64,
    limit: u64,
    needs: (u64, f64),
    /// When the budget begins anew, if it is a day's or a month's.
    resets: Option<DateTime<FixedOffset>>,
}

impl Cap {
    pub fn new(
        claim: &BudgetRequest,
        who: &'static str,
        key: &'static str,
        unit: Unit,
        used: u64,
        limit: u64,
    ) -> Self {
        let (prompt, each) = claim.needs(unit);
        let left = limit.checked_sub(used).and_then(|left| left.checked_sub(prompt));
        let output_tokens = left.map(|left| if each > 0.0 { (left as f64 / each) as u32 } else { u32::MAX });
        Self { output_tokens, who, key, unit, used, limit, needs: (prompt, each), resets: None }
    }

    /// The same cap, for a budget that begins anew at this time.
    pub fn until(self, resets: DateTime<FixedOffset>) -> Self {
        Self { resets: Some(resets), ..self }
    }

    /// The error for a request that is not sent, because not even this much output fits.
    pub fn refusal(&self, output_tokens: u32) -> Refusal {
        let needed = self.needs.0.saturating_add((f64::from(output_tokens) * self.needs.1) as u64);
        self.error(&format!("the next model call could take {}", self.show(needed)))
    }

    /// The error for a reply that reached the output limit which this cap had lowered.
    pub fn cut_off(&self) -> Refusal {
        let problem =
            format!("the rest paid for only {} tokens of the reply", self.output_tokens.unwrap_or(0));
        self.error(&problem)
    }

    fn error(&self, problem: &str) -> Refusal {
        let when = self.resets.map(|at| at.format(" it resets at %Y-%m-%d %H:%M %:z;").to_string());
        let when = when.unwrap_or_default();
        let Self { who, key, used, limit, .. } = *self;
        let enough = limit.saturating_mul(2).max(used.saturating_add(self.needs.0.saturating_mul(2)));
        let (raised, unit) = match self.unit {
            Unit::Tokens => (enough, " tokens"),
            Unit::Nanos => (enough.div_ceil(1_000_000_000).max(1), ""),
        };
        let (used, limit) = (self.show(used), self.show(limit));
        let error = Error::limit(format!(
            "{who} has used {used} of its {limit}{unit} (budgets.{key}), and {problem};{when} \
             to go on now, raise the cap: `silica config set budgets.{key} {raised}`"
        ));
        // A request that an unused budget refuses would be refused after a reset too.
        Refusal { error, resets: self.resets.filter(|_| self.used > 0).map(Into::into) }
    }

    fn show(&self, amount: u64) -> String {
        match self.unit {
            Unit::Tokens => amount.to_string(),
            Unit::Nanos => dollars(amount as f64 / 1e9),
        }
    }
}

/// Formats an amount, as in `$10`, `$0.50` or `$0.0042`.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount.fract() == 0.0 {
        0
    } else if amount < 0.01 {
        4
    } else {
        2
    };
    format!("${amount:.decimals$}")
}
