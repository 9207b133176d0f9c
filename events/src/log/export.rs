//! The log as chunks of bytes that depend on no store, and a new log made from them.
//!
//! A chunk is a bincode list of whole batches. Each event has its envelope, its changes to open work,
//! whether it ends a batch, and its body unless that was erased.

use std::{path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Log, LogError, MAX_BATCH_BYTES, batch::Staged, rewriter::Rewriter, tables::Change};
use crate::{Envelope, Hash, Owner, Record, Seq, codec};

/// A chunk ends with the first batch that takes it past this size.
const CHUNK_BYTES: usize = 1 << 20;
/// No chunk is larger: it has room for the largest batch, and for that batch's envelopes.
pub const MAX_CHUNK_BYTES: usize = MAX_BATCH_BYTES + (64 << 20);

#[derive(Serialize, Deserialize)]
struct Portable {
    envelope: Envelope,
    changes: Vec<Change>,
    ends_batch: bool,
    body: Option<Vec<u8>>,
}

/// What an export holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exported {
    /// Its last event.
    pub head: Seq,
    /// That envelope's hash.
    pub head_hash: Hash,
    /// The owners whose bodies it lacks. Their erasure may lie after `head`.
    pub erased: Vec<Owner>,
}

impl Log {
    /// The last event of the batch that holds `seq`. Only there can a history end.
    pub fn end_of_batch(&self, mut seq: Seq) -> Result<Seq, LogError> {
        self.envelope(seq)?;
        self.sync_blocking()?;
        loop {
            let pack = self.shared().disk.pack(seq)?;
            match pack.events.iter().find(|stored| stored.envelope.seq >= seq && stored.ends_batch) {
                Some(last) => return Ok(last.envelope.seq),
                None => seq = pack.header.last.next(),
            }
        }
    }

    /// Hands `write` the events up to the end of the batch that holds `through`, or else all that were
    /// appended before the call, as chunks, each with its last position. It blocks; appends go on.
    pub fn export<E: From<LogError>>(
        &self,
        through: Option<Seq>,
        mut write: impl FnMut(&[u8], Seq) -> Result<(), E>,
    ) -> Result<Exported, E> {
        let _no_compaction = self.shared().whole.read();
        let state = self.shared().state.lock();
        let (head, erased) = (state.tables.head, state.tables.erased.clone());
        drop(state);
        let (head, disk) = (self.end_of_batch(through.unwrap_or(head))?, &self.shared().disk);
        let (mut chunk, mut bytes, mut head_hash) = (Vec::new(), 0, Hash::default());
        disk.walk(Seq::START, head, |pack, stored| {
            let (envelope, seq) = (stored.envelope.clone(), stored.envelope.seq);
            if std::mem::replace(&mut head_hash, stored.hash) != envelope.chain {
                return Err(LogError::damaged(seq, "it doesn't hold the hash of the event before it").into());
            }
            let body = (!erased.contains(&envelope.owner)).then(|| disk.body(pack, stored)).transpose()?;
            bytes += size_of::<Portable>() + body.as_ref().map_or(0, |body| body.len());
            let (changes, ends_batch) = (stored.changes.clone(), stored.ends_batch);
            chunk.push(Portable { envelope, changes, ends_batch, body: body.map(Into::into) });
            if ends_batch && (bytes >= CHUNK_BYTES || seq == head) {
                bytes = 0;
                let encoded = codec::encode(&std::mem::take(&mut chunk));
                write(&encoded.map_err(|error| LogError::Unstorable(error.to_string()))?, seq)?;
            }
            Ok::<_, E>(())
        })?;
        Ok(Exported { head, head_hash, erased: erased.into_iter().collect() })
    }
}

/// A log that is being made from the chunks of an export.
pub struct Import(Rewriter);

impl Import {
    /// Begins in a folder that has no log.
    pub fn create(folder: &Path) -> Result<Self, LogError> {
        Rewriter::create(folder).map(Self)
    }

    /// Takes the next chunk, if its events continue the chain and its bodies match their hashes.
    pub fn add(&mut self, chunk: &[u8]) -> Result<(), LogError> {
        let unreadable =
            |error| LogError::damaged(self.head().0.next(), format!("it is unreadable: {error}"));
        let events: Vec<Portable> = codec::decode(chunk).map_err(unreadable)?;
        for Portable { envelope, changes, ends_batch, body } in events {
            let fits = |body: &Vec<u8>| {
                body.len() == envelope.body_bytes as usize && Hash::of(body) == envelope.body_hash
            };
            if !body.as_ref().is_none_or(fits) {
                return Err(LogError::damaged(self.head().0.next(), "its body doesn't match its hash"));
            }
            let (hash, is_dropped) = (envelope.hash(), body.is_none());
            let record = Arc::new(Record { envelope, event: None });
            self.0.add(Staged { record, hash, body, is_dropped, changes, ends_batch })?;
        }
        Ok(())
    }

    /// The last event so far, and that envelope's hash.
    pub fn head(&self) -> (Seq, Hash) {
        self.0.head()
    }

    /// Makes the log durable and releases it. [`Log::verify`] checks what is left: that each body can be
    /// read, and that none is missing but the erased.
    pub fn finish(self) -> Result<(), LogError> {
        self.0.finish()
    }
}
