//! Escaping text, so that a terminal shows what a model or a tool wrote and never acts on it.

use std::fmt::Write;

use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Control characters, and those that reorder the text around them.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Invisible characters. Prose needs some of them, as in emoji and Persian.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}

fn escape(text: &str, hidden: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Escapes control characters, but keeps line breaks and tabs.
pub fn prose(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |c| is_control(c) && !matches!(c, '\n' | '\t'))
}

/// Escapes line breaks and invisible characters too, for text that the user is asked to approve.
pub fn exact(text: &str) -> String {
    escape(text, |c| (is_control(c) && c != '\t') || is_invisible(c))
}

/// Removes the sequences that colour text, move the cursor or stand for a key, and escapes nothing.
pub fn without_sequences(text: &str) -> String {
    let mut parts = text.split('\x1b');
    let start = parts.next().unwrap_or_default();
    let rests = parts.map(|part| match part.strip_prefix(['[', 'O']) {
        Some(sequence) => sequence.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, rest)| rest),
        None => part,
    });
    std::iter::once(start).chain(rests).collect()
}

/// One line of at most this many columns.
pub fn line(text: &str, columns: usize) -> String {
    // No character that counts takes more than a few bytes a column, so the rest needn't be looked at.
    let start = silica_core::text::head(text.trim(), columns.saturating_mul(16));
    let whole = escape(&start.split_whitespace().collect::<Vec<_>>().join(" "), is_control);
    if whole.width() <= columns && start.len() == text.trim().len() {
        return whole;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    whole.chars().take_while(fits).chain(['…']).collect()
}

/// Escapes the control characters that JSON allows in a string. The JSON keeps its value.
pub fn json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if c >= '\u{7f}' && is_control(c) {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A size in bytes, for people.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// A call's arguments, a line each. The lines of a longer text have a margin.
pub fn arguments(arguments: &Value) -> Vec<String> {
    let Value::Object(fields) = arguments else { return vec![arguments.to_string()] };
    let lines = |(name, value): (&String, &Value)| match value {
        Value::String(text) if text.contains('\n') => {
            let lines = text.split('\n').map(|line| format!("    ┆{line}"));
            std::iter::once(format!("  {name}:")).chain(lines).collect()
        }
        other => vec![format!("  {name}: {other}")],
    };
    fields.iter().flat_map(lines).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_is_left() {
        let text = "a\x1b[2J\u{9b}1m\x07\r\u{202e}b\r\n\t日\u{200d}";
        assert_eq!(prose(text), "a\\u{1b}[2J\\u{9b}1m\\u{7}\\r\\u{202e}b\n\t日\u{200d}");
        assert_eq!(exact(text), "a\\u{1b}[2J\\u{9b}1m\\u{7}\\r\\u{202e}b\\r\\n\t日\\u{200d}");
        let written = json(&serde_json::to_string(text).unwrap());
        assert!(!written.contains(is_control), "{written}");
        assert_eq!(serde_json::from_str::<String>(&written).unwrap(), text);
    }

    #[test]
    fn a_line_is_cut_by_its_width() {
        assert_eq!(line(" one\n two ", 7), "one two");
        assert_eq!(line("日本語です", 7), "日本語…");
    }
}
