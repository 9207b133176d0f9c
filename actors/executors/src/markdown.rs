//! Markdown for other people's programs: split into messages that each parse alone, and as HTML.

use std::{collections::HashMap, ops::Range};

use pulldown_cmark::{BrokenLink, CodeBlockKind, CowStr, Event, Options, Parser, Tag, TagEnd};
use silica_core::text;

/// A piece with this many bytes of the text is not made smaller, so that splitting ends.
const SMALLEST_PIECE_BYTES: usize = 64;
const LONGEST_LANGUAGE_BYTES: usize = 32;

/// A fenced block of code.
struct Fence {
    whole: Range<usize>,
    code: Range<usize>,
    /// The backticks or tildes that open it.
    marker: String,
    language: String,
    /// What begins a line in the lists and quotations that it is in.
    indent: String,
}

fn fences(markdown: &str) -> Vec<Fence> {
    let (mut fences, mut is_inside) = (Vec::<Fence>::new(), false);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match (event, fences.last_mut()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let (before, from) = markdown.split_at(range.start);
                let line = before.rsplit('\n').next().unwrap_or_default();
                let code = range.start + from.find('\n').map_or(from.len(), |at| at + 1);
                fences.push(Fence {
                    whole: range,
                    code: code..code,
                    marker: from.chars().take_while(|&c| from.starts_with(c)).collect(),
                    language: language(&info).to_owned(),
                    indent: line.chars().map(|c| if c == '>' { c } else { ' ' }).collect(),
                });
                is_inside = true;
            }
            (Event::Text(_), Some(fence)) if is_inside => fence.code.end = range.end,
            _ => is_inside = false,
        }
    }
    fences
}

fn language(info: &str) -> &str {
    let word = info.split(|c: char| !c.is_ascii_alphanumeric() && !"+#-".contains(c)).next();
    text::head(word.unwrap_or_default(), LONGEST_LANGUAGE_BYTES)
}

/// Splits a text into pieces whose `size` is at most `most`. It cuts between paragraphs, lines or words where it
/// can, and closes and reopens a block of code that it cuts.
pub(crate) fn split(markdown: &str, most: usize, size: impl Fn(&str) -> usize) -> Vec<String> {
    let (fences, mut pieces, mut start) = (fences(markdown), Vec::new(), 0);
    let around = |at: usize| {
        fences.get(fences.partition_point(|fence| fence.whole.end <= at)).filter(|it| it.whole.start < at)
    };
    // A size counts at least one for three bytes.
    let mut room = 3 * most;
    while start < markdown.len() {
        let mut end = start + cut(markdown.split_at(start).1, room);
        match around(end) {
            Some(fence) if end >= fence.code.end => end = fence.whole.end,
            Some(fence) if end <= fence.code.start && fence.whole.start > start => end = fence.whole.start,
            _ => {}
        }
        let piece = piece(markdown, start..end, around(start), around(end));
        let size = size(&piece);
        if size > most && room > SMALLEST_PIECE_BYTES {
            room = (room.min(end - start) * most / size).max(SMALLEST_PIECE_BYTES);
            continue;
        }
        pieces.extend(Some(piece).filter(|piece| !piece.trim().is_empty()));
        (start, room) = (end, 3 * most);
    }
    pieces
}

/// The length of the best start of a text that has at most `room` bytes.
fn cut(rest: &str, room: usize) -> usize {
    let window = text::head(rest, room);
    let after = |gap: &str| window.rfind(gap).filter(|&at| at >= room / 2).map(|at| at + gap.len());
    let best = ["\n\n", "\n", " "].into_iter().find_map(after);
    best.filter(|_| window.len() < rest.len()).unwrap_or(window.len())
}

/// A part of a text, which may begin and end inside a block of code.
fn piece(markdown: &str, range: Range<usize>, first: Option<&Fence>, last: Option<&Fence>) -> String {
    let part = |range: Range<usize>| markdown.get(range).unwrap_or_default();
    let close = |piece: &mut String, indent: &str, fence: &Fence| {
        *piece += &format!("{}{indent}{}", if piece.ends_with('\n') { "" } else { "\n" }, fence.marker);
    };
    let (mut piece, mut start) = (String::new(), range.start);
    if let Some(fence) = first {
        piece = format!("{}{}\n{}", fence.marker, fence.language, part(start..range.end.min(fence.code.end)));
        close(&mut piece, "", fence);
        start = fence.whole.end;
    }
    if start < range.end {
        piece += part(start..range.end);
        last.into_iter().for_each(|fence| close(&mut piece, &fence.indent, fence));
    }
    piece
}

