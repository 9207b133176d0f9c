//! A query's result as the text of a CSV file.

use serde_json::Value;
use silica_core::{Error, Result, text};

/// Writes rows as spreadsheets open them: with a byte order mark, and with no text that would run as a formula.
pub(super) fn delimited(rows: &[Vec<Value>], delimiter: u8) -> Result<String> {
    let failed = |error: &dyn std::error::Error| Error::failed(format!("the rows can't be written: {error}"));
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from("\u{feff}"));
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text::inert_cell(text),
        Value::Number(number) => unmistakable(number.to_string()),
        other => other.to_string(),
    };
    rows.iter()
        .try_for_each(|row| writer.write_record(row.iter().map(cell)))
        .map_err(|error| failed(&error))?;
    String::from_utf8(writer.into_inner().map_err(|error| failed(&error))?).map_err(|error| failed(&error))
}

/// Writes `1.234` as `1.2340`, which nobody can take for a thousand and more.
fn unmistakable(number: String) -> String {
    let parts = number.trim_start_matches('-').split_once('.').filter(|_| !number.contains('e'));
    let may_be_grouped =
        parts.is_some_and(|(whole, decimals)| whole != "0" && whole.len() <= 3 && decimals.len() == 3);
    if may_be_grouped { number + "0" } else { number }
}
