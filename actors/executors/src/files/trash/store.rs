//! The SQLite file that holds copies of files, compressed and encrypted.
//!
//! A copy belongs to a folder's checkpoint until it is released. A released copy is deleted once no running
//! command needs it, unless it is in the trash by then.

use std::{
    fs::{self, DirBuilder, File},
    io::{Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SecureRandom, SystemRandom},
};
use rusqlite::{Connection, Params};
use silica_events::Hash;
use uuid::Uuid;

pub(in crate::files) type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const FILE: &str = "copies.sqlite";
const CHUNK_BYTES: u64 = 1 << 20;

/// Ids start at a random number, so that those in a forked or restored log name no copy here.
const SETUP: &str = "
    PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 4000000; PRAGMA temp_store = MEMORY;
    BEGIN;
    CREATE TABLE IF NOT EXISTS copies (id INTEGER PRIMARY KEY AUTOINCREMENT, folder INTEGER, released INTEGER);
    CREATE INDEX IF NOT EXISTS released ON copies (released) WHERE released IS NOT NULL;
    CREATE TABLE IF NOT EXISTS chunks (
        copy INTEGER REFERENCES copies ON DELETE CASCADE, number INTEGER, data BLOB, PRIMARY KEY (copy, number));
    CREATE TABLE IF NOT EXISTS trash (
        copy INTEGER PRIMARY KEY REFERENCES copies ON DELETE CASCADE,
        bytes INTEGER, time INTEGER, call INTEGER, project INTEGER);
    CREATE INDEX IF NOT EXISTS trashed ON trash (time, bytes);
    CREATE TABLE IF NOT EXISTS folders (id INTEGER PRIMARY KEY, bytes INTEGER, used INTEGER);
    CREATE TABLE IF NOT EXISTS listings (
        folder INTEGER REFERENCES folders ON DELETE CASCADE, id INTEGER, data BLOB, PRIMARY KEY (folder, id));
    CREATE TABLE IF NOT EXISTS running (watch INTEGER PRIMARY KEY, folder INTEGER, began INTEGER, ends INTEGER);
    CREATE TABLE IF NOT EXISTS trims (time INTEGER PRIMARY KEY);
    INSERT INTO sqlite_sequence SELECT 'copies', abs(random() >> 12)
        WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence);
    COMMIT;";

pub(in crate::files) struct Store {
    pub connection: Connection,
    /// This changes whenever a checkpoint that was read from the store may no longer be in it.
    pub generation: Uuid,
    key: LessSafeKey,
    id_key: [u8; 32],
    compressor: zstd::bulk::Compressor<'static>,
}

impl Store {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn open(folder: &Path) -> Fallible<Self> {
        let secret = key(folder)?;
        let key = UnboundKey::new(&AES_256_GCM, &blake3::derive_key("silica trash content", &secret));
        let connection = Connection::open(folder.join(FILE))?;
        connection.execute_batch(SETUP)?;
        Ok(Self {
            connection,
            generation: Uuid::new_v4(),
            key: LessSafeKey::new(key.map_err(|_| "its key is unusable")?),
            id_key: blake3::derive_key("silica trash path", &secret),
            compressor: zstd::bulk::Compressor::new(1)?,
        })
    }

    pub fn execute(&self, sql: &str, parameters: impl Params) -> Fallible<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    /// The rows of a query for `N` numbers.
    pub fn rows<const N: usize>(&self, sql: &str, parameters: impl Params) -> Fallible<Vec<[i64; N]>> {
        let (mut statement, mut all) = (self.connection.prepare_cached(sql)?, Vec::new());
        let mut rows = statement.query(parameters)?;
        while let Some(row) = rows.next()? {
            all.push(std::array::from_fn(|column| row.get(column).unwrap_or(0)));
        }
        Ok(all)
    }

    /// The result of a query for one number. `NULL` and no row count as 0.
    pub fn number(&self, sql: &str, parameters: impl Params) -> Fallible<i64> {
        Ok(self.rows::<1>(sql, parameters)?.first().map_or(0, |[number]| *number))
    }

