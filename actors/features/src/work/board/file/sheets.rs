//! A board for people to read: a Markdown document, and a table for a spreadsheet.

use silica_core::text;
use silica_events::{Card, Comment};

use crate::work::board::{LoadedBoard, is_safe_link};

const HEADER: [&str; 12] = [
    "Column", "Heading", "Content", "Labels", "Links", "Image", "Assignee", "Status", "Comments", "Created",
    "Updated", "Due",
];

impl LoadedBoard {
    pub(super) fn markdown(&self) -> String {
        let about = &self.board.about;
        let mut blocks = vec![
            format!("# {}", literal(self.title())),
            contained(&about.description),
            listed("Tags", &about.tags),
        ];
        for column in &self.board.columns {
            blocks.push(format!("## {}", literal(&column.head.name)));
            column.cards.iter().for_each(|card| blocks.extend(self.blocks(card)));
        }
        blocks.retain(|block| !block.trim().is_empty());
        blocks.join("\n\n") + "\n"
    }

    fn blocks(&self, card: &Card) -> Vec<String> {
        let face = &card.face;
        let link = |title: &str, url: &str| match url::Url::parse(url).ok().filter(|_| is_safe_link(url)) {
            Some(url) => {
                format!("[{}](<{}>)", literal(title), url.as_str().replace('<', "%3C").replace('>', "%3E"))
            }
            None => literal(&format!("{title} ({url})")),
        };
        let links = face.links.iter().map(|it| {
            format!("- {}\n", link(if it.title.is_empty() { &it.url } else { &it.title }, &it.url))
        });
        let work = self
            .work(card)
            .map(|(status, assignee)| format!("Task of {}: {status}", literal(assignee.unwrap_or("nobody"))));
        let image =
            face.image.as_ref().filter(|url| is_safe_link(url)).map(|url| format!("!{}", link("", url)));
        let mut blocks = vec![
            format!("### {}", literal(&face.heading)),
            listed("Labels", &face.labels),
            self.due(card).map(|due| format!("Due: {}", due.at)).unwrap_or_default(),
            work.unwrap_or_default(),
            image.unwrap_or_default(),
            contained(&face.content),
            links.collect::<String>().trim_end().to_owned(),
        ];
        for comment in &card.comments {
            let lines: Vec<String> = comment.text.lines().map(literal).collect();
            blocks.push(format!("> **{}:** {}", literal(&self.commenter(comment)), lines.join("  \n> ")));
        }
        blocks
    }

    /// The table begins with a byte order mark, without which Excel reads it in a legacy encoding.
    pub(super) fn csv(&self) -> csv::Result<String> {
        let mut table = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::Always)
            .terminator(csv::Terminator::CRLF)
            .from_writer(Vec::from("\u{feff}"));
        table.write_record(HEADER)?;
        for (at, card) in self.board.positions() {
            let (face, (status, assignee)) = (&card.face, self.work(card).unwrap_or_default());
            let links: Vec<String> = face
                .links
                .iter()
                .map(|link| format!("{} {}", link.title, link.url).trim().to_owned())
                .collect();
            let comments =
                card.comments.iter().map(|comment| format!("{}: {}", self.commenter(comment), comment.text));
            let row = [
                &self.board.columns[at.column].head.name,
                &face.heading,
                &face.content,
                &face.labels.join(", "),
                &links.join("\n"),
                face.image.as_deref().unwrap_or_default(),
                assignee.unwrap_or_default(),
                &status,
                &comments.collect::<Vec<_>>().join("\n"),
                &card.created,
                &card.updated,
                &self.due(card).map(|due| due.at).unwrap_or_default(),
            ];
            table.write_record(row.map(text::inert_cell))?;
        }
        table.flush()?;
        Ok(String::from_utf8_lossy(table.get_ref()).into_owned())
    }

    fn commenter(&self, comment: &Comment) -> String {
        self.author(comment.by, comment.rest.as_ref()).unwrap_or_else(|| "Someone".to_owned())
    }
}

/// Escapes plain text for one line of Markdown.
fn literal(text: &str) -> String {
    let mut written = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\`*_[]<>#&~|".contains(c) {
            written.push('\\');
        }
        written.push(if c.is_control() { ' ' } else { c });
    }
    written
}

fn listed(what: &str, names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{what}: {}", literal(&names.join(", "))) }
}

/// Lowers a text's headings below those of columns and cards, and closes an open code block.
fn contained(content: &str) -> String {
    let (mut lines, mut fence) = (Vec::new(), None::<String>);
    for line in content.trim_end().lines() {
        let text = line.trim_start();
        let run = |mark: char| text.chars().take_while(|&c| c == mark).collect::<String>();
        let marks = ['`', '~'].map(run).into_iter().find(|marks| marks.len() >= 3);
        let level = run('#').len();
        let is_heading = (1..=6).contains(&level) && text.trim_start_matches('#').starts_with(' ');
        lines.push(match (&fence, marks) {
            (None, Some(marks)) => {
                fence = Some(marks);
                line.to_owned()
            }
            (Some(open), Some(marks)) if marks.starts_with(open) && marks == text.trim_end() => {
                fence = None;
                line.to_owned()
            }
            (None, None) if is_heading => "#".repeat((level + 3).min(6)) + text.trim_start_matches('#'),
            (None, None) if text.trim_end() == "+++" => String::new(),
            _ => line.to_owned(),
        });
    }
    lines.extend(fence);
    lines.join("\n")
}
