//! HTTP requests to a chat service. Errors and the record of what was sent name only its host, since a token may
//! be part of the path.

use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header};
use serde_json::Value;
use silica_core::{Core, Error, Result, outbound::Sending, text};
use silica_events::{BeingId, ChannelAdded, Seq, Way};
use url::Url;

use super::service::Address;
use crate::network::client;

/// It is longer than any poll waits.
const TIMEOUT: Duration = Duration::from_secs(50);
pub(super) const FILE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_JSON_BYTES: usize = 64 << 20;
const MAX_QUOTED_BYTES: usize = 300;

/// Why a request to a service, or acting on its answer, failed.
#[derive(Debug, Clone, Default)]
pub struct Failure {
    /// A description for the user.
    pub reason: String,
    /// The HTTP status, if the service answered.
    pub status: Option<StatusCode>,
    /// How long the service asked to be left alone.
    pub wait: Option<Duration>,
    /// Whether the same request would never succeed, though others may.
    pub is_refusal: bool,
}

impl Failure {
    /// Whether the service turned the token down.
    pub fn is_unauthorized(&self) -> bool {
        self.status == Some(StatusCode::UNAUTHORIZED)
    }

    /// Whether the service asks for fewer requests.
    pub fn is_rate_limit(&self) -> bool {
        self.status == Some(StatusCode::TOO_MANY_REQUESTS)
    }

    pub(super) fn refusal(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_refusal: true, ..Self::default() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.message, ..Self::default() }
    }
}

/// A bot's access to its service.
pub(super) struct Api {
    core: Core,
    client: Client,
    base: Url,
    being: BeingId,
    /// The `channel_added` that lets data out this way. There is none while a token is checked.
    added: Option<Seq>,
    /// Whether requests are recorded before they are sent. Only the news that the log can't be written is not.
    pub is_recorded: bool,
    pub token: String,
    /// The bot's own id.
    pub bot: String,
}

impl Api {
    pub async fn new(core: &Core, config: &ChannelAdded, token: String, added: Option<Seq>) -> Result<Self> {
        let base = Url::parse(&config.url)?;
        let client = client::for_site(core, &base, None).await?;
        Ok(Self {
            core: core.clone(),
            client,
            base,
            being: config.being,
            added,
            is_recorded: true,
            token,
            bot: config.bot.clone(),
        })
    }

    /// A request for these path segments below the base URL. All of it is escaped.
    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.client.request(method, url).timeout(TIMEOUT)
    }

    /// The record of a request. One without an address carries nobody's words, so one record a day stands for all.
    pub fn sending(&self, action: &str, to: Option<&Address>) -> Sending {
        let sending = self.sending_to(&self.base, action);
        match to {
            Some(to) => sending.by(self.being).carrying(to.carries.iter().copied()),
            None => sending.repeated(),
        }
    }

    /// Sends a request whose answer is JSON.
    pub async fn json(&self, sending: Sending, request: RequestBuilder) -> Result<Value, Failure> {
        let bytes = self.body(self.send(sending, request).await?, MAX_JSON_BYTES).await?;
        let foreign = |_| Error::failed(format!("{} answered with no JSON; check the URL", self.host()));
        Ok(serde_json::from_slice(&bytes).map_err(foreign)?)
    }

    /// Fetches a file. A service may keep it on another host, so one redirect is followed, without the token.
    pub async fn download(&self, request: RequestBuilder, most: usize) -> Result<Vec<u8>, Failure> {
        let mut response = self.send(self.sending("download", None), request.timeout(FILE_TIMEOUT)).await?;
        let location =
            response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
        let location = location.and_then(|value| self.base.join(value.to_str().ok()?).ok());
        if let Some(url) = location {
            let sending = self.sending_to(&url, "download").repeated();
            let client = client::for_site(&self.core, &url, None).await?;
            response = self.send(sending, client.get(url).timeout(FILE_TIMEOUT)).await?;
        }
        self.body(response, most).await
    }

    fn sending_to(&self, url: &Url, action: &str) -> Sending {
        let sending = Sending::new(Way::Channel, url.origin().ascii_serialization()).action(action);
        self.added.into_iter().fold(sending, Sending::allowed_by)
    }

    async fn send(&self, sending: Sending, request: RequestBuilder) -> Result<Response> {
        let response =
            if self.is_recorded { sending.send(&self.core, request).await? } else { request.send().await };
        response.map_err(|error| self.unreachable(error))
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        Error::failed(format!("{} can't be reached: {}", self.host(), client::cause(error)))
    }

    /// The body of an answer, if that is a success.
    async fn body(&self, mut response: Response, most: usize) -> Result<Vec<u8>, Failure> {
        let (status, wait) = (response.status(), silica_models::retry_after(response.headers()));
        let mut bytes = Vec::new();
        while let Some(piece) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            bytes.extend_from_slice(&piece);
            if bytes.len() > most {
                return Err(Failure::refusal(format!("it has more than {most} bytes")));
            }
        }
        if status.is_success() { Ok(bytes) } else { Err(self.failure(status, wait, &bytes)) }
    }

    fn failure(&self, status: StatusCode, wait: Option<Duration>, body: &[u8]) -> Failure {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let said = body["description"].as_str().or(body["error"].as_str());
        let mut reason = format!("{} answered {status}", self.host());
        if let Some(said) = said.filter(|&said| Some(said) != status.canonical_reason()) {
            let said = self.core.secrets.mask(&said.replace(&self.token, "…")).into_owned();
            reason += &format!(" ({})", text::excerpt(&said, MAX_QUOTED_BYTES));
        }
        if status == StatusCode::UNAUTHORIZED {
            reason += "; the token is wrong or was revoked";
        }
        let seconds = body["parameters"]["retry_after"].as_u64().map(Duration::from_secs);
        let wait = body["retry_after_ms"].as_u64().map(Duration::from_millis).or(seconds).or(wait);
        // A proxy in front of a service that is down may answer 404, but not in the service's own form.
        let is_refusal = status == StatusCode::PAYLOAD_TOO_LARGE
            || (said.is_some() && matches!(status.as_u16(), 400 | 403 | 404));
        Failure { reason, status: Some(status), wait, is_refusal }
    }

    fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }
}

/// Gives a request a JSON body.
pub(super) fn with_json(request: RequestBuilder, body: &Value) -> RequestBuilder {
    request.header(header::CONTENT_TYPE, "application/json").body(body.to_string())
}

/// A string or a number as text. Anything else gives none.
pub(super) fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// The items of an array. Anything else has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
