//! Making the Office file that a name asks for, from Markdown or from rows.

use std::path::Path;

use serde_json::Value;
use silica_core::{Error, Result};
use silica_formats::write;

use super::job::explain;

/// Text in a file of one of these kinds would be a file that no program opens.
const BINARY_ENDINGS: [&str; 12] =
    ["docx", "xlsx", "pdf", "pptx", "xlsm", "odt", "ods", "odp", "epub", "doc", "xls", "ppt"];

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Whether the name is that of a document, not of a text file.
pub(crate) fn names_document(path: &Path) -> bool {
    BINARY_ENDINGS.contains(&ending(path).as_str())
}

/// A docx from Markdown, or an xlsx from Markdown tables or from rows in JSON. It blocks.
pub(crate) fn from_text(path: &Path, text: &str) -> Result<Vec<u8>> {
    match ending(path).as_str() {
        "docx" => write::docx(text).map_err(explain),
        "xlsx" => match (serde_json::from_str(text), write::tables(text)) {
            (Ok(rows), _) => from_rows(path, rows),
            (_, Some(tables)) => {
                let sheets: Vec<_> =
                    tables.iter().map(|(name, rows)| (name.as_str(), rows.as_slice())).collect();
                write::xlsx(&sheets).map_err(explain)
            }
            _ => Err(Error::invalid(
                r#"an xlsx takes `rows`, such as [["Item","Price"],["Tea",3.5]], or Markdown with nothing but a heading and a table for each sheet"#,
            )),
        },
        other => Err(Error::invalid(format!(
            "a .{other} file can't be written; write a .docx, an .xlsx or a text file"
        ))),
    }
}

/// An xlsx from rows that are all arrays, or all objects whose keys become the header. It blocks.
pub(crate) fn from_rows(path: &Path, rows: Vec<Value>) -> Result<Vec<u8>> {
    if ending(path) != "xlsx" {
        return Err(Error::invalid("`rows` are for a path that ends in .xlsx; other files take `content`"));
    }
    let keys: serde_json::Map<_, _> = rows
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, _)| (key.clone(), Value::Null))
        .collect();
    let header = (!keys.is_empty()).then(|| Ok(keys.keys().cloned().map(Value::String).collect()));
    let cells = rows.into_iter().zip(1..).map(|(row, number): (_, u64)| match row {
        Value::Array(cells) if keys.is_empty() => Ok(cells),
        Value::Object(mut row) => Ok(keys.keys().map(|key| row.remove(key).unwrap_or_default()).collect()),
        _ => {
            Err(Error::invalid(format!("`rows` are all arrays or all objects, and row {number} doesn't fit")))
        }
    });
    let rows: Vec<Vec<Value>> = header.into_iter().chain(cells).collect::<Result<_>>()?;
    write::xlsx(&[("", &rows)]).map_err(explain)
}
