//! One connection to an MCP server, over a child's pipes or streamable HTTP.

use std::{collections::HashMap, io, path::Path, process::Stdio, sync::Arc, time::Duration};

use futures_util::TryStreamExt;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    ClientHandler, ClientLifecycleMode, ClientServiceExt, RoleClient,
    model::ProtocolVersion,
    service::{ClientInitializeError, NotificationContext, RunningService},
    transport::{
        AuthClient, StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use silica_core::Core;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
    sync::{Notify, watch},
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    io::StreamReader,
};

use super::{
    listing::Entry,
    task_tools::{self, FilteringClient},
    tokens,
    variables::{self, expand},
};
use crate::{network::client, process_group::ProcessGroup};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
const KEPT_DIAGNOSTICS_BYTES: usize = 32 << 10;
/// How long a server that has failed has to write why.
const LAST_WORDS_TIME: Duration = Duration::from_millis(300);

pub type Session = RunningService<RoleClient, ToolListListener>;

/// Receives the notification that a server's tools have changed.
#[derive(Clone, Default)]
pub struct ToolListListener(pub Arc<Notify>);

impl ClientHandler for ToolListListener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

/// Why there is no connection.
pub enum Failure {
    /// The server wants an OAuth login, so trying again is of no use.
    NeedsLogin,
    Other(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Other(reason)
    }
}

/// A server to connect to.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub name: &'a str,
    pub entry: &'a Entry,
    /// What `${workspaceFolder}` stands for.
    pub folder: &'a Path,
}

/// A server's child process and its stderr. Dropping this kills the server's processes.
#[derive(Default)]
pub struct ServerProcess {
    process: Option<(ProcessGroup, Child)>,
    /// The end of its stderr. The sender is dropped when that closes.
    diagnostics: Option<watch::Receiver<Vec<u8>>>,
}

impl ServerProcess {
    /// The end of the server's stderr, to append to an error.
    pub async fn stderr_tail(&mut self, core: &Core) -> String {
        let Some(diagnostics) = &mut self.diagnostics else { return String::new() };
        drop(tokio::time::timeout(LAST_WORDS_TIME, diagnostics.wait_for(|_| false)).await);
        let masked = core.secrets.mask_bytes(diagnostics.borrow().clone());
        match silica_core::text::tail(String::from_utf8_lossy(&masked).trim(), 400) {
            "" => String::new(),
            words => format!("; it last wrote: {words}"),
        }
    }

    /// Speaks the current revision of the protocol, or else the newest one that has a handshake.
    pub async fn connect(
        &mut self,
        core: &Core,
        target: Target<'_>,
        listener: &ToolListListener,
    ) -> Result<Session, Failure> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let legacy_version = Some(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let mut session = self
            .open(core, target, listener, ClientLifecycleMode::Auto { preferred_versions, legacy_version })
            .await?;
        // Some older servers quit when their first request is not `initialize`.
        if session.as_ref().is_err_and(|error| !error.is_authorization_required()) {
            session = self.open(core, target, listener, ClientLifecycleMode::Initialize).await?;
        }
        session.map_err(|error| match error {
            _ if error.is_authorization_required() => Failure::NeedsLogin,
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. } if target.entry.url.is_none() => "it ended at once".to_owned().into(),
            _ if target.entry.names_sse() => {
                format!("the SSE transport is not supported; give its streamable HTTP address, which often ends in /mcp ({error})").into()
            }
            ClientInitializeError::TransportError { error, .. } => {
                let causes = std::iter::successors(Some(&*error.error as &dyn std::error::Error), |it| it.source());
                format!("it can't be reached ({})", causes.last().map(ToString::to_string).unwrap_or_default()).into()
            }
            _ => format!("it did not shake hands ({error})").into(),
        })
    }

    async fn open(
        &mut self,
        core: &Core,
        target: Target<'_>,
        listener: &ToolListListener,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Session, ClientInitializeError>, String> {
        if let Some(url) = &target.entry.url {
            let transport = over_http(core, target, &expand(core, target.folder, url)?).await?;
            return Ok(listener.clone().serve_with_lifecycle(transport, mode).await);
        }
        let child = self.start(core, target)?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
        let lines = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_MESSAGE_BYTES);
        let output = StreamReader::new(
            FramedRead::new(output, lines).map_ok(task_tools::filter_line).map_err(io::Error::other),
        );
        let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
        Ok(listener.clone().serve_with_lifecycle(transport, mode).await)
    }

    fn start(&mut self, core: &Core, Target { entry, folder, .. }: Target<'_>) -> Result<&mut Child, String> {
        let expand = |text: &str| expand(core, folder, text);
        let program = expand(entry.command.as_deref().unwrap_or_default())?;
        let mut command = Command::new(&program);
        command.env_clear().envs(crate::shell::variables(core, false).map_err(|error| error.message)?);
        for argument in &entry.args {
            command.arg(expand(argument)?);
        }
        for (name, value) in &entry.env {
            command.env(name, expand(value)?);
        }
        if entry.names_folder && folder.starts_with(core.home.root()) {
            std::fs::create_dir_all(folder).map_err(|error| format!("its folder can't be made: {error}"))?;
        }
        // The default is the user's home folder, not the folder that the engine happened to start in.
        let home = variables::user_home(core).filter(|home| Path::new(home).is_dir());
        let cwd =
            Path::new(home.as_deref().unwrap_or("/")).join(expand(entry.cwd.as_deref().unwrap_or_default())?);
        if !cwd.is_dir() {
            return Err(format!("its cwd, {}, is no folder", cwd.display()));
        }
        command.current_dir(cwd).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failed = |error| format!("{program} can't be started: {error}");
        let group = ProcessGroup::start().map_err(failed)?;
        group.adopt(&mut command);
        let mut child = command.spawn().map_err(failed)?;
        let tail = watch::Sender::default();
        self.diagnostics = Some(tail.subscribe());
        if let Some(pipe) = child.stderr.take() {
            core.tree().spawn(keep_tail(pipe, tail));
        }
        Ok(&mut self.process.insert((group, child)).1)
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(buffer.split_at(count).0);
            tail.drain(..tail.len().saturating_sub(KEPT_DIAGNOSTICS_BYTES));
        });
    }
}

async fn over_http(
    core: &Core,
    Target { name, entry, folder }: Target<'_>,
    url: &str,
) -> Result<StreamableHttpClientTransport<AuthClient<FilteringClient>>, String> {
    let mut headers = HashMap::new();
    for (name, value) in &entry.headers {
        let unfit = || format!("its header {name} is not a valid one");
        let value = HeaderValue::try_from(expand(core, folder, value)?).map_err(|_| unfit())?;
        headers.insert(HeaderName::try_from(name).map_err(|_| unfit())?, value);
    }
    let site = url::Url::parse(url).ok().filter(|site| matches!(site.scheme(), "http" | "https"));
    let site = site.ok_or("its url is no http or https address")?;
    let client = client::for_site(core, &site, None).await.map_err(|error| error.message)?;
    let manager = tokens::manager(core, name, url)
        .await
        .map_err(|error| format!("its login can't be used: {error}"))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let config = config.max_sse_event_size(MAX_MESSAGE_BYTES).max_json_response_size(MAX_MESSAGE_BYTES);
    Ok(StreamableHttpClientTransport::with_client(
        AuthClient::new(FilteringClient { core: core.clone(), client }, manager),
        config,
    ))
}
