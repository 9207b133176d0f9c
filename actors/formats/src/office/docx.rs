//! A Word document as HTML, as it reads with all tracked changes accepted.

use std::collections::{BTreeSet, HashMap};

use super::{
    blocks::{self, Blocks, Notes},
    drawing, omml,
    package::{Package, Relations},
    word_styles::Styles,
    xml::{self, Element, Lookup},
};
use crate::{Error, Result, markdown::escape};

const NOTE_KINDS: [&str; 3] = ["footnote", "endnote", "comment"];

pub(super) fn read(package: &Package<'_>, part: &str) -> Result<String> {
    let relations = package.relations(part)?;
    let related = |kind: &str| package.optional(relations.of_kind(kind).next());
    let (text, styles, numbering) = (package.text(part)?, related("styles")?, related("numbering")?);
    let (document, styles, numbering) = (xml::parse(&text)?, xml::parse(&styles)?, xml::parse(&numbering)?);
    let body = document.root_element().at("body").ok_or(Error::Unknown)?;

    // Each of these parts has relations of its own.
    let mut sides = Vec::new();
    for kind in ["footnotes", "endnotes", "comments", "header", "footer"] {
        for name in relations.of_kind(kind).filter(|name| package.has(name)) {
            sides.push((kind, package.text(name)?, package.relations(name)?));
        }
    }
    let parsed = sides.iter().map(|(_, text, _)| xml::parse(text)).collect::<Result<Vec<_>>>()?;
    let mut reader = Reader {
        package,
        relations: &relations,
        styles: Styles::new(styles.root_element(), numbering.root_element()),
        unused_notes: HashMap::new(),
        notes: Notes::default(),
        floating: String::new(),
        fields: Vec::new(),
    };
    let mut margins = Vec::new();
    for ((kind, _, relations), side) in sides.iter().zip(&parsed) {
        let notes = side.root_element().children().filter(|it| NOTE_KINDS.contains(&it.name()));
        let keyed = |note: Element<'_>| Some((note.name().to_owned(), note.get("id")?.to_owned()));
        reader.unused_notes.extend(notes.filter_map(|note| Some((keyed(note)?, (note, relations)))));
        if matches!(*kind, "header" | "footer") && has_words(side.root_element()) {
            margins.push((kind, side.root_element(), relations));
        }
    }
    let (mut html, mut seen) = (reader.blocks(body), BTreeSet::new());
    for (kind, margin, relations) in margins {
        reader.relations = relations;
        let blocks = reader.blocks(margin);
        if seen.insert(blocks.clone()) {
            html += &format!("<p>Page {kind}: {}", blocks.strip_prefix("<p>").unwrap_or(&blocks));
        }
    }
    Ok(html + &reader.notes.finish())
}

/// Whether a header or a footer holds more than a page number.
fn has_words(margin: Element<'_>) -> bool {
    margin.below("t").any(|text| text.words().contains(char::is_alphabetic))
}

struct Reader<'a> {
    package: &'a Package<'a>,
    /// Those of the part that is being read.
    relations: &'a Relations,
    styles: Styles<'a>,
    /// The footnotes, endnotes and comments that nothing has referred to yet, by kind and id.
    unused_notes: HashMap<(String, String), (Element<'a>, &'a Relations)>,
    notes: Notes,
    /// The text boxes and charts of the current paragraph, which follow it.
    floating: String,
    /// The instructions of the fields that are open, such as `HYPERLINK "https://…"`.
    fields: Vec<String>,
}

impl<'a> Reader<'a> {
    fn blocks(&mut self, parent: Element<'a>) -> String {
        let (mut blocks, outer) = (Blocks::default(), std::mem::take(&mut self.floating));
        for child in content(parent) {
            match child.name() {
                "p" => self.paragraph(child, &mut blocks),
                "tbl" => blocks.push(&self.table(child)),
                "altChunk" => blocks.element("p", "[An embedded document, which is not read]"),
                _ => {}
            }
        }
        self.floating = outer;
        blocks.finish()
    }

    fn paragraph(&mut self, paragraph: Element<'a>, blocks: &mut Blocks) {
        let html = self.inline(paragraph);
        if html.is_empty() && paragraph.at("pPr/rPr/del").is_some() {
            return;
        }
        let style = self.styles.name(paragraph);
        match (self.styles.heading(paragraph), self.styles.item(paragraph)) {
            (Some(level), Some((_, label))) if !html.trim().is_empty() => {
                blocks.heading(level, &format!("{} {html}", escape(&label)));
            }
            (Some(level), _) => blocks.heading(level, &html),
            (None, Some((level, label))) => blocks.item(level, &label, &html),
            _ if is_code(&style) => blocks.code(&html),
            _ if style.contains("quote") || style == "block text" => blocks.element("blockquote", &html),
            _ => blocks.element("p", &html),
        }
        blocks.push(&std::mem::take(&mut self.floating));
    }

