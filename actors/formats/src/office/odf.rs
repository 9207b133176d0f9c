//! An OpenDocument text, presentation or drawing as HTML.

use std::collections::HashMap;

use super::{
    blocks::{self, Blocks, Notes},
    numbering::{Counter, Level},
    package::{self, Package},
    pptx,
    xml::{self, Element, Lookup},
};
use crate::{Error, Result, markdown::escape};

/// Styles may be based on each other in a circle.
const MAX_ANCESTORS: usize = 16;
/// A table's last cell or row is often repeated to the end of the grid.
const MAX_REPEATS: usize = 1000;

pub(super) fn read(package: &Package<'_>) -> Result<String> {
    let (content, styles) = (package.text("content.xml")?, package.optional(Some("styles.xml"))?);
    let (content, styles) = (xml::parse(&content)?, xml::parse(&styles)?);
    let body = content.root_element().at("body").ok_or(Error::Unknown)?;
    let groups = styles.root_element().all("styles").chain(content.root_element().all("automatic-styles"));
    let named =
        groups.flat_map(|group| group.children()).filter_map(|it| Some(((it.name(), it.get("name")?), it)));
    let mut reader = Reader {
        package,
        styles: named.collect(),
        outline: (styles.root().below("outline-style").next(), Counter::default()),
        counters: HashMap::new(),
        notes: Notes::default(),
        floating: String::new(),
        slides: 0,
    };
    Ok(reader.blocks(body) + &reader.notes.finish())
}

struct Reader<'a> {
    package: &'a Package<'a>,
    /// By their element's name and their own.
    styles: HashMap<(&'a str, &'a str), Element<'a>>,
    /// How headings are numbered.
    outline: (Option<Element<'a>>, Counter),
    /// By the name of a list's style.
    counters: HashMap<&'a str, Counter>,
    notes: Notes,
    /// The frames of the current paragraph, which follow it.
    floating: String,
    slides: usize,
}

impl<'a> Reader<'a> {
    fn blocks(&mut self, parent: Element<'a>) -> String {
        let (mut blocks, outer) = (Blocks::default(), std::mem::take(&mut self.floating));
        parent.children().for_each(|child| self.block(child, &mut blocks));
        self.floating = outer;
        blocks.finish()
    }

    fn block(&mut self, node: Element<'a>, blocks: &mut Blocks) {
        let has_style = |name| self.ancestry(node).any(|style| style.get("name") == Some(name));
        match node.name() {
            "h" => {
                let (level, (style, counter)) =
                    (node.number("outline-level").unwrap_or(1), &mut self.outline);
                let is_counted = node.get("is-list-header") != Some("true");
                let label =
                    is_counted.then(|| counter.next(level.saturating_sub(1), |it| level_style(*style, it)));
                blocks
                    .heading(level, &format!("{} {}", escape(&label.unwrap_or_default()), self.inline(node)));
            }
            "p" if has_style("Title") => blocks.heading(1, &self.inline(node)),
            "p" if has_style("Preformatted_20_Text") => blocks.code(&self.inline(node)),
            "p" if has_style("Quotations") => blocks.element("blockquote", &self.inline(node)),
            "p" => blocks.element("p", &self.paragraph(node)),
            "list" => self.list(node, 0, "", blocks),
            "table" => blocks.push(&blocks::table(self.rows(node))),
            "page" => self.slide(node, blocks),
            "frame"
                if matches!(node.get("class"), Some("title" | "page-number" | "date-time" | "footer")) => {}
            "frame" => {
                let html = self.frame(node);
                blocks.element("p", &html);
            }
            "notes" => {
                let notes = self.blocks(node);
                if !notes.is_empty() {
                    blocks.push(&format!("<p>Notes: {}", notes.strip_prefix("<p>").unwrap_or(&notes)));
                }
            }
            "tracked-changes" | "forms" => {}
            _ if node.get("display") == Some("none") => {}
            _ => node.children().for_each(|child| self.block(child, blocks)),
        }
        blocks.push(&std::mem::take(&mut self.floating));
    }

