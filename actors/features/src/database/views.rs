//! Tables and rows, as results show them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Table, describe};

/// A row's values by column name.
pub type RowView = Map<String, Value>;

/// A table in a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableView {
    /// The table's name.
    pub name: String,
    /// Each column's definition as text, in the table's order.
    pub columns: Map<String, Value>,
    /// The groups of columns in which no two rows have the same values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Vec<String>>,
    /// How many rows it has.
    pub rows: u64,
}

impl TableView {
    pub(super) fn of(Table { name, columns, keys, rows, .. }: &Table) -> Self {
        Self { name: name.clone(), columns: describe(columns), keys: keys.clone(), rows: *rows }
    }
}

/// A new table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CreatedTable {
    /// The table's name, which is also its id.
    pub id: String,
    /// The table's name.
    pub table: String,
    /// Each column's definition as text, in the table's order.
    pub columns: Map<String, Value>,
}

/// A table that was dropped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DroppedTable {
    /// The table's name.
    pub table: String,
    /// It is always true.
    pub dropped: bool,
}

/// The result of an insert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InsertedRows {
    /// The id of the last row.
    pub id: i64,
    /// The ids of all the rows, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids: Option<Vec<i64>>,
    /// How many rows were inserted.
    pub inserted: u64,
}

/// The result of an update.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UpdatedRows {
    /// How many rows matched.
    pub updated: u64,
}

/// The result of a delete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeletedRows {
    /// How many rows matched.
    pub deleted: u64,
}

/// The result of an import.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportedRows {
    /// How many rows were inserted.
    pub inserted: u64,
    /// How many rows the table already had.
    pub skipped: u64,
    /// The table as it is now.
    pub table: TableView,
    /// What was left out of the file, and what could be read in more than one way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// The result of an export.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExportedRows {
    /// The file that was written.
    pub path: String,
    /// How many rows it has below its headings.
    pub exported: u64,
}
