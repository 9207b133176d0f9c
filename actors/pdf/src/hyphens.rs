//! Joins words that are broken at a line's end. The rest of the document tells whether the hyphen belongs to one.

use std::collections::HashMap;

use crate::lines::Line;

const HYPHENS: [char; 2] = ['-', '‐'];
/// These begin many compounds, and hardly any other word is broken after them.
const COMPOUND_STARTS: [&str; 11] =
    ["well", "self", "third", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];

/// How often a document has each word, each compound `a-b`, and each part of one as `a-` and `-b`.
#[derive(Default)]
struct Spellings(HashMap<String, usize>);

impl Spellings {
    fn add(&mut self, line: &str) {
        let mut count = |spelling: String| *self.0.entry(spelling.to_lowercase()).or_default() += 1;
        for word in line.split(|c: char| !c.is_alphabetic() && !HYPHENS.contains(&c)) {
            let parts: Vec<&str> = word.split(HYPHENS).filter(|part| !part.is_empty()).collect();
            parts.iter().for_each(|part| count((*part).to_owned()));
            // A German compound's hyphen is before a capital, and says nothing about one before a small letter.
            for pair in parts.windows(2).filter(|pair| pair[1].starts_with(char::is_lowercase)) {
                [pair.join("-"), format!("{}-", pair[0]), format!("-{}", pair[1])]
                    .into_iter()
                    .for_each(&mut count);
            }
        }
    }

    fn is_compound(&self, first: &str, second: &str) -> bool {
        let count = |spelling: &str| self.0.get(&spelling.to_lowercase()).copied().unwrap_or(0);
        let (hyphenated, joined) = (count(&format!("{first}-{second}")), count(&format!("{first}{second}")));
        if hyphenated + joined > 0 {
            return hyphenated > joined;
        }
        // Each half was counted once where it stands.
        let is_word = |half: &str| half.chars().count() > 2 && count(half) > 1;
        let is_like_another = count(&format!("{first}-")) + count(&format!("-{second}")) > 0;
        first.chars().count() == 1
            || COMPOUND_STARTS.iter().any(|start| start.eq_ignore_ascii_case(first))
            || (is_word(first) && is_word(second) && is_like_another)
    }
}

pub(crate) fn join_broken_words(pages: Vec<&mut Vec<Line>>) {
    let mut spellings = Spellings::default();
    for page in &pages {
        page.iter().for_each(|line| spellings.add(&line.text));
    }
    for page in pages {
        let mut lines: Vec<Line> = Vec::new();
        for mut line in std::mem::take(page) {
            if let Some(last) = lines.last_mut() {
                join(&mut last.text, &mut line.text, &spellings);
            }
            lines.extend((!line.text.is_empty()).then_some(line));
        }
        *page = lines;
    }
}

/// Moves the rest of a broken word up to its start. A compound or an address keeps its hyphen.
fn join(line: &mut String, next: &mut String, spellings: &Spellings) {
    let Some(start) = line.strip_suffix(HYPHENS) else { return };
    if !start.ends_with(char::is_alphabetic) || !next.starts_with(char::is_lowercase) {
        return;
    }
    let (rest, after) = next.split_once(' ').unwrap_or((next, ""));
    let word = start.rsplit(' ').next().unwrap_or_default();
    let first = word.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let second = rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    if !word.contains(['-', '/', '@'])
        && word.ends_with(char::is_lowercase)
        && !spellings.is_compound(first, second)
    {
        line.pop();
    }
    line.push_str(rest);
    *next = after.to_owned();
}
