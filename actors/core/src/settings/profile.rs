//! A profile: a model's endpoint, name, key and prices, under a name.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_events::{Dialect, TokenLimitField};

use super::HEADERS;
use crate::{
    Error, Result,
    secrets::{self, PLACEHOLDER_START},
    text::same_name,
};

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

const MAX_HEADERS: usize = 32;
/// The headers that say where a request goes and how its body is framed.
const RESERVED_HEADERS: [&str; 8] = [
    "host",
    "connection",
    "content-length",
    "content-type",
    "content-encoding",
    "transfer-encoding",
    "te",
    "upgrade",
];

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
    /// A header for every request. `{{secret:NAME}}` in it stands for a secret; a header that carries a key also takes just `NAME`.
    #[serde(default)]
    pub headers: BTreeMap<String, Option<String>>,
    /// `compatible`, `openai`, `openrouter`, `deepseek`, `dashscope`, `gemini`, `mistral`, `ollama`, `anthropic` or `local`. Unset, it is detected.
    #[schemars(with = "Option<String>")]
    pub provider: Option<Dialect>,
    /// The model's context window. Unset, what the endpoint or the price table says, or 32,768.
    pub context_tokens: Option<u32>,
    /// The most that the model may write in one reply. Unset, a quarter of the window, up to 8,192, or 32,768 for a model that reasons.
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
    /// Whether the model gets a few short functions in place of the tools. Unset, it does if your own Ollama or llama-server says that it has under 4 billion parameters.
    pub short_functions: Option<bool>,
    /// The profile to use for the rest of a turn once this one has failed.
    pub fallback: Option<String>,
    /// US dollars for a million prompt tokens. Unset, the listed price.
    pub input_price: Option<f64>,
    /// US dollars for a million output tokens. Unset, the listed price.
    pub output_price: Option<f64>,
    /// The same for prompt tokens read from a cache. Unset, the listed share of the input price, or all of it.
    pub cache_read_price: Option<f64>,
    /// The same for prompt tokens written to a cache. Unset, the listed share of the input price, or all of it, or for `anthropic` and `openrouter` 1.25 times it.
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
        let hosted = silica_models::UsualProvider::all();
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

    /// The secrets that it sends, each with the field that names it, such as `ApiKey` or `Headers.api-key`.
    pub fn secrets(&self) -> impl Iterator<Item = (String, &str)> {
        let in_headers = self.set_headers().flat_map(|(name, value)| {
            let named = header_parts(name, value).into_iter().filter_map(|(_, secret)| secret);
            named.map(move |secret| (format!("{HEADERS}.{name}"), secret))
        });
        self.api_key.as_deref().map(|secret| ("ApiKey".to_owned(), secret)).into_iter().chain(in_headers)
    }

    /// Its headers with the values of their secrets, or the name of a secret that has no value.
    pub fn header_values(
        &self,
        secret: impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<(String, String)>, &str> {
        let mut headers = Vec::new();
        for (name, value) in self.set_headers() {
            let mut filled = String::new();
            for (text, named) in header_parts(name, value) {
                filled += text;
                filled.extend(named.map(|named| secret(named).ok_or(named)).transpose()?);
            }
            headers.push((name.to_owned(), filled));
        }
        Ok(headers)
    }

    /// The names and values of headers that carry a key as it is, and not the name of a secret.
    pub fn keys_in_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.set_headers().filter(|(name, value)| Self::header_holds_key(name, value))
    }

    /// Whether a header is one that carries a key, and its value names no secret.
    pub fn header_holds_key(name: &str, value: &str) -> bool {
        carries_key(name) && header_parts(name, value).iter().all(|(_, secret)| secret.is_none())
    }

    fn set_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }

    fn check_headers(&self) -> Result<()> {
        if self.set_headers().count() > MAX_HEADERS {
            return Err(Error::limit(format!("a profile has at most {MAX_HEADERS} headers")));
        }
        for (name, value) in self.set_headers() {
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
                return Err(Error::invalid("a header's name has only letters, digits, `-` and `_`"));
            }
            if RESERVED_HEADERS.contains(&name.to_lowercase().as_str()) {
                return Err(Error::invalid(format!("the header {name} is set by Silica")));
            }
            if !value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
                return Err(Error::invalid("a header's value is ASCII, with no line break"));
            }
            header_parts(name, value)
                .into_iter()
                .filter_map(|(_, secret)| secret)
                .try_for_each(secrets::check_name)?;
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.check_headers()?;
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

fn carries_key(header: &str) -> bool {
    let header = header.to_lowercase();
    let ends = ["auth", "authorization", "key", "token", "secret", "password", "cookie"];
    ends.iter().any(|end| header.ends_with(end))
}

/// A header's value as pieces of text, each with the secret that follows it.
fn header_parts<'a>(name: &str, mut value: &'a str) -> Vec<(&'a str, Option<&'a str>)> {
    if carries_key(name) && Profile::is_key_name(value) {
        return vec![("", Some(value))];
    }
    let mut parts = Vec::new();
    while let Some((text, rest)) = value.split_once(PLACEHOLDER_START) {
        let (secret, rest) = rest.split_once("}}").unwrap_or(("", ""));
        parts.push((text, Some(secret)));
        value = rest;
    }
    parts.push((value, None));
    parts
}
