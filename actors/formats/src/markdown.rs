//! The Markdown that all readers write: its tables and its escapes.

use serde::{Deserialize, Serialize};

/// A document as Markdown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// The title that it gives itself.
    pub title: Option<String>,
    /// Its content.
    pub markdown: String,
    /// Whether navigation, a cookie banner or a footer was dropped.
    pub is_trimmed: bool,
}

/// A table whose first row is the header. Nothing is padded, and a row ends at its last value.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut table = String::new();
    for (index, row) in rows.iter().enumerate() {
        let cells = if index == 0 { width } else { row.len().max(1) };
        for column in 0..cells {
            table.extend(["| ", &row.get(column).map(|text| cell(text)).unwrap_or_default(), " "]);
        }
        table.push_str("|\n");
        if index == 0 {
            table.extend([&"| --- ".repeat(width), "|\n"]);
        }
    }
    table
}

/// Puts a cell's text on one line. A table inside it keeps its rows, without the rule under its header.
fn cell(text: &str) -> String {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("| --- |"));
    lines.collect::<Vec<_>>().join("<br>").replace("\\|", "|").replace('|', "\\|")
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Markdown without its escapes, its marks of emphasis and its empty lines. A secret that those break up is
/// whole again in it.
pub fn without_markup(markdown: &str) -> String {
    let (mut plain, mut chars) = (String::with_capacity(markdown.len()), markdown.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '\\' => plain.push(chars.next_if(char::is_ascii_punctuation).unwrap_or(c)),
            '*' | '~' | '`' => {}
            _ => plain.push(c),
        }
    }
    plain.replace("<br>", "\n").replace("  \n", "\n").replace("\n\n", "\n")
}

/// The converter escapes whatever could be markup in any dialect, but a model would copy the
/// backslashes in `AT\&T`, `\$5`, `\[1\]` and `snake\_case`. Code is not escaped, and stays as it is.
pub(crate) fn without_needless_escapes(markdown: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(markdown.len()), markdown);
    while let Some(at) = rest.find(['\\', '`']) {
        let (before, from) = rest.split_at(at);
        plain.push_str(before);
        let kept = if let Some(escaped) = from.strip_prefix('\\') {
            let mut after = escaped.chars();
            let (sign, after) = (after.next(), after.as_str());
            let is_needless = match sign {
                Some('$' | '[') => true,
                Some(']') => !after.starts_with('('),
                Some('&') => !after
                    .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#')
                    .starts_with(';'),
                Some('~') => !plain.ends_with('~') && !after.starts_with("\\~"),
                Some('-' | '+') if after.starts_with(|c: char| c.is_ascii_digit()) => true,
                Some('-' | '+' | '.' | ')' | '=' | '>') => !could_start_block(&plain),
                Some('_') => {
                    plain.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)
                }
                _ => false,
            };
            rest = if is_needless { escaped } else { from };
            rest.len() - after.len()
        } else {
            let (fence, code) = from.split_at(from.len() - from.trim_start_matches('`').len());
            rest = from;
            code.find(fence).map_or(fence.len(), |length| length + 2 * fence.len())
        };
        let (kept, later) = rest.split_at(kept);
        plain.push_str(kept);
        rest = later;
    }
    plain + rest
}

/// Escapes text for the content or a quoted attribute of HTML and XML.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Whether a sign after this text could start a list, a quotation or a rule.
fn could_start_block(before: &str) -> bool {
    let is_mark = |c: char| c.is_ascii_digit() || matches!(c, ' ' | '-' | '>');
    let before = before.trim_end_matches(is_mark);
    before.is_empty() || before.ends_with('\n')
}

/// Drops empty list items, repeated empty lines and stray spaces at line ends, except in code.
pub(crate) fn without_gaps(markdown: &str) -> String {
    let (mut kept, mut fence) = (String::with_capacity(markdown.len()), None);
    for line in markdown.lines() {
        let words = line.trim();
        let ticks = words.len() - words.trim_start_matches('`').len();
        let is_code = fence.is_some();
        fence = if is_code { fence.filter(|&open| ticks < open) } else { (ticks >= 3).then_some(ticks) };
        match words {
            _ if is_code => kept.extend([line, "\n"]),
            "-" => {}
            "" if kept.ends_with("\n\n") => {}
            "" => {
                kept.truncate(kept.trim_end().len());
                kept.push_str("\n\n");
            }
            _ if line.ends_with("  ") => kept.extend([line.trim_end(), "  \n"]),
            _ => kept.extend([line.trim_end(), "\n"]),
        }
    }
    kept.trim().to_owned()
}
