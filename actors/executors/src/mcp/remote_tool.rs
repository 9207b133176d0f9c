//! One tool of an MCP server.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use rmcp::{
    Peer, RoleClient, ServiceError, model::CallToolRequestParams,
    transport::streamable_http_client::StreamableHttpError,
};
use serde_json::{Map, Value, json};
use silica_core::{
    Core, Error, Result,
    gate::exposure::Reach,
    text,
    tool::{Call, CrashKind, Output, Provenance, Registered, Shape, Spec, Tool},
};
use silica_events::{Hash, Way};
use url::Url;

use super::{
    McpServers,
    content::Content,
    library::{Answer, Kind},
    server::SharedServer,
    variables,
};
use crate::network::{client, headers::refuse_secrets};

const MAX_TOOLS: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 2048;
const MAX_SCHEMA_BYTES: usize = 32 << 10;

struct RemoteTool {
    shared: Weak<SharedServer>,
    /// The server's own name for it.
    name: String,
    /// Set if this is none of the server's tools, but reads its resources or prompts.
    library: Option<Kind>,
    spec: Spec,
    schema: Value,
    crash_kind: CrashKind,
    time: Option<Duration>,
}

/// Registers a server's tools. One that is invalid is left out.
pub fn register(
    core: &Core,
    shared: &Arc<SharedServer>,
    listed: Vec<rmcp::model::Tool>,
    kinds: &[Kind],
) -> Vec<Arc<Registered>> {
    let mut taken: Vec<String> = Vec::new();
    let mut register = |(tool, library): (rmcp::model::Tool, Option<Kind>)| {
        let (entry, name) = (&shared.entry, tool.name.into_owned());
        let description = core.secrets.mask(tool.description.as_deref().unwrap_or(&name));
        let is_taken = |name: &str| {
            core.tools().find(name).is_some() || taken.iter().any(|other| text::same_name(other, name))
        };
        let local_name = local_name(&shared.name, &name, is_taken);
        taken.push(local_name.clone());
        // A timeout is the server's failure, and must not count as a crash of this tool.
        let mut spec =
            Spec::new(local_name, text::head(&description, MAX_DESCRIPTION_BYTES)).timeout(Duration::MAX);
        spec.resource = Some(format!("{}.{name}", shared.name));
        (spec.curator_only, spec.approve_every_call) = (entry.curator_only, entry.approve_every_call);
        let time = entry.timeout_seconds.map(|seconds| Duration::from_secs(seconds.get().into()));
        let mut schema = Value::Object(Map::clone(&tool.input_schema));
        core.secrets.mask_json(&mut schema);
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(Error::limit(format!("the schema of {name} has more than {MAX_SCHEMA_BYTES} bytes")));
        }
        let is_read =
            library.is_some() || entry.read_only_tools.iter().any(|read| *read == name || read == "*");
        let hints = tool.annotations.unwrap_or_default();
        spec.reach = match (hints.destructive_hint, hints.open_world_hint, hints.read_only_hint) {
            _ if library.is_some() => Reach::Reads,
            (Some(true), _, None | Some(false)) if !is_read => Reach::Destroys,
            (_, Some(false), _) => Reach::StaysAtHome,
            (.., Some(true)) => Reach::Reads,
            _ => Reach::Sends,
        };
        let crash_kind = if is_read { CrashKind::Read } else { CrashKind::ExternalWrite };
        Registered::new(
            RemoteTool { shared: Arc::downgrade(shared), name, library, spec, schema, crash_kind, time },
            Provenance::Added,
        )
    };
    let left_out = |error: &Error| tracing::warn!(server = shared.name, %error, "a tool is left out");
    let tools = listed.into_iter().filter(is_for_models).take(MAX_TOOLS).map(|tool| (tool, None));
    let tools = tools.chain(kinds.iter().map(|&kind| (kind.tool(&shared.name), Some(kind))));
    tools.filter_map(|tool| register(tool).inspect_err(left_out).ok()).collect()
}

/// A server may keep a tool for its own user interface.
fn is_for_models(tool: &rmcp::model::Tool) -> bool {
    let visibility = tool.meta.as_ref().and_then(|meta| meta.0.get("ui")?.get("visibility")?.as_array());
    visibility.is_none_or(|callers| callers.iter().any(|caller| caller == "model"))
}

/// A unique name of the form `server_tool`, within the characters and the length that providers accept.
fn local_name(server: &str, tool: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let joined = format!("{server}_{tool}");
    let name = joined.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name.len() <= 64 && joined.is_ascii() && !is_taken(&name) {
        return name;
    }
    format!("{}_{}", text::head(&name, 55), text::head(&Hash::of(joined.as_bytes()).to_string(), 8))
}

