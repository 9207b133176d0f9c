//! The handle to a running engine, and which of the open work that engine runs.

use std::{
    collections::BTreeSet,
    ops::Deref,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use silica_events::{Batch, Clock, Event, Log, LogError, Scenario, Seq, Stream, TurnContext};
use silica_snapshots::Replica;

use crate::{
    Home, Registry, Result,
    entities::{self, Addressed, Entities, Handle},
    lineage::Lineage,
    live::Live,
    secrets::Secrets,
    supervisor::Tree,
};

/// A cheap handle to a running engine.
#[derive(Clone)]
pub struct Core(Arc<Shared>);

/// What the clones of a [`Core`] share.
pub struct Shared {
    /// The data folder.
    pub home: Home,
    /// The event log.
    pub log: Log,
    /// The secrets that the engine knows.
    pub secrets: Arc<Secrets>,
    /// What running turns show before it is on disk.
    pub live: Live,
    entities: Entities,
    tree: Tree,
    registry: Registry,
    /// The last event from before this start.
    inherited: Seq,
    resuming: AtomicBool,
    /// The turns of earlier runs that the user has asked for again.
    asked_again: Mutex<BTreeSet<Seq>>,
    defers_tasks: bool,
    /// The lineage is read once, because a home is only marked as copied or moved before an engine starts on it.
    lineage: Lineage,
    /// Work up to this position was copied from another home, and waits for the user.
    held_through: AtomicU64,
}

impl Deref for Core {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Core {
    pub(crate) fn new(
        (home, log, secrets): (Home, Log, Arc<Secrets>),
        (tree, entities): (Tree, Entities),
        registry: Registry,
        defers_tasks: bool,
    ) -> Result<Self> {
        let (inherited, resuming) = (log.head(), AtomicBool::new(false));
        let lineage = Replica::<Lineage>::rebuild(&log, Stream::Lineage, inherited)?.state().clone();
        let held_through = AtomicU64::new(lineage.held_through().0);
        Ok(Self(Arc::new(Shared {
            home,
            log,
            secrets,
            live: Live::default(),
            entities,
            tree,
            registry,
            inherited,
            resuming,
            asked_again: Mutex::default(),
            defers_tasks,
            lineage,
            held_through,
        })))
    }

    /// Returns a weak reference: a function that gives this handle while the engine exists.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + use<> {
        let weak = Arc::downgrade(&self.0);
        move || weak.upgrade().map(Self)
    }

    /// The engine's clock.
    pub fn clock(&self) -> &Clock {
        self.log.clock()
    }

    /// The supervisor tree, which runs background tasks.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The tools, hooks and state that features registered.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The entities that are in memory.
    pub fn entities(&self) -> &Entities {
        &self.entities
    }

    /// The entity with this id.
    pub fn entity<E: Addressed>(&self, id: E::Id) -> Handle<E> {
        self.entities.get(id)
    }

    /// A part of the core itself, which every start registers.
    pub(crate) fn part<T: 'static>(&self) -> &T {
        self.registry.get().expect("`Core::start` registers the core's own parts")
    }

    /// The text of an event. It is empty if the event has none, or was erased.
    pub fn text_at(&self, event: Seq) -> Result<String> {
        Ok(self.log.record(event)?.event.as_ref().and_then(Event::text).unwrap_or_default().to_owned())
    }

    /// Waits while the disk refuses writes.
    pub async fn writable(&self) -> Result<()> {
        entities::writable(&self.log).await
    }

    /// Appends events that must not be dropped. If the disk is full, it waits for free space.
    pub async fn append_patiently<T>(&self, mut build: impl FnMut(&mut Batch<'_>) -> T + Send) -> Result<T> {
        loop {
            match self.log.append(|batch| Ok(build(batch))) {
                Err(LogError::Stalled(_)) => {}
                appended => return Ok(appended?),
            }
            self.writable().await?;
        }
    }

    /// An idempotency key for the effect of an event. No other event in any home has the same key.
    pub fn idempotency_key(&self, event: Seq) -> String {
        format!("{}-{event}", self.lineage.home_of(event).unwrap_or_else(|| self.log.home()))
    }

    /// The copies and moves that led to this home.
    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// The surroundings that an event names, with a folder in the home at the home's present path.
    pub fn relocated(&self, event: Seq, surroundings: &TurnContext) -> TurnContext {
        let relocate = |dir: &String| self.lineage.relocate(event, Path::new(dir), self.home.root());
        let dir = surroundings.dir.as_ref().map(|dir| relocate(dir).to_string_lossy().into_owned());
        TurnContext { dir, ..surroundings.clone() }
    }

    /// Whether an event is from before this start.
    pub fn is_inherited(&self, event: Seq) -> bool {
        event <= self.inherited
    }

    pub(crate) fn last_inherited(&self) -> Seq {
        self.inherited
    }

    /// Whether an event is from before a fork or a restore that the user has not resumed.
    pub fn is_held(&self, event: Seq) -> bool {
        event.0 <= self.held_through.load(Ordering::SeqCst)
    }

    pub(crate) fn release_held(&self) {
        self.held_through.store(0, Ordering::SeqCst);
    }

    /// Whether an event happened in a home that this one was forked from, and which may still be running.
    pub fn is_before_fork(&self, event: Seq) -> bool {
        self.lineage.is_before_fork(event)
    }

    /// Whether the engine resumes open work and fires timers.
    pub fn is_resuming(&self) -> bool {
        self.resuming.load(Ordering::SeqCst)
    }

    /// Marks the engine as resuming. Returns false if it already was.
    pub(crate) fn begin_resuming(&self) -> bool {
        !self.resuming.swap(true, Ordering::SeqCst)
    }

    /// Whether this engine runs the work that an event opened. For a turn, see [`Core::takes`].
    pub fn takes_up(&self, work: Seq) -> bool {
        !self.is_held(work) && (self.is_resuming() || !self.is_inherited(work))
    }

    /// Whether this engine runs a turn. Otherwise the turn waits for an engine that resumes.
    pub fn takes(&self, turn: Seq, scenario: Scenario) -> bool {
        let deferred = self.defers_tasks && matches!(scenario, Scenario::Task | Scenario::Project);
        (self.takes_up(turn) && (self.is_resuming() || !deferred)) || self.asked_again.lock().contains(&turn)
    }

    pub(crate) fn ask_again(&self, turn: Seq) {
        if !self.takes_up(turn) && !self.is_held(turn) {
            self.asked_again.lock().insert(turn);
        }
    }
}
