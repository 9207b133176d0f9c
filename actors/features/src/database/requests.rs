//! The `database` tool's requests. Each uses the caller's own database, or with `project_id` a project's.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use std::{cmp::Reverse, collections::BTreeMap};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use silica_core::{
    Error, Result, actions,
    blocking::blocking,
    tool::{Call, CrashKind, Output, Request, Scenarios, Spec},
};
use silica_events::{Access, DatabaseEvent, TableDropped};

use super::{
    Catalog, CreatedTable, DatabaseOwner, DeletedRows, DroppedTable, ExportedRows, FileFormat, ImportedRows,
    InsertedRows, RowView, Source, Table, TableView, UpdatedRows,
    alter::{self, Changes},
    columns, describe, export,
    import::{self, Target},
    plan, query, store,
};
use crate::{
    defaults::default_of,
    page::{Page, Paged},
    roster,
};

const USUAL_ROWS: usize = 100;

/// Reads and writes the files of imports and exports, through the gate. The engine registers one.
#[async_trait]
pub trait TableFiles: Send + Sync {
    /// Reads a text file, or a workbook's sheet with this name or else its first.
    async fn read(&self, call: &Call, path: &str, sheet: Option<&str>) -> Result<Source>;

    /// Writes a text file, and returns its path as results show it.
    async fn write_text(&self, call: &Call, path: &str, text: String) -> Result<String>;

    /// Writes rows as a workbook, and returns its path as results show it.
    async fn write_sheet(&self, call: &Call, path: &str, rows: Vec<Vec<Value>>) -> Result<String>;
}

actions! {
    pub(super) enum DatabaseAction for "database" {
        CreateTable(CreateTable),
        ListTables(ListTables),
        Insert(InsertRows),
        #[schemars(transform = default_of("limit", USUAL_ROWS))]
        Query(QueryRows) = "By table, or by sql.",
        Update(UpdateRows),
        Delete(DeleteRows),
        DropTable(DropTable),
        AlterTable(AlterTable),
        Import(ImportRows) = "CSV or a sheet.",
        Export(ExportRows) = "To .csv or .xlsx.",
    }
}

pub(super) fn spec() -> Spec {
    Spec::new("database", "Your SQLite database, or with project_id a project's.")
        .also_reads_in(Scenarios::PROJECT)
        .keywords("database sql table row record insert query datenbank tabelle datensatz 数据库 数据表 表格")
}

/// Creates a table.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateTable {
    pub table: String,
    /// Such as {"name": "text unique", "age": "integer"}.
    #[schemars(with = "OneOrMany")]
    pub columns: Value,
    /// Columns that are unique together.
    pub key: Option<Vec<String>>,
    pub project_id: Option<String>,
}

impl Request for CreateTable {
    type View = CreatedTable;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        store::write(call, owner(call, &self.project_id, Access::Write)?, move |at| {
            let (columns, mut keys) = columns::read(&self.columns)?;
            keys.extend(self.key.clone());
            let table = alter::new_table(at.catalog, &self.table, columns, keys)?;
            let (id, columns) = (table.name.clone(), describe(&table.columns));
            Ok((alter::creation(&table), CreatedTable { table: id.clone(), id, columns }))
        })
        .await
    }
}

/// Lists the tables, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListTables {
    #[serde(flatten)]
    pub page: Page,
    pub project_id: Option<String>,
}

impl Request for ListTables {
    type View = Paged<TableView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let catalog = call.core().entity::<Catalog>(owner(call, &self.project_id, Access::Read)?);
        Output::of(catalog.read(|catalog| {
            let mut tables: Vec<&Table> = catalog.tables().collect();
            tables.sort_by_key(|table| Reverse(table.created));
            self.page.view(tables, |table| Ok(TableView::of(table)))
        })??)
    }
}

/// Inserts one row or a list of rows, all or none.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct InsertRows {
    pub table: String,
    /// Columns and values.
    #[schemars(with = "OneOrMany")]
    pub data: Value,
    pub project_id: Option<String>,
}

impl Request for InsertRows {
    type View = InsertedRows;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let owner = owner(call, &self.project_id, Access::Write)?;
        store::write(call, owner, move |at| plan::insert(at, &self.table, &self.data)).await
    }
}

/// Reads the matching rows of a table, or the result of one SELECT.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueryRows {
    pub table: Option<String>,
    /// Such as {"name": "Ada", "age": {">": 30}}.
    pub conditions: Option<Map<String, Value>>,
    /// One SELECT.
    pub sql: Option<String>,
    #[serde(flatten)]
    pub page: Page,
    pub project_id: Option<String>,
}

impl Request for QueryRows {
    type View = Paged<RowView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (owner, page) = (owner(call, &self.project_id, Access::Read)?, self.page.or_limit(USUAL_ROWS));
        let read = store::read(call.core(), owner, self, "DESC", move |connection, select, limits| {
            query::run(connection, select, page, limits)
        });
        Output::of(read.await?)
    }
}

/// Changes the matching rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateRows {
    pub table: String,
    #[serde(default)]
    #[schemars(with = "Option<OneOrMany>")]
    pub data: Value,
    /// SQL, as {"n": "n + 1"}.
    pub expressions: Option<Map<String, Value>>,
    pub conditions: Map<String, Value>,
    pub project_id: Option<String>,
}

