//! A named way to a model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_events::{Dialect, TokenLimitField};

use crate::{Error, Result, secrets};

/// The profile that the `SILICA_MODEL_URL` variable stands for.
pub const ENVIRONMENT_PROFILE: &str = "Default";
/// The profile that is tried when nothing is configured and no key is found.
pub const OLLAMA_PROFILE: &str = "Ollama";
/// As a profile's model: one that the endpoint has.
pub const ANY_MODEL: &str = "auto";
/// The secret that holds the key for `SILICA_MODEL_URL`.
pub const API_KEY_VARIABLE: &str = "SILICA_API_KEY";

/// The settings under `AIClients.<name>.`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Profile {
    /// The endpoint. One that ends in `/v1` is taken as OpenAI-compatible.
    pub url: Option<String>,
    /// The provider's name for the model, or `auto` for one that the endpoint has.
    pub model: Option<String>,
    /// The name of the secret that holds the key, never the key itself.
    pub api_key: Option<String>,
    /// `compatible`, `openai`, `openrouter`, `deepseek`, `dashscope`, `gemini`, `ollama` or `anthropic`. Unset, it is detected.
    #[schemars(with = "Option<String>")]
    pub provider: Option<Dialect>,
    /// The model's window, where the endpoint doesn't tell.
    pub context_tokens: Option<u32>,
    /// The most that the model may write in one reply. Unset, a quarter of the window, up to 8,192.
    pub max_output_tokens: Option<u32>,
    /// `max_tokens` or `max_completion_tokens`. Unset, the one that the provider takes.
    #[schemars(with = "Option<String>")]
    pub token_limit_field: Option<TokenLimitField>,
    /// Unset, the provider's default.
    pub temperature: Option<f64>,
    /// Whether the model reasons first. Unset, the provider's default.
    pub thinking: Option<bool>,
    /// Whether the model is shown pictures. Unset, it is detected.
    pub sees_images: Option<bool>,
    /// The profile to use for the rest of a turn once this one has failed.
    pub fallback: Option<String>,
    /// The price of a million prompt tokens.
    pub input_price: Option<f64>,
    /// The price of a million output tokens.
    pub output_price: Option<f64>,
    /// The price of a million prompt tokens read from a cache. Unset, the input price.
    pub cache_read_price: Option<f64>,
    /// The price of a million prompt tokens written to a cache. Unset, 1.25 times the input price.
    pub cache_write_price: Option<f64>,
}

impl Profile {
    /// The profiles that exist before any is configured.
    pub(super) fn defaults() -> BTreeMap<String, Self> {
        let profile = |url: &str, model: &str, key: Option<&str>| Self {
            url: Some(url.to_owned()),
            model: Some(model.to_owned()),
            api_key: key.map(str::to_owned),
            ..Self::default()
        };
        let hosted = silica_models::USUAL_PROVIDERS.iter();
        let hosted =
            hosted.map(|usual| (usual.name, profile(usual.url, usual.model, Some(usual.key_variable))));
        let others = [
            (OLLAMA_PROFILE, profile(silica_models::OLLAMA_URL, ANY_MODEL, None)),
            (ENVIRONMENT_PROFILE, Self { api_key: Some(API_KEY_VARIABLE.to_owned()), ..Self::default() }),
        ];
        hosted.chain(others).map(|(name, profile)| (name.to_owned(), profile)).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        self.api_key.as_deref().map_or(Ok(()), secrets::check_name)?;
        let prices = [self.input_price, self.output_price, self.cache_read_price, self.cache_write_price];
        if prices.into_iter().chain([self.temperature]).flatten().any(|number| number < 0.0) {
            return Err(Error::invalid("it can't be negative"));
        }
        if self.context_tokens.is_some_and(|tokens| tokens < 512) {
            return Err(Error::invalid("a window has at least 512 tokens"));
        }
        if self.max_output_tokens == Some(0) {
            return Err(Error::invalid("it can't be zero"));
        }
        let has_password = |url: &str| url::Url::parse(url).is_ok_and(|url| url.password().is_some());
        if self.url.as_deref().is_some_and(has_password) {
            return Err(Error::invalid("a URL can't hold a password; name a secret in ApiKey"));
        }
        Ok(())
    }
}
