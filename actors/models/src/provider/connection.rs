//! Requests to one endpoint: its HTTP client, key and headers, and errors that never show them.

use std::{error::Error, time::Duration};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use reqwest::{
    Client, Method, RequestBuilder, Response,
    header::{self, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use serde_json::Value;
use silica_events::{Dialect, ModelFault};
use tokio::{sync::OnceCell, time::timeout};

use super::{Endpoint, address::Address, misconfigured};
use crate::{ModelError, decode::classify};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// For a question about the endpoint, and for the body of an error.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
pub const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_MESSAGE_CHARACTERS: usize = 1000;
/// A shorter key is a stand-in such as `x` or `ollama`, and hiding it would garble messages.
const SHORTEST_SECRET: usize = 7;

pub struct Connection {
    pub address: Address,
    key: Option<String>,
    headers: HeaderMap,
    client: OnceCell<Client>,
}

impl Connection {
    pub fn new(Endpoint { url, api_key, headers, .. }: &Endpoint) -> Result<Self, ModelError> {
        let key = api_key.as_deref().map(str::trim).map(|key| key.strip_prefix("Bearer ").unwrap_or(key));
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')) {
            let message =
                "The API key holds a line break or another character that no key has. Copy it again";
            return Err(ModelError::new(ModelFault::Account, message));
        }
        let key = key.filter(|key| !key.is_empty()).map(str::to_owned);
        let headers = headers.iter().map(|(name, value)| header(name, value)).collect::<Result<_, _>>()?;
        Ok(Self { address: Address::parse(url)?, key, headers, client: OnceCell::new() })
    }

    /// Whether requests carry a key, or headers that may hold one.
    pub fn has_credentials(&self) -> bool {
        self.key.is_some() || !self.headers.is_empty()
    }

    pub async fn post(
        &self,
        path: &str,
        dialect: Dialect,
        body: Bytes,
    ) -> Result<RequestBuilder, ModelError> {
        let request = self.request(Method::POST, path, dialect).await?;
        Ok(request.header(header::CONTENT_TYPE, HeaderValue::from_static("application/json")).body(body))
    }

    /// Makes a short request for JSON, by POST if it has a body.
    pub async fn ask(&self, path: &str, dialect: Dialect, body: Option<Value>) -> Result<Value, ModelError> {
        let request = match body {
            Some(body) => self.post(path, dialect, body.to_string().into()).await?,
            None => self.request(Method::GET, path, dialect).await?,
        };
        let answer = async { read(send(request).await?, MAX_ANSWER_BYTES).await };
        let late =
            || ModelError::new(ModelFault::Broken, format!("gave no answer within {ANSWER_TIMEOUT:?}"));
        let answer = timeout(ANSWER_TIMEOUT, answer).await.unwrap_or_else(|_| Err(late()));
        let answer = answer.map_err(|error| ModelError { maybe_charged: false, ..error })?;
        serde_json::from_slice(&answer).map_err(|_| {
            misconfigured(format!("answered {path} with something that isn't JSON. Check the URL"))
        })
    }

    /// Puts the endpoint's name before a message, and takes secrets and terminal codes out of it.
    pub fn attribute(&self, error: ModelError) -> ModelError {
        let mut message = format!("{} {}", self.address, error.message);
        let values = self.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        for secret in self.address.secrets().chain(self.key.clone()).chain(values.map(str::to_owned)) {
            if secret.len() >= SHORTEST_SECRET {
                message = message.replace(&secret, "(hidden)");
            }
        }
        let mut characters = message.chars().filter(|character| !character.is_control());
        let mut message: String = characters.by_ref().take(MAX_MESSAGE_CHARACTERS).collect();
        message.extend(characters.next().map(|_| '…'));
        ModelError { message, ..error }
    }

    async fn request(
        &self,
        method: Method,
        path: &str,
        dialect: Dialect,
    ) -> Result<RequestBuilder, ModelError> {
        let client = self.client.get_or_try_init(|| client(&self.address)).await?;
        let mut request = client.request(method, self.address.url(path));
        if dialect == Dialect::Anthropic {
            request = request.header("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = &self.key {
            request = match dialect {
                Dialect::Anthropic => request.header("x-api-key", header("x-api-key", key)?.1),
                _ => request.bearer_auth(key),
            };
        }
        Ok(request.headers(self.headers.clone()))
    }
}

/// A header that no trace shows. The error leaves the value out, since it may be a secret.
fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), ModelError> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
    let (name, mut value) = parsed.ok_or_else(|| {
        let message =
            format!("The header {name:?} holds a line break or another character that no header has");
        ModelError::new(ModelFault::Account, message)
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// A file from the web, fetched without any key.
pub async fn download(url: &str, max_bytes: usize, allowed: Duration) -> Result<Vec<u8>, ModelError> {
    let connection = Connection::new(&Endpoint::new(url, ""))?;
    let body = async {
        let request = connection.request(Method::GET, connection.address.path(), Dialect::Compatible).await?;
        let body = read(send(request.timeout(allowed)).await?, max_bytes).await?;
        let too_large = || misconfigured(format!("has more than {} MiB", max_bytes >> 20));
        (body.len() < max_bytes).then_some(body).ok_or_else(too_large)
    };
    body.await.map_err(|error| connection.attribute(error))
}

/// An HTTP client for a service other than a model. To keep keys safe it follows no redirect, and
/// sends nothing for this machine through a proxy.
pub async fn http_client(url: &str) -> Result<Client, ModelError> {
    client(&Address::parse(url)?).await
}

/// The client for an address, with its own pool of connections. It is not kept in a static, because
/// a pooled connection dies with the runtime that opened it, and a program may have several.
async fn client(address: &Address) -> Result<Client, ModelError> {
    // Fails only if the program has chosen a provider already, and then that one is used.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("silica/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if address.is_loopback() {
        builder = builder.no_proxy();
    }
    let built = if address.is_encrypted() {
        // Loading the system's certificates reads many files.
        let built = tokio::task::spawn_blocking(|| builder.build()).await;
        built
            .map_err(|_| ModelError::new(ModelFault::Interrupted, "was not asked: the program is stopping"))?
    } else {
        builder.tls_certs_only([]).build()
    };
    built.map_err(|error| {
        let cause = root_cause(error);
        let message =
            format!("can't be reached: {cause}. Check that the system's CA certificates are installed");
        ModelError::new(ModelFault::Unreachable, message).lasting()
    })
}

/// Sends a request, and turns any answer but a success into an error.
pub async fn send(request: RequestBuilder) -> Result<Response, ModelError> {
    // A provider that drops the connection before its status line has not accepted the request.
    let dropped = |error| ModelError { maybe_charged: false, ..transport_error(error) };
    let response = request.send().await.map_err(dropped)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let headers = response.headers().clone();
    if status.is_redirection() {
        let target =
            text(&headers, "location").and_then(|to| to.split('?').next()).unwrap_or("another address");
        return Err(misconfigured(format!(
            "redirects to {target}. Redirects aren't followed, since the key would go along: set the URL to \
             the final address"
        )));
    }
    // The status alone will do if the body doesn't come.
    let body = timeout(ANSWER_TIMEOUT, read(response, MAX_ERROR_BYTES)).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default();
    let mut error = classify(Some(status.as_u16()), &String::from_utf8_lossy(&body));
    error.status = Some(status.as_u16());
    error.retry_after = retry_after(&headers).or(error.retry_after);
    if let Some(minutes @ 2..) = error.retry_after.map(|wait| wait.as_secs().div_ceil(60)) {
        error.message = format!("{}. It asks for a wait of {minutes} minutes", error.message);
    }
    error.retryable =
        text(&headers, "x-should-retry").and_then(|say| say.parse().ok()).unwrap_or(error.retryable);
    // A gateway that gave up waiting doesn't stop the model behind it.
    error.maybe_charged = matches!(status.as_u16(), 504 | 524);
    Err(error)
}

/// A body, or its start if it is longer than `max_bytes`.
pub async fn read(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, ModelError> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = response.chunk().await.map_err(transport_error)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn transport_error(error: reqwest::Error) -> ModelError {
    let never_connected = error.is_connect();
    let cause = root_cause(error);
    if !never_connected {
        return ModelError::new(ModelFault::Broken, format!("broke off its answer: {cause}"));
    }
    let unreachable =
        |advice| ModelError::new(ModelFault::Unreachable, format!("can't be reached: {cause}. {advice}"));
    if cause.contains("certificate") {
        unreachable("Check the URL, or add the certificate's issuer to those that the system trusts")
            .lasting()
    } else if cause.contains("corrupt message") {
        unreachable("If the server doesn't use TLS, begin the URL with http://").lasting()
    } else {
        unreachable("Check that the server is running and the URL is right")
    }
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}

/// How long a response asks its client to wait.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| text(headers, name)?.parse::<f64>().ok();
    let date = |name| DateTime::parse_from_rfc2822(text(headers, name)?).ok().map(|date| date.to_utc());
    if let Some(seconds) = number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")) {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    // The server's own clock is the one that its date refers to.
    (date("retry-after")? - date("date").unwrap_or_else(Utc::now)).to_std().ok()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}
