//! Running reads and writes on a database's file, one call at a time and on a thread that may block.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde::Serialize;
use silica_core::{
    Core, Error, Result,
    blocking::blocking,
    entities::Addressed,
    settings::Limits,
    tool::{Call, Output},
};
use silica_events::{DatabaseEvent, Draft, Event, Timestamp};
use tokio::sync::OwnedMutexGuard;

use super::{
    Catalog, DatabaseOwner, QueryRows, RowView,
    file::File,
    query::{self, Select},
    statements,
};
use crate::page::{Page, Paged};

/// The lock on each database's file. A file is open only while a call holds its lock.
#[derive(Default)]
pub(super) struct FileLocks(Mutex<HashMap<DatabaseOwner, Arc<tokio::sync::Mutex<File>>>>);

/// Tries a write, and commits it with the call's result. If it fails, nothing has changed.
///
/// `plan` returns the event, and a function from the number of affected rows to the result.
pub(super) async fn write<V: Serialize + Send + 'static, F: FnOnce(u64) -> V>(
    call: &Call,
    owner: DatabaseOwner,
    plan: impl Fn(&Catalog, &Limits, Timestamp) -> Result<(DatabaseEvent, F)> + Send + Sync + 'static,
) -> Result<Output<V>> {
    let (stream, plan) = (Catalog::stream(owner), Arc::new(plan));
    let mut file = lock(call.core(), owner).await?;
    loop {
        let (core, plan) = (call.core().clone(), Arc::clone(&plan));
        // The lock moves to the other thread, so it is held until the work ends even if the call is cancelled.
        let attempt = blocking(move || {
            let (limits, now) = (&core.settings()?.limits, core.clock().now());
            let (position, planned) =
                core.entity::<Catalog>(owner).read(|it| (it.position(), plan(it, limits, now)))?;
            let (mut event, view) = planned?;
            let rows = dry_run(&core, &mut file, &mut event, limits)?;
            Ok((file, position, event, view(rows)))
        });
        let (position, event, view);
        (file, position, event, view) = attempt.await?;
        if statements::count(&event) == Some(0) {
            return Output::of(view);
        }
        let committed = call.commit::<Catalog, _>(owner, move |catalog, batch| {
            if catalog.position() != position {
                return Err(Error::conflict("the database has changed meanwhile"));
            }
            batch.add(Draft::new(stream, Event::Database(event)));
            Ok(view)
        });
        // A cancelled call releases the lock, but its decision may still be on its way to the log.
        match committed.await {
            Err(_) if call.core().log.stream_head(stream)? != position => {}
            committed => return committed,
        }
    }
}

/// Runs a write in a transaction that is rolled back, and puts the number of affected rows into the event.
fn dry_run(core: &Core, file: &mut File, event: &mut DatabaseEvent, limits: &Limits) -> Result<u64> {
    let rows = file.with(&core.log, |connection| {
        query::set_limits(connection, limits)?;
        let transaction = connection.transaction()?;
        Ok(statements::run(&transaction, event)?.rows)
    })?;
    match event {
        DatabaseEvent::RowsUpdated(updated) => updated.count = rows,
        DatabaseEvent::RowsDeleted(deleted) => deleted.count = rows,
        _ => {}
    }
    Ok(rows)
}

/// Reads one page of rows.
pub(super) async fn read(
    core: &Core,
    owner: DatabaseOwner,
    request: QueryRows,
    page: Page,
) -> Result<Paged<RowView>> {
    let (mut file, core) = (lock(core, owner).await?, core.clone());
    blocking(move || {
        let select = core.entity::<Catalog>(owner).read(|catalog| Select::of(request, catalog))??;
        let limits = &core.settings()?.limits;
        file.with(&core.log, |connection| query::run(connection, &select, page, limits))
    })
    .await
}

pub(super) async fn lock(core: &Core, owner: DatabaseOwner) -> Result<OwnedMutexGuard<File>> {
    let stream = Catalog::stream(owner);
    let new = || Arc::new(File::new(folder(core).join(format!("{}.sqlite", stream.owner())), stream).into());
    let file = Arc::clone(core.registry().get::<FileLocks>()?.0.lock().entry(owner).or_insert_with(new));
    Ok(file.lock_owned().await)
}

pub(super) fn folder(core: &Core) -> PathBuf {
    core.home.cache().join("databases")
}
