//! Masking secrets in text that a converter has written.

use silica_formats::{Page, without_markup};

/// Replaces the secrets in a text with placeholders.
pub(crate) type Mask<'a> = &'a (dyn Fn(String) -> String + Sync);

pub(super) fn masked(page: Page, mask: Mask<'_>) -> Page {
    Page { title: page.title.map(mask), markdown: masked_markdown(page.markdown, mask), ..page }
}

/// Escapes and emphasis can break up a secret. A line that hides one in that way loses its markup, and so does
/// the whole text if a secret is spread over several paragraphs.
fn masked_markdown(markdown: String, mask: Mask<'_>) -> String {
    let revealed = |text: &str| {
        let plain = without_markup(text);
        Some(mask(plain.clone())).filter(|masked| *masked != plain)
    };
    let markdown = mask(markdown);
    if revealed(&markdown).is_none() {
        return markdown;
    }
    let lines: String =
        markdown.split_inclusive('\n').map(|line| revealed(line).unwrap_or(line.into())).collect();
    revealed(&lines).unwrap_or(lines)
}
