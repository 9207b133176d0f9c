//! Turns drafts into hash-chained records. The log is not changed until the whole batch is known to be valid.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    LogError, MAX_BATCH_BYTES, MAX_BODY_BYTES,
    pack::BodyFile,
    tables::{Change, Tables},
};
use crate::{Draft, Envelope, Hash, Masker, Owner, Record, Seq, Stream, Timestamp, Work, codec};

/// The most rows that one event may open and close, so that its entry always fits in a pack.
const MAX_CHANGES: usize = 512;

/// An event with everything that the writer needs to store it.
pub(super) struct StagedEvent {
    pub record: Arc<Record>,
    pub hash: Hash,
    /// `None` if the body is already in its own file, or is dropped.
    pub body: Option<Vec<u8>>,
    /// The file of a large body. An event with neither was erased, and only its body's hash is stored.
    pub file: Option<BodyFile>,
    pub changes: Vec<Change>,
    pub ends_batch: bool,
}

/// Events that are appended atomically. A batch does no visible I/O and doesn't read the clock.
pub struct Batch<'a> {
    before: &'a Tables,
    masker: Masker,
    /// Only the test of the frozen format turns this off.
    pub(super) is_salted: bool,
    now: Timestamp,
    cause: Option<Seq>,
    next_seq: Seq,
    staged: Vec<StagedEvent>,
    body_bytes: usize,
    stream_heads: BTreeMap<Stream, Seq>,
    /// Whether each row that this batch has touched is open now.
    work_is_open: BTreeMap<Seq, bool>,
    /// The first error. `add` can't fail, so `finish` returns it.
    error: Option<LogError>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(before: &'a Tables, now: Timestamp, masker: Masker) -> Self {
        Self {
            before,
            masker,
            is_salted: true,
            now,
            cause: None,
            next_seq: before.head.next(),
            staged: Vec::new(),
            body_bytes: 0,
            stream_heads: BTreeMap::new(),
            work_is_open: BTreeMap::new(),
            error: None,
        }
    }

    pub(super) fn finish(mut self) -> Result<Vec<StagedEvent>, LogError> {
        if let Some(last) = self.staged.last_mut() {
            last.ends_batch = true;
        }
        self.error.map_or(Ok(self.staged), Err)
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

    /// Adds an event, with known secrets masked. A draft without a cause gets the batch's.
    pub fn add(&mut self, draft: Draft) -> Seq {
        let seq = self.next_seq;
        self.next_seq = seq.next();
        if self.error.is_none() {
            self.error = self.stage(seq, draft).err();
        }
        seq
    }

    /// Sets the cause of all later drafts that have none.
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

    /// A stream's open work before this batch, oldest first. The cost depends only on that stream's rows.
    pub fn open_work(&self, stream: Stream) -> impl Iterator<Item = Work> + '_ {
        self.before.work_of(stream)
    }

    fn stage(&mut self, seq: Seq, draft: Draft) -> Result<(), LogError> {
        let Draft { stream, cause, owner, event } = draft;
        let cause = cause.or(self.cause);
        let is_open = |id| self.work_is_open.get(&id).copied().unwrap_or_else(|| self.before.is_open(id));
        let changes = Change::of(&event, seq, cause, is_open)?;
        self.track_work(seq, &changes)?;
        let masked =
            self.masker.mask_event(event).map_err(|error| LogError::Unstorable(error.to_string()))?;
        let (event, mut body, has_text) = masked;
        self.check_size(&body)?;
        if has_text && self.is_salted {
            codec::add_salt(&mut body);
        }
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
            body_bytes: body.len() as u32,
            body_hash: Hash::of(&body),
            chain: self.staged.last().map_or(self.before.head_hash, |last| last.hash),
        };
        let hash = envelope.hash();
        self.staged.push(StagedEvent {
            record: Arc::new(Record { envelope, event: Some(event), is_redacted: false }),
            hash,
            file: BodyFile::of(&body, self.is_salted),
            body: Some(body),
            changes,
            ends_batch: false,
        });
        Ok(())
    }

    fn track_work(&mut self, seq: Seq, changes: &[Change]) -> Result<(), LogError> {
        if changes.len() > MAX_CHANGES {
            let reason =
                format!("it changes {} rows of open work; the limit is {MAX_CHANGES}", changes.len());
            return Err(LogError::Unstorable(reason));
        }
        self.work_is_open.extend(changes.iter().filter_map(|change| match *change {
            Change::Open(_) => Some((seq, true)),
            Change::Close(id) => Some((id, false)),
            Change::Erase(_) => None,
        }));
        Ok(())
    }

    fn check_size(&mut self, body: &[u8]) -> Result<(), LogError> {
        self.body_bytes += body.len();
        for (bytes, limit) in [(body.len(), MAX_BODY_BYTES), (self.body_bytes, MAX_BATCH_BYTES)] {
            if bytes > limit {
                return Err(LogError::TooLarge { bytes, limit });
            }
        }
        Ok(())
    }
}

impl Envelope {
    /// The hash that the next envelope's `chain` holds.
    pub fn hash(&self) -> Hash {
        Hash::of(&codec::encode(self).expect("an envelope is numbers and enums, which always encode"))
    }
}
