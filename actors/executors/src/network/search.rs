//! Searching the web through the service that the user has set up: SearXNG, Brave or Tavily.

use std::{collections::HashSet, time::Duration};

use reqwest::{RequestBuilder, StatusCode, header::HeaderMap};
use serde::Serialize;
use serde_json::{Value, json};
use silica_core::{
    Error, Result,
    gate::{PermissionRequest, exposure::Outflow},
    settings::SearchService,
    text,
    tool::Call,
};
use silica_events::{Access, Permission, Way};
use tokio::time::Instant;
use url::Url;

use super::{
    OUTSIDE_CONTENT,
    body::{Body, Limits},
    client,
    headers::refuse_secrets,
    route,
};

/// The most results that Brave and Tavily give for one request.
pub const MOST_RESULTS: usize = 20;
/// Both Brave and Tavily refuse a longer query, and Brave one with more words.
const LONGEST_QUERY_CHARS: usize = 400;
const BRAVE_MOST_WORDS: usize = 50;
const MAX_TITLE_BYTES: usize = 300;
const MAX_SNIPPET_BYTES: usize = 800;
/// A service that limits its rate is tried this often, if it asks for no longer a wait than `LONGEST_WAIT`.
const ATTEMPTS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(5);

const NOT_SET_UP: &str = "no web search is set up. Tell the user that `silica init --search SERVICE` sets one \
    up, where SERVICE is brave or tavily (each needs a key from its maker) or the URL of a SearXNG";

/// What a search found, the best result first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Results {
    /// Always [`OUTSIDE_CONTENT`].
    pub notice: &'static str,
    /// The results.
    pub items: Vec<Found>,
}

/// One result of a search.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Found {
    /// The page's title.
    pub title: String,
    /// The page's address.
    pub url: String,
    /// The service's excerpt of the page.
    pub snippet: String,
}

struct Search<'a> {
    call: &'a Call,
    service: SearchService,
    endpoint: Url,
    key: String,
    query: &'a str,
    limit: usize,
}

/// Searches the web, and returns up to `limit` results.
pub async fn search(call: &Call, query: &str, limit: usize) -> Result<Results> {
    let search = Search::new(call, query.trim(), limit.clamp(1, MOST_RESULTS))?;
    // The user named this service, so the gate decides on its URL, whatever address that leads to.
    let request = Permission { access: Some(Access::Read), ..route::permission(&search.endpoint)? };
    let detail = Some(format!("A web search for: {}", search.query));
    // The setting names Brave's or Tavily's host without spelling it, and no text can lead a search elsewhere.
    let is_fixed = search.service.secret().is_some() && call.core().settings()?.web.search_url.is_none();
    let outflow = if is_fixed { Outflow::ByPage } else { Outflow::Usual };
    call.permit(PermissionRequest { detail, outflow, ..request.into() }).await?;
    call.sync().await?;
    let mut attempts = 0;
    loop {
        let (status, headers, answer) = search.send().await?;
        attempts += 1;
        let wait = wait_asked_for(&headers);
        match wait.unwrap_or(Duration::from_secs(1)) {
            _ if status.is_success() => return search.results(&answer),
            wait if status == StatusCode::TOO_MANY_REQUESTS
                && wait <= LONGEST_WAIT
                && attempts < ATTEMPTS =>
            {
                tokio::time::sleep(wait).await;
            }
            _ => return Err(search.refusal(status, wait, &answer)),
        }
    }
}

impl<'a> Search<'a> {
    fn new(call: &'a Call, query: &'a str, limit: usize) -> Result<Self> {
        let (core, web) = (call.core(), &call.core().settings()?.web);
        let service = web.search_service()?.ok_or_else(|| Error::failed(NOT_SET_UP))?;
        refuse_secrets(core, query, "a search")?;
        if query.is_empty() {
            return Err(Error::invalid("the query is empty"));
        } else if query.chars().count() > LONGEST_QUERY_CHARS {
            return Err(Error::limit(format!("a query has at most {LONGEST_QUERY_CHARS} characters")));
        } else if service == SearchService::Brave && query.split_whitespace().count() > BRAVE_MOST_WORDS {
            return Err(Error::limit(format!("a query to Brave has at most {BRAVE_MOST_WORDS} words")));
        }
        let key = service.secret().map_or(Ok(String::new()), |name| {
            let advice =
                format!("the search has no key; the user can store it with `silica secret set {name}`");
            core.secrets.value(name).ok_or_else(|| Error::failed(advice))
        })?;
        let api = |usual| web.search_url.as_deref().unwrap_or(usual);
        let (base, path) = match &service {
            SearchService::Searxng(url) => (url.as_str(), "/search"),
            SearchService::Brave => (api("https://api.search.brave.com"), "/res/v1/web/search"),
            SearchService::Tavily => (api("https://api.tavily.com"), "/search"),
        };
        // People also copy the address of a page of results.
        let mut endpoint = route::parse_url(base)?;
        let root = endpoint.path().trim_end_matches('/').trim_end_matches(path).to_owned();
        endpoint.set_path(&(root + path));
        endpoint.set_query(None);
        Ok(Self { call, service, endpoint, key, query, limit })
    }

    async fn request(&self) -> Result<RequestBuilder> {
        let (client, mut url) =
            (client::for_site(self.call.core(), &self.endpoint, None).await?, self.endpoint.clone());
        let request = match self.service {
            SearchService::Searxng(_) => {
                url.query_pairs_mut().extend_pairs([("q", self.query), ("format", "json")]);
                client.get(url)
            }
            SearchService::Brave => {
                let count = self.limit.to_string();
                let pairs = [("q", self.query), ("count", &count), ("text_decorations", "false")];
                url.query_pairs_mut().extend_pairs(pairs);
                client.get(url).header("x-subscription-token", &self.key)
            }
            SearchService::Tavily => {
                let body = json!({"query": self.query, "max_results": self.limit}).to_string();
                client.post(url).bearer_auth(&self.key).header("content-type", "application/json").body(body)
            }
        };
        Ok(request.header("accept", "application/json").header("accept-encoding", "gzip"))
    }