    fn slide(&mut self, page: Element<'a>, blocks: &mut Blocks) {
        self.slides += 1;
        let titles = page.all("frame").filter(|frame| frame.get("class") == Some("title"));
        let lines: Vec<String> =
            titles.flat_map(|title| title.below("p")).map(|line| self.inline(line)).collect();
        let is_hidden = self.property(page, "visibility") == Some("hidden");
        blocks.heading(2, &pptx::heading(self.slides, is_hidden, &lines.join(" ")));
        page.children().for_each(|child| self.block(child, blocks));
    }

    /// A list inside another takes that one's style, and its numbers start anew only after a counted item.
    fn list(&mut self, list: Element<'a>, level: usize, outer_style: &'a str, blocks: &mut Blocks) {
        let name = list.get("style-name").unwrap_or(outer_style);
        let style = self.styles.get(&("list-style", name)).copied();
        if level == 0 && list.get("continue-numbering") != Some("true") && list.get("continue-list").is_none()
        {
            self.counters.entry(name).or_default().restart(level);
        }
        for item in list.children() {
            let mut is_counted = item.name() == "list-item";
            for child in item.children().filter(|child| child.is_element()) {
                let mut label = String::new();
                if matches!(child.name(), "p" | "h") && std::mem::take(&mut is_counted) {
                    let (counter, start) =
                        (self.counters.entry(name).or_default(), item.number("start-value"));
                    start.into_iter().for_each(|_| counter.restart(level));
                    label = counter.next(level, |at| match (level_style(style, at), start) {
                        (style, Some(start)) if at == level => Level { start, ..style },
                        (style, _) => style,
                    });
                }
                match child.name() {
                    "list" => self.list(child, level + 1, name, blocks),
                    "p" => blocks.item(level, &label, &self.paragraph(child)),
                    "h" if !label.is_empty() => {
                        let html = format!("{} {}", escape(&label), self.inline(child));
                        blocks.heading(child.number("outline-level").unwrap_or(1), &html);
                    }
                    _ => self.block(child, blocks),
                }
            }
        }
    }

    fn rows(&mut self, parent: Element<'a>) -> Vec<String> {
        let repeats = |node: Element<'a>, name| node.number(name).unwrap_or(1).min(MAX_REPEATS);
        let mut rows = Vec::new();
        for row in parent.children() {
            if row.name() != "table-row" {
                rows.extend(self.rows(row));
                continue;
            }
            let cells = row.all("table-cell").map(|cell| {
                let (columns, rows) =
                    (cell.number("number-columns-spanned"), cell.number("number-rows-spanned"));
                blocks::cell(columns, rows, &self.blocks(cell))
                    .repeat(repeats(cell, "number-columns-repeated"))
            });
            rows.extend(std::iter::repeat_n(cells.collect::<String>(), repeats(row, "number-rows-repeated")));
        }
        rows
    }

    /// A paragraph's content, which its own style may strike through.
    fn paragraph(&mut self, paragraph: Element<'a>) -> String {
        let (mut html, is_struck) = (String::new(), self.tags(paragraph).contains(&"s"));
        blocks::push_run(&mut html, &blocks::tags([("s", is_struck)]), &self.inline(paragraph));
        html
    }

    fn inline(&mut self, parent: Element<'a>) -> String {
        let mut html = String::new();
        for child in parent.children() {
            match child.name() {
                _ if child.is_text() => html += &escape(child.text().unwrap_or_default()),
                "s" => html += &" ".repeat(child.number("c").unwrap_or(1).min(MAX_REPEATS)),
                "tab" => html += "\t",
                "line-break" => html += "<br>",
                "span" if self.property(child, "display") == Some("none") => {}
                "span" => blocks::push_run(&mut html, &self.tags(child), &self.inline(child)),
                "a" => html += &blocks::link(child.get("href"), &self.inline(child)),
                "note" | "annotation" => {
                    let blocks = self.blocks(child);
                    html += &self.notes.add(child.at("creator").and_then(|it| it.text()), &blocks);
                }
                "frame" => html += &self.frame(child),
                "custom-shape" | "g" | "rect" => {
                    let blocks = self.blocks(child);
                    self.floating += &blocks;
                }
                "number" | "ruby-text" => {}
                _ => html += &self.inline(child),
            }
        }
        html
    }

