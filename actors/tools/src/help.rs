//! The `help` tool: the pages of the manual, compiled in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Error, Result, actions,
    blocking::blocking,
    text,
    tool::{Call, CrashKind, Output, Request, Scenarios, Spec},
};
use silica_features::{
    defaults::default_of,
    page::{Page, Paged},
    search::{Manual, search, snippet},
};

/// Each page's id, which is its path below `docs/` without `.md`, and its text.
const PAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));
const SNIPPET_BYTES: usize = 300;
const USUAL_HITS: usize = 5;
/// A word in a page's id or title counts this many times more.
const TITLE_WEIGHT: usize = 8;

actions! {
    pub(crate) enum HelpAction for "help" {
        List(ListPages),
        #[schemars(transform = default_of("limit", USUAL_HITS))]
        Search(SearchPages),
        Get(GetPage),
    }
}

pub(crate) fn spec() -> Spec {
    Spec::new("help", "Read the manual of Silica, the engine that you run in.")
        .scenarios(Scenarios::CHAT)
        .keywords("help manual documentation docs silica hilfe handbuch anleitung 帮助 文档 手册")
}

/// The pages as the search index has them.
pub(crate) const MANUAL: Manual = Manual(|page| {
    let (id, text) = PAGES.get(page)?;
    Some((*text).to_owned() + &format!("{id} {} ", title(id, text)).repeat(TITLE_WEIGHT))
});

/// Lists the manual's pages.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ListPages {
    #[serde(flatten)]
    page: Page,
}

/// Searches the manual.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct SearchPages {
    keyword: String,
    #[serde(flatten)]
    page: Page,
}

/// Reads one page.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct GetPage {
    id: String,
}

/// A page of the manual, with its matching part after a search, or with all of its text.
#[derive(Serialize, Deserialize)]
pub(crate) struct PageView {
    id: String,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    snippet: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
}

impl PageView {
    fn of(id: &str, text: &str) -> Self {
        Self { id: id.to_owned(), title: title(id, text).to_owned(), snippet: None, content: None }
    }
}

impl Request for ListPages {
    type View = Paged<PageView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, _: &Call) -> Result<Output<Self::View>> {
        Output::of(self.page.view(PAGES, |(id, text)| Ok(PageView::of(id, text)))?)
    }
}

impl Request for SearchPages {
    type View = Paged<PageView>;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (keyword, page) = (self.keyword, self.page.or_limit(USUAL_HITS));
        if keyword.trim().is_empty() {
            return Err(Error::invalid("`keyword` is empty; give some words, or use `list`"));
        }
        let hits = search(call.core(), &[Manual::COLLECTION], &keyword, page.needs()).await?;
        let pages =
            hits.into_iter().filter_map(|hit| Some((*PAGES.get(Manual::page(hit.id)?)?, hit.passage)));
        let view = move |((id, text), passage): ((&str, &str), usize)| {
            Ok(PageView {
                snippet: Some(snippet(text, &keyword, passage, SNIPPET_BYTES)),
                ..PageView::of(id, text)
            })
        };
        Output::of(blocking(move || page.view(pages, view)).await?)
    }
}

impl Request for GetPage {
    type View = PageView;
    const CRASH_KIND: CrashKind = CrashKind::Read;

    async fn run(self, _: &Call) -> Result<Output<PageView>> {
        Output::of(get(&self.id)?)
    }
}

/// A page by its id or title, or by a link to it as another page has it.
fn get(name: &str) -> Result<PageView> {
    let name = name.trim();
    let path = name.split_once('#').map_or(name, |(path, _)| path);
    let path = path.trim_start_matches(['.', '/']).trim_start_matches("docs/").trim_end_matches(".md");
    let by_id = PAGES.iter().find(|(id, _)| text::same_name(id, path));
    let by_title = || PAGES.iter().find(|(id, text)| text::same_name(title(id, text), name));
    let (id, text) = by_id.or_else(by_title).ok_or_else(|| {
        let ids = text::list(PAGES.iter().map(|(id, _)| id));
        Error::not_found(format!("there is no page `{}`; the pages are {ids}", text::brief(name)))
    })?;
    Ok(PageView { content: Some((*text).to_owned()), ..PageView::of(id, text) })
}

fn title<'a>(id: &'a str, text: &'a str) -> &'a str {
    text.lines().find_map(|line| line.strip_prefix("# ")).map_or(id, str::trim)
}
