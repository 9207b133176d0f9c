//! The SQLite file: opening, changing and scrubbing it.
//!
//! FTS5 keeps, for each term of each collection, the list of documents that have it. The collection
//! is part of the token, so a search never reads the lists of a collection that it wasn't given.

#![allow(clippy::disallowed_methods, reason = "it touches only the engine's cache")]

use std::{
    fmt::Write,
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use rusqlite::{Connection, OptionalExtension, params};
use silica_events::{Hash, Log, Owner, ProjectId, Seq, Timestamp};

use super::{Change, Collection, Manual, terms::TermCounts, vectors::Signs};

/// Raised whenever the tables, the terms or anyone's documents change.
const VERSION: i64 = 5;
const SETUP: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 4194304;";
/// A document's `source` is the event that gave its text, if that is to be embedded, and `embedded` is the number
/// of its bytes that have been, until all have. `model` made the vectors, and `manual` is the hash of the pages.
const TABLES: &str = "
    CREATE TABLE state (position INTEGER, hash BLOB, erasures INTEGER, added INTEGER, model TEXT, manual BLOB);
    CREATE TABLE collections (collection INTEGER PRIMARY KEY, documents INTEGER, length INTEGER, added INTEGER);
    CREATE TABLE documents (
        row INTEGER PRIMARY KEY, id INTEGER UNIQUE, collection INTEGER, ordinal INTEGER, owner INTEGER,
        time INTEGER, source INTEGER, embedded INTEGER, length INTEGER, terms TEXT);
    CREATE INDEX in_order ON documents (collection, ordinal);
    CREATE INDEX pending ON documents (collection, row) WHERE embedded IS NOT NULL;
    CREATE TABLE passages (
        collection INTEGER, row INTEGER, start INTEGER, vector BLOB, PRIMARY KEY (collection, row, start)) WITHOUT ROWID;
    CREATE VIRTUAL TABLE words USING fts5(tokens, content='', detail=none, columnsize=0, tokenize=ascii);";

/// Why the index can't be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum IndexError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("it is of another version, or doesn't match the log")]
    Stale,
    /// The error has nothing to do with the index.
    #[error(transparent)]
    Engine(#[from] silica_core::Error),
}

impl From<silica_events::LogError> for IndexError {
    fn from(error: silica_events::LogError) -> Self {
        Self::Engine(error.into())
    }
}

impl IndexError {
    /// Whether rebuilding the index would help.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code() != Some(rusqlite::ErrorCode::DiskFull),
            Self::Stale => true,
            Self::File(_) | Self::Engine(_) => false,
        }
    }
}

/// A document's place in FTS5's lists. Later documents have higher ones, and the lowest byte tells
/// the length roughly, so that the lists alone are enough for a first ranking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Row(pub i64);

impl Row {
    const STEPS_PER_DOUBLING: f64 = 8.0;

    fn new(number: i64, length: u32) -> Self {
        Self(number << 8 | i64::from((f64::from(length).log2() * Self::STEPS_PER_DOUBLING).round() as u8))
    }

    pub fn rough_length(self) -> f64 {
        (f64::from(self.0 as u8) / Self::STEPS_PER_DOUBLING).exp2()
    }
}

/// Where a change comes from.
#[derive(Debug, Clone, Copy)]
pub(super) struct Origin {
    pub owner: Owner,
    pub time: Option<Timestamp>,
    /// The event that has the text, if the text is to be embedded.
    pub source: Option<Seq>,
}

/// The open index.
pub(super) struct Index {
    pub connection: Connection,
    /// The last event that it has taken in.
    pub position: Seq,
    /// How many owners had been erased when it was last scrubbed.
    erasures: usize,
    /// How many documents it was ever given.
    added: i64,
    /// The embedding model whose vectors it has.
    model: Option<String>,
    /// Whether it is known to have this build's manual.
    has_manual: bool,
    pub signs: Signs,
    /// It differs after each opening and each change of model. Vectors that were begun before that are dropped,
    /// since their text may have been forgotten.
    pub generation: u64,
}

