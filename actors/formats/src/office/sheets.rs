//! A workbook's sheets, as values or as Markdown tables. `calamine` parses the file.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Cursor,
};

use calamine::{
    Data, DataRef, ExcelDateTime, ExcelDateTimeType, Ods, Reader, SheetType, SheetVisible, Sheets, Xls,
    XlsError, Xlsb, Xlsx,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Result,
    markdown::{self, one_line},
};

/// How many cells a sheet's rows may have, with the empty ones between their values.
const MAX_CELLS: usize = 5_000_000;
/// Whole numbers up to this are exact in a cell.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// One sheet of a workbook, without its empty rows and columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sheet<Cell = Value> {
    /// Its name.
    pub name: String,
    /// Whether the workbook hides it.
    pub hidden: bool,
    /// The rows that have a value.
    pub rows: Vec<Row<Cell>>,
}

/// A row up to its last value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row<Cell = Value> {
    /// Its number in the sheet, from 1.
    pub number: u32,
    /// Null, booleans, numbers and text. Dates and times are text such as `2026-03-01 09:30:00`.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy)]
pub(super) enum Workbook {
    /// Some programs store 0 for each formula, and ask for all to be calculated when the file is opened.
    Xlsx {
        is_uncalculated: bool,
    },
    Xlsb,
    Xls,
    Ods,
}

/// Values by row and column.
type Cells<Cell> = Vec<((u32, u32), Cell)>;
/// Makes a cell's value from its number and its number format.
type Numbers<Cell> = fn(f64, &str) -> Cell;

/// A cell's content: a value, or the text that is shown for it. The default is an empty cell.
trait Content: From<String> + Default + Clone + PartialEq {
    fn boolean(value: bool) -> Self;
}

impl Content for Value {
    fn boolean(value: bool) -> Self {
        value.into()
    }
}

impl Content for String {
    fn boolean(value: bool) -> Self {
        value.to_string().to_uppercase()
    }
}

impl Workbook {
    pub fn values(self, bytes: &[u8]) -> Result<Vec<Sheet>> {
        self.read(bytes, |number, format| match rounded(number) {
            _ if is_padded(format) => shown(number, format).into(),
            whole if whole.fract() == 0.0 && whole.abs() <= MAX_EXACT => (whole as i64).into(),
            number => number.into(),
        })
    }

    pub fn markdown(self, bytes: &[u8]) -> Result<String> {
        let sheets = self.read(bytes, shown)?;
        Ok(sheets.into_iter().map(sheet_markdown).collect::<Vec<_>>().join("\n\n"))
    }

    fn read<Cell: Content>(self, bytes: &[u8], numbers: Numbers<Cell>) -> Result<Vec<Sheet<Cell>>> {
        let file = Cursor::new(bytes);
        let mut book = match self {
            Self::Xlsx { .. } => Sheets::Xlsx(Xlsx::new(file).map_err(Error::damaged)?),
            Self::Xlsb => Sheets::Xlsb(Xlsb::new(file).map_err(Error::damaged)?),
            Self::Ods => Sheets::Ods(Ods::new(file).map_err(Error::damaged)?),
            Self::Xls => Sheets::Xls(Xls::new(file).map_err(|error| match error {
                XlsError::Password => Error::Encrypted,
                error => Error::damaged(error),
            })?),
        };
        let is_uncalculated = matches!(self, Self::Xlsx { is_uncalculated: true });
        let listed = book.sheets_metadata().to_vec();
        let sheets = listed.into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).map(|sheet| {
            let cells = match &mut book {
                Sheets::Xlsx(book) => {
                    xlsx_cells(book, &sheet.name, is_uncalculated, numbers).map_err(Error::damaged)?
                }
                book => {
                    let range = book.worksheet_range(&sheet.name).map_err(Error::damaged)?;
                    let top = range.start().map_or(0, |(row, _)| row);
                    let cell =
                        |(row, column, data)| ((top + row as u32, column as u32), value(data, "", numbers));
                    range.used_cells().map(cell).collect()
                }
            };
            Ok(Sheet { rows: rows(cells)?, name: sheet.name, hidden: sheet.visible != SheetVisible::Visible })
        });
        sheets.collect()
    }
}

/// Reads cell by cell, since a range would also hold every empty cell before a far one.
fn xlsx_cells<Cell: Content>(
    book: &mut Xlsx<Cursor<&[u8]>>,
    name: &str,
    is_uncalculated: bool,
    numbers: Numbers<Cell>,
) -> Result<Cells<Cell>, calamine::XlsxError> {
    let (mut reader, mut cells, mut has_empty) = (book.worksheet_cells_reader(name)?, Vec::new(), false);
    while let Some((cell, style)) = reader.next_cell_with_style_id()? {
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        match value(&cell.get_value().clone().into(), format.map_or("", |it| &it.format_code), numbers) {
            value if value == Cell::default() => has_empty = true,
            value => cells.push((cell.get_position(), value)),
        }
    }
    drop(reader);
    // A program that writes a formula doesn't always store its result.
    if has_empty || is_uncalculated {
        let mut reader = book.worksheet_cells_reader(name)?;
        while let Some(cell) = reader.next_cell_with_formula()? {
            let lacks_result = match cell.value {
                DataRef::Float(number) => is_uncalculated && number == 0.0,
                DataRef::DateTime(time) => is_uncalculated && time.as_f64() == 0.0,
                value => value == DataRef::Empty,
            };
            let formula = cell.formula.filter(|formula| lacks_result && !formula.is_empty());
            cells.extend(formula.map(|formula| (cell.pos, format!("={formula}").into())));
        }
    }
    Ok(cells)
}

