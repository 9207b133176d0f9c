//! Events that write to a database. They include row ids and defaults, so a replay gives the same rows.

use serde::{Deserialize, Serialize};

use super::Family;

family! {
    /// A write to a being's or a project's database.
    DatabaseEvent in Database = 14 {
        1 TableCreated "table_created" erasable,
        2 TableDropped "table_dropped" erasable,
        3 RowsInserted "rows_inserted" erasable,
        4 RowsUpdated "rows_updated" erasable,
        5 RowsDeleted "rows_deleted" erasable,
        6 TableAltered "table_altered" erasable,
        7 CellsUpdated "cells_updated" erasable,
    }
}

impl Family for DatabaseEvent {}

/// A value as SQLite stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlValue {
    /// SQL's `NULL`.
    Null,
    /// An integer, or a boolean as 0 or 1.
    Integer(i64),
    /// A finite floating-point number.
    Real(f64),
    /// Text, or serialised JSON.
    Text(String),
}

/// The type of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlType {
    /// Text.
    Text,
    /// 64-bit integers.
    Integer,
    /// Floating-point numbers.
    Real,
    /// Integers or floating-point numbers. Whole numbers are kept as integers.
    Number,
    /// True or false.
    Boolean,
    /// Any JSON value.
    Json,
}

/// The value that a column gets when an insert omits it.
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
    /// The column's name.
    pub name: String,
    /// The column's type.
    pub kind: SqlType,
    /// Whether the column is the primary key. An integer key is also the row id.
    pub primary_key: bool,
    /// Whether every row must have a value.
    pub not_null: bool,
    /// Whether the column's values must be unique.
    pub unique: bool,
    /// The value that is used when an insert omits the column.
    pub default: SqlDefault,
}

/// A comparison of a column's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlTest {
    /// Equal to the value. Null equals null.
    Is(SqlValue),
    /// Not equal to the value. Null differs from every other value.
    IsNot(SqlValue),
    /// Less than the value.
    Below(SqlValue),
    /// Less than or equal to the value.
    AtMost(SqlValue),
    /// Greater than the value.
    Above(SqlValue),
    /// Greater than or equal to the value.
    AtLeast(SqlValue),
    /// Matches this SQL `LIKE` pattern.
    Like(SqlValue),
    /// Equal to one of the values.
    In(Vec<SqlValue>),
}

/// A condition on one column of a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SqlCondition {
    /// The column's name, or `rowid`.
    pub column: String,
    /// The comparison that the column's value must pass.
    pub test: SqlTest,
}

/// A row with its id and all of its values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SqlRow {
    /// The row id.
    pub id: i64,
    /// One value for each column, in column order.
    pub values: Vec<SqlValue>,
}

/// An empty table was created.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableCreated {
    /// The table's name.
    pub table: String,
    /// The table's columns, in order.
    pub columns: Vec<SqlColumn>,
}

/// A table was dropped, along with its rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableDropped {
    /// The table's name.
    pub table: String,
}

/// Rows were inserted into a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowsInserted {
    /// The table's name.
    pub table: String,
    /// The names of the table's columns, in the order of each row's values.
    pub columns: Vec<String>,
    /// The inserted rows.
    pub rows: Vec<SqlRow>,
}

/// The rows that met the conditions were updated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowsUpdated {
    /// The table's name.
    pub table: String,
    /// The name and new value of each changed column.
    pub values: Vec<(String, SqlValue)>,
    /// The conditions, all of which each updated row met.
    pub conditions: Vec<SqlCondition>,
    /// The number of rows updated.
    pub count: u64,
}

/// The rows that met the conditions were deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowsDeleted {
    /// The table's name.
    pub table: String,
    /// The conditions, all of which each deleted row met.
    pub conditions: Vec<SqlCondition>,
    /// The number of rows deleted.
    pub count: u64,
}

/// Where a column of an altered table gets its values from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlSource {
    /// The column that had this name.
    Column(String),
    /// The column is new, and every row gets this value.
    Value(SqlValue),
}

/// A table got other columns or keys. Its rows keep their ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableAltered {
    /// The table's name.
    pub table: String,
    /// All of the table's columns, in order.
    pub columns: Vec<(SqlColumn, SqlSource)>,
    /// The groups of columns in which no two rows may have the same values.
    pub keys: Vec<Vec<String>>,
}

/// Rows were updated, each with values of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellsUpdated {
    /// The table's name.
    pub table: String,
    /// The names of the changed columns, in the order of each row's values.
    pub columns: Vec<String>,
    /// Each row's id before the change, and its new values.
    pub rows: Vec<SqlRow>,
}
