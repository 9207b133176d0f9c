//! The SQL of each write, with every name quoted and every value bound, and the checksum of a table.
//!
//! SQLite doesn't notice a changed byte inside a value. So the file has a checksum: the sum of a hash of each
//! row and each table's definition. A write updates the sum from only the rows that it touches.

use std::collections::HashMap;

use rusqlite::{Connection, ErrorCode, Result, params_from_iter, types::ValueRef};
use silica_events::{
    CellsUpdated, DatabaseEvent, Hash, RowsInserted, RowsUpdated, SqlColumn, SqlCondition, SqlRow, SqlSource,
    SqlTest, SqlType, SqlValue, TableAltered,
};

use super::values::ROW_ID;

/// The declared type of a boolean column, by which a query recognises it.
pub(super) const BOOLEAN: &str = "BOOLEAN";
/// The declared type of a JSON column. The `TEXT` in it keeps SQLite from converting values to numbers.
pub(super) const JSON: &str = "JSON_TEXT";

/// A number of rows, and their checksum.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub rows: u64,
    /// What is added to the file's checksum.
    pub sum: i64,
}

/// Executes a write.
pub(super) fn run(connection: &Connection, event: &DatabaseEvent) -> Result<Tally> {
    match event {
        DatabaseEvent::TableCreated(created) => {
            let columns = commas(created.columns.iter().map(declaration));
            connection.execute(&format!("CREATE TABLE {} ({columns})", quote(&created.table)), [])?;
            Ok(Tally { rows: 0, sum: checksum(connection, &created.table)? })
        }
        DatabaseEvent::TableDropped(dropped) => {
            let sum = checksum(connection, &dropped.table)?.wrapping_neg();
            connection.execute(&format!("DROP TABLE {}", quote(&dropped.table)), [])?;
            Ok(Tally { rows: 0, sum })
        }
        DatabaseEvent::RowsInserted(inserted) => insert(connection, inserted),
        DatabaseEvent::RowsUpdated(updated) => update(connection, updated),
        DatabaseEvent::RowsDeleted(deleted) => delete(connection, &deleted.table, &deleted.conditions),
        DatabaseEvent::CellsUpdated(updated) => update_cells(connection, updated),
        DatabaseEvent::TableAltered(altered) => alter(connection, altered),
    }
}

/// Executes a write from the log. One from before a forgetting is skipped if it now breaks a constraint.
pub(super) fn replay(
    connection: &Connection,
    event: &DatabaseEvent,
    is_before_forgetting: bool,
) -> Result<Tally> {
    if !is_before_forgetting {
        return run(connection, event);
    }
    connection.execute_batch("SAVEPOINT write")?;
    let done = run(connection, event).or_else(|error| match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => {
            connection.execute_batch("ROLLBACK TO write").map(|()| Tally::default())
        }
        _ => Err(error),
    })?;
    connection.execute_batch("RELEASE write").map(|()| done)
}

/// Reads the matching rows of a table, lowest id first.
pub(super) fn rows(connection: &Connection, table: &str, conditions: &[SqlCondition]) -> Result<Vec<SqlRow>> {
    select(connection, table, "*", conditions)
}

/// Reads the id of each matching row, and the values of `columns`, which is SQL.
pub(super) fn select(
    connection: &Connection,
    table: &str,
    columns: &str,
    conditions: &[SqlCondition],
) -> Result<Vec<SqlRow>> {
    let (filter, values) = filter(conditions);
    let sql = format!("SELECT rowid, {columns} FROM {} WHERE {filter} ORDER BY rowid", quote(table));
    let mut statement = connection.prepare(&sql)?;
    let width = statement.column_count();
    let rows = statement.query_map(params_from_iter(values.into_iter().map(bind)), |row| {
        let value = |index| {
            Ok(match row.get_ref(index)? {
                ValueRef::Null => SqlValue::Null,
                ValueRef::Integer(number) => SqlValue::Integer(number),
                ValueRef::Real(number) => SqlValue::Real(number),
                ValueRef::Text(_) | ValueRef::Blob(_) => SqlValue::Text(row.get(index)?),
            })
        };
        Ok(SqlRow { id: row.get(0)?, values: (1..width).map(value).collect::<Result<_>>()? })
    })?;
    rows.collect()
}

/// The condition that matches exactly the rows with these ids.
pub(super) fn by_id(ids: impl IntoIterator<Item = i64>) -> Vec<SqlCondition> {
    let test = SqlTest::In(ids.into_iter().map(SqlValue::Integer).collect());
    vec![SqlCondition { column: ROW_ID.to_owned(), test }]
}

/// A hash that is the same for values that SQLite holds equal.
pub(super) fn fingerprint<'a>(values: impl Iterator<Item = &'a SqlValue>) -> Hash {
    let mut bytes = Vec::new();
    values.for_each(|value| encode(bind(value), &mut bytes));
    Hash::of(&bytes)
}

