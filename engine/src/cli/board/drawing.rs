//! A board is drawn with its columns side by side, in as many rows as the terminal needs.

use silica_features::work::board::{BoardCard, BoardView, CardTask, CardView, DueState, DueView};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::cli::{output::count, plain};

const USUAL_WIDTH: usize = 120;
const NARROWEST_COLUMN: usize = 24;
const WIDEST_COLUMN: usize = 60;
const GAP: &str = " │ ";
/// A heading or a name is cut to this width.
const LONGEST_TEXT: usize = 300;

/// Returns the terminal's width.
pub fn width() -> usize {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
    stated.or_else(measured).unwrap_or(USUAL_WIDTH)
}

pub fn board(board: &BoardView, width: usize) -> String {
    let mut lines = vec![plain::line(&board.name, LONGEST_TEXT)];
    lines.extend(wrap(&board.description, width.max(NARROWEST_COLUMN)));
    let columns = &board.columns;
    let per_row = ((width + GAP.width()) / (NARROWEST_COLUMN + GAP.width())).clamp(1, columns.len().max(1));
    let each =
        ((width + GAP.width()) / per_row).saturating_sub(GAP.width()).clamp(NARROWEST_COLUMN, WIDEST_COLUMN);
    for row in columns.chunks(per_row) {
        let drawn: Vec<Vec<String>> = row.iter().map(|it| column(&it.name, &it.cards, each)).collect();
        lines.push(String::new());
        for index in 0..drawn.iter().map(Vec::len).max().unwrap_or(0) {
            let padded = drawn.iter().map(|lines| {
                let line = lines.get(index).map_or("", String::as_str);
                format!("{line}{}", " ".repeat(each.saturating_sub(line.width())))
            });
            lines.push(padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned());
        }
    }
    lines.join("\n")
}

pub fn archive(board: &BoardView, width: usize) -> String {
    column("Archive", &board.archived_cards, width.clamp(NARROWEST_COLUMN, WIDEST_COLUMN)).join("\n")
}

fn column(name: &str, cards: &[BoardCard], width: usize) -> Vec<String> {
    let total = format!(" ({})", cards.len());
    let mut lines = vec![plain::line(name, width - total.len()) + &total, "─".repeat(width)];
    for card in cards {
        for (index, line) in wrap(&card.heading, width - 2).iter().enumerate() {
            lines.push(format!("{} {line}", if index == 0 { '•' } else { ' ' }));
        }
        let mut notes: Vec<String> = card.labels.iter().map(|label| format!("[{label}]")).collect();
        notes.extend(card.due.as_ref().map(due));
        notes.extend(card.task.as_ref().map(task));
        if !card.comments.is_empty() {
            notes.push(format!("({})", count(card.comments.len(), "comment")));
        }
        lines.extend(wrap(&notes.join(" "), width - 2).iter().map(|line| format!("  {line}")));
    }
    lines
}

pub fn card(card: &CardView) -> String {
    let mut facts = vec![format!("{} (in {})", card.heading, card.column), card.id.clone()];
    facts.extend(card.due.as_ref().map(due));
    facts.extend(card.task.as_ref().map(task));
    facts.extend((!card.labels.is_empty()).then(|| format!("Labels: {}", card.labels.join(", "))));
    facts.extend(card.image.iter().map(|image| format!("Image: {image}")));
    facts.extend(card.links.iter().map(|link| format!("Link: {} {}", link.title, link.url)));
    let comments = card
        .comments
        .iter()
        .map(|it| format!("{}: {} ({})", it.by.as_deref().unwrap_or("Someone"), it.text, it.id));
    let paragraphs = [facts.join("\n"), card.content.clone()].into_iter().chain(comments);
    paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn due(DueView { at, state }: &DueView) -> String {
    let minutes = silica_core::text::head(at, "2027-03-01T09:30".len()).replace('T', " ");
    match state {
        DueState::Overdue => format!("overdue since {minutes}"),
        DueState::Done => format!("due {minutes}, done"),
        DueState::Soon | DueState::Later => format!("due {minutes}"),
    }
}

fn task(task: &CardTask) -> String {
    let status = if task.waits() { "waits for an answer".to_owned() } else { task.status.to_string() };
    task.assignee.as_ref().map(|assignee| format!("@{assignee} ")).unwrap_or_default() + &status
}

/// Wraps text between words, and inside a word only if that is wider than a line.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in plain::line(text, LONGEST_TEXT).split_whitespace() {
        let mut line = lines
            .pop_if(|last| last.width() + 1 + word.width() <= width)
            .map(|last| last + " ")
            .unwrap_or_default();
        for c in word.chars() {
            if line.width() + c.width().unwrap_or(0) > width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(c);
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn columns_stand_side_by_side_by_their_width_and_go_below_when_there_is_no_room() {
        // This adds the fields that a board, a column or a card must have.
        let whole = |mut part: Value| {
            let required = json!({
                "id": "1", "description": "", "createdAt": "", "updatedAt": "",
                "tags": [], "cards": [], "labels": [], "comments": [], "links": [],
            });
            for (name, value) in required.as_object().unwrap() {
                part.as_object_mut().unwrap().entry(name).or_insert(value.clone());
            }
            part
        };
        let task = json!({"id": "task-1", "status": "running", "assignee": "ada", "waits_for_answer": false});
        let board = whole(json!({"name": "B\u{1b}", "columns": [
            whole(json!({"name": "一", "cards": [whole(json!({"heading": "日本語日本語日本語日本語日 end", "labels": ["x"]}))]})),
            whole(json!({"name": "Two", "cards": [whole(json!({"heading": "Quiz", "task": task}))]})),
            whole(json!({"name": "Three"})),
        ]}));
        let expected = [
            "B\\u{1b}",
            "",
            "一 (1)                   │ Two (1)",
            "──────────────────────── │ ────────────────────────",
            "• 日本語日本語日本語日本 │ • Quiz",
            "  語日 end               │   @ada running",
            "  [x]                    │",
            "",
            "Three (0)",
            "────────────────────────",
        ];
        assert_eq!(super::board(&serde_json::from_value(board).unwrap(), 51), expected.join("\n"));
    }
}
