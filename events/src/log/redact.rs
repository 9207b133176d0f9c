//! Replaces the bodies of earlier events, and leaves no byte of the old ones in the log's folder.
//!
//! This is a compaction that edits bodies as it copies them. Envelopes don't change, so the chain still
//! verifies, and `forgotten` events vouch for the new bodies. Those events are durable before the stores are
//! swapped, so every state that a crash can leave verifies too.

use std::{collections::HashSet, sync::Arc};

use super::{
    Log, LogError,
    batch::StagedEvent,
    compact::{self, LAST_EVENTS, MAX_ROUNDS},
    disk::Disk,
    pack::{BodyFile, Pack, StoredEvent},
    rewriter::Rewriter,
};
use crate::{
    Batch, Draft, Event, Forgotten, ForgottenSubject, Hash, HomeCreated, Owner, OwnerErased, Payload, Record,
    Seq, Stream, codec,
};

/// The most bodies that one `forgotten` event lists.
const BODIES_PER_EVENT: usize = 100_000;

/// Gives the new body for an event, or `None` to keep it. It is shown every event in order, with its encoded
/// body. It must not append, or wait for anything that does.
pub type Edit<'a> = &'a mut dyn FnMut(&Record, &[u8]) -> Result<Option<Event>, LogError>;

impl Log {
    /// The last `forgotten` event that is in effect, or [`Seq::START`]. No body is replaced while this stays
    /// the same.
    pub fn last_redaction(&self) -> Seq {
        self.shared().state.lock().last_redaction
    }

    /// Shows `edit` what [`Log::redact`] would, and changes nothing. This blocks.
    pub fn preview_redaction(&self, edit: Edit<'_>) -> Result<(), LogError> {
        let _no_compaction = self.shared().compaction_lock.read();
        let (head, erased, disk) = (self.head(), self.erased(), &self.shared().disk);
        self.sync_blocking()?;
        disk.walk(Seq::START, head, |pack, stored| {
            edited(disk, pack, stored, erased.contains(&stored.envelope.owner), edit).map(drop)
        })
    }

    /// Rewrites the store with the bodies that `edit` gives, and returns the position of the record of that.
    /// This blocks, and needs disk space for both stores. Appends wait only while the last events are copied.
    pub fn redact(&self, subject: ForgottenSubject, channel: &str, edit: Edit<'_>) -> Result<Seq, LogError> {
        let _alone = self.shared().compaction_lock.write();
        let disk = &self.shared().disk;
        disk.abandon_compaction()?;
        self.rewrite(subject, channel, edit).inspect_err(|_| {
            let _ = disk.abandon_compaction();
        })
    }

    fn rewrite(&self, subject: ForgottenSubject, channel: &str, edit: Edit<'_>) -> Result<Seq, LogError> {
        let (disk, erased) = (&self.shared().disk, self.erased());
        let new = Rewriter::create(&disk.compacting())?;
        let mut copy =
            Copy { log: self, erased: &erased, edit, new, bodies: Vec::new(), files: HashSet::new() };
        copy.catch_up()?;
        copy.new.check_file()?;
        for _ in 0..MAX_ROUNDS {
            if self.head().0 - copy.new.head().0.0 > LAST_EVENTS {
                copy.catch_up()?;
            }
        }
        let paused = Paused::begin(self);
        copy.catch_up()?;
        let bodies = std::mem::take(&mut copy.bodies);
        let record = self
            .append_when(false, |batch| Ok::<_, LogError>(batch.add_forgotten(subject, channel, &bodies)))?;
        let files = copy.catch_up().map(|()| std::mem::take(&mut copy.files));
        let swapped = files.and_then(|files| disk.swap(&erased, |_| copy.new.finish()).map(|()| files));
        // Even a swap that failed may have replaced the store.
        self.shared().caches.clear();
        self.shared().state.lock().redacted();
        disk.retain_bodies(&swapped?)?;
        drop(paused);
        Ok(record)
    }
}

