//! What model calls have cost over a range of time, as the tool, the command and the console show it.

use chrono::Months;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_events::{BeingId, Cost, DAY_MS, ProjectId, Timestamp};

use super::ledger::{HOUR_MS, Ledger, Spending, Spent, start_of, start_of_month};
use crate::{Core, Result};

/// How many beings a summary names.
const MAX_BEINGS: usize = 20;

/// The last 24 hours, 7 days, 30 days or 12 months.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[allow(missing_docs, reason = "documented variants would lengthen the tool's schema")]
pub enum TimeRange {
    #[default]
    Today,
    Week,
    Month,
    Year,
}

/// What was used in a range of time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageReport {
    /// The range of time that the report covers, unless that is given by its start and end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_range: Option<TimeRange>,
    /// The start of the range.
    pub since: Timestamp,
    /// The end of the range, unless that is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The total for the range.
    #[serde(flatten)]
    pub total: Used,
    /// What calls that have no answer yet have reserved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved: Option<Figures>,
    /// The beings that used the most, or each span of time with the newest first.
    pub items: Vec<UsageItem>,
}

/// What one being used, or what was used in one span of time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageItem {
    /// The being.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<BeingId>,
    /// The being's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// When the span begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    /// The amount used.
    #[serde(flatten)]
    pub used: Used,
}

/// An amount of usage, with the parts of it that are estimated or have no price.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Used {
    /// The total.
    #[serde(flatten)]
    pub figures: Figures,
    /// The part that is an estimate, because the provider reported no usage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated: Option<Figures>,
    /// How many of the tokens went to models whose price is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpriced_tokens: Option<u64>,
}

/// Tokens, and their cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Figures {
    /// The prompt tokens, cached or not.
    pub prompt_tokens: u64,
    /// The output tokens, including reasoning.
    pub completion_tokens: u64,
    /// The sum of prompt and output tokens.
    pub total_tokens: u64,
    /// The cost in US dollars. It is left out while no model with a price is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

/// What a being, or the whole collective, has used: by span of time with `trend`, and otherwise by being.
pub fn usage(core: &Core, range: TimeRange, being: Option<&str>, trend: bool) -> Result<UsageReport> {
    let being = being.map(|name| core.find_being(name)).transpose()?.map(|entry| entry.id);
    let (starts, end) = (range.starts(core.clock().now()), Timestamp(i64::MAX));
    let since = starts.last().copied().unwrap_or_default();
    let (spending, reserved, mut beings) = core.entity::<Ledger>(()).read(|ledger| {
        let listed = ledger.by_being().filter(|(id, _)| !trend && being.is_none_or(|only| only == *id));
        let beings: Vec<_> = listed.map(|(id, spending)| (id, range.sum(spending, since, end))).collect();
        (ledger.spending(being).cloned().unwrap_or_default(), ledger.unsettled(being, since), beings)
    })?;
    let total = range.sum(&spending, since, end);
    let shows_cost = has_prices(core)? || (total.cost + reserved).money_nanos > 0;
    let used = |spent| Used::of(spent, shows_cost);
    beings.retain(|(_, spent)| spent.cost.total_tokens() > 0);
    beings.sort_by_key(|(_, spent)| std::cmp::Reverse(spent.cost.total_tokens()));
    let beings = beings.into_iter().take(MAX_BEINGS).map(|(id, spent)| {
        Ok(UsageItem { id: Some(id), name: Some(core.being_entry(id)?.name), start: None, used: used(spent) })
    });
    let spans =
        starts.iter().zip([&end].into_iter().chain(&starts)).filter(|_| trend).map(|(&start, &end)| {
            Ok(UsageItem {
                id: None,
                name: None,
                start: Some(start),
                used: used(range.sum(&spending, start, end)),
            })
        });
    let items = beings.chain(spans).collect::<Result<_>>()?;
    let reserved = Figures::if_any(reserved, shows_cost);
    Ok(UsageReport { time_range: Some(range), since, until: None, total: used(total), reserved, items })
}

