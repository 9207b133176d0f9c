//! Searching and filtering a board's cards.

use serde::{Deserialize, Serialize};
use silica_events::Card;
use unicode_normalization::UnicodeNormalization;

use super::{CardPosition, DueState, LoadedBoard, same_name};

/// What a card must have to be shown. An empty filter lets every card through.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CardFilter {
    /// Words that must all be in its heading, content, labels, links or comments.
    pub query: Option<String>,
    /// One of its labels.
    pub label: Option<String>,
    /// The name of the being that its task is given to.
    pub assignee: Option<String>,
    /// How near its due date is.
    pub due: Option<DueState>,
}

impl LoadedBoard {
    /// Returns the cards that pass a filter, column after column.
    pub fn matching<'a>(&'a self, filter: &'a CardFilter) -> impl Iterator<Item = (CardPosition, &'a Card)> {
        let query = folded(filter.query.as_deref().unwrap_or_default());
        self.board.positions().filter(move |(_, card)| {
            let has_label = |label: &str| card.face.labels.iter().any(|own| same_name(own, label));
            let is_given_to =
                |name: &str| self.work(card).and_then(|it| it.1).is_some_and(|own| same_name(own, name));
            filter.label.as_deref().is_none_or(has_label)
                && filter.assignee.as_deref().is_none_or(is_given_to)
                && filter.due.is_none_or(|state| self.due(card).is_some_and(|due| due.state == state))
                && (query.is_empty() || has_words(card, &query))
        })
    }
}

fn has_words(card: &Card, query: &str) -> bool {
    let face = &card.face;
    let links = face.links.iter().flat_map(|link| [&link.title, &link.url]);
    let comments = card.comments.iter().map(|comment| &comment.text);
    let texts = [&face.heading, &face.content].into_iter().chain(&face.labels).chain(links).chain(comments);
    let texts: Vec<String> = texts.map(|text| folded(text)).collect();
    query.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word)))
}

/// Returns a text in lower case, with its accents in one encoding.
fn folded(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_lowercase().nfc().collect() }
}
