//! Exports the log as chunks of bytes that don't depend on the store, and imports them into a new log.
//!
//! A chunk is a bincode list of whole batches. Each event has its envelope, its changes to open work,
//! whether it ends a batch, and its body unless that was erased.

use std::{path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Log, LogError, MAX_BATCH_BYTES, batch::StagedEvent, pack::BodyFile, rewriter::Rewriter, tables::Change,
};
use crate::{Envelope, Hash, Owner, Record, Seq, codec};

/// A chunk ends with the first batch that takes it past this size.
const CHUNK_BYTES: usize = 1 << 20;
/// The maximum size of a chunk: the largest batch plus its envelopes.
pub const MAX_CHUNK_BYTES: usize = MAX_BATCH_BYTES + (64 << 20);

#[derive(Serialize, Deserialize)]
struct ExportedEvent {
    envelope: Envelope,
    changes: Vec<Change>,
    ends_batch: bool,
    body: Option<Vec<u8>>,
}

/// A summary of an export.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exported {
    /// The last exported event.
    pub head: Seq,
    /// The hash of that event's envelope.
    pub head_hash: Hash,
    /// The owners whose bodies were left out. They may have been erased after `head`.
    pub erased: Vec<Owner>,
    /// The replaced bodies, with their hashes, if the `forgotten` events that list them may lie after `head`.
    pub redacted: Vec<(Seq, Hash)>,
}

impl Log {
    /// The last event of the batch that holds `seq`. An export or a fork can only end at such an event.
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

    /// Passes the events to `write` in chunks, each with its last position. The export ends with the batch
    /// that holds `through`, or by default with the current head. This blocks; appends continue.
    pub fn export<E: From<LogError>>(
        &self,
        through: Option<Seq>,
        mut write: impl FnMut(&[u8], Seq) -> Result<(), E>,
    ) -> Result<Exported, E> {
        let _no_compaction = self.shared().compaction_lock.read();
        let state = self.shared().state.lock();
        let (head, erased) = (state.tables.head, state.tables.erased.clone());
        drop(state);
        let (head, disk) = (self.end_of_batch(through.unwrap_or(head))?, &self.shared().disk);
        let (mut chunk, mut bytes, mut head_hash) = (Vec::new(), 0, Hash::default());
        let (mut redacted, lacks_records) = (Vec::new(), head < self.last_redaction());
        disk.walk(Seq::START, head, |pack, stored| {
            let (envelope, seq) = (stored.envelope.clone(), stored.envelope.seq);
            if std::mem::replace(&mut head_hash, stored.hash) != envelope.chain {
                return Err(LogError::damaged(seq, "it doesn't hold the hash of the event before it").into());
            }
            let body = (!erased.contains(&envelope.owner)).then(|| disk.body(pack, stored)).transpose()?;
            let replaced = body.as_ref().filter(|_| stored.is_redacted && lacks_records);
            redacted.extend(replaced.map(|body| (seq, Hash::of(body))));
            bytes += size_of::<ExportedEvent>() + body.as_ref().map_or(0, |body| body.len());
            let (changes, ends_batch) = (stored.changes.clone(), stored.ends_batch);
            chunk.push(ExportedEvent { envelope, changes, ends_batch, body: body.map(Into::into) });
            if ends_batch && (bytes >= CHUNK_BYTES || seq == head) {
                bytes = 0;
                let encoded = codec::encode(&std::mem::take(&mut chunk));
                write(&encoded.map_err(|error| LogError::Unstorable(error.to_string()))?, seq)?;
            }
            Ok::<_, E>(())
        })?;
        Ok(Exported { head, head_hash, erased: erased.into_iter().collect(), redacted })
    }
}

/// Builds a new log from the chunks of an export.
pub struct Import(Rewriter);

impl Import {
    /// Starts an import into a folder that has no log.
    pub fn create(folder: &Path) -> Result<Self, LogError> {
        Rewriter::create(folder).map(Self)
    }

    /// Adds the next chunk. Fails unless its events continue the chain. A body that doesn't match its hash
    /// is taken for one that a forgetting replaced.
    pub fn add(&mut self, chunk: &[u8]) -> Result<(), LogError> {
        let unreadable =
            |error| LogError::damaged(self.head().0.next(), format!("it is unreadable: {error}"));
        let events: Vec<ExportedEvent> = codec::decode(chunk).map_err(unreadable)?;
        for ExportedEvent { envelope, changes, ends_batch, body } in events {
            let fits = |body: &Vec<u8>| {
                body.len() == envelope.body_bytes as usize && Hash::of(body) == envelope.body_hash
            };
            let (hash, is_redacted) = (envelope.hash(), !body.as_ref().is_none_or(fits));
            // A body from before salts has none, and splitting off its last bytes instead does no harm.
            let file = body.as_ref().and_then(|body| BodyFile::of(body, true));
            let record = Arc::new(Record { envelope, event: None, is_redacted });
            self.0.add(StagedEvent { record, hash, body, file, changes, ends_batch })?;
        }
        Ok(())
    }

    /// The last event so far, and that envelope's hash.
    pub fn head(&self) -> (Seq, Hash) {
        self.0.head()
    }

    /// Makes the log durable and closes it. Use [`Log::verify`] for the remaining checks: that each body can
    /// be decoded, that only erased bodies are missing, and that `forgotten` events list those that were replaced.
    pub fn finish(self) -> Result<(), LogError> {
        self.0.finish()
    }
}