impl UsageReport {
    /// A report on a period, from what each being used or what was used from each time on.
    pub fn of_parts(
        core: &Core,
        (time_range, since, until): (Option<TimeRange>, Timestamp, Option<Timestamp>),
        (total, reserved): (Spent, Cost),
        parts: Vec<(Option<BeingId>, Option<Timestamp>, Spent)>,
    ) -> Result<Self> {
        let shows_cost = has_prices(core)? || (total.cost + reserved).money_nanos > 0;
        let item = |(id, start, spent): (Option<BeingId>, _, _)| {
            let name = id.map(|id| core.being_entry(id)).transpose()?.map(|being| being.name);
            Ok(UsageItem { id, name, start, used: Used::of(spent, shows_cost) })
        };
        let items = parts.into_iter().map(item).collect::<Result<_>>()?;
        let reserved = Figures::if_any(reserved, shows_cost);
        Ok(Self { time_range, since, until, total: Used::of(total, shows_cost), reserved, items })
    }
}

/// What the turns that worked on a project have used since it was created.
pub fn project_usage(core: &Core, project: ProjectId) -> Result<Used> {
    let spent = core.entity::<Ledger>(()).read(|ledger| ledger.of_project(project))?;
    Ok(Used::of(spent, has_prices(core)? || spent.cost.money_nanos > 0))
}

fn has_prices(core: &Core) -> Result<bool> {
    Ok(core.settings()?.profiles.values().any(|profile| profile.prices().next().is_some()))
}

impl Used {
    fn of(spent: Spent, shows_cost: bool) -> Self {
        Self {
            figures: Figures::of(spent.cost, shows_cost),
            estimated: Figures::if_any(spent.estimated, shows_cost),
            unpriced_tokens: Some(spent.unpriced_tokens).filter(|&tokens| tokens > 0),
        }
    }
}

impl Figures {
    fn of(cost: Cost, shows_cost: bool) -> Self {
        Self {
            prompt_tokens: cost.prompt_tokens,
            completion_tokens: cost.completion_tokens,
            total_tokens: cost.total_tokens(),
            cost: shows_cost.then_some(cost.money_nanos as f64 / 1e9),
        }
    }

    fn if_any(cost: Cost, shows_cost: bool) -> Option<Self> {
        (cost.total_tokens() > 0).then(|| Self::of(cost, shows_cost))
    }
}

impl std::fmt::Display for Used {
    /// Writes the amount as in `$0.42, 12000 tokens`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.figures.cost.iter().try_for_each(|&cost| write!(f, "{}, ", super::cap::dollars(cost)))?;
        write!(f, "{} tokens", self.figures.total_tokens)
    }
}

impl TimeRange {
    /// When it begins.
    pub fn start(self, now: Timestamp) -> Timestamp {
        self.starts(now).last().copied().unwrap_or_default()
    }

    /// The starts of its hours, days or months in UTC, the present one first.
    fn starts(self, now: Timestamp) -> Vec<Timestamp> {
        let back = |step_ms: i64, count: i64| {
            (0..count).map(|steps| Timestamp(start_of(now, step_ms).0 - steps * step_ms)).collect()
        };
        let month = |months| start_of_month(now).to_utc().checked_sub_months(Months::new(months));
        match self {
            Self::Today => back(HOUR_MS, 24),
            Self::Week => back(HOUR_MS, 168),
            Self::Month => back(DAY_MS, 30),
            Self::Year => (0..12).filter_map(month).map(Into::into).collect(),
        }
    }

    fn sum(self, spending: &Spending, start: Timestamp, end: Timestamp) -> Spent {
        let sums = match self {
            Self::Today | Self::Week => &spending.hours,
            Self::Month | Self::Year => &spending.days,
        };
        sums.range(start..end).map(|(_, spent)| *spent).sum()
    }
}
