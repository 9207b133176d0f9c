//! A compact board for a prompt: one line a card, with each text quoted so that it stays data.

use serde_json::{Value, json};
use silica_core::text::{self, excerpt};
use silica_events::{Card, Comment};

use super::{CardPosition, CardView, CommentView, DueState, LinkView, LoadedBoard, comments, content, view};

const HEADING_BYTES: usize = 160;
const NAME_BYTES: usize = 80;
const DESCRIPTION_BYTES: usize = 400;
/// These lengths of each card's preview are tried in turn, until all cards fit.
const PREVIEW_BYTES: [usize; 3] = [600, 120, 0];
/// A card's line takes at least this many bytes.
const LEAST_LINE_BYTES: usize = 16;
/// This many bytes are reserved for the line that says what was left out.
const FOOT_BYTES: usize = 100;

impl LoadedBoard {
    /// Writes the board within `budget_bytes`. If not all cards fit, each column shows its first ones.
    pub(super) fn outline(&self, budget_bytes: usize) -> String {
        let (board, short) = (&self.board, self.board.shortener());
        let mut top = format!("Board {} of {}.", quoted(self.title(), NAME_BYTES), self.project.id);
        if !board.about.description.is_empty() {
            top += &format!(" {}", quoted(&board.about.description, DESCRIPTION_BYTES.min(budget_bytes / 8)));
        }
        if !board.about.tags.is_empty() {
            top += &format!(" Tags: {}", excerpt(&json!(board.about.tags).to_string(), NAME_BYTES));
        }
        let mut left = budget_bytes.saturating_sub(top.len() + FOOT_BYTES);
        let mut take = |line: String| left.checked_sub(line.len()).map(|rest| left = rest).map(|()| line);
        let heads = board.columns.iter().map(|column| {
            format!("\nColumn {} ({}):", quoted(&column.head.name, NAME_BYTES), column.cards.len())
        });
        let mut sections: Vec<String> = heads.map_while(&mut take).collect();
        let line = |card, preview| format!("\n- {}{}", short(card), self.line(card, preview));
        let all_fit = |preview: &usize| {
            board.count() * LEAST_LINE_BYTES <= left
                && board.cards().map(|card| line(card, *preview).len()).sum::<usize>() <= left
        };
        let preview = PREVIEW_BYTES.into_iter().find(all_fit).unwrap_or(0);
        let mut shown = 0;
        'rows: for row in 0..board.columns.iter().map(|column| column.cards.len()).max().unwrap_or(0) {
            for (column, section) in board.columns.iter().zip(&mut sections) {
                let Some(card) = column.cards.get(row) else { continue };
                let line = line(card, preview);
                let Some(rest) = left.checked_sub(line.len()) else { break 'rows };
                (left, shown) = (rest, shown + 1);
                section.push_str(&line);
            }
        }
        let foot = match (board.count() - shown, board.columns.len() - sections.len()) {
            (0, 0) if board.count() == 0 => String::new(),
            (0, 0) => "\n`read_board` shows a card whole; read it before you rewrite it.".to_owned(),
            (cards, 0) => format!("\n{cards} more cards are left out; `read_board` lists and searches all."),
            (cards, columns) => {
                format!("\n{columns} columns and {cards} cards are left out; `read_board` has all.")
            }
        };
        text::head(&[top, sections.concat(), foot].concat(), budget_bytes).to_owned()
    }

    fn line(&self, card: &Card, preview: usize) -> String {
        let mut line = format!(" {}", quoted(&card.face.heading, HEADING_BYTES));
        if let Some((status, assignee)) = self.work(card) {
            line += &format!(" (task of {}, {status})", assignee.unwrap_or("nobody"));
        }
        if let Some(due) = self.due(card) {
            line += &format!(" (due {}{})", due.at, if due.state == DueState::Done { ", done" } else { "" });
        }
        if !card.face.labels.is_empty() {
            line += &format!(" {}", excerpt(&json!(card.face.labels).to_string(), NAME_BYTES));
        }
        if !card.comments.is_empty() {
            line += &format!(" (comments: {})", card.comments.len());
        }
        if preview > 0 && !card.face.content.is_empty() {
            line += &format!(": {}", json!(start_of(&card.face.content, preview)));
        }
        line
    }

    /// Returns a card for a list, with only the start of its content.
    pub(super) fn listed(&self, at: CardPosition) -> CardView {
        let card = self.board.card(at);
        CardView {
            id: card.id.clone(),
            heading: card.face.heading.clone(),
            column: self.board.columns[at.column].head.name.clone(),
            task: self.task(card),
            due: self.due(card),
            content: start_of(&card.face.content, PREVIEW_BYTES[1]),
            ..CardView::default()
        }
    }

    /// Returns a whole card.
    pub fn card(&self, at: CardPosition) -> CardView {
        let card = self.board.card(at);
        let face = card.face.clone();
        let comment = |it: &Comment| CommentView {
            id: comments::short_id(it, &card.comments).to_owned(),
            by: self.author(it.by, it.rest.as_ref()),
            text: it.text.clone(),
        };
        CardView {
            version: Some(view::version(card)),
            content: face.content,
            labels: face.labels,
            links: face.links.iter().map(LinkView::of).collect(),
            color: face.color,
            image: face.image.map(|url| excerpt(&url, DESCRIPTION_BYTES)),
            comments: card.comments.iter().map(comment).collect(),
            ..self.listed(at)
        }
    }
}

fn quoted(text: &str, most_bytes: usize) -> Value {
    excerpt(text, most_bytes).into()
}

/// Returns a content's preview, which ends at a line `+++`. An ellipsis shows that there is more.
fn start_of(content: &str, most_bytes: usize) -> String {
    match content::preview(text::head(content, most_bytes)) {
        whole if whole.len() == content.len() => whole.to_owned(),
        start => format!("{}…", start.trim_end()),
    }
}
