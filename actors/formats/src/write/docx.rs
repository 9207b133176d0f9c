//! Markdown as a Word document, with Word's own styles for headings, lists and tables.

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};

use super::{Part, SCHEMAS, escape, package};
use crate::{Result, html};

const LIST_LEVELS: usize = 9;
/// Lengths are in twentieths of a point. This is an A4 page between its margins.
const TEXT_WIDTH: usize = 9026;
const INDENT: usize = 425;
const PAGE: &str = r#"<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440" w:header="708" w:footer="708" w:gutter="0"/></w:sectPr>"#;
const RULE: &str =
    r#"<w:p><w:pPr><w:pBdr><w:bottom w:val="single" w:sz="6" w:color="999999"/></w:pBdr></w:pPr></w:p>"#;

/// Writes a document. A line end in a paragraph stays one, HTML stays text, and a picture becomes a link.
pub fn docx(markdown: &str) -> Result<Vec<u8>> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES;
    let mut writer = Writer::default();
    Parser::new_ext(markdown.trim_start_matches('\u{feff}'), options).for_each(|event| writer.take(event));
    let Writer { body, lists, links, .. } = writer;
    let root = |tag: &str, content: &str| {
        format!(
            r#"<w:{tag} xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships">{content}</w:{tag}>"#
        )
    };
    let body = if body.ends_with("</w:p>") { body } else { body + "<w:p/>" };
    let xml = root("document", &format!("<w:body>{body}{PAGE}</w:body>"));
    // Without this, Word opens the file in its compatibility mode.
    let version = r#"<w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>"#;
    let part = |kind, xml| Part { name: format!("{kind}.xml"), kind, xml };
    let others = [
        part("styles", include_str!("docx_styles.xml").to_owned()),
        part("numbering", root("numbering", &numbering(&lists))),
        part("settings", root("settings", version)),
    ];
    let main = Part { name: "document.xml".into(), kind: "document.main", xml };
    package("word", "wordprocessingml", &main, &others, &links)
}

#[derive(Default)]
struct Writer<'a> {
    body: String,
    /// The runs of the paragraph that is being written.
    runs: String,
    open: Vec<Tag<'a>>,
    /// Every list so far, with its level and its first number. Its id is its position, from 1.
    lists: Vec<(usize, Option<u64>)>,
    /// The ids of the open lists.
    open_lists: Vec<usize>,
    /// Whether the next paragraph is the first of an item.
    starts_item: bool,
    /// The current cell's column.
    column: usize,
    links: Vec<String>,
}

