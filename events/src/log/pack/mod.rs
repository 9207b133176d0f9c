//! A pack is the stored form of consecutive events.
//!
//! ```text
//! pack    = header, zstd(length of entries: u32, entries, inline bodies)
//! header  = first seq: u64, last seq: u64, ends a commit: u8, chain of the first, hash of the last
//! ```
//!
//! Hashes don't compress, so a pack omits every hash that can be recomputed. Reading a pack hashes its bodies
//! and envelopes, and the result must equal the hash in its header.

#[cfg(test)]
mod tests;

use std::{cell::RefCell, io, ops::Range};

use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};

use super::{LogError, batch::StagedEvent, tables::Change};
use crate::{
    Envelope, Event, Hash, Kind, Owner, Record, Seq, Stream, Timestamp,
    codec::{self, SALT_BYTES},
};

/// Longer bodies are kept in files of their own.
pub(super) const MAX_INLINE_BYTES: usize = 16 << 10;
/// The maximum content that is put in a pack. Packs are small because reading one event reads its whole pack.
const FILL_BYTES: usize = 24 << 10;
/// The maximum uncompressed size of a pack. The margin allows for hashes that replace shorter erased bodies.
const MAX_UNPACKED_BYTES: usize = 64 << 10;
const ZSTD_LEVEL: i32 = 3;

/// The uncompressed start of a pack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Header {
    pub first: Seq,
    pub last: Seq,
    /// A commit is valid only if its last pack is stored.
    pub ends_commit: bool,
    chain: Hash,
    pub last_hash: Hash,
}

impl Header {
    fn to_bytes(self) -> Vec<u8> {
        let (first, last) = (self.first.0.to_be_bytes(), self.last.0.to_be_bytes());
        [&first[..], &last, &[u8::from(self.ends_commit)], &self.chain.0, &self.last_hash.0].concat()
    }

    /// Splits `bytes` into a header and the rest.
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (first, rest) = bytes.split_first_chunk()?;
        let (last, rest) = rest.split_first_chunk()?;
        let (ends_commit, rest) = rest.split_first()?;
        let (chain, rest) = rest.split_first_chunk()?;
        let (last_hash, rest) = rest.split_first_chunk()?;
        let (first, last) = (Seq(u64::from_be_bytes(*first)), Seq(u64::from_be_bytes(*last)));
        let header = Self {
            first,
            last,
            ends_commit: *ends_commit == 1,
            chain: Hash(*chain),
            last_hash: Hash(*last_hash),
        };
        (Seq::START < first && first <= last && last.0 < u64::MAX && *ends_commit <= 1)
            .then_some((header, rest))
    }
}

/// An envelope as it is stored. Positions and times are stored as differences, which encode in fewer bytes.
#[derive(Serialize, Deserialize)]
struct Entry {
    stream: Stream,
    previous_back: u64,
    kind: Kind,
    ms_after_last: i64,
    cause_back: Option<u64>,
    owner: Owner,
    body_bytes: u32,
    body: StoredBody,
    changes: Vec<Change>,
    /// The first bytes of the envelope's hash. They are too few for security, but locate the damaged event.
    check: [u8; 4],
    /// An export or a fork may only end at such an event, since batches are atomic.
    ends_batch: bool,
}

#[derive(Serialize, Deserialize)]
enum StoredBody {
    Inline,
    File(Hash),
    /// The body was erased and its bytes removed. Its hash is kept so that the chain verifies.
    Dropped(Hash),
    /// The body's hash, and a file that holds the body without its salt.
    SaltedFile(Hash, BodyFile),
    /// A forgetting replaced the body. The first hash is that of the old one, which the chain needs. The
    /// second is that of the new one, which is inline and has this length.
    Redacted(Hash, Hash, u32),
    /// The same for a new body that is large.
    RedactedFile(Hash, BodyFile),
}

/// The file that holds a large body. The salt is kept apart, so that equal bodies still share one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct BodyFile {
    /// The hash of the file's content.
    pub name: Hash,
    pub bytes: u32,
    pub salt: Option<[u8; SALT_BYTES]>,
}

impl BodyFile {
    /// The file for a body, unless the body is small.
    pub fn of(body: &[u8], is_salted: bool) -> Option<Self> {
        let salt = body.last_chunk().copied().filter(|_| is_salted);
        let content = &body[..body.len() - salt.map_or(0, |_| SALT_BYTES)];
        (body.len() > MAX_INLINE_BYTES).then(|| Self {
            name: Hash::of(content),
            bytes: content.len() as u32,
            salt,
        })
    }
}

