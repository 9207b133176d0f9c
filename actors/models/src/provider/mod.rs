//! A model behind HTTP.

mod address;
mod connection;
mod embeddings;
mod ollama;
mod price_table;
mod receive;
mod survey;
mod usual;

use std::{fmt, time::Duration};

use async_trait::async_trait;
use silica_events::{Dialect, ModelFault};
use tokio::sync::OnceCell;

pub use self::{
    address::{is_same_host, is_unknown_host, ollama_url},
    connection::{http_client, retry_after},
    ollama::pick_ollama_model,
    usual::{
        HUGGING_FACE, OLLAMA_URL, USUAL_PROVIDERS, UsualProvider, hugging_face_token, usual_context_tokens,
    },
};
use self::{connection::Connection, survey::Survey};
use crate::{Delta, Description, Message, Model, ModelError, Prompt, Reply, Request, encode::tool_name};

/// Where and how a provider is reached. `Debug` hides the key and the headers.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// The base URL, in any of the ways that people write it.
    pub url: String,
    /// The provider's name for the model.
    pub model: String,
    /// `None` or blank sends no key.
    pub api_key: Option<String>,
    /// Names and values that go with every request. They replace Silica's own of the same name.
    pub headers: Vec<(String, String)>,
    /// `None` is detected.
    pub dialect: Option<Dialect>,
    /// How long the model may take to begin its reply.
    pub first_byte_timeout: Duration,
    /// How long it may then be silent.
    pub idle_timeout: Duration,
}

impl Endpoint {
    /// Without a key, and with timeouts that suit a model on a laptop.
    pub fn new(url: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            model: model.into(),
            api_key: None,
            headers: Vec::new(),
            dialect: None,
            first_byte_timeout: Duration::from_secs(600),
            idle_timeout: Duration::from_secs(180),
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A URL can hold a password or a key too.
        let url = address::Address::parse(&self.url).map(|address| address.to_string());
        f.debug_struct("Endpoint")
            .field("url", &url.as_deref().unwrap_or("(invalid)"))
            .field("model", &self.model)
            .field("api_key", &self.api_key.as_ref().map(|_| "(hidden)"))
            .field("dialect", &self.dialect)
            .field("first_byte_timeout", &self.first_byte_timeout)
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}

/// A model behind HTTP. Making one does no I/O; a successful description is remembered.
pub struct Provider {
    endpoint: Endpoint,
    connection: Connection,
    survey: OnceCell<Survey>,
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provider").field(&self.endpoint).finish()
    }
}

impl Provider {
    /// Fails if the URL, the key or a header can't be right.
    pub fn new(endpoint: Endpoint) -> Result<Self, ModelError> {
        let connection = Connection::new(&endpoint)?;
        Ok(Self { endpoint, connection, survey: OnceCell::new() })
    }

    /// The names of the models that the endpoint offers.
    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        let names = async { self.survey().await?.model_names(&self.connection).await };
        names.await.map_err(|error| self.connection.attribute(error))
    }

    async fn survey(&self) -> Result<&Survey, ModelError> {
        self.survey.get_or_try_init(|| Survey::take(&self.connection, &self.endpoint)).await
    }

    async fn attempt(
        &self,
        Request { parameters, prompt, body, .. }: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        let (dialect, address, survey) = (parameters.dialect, &self.connection.address, self.survey.get());
        let base = survey.map_or(&address.base, |survey| &survey.base);
        let path = match dialect {
            Dialect::Ollama => format!("{}/api/chat", address.root),
            Dialect::Anthropic | Dialect::Anthropic2 => format!("{base}/messages"),
            Dialect::OpenAiResponses => format!("{base}/responses"),
            _ => format!("{base}/chat/completions"),
        };
        let request = self.connection.post(&path, dialect.provider(), body).await?;
        let mut reply = receive::receive(request, dialect, &self.endpoint, on_delta).await?;
        if let Some(window) = survey.and_then(|survey| survey.fixed_window.as_ref()) {
            window.check(&self.connection, &parameters, &prompt, reply.usage).await?;
        }
        restore_names(&mut reply, &prompt);
        Ok(reply)
    }
}

#[async_trait]
impl Model for Provider {
    async fn describe(&self) -> Result<Description, ModelError> {
        let survey = self.survey().await.map_err(|error| self.connection.attribute(error))?;
        let mut description = survey.description();
        if survey.fixed_window.is_some() && description.dialect == Dialect::Compatible {
            description.dialect = Dialect::OllamaCompatible;
        }
        Ok(description)
    }

    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        self.attempt(request, on_delta).await.map_err(|error| self.connection.attribute(error))
    }
}

/// Gives a tool that was shown under a changed name its own name back.
fn restore_names(reply: &mut Reply, prompt: &Prompt) {
    let offered = prompt.tools.iter().map(|tool| &tool.name);
    let used = prompt.messages.iter().filter_map(|message| match message {
        Message::Result { tool, .. } => Some(tool),
        _ => None,
    });
    for call in &mut reply.calls {
        if let Some(name) = offered.clone().chain(used.clone()).find(|name| tool_name(name) == call.tool) {
            call.tool.clone_from(name);
        }
    }
}

fn misconfigured(message: impl Into<String>) -> ModelError {
    ModelError::new(ModelFault::Rejected, message)
}
