//! Finding a table among a file's lines: its headings, and the lines above and below that are not its rows.

use silica_core::{Error, Result, text};
use silica_events::SqlValue;
use unicode_normalization::UnicodeNormalization;

use super::{FileFormat, Line, cells};
use crate::database::{columns::LONGEST_NAME_CHARS, values};

/// A table's usual width is judged from this many lines.
const SAMPLE_LINES: usize = 1000;
const MOST_FOOTER_LINES: usize = 20;
const TOTALS: [&str; 10] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "totaal", "totale", "合计"];

pub(super) struct Layout {
    /// Each column's name, and the index of its cells.
    pub columns: Vec<(String, usize)>,
    pub has_header: bool,
    pub lines: Vec<Line>,
    pub notes: Vec<String>,
}

#[derive(PartialEq)]
enum Kind {
    Empty,
    Text,
    /// A year may also be a heading.
    Year,
    Number,
    Date,
}

impl Line {
    pub(super) fn cell(&self, index: usize) -> &SqlValue {
        self.cells.get(index).unwrap_or(&SqlValue::Null)
    }

    /// The number of cells up to the last that is not empty.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| *cell != SqlValue::Null).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> impl Iterator<Item = &SqlValue> {
        self.cells.iter().filter(|cell| **cell != SqlValue::Null)
    }

    fn kind(&self, index: usize) -> Kind {
        let of_number = |number: &SqlValue| {
            if matches!(number, SqlValue::Integer(1900..=2100)) { Kind::Year } else { Kind::Number }
        };
        match self.cell(index) {
            SqlValue::Null => Kind::Empty,
            SqlValue::Text(text)
                if cells::date(text, true).or_else(|| cells::date(text, false)).is_some() =>
            {
                Kind::Date
            }
            SqlValue::Text(text) => cells::amount(text, '.')
                .or_else(|| cells::amount(text, ','))
                .map_or(Kind::Text, |it| of_number(&it.value)),
            number => of_number(number),
        }
    }

    /// Whether it has a number or a date where the next line has one too, or has both, which headings don't.
    fn is_data(&self, next: Option<&Self>) -> bool {
        let has = |kind: Kind| (0..self.cells.len()).any(|index| self.kind(index) == kind);
        (has(Kind::Date) && has(Kind::Number))
            || (0..self.cells.len()).any(|index| {
                let kind = self.kind(index);
                matches!(kind, Kind::Number | Kind::Date) && next.is_none_or(|next| next.kind(index) == kind)
            })
    }
}

impl Layout {
    /// `is_delimited` says that the lines are from a text, where a stray delimiter moves the cells after it.
    pub fn of(mut lines: Vec<Line>, given: &FileFormat, is_delimited: bool) -> Result<Self> {
        let wanted = given.first_line.unwrap_or(0)..=given.last_line.unwrap_or(usize::MAX);
        lines.retain(|line| wanted.contains(&line.number));
        if lines.is_empty() {
            return Err(Error::invalid("the file has no rows"));
        }
        let (usual, mut notes) = (usual_width(&lines), Vec::new());
        let start = if given.first_line.is_some() { 0 } else { start(&lines, usual) };
        notes.extend(left_out(lines.drain(..start), "above the table", "first_line"));
        let has_header = given.header.unwrap_or_else(|| !lines[0].is_data(lines.get(1)));
        let header = has_header.then(|| lines.remove(0));
        if !has_header && given.header.is_none() {
            notes.push(
                r#"The first line was read as a row; if it has headings, give `format` {"header": true}."#
                    .into(),
            );
        }
        // A file of several pages repeats its headings.
        lines.retain(|line| header.as_ref().is_none_or(|header| line.cells != header.cells || usual == 1));
        let end = if given.last_line.is_some() { lines.len() } else { end(&lines, usual, is_delimited) };
        notes.extend(left_out(lines.drain(end..), "below the table", "last_line"));

        let width = header.iter().map(|header| header.cells.len()).fold(usual, usize::max);
        if let Some(line) = lines.iter().find(|line| has_header && is_delimited && line.extent() > width) {
            return Err(Error::invalid(format!(
                "line {} has {} cells, and the table {width}; a text with the delimiter in it needs quotation marks",
                line.number,
                line.extent()
            )));
        }
        let width = lines.iter().map(Line::extent).fold(width, usize::max);
        super::check_size(width.saturating_mul(lines.len().max(width)))?;
        let mut columns: Vec<(String, usize)> = Vec::new();
        for index in 0..width {
            let heading =
                header.as_ref().map(|header| name(header.cell(index))).filter(|name| !name.is_empty());
            if heading.is_none()
                && index >= usual
                && lines.iter().all(|line| *line.cell(index) == SqlValue::Null)
            {
                continue;
            }
            let stem = heading.unwrap_or_else(|| format!("column_{}", index + 1));
            let is_free = |name: &String| {
                let taken = columns.iter().map(|(name, _)| name.as_str()).chain([values::ROW_ID]);
                !taken.map(str::to_lowercase).any(|taken| taken == name.to_lowercase())
            };
            let mut names =
                std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
            let free = names.find(is_free).unwrap_or_default();
            columns.push((free, index));
        }
        Ok(Self { columns, has_header, lines, notes })
    }
}

