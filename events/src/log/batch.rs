//! Turns drafts into chained records, without changing the log until all of them are known to fit.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    LogError, MAX_BATCH_BYTES, MAX_BODY_BYTES,
    tables::{Change, Tables},
};
use crate::{Draft, Envelope, Hash, Owner, Record, Seq, Stream, Timestamp, Work, codec};

/// The most rows that one event may open and close, so that its entry always fits in a pack.
const MAX_CHANGES: usize = 512;

/// An event with all that the writer needs to store it.
pub(super) struct Staged {
    pub record: Arc<Record>,
    pub hash: Hash,
    /// `None` if it is a large one that is in its file already, or if it is dropped.
    pub body: Option<Vec<u8>>,
    /// Whether it was erased, and only its hash is to be stored.
    pub is_dropped: bool,
    pub changes: Vec<Change>,
    pub ends_batch: bool,
}

/// Events that are appended together or not at all. It does no I/O that a caller can see and reads no clock.
pub struct Batch<'a> {
    before: &'a Tables,
    now: Timestamp,
    cause: Option<Seq>,
    next_seq: Seq,
    staged: Vec<Staged>,
    body_bytes: usize,
    stream_heads: BTreeMap<Stream, Seq>,
    /// Whether each row that this batch has touched is open now.
    touched: BTreeMap<Seq, bool>,
    /// The first reason to refuse the batch. `add` can't fail, so it is kept for the end.
    refusal: Option<LogError>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(before: &'a Tables, now: Timestamp) -> Self {
        Self {
            before,
            now,
            cause: None,
            next_seq: before.head.next(),
            staged: Vec::new(),
            body_bytes: 0,
            stream_heads: BTreeMap::new(),
            touched: BTreeMap::new(),
            refusal: None,
        }
    }

    pub(super) fn finish(mut self) -> Result<Vec<Staged>, LogError> {
        if let Some(last) = self.staged.last_mut() {
            last.ends_batch = true;
        }
        self.refusal.map_or(Ok(self.staged), Err)
    }
}

impl Batch<'_> {
    /// The time that all of the batch's events get.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The position that the next `add` will get.
    pub fn next_seq(&self) -> Seq {
        self.next_seq
    }

    /// Adds an event. A draft without a cause gets the batch's.
    pub fn add(&mut self, draft: Draft) -> Seq {
        let seq = self.next_seq;
        self.next_seq = seq.next();
        if self.refusal.is_none() {
            self.refusal = self.stage(seq, draft).err();
        }
        seq
    }

    /// Sets the cause of all later drafts that name none.
    pub fn set_cause(&mut self, cause: Seq) {
        self.cause = Some(cause);
    }

    /// The last event of a stream before this batch.
    pub fn stream_head(&self, stream: Stream) -> Result<Seq, LogError> {
        Ok(self.before.stream_head(stream))
    }

    /// Whether work was open before this batch.
    pub fn is_open(&self, work: Seq) -> bool {
        self.before.is_open(work)
    }

    /// A stream's open work before this batch, oldest first. Costs no more than that stream's rows.
    pub fn open_work(&self, stream: Stream) -> impl Iterator<Item = Work> + '_ {
        self.before.work_of(stream)
    }

    fn stage(&mut self, seq: Seq, draft: Draft) -> Result<(), LogError> {
        let Draft { stream, cause, owner, event } = draft;
        let cause = cause.or(self.cause);
        let is_open = |id| self.touched.get(&id).copied().unwrap_or_else(|| self.before.is_open(id));
        let changes = Change::of(&event, seq, cause, is_open)?;
        self.touch(seq, &changes)?;
        let body = event.encode().map_err(|error| LogError::Unstorable(error.to_string()))?;
        let kind = event.kind();
        let previous = self.stream_heads.insert(stream, seq);
        let envelope = Envelope {
            seq,
            stream,
            previous: previous.unwrap_or_else(|| self.before.stream_head(stream)),
            kind,
            time: self.now,
            cause,
            owner: if kind.is_erasable() { owner } else { Owner::Engine },
            body_bytes: self.weigh(&body)?,
            body_hash: Hash::of(&body),
            chain: self.staged.last().map_or(self.before.head_hash, |last| last.hash),
        };
        let hash = envelope.hash();
        self.staged.push(Staged {
            record: Arc::new(Record { envelope, event: Some(event) }),
            hash,
            body: Some(body),
            is_dropped: false,
            changes,
            ends_batch: false,
        });
        Ok(())
    }

    fn touch(&mut self, seq: Seq, changes: &[Change]) -> Result<(), LogError> {
        if changes.len() > MAX_CHANGES {
            let reason =
                format!("it changes {} rows of open work; the limit is {MAX_CHANGES}", changes.len());
            return Err(LogError::Unstorable(reason));
        }
        self.touched.extend(changes.iter().filter_map(|change| match *change {
            Change::Open(_) => Some((seq, true)),
            Change::Close(id) => Some((id, false)),
            Change::Erase(_) => None,
        }));
        Ok(())
    }

    fn weigh(&mut self, body: &[u8]) -> Result<u32, LogError> {
        self.body_bytes += body.len();
        for (bytes, limit) in [(body.len(), MAX_BODY_BYTES), (self.body_bytes, MAX_BATCH_BYTES)] {
            if bytes > limit {
                return Err(LogError::TooLarge { bytes, limit });
            }
        }
        Ok(body.len() as u32)
    }
}

impl Envelope {
    /// The hash that the next envelope's `chain` holds.
    pub fn hash(&self) -> Hash {
        Hash::of(&codec::encode(self).expect("an envelope is numbers and enums, which always encode"))
    }
}
