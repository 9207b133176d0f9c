//! Validation of a board's names, links and size.

use silica_core::{Error, Result, settings::Limits, text};
use silica_events::{BoardOpened, CardContent};

use super::{Board, COLORS};
use crate::work::board_state::{card_bytes, rest_bytes};

/// The longest heading that a card may have.
pub const LONGEST_HEADING_BYTES: usize = 1000;
const LONGEST_NAME_CHARS: usize = 200;
const MOST_COLUMNS: usize = 200;
/// This limits a card's labels and links, and a board's tags.
const MOST_ITEMS: usize = 100;

/// Returns whether a link only opens something, and can't run a script.
pub fn is_safe_link(url: &str) -> bool {
    url::Url::parse(url)
        .is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "file" | "nostr"))
}

/// Checks a name, and puts it on one line.
pub(super) fn name(what: &str, name: &str) -> Result<String> {
    let name = one_line(name);
    if name.is_empty() || name.chars().count() > LONGEST_NAME_CHARS {
        return Err(Error::invalid(format!("{what} has 1 to {LONGEST_NAME_CHARS} characters")));
    }
    Ok(name)
}

/// Checks labels or tags, and drops blank and repeated ones.
pub(super) fn names(what: &str, given: &[String]) -> Result<Vec<String>> {
    if given.len() > MOST_ITEMS {
        return Err(Error::limit(format!("there can be at most {MOST_ITEMS} {what}s")));
    }
    let mut names = Vec::new();
    for one in given.iter().filter(|one| !one.trim().is_empty()) {
        let one = name(&format!("a {what}"), one)?;
        if !names.contains(&one) {
            names.push(one);
        }
    }
    Ok(names)
}

pub(super) fn color(given: &str) -> Result<String> {
    let found = COLORS.iter().find(|color| color.eq_ignore_ascii_case(given.trim()));
    found.map(|&color| color.to_owned()).ok_or_else(|| {
        Error::invalid(format!(
            "`{}` is no colour; the colours are {}",
            text::brief(given),
            text::list(COLORS)
        ))
    })
}

/// Checks and normalises a card's fields. Unchanged ones aren't checked, since an import may have set them.
pub(super) fn face(limits: &Limits, mut face: CardContent, was: Option<&CardContent>) -> Result<CardContent> {
    if was.is_none_or(|was| was.heading != face.heading) {
        face.heading = one_line(&face.heading);
        if face.heading.is_empty() {
            return Err(Error::invalid("a card's heading can't be empty"));
        }
        if face.heading.len() > LONGEST_HEADING_BYTES {
            return Err(Error::invalid(format!(
                "a card's heading has at most {LONGEST_HEADING_BYTES} bytes; put longer text in its content"
            )));
        }
    }
    if was.is_none_or(|was| was.content != face.content) {
        size(limits, "a card's content", &face.content)?;
    }
    if was.is_none_or(|was| was.labels != face.labels) {
        face.labels = names("label", &face.labels)?;
    }
    if was.is_none_or(|was| was.color != face.color) {
        face.color = face.color.as_deref().map(color).transpose()?;
    }
    let is_picture = |url: &str| is_safe_link(url) || url.starts_with("data:image/");
    if let Some(image) = face.image.as_ref().filter(|_| was.is_none_or(|was| was.image != face.image))
        && !is_picture(image)
    {
        return Err(no_address(image));
    }
    if was.is_none_or(|was| was.links != face.links) && face.links.len() > MOST_ITEMS {
        return Err(Error::limit(format!("a card has at most {MOST_ITEMS} links")));
    }
    let is_known = |url: &str| was.is_some_and(|was| was.links.iter().any(|link| link.url == url));
    match face.links.iter().find(|link| !is_safe_link(&link.url) && !is_known(&link.url)) {
        Some(link) => Err(no_address(&link.url)),
        None => Ok(face),
    }
}

pub(super) fn size(limits: &Limits, what: &str, text: &str) -> Result<()> {
    if text.len() > limits.entry_bytes.size() {
        return Err(Error::limit(format!(
            "{what} has {} bytes, and at most {} are allowed (limits.entry_bytes); split it",
            text.len(),
            limits.entry_bytes
        )));
    }
    Ok(())
}

/// Refuses an edit that leaves a board past a limit, unless it is no further past than `before`.
pub(super) fn growth(limits: &Limits, before: &Board, after: &Board) -> Result<()> {
    let measure = |it: &Board| [it.columns.len(), it.count(), it.about.description.len() + it.card_bytes];
    let now = measure(after);
    bounds(limits, now).or_else(|error| {
        let has_grown = now.iter().zip(measure(before)).any(|(now, before)| *now > before);
        if has_grown { Err(error) } else { Ok(()) }
    })
}

/// Refuses an imported board that is past a limit.
pub(super) fn whole(limits: &Limits, board: &BoardOpened) -> Result<()> {
    let cards = || board.columns.iter().flat_map(|(_, cards)| cards);
    let heads = board.columns.iter().map(|(head, _)| head.name.len() + rest_bytes(&head.rest));
    let own = board.about.description.len() + rest_bytes(&board.rest) + heads.sum::<usize>();
    let shown = || board.columns.iter().filter(|(head, _)| !head.id.is_empty());
    bounds(
        limits,
        [
            shown().count(),
            shown().map(|(_, cards)| cards.len()).sum(),
            own + cards().map(card_bytes).sum::<usize>(),
        ],
    )
}

fn bounds(limits: &Limits, measures: [usize; 3]) -> Result<()> {
    let bounds = [
        (MOST_COLUMNS, "columns"),
        (limits.cards.size(), "cards (limits.cards)"),
        (limits.board_bytes.size(), "bytes (limits.board_bytes)"),
    ];
    match measures.into_iter().zip(bounds).find(|(measure, (most, _))| measure > most) {
        Some((measure, (most, what))) => {
            Err(Error::limit(format!("a board has at most {most} {what}, and this one would have {measure}")))
        }
        None => Ok(()),
    }
}

pub(super) fn one_line(text: &str) -> String {
    text.trim().split(char::is_control).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

fn no_address(url: &str) -> Error {
    Error::invalid(format!(
        "`{}` is no web address; give one like https://example.com/page",
        text::brief(url)
    ))
}
