//! Logging in to a remote server with OAuth. The user's browser comes back to a port on loopback.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession};
use silica_core::{Core, Error, Result, text};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use url::Url;

use super::{McpServers, listing::Entry, tokens::TokenStore, usual_folder, variables};
use crate::OwnPort;

const LOGIN_TIME: Duration = Duration::from_secs(15 * 60);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const MAX_CONNECTIONS: usize = 32;

/// A login that has begun.
pub(super) struct Login {
    server: String,
    session: AuthorizationSession,
    outcome: watch::Sender<Option<Result<()>>>,
}

/// Begins a login, and returns the address that the user is to open.
pub async fn begin_login(core: &Core, server: &str) -> Result<String> {
    let servers = McpServers::of(core)?;
    let entry = servers.entry(core, server)?;
    if let Some(earlier) = servers.0.lock().logins.remove(server) {
        earlier.end(Err(Error::conflict("another login has begun")));
    }
    let no_port = |error| Error::failed(format!("there is no port for the browser to come back to: {error}"));
    let listener = TcpListener::bind(("127.0.0.1", entry.oauth.callback_port)).await.map_err(no_port)?;
    let port = listener.local_addr().map_err(no_port)?.port();
    let session = session(core, server, &entry, format!("http://127.0.0.1:{port}/callback")).await?;
    let url = session.auth_url.clone();
    let login = Arc::new(Login { server: server.to_owned(), session, outcome: watch::Sender::new(None) });
    servers.0.lock().logins.insert(server.to_owned(), Arc::clone(&login));
    let (own, port) = (core.clone(), OwnPort::claim(port));
    core.tree().spawn(async move {
        let _port = port;
        if tokio::time::timeout(LOGIN_TIME, login.listen(&own, listener)).await.is_err() {
            login.end(Err(Error::timeout(format!("nobody logged in within {LOGIN_TIME:?}"))));
        }
    });
    Ok(url)
}

/// Waits for a login to end. A browser on another machine can't come back, so the user may give the address that
/// it was redirected to.
pub async fn finish_login(core: &Core, server: &str, redirected_to: Option<&str>) -> Result<()> {
    let login = McpServers::of(core)?.0.lock().logins.get(server).cloned();
    let login =
        login.ok_or_else(|| Error::not_found(format!("no login to {} has begun", text::brief(server))))?;
    if let Some(address) = redirected_to {
        login.end(login.exchange(core, address.trim()).await?);
    }
    login.ended().await
}

async fn session(core: &Core, server: &str, entry: &Entry, redirect: String) -> Result<AuthorizationSession> {
    let expand = |text: &String| variables::expand(core, &usual_folder(core), text).map_err(Error::invalid);
    let url = entry
        .url
        .as_ref()
        .ok_or_else(|| Error::invalid(format!("{server} runs on this machine, and has no login")))?;
    let url = expand(url)?;
    let failed = |error: AuthError| {
        Error::failed(format!("no login can begin: {}", core.secrets.mask(&error.to_string())))
    };
    // This checks the URL, and sets TLS up.
    silica_models::http_client(&url).await.map_err(|error| Error::invalid(error.message))?;
    let mut manager = AuthorizationManager::new_allowing_private_addresses(&url).await.map_err(failed)?;
    manager.set_metadata(manager.resolve_metadata().await.map_err(failed)?.metadata);
    let scopes = manager.select_scopes(None, &[]);
    let (client_id, client_secret) = match &entry.oauth.client_id {
        Some(id) => (expand(id)?, entry.oauth.client_secret.as_ref().map(expand).transpose()?),
        None => {
            let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("Silica", &redirect, &scopes).await.map_err(|error| {
                Error::failed(format!(
                    "{}; if it takes only known clients, set oauth.clientId in mcp.json",
                    failed(error)
                ))
            })?;
            (client.client_id, client.client_secret)
        }
    };
    let mut request =
        AuthorizationRequest::new(redirect).with_scopes(scopes).with_preregistered_client(client_id);
    request.client_secret.clone_from(&client_secret);
    manager.set_credential_store(TokenStore::new(core, server, url, client_secret));
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| failed(error))?;
    // The address becomes a link in the console.
    match Url::parse(&session.auth_url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(session),
        _ => Err(Error::failed("the server's login page has no http or https address")),
    }
}

impl Login {
    /// The address that the user is to open, until the login ends.
    pub fn waiting_at(&self) -> Option<String> {
        self.outcome.borrow().is_none().then(|| self.session.auth_url.clone())
    }

    fn end(&self, outcome: Result<()>) {
        self.outcome.send_modify(|ended| *ended = ended.take().or(Some(outcome)));
    }

    async fn ended(&self) -> Result<()> {
        drop(self.outcome.subscribe().wait_for(Option::is_some).await);
        self.outcome.borrow().clone().unwrap_or(Ok(()))
    }

    /// Browsers open connections that they never use, so several are read at once.
    async fn listen(&self, core: &Core, listener: TcpListener) {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(_) = open.next() => {}
                _ = self.ended() => return,
                Ok((connection, _)) = listener.accept(), if open.len() < MAX_CONNECTIONS => {
                    open.push(self.answer(core, connection));
                }
            }
        }
    }

    async fn answer(&self, core: &Core, mut connection: TcpStream) -> std::io::Result<()> {
        let (mut head, mut reader) =
            (String::new(), BufReader::new((&mut connection).take(MAX_REQUEST_BYTES)));
        while reader.read_line(&mut head).await? > 2 {}
        let address = format!("http://127.0.0.1{}", head.split(' ').nth(1).unwrap_or("/"));
        let outcome = self.exchange(core, &address).await;
        let (status, page) = match outcome.clone().flatten() {
            Ok(()) => ("200 OK", format!("Silica is logged in to {}. You can close this page.", self.server)),
            Err(error) => ("400 Bad Request", format!("The login failed: {error}")),
        };
        let headers =
            "content-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff\r\nconnection: close";
        let written =
            connection.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{page}").as_bytes()).await;
        outcome.into_iter().for_each(|outcome| self.end(outcome));
        written
    }

    /// Trades the code in an address for tokens. The outer error says that the address is not this login's.
    async fn exchange(&self, core: &Core, address: &str) -> Result<Result<()>> {
        if parameter(address, "state") != parameter(&self.session.auth_url, "state") {
            return Err(Error::invalid("that is not the address that this login redirected to"));
        } else if let Some(why) = parameter(address, "error_description").or(parameter(address, "error")) {
            return Ok(Err(Error::denied(format!(
                "the server refused the login: {}",
                text::excerpt(&why, 300)
            ))));
        }
        let exchanged = self.session.handle_callback_url(address).await;
        McpServers::of(core)?.restart(core, &self.server);
        Ok(exchanged
            .map(drop)
            .map_err(|error| Error::failed(core.secrets.mask(&error.to_string()).into_owned())))
    }
}

fn parameter(address: &str, wanted: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}
