//! The files that the `database` tool imports and exports, reached through the files executor.

use async_trait::async_trait;
use serde_json::Value;
use silica_core::{Error, Result, blocking::blocking, text, tool::Call};
use silica_events::SqlValue;
use silica_executors::{
    files,
    formats::{self, Row, Sheet},
};
use silica_features::database::{Line, Source, TableFiles};
use silica_formats::encoding;

pub(crate) struct Files;

#[async_trait]
impl TableFiles for Files {
    async fn read(&self, call: &Call, path: &str, sheet: Option<&str>) -> Result<Source> {
        let (core, bytes) = (call.core().clone(), files::bytes(call, path).await?);
        if formats::is_document(&bytes) {
            return choose(formats::sheets(&core, bytes).await.map_err(formats::about(path))?, sheet);
        }
        let decoded = blocking(move || match encoding::decode(&bytes, None) {
            (text, encoding, false) if !encoding::is_binary(&text, encoding) => {
                Ok(Source::Text(core.secrets.mask(&text).into_owned()))
            }
            _ => Err(Error::invalid("is neither a workbook nor undamaged text; save it as CSV in UTF-8")),
        });
        decoded.await.map_err(formats::about(path))
    }

    async fn write_text(&self, call: &Call, path: &str, text: String) -> Result<String> {
        Ok(files::write(call, path, text).await?.path)
    }

    async fn write_sheet(&self, call: &Call, path: &str, rows: Vec<Vec<Value>>) -> Result<String> {
        Ok(files::write_rows(call, path, rows.into_iter().map(Value::Array).collect()).await?.path)
    }
}

/// Takes the sheet with this name, or else the first that is visible and has rows.
fn choose(sheets: Vec<Sheet>, name: Option<&str>) -> Result<Source> {
    let (count, names) = (sheets.len(), text::list(sheets.iter().map(|sheet| &sheet.name)));
    let is_wanted = |sheet: &Sheet| match name {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => !sheet.hidden && !sheet.rows.is_empty(),
    };
    let Some(sheet) = sheets.into_iter().find(is_wanted) else {
        let what = name.map_or("no visible sheet has rows".to_owned(), |name| {
            format!("there is no sheet `{}`", text::brief(name))
        });
        return Err(Error::not_found(format!("{what}; the sheets are {names}")));
    };
    let note = format!("The sheet `{}` was read; `sheet` chooses among {names}.", sheet.name);
    let mut last = 0;
    let line = |Row { number, cells }: Row| Line {
        number: number as usize,
        follows_gap: number > std::mem::replace(&mut last, number) + 1,
        cells: cells.into_iter().map(cell).collect(),
    };
    Ok(Source::Sheet(
        sheet.rows.into_iter().map(line).collect(),
        (name.is_none() && count > 1).then_some(note),
    ))
}

fn cell(value: Value) -> SqlValue {
    match value {
        Value::Null => SqlValue::Null,
        Value::Number(number) => number
            .as_i64()
            .map(SqlValue::Integer)
            .or(number.as_f64().map(SqlValue::Real))
            .unwrap_or(SqlValue::Null),
        Value::String(text) if text.trim().is_empty() => SqlValue::Null,
        Value::String(text) => SqlValue::Text(text.trim().to_owned()),
        other => SqlValue::Text(other.to_string()),
    }
}
