//! Undoing a turn's writes to a database.
//!
//! Nothing is kept for this: the log is replayed into a temporary database, which shows each table before and
//! after the turn. So whatever is erased from the log can't come back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use rusqlite::Connection;
use silica_core::{
    Result,
    blocking::blocking,
    entities::Addressed,
    text,
    undo::{Effect, Fate, Reversal, Trail, Undo, Undoing},
};
use silica_events::{
    CellsUpdated, DatabaseEvent, Event, Log, Seq, SqlColumn, SqlRow, SqlValue, Stream, TableDropped,
};
use silica_snapshots::Entity;

use super::{Catalog, DatabaseOwner, Table, alter, error::FileError, plan, statements, store};
use crate::roster;

/// A table's definition and rows at one time.
#[derive(Clone, PartialEq)]
struct Contents {
    table: Table,
    rows: BTreeMap<i64, Vec<SqlValue>>,
}

/// What a turn did to one table. `before` also has what others wrote to other rows during the turn.
struct Change {
    before: Option<Contents>,
    after: Option<Contents>,
    /// Whether someone else changed, during the turn, what the turn changed too.
    is_shared: bool,
}

/// The events that reverse a change, and what the user is told.
type Reversed = (Vec<DatabaseEvent>, Vec<(Fate, String)>);

pub(super) struct DatabaseUndo;

#[async_trait]
impl Undo for DatabaseUndo {
    fn classify(&self, _: Stream, event: &Event) -> Option<Effect> {
        matches!(event, Event::Database(_)).then_some(Effect::Reversible)
    }

    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        let (core, trail) = (undoing.core.clone(), Arc::clone(undoing.trail));
        let (owner, is_writable) = match stream {
            Stream::Database(being) => (DatabaseOwner::Being(being), Ok(())),
            Stream::ProjectDatabase(project) => {
                (DatabaseOwner::Project(project), roster::writable(&core, project))
            }
            _ => return Ok(Vec::new()),
        };
        let mut file = store::lock(&core, owner).await?;
        let planned = blocking(move || {
            let catalog = core.entity::<Catalog>(owner).read(Catalog::clone)?;
            let (mut all, mut reversals) = (Vec::new(), Vec::new());
            for (name, change) in changes(&core.log, Catalog::stream(owner), &trail)? {
                let tried = file.with(&core.log, |connection| {
                    is_writable.clone()?;
                    let (events, said) = change.reverse(Contents::of(connection, &catalog, &name)?);
                    store::try_out(connection, &events).map(|()| (events, said))
                });
                let (events, said) = tried.unwrap_or_else(|why| refused(&why.message));
                all.extend(events);
                reversals.extend(
                    said.into_iter().map(|(fate, detail)| Reversal::new("table", &name, fate, detail)),
                );
            }
            Ok((file, catalog.position(), all, reversals))
        });
        let (_lock, position, events, reversals) = planned.await?;
        let decided = undoing.decide::<Catalog>(owner, move |catalog, batch| {
            store::append(catalog, batch, stream, position, events).map(|()| reversals)
        });
        decided.await
    }
}

/// Replays a database to the turn's last write, and returns the turn's change to each table.
fn changes(log: &Log, stream: Stream, trail: &Trail) -> Result<BTreeMap<String, Change>, FileError> {
    let mut last = trail.turn;
    for record in log.stream(stream, trail.turn) {
        last = Some(record?.seq()).filter(|&seq| trail.contains(seq)).unwrap_or(last);
    }
    let (mut connection, mut catalog) = (Connection::open("")?, Catalog::default());
    let replay = connection.transaction()?;
    // A table is `open` while the turn's write is its latest, and its contents are read only when that ends.
    let (mut changes, mut open) = (BTreeMap::<String, Change>::new(), BTreeSet::<String>::new());
    for record in log.stream(stream, Seq::START) {
        let record = record?;
        if record.seq() > last {
            break;
        }
        let Some(Event::Database(event)) = &record.event else { continue };
        let (name, is_own) = (table_of(event).to_lowercase(), trail.contains(record.seq()));
        let has_new_writer = if is_own { open.insert(name.clone()) } else { open.remove(&name) };
        if has_new_writer {
            let now = Contents::of(&replay, &catalog, &name)?;
            match changes.get_mut(&name) {
                None => drop(changes.insert(name, Change { before: now, after: None, is_shared: false })),
                Some(change) if is_own => change.follow_others(now),
                Some(change) => change.after = now,
            }
        }
        statements::replay(&replay, event, record.seq() < log.last_redaction())?;
        catalog.apply(&record);
    }
    for (name, change) in changes.iter_mut().filter(|(name, _)| open.contains(*name)) {
        change.after = Contents::of(&replay, &catalog, name)?;
    }
    changes.retain(|_, change| change.is_shared || change.before != change.after);
    Ok(changes)
}

fn table_of(event: &DatabaseEvent) -> &str {
    match event {
        DatabaseEvent::TableCreated(event) => &event.table,
        DatabaseEvent::TableDropped(event) => &event.table,
        DatabaseEvent::TableAltered(event) => &event.table,
        DatabaseEvent::RowsInserted(event) => &event.table,
        DatabaseEvent::RowsUpdated(event) => &event.table,
        DatabaseEvent::RowsDeleted(event) => &event.table,
        DatabaseEvent::CellsUpdated(event) => &event.table,
    }
}