impl Entry {
    fn of(event: &StagedEvent, last_time: Timestamp) -> Self {
        let (envelope, hash) = (&event.record.envelope, event.record.envelope.body_hash);
        let back = |seq: Seq| envelope.seq.0.wrapping_sub(seq.0);
        Self {
            stream: envelope.stream,
            previous_back: back(envelope.previous),
            kind: envelope.kind,
            ms_after_last: envelope.time.0.wrapping_sub(last_time.0),
            cause_back: envelope.cause.map(back),
            owner: envelope.owner,
            body_bytes: envelope.body_bytes,
            body: match (event.inline_body(), event.file, event.record.is_redacted) {
                (Some(_), _, false) => StoredBody::Inline,
                (Some(body), _, true) => StoredBody::Redacted(hash, Hash::of(body), body.len() as u32),
                (None, None, _) => StoredBody::Dropped(hash),
                (None, Some(file), true) => StoredBody::RedactedFile(hash, file),
                (None, Some(BodyFile { salt: None, .. }), false) => StoredBody::File(hash),
                (None, Some(file), false) => StoredBody::SaltedFile(hash, file),
            },
            changes: event.changes.clone(),
            check: check(event.hash),
            ends_batch: event.ends_batch,
        }
    }

    fn envelope(&self, seq: Seq, last_time: Timestamp, body_hash: Hash, chain: Hash) -> Envelope {
        let back = |distance| Seq(seq.0.wrapping_sub(distance));
        Envelope {
            seq,
            stream: self.stream,
            previous: back(self.previous_back),
            kind: self.kind,
            time: Timestamp(last_time.0.wrapping_add(self.ms_after_last)),
            cause: self.cause_back.map(back),
            owner: self.owner,
            body_bytes: self.body_bytes,
            body_hash,
            chain,
        }
    }
}

fn check(Hash([a, b, c, d, ..]): Hash) -> [u8; 4] {
    [a, b, c, d]
}

impl StagedEvent {
    fn inline_body(&self) -> Option<&[u8]> {
        self.body.as_deref().filter(|_| self.file.is_none())
    }

    /// The body's file and its content, if that still has to be written.
    pub fn large_body(&self) -> Option<(BodyFile, &[u8])> {
        let file = self.file?;
        Some((file, self.body.as_deref()?.get(..file.bytes as usize)?))
    }

    /// An upper bound on the bytes that the event adds to a pack.
    fn packed_bytes(&self) -> usize {
        const ENTRY_BYTES: usize = 64;
        const CHANGE_BYTES: usize = 11;
        let body = self.inline_body().map_or(size_of::<Hash>(), <[u8]>::len);
        let place = if self.file.is_some() || self.record.is_redacted { size_of::<StoredBody>() } else { 0 };
        ENTRY_BYTES + CHANGE_BYTES * self.changes.len() + body + place
    }
}

/// A pack's bytes, and the position of its last event.
pub(super) type Packed = (Seq, Vec<u8>);

