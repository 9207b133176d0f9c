//! From text to the terms that it is found by.
//!
//! Scripts that put spaces between words give stems. The others give every short run of characters,
//! which finds their words with no dictionary. A change here needs a new version of the index.

use std::collections::BTreeMap;

use silica_core::text;
use unicode_normalization::char::{compose, decompose_compatible, is_combining_mark};

use super::stem::stem;

const LONGEST_TERM_BYTES: usize = 64;

/// How a script is cut into terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    /// It is split at spaces and punctuation.
    Spaced,
    /// Chinese, Japanese and Korean are split into single characters and pairs.
    Syllabic,
    /// Thai, Lao, Burmese and Khmer are split into pairs and triples.
    Unspaced,
    /// Each emoji is a term.
    Pictures,
}

impl Script {
    fn of(c: char) -> Option<Self> {
        match u32::from(c) {
            0..=0x7F => c.is_ascii_alphanumeric().then_some(Self::Spaced),
            0x2600..=0x27BF | 0x1F300..=0x1FAFF => Some(Self::Pictures),
            _ if !c.is_alphanumeric() && !is_combining_mark(c) => None,
            0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF => Some(Self::Unspaced),
            0x1100..=0x11FF | 0x3005..=0x9FFF | 0xAC00..=0xD7FF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF => {
                Some(Self::Syllabic)
            }
            _ => Some(Self::Spaced),
        }
    }
}

/// A folded character, and where in the text it came from.
pub(super) type Letter = (usize, char);

/// A text without letter case, accents and variant forms.
pub(super) struct Folded(Vec<Letter>);

impl Folded {
    pub fn of(text: &str) -> Self {
        let mut folded = Self(Vec::with_capacity(text.len()));
        for (offset, c) in text.char_indices() {
            if c.is_ascii() {
                folded.0.push((offset, c.to_ascii_lowercase()));
            } else {
                decompose_compatible(c, |part| part.to_lowercase().for_each(|c| folded.push(offset, c)));
            }
        }
        folded
    }

    fn push(&mut self, offset: usize, c: char) {
        if is_ignored_mark(c) {
            return;
        }
        // Hangul syllables and voiced kana were taken apart above, and are letters of their own.
        if let Some((_, last)) = self.0.last_mut()
            && let Some(whole) = compose(*last, c)
        {
            *last = whole;
            return;
        }
        match plain_spelling(c) {
            Some(plain) => self.0.extend(plain.chars().map(|c| (offset, c))),
            None => self.0.push((offset, c)),
        }
    }

    /// The unbroken runs of one script.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let mut rest = self.0.as_slice();
        let runs = self.0.chunk_by(|a, b| Script::of(a.1) == Script::of(b.1));
        runs.filter_map(move |letters| {
            rest = rest.split_at(letters.len()).1;
            Some(Run { script: Script::of(letters.first()?.1)?, letters, rest })
        })
    }
}

/// Letters of one script with nothing between them.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub script: Script,
    pub letters: &'a [Letter],
    /// All that follows them.
    rest: &'a [Letter],
}

impl Run<'_> {
    /// The word, which for C++ and C# is `cpp` and `csharp`, as people also write them.
    pub fn word(&self) -> String {
        let is_letter = matches!(self.letters, [(_, 'a'..='z')]);
        let ends = |after: &[Letter]| after.first().is_none_or(|(_, c)| !c.is_ascii_alphabetic());
        to_text(self.letters)
            + match self.rest {
                [(_, '+'), (_, '+'), after @ ..] if is_letter && ends(after) => "pp",
                [(_, '#' | '♯'), after @ ..] if is_letter && ends(after) => "sharp",
                _ => "",
            }
    }

    /// The word that a hyphen ties to this one, as in wi-fi, which is also written without it. Two
    /// numbers are a date or a range, and no word.
    pub fn hyphenated(&self) -> Option<String> {
        let [(_, '-' | '\u{2010}'), after @ ..] = self.rest else { return None };
        let next = after.split(|&(_, c)| Script::of(c) != Some(Script::Spaced)).next()?;
        let is_word = self.letters.iter().chain(next).any(|(_, c)| !c.is_numeric());
        (self.script == Script::Spaced && !next.is_empty() && is_word).then(|| to_text(next))
    }
}

