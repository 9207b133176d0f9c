//! Creating a table, and changing its columns and keys.

use std::collections::BTreeMap;

use serde_json::Value;
use silica_core::{Error, Result};
use silica_events::{DatabaseEvent, SqlColumn, SqlSource, SqlType, SqlValue, TableAltered, TableCreated};

use super::{
    Catalog, Table, TableView, columns, plan,
    store::{Planned, Planning},
};

const MOST_TABLES: usize = 200;
const MOST_KEYS: usize = 16;

/// The changes that a request makes to a table. They name columns as they were before, but `key` as they are after.
pub(super) struct Changes<'a> {
    pub add: &'a Value,
    pub rename: &'a BTreeMap<String, String>,
    pub drop: &'a [String],
    pub to_text: &'a [String],
    pub key: Option<&'a [String]>,
}

/// Checks a new table, and returns it.
pub(super) fn new_table(
    catalog: &Catalog,
    name: &str,
    columns: Vec<SqlColumn>,
    keys: Vec<Vec<String>>,
) -> Result<Table> {
    let name = columns::table_name(name)?;
    if let Ok(taken) = catalog.table(name) {
        let columns = Value::from(columns::describe(&taken.columns));
        return Err(Error::conflict(format!("there is already a table `{}`, with {columns}", taken.name)));
    }
    if catalog.tables().len() >= MOST_TABLES {
        return Err(Error::limit(format!("a database has at most {MOST_TABLES} tables; drop one first")));
    }
    with_keys(Table { name: name.to_owned(), columns, ..Table::default() }, keys)
}

/// The events that create a table, without its rows.
pub(super) fn creation(table: &Table) -> Vec<DatabaseEvent> {
    let created = TableCreated { table: table.name.clone(), columns: table.columns.clone() };
    [DatabaseEvent::TableCreated(created)]
        .into_iter()
        .chain((!table.keys.is_empty()).then(|| redefinition(table)))
        .collect()
}

/// The event that gives a table these types and keys. Each column keeps its name and its values.
pub(super) fn redefinition(table: &Table) -> DatabaseEvent {
    event(table, table.names().into_iter().map(SqlSource::Column))
}

pub(super) fn alter(at: Planning<'_>, name: &str, changes: &Changes<'_>) -> Planned<TableView> {
    let old = at.catalog.table(name)?;
    let mut kept: Vec<Option<SqlColumn>> = old.columns.iter().cloned().map(Some).collect();
    for name in changes.drop {
        kept[old.column(name)?] = None;
    }
    for (name, new) in changes.rename {
        let new = columns::column_name(new)?;
        kept[old.column(name)?].iter_mut().for_each(|column| new.clone_into(&mut column.name));
    }
    for name in changes.to_text {
        kept[old.column(name)?].iter_mut().for_each(|column| column.kind = SqlType::Text);
    }
    let mut keys = Vec::from_iter(changes.key.map(<[String]>::to_vec));
    for key in old.keys.iter().filter(|_| changes.key.is_none()) {
        let now = |name: &String| {
            let gone = || {
                Error::conflict(format!(
                    "`{name}` is part of the table's key; give a new `key` too, or [] for none"
                ))
            };
            Ok(kept[old.column(name)?].as_ref().ok_or_else(gone)?.name.clone())
        };
        keys.push(key.iter().map(now).collect::<Result<_>>()?);
    }
    let kept = kept
        .into_iter()
        .zip(old.names())
        .filter_map(|(column, name)| Some((column?, SqlSource::Column(name))));
    let (mut columns, mut sources): (Vec<SqlColumn>, Vec<SqlSource>) = kept.unzip();
    let (added, added_keys) =
        if changes.add.is_null() { Default::default() } else { columns::read(changes.add)? };
    for column in added {
        let value = plan::default(&column, at.now);
        if column.primary_key {
            return Err(Error::invalid(
                "a primary key can't be added; make the column `unique`, or give a `key`",
            )
            .into());
        }
        if column.not_null && value == SqlValue::Null && old.rows > 0 {
            let problem =
                format!("`{}` can't be null, so it needs a `default` for the rows that exist", column.name);
            return Err(Error::invalid(problem).into());
        }
        columns.push(column);
        sources.push(SqlSource::Value(value));
    }
    if columns.is_empty() {
        return Err(Error::invalid("a table needs a column; `drop_table` removes it whole").into());
    }
    let table = with_keys(Table { columns, ..old.clone() }, [keys, added_keys].concat())?;
    let event = event(&table, sources);
    if event == redefinition(old) {
        return Err(
            Error::invalid("nothing to change; give `add`, `rename`, `drop`, `to_text` or `key`").into()
        );
    }
    Ok((vec![event], TableView::of(&table)))
}

fn event(table: &Table, sources: impl IntoIterator<Item = SqlSource>) -> DatabaseEvent {
    let columns = table.columns.iter().cloned().zip(sources).collect();
    DatabaseEvent::TableAltered(TableAltered { table: table.name.clone(), columns, keys: table.keys.clone() })
}

/// Checks a table's columns, and gives it these keys, spelled as its columns are.
fn with_keys(table: Table, keys: Vec<Vec<String>>) -> Result<Table> {
    columns::check(&table.columns)?;
    if keys.len() > MOST_KEYS {
        return Err(Error::limit(format!("a table has at most {MOST_KEYS} keys")));
    }
    let spelled = |name: &String| Ok(table.columns[table.column(name)?].name.clone());
    let keys = keys
        .iter()
        .filter(|key| !key.is_empty())
        .map(|key| key.iter().map(spelled).collect::<Result<Vec<_>>>());
    Ok(Table { keys: keys.collect::<Result<_>>()?, ..table })
}
