//! Everything that left, with each permission that let it out.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use serde_json::json;
use silica_core::{Core, Error, Result};
use silica_events::Seq;

use super::{AuditPage, Report};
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
#[non_exhaustive]
pub struct ListSent {
    /// The being, project, period, format and page, as for a list of calls. The format can't be HTML, and a page has
    /// up to 2,000 items.
    // It gets all other fields, and refuses those that it doesn't know.
    #[serde(flatten)]
    pub selection: Report,
    /// Only what went to this host or one below it. It may have a port.
    pub host: Option<String>,
}

impl Command for ListSent {
    const METHOD: &'static str = "audit.sent";
    const WHILE_STALLED: bool = true;
    type Output = AuditPage<SentItem>;
    type Item = Progress;

    async fn run(self, context: &Context<Progress>) -> Result<Self::Output> {
        if self.selection.format == Some(Format::Html) {
            return Err(Error::invalid(
                "only the report has an HTML form: `silica audit report --format html`",
            ));
        }
        with_progress(context, move |core, reporter| {
            Ok(AuditPage::new(&self.selection, self.page(core, reporter)?, "What left", COLUMNS, cells))
        })
        .await
    }
}

impl ListSent {
    /// Once the page is full, it reads on only until the items on it have ended.
    fn page(&self, core: &Core, reporter: &mut ProgressReporter) -> Result<(Vec<SentItem>, Option<Seq>)> {
        let scope = Scope::of(core, &self.selection.filter)?;
        let room = self.selection.limit.unwrap_or(MAX_PAGE_ITEMS).clamp(1, MAX_PAGE_ITEMS);
        let mut reader = SentReader::new(core, &scope, self.host.as_deref(), room)?;
        reporter.begin("reading", core.log.head().0);
        core.log.select(self.selection.after.unwrap_or_default(), &SentReader::kinds(), |record| {
            reporter.reach(record.seq().0);
            reader
                .see(record)
                .map(|()| if reader.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        reader.finish()?;
        let (next, mut items) = (reader.rest_after(), reader.ended);
        items.sort_by_key(|item| item.seq);
        Ok((items, next))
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
