//! What model calls have cost, and the table of prices that this is counted with.

use std::{cmp::Reverse, ops::ControlFlow};

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    model::{self, Spent},
    text,
};
use silica_events::{BeingId, ConversationId, Seq, Timestamp};
use silica_features::conversation;
use silica_models::{Listing, PRICES_URL, PriceTable};

use super::{Command, Context, blocking};
use crate::audit::{AuditFilter, scope::Scope, spending::Spending};

pub use silica_core::model::{Figures, TimeRange, UsageItem, UsageReport, Used};

/// Asks what model calls have used.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ShowUsage {
    /// The default is the last 24 hours, or all time if a project, a conversation or a date is given.
    pub time_range: Option<TimeRange>,
    /// Makes all time the default.
    pub all: bool,
    /// Whose calls. Its period stands in place of `time_range`.
    #[serde(flatten)]
    pub filter: AuditFilter,
    /// Only this conversation's, by its name or id.
    pub conversation: Option<String>,
    /// Whether the items are spans of time, and not beings.
    pub trend: bool,
}

impl Command for ShowUsage {
    const METHOD: &'static str = "usage";
    const WHILE_STALLED: bool = true;
    type Output = UsageReport;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<UsageReport> {
        if !self.is_narrowed() && (!self.all || self.time_range.is_some()) {
            return model::usage(
                core,
                self.time_range.unwrap_or_default(),
                self.filter.being.as_deref(),
                self.trend,
            );
        }
        blocking(core, move |core| {
            let scope = self.scope(core)?;
            let (spending, zone) = (self.read(core, &scope, false)?, scope.zone);
            let mut parts: Vec<(Option<BeingId>, Option<Timestamp>, Spent)> = Vec::new();
            if self.trend {
                let days = spending.by(|account| account.day).into_iter().rev();
                parts.extend(
                    days.map(|(day, total)| (None, Some(Timestamp::from(zone.start_of(day))), total.spent)),
                );
            } else {
                let beings = spending.by(|account| account.being).into_iter().filter(|(id, _)| id.is_some());
                parts.extend(beings.map(|(id, total)| (id, None, total.spent)));
                parts.sort_by_key(|(.., spent)| Reverse(spent.cost.total_tokens()));
            }
            let since = Some(*scope.times.start()).filter(|since| since.0 > i64::MIN);
            let until = self.filter.until.as_ref().map(|_| *scope.times.end());
            let period = (self.time_range, since.unwrap_or(core.log.envelope(Seq(1))?.time), until);
            let total = spending.total();
            UsageReport::of_parts(core, period, (total.spent, total.reserved), parts)
        })
        .await
    }
}

impl ShowUsage {
    /// Whether the answer takes more than the ledger's sums.
    fn is_narrowed(&self) -> bool {
        [&self.filter.since, &self.filter.until, &self.filter.project, &self.conversation]
            .iter()
            .any(|given| given.is_some())
    }

    fn scope(&self, core: &Core) -> Result<Scope> {
        if self.time_range.is_some() && (self.filter.since.is_some() || self.filter.until.is_some()) {
            return Err(Error::invalid("give either a range such as `week`, or dates"));
        }
        let mut scope = Scope::of(core, &self.filter)?;
        if let Some(range) = self.time_range.or((!self.all && !self.is_narrowed()).then(TimeRange::default)) {
            scope.times = range.start(core.clock().now())..=Timestamp(i64::MAX);
        }
        Ok(scope)
    }

    fn read<'a>(&self, core: &'a Core, scope: &'a Scope, by_conversation: bool) -> Result<Spending<'a>> {
        // A conversation that was deleted has cost something too, and goes by its id.
        let find = |name: &String| match name.parse::<ConversationId>() {
            Ok(id) if id.0 <= core.log.head() => Ok(id),
            _ => conversation::find(core, scope.being, name).map(|listing| listing.id()),
        };
        let mut spending = Spending::new(core, scope)?;
        spending.conversation = self.conversation.as_ref().map(find).transpose()?;
        spending.by_conversation = by_conversation;
        core.log
            .select(Seq::START, &Spending::KINDS, |record| spending.see(record).map(ControlFlow::Continue))?;
        spending.finish()?;
        Ok(spending)
    }
}

/// Asks for the same as CSV, with a row for each day, being, project, conversation and model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExportUsage(pub ShowUsage);

/// What model calls have used, as CSV.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExportedUsage {
    /// The file's text.
    pub text: String,
}

impl Command for ExportUsage {
    const METHOD: &'static str = "usage.export";
    const WHILE_STALLED: bool = true;
    type Output = ExportedUsage;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<ExportedUsage> {
        blocking(core, move |core| {
            let scope = self.0.scope(core)?;
            Ok(ExportedUsage { text: self.0.read(core, &scope, true)?.csv() })
        })
        .await
    }
}

/// Asks which price table is in use, and what it says of a model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShowPrices {
    /// A model's name, as its maker writes it.
    pub model: Option<String>,
}

/// Downloads the price table anew. If that fails, the present one stays.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UpdatePrices {
    /// A copy of LiteLLM's `model_prices_and_context_window.json`; by default the one in its repository.
    pub url: Option<String>,
}

/// The price table that is in use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prices {
    /// The day on which it was made.
    pub date: String,
    /// How many models it has.
    pub models: usize,
    /// What it says of the model that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Listing>,
}

impl Prices {
    fn of(table: &PriceTable, listing: Option<Listing>) -> Self {
        Self { date: table.date().to_owned(), models: table.models(), listing }
    }
}

impl Command for ShowPrices {
    const METHOD: &'static str = "prices";
    type Output = Prices;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Prices> {
        let table = model::downloaded_prices(core).await.unwrap_or(PriceTable::BUNDLED);
        let Some(name) = self.model else { return Ok(Prices::of(&table, None)) };
        let listing = model::listing(core, None, &name).await.ok_or_else(|| {
            let (date, name) = (table.date(), text::brief(&name));
            Error::not_found(format!(
                "the table of {date} has no `{name}`; `silica prices --update` downloads it anew"
            ))
        })?;
        Ok(Prices::of(&table, Some(listing)))
    }
}

impl Command for UpdatePrices {
    const METHOD: &'static str = "prices.update";
    type Output = Prices;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Prices> {
        Ok(Prices::of(&model::update_prices(core, self.url.as_deref().unwrap_or(PRICES_URL)).await?, None))
    }
}
