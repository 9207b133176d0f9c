//! One connection to an MCP server, over a child's pipes or streamable HTTP.

use std::{collections::HashMap, process::Stdio, sync::Arc};

use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    ClientHandler, RoleClient, ServiceExt,
    service::{NotificationContext, RunningService},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use silica_core::Core;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
    sync::Notify,
};

use super::listing::{Entry, expand, expand_value};
use crate::process_group::ProcessGroup;

const MAX_MESSAGE_BYTES: usize = 32 << 20;
const KEPT_DIAGNOSTICS_BYTES: usize = 32 << 10;

pub type Session = RunningService<RoleClient, ToolListListener>;

/// Receives the notification that a server's tools have changed.
#[derive(Clone, Default)]
pub struct ToolListListener(pub Arc<Notify>);

impl ClientHandler for ToolListListener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

/// A server's child process and its stderr. Dropping this kills the server's processes.
#[derive(Default)]
pub struct ServerProcess {
    process: Option<(ProcessGroup, Child)>,
    diagnostics: Arc<Mutex<Vec<u8>>>,
}

impl ServerProcess {
    /// The end of the server's stderr, to append to an error.
    pub fn stderr_tail(&self, core: &Core) -> String {
        let masked = core.secrets.mask_bytes(self.diagnostics.lock().clone());
        match silica_core::text::tail(String::from_utf8_lossy(&masked).trim(), 400) {
            "" => String::new(),
            words => format!("; it last wrote: {words}"),
        }
    }

    pub async fn connect(
        &mut self,
        core: &Core,
        entry: &Entry,
        listener: ToolListListener,
    ) -> Result<Session, String> {
        let session = match &entry.url {
            Some(url) => listener.serve(over_http(core, entry, &expand(core, url)?).await?).await,
            None => {
                let child = self.start(core, entry)?;
                let (output, input) = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
                listener
                    .serve(
                        AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES),
                    )
                    .await
            }
        };
        session.map_err(|error| format!("it did not shake hands ({error})"))
    }

    fn start(&mut self, core: &Core, entry: &Entry) -> Result<&mut Child, String> {
        let program = expand(core, entry.command.as_deref().unwrap_or_default())?;
        let mut command = Command::new(&program);
        command.env_clear().envs(crate::shell::variables(core, false).map_err(|error| error.message)?);
        for argument in &entry.args {
            command.arg(expand_value(core, argument)?);
        }
        for (name, value) in &entry.env {
            command.env(name, expand_value(core, value)?);
        }
        // The default is the user's home folder, not the folder that the engine happened to start in.
        let cwd = expand(core, entry.cwd.as_deref().unwrap_or_default())?;
        let cwd = std::env::home_dir()
            .filter(|home| home.is_dir())
            .unwrap_or_else(|| "/".into())
            .join(cwd.strip_prefix("~/").unwrap_or(&cwd));
        if !cwd.is_dir() {
            return Err(format!("its cwd, {}, is no folder", cwd.display()));
        }
        command.current_dir(cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failed = |error| format!("{program} can't be started: {error}");
        let group = ProcessGroup::start().map_err(failed)?;
        group.adopt(&mut command);
        let mut child = command.spawn().map_err(failed)?;
        child
            .stderr
            .take()
            .into_iter()
            .for_each(|pipe| core.tree().spawn(keep_tail(pipe, Arc::clone(&self.diagnostics))));
        Ok(&mut self.process.insert((group, child)).1)
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        let mut tail = tail.lock();
        tail.extend_from_slice(buffer.split_at(count).0);
        let surplus = tail.len().saturating_sub(KEPT_DIAGNOSTICS_BYTES);
        tail.drain(..surplus);
    }
}

async fn over_http(
    core: &Core,
    entry: &Entry,
    url: &str,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let mut headers = HashMap::new();
    for (name, value) in &entry.headers {
        let unfit = || format!("its header {name} is not a valid one");
        headers.insert(
            HeaderName::try_from(name).map_err(|_| unfit())?,
            HeaderValue::try_from(expand(core, value)?).map_err(|_| unfit())?,
        );
    }
    let client = silica_models::http_client(url).await.map_err(|error| error.message)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let config = config.max_sse_event_size(MAX_MESSAGE_BYTES).max_json_response_size(MAX_MESSAGE_BYTES);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
