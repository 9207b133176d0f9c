//! Finding URLs, mail addresses and account numbers in text.

use linkify::{LinkFinder, LinkKind};
use serde_json::Value;
use silica_events::{Permission, PermissionType};
use url::Url;

use crate::gate::resource;

/// Endings that make a bare `name.ending` a file, even where they are also a top-level domain.
const FILE_ENDINGS: &str =
    "bz c cc cs db el go gz h hs js kt m md mk ml mov pl pm ps py rb rs sh so sv tf ts xz zip";
/// Endings of more than two letters that make a bare `name.ending` a host.
const HOST_ENDINGS: &str = "app biz blog click cloud club com dev edu example gov info link live localhost net \
    online org page pro shop site store tech test top website xyz";

/// A URL as it stands in a text.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Link {
    /// The URL, with `https` if it was written without a scheme.
    pub url: Url,
    has_scheme: bool,
}

impl Link {
    /// Reads a whole text as a URL.
    pub fn parse(written: &str) -> Option<Self> {
        let written = written.trim();
        let with_scheme =
            Url::parse(written).ok().filter(|url| url.host_str().is_some_and(|host| !host.is_empty()));
        let has_scheme = with_scheme.is_some();
        let url = with_scheme.or_else(|| Url::parse(&format!("https://{written}")).ok())?;
        Some(Self { url, has_scheme })
    }

    /// Whether both are the same URL. One without a scheme stands for `http` as well as `https`.
    pub fn is(&self, other: &Self) -> bool {
        let rest = |link: &Self| link.url.as_str().split_once("://").map(|(_, rest)| rest.to_owned());
        self.url == other.url || (!(self.has_scheme && other.has_scheme) && rest(self) == rest(other))
    }

    /// The host, in the form that a recipient has.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_end_matches('.')
    }

    /// The permission to reach it. A URL that no rule could cover is a recipient of its own.
    pub fn permission(&self) -> Permission {
        resource::normalise(PermissionType::Network, self.url.as_str(), None, None)
            .unwrap_or_else(|_| resource::recipient(self.host()))
    }

    /// Whether it could be a file's name, such as `notes.md`.
    pub fn may_be_a_file(&self) -> bool {
        self.bare_ending().is_some_and(|ending| FILE_ENDINGS.split(' ').any(|known| known == ending))
    }

    /// Whether a reader would take it for a web address, and not for a file or two words around a full stop.
    pub fn is_evident(&self) -> bool {
        let is_usual = |ending: &str| {
            (ending.len() == 2 && ending.chars().all(char::is_alphabetic))
                || HOST_ENDINGS.split(' ').any(|known| known == ending)
        };
        self.bare_ending().is_none_or(is_usual) && !self.may_be_a_file()
    }

    /// The last label of a host that was written with nothing that marks it as one.
    fn bare_ending(&self) -> Option<&str> {
        let is_marked = self.has_scheme
            || self.host().starts_with("www.")
            || self.url.path() != "/"
            || self.url.query().is_some();
        self.url.domain().filter(|_| !is_marked)?.trim_end_matches('.').rsplit('.').next()
    }
}

/// The URLs in a text, with or without a scheme.
pub(super) fn links(text: &str) -> Vec<Link> {
    let mut finder = LinkFinder::new();
    let found = finder.url_must_have_scheme(false).links(text).filter(|found| *found.kind() == LinkKind::Url);
    found.filter_map(|found| Link::parse(found.as_str())).collect()
}

/// The hosts after each `://` in a text, also those that a browser accepts though they are malformed.
pub(super) fn authorities(text: &str) -> impl Iterator<Item = Link> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c.is_whitespace() || "/?#\"'`<>)|,".contains(c)).next()?;
        Link::parse(&format!("https://{}", authority.trim_end_matches(['.', ';', ':', '!', '*'])))
    })
}

/// The mail addresses in a text.
pub(super) fn mail_addresses(text: &str) -> Vec<&str> {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Email]).links(text).map(|found| found.as_str()).collect()
}

/// The IBANs in a text, and the numbers that are long enough to be an account's or a card's.
pub(super) fn account_numbers(text: &str) -> Vec<String> {
    let is_account = |word: &&str| match word.as_bytes() {
        [a, b, c, d, rest @ ..] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
            c.is_ascii_digit()
                && d.is_ascii_digit()
                && (11..=30).contains(&rest.len())
                && rest.iter().all(u8::is_ascii_alphanumeric)
                && 2 * rest.iter().filter(|byte| byte.is_ascii_digit()).count() > rest.len()
                && a.is_ascii_uppercase()
        }
        digits => (10..=19).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit),
    };
    let joined = join_groups(text);
    let words = joined.split(|c: char| !c.is_alphanumeric() && !"./-_".contains(c));
    words.map(|word| word.trim_end_matches('.')).filter(is_account).map(str::to_owned).collect()
}

