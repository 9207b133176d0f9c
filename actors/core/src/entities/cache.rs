//! The cache of entities in memory, their actors, and the eviction of idle ones.

use std::{
    any::Any,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use ractor::{ActorCell, ActorId, ActorRef, ActorRuntime};
use rustc_hash::FxHashMap;
use silica_events::{Log, Stream, Timestamp, log::Health};
use silica_snapshots::Snapshots;

use super::actor::{EntityActor, Message, Scheduler};
use crate::{Result, blocking::blocking, supervisor::Tree};

/// An entity that nobody has used for this long is evicted.
const IDLE: Duration = Duration::from_secs(60);
/// When this many entities are in memory, the idle ones among the less recently used half are evicted.
const CAPACITY: usize = 512;

/// A cheap handle to the entities of one engine that are in memory.
#[derive(Clone)]
pub struct Entities(Arc<Shared>);

type NewScheduler = Box<dyn Fn(Stream) -> Option<Box<dyn Scheduler>> + Send + Sync>;

struct Shared {
    log: Log,
    tree: Tree,
    snapshots: Snapshots,
    supervisor: OnceLock<ActorCell>,
    new_scheduler: OnceLock<NewScheduler>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// The cached entities, each with the time of its last use.
    slots: FxHashMap<Stream, (Arc<Slot>, Timestamp)>,
    /// The count at which to evict next. It rises with the number of entities that are in use.
    evict_at: usize,
    /// Whether the loop that evicts idle entities is running.
    is_evicting: bool,
}

/// An entity's state, whatever its type.
pub(super) trait CachedState: Any + Send + Sync {
    /// Saves a snapshot if that makes the next load faster.
    fn save(&self, log: &Log, snapshots: &Snapshots);
}

/// One entity's state, and its actor once one has been started. Every handle to the entity holds the slot, so
/// a slot that only the cache holds is idle.
pub(super) struct Slot {
    pub stream: Stream,
    pub state: Arc<dyn CachedState>,
    actor: Mutex<Option<ActorRef<Message>>>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(actor) = self.actor.get_mut() {
            actor.stop(None);
        }
    }
}

impl Entities {
    pub(crate) async fn start(tree: &Tree, log: &Log, snapshots: Snapshots) -> Result<Self> {
        let (supervisor, new_scheduler, cache) = Default::default();
        let shared = Arc::new(Shared {
            log: log.clone(),
            tree: tree.clone(),
            snapshots,
            supervisor,
            new_scheduler,
            cache,
        });
        let weak = Arc::downgrade(&shared);
        let restart = move |actor, reason: &str| {
            if let Some(shared) = weak.upgrade() {
                Self(shared).restart(actor, reason);
            }
        };
        let supervisor = tree.branch(restart).await?;
        shared.supervisor.get_or_init(|| supervisor);
        Ok(Self(shared))
    }

    /// Sets the function that gives a new actor its scheduler, if its entity has work to start.
    pub(crate) fn set_schedulers(&self, new: NewScheduler) {
        self.0.new_scheduler.get_or_init(|| new);
    }

    /// The store of the entities' snapshots.
    pub fn snapshots(&self) -> &Snapshots {
        &self.0.snapshots
    }

    pub(super) fn log(&self) -> &Log {
        &self.0.log
    }

    /// The streams of the entities in memory.
    pub fn awake(&self) -> Vec<Stream> {
        self.0.cache.lock().slots.keys().copied().collect()
    }

    /// The streams of the entities that have a live handle.
    pub(crate) fn in_use(&self) -> Vec<Stream> {
        let cache = self.0.cache.lock();
        let in_use = cache.slots.iter().filter(|(_, (slot, _))| Arc::strong_count(slot) > 1);
        in_use.map(|(stream, _)| *stream).collect()
    }

    /// Evicts all entities. It blocks while it writes their snapshots.
    pub(crate) fn close(&self) {
        let slots = std::mem::take(&mut self.0.cache.lock().slots);
        slots.values().for_each(|(slot, _)| slot.state.save(self.log(), self.snapshots()));
    }

