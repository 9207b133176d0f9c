//! Finding a card or a column by what a person or a model calls it.

use std::collections::HashMap;

use silica_core::{Error, Result, text};
use silica_events::{Card, Hash, TaskId};
use unicode_normalization::UnicodeNormalization;

use super::Board;

/// A prompt shows `card-` and six digits of an id, and no shorter prefix is accepted.
const SHORT_ID_BYTES: usize = 11;
/// How many cards an error names.
const MOST_CANDIDATES: usize = 12;

/// A card's position on its board.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CardPosition {
    /// The index of its column.
    pub column: usize,
    /// The card's index in that column.
    pub position: usize,
}

impl Board {
    /// Returns the card at a position that this board gave.
    pub fn card(&self, at: CardPosition) -> &Card {
        &self.columns[at.column].cards[at.position]
    }

    /// Finds the card with exactly this id.
    pub fn position_of(&self, id: &str) -> Option<CardPosition> {
        self.positions().find(|(_, card)| card.id == id).map(|(at, _)| at)
    }

    /// Finds a task's card.
    pub fn position_of_task(&self, task: TaskId) -> Option<CardPosition> {
        self.positions().find(|(_, card)| card.task == Some(task)).map(|(at, _)| at)
    }

    /// Finds the column with exactly this id.
    pub fn column_index(&self, id: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.head.id == id)
    }

    /// Finds the column with this id, or this name in any letter case.
    pub fn find_column(&self, name: &str) -> Result<usize> {
        if let Some(index) = self.column_index(name.trim()) {
            return Ok(index);
        }
        let heads = || self.columns.iter().map(|column| &column.head);
        let named: Vec<_> = heads().enumerate().filter(|(_, head)| same_name(&head.name, name)).collect();
        let (is_id, name) = (is_whole_id(name, "column-"), text::brief(name));
        match named.as_slice() {
            [(only, _)] => Ok(*only),
            [] if is_id => Err(Error::not_found("that column is no longer on the board")),
            [] => Err(Error::not_found(format!(
                "there is no column `{name}`; the columns are {}; `add_column` makes one",
                text::list(heads().map(|head| text::brief(&head.name)))
            ))),
            several => Err(Error::ambiguous(format!(
                "several columns are called `{name}`; use one of {}",
                text::list(several.iter().map(|(_, head)| &head.id))
            ))),
        }
    }

    /// Finds the card with this id, id prefix, task id, or whole heading in any letter case. Of
    /// several, the one in the column `within` is taken.
    pub fn find_card(&self, name: &str, within: Option<usize>) -> Result<CardPosition> {
        let name = name.trim();
        let by_task = || self.position_of_task(name.parse().ok()?);
        if let Some(at) = self.position_of(name).or_else(by_task) {
            return Ok(at);
        }
        let may_be_id = name.len() >= SHORT_ID_BYTES && name.starts_with("card-");
        let is_meant =
            |card: &Card| (may_be_id && card.id.starts_with(name)) || same_name(&card.face.heading, name);
        let mut found: Vec<CardPosition> =
            self.positions().filter(|(_, card)| is_meant(card)).map(|(at, _)| at).collect();
        if found.iter().any(|at| Some(at.column) == within) {
            found.retain(|at| Some(at.column) == within);
        }
        let is_archived = || self.archive.iter().any(|card| card.id == name || is_meant(card));
        let asked = text::brief(name);
        match found.as_slice() {
            [only] => Ok(*only),
            [] if is_archived() => {
                Err(Error::not_found("that card is archived; put it back on the board first"))
            }
            [] if is_whole_id(name, "card-") => Err(Error::not_found("that card is no longer on the board")),
            [] => Err(Error::not_found(format!(
                "there is no card `{asked}`; give an id or a whole heading, out of {}",
                self.candidates(self.most_like(name))
            ))),
            _ => Err(Error::ambiguous(format!(
                "several cards are called `{asked}`; give the id of one of {}",
                self.candidates(found)
            ))),
        }
    }

    /// Returns a function that shortens a card's id, if the prefix is unique.
    pub(crate) fn shortener<'a>(&'a self) -> impl Fn(&'a Card) -> &'a str {
        let mut uses: HashMap<&str, u32> = HashMap::with_capacity(self.count());
        self.cards().for_each(|card| *uses.entry(text::head(&card.id, SHORT_ID_BYTES)).or_default() += 1);
        move |card| match text::head(&card.id, SHORT_ID_BYTES) {
            short if short.starts_with("card-") && uses.get(short) == Some(&1) => short,
            _ => &card.id,
        }
    }

    /// Returns every card with its position.
    pub fn positions(&self) -> impl Iterator<Item = (CardPosition, &Card)> {
        self.columns.iter().enumerate().flat_map(|(column, within)| {
            within
                .cards
                .iter()
                .enumerate()
                .map(move |(position, card)| (CardPosition { column, position }, &**card))
        })
    }

    /// Ranks all cards by how many words of `name` their headings have.
    fn most_like(&self, name: &str) -> Vec<CardPosition> {
        let name = text::head(name, 200).to_lowercase();
        let mut positions: Vec<CardPosition> = self.positions().map(|(at, _)| at).collect();
        positions.sort_by_cached_key(|&at| {
            let heading = self.card(at).face.heading.to_lowercase();
            name.split_whitespace().filter(|word| !heading.contains(word)).count()
        });
        positions
    }

    fn candidates(&self, positions: Vec<CardPosition>) -> String {
        let short = self.shortener();
        let describe = |&at: &CardPosition| {
            let (card, column) = (self.card(at), &self.columns[at.column].head.name);
            format!("{} \"{}\" in {}", short(card), text::brief(&card.face.heading), text::brief(column))
        };
        let shown = text::list(positions.iter().take(MOST_CANDIDATES).map(describe));
        match positions.len().saturating_sub(MOST_CANDIDATES) {
            0 => shown,
            more => format!("{shown} and {more} more; `read_board` searches them"),
        }
    }
}

/// Whether a text is a generated id. Only a page or a program gives one, so candidates would be of no use.
fn is_whole_id(text: &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|digits| digits.parse::<Hash>().is_ok())
}

/// Compares two names, ignoring letter case, surrounding space, and how accents are encoded.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        // Going through upper case makes ß equal ss, and a final sigma equal a sigma.
        name.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    let (a, b) = (a.trim(), b.trim());
    // A search compares every heading, and most differ before their first letter that isn't ASCII.
    let mut plain = a.bytes().zip(b.bytes()).take_while(|(a, b)| a.is_ascii() && b.is_ascii());
    plain.all(|(a, b)| a.eq_ignore_ascii_case(&b)) && letters(a).eq(letters(b))
}
