//! Sending a message to the `notify` URL. Errors name only its host, since a topic or a webhook's path is as
//! good as a password.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{RequestBuilder, Response, StatusCode, header::CONTENT_TYPE};
use serde_json::json;
use silica_core::{Core, Error, Result, outbound::Sending, settings::NotifyFormat};
use silica_events::Way;
use url::Url;

use super::message::Message;
use crate::{markdown, network::client};

const TIMEOUT: Duration = Duration::from_secs(15);
/// ntfy turns a message of more than 4,096 bytes into an attachment.
const NTFY_BYTES: usize = 4000;
/// Discord refuses more than 2,000 characters, the title included.
const DISCORD_BYTES: usize = 1950;
/// Slack cuts a message at 40,000 characters.
const WEBHOOK_BYTES: usize = 32_000;

pub(super) struct Receiver {
    url: Url,
    format: NotifyFormat,
}

pub(super) struct Failure {
    pub reason: String,
    /// Whether a retry would fail in the same way.
    pub is_lasting: bool,
    /// The receiver's `Retry-After`.
    pub wait: Option<Duration>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.message, is_lasting: false, wait: None }
    }
}

impl Receiver {
    /// The receiver that the settings name, if any.
    pub fn of(core: &Core) -> Result<Option<Self>> {
        let settings = core.settings()?;
        let Some(written) = settings.notify.as_deref().filter(|written| !written.is_empty()) else {
            return Ok(None);
        };
        let text = match settings.notify_secret() {
            Some(name) => core.secrets.value(name).ok_or_else(|| {
                Error::not_found(format!(
                    "notify names a secret that isn't set; run `silica secret set {name}`"
                ))
            })?,
            None => written.to_owned(),
        };
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::invalid("the secret that notify names is no http or https URL"))?;
        let is_ntfy = url.host_str().is_some_and(|host| host.contains("ntfy"));
        let usual = if is_ntfy { NotifyFormat::Ntfy } else { NotifyFormat::Json };
        Ok(Some(Self { url, format: settings.notify_format.unwrap_or(usual) }))
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// A message's text in parts that the receiver takes. It has no pictures, which the receiver would fetch.
    pub fn parts(&self, message: &Message) -> Vec<String> {
        let most = match self.format {
            NotifyFormat::Ntfy => NTFY_BYTES,
            NotifyFormat::Json if self.url.path().starts_with("/api/webhooks/") => {
                DISCORD_BYTES.saturating_sub(message.title.len()).max(DISCORD_BYTES / 2)
            }
            NotifyFormat::Json => WEBHOOK_BYTES,
        };
        let mut parts = markdown::split(&message.text, most, str::len);
        parts.resize(parts.len().max(1), String::new());
        parts.iter().map(|part| markdown::without_pictures(part)).collect()
    }

    /// Sends one of a message's parts.
    pub async fn send(
        &self,
        core: &Core,
        message: &Message,
        parts: &[String],
        index: usize,
    ) -> Result<(), Failure> {
        let (sending, request) = self.request(core, message, parts, index).await?;
        self.check(sending.send(core, request).await?)
    }

    /// Sends a short message while the log can't be written. Returns its record, to be appended when it can.
    pub async fn send_unrecorded(&self, core: &Core, message: &Message) -> Result<Sending, Failure> {
        let (sending, request) = self.request(core, message, &self.parts(message), 0).await?;
        self.check(request.send().await).map(|()| sending.body(message.text.as_bytes()))
    }

    async fn request(
        &self,
        core: &Core,
        message: &Message,
        parts: &[String],
        index: usize,
    ) -> Result<(Sending, RequestBuilder)> {
        let client = client::for_site(core, &self.url, None).await?;
        let mut request = client.post(self.url.clone()).timeout(TIMEOUT);
        let (text, count) = (parts.get(index).map_or("", String::as_str), parts.len());
        let (title, suffix) = match count {
            1 => (message.title.clone(), String::new()),
            _ => (format!("{} ({}/{count})", message.title, index + 1), format!("-{}", index + 1)),
        };
        if let Some(&id) = message.subjects.last() {
            request = request.header("idempotency-key", core.idempotency_key(id) + &suffix);
        }
        let request = match self.format {
            NotifyFormat::Ntfy => as_ntfy(request, message, &title, text),
            NotifyFormat::Json => as_json(request, message, &title, text),
        };
        let sending = Sending::new(Way::Notification, self.url.origin().ascii_serialization());
        let being = message.being.as_deref().and_then(|name| core.find_being(name).ok());
        let sending = sending.by(being.map(|being| being.id));
        Ok((sending.setting("notify").carrying(message.subjects.iter().copied()), request))
    }

    fn check(&self, response: reqwest::Result<Response>) -> Result<(), Failure> {
        let unreachable =
            |error| Error::failed(format!("{} can't be reached: {}", self.host(), client::cause(error)));
        let response = response.map_err(unreachable)?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let may_pass = matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        Err(Failure {
            reason: format!("{} answered {status}", self.host()),
            is_lasting: !may_pass && !status.is_server_error(),
            wait: silica_models::retry_after(response.headers()),
        })
    }
}

fn as_ntfy(request: RequestBuilder, message: &Message, title: &str, text: &str) -> RequestBuilder {
    let title = match title.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        true => title.to_owned(),
        false => format!("=?UTF-8?B?{}?=", STANDARD.encode(title)),
    };
    let request = message.link.iter().fold(request, |request, link| request.header("click", link));
    request
        .header(CONTENT_TYPE, "text/plain; charset=utf-8")
        .header("markdown", "yes")
        .header("title", title)
        .header("priority", if message.is_urgent { "high" } else { "default" })
        .header("tags", message.kind)
        .body(text.to_owned())
}

/// `text` is what Slack and Mattermost show, and `content` what Discord does. In neither can a
/// being's words become a mention, or a preview for which the service fetches a URL.
fn as_json(request: RequestBuilder, message: &Message, title: &str, text: &str) -> RequestBuilder {
    const SUPPRESS_EMBEDS: u32 = 4;
    let Message { subjects, kind, being, link, .. } = message;
    let whole = format!("{title}\n{text}");
    let body = json!({
        "id": subjects.last(), "kind": kind, "being": being, "title": title, "message": text, "link": link,
        "text": whole.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace("![", "! ["),
        "unfurl_links": false, "unfurl_media": false,
        "content": whole, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS,
    });
    request.header(CONTENT_TYPE, "application/json").body(body.to_string())
}
