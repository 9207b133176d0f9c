//! Opening an engine: what an embedding program can add, and the wiring of the rest.

use std::{collections::BTreeMap, io::Write, path::PathBuf, sync::Arc};

use serde_json::Value;
use silica_core::{
    Core, Error, Home, Lifecycle, Options, Result,
    model::ShortFunctions,
    prompt::{LOAD_TOOLS, READ_RESULT},
};
use silica_events::{Clock, Log, LogError};
use silica_models::Model;
use tokio::runtime::Handle;

use crate::{
    AskHandler, Engine, Tool, ask_handler::AskHandlerHooks, declared, engine::Running, socket::Server, task,
    temporary::TemporaryHome, tool::Adapter,
};

/// The options that an engine is opened with.
#[must_use]
pub struct Builder {
    home: PathBuf,
    options: Options,
    /// The built-in tools that beings get, if not all.
    built_in_tools: Option<Vec<String>>,
    /// The names and souls of the declared beings.
    beings: Vec<(String, String)>,
    temporary_home: Option<TemporaryHome>,
    resume: bool,
    socket: bool,
}

/// Why an engine could not be opened.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// One engine at a time holds a home.
    #[error("another engine{} is using {}", process.map(|id| format!(" (process {id})")).unwrap_or_default(), home.display())]
    #[non_exhaustive]
    InUse {
        /// The home.
        home: PathBuf,
        /// The other engine's process id, if it is known.
        process: Option<u32>,
    },
    /// The home, its log or its settings can't be used.
    #[error(transparent)]
    Unusable(#[from] Error),
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::InUse { .. } => Self::conflict(error.to_string()),
            OpenError::Unusable(error) => error,
        }
    }
}

impl Engine {
    /// Begins to open the engine whose data is in the folder `home`.
    pub fn builder(home: impl Into<PathBuf>) -> Builder {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let options = Options {
            environment: variables.collect(),
            announce: Some(Box::new(|notice| drop(writeln!(std::io::stderr(), "silica: {notice}")))),
            registry: crate::wiring::registry(),
            ..Options::default()
        };
        let (built_in_tools, beings, temporary_home) = Default::default();
        Builder {
            home: home.into(),
            options,
            built_in_tools,
            beings,
            temporary_home,
            resume: true,
            socket: true,
        }
    }
}

