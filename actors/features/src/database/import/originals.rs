//! Finding what a table's rows held when they were inserted, so that an import knows a row that was edited since.

use std::collections::HashMap;

use silica_events::{DatabaseEvent, Event, Log, LogError, Seq, SqlRow, SqlSource, Stream};

use crate::database::Table;

/// `rows` with their first values. A column that was added later keeps its present one.
pub(super) fn of(log: &Log, stream: Stream, table: &Table, rows: &[SqlRow]) -> Result<Vec<SqlRow>, LogError> {
    let mut writes = Vec::new();
    for record in log.stream(stream, Seq::START) {
        let record = record?;
        let Some(Event::Database(write)) = &record.event else { continue };
        match write {
            DatabaseEvent::TableCreated(created) if created.table == table.name => writes.clear(),
            DatabaseEvent::RowsInserted(inserted) if inserted.table == table.name => writes.push(record),
            DatabaseEvent::TableAltered(altered) if altered.table == table.name => writes.push(record),
            _ => {}
        }
    }
    let places: HashMap<i64, usize> = rows.iter().map(|row| row.id).zip(0..).collect();
    // This goes back in time, with the name that each present column had then.
    let (mut rows, mut names) = (rows.to_vec(), Vec::from_iter(table.names().into_iter().map(Some)));
    for record in writes.iter().rev() {
        match &record.event {
            Some(Event::Database(DatabaseEvent::TableAltered(altered))) => {
                for name in &mut names {
                    *name = match altered
                        .columns
                        .iter()
                        .find(|(column, _)| Some(&column.name) == name.as_ref())
                    {
                        Some((_, SqlSource::Column(earlier))) => Some(earlier.clone()),
                        _ => None,
                    };
                }
            }
            Some(Event::Database(DatabaseEvent::RowsInserted(inserted))) => {
                for (column, name) in names.iter().enumerate() {
                    let Some(cell) = inserted.columns.iter().position(|it| Some(it) == name.as_ref()) else {
                        continue;
                    };
                    for first in &inserted.rows {
                        if let Some((&place, value)) = places.get(&first.id).zip(first.values.get(cell)) {
                            rows[place].values[column] = value.clone();
                        }
                    }
                }
            }
            _ => {}
        }
    }
    Ok(rows)
}
