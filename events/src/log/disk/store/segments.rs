//! Checks sled's file without sled, and without writing to it.
//!
//! When sled finds a bad checksum while opening, it silently drops what follows and may overwrite it with
//! zeros. So sled only opens a file that this module has verified. The format is that of sled 0.34.7:
//!
//! ```text
//! file     = segments of a fixed size, in any order
//! segment  = crc: u32, offset in sled's log: u64, offset that was stable: u64, messages
//! message  = crc: u32, kind: u8, length, segment number, page, payload
//! ```

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{Offset, SEGMENT_BYTES};
use crate::{LogError, Seq, log::pack::Header};

const SEGMENT_HEADER_BYTES: usize = 20;
/// No message begins this close to a segment's end.
const MAX_MESSAGE_HEADER_BYTES: usize = 32;
/// The kind of message that pads a segment to its end.
const CAP: u8 = 2;
/// The kind of message that holds a whole page.
const PAGE: u8 = 8;
/// The kind of message that inserts or removes one key.
const LINK: u8 = 10;

pub struct Segments {
    path: PathBuf,
    file: File,
    buffer: Vec<u8>,
}

enum Slot {
    /// The slot was never used, or sled has freed it.
    Free,
    /// The slot holds the segment of sled's log that begins at `start`. All before `stable` had been written by then.
    Used {
        start: Offset,
        stable: Offset,
    },
    Damaged,
}

struct Message<'a> {
    kind: u8,
    payload: &'a [u8],
    bytes: usize,
}

impl Segments {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), file: File::open(path)?, buffer: Vec::new() })
    }

    /// How many segments the file has room for.
    pub fn slots(&self) -> Result<u64, LogError> {
        let metadata = self.file.metadata().map_err(|error| LogError::io(&self.path, error))?;
        Ok(metadata.len().div_ceil(SEGMENT_BYTES))
    }

    /// Checks everything that sled reads when it recovers from `from`, up to `synced`.
    pub fn check_recovery(&mut self, from: Offset, synced: Offset) -> Result<(), LogError> {
        let last = Offset(synced.0.saturating_sub(1)).segment();
        let (mut starts, mut tail) = (Vec::new(), from);
        for slot in 0..self.slots()? {
            match self.slot(slot)? {
                Slot::Used { start, .. } if start < from.segment() => continue,
                Slot::Used { start, stable } => {
                    starts.push(start);
                    tail = tail.max(stable);
                }
                Slot::Free => {
                    // sled would take a segment whose header has become zeros for free too, and wipe it.
                    let start = self.start_by_any_message(slot)?;
                    if let Some(start) = start.filter(|start| (from.segment()..synced).contains(start)) {
                        return Err(self.damage(slot, 0, start)?);
                    }
                }
                Slot::Damaged => {}
            }
            self.check(slot, synced)?;
        }
        // sled wipes all that follows a gap in the tail. Earlier segments may have been reused, and after a power cut
        // `synced` may lag so far that its own has.
        let mut needed = (tail.segment().0..=last.0).step_by(SEGMENT_BYTES as usize).map(Offset);
        let Some(missing) = needed.find(|start| !starts.contains(start)) else { return Ok(()) };
        let reason = format!("{} lacks events that were on disk", self.path.display());
        Err(LogError::damaged(self.last_event_before(missing)?.next(), reason))
    }

    /// Checks one segment, up to `synced`.
    pub fn check(&mut self, slot: u64, synced: Offset) -> Result<(), LogError> {
        let (bad_at, before) = match self.slot(slot)? {
            Slot::Free => return Ok(()),
            Slot::Used { start, .. } => match self.walk(slot, start, synced, |_| {})? {
                None => return Ok(()),
                Some(bad_at) => (bad_at, Offset(start.0 + bad_at)),
            },
            Slot::Damaged => (0, self.start_by_any_message(slot)?.unwrap_or_default()),
        };
        Err(self.damage(slot, bad_at, before)?)
    }

    /// The error for a bad record at a place in a slot, which is at the offset `before` in sled's log.
    fn damage(&mut self, slot: u64, bad_at: u64, before: Offset) -> Result<LogError, LogError> {
        let byte = slot * SEGMENT_BYTES + bad_at;
        let reason = format!("the record at byte {byte} of {} is not as it was written", self.path.display());
        Ok(LogError::damaged(self.last_event_before(before)?.next(), reason))
    }

    fn slot(&mut self, slot: u64) -> Result<Slot, LogError> {
        let Ok(header) = <[u8; SEGMENT_HEADER_BYTES]>::try_from(self.load(slot, SEGMENT_HEADER_BYTES)?)
        else {
            return Ok(Slot::Free);
        };
        let [a, b, c, d, rest @ ..] = header;
        let [start @ .., _, _, _, _, _, _, _, _] = rest;
        let [_, _, _, _, _, _, _, _, stable @ ..] = rest;
        // sled writes -1 if nothing was stable yet.
        let offset = |bytes: [u8; 8]| Offset((i64::from_le_bytes(bytes) ^ i64::MAX).try_into().unwrap_or(0));
        Ok(if header == [0; SEGMENT_HEADER_BYTES] {
            Slot::Free
        } else if crc32fast::hash(&rest) == !u32::from_le_bytes([a, b, c, d]) {
            Slot::Used { start: offset(start), stable: offset(stable) }
        } else {
            Slot::Damaged
        })
    }

    /// Where a segment without a header begins in sled's log, if a message in it is whole.
    fn start_by_any_message(&mut self, slot: u64) -> Result<Option<Offset>, LogError> {
        const ZEROS: [u8; 4096] = [0; 4096];
        let bytes = self.load(slot, SEGMENT_BYTES as usize)?;
        let blocks = bytes.chunks(ZEROS.len()).zip((0..).step_by(ZEROS.len()));
        let mut places = blocks
            .filter(|(block, _)| !ZEROS.starts_with(block))
            .flat_map(|(block, at)| at..at + block.len());
        let first = places.find_map(|at: usize| bytes.get(at..).and_then(message));
        Ok(first.map(|(_, number)| Offset(number.saturating_mul(SEGMENT_BYTES))))
    }

    /// Visits a segment's messages before `end`. Returns the offset in it of the first bad one, if any.
    fn walk(
        &mut self,
        slot: u64,
        start: Offset,
        end: Offset,
        mut visit: impl FnMut(&Message<'_>),
    ) -> Result<Option<u64>, LogError> {
        let wanted = end.0.saturating_sub(start.0).min(SEGMENT_BYTES) as usize;
        let bytes = self.load(slot, wanted)?;
        let mut at = SEGMENT_HEADER_BYTES;
        while at < wanted && at + MAX_MESSAGE_HEADER_BYTES <= SEGMENT_BYTES as usize {
            match bytes.get(at..).and_then(message) {
                Some((message, number)) if number == start.0 / SEGMENT_BYTES => {
                    if message.kind == CAP {
                        break;
                    }
                    visit(&message);
                    at += message.bytes;
                }
                _ => return Ok(Some(at as u64)),
            }
        }
        Ok(None)
    }

    /// The last event that was written before `end`. This maps a byte offset to a log position.
    fn last_event_before(&mut self, end: Offset) -> Result<Seq, LogError> {
        let mut last = Seq::START;
        for slot in 0..self.slots()? {
            if let Slot::Used { start, .. } = self.slot(slot)? {
                self.walk(slot, start, end, |message| {
                    last = last.max(last_pack(message).map_or(Seq::START, |header| header.last));
                })?;
            }
        }
        Ok(last)
    }

    /// Reads the first `bytes` of a segment, or fewer if the file ends.
    fn load(&mut self, slot: u64, bytes: usize) -> Result<&[u8], LogError> {
        if self.buffer.len() < bytes {
            self.buffer.resize(bytes, 0);
        }
        let mut filled = 0;
        while filled < bytes {
            match self.file.read_at(&mut self.buffer[filled..bytes], slot * SEGMENT_BYTES + filled as u64) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(LogError::io(&self.path, error)),
            }
        }
        Ok(&self.buffer[..filled])
    }
}