impl Index {
    /// Opens or creates the file, and checks that it stands at an event of this log.
    pub fn open(folder: &Path, log: &Log) -> Result<Self, IndexError> {
        std::fs::create_dir_all(folder)?;
        let connection = Connection::open(Self::file(folder))?;
        connection.execute_batch(SETUP)?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            VERSION => {}
            0 => connection.execute_batch(&format!(
                "BEGIN; {TABLES} INSERT INTO state VALUES (0, zeroblob(32), {}, 0, NULL, NULL);
                 PRAGMA user_version = {VERSION}; COMMIT;",
                log.erasures()
            ))?,
            _ => return Err(IndexError::Stale),
        }
        let (position, hash, erasures, added, model): (i64, [u8; 32], u32, i64, Option<String>) = connection
            .query_row("SELECT position, hash, erasures, added, model FROM state", [], |row| {
                row.try_into()
            })?;
        let (position, erasures) = (Seq(position as u64), erasures as usize);
        if position > log.head()
            || erasures > log.erasures()
            || (position > Seq::START && log.envelope(position)?.hash() != Hash(hash))
        {
            return Err(IndexError::Stale);
        }
        let (signs, generation) = (Signs::default(), next_generation());
        Ok(Self { connection, position, erasures, added, model, has_manual: false, signs, generation })
    }

    pub fn file(folder: &Path) -> PathBuf {
        folder.join("index.sqlite")
    }

    /// Takes in the changes of the events up to `position`, all or none. After a failure the index
    /// must be opened again.
    pub fn advance(
        &mut self,
        changes: Vec<(Origin, Change)>,
        position: Seq,
        hash: Hash,
    ) -> Result<(), IndexError> {
        self.connection.execute_batch("BEGIN")?;
        for (origin, change) in changes {
            let (Change::Put { id, .. } | Change::Remove { id }) = change;
            self.remove(id)?;
            if let Change::Put { collection, text, .. } = change {
                self.add(collection, id, origin, &TermCounts::of(&text))?;
            }
        }
        self.connection
            .prepare_cached("UPDATE state SET position = ?, hash = ?, added = ?")?
            .execute(params![position.0 as i64, hash.0, self.added])?;
        self.connection.execute_batch("COMMIT")?;
        self.position = position;
        Ok(())
    }

    /// Replaces the manual's pages, unless they are those that `pages` gives.
    pub fn use_manual(&mut self, pages: impl FnOnce() -> Vec<String>) -> rusqlite::Result<()> {
        if std::mem::replace(&mut self.has_manual, true) {
            return Ok(());
        }
        let pages = pages();
        let hash = Hash::of(pages.join("\0").as_bytes());
        self.connection.execute_batch("BEGIN")?;
        if self.connection.execute("UPDATE state SET manual = ?1 WHERE manual IS NOT ?1", [hash.0])? > 0 {
            let mut old = 0;
            while self.remove(Manual::id(old))? {
                old += 1;
            }
            for (page, text) in pages.iter().enumerate() {
                let origin = Origin { owner: Owner::Engine, time: None, source: Some(Seq::START) };
                self.add(Manual::COLLECTION, Manual::id(page), origin, &TermCounts::of(text))?;
            }
            self.connection.execute("UPDATE state SET added = ?", [self.added])?;
        }
        self.connection.execute_batch("COMMIT")
    }

    /// Drops the vectors, unless this model made them.
    pub fn use_model(&mut self, model: &str) -> rusqlite::Result<()> {
        if self.model.as_deref() == Some(model) {
            return Ok(());
        }
        self.connection.execute_batch(
            "BEGIN; DELETE FROM passages; UPDATE documents SET embedded = 0 WHERE source IS NOT NULL AND embedded IS NOT 0;",
        )?;
        self.connection.execute("UPDATE state SET model = ?", [model])?;
        (self.model, self.signs, self.generation) =
            (Some(model.to_owned()), Signs::default(), next_generation());
        self.connection.execute_batch("COMMIT")
    }

    fn add(
        &mut self,
        collection: Collection,
        id: Seq,
        Origin { owner, time, source }: Origin,
        counts: &TermCounts,
    ) -> rusqlite::Result<()> {
        if counts.length == 0 {
            return Ok(());
        }
        self.added += 1;
        let (row, collection) = (Row::new(self.added, counts.length), collection.number());
        // Each statement changes one row and returns none. Any other kind would open a savepoint,
        // at which FTS5 writes out a segment.
        self.connection
            .prepare_cached(
                "INSERT INTO collections VALUES (?1, 1, ?2, 1) ON CONFLICT DO
                 UPDATE SET documents = documents + 1, length = length + ?2, added = added + 1",
            )?
            .execute(params![collection, counts.length])?;
        self.connection
            .prepare_cached(
                "INSERT OR FAIL INTO documents
                 VALUES (?1, ?2, ?3, (SELECT added FROM collections WHERE collection = ?3), ?4, ?5, ?6, ?7, ?8, ?9)",
            )?
            .execute(params![
                row.0,
                id.0 as i64,
                collection,
                owner_number(owner),
                time.map(|time| time.0),
                source.map(|source| source.0 as i64),
                source.map(|_| 0),
                counts.length,
                counts.written
            ])?;
        self.list(row, collection, counts)
    }

    fn list(&self, row: Row, collection: i64, counts: &TermCounts) -> rusqlite::Result<()> {
        let mut insert = self.connection.prepare_cached("INSERT INTO words (rowid, tokens) VALUES (?, ?)")?;
        insert.execute(params![row.0, tokens(collection, counts)]).map(drop)
    }

    /// Returns whether there was such a document.
    fn remove(&mut self, id: Seq) -> rusqlite::Result<bool> {
        let found = self
            .connection
            .prepare_cached("SELECT row, collection, length, terms FROM documents WHERE id = ?")?
            .query_row([id.0 as i64], document)
            .optional()?;
        let Some((row, collection, counts)) = found else { return Ok(false) };
        if self.model.is_some() {
            self.signs.remove(&self.connection, collection, row.0)?;
        }
        self.connection
            .prepare_cached("INSERT INTO words (words, rowid, tokens) VALUES ('delete', ?, ?)")?
            .execute(params![row.0, tokens(collection, &counts)])?;
        self.connection
            .prepare_cached(
                "UPDATE collections SET documents = documents - 1, length = length - ? WHERE collection = ?",
            )?
            .execute(params![counts.length, collection])?;
        self.connection.prepare_cached("DELETE FROM documents WHERE row = ?")?.execute([row.0]).map(|_| true)
    }

    /// Removes the documents of owners that were erased since the last time. Deleted terms linger in
    /// FTS5's segments, in free pages and in the journal, so all three are written anew.
    pub fn scrub(&mut self, log: &Log) -> Result<(), IndexError> {
        let erasures = log.erasures();
        if erasures == self.erasures {
            return Ok(());
        }
        // The erasure must be on disk first, or a power cut could undo it after its documents are gone.
        log.sync_blocking()?;
        self.connection.execute_batch("BEGIN")?;
        self.drop_erased(log)?;
        self.signs = Signs::default();
        self.connection.execute_batch("COMMIT; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?;
        self.connection.execute("UPDATE state SET erasures = ?", [erasures as i64])?;
        self.erasures = erasures;
        Ok(())
    }

    fn drop_erased(&self, log: &Log) -> rusqlite::Result<()> {
        let mut owners = self.connection.prepare("SELECT DISTINCT owner FROM documents")?;
        let owners: Vec<i64> = owners.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for owner in owners.into_iter().filter(|&owner| log.is_erased(numbered_owner(owner))) {
            self.connection.execute("DELETE FROM documents WHERE owner = ?", [owner])?;
        }
        self.connection.execute_batch(
            "UPDATE collections SET documents = 0, length = 0;
             UPDATE collections SET documents = kept.documents, length = kept.length
             FROM (SELECT collection, count(*) AS documents, sum(length) AS length FROM documents GROUP BY 1) AS kept
             WHERE kept.collection = collections.collection;
             DELETE FROM passages WHERE row NOT IN (SELECT row FROM documents);
             INSERT INTO words (words) VALUES ('delete-all');",
        )?;
        let mut all =
            self.connection.prepare("SELECT row, collection, length, terms FROM documents ORDER BY row")?;
        for kept in all.query_map([], document)? {
            let (row, collection, counts) = kept?;
            self.list(row, collection, &counts)?;
        }
        Ok(())
    }
}

fn next_generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

fn document(row: &rusqlite::Row<'_>) -> rusqlite::Result<(Row, i64, TermCounts)> {
    Ok((Row(row.get(0)?), row.get(1)?, TermCounts { length: row.get(2)?, written: row.get(3)? }))
}

/// The FTS5 token for a term of a collection.
pub(super) fn token(collection: i64, term: &str) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| write!(f, "{collection}x{term}"))
}

fn tokens(collection: i64, counts: &TermCounts) -> String {
    counts.counts().fold(String::new(), |mut all, (term, _)| {
        let _never_fails = write!(all, "{} ", token(collection, term));
        all
    })
}

fn owner_number(owner: Owner) -> i64 {
    match owner {
        Owner::Engine => 0,
        Owner::Being(being) => being.0.0 as i64,
        Owner::Project(project) => -(project.0.0 as i64),
    }
}

fn numbered_owner(number: i64) -> Owner {
    match (number.signum(), Seq(number.unsigned_abs())) {
        (0, _) => Owner::Engine,
        (1, being) => Owner::Being(silica_events::BeingId(being)),
        (_, project) => Owner::Project(ProjectId(project)),
    }
}
