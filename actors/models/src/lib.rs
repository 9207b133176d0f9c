//! Clients for language models, and repair of what they send.
#![allow(unused, missing_docs, clippy::all)]

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use silica_events::{Dialect, Finish, JsonText, ModelFault, Parameters, Reasoning, Repair, ToolSchema};

/// What a model is shown, in no provider's form.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompt {
    pub system: String,
    pub tools: Vec<ToolSchema>,
    pub messages: Vec<Message>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User {
        text: String,
    },
    Assistant {
        text: String,
        reasoning: Option<Reasoning>,
        calls: Vec<Call>,
    },
    /// Follows its call's message; every call has one, in order.
    Result {
        call_id: String,
        tool: String,
        content: String,
        failed: bool,
        images: Vec<Image>,
    },
}

/// A call that the model made earlier. Its id is unique within the prompt and not empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub arguments: JsonText,
    pub verbatim: Option<JsonText>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

/// The body of a streaming request. Pure and frozen.
pub fn encode(parameters: &Parameters, prompt: &Prompt) -> Vec<u8> {
    todo!()
}

/// One model call. `body` is `encode(&parameters, &prompt)`, and is what HTTP clients send.
#[derive(Debug, Clone)]
pub struct Request {
    pub parameters: Parameters,
    pub prompt: Prompt,
    pub body: Bytes,
}

/// A piece of a reply that is still being written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
}

/// A call as the model wrote it. The id may be empty, and the arguments anything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WrittenCall {
    pub id: String,
    pub tool: String,
    pub arguments: String,
    pub verbatim: Option<JsonText>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// All of the prompt, cached or not.
    pub prompt_tokens: u64,
    /// How much of it was read from a cache.
    pub cache_read_tokens: u64,
    /// How much of it was written to a cache, where that costs extra.
    pub cache_write_tokens: u64,
    pub completion_tokens: u64,
}

/// A whole reply. It may be empty; the caller decides what that means.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub reasoning: Option<Reasoning>,
    pub calls: Vec<WrittenCall>,
    pub finish: Finish,
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub fault: ModelFault,
    /// Names the endpoint and the cause, and says what to do.
    pub message: String,
    /// Whether the same request could succeed later.
    pub retryable: bool,
    pub retry_after: Option<Duration>,
    /// The window, where an overflow told it.
    pub context_tokens: Option<u32>,
    /// Whether the provider had begun to answer, or may have, and so may charge for it.
    pub maybe_charged: bool,
}

impl ModelError {
    /// With the fault's usual `retryable` and `maybe_charged`.
    pub fn new(fault: ModelFault, message: impl Into<String>) -> Self {
        todo!()
    }
    /// How long to wait before attempt `failures + 1`: Retry-After if given, else exponential back-off with jitter derived from `seed`. `None` if not worth retrying.
    pub fn wait(&self, failures: u32, seed: u64) -> Option<Duration> {
        todo!()
    }
}

/// What is known of a model before it is called.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Description {
    pub dialect: Dialect,
    pub context_tokens: Option<u32>,
    pub sees_images: bool,
    /// Whether it runs on this machine, and so costs nothing.
    pub local: bool,
}

/// A language model. One call is one attempt; dropping the future cancels it.
#[async_trait]
pub trait Model: Send + Sync + 'static {
    async fn describe(&self) -> Result<Description, ModelError> {
        Ok(Description::default())
    }

    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError>;
}

/// Where and how a provider is reached. `Debug` hides the key.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub url: String,
    pub model: String,
    pub api_key: Option<String>,
    /// `None` is detected.
    pub dialect: Option<Dialect>,
    pub first_byte_timeout: Duration,
    pub idle_timeout: Duration,
}

/// A model behind HTTP. Making one does no I/O; a successful description is remembered.
pub struct Provider(());

impl Provider {
    pub fn new(endpoint: Endpoint) -> Result<Self, ModelError> {
        todo!()
    }
    /// The names of the models that the endpoint offers.
    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        todo!()
    }
}

#[async_trait]
impl Model for Provider {
    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        todo!()
    }
}

/// Usable arguments: a JSON object. With no repairs, the text is exactly what was written (or `{}` for blank text).
#[derive(Debug, Clone, PartialEq)]
pub struct Arguments {
    pub json: JsonText,
    pub repairs: Vec<Repair>,
}

/// Why arguments can't be used, worded for the model that wrote them.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Defect(pub String);

/// Parses strictly, and repairs only if that fails; then mends values whose type differs from `schema`'s.
/// `cut` says that the token limit ended the reply in or right after this call: then only what parses strictly, and is not blank, is usable.
pub fn read_arguments(
    written: &str,
    schema: Option<&serde_json::Value>,
    cut: bool,
) -> Result<Arguments, Defect> {
    todo!()
}

/// The calls that a reply's text consists of, if it is nothing but calls (of tools for which `is_tool` holds, unless explicitly tagged as a call).
pub fn calls_in_text(text: &str, is_tool: &dyn Fn(&str) -> bool) -> Option<Vec<WrittenCall>> {
    todo!()
}

/// The first JSON value in Markdown or prose that is a `T`.
pub fn find_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Defect> {
    todo!()
}
