//! What the handler of a page reads from, and the frame and the error page that it answers with.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::request::Parts,
    response::{Html, IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use silica_core::{Error, Result, directory::CURATOR};
use silica_events::{BeingStatus, ErrorCode, Seq, Topic};
use silica_features::page::Page;
use silica_tools::{
    config::ReadSetting,
    silicon_manager::{BeingView, GetBeing, ListBeings},
};

use super::{ConsoleState, api, assets, html, query::Query, send, waits::Waits, words};
use crate::{
    Engine,
    audit::AuditFilter,
    commands::{EngineStatus, ListApprovals, Notice, ResumeCopy, ShowUsage, Status, TimeRange, UsageReport},
};

/// How many beings a list to choose from has.
const MAX_CHOICES: usize = 200;

pub type PageResult<T = Html<String>> = Result<T, PageError>;

#[derive(Clone)]
pub struct PageContext {
    pub engine: Engine,
    pub query: Query,
    pub status: Arc<EngineStatus>,
    pub waits: Waits,
}

impl FromRequestParts<ConsoleState> for PageContext {
    type Rejection = PageError;

    async fn from_request_parts(request: &mut Parts, state: &ConsoleState) -> PageResult<Self> {
        let status = Arc::new(state.engine.run(Status {}).await?);
        let mut waits = Waits::default();
        if status.open_questions > 0 && status.stalled.is_none() {
            waits = Waits(Arc::new(state.engine.run(ListApprovals {}).await?.items));
        }
        Ok(Self { engine: state.engine.clone(), query: Query::of(&request.uri), status, waits })
    }
}

impl PageContext {
    /// The newest beings that are not retired, and the curator. The oldest comes first.
    pub async fn beings(&self) -> Result<Vec<BeingView>> {
        let page = Page { limit: Some(MAX_CHOICES), offset: None };
        let mut listed = self.engine.perform(ListBeings { page }).await?;
        if listed.next.is_some() {
            listed.items.push(self.engine.perform(GetBeing { being_id: CURATOR.to_owned() }).await?.being);
        }
        Ok(listed.items.into_iter().rev().filter(|being| being.status != BeingStatus::Retired).collect())
    }

    /// A group of settings, with its secrets masked.
    pub async fn settings<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let group = self.engine.perform(ReadSetting { key: key.to_owned() }).await?.value;
        serde_json::from_value(group).map_err(|error| Error::failed(format!("can't read `{key}`: {error}")))
    }

    /// What a being or the whole collective has used in each hour, day or month, the newest first.
    pub async fn trend(&self, time_range: TimeRange, being: Option<String>) -> Result<UsageReport> {
        let filter = AuditFilter { being, ..AuditFilter::default() };
        self.engine
            .run(ShowUsage { time_range: Some(time_range), filter, trend: true, ..ShowUsage::default() })
            .await
    }

    /// An event that is no newer than anything on the page. An edit names it, so as to overwrite nothing later.
    pub fn as_of(&self) -> Option<Seq> {
        Some(self.status.events)
    }

    /// One of the engine's messages, with names for its ids and places for its shell commands.
    pub fn words(&self, message: impl AsRef<str>) -> String {
        words::plain(Some(self.engine.core()), message.as_ref())
    }

    /// The same for a place that shows no Markdown.
    pub fn says(&self, message: impl AsRef<str>) -> String {
        words::sentence(&self.words(message))
    }

    /// An event's summary, with names for its ids.
    pub fn summary(&self, summary: impl AsRef<str>) -> String {
        words::in_summary(self.engine.core(), summary.as_ref())
    }

    /// A notice's text. What a being wrote stays as it is.
    pub fn notice(&self, notice: &Notice) -> String {
        let is_engines = notice.being.is_none() || matches!(notice.topic, Topic::Failure | Topic::Limit);
        if is_engines { self.words(&notice.text) } else { words::report(self.engine.core(), &notice.text) }
    }

    pub fn frame(&self, section: &'static str, title: impl Into<String>) -> Frame {
        Frame { status: Some(Arc::clone(&self.status)), section, title: title.into(), ..Frame::default() }
    }
}

/// What surrounds a page's content.
#[derive(Default)]
pub struct Frame {
    pub status: Option<Arc<EngineStatus>>,
    pub section: &'static str,
    pub title: String,
    /// The query of `/live`, which names the conversation whose replies are streamed.
    pub watch: String,
    /// Whether the page stays as it is when the log grows.
    pub still: bool,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Document {
    frame: Frame,
    main: html::Part,
}

impl Frame {
    pub fn show(self, main: impl Template + Send + Sync + 'static) -> impl Future<Output = PageResult> {
        render(Document { frame: self, main: html::part(main) })
    }

    fn resume(&self) -> send::Attributes {
        send::command(&ResumeCopy::default())
    }

    /// How many questions and messages wait for the user.
    fn waiting(&self) -> usize {
        self.status.as_ref().map_or(0, |status| status.open_questions + status.unread)
    }
}

async fn render(document: Document) -> PageResult {
    let rendered = tokio::task::spawn_blocking(move || document.render().map_err(|error| error.to_string()));
    let rendered = rendered.await.map_err(|error| error.to_string()).flatten();
    Ok(Html(rendered.map_err(|error| Error::failed(format!("the page can't be rendered: {error}")))?))
}

#[derive(Template)]
#[template(path = "error.html")]
pub struct PageError(pub Error);

impl From<Error> for PageError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let (status, frame) =
            (api::status_of(&self.0), Frame { title: "Not shown".into(), ..Frame::default() });
        let page = Document { frame, main: html::part(self) }.render();
        (status, Html(page.unwrap_or_default())).into_response()
    }
}