    /// The answer is null if it isn't JSON.
    async fn send(&self) -> Result<(StatusCode, HeaderMap, Value)> {
        let limits = Limits::for_request(&self.call.core().settings()?.web);
        let deadline = Instant::now() + limits.time.0;
        let (client, request) = self.request().await?.build_split();
        let request = request.map_err(Error::other)?;
        let sending = self.call.sending(Way::Search, request.url().as_str()).body(self.query.as_bytes());
        let sent = sending.send(self.call.core(), RequestBuilder::from_parts(client, request));
        let response = limits.wait(deadline, sent).await??.map_err(|error| {
            Error::failed(format!("{} can't be reached: {}", self.name(), client::cause(error)))
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let bytes = Body::of(response, limits, deadline)?.whole().await?;
        let mut answer = serde_json::from_slice(&bytes).unwrap_or_default();
        self.call.core().secrets.mask_json(&mut answer);
        Ok((status, headers, answer))
    }

    fn name(&self) -> String {
        match self.service {
            SearchService::Searxng(_) => {
                format!("the SearXNG at {}", self.endpoint.origin().ascii_serialization())
            }
            SearchService::Brave => "Brave".to_owned(),
            SearchService::Tavily => "Tavily".to_owned(),
        }
    }

    fn results(&self, answer: &Value) -> Result<Results> {
        let (listed, snippet) = match self.service {
            // Brave leaves `web` out when it has found nothing.
            SearchService::Brave if answer["type"] == "search" && answer["web"].is_null() => (&json!([]), ""),
            SearchService::Brave => (&answer["web"]["results"], "description"),
            _ => (&answer["results"], "content"),
        };
        let unknown = || Error::failed(format!("{} gave no list of results; check web.search", self.name()));
        let words = |value: &Value, max_bytes| {
            let words = value.as_str().unwrap_or_default();
            let is_html = self.service == SearchService::Brave;
            let words = if is_html { html_escape::decode_html_entities(words) } else { words.into() };
            text::excerpt(&words.split_whitespace().collect::<Vec<_>>().join(" "), max_bytes)
        };
        let mut seen = HashSet::new();
        let found = listed.as_array().ok_or_else(unknown)?.iter().filter_map(|item| {
            let url =
                item["url"].as_str().filter(|url| route::parse_url(url).is_ok() && seen.insert(*url))?;
            let (title, snippet) =
                (words(&item["title"], MAX_TITLE_BYTES), words(&item[snippet], MAX_SNIPPET_BYTES));
            Some(Found { title, url: url.to_owned(), snippet })
        });
        let items: Vec<Found> = found.take(self.limit).collect();
        // SearXNG reports success even if all the engines behind it failed.
        let failed = answer["unresponsive_engines"].as_array().filter(|failed| !failed.is_empty());
        if let Some(failed) = failed.filter(|_| items.is_empty()) {
            let reasons = failed.iter().map(|it| format!("{} ({})", words(&it[0], 80), words(&it[1], 80)));
            let (name, reasons) = (self.name(), text::list(reasons));
            return Err(Error::failed(format!(
                "{name} found nothing, and these of its engines failed: {reasons}"
            )));
        }
        Ok(Results { notice: OUTSIDE_CONTENT, items })
    }

    fn refusal(&self, status: StatusCode, wait: Option<Duration>, answer: &Value) -> Error {
        let said = [&answer["error"]["detail"], &answer["detail"]["error"], &answer["error"]];
        let said =
            said.into_iter().find_map(Value::as_str).map(|said| format!(" ({})", text::excerpt(said, 300)));
        let refused = format!("{} answered {}{}", self.name(), status.as_u16(), said.unwrap_or_default());
        let is_bad_key =
            status == StatusCode::UNAUTHORIZED || answer["error"]["code"] == "SUBSCRIPTION_TOKEN_INVALID";
        match (self.service.secret(), status.as_u16()) {
            (Some(name), _) if is_bad_key => Error::failed(format!(
                "{refused}; the user can store another key with `silica secret set {name}`"
            )),
            (Some(_), 402 | 432 | 433) => Error::limit(format!("{refused}; the plan's searches are used up")),
            (None, 403) => {
                Error::failed(format!("{refused}; its settings.yml must list json under search.formats"))
            }
            (None, 429) => Error::limit(format!(
                "{refused}; its limiter keeps programs out, unless it passes this address"
            )),
            (_, 429) => Error::limit(match wait {
                Some(wait) => format!("{refused}; it takes the next search in {} seconds", wait.as_secs()),
                None => refused,
            }),
            (_, 300..400) => {
                Error::failed(format!("{refused}, a redirect; set the address that it leads to"))
            }
            _ => Error::failed(refused),
        }
    }
}

/// Brave has a limit for the second and one for the month, and lists what remains of each and when it resets.
fn wait_asked_for(headers: &HeaderMap) -> Option<Duration> {
    let numbers = |name: &str| {
        let listed = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        listed.split(',').filter_map(|number| number.trim().parse::<u64>().ok())
    };
    let limits =
        numbers("x-ratelimit-limit").zip(numbers("x-ratelimit-remaining")).zip(numbers("x-ratelimit-reset"));
    // A limit of 0 means that there is none.
    let used_up =
        limits.filter(|&((limit, remaining), _)| limit > 0 && remaining == 0).map(|(_, reset)| reset);
    numbers("retry-after").chain(used_up).max().map(Duration::from_secs)
}