impl Batch<'_> {
    /// Adds the events that vouch for replaced bodies, and returns the position of the first.
    pub fn add_forgotten(&mut self, subject: ForgottenSubject, channel: &str, bodies: &[(Seq, Hash)]) -> Seq {
        let first = self.next_seq();
        for bodies in bodies.chunks(BODIES_PER_EVENT).chain(bodies.is_empty().then_some(bodies)) {
            let forgotten = Forgotten { subject, channel: channel.to_owned(), bodies: bodies.to_vec() };
            self.add(Draft::new(Stream::Forgotten, forgotten));
        }
        first
    }
}

/// The new store, as it is written.
struct Copy<'a, 'e> {
    log: &'a Log,
    erased: &'a [Owner],
    edit: Edit<'e>,
    new: Rewriter,
    /// The replaced bodies, with their new hashes.
    bodies: Vec<(Seq, Hash)>,
    /// The large bodies that the new store refers to.
    files: HashSet<(Owner, Hash)>,
}

impl Copy<'_, '_> {
    /// Copies the events that were appended so far.
    fn catch_up(&mut self) -> Result<(), LogError> {
        let (log, after, through) = (self.log, self.new.head().0, self.log.head());
        log.sync_blocking()?;
        log.shared().disk.walk(after, through, |pack, stored| {
            let event = self.stage(pack, stored)?;
            self.files.extend(event.file.map(|file| (stored.envelope.owner, file.name)));
            self.new.add(event)
        })?;
        self.new.read_back(after, &mut |_| {})
    }

    fn stage(&mut self, pack: &Pack, stored: &StoredEvent) -> Result<StagedEvent, LogError> {
        let (disk, is_erased) = (&self.log.shared().disk, self.erased.contains(&stored.envelope.owner));
        let mut staged = compact::stage(disk, pack, stored, is_erased)?;
        let Some(event) = edited(disk, pack, stored, is_erased, self.edit)? else { return Ok(staged) };
        let mut body = event.encode().map_err(|error| LogError::Unstorable(error.to_string()))?;
        codec::add_salt(&mut body);
        self.bodies.push((stored.envelope.seq, Hash::of(&body)));
        Arc::make_mut(&mut staged.record).is_redacted = true;
        (staged.file, staged.body) = (BodyFile::of(&body, true), Some(body));
        if let Some((file, content)) = staged.large_body() {
            disk.write_body(&stored.envelope, file, content)?;
            staged.body = None;
        }
        Ok(staged)
    }
}

/// The body that `edit` gives an event. It must do to the log what the old one did.
fn edited(
    disk: &Disk,
    pack: &Pack,
    stored: &StoredEvent,
    is_erased: bool,
    edit: Edit<'_>,
) -> Result<Option<Event>, LogError> {
    if is_erased {
        return edit(&stored.record(None), &[]).map(|_| None);
    }
    if is_fixed(stored) {
        return Ok(None);
    }
    let (body, cause) = (disk.body(pack, stored)?, stored.envelope.cause);
    let record = stored.record(Some(stored.decode(&body)?));
    match (edit(&record, &body)?, &record.event) {
        (Some(new), Some(old)) if (new.kind(), new.work(cause)) != (old.kind(), old.work(cause)) => {
            Err(LogError::Unstorable(format!("it would change what event {} did", record.seq())))
        }
        (new, old) => Ok(new.filter(|new| Some(new) != old.as_ref())),
    }
}

/// Whether the log itself relies on an event's body, which is therefore never replaced.
pub(super) fn is_fixed(stored: &StoredEvent) -> bool {
    [HomeCreated::KIND, OwnerErased::KIND, Forgotten::KIND].contains(&stored.envelope.kind)
}

/// Makes appends wait until it is dropped.
struct Paused<'a>(&'a Log);

impl<'a> Paused<'a> {
    fn begin(log: &'a Log) -> Self {
        log.shared().state.lock().is_paused = true;
        Self(log)
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.shared().state.lock().is_paused = false;
        self.0.shared().writer_changed.notify_all();
    }
}