/// The width of the line that the median cell is in, so that short lines around the table count for little.
fn usual_width(lines: &[Line]) -> usize {
    let mut widths =
        Vec::from_iter(lines.iter().take(SAMPLE_LINES).flat_map(|line| line.filled().map(|_| line.extent())));
    widths.sort_unstable();
    widths.get(widths.len() / 2).copied().unwrap_or(1)
}

/// The index of the table's first line.
fn start(lines: &[Line], usual: usize) -> usize {
    let is_full = |line: &Line| line.filled().count() * 2 > usual;
    let is_data = |index: usize| lines[index].is_data(lines.get(index + 1));
    let wide = lines
        .iter()
        .position(|line| line.extent() >= usual && (is_full(line) || line.is_data(None)))
        .unwrap_or(0);
    // Rows that end in empty cells are as much a part of the table, and its last columns may have no heading.
    let is_row = |line: &Line| line.is_data(lines.get(wide)) && is_full(line);
    let first = wide - lines.iter().take(wide).rev().take_while(|line| is_row(line)).count();
    // An account's summary may be as wide as the table, from whose headings a gap sets it off.
    let follows_summary = |&index: &usize| {
        matches!(lines.get(index - 1..index + 2), Some([above, line, below])
            if line.follows_gap
                && line.cells != lines[first].cells
                && (0..usual).all(|cell| line.kind(cell) == Kind::Text)
                && above.is_data(None)
                && below.is_data(None))
    };
    if let Some(headings) = (first + 1..first + 3).find(follows_summary) {
        return headings;
    }
    match first.checked_sub(1) {
        Some(above)
            if (first < wide || is_data(first)) && is_full(&lines[above]) && !lines[above].is_data(None) =>
        {
            above
        }
        _ => first,
    }
}

/// The index of the first line below the table: a total, a closing balance or a remark.
fn end(lines: &[Line], usual: usize, is_delimited: bool) -> usize {
    let sample = || lines.iter().take(SAMPLE_LINES);
    let mut counts = Vec::from_iter(sample().map(|line| line.filled().count()));
    counts.sort_unstable();
    let filled = counts.get(counts.len() / 2).copied().unwrap_or(0);
    let dates = (0..usual)
        .find(|&index| sample().filter(|line| line.kind(index) == Kind::Date).count() * 2 > counts.len());
    let is_sparse = |line: &Line| line.filled().count() * 2 <= filled;
    let is_short = |line: &Line| line.filled().count() < filled && line.filled().count() * 2 <= usual;
    let is_undated = |line: &Line| dates.is_some_and(|index| line.kind(index) != Kind::Date);
    let is_footer = |line: &Line| {
        let is_total = matches!(line.filled().next(), Some(SqlValue::Text(word)) if TOTALS.contains(&word.to_lowercase().trim_end_matches(':')));
        let is_remark = is_delimited && line.cells.len() == 1 && usual > 2;
        (is_total && usual > 1 && (dates.is_none() || is_undated(line)))
            || is_remark
            || (is_undated(line) && (is_sparse(line) || is_short(line)))
    };
    let last = lines.len().saturating_sub(MOST_FOOTER_LINES).max(1)..lines.len();
    let is_rest = |&from: &usize| {
        lines.iter().skip(from).all(|line| {
            is_footer(line) || (lines[from].follows_gap && is_sparse(line) && !line.is_data(lines.first()))
        })
    };
    last.into_iter().find(is_rest).unwrap_or(lines.len())
}

/// A heading on one line, and no longer than a column's name may be.
fn name(heading: &SqlValue) -> String {
    let heading = shown(heading);
    let words = heading.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words
        .collect::<Vec<_>>()
        .join(" ")
        .nfc()
        .take(LONGEST_NAME_CHARS)
        .collect::<String>()
        .trim_end()
        .to_owned()
}

fn shown(cell: &SqlValue) -> String {
    match cell {
        SqlValue::Null => String::new(),
        SqlValue::Text(text) => text.clone(),
        number => values::to_json(number).to_string(),
    }
}

fn left_out(lines: impl Iterator<Item = Line>, place: &str, option: &str) -> Option<String> {
    let quote = |line: Line| {
        format!(
            "{} ({})",
            line.number,
            text::excerpt(&line.filled().map(shown).collect::<Vec<_>>().join(" | "), 60)
        )
    };
    let lines: Vec<String> = lines.map(quote).collect();
    (!lines.is_empty()).then(|| {
        format!(
            "These lines {place} were left out, which `{option}` in `format` changes: {}.",
            text::list(lines)
        )
    })
}
