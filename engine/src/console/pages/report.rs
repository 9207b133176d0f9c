//! The report that the audit opens with, and its downloads.

use askama::Template;
use axum::{extract::Path, http::header, response::IntoResponse};
use silica_core::{Error, Result};
use silica_tools::silicon_manager::BeingView;

use crate::{
    audit::{AuditFilter, Format, Summary},
    commands::{ExportUsage, ListSent, Report, ShowUsage, Summarise},
    console::context::{Frame, PageContext, PageResult},
};

#[derive(Template)]
#[template(path = "audit_report.html")]
struct ReportPage {
    page: PageContext,
    /// The error is that of a mistyped filter, which is shown beside its form.
    summary: Result<Summary>,
    beings: Vec<BeingView>,
}

fn filter(page: &PageContext) -> AuditFilter {
    let [being, project, since, until, zone] =
        ["of", "project", "from", "to", "zone"].map(|name| page.query.get(name));
    AuditFilter { being, project, since, until, zone }
}

/// The page stays as it is when the log grows, since making it reads the whole log.
pub async fn page(page: PageContext) -> PageResult {
    let (summary, beings) = (page.engine.run(Summarise(filter(&page))).await, page.beings().await?);
    Frame { still: true, ..page.frame("audit", "Audit") }.show(ReportPage { page, summary, beings }).await
}

pub async fn export(page: PageContext, Path(name): Path<String>) -> PageResult<impl IntoResponse> {
    let (media_type, text) = match name.as_str() {
        "report.html" => ("text/html", page.engine.run(Summarise(filter(&page))).await?.html()),
        "usage.csv" => {
            let usage = ShowUsage { filter: filter(&page), all: true, ..ShowUsage::default() };
            ("text/csv", page.engine.run(ExportUsage(usage)).await?.text)
        }
        "sent.csv" => {
            let selection = Report { filter: filter(&page), format: Some(Format::Csv), ..Report::default() };
            let (mut list, mut text) = (ListSent { selection, host: None }, String::new());
            loop {
                let listed = page.engine.run(list.clone()).await?;
                text.extend(listed.text);
                list.selection.after = listed.next;
                if listed.next.is_none() {
                    break ("text/csv", text);
                }
            }
        }
        _ => return Err(Error::not_found("there is no such file").into()),
    };
    let (media_type, disposition) =
        (format!("{media_type}; charset=utf-8"), format!("attachment; filename=\"silica-{name}\""));
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, disposition)], text))
}
