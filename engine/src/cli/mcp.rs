//! `silica mcp` serves a being's tools, and the being itself, to an MCP client on stdin and stdout.

use futures_util::{StreamExt, stream::FuturesUnordered};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::{RequestContext, ServerInitializeError},
    transport::async_rw::AsyncRwTransport,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use silica_core::{
    Error, Result,
    directory::CURATOR,
    prompt::{LOAD_TOOLS, READ_RESULT},
    tool::Shape,
};
use silica_events::{Seq, ToolSchema};
use tokio::sync::{mpsc, oneshot, watch};

use super::{Outcome, Session, call, output};
use crate::commands::{Approval, Ask, CallTool, Cancel, Command, ListTools, ToolResult, Update};

const ASK: &str = "ask_being";
const MOST_AT_ONCE: usize = 64;
const LONGEST_MESSAGE_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    pub action: Option<super::mcp_servers::Action>,
    /// The being whose tools and rights the client gets
    #[arg(long = "as", value_name = "BEING", default_value = CURATOR)]
    being: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct AskBeing {
    message: String,
}

/// The protocol's tasks send each request of the client to the main task, which has the engine connection.
enum Request {
    List(oneshot::Sender<Result<Vec<Tool>>>),
    Call(String, Map<String, Value>, oneshot::Sender<ToolResult>),
}

impl Arguments {
    pub async fn run(mut self, session: &Session) -> Outcome {
        if let Some(action) = self.action.take() {
            return action.run(session).await;
        }
        self.tools(session).await?;
        let (sender, mut requests) = mpsc::channel(1);
        let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout())
            .with_max_line_length(LONGEST_MESSAGE_BYTES);
        // A client may skip the handshake, so requests are handled from the start.
        let mut connected = std::pin::pin!(async {
            match Handler(sender).serve(transport).await {
                Ok(server) => server.waiting().await.map(drop).map_err(|error| error.to_string()),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(error.to_string()),
            }
        });
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(request) = requests.recv(), if running.len() < MOST_AT_ONCE => running.push(self.handle(session, request)),
                Some(()) = running.next() => {}
                ended = &mut connected => {
                    return ended.map_err(|error| Error::failed(format!("the MCP client went wrong: {error}")).into());
                }
            }
        }
    }

    async fn handle(&self, session: &Session, request: Request) {
        match request {
            Request::List(answer) => drop(answer.send(self.tools(session).await)),
            Request::Call(tool, arguments, mut answer) => {
                let work = watch::Sender::new(None);
                let cancel = async {
                    answer.closed().await;
                    let begun = work.subscribe().wait_for(Option::is_some).await.ok().and_then(|work| *work);
                    if let Some(turn) = begun {
                        drop(session.engine.run(Cancel { turn }).await);
                    }
                };
                tokio::select! {
                    result = self.call(session, tool, arguments, &work) => drop(answer.send(result.unwrap_or_else(Into::into))),
                    () = cancel => {}
                }
            }
        }
    }

    async fn tools(&self, session: &Session) -> Result<Vec<Tool>> {
        let list = ListTools { as_being: Some(self.being.clone()), ..ListTools::default() };
        let listed = call::definitions(&session.engine, list).await?.into_iter().map(|tool| tool.function);
        let description = format!(
            "Send {} a message and wait for its reply. It remembers the conversation, and uses its own tools.",
            self.being
        );
        let parameters = Shape::of::<AskBeing>().schema(|_| true);
        let ask = ToolSchema { name: ASK.to_owned(), description, parameters: parameters.into() };
        // These two tools work only inside a turn.
        let usable = listed.filter(|tool| ![LOAD_TOOLS, READ_RESULT].contains(&tool.name.as_str()));
        let tools = usable.chain([ask]).filter_map(|ToolSchema { name, description, parameters }| {
            Some(Tool::new(name, description, parameters.to_value().as_object()?.clone()))
        });
        Ok(tools.collect())
    }

    /// Calls a tool with the being's rights, because the client is a model and not the user.
    async fn call(
        &self,
        session: &Session,
        tool: String,
        arguments: Map<String, Value>,
        work: &watch::Sender<Option<Seq>>,
    ) -> Result<ToolResult> {
        if tool != ASK {
            let call = CallTool::new(tool, Value::Object(arguments)).as_being(&self.being);
            return run_logging_questions(session, CallTool { pictures: true, ..call }, work).await;
        }
        let AskBeing { message } =
            serde_json::from_value(arguments.into()).map_err(|_| Error::invalid("`message` is missing"))?;
        let ask = Ask { relayed: true, ..Ask::new(&self.being, message) };
        let asked = run_logging_questions(session, ask, work).await?;
        Ok(ToolResult::of(json!(asked)))
    }
}

/// Runs a command, and logs how the user can answer its questions, because the client can't. `work` gets
/// the id of its turn or call.
async fn run_logging_questions<C: Command<Item = Update>>(
    session: &Session,
    command: C,
    work: &watch::Sender<Option<Seq>>,
) -> Result<C::Output> {
    let note = |update| {
        if let Update::Accepted { turn: id, .. } | Update::ToolCalled { call: id, .. } = update {
            work.send_modify(|work| *work = work.or(Some(id)));
        }
        if let Update::Question { approval: Approval { id, tool, .. } } = update {
            let silica = session.engine.command_line();
            output::hint(&format!("{tool} waits for the user: {silica} approvals allow {id}"));
        }
    };
    session.engine.run_each(command, note).await
}

struct Handler(mpsc::Sender<Request>);

impl Handler {
    async fn request<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T, ErrorData> {
        let (sender, answer) = oneshot::channel();
        let _ = self.0.send(request(sender)).await;
        answer.await.map_err(|_| ErrorData::internal_error("Silica is stopping", None))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let silica = Implementation::new("silica", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(silica)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.request(Request::List).await?;
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(error.message, None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call =
            |answer| Request::Call(request.name.into_owned(), request.arguments.unwrap_or_default(), answer);
        // Dropping the request's receiver has the main task cancel the call.
        let result = context.ct.run_until_cancelled(self.request(call)).await;
        let mut result = result.ok_or_else(|| ErrorData::internal_error("it was cancelled", None))??;
        let pictures = std::mem::take(&mut result.pictures);
        let mut content = vec![ContentBlock::text(json!(result).to_string())];
        content.extend(
            pictures.into_iter().map(|picture| ContentBlock::image(picture.base64, picture.media_type)),
        );
        Ok(if result.ok { CallToolResult::success(content) } else { CallToolResult::error(content) }.into())
    }
}
