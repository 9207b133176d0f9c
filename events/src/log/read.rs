//! Reads one event, one stream or the whole log.

use std::{collections::BTreeSet, iter, sync::Arc};

use parking_lot::Mutex;

use super::{Log, LogError, cache::Cache, disk::Causes, pack::Pack, pack::StoredEvent, state::memory_size};
use crate::{Envelope, Record, Seq, Stream};

const PACK_CACHE_BYTES: usize = 2 << 20;
const RECORD_CACHE_BYTES: usize = 16 << 20;
/// A stream is located backwards and returned forwards. This many bytes are buffered to avoid a second read.
const STREAM_BUFFER_BYTES: usize = 8 << 20;

/// Caches of recent reads from the disk.
pub(super) struct Caches {
    packs: Mutex<Cache<Pack>>,
    /// Records that were requested by position. The parts of a prompt are requested repeatedly.
    records: Mutex<Cache<Record>>,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            packs: Mutex::new(Cache::new(PACK_CACHE_BYTES)),
            records: Mutex::new(Cache::new(RECORD_CACHE_BYTES)),
        }
    }
}

impl Caches {
    /// Records are read from packs, so the packs go first.
    pub fn clear(&self) {
        self.packs.lock().clear();
        self.records.lock().clear();
    }
}

/// An event of a stream that was located but not yet returned.
enum Found {
    Buffered(Arc<Record>),
    At(Seq),
}

impl Log {
    /// The event at `seq`.
    pub fn record(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        if let Some(record) = self.recent(seq)? {
            return Ok(record);
        }
        let read = || self.record_on_disk(seq).map(|record| (seq, seq, memory_size(&record), record));
        let record = Cache::get_or_read(&self.shared().caches.records, seq, read)?;
        Ok(self.shared().state.lock().unless_erased(record))
    }

    /// The envelope at `seq`. The cost doesn't depend on the size of the body.
    pub fn envelope(&self, seq: Seq) -> Result<Envelope, LogError> {
        match self.recent(seq)? {
            Some(record) => Ok(record.envelope.clone()),
            None => self.with_stored(seq, |_, stored| Ok(stored.envelope.clone())),
        }
    }

    /// A stream's events after `after`, oldest first, up to its head at the time of the call.
    pub fn stream(
        &self,
        stream: Stream,
        after: Seq,
    ) -> impl Iterator<Item = Result<Arc<Record>, LogError>> + Send + use<> {
        let (found, failure) = match self.find(stream, after) {
            Ok(found) => (found, None),
            Err(error) => (Vec::new(), Some(Err(error))),
        };
        let log = self.clone();
        let records = found.into_iter().rev().map(move |found| match found {
            Found::Buffered(record) => Ok(log.shared().state.lock().unless_erased(record)),
            Found::At(seq) => log.record_uncached(seq),
        });
        until_error(failure.into_iter().chain(records))
    }

    /// A stream's events, newest first.
    pub fn stream_back(
        &self,
        stream: Stream,
    ) -> impl Iterator<Item = Result<Arc<Record>, LogError>> + Send + use<> {
        let (log, mut next) = (self.clone(), self.shared().state.lock().tables.stream_head(stream));
        until_error(iter::from_fn(move || {
            (next > Seq::START).then(|| {
                let record = log.record_uncached(next)?;
                next = previous(&record.envelope, stream)?;
                Ok(record)
            })
        }))
    }

    /// A stream's envelopes, newest first. They start at its head, or just before its event `before`.
    pub fn envelopes_back(
        &self,
        stream: Stream,
        before: Option<Seq>,
    ) -> Result<impl Iterator<Item = Result<Envelope, LogError>> + Send + use<>, LogError> {
        let mut next = match before.map(|seq| self.envelope(seq)).transpose()? {
            Some(other) if other.stream != stream => return Err(LogError::NoSuchEvent(other.seq)),
            Some(envelope) => previous(&envelope, stream)?,
            None => self.stream_head(stream)?,
        };
        let log = self.clone();
        Ok(until_error(iter::from_fn(move || {
            (next > Seq::START).then(|| {
                let envelope = log.envelope(next)?;
                next = previous(&envelope, stream)?;
                Ok(envelope)
            })
        })))
    }

    /// All events after `after`, up to the head at the time of the call.
    pub fn scan(&self, after: Seq) -> impl Iterator<Item = Result<Arc<Record>, LogError>> + Send + use<> {
        let log = self.clone();
        until_error((after.0..self.head().0).map(move |before| log.record_uncached(Seq(before).next())))
    }

