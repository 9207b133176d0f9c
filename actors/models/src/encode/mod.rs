//! The bytes of a request in each provider's form.
//!
//! They are frozen: an audit encodes recorded prompts again and compares hashes, so any change of
//! output here needs a new [`Dialect`]. What changes least comes first in a body, and what may
//! differ from round to round comes after the messages.

mod anthropic;
mod body;
mod chat;
mod families;
mod groups;
mod names;
mod ollama;
mod responses;

use silica_events::{Dialect, Parameters, TokenLimitField};

use self::body::Body;
pub(crate) use self::{families::generation, names::tool_name};
use crate::{Message, Prompt};

/// The body of a streaming request. Pure and frozen.
pub fn encode(parameters: &Parameters, prompt: &Prompt) -> Vec<u8> {
    let mut body = Body::with_capacity(likely_bytes(prompt));
    body.raw(r#"{"model":"#).string(&parameters.model);
    match parameters.dialect {
        Dialect::Ollama => ollama::write(&mut body, parameters, prompt),
        Dialect::Anthropic | Dialect::Anthropic2 => anthropic::write(&mut body, parameters, prompt),
        Dialect::OpenAiResponses => responses::write(&mut body, parameters, prompt),
        _ => chat::write(&mut body, parameters, prompt),
    }
    body.raw("}");
    body.into_bytes()
}

/// Where a dialect's servers expect the limit on output. Only OpenAI needs the newer field, and
/// Ollama's chat completions ignore it.
pub fn default_token_limit_field(dialect: Dialect) -> TokenLimitField {
    match dialect.provider() {
        Dialect::OpenAi => TokenLimitField::MaxCompletionTokens,
        _ => TokenLimitField::MaxTokens,
    }
}

/// Enough that the buffer seldom has to grow. It is rounded up, so that the allocator can give a round the
/// buffer of the one before.
fn likely_bytes(prompt: &Prompt) -> usize {
    const FRAMING: usize = 128;
    let tools = prompt.tools.iter().map(|tool| tool.description.len() + tool.parameters.as_str().len());
    let messages = prompt.messages.iter().map(|message| match message {
        Message::User { text } => text.len(),
        Message::Picture(image) => image.bytes.len() / 3 * 4,
        Message::Assistant { text, reasoning, calls } => {
            let calls: usize = calls.iter().map(|call| call.arguments.as_str().len() + FRAMING).sum();
            text.len() + calls + reasoning.as_ref().map_or(0, |reasoning| reasoning.text.len())
        }
        Message::Result { content, images, .. } => {
            content.len() + images.iter().map(|image| image.bytes.len() / 3 * 4).sum::<usize>()
        }
    });
    let bytes = prompt.system.len() + tools.chain(messages).map(|bytes| bytes + FRAMING).sum::<usize>();
    (bytes + bytes / 8 + 2 * FRAMING).next_power_of_two()
}

/// The temperature, if JSON can hold it.
fn temperature(parameters: &Parameters) -> Option<f64> {
    parameters.temperature.filter(|temperature| temperature.is_finite())
}