/// Accents, Hebrew and Arabic vowel marks, and characters that only steer the display.
fn is_ignored_mark(c: char) -> bool {
    match u32::from(c) {
        0x0591..=0x05C7 => is_combining_mark(c),
        0x00AD | 0x0300..=0x036F | 0x0640 | 0x064B..=0x065F | 0x0670 | 0x1AB0..=0x1AFF => true,
        0x1DC0..=0x1DFF | 0x200B..=0x200F | 0x2060 | 0x20D0..=0x20FF | 0xFE00..=0xFE0F | 0xFEFF => true,
        _ => false,
    }
}

/// The plain form of letters that Unicode doesn't decompose, but that people type without their mark.
fn plain_spelling(c: char) -> Option<&'static str> {
    Some(match c {
        'ß' => "ss",
        'ı' => "i",
        'ς' => "σ",
        'æ' => "ae",
        'œ' => "oe",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'þ' => "th",
        'ة' => "ه",
        'ى' => "ي",
        _ => return None,
    })
}

pub(super) fn to_text(letters: &[Letter]) -> String {
    letters.iter().map(|(_, c)| c).collect()
}

/// The term for a word of a spaced script.
pub(super) fn term_of(word: &str) -> String {
    stem(text::head(word, LONGEST_TERM_BYTES))
}

/// Calls `found` with each term of a document, in order, and the byte at which it starts.
pub(super) fn each_term(document: &str, mut found: impl FnMut(usize, String)) {
    for whole @ Run { script, letters: run, .. } in Folded::of(document).runs() {
        let lengths = match script {
            Script::Spaced => {
                let word = whole.word();
                found(run[0].0, term_of(&word));
                if let Some(next) = whole.hyphenated() {
                    found(run[0].0, term_of(&(word + &next)));
                }
                continue;
            }
            Script::Unspaced if run.len() > 1 => 2..=3,
            Script::Syllabic => 1..=2,
            Script::Unspaced | Script::Pictures => 1..=1,
        };
        for start in 0..run.len() {
            for gram in lengths.clone().filter_map(|length| run.get(start..start + length)) {
                found(gram[0].0, to_text(gram));
            }
        }
    }
}

/// A document's terms with how often each occurs, written as `term` or `term:count` between spaces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct TermCounts {
    pub written: String,
    /// The number of terms, repeats included.
    pub length: u32,
}

impl TermCounts {
    pub fn of(document: &str) -> Self {
        let mut counts = BTreeMap::<String, u32>::new();
        each_term(document, |_, term| *counts.entry(term).or_default() += 1);
        let length = counts.values().sum();
        let write = |(term, count)| if count == 1 { term } else { format!("{term}:{count}") };
        Self { written: counts.into_iter().map(write).collect::<Vec<_>>().join(" "), length }
    }

    pub fn counts(&self) -> impl Iterator<Item = (&str, u32)> {
        self.written.split_ascii_whitespace().map(|entry| match entry.split_once(':') {
            Some((term, count)) => (term, count.parse().unwrap_or(1)),
            None => (entry, 1),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_word_give_one_term() {
        for (a, b) in [
            ("Straße", "STRASSE"),
            ("İstanbul", "ıstanbul"),
            ("ＡＢＣ１２", "abc12"),
            ("café", "CAFE\u{301}"),
            ("ΟΔΟΣ", "οδός"),
            ("ｶﾞｽ", "ガス"),
            ("한글", "\u{1112}\u{1161}\u{11AB}\u{1100}\u{1173}\u{11AF}"),
            ("Łódź", "lodz"),
            ("ﬁle", "fi\u{AD}le"),
            ("كَتَبَ", "كتب"),
        ] {
            assert_eq!(TermCounts::of(a), TermCounts::of(b));
            assert!(TermCounts::of(a).length > 0);
        }
        assert_ne!(TermCounts::of("ガス"), TermCounts::of("カス"));
    }

    #[test]
    fn words_that_a_hyphen_ties_are_also_one_word() {
        assert_eq!(
            TermCounts::of("Wi\u{2011}Fi-2 1-3 a - b c--d x-猫 y-").written,
            "1 2 3 a b c d fi fi2 wi wifi x y 猫"
        );
    }

    #[test]
    fn each_script_is_cut_in_its_own_way() {
        assert_eq!(TermCounts::of("a/b.py, a 猫だ! แมว🎉").written, "a:2 b py มว แม แมว だ 猫 猫だ 🎉");
    }
}
