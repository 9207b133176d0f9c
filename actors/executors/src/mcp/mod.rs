//! MCP servers as tools. Those in the home's `mcp.json` are started when tools are first needed, and
//! each is supervised by itself.

mod connection;
mod content;
mod file;
mod keys;
mod library;
mod listing;
mod login;
mod remote_tool;
mod server;
mod task_tools;
mod tokens;
mod variables;

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Lifecycle, Registry, Result,
    directory::CURATOR,
    gate::exposure::OUTSIDE_NOTE,
    inbox, text,
    tool::{Registered, ToolSource},
    turn::{Opening, TurnHooks},
};
use silica_events::BeingId;

pub use self::{
    file::{NewServer, add, remove},
    login::{begin_login, finish_login},
};
use self::{
    listing::Entry,
    login::Login,
    server::{Server, SharedServer},
};

/// The most copies of servers that run for beings' folders. One more ends the copy that was used least recently.
const MAX_COPIES: usize = 16;

/// Adds the client of MCP servers.
pub(crate) fn register(registry: &mut Registry) {
    let servers = Arc::new(McpServers::default());
    registry.add::<dyn ToolSource>(servers.clone());
    registry.add::<dyn TurnHooks>(servers.clone());
    registry.add::<dyn Lifecycle>(servers.clone());
    registry.add(servers);
}

/// The part of the engine that is a client of MCP servers.
#[derive(Default)]
pub struct McpServers(Mutex<State>);

#[derive(Default)]
struct State {
    /// The file as it was last read.
    listed: Option<Vec<u8>>,
    servers: BTreeMap<String, Server>,
    /// A server whose entry names `${workspaceFolder}` runs once more for each folder that it is called in.
    copies: VecDeque<Server>,
    /// What is wrong with an entry, or under the file's name with the whole file.
    defects: BTreeMap<String, String>,
    /// Whether the defects are in the inbox.
    is_reported: bool,
    logins: BTreeMap<String, Arc<Login>>,
}

/// A listed server, and how it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerView {
    /// Its name.
    pub name: String,
    /// Its command line or URL, with secrets masked.
    pub target: String,
    /// Whether it is reached by a URL, and so may need a login.
    pub remote: bool,
    /// Whether it is connected.
    pub running: bool,
    /// The names under which beings get its tools.
    pub tools: Vec<String>,
    /// Why it can't be used.
    pub failure: Option<String>,
    /// The address at which a login that has begun waits for the user.
    pub login_url: Option<String>,
}

impl McpServers {
    /// Those of this engine.
    pub fn of(core: &Core) -> Result<&Self> {
        core.registry().get()
    }

    /// The servers as they are now. None is started.
    pub fn views(&self, core: &Core) -> Vec<ServerView> {
        let state = self.current(core);
        let listed = state.servers.iter().map(|(name, server)| {
            let login_url = state.logins.get(name).and_then(|login| login.waiting_at());
            ServerView { login_url, ..server.view(core) }
        });
        let defective = state.defects.iter().map(|(name, defect)| {
            let failure = Some(core.secrets.mask(defect).into_owned());
            ServerView { name: name.clone(), failure, ..ServerView::default() }
        });
        listed.chain(defective).collect()
    }

    /// The state, after any change to the file.
    fn current(&self, core: &Core) -> parking_lot::MutexGuard<'_, State> {
        // This small file is read before every turn, which is cheaper here than on another thread.
        let (mut state, listed) = (self.0.lock(), std::fs::read(core.home.mcp_servers()).ok());
        if state.listed != listed {
            state.follow(core, listed);
        }
        state
    }

    fn entry(&self, core: &Core, name: &str) -> Result<Entry> {
        let state = self.current(core);
        state.servers.get(name).map(|server| server.shared.entry.clone()).ok_or_else(|| {
            match state.defects.get(name) {
                Some(defect) => Error::invalid(format!("the MCP server {name} is left out: {defect}")),
                None => unknown(name, state.servers.keys()),
            }
        })
    }

    /// Ends a server, so that it starts anew when it is next needed.
    fn restart(&self, core: &Core, name: &str) {
        let mut state = self.0.lock();
        state.copies.retain(|copy| copy.shared.name != name);
        if let Some(server) = state.servers.get_mut(name) {
            *server = Server::new(name, server.shared.entry.clone(), usual_folder(core), false);
        }
    }

    /// The server that takes a call made in `folder`.
    async fn for_folder(
        &self,
        core: &Core,
        listed: &Weak<SharedServer>,
        folder: PathBuf,
    ) -> Weak<SharedServer> {
        let Some(shared) = listed.upgrade().filter(|it| it.entry.names_folder && it.folder != folder) else {
            return listed.clone();
        };
        let (copy, started) = {
            let copies = &mut self.0.lock().copies;
            let known = copies
                .iter()
                .position(|copy| copy.shared.name == shared.name && copy.shared.folder == folder);
            let known = known.and_then(|position| copies.remove(position));
            let mut copy =
                known.unwrap_or_else(|| Server::new(&shared.name, shared.entry.clone(), folder, true));
            let started = (Arc::downgrade(&copy.shared), copy.start(core));
            copies.push_front(copy);
            copies.truncate(MAX_COPIES);
            started
        };
        started.await;
        copy
    }
}

