//! The supervisor tree.
//!
//! ```text
//! root ─┬─ entities ── one actor for each entity that is awake ── its turns and calls
//!       └─ tools ───── one worker for each tool call under way
//! ```
//!
//! A child that fails takes nothing else with it. What it was doing is in the log.

mod backoff;
mod workers;

use std::any::Any;

use parking_lot::Mutex;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SupervisionEvent};
use silica_events::{Stream, log::Health};
use tokio::{runtime, task::JoinSet};

pub use backoff::{Crashes, Standing};
pub(crate) use workers::Crash;
pub use workers::Workers;

use crate::{Core, Error, Result, being};

/// The supervisors of one engine, and the background tasks that end with them.
pub struct Tree {
    root: ActorRef<Attach>,
    entities: ActorRef<Attach>,
    tools: ActorRef<Attach>,
    runtime: runtime::Handle,
    /// `None` once stopped.
    tasks: Mutex<Option<JoinSet<()>>>,
    /// The recent crashes of every child.
    pub crashes: Crashes,
}

impl Tree {
    pub(crate) async fn start() -> Result<Self> {
        let failed = |error| Error::failed(format!("can't start the supervisors: {error}"));
        let (root, _) = Actor::spawn(None, Supervisor::Root, ()).await.map_err(failed)?;
        let branch = |role| Actor::spawn_linked(None, role, (), root.get_cell());
        let (entities, _) = branch(Supervisor::Entities).await.map_err(failed)?;
        let (tools, _) = branch(Supervisor::Tools).await.map_err(failed)?;
        let tasks = Mutex::new(Some(JoinSet::new()));
        Ok(Self {
            root,
            entities,
            tools,
            runtime: runtime::Handle::current(),
            tasks,
            crashes: Crashes::default(),
        })
    }

    pub(crate) fn attach(&self, core: &Core) {
        for supervisor in [&self.entities, &self.tools] {
            let _ = supervisor.cast(Attach(core.clone()));
        }
    }

    /// The runtime that the engine runs on.
    pub fn runtime(&self) -> &runtime::Handle {
        &self.runtime
    }

    /// Runs a task in the background until it ends or the engine stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = &mut *self.tasks.lock() {
            while tasks.try_join_next().is_some() {}
            tasks.spawn_on(task, &self.runtime);
        }
    }

    /// Whether the engine has begun to stop its actors.
    pub fn is_stopped(&self) -> bool {
        self.tasks.lock().is_none()
    }

    pub(crate) fn entities(&self) -> Option<ActorCell> {
        (!self.is_stopped()).then(|| self.entities.get_cell())
    }

    pub(crate) async fn stop(&self) {
        let Some(mut tasks) = self.tasks.lock().take() else { return };
        tasks.shutdown().await;
        // Beings first: a turn that outlived its tool's worker would record the call as failed.
        for supervisor in [&self.entities, &self.tools, &self.root] {
            for child in supervisor.get_children() {
                let _ = child.kill_and_wait(None).await;
            }
        }
        let _ = self.root.kill_and_wait(None).await;
    }
}

/// The words of a panic.
pub fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("no message").to_owned()
}

/// Gives a supervisor the core, which can't exist before the supervisors do.
struct Attach(Core);

enum Supervisor {
    Root,
    Entities,
    Tools,
}

impl Actor for Supervisor {
    type Msg = Attach;
    type State = Option<Core>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Attach>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn handle(
        &self,
        _: ActorRef<Attach>,
        Attach(core): Attach,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        *state = Some(core);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Attach>,
        event: SupervisionEvent,
        core: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(child, reason) = event {
            match (self, core) {
                (Self::Entities, Some(core)) => restart_entity(core, &child, &reason.to_string()),
                (Self::Tools, Some(core)) => core.workers.panicked(child.get_id(), &reason.to_string()),
                _ => tracing::error!(%reason, "a supervisor failed"),
            }
        }
        Ok(())
    }
}

fn restart_entity(core: &Core, child: &ActorCell, reason: &str) {
    let Some(stream) = core.entities.actor_failed(child.get_id()) else { return };
    if core.log.progress().borrow().health == Health::Closed {
        return;
    }
    let standing = core.tree.crashes.record(core, &stream.to_string(), reason, None);
    if let Stream::Being(being) = stream {
        let woken = core.clone();
        core.tree.spawn(async move {
            standing.ready(woken.clock()).await;
            being::wake(&woken, being);
        });
    }
}