/// The destinations of a text's links and pictures, each once.
pub(crate) fn destinations(markdown: &str) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let all = Parser::new(markdown).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    });
    all.filter(|destination| seen.insert(destination.clone())).collect()
}

/// Turns pictures into links. A program that shows a picture fetches its URL, and so leaks what that holds.
pub(crate) fn without_pictures(markdown: &str) -> String {
    let (mut plain, mut start) = (String::new(), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if let Event::Start(Tag::Image { .. }) = event {
            // With another `!` before it, the link would be a picture again.
            plain += markdown.get(start..range.start).unwrap_or_default();
            plain += if plain.ends_with('!') { " " } else { "" };
            start = range.start + 1;
        }
    }
    plain + markdown.get(start..).unwrap_or_default()
}

/// Renders the pieces of one text. Its own HTML stays text, and only links to the web and to mail stay links.
pub(crate) struct Renderer {
    /// The link definitions of the whole text, by their labels in lower case.
    definitions: HashMap<String, String>,
}

impl Renderer {
    pub fn new(whole: &str) -> Self {
        let parser = Parser::new(whole);
        let definitions = parser.reference_definitions().iter();
        Self {
            definitions: definitions.map(|(label, it)| (label.to_lowercase(), it.dest.to_string())).collect(),
        }
    }