/// Parses the message at the start of `bytes`, if it is valid. Also returns its segment's number.
fn message(bytes: &[u8]) -> Option<(Message<'_>, u64)> {
    let (crc, after_crc) = bytes.split_first_chunk()?;
    let (&kind, mut rest) = after_crc.split_first()?;
    let (length, segment, _page) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
    let header = &after_crc[..after_crc.len() - rest.len()];
    let payload = rest.get(..usize::try_from(length).ok()?)?;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(payload);
    hasher.update(header);
    let message = Message { kind, payload, bytes: crc.len() + header.len() + payload.len() };
    (kind != 0 && hasher.finalize() == !u32::from_le_bytes(*crc)).then_some((message, segment))
}

/// The header of the last pack in a message, if it holds any.
fn last_pack(message: &Message<'_>) -> Option<Header> {
    let mut rest = message.payload;
    let mut rows = 1;
    if message.kind == PAGE {
        let (_next, _merging_child) = (number(&mut rest)?, number(&mut rest)?);
        let (_merging, _prefix_length) = (byte(&mut rest)?, byte(&mut rest)?);
        let (_lowest, _highest) = (field(&mut rest)?, field(&mut rest)?);
    }
    // Zero marks both a link that inserts and a page that is a leaf.
    if ![PAGE, LINK].contains(&message.kind) || byte(&mut rest)? != 0 {
        return None;
    }
    if message.kind == PAGE {
        rows = number(&mut rest)?;
    }
    // All keys come first, then all values.
    let last_value = (0..rows.checked_mul(2)?).try_fold(&[][..], |_, _| field(&mut rest))?;
    Header::split(last_value).map(|(header, _)| header)
}

fn byte(bytes: &mut &[u8]) -> Option<u8> {
    bytes.split_off_first().copied()
}

/// Takes a length, and that many bytes, off the front of `bytes`.
fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(number(bytes)?).ok()?;
    bytes.split_off(..length)
}

/// Takes one of sled's variable-length numbers off the front of `bytes`.
fn number(bytes: &mut &[u8]) -> Option<u64> {
    let (&lead, rest) = bytes.split_first()?;
    let (tail, rest) = rest.split_at_checked(match lead {
        0..=240 => 0,
        241..=248 => 1,
        _ => usize::from(lead) - 247,
    })?;
    *bytes = rest;
    let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    Some(match lead {
        0..=240 => u64::from(lead),
        241..=248 => 240 + tail.iter().fold(u64::from(lead) - 241, append),
        249 => 2288 + tail.iter().fold(0, append),
        _ => tail.iter().rev().fold(0, append),
    })
}
