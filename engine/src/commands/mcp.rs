//! Listing, adding and removing MCP servers, and logging in to them.

use serde::{Deserialize, Serialize};
use silica_core::{Result, tool::ToolSource};
use silica_executors::mcp::{self, McpServers};
pub use silica_executors::mcp::{NewServer as AddMcpServer, ServerView as McpServer};

use super::{Command, Context, Done, Items, SecretValue};

/// Lists the MCP servers. It starts them, and waits for them as a turn would.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListMcpServers {
    /// Show them as they are, and start none.
    #[serde(default)]
    pub no_start: bool,
}

impl Command for ListMcpServers {
    const METHOD: &'static str = "mcp.list";
    const WHILE_STALLED: bool = true;
    type Output = Items<McpServer>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<McpServer>> {
        let servers = McpServers::of(core)?;
        if !self.no_start {
            servers.refresh(core).await;
        }
        Ok(Items { items: servers.views(core) })
    }
}

impl Command for AddMcpServer {
    const METHOD: &'static str = "mcp.add";
    type Output = McpServer;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<McpServer> {
        let name = self.name.clone();
        super::blocking(&context.core, move |core| mcp::add(core, self)).await?;
        started(context, &name).await
    }
}

async fn started(context: &Context<()>, name: &str) -> Result<McpServer> {
    let listed = ListMcpServers::default().run(context).await?.items;
    Ok(listed.into_iter().find(|server| server.name == name).unwrap_or_default())
}

/// Removes a server from `mcp.json`, and the tokens of its login from the secrets.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveMcpServer {
    /// Its name.
    pub name: String,
}

impl Command for RemoveMcpServer {
    const METHOD: &'static str = "mcp.remove";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        super::blocking(core, move |core| mcp::remove(core, &self.name)).await?;
        // Reading the file again ends the server.
        McpServers::of(core)?.views(core);
        Ok(Done {})
    }
}

/// Begins an OAuth login to a remote server. It ends when the user's browser comes back, or after 15 minutes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BeginMcpLogin {
    /// The server's name.
    pub name: String,
}

/// A login that waits for the user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct McpLogin {
    /// The address to open in a browser.
    pub url: String,
}

impl Command for BeginMcpLogin {
    const METHOD: &'static str = "mcp.login";
    type Output = McpLogin;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<McpLogin> {
        Ok(McpLogin { url: mcp::begin_login(core, &self.name).await? })
    }
}

/// Waits for a login to end, and starts the server.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinishMcpLogin {
    /// The server's name.
    pub name: String,
    /// The address that a browser on another machine was redirected to.
    pub redirected_to: Option<SecretValue>,
}

impl Command for FinishMcpLogin {
    const METHOD: &'static str = "mcp.finish_login";
    type Output = McpServer;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<McpServer> {
        let address = self.redirected_to.as_ref().map(|address| address.0.as_str());
        mcp::finish_login(&context.core, &self.name, address).await?;
        started(context, &self.name).await
    }
}