impl<'a> Writer<'a> {
    fn take(&mut self, event: Event<'a>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => self.run("\n", false),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.run(&text, false),
            Event::Code(code) => self.run(&code, true),
            Event::SoftBreak | Event::HardBreak => self.run("\n", false),
            Event::TaskListMarker(is_done) => self.run(if is_done { "☒ " } else { "☐ " }, false),
            Event::FootnoteReference(name) => self.run(&format!("[{name}]"), false),
            Event::Rule => {
                self.end_paragraph();
                self.body += RULE;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) => {}
        }
    }

    fn start(&mut self, tag: Tag<'a>) {
        let is_in_note =
            matches!(self.open.last(), Some(Tag::FootnoteDefinition(_))) && tag == Tag::Paragraph;
        if !is_inline(tag.to_end()) && !is_in_note {
            self.end_paragraph();
        }
        match &tag {
            Tag::List(first) => {
                self.lists.push((self.open_lists.len().min(LIST_LEVELS - 1), *first));
                self.open_lists.push(self.lists.len());
            }
            Tag::Item => self.starts_item = true,
            Tag::FootnoteDefinition(name) => self.run(&format!("[{name}] "), false),
            Tag::Table(columns) => {
                let column = format!(r#"<w:gridCol w:w="{}"/>"#, TEXT_WIDTH / columns.len().max(1));
                self.body += r#"<w:tbl><w:tblPr><w:tblStyle w:val="TableGrid"/><w:tblW w:w="5000" w:type="pct"/></w:tblPr>"#;
                self.body += &format!("<w:tblGrid>{}</w:tblGrid>", column.repeat(columns.len()));
            }
            Tag::TableHead => self.body += "<w:tr><w:trPr><w:tblHeader/></w:trPr>",
            Tag::TableRow => self.body += "<w:tr>",
            Tag::TableCell => self.body += "<w:tc>",
            _ => {}
        }
        self.open.push(tag);
    }

    fn end(&mut self, tag: TagEnd) {
        if !is_inline(tag) {
            self.end_paragraph();
        }
        self.open.pop();
        match tag {
            TagEnd::List(_) => drop(self.open_lists.pop()),
            // Word joins tables that have no paragraph between them.
            TagEnd::Table => self.body += "</w:tbl><w:p></w:p>",
            TagEnd::TableHead | TagEnd::TableRow => {
                self.body += "</w:tr>";
                self.column = 0;
            }
            TagEnd::TableCell => {
                self.body += "</w:tc>";
                self.column += 1;
            }
            _ => {}
        }
    }

    fn run(&mut self, text: &str, is_code: bool) {
        let target = self.open.iter().find_map(|tag| match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => Some(dest_url),
            _ => None,
        });
        let target = target.and_then(|it| html::absolute(None, it).or_else(|| email(it)));
        let has = |tag| self.open.contains(&tag);
        let properties = [
            (is_code, r#"<w:rStyle w:val="VerbatimChar"/>"#),
            (target.is_some() && !is_code, r#"<w:rStyle w:val="Hyperlink"/>"#),
            (has(Tag::Strong), "<w:b/>"),
            (has(Tag::Emphasis), "<w:i/>"),
            (has(Tag::Strikethrough), "<w:strike/>"),
        ];
        let properties: String = properties.iter().filter(|(holds, _)| *holds).map(|(_, xml)| *xml).collect();
        let between = |tag| format!(r#"</w:t><w:{tag}/><w:t xml:space="preserve">"#);
        let text =
            escape(text).replace('\r', "").replace('\n', &between("br")).replace('\t', &between("tab"));
        let run = format!(r#"<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>"#);
        let Some(target) = target else { return self.runs.push_str(&run) };
        match self.runs.strip_suffix("</w:hyperlink>").filter(|_| self.links.last() == Some(&target)) {
            Some(open) => self.runs.truncate(open.len()),
            None => {
                self.runs += &format!(r#"<w:hyperlink r:id="link{}">"#, self.links.len());
                self.links.push(target);
            }
        }
        self.runs.extend([&run, "</w:hyperlink>"]);
    }

    /// Writes the runs so far as a paragraph. A cell needs one even if it is empty.
    fn end_paragraph(&mut self) {
        if self.runs.is_empty() && self.open.last() != Some(&Tag::TableCell) {
            return;
        }
        let style = self.open.iter().rev().find_map(|tag| match tag {
            Tag::Heading { level, .. } => Some(format!("Heading{}", *level as usize)),
            Tag::CodeBlock(_) => Some("SourceCode".into()),
            Tag::TableHead => Some("TableHeading".into()),
            Tag::TableRow => Some("TableText".into()),
            Tag::BlockQuote(_) => Some("Quote".into()),
            Tag::Item => Some("ListParagraph".into()),
            _ => None,
        });
        let mut properties = style.map(|style| format!(r#"<w:pStyle w:val="{style}"/>"#)).unwrap_or_default();
        let columns = self.open.iter().find_map(|tag| if let Tag::Table(it) = tag { Some(it) } else { None });
        let list = self.open_lists.last().map(|&id| (id, self.lists[id - 1].0));
        properties += &match (columns.and_then(|columns| columns.get(self.column)), list) {
            (Some(Alignment::Right), _) => r#"<w:jc w:val="right"/>"#.to_owned(),
            (Some(Alignment::Center), _) => r#"<w:jc w:val="center"/>"#.to_owned(),
            (None, Some((id, level))) if std::mem::take(&mut self.starts_item) => {
                format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{id}"/></w:numPr>"#)
            }
            (None, Some((_, level))) => format!(r#"<w:ind w:left="{}"/>"#, INDENT * (level + 1)),
            _ => String::new(),
        };
        // Code ends with a line end, which would show as an empty line.
        let runs = std::mem::take(&mut self.runs);
        let runs = runs
            .strip_suffix(r#"<w:br/><w:t xml:space="preserve"></w:t></w:r>"#)
            .map_or(runs.clone(), |it| format!("{it}</w:r>"));
        self.body += &format!("<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>");
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image)
}

/// The link for an address in angle brackets.
fn email(target: &str) -> Option<String> {
    (target.contains('@') && !target.contains([':', '/'])).then(|| format!("mailto:{target}"))
}

/// A definition for each list, so that each counts by itself.
fn numbering(lists: &[(usize, Option<u64>)]) -> String {
    let definitions = lists.iter().zip(1..).map(|(&(level, first), id)| {
        let (format, label) = if first.is_some() { ("decimal", format!("%{}.", level + 1)) } else { ("bullet", "•".into()) };
        format!(
            r#"<w:abstractNum w:abstractNumId="{id}"><w:lvl w:ilvl="{level}"><w:start w:val="{}"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{label}"/><w:pPr><w:ind w:left="{}" w:hanging="{INDENT}"/></w:pPr></w:lvl></w:abstractNum>"#,
            first.unwrap_or(1),
            INDENT * (level + 1)
        )
    });
    let uses = (1..=lists.len())
        .map(|id| format!(r#"<w:num w:numId="{id}"><w:abstractNumId w:val="{id}"/></w:num>"#));
    definitions.chain(uses).collect()
}
