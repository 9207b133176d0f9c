//! An SQLite database for each being and each project.
//!
//! The log holds the writes, and the file is a cache of them. A write is tried in a transaction that
//! is always rolled back, and then appended with its call's result. Only events from the log are ever
//! committed to the file, so a call that is cancelled or crashes halfway leaves nothing in it.

mod alter;
mod columns;
mod error;
mod export;
mod file;
mod functions;
mod hooks;
mod import;
mod plan;
mod query;
mod requests;
mod state;
mod statements;
mod store;
mod undo;
mod values;
mod views;

use std::sync::Arc;

use silica_core::{Lifecycle, Registry, forget::Forget, undo::Undo};
use silica_events::Stream;

pub use columns::describe;
pub use import::{FileFormat, Line, Source};
pub use requests::{
    AlterTable, CreateTable, DeleteRows, DropTable, ExportRows, ImportRows, InsertRows, ListTables,
    QueryRows, TableFiles, UpdateRows,
};
pub use state::{Catalog, DatabaseOwner, Table};
pub use views::{
    CreatedTable, DeletedRows, DroppedTable, ExportedRows, ImportedRows, InsertedRows, RowView, TableView,
    UpdatedRows,
};

/// Adds the databases of beings and projects.
pub(crate) fn register(registry: &mut Registry) {
    registry.actions::<requests::DatabaseAction>(requests::spec());
    registry.entity::<Catalog>(|stream| matches!(stream, Stream::Database(_) | Stream::ProjectDatabase(_)));
    registry.add(Arc::new(store::FileLocks::default()));
    registry.add::<dyn Forget>(Arc::new(hooks::DatabaseHooks));
    registry.add::<dyn Lifecycle>(Arc::new(hooks::DatabaseHooks));
    registry.add::<dyn Undo>(Arc::new(undo::DatabaseUndo));
}
