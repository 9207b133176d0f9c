//! Drawing a board in the terminal: its columns side by side, in as many rows as the width needs.

use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::cli::{plain, table::cell};

const USUAL_WIDTH: usize = 120;
const NARROWEST_COLUMN: usize = 24;
const WIDEST_COLUMN: usize = 60;
const GAP: &str = " │ ";
/// How much of a heading or a name is drawn.
const LONGEST_TEXT: usize = 300;

/// The terminal's width.
pub fn width() -> usize {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
    stated.or_else(measured).unwrap_or(USUAL_WIDTH)
}

pub fn board(board: &Value, width: usize) -> String {
    let mut lines = vec![plain::line(&cell(&board["name"]), LONGEST_TEXT)];
    lines.extend(wrap(&cell(&board["description"]), width.max(NARROWEST_COLUMN)));
    let columns = items(&board["columns"]);
    let abreast = ((width + GAP.width()) / (NARROWEST_COLUMN + GAP.width())).clamp(1, columns.len().max(1));
    let each =
        ((width + GAP.width()) / abreast).saturating_sub(GAP.width()).clamp(NARROWEST_COLUMN, WIDEST_COLUMN);
    for row in columns.chunks(abreast) {
        let drawn: Vec<Vec<String>> = row.iter().map(|it| column(it, each)).collect();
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

fn column(column: &Value, width: usize) -> Vec<String> {
    let cards = items(&column["cards"]);
    let count = format!(" ({})", cards.len());
    let mut lines =
        vec![plain::line(&cell(&column["name"]), width - count.len()) + &count, "─".repeat(width)];
    for card in cards {
        let heading = wrap(&cell(&card["heading"]), width - 2);
        lines.extend(
            heading
                .iter()
                .enumerate()
                .map(|(index, line)| format!("{} {line}", if index == 0 { '•' } else { ' ' })),
        );
        let mut notes: Vec<String> =
            items(&card["labels"]).iter().map(|label| format!("[{}]", cell(label))).collect();
        notes.extend(task(card));
        notes.extend(
            Some(items(&card["comments"]).len())
                .filter(|&count| count > 0)
                .map(|count| format!("({})", crate::cli::output::count(count, "comment"))),
        );
        lines.extend(wrap(&notes.join(" "), width - 2).iter().map(|line| format!("  {line}")));
    }
    lines
}

/// A card as `read_board` returns it.
pub fn card(card: &Value) -> String {
    let mut facts =
        vec![format!("{} (in {})", cell(&card["heading"]), cell(&card["column"])), cell(&card["id"])];
    facts.extend(task(card));
    facts.extend(card.get("labels").map(|labels| format!("Labels: {}", cell(labels))));
    facts.extend(card.get("image").map(|image| format!("Image: {}", cell(image))));
    facts.extend(
        items(&card["links"])
            .iter()
            .map(|link| format!("Link: {} {}", cell(&link["title"]), cell(&link["url"]))),
    );
    let mut paragraphs = vec![facts.join("\n"), cell(&card["content"])];
    let comment = |comment: &Value| {
        format!("{}: {}", comment["by"].as_str().unwrap_or("Someone"), cell(&comment["text"]))
    };
    paragraphs.extend(items(&card["comments"]).iter().map(comment));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

fn task(card: &Value) -> Option<String> {
    let task = card.get("task")?;
    let status = if task["waits_for_answer"] == true {
        "waits for an answer".to_owned()
    } else {
        cell(&task["status"])
    };
    Some(task["assignee"].as_str().map_or_else(|| status.clone(), |assignee| format!("@{assignee} {status}")))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Breaks between words, and inside one only if it is wider than a line.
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
    #[test]
    fn columns_stand_side_by_side_by_their_width_and_go_below_when_there_is_no_room() {
        let board = serde_json::json!({"name": "B\u{1b}", "columns": [
            {"name": "一", "cards": [{"heading": "日本語日本語日本語日本語日 end", "labels": ["x"]}]},
            {"name": "Two", "cards": [{"heading": "Quiz", "task": {"status": "running", "assignee": "ada"}}]},
            {"name": "Three"},
        ]});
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
        assert_eq!(super::board(&board, 51), expected.join("\n"));
    }
}
