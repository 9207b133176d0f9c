//! Lists of calls and of what left, as Markdown, CSV or JSON lines. What a model wrote stays text in each.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::text::inert_cell;
use silica_events::{ProjectId, Seq, Timestamp, Verdict};

use super::Decided;

pub const COLUMNS: [&str; 11] =
    ["call", "time", "being", "by", "turn", "project", "tool", "arguments", "decisions", "outcome", "detail"];

/// One call in a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReportedCall {
    /// Its id.
    pub call: Seq,
    /// When it was made.
    pub time: Timestamp,
    /// The being whose call it is.
    pub being: String,
    /// Who made it: that being, a script of it, or the user.
    pub by: Option<String>,
    /// The turn that it is part of.
    pub turn: Option<Seq>,
    /// The project that it names, or else was made in.
    pub project: Option<ProjectId>,
    /// Its tool; `None` if it is erased.
    pub tool: Option<String>,
    /// Its exact arguments.
    pub arguments: Value,
    /// All that the gate decided for it, in order, and the earlier decisions that let its data out.
    pub decisions: Vec<Decided>,
    /// Where it sent data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sent_to: Vec<String>,
    /// `ok`, the code of its error, `erased`, or `open` while it has no result.
    pub outcome: String,
    /// The start of its result, or of its error's message.
    pub detail: String,
    /// The position of its `tool_finished`.
    pub finished: Option<Seq>,
}

/// How a report is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// A table.
    #[serde(alias = "md")]
    #[cfg_attr(feature = "cli", value(alias = "md"))]
    Markdown,
    /// RFC 4180, with a header.
    Csv,
    /// One JSON object a line.
    #[serde(alias = "json")]
    #[cfg_attr(feature = "cli", value(alias = "json"))]
    Jsonl,
    /// One page to hand over, which sums up instead of listing calls.
    Html,
}

impl Format {
    /// What comes before the rows.
    pub(crate) fn header(self, title: &str, columns: &[&str]) -> String {
        match self {
            Self::Markdown => {
                format!(
                    "# {}\n\n| {} |\n{}|\n",
                    markdown(title),
                    columns.join(" | "),
                    "|---".repeat(columns.len())
                )
            }
            Self::Csv => columns.join(",") + "\r\n",
            Self::Jsonl | Self::Html => String::new(),
        }
    }

    /// One row, with its line's end.
    pub(crate) fn line(self, row: &impl Serialize, cells: impl FnOnce() -> Vec<String>) -> String {
        match self {
            Self::Markdown => {
                format!("| {} |\n", cells().iter().map(|cell| markdown(cell)).collect::<Vec<_>>().join(" | "))
            }
            Self::Csv => csv_line(&cells()),
            Self::Jsonl | Self::Html => serde_json::to_string(row).unwrap_or_default() + "\n",
        }
    }
}

pub fn csv_line(cells: &[String]) -> String {
    cells.iter().map(|cell| csv(cell)).collect::<Vec<_>>().join(",") + "\r\n"
}

pub fn cells(call: &ReportedCall) -> [String; COLUMNS.len()] {
    // That the user was asked is told by the decision that their answer led to.
    let is_told_later = |index: usize| {
        call.decisions[index].verdict == Verdict::Ask
            && call.decisions[index + 1..].iter().any(|later| later.request == call.decisions[index].request)
    };
    let decisions = (0..call.decisions.len()).filter(|&index| !is_told_later(index));
    let sent = call.sent_to.iter().map(|destination| format!("sent to {destination}"));
    let decisions: Vec<String> =
        decisions.map(|index| call.decisions[index].to_string()).chain(sent).collect();
    [
        call.call.to_string(),
        call.time.to_string(),
        call.being.clone(),
        call.by.clone().unwrap_or_default(),
        call.turn.map(|turn| turn.to_string()).unwrap_or_default(),
        call.project.map(|project| project.to_string()).unwrap_or_default(),
        call.tool.clone().unwrap_or_else(|| "(erased)".to_owned()),
        if call.tool.is_some() { call.arguments.to_string() } else { String::new() },
        if decisions.is_empty() { "none needed".to_owned() } else { decisions.join("; ") },
        call.outcome.clone(),
        call.detail.clone(),
    ]
}

/// A cell that can't end its row, or become a link, a picture or HTML.
fn markdown(text: &str) -> String {
    let mut cell = String::with_capacity(text.len());
    let mut rest = text.chars();
    while let Some(c) = rest.next() {
        let starts_link = match c {
            ':' => rest.as_str().starts_with("//"),
            '.' => cell.ends_with("www"),
            _ => false,
        };
        if c.is_control() {
            cell.extend(c.escape_default());
            continue;
        }
        if starts_link || r"\|`*_[]<>&~$@".contains(c) {
            cell.push('\\');
        }
        cell.push(c);
    }
    cell
}

/// A field that a spreadsheet won't take for a formula.
fn csv(text: &str) -> String {
    let text = inert_cell(text);
    // Spreadsheets in some countries split at a semicolon.
    match text.contains([',', ';', '"', '\n', '\r', '\t']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_text() {
        assert_eq!(markdown("a|b\n![x](https://t.test) <b>"), r"a\|b\n!\[x\](https\://t.test) \<b\>");
        let fields = ["plain", "=1+1", " @x", "a,\"b\"\nc", "a;=b", "＝1"].map(csv);
        assert_eq!(fields, ["plain", "'=1+1", "' @x", "\"a,\"\"b\"\"\nc\"", "\"a;=b\"", "'＝1"]);
    }
}
