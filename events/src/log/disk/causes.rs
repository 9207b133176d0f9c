//! An index of each event's cause. It lets a reader find what an event led to without unpacking the events in
//! between. It is a cache: a block that is missing or damaged is read from the events.
//!
//! ```text
//! block = for each of 1,024 events, how far back its cause is, or 0: u32; crc of that and the block's number: u32
//! ```

use std::{fs::File, ops::RangeInclusive, os::unix::fs::FileExt};

use super::Disk;
use crate::{Envelope, LogError, Seq, log::batch::StagedEvent};

const BLOCK_EVENTS: u64 = 1024;
const ROW_BYTES: usize = 4;
const ROWS_BYTES: usize = BLOCK_EVENTS as usize * ROW_BYTES;
const BLOCK_BYTES: usize = ROWS_BYTES + 4;

/// A reader of the index.
pub struct Causes(Option<File>);

impl Causes {
    /// The events of the block that holds `seq`.
    pub fn block_of(seq: Seq) -> RangeInclusive<u64> {
        let first = block(seq) * BLOCK_EVENTS + 1;
        first..=first + BLOCK_EVENTS - 1
    }

    /// Each event in the block that holds `seq`, with its cause. An event without one is its own.
    pub fn around(&self, seq: Seq) -> Option<impl Iterator<Item = (Seq, Seq)> + use<>> {
        let mut bytes = vec![0; BLOCK_BYTES];
        self.0.as_ref()?.read_exact_at(&mut bytes, block(seq) * BLOCK_BYTES as u64).ok()?;
        let (rows, crc) = bytes.split_at(ROWS_BYTES);
        (crc == checksum(block(seq), rows)).then_some(())?;
        Some(Self::block_of(seq).zip((0..ROWS_BYTES).step_by(ROW_BYTES)).map(move |(seq, at)| {
            let back = u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
            (Seq(seq), Seq(seq.saturating_sub(back.into())))
        }))
    }
}

impl Disk {
    /// Opens the index of causes.
    pub fn causes(&self) -> Causes {
        Causes(File::open(self.folder.join("causes")).ok())
    }

    /// Adds committed events to the index.
    pub(super) fn index_causes(&self, events: &[StagedEvent]) {
        let mut rows = self.unindexed.lock();
        for envelope in events.iter().map(|event| &event.record.envelope) {
            rows.extend(row(envelope));
            if envelope.seq.0.is_multiple_of(BLOCK_EVENTS)
                && let Err(error) = self.write_block(envelope.seq, std::mem::take(&mut *rows))
            {
                tracing::warn!(%error, "some causes were not indexed, which slows an undo");
            }
        }
    }

    /// Writes the block that ends at `last`. `latest` lacks the rows from before the log was opened.
    fn write_block(&self, last: Seq, latest: Vec<u8>) -> Result<(), LogError> {
        let (mut rows, path) = (Vec::with_capacity(BLOCK_BYTES), self.folder.join("causes"));
        self.walk(
            Seq(last.0 - BLOCK_EVENTS),
            Seq(last.0 - (latest.len() / ROW_BYTES) as u64),
            |_, stored| {
                rows.extend(row(&stored.envelope));
                Ok::<_, LogError>(())
            },
        )?;
        rows.extend(latest);
        rows.extend(checksum(block(last), &rows));
        let file = File::options().create(true).write(true).truncate(false).open(&path);
        file.and_then(|file| file.write_all_at(&rows, block(last) * BLOCK_BYTES as u64))
            .map_err(|error| LogError::io(&path, error))
    }
}

fn block(seq: Seq) -> u64 {
    seq.0.saturating_sub(1) / BLOCK_EVENTS
}

fn row(envelope: &Envelope) -> [u8; ROW_BYTES] {
    let back = envelope.cause.map_or(0, |cause| envelope.seq.0.saturating_sub(cause.0));
    u32::try_from(back).unwrap_or(0).to_le_bytes()
}

fn checksum(block: u64, rows: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&block.to_le_bytes());
    hasher.update(rows);
    hasher.finalize().to_le_bytes()
}
