//! The pages. Each runs some commands that only read, and gives their outputs to its template.

mod audit;
mod beings;
mod boards;
mod chat;
mod knowledge;
mod overview;
mod permissions;
mod projects;
mod settings;

use std::{collections::BTreeMap, convert::Infallible, str::FromStr};

use axum::{
    Router,
    extract::FromRequestParts,
    http::request::Parts,
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use silica_core::{Error, Result, text};

use super::{Site, api, render};
use crate::{
    Engine,
    commands::{Command, Look, Status},
};

/// How many beings or projects a list to choose from has.
const MOST_CHOICES: usize = 200;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/", get(overview::start))
        .route("/overview", get(overview::page))
        .route("/inbox", get(overview::inbox))
        .route("/welcome", get(settings::welcome))
        .route("/settings", get(settings::page))
        .route("/chat", get(chat::with_curator))
        .route("/chat/{with}", get(chat::page))
        .route("/boards", get(boards::list))
        .route("/boards/{project}", get(boards::page))
        .route("/boards/{project}/export/{format}", get(boards::export))
        .route("/beings", get(beings::list))
        .route("/beings/{being}", get(beings::page))
        .route("/projects", get(projects::list))
        .route("/projects/{project}", get(projects::page))
        .route("/knowledge", get(knowledge::page))
        .route("/audit", get(audit::timeline))
        .route("/audit/{seq}", get(audit::event))
        .route("/audit/{seq}/prompt", get(audit::prompt))
        .route("/audit/{seq}/undo", get(audit::undo))
        .route("/permissions", get(permissions::page))
        .fallback(async || Unshown(Error::not_found("there is no such page")))
}

type Page = Result<Html<String>, Unshown>;

/// A request for a page, and what its template is to be given.
pub struct Visit {
    engine: Engine,
    /// Without its empty fields, which is how a form sends those that were left alone.
    query: BTreeMap<String, String>,
    values: BTreeMap<&'static str, minijinja::Value>,
}

impl FromRequestParts<Site> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, site: &Site) -> Result<Self, Infallible> {
        let query = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let query = query.into_owned().filter(|(name, value)| name != "token" && !value.trim().is_empty());
        Ok(Self { engine: site.engine.clone(), query: query.collect(), values: BTreeMap::new() })
    }
}

impl Visit {
    pub fn asked(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.asked(name).map(|given| number(name, given)).transpose()
    }

    pub async fn run<C: Command>(&self, command: C) -> Result<C::Output> {
        self.engine.run(command).await
    }

    /// Runs a command that is given as its socket method's params.
    async fn run_json<C: Command>(&self, params: Value) -> Result<C::Output> {
        self.run(typed::<C>(params)?).await
    }

    pub async fn look(&self, tool: &str, arguments: Value) -> Result<Value> {
        self.run(Look::new(tool, arguments)).await
    }

    /// The arguments of a tool's `list`, or of its `search` if the query has words in `q`.
    fn listing(&self, words_go_in: &str) -> Result<Value> {
        let offset = self.number::<usize>("offset")?;
        Ok(match self.asked("q") {
            Some(words) => json!({"action": "search", words_go_in: words, "offset": offset}),
            None => json!({"action": "list", "offset": offset}),
        })
    }

    fn set(&mut self, name: &'static str, value: impl Serialize) {
        self.values.insert(name, minijinja::value::Serde(value).into());
    }

    /// Gives the template the beings to choose from.
    async fn offer_beings(&mut self) -> Result<()> {
        let listed =
            self.look("silicon_manager", json!({"action": "list_beings", "limit": MOST_CHOICES})).await?;
        let mut beings: Vec<_> =
            items(&listed).iter().filter(|being| being["status"] != "retired").cloned().collect();
        if listed["next"].is_number() {
            beings.push(
                self.look("silicon_manager", json!({"action": "get_code", "being_id": "curator"})).await?,
            );
        }
        beings.reverse();
        self.set("beings", beings);
        Ok(())
    }

    async fn show(mut self, template: &'static str) -> Page {
        self.set("status", self.run(Status {}).await?);
        self.set("query", self.query.clone());
        let rendered = tokio::task::spawn_blocking(move || render::page(template, &self.values)).await;
        Ok(Html(rendered.map_err(|error| Error::failed(format!("the page crashed: {error}")))??))
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| Error::invalid(error.to_string()))
}

fn number<T: FromStr>(name: &str, given: &str) -> Result<T> {
    given
        .trim()
        .parse()
        .map_err(|_| Error::invalid(format!("`{}` is no number for {name}", text::brief(given))))
}

fn items(listed: &Value) -> &[Value] {
    listed["items"].as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Why a page can't be shown.
pub struct Unshown(Error);

impl From<Error> for Unshown {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Unshown {
    fn into_response(self) -> Response {
        let page = render::page("error", &json!({"error": self.0}));
        (api::status_of(&self.0), Html(page.unwrap_or_default())).into_response()
    }
}
