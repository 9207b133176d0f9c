//! Prometheus metrics, in its text format.

use std::fmt::{Display, Write};

use axum::{http::header, response::IntoResponse};
use serde_json::{Value, json};

use super::pages::{Unshown, Visit};
use crate::commands::{Status, Supervisors};

pub async fn serve(visit: Visit) -> Result<impl IntoResponse, Unshown> {
    let (status, tree) = (visit.run(Status {}).await?, visit.run(Supervisors {}).await?);
    let mut metrics = Metrics::default();
    metrics.family("info", "gauge", "The engine's version.");
    metrics.sample(&[("version", &status.version)], 1);
    metrics.family("events_total", "counter", "Events on disk.");
    metrics.sample(&[], status.events);
    for (name, help, value) in [
        ("log_stalled", "1 while the log can't be written.", usize::from(status.stalled.is_some())),
        ("beings", "Beings that are not retired.", status.beings),
        ("open_turns", "Turns that run or wait.", status.open_turns),
        ("open_calls", "Tool calls without a result.", status.open_calls),
        ("open_questions", "Questions that wait for the user.", status.open_questions),
        ("unread_notices", "Notices that the user has not read.", status.unread),
        ("awake_entities", "Entities in memory.", status.awake),
        ("busy_workers", "Workers that are running a call.", tree.busy_workers),
    ] {
        metrics.family(name, "gauge", help);
        metrics.sample(&[], value);
    }
    let crashed = || tree.tools.iter().chain(&tree.entities).filter(|child| child.crashes > 0);
    metrics.family("recent_crashes", "gauge", "How often a tool or an entity has crashed lately.");
    crashed().for_each(|child| metrics.sample(&[("worker", &child.name)], child.crashes));
    metrics.family("breaker_open", "gauge", "1 while its work is refused.");
    crashed().for_each(|child| {
        metrics.sample(&[("worker", &child.name)], u8::from(child.refusing_until.is_some()))
    });

    let trend = |range| visit.look("token_audit", json!({"action": "trend", "time_range": range}));
    let (days, months) = (trend("month").await?, trend("year").await?);
    let budgets = visit.look("config", json!({"action": "read", "key": "budgets"})).await?;
    metrics.spending([("day", &days["items"][0]), ("month", &months["items"][0])], &budgets["value"]);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.text))
}

#[derive(Default)]
struct Metrics {
    text: String,
    family: &'static str,
}

impl Metrics {
    fn spending(&mut self, periods: [(&str, &Value); 2], budgets: &Value) {
        self.family("tokens", "gauge", "Tokens used in the present day or month of UTC.");
        for (period, spent) in periods {
            for kind in ["prompt", "completion"] {
                self.sample(&[("period", period), ("kind", kind)], &spent[format!("{kind}_tokens")]);
            }
        }
        self.family("money", "gauge", "What they cost, where prices are set.");
        for (period, spent) in periods.iter().filter(|(_, spent)| spent["cost"].is_number()) {
            self.sample(&[("period", period)], &spent["cost"]);
        }
        for (name, unit) in [("budget_tokens", "tokens"), ("budget_money", "money")] {
            self.family(name, "gauge", "The collective's cap for a day or a month.");
            for (period, _) in periods {
                if let Some(cap) = budgets[format!("{period}_{unit}")].as_number() {
                    self.sample(&[("period", period)], cap);
                }
            }
        }
    }

    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP silica_{name} {help}\n# TYPE silica_{name} {kind}");
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let label = |(name, value): &(&str, &str)| {
            format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let labels = match labels {
            [] => String::new(),
            _ => format!("{{{}}}", labels.iter().map(label).collect::<Vec<_>>().join(",")),
        };
        let _ = writeln!(self.text, "silica_{}{labels} {value}", self.family);
    }
}
