//! Reading rows, within bounds on what a statement may do, how long it may take and what it may return.

use std::time::Instant;

use rusqlite::{
    Connection, Row, Statement,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    params_from_iter,
    types::ValueRef,
};
use serde_json::Value;
use silica_core::{Error, Result, settings::Limits, text};
use silica_events::SqlValue;

use super::{
    Catalog, QueryRows, RowView,
    error::{self, FileError},
    file::CHECKPOINT_TABLE,
    functions, statements, values,
};
use crate::page::{Page, Paged};

const LONGEST_SQL_BYTES: usize = 32 << 10;
/// A row, or a value that a statement computes, may be as large as this many stored values.
const VALUES_IN_WIDEST_ROW: usize = 4;
/// A result ends, with `next`, after the row that takes it past this.
const MOST_RESULT_BYTES: usize = 1 << 20;
/// An export holds at most this many values.
const MOST_EXPORTED_VALUES: usize = 3_000_000;
/// SQLite bounds its memory only for the process as a whole.
const MOST_HEAP_BYTES: usize = 512 << 20;
const STEPS_PER_DEADLINE_CHECK: i32 = 50;

pub(super) struct Select {
    sql: String,
    values: Vec<SqlValue>,
    /// The tables, for the error when the statement names an unknown table or column.
    catalog: Catalog,
}

impl Select {
    /// The statement for a request: its own SQL, or else the matching rows of a table. `order` is `ASC` or
    /// `DESC`, by row id.
    pub fn of(request: QueryRows, catalog: &Catalog, order: &str) -> Result<Self> {
        let conditions = request.conditions.unwrap_or_default();
        let (sql, values) = match (request.sql, request.table) {
            (Some(_), _) if !conditions.is_empty() => {
                return Err(Error::invalid("give `sql` or `conditions`, not both; `sql` has its own WHERE"));
            }
            (Some(sql), _) => (checked(sql)?, Vec::new()),
            (None, Some(table)) => {
                let table = catalog.table(&table)?;
                let conditions = values::conditions(table, &conditions)?;
                let ((filter, values), name) =
                    (statements::filter(&conditions), statements::quote(&table.name));
                let sql = format!("SELECT * FROM {name} WHERE {filter} ORDER BY rowid {order}");
                (sql, values.into_iter().cloned().collect())
            }
            (None, None) => return Err(Error::invalid("give a `table`, or `sql` with one SELECT")),
        };
        Ok(Self { sql, values, catalog: catalog.clone() })
    }
}

fn checked(sql: String) -> Result<String> {
    if sql.len() > LONGEST_SQL_BYTES {
        return Err(Error::limit(format!("`sql` has at most {LONGEST_SQL_BYTES} bytes")));
    }
    if sql.contains('\0') { Err(Error::invalid("`sql` can't hold a NUL character")) } else { Ok(sql) }
}

/// Gives a connection its functions, and limits the time and sizes of all that it does from now on. Catching
/// up comes first, since the writes in the log must apply as they did when they were made.
pub(super) fn set_up(connection: &mut Connection, limits: &Limits) -> rusqlite::Result<()> {
    connection.execute_batch(&format!("PRAGMA hard_heap_limit = {MOST_HEAP_BYTES}"))?;
    // Otherwise a misspelt name in double quotes is taken as text, and sums to 0.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    functions::add(connection)?;
    let widest = limits.entry_bytes.size().saturating_mul(VALUES_IN_WIDEST_ROW).max(2 * LONGEST_SQL_BYTES);
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, widest.try_into().unwrap_or(i32::MAX))?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    let deadline = Instant::now() + limits.query_seconds.seconds();
    connection.progress_handler(STEPS_PER_DEADLINE_CHECK, Some(move || Instant::now() > deadline))
}

/// Computes an SQL expression for each of a table's rows with these ids, which are in ascending order.
pub(super) fn compute(
    connection: &mut Connection,
    catalog: &Catalog,
    table: &str,
    expression: &str,
    ids: &[i64],
) -> Result<Vec<SqlValue>, FileError> {
    let expression = format!("({}\n)", checked(expression.to_owned())?);
    connection.authorizer(Some(authorize))?;
    // SQLite refuses an aggregate in a condition. Among the results it would merge the rows.
    let sql = format!("SELECT 1 FROM {} WHERE {expression}", statements::quote(table));
    prepare(connection, &Select { sql, values: Vec::new(), catalog: catalog.clone() })?;
    let rows = statements::select(connection, table, &expression, &statements::by_id(ids.iter().copied()))?;
    connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    if !rows.iter().map(|row| (row.id, row.values.len())).eq(ids.iter().map(|&id| (id, 1))) {
        return Err(Error::invalid("an expression must give one value for each row").into());
    }
    Ok(rows.into_iter().flat_map(|row| row.values).collect())
}

/// Reads a whole result: first the names of its columns, and then its rows.
pub(super) fn all(
    connection: &mut Connection,
    select: &Select,
    limits: &Limits,
) -> Result<Vec<Vec<Value>>, FileError> {
    let mut statement = start(connection, select, limits)?;
    let columns = columns(&statement);
    let mut rows = statement.query(params_from_iter(select.values.iter().map(statements::bind)))?;
    let (mut all, mut bytes) =
        (vec![Vec::from_iter(columns.iter().map(|(name, _)| name.as_str().into()))], 0);
    let names: usize = columns.iter().map(|(name, _)| name.len()).sum();
    while let Some(row) = rows.next()? {
        bytes += row_bytes(row, &columns, limits)? - names;
        if bytes > limits.file_bytes.size() || all.len() * columns.len() > MOST_EXPORTED_VALUES {
            return Err(Error::limit(format!(
                "an export has at most {MOST_EXPORTED_VALUES} values and {} bytes (limits.file_bytes); narrow it",
                limits.file_bytes
            )).into());
        }
        all.push(show(row, &columns)?.into_values().collect());
    }
    Ok(all)
}

