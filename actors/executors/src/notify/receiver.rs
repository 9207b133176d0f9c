//! Sending a message to the `notify` URL. Errors name only its host, since a topic or a webhook's path is as
//! good as a password.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde_json::json;
use silica_core::{Core, Error, Result, settings::NotifyFormat};
use url::Url;

use super::message::Message;
use crate::network::client;

const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Receiver {
    url: Url,
    format: NotifyFormat,
}

pub(super) struct Failure {
    pub reason: String,
    /// Whether a retry would fail in the same way.
    pub is_lasting: bool,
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

    pub async fn send(&self, core: &Core, message: &Message) -> Result<(), Failure> {
        let passing = |reason| Failure { reason, is_lasting: false };
        let client = client::for_url(&self.url).await.map_err(|error| passing(error.message))?;
        let mut request = client.post(self.url.clone()).timeout(TIMEOUT);
        if let Some(id) = message.id {
            request = request.header("idempotency-key", core.idempotency_key(id));
        }
        let request = match self.format {
            NotifyFormat::Ntfy => as_ntfy(request, message),
            NotifyFormat::Json => as_json(request, message),
        };
        let unreachable = |error| format!("{} can't be reached: {}", self.host(), client::cause(error));
        let status = request.send().await.map_err(|error| passing(unreachable(error)))?.status();
        if status.is_success() {
            return Ok(());
        }
        let may_pass = matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        Err(Failure {
            reason: format!("{} answered {status}", self.host()),
            is_lasting: !may_pass && !status.is_server_error(),
        })
    }
}

fn as_ntfy(request: RequestBuilder, message: &Message) -> RequestBuilder {
    let is_plain = message.title.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    let title = match is_plain {
        true => message.title.clone(),
        false => format!("=?UTF-8?B?{}?=", STANDARD.encode(&message.title)),
    };
    request
        .header(CONTENT_TYPE, "text/plain; charset=utf-8")
        .header("title", title)
        .header("priority", if message.is_urgent { "high" } else { "default" })
        .header("tags", message.kind)
        .body(message.text.clone())
}

/// `text` is what Slack and Mattermost show, and `content` what Discord does. In neither can a
/// being's words become a mention, or a preview for which the service fetches a URL.
fn as_json(request: RequestBuilder, message: &Message) -> RequestBuilder {
    const SUPPRESS_EMBEDS: u32 = 4;
    let Message { id, kind, being, title, text, .. } = message;
    let whole = format!("{title}\n{text}");
    let body = json!({
        "id": id, "kind": kind, "being": being, "title": title, "message": text,
        "text": whole.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace("![", "! ["),
        "unfurl_links": false, "unfurl_media": false,
        "content": whole, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS,
    });
    request.header(CONTENT_TYPE, "application/json").body(body.to_string())
}
