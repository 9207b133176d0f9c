//! Checks the whole log against the disk.

use std::{collections::BTreeSet, ops::ControlFlow};

use super::{
    Log, LogError,
    pack::StoredEvent,
    redact,
    tables::{Change, Tables, WorkDelta},
};
use crate::{Event, Forgotten, Hash, Payload, Record, Seq};

/// The result of verifying the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    /// The number of events checked.
    pub checked: u64,
    /// The number of those events whose body is erased.
    pub erased: u64,
    /// The number of those events whose body a forgetting has replaced.
    pub redacted: u64,
    /// The last event checked.
    pub head: Seq,
    /// The hash of that event's envelope, which covers all earlier events.
    pub head_hash: Hash,
}

impl Log {
    /// Checks the chain, the bodies, the stream pointers and the table of open work against the disk.
    ///
    /// This covers every event appended before the call. It blocks; appends continue. `visit` is called with
    /// each valid event and its envelope's hash.
    pub fn verify(&self, visit: &mut dyn FnMut(&Record, Hash)) -> Result<Verified, LogError> {
        let _no_compaction = self.shared().compaction_lock.read();
        let live = self.shared().state.lock().tables.clone();
        self.sync_blocking()?;
        let disk = &self.shared().disk;
        let (mut rebuilt, mut erased, mut redacted) = (Tables::default(), 0, 0);
        // The replaced bodies that no `forgotten` event has listed yet.
        let mut unlisted = BTreeSet::new();
        let _ = disk.walk_ahead(Seq::START, live.head, |pack, stored| {
            rebuilt.check_next(&stored.envelope)?;
            let event = if live.erased.contains(&stored.envelope.owner) {
                erased += 1;
                verify_erased(stored).map(|()| None)?
            } else {
                let body = disk.body(pack, stored)?;
                let event = verify_body(&body, stored, &rebuilt)?;
                if stored.is_redacted {
                    redacted += 1;
                    unlisted.insert((stored.envelope.seq, Hash::of(&body)));
                }
                for listed in Forgotten::of(&event).into_iter().flat_map(|forgotten| &forgotten.bodies) {
                    unlisted.remove(listed);
                }
                Some(event)
            };
            rebuilt.apply(&stored.envelope, stored.hash, &stored.changes, &mut WorkDelta::default());
            visit(&stored.record(event), stored.hash);
            Ok::<_, LogError>(ControlFlow::Continue(()))
        })?;
        if let Some(&(seq, _)) = unlisted.first() {
            return Err(LogError::damaged(
                seq,
                "its body doesn't match its hash, or one that a `forgotten` lists",
            ));
        }
        compare(&rebuilt, &live)?;
        disk.check_file()?;
        Ok(Verified { checked: live.head.0, erased, redacted, head: live.head, head_hash: live.head_hash })
    }
}

/// Checks that a body can be decoded, and that it implies exactly the changes stored with it.
fn verify_body(body: &[u8], stored: &StoredEvent, before: &Tables) -> Result<Event, LogError> {
    let (seq, cause, event) = (stored.envelope.seq, stored.envelope.cause, stored.decode(body)?);
    if stored.is_redacted && redact::is_fixed(stored) {
        return Err(LogError::damaged(seq, "its body doesn't match its hash"));
    }
    let changes = Change::of(&event, seq, cause, |work| before.is_open(work));
    if changes.map_err(|error| LogError::damaged(seq, error))? != stored.changes {
        return Err(LogError::damaged(seq, "what it did to open work is not what its body says"));
    }
    Ok(event)
}

/// An erased event must not erase an owner, or a forger could make any body count as erased.
fn verify_erased(stored: &StoredEvent) -> Result<(), LogError> {
    if stored.changes.iter().any(|change| matches!(change, Change::Erase(_))) {
        return Err(LogError::damaged(stored.envelope.seq, "it erases an owner, but is no `owner_erased`"));
    }
    Ok(())
}

/// Checks that the live tables equal those rebuilt from the events.
fn compare(rebuilt: &Tables, live: &Tables) -> Result<(), LogError> {
    let ids = rebuilt.work.keys().chain(live.work.keys());
    if let Some(id) = ids.filter(|id| rebuilt.work.get(id) != live.work.get(id)).min() {
        return Err(LogError::damaged(*id, "the table of open work disagrees with the events about it"));
    }
    if rebuilt != live {
        return Err(LogError::damaged(live.head, "the events on disk don't lead to the log's present state"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        Draft, SoulWritten, Stream, WorkKind,
        log::{Batch, Options, batch::StagedEvent},
    };

    /// Stores events 2 to 4 and verifies them. Event 3 is forged so that its pack's own hashes still match.
    fn verify_forged(forge: fn(&mut StagedEvent)) -> Result<Verified, LogError> {
        let dir = tempfile::tempdir().unwrap();
        let log = Log::open(dir.path(), Options::default()).unwrap();
        for seq in 2..=4 {
            let mut state = log.shared().state.lock();
            let mut batch = Batch::new(&state.tables, log.clock().now(), log.masker().clone());
            batch.add(Draft::new(Stream::Library, SoulWritten { text: "true".into() }));
            let mut events = batch.finish().unwrap();
            if seq == 3 {
                forge(&mut events[0]);
                events[0].hash = events[0].record.envelope.hash();
            }
            state.append(events);
            drop(state);
            log.sync_blocking().unwrap();
        }
        log.verify(&mut |_, _| {})
    }

    #[test]
    fn it_names_the_first_event_that_does_not_fit() {
        assert_eq!(verify_forged(|_| {}).unwrap().checked, 4);
        let forgeries: [fn(&mut StagedEvent); 5] = [
            |event| {
                let owner = crate::Owner::Project(crate::ProjectId(Seq(9)));
                Arc::make_mut(&mut event.record).envelope.owner = owner;
                event.changes.push(Change::Erase(owner));
            },
            |event| Arc::make_mut(&mut event.record).envelope.chain = Hash([1; 32]),
            |event| Arc::make_mut(&mut event.record).envelope.previous = Seq::START,
            |event| event.changes.push(Change::Open(WorkKind::Call)),
            |event| event.body.as_mut().unwrap()[1] ^= 1,
        ];
        for forge in forgeries {
            assert!(matches!(verify_forged(forge), Err(LogError::Damaged { at: Seq(3), .. })));
        }
    }

    #[test]
    fn it_finds_a_row_of_open_work_that_no_event_explains() {
        let dir = tempfile::tempdir().unwrap();
        let log = Log::open(dir.path(), Options::default()).unwrap();
        let row = crate::Work { id: Seq(1), stream: Stream::Engine, kind: WorkKind::Turn };
        log.shared().state.lock().tables.work.insert(row.id, row);
        let error = log.verify(&mut |_, _| {}).unwrap_err().to_string();
        assert!(error.contains("at event 1: the table of open work"), "{error}");
    }
}
