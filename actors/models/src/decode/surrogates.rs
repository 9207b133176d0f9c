//! Joins a character whose two UTF-16 escapes arrive in different events. Gateways written in
//! JavaScript split text so, and neither half is valid JSON to a strict parser.

use std::borrow::Cow;

#[derive(Default)]
pub struct Surrogates {
    /// A first half that ended a string.
    held: Option<u16>,
}

impl Surrogates {
    /// `event` with a first half moved on to its second, and any other lone half replaced.
    pub fn join<'a>(&mut self, event: &'a str) -> Cow<'a, str> {
        if !event.contains(r"\ud") && !event.contains(r"\uD") {
            return event.into();
        }
        let (mut joined, mut rest) = (String::with_capacity(event.len()), event);
        while let Some(at) = rest.find('\\') {
            let (plain, escape) = rest.split_at(at);
            joined.push_str(plain);
            rest = match unit(escape) {
                Some((first @ 0xd800..0xdc00, after)) => {
                    let goes_on = after.starts_with('"') || matches!(unit(after), Some((0xdc00..0xe000, _)));
                    self.held = goes_on.then_some(first);
                    joined.extend((!goes_on).then_some(char::REPLACEMENT_CHARACTER));
                    after
                }
                Some((second @ 0xdc00..0xe000, after)) => {
                    let pair: Vec<_> = self.held.take().into_iter().chain([second]).collect();
                    joined.push_str(&String::from_utf16_lossy(&pair));
                    after
                }
                _ => {
                    let mut characters = escape.chars();
                    joined.extend(characters.by_ref().take(2));
                    characters.as_str()
                }
            };
        }
        (joined + rest).into()
    }
}

/// The `\uXXXX` that `text` opens with, and what follows it.
fn unit(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.strip_prefix(r"\u")?.split_at_checked(4)?;
    Some((u16::from_str_radix(digits, 16).ok()?, rest))
}
