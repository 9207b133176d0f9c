//! What model calls have cost, and whether another fits the budgets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_events::{BeingId, Cost, CostEvent, CostReserved, Event, Record, Seq, Stream, Timestamp};
use silica_snapshots::Entity;

use crate::{Error, entities::Addressed, settings::Budgets};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;
const HOURS_KEPT_MS: i64 = 8 * DAY_MS;
const DAYS_KEPT_MS: i64 = 400 * DAY_MS;
/// A chain of causes that has been quiet for this long is forgotten.
const CHAINS_KEPT_MS: i64 = 31 * DAY_MS;

/// The costs of the whole collective.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    all: Spending,
    beings: BTreeMap<BeingId, Spending>,
    /// By root: the tokens of the turns that it set off, and when they last grew.
    chains: BTreeMap<Seq, (u64, Timestamp)>,
    /// By request: what is set aside, and since when.
    reserved: BTreeMap<Seq, (CostReserved, Timestamp)>,
    tidied_on: Timestamp,
}

/// Costs over time, by the start of their hour or day in UTC.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    /// The last eight days.
    pub hours: BTreeMap<Timestamp, Cost>,
    /// The last 400 days.
    pub days: BTreeMap<Timestamp, Cost>,
}

/// A request that wants its most possible cost set aside.
#[derive(Debug, Clone)]
pub(super) struct Claim {
    pub reservation: CostReserved,
    /// What its turn has been charged so far.
    pub turn_spent: Cost,
}

impl Entity for Ledger {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        let (Some(Event::Cost(event)), Some(request)) = (&record.event, record.envelope.cause) else {
            return;
        };
        let now = record.time();
        match event {
            CostEvent::CostReserved(reserved) => drop(self.reserved.insert(request, (reserved.clone(), now))),
            CostEvent::CostSettled(settled) => {
                let Some((CostReserved { being, root, .. }, asked)) = self.reserved.remove(&request) else {
                    return;
                };
                // A call belongs to the day whose budget let it in, even if it ends on the next.
                self.all.add(asked, settled.cost);
                if let Some(being) = being {
                    self.beings.entry(being).or_default().add(asked, settled.cost);
                }
                if let Some(root) = root {
                    let (tokens, grown) = self.chains.entry(root).or_default();
                    (*tokens, *grown) = (tokens.saturating_add(settled.cost.total_tokens()), now);
                }
            }
        }
        if std::mem::replace(&mut self.tidied_on, start_of(now, DAY_MS)) != self.tidied_on {
            self.tidy(now);
        }
    }
}

impl Addressed for Ledger {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Ledger
    }
}

impl Ledger {
    /// What a being, or the whole collective, has spent.
    pub fn spending(&self, being: Option<BeingId>) -> Spending {
        being.map_or(Some(&self.all), |being| self.beings.get(&being)).cloned().unwrap_or_default()
    }

    /// What each being has spent. Plain requests are nobody's.
    pub fn by_being(&self) -> impl Iterator<Item = (BeingId, &Spending)> {
        self.beings.iter().map(|(being, spending)| (*being, spending))
    }

    /// What is set aside for a being's calls, or for all, that began since this time and have no answer.
    pub fn unsettled(&self, being: Option<BeingId>, since: Timestamp) -> Cost {
        let held = self.reserved.values().filter(|(_, asked)| *asked >= since).map(|(reserved, _)| reserved);
        held.filter(|reserved| being.is_none() || reserved.being == being)
            .fold(Cost::default(), |sum, reserved| sum + reserved.cost)
    }

