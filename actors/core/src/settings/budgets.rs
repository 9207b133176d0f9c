//! The caps on what model calls may use.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

/// Caps, under `budgets.`. Days and months are those of the user's time zone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Budgets {
    /// Tokens for one turn, its summaries included.
    pub turn_tokens: u64,
    /// Tokens for all the turns that one message or timer firing sets off.
    pub chain_tokens: u64,
    /// Tokens for one being in a day.
    pub being_day_tokens: u64,
    /// Tokens for the whole collective in a day.
    pub day_tokens: u64,
    /// Tokens for the whole collective in a month.
    pub month_tokens: u64,
    /// Tokens in a day for all models that are not local and whose price is not known.
    pub unpriced_day_tokens: u64,
    /// US dollars for one turn.
    #[serde(deserialize_with = "dollars")]
    pub turn_money: Option<f64>,
    /// US dollars for one being in a day.
    #[serde(deserialize_with = "dollars")]
    pub being_day_money: Option<f64>,
    /// US dollars for the whole collective in a day, such as `20` or `$20`; `none` removes the cap.
    #[serde(deserialize_with = "dollars")]
    pub day_money: Option<f64>,
    /// US dollars for the whole collective in a month.
    #[serde(deserialize_with = "dollars")]
    pub month_money: Option<f64>,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            turn_tokens: 5_000_000,
            chain_tokens: 10_000_000,
            being_day_tokens: 15_000_000,
            day_tokens: 30_000_000,
            month_tokens: 300_000_000,
            unpriced_day_tokens: 2_000_000,
            turn_money: None,
            being_day_money: None,
            day_money: Some(10.0),
            month_money: None,
        }
    }
}

impl Budgets {
    /// The keys of the caps on money that are in force.
    pub fn money_caps(&self) -> impl Iterator<Item = &'static str> {
        let caps = [
            self.turn_money.and(Some("budgets.turn_money")),
            self.being_day_money.and(Some("budgets.being_day_money")),
            self.day_money.and(Some("budgets.day_money")),
            self.month_money.and(Some("budgets.month_money")),
        ];
        caps.into_iter().flatten()
    }
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let amount = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::String(text) if text.trim() == "none" => return Ok(None),
        Value::String(text) => text.trim_end_matches("USD").trim_matches(['$', ' ']).parse().ok(),
        other => other.as_f64(),
    };
    match amount {
        Some(amount) if amount < 0.0 => Err(D::Error::custom("it can't be negative")),
        Some(amount) if amount.is_finite() => Ok(Some(amount)),
        _ => Err(D::Error::custom("write US dollars as 20, 0.50 or '$20', or `none` for no cap")),
    }
}
