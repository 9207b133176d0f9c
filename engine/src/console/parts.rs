//! The larger parts that several pages show. The small ones are macros in `parts.html`.

use askama::{Template, filters::HtmlSafe};

use super::{context::PageContext, html, query::Query, send};
use crate::commands::{AnswerApproval, Approval, Ruling, UsageReport};

/// A question that waits for the user's answer.
#[derive(Template)]
#[template(path = "question.html")]
pub struct Question<'a> {
    pub asked: &'a Approval,
    pub page: &'a PageContext,
}

impl Question<'_> {
    /// What the asking turn works on, in words, and the path of its page.
    fn work(&self) -> Option<(String, String)> {
        let Approval { work, being, project, .. } = self.asked;
        let id = work.as_deref()?;
        let path = match (id.split_once('-')?.0, project) {
            ("task", Some(project)) => format!("/projects/{project}?tab=tasks#{id}"),
            ("task", None) => format!("/beings/{being}?tab=tasks#{id}"),
            ("timer", _) => format!("/beings/{being}?tab=timers#{id}"),
            ("trigger", _) => format!("/beings/{being}?tab=triggers#{id}"),
            ("project", _) => format!("/projects/{id}"),
            _ => format!("/chat/{id}"),
        };
        let within = project.map(|project| format!(" of {project}")).unwrap_or_default();
        Some((self.page.words(format!("{id}{within}")), path))
    }

    /// The start of the message that the asking turn answers, if it is in a conversation.
    fn message(&self) -> Option<String> {
        let turn = self.asked.turn.filter(|_| self.asked.conversation.is_some())?;
        Some(html::line(self.page.engine.core().text_at(turn).ok()?, 120))
    }
}

/// What was used in the present span of `trend`, against its caps.
#[derive(Template)]
#[template(path = "budget.html")]
pub struct Budget<'a> {
    pub label: &'a str,
    pub trend: &'a UsageReport,
    pub tokens: &'a u64,
    pub money: &'a Option<f64>,
}

/// A bar for the tokens of each span of `trend`. The cap is drawn once a bar comes near it.
#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart<'a> {
    pub label: &'a str,
    pub trend: &'a UsageReport,
    pub since: &'a str,
    pub cap: Option<&'a u64>,
}

impl Chart<'_> {
    fn peak(&self) -> u64 {
        self.trend.items.iter().map(|span| span.used.figures.total_tokens).max().unwrap_or(0)
    }

    fn drawn_cap(&self) -> Option<u64> {
        self.cap.copied().filter(|&cap| cap > 0 && self.peak() >= cap / 4)
    }

    /// The height of so many tokens, in percent of the chart.
    fn height(&self, &tokens: &u64) -> f64 {
        tokens as f64 / self.peak().max(self.drawn_cap().unwrap_or(1)) as f64 * 100.0
    }
}

/// Links to the next page of a list and back to its first.
#[derive(Template)]
#[template(path = "pager.html")]
pub struct Pager {
    first: Option<Query>,
    next: Option<Query>,
    labels: [&'static str; 2],
}

impl Pager {
    pub fn by_offset(query: &Query, next: &Option<usize>) -> Self {
        Self::by("offset", query, next, "Back to the start", "More")
    }

    pub fn by(
        key: &str,
        query: &Query,
        next: &Option<impl ToString>,
        back: &'static str,
        on: &'static str,
    ) -> Self {
        let next = next.as_ref().map(|next| query.with(key, next.to_string()));
        Self { first: query.has(key).then(|| query.with(key, "")), next, labels: [back, on] }
    }
}

impl HtmlSafe for Question<'_> {}
impl HtmlSafe for Budget<'_> {}
impl HtmlSafe for Chart<'_> {}
impl HtmlSafe for Pager {}
