//! An RSS, Atom or JSON feed as Markdown.

use std::{cmp::Reverse, collections::BTreeSet};

use chrono::{DateTime, Utc};
use feed_rs::{
    model::{Entry, Feed, Link, Text},
    parser::Builder,
};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    html,
    markdown::{Page, escape, one_line},
};

const USUAL_LIMIT: usize = 200;

/// Which of a feed's entries are wanted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// At most this many, the newest. The default is 200.
    pub limit: Option<usize>,
    /// Only those from this time on, in seconds since 1970. An entry without a date is kept.
    pub since: Option<i64>,
}

/// Returns `None` if `text` is not a well-formed feed.
pub fn read(text: &str, url: &Url, wanted: Selection) -> Option<Page> {
    let mut feed = parse(text, url)?;
    let (entries, limit) = (&mut feed.entries, wanted.limit.unwrap_or(USUAL_LIMIT));
    let all = entries.len();
    entries
        .retain(|entry| date(entry).zip(wanted.since).is_none_or(|(date, since)| date.timestamp() >= since));
    let (older, more) = (all - entries.len(), entries.len().saturating_sub(limit));
    if more > 0 {
        entries.sort_by_key(|entry| Reverse(date(entry)));
    }
    let title = line(&feed.title);
    let mut parts: Vec<String> = title.iter().map(|title| format!("# {title}")).collect();
    parts.extend(line(&feed.description));
    parts.extend(entries.iter().take(limit).flat_map(|entry| paragraphs(entry, url)));
    parts.extend((more > 0).then(|| format!("({more} more entries are left out by `limit`.)")));
    parts.extend((older > 0).then(|| format!("({older} entries are older than `since`.)")));
    parts.retain(|part| !part.is_empty());
    Some(Page { title, markdown: parts.join("\n\n"), is_trimmed: false })
}

fn parse(text: &str, url: &Url) -> Option<Feed> {
    // The text is decoded already, so the parser must not see the encoding that it declares.
    let after_declaration = text.trim_start().strip_prefix("<?xml").and_then(|rest| rest.split_once("?>"));
    let text = after_declaration.map_or(text, |(_, rest)| rest);
    let parse = |text: &str| Builder::new().base_uri(Some(url)).build().parse(text.as_bytes()).ok();
    if !text.contains("<media:") {
        return parse(text);
    }
    // The parser drops an enclosure beside a `media:content`, and a `media:description` without one. So it reads
    // the feed once without those elements, and once with an empty content for each description.
    let mut feed = parse(&text.replace("<media:", "<media-").replace("</media:", "</media-"))?;
    let described =
        text.replace("<media:description", r#"<media:content url="about:blank"/><media:description"#);
    for (entry, other) in feed.entries.iter_mut().zip(parse(&described).into_iter().flat_map(|it| it.entries))
    {
        entry.media.extend(other.media);
    }
    Some(feed)
}

fn date(entry: &Entry) -> Option<DateTime<Utc>> {
    entry.published.or(entry.updated)
}

/// An entry's heading, byline, text and files.
fn paragraphs(entry: &Entry, url: &Url) -> [String; 4] {
    let title = line(&entry.title).or_else(|| entry.media.iter().find_map(|media| line(&media.title)));
    let title = title.unwrap_or_else(|| "Untitled".to_owned());
    let mut own = entry.links.iter().filter(|link| link.target.is_none());
    let link = own.find(|link| link.rel.as_ref().is_none_or(|rel| rel == "alternate") && !is_file(link));
    // RSS lets a `guid` stand in for the link.
    let link =
        link.and_then(|link| html::absolute(Some(url), &link.href)).or(html::absolute(None, &entry.id));
    let heading = link.as_ref().map_or(format!("## {title}"), |link| format!("## [{title}]({link})"));
    let date = date(entry).map(|date| date.format("%F %R UTC").to_string());
    let authors = entry.authors.iter().filter_map(|author| author.name.clone().or(author.email.clone()));
    let byline: Vec<String> = date.into_iter().chain(authors).collect();

    let content = entry.content.iter().filter_map(|it| Some((it.body.as_ref()?, &it.content_type)));
    let described = entry.media.iter().filter_map(|media| media.description.as_ref());
    let base = link.and_then(|link| Url::parse(&link).ok()).unwrap_or_else(|| url.clone());
    let mut texts = (entry.summary.iter().map(|it| (&it.content, &it.content_type)))
        .chain(content)
        .chain(described.map(|it| (&it.content, &it.content_type)))
        .map(|(text, kind)| markdown(text, kind.as_str(), &base));
    let text = texts.find(|text| !text.is_empty()).unwrap_or_default();
    [heading, one_line(&byline.join(", ")), text, files(entry, url)]
}

/// Feeds often call their HTML plain text, so only text without end tags and entities is taken as that.
fn markdown(text: &str, media_type: &str, base: &Url) -> String {
    let is_plain =
        media_type == "text/plain" && !["</", "<br", "&amp;", "&#"].iter().any(|it| text.contains(it));
    let html = if is_plain { &escape(text).replace('\n', "<br>") } else { text };
    html::read(html, Some(base), true).markdown
}

/// JSON feeds list an attachment as a link with a media type and no relation.
fn is_file(link: &Link) -> bool {
    match &link.rel {
        Some(rel) => rel == "enclosure",
        None => link.media_type.as_ref().is_some_and(|kind| !kind.contains("html")),
    }
}

/// A line for each enclosure, with its type and size.
fn files(entry: &Entry, url: &Url) -> String {
    let linked = entry.links.iter().filter(|link| is_file(link));
    let linked = linked.map(|link| (link.href.as_str(), link.media_type.clone(), link.length));
    let media = entry.media.iter().flat_map(|media| &media.content).filter_map(|file| {
        Some((file.url.as_ref()?.as_str(), file.content_type.as_ref().map(ToString::to_string), file.size))
    });
    let mut seen = BTreeSet::new();
    let lines =
        linked.chain(media).filter(|(target, ..)| seen.insert(*target)).filter_map(|(target, kind, size)| {
            let size =
                size.filter(|&size| size > 0).map(|size| format!(", {size} bytes")).unwrap_or_default();
            let kind = one_line(kind.as_deref().unwrap_or("file"));
            Some(format!("Enclosure: [{kind}{size}]({})", html::absolute(Some(url), target)?))
        });
    lines.collect::<Vec<_>>().join("\n")
}

/// A title is usually plain text, but may hold HTML entities.
fn line(text: &Option<Text>) -> Option<String> {
    let text = text.as_ref()?;
    let is_html = text.content_type.as_str().contains("html") && text.content.contains("</");
    let html = if is_html { &text.content } else { &text.content.replace('<', "&lt;") };
    Some(one_line(&html::read(html, None, true).markdown)).filter(|line| !line.is_empty())
}
