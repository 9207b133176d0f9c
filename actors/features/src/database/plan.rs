//! Checking a requested write to rows, and turning it into events that say exactly what happens.
//!
//! An event names its rows by id and holds computed values, so applying it again matches and computes nothing.

use serde_json::{Map, Value};
use silica_core::{Error, Result, settings::Limits};
use silica_events::{
    CellsUpdated, DatabaseEvent, RowsDeleted, RowsInserted, RowsUpdated, SqlColumn, SqlDefault, SqlRow,
    SqlValue, Timestamp,
};

use super::{
    DeletedRows, InsertedRows, Table, UpdatedRows,
    error::FileError,
    query, statements,
    store::{Planned, Planning},
    values,
};

const MOST_ROWS_AT_ONCE: usize = 10_000;

pub(super) fn insert(at: Planning<'_>, table: &str, data: &Value) -> Planned<InsertedRows> {
    let table = at.catalog.table(table)?;
    let given = data.as_array().map_or(std::slice::from_ref(data), Vec::as_slice);
    if given.is_empty() {
        return Err(Error::invalid("`data` is an empty list; give at least one row").into());
    }
    if given.len() > MOST_ROWS_AT_ONCE {
        let problem =
            format!("one insert has at most {MOST_ROWS_AT_ONCE} rows; use several, or `import` a file");
        return Err(Error::limit(problem).into());
    }
    let (mut rows, mut last_id) = (Vec::new(), table.last_id);
    for (number, data) in (1..).zip(given) {
        let row = cells(table, data).and_then(|cells| row(table, cells, last_id, at.limits, at.now));
        let row = row.map_err(|error| match given.len() {
            1 => error,
            _ => Error { message: format!("nothing was inserted: in row {number}, {error}"), ..error },
        })?;
        last_id = last_id.max(row.id);
        rows.push(row);
    }
    let ids: Vec<i64> = rows.iter().map(|row| row.id).collect();
    let (id, inserted) = (ids.last().copied().unwrap_or_default(), ids.len() as u64);
    Ok((inserts(table, rows), InsertedRows { id, ids: (inserted > 1).then_some(ids), inserted }))
}

/// The events that insert rows which have a value for each of the table's columns.
pub(super) fn inserts(table: &Table, rows: Vec<SqlRow>) -> Vec<DatabaseEvent> {
    let mut rows = rows.into_iter();
    let next = || {
        let rows: Vec<SqlRow> = rows.by_ref().take(MOST_ROWS_AT_ONCE).collect();
        (!rows.is_empty()).then(|| RowsInserted { table: table.name.clone(), columns: table.names(), rows })
    };
    std::iter::from_fn(next).map(DatabaseEvent::RowsInserted).collect()
}

/// The event that deletes the rows with these ids, if there are any.
pub(super) fn deletion(table: &str, ids: Vec<i64>) -> Option<DatabaseEvent> {
    let deleted =
        RowsDeleted { table: table.to_owned(), count: ids.len() as u64, conditions: statements::by_id(ids) };
    (deleted.count > 0).then_some(DatabaseEvent::RowsDeleted(deleted))
}

/// Completes a row with its defaults and its id. `cells` has an item for each of the table's columns.
pub(super) fn row(
    table: &Table,
    cells: Vec<Option<SqlValue>>,
    last_id: i64,
    limits: &Limits,
    now: Timestamp,
) -> Result<SqlRow> {
    let given = table.columns.iter().zip(cells);
    let mut values: Vec<SqlValue> =
        given.map(|(column, value)| value.unwrap_or_else(|| default(column, now))).collect();
    let key = table.id_column();
    let id = match key.map(|index| &values[index]) {
        Some(&SqlValue::Integer(id)) => id,
        _ => last_id.checked_add(1).ok_or_else(|| {
            Error::limit(format!("the key of `{}` has reached the largest integer; give one", table.name))
        })?,
    };
    if let Some(index) = key {
        values[index] = SqlValue::Integer(id);
    }
    table.columns.iter().zip(&values).try_for_each(|(column, value)| check(column, value, limits))?;
    Ok(SqlRow { id, values })
}

