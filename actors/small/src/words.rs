//! Comparing the words of texts, whatever their case, accents and endings.

use std::{cmp::Reverse, collections::BTreeSet};

pub(crate) const QUOTES: [char; 8] = ['"', '“', '”', '„', '«', '»', '「', '」'];
/// Two words that agree in so many first letters count as the same.
const STEM_LETTERS: usize = 6;
/// Words that say nothing about which thing is meant.
const COMMON: &str = "the and for about that one what whats when where which user file list card column board remind \
    der die das den mein meine datei liste karte del los las mis lista archiv tarjet 我的";

/// Lower case, without accents, and with ASCII for wide digits and punctuation.
pub(crate) fn fold(text: &str) -> String {
    let plain = |letter: char| match letter {
        'á' | 'à' | 'â' | 'ä' | 'ã' => 'a',
        'é' | 'è' | 'ê' | 'ë' => 'e',
        'í' | 'ì' | 'î' | 'ï' => 'i',
        'ó' | 'ò' | 'ô' | 'ö' | 'õ' => 'o',
        'ú' | 'ù' | 'û' | 'ü' => 'u',
        'ñ' => 'n',
        'ç' => 'c',
        '’' => '\'',
        '！'..='～' => char::from_u32(u32::from(letter) - 0xFEE0).unwrap_or(letter),
        _ => letter,
    };
    text.to_lowercase().chars().filter(|mark| !('\u{300}'..='\u{36f}').contains(mark)).map(plain).collect()
}

/// Whether a character is a letter or a digit of a script that puts spaces between words.
pub(crate) fn is_spaced(character: char) -> bool {
    character.is_alphanumeric() && character < '\u{2e80}'
}

/// What follows the phrase, if the text starts with it as whole words. One that ends in `*` may go on.
pub(crate) fn after<'t>(text: &'t str, phrase: &str) -> Option<&'t str> {
    let rest = text.strip_prefix(phrase.trim_end_matches('*'))?;
    (!phrase.ends_with(is_spaced) || !rest.starts_with(is_spaced)).then_some(rest)
}

/// Whether a folded text has one of the phrases, which are separated by commas.
pub(crate) fn has_any(text: &str, phrases: &str) -> bool {
    phrases.split(", ").any(|phrase| {
        text.match_indices(phrase.trim_end_matches('*')).any(|(at, _)| {
            let (before, from) = text.split_at(at);
            !(before.ends_with(is_spaced) && phrase.starts_with(is_spaced)) && after(from, phrase).is_some()
        })
    })
}

/// The stems of a text's telling words. In scripts without spaces, those are pairs of characters.
pub(crate) fn stems(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let words =
        text.split(|c| !is_spaced(c)).filter(|word| word.len() > 2 || word.starts_with(char::is_numeric));
    let stems = words.map(|word| word.chars().take(STEM_LETTERS).collect::<String>());
    let runs =
        text.split(|c: char| is_spaced(c) || !c.is_alphanumeric()).map(|run| run.chars().collect::<Vec<_>>());
    let pairs =
        runs.flat_map(|run| run.windows(2).map(|pair| pair.iter().collect::<String>()).collect::<Vec<_>>());
    let telling = stems.chain(pairs).filter(|term| !COMMON.split(' ').any(|common| common == term));
    telling.map(|term| term.trim_end_matches('s').to_owned()).collect()
}

fn terms(text: &str) -> BTreeSet<String> {
    stems(&fold(text))
}

/// Whether a name has telling words, and the text has all of them.
pub(crate) fn mentions(text: &str, name: &str) -> bool {
    let name = terms(name);
    !name.is_empty() && name.is_subset(&terms(text))
}

/// How many telling words two texts share.
pub(crate) fn shared(one: &str, other: &str) -> usize {
    terms(one).intersection(&terms(other)).count()
}

/// The positions of the options that equal `wanted`, or else of those that have all of its telling words.
pub(crate) fn matching(wanted: &str, options: &[&str]) -> Vec<usize> {
    let (folded, wanted) = (fold(wanted), terms(wanted));
    let equal: Vec<usize> = (0..options.len()).filter(|&at| fold(options[at]) == folded).collect();
    if !equal.is_empty() || wanted.is_empty() {
        return equal;
    }
    (0..options.len()).filter(|&at| wanted.is_subset(&terms(options[at]))).collect()
}

/// The positions of all options, those that share the most with `wanted` first.
pub(crate) fn by_likeness(wanted: &str, options: &[&str]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..options.len()).collect();
    positions.sort_by_cached_key(|&at| Reverse(shared(wanted, options[at])));
    positions
}

/// The start of a text, with an ellipsis if there is more.
pub(crate) fn excerpt(text: &str, most_bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(most_bytes)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}…"),
    }
}