fn value<Cell: Content>(data: &Data, format: &str, numbers: Numbers<Cell>) -> Cell {
    match data {
        Data::Empty => Cell::default(),
        Data::String(text) if text.trim().is_empty() => Cell::default(),
        Data::Bool(value) => Cell::boolean(*value),
        Data::Int(number) => numbers(*number as f64, format),
        Data::Float(number) => numbers(*number, format),
        Data::DateTime(time) => date(time).into(),
        Data::DateTimeIso(time) => time.replacen('T', " ", 1).trim_end_matches(" 00:00:00").to_owned().into(),
        Data::DurationIso(time) => iso_seconds(time).map_or_else(|| time.clone(), clock).into(),
        other => other.to_string().into(),
    }
}

fn date(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
    match (hour, minute, second, milli) {
        _ if time.is_duration() || (0.0..1.0).contains(&time.as_f64()) => clock(time.as_f64() * 86_400.0),
        // A spreadsheet shows no date for these either.
        _ if !(0.0..2_958_466.0).contains(&time.as_f64()) => time.as_f64().to_string(),
        (0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}"),
    }
}

/// The seconds in a duration such as `PT10H30M00S`.
fn iso_seconds(duration: &str) -> Option<f64> {
    let (hours, rest) = duration.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    [hours, minutes, seconds].iter().try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
}

fn clock(seconds: f64) -> String {
    let (sign, millis) = (if seconds < 0.0 { "-" } else { "" }, (seconds.abs() * 1000.0).round() as u64);
    let (whole, fraction) = (millis / 1000, format!(".{:03}", millis % 1000));
    format!(
        "{sign}{:02}:{:02}:{:02}{}",
        whole / 3600,
        whole / 60 % 60,
        whole % 60,
        fraction.replace(".000", "")
    )
}

/// Spreadsheets show 15 digits, so that 0.1 + 0.2 is 0.3.
fn rounded(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

/// Whether the format keeps leading zeros, as for postcodes.
fn is_padded(format: &str) -> bool {
    format.len() > 1 && format.bytes().all(|byte| byte == b'0')
}

/// A number with what its format adds to its meaning: a date, a percent sign, a currency or leading zeros.
pub(super) fn shown(number: f64, format: &str) -> String {
    // Quoted and escaped signs are only text. `[$€-407]` has a currency, and `[$-407]` only a language.
    let codes = format.split('"').step_by(2).collect::<String>().replace("\\%", "");
    let signs = format.replace("[$", "");
    // Capitals before the sign belong to it, as in `R$` and `HK$`.
    let currency = signs.match_indices(|c| "$€£¥₹₩₽₺₪".contains(c)).next().and_then(|(at, sign)| {
        signs.get(signs.get(..at)?.trim_end_matches(|c: char| c.is_ascii_uppercase()).len()..at + sign.len())
    });
    match rounded(number) {
        _ if codes.contains("yy") => date(&ExcelDateTime::new(number, ExcelDateTimeType::DateTime, false)),
        _ if codes.contains('%') => format!("{}%", rounded(number * 100.0)),
        whole if is_padded(format) && whole.fract() == 0.0 => format!("{whole:00$}", format.len()),
        far if far != 0.0 && !(1e-9..1e21).contains(&far.abs()) => format!("{far:e}"),
        number => {
            let sign = if number < 0.0 { "-" } else { "" };
            format!("{sign}{}{}", currency.unwrap_or_default(), number.abs())
        }
    }
}

/// Of two values for one cell, the later one counts.
fn rows<Cell: Content>(mut cells: Cells<Cell>) -> Result<Vec<Row<Cell>>> {
    cells.retain(|(_, value)| *value != Cell::default());
    cells.sort_by_key(|(position, _)| *position);
    let columns: BTreeSet<u32> = cells.iter().map(|((_, column), _)| *column).collect();
    let columns: BTreeMap<u32, usize> = columns.into_iter().zip(0..).collect();
    let (mut rows, mut size) = (Vec::<Row<Cell>>::new(), 0);
    for ((row, column), value) in cells {
        let number = row.saturating_add(1);
        let mut row = rows.pop_if(|last| last.number == number).unwrap_or(Row { number, cells: Vec::new() });
        size += (columns[&column] + 1).saturating_sub(row.cells.len());
        if size > MAX_CELLS {
            return Err(Error::Limit(format!("has a sheet of more than {MAX_CELLS} cells")));
        }
        row.cells.resize(columns[&column], Cell::default());
        row.cells.push(value);
        rows.push(row);
    }
    Ok(rows)
}

/// A heading, any titles that stand alone above the header, and the table.
fn sheet_markdown(sheet: Sheet<String>) -> String {
    let rows: Vec<_> = sheet.rows.into_iter().map(|row| row.cells).collect();
    let (titles, table) = rows.split_at(rows.iter().take(10).position(|row| row.len() > 1).unwrap_or(0));
    let mut blocks =
        vec![format!("## {}{}", one_line(&sheet.name), if sheet.hidden { " (hidden)" } else { "" })];
    blocks.extend(
        titles
            .iter()
            .map(|row| row.concat())
            .map(|it| if it.starts_with('#') { format!("\\{it}") } else { it }),
    );
    blocks.push(if table.is_empty() {
        "(empty)".to_owned()
    } else {
        markdown::table(table).trim_end().to_owned()
    });
    blocks.join("\n\n")
}
