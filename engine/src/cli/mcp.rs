//! `silica mcp`: a being's tools, and the being itself, for any MCP client on stdin and stdout.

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
use serde_json::{Map, Value, json};
use silica_core::{
    Error, Result,
    directory::CURATOR,
    prompt::{LOAD_TOOLS, READ_RESULT},
};
use tokio::sync::{mpsc, oneshot};

use super::{
    Session,
    failure::Outcome,
    output::{self, Style},
};
use crate::commands::{Ask, CallTool, Command, ListTools, ToolResult, Update};

const ASK: &str = "ask_being";
const MOST_AT_ONCE: usize = 64;
const LONGEST_MESSAGE_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The being whose tools and rights the client gets
    #[arg(long = "as", value_name = "BEING", default_value = CURATOR)]
    being: String,
}

/// What the client wants. The protocol's tasks pass it here, where the link to the engine is.
enum Wish {
    List(oneshot::Sender<Result<Vec<Tool>>>),
    Call(String, Map<String, Value>, oneshot::Sender<ToolResult>),
}

impl Arguments {
    pub async fn run(self, session: &Session) -> Outcome {
        self.tools(session).await?;
        let (sender, mut wishes) = mpsc::channel(1);
        let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout())
            .with_max_line_length(LONGEST_MESSAGE_BYTES);
        // A client may begin with its first request, so wishes are granted from the start.
        let mut connected = std::pin::pin!(async {
            match Front(sender).serve(transport).await {
                Ok(server) => server.waiting().await.map(drop).map_err(|error| error.to_string()),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(error.to_string()),
            }
        });
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(wish) = wishes.recv(), if running.len() < MOST_AT_ONCE => running.push(self.grant(session, wish)),
                Some(()) = running.next() => {}
                ended = &mut connected => {
                    return ended.map_err(|error| Error::failed(format!("the MCP client went wrong: {error}")).into());
                }
            }
        }
    }

    async fn grant(&self, session: &Session, wish: Wish) {
        match wish {
            Wish::List(answer) => drop(answer.send(self.tools(session).await)),
            Wish::Call(tool, arguments, answer) => {
                drop(answer.send(self.call(session, tool, arguments).await.unwrap_or_else(Into::into)))
            }
        }
    }

    async fn tools(&self, session: &Session) -> Result<Vec<Tool>> {
        let listed = session
            .link
            .run(ListTools { as_being: Some(self.being.clone()), ..ListTools::default() })
            .await?;
        let ask = json!({
            "name": ASK,
            "description": format!("Send {} a message and wait for its reply. It remembers the conversation, and uses its own tools.", self.being),
            "parameters": {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
        });
        let functions = listed.items.iter().map(|tool| &tool["function"]).chain([&ask]);
        // Those two only mean something inside a turn.
        let tools = functions
            .filter(|function| function["name"] != LOAD_TOOLS && function["name"] != READ_RESULT)
            .filter_map(|function| {
                let text = |field: &str| function[field].as_str().map(str::to_owned);
                Some(Tool::new(
                    text("name")?,
                    text("description")?,
                    function["parameters"].as_object()?.clone(),
                ))
            });
        Ok(tools.collect())
    }

    /// Always with the being's rights: the client is a model too, not the user.
    async fn call(
        &self,
        session: &Session,
        tool: String,
        arguments: Map<String, Value>,
    ) -> Result<ToolResult> {
        if tool != ASK {
            let call = CallTool::new(tool, Value::Object(arguments)).as_being(&self.being);
            return noting_questions(session, CallTool { pictures: true, ..call }).await;
        }
        let message = arguments
            .get("message")
            .and_then(Value::as_str)
            .ok_or_else(|| Error::invalid("`message` is missing"))?;
        let asked = noting_questions(session, Ask::new(&self.being, message)).await?;
        Ok(ToolResult::of(json!(asked)))
    }
}

/// The client can't answer the gate's questions, so its log says how the user can.
async fn noting_questions<C: Command<Item = Update>>(session: &Session, command: C) -> Result<C::Output> {
    let (sender, mut updates) = mpsc::channel(16);
    let note = async {
        while let Some(update) = updates.recv().await {
            if let Update::Question { approval } = update {
                let (silica, id) = (session.link.command_line(), approval.id);
                output::note(
                    Style::Dim,
                    &format!("{} waits for the user: {silica} approvals allow {id}", approval.tool),
                );
            }
        }
    };
    tokio::join!(session.link.run_with(command, Some(sender)), note).0
}

struct Front(mpsc::Sender<Wish>);

impl Front {
    async fn wish<T>(&self, wish: impl FnOnce(oneshot::Sender<T>) -> Wish) -> Result<T, ErrorData> {
        let (sender, answer) = oneshot::channel();
        let _ = self.0.send(wish(sender)).await;
        answer.await.map_err(|_| ErrorData::internal_error("Silica is stopping", None))
    }
}

impl ServerHandler for Front {
    fn get_info(&self) -> ServerConfig {
        let silica = Implementation::new("silica", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(silica)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.wish(Wish::List).await?;
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(error.message, None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut result = self
            .wish(|answer| {
                Wish::Call(request.name.into_owned(), request.arguments.unwrap_or_default(), answer)
            })
            .await?;
        let pictures = std::mem::take(&mut result.pictures);
        let mut content = vec![ContentBlock::text(json!(result).to_string())];
        content.extend(
            pictures.into_iter().map(|picture| ContentBlock::image(picture.base64, picture.media_type)),
        );
        Ok(if result.ok { CallToolResult::success(content) } else { CallToolResult::error(content) }.into())
    }
}
