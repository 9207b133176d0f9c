//! A database's file. Before each use it is checked, and then caught up with the log or rebuilt.

#![allow(clippy::disallowed_methods, reason = "it touches only the engine's cache")]

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rusqlite::{Connection, config::DbConfig};
use silica_core::{Error, Result};
use silica_events::{Event, Hash, Log, Seq, Stream};

use super::{error::FileError, statements};

/// The table with the file's [`Checkpoint`]. No user's table begins with `_`.
pub(super) const CHECKPOINT_TABLE: &str = "_silica";

pub(super) struct File {
    path: PathBuf,
    stream: Stream,
    /// The file's stamp after this engine's last use. A file with another stamp is checked in full.
    last_stamp: Option<FileStamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileStamp {
    inode: u64,
    bytes: u64,
    modified: SystemTime,
}

/// The position in the log that a file has reached. It changes in the same transaction as the rows.
struct Checkpoint {
    /// The last write applied.
    position: Seq,
    /// The hash of its envelope, which tells this log from a fork or a restored backup.
    hash: Hash,
    checksum: i64,
}

impl File {
    pub fn new(path: PathBuf, stream: Stream) -> Self {
        Self { path, stream, last_stamp: None }
    }

    /// Runs `work` on the database with all its writes so far. If the file turns out to be damaged, it is
    /// rebuilt and `work` runs once more. This blocks.
    pub fn with<T>(
        &mut self,
        log: &Log,
        work: impl Fn(&mut Connection) -> Result<T, FileError>,
    ) -> Result<T> {
        let is_trusted = self.last_stamp.take().is_some_and(|left| Some(left) == self.stamp());
        let done = match self.open(log, is_trusted).map(|mut connection| work(&mut connection)) {
            Ok(Err(error)) if error.is_damage() => {
                self.rebuild(log, &error).map(|mut rebuilt| work(&mut rebuilt))
            }
            Err(error) if !matches!(error, FileError::Other(_)) => {
                self.rebuild(log, &error).map(|mut rebuilt| work(&mut rebuilt))
            }
            done => done,
        };
        // The sweep that follows an erasure may have come before this call made the file.
        if log.is_erased(self.stream.owner()) {
            remove(&self.path);
            return Err(Error::not_found(format!(
                "{} was destroyed, with its database",
                self.stream.owner()
            )));
        }
        let done = done?;
        self.last_stamp = self.stamp();
        Ok(done?)
    }

    /// Deletes the file. The next use rebuilds it.
    pub fn delete(&self) -> Result<()> {
        remove(&self.path);
        let remains = || Error::failed(format!("{} can't be removed", self.path.display()));
        if self.path.exists() { Err(remains()) } else { Ok(()) }
    }

    fn open(&self, log: &Log, is_trusted: bool) -> Result<Connection, FileError> {
        if !self.path.exists() {
            return Err(FileError::Stale("it is missing"));
        }
        let mut connection = self.connect()?;
        let checkpoint = Checkpoint::read(&connection)?;
        if !checkpoint.is_in(log, self.stream)? {
            return Err(FileError::Stale("its last write is not in the log"));
        }
        if !is_trusted {
            check(&connection, &checkpoint)?;
        }
        self.catch_up(&mut connection, log, checkpoint)?;
        Ok(connection)
    }

    fn rebuild(&self, log: &Log, why: &FileError) -> Result<Connection, FileError> {
        if self.path.exists() {
            tracing::info!(stream = %self.stream, %why, "rebuilding the database's file");
        }
        remove(&self.path);
        self.path.parent().map(fs::create_dir_all).transpose().map_err(|error| {
            Error::failed(format!("there can be no folder for {}: {error}", self.path.display()))
        })?;
        let mut connection = self.connect()?;
        connection.execute_batch(&format!(
            "BEGIN; CREATE TABLE {CHECKPOINT_TABLE} (position INTEGER, hash BLOB, checksum INTEGER);
             INSERT INTO {CHECKPOINT_TABLE} VALUES (0, zeroblob(32), 0); COMMIT"
        ))?;
        let checkpoint = Checkpoint::read(&connection)?;
        self.catch_up(&mut connection, log, checkpoint)?;
        Ok(connection)
    }

