//! A command connects to the running engine, or else embeds one. If the home is locked, it retries.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use silica_core::{Error, Result, tool::ToolRequest, turn};
use silica_features::page::Paged;
use tokio::{
    sync::{Mutex, Notify, mpsc},
    time::Instant,
};

use super::output;
use crate::{
    Builder, Engine, OpenError,
    commands::{Command, Perform, Status},
    reading,
    socket::{Client, Hello, NotStarted},
};

const CHANNEL: &str = "terminal";
const RETRY_EVERY: Duration = Duration::from_millis(20);
const NOTE_WAITING_AFTER: Duration = Duration::from_secs(3);
/// A command gives up if one process holds the home this long without serving it.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);

pub struct Connection {
    home: PathBuf,
    settings: Vec<(String, String)>,
    turn_scope: TurnScope,
    access: Access,
    embedded: Mutex<Option<Engine>>,
    opened: Notify,
}

/// The scope says which turns an embedded engine runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TurnScope {
    /// It runs new turns, but defers those of tasks and projects, which the user may still be setting up.
    Messages,
    /// It runs all new turns.
    NewWork,
    /// It also resumes open work and fires timers.
    Everything,
}

/// What a command does with the home if no engine is running.
pub enum Access {
    /// It embeds an engine there.
    Write,
    /// It changes nothing there.
    Read,
    /// It reads this backup, whether or not an engine is running.
    Backup(PathBuf),
}

enum Transport {
    Embedded(Engine),
    Socket(Client),
}

impl Connection {
    pub fn new(
        home: Option<PathBuf>,
        settings: Vec<(String, String)>,
        turn_scope: TurnScope,
    ) -> Result<Self> {
        let home = home.or_else(|| path_variable("SILICA_HOME")).or_else(default_home);
        let home =
            home.ok_or_else(|| Error::failed("there is no data folder; give --home, or set SILICA_HOME"))?;
        Ok(Self {
            home: std::path::absolute(&home).unwrap_or(home),
            settings,
            turn_scope,
            access: Access::Write,
            embedded: Mutex::default(),
            opened: Notify::new(),
        })
    }

    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Returns the settings that were given with `--set`.
    pub fn settings(&self) -> &[(String, String)] {
        &self.settings
    }

    /// Returns the start of a command line for the same home.
    pub fn command_line(&self) -> String {
        if Some(&self.home) == default_home().as_ref() {
            return "silica".to_owned();
        }
        format!("silica --home {}", output::shell_quote(&self.home.to_string_lossy()))
    }

    /// Returns the engine if this process embeds it.
    pub async fn embedded(&self) -> Option<Engine> {
        self.embedded.lock().await.clone()
    }

    pub async fn run<C: Command>(&self, command: C) -> Result<C::Output> {
        self.run_with(command, None).await
    }

    /// Runs a command once, and sends its items to `items`.
    pub async fn run_with<C: Command>(
        &self,
        command: C,
        items: Option<mpsc::Sender<C::Item>>,
    ) -> Result<C::Output> {
        loop {
            match (self.connect(false).await?, &items) {
                (Transport::Embedded(engine), None) => return engine.run(command).await,
                (Transport::Embedded(engine), Some(items)) => {
                    return engine.run_with(command, items.clone()).await;
                }
                (Transport::Socket(client), _) => match client.run(&command, items.as_ref()).await {
                    Ok(output) => return output,
                    Err(NotStarted) => continue,
                },
            }
        }
    }

    /// Runs a command, and passes each of its items to `each`.
    pub async fn run_each<C: Command>(&self, command: C, mut each: impl FnMut(C::Item)) -> Result<C::Output> {
        let (sender, mut items) = mpsc::channel(1);
        let receive = async {
            while let Some(item) = items.recv().await {
                each(item);
            }
        };
        tokio::join!(self.run_with(command, Some(sender)), receive).0
    }

    /// Performs a tool's request as the user.
    pub async fn perform<R: ToolRequest>(&self, request: R) -> Result<R::View> {
        self.run(Perform::new(request)).await
    }

    /// Performs a request that lists, and returns the items of all pages.
    pub async fn all_pages<T>(&self, request: Perform<Paged<T>>) -> Result<Vec<T>>
    where
        Perform<Paged<T>>: Command<Output = Paged<T>>,
    {
        request.all_pages(|page| self.run(page)).await
    }

    /// Embeds the engine. If a short-lived command holds the home, it waits for that to end.
    pub async fn embed(&self) -> Result<Engine> {
        match self.connect(true).await? {
            Transport::Embedded(engine) => Ok(engine),
            Transport::Socket(client) => {
                Err(OpenError::InUse { home: self.home.clone(), process: Some(client.holder.process) }.into())
            }
        }
    }

