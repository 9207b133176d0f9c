//! A document of sentences and tables, and its form as HTML. Every text in it stays text.

use serde::{Deserialize, Serialize};

use crate::plain;

/// The columns that are set as numbers, as code, on one line, and as times.
const NUMBERS: [&str; 6] = ["Times", "Size", "Requests", "Tokens", "Cost", "Event"];
const CODE: [&str; 1] = ["SHA-256"];
const UNBROKEN: [&str; 2] = ["No.", "Day"];
const TIMES: [&str; 3] = ["When", "When, for whom", "First, for whom"];
/// The columns of addresses and paths, which may break anywhere.
const LONG: [&str; 5] = ["Destination", "File", "What", "Permission", "Reason"];

/// A part of a document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Section {
    /// Its heading.
    pub heading: String,
    /// Its paragraphs. One may begin with a label and a tab.
    pub paragraphs: Vec<String>,
    /// The tables that follow them.
    pub tables: Vec<Table>,
}

/// A table of texts, in which a cell may have several lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Table {
    /// The names of its columns.
    pub columns: Vec<String>,
    /// Its rows.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn new<const N: usize>(
        columns: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self { columns: columns.map(str::to_owned).into(), rows: rows.into_iter().map(Vec::from).collect() }
    }

    fn html(&self) -> String {
        let class = |column: &String| {
            let classes = [
                (&NUMBERS[..], "number"),
                (&CODE[..], "code"),
                (&UNBROKEN[..], "unbroken"),
                (&TIMES[..], "when"),
                (&LONG[..], "long"),
            ];
            let class = classes.iter().find(|(columns, _)| columns.contains(&column.as_str()));
            class.map(|(_, class)| format!(" class=\"{class}\"")).unwrap_or_default()
        };
        let classes: Vec<String> = self.columns.iter().map(class).collect();
        let row = |tag: &str, cells: &[String]| {
            let cells = cells
                .iter()
                .zip(&classes)
                .map(|(cell, class)| format!("<{tag}{class}>{}</{tag}>", escape(cell)));
            format!("<tr>{}</tr>\n", String::from_iter(cells))
        };
        let body: String = self.rows.iter().map(|cells| row("td", cells)).collect();
        let head = row("th", &self.columns);
        format!(
            "<div class=\"scrolls\"><table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody></table></div>\n"
        )
    }
}

impl Section {
    /// A section without those of the tables that have no rows.
    pub(super) fn new(heading: &str, paragraphs: Vec<String>, mut tables: Vec<Table>) -> Self {
        tables.retain(|table| !table.rows.is_empty());
        Self { heading: heading.to_owned(), paragraphs, tables }
    }

    pub(crate) fn html(&self) -> String {
        let paragraph = |text: &String| match text.split_once('\t') {
            Some((label, text)) => {
                format!("<p class=\"fact\"><b>{}</b> <span>{}</span></p>\n", escape(label), escape(text))
            }
            None => format!("<p>{}</p>\n", escape(text)),
        };
        let parts: String =
            self.paragraphs.iter().map(paragraph).chain(self.tables.iter().map(Table::html)).collect();
        format!("<section class=\"panel\">\n<h2>{}</h2>\n{parts}</section>\n", escape(&self.heading))
    }
}

/// One file that loads nothing and runs nothing.
pub(crate) fn file<'a>(title: &str, sections: impl IntoIterator<Item = &'a Section>) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n",
        title = escape(title),
        style = include_str!("report.css"),
        body = String::from_iter(sections.into_iter().map(Section::html)),
    )
}

/// Characters that would hide or reorder text are shown as escapes.
fn escape(text: &str) -> String {
    let line = |line| plain::exact(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.split('\n').map(line).collect::<Vec<_>>().join("<br>")
}
