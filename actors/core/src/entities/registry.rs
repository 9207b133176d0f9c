//! Which entities are in memory, and when they go back to sleep.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use ractor::{ActorId, ActorRef, ActorRuntime};
use silica_events::{Stream, Timestamp};
use silica_snapshots::Snapshots;

use super::{AnyLoaded, Mail, actor::EntityActor};
use crate::Core;

/// An entity that nobody has used for this long goes to sleep.
const IDLE: Duration = Duration::from_secs(60);
/// Past this many in memory, the less recently used half of the idle ones go to sleep at once.
const CROWDED: usize = 512;

/// The entities of one engine that are in memory.
pub struct Entities {
    snapshots: Snapshots,
    awake: Mutex<Awake>,
}

#[derive(Default)]
struct Awake {
    slots: HashMap<Stream, (Arc<Slot>, Timestamp)>,
    /// The count at which to thin out next. It rises with the number that can't sleep.
    thin_at: usize,
    sweeping: bool,
}

/// One entity's state, and its actor once it has needed one. Whoever has work for the entity holds
/// the slot, so one that only the registry holds is idle.
pub(super) struct Slot {
    pub stream: Stream,
    pub state: AnyLoaded,
    actor: Mutex<Option<ActorRef<Mail>>>,
}

impl Slot {
    pub fn post(&self, core: &Core, mail: Mail) {
        let mut actor = self.actor.lock();
        if actor.is_none() {
            *actor = core.tree.entities().and_then(|supervisor| {
                let _runtime = core.tree.runtime().enter();
                let arguments = (core.clone(), self.stream);
                Some(ActorRuntime::spawn_linked_instant(None, EntityActor, arguments, supervisor).ok()?.0)
            });
        }
        // Mail to an actor that has just failed is dropped: a decision's sender runs it itself, and the
        // supervisor rings again.
        if let Some(actor) = &*actor {
            let _ = actor.cast(mail);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(actor) = self.actor.get_mut() {
            actor.stop(None);
        }
    }
}

impl Entities {
    pub(crate) fn new(snapshots: Snapshots) -> Self {
        Self { snapshots, awake: Mutex::default() }
    }

    /// Where their snapshots are kept.
    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    /// The streams of those in memory.
    pub fn awake(&self) -> Vec<Stream> {
        self.awake.lock().slots.keys().copied().collect()
    }

    pub(super) fn slot(&self, core: &Core, stream: Stream, state: impl FnOnce() -> AnyLoaded) -> Arc<Slot> {
        let now = core.clock().now();
        let mut awake = self.awake.lock();
        if let Some((slot, used)) = awake.slots.get_mut(&stream) {
            *used = now;
            return Arc::clone(slot);
        }
        if awake.slots.len() >= awake.thin_at.max(CROWDED) {
            awake.thin_out(now);
        }
        if can_sleep(stream) && !std::mem::replace(&mut awake.sweeping, true) {
            core.tree.spawn(sweep(core.clone()));
        }
        let slot = Arc::new(Slot { stream, state: state(), actor: Mutex::new(None) });
        awake.slots.insert(stream, (Arc::clone(&slot), now));
        slot
    }

    /// Notes that an actor has failed, so that the next mail starts another. Returns whose it was.
    pub(crate) fn actor_failed(&self, id: ActorId) -> Option<Stream> {
        let slots: Vec<_> = self.awake.lock().slots.values().map(|(slot, _)| Arc::clone(slot)).collect();
        slots
            .iter()
            .find(|slot| slot.actor.lock().take_if(|actor| actor.get_id() == id).is_some())
            .map(|slot| slot.stream)
    }

    /// The streams of those that someone has work for.
    pub(crate) fn in_use(&self) -> Vec<Stream> {
        let awake = self.awake.lock();
        awake
            .slots
            .iter()
            .filter(|(_, (slot, _))| Arc::strong_count(slot) > 1)
            .map(|(stream, _)| *stream)
            .collect()
    }

    /// Lets go of them all.
    pub(crate) fn close(&self, core: &Core) {
        let slots = std::mem::take(&mut self.awake.lock().slots);
        slots.values().for_each(|(slot, _)| slot.state.leave(core));
    }
}

impl Awake {
    /// Returns the states of those that did. A use that seems to lie after `now` was before the clock was set back.
    fn sleep_if_unused_between(&mut self, time: Timestamp, now: Timestamp) -> Vec<AnyLoaded> {
        let idle = self.slots.extract_if(|&stream, (slot, used)| {
            can_sleep(stream) && Arc::strong_count(slot) == 1 && (*used <= time || now < *used)
        });
        idle.map(|(_, (slot, _))| Arc::clone(&slot.state)).collect()
    }

    fn thin_out(&mut self, now: Timestamp) {
        let mut times: Vec<Timestamp> = self.slots.values().map(|(_, used)| *used).collect();
        let middle = times.len() / 2;
        self.sleep_if_unused_between(*times.select_nth_unstable(middle).1, now);
        self.thin_at = self.slots.len() + self.slots.len() / 2;
    }
}

/// The engine-wide entities are few, and needed by every turn.
fn can_sleep(stream: Stream) -> bool {
    use Stream::{Chats, Directory, Inbox, Ledger, Library, Policy, Projects, Scripts, Settings, Timers};
    !matches!(
        stream,
        Directory | Policy | Settings | Ledger | Library | Inbox | Projects | Chats | Timers | Scripts
    )
}

/// Runs only while something could go to sleep, so an idle engine has no timer ticking.
async fn sweep(core: Core) {
    loop {
        let began = core.clock().now();
        core.clock().pause_until(began + IDLE, IDLE).await;
        let asleep = core.entities.awake.lock().sleep_if_unused_between(began, core.clock().now());
        let leaving = core.clone();
        let _ =
            tokio::task::spawn_blocking(move || asleep.iter().for_each(|state| state.leave(&leaving))).await;
        let mut awake = core.entities.awake.lock();
        if !awake.slots.keys().any(|&stream| can_sleep(stream)) {
            awake.sweeping = false;
            return;
        }
    }
}
