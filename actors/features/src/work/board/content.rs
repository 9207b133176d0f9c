//! The structure of a card's Markdown: its preview, and its checklist.

use pulldown_cmark::{Event, Options, Parser};
use silica_core::{Error, Result, text};

use super::{checks, same_name};

/// A line that holds only this ends a card's preview.
const PREVIEW_END: &str = "+++";
/// The Markdown extensions that cards are shown with.
const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

/// A line such as `- [x] Print it`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item<'a> {
    /// The rest of the line after the box.
    pub text: &'a str,
    /// Whether the box is ticked.
    pub checked: bool,
    /// The offset of the character between the brackets.
    mark: usize,
}

/// Returns the content before the line that ends its preview.
pub fn preview(content: &str) -> &str {
    let lines = content.split_inclusive('\n').take_while(|line| line.trim() != PREVIEW_END);
    text::head(content, lines.map(str::len).sum())
}

/// Returns the whole content, with spaces in place of the line that ends its preview.
pub fn whole(content: &str) -> String {
    let (start, rest) = content.split_at(preview(content).len());
    start.to_owned() + &rest.replacen(PREVIEW_END, "   ", 1)
}

/// Returns the checklist items of a content, in order.
pub fn checklist(content: &str) -> Vec<Item<'_>> {
    if !["[ ]", "[x]", "[X]"].iter().any(|mark| content.contains(mark)) {
        return Vec::new();
    }
    let whole = whole(content);
    let items = Parser::new_ext(&whole, OPTIONS).into_offset_iter().filter_map(|(event, range)| {
        let Event::TaskListMarker(checked) = event else { return None };
        let close = range.start + content.get(range.start..)?.find(']')?;
        let text = content.get(close + 1..)?.lines().next().unwrap_or_default().trim();
        Some(Item { text, checked, mark: close.checked_sub(1)? })
    });
    items.collect()
}

/// Ticks or unticks the item with this text. Its `number`, from 1, tells items with one text apart.
pub(super) fn tick(content: &str, name: &str, number: Option<usize>, checked: bool) -> Result<String> {
    let items = checklist(content);
    let is_meant = |item: &&Item<'_>| same_name(item.text, name);
    let numbered = number.and_then(|number| items.get(number.checked_sub(1)?)).filter(is_meant);
    let (alike, name): (Vec<_>, _) = (items.iter().filter(is_meant).collect(), text::brief(name));
    let item = match (numbered, alike.as_slice()) {
        (Some(item), _) | (None, &[item]) => item,
        (None, []) => {
            let known = text::list(items.iter().map(|item| text::brief(item.text)));
            return Err(Error::not_found(format!(
                "the checklist has no item \"{name}\"; its items are {known}"
            )));
        }
        _ => {
            return Err(Error::ambiguous(format!(
                "several items are called \"{name}\"; give the number too"
            )));
        }
    };
    let mut content = content.to_owned();
    content.replace_range(item.mark..=item.mark, if checked { "x" } else { " " });
    Ok(content)
}

/// Adds an item below the last one, or else at the end of the content.
pub(super) fn add_item(content: &str, name: &str, checked: bool) -> Result<String> {
    let name = checks::one_line(name);
    if name.is_empty() {
        return Err(Error::invalid("a checklist item can't be empty"));
    }
    let line = format!("- [{}] {name}", if checked { 'x' } else { ' ' });
    let Some(mark) = checklist(content).last().map(|item| item.mark) else {
        return Ok(format!("{}\n\n{line}", content.trim_end()).trim_start_matches('\n').to_owned());
    };
    // The lines that are indented below an item belong to it.
    let mut below = content.split_at(mark).1.split_inclusive('\n');
    let own =
        below.next().into_iter().chain(below.take_while(|it| it.starts_with(' ') && !it.trim().is_empty()));
    let (start, rest) = content.split_at(mark + own.map(str::len).sum::<usize>());
    Ok(format!(
        "{}\n{line}{}{rest}",
        start.trim_end_matches(['\r', '\n']),
        if rest.is_empty() { "" } else { "\n" }
    ))
}