    /// A number that stands for a path without revealing it.
    pub fn id_of(&self, path: &Path) -> i64 {
        let hash = blake3::keyed_hash(&self.id_key, path.as_os_str().as_encoded_bytes());
        i64::from_le_bytes(hash.as_bytes().first_chunk().copied().unwrap_or_default())
    }

    /// Stores a copy, and returns its id and hash. It gives `None` if the content can't be read, or has grown
    /// past `most_bytes`.
    pub fn add(
        &mut self,
        folder: Option<i64>,
        content: impl Read,
        most_bytes: u64,
    ) -> Fallible<Option<(i64, Hash)>> {
        self.execute("INSERT INTO copies (folder) VALUES (?)", [folder])?;
        let (id, mut hasher) = (self.connection.last_insert_rowid(), blake3::Hasher::new());
        let (mut content, mut chunk) = (content.take(most_bytes + 1), Vec::with_capacity(64 << 10));
        for number in 0_i64.. {
            chunk.clear();
            if content.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).is_err() || content.limit() == 0 {
                self.execute("DELETE FROM copies WHERE id = ?", [id])?;
                return Ok(None);
            }
            hasher.update(&chunk);
            let packed = self.compressor.compress(&chunk)?;
            self.execute("INSERT INTO chunks VALUES (?, ?, ?)", (id, number, self.seal(packed)?))?;
            if (chunk.len() as u64) < CHUNK_BYTES {
                break;
            }
        }
        Ok(Some((id, Hash(hasher.finalize().into()))))
    }

    /// Passes a copy's content to `take`, chunk by chunk.
    pub fn read(&self, id: i64, mut take: impl FnMut(&[u8]) -> std::io::Result<()>) -> Fallible<()> {
        let mut statement =
            self.connection.prepare_cached("SELECT data FROM chunks WHERE copy = ? ORDER BY number")?;
        for sealed in statement.query_map([id], |row| row.get::<_, Vec<u8>>(0))? {
            take(&zstd::bulk::decompress(self.unseal(&mut sealed?)?, CHUNK_BYTES as usize)?)?;
        }
        Ok(())
    }

    pub fn seal(&self, mut bytes: Vec<u8>) -> Fallible<Vec<u8>> {
        let mut nonce = [0; NONCE_LEN];
        SystemRandom::new().fill(&mut nonce).map_err(|_| "there are no random numbers")?;
        let sealed =
            self.key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes);
        sealed.map_err(|_| "a copy can't be encrypted")?;
        bytes.extend(nonce);
        Ok(bytes)
    }

    pub fn unseal<'a>(&self, sealed: &'a mut [u8]) -> Fallible<&'a [u8]> {
        let (bytes, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>().ok_or("a copy is cut short")?;
        let opened = self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), bytes);
        Ok(opened.map_err(|_| "a copy is damaged")?)
    }

    /// Deletes a folder's checkpoint.
    pub fn drop_checkpoint(&mut self, folder: i64) -> Fallible<()> {
        self.generation = Uuid::new_v4();
        self.execute("DELETE FROM copies WHERE folder = ?", [folder])?;
        self.execute("DELETE FROM folders WHERE id = ?", [folder]).map(drop)
    }
}

/// Reads the key, or makes one. Copies that were made with a lost key are deleted.
fn key(folder: &Path) -> Fallible<Vec<u8>> {
    let (path, mut key) = (folder.join("key"), vec![0; 32]);
    match fs::read(&path) {
        Ok(stored) if stored.len() == key.len() => return Ok(stored),
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
        _ => drop(fs::remove_dir_all(folder)),
    }
    DirBuilder::new().mode(0o700).create(folder)?;
    SystemRandom::new().fill(&mut key).map_err(|_| "there are no random numbers")?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
    file.write_all(&key).and_then(|()| file.sync_all())?;
    folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
    Ok(key)
}
