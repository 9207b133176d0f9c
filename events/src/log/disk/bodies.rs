//! Stores each large body in a compressed file named by its owner and its hash.

use std::{collections::HashSet, fs, path::PathBuf};

use super::files;
use crate::{Envelope, Hash, LogError, Owner, codec::MAX_DECODED_BYTES, log::pack::BodyFile};

/// The fastest level: every being waits while the writer compresses.
const ZSTD_LEVEL: i32 = 1;

pub struct Bodies {
    pub folder: PathBuf,
}

impl Bodies {
    /// Makes a file's content durable, unless the event's owner has it already. A damaged copy is replaced.
    pub fn write(&self, envelope: &Envelope, file: BodyFile, content: &[u8]) -> Result<(), LogError> {
        let (folder, path) = self.paths(envelope.owner, file.name);
        files::create_folder(&folder)?;
        if self.read(envelope, file).is_ok() {
            // A crash may have happened after the file was renamed and before its folder was synced.
            files::sync_folder(&folder)?;
        } else {
            let compressed =
                zstd::bulk::compress(content, ZSTD_LEVEL).map_err(|error| LogError::io(&path, error))?;
            files::replace(&path, &compressed)?;
        }
        Ok(())
    }

    /// Reads an event's body with its salt, and checks the file against its name.
    pub fn read(&self, envelope: &Envelope, file: BodyFile) -> Result<Vec<u8>, LogError> {
        let (_, path) = self.paths(envelope.owner, file.name);
        let damaged = |what| LogError::damaged(envelope.seq, format!("its body, {}, {what}", path.display()));
        let compressed = files::read(&path)?.ok_or_else(|| damaged("is missing"))?;
        let mut body = zstd::bulk::decompress(&compressed, MAX_DECODED_BYTES.min(file.bytes as usize))
            .ok()
            .filter(|content| Hash::of(content) == file.name)
            .ok_or_else(|| damaged("doesn't match its hash"))?;
        body.extend(file.salt.into_iter().flatten());
        Ok(body)
    }

    /// Removes all of an owner's bodies.
    pub fn remove(&self, owner: Owner) -> Result<(), LogError> {
        files::remove_folder(&self.folder.join(owner.to_string()))?;
        if self.folder.exists() { files::sync_folder(&self.folder) } else { Ok(()) }
    }

    /// Removes every file but these, also those of commits that a crash cut short.
    pub fn retain(&self, used: &HashSet<(Owner, Hash)>) -> Result<(), LogError> {
        let used: HashSet<PathBuf> = used.iter().map(|&(owner, name)| self.paths(owner, name).1).collect();
        let remove = || {
            for folder in fs::read_dir(&self.folder)? {
                let folder = folder?.path();
                for file in fs::read_dir(&folder)? {
                    Some(file?.path()).filter(|path| !used.contains(path)).map_or(Ok(()), fs::remove_file)?;
                }
                fs::File::open(&folder)?.sync_all()?;
            }
            std::io::Result::Ok(())
        };
        if self.folder.exists() {
            remove().map_err(|error| LogError::io(&self.folder, error))
        } else {
            Ok(())
        }
    }

    fn paths(&self, owner: Owner, name: Hash) -> (PathBuf, PathBuf) {
        let folder = self.folder.join(owner.to_string());
        let path = folder.join(name.to_string());
        (folder, path)
    }
}