    fn inline(&mut self, parent: Element<'a>) -> String {
        let mut html = String::new();
        for child in content(parent) {
            match child.name() {
                "r" => self.run(child, &mut html),
                "hyperlink" | "fldSimple" => {
                    let target = self.relations.target(child.relation());
                    let anchor = child.get("anchor").map(|it| format!("#{it}")).unwrap_or_default();
                    let target =
                        target.or(child.get("instr").and_then(link_target)).map(|it| format!("{it}{anchor}"));
                    html += &blocks::link(target.as_deref(), &self.inline(child));
                }
                "oMath" | "oMathPara" => html += &omml::convert(child),
                _ => {}
            }
        }
        html
    }

    fn run(&mut self, run: Element<'a>, html: &mut String) {
        let property = |path| self.styles.property(run, path);
        let has = |path| property(path).is_some_and(|it| it.get("val").is_none_or(xml::is_on));
        let position = property("rPr/vertAlign").and_then(|it| it.get("val"));
        if has("rPr/vanish") {
            return;
        }
        let tags = blocks::tags([
            ("s", has("rPr/strike") || has("rPr/dstrike")),
            ("b", has("rPr/b")),
            ("i", has("rPr/i")),
            ("sup", position == Some("superscript")),
            ("sub", position == Some("subscript")),
            ("code", is_code(&self.styles.name(run))),
        ]);
        for child in content(run) {
            let mut text = |text: &str| blocks::push_run(html, &tags, text);
            match child.name() {
                "t" => text(&escape(&child.words())),
                "tab" | "ptab" => text("\t"),
                "noBreakHyphen" => text("-"),
                "sym" => text(&escape(&symbol(child).to_string())),
                "br" | "cr" => html.push_str("<br>"),
                "ruby" => html.push_str(&child.at("rubyBase").map(|it| self.inline(it)).unwrap_or_default()),
                "drawing" | "pict" | "object" => html.push_str(&self.drawing(child)),
                "instrText" => self.fields.last_mut().into_iter().for_each(|it| it.push_str(&child.words())),
                "fldChar" => html.push_str(&self.field(child)),
                name => html.extend(name.strip_suffix("Reference").and_then(|kind| self.note(kind, child))),
            }
        }
    }

    /// What the start, the middle or the end of a field adds: a form's box or choice, or a link's tags.
    fn field(&mut self, mark: Element<'a>) -> String {
        match mark.get("fldCharType") {
            Some("begin") => {
                self.fields.push(String::new());
                mark.at("ffData").and_then(form_value).unwrap_or_default()
            }
            Some("separate") => {
                let target = self.fields.last().and_then(|it| link_target(it));
                target.map(|target| format!("<a href=\"{}\">", escape(target))).unwrap_or_default()
            }
            _ if self.fields.pop().is_some_and(|it| link_target(&it).is_some()) => "</a>".to_owned(),
            _ => String::new(),
        }
    }

    fn note(&mut self, kind: &str, reference: Element<'a>) -> Option<String> {
        let (note, relations) =
            self.unused_notes.remove(&(kind.to_owned(), reference.get("id")?.to_owned()))?;
        let outer = std::mem::replace(&mut self.relations, relations);
        let blocks = self.blocks(note);
        self.relations = outer;
        Some(self.notes.add(note.get("author"), &blocks))
    }

