//! What Ollama tells of its models, and the window that each gets.

use std::{
    str::FromStr,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use serde_json::{Value, json};
use silica_events::{Dialect, ModelFault, Parameters};

use super::{
    Endpoint,
    connection::{Connection, send},
    survey::{entries, name},
};
use crate::{Message, ModelError, Prompt, Usage, encode, usage::tokens};

/// What Ollama gives a request that sets no window, on all but the largest graphics cards.
const DEFAULT_WINDOW: u32 = 4096;
/// The memory that a window chosen here should fill, within the two bounds below.
const CACHE_BYTES: u64 = 2 << 30;
const SMALLEST_CHOSEN_WINDOW: u64 = 8192;
const LARGEST_CHOSEN_WINDOW: u64 = 32768;
const MAX_MODELS_TRIED: usize = 32;
/// More tokens than a chat template puts around one message or call.
const TEMPLATE_TOKENS: usize = 64;

pub async fn ask(connection: &Connection, route: &str, body: Option<Value>) -> Result<Value, ModelError> {
    connection.ask(&format!("{}/api/{route}", connection.address.root), Dialect::Ollama, body).await
}

/// A model that an Ollama has on its own disk and that can call tools: one that is loaded
/// already, or else the one installed last. `None` if there is no such model.
pub async fn pick_ollama_model(endpoint: &Endpoint) -> Result<Option<String>, ModelError> {
    let connection = Connection::new(endpoint)?;
    let (all, loaded) = tokio::join!(ask(&connection, "tags", None), ask(&connection, "ps", None));
    let (all, loaded) = (all.map_err(|error| connection.attribute(error))?, loaded.unwrap_or_default());
    // Ollama lists the newest first.
    let models = [&loaded, &all].into_iter().filter_map(entries).flatten().filter_map(name);
    for model in models.take(MAX_MODELS_TRIED) {
        match Installed::ask(&connection, model).await {
            Ok(installed) if installed.can("tools") && !installed.is_remote() => {
                return Ok(Some(model.to_owned()));
            }
            // One damaged model must not hide the others.
            Err(error) if matches!(error.fault, ModelFault::Unreachable | ModelFault::Broken) => {
                return Err(connection.attribute(error));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Ollama's description of a model.
#[derive(Default)]
pub struct Installed(Value);

impl Installed {
    pub async fn ask(connection: &Connection, model: &str) -> Result<Self, ModelError> {
        ask(connection, "show", Some(json!({"model": model}))).await.map(Self)
    }

    pub fn can(&self, capability: &str) -> bool {
        self.0["capabilities"].as_array().is_some_and(|all| all.iter().any(|one| one == capability))
    }

    /// Zero if Ollama doesn't tell.
    pub fn parameter_count(&self) -> u64 {
        self.0["model_info"]["general.parameter_count"].as_u64().unwrap_or(0)
    }

    /// Whether Ollama only passes requests on to its cloud.
    pub fn is_remote(&self) -> bool {
        self.0["remote_host"].as_str().is_some_and(|host| !host.is_empty())
    }

    /// The context window to ask for. Ollama allocates all of it when the model loads, which for the
    /// model's full window can be tens of gigabytes.
    pub fn suitable_window(&self) -> u32 {
        let affordable = self.cache_bytes_per_token().map_or(0, |bytes| CACHE_BYTES / bytes / 1024 * 1024);
        let affordable = affordable.clamp(SMALLEST_CHOSEN_WINDOW, LARGEST_CHOSEN_WINDOW) as u32;
        let elsewhere = self.trained_window().filter(|_| self.is_remote());
        self.capped(elsewhere.or(self.configured_window()).unwrap_or(affordable))
    }

    fn capped(&self, window: u32) -> u32 {
        window.min(self.trained_window().unwrap_or(u32::MAX))
    }

    fn trained_window(&self) -> Option<u32> {
        self.figure("context_length")
    }

    /// The `num_ctx` of the Modelfile.
    fn configured_window(&self) -> Option<u32> {
        self.parameter("num_ctx").filter(|&window| window > 0)
    }

    /// A `PARAMETER` of the Modelfile.
    pub fn parameter<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0["parameters"].as_str()?.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
    }

    /// A key and a value of 16-bit numbers for each head of each layer.
    fn cache_bytes_per_token(&self) -> Option<u64> {
        let heads = self.figure("attention.head_count")?;
        let width =
            self.figure("attention.key_length").or_else(|| Some(self.figure("embedding_length")? / heads))?;
        let factors =
            [self.figure("block_count")?, self.figure("attention.head_count_kv").unwrap_or(heads), width];
        factors
            .into_iter()
            .try_fold(4_u64, |bytes, factor| bytes.checked_mul(factor.into()))
            .filter(|&bytes| bytes > 0)
    }

    fn figure(&self, name: &str) -> Option<u32> {
        let info = &self.0["model_info"];
        tokens(&info[format!("{}.{name}", info["general.architecture"].as_str()?)])
    }
}

/// The window of an Ollama that is reached through `/v1`. There a request can neither set the window
/// nor forbid truncation, so all that can be done is to know its size and to notice a loss.
pub struct FixedWindow(AtomicU32);

impl FixedWindow {
    pub async fn ask(connection: &Connection, model: &str, installed: &Installed) -> Self {
        let window = match installed.configured_window() {
            Some(window) => window,
            None => loaded_window(connection, model).await.unwrap_or(DEFAULT_WINDOW),
        };
        Self(installed.capped(window).into())
    }

    pub fn tokens(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Fails if the reply that has just come was to only a part of the prompt.
    pub async fn check(
        &self,
        connection: &Connection,
        parameters: &Parameters,
        prompt: &Prompt,
        usage: Option<Usage>,
    ) -> Result<(), ModelError> {
        // Only now is the model sure to be loaded with the window that such requests get.
        if let Some(window) = loaded_window(connection, &parameters.model).await {
            self.0.store(window, Relaxed);
        }
        let window = self.tokens();
        let Some(Usage { prompt_tokens: counted, completion_tokens, .. }) = usage else { return Ok(()) };
        // Ollama cuts a single long message to exactly the window, and drops the prompt's start when a
        // reply outgrows it.
        let is_full = counted >= window.into() || counted + completion_tokens > window.into();
        // Otherwise it drops old messages, but only if the newest of them would not have fitted.
        let may_have_dropped = counted + most_message_tokens(prompt) as u64 > window.into();
        if !(is_full || may_have_dropped && overflows(connection, parameters, prompt, window).await) {
            return Ok(());
        }
        let message = format!(
            "left out a part of the prompt, which is larger than its window of {window} tokens. Take /v1 off \
             the URL so that the window can be set, or raise OLLAMA_CONTEXT_LENGTH"
        );
        let error = ModelError::new(ModelFault::Overflow, message);
        Err(ModelError { context_tokens: Some(window), maybe_charged: true, ..error })
    }
}

async fn loaded_window(connection: &Connection, model: &str) -> Option<u32> {
    let loaded = ask(connection, "ps", None).await.ok()?;
    let is_it = |listed: &str| listed == model || listed.strip_suffix(":latest") == Some(model);
    tokens(&entries(&loaded)?.iter().find(|entry| name(entry).is_some_and(is_it))?["context_length"])
}

/// The most tokens that any one message can have, since no token is shorter than a byte.
fn most_message_tokens(prompt: &Prompt) -> usize {
    let tokens = prompt.messages.iter().map(|message| match message {
        Message::User { text } => text.len(),
        Message::Picture(_) => DEFAULT_WINDOW as usize,
        Message::Result { content, images, .. } => content.len() + images.len() * DEFAULT_WINDOW as usize,
        Message::Assistant { text, reasoning, calls } => {
            let calls: usize = calls.iter().map(|call| call.arguments.as_str().len() + TEMPLATE_TOKENS).sum();
            text.len() + calls + reasoning.as_ref().map_or(0, |reasoning| reasoning.text.len())
        }
    });
    tokens.max().unwrap_or(0) + TEMPLATE_TOKENS
}

/// Asks the native API, which can refuse to truncate, for one token after the same prompt. A prompt
/// that fits is in Ollama's cache by now, and one that doesn't is refused at once.
async fn overflows(connection: &Connection, parameters: &Parameters, prompt: &Prompt, window: u32) -> bool {
    let (dialect, model) = (Dialect::Ollama, parameters.model.clone());
    let native =
        Parameters { dialect, model, context_tokens: window, max_output_tokens: 1, ..Parameters::default() };
    let (path, body) = (format!("{}/api/chat", connection.address.root), encode(&native, prompt));
    let answer = async { send(connection.post(&path, dialect, body.into()).await?).await };
    answer.await.is_err_and(|error| error.fault == ModelFault::Overflow)
}
