//! `silica usage`.

use serde_json::{Value, json};

use super::{Session, failure::Outcome, output, table};

#[derive(clap::Args)]
pub struct Arguments {
    /// The last 24 hours, 7 days, 30 days or 12 months
    #[arg(default_value = "today", value_parser = ["today", "week", "month", "year"])]
    range: String,
    /// Only this being's
    #[arg(long, value_name = "B")]
    being: Option<String>,
    /// By hour, day or month, instead of by being
    #[arg(long)]
    trend: bool,
}

impl Arguments {
    pub async fn run(self, Session { link, out, .. }: &Session) -> Outcome {
        let action = if self.trend { "trend" } else { "summary" };
        let query = json!({"action": action, "time_range": self.range, "being_id": self.being});
        let usage = link.call("token_audit", query).await?;
        if out.json {
            return output::json(&usage);
        }
        let time =
            |time: &Value| serde_json::from_value(time.clone()).map(output::local_time).unwrap_or_default();
        let items = usage["items"].as_array().into_iter().flatten().filter(|item| item["total_tokens"] != 0);
        let rows = items.map(|item| {
            row(if self.trend { time(&item["start"]) } else { table::cell(&item["name"]) }, item)
        });
        let total = row(format!("all since {}", time(&usage["since"])), &usage);
        let reserved =
            usage.get("reserved").map(|held| row("reserved for calls without an answer".to_owned(), held));
        let first = if self.trend { "FROM" } else { "BEING" };
        table::print([first, "PROMPT", "OUTPUT", "TOKENS", "COST"], rows.chain([total]).chain(reserved))
    }
}

fn row(label: String, used: &Value) -> [String; 5] {
    let [prompt, output, total] =
        ["prompt_tokens", "completion_tokens", "total_tokens"].map(|field| table::cell(&used[field]));
    [label, prompt, output, total, used["cost"].as_f64().map(|cost| format!("{cost:.4}")).unwrap_or_default()]
}