impl Builder {
    /// Adds a tool. Its calls pass the gate as a `function`.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.options.registry.embedder_tool(Adapter(tool));
        self
    }

    /// Gives beings only these of the built-in tools, such as `["memory", "timer"]`. The others are neither
    /// shown to models nor run for them. The program's own calls still reach all, and their names stay taken.
    ///
    /// `load_tools` and `read_result` always stay, because prompts need them to fit the context window.
    pub fn built_in_tools<S: Into<String>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.built_in_tools = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// The same as [`Builder::built_in_tools`] with no tool.
    pub fn without_built_in_tools(self) -> Self {
        self.built_in_tools::<String>([])
    }

    /// Declares a being, which may be the `curator`. Opening the engine creates it if the home doesn't have
    /// it, and gives it this soul if it has another. A retired being stays retired.
    pub fn being(mut self, name: impl Into<String>, soul: impl Into<String>) -> Self {
        self.beings.push((name.into(), soul.into()));
        self
    }

    /// Adds a model as the profile `name`. The first is the default, unless the settings name another.
    pub fn model(mut self, name: impl Into<String>, model: impl Model) -> Self {
        self.options.models.push((name.into(), Arc::new(model)));
        self
    }

    /// Sends the gate's questions to `handler`. They can still be answered through every other channel.
    pub fn ask_handler(mut self, handler: impl AskHandler) -> Self {
        self.options.registry.add::<dyn Lifecycle>(Arc::new(AskHandlerHooks::new(handler)));
        self
    }

    /// Shows the user where their words will go, before a provider's key that merely lies in the environment
    /// is first used. By default that sentence is written to stderr. Choosing a profile makes it needless.
    pub fn announce(mut self, show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.options.announce = Some(Box::new(show));
        self
    }

    /// Sets a setting, such as `limits.chat_rounds`, above all other sources and for this run only.
    pub fn setting(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.flags.push((key.into(), value.into()));
        self
    }

    /// Reads settings and secrets from these variables, instead of the process's own.
    pub fn environment(mut self, variables: BTreeMap<String, String>) -> Self {
        self.options.environment = variables;
        self
    }

    /// Replaces the system's clock.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.options.log.clock = clock;
        self
    }

    /// Sets whether unfinished work is resumed and timers fire, as by default. If not, the engine runs
    /// only what it is asked to, until [`Resume`](crate::commands::Resume).
    pub fn resume(mut self, resume: bool) -> Self {
        self.resume = resume;
        self
    }

    /// Whether new turns on tasks and projects wait for the engine to resume, as open work does.
    #[cfg(feature = "cli")]
    pub(crate) fn defer_tasks(mut self, defer: bool) -> Self {
        self.options.defers_tasks = defer;
        self
    }

    /// Whether the engine serves the home's socket, as it does by default, so that the `silica` command
    /// can look at it and answer its questions.
    pub fn socket(mut self, socket: bool) -> Self {
        self.socket = socket;
        self
    }

    /// Has the engine delete this folder when it is dropped.
    pub(crate) fn owning(self, home: TemporaryHome) -> Self {
        Self { temporary_home: Some(home), ..self }
    }

    /// For Silica's own tests: adds a tool that is trusted as the built-in ones are.
    #[cfg(feature = "internals")]
    pub fn core_tool(mut self, tool: impl silica_core::tool::Tool) -> Self {
        self.options.registry.show_always(&[&tool.spec().name]);
        self.options.registry.tool(tool);
        self
    }

    /// For Silica's own tests: `cut` sees each event as it is appended, and can end the log there as a crash would.
    #[cfg(feature = "internals")]
    pub fn crash_point(
        mut self,
        cut: impl Fn(&silica_events::Record) -> Option<silica_events::log::Cut> + Send + Sync + 'static,
    ) -> Self {
        self.options.log.crash_point = Some(Arc::new(cut));
        self
    }

    /// Opens the engine, creating its home on first use.
    ///
    /// # Errors
    ///
    /// If another engine holds the home, its log or settings can't be read, or a declared tool or being is invalid.
    pub async fn open(self) -> Result<Engine, OpenError> {
        task::run(&Handle::current(), Box::pin(self.start())).await
    }

    /// Opens an engine that appends nothing and starts no feature, over the stand-in for its log in `scratch`.
    #[cfg(feature = "cli")]
    pub(crate) async fn open_to_read(self, scratch: TemporaryHome) -> Result<Engine> {
        let Self { home, mut options, .. } = self;
        options.log.read_only = true;
        let home = Home::for_reading(&home, scratch.path())?;
        let (folder, log_options) = (home.log(), options.log.clone());
        let log = silica_core::blocking::blocking(move || Ok(Log::open(&folder, log_options)?)).await?;
        let start = Box::pin(async move {
            let core = Core::start(home, log, options).await?;
            Ok::<_, Error>(Engine::new(Running::new(core, Some(scratch))))
        });
        task::run(&Handle::current(), start).await
    }

    async fn start(self) -> Result<Engine, OpenError> {
        let Self { home, mut options, built_in_tools, beings, temporary_home, resume, socket } = self;
        if let Some(names) = &built_in_tools {
            let names: Vec<&str> =
                names.iter().map(String::as_str).chain([LOAD_TOOLS, READ_RESULT]).collect();
            options.registry.include_built_in(&names)?;
        }
        options.registry.add::<dyn Lifecycle>(Arc::new(crate::copy::schedule::Scheduler::default()));
        crate::channels::register(&mut options.registry);
        crate::triggers::register(&mut options.registry);
        options.registry.add(Arc::new(ShortFunctions(silica_small::with_short_functions)));
        let home = Home::create(&home)?;
        #[cfg(feature = "local")]
        let options = {
            let embeddings = silica_local::Embeddings::new(&options.environment);
            options.registry.add::<dyn silica_models::EmbeddingModels>(Arc::new(embeddings));
            let built_in = silica_local::BuiltIn::new(&options.environment, &home.cache());
            Options { built_in: Some(Box::new(move |name| built_in.model(name))), ..options }
        };
        let log = open_log(&home, options.log.clone()).await?;
        let core = match Core::start(home, log.clone(), options).await {
            Ok(core) => core,
            Err(error) => {
                let _ = log.close();
                return Err(error.into());
            }
        };
        // From here on, an error or a dropped future stops the core.
        let mut running = Running::new(core.clone(), temporary_home);
        if let Err(error) = silica_features::forget::finish_pending(&core).await {
            tracing::error!(%error, "a forgetting is not finished; the next start tries again");
        }
        declared::apply(&core, &beings).await?;
        if built_in_tools.is_some() {
            declared::fit_curator(&core).await?;
        }
        if resume {
            core.resume();
        }
        // An engine without a socket is still useful, for example to read the log from a full disk.
        running.server = socket.then(|| Server::start(&core)).and_then(|started| {
            let path = core.home.socket();
            started.inspect_err(|error| tracing::warn!(%error, "can't listen on {}", path.display())).ok()
        });
        Ok(Engine::new(running))
    }
}

async fn open_log(home: &Home, options: silica_events::log::Options) -> Result<Log, OpenError> {
    let (folder, holder) = (home.log(), home.root().join("silica.pid"));
    let opened = tokio::task::spawn_blocking(move || Log::open(&folder, options)).await;
    match opened.map_err(|error| Error::failed(format!("opening the log: {error}")))? {
        Ok(log) => {
            // This file only serves the error message below. The store holds the lock.
            let _ = std::fs::write(holder, std::process::id().to_string());
            Ok(log)
        }
        Err(LogError::Locked) => {
            let process = std::fs::read_to_string(holder).ok().and_then(|id| id.trim().parse().ok());
            Err(OpenError::InUse { home: home.root().to_owned(), process })
        }
        Err(error) => Err(Error::from(error).into()),
    }
}