    /// Returns what stands for a picture. Text boxes, charts and diagrams are kept for the paragraph's end.
    fn drawing(&mut self, node: Element<'a>) -> String {
        let is_outermost = |it: &Element<'a>| {
            !it.ancestors()
                .skip(1)
                .take_while(|above| *above != node)
                .any(|above| above.name() == "txbxContent")
        };
        let boxes: String =
            node.below("txbxContent").filter(is_outermost).map(|it| self.blocks(it)).collect();
        let graphic =
            if boxes.is_empty() { drawing::graphic(self.package, self.relations, node) } else { boxes };
        self.floating += &graphic;
        let is_picture =
            graphic.is_empty() && node.descendants().any(|it| matches!(it.name(), "blip" | "imagedata"));
        let description = node.descendants().find_map(|it| it.get("descr").or(it.get("alt")));
        if is_picture { blocks::picture(description.unwrap_or_default()) } else { String::new() }
    }

    fn table(&mut self, table: Element<'a>) -> String {
        // Each cell has its columns, its rows and its content.
        let (mut rows, mut last_in_column) = (Vec::<Vec<(usize, usize, String)>>::new(), HashMap::new());
        for row in content(table).into_iter().filter(|it| it.name() == "tr" && it.at("trPr/del").is_none()) {
            let mut column = row.at("trPr/gridBefore").and_then(|it| it.number("val")).unwrap_or(0);
            let mut cells = Vec::from_iter((column > 0).then(|| (column, 1, String::new())));
            for cell in content(row).into_iter().filter(|it| it.name() == "tc") {
                let columns = cell.at("tcPr/gridSpan").and_then(|it| it.number("val")).unwrap_or(1);
                let goes_on = cell.at("tcPr/vMerge").is_some_and(|it| it.get("val") != Some("restart"));
                let above = last_in_column.get(&column).filter(|_| goes_on);
                match above.and_then(|&(row, index): &(usize, usize)| rows.get_mut(row)?.get_mut(index)) {
                    Some(above) => above.1 += 1,
                    None => {
                        last_in_column.insert(column, (rows.len(), cells.len()));
                        cells.push((columns, 1, self.blocks(cell)));
                    }
                }
                column = column.saturating_add(columns);
            }
            rows.push(cells);
        }
        let cell =
            |(columns, rows, html): &(usize, usize, String)| blocks::cell(Some(*columns), Some(*rows), html);
        blocks::table(rows.iter().map(|row| row.iter().map(cell).collect()))
    }
}

/// The children, with those of wrappers such as content controls and tracked insertions in their place.
fn content<'a>(parent: Element<'a>) -> Vec<Element<'a>> {
    let unwrapped = |child: Element<'a>| match child.name() {
        "sdt" | "sdtContent" | "ins" | "moveTo" | "smartTag" | "customXml" | "dir" | "bdo" => content(child),
        "AlternateContent" => child.first_element_child().map(content).unwrap_or_default(),
        _ => vec![child],
    };
    parent.children().flat_map(unwrapped).collect()
}

fn is_code(style: &str) -> bool {
    style.split(' ').any(|word| matches!(word, "code" | "verbatim" | "preformatted"))
}

fn link_target(instruction: &str) -> Option<&str> {
    instruction.trim().strip_prefix("HYPERLINK")?.trim().strip_prefix('"')?.split('"').next()
}

fn form_value(field: Element<'_>) -> Option<String> {
    if let Some(list) = field.at("ddList") {
        let chosen = list.at("result").and_then(|it| it.number("val")).unwrap_or(0);
        return list.all("listEntry").nth(chosen)?.get("val").map(escape);
    }
    let state = field.at("checkBox/checked").or(field.at("checkBox/default"))?;
    Some(if state.get("val").is_none_or(xml::is_on) { "☒" } else { "☐" }.to_owned())
}

/// The character for a code in the font Symbol or Wingdings.
fn symbol(symbol: Element<'_>) -> char {
    const GREEK: &str = "αβχδεφγηιϕκλμνοπθρστυϖωξψζ";
    let code = symbol.get("char").and_then(|code| u32::from_str_radix(code, 16).ok()).unwrap_or(0);
    let greek = |index: u32| GREEK.chars().nth(index as usize);
    let known = match (symbol.get("font").unwrap_or_default(), code & !0xf000) {
        ("Symbol", code @ 0x61..=0x7a) => greek(code - 0x61),
        ("Symbol", code @ 0x41..=0x5a) => greek(code - 0x41).and_then(|small| small.to_uppercase().next()),
        ("Symbol", code @ 0x20..=0x3f) => char::from_u32(code),
        ("Symbol", code @ 0xa2..=0xbb) => "′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈".chars().nth(code as usize - 0xa2),
        ("Wingdings", code @ 0xfb..=0xfe) => "✗✓☒☑".chars().nth(code as usize - 0xfb),
        ("Wingdings", 0x6f | 0x71 | 0xa8) => Some('☐'),
        ("Wingdings", 0xe0 | 0xe8) => Some('→'),
        _ => char::from_u32(code).filter(|_| (0x100..0xe000).contains(&code)),
    };
    known.unwrap_or(char::REPLACEMENT_CHARACTER)
}
