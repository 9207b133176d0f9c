//! Every call of a being, project or period, with who allowed it and what came of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, text};
use silica_events::{
    CallOutcome, DataSent, Owner, PermissionDecided, Record, Seq, Stream, ToolCalled, ToolFinished,
};

use super::AuditPage;
use crate::{
    audit::{
        AuditFilter, Decided, Format, Progress, ProgressReporter, Summary, describe,
        format::{COLUMNS, cells},
        scope::Scope,
    },
    commands::{Command, Context, with_progress},
};

pub use crate::audit::format::ReportedCall;

/// A page ends with this many calls, or once their arguments have this many bytes.
const DEFAULT_PAGE_ITEMS: usize = 1000;
const PAGE_BYTES: usize = 2 << 20;
const DETAIL_BYTES: usize = 500;
/// A call's row names this many of the places that it sent to.
const MAX_DESTINATIONS: usize = 20;

/// Lists calls, oldest first, a page at a time. The default is all.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Report {
    /// Whose calls, and of which period.
    #[serde(flatten)]
    pub filter: AuditFilter,
    /// Has the page written as `text`, instead of listed in `items`.
    pub format: Option<Format>,
    /// Only after this position. The page without one has the header.
    pub after: Option<Seq>,
    /// At most this many calls; 1,000 by default, and never more.
    pub limit: Option<usize>,
}

/// A page of a report.
pub type ReportPage = AuditPage<ReportedCall>;

impl Command for Report {
    const METHOD: &'static str = "audit.report";
    type Output = ReportPage;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<ReportPage> {
        with_progress(context, move |core, reporter| {
            if self.format == Some(Format::Html) {
                let text = Some(Summary::of(core, &Scope::of(core, &self.filter)?, reporter)?.html());
                return Ok(AuditPage { items: Vec::new(), text, next: None });
            }
            Ok(AuditPage::new(&self, self.page(core, reporter)?, &self.title(core), COLUMNS, cells))
        })
        .await
    }
}

/// Verifies the log, and sums up what left, who allowed it and what it cost. The default is the whole log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Summarise(pub AuditFilter);

impl Command for Summarise {
    const METHOD: &'static str = "audit.summary";
    type Output = Summary;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Summary> {
        with_progress(context, move |core, reporter| Summary::of(core, &Scope::of(core, &self.0)?, reporter))
            .await
    }
}

impl Report {
    fn title(&self, core: &Core) -> String {
        let AuditFilter { being, project, since, until, .. } = &self.filter;
        let parts = [("of", being), ("in", project), ("since", since), ("until", until)];
        let parts = parts.into_iter().filter_map(|(word, part)| Some(format!(" {word} {}", part.as_ref()?)));
        format!("Calls{}, as of {}", String::from_iter(parts), core.clock().now())
    }

    /// Once the page is full, it reads on only until the calls on it have their results.
    fn page(&self, core: &Core, reporter: &mut ProgressReporter) -> Result<(Vec<ReportedCall>, Option<Seq>)> {
        let (scope, most) = (
            Scope::of(core, &self.filter)?,
            self.limit.unwrap_or(DEFAULT_PAGE_ITEMS).clamp(1, DEFAULT_PAGE_ITEMS),
        );
        let (mut calls, mut open, mut bytes, mut next) = (BTreeMap::new(), 0, 0, None);
        reporter.begin("reading calls", core.log.head().0);
        for record in core.log.scan(self.after.unwrap_or_default()) {
            let record = record?;
            reporter.reach(record.seq().0);
            if record.is::<ToolCalled>() && next.is_none() {
                let Some(call) = scope.admit(core, &record)? else { continue };
                if calls.len() < most && bytes < PAGE_BYTES {
                    calls.insert(call.call, call);
                    (open, bytes) = (open + 1, bytes + record.envelope.body_bytes as usize);
                } else {
                    next = calls.keys().next_back().copied();
                }
            } else if let Some(decided) = record.get::<PermissionDecided>()
                && let Some(call) = calls.get_mut(&decided.call)
            {
                call.decisions.push(Decided::of(core, &record, decided)?);
            } else if let Some(sent) = record.get::<DataSent>()
                && let Some(call) = record.envelope.cause.and_then(|call| calls.get_mut(&call))
            {
                call.add_sent(core, sent)?;
            } else if record.is::<ToolFinished>()
                && let Some(call) = record.envelope.cause.and_then(|call| calls.get_mut(&call))
            {
                call.finish(&record);
                open -= 1;
            }
            if next.is_some() && open == 0 {
                break;
            }
        }
        Ok((calls.into_values().collect(), next))
    }
}

impl Scope {
    fn admit(&self, core: &Core, record: &Record) -> Result<Option<ReportedCall>> {
        let Stream::Being(being) = record.envelope.stream else { return Ok(None) };
        if !self.times.contains(&record.time()) || self.being.is_some_and(|wanted| wanted != being) {
            return Ok(None);
        }
        let named = if let Owner::Project(project) = record.envelope.owner { Some(project) } else { None };
        let ((turn, made_in), called) =
            (describe::turn_and_project(core, record.seq())?, record.get::<ToolCalled>());
        if self.project.is_some() && ![named, made_in].contains(&self.project) {
            return Ok(None);
        }
        Ok(Some(ReportedCall {
            call: record.seq(),
            time: record.time(),
            being: core.being_entry(being)?.name,
            by: describe::actor(core, record)?,
            turn,
            project: named.or(made_in),
            tool: called.map(|called| called.tool.clone()),
            arguments: called.map(|called| called.arguments.to_value()).unwrap_or_default(),
            decisions: Vec::new(),
            sent_to: Vec::new(),
            outcome: "open".to_owned(),
            detail: String::new(),
            finished: None,
        }))
    }
}

impl ReportedCall {
    fn add_sent(&mut self, core: &Core, sent: &DataSent) -> Result<()> {
        if self.sent_to.len() < MAX_DESTINATIONS && !self.sent_to.contains(&sent.destination) {
            self.sent_to.push(sent.destination.clone());
        }
        for &decision in &sent.allowed_by {
            if self.decisions.iter().all(|known| known.seq != decision) {
                let record = core.log.record(decision)?;
                self.decisions
                    .extend(record.get().map(|decided| Decided::of(core, &record, decided)).transpose()?);
            }
        }
        Ok(())
    }

    fn finish(&mut self, record: &Record) {
        let (outcome, detail) = match record.get::<ToolFinished>().map(|finished| &finished.outcome) {
            Some(CallOutcome::Result(result)) => ("ok", result.as_str()),
            Some(CallOutcome::Error { code, message }) => (code.name(), message.as_str()),
            None => ("erased", ""),
        };
        (self.outcome, self.detail) = (outcome.to_owned(), text::excerpt(detail, DETAIL_BYTES));
        self.finished = Some(record.seq());
    }
}
