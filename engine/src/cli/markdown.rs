//! Markdown as styled lines for a terminal.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::{Style, To, plain};

/// Text is never wrapped to fewer columns, however deep it is nested.
const NARROWEST_COLUMNS: usize = 20;
const MAX_INDENT_LEVELS: usize = 12;

type Spans = Vec<(Style, String)>;

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
}

/// The length of the blocks at the start of a growing text that no further text can change.
pub fn settled_bytes(text: &str) -> usize {
    let line_start = |end: usize| text.split_at(end).0.rfind('\n').map_or(0, |at| at + 1);
    let (mut depth, mut last_block) = (0, 0);
    for (event, range) in parser(text.split_at(line_start(text.len())).0).into_offset_iter() {
        last_block = if depth == 0 { range.start } else { last_block };
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    line_start(last_block)
}

/// Renders a text for this stream, with prose wrapped at `columns`. Code is not wrapped, so that it can be copied.
pub fn render(to: To, text: &str, columns: usize) -> Vec<String> {
    let (lines, spans, styles, indents, numbers, links, table, in_code, wants_gap) = Default::default();
    let mut renderer =
        Renderer { to, columns, lines, spans, styles, indents, numbers, links, table, in_code, wants_gap };
    parser(text).for_each(|event| renderer.event(event));
    renderer.lines
}

struct Renderer {
    to: To,
    columns: usize,
    lines: Vec<String>,
    /// The text of the line or the table cell that is being read.
    spans: Spans,
    styles: Vec<Style>,
    /// What each open quote and list item puts before its next line, and before those after that.
    indents: Vec<(String, String)>,
    /// The next number of each open list, if it is numbered.
    numbers: Vec<Option<u64>>,
    /// The address of each open link, and the index of its first span.
    links: Vec<(String, usize)>,
    table: Vec<Vec<Spans>>,
    in_code: bool,
    /// Whether an empty line comes before the next one.
    wants_gap: bool,
}

impl Renderer {
    fn event(&mut self, event: Event<'_>) {
        let style = self.styles.last().copied().unwrap_or(Style::Plain);
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                for part in text.split_inclusive('\n') {
                    self.push(style, part.trim_end_matches(['\r', '\n']));
                    if part.ends_with('\n') {
                        self.flush();
                    }
                }
            }
            Event::Code(code) if self.to.has_colours() => self.push(Style::Code, &code),
            Event::Code(code) => self.push(style, &format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak => self.flush(),
            Event::Rule => {
                self.flush();
                self.push(Style::Dim, &"─".repeat(self.columns.min(40)));
                self.end(TagEnd::Paragraph);
            }
            Event::TaskListMarker(done) => self.push(style, if done { "[x] " } else { "[ ] " }),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Heading { .. } | Tag::CodeBlock(_) => {
                self.flush();
                self.in_code = matches!(tag, Tag::CodeBlock(_));
                self.styles.push(if self.in_code { Style::Code } else { Style::Heading });
            }
            Tag::Strong | Tag::TableHead => self.styles.push(Style::Strong),
            Tag::Emphasis => self.styles.push(Style::Emphasis),
            Tag::Strikethrough => self.styles.push(Style::Struck),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
            }
            Tag::BlockQuote(_) => {
                self.flush();
                self.gap();
                self.indents.push(("│ ".to_owned(), "│ ".to_owned()));
            }
            Tag::List(first) => {
                self.flush();
                self.numbers.push(first);
            }
            Tag::Item => {
                let number = self.numbers.last_mut().and_then(Option::as_mut);
                let marker = number
                    .map_or("• ".to_owned(), |next| format!("{}. ", std::mem::replace(next, *next + 1)));
                let blank = " ".repeat(marker.width());
                self.indents.push((marker, blank));
            }
            Tag::Table(_) => {
                self.flush();
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            Tag::Paragraph | Tag::HtmlBlock => self.flush(),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::TableHead | TagEnd::Emphasis | TagEnd::Strikethrough => {
                _ = self.styles.pop()
            }
            TagEnd::Link | TagEnd::Image => {
                // The address is always shown, so a link's text can't hide where it leads.
                let Some((address, first)) = self.links.pop() else { return };
                if self.spans.iter().skip(first).map(|(_, text)| text.as_str()).collect::<String>() != address
                {
                    self.push(Style::Dim, &format!(" ({address})"));
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.spans);
                self.table.last_mut().into_iter().zip([cell]).for_each(|(row, cell)| row.push(cell));
            }
            TagEnd::TableRow => {}
            TagEnd::Item => {
                // An empty item still shows its marker.
                if self.indents.last().is_some_and(|(next, later)| next != later) {
                    self.push(Style::Plain, "");
                }
                self.flush();
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.numbers.pop();
                self.wants_gap |= self.numbers.is_empty();
            }
            _ => {
                self.flush();
                match tag {
                    TagEnd::Heading(_) | TagEnd::CodeBlock => _ = self.styles.pop(),
                    TagEnd::BlockQuote(_) => _ = self.indents.pop(),
                    TagEnd::Table => self.draw_table(),
                    _ => {}
                }
                (self.in_code, self.wants_gap) = (false, true);
            }
        }
    }

    fn push(&mut self, style: Style, text: &str) {
        self.spans.push((style, plain::prose(text).replace('\t', "    ")));
    }

    fn free_columns(&self) -> usize {
        let indent: usize = self.indents.iter().take(MAX_INDENT_LEVELS).map(|(next, _)| next.width()).sum();
        self.columns.saturating_sub(indent).max(NARROWEST_COLUMNS)
    }

    /// Ends the line that is being read, and wraps it between words.
    fn flush(&mut self) {
        let (spans, free) = (std::mem::take(&mut self.spans), self.free_columns());
        if spans.is_empty() {
            return;
        } else if self.in_code {
            return self.emit(spans);
        }
        let (mut line, mut used, mut may_break) = (Spans::new(), 0, false);
        for (style, word) in
            spans.iter().flat_map(|(style, text)| text.split_inclusive(' ').map(|it| (*style, it)))
        {
            if may_break && used + word.trim_end().width() >= free {
                line.last_mut().into_iter().for_each(|(_, text)| text.truncate(text.trim_end().len()));
                self.emit(std::mem::take(&mut line));
                used = 0;
            }
            match line.last_mut() {
                Some((last, text)) if *last == style => text.push_str(word),
                _ => line.push((style, word.to_owned())),
            }
            (used, may_break) = (used + word.width(), word.ends_with(' '));
        }
        self.emit(line);
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.wants_gap) {
            let indent: String =
                self.indents.iter().take(MAX_INDENT_LEVELS).map(|(_, later)| later.as_str()).collect();
            self.lines.push(indent.trim_end().to_owned());
        }
    }

    fn emit(&mut self, spans: Spans) {
        self.gap();
        let indents = self.indents.iter_mut().take(MAX_INDENT_LEVELS);
        let mut line: String = indents.map(|(next, later)| std::mem::replace(next, later.clone())).collect();
        line.extend(spans.iter().map(|(style, text)| self.to.styled(*style, text)));
        self.lines.push(line);
    }

    /// Aligns a table's columns. A table that is too wide is listed row by row, each cell after its heading.
    fn draw_table(&mut self) {
        let rows = std::mem::take(&mut self.table);
        let Some((headings, body)) = rows.split_first() else { return };
        let width = |cell: &Spans| cell.iter().map(|(_, text)| text.width()).sum::<usize>();
        let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
        let widths: Vec<usize> = (0..headings.len()).map(widest).collect();
        if widths.iter().map(|width| width + 2).sum::<usize>() > self.free_columns() && !body.is_empty() {
            for row in body {
                for (heading, cell) in headings.iter().zip(row) {
                    self.spans = [&heading[..], &[(Style::Plain, ": ".to_owned())], &cell[..]].concat();
                    self.flush();
                }
                self.wants_gap = true;
            }
            return;
        }
        let rule: Vec<Spans> = widths.iter().map(|&width| vec![(Style::Dim, "─".repeat(width))]).collect();
        for row in [headings, &rule].into_iter().chain(body) {
            let padded = |(cell, most): (&Spans, &usize)| {
                [&cell[..], &[(Style::Plain, " ".repeat(most + 2 - width(cell)))]].concat()
            };
            let mut line: Spans = row.iter().zip(&widths).flat_map(padded).collect();
            line.pop();
            self.emit(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_settled_once_a_whole_line_of_the_next_has_come() {
        for (settled, rest) in [
            ("", "One\n\nTw"),
            ("One\n\n", "Two\n"),
            ("", "|a|\n|-|\n|1|\n|"),
            ("", "```\na\n\nb\n"),
            ("One\n\n", "    code\n"),
        ] {
            assert_eq!(settled_bytes(&format!("{settled}{rest}")), settled.len(), "{rest}");
        }
    }
}