#[async_trait]
impl ToolSource for McpServers {
    async fn refresh(&self, core: &Core) {
        let starting: Vec<_> = {
            let mut state = self.current(core);
            state.report_defects(core);
            state.servers.values_mut().map(|server| server.start(core)).collect()
        };
        for server in starting {
            server.await;
        }
    }

    fn tools(&self, _: &Core, _: BeingId) -> Vec<Arc<Registered>> {
        self.0.lock().servers.values().flat_map(Server::tools).collect()
    }
}

/// A remote server's descriptions of its tools are outside text. A server on stdio can already do all that the user can.
#[async_trait]
impl TurnHooks for McpServers {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let is_remote = |server: &&Server| server.shared.entry.url.is_some();
        let remote = Vec::from_iter(self.0.lock().servers.values().filter(is_remote).map(Server::tools));
        if remote.is_empty() {
            return Ok(());
        }
        let offers = core.tools().offers(&opening.being, &opening.message.surroundings)?;
        let is_offered = |tool: &Arc<Registered>| offers.iter().any(|it| it.tool.spec.name == tool.spec.name);
        // A server without tools may still connect during the turn.
        if remote.iter().any(|tools| tools.is_empty() || tools.iter().any(is_offered)) {
            opening.preface.push(format!("{OUTSIDE_NOTE} the descriptions of remote servers' tools."));
        }
        Ok(())
    }
}

#[async_trait]
impl Lifecycle for McpServers {
    async fn start(&self, core: &Core) -> Result<()> {
        // Reading the file declares its keys. A fault in it is reported when tools are first needed.
        drop(self.current(core));
        Ok(())
    }

    async fn stop(&self, _: &Core) {
        *self.0.lock() = State::default();
    }
}

impl State {
    /// Keeps the servers whose entry is unchanged. While the file is broken, all stay as they are.
    fn follow(&mut self, core: &Core, listed: Option<Vec<u8>>) {
        let entries = listed.as_deref().map_or(Ok(BTreeMap::new()), |bytes| listing::parse(core, bytes));
        (self.listed, self.defects, self.is_reported) = (listed, BTreeMap::new(), false);
        let entries = match entries {
            Ok(entries) => entries,
            Err(defect) => return drop(self.defects.insert(listing::FILE.to_owned(), defect)),
        };
        let is_unchanged = |server: &Server| {
            entries.get(&server.shared.name).is_some_and(|entry| entry.as_ref() == Ok(&server.shared.entry))
        };
        self.servers.retain(|_, server| is_unchanged(server));
        self.copies.retain(is_unchanged);
        for (name, entry) in entries {
            match entry {
                Ok(entry) => {
                    self.servers
                        .entry(name)
                        .or_insert_with_key(|name| Server::new(name, entry, usual_folder(core), false));
                }
                Err(defect) => drop(self.defects.insert(name, defect)),
            }
        }
    }

    fn report_defects(&mut self, core: &Core) {
        if std::mem::replace(&mut self.is_reported, true) {
            return;
        }
        for (name, defect) in &self.defects {
            let notice = match name.as_str() {
                listing::FILE => format!("{} can't be used: {defect}", core.home.mcp_servers().display()),
                _ => format!("The MCP server {name} is left out: {defect}"),
            };
            inbox::report_once(core, &notice);
        }
    }
}

/// What `${workspaceFolder}` stands for in the server that lists the tools.
fn usual_folder(core: &Core) -> PathBuf {
    core.home.workspace(CURATOR)
}

fn unknown(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    Error::not_found(format!(
        "no MCP server is called `{}`; there are {}",
        text::brief(name),
        text::list(known)
    ))
}