/// Builds packs. One is reused across commits, since a compressor is expensive to create.
pub(super) struct Packer(Compressor<'static>);

impl Packer {
    pub fn new() -> Result<Self, LogError> {
        Compressor::new(ZSTD_LEVEL).map(Self).map_err(unstorable)
    }

    /// Builds the packs of one commit.
    pub fn pack(&mut self, mut events: &[StagedEvent]) -> Result<Vec<Packed>, LogError> {
        let mut packs = Vec::new();
        while !events.is_empty() {
            let mut bytes = 0;
            let fitting = events.iter().take_while(|event| {
                bytes += event.packed_bytes();
                bytes <= FILL_BYTES
            });
            let (now, later) = events.split_at(fitting.count().max(1));
            packs.push(self.pack_one(now, later.is_empty())?);
            events = later;
        }
        Ok(packs)
    }

    fn pack_one(&mut self, events: &[StagedEvent], ends_commit: bool) -> Result<Packed, LogError> {
        let (first, last) = (&events[0].record.envelope, &events[events.len() - 1]);
        let header = Header {
            first: first.seq,
            last: last.record.seq(),
            ends_commit,
            chain: first.chain,
            last_hash: last.hash,
        };
        let times = [Timestamp(0)].into_iter().chain(events.iter().map(|event| event.record.time()));
        let entries: Vec<_> = events.iter().zip(times).map(|(event, last)| Entry::of(event, last)).collect();
        let bodies = events.iter().filter_map(StagedEvent::inline_body);
        Ok((header.last, self.join(header, &entries, bodies)?))
    }

    fn join<'a>(
        &mut self,
        header: Header,
        entries: &[Entry],
        bodies: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<u8>, LogError> {
        let entries = codec::encode(&entries).map_err(unstorable)?;
        let mut content = [&(entries.len() as u32).to_be_bytes()[..], &entries].concat();
        bodies.for_each(|body| content.extend_from_slice(body));
        Ok([header.to_bytes(), self.0.compress(&content).map_err(unstorable)?].concat())
    }
}

fn unstorable(error: impl ToString) -> LogError {
    LogError::Unstorable(error.to_string())
}

/// The location of an event's body.
pub(super) enum BodyLocation {
    Inline(Range<usize>),
    File(BodyFile),
    Dropped,
}

/// One event of a pack.
pub(super) struct StoredEvent {
    pub envelope: Envelope,
    pub hash: Hash,
    pub changes: Vec<Change>,
    pub location: BodyLocation,
    pub is_redacted: bool,
    pub ends_batch: bool,
}

impl StoredEvent {
    pub fn decode(&self, body: &[u8]) -> Result<Event, LogError> {
        let unreadable =
            |error| LogError::damaged(self.envelope.seq, format!("its body is unreadable: {error}"));
        self.envelope.kind.decode(body).map_err(unreadable)
    }

    pub fn record(&self, event: Option<Event>) -> Record {
        Record { envelope: self.envelope.clone(), is_redacted: self.is_redacted && event.is_some(), event }
    }
}

/// A pack that was read, and whose envelopes and inline bodies match its hash.
pub(super) struct Pack {
    pub header: Header,
    pub events: Vec<StoredEvent>,
    content: Vec<u8>,
}

impl Pack {
    /// Unpacks `bytes`. Damage that can't be traced to one event is reported at `wanted`.
    pub fn read(bytes: &[u8], wanted: Seq) -> Result<Self, LogError> {
        let unreadable =
            |reason: &str| LogError::damaged(wanted, format!("its pack is unreadable: {reason}"));
        let (header, compressed) = Header::split(bytes).ok_or_else(|| unreadable("the header is wrong"))?;
        let content = decompress(compressed).map_err(|error| unreadable(&error.to_string()))?;
        let entries = content
            .split_first_chunk()
            .and_then(|(length, rest)| rest.get(..u32::from_be_bytes(*length) as usize))
            .ok_or_else(|| unreadable("it is cut short"))?;
        let bodies_at = size_of::<u32>() + entries.len();
        let entries: Vec<Entry> = codec::decode(entries).map_err(|error| unreadable(&error.to_string()))?;
        if entries.len() as u64 != header.last.0 - header.first.0 + 1 {
            return Err(unreadable("it doesn't hold the events that its header names"));
        }
        let events = restore(header, entries, &content, bodies_at)?;
        if events.last().map(|last| last.hash) != Some(header.last_hash) {
            return Err(LogError::damaged(
                header.first,
                "its pack doesn't match the hash in the pack's header",
            ));
        }
        Ok(Self { header, events, content })
    }

    pub fn get(&self, seq: Seq) -> Option<&StoredEvent> {
        self.events.get(usize::try_from(seq.0.checked_sub(self.header.first.0)?).ok()?)
    }

    pub fn inline(&self, range: &Range<usize>) -> &[u8] {
        &self.content[range.clone()]
    }

    /// The pack's approximate size in memory.
    pub fn memory_size(&self) -> usize {
        size_of::<Self>() + self.content.len() + self.events.len() * size_of::<StoredEvent>()
    }
}

fn decompress(compressed: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Creating a decompressor costs more than unpacking a small pack.
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let mut content = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(compressed, MAX_UNPACKED_BYTES))?;
    content.shrink_to_fit();
    Ok(content)
}

/// Rebuilds the envelopes from the entries, recomputing the omitted hashes.
fn restore(
    header: Header,
    entries: Vec<Entry>,
    content: &[u8],
    mut body_at: usize,
) -> Result<Vec<StoredEvent>, LogError> {
    let (mut chain, mut time) = (header.chain, Timestamp(0));
    let mut events = Vec::with_capacity(entries.len());
    for (entry, seq) in entries.into_iter().zip((header.first.0..=header.last.0).map(Seq)) {
        let mut inline = |bytes: u32| {
            let range = body_at..body_at.saturating_add(bytes as usize);
            let body =
                content.get(range.clone()).ok_or_else(|| LogError::damaged(seq, "its body is cut short"))?;
            body_at = range.end;
            Ok::<_, LogError>((BodyLocation::Inline(range), Hash::of(body)))
        };
        let (location, body_hash) = match entry.body {
            StoredBody::Inline => inline(entry.body_bytes)?,
            StoredBody::File(name) => {
                (BodyLocation::File(BodyFile { name, bytes: entry.body_bytes, salt: None }), name)
            }
            StoredBody::Dropped(hash) => (BodyLocation::Dropped, hash),
            StoredBody::SaltedFile(hash, file) | StoredBody::RedactedFile(hash, file) => {
                (BodyLocation::File(file), hash)
            }
            StoredBody::Redacted(old, new, bytes) => match inline(bytes)? {
                (location, hash) if hash == new => (location, old),
                _ => return Err(LogError::damaged(seq, "its body doesn't match its hash")),
            },
        };
        let is_redacted = matches!(entry.body, StoredBody::Redacted(..) | StoredBody::RedactedFile(..));
        let envelope = entry.envelope(seq, time, body_hash, chain);
        (chain, time) = (envelope.hash(), envelope.time);
        if check(chain) != entry.check {
            return Err(LogError::damaged(seq, "its envelope or body doesn't match its hash"));
        }
        events.push(StoredEvent {
            envelope,
            hash: chain,
            changes: entry.changes,
            location,
            is_redacted,
            ends_batch: entry.ends_batch,
        });
    }
    Ok(events)
}
