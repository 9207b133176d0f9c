//! The supervisors of one engine, its background tasks, and the restarting of its loops.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use silica_events::{Draft, Log, Seq, Stream, WorkerRestarted};
use tokio::{runtime, sync::Notify, task::JoinSet};

use super::{Standing, backoff::Backoffs};
use crate::{Error, Result, secrets::Secrets};

/// A cheap handle to the supervisor tree.
#[derive(Clone)]
pub struct Tree(Arc<Shared>);

struct Shared {
    root: ActorCell,
    /// The supervisors below the root, in the order that they stop.
    branches: Mutex<Vec<ActorCell>>,
    /// The background tasks. It is `None` once the tree has stopped.
    tasks: Mutex<Option<JoinSet<()>>>,
    /// Each loop's name, and the signal that kills it. A loop has ended once only this list holds its signal.
    loops: Mutex<Vec<(String, Arc<Notify>)>>,
    crashes: Backoffs,
    runtime: runtime::Handle,
    log: Log,
    secrets: Arc<Secrets>,
}

impl Tree {
    pub(crate) async fn start(log: Log, secrets: Arc<Secrets>) -> Result<Self> {
        let supervisor = Supervisor(Box::new(|_, reason| tracing::error!(%reason, "a supervisor failed")));
        let root = Actor::spawn(None, supervisor, ()).await.map_err(cannot_start)?.0.get_cell();
        let (branches, loops, crashes) = Default::default();
        let (tasks, runtime) = (Mutex::new(Some(JoinSet::new())), runtime::Handle::current());
        Ok(Self(Arc::new(Shared { root, branches, tasks, loops, crashes, runtime, log, secrets })))
    }

    /// Adds a supervisor below the root. `on_failure` gets the id of each child that fails, and the reason.
    pub(crate) async fn branch(
        &self,
        on_failure: impl Fn(ActorId, &str) + Send + Sync + 'static,
    ) -> Result<ActorCell> {
        let started = Actor::spawn_linked(None, Supervisor(Box::new(on_failure)), (), self.0.root.clone());
        let branch = started.await.map_err(cannot_start)?.0.get_cell();
        self.0.branches.lock().push(branch.clone());
        Ok(branch)
    }

    /// The runtime that the engine runs on.
    pub fn runtime(&self) -> &runtime::Handle {
        &self.0.runtime
    }

    /// Runs a task in the background until it ends or the engine stops. A panic in it is recorded.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_boxed(task.boxed());
    }

    fn spawn_boxed(&self, task: futures_util::future::BoxFuture<'static, ()>) {
        let tree = self.clone();
        if let Some(tasks) = &mut *self.0.tasks.lock() {
            while tasks.try_join_next().is_some() {}
            let watched = async move {
                if let Err(reason) = catch_panic(task).await {
                    tree.record_crash("background task", &reason, None);
                }
            };
            tasks.spawn_on(watched, &self.0.runtime);
        }
    }

    /// Runs a long-lived loop in the background until it returns or the engine stops. If it panics or is
    /// killed, the restart is recorded and `run` is called again after a back-off. So each run must begin
    /// by finding the work that is left to do.
    pub fn supervise<F>(&self, name: &str, run: impl FnMut() -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.spawn(self.supervised(name, run));
    }

    /// The same as [`Tree::supervise`], for a loop that its owner runs and stops.
    pub fn supervised<F, R>(&self, name: &str, mut run: R) -> impl Future<Output = ()> + Send + use<F, R>
    where
        F: Future<Output = ()> + Send + 'static,
        R: FnMut() -> F + Send + 'static,
    {
        let (tree, name, kill) = (self.clone(), name.to_owned(), Arc::new(Notify::new()));
        self.running_loops().push((name.clone(), Arc::clone(&kill)));
        async move {
            loop {
                let ended = tokio::select! {
                    ended = catch_panic(run()) => ended,
                    () = kill.notified() => Err("it was killed".to_owned()),
                };
                let Err(reason) = ended else { return };
                tree.record_crash(&name, &reason, None).ready(tree.0.log.clock()).await;
            }
        }
    }

    /// The names of the loops that are running.
    pub fn loops(&self) -> Vec<String> {
        self.running_loops().iter().map(|(name, _)| name.clone()).collect()
    }

    /// Ends the current run of a loop as a panic would, so that it is restarted.
    pub fn kill_loop(&self, name: &str) {
        let loops = self.running_loops();
        loops.iter().filter(|(running, _)| running == name).for_each(|(_, kill)| kill.notify_one());
    }

    fn running_loops(&self) -> parking_lot::MutexGuard<'_, Vec<(String, Arc<Notify>)>> {
        let mut loops = self.0.loops.lock();
        loops.retain(|(_, kill)| Arc::strong_count(kill) > 1);
        loops
    }

    /// The back-off of a child, if it has crashed.
    pub fn standing(&self, worker: &str) -> Option<Standing> {
        self.0.crashes.standing(worker)
    }

    /// The back-off of every child that has crashed, by name.
    pub fn crashed(&self) -> BTreeMap<String, Standing> {
        self.0.crashes.all()
    }

    /// Counts a child's crash, records its restart in the log, and returns its back-off.
    pub fn record_crash(&self, worker: &str, reason: &str, cause: Option<Seq>) -> Standing {
        let standing = self.0.crashes.count(worker, self.0.log.clock());
        let reason = self.0.secrets.mask(reason).into_owned();
        tracing::warn!(worker, reason, crashes = standing.crashes, "restarting");
        let Standing { crashes, ready_at } = standing;
        let breaker_open = standing.breaker_open();
        let restart = WorkerRestarted { worker: worker.to_owned(), reason, crashes, ready_at, breaker_open };
        if let Err(error) = self.0.log.append_one(Draft::new(Stream::Engine, restart).caused_by(cause)) {
            tracing::warn!(worker, %error, "could not record the restart");
        }
        standing
    }

    /// Whether the engine has begun to stop its actors.
    pub fn is_stopped(&self) -> bool {
        self.0.tasks.lock().is_none()
    }

    pub(crate) async fn stop(&self) {
        let Some(mut tasks) = self.0.tasks.lock().take() else { return };
        tasks.shutdown().await;
        let branches = std::mem::take(&mut *self.0.branches.lock());
        for supervisor in branches.iter().chain([&self.0.root]) {
            for child in supervisor.get_children() {
                let _ = child.kill_and_wait(None).await;
            }
        }
        let _ = self.0.root.kill_and_wait(None).await;
    }
}

/// Runs a future. If it panics, the error is the panic's message.
// An `async fn` would keep room for two copies of `work`.
pub fn catch_panic<T>(work: impl Future<Output = T>) -> impl Future<Output = Result<T, String>> {
    AssertUnwindSafe(work).catch_unwind().map_err(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message").to_owned()
    })
}

fn cannot_start(error: ractor::SpawnErr) -> Error {
    Error::failed(format!("can't start the supervisors: {error}"))
}

type OnFailure = Box<dyn Fn(ActorId, &str) + Send + Sync>;

struct Supervisor(OnFailure);

impl Actor for Supervisor {
    type Msg = ();
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<()>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<()>,
        event: SupervisionEvent,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(child, reason) = event {
            self.0(child.get_id(), &reason.to_string());
        }
        Ok(())
    }
}