#[async_trait]
impl Tool for RemoteTool {
    type Arguments = Map<String, Value>;

    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn shape(&self) -> Shape {
        Shape::foreign(self.schema.clone())
    }

    fn crash_kind(&self, _: &Self::Arguments) -> CrashKind {
        self.crash_kind
    }

    async fn run(&self, call: &Call, arguments: Self::Arguments) -> Result<Output> {
        let written = json!(arguments).to_string();
        refuse_secrets(call.core(), &written, "a tool's arguments")?;
        let time = self.time.unwrap_or(call.core().settings()?.limits.tool_seconds.seconds());
        let shared =
            McpServers::of(call.core())?.for_folder(call.core(), &self.shared, call.working_folder()).await;
        let (peer, is_write) =
            (SharedServer::peer(&shared, call.core()).await?, self.crash_kind == CrashKind::ExternalWrite);
        let server = shared.upgrade().map(|shared| destination(call.core(), &shared)).unwrap_or_default();
        let sending = call.sending(Way::Mcp, &server).action(&self.name).body(written.as_bytes());
        let mut sent = sending.append(call.core()).await?;
        if is_write {
            call.begin_effect().await?
        } else {
            call.sync().await?
        }
        let unanswered = |error: Error| match is_write {
            true => Error::outcome_unknown(format!("{error}, so the call may or may not have taken effect")),
            false => error,
        };
        let answer = tokio::select! {
            answer = self.send(call, &peer, arguments) => answer,
            () = call.run_for(time) => {
                SharedServer::request_probe(&shared);
                return Err(unanswered(Error::timeout(format!("the server gave no answer within {time:?}"))));
            }
        };
        match answer {
            Ok(output) => output,
            Err(ServiceError::McpError(error)) => {
                Err(Error::failed(format!("the server refused: {}", error.message)))
            }
            Err(ServiceError::TransportSend(unsent)) => Err(
                match unsent.error.downcast::<StreamableHttpError<reqwest::Error>>().map(|error| *error) {
                    Ok(StreamableHttpError::Client(error)) if error.is_connect() => {
                        sent.never_connected();
                        Error::failed(format!("the server can't be reached: {}", client::cause(error)))
                    }
                    Ok(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
                        Error::denied(shared.upgrade().map(|shared| shared.needs_login()).unwrap_or_default())
                    }
                    Ok(error) => unanswered(no_answer(&error)),
                    Err(error) => unanswered(no_answer(&error)),
                },
            ),
            Err(error) => Err(unanswered(no_answer(&error))),
        }
    }
}

impl RemoteTool {
    /// The outer error is the connection's or the protocol's, and the inner one the tool's.
    async fn send(
        &self,
        call: &Call,
        peer: &Peer<RoleClient>,
        arguments: Map<String, Value>,
    ) -> Result<Result<Output>, ServiceError> {
        if let Some(kind) = self.library {
            return Ok(match kind.call(peer, arguments).await? {
                Answer::Listed(items) => Ok(json!({"items": items}).into()),
                Answer::Read(content) => content.into_output(call, None).await,
            });
        }
        let result =
            peer.call_tool(CallToolRequestParams::new(self.name.clone()).with_arguments(arguments)).await?;
        let mut content = Content::default();
        result.content.into_iter().for_each(|block| content.add(block));
        if result.is_error == Some(true) {
            return Ok(Err(Error::failed(content.texts.join("\n"))));
        }
        Ok(content.into_output(call, result.structured_content).await)
    }
}

/// A remote server's site, without the path, which may be a key. A local one goes by its name.
fn destination(core: &Core, server: &SharedServer) -> String {
    let url = server.entry.url.as_ref().and_then(|url| variables::expand(core, &server.folder, url).ok());
    let site = url.and_then(|url| Url::parse(&url).ok()).map(|url| url.origin().ascii_serialization());
    site.unwrap_or_else(|| format!("mcp:{}", server.name))
}

fn no_answer(cause: &dyn std::fmt::Display) -> Error {
    Error::failed(format!("the server gave no answer ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::local_name;

    #[test]
    fn names_fit_providers_and_stay_apart() {
        assert_eq!(local_name("my files", "read.text", |_| false), "my_files_read_text");
        assert_ne!(local_name("project", "task", |name| name == "project_task"), "project_task");
        for (a, b) in [("读".to_owned(), "写".to_owned()), ("x".repeat(80) + "a", "x".repeat(80) + "b")] {
            let (a, b) = (local_name("s", &a, |_| false), local_name("s", &b, |_| false));
            assert!(a != b && a.len() <= 64 && a.is_ascii());
        }
    }
}