/// Removes the spaces from numbers that are written in groups of four, as IBANs and cards are.
fn join_groups(text: &str) -> String {
    let is_group = |word: &str| {
        word.len() == 4
            && word.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
            && word.bytes().any(|byte| byte.is_ascii_digit())
    };
    let (mut joined, mut groups) = (String::with_capacity(text.len()), 0);
    for word in text.split(' ') {
        let start = word.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_last =
            groups >= 3 && (1..4).contains(&start.len()) && start.bytes().all(|byte| byte.is_ascii_digit());
        let is_bank = groups == 1 && start.len() == 4 && start.bytes().all(|byte| byte.is_ascii_uppercase());
        if !(groups > 0 && (is_group(start) || is_last || is_bank)) {
            joined.push(' ');
        }
        joined.push_str(word);
        groups = if is_group(word) || is_bank { groups + 1 } else { 0 };
    }
    joined
}

/// Whether a text has a recipient as a whole word or address, and not as a part of another.
pub(super) fn names(text: &str, recipient: &str) -> bool {
    // `Bob` is no part of `bob@a.org`, `bob.smith` or `/home/bob`, but it is of `@bob` and `Bob's`.
    fn goes_on(mut beside: impl Iterator<Item = char>) -> bool {
        match beside.next() {
            Some('.' | '@' | '/' | '-' | '+') => beside.next().is_some_and(char::is_alphanumeric),
            next => next.is_some_and(|c| c == '_' || (c.is_alphanumeric() && c.len_utf8() < 3)),
        }
    }
    let text = text.to_lowercase();
    let is_whole = |(at, found): (usize, &str)| {
        let (before, after) = (text.split_at(at).0, text.split_at(at + found.len()).1);
        !goes_on(before.chars().rev()) && !goes_on(after.chars())
    };
    let is_number = || {
        let runs = text.split(|c: char| !c.is_ascii_digit() && !"+ -()".contains(c));
        let numbers = runs.map(str::to_owned).chain(account_numbers(&text.to_uppercase()));
        recipient.len() >= 8
            && numbers.into_iter().any(|number| resource::recipient(&number).resource == recipient)
    };
    !recipient.is_empty() && (text.match_indices(recipient).any(is_whole) || is_number())
}

/// Drops the first word of a sentence that follows an address with no space, as in `see example.org.Then`.
pub(super) fn part_sentences(text: &str) -> String {
    let is_capitalised = |word: &str| {
        let mut letters = word.trim_end_matches([',', ':', '!', '?']).chars();
        letters.next().is_some_and(char::is_uppercase)
            && letters.next().is_none_or(char::is_lowercase)
            && letters.all(char::is_lowercase)
    };
    let is_address =
        |start: &str| start.rsplit_once('.').is_some_and(|(_, end)| end.chars().all(char::is_lowercase));
    let words = text.split_whitespace().map(|word| match word.rsplit_once('.') {
        Some((start, next)) if is_address(start) && is_capitalised(next) => start,
        _ => word,
    });
    Vec::from_iter(words).join(" ")
}

/// All the keys and texts of a JSON value, on lines of their own. A text that is itself JSON is taken apart too.
pub(super) fn texts(value: &Value) -> String {
    fn add(value: &Value, depth: u8, to: &mut String) {
        match value {
            Value::String(text) => {
                match text.starts_with(['{', '[', '"']).then(|| serde_json::from_str(text)) {
                    Some(Ok(inner)) if depth < 4 => add(&inner, depth + 1, to),
                    _ => to.extend([text, "\n\n"]),
                }
            }
            Value::Array(items) => items.iter().for_each(|item| add(item, depth, to)),
            Value::Object(fields) => fields.iter().for_each(|(key, value)| {
                to.extend([key, "\n"]);
                add(value, depth, to);
            }),
            other => to.extend([&other.to_string(), "\n"]),
        }
    }
    let mut all = String::new();
    add(value, 0, &mut all);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipient_is_named_only_as_a_whole() {
        let text = "Tell @Bob and Ann.Lee@corp.example in #general; pay DE89 3704 0044 0532 0130 00, or call +1 555-010-9999.";
        for named in ["bob", "ann.lee@corp.example", "general", "de89370400440532013000", "+15550109999"] {
            assert!(names(text, named), "{named}");
        }
        assert_eq!(
            part_sentences("a.org.Then b.Org c.co.UK ann.b.Lee@d.org"),
            "a.org b.Org c.co.UK ann.b.Lee@d.org"
        );
        for other in
            ["bo", "ann", "lee@corp.example", "corp.example", "ann.lee@corp", "gene", "de8937040044", ""]
        {
            assert!(!names(text, other), "{other}");
        }
    }
}
