//! MCP servers as tools. Those in the home's `mcp.json` are started when tools are first needed, and
//! each is supervised by itself.

mod connection;
mod listing;
mod remote_tool;
mod server;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use silica_core::{Core, Extension, inbox::Inbox, tool::Registered};
use silica_events::{BeingId, Draft, NoticePosted, Seq, Stream, Topic};

use server::Server;

/// The part of the engine that is a client of MCP servers.
#[derive(Default)]
pub struct McpServers(Mutex<State>);

#[derive(Default)]
struct State {
    /// The file as it was last read.
    listed: Option<Vec<u8>>,
    servers: BTreeMap<String, Server>,
}

#[async_trait]
impl Extension for McpServers {
    async fn prepare_tools(&self, core: &Core) {
        let listed = std::fs::read(core.home.mcp_servers()).ok();
        let starting: Vec<_> = {
            let mut state = self.0.lock();
            if state.listed != listed {
                state.follow(core, listed);
            }
            state.servers.values_mut().map(|server| server.start(core)).collect()
        };
        for server in starting {
            server.await;
        }
    }

    fn tools(&self, _: &Core, _: BeingId) -> Vec<Arc<Registered>> {
        self.0.lock().servers.values().flat_map(Server::tools).collect()
    }

    async fn stop(&self, _: &Core) {
        self.0.lock().servers.clear();
    }
}

impl State {
    /// Keeps the servers whose entry is unchanged. While the file is broken, all stay as they are.
    fn follow(&mut self, core: &Core, listed: Option<Vec<u8>>) {
        let entries = listed.as_deref().map_or(Ok(BTreeMap::new()), listing::parse);
        self.listed = listed;
        let entries = match entries {
            Ok(entries) => entries,
            Err(defect) => {
                return tell_user(
                    core,
                    &format!("{} can't be used: {defect}", core.home.mcp_servers().display()),
                );
            }
        };
        self.servers.retain(|name, server| entries.get(name) == Some(&Ok(server.entry().clone())));
        for (name, entry) in entries {
            match entry {
                Ok(entry) => {
                    if let Err(error) = listing::know_keys(core, &name, &entry) {
                        tell_user(core, &format!("The MCP server {name} is left out: {error}"));
                        continue;
                    }
                    self.servers.entry(name).or_insert_with_key(|name| Server::new(name, entry));
                }
                Err(defect) => tell_user(core, &format!("The MCP server {name} is left out: {defect}")),
            }
        }
    }
}

/// Every command that opens the engine would find the same fault, so it is said only while it isn't
/// waiting to be read already.
fn tell_user(core: &Core, text: &str) {
    let text = core.secrets.mask(text).into_owned();
    tracing::warn!("{text}");
    let unread = core.entity::<Inbox>(()).read(|inbox| inbox.unread().clone()).unwrap_or_default();
    let says_so = |&notice: &Seq| {
        core.log
            .record(notice)
            .is_ok_and(|record| record.get::<NoticePosted>().is_some_and(|notice| notice.text == text))
    };
    if !unread.iter().rev().take(100).any(says_so) {
        let notice = NoticePosted { being: None, topic: Topic::Failure, text };
        let _ = core.log.append_one(Draft::new(Stream::Inbox, notice));
    }
}
