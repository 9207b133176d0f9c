//! What is known of a database without its file: its tables, their columns and their sizes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, text};
use silica_events::{
    BeingId, DatabaseEvent, Event, ProjectId, Record, Seq, SqlColumn, SqlType, SqlValue, Stream,
};
use silica_snapshots::Entity;

/// The owner of a database.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DatabaseOwner {
    /// A being, whose database only it can use.
    Being(BeingId),
    /// A project, whose members share its database.
    Project(ProjectId),
}

/// The tables of one database.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// The tables, by their names in lower case.
    tables: BTreeMap<String, Table>,
    position: Seq,
}

/// One table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Its name.
    pub name: String,
    /// Its columns.
    pub columns: Vec<SqlColumn>,
    /// The groups of columns in which no two rows have the same values.
    pub keys: Vec<Vec<String>>,
    /// How many rows it has.
    pub rows: u64,
    /// The event that created it.
    pub created: Seq,
    /// The highest row id that it ever had. New ids count on from it, so none is given twice.
    pub(super) last_id: i64,
}

impl Entity for Catalog {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        self.position = record.seq();
        let Some(Event::Database(event)) = &record.event else { return };
        match event {
            DatabaseEvent::TableCreated(created) => {
                let (name, columns) = (created.table.clone(), created.columns.clone());
                let table = Table { name, columns, created: record.seq(), ..Table::default() };
                self.tables.insert(created.table.to_lowercase(), table);
            }
            DatabaseEvent::TableDropped(dropped) => drop(self.tables.remove(&dropped.table.to_lowercase())),
            DatabaseEvent::RowsInserted(inserted) => self.change(&inserted.table, |table| {
                table.rows += inserted.rows.len() as u64;
                table.last_id = inserted.rows.iter().map(|row| row.id).fold(table.last_id, i64::max);
            }),
            DatabaseEvent::RowsUpdated(updated) => self.change(&updated.table, |table| {
                let key = table.id_column().map(|index| &table.columns[index].name);
                let new_key = updated.values.iter().find(|(name, _)| Some(name) == key);
                if let Some(&(_, SqlValue::Integer(id))) = new_key {
                    table.last_id = table.last_id.max(id);
                }
            }),
            DatabaseEvent::CellsUpdated(updated) => self.change(&updated.table, |table| {
                let key = table.id_column().map(|index| &table.columns[index].name);
                let Some(at) = updated.columns.iter().position(|name| Some(name) == key) else { return };
                for row in &updated.rows {
                    if let Some(&SqlValue::Integer(id)) = row.values.get(at) {
                        table.last_id = table.last_id.max(id);
                    }
                }
            }),
            DatabaseEvent::TableAltered(altered) => self.change(&altered.table, |table| {
                table.columns = altered.columns.iter().map(|(column, _)| column.clone()).collect();
                table.keys.clone_from(&altered.keys);
            }),
            DatabaseEvent::RowsDeleted(deleted) => {
                self.change(&deleted.table, |table| table.rows = table.rows.saturating_sub(deleted.count));
            }
        }
    }
}

impl Addressed for Catalog {
    type Id = DatabaseOwner;

    fn stream(owner: DatabaseOwner) -> Stream {
        match owner {
            DatabaseOwner::Being(being) => Stream::Database(being),
            DatabaseOwner::Project(project) => Stream::ProjectDatabase(project),
        }
    }
}

impl Catalog {
    /// The tables, by name.
    pub fn tables(&self) -> impl ExactSizeIterator<Item = &Table> {
        self.tables.values()
    }

    /// The table with this name, in any letter case.
    pub fn table(&self, name: &str) -> Result<&Table> {
        self.tables.get(&name.trim().to_lowercase()).ok_or_else(|| {
            Error::not_found(format!("there is no table `{}`; {}", text::brief(name), self.overview()))
        })
    }

    /// The tables' names, for an error message.
    pub(super) fn overview(&self) -> String {
        match self.tables.is_empty() {
            true => "the database is empty, and `create_table` makes a table".to_owned(),
            false => format!("the tables are {}", text::list(self.tables().map(|table| &table.name))),
        }
    }

    /// The position of the last write.
    pub(super) fn position(&self) -> Seq {
        self.position
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Table)) {
        self.tables.entry(name.to_lowercase()).and_modify(change);
    }
}

impl Table {
    /// The index of the column with this name, in any letter case.
    pub(super) fn column(&self, name: &str) -> Result<usize> {
        let lower = name.trim().to_lowercase();
        let exact = self.columns.iter().position(|column| column.name == name);
        let alike = || self.columns.iter().position(|column| column.name.to_lowercase() == lower);
        exact.or_else(alike).ok_or_else(|| {
            let known = text::list(self.columns.iter().map(|column| &column.name));
            Error::invalid(format!("`{}` has no column `{}`; it has {known}", self.name, text::brief(name)))
        })
    }

    /// The columns' names, in order.
    pub(super) fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// The index of the column that is the row id, if there is one.
    pub(super) fn id_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.primary_key && column.kind == SqlType::Integer)
    }
}
