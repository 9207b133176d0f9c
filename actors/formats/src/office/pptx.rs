//! A PowerPoint file as HTML: each slide under a heading, with the speaker's notes.

use super::{
    blocks::{self, Blocks},
    drawing,
    numbering::{Counter, Level},
    omml,
    package::{Package, Relations},
    xml::{self, Element, Lookup},
};
use crate::{Error, Result, markdown::escape};

pub(super) fn read(package: &Package<'_>, part: &str) -> Result<String> {
    let (relations, text) = (package.relations(part)?, package.text(part)?);
    let (presentation, mut blocks) = (xml::parse(&text)?, Blocks::default());
    let listed = presentation.root_element().at("sldIdLst").into_iter().flat_map(|list| list.all("sldId"));
    for (slide, number) in listed.zip(1..) {
        let part = relations.target(slide.relation()).ok_or_else(|| Error::damaged("a slide is missing"))?;
        let (relations, text) = (package.relations(part)?, package.text(part)?);
        let (slide, reader) = (xml::parse(&text)?, Reader { package, relations: &relations });
        let slide = slide.root_element();
        let title = slide.below("sp").find(|&shape| matches!(placeholder(shape), Some("title" | "ctrTitle")));
        let lines = title.into_iter().flat_map(|title| title.below("p")).map(|line| reader.inline(line));
        let is_hidden = slide.get("show").is_some_and(|show| !xml::is_on(show));
        blocks.heading(2, &heading(number, is_hidden, &lines.collect::<Vec<_>>().join(" ")));
        slide.at("cSld/spTree").into_iter().for_each(|shapes| reader.shapes(shapes, title, &mut blocks));

        let notes = package.optional(relations.of_kind("notesSlide").next())?;
        let notes = xml::parse(&notes)?;
        let spoken = notes.root().below("sp").filter(|&shape| placeholder(shape) == Some("body"));
        let lines = spoken.flat_map(|shape| shape.below("p"));
        let no_links = Relations::default();
        let lines = lines.map(|line| Reader { package, relations: &no_links }.inline(line));
        let lines: Vec<String> = lines.filter(|line| !line.trim().is_empty()).collect();
        if !lines.is_empty() {
            blocks.element("p", &format!("Notes: {}", lines.join("<br>")));
        }
    }
    Ok(blocks.finish())
}

/// A slide's heading, from its title's HTML.
pub(super) fn heading(number: usize, is_hidden: bool, title: &str) -> String {
    let (hidden, colon) =
        (if is_hidden { " (hidden)" } else { "" }, if title.trim().is_empty() { "" } else { ": " });
    format!("Slide {number}{hidden}{colon}{title}")
}

/// The kind of the layout's placeholder that the shape fills.
fn placeholder(shape: Element<'_>) -> Option<&str> {
    shape.at("nvSpPr/nvPr/ph").map(|placeholder| placeholder.get("type").unwrap_or("body"))
}

struct Reader<'a> {
    package: &'a Package<'a>,
    relations: &'a Relations,
}

impl Reader<'_> {
    /// Reads shapes in the order that a screen reader does, which is the order in the file.
    fn shapes<'a>(&self, group: Element<'a>, title: Option<Element<'a>>, blocks: &mut Blocks) {
        for shape in group.children().filter(|&shape| Some(shape) != title) {
            match (shape.name(), placeholder(shape)) {
                (_, Some("sldNum" | "dt" | "ftr")) => {}
                ("sp", kind) => blocks.push(&self.text(shape, matches!(kind, Some("body" | "obj")))),
                ("grpSp", _) => self.shapes(shape, title, blocks),
                ("AlternateContent", _) => {
                    shape.first_element_child().into_iter().for_each(|it| self.shapes(it, title, blocks));
                }
                ("pic", _) => {
                    let description = shape.at("nvPicPr/cNvPr").and_then(|it| it.get("descr"));
                    blocks.element("p", &blocks::picture(description.unwrap_or_default()));
                }
                ("graphicFrame", _) => blocks.push(&match shape.below("tbl").next() {
                    Some(table) => self.table(table),
                    None => drawing::graphic(self.package, self.relations, shape),
                }),
                _ => {}
            }
        }
    }

    /// The paragraphs of a shape or a cell. Those of a slide's body have bullets unless they say otherwise.
    fn text(&self, holder: Element<'_>, has_bullets: bool) -> String {
        let (mut blocks, mut counter) = (Blocks::default(), Counter::default());
        for paragraph in holder.all("txBody").flat_map(|body| body.all("p")) {
            let html = self.inline(paragraph);
            let level = paragraph.at("pPr").and_then(|it| it.number("lvl")).unwrap_or(0);
            if html.trim().is_empty() {
                continue;
            }
            if let Some(numbered) = paragraph.at("pPr/buAutoNum") {
                blocks.item(level, &counter.next(level, |_| level_style(numbered, level)), &html);
                continue;
            }
            counter.restart(level);
            if paragraph.at("pPr/buChar").is_some() || (has_bullets && paragraph.at("pPr/buNone").is_none()) {
                blocks.item(level, "", &html);
            } else {
                blocks.element("p", &html);
            }
        }
        blocks.finish()
    }

    fn inline(&self, paragraph: Element<'_>) -> String {
        let mut html = String::new();
        for child in paragraph.children() {
            let property = |name| child.at("rPr").and_then(|it| it.get(name));
            let has = |name| property(name).is_some_and(xml::is_on);
            let is_lowered = property("baseline").is_some_and(|it| it.starts_with('-'));
            let tags = blocks::tags([
                ("s", has("strike")),
                ("b", has("b")),
                ("i", has("i")),
                (if is_lowered { "sub" } else { "sup" }, has("baseline")),
            ]);
            let target = self.relations.target(child.at("rPr/hlinkClick").and_then(Lookup::relation));
            match (child.name(), child.at("t")) {
                ("br", _) => html += "<br>",
                (_, Some(text)) => {
                    blocks::push_run(&mut html, &tags, &blocks::link(target, &escape(&text.words())))
                }
                _ => html += &omml::convert(child),
            }
        }
        html
    }

    fn table(&self, table: Element<'_>) -> String {
        let is_covered =
            |cell: Element<'_>| ["hMerge", "vMerge"].iter().any(|it| cell.get(it).is_some_and(xml::is_on));
        blocks::table(table.all("tr").map(|row| {
            let cells = row.all("tc").filter(|&cell| !is_covered(cell));
            cells
                .map(|it| blocks::cell(it.number("gridSpan"), it.number("rowSpan"), &self.text(it, false)))
                .collect()
        }))
    }
}

/// Reads a type such as `alphaLcParenR`.
fn level_style(numbered: Element<'_>, level: usize) -> Level {
    let kind = numbered.get("type").unwrap_or_default();
    let numerals = [("alphaLc", "a"), ("alphaUc", "A"), ("romanLc", "i"), ("romanUc", "I")];
    let numeral =
        numerals.iter().find(|(name, _)| kind.starts_with(name)).map_or("1", |(_, numeral)| numeral);
    let pattern = format!("%{}{}", level.saturating_add(1), if kind.contains("Paren") { ")" } else { "." });
    Level { numeral, pattern, start: numbered.number("startAt").unwrap_or(1) }
}
