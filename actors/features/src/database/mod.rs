//! An SQLite database for each being and each project.
//!
//! The log holds the writes, and the file is a cache of them. A write is tried in a transaction that
//! is always rolled back, and then appended with its call's result. Only events from the log are ever
//! committed to the file, so a call that is cancelled or crashes halfway leaves nothing in it.

mod columns;
mod error;
mod file;
mod hooks;
mod plan;
mod query;
mod requests;
mod state;
mod statements;
mod store;
mod values;
mod views;

use std::sync::Arc;

use silica_core::{Lifecycle, Registry, forget::Forget};
use silica_events::Stream;

pub use columns::describe;
pub use requests::{CreateTable, DeleteRows, DropTable, InsertRows, ListTables, QueryRows, UpdateRows};
pub use state::{Catalog, DatabaseOwner, Table};
pub use views::{CreatedTable, DeletedRows, DroppedTable, InsertedRows, RowView, TableView, UpdatedRows};

/// Adds the databases of beings and projects.
pub(crate) fn register(registry: &mut Registry) {
    registry.actions::<requests::DatabaseAction>(requests::spec());
    registry.entity::<Catalog>(|stream| matches!(stream, Stream::Database(_) | Stream::ProjectDatabase(_)));
    registry.add(Arc::new(store::FileLocks::default()));
    registry.add::<dyn Forget>(Arc::new(hooks::DatabaseHooks));
    registry.add::<dyn Lifecycle>(Arc::new(hooks::DatabaseHooks));
}
