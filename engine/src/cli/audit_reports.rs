//! `silica audit sent` and `silica audit report` list what left and what was called.

use silica_core::Error;

use super::{
    Outcome, Session, Style, To,
    output::{self, count},
    plain, progress,
    table::cell,
};
use crate::{
    audit::{AuditFilter, Format, SentItem},
    commands::{ListSent, Report, Summarise},
};

#[derive(clap::Args)]
pub struct Filter {
    /// Only this being's
    #[arg(long, value_name = "B")]
    being: Option<String>,
    /// Only this project's
    #[arg(long, value_name = "P")]
    project: Option<String>,
    /// Only from this time on: a date, RFC 3339, or a span back from now such as 7d
    #[arg(long, value_name = "T")]
    since: Option<String>,
    /// Only up to this time; a date includes its day
    #[arg(long, value_name = "T")]
    until: Option<String>,
}

#[derive(clap::Args)]
pub struct SentArguments {
    #[command(flatten)]
    filter: Filter,
    /// Only what went to this host or one below it
    #[arg(long, value_name = "HOST[:PORT]")]
    host: Option<String>,
    /// Write it as markdown, csv or jsonl
    #[arg(long, hide_possible_values = true)]
    format: Option<Format>,
}

#[derive(clap::Args)]
pub struct ReportArguments {
    #[command(flatten)]
    filter: Filter,
    /// html is the report to hand over; the others list each call [default: markdown, or jsonl with --json]
    #[arg(long)]
    format: Option<Format>,
}

impl From<Filter> for AuditFilter {
    fn from(Filter { being, project, since, until }: Filter) -> Self {
        Self { being, project, since, until, zone: None }
    }
}

impl SentArguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let Self { filter, host, format } = self;
        let format = format.or(session.out.json.then_some(Format::Jsonl));
        let mut list =
            ListSent { selection: Report { filter: filter.into(), format, ..Report::default() }, host };
        let mut shown = 0;
        loop {
            let page = progress::run(session, list.clone()).await?;
            shown += page.items.len();
            write(format, &page.text.unwrap_or_else(|| page.items.iter().map(paragraph).collect()))?;
            list.selection.after = page.next;
            if page.next.is_none() {
                break;
            }
        }
        if format.is_none() {
            output::hint(&format!("Data was sent {}.", count(shown, "time")));
        }
        Ok(())
    }
}

fn paragraph(item: &SentItem) -> String {
    let SentItem { seq, action, destination, .. } = item;
    let (time, being) = (output::local_time(item.time), item.being.as_deref().unwrap_or("(the engine)"));
    let project = item.project.as_ref().map(|project| format!(" in {project}")).unwrap_or_default();
    let head = format!("{:>6}  {time}  {being}{project}  {}: {action} {destination}", seq.0, cell(&item.way));
    let hash = item.sha256.map(|hash| format!("SHA-256 {hash}"));
    let size = if item.is_measured() { count(item.bytes, "byte") } else { "size unknown".to_owned() };
    let content: Vec<String> = item.file.iter().cloned().chain([size]).chain(hash).collect();
    let permissions =
        item.permissions.iter().map(|permit| format!("allowed: {}", permit.line(output::local_time)));
    let details = [content.join(", ")].into_iter().chain(item.note.clone()).chain(permissions);
    let lines = [head].into_iter().chain(details.map(|detail| format!("        {detail}")));
    lines.map(|line| plain::exact(&line) + "\n").collect()
}

impl ReportArguments {
    pub async fn run(self, session: &Session) -> Outcome {
        let (filter, format) = (self.filter.into(), self.format);
        if format == Some(Format::Html) {
            let summary = progress::run(session, Summarise(filter)).await?;
            write(format, &summary.html())?;
            return summary.fault.map_or(Ok(()), |fault| Err(Error::failed(fault).into()));
        }
        if format.is_none() && !session.out.json {
            output::hint(
                "This lists each call. With `--format html > report.html` you get a report to hand over.",
            );
        }
        let format = format.or(Some(if session.out.json { Format::Jsonl } else { Format::Markdown }));
        let mut report = Report { filter, format, ..Report::default() };
        loop {
            let page = progress::run(session, report.clone()).await?;
            write(format, &page.text.unwrap_or_default())?;
            let Some(next) = page.next else { return Ok(()) };
            report.after = Some(next);
        }
    }
}

fn write(format: Option<Format>, text: &str) -> Outcome {
    match format {
        Some(Format::Jsonl) => To::Stdout.write_verbatim(&plain::json(text)),
        Some(Format::Csv | Format::Html) => To::Stdout.write_file_text(text),
        _ => To::Stdout.write(Style::Plain, text),
    }
}
