//! Reads long stretches of the log on two threads: one unpacks, while the other visits.

use std::{ops::ControlFlow, sync::mpsc, thread};

use super::{
    Log, LogError,
    disk::Disk,
    pack::{Pack, StoredEvent},
};
use crate::{Kind, Record, Seq};

/// How many packs may wait for the visitor. They are handed over in groups, since most are small.
const PACKS_IN_A_GROUP: usize = 32;
const GROUPS_AHEAD: usize = 4;

impl Log {
    /// Visits the events after `after`, up to the head at the time of the call, until `visit` breaks off. It blocks.
    /// The bodies of kinds that are not in `decoded` may be left out.
    pub fn select<E: From<LogError>>(
        &self,
        after: Seq,
        decoded: &[Kind],
        mut visit: impl FnMut(&Record) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let _no_compaction = self.shared().compaction_lock.read();
        let (disk, erased) = (&self.shared().disk, self.erased());
        let durable = self.shared().state.lock().durable;
        let latest = self.scan(after.max(durable));
        let flow = disk.walk_ahead(after, durable, |pack, stored| {
            let is_wanted =
                decoded.contains(&stored.envelope.kind) && !erased.contains(&stored.envelope.owner);
            visit(&stored.record(is_wanted.then(|| disk.event(pack, stored)).transpose()?))
        })?;
        if flow.is_continue() {
            for record in latest {
                if visit(&*record?)?.is_break() {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Disk {
    /// Like [`Disk::walk`], but another thread reads and checks the packs.
    pub(super) fn walk_ahead<E: From<LogError>>(
        &self,
        after: Seq,
        through: Seq,
        mut visit: impl FnMut(&Pack, &StoredEvent) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        thread::scope(|scope| {
            let (sender, groups) = mpsc::sync_channel::<Vec<Result<Pack, LogError>>>(GROUPS_AHEAD);
            let read = move || {
                let mut last = after;
                while last < through {
                    let mut group = Vec::with_capacity(PACKS_IN_A_GROUP);
                    while last < through && group.len() < PACKS_IN_A_GROUP {
                        let pack = self.pack(last.next());
                        last = pack.as_ref().map_or(through, |pack| pack.header.last);
                        group.push(pack);
                    }
                    if sender.send(group).is_err() {
                        return;
                    }
                }
            };
            let reader = thread::Builder::new().name("silica-read".into()).spawn_scoped(scope, read);
            reader.map_err(|error| LogError::Stalled(format!("no thread can be started: {error}")))?;
            for pack in groups.into_iter().flatten() {
                let pack = pack?;
                for stored in
                    pack.events.iter().filter(|it| after < it.envelope.seq && it.envelope.seq <= through)
                {
                    if visit(&pack, stored)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}
