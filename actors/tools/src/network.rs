//! The `network` tool: web pages, APIs and files over HTTP.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use silica_core::{
    Core, Result, gate,
    tool::{Call, CrashKind, Output, Spec, Tool},
    when,
};
use silica_events::{ProjectId, TurnContext};
use silica_executors::{
    formats::{Reading, Selection, pictures},
    network::{self, Method, Packing, Request},
};

/// The settings under `web.` end a request long before this does.
const LONGEST_CALL: Duration = Duration::from_secs(24 * 3600);
const USUAL_FIELD: &str = "file";
const USUAL_RESULTS: usize = 8;

pub(crate) struct Network;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    Get {
        #[serde(flatten)]
        to: To,
        /// HTML source instead of Markdown.
        #[schemars(extend("default" = false))]
        raw: Option<bool>,
        /// Keep menus and footers.
        #[schemars(extend("default" = false))]
        full: Option<bool>,
        /// Newest entries of a feed.
        #[schemars(range(min = 1), extend("default" = 200))]
        limit: Option<usize>,
        /// Feed entries since a date, or 24h.
        since: Option<String>,
        /// See a PDF page.
        #[schemars(range(min = 1))]
        page: Option<usize>,
    },
    Search {
        query: String,
        #[schemars(range(min = 1), extend("default" = USUAL_RESULTS))]
        limit: Option<usize>,
    },
    Post(Write),
    Put(Write),
    Delete(Write),
    Download {
        #[serde(flatten)]
        to: To,
        path: String,
    },
    Upload {
        #[serde(flatten)]
        to: To,
        path: String,
        /// Form field; default file.
        #[schemars(extend("default" = USUAL_FIELD))]
        field: Option<String>,
        /// put sends the bare file.
        #[schemars(extend("default" = "post"))]
        method: Option<UploadMethod>,
    },
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct To {
    url: String,
    /// A value may hold {{secret:NAME}}.
    headers: Option<Map<String, Value>>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Write {
    #[serde(flatten)]
    to: To,
    /// Text or JSON.
    body: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum UploadMethod {
    Post,
    Put,
}

#[async_trait]
impl Tool for Network {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("network", "Web search and HTTP requests. Pages, feeds and documents come back as Markdown.")
            .keywords("http url web www site fetch api download upload rss feed news online internet herunterlad 网 下载 链接")
            .timeout(LONGEST_CALL)
    }

    fn crash_kind(&self, arguments: &Arguments) -> CrashKind {
        match arguments {
            Arguments::Get { .. } | Arguments::Search { .. } | Arguments::Download { .. } => CrashKind::Read,
            _ => CrashKind::ExternalWrite,
        }
    }

    fn project(&self, core: &Core, arguments: &Value, surroundings: &TurnContext) -> Option<ProjectId> {
        gate::path_owner(core, arguments.get("path")?.as_str()?, surroundings)
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let write = |method, Write { to, body }| {
            let request = Request::from(to);
            let body = body.map(|body| request.encode(body));
            network::send(call, method, request, body, Reading::default())
        };
        let answer = match arguments {
            Arguments::Get { to, raw, full, limit, since, page } => {
                let since = since.filter(|since| !since.trim().is_empty());
                let since = since.map(|since| when::since(call.core(), &since)).transpose()?;
                let entries =
                    Selection { limit: limit.filter(|&limit| limit > 0), since: since.map(|it| it.0 / 1000) };
                let (raw, full, page) =
                    (raw == Some(true), full == Some(true), page.filter(|&page| page > 0));
                let how = Reading { raw, full, entries, shows_pictures: true, page };
                network::send(call, Method::GET, to.into(), None, how).await?
            }
            Arguments::Search { query, limit } => {
                let found = network::search::search(call, &query, limit.unwrap_or(USUAL_RESULTS)).await?;
                return Ok(json!(found).into());
            }
            Arguments::Post(request) => write(Method::POST, request).await?,
            Arguments::Put(request) => write(Method::PUT, request).await?,
            Arguments::Delete(request) => write(Method::DELETE, request).await?,
            Arguments::Download { to, path } => {
                return Ok(json!(network::download(call, to.into(), &path).await?).into());
            }
            Arguments::Upload { to, path, field, method } => {
                let packing = match method {
                    Some(UploadMethod::Put) => Packing::Bare,
                    Some(UploadMethod::Post) | None => {
                        Packing::Form(field.unwrap_or_else(|| USUAL_FIELD.to_owned()))
                    }
                };
                network::upload(call, to.into(), &path, packing).await?
            }
        };
        pictures::output(call, json!(answer), answer.content.shown).await
    }
}

impl From<To> for Request {
    fn from(To { url, headers }: To) -> Self {
        let given = headers.into_iter().flatten().filter(|(_, value)| !value.is_null());
        Self { url, headers: given.map(|(name, value)| (name, text_of(value))).collect() }
    }
}

fn text_of(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}
