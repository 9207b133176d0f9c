//! Writing a document's paragraphs, lists, runs and tables as HTML.

use crate::markdown::{escape, one_line};

/// Blocks in order. Documents store a list as paragraphs with levels, and this nests them.
#[derive(Default)]
pub(super) struct Blocks {
    html: String,
    /// The open lists, each with its level and, if it is numbered, its last number.
    lists: Vec<(usize, Option<usize>)>,
}

impl Blocks {
    /// Adds HTML that is a block already.
    pub fn push(&mut self, html: &str) {
        if !html.is_empty() {
            self.close_lists(|_| true);
            self.html.push_str(html);
        }
    }

    /// Adds an element, unless it is empty.
    pub fn element(&mut self, tag: &str, content: &str) {
        if !content.trim().is_empty() {
            self.push(&format!("<{tag}>{content}</{tag}>"));
        }
    }

    /// Adds a heading whose level counts from 1. It is bold by itself.
    pub fn heading(&mut self, level: usize, content: &str) {
        let content = content.replace("<b>", "").replace("</b>", "").replace("<br>", " ");
        self.element(&format!("h{}", level.clamp(1, 6)), &content);
    }

    /// Adds a line to the block of code that ends the document, or starts one.
    pub fn code(&mut self, line: &str) {
        self.close_lists(|_| true);
        push_run(
            &mut self.html,
            &["pre"],
            &format!("{}\n", line.replace("<code>", "").replace("</code>", "")),
        );
    }

    /// Adds an item of a list. Markdown has only plain numbers, so a label such as `2.1` or `(a)` becomes text.
    pub fn item(&mut self, level: usize, label: &str, content: &str) {
        if content.trim().is_empty() {
            return;
        }
        let number = label.strip_suffix('.').and_then(|it| it.parse::<u16>().ok()).filter(|&it| it > 0);
        let number = number.map(usize::from);
        self.close_lists(|(open, last)| open > level || (open == level && last.map(|it| it + 1) != number));
        match (self.lists.last_mut(), number) {
            (Some(list), _) if list.0 == level => list.1 = number,
            (_, number) => {
                self.html += &number.map_or("<ul>".to_owned(), |number| format!("<ol start={number}>"));
                self.lists.push((level, number));
            }
        }
        let label = if number.is_some() { String::new() } else { escape(label) };
        self.html += &format!("<li>{label} {content}");
    }

    fn close_lists(&mut self, is_over: impl Fn((usize, Option<usize>)) -> bool) {
        while let Some((_, number)) = self.lists.pop_if(|list| is_over(*list)) {
            self.html += if number.is_some() { "</ol>" } else { "</ul>" };
        }
    }

    pub fn finish(mut self) -> String {
        self.close_lists(|_| true);
        self.html
    }
}

/// Appends `content` inside these tags. Editors split words into runs, so a run joins the one before it as far
/// as their tags agree.
pub(super) fn push_run(html: &mut String, tags: &[&str], content: &str) {
    if content.is_empty() {
        return;
    }
    let mut unopened = tags;
    while let [tag, rest @ ..] = unopened
        && let Some(open) = html.strip_suffix(&format!("</{tag}>"))
    {
        html.truncate(open.len());
        unopened = rest;
    }
    html.extend(unopened.iter().map(|tag| format!("<{tag}>")));
    html.push_str(content);
    html.extend(tags.iter().rev().map(|tag| format!("</{tag}>")));
}

/// The tags whose condition holds.
pub(super) fn tags<const N: usize>(choices: [(&'static str, bool); N]) -> Vec<&'static str> {
    choices.into_iter().filter_map(|(tag, holds)| holds.then_some(tag)).collect()
}

pub(super) fn link(target: Option<&str>, content: &str) -> String {
    target.map_or(content.to_owned(), |target| format!("<a href=\"{}\">{content}</a>", escape(target)))
}

/// Stands for a picture, with its description.
pub(super) fn picture(description: &str) -> String {
    match one_line(description) {
        words if words.is_empty() => " [Picture] ".to_owned(),
        words => format!(" [Picture: {}] ", escape(&words)),
    }
}

pub(super) fn cell(columns: Option<usize>, rows: Option<usize>, content: &str) -> String {
    format!("<td colspan={} rowspan={}>{content}</td>", columns.unwrap_or(1), rows.unwrap_or(1).max(1))
}

/// A table of rows that are made of [`cell`]s.
pub(super) fn table(rows: impl IntoIterator<Item = String>) -> String {
    format!("<table>{}</table>", rows.into_iter().map(|row| format!("<tr>{row}</tr>")).collect::<String>())
}

/// Footnotes and comments, which follow the document as Markdown's footnotes do.
#[derive(Default)]
pub(super) struct Notes(Vec<String>);

impl Notes {
    /// Adds a note's blocks, and returns the mark that refers to it.
    pub fn add(&mut self, commenter: Option<&str>, blocks: &str) -> String {
        let mark = format!("[^{}]", self.0.len() + 1);
        let by = commenter.map(|name| format!("Comment by {}: ", escape(name))).unwrap_or_default();
        self.0.push(format!("<p>{mark}: {by}{}", blocks.strip_prefix("<p>").unwrap_or(blocks)));
        mark
    }

    pub fn finish(self) -> String {
        self.0.concat()
    }
}
