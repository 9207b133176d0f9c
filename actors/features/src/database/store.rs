//! Running reads and writes on a database's file, one call at a time and on a thread that may block.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rusqlite::Connection;
use serde::Serialize;
use silica_core::{
    Core, Error, Result,
    blocking::blocking,
    entities::Addressed,
    settings::Limits,
    tool::{Call, Output},
};
use silica_events::{Batch, DatabaseEvent, Draft, Event, Log, Seq, Stream, Timestamp};
use tokio::sync::OwnedMutexGuard;

use super::{
    Catalog, DatabaseOwner, QueryRows,
    error::FileError,
    file::File,
    query::{self, Select},
    statements,
};

/// The lock on each database's file. A file is open only while a call holds its lock.
#[derive(Default)]
pub(super) struct FileLocks(Mutex<HashMap<DatabaseOwner, Arc<tokio::sync::Mutex<File>>>>);

/// What a write is planned from.
pub(super) struct Planning<'a> {
    pub catalog: &'a Catalog,
    /// The database as it is before the write.
    pub connection: &'a mut Connection,
    pub log: &'a Log,
    /// The stream of the database's writes.
    pub stream: Stream,
    pub limits: &'a Limits,
    pub now: Timestamp,
}

/// The events of a write, and its result.
pub(super) type Planned<V> = Result<(Vec<DatabaseEvent>, V), FileError>;

/// Plans and tries a write, and commits it with the call's result. If it fails, nothing has changed.
pub(super) async fn write<V: Serialize + Send + 'static>(
    call: &Call,
    owner: DatabaseOwner,
    plan: impl Fn(Planning<'_>) -> Planned<V> + Send + Sync + 'static,
) -> Result<Output<V>> {
    let (stream, plan) = (Catalog::stream(owner), Arc::new(plan));
    let mut file = lock(call.core(), owner).await?;
    loop {
        let (core, plan) = (call.core().clone(), Arc::clone(&plan));
        // The lock moves to the other thread, so it is held until the work ends even if the call is cancelled.
        let attempt = blocking(move || {
            let (limits, now) = (&core.settings()?.limits, core.clock().now());
            let catalog = core.entity::<Catalog>(owner).read(Catalog::clone)?;
            let planned = file.with(&core.log, |connection| {
                query::set_up(connection, limits)?;
                let (events, view) =
                    plan(Planning { catalog: &catalog, connection, log: &core.log, stream, limits, now })?;
                try_out(connection, &events).map(|()| (events, view))
            })?;
            Ok((file, catalog.position(), planned))
        });
        let (position, events, view);
        (file, position, (events, view)) = attempt.await?;
        if events.is_empty() {
            return Output::of(view);
        }
        let committed = call.commit::<Catalog, _>(owner, move |catalog, batch| {
            append(catalog, batch, stream, position, events).map(|()| view)
        });
        // A cancelled call releases the lock, but its decision may still be on its way to the log.
        match committed.await {
            Err(_) if call.core().log.stream_head(stream)? != position => {}
            committed => return committed,
        }
    }
}

/// Runs events in a transaction that is rolled back. They name their rows, so they need no time limit.
pub(super) fn try_out(connection: &mut Connection, events: &[DatabaseEvent]) -> Result<(), FileError> {
    connection.progress_handler(0, None::<fn() -> bool>)?;
    let transaction = connection.transaction()?;
    Ok(events.iter().try_for_each(|event| statements::run(&transaction, event).map(drop))?)
}

/// Appends events that were planned when the database was at `position`.
pub(super) fn append(
    catalog: &Catalog,
    batch: &mut Batch<'_>,
    stream: Stream,
    position: Seq,
    events: Vec<DatabaseEvent>,
) -> Result<()> {
    if catalog.position() != position {
        return Err(Error::conflict("the database has changed meanwhile"));
    }
    events.into_iter().for_each(|event| _ = batch.add(Draft::new(stream, Event::Database(event))));
    Ok(())
}

/// Runs `read` with the statement of a request. `order` is that of [`Select::of`].
pub(super) async fn read<T: Send + 'static>(
    core: &Core,
    owner: DatabaseOwner,
    request: QueryRows,
    order: &'static str,
    read: impl Fn(&mut Connection, &Select, &Limits) -> Result<T, FileError> + Send + 'static,
) -> Result<T> {
    let (mut file, core) = (lock(core, owner).await?, core.clone());
    blocking(move || {
        let select = core.entity::<Catalog>(owner).read(|catalog| Select::of(request, catalog, order))??;
        let limits = &core.settings()?.limits;
        file.with(&core.log, |connection| read(connection, &select, limits))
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