pub(super) fn update(
    at: Planning<'_>,
    table: &str,
    data: &Value,
    expressions: &Map<String, Value>,
    conditions: &Map<String, Value>,
) -> Planned<UpdatedRows> {
    let table = at.catalog.table(table)?;
    let (ids, mut constants) = (matching(&at, table, conditions)?, Vec::new());
    let given = if data.is_null() { Vec::new() } else { cells(table, data)? };
    for (column, value) in table.columns.iter().zip(given) {
        if let Some(value) = value {
            check(column, &value, at.limits)?;
            constants.push((column.name.clone(), value));
        }
    }
    if constants.is_empty() && expressions.is_empty() {
        let problem = "`data` is empty; give the columns to change and their new values, or `expressions`";
        return Err(Error::invalid(problem).into());
    }
    let (name, count) = (table.name.clone(), ids.len() as u64);
    let event = if expressions.is_empty() {
        let conditions = statements::by_id(ids);
        DatabaseEvent::RowsUpdated(RowsUpdated { table: name, values: constants, conditions, count })
    } else {
        let (columns, values): (Vec<String>, Vec<SqlValue>) = constants.into_iter().unzip();
        let rows = ids.iter().map(|&id| SqlRow { id, values: values.clone() }).collect();
        DatabaseEvent::CellsUpdated(compute(
            at,
            table,
            expressions,
            CellsUpdated { table: name, columns, rows },
        )?)
    };
    Ok((Vec::from_iter((count > 0).then_some(event)), UpdatedRows { updated: count }))
}

/// Adds each expression's column and values to an update. They all see the rows as they were before it.
fn compute(
    at: Planning<'_>,
    table: &Table,
    expressions: &Map<String, Value>,
    mut update: CellsUpdated,
) -> Result<CellsUpdated, FileError> {
    let ids: Vec<i64> = update.rows.iter().map(|row| row.id).collect();
    for (name, expression) in expressions {
        let column = &table.columns[table.column(name)?];
        if update.columns.contains(&column.name) {
            return Err(Error::invalid(format!("the update names the column `{}` twice", column.name)).into());
        }
        update.columns.push(column.name.clone());
        let expression = expression.as_str().map_or_else(|| expression.to_string(), str::to_owned);
        let computed = query::compute(at.connection, at.catalog, &table.name, &expression, &ids)?;
        for (row, value) in update.rows.iter_mut().zip(computed) {
            let value = values::fit(column, &value)
                .and_then(|value| check(column, &value, at.limits).map(|()| value));
            let in_row = |error: Error| Error {
                message: format!("nothing was changed: in the row with id {}, {error}", row.id),
                ..error
            };
            let value = value.map_err(in_row)?;
            row.values.push(value);
        }
    }
    Ok(update)
}

pub(super) fn delete(at: Planning<'_>, table: &str, conditions: &Map<String, Value>) -> Planned<DeletedRows> {
    let table = at.catalog.table(table)?;
    let ids = matching(&at, table, conditions)?;
    let deleted = ids.len() as u64;
    Ok((Vec::from_iter(deletion(&table.name, ids)), DeletedRows { deleted }))
}

/// The ids of the rows that meet the conditions, in ascending order.
fn matching(at: &Planning<'_>, table: &Table, given: &Map<String, Value>) -> Result<Vec<i64>, FileError> {
    if given.is_empty() {
        return Err(Error::invalid(
            r#"nothing was changed: `conditions` must say which rows, such as {"name": "Ada"}; if all rows are meant, give {"rowid": {"!=": null}}"#,
        ).into());
    }
    let rows = statements::select(at.connection, &table.name, "NULL", &values::conditions(table, given)?)?;
    Ok(rows.into_iter().map(|row| row.id).collect())
}

/// What `data` gives for each of the table's columns.
fn cells(table: &Table, data: &Value) -> Result<Vec<Option<SqlValue>>> {
    let bad_shape =
        || Error::invalid(r#"`data` must be an object of columns and values, such as {"name": "Ada"}"#);
    let mut cells = vec![None; table.columns.len()];
    for (name, value) in data.as_object().ok_or_else(bad_shape)? {
        let index = table.column(name)?;
        let SqlColumn { name, kind, .. } = &table.columns[index];
        if cells[index].replace(values::convert(name, *kind, value)?).is_some() {
            return Err(Error::invalid(format!("`data` names the column `{name}` twice")));
        }
    }
    Ok(cells)
}

pub(super) fn default(column: &SqlColumn, now: Timestamp) -> SqlValue {
    match &column.default {
        SqlDefault::Value(value) => value.clone(),
        SqlDefault::CurrentTimestamp => SqlValue::Text(now.to_utc().format("%F %T").to_string()),
        SqlDefault::CurrentDate => SqlValue::Text(now.to_utc().format("%F").to_string()),
    }
}

fn check(column: &SqlColumn, value: &SqlValue, limits: &Limits) -> Result<()> {
    match value {
        SqlValue::Null if column.not_null || column.primary_key => {
            Err(Error::invalid(format!("`{}` can't be null; give it a value", column.name)))
        }
        SqlValue::Text(text) if text.len() > limits.entry_bytes.size() => Err(Error::limit(format!(
            "the value of `{}` has {} bytes, and at most {} are allowed (limits.entry_bytes)",
            column.name,
            text.len(),
            limits.entry_bytes
        ))),
        _ => Ok(()),
    }
}