    async fn connect(&self, must_embed: bool) -> Result<Transport> {
        let mut embedded = self.embedded.lock().await;
        if let Some(engine) = &*embedded {
            return Ok(Transport::Embedded(engine.clone()));
        }
        let hello =
            Hello { channel: Some(CHANNEL.to_owned()), wants_home: must_embed || !self.settings.is_empty() };
        let mut wait = HomeWait::new(None);
        let only_reads = matches!(self.access, Access::Read) && reading::is_readable(&self.home);
        loop {
            if let Some(engine) = self.open_to_read(only_reads).await? {
                return Ok(Transport::Embedded(embedded.insert(engine).clone()));
            }
            let holder = match Client::connect(&self.home.join("silica.sock"), &hello).await? {
                Some(client) if !hello.wants_home || (must_embed && client.holder.resuming) => {
                    return Ok(Transport::Socket(client));
                }
                Some(client) if client.holder.resuming => return Err(already_running(client.holder.process)),
                Some(client) => Some(client.holder.process),
                None if only_reads => None,
                None => match self.open().await {
                    Ok(engine) => {
                        self.opened.notify_one();
                        return Ok(Transport::Embedded(embedded.insert(engine).clone()));
                    }
                    Err(OpenError::InUse { process, .. }) => process,
                    Err(error) => return Err(error.into()),
                },
            };
            if !wait.for_holder(holder).await {
                return Err(OpenError::InUse { home: self.home.clone(), process: holder }.into());
            }
        }
    }

    async fn open(&self) -> Result<Engine, OpenError> {
        let builder = Engine::builder(&self.home)
            .announce(super::status::announce)
            .resume(self.turn_scope == TurnScope::Everything)
            .defer_tasks(self.turn_scope == TurnScope::Messages);
        Ok(self.with_settings(builder).open().await?.through(CHANNEL))
    }

    /// Opens the backup, or else a home that is only read and that no engine holds.
    async fn open_to_read(&self, only_reads: bool) -> Result<Option<Engine>> {
        let with = |builder| self.with_settings(builder);
        match &self.access {
            Access::Backup(file) => {
                let (engine, made, hash) = reading::open_backup(&std::path::absolute(file)?, with).await?;
                let made = output::local_time(made);
                output::hint(&format!("This backup is of {made}. Spans such as `week` and `7d` end then."));
                output::hint(&match hash {
                    Some(hash) => {
                        format!("Every file in it is as it was written. The backup's hash is {hash}")
                    }
                    None => "It is of format 1, so the files in it can't be checked.".to_owned(),
                });
                Ok(Some(engine))
            }
            _ if only_reads => reading::open_home(&self.home, with).await,
            _ => Ok(None),
        }
    }

    fn with_settings(&self, builder: Builder) -> Builder {
        self.settings.iter().fold(builder, |builder, (key, value)| builder.setting(key, value.as_str()))
    }

    /// Returns when another command waits for the home while this one holds it, now or from later on.
    pub async fn home_wanted(&self) {
        loop {
            match self.embedded().await.as_ref().and_then(Engine::server) {
                Some(server) => return server.home_wanted().await,
                None => self.opened.notified().await,
            }
        }
    }

    /// Waits until the embedded engine has finished the turns that this command started, because an
    /// interrupted model request is paid for twice. It returns early if another command wants the home, or on
    /// `interrupt`.
    pub async fn finish_turns(&self, interrupt: impl Future<Output = ()>) -> Result<()> {
        let Some(engine) = self.embedded().await else { return Ok(()) };
        tokio::select! {
            rested = turn::at_rest(engine.core()) => rested,
            () = self.home_wanted() => Ok(()),
            () = interrupt => Ok(()),
            never = note_if_slow("Staying for the turns that this set off; Ctrl-C leaves them for later.") => match never {},
        }
    }

    /// Stops the embedded engine once its clients are served or `interrupt` returns, and returns the number
    /// of turns that stay open.
    pub async fn close(&self, interrupt: impl Future<Output = ()>) -> Result<usize> {
        let Some(engine) = self.embedded.lock().await.take() else { return Ok(0) };
        if let Some(server) = engine.server() {
            tokio::select! {
                () = server.linger() => {}
                () = interrupt => {}
                never = note_if_slow("Staying for other commands that use this engine; Ctrl-C stops it.") => match never {},
            }
        }
        let open_turns = engine.run(Status {}).await.map_or(0, |status| status.open_turns);
        engine.shut_down().await.map(|()| open_turns)
    }
}

async fn note_if_slow(why_waiting: &str) -> Infallible {
    tokio::time::sleep(NOTE_WAITING_AFTER).await;
    output::hint(why_waiting);
    std::future::pending().await
}

fn already_running(process: u32) -> Error {
    Error::conflict(format!(
        "--set is for an engine that the command starts, but one runs already (process {process}); \
         use `silica config set`, or stop it first"
    ))
}

/// This times the wait for the home. The time restarts whenever another process takes the home.
struct HomeWait {
    holder: Option<u32>,
    since: Instant,
    noted: bool,
}

impl HomeWait {
    fn new(holder: Option<u32>) -> Self {
        Self { holder, since: Instant::now(), noted: false }
    }

    /// Returns whether to try again.
    async fn for_holder(&mut self, holder: Option<u32>) -> bool {
        if holder != self.holder {
            *self = Self::new(holder);
        }
        if self.since.elapsed() > NOTE_WAITING_AFTER && !std::mem::replace(&mut self.noted, true) {
            let who = holder.map_or_else(|| "another process".to_owned(), |id| format!("process {id}"));
            output::hint(&format!("Waiting for {who}, which holds the home."));
        }
        tokio::time::sleep(RETRY_EVERY).await;
        self.since.elapsed() < GIVE_UP_AFTER
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn default_home() -> Option<PathBuf> {
    let data = if cfg!(target_os = "macos") {
        std::env::home_dir()?.join("Library/Application Support")
    } else {
        let named = path_variable("XDG_DATA_HOME").filter(|folder| folder.is_absolute());
        named.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?
    };
    Some(data.join("silica"))
}
