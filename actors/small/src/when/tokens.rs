//! From a text in any of several languages to numbers and a few English words for times.

use std::sync::LazyLock;

use chrono::{Month, Weekday};

use crate::words::{after, fold, is_spaced};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    Number(u32),
    Clock(u32, u32),
    Month(u32),
    Weekday(Weekday),
    /// A meaning in `words.txt`, or `word` for any other, or `unclear` for a date that can be read in two ways.
    Word(&'static str),
}

use Token::{Clock, Number, Word};

/// Each phrase with its meaning, the longest first.
static PHRASES: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let lines = include_str!("words.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once("= "));
    let mut phrases: Vec<_> = lines
        .flat_map(|(meaning, phrases)| phrases.split(", ").map(move |phrase| (phrase, meaning)))
        .collect();
    phrases.sort_by_key(|(phrase, _)| std::cmp::Reverse(phrase.trim_end_matches('*').len()));
    phrases
});

pub(super) fn tokens(text: &str) -> Vec<Token> {
    let (text, mut tokens) = (fold(text), Vec::new());
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        rest = if first.is_ascii_digit() {
            figures(rest, &mut tokens)
        } else if !first.is_alphanumeric() && first != '@' {
            rest.split_at(first.len_utf8()).1
        } else if let Some((rest, meaning)) =
            PHRASES.iter().find_map(|&(phrase, meaning)| Some((after(rest, phrase)?, meaning)))
        {
            meaning.split_whitespace().for_each(|word| add(word, &mut tokens));
            rest
        } else if let Some((number, rest)) = chinese_number(rest) {
            tokens.push(Number(number));
            rest
        } else {
            tokens.push(Word("word"));
            if is_spaced(first) {
                rest.trim_start_matches(is_spaced)
            } else {
                rest.split_at(first.len_utf8()).1
            }
        };
    }
    tokens
}

fn add(word: &'static str, tokens: &mut Vec<Token>) {
    let token = match (word.parse::<u32>(), word.parse::<Month>(), word.parse::<Weekday>()) {
        (Ok(number), ..) => Number(number),
        (_, Ok(month), _) => Token::Month(month.number_from_month()),
        (.., Ok(weekday)) => Token::Weekday(weekday),
        _ => Word(word),
    };
    match (tokens.last_mut(), token) {
        // As in "forty five".
        (Some(Number(tens @ (20 | 30 | 40 | 50))), Number(ones @ 1..=9)) => *tens += ones,
        _ => tokens.push(token),
    }
}

/// Reads a number, a time or a date in figures, and returns the rest of the text.
fn figures<'t>(text: &'t str, tokens: &mut Vec<Token>) -> &'t str {
    let run = text.split(|c: char| !c.is_ascii_digit() && !":./-".contains(c)).next().unwrap_or(text);
    let (written, rest) = text.split_at(run.trim_end_matches(|c: char| !c.is_ascii_digit()).len());
    let numbers: Vec<u32> =
        written.split([':', '.', '/', '-']).map(|digits| digits.parse().unwrap_or(u32::MAX)).collect();
    let mark = written.chars().find(|c| !c.is_ascii_digit());
    let date = |month, day| vec![Token::Month(month), Number(day), Word("nth")];
    // With slashes, the day may come first or second.
    let either = |a: u32, b: u32| match (mark == Some('.') || a > 12 || a == b, b > 12) {
        (true, _) => date(b, a),
        (false, true) => date(a, b),
        (false, false) => vec![Word("unclear")],
    };
    let is_time = tokens.last() == Some(&Word("at")) || !rest.starts_with('.');
    let has_minutes = written.rsplit('.').next().is_some_and(|digits| digits.len() == 2);
    let clock = |hour: u32, minute| {
        let is_early = written.starts_with('0') && hour > 0;
        [Clock(hour, minute)].into_iter().chain(is_early.then_some(Word("am"))).collect::<Vec<_>>()
    };
    tokens.extend(match (mark, &numbers[..]) {
        (None, &[number]) => vec![Number(number)],
        (Some(':'), &[hour, minute, ..]) => clock(hour, minute),
        (_, &[year @ (1000..), month, day]) => [date(month, day), vec![Number(year)]].concat(),
        (_, &[a, b, year]) => {
            [either(a, b), vec![Number(if year < 100 { year + 2000 } else { year })]].concat()
        }
        (Some('.'), &[hour, minute]) if has_minutes && (is_time || !(1..=12).contains(&minute)) => {
            clock(hour, minute)
        }
        (Some('.'), &[whole, 5]) if is_time => vec![Number(whole), Word("half")],
        (Some('.' | '/'), &[a, b]) => either(a, b),
        _ => vec![Word("word")],
    });
    rest
}

/// A number such as 二十五, or 二〇四一 for a year, and the rest of the text.
fn chinese_number(text: &str) -> Option<(u32, &str)> {
    let digit = |c: char| {
        "零一二三四五六七八九"
            .chars()
            .position(|known| known == c)
            .or((c == '两').then_some(2))
            .or((c == '〇').then_some(0))
    };
    let rest = text.trim_start_matches(|c| digit(c).is_some() || c == '十' || c == '百');
    let (mut total, mut digits) = (0_u32, 0_u32);
    for character in text.strip_suffix(rest).filter(|number| (1..=24).contains(&number.len()))?.chars() {
        match digit(character) {
            Some(digit) => digits = digits * 10 + digit as u32,
            None => (total, digits) = (total + digits.max(1) * if character == '十' { 10 } else { 100 }, 0),
        }
    }
    Some((total + digits, rest))
}
