//! Searching an oer-finder service for open educational resources.

use std::{collections::HashSet, net::SocketAddr};

use futures_util::future::join_all;
use serde_json::Value;
use silica_core::{Error, Result, text, tool::Call};
use silica_events::Resource;
use url::Url;

use super::{Method, exchange::Exchange, route};

/// Each source's name, and what it has. The service has no way to list them.
pub const SOURCES: [(&str, &str); 5] = [
    ("nostr", "Resources that educators have published on Nostr"),
    ("rpi-virtuell", "Teaching material for religious education and ethics, in German"),
    ("openverse", "Openly licensed pictures and audio"),
    ("wikimedia", "Media of Wikimedia Commons"),
    ("arasaac", "Pictograms for augmentative communication"),
];
/// The most characters that a query may have.
pub const LONGEST_QUERY_CHARS: usize = 200;
/// The service's own name for the source that tools call `nostr`.
const NOSTR_SOURCE: &str = "nostr-amb-relay";
const MAX_PAGE: usize = 20;
const MAX_FIELD_BYTES: usize = 16 << 10;

/// A search request.
#[derive(Debug, Clone, Default)]
pub struct Search {
    /// The search terms.
    pub query: String,
    /// Names from [`SOURCES`].
    pub sources: Vec<&'static str>,
    /// A URI.
    pub educational_level: Option<String>,
    /// How many results are wanted.
    pub limit: usize,
}

/// The results of all sources, interleaved and without duplicate URLs.
#[derive(Debug, Clone)]
pub struct Findings {
    /// The results.
    pub resources: Vec<Resource>,
    /// The sources that didn't answer, and why.
    pub failed: Vec<(&'static str, Error)>,
}

/// Asks all the sources at once. It fails only if none of them answers.
pub async fn search(call: &Call, search: &Search) -> Result<Findings> {
    let endpoint = endpoint(call)?;
    // One question for the service, not one for each source.
    let addresses =
        route::authorize(call, &endpoint, Some(format!("A search for: {}", search.query))).await?;
    let answers =
        join_all(search.sources.iter().map(|source| ask(call, &endpoint, &addresses, source, search))).await;
    let (mut lists, mut failed) = (Vec::new(), Vec::new());
    for (&source, answer) in search.sources.iter().zip(answers) {
        match answer {
            Ok(list) => lists.push(list),
            Err(error) => failed.push((source, error)),
        }
    }
    if let Some((source, error)) = failed.first().filter(|_| lists.is_empty()) {
        return Err(Error { code: error.code, message: format!("no source answered; {source}: {error}") });
    }
    let mut seen = HashSet::new();
    let in_turns = (0..search.limit).flat_map(|rank| lists.iter().filter_map(move |list| list.get(rank)));
    let resources = in_turns.filter(|found| seen.insert(&found.url)).take(search.limit).cloned().collect();
    Ok(Findings { resources, failed })
}

fn endpoint(call: &Call) -> Result<Url> {
    let base = call.core().settings()?.oer_url.clone().ok_or_else(|| {
        Error::failed(
            "no OER service is set up; the user can name an oer-finder with `silica config set oer_url URL`",
        )
    })?;
    let mut url = route::parse_url(&base)?;
    let root = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/api/v1/oer")
        .trim_end_matches("/api/v1")
        .to_owned();
    url.set_path(&format!("{root}/api/v1/oer"));
    Ok(url)
}

async fn ask(
    call: &Call,
    endpoint: &Url,
    addresses: &[SocketAddr],
    source: &str,
    search: &Search,
) -> Result<Vec<Resource>> {
    let (size, mut found) = (search.limit.clamp(1, MAX_PAGE), Vec::new());
    for page in 1..=search.limit.div_ceil(size) {
        let mut url = endpoint.clone();
        url.query_pairs_mut()
            .extend_pairs([
                ("source", if source == "nostr" { NOSTR_SOURCE } else { source }),
                ("searchTerm", search.query.as_str()),
            ])
            .extend_pairs([("page", page.to_string()), ("pageSize", size.to_string())])
            .extend_pairs(search.educational_level.iter().map(|level| ("educational_level", level)));
        let accept = vec![("accept".to_owned(), "application/json".to_owned())];
        let reply = Exchange::new(call, Method::GET, url.as_str(), accept)?.run_authorized(addresses).await?;
        let (status, mut answer) =
            (reply.status, serde_json::from_slice(&reply.body.whole().await?).unwrap_or(Value::Null));
        call.core().secrets.mask_json(&mut answer);
        if !status.is_success() {
            let said =
                words(&answer["message"]).map(|said| format!(": {}", text::brief(&said))).unwrap_or_default();
            return Err(Error::failed(format!("the service answered {status}{said}")));
        }
        let items = answer["data"].as_array();
        let items =
            items.ok_or_else(|| Error::failed("the answer is not that of an oer-finder; check `oer_url`"))?;
        found.extend(items.iter().filter_map(|item| resource(source, item)));
        if answer["meta"]["totalPages"].as_u64().is_none_or(|pages| pages <= page as u64) {
            break;
        }
    }
    Ok(found)
}

/// `None` for one without an address to link to.
fn resource(source: &str, item: &Value) -> Option<Resource> {
    let (amb, system, images) = (&item["amb"], &item["extensions"]["system"], &item["extensions"]["images"]);
    let address = |value: &Value| {
        let url = value.as_str().or(value["id"].as_str())?;
        (url.starts_with("http")
            && url.len() <= MAX_FIELD_BYTES
            && url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")))
        .then(|| url.to_owned())
    };
    let landing_url = address(&system["foreignLandingUrl"]);
    let url = address(&amb["id"]).or_else(|| landing_url.clone())?;
    Some(Resource {
        title: words(&amb["name"]).unwrap_or_else(|| url.clone()),
        description: words(&amb["description"]).unwrap_or_default(),
        source: source.to_owned(),
        landing_url: landing_url.filter(|landing| *landing != url),
        image: [&amb["image"], &images["medium"], &images["small"], &images["high"]]
            .into_iter()
            .find_map(address),
        creator: words(&amb["creator"]),
        publisher: words(&amb["publisher"]),
        license: words(&amb["license"]["id"]).or_else(|| words(&amb["license"])),
        attribution: words(&system["attribution"]),
        url,
    })
}

/// A text, a person's name, or a list of either.
fn words(value: &Value) -> Option<String> {
    let words = match value {
        Value::String(words) => words.trim().to_owned(),
        Value::Array(items) => items.iter().filter_map(words).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => words(fields.get("name")?)?,
        _ => return None,
    };
    (!words.is_empty()).then(|| text::excerpt(&words, MAX_FIELD_BYTES))
}
