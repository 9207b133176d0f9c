//! Markdown as HTML in which nothing runs or loads.
//!
//! Nothing is filtered out of HTML afterwards. The writer's own HTML becomes text before there is any,
//! so each tag and attribute of the result is one that the renderer or this module wrote.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};
use url::Url;

pub fn to_html(markdown: &str) -> String {
    render(markdown, |_| None)
}

/// The same, with the HTML that `own` returns in place of an event. It must escape what it takes from the text.
pub fn render(markdown: &str, mut own: impl FnMut(&Event<'_>) -> Option<String>) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    // For each link or image that is open, whether it became an anchor.
    let mut anchors = Vec::new();
    let mut usual = |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::SoftBreak => Event::HardBreak,
        Event::TaskListMarker(done) => {
            Event::InlineHtml(format!("<span class=\"box\">{}</span>", if done { '☑' } else { '☐' }).into())
        }
        // Alignment would be a `style` attribute, which the policy forbids.
        Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
        Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
            level: lowered(level),
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        }),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lowered(level))),
        Event::Start(Tag::Link { dest_url, .. }) => Event::InlineHtml(open(&mut anchors, &dest_url).into()),
        Event::Start(Tag::Image { dest_url, .. }) => {
            Event::InlineHtml((open(&mut anchors, &dest_url) + "<span class=\"badge\">image</span> ").into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Event::InlineHtml(if anchors.pop() == Some(true) { "</a>" } else { "" }.into())
        }
        other => other,
    };
    let events = Parser::new_ext(markdown, options)
        .map(|event| own(&event).map_or_else(|| usual(event), |html| Event::InlineHtml(html.into())));
    let mut rendered = String::with_capacity(markdown.len() * 3 / 2);
    html::push_html(&mut rendered, events);
    rendered
}

/// The URL in its normal form, if following it only opens a page or a mail.
pub fn safe_url(url: &str) -> Option<String> {
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto")).map(Into::into)
}

/// A text as it is written in an attribute.
pub fn escape(text: &str) -> String {
    let Ok(escaped) = askama::filters::escape(text, askama::filters::Html);
    escaped.to_string()
}

fn open(anchors: &mut Vec<bool>, url: &str) -> String {
    let url = safe_url(url).filter(|_| !anchors.contains(&true));
    anchors.push(url.is_some());
    url.map_or_else(String::new, |url| {
        let url = escape(&url);
        format!("<a href=\"{url}\" title=\"{url}\" target=\"_blank\" rel=\"noopener noreferrer\">")
    })
}

/// Moves a heading below those of the page itself.
fn lowered(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_rendered_and_all_else_stays_text() {
        for (markdown, html) in [
            ("# A\n**b** `<c>`", "<h3>A</h3>\n<p><strong>b</strong> <code>&lt;c&gt;</code></p>\n"),
            ("<script>a()</script>", "<pre><code>&lt;script&gt;a()&lt;/script&gt;</code></pre>\n"),
            ("a <img src=x onerror=b>", "<p>a &lt;img src=x onerror=b&gt;</p>\n"),
            ("[a](javascript:b()) [c](/api) [d](<java\tscript:e>) [f](data:text/html,g)", "<p>a c d f</p>\n"),
            ("![a](data:image/png,b)", "<p><span class=\"badge\">image</span> a</p>\n"),
            ("```a\tquestion\nb\n```", "<pre><code>b\n</code></pre>\n"),
        ] {
            assert_eq!(to_html(markdown), html);
        }
    }

    #[test]
    fn a_remote_image_is_only_a_link_and_no_url_leaves_its_attribute() {
        let html =
            to_html("![a](https://example.org/b.png) [c](<mailto:d\" onclick=\"e>)\n\n|a|\n|:-:|\n|b|");
        assert_eq!(html.matches("<a href=").count(), 2);
        for unwanted in ["<img", "onclick=\"", "style="] {
            assert!(!html.contains(unwanted), "{html}");
        }
    }
}