    /// The first budget that a claim would break, counting the reservations for which `counts` holds.
    pub(super) fn broken_by(
        &self,
        claim: &Claim,
        budgets: &Budgets,
        now: Timestamp,
        counts: impl Fn(Seq) -> bool,
    ) -> Option<Error> {
        let CostReserved { being, root, cost } = claim.reservation;
        let (day, month) = (start_of(now, DAY_MS), start_of_month(now));
        let reserved = |since: Timestamp, whose: &dyn Fn(&CostReserved) -> bool| {
            let held = self
                .reserved
                .iter()
                .filter(|(request, (reserved, time))| *time >= since && whose(reserved) && counts(**request));
            held.fold(Cost::default(), |sum, (_, (reserved, _))| sum + reserved.cost)
        };
        let check = |what: &str, key: &str, used: Cost, tokens: u64, money: Option<f64>| {
            let refusal = |unit: &str, used: String, needed: String, cap: String| {
                Error::limit(format!(
                    "{what} has used {used} of its {cap} (budgets.{key}_{unit}), and the next model call could take {needed}; \
                     raise that setting to go on now, or lower the profile's MaxOutputTokens, all of which a call reserves"
                ))
            };
            if (used + cost).total_tokens() > tokens {
                return Some(refusal(
                    "tokens",
                    used.total_tokens().to_string(),
                    cost.total_tokens().to_string(),
                    format!("{tokens} tokens"),
                ));
            }
            let amount = |cost: Cost| cost.money_nanos as f64 / 1e9;
            let cap = money.filter(|&cap| cost.money_nanos > 0 && amount(used + cost) > cap)?;
            Some(refusal(
                "money",
                format!("{:.4}", amount(used)),
                format!("{:.4}", amount(cost)),
                format!("{cap} in money"),
            ))
        };
        let of_chain = |root: Seq| {
            let settled = Cost {
                prompt_tokens: self.chains.get(&root).map_or(0, |(tokens, _)| *tokens),
                ..Cost::default()
            };
            let used = settled + reserved(Timestamp(i64::MIN), &|other| other.root == Some(root));
            check(&format!("the work set off by event {root}"), "chain", used, budgets.chain_tokens, None)
        };
        let of_being = |being: BeingId| {
            let settled = self.beings.get(&being).map(|spending| spending.since(day)).unwrap_or_default();
            let used = settled + reserved(day, &|other| other.being == Some(being));
            check("today this being", "being_day", used, budgets.being_day_tokens, budgets.being_day_money)
        };
        let of_all = |since| self.all.since(since) + reserved(since, &|_| true);
        check("this turn", "turn", claim.turn_spent, budgets.turn_tokens, budgets.turn_money)
            .or_else(|| root.and_then(of_chain))
            .or_else(|| being.and_then(of_being))
            .or_else(|| {
                check("today the collective", "day", of_all(day), budgets.day_tokens, budgets.day_money)
            })
            .or_else(|| {
                check(
                    "this month the collective",
                    "month",
                    of_all(month),
                    budgets.month_tokens,
                    budgets.month_money,
                )
            })
    }

    fn tidy(&mut self, now: Timestamp) {
        self.chains.retain(|_, (_, grown)| now.0 - grown.0 < CHAINS_KEPT_MS);
        self.reserved.retain(|_, (_, since)| now.0 - since.0 < DAYS_KEPT_MS);
        self.beings.values_mut().chain([&mut self.all]).for_each(|spending| {
            spending.hours.retain(|hour, _| now.0 - hour.0 < HOURS_KEPT_MS);
            spending.days.retain(|day, _| now.0 - day.0 < DAYS_KEPT_MS);
        });
    }
}

impl Spending {
    /// The sum of the days from this one on.
    pub fn since(&self, day: Timestamp) -> Cost {
        self.days.range(day..).fold(Cost::default(), |sum, (_, cost)| sum + *cost)
    }

    fn add(&mut self, now: Timestamp, cost: Cost) {
        *self.hours.entry(start_of(now, HOUR_MS)).or_default() += cost;
        *self.days.entry(start_of(now, DAY_MS)).or_default() += cost;
    }
}

fn start_of(time: Timestamp, span_ms: i64) -> Timestamp {
    Timestamp(time.0 - time.0.rem_euclid(span_ms))
}

fn start_of_month(time: Timestamp) -> Timestamp {
    Timestamp(start_of(time, DAY_MS).0 - i64::from(chrono::Datelike::day0(&time.to_utc())) * DAY_MS)
}
