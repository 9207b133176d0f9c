//! What a model request is made of: its parameters, and a list of stored parts.

use serde::{Deserialize, Serialize};

use crate::{JsonText, Seq};

/// The form in which a provider wants requests. The bytes that each gives are frozen, because
/// recorded requests are joined again and compared; a change of form is a new variant. Settings name a
/// provider by its first form, and requests are sent in its [newest](Self::newest).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dialect {
    /// Chat completions as most servers take them, llama-server and vLLM among them.
    #[default]
    Compatible,
    /// OpenAI's own chat completions.
    #[serde(rename = "openai")]
    OpenAi,
    /// OpenRouter's chat completions.
    #[serde(rename = "openrouter")]
    OpenRouter,
    /// DeepSeek's chat completions.
    #[serde(rename = "deepseek")]
    DeepSeek,
    /// DashScope's chat completions.
    #[serde(rename = "dashscope")]
    DashScope,
    /// Gemini's chat completions.
    Gemini,
    /// Ollama's native API.
    Ollama,
    /// Anthropic Messages.
    Anthropic,
    /// The built-in model, which is in the process. Its requests are hashed as chat completions.
    Local,
    /// OpenAI's Responses API.
    #[serde(rename = "openai_responses")]
    OpenAiResponses,
    /// Mistral's chat completions.
    Mistral,
    /// Anthropic Messages, with thinking blocks kept in their places and each model's way to think less.
    #[serde(rename = "anthropic_2")]
    Anthropic2,
    /// OpenRouter's chat completions, with cache markers and the demands of the provider behind it.
    #[serde(rename = "openrouter_2")]
    OpenRouter2,
    /// Gemini's chat completions, with each model's lowest reasoning effort.
    #[serde(rename = "gemini_2")]
    Gemini2,
    /// Ollama's chat completions, where only `reasoning_effort` switches thinking off.
    OllamaCompatible,
}

impl Dialect {
    /// The form that new requests to this provider are sent in.
    pub fn newest(self) -> Self {
        match self {
            Self::OpenAi => Self::OpenAiResponses,
            Self::Anthropic => Self::Anthropic2,
            Self::OpenRouter => Self::OpenRouter2,
            Self::Gemini => Self::Gemini2,
            other => other,
        }
    }

    /// The provider that this form is for, as settings name it.
    pub fn provider(self) -> Self {
        match self {
            Self::OpenAiResponses => Self::OpenAi,
            Self::Anthropic2 => Self::Anthropic,
            Self::OpenRouter2 => Self::OpenRouter,
            Self::Gemini2 => Self::Gemini,
            Self::OllamaCompatible => Self::Compatible,
            other => other,
        }
    }
}

/// Which field of a chat completion carries the limit on output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenLimitField {
    /// `max_tokens`.
    #[default]
    MaxTokens,
    /// `max_completion_tokens`.
    MaxCompletionTokens,
}

/// Everything in a request that is not the prompt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    /// The form of the request.
    pub dialect: Dialect,
    /// The provider's name for the model.
    pub model: String,
    /// The window that prompt and output share.
    pub context_tokens: u32,
    /// The most that the model may write, reasoning included.
    pub max_output_tokens: u32,
    /// Where that limit goes.
    pub token_limit_field: TokenLimitField,
    /// `None` leaves it to the provider.
    pub temperature: Option<f64>,
    /// Whether the model is to reason first; `None` leaves it to the provider.
    pub thinking: Option<bool>,
}

/// A tool as a model is told of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSchema {
    /// The function's name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// A JSON Schema of one flat object.
    pub parameters: JsonText,
}

/// One piece of a request's messages, by reference to the event that holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// An event's text, said to the model. Neighbouring ones make one message.
    User(Seq),
    /// An event's text, introduced as the summary of what came before.
    Summary(Seq),
    /// An event's text, said by the model.
    Assistant(Seq),
    /// A `tool_called`, made by the assistant message before it.
    Call(Seq),
    /// A `tool_finished`.
    Result {
        /// Its position.
        finished: Seq,
        /// Where it is cut, if it is too long to show whole.
        max_bytes: Option<u32>,
        /// Whether its pictures are shown too.
        images: bool,
    },
    /// Any of the above retold as a line of a transcript, within a user message.
    Retold {
        /// Its position.
        event: Seq,
        /// Where it is cut, if it is too long to show whole.
        max_bytes: Option<u32>,
    },
    /// Like `Assistant`, but without its reasoning and without the signatures of its calls.
    AssistantWithoutReasoning(Seq),
    /// A `tool_finished` whose content is replaced by a note that it was left out.
    ResultLeftOut(Seq),
    /// A `bytes_stored` that is shown with the result or user message before it, under the type that its bytes have.
    Picture(Seq),
    /// A note in place of a `Picture`, which says that the provider doesn't take it.
    PictureLeftOut(Seq),
    /// A note in place of a `Picture`, which says that the model sees none.
    PictureUnseen(Seq),
    /// A note in place of a `Picture`, which says that the context window is too small for it.
    PictureWithoutRoom(Seq),
}

impl Part {
    /// The event that it refers to.
    pub fn event(self) -> Seq {
        match self {
            Self::User(event)
            | Self::Summary(event)
            | Self::Assistant(event)
            | Self::Call(event)
            | Self::Result { finished: event, .. }
            | Self::Retold { event, .. }
            | Self::AssistantWithoutReasoning(event)
            | Self::ResultLeftOut(event)
            | Self::Picture(event)
            | Self::PictureLeftOut(event)
            | Self::PictureUnseen(event)
            | Self::PictureWithoutRoom(event) => event,
        }
    }
}

/// A change that is made to prompts because a provider refused them as they were.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adjustment {
    /// The tool with this `schema_stored` is not offered.
    WithoutTool(Seq),
    /// This picture is not shown.
    WithoutPicture(Seq),
    /// The content of this `tool_finished` is not shown.
    WithoutResult(Seq),
    /// The reasoning of responses in this range of positions is not sent back. Ranges include both ends.
    WithoutReasoning(Seq, Seq),
    /// The messages of earlier turns in this range are not shown.
    WithoutHistory(Seq, Seq),
    /// The calls in this range and their results are shown as a transcript.
    CallsAsText(Seq, Seq),
    /// Requests are sent in Mistral's form.
    MistralForm,
}

/// A list, as a change from the same list in the request before.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListChange<T> {
    /// How many items stay at the start.
    pub keep: u32,
    /// What follows them.
    pub add: Vec<T>,
}

impl<T: Clone + PartialEq> ListChange<T> {
    /// The change that turns `before` into `after`.
    pub fn between(before: &[T], after: &[T]) -> Self {
        let keep = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        Self { keep: keep as u32, add: after.iter().skip(keep).cloned().collect() }
    }

    /// Makes the change.
    pub fn apply(&self, list: &mut Vec<T>) {
        list.truncate(self.keep as usize);
        list.extend_from_slice(&self.add);
    }
}
