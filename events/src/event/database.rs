//! The writes to a database. Each holds all that it needs, row ids and defaults included, so that
//! doing them again gives the same rows.

use serde::{Deserialize, Serialize};

use crate::{Seq, WorkChange};

family! {
    /// A write to a being's or a project's database.
    DatabaseEvent in Database = 14 {
        1 TableCreated "table_created" erasable,
        2 TableDropped "table_dropped" erasable,
        3 RowsInserted "rows_inserted" erasable,
        4 RowsUpdated "rows_updated" erasable,
        5 RowsDeleted "rows_deleted" erasable,
    }
}

impl DatabaseEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// A value as SQLite holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlValue {
    /// No value.
    Null,
    /// A whole number, or a boolean as 0 or 1.
    Integer(i64),
    /// A finite number.
    Real(f64),
    /// Text, or JSON as its text.
    Text(String),
}

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlType {
    /// Text.
    Text,
    /// Whole numbers of 64 bits.
    Integer,
    /// Floating-point numbers.
    Real,
    /// Numbers, of which the whole ones stay whole.
    Number,
    /// True or false.
    Boolean,
    /// Any JSON.
    Json,
}

/// What a column gets when an insert leaves it out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlDefault {
    /// A constant.
    Value(SqlValue),
    /// The date and time of the insert, in UTC.
    CurrentTimestamp,
    /// The date of the insert, in UTC.
    CurrentDate,
}

/// One column of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SqlColumn {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: SqlType,
    /// Whether it is the table's key. An integer key is the row id.
    pub primary_key: bool,
    /// Whether every row must have a value.
    pub not_null: bool,
    /// Whether no two rows may have the same value.
    pub unique: bool,
    /// What it gets when it is left out.
    pub default: SqlDefault,
}

/// What a column's value is compared with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlTest {
    /// Equal; null equals null.
    Is(SqlValue),
    /// Not equal; null differs from every value.
    IsNot(SqlValue),
    /// Less.
    Below(SqlValue),
    /// Less or equal.
    AtMost(SqlValue),
    /// Greater.
    Above(SqlValue),
    /// Greater or equal.
    AtLeast(SqlValue),
    /// Matches a pattern of SQL's `LIKE`.
    Like(SqlValue),
    /// Equal to one of these.
    In(Vec<SqlValue>),
}

/// Something that must hold of a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SqlCondition {
    /// The column, or `rowid`.
    pub column: String,
    /// What must hold of its value.
    pub test: SqlTest,
}

/// A whole row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SqlRow {
    /// Its row id.
    pub id: i64,
    /// A value for each column, in their order.
    pub values: Vec<SqlValue>,
}

/// A new, empty table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableCreated {
    /// Its name.
    pub table: String,
    /// Its columns.
    pub columns: Vec<SqlColumn>,
}

/// A table is gone, with its rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableDropped {
    /// Its name.
    pub table: String,
}

/// New rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowsInserted {
    /// Where.
    pub table: String,
    /// The table's columns.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<SqlRow>,
}

/// The rows that met some conditions have new values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowsUpdated {
    /// Where.
    pub table: String,
    /// Columns and their new values.
    pub values: Vec<(String, SqlValue)>,
    /// All of these held of each row.
    pub conditions: Vec<SqlCondition>,
    /// How many rows that were.
    pub count: u64,
}

/// The rows that met some conditions are gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowsDeleted {
    /// Where.
    pub table: String,
    /// All of these held of each row.
    pub conditions: Vec<SqlCondition>,
    /// How many rows that were.
    pub count: u64,
}
