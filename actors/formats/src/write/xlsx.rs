//! Rows as an Excel workbook. Text is always stored as text, so `=1+1` is never a formula.

use chrono::{NaiveDate, NaiveDateTime};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use super::{Part, SCHEMAS, escape, is_forbidden, package};
use crate::{Error, Result};

const MAX_ROWS: usize = 1_048_576;
const MAX_COLUMNS: usize = 16_384;
const MAX_CELL_UNITS: usize = 32_767;
const MAX_NAME_CHARS: usize = 31;
/// A spreadsheet keeps 15 digits, so a longer whole number, such as an id, is stored as text.
const MAX_DIGITS: usize = 15;

/// The positions of the cell formats in `xlsx_styles.xml`.
#[derive(Clone, Copy)]
enum Style {
    Plain,
    Header,
    Date,
    DateTime,
    /// Text that stays text when the user edits the cell.
    Quoted,
}

/// Writes sheets, each with its name and its rows. The first row is the header. Text in the form `2026-03-01`
/// or `2026-03-01 09:30:00` becomes a date.
pub fn xlsx(sheets: &[(&str, &[Vec<Value>])]) -> Result<Vec<u8>> {
    let (mut parts, mut names, mut listed) = (Vec::new(), Vec::new(), String::new());
    for (index, (name, rows)) in sheets.iter().enumerate() {
        let (number, name) = (index + 1, sheet_name(name, index + 1, &names));
        listed += &format!(r#"<sheet name="{}" sheetId="{number}" r:id="part{index}"/>"#, escape(&name));
        names.push(name.to_lowercase());
        parts.push(Part {
            name: format!("worksheets/sheet{number}.xml"),
            kind: "worksheet",
            xml: sheet(rows)?,
        });
    }
    parts.push(Part {
        name: "styles.xml".into(),
        kind: "styles",
        xml: include_str!("xlsx_styles.xml").into(),
    });
    let xml = format!(
        r#"<workbook xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships"><bookViews><workbookView/></bookViews><sheets>{listed}</sheets></workbook>"#
    );
    package(
        "xl",
        "spreadsheetml",
        &Part { name: "workbook.xml".into(), kind: "sheet.main", xml },
        &parts,
        &[],
    )
}

/// A name that Excel accepts, and that no earlier sheet has.
fn sheet_name(wanted: &str, number: usize, taken: &[String]) -> String {
    let allowed = wanted.replace(|c: char| c.is_control() || r"[]:*?/\".contains(c), " ");
    let cut = |length| allowed.chars().take(length).collect::<String>().trim_matches([' ', '\'']).to_owned();
    match cut(MAX_NAME_CHARS) {
        name if name.is_empty() => format!("Sheet{number}"),
        name if taken.contains(&name.to_lowercase()) => format!("{} ({number})", cut(MAX_NAME_CHARS - 8)),
        name => name,
    }
}

fn sheet(rows: &[Vec<Value>]) -> Result<String> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    if rows.len() > MAX_ROWS || columns > MAX_COLUMNS {
        return Err(Error::Limit(format!("a sheet has at most {MAX_ROWS} rows and {MAX_COLUMNS} columns")));
    }
    let (mut data, mut widths) = (String::new(), vec![8; columns.max(1)]);
    for (row, number) in rows.iter().zip(1..) {
        data += &format!(r#"<row r="{number}">"#);
        for (column, value) in row.iter().enumerate().filter(|(_, value)| !value.is_null()) {
            let (place, text) = (
                format!("{}{number}", letters(column)),
                value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            );
            if text.encode_utf16().count() > MAX_CELL_UNITS {
                return Err(Error::Limit(format!("cell {place} has more than {MAX_CELL_UNITS} characters")));
            }
            let (style, kind, content) = cell(value, &text, number == 1);
            data += &format!(r#"<c r="{place}" s="{}" t="{kind}">{content}</c>"#, style as u8);
            widths[column] = widths[column].max(text.chars().map(|c| c.len_utf8().div_ceil(2)).sum()).min(60);
        }
        data += "</row>";
    }
    let width = |(width, at): (&usize, usize)| {
        format!(r#"<col min="{at}" max="{at}" width="{}" customWidth="1"/>"#, width + 2)
    };
    Ok(format!(
        r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews><cols>{}</cols><sheetData>{data}</sheetData></worksheet>"#,
        widths.iter().zip(1..).map(width).collect::<String>()
    ))
}

/// A cell's style, type and content.
fn cell(value: &Value, text: &str, is_header: bool) -> (Style, &'static str, String) {
    let usual = if is_header { Style::Header } else { Style::Plain };
    let is_long_id = !value.is_f64() && text.trim_start_matches('-').len() > MAX_DIGITS;
    match (value, days(text).filter(|_| !is_header)) {
        (Value::Bool(value), _) => (usual, "b", format!("<v>{}</v>", u8::from(*value))),
        (Value::Number(_), _) if !is_long_id => (usual, "n", format!("<v>{text}</v>")),
        (_, Some((style, days))) => (style, "n", format!("<v>{days}</v>")),
        _ => {
            // `_x000D_` is the format's own escape, so text that looks like one is escaped too.
            let coded = |c: char| {
                if is_forbidden(c) || c == '\r' { format!("_x{:04X}_", c as u32) } else { c.into() }
            };
            let looks_coded =
                |rest: &str| rest.get(..4).is_some_and(|it| u16::from_str_radix(it, 16).is_ok());
            let safe = if text.split("_x").skip(1).any(looks_coded) {
                &text.replace("_x", "_x005F_x")
            } else {
                text
            };
            let content = escape(&safe.chars().map(coded).collect::<String>());
            let style =
                if text.starts_with(['=', '+', '-', '@']) && !is_header { Style::Quoted } else { usual };
            (style, "inlineStr", format!(r#"<is><t xml:space="preserve">{content}</t></is>"#))
        }
    }
}

/// A date as the number that Excel stores. It counts wrongly before March 1900, so earlier dates stay text.
fn days(text: &str) -> Option<(Style, f64)> {
    let (style, time) = match text.len() {
        10 => (Style::Date, NaiveDate::parse_from_str(text, "%F").ok()?.into()),
        19 => (Style::DateTime, NaiveDateTime::parse_from_str(&text.replace('T', " "), "%F %T").ok()?),
        _ => return None,
    };
    let days = NaiveDateTime::and_utc(&time).timestamp() as f64 / 86_400.0 + 25_569.0;
    (61.0..2_958_466.0).contains(&days).then_some((style, days))
}

/// A column's name: `A` for 0, and `AA` for 26.
fn letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

/// The tables in Markdown, each with the heading above it. A cell is a number only if it is written as one
/// would be, so `007` stays text. Returns `None` if there is no table, or other text that a sheet would lose.
pub fn tables(markdown: &str) -> Option<Vec<(String, Vec<Vec<Value>>)>> {
    let (mut tables, mut heading, mut row, mut text) = (Vec::new(), String::new(), Vec::new(), String::new());
    for (event, span) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Table(_)) => tables.push((std::mem::take(&mut heading), Vec::new())),
            Event::End(TagEnd::Heading(_)) => heading = std::mem::take(&mut text),
            // A cell is taken as it is written, since `2*3*4` has no emphasis in a sheet.
            Event::End(TagEnd::TableCell) => {
                row.push(typed(markdown.get(span)?.trim().replace("\\|", "|").replace("<br>", "\n")));
                text.clear();
            }
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                tables.last_mut()?.1.push(std::mem::take(&mut row))
            }
            Event::Start(Tag::Paragraph | Tag::List(_) | Tag::CodeBlock(_) | Tag::HtmlBlock) => return None,
            Event::Text(words) | Event::Code(words) => text += &words,
            _ => {}
        }
    }
    (!tables.is_empty()).then_some(tables)
}

fn typed(text: String) -> Value {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    match text.as_str() {
        "" => Value::Null,
        "TRUE" | "FALSE" => (text == "TRUE").into(),
        number if is_plain && number.matches(char::is_numeric).count() <= MAX_DIGITS => {
            number.parse().map_or_else(|_| number.into(), Value::Number)
        }
        _ => text.into(),
    }
}