    fn events<'a>(&self, piece: &'a str, options: Options) -> Vec<Event<'a>> {
        let defined = |link: BrokenLink<'a>| {
            let url = self.definitions.get(&link.reference.to_lowercase())?;
            Some((CowStr::from(url.clone()), CowStr::from("")))
        };
        let options = options | Options::ENABLE_STRIKETHROUGH;
        // For each open link, its destination if that is shown as text.
        let (mut events, mut links) = (Vec::new(), Vec::<Option<CowStr<'a>>>::new());
        for event in Parser::new_with_broken_link_callback(piece, options, Some(defined)) {
            match event {
                Event::Start(
                    Tag::Link { link_type, dest_url, title, id }
                    | Tag::Image { link_type, dest_url, title, id },
                ) => {
                    let is_web = ["https://", "http://", "mailto:"].iter().any(|it| dest_url.starts_with(it));
                    let is_link = is_web && links.iter().all(Option::is_some);
                    links.push((!is_link).then(|| dest_url.clone()));
                    events.extend(is_link.then_some(Event::Start(Tag::Link {
                        link_type,
                        dest_url,
                        title,
                        id,
                    })));
                }
                Event::End(TagEnd::Link | TagEnd::Image) => match links.pop().flatten() {
                    None => events.push(Event::End(TagEnd::Link)),
                    Some(url) if matches!(events.last(), Some(Event::Text(label)) if *label == url) => {}
                    Some(url) => events.push(Event::Text(format!(" ({url})").into())),
                },
                Event::Start(Tag::HtmlBlock) => events.push(Event::Start(Tag::Paragraph)),
                Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::Paragraph)),
                Event::Html(line) => {
                    events.extend([Event::Text(line.trim_end().to_owned().into()), Event::HardBreak]);
                }
                Event::InlineHtml(tag) => events.push(Event::Text(tag)),
                Event::SoftBreak => events.push(Event::HardBreak),
                other => events.push(other),
            }
        }
        events
    }

    /// HTML with paragraphs, lists and tables.
    pub fn html(&self, piece: &str) -> String {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, self.events(piece, Options::ENABLE_TABLES).into_iter());
        html
    }

    /// HTML in which line breaks count, with only `b`, `i`, `s`, `a`, `code`, `pre` and one level of `blockquote`.
    pub fn flat_html(&self, piece: &str) -> String {
        let (mut html, mut numbers, mut quotes) = (String::new(), Vec::<Option<u64>>::new(), 0);
        let end = |html: &mut String, with: &str| {
            html.truncate(html.trim_end_matches('\n').len());
            *html += with;
        };
        for event in self.events(piece, Options::empty()) {
            match event {
                Event::Text(text) => html += &html_escape::encode_text(&text),
                Event::Code(code) => html += &format!("<code>{}</code>", html_escape::encode_text(&code)),
                Event::HardBreak => html += "\n",
                Event::Rule => html += "———\n\n",
                Event::Start(Tag::Strong | Tag::Heading { .. }) => html += "<b>",
                Event::End(TagEnd::Strong) => html += "</b>",
                Event::End(TagEnd::Heading(_)) => html += "</b>\n\n",
                Event::Start(Tag::Emphasis) => html += "<i>",
                Event::End(TagEnd::Emphasis) => html += "</i>",
                Event::Start(Tag::Strikethrough) => html += "<s>",
                Event::End(TagEnd::Strikethrough) => html += "</s>",
                Event::Start(Tag::Link { dest_url, .. }) => {
                    html +=
                        &format!("<a href=\"{}\">", html_escape::encode_double_quoted_attribute(&dest_url));
                }
                Event::End(TagEnd::Link) => html += "</a>",
                Event::Start(Tag::CodeBlock(kind)) => {
                    html += if html.is_empty() || html.ends_with(['\n', '>']) { "" } else { "\n" };
                    html += &match kind {
                        CodeBlockKind::Fenced(info) if !language(&info).is_empty() => {
                            format!("<pre><code class=\"language-{}\">", language(&info))
                        }
                        _ => "<pre><code>".to_owned(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => end(&mut html, "</code></pre>\n\n"),
                Event::Start(Tag::BlockQuote(_)) => {
                    quotes += 1;
                    html += if quotes == 1 { "<blockquote>" } else { "" };
                }
                Event::End(TagEnd::BlockQuote(_)) => {
                    quotes -= 1;
                    end(&mut html, if quotes == 0 { "</blockquote>\n\n" } else { "\n\n" });
                }
                Event::Start(Tag::List(first)) => {
                    if !numbers.is_empty() {
                        end(&mut html, "\n");
                    }
                    numbers.push(first);
                }
                Event::Start(Tag::Item) => {
                    html += &"    ".repeat(numbers.len().saturating_sub(1));
                    match numbers.last_mut() {
                        Some(Some(number)) => {
                            html += &format!("{number}. ");
                            *number += 1;
                        }
                        _ => html += "• ",
                    }
                }
                Event::End(TagEnd::Item) => end(&mut html, "\n"),
                Event::End(TagEnd::List(_)) => {
                    numbers.pop();
                    end(&mut html, "\n\n");
                }
                Event::End(TagEnd::Paragraph) => end(&mut html, "\n\n"),
                _ => {}
            }
        }
        html.trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_code_is_closed_and_reopened_also_in_a_list() {
        let code = "let a = b * c; // <x>\n".repeat(40);
        let nested = code.lines().map(|line| format!("       {line}\n")).collect::<String>();
        let text =
            format!("Top\n\n```rust\n{code}```\n\n1. a\n   1.  b\n       ```\n{nested}       ```\n\n**End**");
        for most in 150..400 {
            let pieces = split(&text, most, str::len);
            assert!(pieces.iter().all(|piece| piece.len() <= most), "{pieces:?}");
            let html = pieces.iter().map(|piece| Renderer::new(&text).flat_html(piece)).collect::<String>();
            assert_eq!(html.matches("let a = b * c; // &lt;x&gt;").count(), 80, "{pieces:?}");
            assert!(html.ends_with("<b>End</b>") && !html.contains('`'), "{pieces:?}");
        }
    }

    #[test]
    fn text_without_gaps_is_cut_between_characters() {
        let text = "日😀".repeat(500);
        assert_eq!(split(&text, 100, |piece| piece.encode_utf16().count()).concat(), text);
    }

    #[test]
    fn markup_is_kept_and_all_else_stays_text() {
        let text = "# T\n2 * 3 < x_y <b>\n\n- [a][1] ![p](p.png)\n  1. `<`\n\n> q\n\n[1]: https://e.org/?a&b";
        assert_eq!(
            Renderer::new(text).flat_html(text.split("[1]:").next().unwrap()),
            "<b>T</b>\n\n2 * 3 &lt; x_y &lt;b&gt;\n\n• <a href=\"https://e.org/?a&amp;b\">a</a> p (p.png)\n    \
             1. <code>&lt;</code>\n\n<blockquote>q</blockquote>"
        );
        assert_eq!(without_pictures("![a](u) !![b](v) `vec![c](w)`"), "[a](u) ! [b](v) `vec![c](w)`");
    }
}