impl Contents {
    fn of(connection: &Connection, catalog: &Catalog, name: &str) -> Result<Option<Self>, FileError> {
        let Ok(Table { name, columns, keys, .. }) = catalog.table(name).cloned() else { return Ok(None) };
        let rows =
            statements::rows(connection, &name, &[])?.into_iter().map(|row| (row.id, row.values)).collect();
        Ok(Some(Self { table: Table { name, columns, keys, ..Table::default() }, rows }))
    }

    /// The ids of the rows that differ between two contents.
    fn differences(&self, other: &Self) -> BTreeSet<i64> {
        let ids = self.rows.keys().chain(other.rows.keys());
        ids.filter(|id| self.rows.get(id) != other.rows.get(id)).copied().collect()
    }
}

impl Change {
    /// Takes into `before` what others have written since the turn's last write.
    fn follow_others(&mut self, now: Option<Contents>) {
        match (&mut self.before, &self.after, now) {
            (Some(before), Some(after), Some(now))
                if before.table == after.table && after.table == now.table =>
            {
                for id in after.differences(&now) {
                    self.is_shared |= before.rows.get(&id) != after.rows.get(&id);
                    match now.rows.get(&id) {
                        Some(row) => before.rows.insert(id, row.clone()),
                        None => before.rows.remove(&id),
                    };
                }
            }
            (_, after, now) => self.is_shared |= *after != now,
        }
    }

    fn reverse(&self, now: Option<Contents>) -> Reversed {
        match (&self.before, &self.after, &now) {
            _ if self.is_shared => refused("someone else changed it during the turn"),
            (before, _, now) if before == now => unchanged(),
            (Some(before), Some(after), Some(now)) if before.table == after.table => {
                reverse_rows(before, after, now)
            }
            (_, after, now) if after != now => refused(Reversal::CHANGED_SINCE),
            (before, _, now) => {
                let dropped = now.as_ref().map(|now| TableDropped { table: now.table.name.clone() });
                let mut events = Vec::from_iter(dropped.map(DatabaseEvent::TableDropped));
                let Some(Contents { table, rows }) = before.clone() else {
                    return (events, vec![(Fate::Reversed, "deleted".to_owned())]);
                };
                events.extend(alter::creation(&table));
                events.extend(plan::inserts(
                    &table,
                    rows.into_iter().map(|(id, values)| SqlRow { id, values }).collect(),
                ));
                (
                    events,
                    vec![(
                        Fate::Reversed,
                        if now.is_some() { "set back" } else { "brought back" }.to_owned(),
                    )],
                )
            }
        }
    }
}

/// Restores each row whose changed values are still as the turn left them. Later changes to its other values
/// stay, and so do columns that were added since.
fn reverse_rows(before: &Contents, after: &Contents, now: &Contents) -> Reversed {
    let place =
        |old: &SqlColumn| now.table.columns.iter().position(|it| it.name == old.name && it.kind == old.kind);
    let Some(places) = before.table.columns.iter().map(place).collect::<Option<Vec<usize>>>() else {
        return refused("its columns have been changed since");
    };
    let (mut removed, mut returned, mut updated, mut left) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut changed = BTreeSet::new();
    for id in before.differences(after) {
        let current =
            now.rows.get(&id).map(|row| Vec::from_iter(places.iter().map(|&place| row[place].clone())));
        match (before.rows.get(&id), after.rows.get(&id), current) {
            (was, _, current) if was == current.as_ref() => {}
            (None, became, current) if became == current.as_ref() => removed.push(id),
            (Some(was), None, None) => returned.push(SqlRow { id, values: was.clone() }),
            (Some(was), Some(became), Some(mut values)) => {
                let own = Vec::from_iter(
                    (0..was.len()).filter(|&at| was[at] != became[at] && values[at] != was[at]),
                );
                if own.iter().any(|&at| values[at] != became[at]) {
                    left.push(id.to_string());
                } else if !own.is_empty() {
                    own.iter().for_each(|&at| values[at] = was[at].clone());
                    changed.extend(own);
                    updated.push(SqlRow { id, values });
                }
            }
            _ => left.push(id.to_string()),
        }
    }
    let counts = [(updated.len(), "set back"), (returned.len(), "brought back"), (removed.len(), "deleted")];
    let done = Vec::from_iter(
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{} {how}", rows(*count))),
    );
    let mut said = Vec::from_iter((!done.is_empty()).then(|| (Fate::Reversed, done.join(", "))));
    if !left.is_empty() {
        said.push((
            Fate::Refused,
            format!("{} changed since, with the ids {}", rows(left.len()), text::list(left)),
        ));
    }
    let (table, names) = (before.table.name.clone(), before.table.names());
    let mut events = Vec::from_iter(plan::deletion(&table, removed));
    updated
        .iter_mut()
        .for_each(|row| row.values = changed.iter().map(|&at| row.values[at].clone()).collect());
    let columns = changed.iter().map(|&at| names[at].clone()).collect();
    events.extend((!updated.is_empty()).then_some(DatabaseEvent::CellsUpdated(CellsUpdated {
        table,
        columns,
        rows: updated,
    })));
    events.extend(plan::inserts(&before.table, returned));
    if said.is_empty() { unchanged() } else { (events, said) }
}

fn rows(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}

fn refused(why: &str) -> Reversed {
    (Vec::new(), vec![(Fate::Refused, why.to_owned())])
}

fn unchanged() -> Reversed {
    (Vec::new(), vec![(Fate::Unchanged, Reversal::AS_IT_WAS.to_owned())])
}