/// The number of rows that an update or a delete matched, as its event records it.
pub(super) fn count(event: &DatabaseEvent) -> Option<u64> {
    match event {
        DatabaseEvent::RowsUpdated(updated) => Some(updated.count),
        DatabaseEvent::RowsDeleted(deleted) => Some(deleted.count),
        _ => None,
    }
}

/// A table's part of the file's checksum.
pub(super) fn checksum(connection: &Connection, table: &str) -> Result<i64> {
    let (definition, name) =
        ("SELECT sql FROM sqlite_schema WHERE name = ?", SqlValue::Text(table.to_owned()));
    let rows = tally(connection, table, &format!("SELECT rowid, * FROM {}", quote(table)), [])?;
    Ok(tally(connection, table, definition, [&name])?.sum.wrapping_add(rows.sum))
}

/// What follows `WHERE`, and the values to bind to it.
pub(super) fn filter(conditions: &[SqlCondition]) -> (String, Vec<&SqlValue>) {
    let (mut sql, mut values) = ("1".to_owned(), Vec::new());
    for SqlCondition { column, test } in conditions {
        let column = quote(column);
        let (operator, value) = match test {
            SqlTest::Is(value) => ("IS", value),
            SqlTest::IsNot(value) => ("IS NOT", value),
            SqlTest::Below(value) => ("<", value),
            SqlTest::AtMost(value) => ("<=", value),
            SqlTest::Above(value) => (">", value),
            SqlTest::AtLeast(value) => (">=", value),
            SqlTest::Like(value) => ("LIKE", value),
            // There may be more row ids than a statement can have parameters.
            SqlTest::In(list) if list.iter().all(|value| matches!(value, SqlValue::Integer(_))) => {
                let numbers = list.iter().filter_map(|value| bind(value).as_i64().ok());
                sql += &format!(" AND {column} IN ({})", commas(numbers.map(|number| number.to_string())));
                continue;
            }
            SqlTest::In(list) => {
                let or_null = if list.contains(&SqlValue::Null) {
                    format!(" OR {column} IS NULL")
                } else {
                    String::new()
                };
                sql += &format!(" AND ({column} IN ({}){or_null})", placeholders(list.len()));
                values.extend(list);
                continue;
            }
        };
        sql += &format!(" AND {column} {operator} ?");
        values.push(value);
    }
    (sql, values)
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn bind(value: &SqlValue) -> ValueRef<'_> {
    match value {
        SqlValue::Null => ValueRef::Null,
        SqlValue::Integer(number) => ValueRef::Integer(*number),
        SqlValue::Real(number) => ValueRef::Real(*number),
        SqlValue::Text(text) => ValueRef::Text(text.as_bytes()),
    }
}

fn insert(connection: &Connection, RowsInserted { table, columns, rows }: &RowsInserted) -> Result<Tally> {
    let (names, placeholders) = (commas(columns.iter().map(|name| quote(name))), placeholders(columns.len()));
    let sql = format!(
        "INSERT INTO {} (rowid, {names}) VALUES (?, {placeholders}) RETURNING rowid, *",
        quote(table)
    );
    rows.iter().try_fold(Tally::default(), |all, row| {
        let id = SqlValue::Integer(row.id);
        let one = tally(connection, table, &sql, std::iter::once(&id).chain(&row.values))?;
        Ok(Tally { rows: all.rows + one.rows, sum: all.sum.wrapping_add(one.sum) })
    })
}

fn update(
    connection: &Connection,
    RowsUpdated { table, values, conditions, .. }: &RowsUpdated,
) -> Result<Tally> {
    let ((filter, compared), quoted) = (filter(conditions), quote(table));
    let select = format!("SELECT rowid, * FROM {quoted} WHERE {filter}");
    let before = tally(connection, table, &select, compared.iter().copied())?;
    let changes = commas(values.iter().map(|(name, _)| format!("{} = ?", quote(name))));
    let update = format!("UPDATE {quoted} SET {changes} WHERE {filter} RETURNING rowid, *");
    let after = tally(connection, table, &update, values.iter().map(|(_, value)| value).chain(compared))?;
    Ok(Tally { sum: after.sum.wrapping_sub(before.sum), ..after })
}

fn delete(connection: &Connection, table: &str, conditions: &[SqlCondition]) -> Result<Tally> {
    let (filter, values) = filter(conditions);
    let sql = format!("DELETE FROM {} WHERE {filter} RETURNING rowid, *", quote(table));
    let gone = tally(connection, table, &sql, values)?;
    Ok(Tally { sum: gone.sum.wrapping_neg(), ..gone })
}

