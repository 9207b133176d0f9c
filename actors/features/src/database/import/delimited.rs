//! Splitting the text of a CSV file into lines of cells.

use std::collections::BTreeMap;

use csv::{Reader, ReaderBuilder, StringRecord};
use silica_core::{Error, Result, text};
use silica_events::SqlValue;

use super::{Line, check_size};

/// Among delimiters that fit equally well, a later one wins, since a comma may also be a decimal mark.
const DELIMITERS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLE_BYTES: usize = 64 << 10;
/// This is read as a last line of its own, unless a quotation mark is still open.
const END: &str = "\u{3}";

/// Returns the lines that are not empty.
pub(super) fn read(text: &str, delimiter: Option<u8>) -> Result<Vec<Line>> {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
    let text = format!("{}\n{END}", text.replace("\r\n", "\n").replace('\r', "\n"));
    // Excel names the delimiter in a first line.
    let named =
        text.lines().next().and_then(|line| match line.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
            [delimiter, rest @ ..] if rest.iter().all(|it| it == delimiter) => Some(*delimiter),
            _ => None,
        });
    let delimiter = delimiter.or(named).unwrap_or_else(|| guess(text::head(&text, SAMPLE_BYTES)));
    let (mut reader, mut record) = (reader(&text, delimiter), StringRecord::new());
    let (mut lines, mut cells, mut follows_gap) = (Vec::<Line>::new(), 0, false);
    let unreadable = |error| Error::invalid(format!("the file can't be read as CSV: {error}"));
    while reader.read_record(&mut record).map_err(unreadable)? {
        // A record's position is before the empty lines that the reader skipped.
        let (byte, line) = record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        let skipped = text.as_bytes().iter().skip(byte).take_while(|&&byte| byte == b'\n').count();
        let (number, last) = (line + skipped, record.iter().next_back().unwrap_or_default());
        if last.ends_with(END) && (last != END || record.len() > 1) {
            return Err(Error::invalid(format!("line {number} opens a quotation mark that is never closed")));
        }
        let row: Vec<SqlValue> = record.iter().map(cell).collect();
        let is_empty = row.iter().all(|cell| *cell == SqlValue::Null);
        if !is_empty && last != END && !(named.is_some() && number == 1) {
            cells += row.len();
            check_size(cells)?;
            lines.push(Line { number, follows_gap: follows_gap || skipped > 0, cells: row });
        }
        follows_gap = is_empty;
    }
    Ok(lines)
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// Returns the delimiter that gives the most lines the same number of cells.
fn guess(sample: &str) -> u8 {
    let score = |&delimiter: &u8| {
        let mut lines = BTreeMap::<usize, usize>::new();
        reader(sample, delimiter)
            .records()
            .flatten()
            .for_each(|record| *lines.entry(record.len()).or_default() += 1);
        lines.into_iter().filter(|(cells, _)| *cells > 1).map(|(cells, lines)| lines * cells.min(3)).max()
    };
    DELIMITERS.into_iter().filter(|delimiter| score(delimiter).is_some()).max_by_key(score).unwrap_or(b',')
}

/// Takes off the padding, and what keeps a spreadsheet from changing a cell: `="007"`, or the `'` of `'=1`.
fn cell(written: &str) -> SqlValue {
    let trimmed = written.trim();
    let in_formula =
        trimmed.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|it| !it.contains('"'));
    let escaped = trimmed.strip_prefix('\'').filter(|rest| text::inert_cell(rest) == trimmed);
    match in_formula.or(escaped).unwrap_or(trimmed) {
        "" => SqlValue::Null,
        text => SqlValue::Text(text.to_owned()),
    }
}
