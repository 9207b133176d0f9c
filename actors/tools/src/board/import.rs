//! `import_from_url`: a document as cards.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, text};
use silica_events::{Access, CardContent, CardLink};
use silica_executors::documents::{self, Document, Section};
use silica_features::{
    requests,
    work::board::{self, BoardEditor, FilledBoard, LONGEST_HEADING_BYTES},
};

use super::{one_line, splitting::split};

const USUAL_CARD_CHARS: usize = 2000;
const LEAST_CARD_CHARS: usize = 20;
/// With more chapters than this, `auto` doesn't make them columns.
const MOST_COLUMNS: usize = 12;
const LONGEST_NAME_BYTES: usize = 190;
/// How many of the new cards the result names.
const MOST_NAMED: usize = 20;

/// Whether a document's chapters become columns. `Auto` makes them so if there are a few, with sections.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(description = "")]
#[expect(missing_docs, reason = "a variant's doc comment is sent to models")]
pub enum StructureMode {
    Auto,
    SingleColumn,
    MultiColumn,
}

/// What `import_from_url` added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportedCards {
    /// How many cards were added.
    pub added_cards: usize,
    /// The names of the columns that got cards.
    pub columns: Vec<String>,
    /// The headings of the first 20 cards.
    pub first_headings: Vec<String>,
    /// A note on pages that had no text, or on text that couldn't be decoded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

requests! {
    /// Turns a web page, a PDF, an Office file or Markdown into cards.
    #[serde(rename_all = "camelCase")]
    pub struct ImportFromUrl {
        /// A URL or a path.
        pub url: String,
        #[schemars(extend("default" = "auto"))] pub structure_mode: Option<StructureMode>,
        pub target_column: Option<String>,
        /// In characters.
        #[schemars(range(min = 1), extend("default" = USUAL_CARD_CHARS))] pub max_card_length: Option<usize>,
        /// Keep menus and footers.
        #[schemars(extend("default" = false))] pub full: Option<bool>,
        #[serde(rename = "project_id")] pub project_id: Option<String>,
    }
    fn write(self, call) -> FilledBoard<ImportedCards> {
        let longest = self.max_card_length.filter(|&length| length > 0).unwrap_or(USUAL_CARD_CHARS);
        if longest < LEAST_CARD_CHARS {
            return Err(Error::invalid(format!("`maxCardLength` is at least {LEAST_CARD_CHARS} characters")));
        }
        let limits = &call.core().settings()?.limits;
        let project = board::named_or_current(call, self.project_id.as_deref(), Access::Write)?;
        let document = documents::read(call, &self.url, self.full == Some(true)).await?;
        let cards = self.lay_out(&document, longest.min(limits.entry_bytes.size() / char::MAX.len_utf8()));
        if cards.len() > limits.cards.size() {
            return Err(Error::limit(format!(
                "that would make {} cards, and a board has at most {} (limits.cards); raise `maxCardLength`",
                cards.len(),
                limits.cards
            )));
        }
        let title = one_line(&document.title, LONGEST_NAME_BYTES);
        let Some(project) = project else {
            return board::create(call, title, |editor| add(editor, cards, document)).await;
        };
        let filled = |added| FilledBoard { added, id: None, project: None };
        board::commit(call, project, move |editor| add(editor, cards, document).map(filled)).await
    }
}

impl ImportFromUrl {
    /// Returns each card with its column's name.
    fn lay_out(&self, document: &Document, longest: usize) -> Vec<(String, CardContent)> {
        let sections = &document.sections;
        let top = sections.iter().map(|section| section.level).min().unwrap_or(0);
        let chapters = sections.iter().filter(|section| section.level == top).count();
        let has_columns = match self.structure_mode.unwrap_or(StructureMode::Auto) {
            StructureMode::Auto => {
                self.target_column.is_none()
                    && (2..=MOST_COLUMNS).contains(&chapters)
                    && chapters < sections.len()
            }
            mode => mode == StructureMode::MultiColumn,
        };
        let name = |text: &str| one_line(text, LONGEST_NAME_BYTES);
        let (mut column, mut cards) =
            (self.target_column.clone().unwrap_or_else(|| name(&document.title)), Vec::new());
        let mut add_section = |column: &String, section: &Section, labels: Vec<String>| {
            cards.extend(
                faces(document, section, labels, longest).into_iter().map(|face| (column.clone(), face)),
            );
        };
        if !document.opening.body.is_empty() || sections.is_empty() {
            add_section(&column, &document.opening, Vec::new());
        }
        // A heading with only other headings below it gets no card, and becomes a label on their cards.
        let mut above: Vec<&Section> = Vec::new();
        for (index, section) in sections.iter().enumerate() {
            above.retain(|parent| parent.level < section.level);
            let is_column = has_columns && section.level == top;
            if is_column {
                column = name(&section.heading);
            }
            let has_children = sections.get(index + 1).is_some_and(|next| next.level > section.level);
            if !section.body.is_empty() || !has_children {
                add_section(&column, section, above.iter().map(|parent| name(&parent.heading)).collect());
            }
            above.extend((!is_column).then_some(section));
        }
        cards
    }
}

fn faces(document: &Document, section: &Section, labels: Vec<String>, longest: usize) -> Vec<CardContent> {
    let mut url = document.url.clone();
    if let Some(page) = section.page {
        url.set_fragment(Some(&format!("page={page}")));
    }
    let links = vec![CardLink { url: url.into(), title: text::brief(&document.title), rest: None }];
    let heading = one_line(&section.heading, LONGEST_HEADING_BYTES - 40);
    let is_cut = section.heading.len() > LONGEST_HEADING_BYTES - 40;
    let body = if is_cut { format!("{}\n\n{}", section.heading, section.body) } else { section.body.clone() };
    let parts = split(&body, longest);
    let face = |(content, number): (&&str, usize)| CardContent {
        heading: if parts.len() > 1 {
            format!("{heading} ({number}/{})", parts.len())
        } else {
            heading.clone()
        },
        content: (*content).to_owned(),
        labels: labels.clone(),
        links: links.clone(),
        ..CardContent::default()
    };
    parts.iter().zip(1..).map(face).collect()
}

fn add(
    editor: &mut BoardEditor<'_, '_, '_>,
    cards: Vec<(String, CardContent)>,
    document: Document,
) -> Result<ImportedCards> {
    let first_headings = cards.iter().take(MOST_NAMED).map(|(_, face)| text::brief(&face.heading)).collect();
    let (added_cards, mut columns) = (cards.len(), Vec::new());
    for (column, face) in cards {
        let column = editor.column_or_new(&column)?;
        editor.add_card(column, face)?;
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    let columns = columns.iter().map(|&column| editor.board().columns[column].head.name.clone()).collect();
    let pages = text::list(document.blank_pages.iter().map(u32::to_string));
    let warning = (!document.blank_pages.is_empty())
        .then(|| format!("Text is missing from these pages, which may be scans: {pages}"))
        .or(document.warning);
    Ok(ImportedCards { added_cards, columns, first_headings, warning })
}
