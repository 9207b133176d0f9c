//! `silica mcp add`, `list`, `login` and `remove` manage the MCP servers that beings use.

use std::collections::BTreeMap;

use silica_core::Error;

use super::{Failure, Outcome, Session, Style, input, output};
use crate::commands::{
    AddMcpServer, BeginMcpLogin, FinishMcpLogin, ListMcpServers, McpServer, RemoveMcpServer, SecretValue,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add a server for beings to use, and try it
    Add {
        /// Its name, with which the names of its tools begin
        name: String,
        /// A variable for a command; {{secret:NAME}} in its value stands for a secret
        #[arg(long, short, value_name = "NAME=VALUE")]
        env: Vec<String>,
        /// A header for a URL; {{secret:NAME}} in its value stands for a secret
        #[arg(long, value_name = "NAME=VALUE")]
        header: Vec<String>,
        /// Its URL, or the command that starts it
        #[arg(required = true, trailing_var_arg = true, value_name = "URL | COMMAND")]
        target: Vec<String>,
    },
    /// Start the servers, and show how they are
    List,
    /// Log in to a remote server, in a browser
    Login {
        /// Its name
        name: String,
    },
    /// Remove a server, and its login
    Remove {
        /// Its name
        name: String,
    },
}

impl Action {
    pub async fn run(self, session: &Session) -> Outcome {
        let Session { engine, out, .. } = session;
        match self {
            Self::Add { name, env, header, target } => {
                let target = match target.as_slice() {
                    [line] => line.clone(),
                    words => words.iter().map(|word| output::shell_quote(word)).collect::<Vec<_>>().join(" "),
                };
                let server = engine
                    .run(AddMcpServer { name, target, env: pairs(env)?, headers: pairs(header)? })
                    .await?;
                out.value(&server, |server| format!("Added {}; {}", server.name, state(server)))
            }
            Self::List => {
                let (servers, none) =
                    (engine.run(ListMcpServers::default()).await?.items, "There is no MCP server.");
                out.list(&servers, none, |servers| {
                    let line = |it: &McpServer| format!("{}  {}\n  {}", it.name, it.target, state(it));
                    servers.iter().try_for_each(|server| output::To::Stdout.line(Style::Plain, &line(server)))
                })
            }
            Self::Login { name } => {
                let server = login(session, name).await?;
                out.value(&server, |server| format!("Logged in to {}; {}", server.name, state(server)))
            }
            Self::Remove { name } => out
                .value(&engine.run(RemoveMcpServer { name: name.clone() }).await?, |_| {
                    format!("Removed {name}.")
                }),
        }
    }
}

/// Names the servers that the next turn must do without.
pub async fn warn_of_failures(session: &Session) -> Outcome {
    for McpServer { name, failure, .. } in session.engine.run(ListMcpServers::default()).await?.items {
        failure.iter().for_each(|why| output::warn(&format!("The MCP server {name} can't be used: {why}")));
    }
    Ok(())
}

async fn login(Session { engine, .. }: &Session, name: String) -> Outcome<McpServer> {
    let url = engine.run(BeginMcpLogin { name: name.clone() }).await?.url;
    output::note(Style::Plain, &format!("Open this address in a browser, and log in:\n\n{url}\n"));
    let finish = |address: Option<String>| {
        engine.run(FinishMcpLogin { name: name.clone(), redirected_to: address.map(SecretValue) })
    };
    let pasted = async {
        while let Some(address) =
            input::answer("If the browser is on another machine, paste the address that it ends at: ").await
        {
            match finish(Some(address)).await {
                Ok(server) => return Some(server),
                Err(Error { message, .. }) => output::warn(&message),
            }
        }
        None
    };
    tokio::select! {
        server = finish(None) => Ok(server?),
        Some(server) = pasted, if input::is_interactive() => Ok(server),
    }
}

fn state(server: &McpServer) -> String {
    match &server.failure {
        Some(why) => format!("it can't be used: {why}"),
        None if server.running => format!("it runs, with {}", output::count(server.tools.len(), "tool")),
        None => "it has yet to answer".to_owned(),
    }
}

fn pairs(written: Vec<String>) -> Outcome<BTreeMap<String, String>> {
    let pair = |pair: &String| {
        pair.split_once(['=', ':']).map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
    };
    written
        .iter()
        .map(pair)
        .collect::<Option<_>>()
        .ok_or_else(|| Failure::Usage("--env and --header take NAME=VALUE".to_owned()))
}
