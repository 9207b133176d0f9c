//! The functions that templates call. A template escapes every value that is not marked [`Safe`].

use std::fmt::Display;

use askama::{Template, filters::Safe};
use serde::Serialize;

use crate::plain;

/// A template that another one shows. It is rendered with the page, and escapes its own values.
pub type Part = Safe<Box<dyn Display + Send + Sync>>;

pub fn part(template: impl Template + Send + Sync + 'static) -> Part {
    Safe(Box::new(template))
}

pub fn markdown(text: impl AsRef<str>) -> Safe<String> {
    Safe(super::markdown::to_html(text.as_ref()))
}

/// The name that an enum's variant has in JSON, or the text itself. `None` gives an empty text.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).and_then(serde_json::from_value).unwrap_or_default()
}

/// The same with spaces for underscores.
pub fn words(value: impl Serialize) -> String {
    word(value).replace('_', " ")
}

pub fn pretty(value: impl Serialize) -> String {
    serde_json::to_string_pretty(&value).unwrap_or_default()
}

/// A short text that differs whenever the value does.
pub fn fingerprint(value: impl Serialize) -> String {
    head(&blake3::hash(pretty(value).as_bytes()).to_string(), 16)
}

/// The text with its invisible and reordering characters spelled out.
pub fn exact(text: impl AsRef<str>) -> String {
    text.as_ref().split('\n').map(plain::exact).collect::<Vec<_>>().join("\n")
}

pub fn line(text: impl AsRef<str>, columns: usize) -> String {
    plain::line(text.as_ref(), columns)
}

pub fn head(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

/// A number with its noun, such as `1 card` or `2 cards`.
pub fn count(number: impl Display, noun: &str) -> String {
    format!("{number} {noun}{}", if number.to_string() == "1" { "" } else { "s" })
}

/// A count in a few characters, such as `950`, `12.3k` or `30M`.
pub fn figure(&count: &u64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(size, _)| count as f64 >= *size) {
        Some((size, unit)) => format!("{}{unit}", (count as f64 / size * 10.0).floor() / 10.0),
        None => count.to_string(),
    }
}

/// The sections of the navigation, with their icons. An icon is an SVG path on a grid of 24.
pub const SECTIONS: [(&str, &str); 8] = [
    ("overview", "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z"),
    ("chat", "M4 5h16v11H10l-4 4v-4H4z"),
    ("boards", "M4 4h4v16H4zM10 4h4v9h-4zM16 4h4v13h-4z"),
    ("beings", "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4.5 20a7.5 5.5 0 0 1 15 0"),
    ("projects", "M3 6h6l2 2.5h10V19H3z"),
    (
        "knowledge",
        "M6 4a2 2 0 1 0 0 4a2 2 0 0 0 0-4M18 7a2 2 0 1 0 0 4a2 2 0 0 0 0-4M9 16a2 2 0 1 0 0 4a2 2 0 0 0 0-4\
        M8 6.5l8 2M6.5 8l2 8M16.5 10.5l-6 6",
    ),
    ("audit", "M12 3l7 3v6c0 4-3 7-7 9c-4-2-7-5-7-9V6zM9 12l2 2l4-4"),
    (
        "settings",
        "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 0 4a2 2 0 0 0 0-4M9 15a2 2 0 1 0 0 4a2 2 0 0 0 0-4",
    ),
];
pub const ATTACH: &str = "M17 8v8a5 5 0 0 1-10 0V6.5a3.2 3.2 0 0 1 6.4 0V16a1.4 1.4 0 0 1-2.8 0V8";
pub const SEND: &str = "M12 19V5M6 11l6-6l6 6";
pub const STOP: &str = "M7 7h10v10H7z";
pub const UNDO: &str = "M8 5l-4 4l4 4M4 9h10a5 5 0 0 1 0 10h-4";
pub const CHECK: &str = "M5 12.5l4.5 4.5L19 7.5";
pub const CLOSE: &str = "M6 6l12 12M18 6L6 18";
pub const CLOCK: &str = "M12 4a8 8 0 1 0 0 16a8 8 0 0 0 0-16M12 8v4l3 2";
pub const LOCK: &str = "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3";
pub const GRIP: &str = "M9 6v.5M15 6v.5M9 12v.5M15 12v.5M9 18v.5M15 18v.5";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short_and_never_rounded_up() {
        assert_eq!(
            [0, 999, 1000, 12_345, 999_999, 30_000_000].each_ref().map(figure),
            ["0", "999", "1k", "12.3k", "999.9k", "30M"]
        );
    }
}
