//! A page as Markdown: what a reader sees of it, with links that work from anywhere.
//!
//! `htmd` parses and converts. The modules here take over the elements whose meaning it would lose.

mod clutter;
mod elements;
mod math;
mod node;
mod table;
mod tidy;

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};

use htmd::{
    Element, HtmlToMarkdown,
    element_handler::Handlers,
    options::{BulletListMarker, Options},
};
use url::Url;

use self::elements::Rules;
use crate::markdown::{self, Page};

/// Every relative link repeats the base, so a link grows by at most this much.
const MAX_BASE_BYTES: usize = 2048;

/// Converts a page. Unless `full` is set, its navigation, cookie banners and footers are dropped. Without a
/// `url`, relative links become plain text.
pub fn read(html: &str, url: Option<&Url>, full: bool) -> Page {
    let tidied = tidy::tidy(html);
    let base = match &tidied.base {
        Some(base) if base.len() > MAX_BASE_BYTES => None,
        Some(base) => Url::options().base_url(url).parse(base).ok().or(url.cloned()),
        None => url.cloned(),
    };
    let rules = Arc::new(Rules { base, full, struck_selectors: tidied.struck_selectors, ..Rules::default() });
    let markdown = convert(&tidied.html, Arc::clone(&rules));
    let is_trimmed = rules.is_trimmed.load(Ordering::Relaxed);
    // A page that is nothing but navigation, such as a table of contents, was fetched for that.
    if is_trimmed && markdown.lines().all(|line| line.is_empty() || line.starts_with('#')) {
        return read(html, url, true);
    }
    Page { title: tidied.title, markdown, is_trimmed }
}

/// Converts the HTML that this crate's other readers write.
pub(crate) fn to_markdown(html: &str) -> String {
    convert(html, Arc::new(Rules { full: true, ..Rules::default() }))
}

fn convert(html: &str, rules: Arc<Rules>) -> String {
    let builder = || HtmlToMarkdown::builder().scripting_enabled(false);
    let Ok(tree) = builder().build().html_to_tree(html) else { return String::new() };
    // A handler is registered by tag name, and any element may be hidden or struck.
    let mut tags = BTreeSet::new();
    node::visit(&tree.root(), |node| tags.extend(node.tag_name().map(str::to_owned)));
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let handler = move |handlers: &dyn Handlers, element: &Element<'_>| {
        rules.convert(handlers, element).map(Into::into)
    };
    let converter =
        builder().options(options).add_handler(tags.iter().map(String::as_str).collect(), handler);
    let converted = converter.build().convert(&tree).unwrap_or_default();
    markdown::without_needless_escapes(&markdown::without_gaps(&converted))
}

/// A link's absolute URL, escaped for Markdown, if its scheme is a useful one.
pub(crate) fn absolute(base: Option<&Url>, target: &str) -> Option<String> {
    let url = Url::options().base_url(base).parse(target).ok()?;
    let is_useful = matches!(url.scheme(), "http" | "https" | "mailto" | "tel")
        && url.as_str().len() <= 3 * target.len() + MAX_BASE_BYTES;
    is_useful.then(|| url.as_str().replace('(', "%28").replace(')', "%29").replace(' ', "%20"))
}
