//! The list of a backup's entries, with a line for each: its BLAKE3 hash, type, mode and name.

use std::{
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use silica_events::Hash;
use tar::Header;

/// Hashes what is read through it.
pub struct HashingReader<R>(R, blake3::Hasher);

impl<R: Read> HashingReader<R> {
    pub fn new(reader: R) -> Self {
        Self(reader, blake3::Hasher::new())
    }

    pub fn hash(&self) -> Hash {
        Hash(self.1.finalize().into())
    }
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(into)?;
        self.1.update(&into[..bytes]);
        Ok(bytes)
    }
}

#[derive(Default)]
pub struct Listing(pub String);

impl Listing {
    /// A link's content is its target, and a folder's is empty.
    pub fn add(&mut self, header: &Header, name: &Path, content: Hash) -> io::Result<()> {
        let (kind, mode) = (header.entry_type().as_byte(), header.mode()? & 0o7777);
        let name: PathBuf = name.components().collect();
        let name = name.as_os_str().as_bytes().escape_ascii();
        self.0 += &format!("{content} {} {mode:04o} {name}\n", kind.escape_ascii());
        Ok(())
    }

    /// Fails with the name of an entry that is not as `promised` has it.
    pub fn check(&self, promised: &str) -> io::Result<()> {
        fn sorted(list: &str) -> Vec<&str> {
            let mut lines: Vec<&str> = list.lines().collect();
            lines.sort_unstable();
            lines
        }
        fn only_in<'a>(one: &[&'a str], other: &[&'a str]) -> Option<&'a str> {
            one.iter().find(|line| other.binary_search(line).is_err())?.splitn(4, ' ').last()
        }
        let (found, promised) = (sorted(&self.0), sorted(promised));
        Err(io::Error::other(match (only_in(&found, &promised), only_in(&promised, &found)) {
            (Some(name), _) => format!("{name} was changed or added after the backup was made"),
            (None, Some(name)) => format!("{name} is missing"),
            (None, None) if found.len() != promised.len() => "it has an entry twice".to_owned(),
            (None, None) => return Ok(()),
        }))
    }
}

/// An archive may spell a target without its doubled slashes.
pub fn hash_of_target(target: &Path) -> Hash {
    Hash::of(target.components().collect::<PathBuf>().as_os_str().as_bytes())
}