impl Request for UpdateRows {
    type View = UpdatedRows;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let owner = owner(call, &self.project_id, Access::Write)?;
        let expressions = self.expressions.unwrap_or_default();
        store::write(call, owner, move |at| {
            plan::update(at, &self.table, &self.data, &expressions, &self.conditions)
        })
        .await
    }
}

/// Deletes the matching rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeleteRows {
    pub table: String,
    pub conditions: Map<String, Value>,
    pub project_id: Option<String>,
}

impl Request for DeleteRows {
    type View = DeletedRows;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let owner = owner(call, &self.project_id, Access::Write)?;
        store::write(call, owner, move |at| plan::delete(at, &self.table, &self.conditions)).await
    }
}

/// Removes a table with its rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct DropTable {
    pub table: String,
    pub project_id: Option<String>,
}

impl Request for DropTable {
    type View = DroppedTable;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        store::write(call, owner(call, &self.project_id, Access::Write)?, move |at| {
            let table = at.catalog.table(&self.table)?.name.clone();
            let event = DatabaseEvent::TableDropped(TableDropped { table: table.clone() });
            Ok((vec![event], DroppedTable { table, dropped: true }))
        })
        .await
    }
}

/// Adds, renames and drops a table's columns, and changes its key.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AlterTable {
    pub table: String,
    #[serde(default)]
    #[schemars(with = "Option<Map<String, Value>>")]
    pub add: Value,
    /// {"old": "new"}.
    pub rename: Option<BTreeMap<String, String>>,
    pub drop: Option<Vec<String>>,
    pub to_text: Option<Vec<String>>,
    pub key: Option<Vec<String>>,
    pub project_id: Option<String>,
}

impl Request for AlterTable {
    type View = TableView;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let owner = owner(call, &self.project_id, Access::Write)?;
        let (rename, drop, to_text) = (
            self.rename.unwrap_or_default(),
            self.drop.unwrap_or_default(),
            self.to_text.unwrap_or_default(),
        );
        store::write(call, owner, move |at| {
            let (add, key) = (&self.add, self.key.as_deref());
            alter::alter(
                at,
                &self.table,
                &Changes { add, rename: &rename, drop: &drop, to_text: &to_text, key },
            )
        })
        .await
    }
}

/// Puts the rows of a CSV file or a sheet into a table, which it creates if need be. It skips the rows that
/// the table already has.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportRows {
    pub table: String,
    pub path: String,
    pub sheet: Option<String>,
    pub rename: Option<BTreeMap<String, String>>,
    pub drop: Option<Vec<String>>,
    pub to_text: Option<Vec<String>>,
    pub key: Option<Vec<String>>,
    #[schemars(with = "Option<Map<String, Value>>")]
    pub format: Option<FileFormat>,
    pub project_id: Option<String>,
}

impl Request for ImportRows {
    type View = ImportedRows;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let owner = owner(call, &self.project_id, Access::Write)?;
        let source = files(call)?.read(call, &self.path, self.sheet.as_deref()).await?;
        let format = self.format.unwrap_or_default();
        let file = blocking(move || import::parse(source, &format)).await?;
        let (rename, drop, to_text) = (
            self.rename.unwrap_or_default(),
            self.drop.unwrap_or_default(),
            self.to_text.unwrap_or_default(),
        );
        store::write(call, owner, move |at| {
            let (table, key) = (&self.table, self.key.as_deref().filter(|key| !key.is_empty()));
            import::plan(at, &file, &Target { table, rename: &rename, drop: &drop, to_text: &to_text, key })
        })
        .await
    }
}

/// Writes the matching rows of a table, or the result of one SELECT, to a `.csv`, `.tsv` or `.xlsx` file.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ExportRows {
    pub path: String,
    pub table: Option<String>,
    pub conditions: Option<Map<String, Value>>,
    pub sql: Option<String>,
    pub project_id: Option<String>,
}

impl Request for ExportRows {
    type View = ExportedRows;
    const CRASH_KIND: CrashKind = CrashKind::ExternalWrite;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let Self { path, table, conditions, sql, project_id } = self;
        let delimiter = match path.rsplit('.').next().map(str::to_lowercase).as_deref() {
            Some("csv") => Some(b','),
            Some("tsv") => Some(b'\t'),
            Some("xlsx") => None,
            _ => return Err(Error::invalid("`path` must end in .csv, .tsv or .xlsx")),
        };
        let request = QueryRows { table, conditions, sql, ..QueryRows::default() };
        let rows =
            store::read(call.core(), owner(call, &project_id, Access::Read)?, request, "ASC", query::all)
                .await?;
        let exported = rows.len() as u64 - 1;
        let path = match delimiter {
            Some(delimiter) => {
                let text = blocking(move || export::delimited(&rows, delimiter)).await?;
                files(call)?.write_text(call, &path, text).await?
            }
            None => files(call)?.write_sheet(call, &path, rows).await?,
        };
        Output::of(ExportedRows { path, exported })
    }
}

fn files(call: &Call) -> Result<&dyn TableFiles> {
    call.core().registry().get::<dyn TableFiles>()
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only gives the schema; the database reads the value and words the errors")]
enum OneOrMany {
    One(Map<String, Value>),
    Many(Vec<Map<String, Value>>),
}

fn owner(call: &Call, project: &Option<String>, access: Access) -> Result<DatabaseOwner> {
    match project {
        Some(name) => roster::resolve(call, name, access).map(DatabaseOwner::Project),
        None => Ok(DatabaseOwner::Being(call.being().id)),
    }
}
