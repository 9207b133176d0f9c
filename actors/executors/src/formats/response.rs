//! A response's body, or a saved page, as text.

use std::sync::Arc;

use encoding_rs::UTF_8;
use serde::Serialize;
use silica_core::{Core, Result, blocking::blocking, text};
use silica_formats::encoding;
use silica_formats::{Page, feed::Selection};
use url::Url;

use super::{
    charset, document,
    job::Job,
    masking::{Mask, masked},
    pictures::{self, PAGES_A_CALL, Shown},
    process,
};

pub(super) const NEEDS_SCRIPTS: &str =
    "(The page is empty until its scripts have run; webview_browser runs them.)";
const TRIMMED: &str = "Navigation, cookie banners and footers; `full: true` keeps them.";

/// How a page or a feed is to be read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reading {
    /// Gives its source.
    pub raw: bool,
    /// Keeps a page's navigation, cookie banners and footers.
    pub full: bool,
    /// Which of a feed's entries are wanted.
    pub entries: Selection,
    /// Whether a picture, or a PDF's pages without text, are shown.
    pub shows_pictures: bool,
    /// The page of a PDF that is shown as a picture.
    pub page: Option<usize>,
}

/// A body as masked text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Content {
    /// The title of a page, a feed or a book.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The encoding, if it was guessed and isn't UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<&'static str>,
    /// Why the text may be wrong, or not what was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// What was dropped from a page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<&'static str>,
    /// Markdown for a page, a feed or a document, and other text as it is.
    pub body: String,
    /// The pictures that go with it.
    #[serde(skip)]
    pub shown: Option<Shown>,
}

/// Bytes, and what is known about them.
pub(crate) struct Body {
    pub bytes: Vec<u8>,
    pub content_type: String,
    pub url: Url,
}

/// Converts a body, or returns `None` if it is neither text nor a document. An error's message goes after the
/// body's name.
pub(crate) async fn read(
    core: &Core,
    body: Body,
    how: Reading,
    mask: impl Fn(String) -> String + Send + Sync + 'static,
) -> Result<Option<Content>> {
    let mask = Arc::new(mask);
    let is_document = document::is_document(&body.bytes);
    let (content, page) = if how.shows_pictures && (is_document || pictures::is_picture(&body.bytes)) {
        let (page, shown) = document::with_pictures(core, body.bytes, how.page, PAGES_A_CALL).await?;
        (Content { shown, ..Content::default() }, page)
    } else if is_document {
        (Content::default(), document::markdown(core, body.bytes).await?)
    } else {
        let (url, kind, early_mask) =
            (body.url.to_string(), media_type(&body.content_type), Arc::clone(&mask));
        let Some(mut content) = blocking(move || Ok(decode(&body, &*early_mask))).await? else {
            return Ok(None);
        };
        let converted: Option<(Page, bool)> = match is_html(&content.body, &kind).filter(|_| !how.raw) {
            Some(is_html) => {
                let job = Job::Markup { url, is_html, full: how.full, entries: how.entries };
                process::run(core, job, content.body.clone().into_bytes()).await?
            }
            None => None,
        };
        if how.entries != Selection::default() && !matches!(converted, Some((_, true))) {
            let ignored = "`limit` and `since` were not applied, since this was not read as a feed.";
            content.warning =
                Some(content.warning.map_or(ignored.into(), |other| format!("{other} {ignored}")));
        }
        let Some((mut page, _)) = converted else { return Ok(Some(content)) };
        if page.markdown.is_empty() && content.body.contains("<script") {
            NEEDS_SCRIPTS.clone_into(&mut page.markdown);
        }
        (content, page)
    };
    // Conversion can join a secret's parts, such as by resolving entities, so its result is masked too.
    let Page { title, markdown, is_trimmed } = blocking(move || Ok(masked(page, &*mask))).await?;
    Ok(Some(Content { title, left_out: is_trimmed.then_some(TRIMMED), body: markdown, ..content }))
}

fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The masked text, or `None` if the body isn't text.
fn decode(Body { bytes, content_type, url }: &Body, mask: Mask<'_>) -> Option<Content> {
    let kind = media_type(content_type);
    let is_media = ["image/", "audio/", "video/", "font/"].iter().any(|media| kind.starts_with(media));
    let declared = charset::declared(bytes, content_type);
    let known = declared.clone().and_then(Result::ok);
    let (text, encoding, is_damaged) = encoding::decode_from(bytes, known, url.domain());
    if (is_media && !kind.ends_with("+xml")) || encoding::is_binary(&text, encoding) {
        return None;
    }
    let name = encoding.name();
    let warning = match declared {
        Some(Err(label)) => Some(format!(
            "It declares the charset `{}`, which can't be decoded. It was read as {name}, and may be wrong.",
            text::brief(&mask(label))
        )),
        _ if is_damaged => Some(format!(
            "It can't be decoded whole: it is not valid {name} in {} places, which show as \u{fffd}.",
            text.matches(char::REPLACEMENT_CHARACTER).count()
        )),
        _ => None,
    };
    let encoding = (known.is_none() && encoding != UTF_8).then_some(name);
    Some(Content { encoding, warning, body: mask(text.into_owned()), ..Content::default() })
}

/// Whether a text is HTML, or `None` if it can't be a feed either. Servers give feeds all sorts of types.
fn is_html(text: &str, media_type: &str) -> Option<bool> {
    let start = text::head(text.trim_start(), 256).to_ascii_lowercase();
    // Many APIs leave their server's default type on JSON.
    if start.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        return (media_type == "application/feed+json" || start.contains("jsonfeed.org")).then_some(false);
    }
    let looks_like_html = start.starts_with("<!doctype html") || start.starts_with("<html");
    let is_html = media_type.contains("html") || (media_type.is_empty() && looks_like_html);
    (is_html || start.starts_with('<')).then_some(is_html)
}
