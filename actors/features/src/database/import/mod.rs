//! Importing a CSV file or a sheet, as banks and spreadsheets save them.
//!
//! `delimited` splits text into lines of cells, `layout` finds the table among them, `formats` works out how
//! each column writes its numbers and dates, and `rows` plans the write.

mod cells;
mod delimited;
mod formats;
mod layout;
mod originals;
mod rows;

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result};
use silica_events::SqlValue;

pub(super) use self::rows::{Target, plan};
use self::{formats::Format, layout::Layout};

const MOST_CELLS: usize = 3_000_000;

/// The content of a file to import, with known secrets masked.
#[derive(Debug)]
pub enum Source {
    /// The text of a CSV file.
    Text(String),
    /// The lines of a sheet, and what the result is to say about the choice of it.
    Sheet(Vec<Line>, Option<String>),
}

/// A row of a file that is not empty.
#[derive(Debug)]
pub struct Line {
    /// Its number in a sheet, or that of its first line in a text, from 1.
    pub number: usize,
    /// Whether an empty line is before it.
    pub follows_gap: bool,
    /// Its cells. An empty one is null.
    pub cells: Vec<SqlValue>,
}

/// How a file is written, where that can't be seen from it or is seen wrongly.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileFormat {
    /// The table's first line, which has its headings if there are any.
    pub first_line: Option<usize>,
    /// The table's last line.
    pub last_line: Option<usize>,
    /// Whether the first line has headings.
    pub header: Option<bool>,
    /// What separates the cells.
    pub delimiter: Option<char>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// Whether `01/02/2026` is in February.
    pub day_first: Option<bool>,
}

/// The table in a file, with the format of each of its columns.
pub(super) struct Parsed {
    layout: Layout,
    formats: Vec<Format>,
}

/// Finds the table in a file. This blocks.
pub(super) fn parse(source: Source, given: &FileFormat) -> Result<Parsed> {
    if given.decimal.is_some_and(|mark| !".,".contains(mark))
        || given.delimiter.is_some_and(|it| !it.is_ascii())
    {
        return Err(Error::invalid("`decimal` is . or , and `delimiter` is one ASCII character"));
    }
    let (lines, is_text, note) = match source {
        Source::Text(text) => (delimited::read(&text, given.delimiter.map(|it| it as u8))?, true, None),
        Source::Sheet(lines, note) => (lines, false, note),
    };
    let mut layout = Layout::of(lines, given, is_text)?;
    check_size(layout.lines.len().saturating_mul(layout.columns.len()))?;
    layout.notes.extend(note);
    let formats = formats::of(&layout, given);
    Ok(Parsed { layout, formats })
}

fn check_size(cells: usize) -> Result<()> {
    if cells > MOST_CELLS {
        return Err(Error::limit(format!("an import has at most {MOST_CELLS} cells; split the file")));
    }
    Ok(())
}
