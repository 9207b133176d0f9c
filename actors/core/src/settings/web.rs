//! Settings for requests, the browser and notifications.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Limit, Profile, Settings};
use crate::{Error, Result, secrets};

/// What the `config` tool puts in place of a URL with a password.
const NOT_KEPT: &str = "NOT_KEPT";

/// Requests and the browser, under `web.`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Web {
    /// Seconds that a request may take, and that a download may be silent.
    pub request_seconds: Limit,
    /// Bytes in a response, decompressed.
    pub response_bytes: Limit,
    /// Seconds that a download or an upload may take.
    pub transfer_seconds: Limit,
    /// Bytes in a download, decompressed, or in an upload.
    pub transfer_bytes: Limit,
    /// Redirects that one request follows.
    pub redirects: Limit,
    /// The service for web searches: a SearXNG's URL, `brave` or `tavily`.
    pub search: Option<String>,
    /// Another address for Brave's or Tavily's API, such as a company's gateway. It is sent the key.
    pub search_url: Option<String>,
    /// The Chromium or Chrome program. Unset, it is looked for on the PATH.
    pub chromium: Option<String>,
    /// The chromedriver program. Unset, it is looked for on the PATH.
    pub chromedriver: Option<String>,
    /// Seconds that an action in the browser may take, until a being sets its own time.
    pub browser_seconds: Limit,
    /// Seconds after which a browser that isn't used is closed.
    pub browser_idle_seconds: Limit,
    /// Bytes of memory for each of a browser's processes, on Linux. A page gets about half of them.
    pub browser_bytes: Limit,
    /// Browsers open at once. One more closes one whose turn has ended, or else waits.
    pub browsers: Limit,
}

impl Default for Web {
    fn default() -> Self {
        Self {
            request_seconds: Limit::of(30),
            response_bytes: Limit::of(8 << 20),
            transfer_seconds: Limit::of(900),
            transfer_bytes: Limit::of(1 << 30),
            redirects: Limit::of(10),
            search: None,
            search_url: None,
            chromium: None,
            chromedriver: None,
            browser_seconds: Limit::of(30),
            browser_idle_seconds: Limit::of(300),
            browser_bytes: Limit::of(1536 << 20),
            browsers: Limit::of(4),
        }
    }
}

/// A service for web searches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SearchService {
    /// A SearXNG at this URL.
    Searxng(String),
    /// The Brave Search API.
    Brave,
    /// Tavily's API.
    Tavily,
}

impl SearchService {
    /// Reads a value of `web.search`.
    pub fn parse(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "brave" => Ok(Self::Brave),
            "tavily" => Ok(Self::Tavily),
            _ if check_service(text).is_ok() => Ok(Self::Searxng(text.trim().to_owned())),
            _ => {
                Err(Error::invalid("give brave, tavily, or a SearXNG's http or https URL without a password"))
            }
        }
    }

    /// The name of the secret that holds the service's key, if it needs one.
    pub fn secret(&self) -> Option<&'static str> {
        match self {
            Self::Searxng(_) => None,
            Self::Brave => Some("BRAVE_API_KEY"),
            Self::Tavily => Some("TAVILY_API_KEY"),
        }
    }
}

impl Web {
    /// The service for web searches, if one is set up.
    pub fn search_service(&self) -> Result<Option<SearchService>> {
        self.search.as_deref().map(SearchService::parse).transpose()
    }
}

/// How a notification is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotifyFormat {
    /// Markdown, with ntfy's headers.
    Ntfy,
    /// A JSON object.
    Json,
}

impl Settings {
    /// The name of the secret that holds the notify URL, if `notify` is such a name.
    pub fn notify_secret(&self) -> Option<&str> {
        secret_name(self.notify.as_deref()?)
    }
}

fn secret_name(text: &str) -> Option<&str> {
    // Writing a stored secret's value here writes its placeholder.
    let masked = text.strip_prefix(secrets::PLACEHOLDER_START).and_then(|rest| rest.strip_suffix("}}"));
    Some(masked.unwrap_or(text)).filter(|name| secrets::check_name(name).is_ok() && *name != NOT_KEPT)
}

/// Checks the `notify` setting. Settings are shown and recorded, so it must hold no password, and no error
/// quotes it.
pub(super) fn check_notify(text: &str) -> Result<()> {
    if secret_name(text).is_some() {
        return Ok(());
    }
    let Some(url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(Error::invalid(
            "give an http or https URL without a password, or the name of a secret that holds one",
        ));
    };
    let has_token = url.query_pairs().any(|(name, _)| name == "auth");
    if has_token || Profile::url_holds_secret(text) || !url.username().is_empty() {
        return Err(Error::invalid(
            "the URL holds a password or a token; store it with `silica secret set NOTIFY_URL`, and set \
             notify to NOTIFY_URL",
        ));
    }
    Ok(())
}

pub(super) fn check_service(text: &str) -> Result<()> {
    let is_plain = |url: Url| matches!(url.scheme(), "http" | "https") && url.username().is_empty();
    if Url::parse(text).is_ok_and(is_plain) && !Profile::url_holds_secret(text) {
        return Ok(());
    }
    Err(Error::invalid("give an http or https URL without a password"))
}

/// Checks that `public_url` has no path. The console's links start at the root, and its cookie and storage
/// belong to a whole origin.
pub(super) fn check_public_url(text: &str) -> Result<()> {
    let is_origin = |url: Url| {
        matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
    };
    if Url::parse(text).is_ok_and(is_origin) {
        return Ok(());
    }
    Err(Error::invalid("give a scheme and a host with no path, such as https://silica.example.org"))
}
