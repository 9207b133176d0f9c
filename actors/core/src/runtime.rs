//! The running core: what it is made of, how it starts, and how it stops.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use serde_json::Value;
use silica_events::{
    Batch, Clock, Log, LogError, ProjectId, Scenario, Seq, Stream, WorkKind,
    log::{self, Appended, Health},
};
use silica_models::Model;
use silica_snapshots::{Replica, Snapshots};
use tokio::sync::RwLock;

use crate::{
    Error, Extension, Home, Result, being, directory,
    entities::{Addressed, Entities, Handle},
    lineage::Lineage,
    model::{self, BuiltIn, Models},
    secrets::Secrets,
    settings::{Settings, Sources},
    supervisor::{Tree, Workers},
    tool::Toolbox,
};

/// How long a shutdown waits for calls that have begun to change the world.
const EFFECT_GRACE: Duration = Duration::from_secs(5);

/// What a core is opened with.
#[derive(Default)]
pub struct Options {
    /// The clock, and a test's crash point.
    pub log: log::Options,
    /// The environment variables that settings and secrets are read from.
    pub environment: BTreeMap<String, String>,
    /// Settings that outrank all others, by dotted key.
    pub flags: Vec<(String, Value)>,
    /// Every tool.
    pub tools: Toolbox,
    /// Models that are not behind HTTP, by profile name.
    pub models: Vec<(String, Arc<dyn Model>)>,
    /// The `local` provider, if this build has it.
    pub built_in: Option<BuiltIn>,
    /// In the order that they are asked.
    pub extensions: Vec<Arc<dyn Extension>>,
    /// Whether new turns on tasks and projects wait for [`Core::resume`] too.
    pub defers_tasks: bool,
}

/// A cheap handle to a running core.
#[derive(Clone)]
pub struct Core(Arc<Parts>);

/// What a [`Core`] is made of.
pub struct Parts {
    /// The data folder.
    pub home: Home,
    /// The truth.
    pub log: Log,
    /// Known secrets.
    pub secrets: Secrets,
    /// Every tool.
    pub tools: Toolbox,
    /// The profiles, and the calls under way.
    pub models: Models,
    /// The entities that are awake.
    pub entities: Entities,
    /// The workers that tool calls run in.
    pub workers: Workers,
    /// Where settings come from.
    pub sources: Sources,
    /// The supervisors, to which an extension links its own actors.
    pub tree: Tree,
    /// In the order that they are asked.
    pub extensions: Vec<Arc<dyn Extension>>,
    /// Held shared by each call from its `effect_started` to its result.
    pub(crate) effects: Arc<RwLock<()>>,
    /// The last event from before this core was opened.
    inherited: Seq,
    resuming: AtomicBool,
    defers_tasks: bool,
    /// As it was when the core was opened; a home is copied only before that.
    lineage: Lineage,
    /// Work up to this position was copied from another home, and waits for the user.
    held_through: AtomicU64,
}

impl Deref for Core {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Core {
    /// Starts the supervisors over an open log, and creates the curator if there is none. It runs
    /// what is started from now on; earlier work waits for [`Core::resume`].
    pub async fn start(home: Home, log: Log, options: Options) -> Result<Self> {
        let lineage = Replica::<Lineage>::rebuild(&log, Stream::Lineage, log.head())?.state().clone();
        let core = Self(Arc::new(Parts {
            held_through: AtomicU64::new(lineage.held_through().0),
            lineage,
            secrets: Secrets::load(home.secrets(), options.environment.clone())?,
            sources: Sources::load(&home.config(), &options.environment, options.flags)?,
            entities: Entities::new(Snapshots::new(home.cache().join("snapshots"))),
            tree: Tree::start().await?,
            tools: options.tools,
            models: Models::new(options.models, options.built_in),
            workers: Workers::default(),
            extensions: options.extensions,
            effects: Arc::default(),
            inherited: log.head(),
            resuming: AtomicBool::new(false),
            defers_tasks: options.defers_tasks,
            home,
            log,
        }));
        core.tree.attach(&core);
        // The log drops its observer when it closes, which ends this cycle of references.
        let observer = core.clone();
        core.log.observe(move |appended| observer.appended(appended));
        core.settings()?;
        directory::ensure_curator(&core).await?;
        Ok(core)
    }

    /// Takes up the work that earlier runs left open, and lets timers fire.
    pub fn resume(&self) {
        if self.resuming.swap(true, Ordering::SeqCst) {
            return;
        }
        self.wake_for_open_work();
        self.extensions.iter().for_each(|extension| extension.resume(self));
    }

    fn wake_for_open_work(&self) {
        let open = self.log.open_work();
        let plain =
            open.iter().filter(|work| (work.kind, work.stream) == (WorkKind::Request, Stream::Engine));
        plain.filter(|work| self.is_inherited(work.id)).for_each(|work| model::give_up(self, work.id));
        let streams: BTreeSet<Stream> = open.iter().map(|work| work.stream).collect();
        for stream in streams {
            if let Stream::Being(being) = stream {
                being::wake(self, being);
            }
        }
    }