    /// The first event after `after`, up to `until`, that has one of these causes. The events before it are
    /// skipped by an index, and not read.
    pub fn next_caused_by(
        &self,
        causes: &BTreeSet<Seq>,
        after: Seq,
        until: Seq,
    ) -> Result<Option<Seq>, LogError> {
        let Some((&first, &last)) = causes.first().zip(causes.last()) else { return Ok(None) };
        let is_wanted = |cause: Seq| first <= cause && cause <= last && causes.contains(&cause);
        let (index, mut next) = (self.shared().disk.causes(), after.next());
        while next <= until {
            let end = until.min(Seq(*Causes::block_of(next).end()));
            if let Some(mut rows) = index.around(next) {
                let found =
                    rows.find(|&(seq, cause)| is_wanted(cause) && cause < seq && next <= seq && seq <= end);
                if let Some((seq, _)) = found {
                    return Ok(Some(seq));
                }
            } else {
                for seq in (next.0..=end.0).map(Seq) {
                    if self.envelope(seq)?.cause.is_some_and(is_wanted) {
                        return Ok(Some(seq));
                    }
                }
            }
            next = end.next();
        }
        Ok(None)
    }

    /// Follows a stream's pointers from its head back to `after`.
    fn find(&self, stream: Stream, after: Seq) -> Result<Vec<Found>, LogError> {
        let (mut found, mut buffered_bytes) = (Vec::new(), 0);
        let mut seq = self.stream_head(stream)?;
        while seq > after {
            // An unreadable body is reported when the iterator reaches it, after the earlier events.
            let buffered =
                (buffered_bytes < STREAM_BUFFER_BYTES).then(|| self.record_uncached(seq).ok()).flatten();
            if let Some(record) = buffered {
                buffered_bytes += memory_size(&record);
                seq = previous(&record.envelope, stream)?;
                found.push(Found::Buffered(record));
            } else {
                found.push(Found::At(seq));
                seq = previous(&self.envelope(seq)?, stream)?;
            }
        }
        Ok(found)
    }

    fn recent(&self, seq: Seq) -> Result<Option<Arc<Record>>, LogError> {
        self.shared().state.lock().recent(seq)
    }

    /// Like `record`, but bypasses the record cache, so that a long read doesn't evict the records in use.
    fn record_uncached(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        self.recent(seq)?.map_or_else(|| self.record_on_disk(seq), Ok)
    }

    fn record_on_disk(&self, seq: Seq) -> Result<Arc<Record>, LogError> {
        let last_redaction = self.last_redaction();
        let record = self.with_stored(seq, |pack, stored| {
            let owner = stored.envelope.owner;
            let event = (!self.is_erased(owner)).then(|| self.shared().disk.event(pack, stored));
            // The body may have been erased and compacted away while it was being read.
            let event = event.filter(|event| event.is_ok() || !self.is_erased(owner));
            Ok(Arc::new(stored.record(event.transpose()?)))
        });
        // It may also have been replaced, and its file removed.
        if record.is_err() && self.last_redaction() != last_redaction {
            self.record_on_disk(seq)
        } else {
            record
        }
    }

    fn with_stored<T>(
        &self,
        seq: Seq,
        read: impl FnOnce(&Pack, &StoredEvent) -> Result<T, LogError>,
    ) -> Result<T, LogError> {
        let pack = Cache::get_or_read(&self.shared().caches.packs, seq, || {
            let pack = self.shared().disk.pack(seq)?;
            Ok::<_, LogError>((pack.header.first, pack.header.last, pack.memory_size(), Arc::new(pack)))
        })?;
        read(&pack, pack.get(seq).ok_or(LogError::NoSuchEvent(seq))?)
    }
}

/// The previous event of a stream. A pointer that leads forwards is an error, since the walk would never end.
fn previous(envelope: &Envelope, stream: Stream) -> Result<Seq, LogError> {
    if envelope.stream != stream || envelope.previous >= envelope.seq {
        return Err(LogError::damaged(envelope.seq, format!("the pointers of {stream} go astray here")));
    }
    Ok(envelope.previous)
}

/// Stops after the first error, so that a reader that skips errors can't get a history with a gap.
fn until_error<T>(
    mut items: impl Iterator<Item = Result<T, LogError>>,
) -> impl Iterator<Item = Result<T, LogError>> {
    let mut failed = false;
    iter::from_fn(move || if failed { None } else { items.next().inspect(|item| failed = item.is_err()) })
}