    fn connect(&self) -> Result<Connection, FileError> {
        let connection = Connection::open(&self.path)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        // This file needs no sync: the log has one, and `check` detects damage from a power cut.
        connection.execute_batch("PRAGMA synchronous = OFF")?;
        Ok(connection)
    }

    fn catch_up(
        &self,
        connection: &mut Connection,
        log: &Log,
        mut checkpoint: Checkpoint,
    ) -> Result<(), FileError> {
        if log.stream_head(self.stream)? == checkpoint.position {
            return Ok(());
        }
        // A forgetting changes values, so a write from before one may fit other rows than it did.
        let (transaction, redacted) = (connection.transaction()?, log.last_redaction());
        for record in log.stream(self.stream, checkpoint.position) {
            let record = record?;
            if let Some(Event::Database(event)) = &record.event {
                let done = statements::replay(&transaction, event, record.seq() < redacted)?;
                if record.seq() > redacted && statements::count(event).is_some_and(|count| count != done.rows)
                {
                    return Err(FileError::Stale("a write fits other rows than the log says"));
                }
                checkpoint.checksum = checkpoint.checksum.wrapping_add(done.sum);
            }
            (checkpoint.position, checkpoint.hash) = (record.seq(), record.envelope.hash());
        }
        checkpoint.write(&transaction)?;
        Ok(transaction.commit()?)
    }

    fn stamp(&self) -> Option<FileStamp> {
        let found = fs::metadata(&self.path).ok()?;
        Some(FileStamp { inode: found.ino(), bytes: found.len(), modified: found.modified().ok()? })
    }
}

impl Checkpoint {
    fn read(connection: &Connection) -> rusqlite::Result<Self> {
        connection.query_one(&format!("SELECT position, hash, checksum FROM {CHECKPOINT_TABLE}"), [], |row| {
            let position = Seq(row.get::<_, i64>(0)? as u64);
            Ok(Self { position, hash: Hash(row.get(1)?), checksum: row.get(2)? })
        })
    }

    fn write(&self, connection: &Connection) -> rusqlite::Result<()> {
        let sql = format!("UPDATE {CHECKPOINT_TABLE} SET position = ?, hash = ?, checksum = ?");
        connection.execute(&sql, (self.position.0 as i64, &self.hash.0[..], self.checksum)).map(drop)
    }

    fn is_in(&self, log: &Log, stream: Stream) -> Result<bool, FileError> {
        if self.position == Seq::START || self.position > log.head() {
            return Ok(self.position == Seq::START && self.hash == Hash::default());
        }
        let envelope = log.envelope(self.position)?;
        Ok(envelope.stream == stream && envelope.hash() == self.hash)
    }
}

/// Reads the whole file: its pages and indexes must be sound, and its rows those that were written.
fn check(connection: &Connection, checkpoint: &Checkpoint) -> Result<(), FileError> {
    if connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))? != "ok" {
        return Err(FileError::Stale("it fails SQLite's integrity check"));
    }
    let mut tables =
        connection.prepare("SELECT name FROM sqlite_schema WHERE sql IS NOT NULL AND name != ?")?;
    let mut checksum = 0i64;
    for table in tables.query_map([CHECKPOINT_TABLE], |row| row.get::<_, String>(0))? {
        checksum = checksum.wrapping_add(statements::checksum(connection, &table?)?);
    }
    if checksum == checkpoint.checksum {
        Ok(())
    } else {
        Err(FileError::Stale("its rows don't have its checksum"))
    }
}

/// Removes a database's file, and the journal that a crash may have left beside it.
pub(super) fn remove(path: &Path) {
    for path in [path, &path.with_extension("sqlite-journal")] {
        if let Some(error) =
            fs::remove_file(path).err().filter(|error| error.kind() != io::ErrorKind::NotFound)
        {
            tracing::warn!(path = %path.display(), %error, "a database's file can't be removed");
        }
    }
}
