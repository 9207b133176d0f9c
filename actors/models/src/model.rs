//! What every model does: it takes a request and gives a reply.

use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use silica_events::{Dialect, Finish, JsonText, Parameters, Reasoning, Scenario};

use crate::{ModelError, Price, Prompt, Usage, encode};

/// One model call. `body` is `encode(&parameters, &prompt)`, and is what HTTP clients send.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// All but the prompt.
    pub parameters: Parameters,
    /// What the model is shown.
    pub prompt: Prompt,
    /// Both, in the provider's form.
    pub body: Bytes,
    /// Set for a turn, if the model's description asks for `short_functions`.
    pub occasion: Option<Occasion>,
    /// What the reply must follow, in llguidance's Lark dialect. Only the built-in model reads it.
    pub grammar: Option<String>,
    /// What the engine needs to record the requests that are made from this one.
    #[doc(hidden)]
    pub origin: Option<Arc<dyn Any + Send + Sync>>,
}

/// What a turn is about, apart from the prompt's wording.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Occasion {
    /// The turn's message or briefing, without what the engine puts before it.
    pub message: String,
    /// The kind of turn.
    pub scenario: Scenario,
    /// The names of the built-in tools that the being has.
    pub tools: Vec<String>,
}

impl Request {
    /// Encodes the body.
    pub fn new(parameters: Parameters, prompt: Prompt) -> Self {
        let body = encode(&parameters, &prompt).into();
        Self::encoded(parameters, prompt, body)
    }

    /// With a body that is encoded already.
    #[doc(hidden)]
    pub fn encoded(parameters: Parameters, prompt: Prompt, body: Bytes) -> Self {
        Self { parameters, prompt, body, occasion: None, grammar: None, origin: None }
    }
}

/// A piece of a reply that is still being written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// Of what the model says.
    Text(&'a str),
    /// Of what it thinks.
    Reasoning(&'a str),
    /// No piece, but the bytes written so far, calls included. The first says that the provider has
    /// accepted the request.
    Written(usize),
    /// No piece. The model is at work, though it may show nothing yet.
    Begun,
}

/// A call as the model wrote it. The id may be empty, and the arguments anything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WrittenCall {
    /// The provider's id.
    pub id: String,
    /// The name, which may be no tool's.
    pub tool: String,
    /// For [`read_arguments`](crate::read_arguments).
    pub arguments: String,
    /// A signature that must go back exactly as it came.
    pub verbatim: Option<JsonText>,
}

/// A whole reply. It may be empty; the caller decides what that means.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    /// What the model said.
    pub text: String,
    /// What it thought.
    pub reasoning: Option<Reasoning>,
    /// The tools that it calls, in order.
    pub calls: Vec<WrittenCall>,
    /// Why it stopped.
    pub finish: Finish,
    /// `None` if the provider didn't tell.
    pub usage: Option<Usage>,
}

/// What is known of a model before it is called.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Description {
    /// The form in which it wants requests.
    pub dialect: Dialect,
    /// The window, where the endpoint tells. For [`Dialect::Ollama`], where each request sets the
    /// window, it is a size that suits the model.
    pub context_tokens: Option<u32>,
    /// The most that it can write in one reply, where the endpoint tells.
    pub max_output_tokens: Option<u32>,
    /// Whether it is known to reason before it answers.
    pub reasons: bool,
    /// Its price, where the endpoint tells.
    pub price: Option<Price>,
    /// Who sells it, by the price table's name for them, if the host tells.
    pub vendor: Option<&'static str>,
    /// The temperature that it was set up with, where the endpoint would not use it unasked.
    pub temperature: Option<f64>,
    /// Whether it is known to take pictures.
    pub sees_images: bool,
    /// Whether it runs on the user's own hardware, and so costs nothing.
    pub local: bool,
    /// The model's name, if the profile left the choice to it.
    pub model: Option<String>,
    /// Whether the endpoint says that it has fewer than four billion parameters.
    pub is_small: bool,
    /// Whether it calls the built-in tools without being shown them. Its requests have only the tools that were
    /// added, and an [`Occasion`].
    pub short_functions: bool,
    /// Whether [`Model::prepare`] has a download to make.
    pub needs_download: bool,
}

/// What the user is told while a model gets ready.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preparation {
    /// A sentence or two.
    Notice(String),
    /// How far a long step has come.
    Progress {
        /// The step.
        what: String,
        /// In bytes or tokens.
        done: u64,
        /// In the same unit.
        total: u64,
    },
}

/// A language model. One call is one attempt; dropping the future cancels it.
#[async_trait]
pub trait Model: Send + Sync + 'static {
    /// Finds out what the model is.
    async fn describe(&self) -> Result<Description, ModelError> {
        Ok(Description::default())
    }

    /// Gets ready for a call, with no time limit. Returns whether that changed the description.
    async fn prepare(&self, _report: &mut (dyn FnMut(Preparation) + Send)) -> Result<bool, ModelError> {
        Ok(false)
    }

    /// Asks once, and shows the reply to `on_delta` as it is written.
    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError>;
}

/// Embedding models that run in this process. A name is a folder's path, or `OWNER/MODEL` on the model hub.
#[async_trait]
pub trait EmbeddingModels: Send + Sync {
    /// Whether a model is on this machine.
    fn has(&self, name: &str) -> bool;

    /// Downloads a model if it is missing, and checks that it loads.
    async fn fetch(&self, name: &str, report: &mut (dyn FnMut(Preparation) + Send))
    -> Result<(), ModelError>;

    /// One vector for each text. It is empty if the model can't read the text.
    async fn embed(&self, name: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError>;
}