/// Takes all the rows out and puts them back changed, so that only the outcome must fit the table's keys.
fn update_cells(connection: &Connection, updated: &CellsUpdated) -> Result<Tally> {
    let (table, ids) = (updated.table.clone(), by_id(updated.rows.iter().map(|row| row.id)));
    let all = connection.prepare(&format!("SELECT * FROM {}", quote(&table)))?;
    let columns = all.column_names().map(str::to_owned).collect();
    let places: Vec<usize> =
        updated.columns.iter().map(|name| all.column_index(name)).collect::<Result<_>>()?;
    let (mut rows, changes) =
        (rows(connection, &table, &ids)?, updated.rows.iter().map(|row| (row.id, &row.values)));
    let changes: HashMap<i64, &Vec<SqlValue>> = changes.collect();
    for row in &mut rows {
        for (&place, value) in places.iter().zip(changes.get(&row.id).copied().into_iter().flatten()) {
            row.values[place] = value.clone();
        }
    }
    let gone = delete(connection, &table, &ids)?;
    let put = insert(connection, &RowsInserted { table, columns, rows })?;
    Ok(Tally { sum: put.sum.wrapping_add(gone.sum), ..put })
}

/// Copies the rows into a new table, which then takes the old one's place.
fn alter(connection: &Connection, TableAltered { table, columns, keys }: &TableAltered) -> Result<Tally> {
    let (before, quoted) = (checksum(connection, table)?, quote(table));
    let keys = keys.iter().map(|key| format!("UNIQUE ({})", commas(key.iter().map(|name| quote(name)))));
    let declarations = commas(columns.iter().map(|(column, _)| declaration(column)).chain(keys));
    connection.execute_batch(&format!(
        "ALTER TABLE {quoted} RENAME TO _old; CREATE TABLE {quoted} ({declarations})"
    ))?;
    let mut values = Vec::new();
    let sources = commas(columns.iter().map(|(_, source)| match source {
        SqlSource::Column(name) => quote(name),
        SqlSource::Value(value) => {
            values.push(bind(value));
            "?".to_owned()
        }
    }));
    let names = commas(columns.iter().map(|(column, _)| quote(&column.name)));
    let copy = format!("INSERT INTO {quoted} (rowid, {names}) SELECT rowid, {sources} FROM _old");
    connection.execute(&copy, params_from_iter(values))?;
    connection.execute("DROP TABLE _old", [])?;
    Ok(Tally { rows: 0, sum: checksum(connection, table)?.wrapping_sub(before) })
}

/// Runs a statement, and counts and sums the rows that it returns.
fn tally<'a>(
    connection: &Connection,
    table: &str,
    sql: &str,
    values: impl IntoIterator<Item = &'a SqlValue>,
) -> Result<Tally> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(params_from_iter(values.into_iter().map(bind)))?;
    let (mut tally, mut bytes) = (Tally::default(), Vec::new());
    while let Some(row) = rows.next()? {
        bytes.clear();
        encode(ValueRef::Text(table.as_bytes()), &mut bytes);
        // A cached statement learns of an altered table only when it runs.
        for index in 0..row.as_ref().column_count() {
            encode(row.get_ref(index)?, &mut bytes);
        }
        let hash = Hash::of(&bytes).0;
        tally.sum = tally.sum.wrapping_add(i64::from_le_bytes(std::array::from_fn(|index| hash[index])));
        tally.rows += 1;
    }
    Ok(tally)
}

fn encode(value: ValueRef<'_>, into: &mut Vec<u8>) {
    let (tag, number, bytes): (u8, i64, &[u8]) = match value {
        ValueRef::Null => (0, 0, &[]),
        ValueRef::Integer(number) => (1, number, &[]),
        // SQLite may hand back a whole number in either form.
        ValueRef::Real(number) if number as i64 as f64 == number => (1, number as i64, &[]),
        ValueRef::Real(number) => (2, number.to_bits() as i64, &[]),
        ValueRef::Text(text) => (3, text.len() as i64, text),
        ValueRef::Blob(blob) => (4, blob.len() as i64, blob),
    };
    into.push(tag);
    into.extend(number.to_le_bytes());
    into.extend(bytes);
}

/// Defaults are not declared: the event of an insert already has them.
fn declaration(column: &SqlColumn) -> String {
    let kind = match column.kind {
        SqlType::Text => "TEXT",
        SqlType::Integer => "INTEGER",
        SqlType::Real => "REAL",
        SqlType::Number => "NUMERIC",
        SqlType::Boolean => BOOLEAN,
        SqlType::Json => JSON,
    };
    let flags =
        [(column.primary_key, " PRIMARY KEY"), (column.not_null, " NOT NULL"), (column.unique, " UNIQUE")];
    let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
    format!("{} {kind}{flags}", quote(&column.name))
}

fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn placeholders(count: usize) -> String {
    vec!["?"; count].join(", ")
}