    /// Returns what stands for a picture or a formula. Text, tables and charts are kept for the paragraph's end.
    fn frame(&mut self, frame: Element<'a>) -> String {
        let mut blocks = self.blocks(frame);
        let part = frame.at("object").and_then(|it| it.get("href"));
        let text =
            part.and_then(|it| self.package.text(&package::resolve("", &format!("{it}/content.xml"))).ok());
        if let Some(object) = text.as_deref().and_then(|text| xml::parse(text).ok()) {
            if object.root_element().name() == "math" {
                return mathml(object.root_element());
            }
            let cell = |cell: Element<'_>| escape(&cell.all("p").map(Lookup::words).collect::<String>());
            let row = |row: Element<'_>| {
                row.all("table-cell").map(|it| blocks::cell(None, None, &cell(it))).collect()
            };
            let title = object.root().below("chart").find_map(|chart| chart.at("title"));
            blocks.extend(title.map(|title| format!("<p>[Chart: {}]</p>", escape(&title.words()))));
            blocks += &blocks::table(object.root().below("table-row").map(row));
        }
        self.floating += &blocks;
        let description = frame.at("desc").or(frame.at("title")).map(Lookup::words).unwrap_or_default();
        if blocks.is_empty() && frame.at("image").is_some() {
            blocks::picture(&description)
        } else {
            String::new()
        }
    }

    /// The node's style, and those that it is based on.
    fn ancestry(&self, node: Element<'a>) -> impl Iterator<Item = Element<'a>> {
        let style = |name: Option<&'a str>| self.styles.get(&("style", name?)).copied();
        let own = style(node.get("style-name"));
        std::iter::successors(own, move |it| style(it.get("parent-style-name"))).take(MAX_ANCESTORS)
    }

    fn property(&self, node: Element<'a>, name: &str) -> Option<&'a str> {
        self.ancestry(node).flat_map(|style| style.children()).find_map(|properties| properties.get(name))
    }

    fn tags(&self, span: Element<'a>) -> Vec<&'static str> {
        let position = self.property(span, "text-position").unwrap_or("0");
        let is_lowered = position.starts_with("sub") || position.starts_with('-');
        blocks::tags([
            ("s", self.property(span, "text-line-through-style").is_some_and(xml::is_on)),
            ("b", self.property(span, "font-weight") == Some("bold")),
            ("i", self.property(span, "font-style") == Some("italic")),
            (if is_lowered { "sub" } else { "sup" }, !position.starts_with('0')),
        ])
    }
}

fn level_style(list_style: Option<Element<'_>>, level: usize) -> Level {
    let style = list_style.and_then(|it| it.children().find(|it| it.number("level") == Some(level + 1)));
    let format = style.and_then(|style| style.get("num-format")).filter(|format| !format.is_empty());
    let Some((style, format)) = style.zip(format) else { return Level::default() };
    let shown = style.number("display-levels").unwrap_or(1).clamp(1, level + 1);
    let numbers: Vec<String> = (level + 2 - shown..=level + 1).map(|level| format!("%{level}")).collect();
    let around = |name| style.get(name).unwrap_or_default();
    Level {
        numeral: ["a", "A", "i", "I"].into_iter().find(|&numeral| numeral == format).unwrap_or("1"),
        pattern: [around("num-prefix"), &numbers.join("."), around("num-suffix")].concat(),
        start: style.number("start-value").unwrap_or(1),
    }
}

/// The formula without the prefixes of its namespace, which HTML doesn't know.
fn mathml(node: Element<'_>) -> String {
    match node.name() {
        "" => escape(&node.words()),
        name => format!("<{name}>{}</{name}>", node.children().map(mathml).collect::<String>()),
    }
}
