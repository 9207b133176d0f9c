//! The hook through which a store outside the log erases its part of what is forgotten.

#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "it only searches files in the home")]

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use async_trait::async_trait;
use encoding_rs::{BIG5, EUC_JP, EUC_KR, GB18030, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use silica_events::{Finder, Hash, Seq};

use crate::{Core, Error, Result};

/// How much of a file is searched at once.
const CHUNK_BYTES: u64 = 4 << 20;
/// No spelling of a text is more than this many times as long as the text.
const MAX_EXPANSION: usize = 8;

/// A store in the home that is neither the log nor a snapshot. After a crash, its methods run again.
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait Forget: Send + Sync {
    /// Erases what the store holds of the target, or in a dry run only finds it. Returns a line about each
    /// item, which must not quote it. This runs while the log still has the text.
    async fn forget(&self, core: &Core, target: &Arc<Target>, dry_run: bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The hashes of the store's contents that hold the target. Events that have one of them lose it. This runs
    /// before anything is erased.
    async fn hashes(&self, core: &Core, target: &Arc<Target>) -> Result<Vec<Hash>> {
        Ok(Vec::new())
    }

    /// Deletes a cache that was built from the log, now that the log is rewritten.
    async fn drop_cache(&self, core: &Core) -> Result<()> {
        Ok(())
    }
}

/// What is being forgotten.
#[derive(Debug)]
pub struct Target {
    events: BTreeSet<Seq>,
    /// The hashes of files' contents that are erased wherever they are kept.
    pub contents: BTreeSet<Hash>,
    finder: Option<Arc<Finder>>,
    /// The texts in UTF-16 and in the common legacy encodings.
    encoded: BTreeSet<Vec<u8>>,
    longest_bytes: usize,
}

impl Target {
    /// A target of these texts, and of all that these events hold.
    pub fn new(texts: &[String], events: BTreeSet<Seq>) -> Result<Self> {
        let finder =
            (!texts.is_empty()).then(|| Finder::to_forget(texts)).transpose().map_err(Error::other)?;
        let mut encoded = BTreeSet::new();
        for text in texts {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                encoded.insert(text.encode_utf16().flat_map(order).collect());
            }
            let legacy = [WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, SHIFT_JIS, EUC_JP, GB18030, BIG5, EUC_KR];
            let spelled = legacy.iter().filter(|_| !text.is_ascii()).map(|encoding| encoding.encode(text));
            encoded
                .extend(spelled.filter(|(_, _, is_lossy)| !is_lossy).map(|(bytes, ..)| bytes.into_owned()));
        }
        let longest_bytes = texts.iter().map(String::len).max().unwrap_or_default() * MAX_EXPANSION;
        Ok(Self { events, contents: BTreeSet::new(), finder: finder.map(Arc::new), encoded, longest_bytes })
    }

    /// Whether an event, such as a call, is erased as a whole. What a store keeps for it must go too.
    pub fn covers(&self, event: Seq) -> bool {
        self.events.contains(&event)
    }

    /// All such events, oldest first.
    pub fn events(&self) -> &BTreeSet<Seq> {
        &self.events
    }

    /// What finds and replaces the texts in UTF-8, if there are any.
    pub fn finder(&self) -> Option<&Arc<Finder>> {
        self.finder.as_ref()
    }

    /// Whether `bytes` hold one of the texts, in any spelling or encoding.
    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.is_in(bytes))
            || self.encoded.iter().any(|text| memchr::memmem::find(bytes, text).is_some())
    }

    /// The same for a regular file of any size. This blocks.
    pub fn is_in_file(&self, path: &Path) -> io::Result<bool> {
        if self.finder.is_none() || !path.symlink_metadata()?.is_file() {
            return Ok(false);
        }
        let (mut file, mut chunk, mut before) = (File::open(path)?, Vec::new(), Vec::new());
        while file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
            if self.is_in_chunk(&mut before, &chunk) {
                return Ok(true);
            }
            chunk.clear();
        }
        Ok(false)
    }

    /// The same for the next chunk of some content. `before` carries the end of one chunk over to the next.
    pub fn is_in_chunk(&self, before: &mut Vec<u8>, chunk: &[u8]) -> bool {
        before.drain(..before.len().saturating_sub(self.longest_bytes));
        before.extend_from_slice(chunk);
        self.is_in(before)
    }
}