    pub(super) fn slot(&self, stream: Stream, state: fn() -> Arc<dyn CachedState>) -> Arc<Slot> {
        let now = self.log().clock().now();
        let mut cache = self.0.cache.lock();
        if let Some((slot, used)) = cache.slots.get_mut(&stream) {
            *used = now;
            return Arc::clone(slot);
        }
        if cache.slots.len() >= cache.evict_at.max(CAPACITY) {
            cache.evict_older_half(now);
        }
        if can_evict(stream) && !std::mem::replace(&mut cache.is_evicting, true) {
            let entities = self.clone();
            self.0.tree.supervise("idle entities", move || entities.clone().evict_idle());
        }
        let slot = Arc::new(Slot { stream, state: state(), actor: Mutex::new(None) });
        cache.slots.insert(stream, (Arc::clone(&slot), now));
        slot
    }

    /// Sends a message to an entity's actor, and starts that actor if need be.
    pub(super) fn post(&self, slot: &Slot, message: Message) {
        let mut actor = slot.actor.lock();
        if actor.is_none() {
            *actor = self.0.supervisor.get().filter(|_| !self.0.tree.is_stopped()).and_then(|supervisor| {
                let _runtime = self.0.tree.runtime().enter();
                let scheduler = self.0.new_scheduler.get().and_then(|new| new(slot.stream));
                Some(
                    ActorRuntime::spawn_linked_instant(None, EntityActor, scheduler, supervisor.clone())
                        .ok()?
                        .0,
                )
            });
        }
        // A message to an actor that has just failed is dropped. A decision's sender then runs it itself,
        // and `restart` wakes the next actor.
        if let Some(actor) = &*actor {
            let _ = actor.cast(message);
        }
    }

    /// Records that an actor has failed, and starts another after the back-off.
    fn restart(self, actor: ActorId, reason: &str) {
        let slots: Vec<_> = self.0.cache.lock().slots.values().map(|(slot, _)| Arc::clone(slot)).collect();
        let failed = |slot: &Arc<Slot>| slot.actor.lock().take_if(|own| own.get_id() == actor).is_some();
        let Some(slot) = slots.into_iter().find(failed) else { return };
        if self.log().progress().borrow().health == Health::Closed {
            return;
        }
        let backoff = self.0.tree.record_crash(&slot.stream.to_string(), reason, None);
        self.0.tree.clone().spawn(async move {
            backoff.ready(self.log().clock()).await;
            self.post(&slot, Message::Wake(Box::new(Arc::clone(&slot))));
        });
    }

    /// Evicts idle entities. It ends when none is left that could be, so an idle engine has no timer running.
    async fn evict_idle(self) {
        let clock = self.log().clock();
        loop {
            let began = clock.now();
            clock.pause_until(began + IDLE, IDLE).await;
            let (evicted, entities) =
                (self.0.cache.lock().evict_unused_since(began, clock.now()), self.clone());
            let save = move || {
                evicted.iter().for_each(|state| state.save(entities.log(), entities.snapshots()));
                Ok(())
            };
            let _ = blocking(save).await;
            let mut cache = self.0.cache.lock();
            if !cache.slots.keys().any(|&stream| can_evict(stream)) {
                cache.is_evicting = false;
                return;
            }
        }
    }
}

impl Cache {
    /// Evicts the idle entities that were last used by `time`, and returns their states. A use that seems to
    /// lie after `now` was made before the clock was set back.
    fn evict_unused_since(&mut self, time: Timestamp, now: Timestamp) -> Vec<Arc<dyn CachedState>> {
        let idle = self.slots.extract_if(|&stream, (slot, used)| {
            can_evict(stream) && Arc::strong_count(slot) == 1 && (*used <= time || now < *used)
        });
        idle.map(|(_, (slot, _))| Arc::clone(&slot.state)).collect()
    }

    fn evict_older_half(&mut self, now: Timestamp) {
        let mut times: Vec<Timestamp> = self.slots.values().map(|(_, used)| *used).collect();
        let middle = times.len() / 2;
        self.evict_unused_since(*times.select_nth_unstable(middle).1, now);
        self.evict_at = self.slots.len() + self.slots.len() / 2;
    }
}

/// The engine-wide entities stay in memory: they are few, and every turn needs them.
fn can_evict(stream: Stream) -> bool {
    use Stream::{Chats, Directory, Inbox, Ledger, Library, Policy, Projects, Scripts, Settings, Timers};
    stream != Stream::Conversations
        && !matches!(
            stream,
            Directory | Policy | Settings | Ledger | Library | Inbox | Projects | Chats | Timers | Scripts
        )
}
