//! Everything that left, with each permission that let it out.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use serde_json::json;
use silica_core::{Core, Error, Result};
use silica_events::Seq;

use crate::{
    audit::{Format, Progress, ProgressReporter, SentItem, SentReader, scope::Scope},
    commands::{Command, Context, with_progress},
};

const MAX_PAGE_ITEMS: usize = 2000;
const COLUMNS: [&str; 12] = [
    "seq",
    "time",
    "being",
    "project",
    "way",
    "action",
    "destination",
    "file",
    "bytes",
    "sha256",
    "permissions",
    "note",
];

/// Lists what left, oldest first, a page at a time. The default is all.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListSent {
    /// Only what was sent for this being.
    pub being: Option<String>,
    /// Only what was sent for this project. A destroyed one goes by its id.
    pub project: Option<String>,
    /// Only what went to this host or one below it. It may have a port.
    pub host: Option<String>,
    /// Only from this time on: a date, RFC 3339, or a span back from now such as `7d`.
    pub since: Option<String>,
    /// Only up to this time. A date includes its day.
    pub until: Option<String>,
    /// Has the page written as `text`, instead of listed in `items`. It can't be HTML.
    pub format: Option<Format>,
    /// Only after this position. The page without one has the header.
    pub after: Option<Seq>,
    /// At most this many items; 2,000 by default, and never more.
    pub limit: Option<usize>,
}

/// A page of what left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SentPage {
    /// The items, unless a format was given.
    pub items: Vec<SentItem>,
    /// The items in that format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The `after` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Seq>,
}

impl Command for ListSent {
    const METHOD: &'static str = "audit.sent";
    const WHILE_STALLED: bool = true;
    type Output = SentPage;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<SentPage> {
        if self.format == Some(Format::Html) {
            return Err(Error::invalid(
                "only the report has an HTML form: `silica audit report --format html`",
            ));
        }
        with_progress(context, move |core, reporter| {
            let page = self.page(core, reporter)?;
            let Some(format) = self.format else { return Ok(page) };
            let header = self.after.is_none().then(|| format.header("What left", &COLUMNS));
            let lines = page.items.iter().map(|item| format.line(item, || cells(item).into()));
            Ok(SentPage {
                text: Some(header.into_iter().chain(lines).collect()),
                items: Vec::new(),
                next: page.next,
            })
        })
        .await
    }
}

impl ListSent {
    /// Once the page is full, it reads on only until the items on it have ended.
    fn page(&self, core: &Core, reporter: &mut ProgressReporter) -> Result<SentPage> {
        let scope = Scope::of(core, [&self.being, &self.project, &self.since, &self.until])?;
        let room = self.limit.unwrap_or(MAX_PAGE_ITEMS).clamp(1, MAX_PAGE_ITEMS);
        let mut reader = SentReader::new(core, &scope, self.host.as_deref(), room)?;
        reporter.begin("reading", core.log.head().0);
        core.log.select(self.after.unwrap_or_default(), &SentReader::kinds(), |record| {
            reporter.reach(record.seq().0);
            reader
                .see(record)
                .map(|()| if reader.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        reader.finish()?;
        let (next, mut items) = (reader.rest_after(), reader.ended);
        items.sort_by_key(|item| item.seq);
        Ok(SentPage { items, text: None, next })
    }
}

fn cells(item: &SentItem) -> [String; COLUMNS.len()] {
    let permissions = item.permissions.iter().map(|permit| permit.line(|time| time.to_string()));
    [
        item.seq.to_string(),
        item.time.to_string(),
        item.being.clone().unwrap_or_default(),
        item.project.clone().unwrap_or_default(),
        json!(item.way).as_str().unwrap_or_default().to_owned(),
        item.action.clone(),
        item.destination.clone(),
        item.file.clone().unwrap_or_default(),
        item.bytes.to_string(),
        item.sha256.map(|hash| hash.to_string()).unwrap_or_default(),
        permissions.collect::<Vec<_>>().join("; "),
        item.note.clone().unwrap_or_default(),
    ]
}