fn start<'a>(
    connection: &'a mut Connection,
    select: &Select,
    limits: &Limits,
) -> Result<Statement<'a>, FileError> {
    connection.execute_batch("PRAGMA query_only = ON")?;
    set_up(connection, limits)?;
    connection.authorizer(Some(authorize))?;
    prepare(connection, select)
}

/// Reads one page of a result.
pub(super) fn run(
    connection: &mut Connection,
    select: &Select,
    page: Page,
    limits: &Limits,
) -> Result<Paged<RowView>, FileError> {
    let mut statement = start(connection, select, limits)?;
    let columns = columns(&statement);
    let mut rows = statement.query(params_from_iter(select.values.iter().map(statements::bind)))?;
    let (mut items, mut index, mut bytes) = (Vec::new(), 0, 0);
    while let Some(row) = rows.next()? {
        if items.len() == page.size() || bytes > MOST_RESULT_BYTES {
            return Ok(Paged { items, next: Some(index) });
        }
        if index >= page.offset.unwrap_or(0) {
            bytes += row_bytes(row, &columns, limits)?;
            items.push(show(row, &columns)?);
        }
        index += 1;
    }
    Ok(Paged { items, next: None })
}

fn authorize(AuthContext { action, .. }: AuthContext<'_>) -> Authorization {
    let is_allowed = match action {
        AuthAction::Select | AuthAction::Recursive => true,
        AuthAction::Read { table_name, .. } => !table_name.eq_ignore_ascii_case(CHECKPOINT_TABLE),
        AuthAction::Function { function_name } => {
            !["load_extension", "fts3_tokenizer"].contains(&function_name)
        }
        _ => false,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn prepare<'a>(connection: &'a Connection, select: &Select) -> Result<Statement<'a>, FileError> {
    let statement = connection.prepare(&select.sql).map_err(|error| {
        let (said, error, sql) = (error.to_string(), FileError::from(error), select.sql.to_lowercase());
        if said.starts_with("no such table") {
            Error::not_found(format!("{}; {}", Error::from(error), select.catalog.overview())).into()
        } else if said.starts_with("no such column") {
            let named = select.catalog.tables().filter(|table| sql.contains(&table.name.to_lowercase()));
            let known = named.map(|table| format!("; `{}` has {}", table.name, text::list(table.names())));
            Error::invalid(Error::from(error).message + &known.collect::<String>()).into()
        } else {
            error
        }
    })?;
    // The authorizer is not asked about VACUUM.
    if !statement.readonly() {
        return Err(error::read_only().into());
    }
    if statement.parameter_count() != select.values.len() {
        return Err(Error::invalid("`sql` can't have parameters; write the values into it").into());
    }
    Ok(statement)
}

/// Each column's name, made unique, and its declared type if it is a table's.
fn columns(statement: &Statement<'_>) -> Vec<(String, String)> {
    let mut columns: Vec<(String, String)> = Vec::new();
    let mut taken = std::collections::HashSet::new();
    for column in statement.columns() {
        let numbered = (2..).map(|number| format!("{}_{number}", column.name()));
        let mut names = std::iter::once(column.name().to_owned()).chain(numbered);
        let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        columns.push((name, column.decl_type().unwrap_or_default().to_owned()));
    }
    columns
}

/// Estimates a row's size, and refuses a row that is larger than a result may be.
fn row_bytes(row: &Row<'_>, columns: &[(String, String)], limits: &Limits) -> Result<usize, FileError> {
    let mut bytes = 0;
    for (index, (name, _)) in columns.iter().enumerate() {
        bytes += name.len() + row.get_ref(index)?.as_bytes().map_or(size_of::<i64>(), <[u8]>::len);
    }
    if bytes > limits.call_bytes.size() {
        let problem = format!("one row has {bytes} bytes, more than a result may (limits.call_bytes)");
        return Err(Error::limit(format!("{problem}; select fewer columns")).into());
    }
    Ok(bytes)
}

fn show(row: &Row<'_>, columns: &[(String, String)]) -> rusqlite::Result<RowView> {
    let cell = |(index, (name, declared)): (usize, &(String, String))| {
        let value = match (row.get_ref(index)?, declared.as_str()) {
            (ValueRef::Null, _) => Value::Null,
            (ValueRef::Integer(bit @ (0 | 1)), statements::BOOLEAN) => (bit == 1).into(),
            (ValueRef::Integer(number), _) => number.into(),
            (ValueRef::Real(number), _) if number.is_finite() => number.into(),
            (ValueRef::Real(infinite), _) => infinite.to_string().into(),
            (ValueRef::Text(json), statements::JSON) => values::parse_or_text(&String::from_utf8_lossy(json)),
            (ValueRef::Text(text), _) => String::from_utf8_lossy(text).into(),
            (ValueRef::Blob(blob), _) => {
                blob.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
            }
        };
        Ok((name.clone(), value))
    };
    columns.iter().enumerate().map(cell).collect()
}
