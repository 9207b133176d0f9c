//! The bottom of the terminal, where lines that are still changing are drawn again in place.

use unicode_width::UnicodeWidthChar;

use super::{Outcome, To, plain};

/// The size that is assumed if the terminal doesn't tell its own.
const USUAL_SIZE: (usize, usize) = (80, 24);

/// Writes lines that stay, and below them provisional ones. All lines are styled and escaped already.
pub struct Screen {
    to: To,
    /// Whether the cursor can be moved. Otherwise provisional lines are not shown.
    can_redraw: bool,
    /// The provisional lines. The cursor is at the end of the last one.
    drawn: Vec<String>,
}

impl Screen {
    pub fn new(to: To) -> Self {
        let can_redraw = to.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        Self { to, can_redraw, drawn: Vec::new() }
    }

    /// Replaces the provisional lines with `lasting` ones, and as many of the last `provisional` ones as fit.
    pub fn draw(&mut self, lasting: Vec<String>, mut provisional: Vec<String>) -> Outcome {
        let (columns, height) = size();
        // The cursor can't go back to a row that has left the screen.
        let mut rows_left = if self.can_redraw { height.saturating_sub(1) } else { 0 };
        let fits = |line: &&String| {
            rows_left.checked_sub(rows(line, columns)).map(|left| rows_left = left).is_some()
        };
        let fitting = provisional.iter().rev().take_while(fits).count();
        provisional.drain(..provisional.len() - fitting);
        let fresh_row = provisional.is_empty().then(String::new);
        let lines: Vec<String> =
            lasting.into_iter().chain(provisional.iter().cloned()).chain(fresh_row).collect();
        let drawn = std::mem::replace(&mut self.drawn, provisional);
        self.to.write_verbatim(&change(&drawn, &lines, columns))
    }
}

/// The terminal's columns and rows.
pub fn size() -> (usize, usize) {
    terminal_size::terminal_size().map_or(USUAL_SIZE, |(columns, rows)| (columns.0.into(), rows.0.into()))
}

/// What to write so that `lines` stand where `drawn` did. What is already right is not written again.
fn change(drawn: &[String], lines: &[String], columns: usize) -> String {
    let same = drawn.iter().zip(lines).take_while(|(old, new)| old == new).count();
    let same = same.min(drawn.len().saturating_sub(1)).min(lines.len().saturating_sub(1));
    let (stale, text) = (drawn.split_at(same).1, lines.split_at(same).1.join("\n"));
    match stale {
        [] => text,
        [last] if let Some(rest) = text.strip_prefix(last.as_str()) => rest.to_owned(),
        _ => match stale.iter().map(|line| rows(line, columns)).sum::<usize>() - 1 {
            0 => format!("\r\x1b[J{text}"),
            up => format!("\r\x1b[{up}A\x1b[J{text}"),
        },
    }
}

/// The rows that a line takes. A wide character that doesn't fit goes to the next row whole.
fn rows(line: &str, columns: usize) -> usize {
    let widths =
        plain::without_sequences(line).chars().filter_map(UnicodeWidthChar::width).collect::<Vec<_>>();
    let place =
        |(rows, used), width| if used + width > columns { (rows + 1, width) } else { (rows, used + width) };
    widths.into_iter().fold((1, 0), place).0
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_differs_is_written() {
        let change = |old: &[&str], new: &[&str]| {
            let own = |lines: &[&str]| Vec::from_iter(lines.iter().map(|line| (*line).to_owned()));
            super::change(&own(old), &own(new), 5)
        };
        assert_eq!(change(&[], &["a", ""]), "a\n");
        assert_eq!(change(&["a", "b"], &["a", "bc", "d"]), "c\nd");
        assert_eq!(change(&["a", "b"], &["a", "x"]), "\r\x1b[Jx");
        assert_eq!(change(&["日本語", "\x1b[1m12345\x1b[0m"], &[""]), "\r\x1b[2A\x1b[J");
    }
}
