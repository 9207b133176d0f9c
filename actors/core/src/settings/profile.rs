//! A named way to a model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_events::{Dialect, TokenLimitField};

use crate::{Error, Result, secrets, text::same_name};

/// The profile that the `SILICA_MODEL_URL` variable stands for.
pub const ENVIRONMENT_PROFILE: &str = "Default";
/// The profile that is tried when nothing is configured and no key is found.
pub const OLLAMA_PROFILE: &str = "Ollama";
/// The built-in model's profile, which is the last resort.
pub const LOCAL_PROFILE: &str = "Local";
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
    /// `compatible`, `openai`, `openrouter`, `deepseek`, `dashscope`, `gemini`, `ollama`, `anthropic` or `local`. Unset, it is detected.
    #[schemars(with = "Option<String>")]
    pub provider: Option<Dialect>,
    /// The model's window. Unset, what the endpoint tells, or what the provider's models have, or 32,768.
    pub context_tokens: Option<u32>,
    /// The most that the model may write in one reply. Unset, a quarter of the window, up to 8,192.
    pub max_output_tokens: Option<u32>,
    /// `max_tokens` or `max_completion_tokens`. Unset, the one that the provider takes.
    #[schemars(with = "Option<String>")]
    pub token_limit_field: Option<TokenLimitField>,
    /// How freely the model chooses its words. Unset, the provider's default.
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
        let local =
            Self { model: Some(ANY_MODEL.to_owned()), provider: Some(Dialect::Local), ..Self::default() };
        let others = [
            (LOCAL_PROFILE, local),
            (OLLAMA_PROFILE, profile(silica_models::OLLAMA_URL, ANY_MODEL, None)),
            (ENVIRONMENT_PROFILE, Self { api_key: Some(API_KEY_VARIABLE.to_owned()), ..Self::default() }),
        ];
        hosted.chain(others).map(|(name, profile)| (name.to_owned(), profile)).collect()
    }

    /// The prices that are set.
    pub fn prices(&self) -> impl Iterator<Item = f64> {
        [self.input_price, self.output_price, self.cache_read_price, self.cache_write_price]
            .into_iter()
            .flatten()
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.api_key.as_deref().is_some_and(|name| !Self::is_key_name(name)) {
            return Err(Error::invalid(
                "it takes the name of a secret, such as OPENAI_API_KEY, never the key itself; \
                 store the key with `silica secret set NAME`, and write NAME here",
            ));
        }
        if self.prices().chain(self.temperature).any(|number| number < 0.0) {
            return Err(Error::invalid("it can't be negative"));
        }
        if self.context_tokens.is_some_and(|tokens| tokens < 512) {
            return Err(Error::invalid("a window has at least 512 tokens"));
        }
        if self.max_output_tokens == Some(0) {
            return Err(Error::invalid("it can't be zero"));
        }
        if self.url.as_deref().is_some_and(Self::url_holds_secret) {
            return Err(Error::invalid("a URL can't hold a password or a key; name a secret in ApiKey"));
        }
        Ok(())
    }

    /// Whether `text` is the name of a secret, as opposed to a key that is all capitals and digits.
    pub fn is_key_name(text: &str) -> bool {
        let is_random = |word: &str| word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit());
        secrets::check_name(text).is_ok() && !text.split('_').any(is_random)
    }

    /// Whether a URL, with or without its scheme, has a password or a key in it.
    pub fn url_holds_secret(url: &str) -> bool {
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let authority = place.split_once("://").map_or(place, |(_, rest)| rest).split('/').next();
        let user = authority.and_then(|authority| authority.rsplit_once('@'));
        let names_key =
            |(name, _)| ["key", "apikey", "token", "accesstoken"].iter().any(|key| same_name(key, name));
        user.is_some_and(|(user, _)| user.contains(':'))
            || query.split('&').filter_map(|pair| pair.split_once('=')).any(names_key)
    }
}
