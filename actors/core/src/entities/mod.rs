//! Loading, changing and snapshotting entities of every kind.
//!
//! An entity's state is a fold over its stream. Its actor decides the changes that depend on that state, one
//! at a time. Any code may append an event that needs no decision to any stream, in the same batch as its own
//! events. Messages are delivered in this way, so each is delivered exactly once.

mod actor;
mod cache;

use std::{any::Any, marker::PhantomData, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use silica_events::{Batch, Log, LogError, Stream, log::Health};
use silica_snapshots::{Entity, Rebuild, Replica, Snapshots};
use tokio::sync::oneshot;

use self::cache::{CachedState, Slot};
use crate::{Error, Registry, Result};

pub(crate) use actor::{Message, Scheduler};
pub use cache::Entities;

/// An entity that can be found by an id. Each stream belongs to exactly one such type.
pub trait Addressed: Entity {
    /// The type of the id. It is `()` for a singleton.
    type Id: Copy;

    /// The stream of the entity with this id.
    fn stream(id: Self::Id) -> Stream;
}

/// A handle to one entity. The entity stays in memory while the handle exists.
pub struct Handle<E> {
    entities: Entities,
    slot: Arc<Slot>,
    entity: PhantomData<fn() -> E>,
}

impl<E> Clone for Handle<E> {
    fn clone(&self) -> Self {
        Self { entities: self.entities.clone(), slot: Arc::clone(&self.slot), entity: PhantomData }
    }
}

impl Entities {
    #[inline(never)]
    pub(crate) fn get<E: Addressed>(&self, id: E::Id) -> Handle<E> {
        let slot = self.slot(E::stream(id), || Arc::new(CachedReplica::<E>(Mutex::new(None))));
        Handle { entities: self.clone(), slot, entity: PhantomData }
    }
}

/// A type of entity, and the streams that belong to it.
struct EntityType {
    owns: fn(Stream) -> bool,
    rebuild: fn() -> Rebuild,
}

impl Registry {
    /// Declares the streams whose state is an `E`, so that audits can rebuild it.
    pub fn entity<E: Addressed>(&mut self, owns: fn(Stream) -> bool) {
        self.add(Arc::new(EntityType { owns, rebuild: Rebuild::of::<E> }));
    }

    /// Returns the empty state of a stream's entity, for an audit to rebuild.
    pub fn rebuild(&self, stream: Stream) -> Result<Rebuild> {
        let found = self.all::<EntityType>().iter().find(|entity| (entity.owns)(stream));
        let unknown = || Error::failed(format!("no entity is known for the stream {stream}"));
        found.map(|entity| (entity.rebuild)()).ok_or_else(unknown)
    }
}

/// Waits while the disk refuses writes.
pub(crate) async fn writable(log: &Log) -> Result<()> {
    let mut progress = log.progress();
    let health = progress.wait_for(|now| !matches!(now.health, Health::Stalled(_))).await;
    match health.map(|now| now.health == Health::Writing) {
        Ok(true) => Ok(()),
        _ => Err(LogError::Closed.into()),
    }
}

impl<E: Addressed> Handle<E> {
    /// Reads the state, including every event appended so far. `read` runs under the entity's lock, so it
    /// must not read another entity.
    pub fn read<T>(&self, read: impl FnOnce(&E) -> T) -> Result<T> {
        self.with_replica(|replica| Ok(read(replica.state())))
    }

    /// Runs `decide` in the entity's actor and appends the batch that it fills, which may write to any
    /// stream. If `decide` fails, nothing is appended. No event can come between the state that it reads and
    /// its batch.
    ///
    /// `decide` holds the log's lock and must be pure: its time and ids come from the batch. Once this
    /// future is dropped, the decision has been made or never will be.
    pub async fn decide<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&E, &mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(&PendingDecision::new(decide)).await
    }

    /// Like [`Self::decide`], but waits while the disk is full.
    pub async fn decide_patiently<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&E, &mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pending = PendingDecision::new(decide);
        loop {
            let stall = self.entities.log().watch_for_stall();
            match self.submit(&pending).await {
                Err(_) if stall.has_stalled() && pending.0.lock().is_some() => {
                    writable(self.entities.log()).await?
                }
                decided => return decided,
            }
        }
    }

    async fn submit<T: Send + 'static>(
        &self,
        pending: &PendingDecision<impl FnOnce(&E, &mut Batch<'_>) -> Result<T> + Send + 'static>,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let (handle, posted) = (self.clone(), Arc::clone(&pending.0));
        self.post(Message::Decide(Box::new(move || {
            let decided = handle.decide_once(&mut posted.lock());
            drop(reply.send(decided));
        })));
        // An actor that fails or is stopped drops its messages. A decision that it never began then runs
        // here, where the entity's lock still serialises it.
        answer.await.unwrap_or_else(|_| self.decide_once(&mut pending.0.lock()))
    }

    pub(crate) fn post(&self, message: Message) {
        self.entities.post(&self.slot, message);
    }

    /// Like [`Self::decide`], but in the calling task, so that decisions are made in the order of the calls.
    pub fn decide_now<T>(&self, decide: impl FnOnce(&E, &mut Batch<'_>) -> Result<T>) -> Result<T> {
        self.decide_once(&mut Some(decide))
    }

    /// Takes `decide` out of its `Option` only to run it, so that the caller can retry if the log accepted no
    /// batch.
    fn decide_once<T>(&self, decide: &mut Option<impl FnOnce(&E, &mut Batch<'_>) -> Result<T>>) -> Result<T> {
        if decide.is_none() {
            return Err(Error::failed(format!("the actor of {} failed to decide", self.slot.stream)));
        }
        let log = self.entities.log();
        self.with_replica(|replica| {
            loop {
                let decided = log.append(|batch| {
                    let current = batch.stream_head(self.slot.stream)? == replica.position();
                    decide.take_if(|_| current).map(|decide| decide(replica.state(), batch)).transpose()
                })?;
                match decided {
                    Some(value) => return Ok(value),
                    None => replica.catch_up(log)?,
                }
            }
        })
    }

    fn with_replica<T>(&self, act: impl FnOnce(&mut Replica<E>) -> Result<T>) -> Result<T> {
        let (mut cached, mut replica) = self.take_replica()?;
        let result = act(&mut replica);
        *cached = Some(replica);
        result
    }

    /// Takes the replica out of the cache while it is in use, so that a panic leaves no half-applied state.
    // Here and on `Entities::get`, the attribute keeps each crate from compiling loading and saving again.
    #[inline(never)]
    fn take_replica(&self) -> Result<Taken<'_, E>> {
        let (log, snapshots, stream) = (self.entities.log(), self.entities.snapshots(), self.slot.stream);
        let loaded = (&*self.slot.state as &dyn Any).downcast_ref::<CachedReplica<E>>();
        let loaded = loaded.ok_or_else(|| Error::failed(format!("two kinds of entity claim {stream}")))?;
        let mut cached = loaded.0.lock();
        let mut replica = match cached.take() {
            Some(replica) => replica,
            None => Box::new(Replica::load(log, snapshots, stream)?),
        };
        replica.catch_up(log)?;
        replica.snapshot_if_due(snapshots);
        Ok((cached, replica))
    }
}

/// A decision that is queued for an actor. The actor holds the lock while it runs the decision. Dropping this
/// cancels a decision that has not begun.
struct PendingDecision<F>(Arc<Mutex<Option<F>>>);

impl<F> PendingDecision<F> {
    fn new(decide: F) -> Self {
        Self(Arc::new(Mutex::new(Some(decide))))
    }
}

impl<F> Drop for PendingDecision<F> {
    fn drop(&mut self) {
        let _cancelled = self.0.lock().take();
    }
}

struct CachedReplica<E>(Mutex<Option<Box<Replica<E>>>>);

/// A replica, and its empty place in the cache, which stays locked.
type Taken<'a, E> = (MutexGuard<'a, Option<Box<Replica<E>>>>, Box<Replica<E>>);

impl<E: Entity> CachedState for CachedReplica<E> {
    fn save(&self, log: &Log, snapshots: &Snapshots) {
        if let Some(replica) = self.0.try_lock().as_deref_mut().and_then(Option::as_mut) {
            replica.snapshot_before_unload(log, snapshots);
        }
    }
}
