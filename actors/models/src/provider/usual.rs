//! What to use when nothing is configured.

use silica_events::Dialect;

/// Where Ollama listens unless told otherwise.
pub const OLLAMA_URL: &str = "http://127.0.0.1:11434";

/// A provider whose key people keep in a well-known variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UsualProvider {
    /// Its name, for people.
    pub name: &'static str,
    /// The environment variable.
    pub key_variable: &'static str,
    /// Its base URL.
    pub url: &'static str,
    /// A model of moderate price that calls tools well.
    pub model: &'static str,
    /// The form of its requests.
    pub dialect: Dialect,
}

/// The usual providers, in the order in which to look for their keys.
pub const USUAL_PROVIDERS: [UsualProvider; 6] = [
    UsualProvider {
        name: "OpenAI",
        key_variable: "OPENAI_API_KEY",
        url: "https://api.openai.com/v1",
        model: "gpt-6-luna",
        dialect: Dialect::OpenAi,
    },
    UsualProvider {
        name: "Anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        url: "https://api.anthropic.com",
        model: "claude-sonnet-4-6",
        dialect: Dialect::Anthropic,
    },
    UsualProvider {
        name: "OpenRouter",
        key_variable: "OPENROUTER_API_KEY",
        url: "https://openrouter.ai/api/v1",
        model: "openai/gpt-6-luna",
        dialect: Dialect::OpenRouter,
    },
    UsualProvider {
        name: "DeepSeek",
        key_variable: "DEEPSEEK_API_KEY",
        url: "https://api.deepseek.com/v1",
        model: "deepseek-flash",
        dialect: Dialect::DeepSeek,
    },
    UsualProvider {
        name: "DashScope",
        key_variable: "DASHSCOPE_API_KEY",
        url: "https://dashscope.aliyuncs.com/compatible-mode/v1",
        model: "qwen-plus",
        dialect: Dialect::DashScope,
    },
    UsualProvider {
        name: "Gemini",
        key_variable: "GEMINI_API_KEY",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        model: "gemini-flash-latest",
        dialect: Dialect::Gemini,
    },
];

/// A window that a hosted provider's current models all have, for when neither the endpoint nor the
/// user tells. `None` for the dialects that any model may be behind.
pub fn usual_context_tokens(dialect: Dialect) -> Option<u32> {
    match dialect {
        Dialect::Anthropic => Some(200_000),
        Dialect::OpenAi | Dialect::DeepSeek | Dialect::DashScope | Dialect::Gemini => Some(128_000),
        _ => None,
    }
}