    /// Whether an event is from before a fork or a restore that the user has not resumed.
    pub fn is_held(&self, event: Seq) -> bool {
        event.0 <= self.held_through.load(Ordering::SeqCst)
    }

    /// Whether an event happened in a home that this one was forked from, and which may still be running.
    pub fn is_before_fork(&self, event: Seq) -> bool {
        self.lineage.is_before_fork(event)
    }

    pub(crate) fn release_held(&self) {
        self.held_through.store(0, Ordering::SeqCst);
        self.wake_for_open_work();
    }

    /// Whether this engine runs the work that an event opened. For a turn, see [`Core::takes`].
    pub fn takes_up(&self, work: Seq) -> bool {
        !self.is_held(work) && (self.is_resuming() || !self.is_inherited(work))
    }

    /// A key for what an event sets off, which no other event in any home has.
    pub fn idempotency_key(&self, event: Seq) -> String {
        format!("{}-{event}", self.lineage.home_of(event).unwrap_or_else(|| self.log.home()))
    }

    /// Whether [`Core::resume`] was called.
    pub fn is_resuming(&self) -> bool {
        self.resuming.load(Ordering::SeqCst)
    }

    /// Whether an event is from before this core was opened.
    pub fn is_inherited(&self, event: Seq) -> bool {
        event <= self.inherited
    }

    /// Whether this core takes a turn, or leaves it for one that resumes.
    pub fn takes(&self, turn: Seq, scenario: Scenario) -> bool {
        let deferred = self.defers_tasks && matches!(scenario, Scenario::Task | Scenario::Project);
        self.takes_up(turn) && (self.is_resuming() || !deferred)
    }

    pub(crate) fn last_inherited(&self) -> Seq {
        self.inherited
    }

    /// Stops all actors and closes the log. Turns that were running go on at the next resume.
    pub async fn shut_down(&self) -> Result<()> {
        let writing = self.log.progress().borrow().health == Health::Writing;
        let grace = if writing { EFFECT_GRACE } else { Duration::ZERO };
        let _no_new_effects = tokio::time::timeout(grace, self.effects.write()).await;
        let awake = self.entities.in_use();
        self.tree.stop().await;
        for stream in awake {
            if let Stream::Being(being) = stream
                && let Err(error) = being::suspend(self, being)
            {
                tracing::debug!(%being, %error, "could not mark the turn as suspended");
            }
        }
        for extension in &self.extensions {
            extension.stop(self).await;
        }
        self.entities.close(self);
        let log = self.log.clone();
        let closed = tokio::task::spawn_blocking(move || log.close()).await;
        Ok(closed.map_err(|error| Error::failed(format!("closing the log: {error}")))??)
    }

    /// The engine's clock.
    pub fn clock(&self) -> &Clock {
        self.log.clock()
    }

    /// The entity with this id.
    pub fn entity<E: Addressed>(&self, id: E::Id) -> Handle<E> {
        Handle::new(self.clone(), id)
    }

    /// The extension of this type, for the state that it keeps.
    pub fn extension<T: Extension>(&self) -> Result<&T> {
        let found =
            self.extensions.iter().find_map(|extension| (&**extension as &dyn std::any::Any).downcast_ref());
        found.ok_or_else(|| Error::failed(format!("this engine has no {}", std::any::type_name::<T>())))
    }

    /// The settings as they stand now.
    pub fn settings(&self) -> Result<Arc<Settings>> {
        self.sources.current(self)
    }

    /// The project with this id or name.
    pub fn find_project(&self, name: &str) -> Result<ProjectId> {
        let found = self.extensions.iter().find_map(|extension| extension.find_project(self, name));
        found.unwrap_or_else(|| Err(Error::not_found(format!("there is no project `{name}`"))))
    }

    /// Has plugins and the like looked for, before tools are listed or shown to a model.
    pub async fn prepare_tools(&self) {
        for extension in &self.extensions {
            extension.prepare_tools(self).await;
        }
    }

    /// Waits while the disk refuses writes.
    pub async fn writable(&self) -> Result<()> {
        let mut progress = self.log.progress();
        let health = progress.wait_for(|now| !matches!(now.health, Health::Stalled(_))).await;
        match health.map(|now| now.health == Health::Writing) {
            Ok(true) => Ok(()),
            _ => Err(LogError::Closed.into()),
        }
    }

    /// Appends what has already happened and must not be dropped, waiting out a full disk.
    pub async fn append_patiently<T>(&self, mut build: impl FnMut(&mut Batch<'_>) -> T + Send) -> Result<T> {
        loop {
            match self.log.append(|batch| Ok(build(batch))) {
                Err(LogError::Stalled(_)) => {}
                appended => return Ok(appended?),
            }
            self.writable().await?;
        }
    }

    fn appended(&self, appended: &Appended<'_>) {
        for being in appended.records.iter().filter_map(|record| being::woken_by(record)) {
            being::wake(self, being);
        }
        self.extensions.iter().for_each(|extension| extension.appended(self, appended));
    }
}
