//! Estimates how much of the log each kind of event takes.

use std::collections::BTreeMap;

use super::{Log, LogError, pack::BodyLocation};
use crate::Seq;

/// A log with more packs than this is sampled at even steps.
const MAX_PACKS: u64 = 300;
/// About what an envelope takes in a pack.
const ENTRY_BYTES: usize = 20;

impl Log {
    /// The size of the log's folder. This blocks.
    pub fn bytes(&self) -> u64 {
        self.shared().disk.bytes()
    }

    /// The bytes of the events on disk before compression, by the name of their kind. This blocks.
    pub fn bytes_by_kind(&self) -> Result<BTreeMap<&'static str, u64>, LogError> {
        let (last, mut seq, mut sizes) = (self.shared().state.lock().durable.0, 1, BTreeMap::new());
        while seq <= last {
            let pack = self.shared().disk.pack(Seq(seq))?;
            let next = (pack.header.last.0 + 1).max(seq + last / MAX_PACKS);
            for stored in &pack.events {
                let body = match &stored.location {
                    BodyLocation::Inline(range) => range.len(),
                    BodyLocation::File(file) => file.bytes as usize,
                    BodyLocation::Dropped => 0,
                };
                // The pack stands for all events up to the next one that is read.
                let bytes = (ENTRY_BYTES + body) as u64 * (next - seq) / pack.events.len() as u64;
                *sizes.entry(stored.envelope.kind.name()).or_default() += bytes;
            }
            seq = next;
        }
        Ok(sizes)
    }
}
