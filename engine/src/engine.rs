//! The handle to a running engine.

use std::{future::poll_fn, panic::resume_unwind, pin::pin, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use silica_core::{Core, Error, Result, tool::ToolRequest};
use silica_features::page::Paged;
use tokio::sync::{Mutex, mpsc};

use crate::{
    commands::{
        self, Answered, Ask, CallTool, Command, Context, EventFilter, EventView, Perform, Request, Subscribe,
        ToolResult,
    },
    socket::Server,
    task,
    temporary::TemporaryHome,
};

/// How many items a slow reader may be behind before their source waits for it.
const BUFFERED_ITEMS: usize = 256;

/// A running engine. Clones are the same engine; it stops when the last is dropped.
#[derive(Clone)]
pub struct Engine {
    running: Arc<Running>,
    channel: Arc<str>,
}

/// What the clones of an engine share. Dropping it stops the engine.
pub(crate) struct Running {
    core: Core,
    pub server: Option<Server>,
    temporary_home: Option<TemporaryHome>,
    /// Makes messages reach their beings in the order that they were sent.
    ask_order: Arc<Mutex<()>>,
}

impl Running {
    pub fn new(core: Core, temporary_home: Option<TemporaryHome>) -> Self {
        Self { core, server: None, temporary_home, ask_order: Arc::default() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.server.take();
        let (core, home) = (self.core.clone(), self.temporary_home.take());
        if !core.tree().is_stopped() {
            // The log is closed at once, so that the home is free even if the runtime is shutting down too.
            let _ = core.log.close();
            self.core.tree().runtime().spawn(async move { drop((core.shut_down().await, home)) });
        }
    }
}

impl Engine {
    pub(crate) fn new(running: Running) -> Self {
        Self { running: Arc::new(running), channel: "api".into() }
    }

    /// A handle to the same engine whose answers to questions are recorded under this channel's name.
    #[must_use]
    pub fn through(&self, channel: &str) -> Self {
        Self { running: Arc::clone(&self.running), channel: channel.into() }
    }

    /// Runs a command. Whatever it returns is on disk.
    pub async fn run<C: Command>(&self, command: C) -> Result<C::Output> {
        self.execute(command, None).await
    }

    /// Runs a command, and sends the items that it yields along the way to `items`.
    pub async fn run_with<C: Command>(&self, command: C, items: mpsc::Sender<C::Item>) -> Result<C::Output> {
        self.execute(command, Some(items)).await
    }

    async fn execute<C: Command>(
        &self,
        command: C,
        items: Option<mpsc::Sender<C::Item>>,
    ) -> Result<C::Output> {
        let (core, channel) = (self.core().clone(), Arc::clone(&self.channel));
        let mut in_order = None;
        if C::METHOD == Ask::METHOD {
            in_order = Some(Arc::clone(&self.running.ask_order).lock_owned().await);
        }
        let work = Box::pin(async move {
            let mut running = pin!(commands::execute(&core, &channel, command, items));
            // A message is appended in the first poll, after which the next may follow.
            poll_fn(|context| (running.as_mut().poll(context), in_order.take()).0).await
        });
        task::run(self.core().tree().runtime(), work).await
    }

    /// Performs a typed request as the user, and returns its view. A request that only reads appends no event.
    ///
    /// Use [`Perform`] with [`Engine::run`] for more than one option at once.
    pub async fn perform<R: ToolRequest>(&self, request: R) -> Result<R::View> {
        self.run(Perform::new(request)).await
    }

    /// The same, on this being's memories, tasks, timers and notes instead of the curator's.
    pub async fn perform_for<R: ToolRequest>(&self, being: &str, request: R) -> Result<R::View> {
        self.run(Perform::new(request).for_being(being)).await
    }

    /// The same, in this project.
    pub async fn perform_in<R: ToolRequest>(&self, project: &str, request: R) -> Result<R::View> {
        self.run(Perform::new(request).in_project(project)).await
    }

    /// Performs a request that lists, and returns the items of all its pages.
    pub async fn list<R, T>(&self, request: R) -> Result<Vec<T>>
    where
        R: ToolRequest<View = Paged<T>>,
        T: Serialize + DeserializeOwned + Send + 'static,
    {
        Perform::new(request).all_pages(|page| self.run(page)).await
    }

    /// Sends a being a message from the user, and waits for its reply. A failed turn is an error.
    pub async fn ask(&self, being: &str, message: &str) -> Result<Answered> {
        let asked = self.run(Ask::new(being, message)).await?;
        asked.answered().ok_or_else(|| Error::failed("the turn has no reply"))
    }

    /// Calls a tool as the user's own act. A failed call is a [`ToolResult`] too: see its `into_result`.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<ToolResult> {
        self.run(CallTool::new(tool, arguments)).await
    }

    /// Asks the default model once, with no being, history or tools.
    pub async fn request(&self, system: &str, message: &str) -> Result<String> {
        Ok(self.run(Request::new(system, message)).await?.reply)
    }

    /// The same, for a reply that holds JSON, whether alone, in Markdown or in prose.
    pub async fn request_json<T: DeserializeOwned>(&self, system: &str, message: &str) -> Result<T> {
        let reply = self.request(system, message).await?;
        silica_models::find_json(&reply).map_err(|defect| {
            Error::failed(format!("the model's reply is not the JSON that was wanted: {defect}"))
        })
    }

    /// The events that match, each once it is on disk: those from now on, or those after
    /// `filter.after`. None is missed, however slow the reader.
    pub fn subscribe(&self, mut filter: EventFilter) -> Result<mpsc::Receiver<EventView>> {
        let core = self.core().clone();
        // Finding a being by its name may read the disk, which the caller's own task must not do.
        let check = || {
            let _runtime = core.tree().runtime().enter();
            filter.check(&core)
        };
        std::thread::scope(|scope| scope.spawn(check).join()).unwrap_or_else(|panic| resume_unwind(panic))?;
        filter.after.get_or_insert(core.log.head());
        let (items, events) = mpsc::channel(BUFFERED_ITEMS);
        self.core().tree().spawn(async move {
            let context = Context::new(core, "api".into(), Some(items));
            if let Err(error) = (Subscribe { filter }).run(&context).await {
                tracing::debug!(%error, "a subscription ended");
            }
        });
        Ok(events)
    }

    /// Stops cleanly: calls that are changing the world get a few seconds to finish, and turns go on
    /// when the home is next opened.
    pub async fn shut_down(&self) -> Result<()> {
        let engine = self.clone();
        let stop = Box::pin(async move {
            let Some(server) = engine.server() else { return engine.core().shut_down().await };
            server.close();
            let stopped = engine.core().shut_down().await;
            server.finish().await;
            stopped
        });
        task::run(self.core().tree().runtime(), stop).await
    }

    pub(crate) fn server(&self) -> Option<&Server> {
        self.running.server.as_ref()
    }

    /// The engine's core, for Silica's own tests.
    #[cfg(feature = "internals")]
    pub fn core(&self) -> &Core {
        &self.running.core
    }

    #[cfg(not(feature = "internals"))]
    pub(crate) fn core(&self) -> &Core {
        &self.running.core
    }
}
