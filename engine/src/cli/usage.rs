//! `silica usage` prints what model calls have cost, and `silica prices` prints list prices.

use std::path::PathBuf;

use super::{Outcome, Session, Style, To, audit_reports::Filter, output, table};
use crate::commands::{ExportUsage, Figures, ShowPrices, ShowUsage, TimeRange, UpdatePrices, Used};

#[derive(clap::Args)]
pub struct Arguments {
    /// The last 24 hours, 7 days, 30 days or 12 months, or all time [default: today, or all with a project, a
    /// conversation or a backup]
    #[arg(value_parser = ["today", "week", "month", "year", "all"], conflicts_with_all = ["since", "until"])]
    range: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Only this conversation's
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
    /// By hour, day or month, instead of by being
    #[arg(long)]
    trend: bool,
    /// With csv, a row for each day, being, project, conversation and model
    #[arg(long, value_parser = ["table", "csv"], default_value = "table")]
    format: String,
    /// The same as --format csv
    #[arg(long)]
    csv: bool,
    /// Read this backup instead of the home
    #[arg(long, value_name = "FILE")]
    pub backup: Option<PathBuf>,
}

impl Arguments {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let Self { range, filter, conversation, trend, format, csv, backup } = self;
        let time_range = match range.as_deref() {
            Some("today") => Some(TimeRange::Today),
            Some("week") => Some(TimeRange::Week),
            Some("month") => Some(TimeRange::Month),
            Some("year") => Some(TimeRange::Year),
            _ => None,
        };
        let all = range.is_some() || backup.is_some();
        let asked = ShowUsage { time_range, all, filter: filter.into(), conversation, trend };
        if csv || format == "csv" {
            return To::Stdout.write_file_text(&engine.run(ExportUsage(asked)).await?.text);
        }
        let usage = engine.run(asked).await?;
        if out.json {
            return output::json(&usage);
        }
        let used = |label, used: &Used| row(label, used.figures, used.estimated.is_some());
        let items = usage.items.iter().filter(|item| item.used.figures.total_tokens > 0).map(|item| {
            used(item.start.map(output::local_time).or(item.name.clone()).unwrap_or_default(), &item.used)
        });
        let until =
            usage.until.map(|until| format!(" until {}", output::local_time(until))).unwrap_or_default();
        let total = used(format!("all since {}{until}", output::local_time(usage.since)), &usage.total);
        let parts = [
            usage.total.estimated.map(|part| row("of that, estimated (~)".to_owned(), part, true)),
            usage.reserved.map(|part| row("reserved for calls without an answer".to_owned(), part, false)),
        ];
        let rows = items.chain([total]).chain(parts.into_iter().flatten());
        table::print([if trend { "FROM" } else { "BEING" }, "PROMPT", "OUTPUT", "TOKENS", "COST"], rows)?;
        if usage.total.figures.total_tokens == 0 && usage.time_range.is_some() {
            output::hint("Nothing was used in this time. `usage all` and `--since DATE` look further back.");
        }
        usage.total.unpriced_tokens.map_or(Ok(()), |tokens| {
            To::Stdout.line(Style::Dim, &format!("{tokens} tokens went to models whose price is not known."))
        })
    }
}

fn row(label: String, figures: Figures, has_estimate: bool) -> [String; 5] {
    let mark = if has_estimate { "~" } else { "" };
    let [prompt, output, total] = [figures.prompt_tokens, figures.completion_tokens, figures.total_tokens]
        .map(|tokens| format!("{mark}{tokens}"));
    [label, prompt, output, total, figures.cost.map(|cost| format!("{mark}${cost:.4}")).unwrap_or_default()]
}

#[derive(clap::Args)]
pub struct PriceArguments {
    /// Show this model's price, in US dollars for a million tokens
    model: Option<String>,
    /// Download the table anew, from LiteLLM's repository or from this copy of its file
    #[arg(long, value_name = "URL", conflicts_with = "model")]
    update: Option<Option<String>>,
}

impl PriceArguments {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let prices = match self.update {
            Some(url) => engine.run(UpdatePrices { url }).await?,
            None => engine.run(ShowPrices { model: self.model }).await?,
        };
        out.value(&prices, |prices| {
            format!("The price table of {} has {} models.", prices.date, prices.models)
        })?;
        let Some(listing) = prices.listing.filter(|_| !out.json) else { return Ok(()) };
        let tokens = |tokens: Option<u32>| tokens.map(|tokens| tokens.to_string()).unwrap_or_default();
        let rows = listing.price.iter().flat_map(|price| &price.0).map(|rates| {
            let [input, output, read, write] =
                [Some(rates.input), Some(rates.output), rates.cache_read, rates.cache_write]
                    .map(|rate| rate.map(|rate| format!("${rate}")).unwrap_or_default());
            let (window, most) = (tokens(listing.context_tokens), tokens(listing.max_output_tokens));
            [rates.above_tokens.to_string(), input, output, read, write, window, most]
        });
        table::print(
            ["PROMPT ABOVE", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "WINDOW", "MOST OUTPUT"],
            rows,
        )
    }
}
