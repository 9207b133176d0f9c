//! Finding known texts in bytes, also where they are escaped for JSON or a URL, or encoded in base64.

use std::{collections::BTreeMap, ops::Range};

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::FORGOTTEN;

/// The base64 of a shorter text would turn up in other data by chance.
const MIN_BASE64_BYTES: usize = 6;
/// A line break after this many characters of base64 may be one that the encoder added.
const MIN_WRAPPED_COLUMNS: usize = 60;

/// A set of texts, each with what replaces it.
#[derive(Debug)]
pub struct Finder {
    automaton: AhoCorasick,
    /// The automaton's patterns, in its order.
    spellings: Vec<Spelling>,
}

#[derive(Debug)]
struct Spelling {
    text: String,
    /// `None` for a replacement itself, which is a pattern so that nothing is found inside it.
    replacement: Option<String>,
    is_base64: bool,
}

impl Finder {
    /// Finds each key exactly, and replaces it with its value.
    pub fn exact(replacements: &BTreeMap<String, String>) -> Result<Self, BuildError> {
        Self::new(replacements, false)
    }

    /// Finds the texts in any letter case, and replaces them with [`FORGOTTEN`].
    pub fn to_forget<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Self, BuildError> {
        let variants = |text: &String| {
            let unix = text.replace("\r\n", "\n");
            [text.clone(), text.to_lowercase(), text.to_uppercase(), unix.replace('\n', "\r\n"), unix]
        };
        Self::new(&texts.into_iter().flat_map(variants).map(|text| (text, FORGOTTEN.into())).collect(), true)
    }

    fn new(replacements: &BTreeMap<String, String>, any_case: bool) -> Result<Self, BuildError> {
        let mut all = BTreeMap::new();
        for (text, replacement) in replacements {
            // A result is JSON, and often has more JSON in one of its strings.
            let plain =
                [text.clone(), text.replace(' ', "+"), in_url(text), escaped(text), escaped(&escaped(text))];
            let spellings = plain.map(|it| (it, false)).into_iter().chain(base64(text).map(|it| (it, true)));
            for (spelling, is_base64) in spellings {
                all.entry(spelling).or_insert((Some(replacement.clone()), is_base64));
            }
        }
        all.extend(replacements.values().map(|replacement| (replacement.clone(), (None, false))));
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .ascii_case_insensitive(any_case)
            .build(all.keys())?;
        let spelling = |(text, (replacement, is_base64))| Spelling { text, replacement, is_base64 };
        Ok(Self { automaton, spellings: all.into_iter().map(spelling).collect() })
    }

    /// Whether any of the texts is in `bytes`.
    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.matches(bytes).next().is_some()
            || Unescaped::of(bytes).is_some_and(|plain| self.matches(&plain.bytes).next().is_some())
    }

    /// The places of the texts in `bytes`, in order and without overlap, each with its replacement.
    pub fn find(&self, bytes: &[u8]) -> Vec<(Range<usize>, &str)> {
        let mut found: Vec<_> = self.matches(bytes).collect();
        if let Some(plain) = Unescaped::of(bytes) {
            found.extend(self.matches(&plain.bytes).map(|(range, with)| (plain.source(range), with)));
            found.sort_by_key(|(range, _)| range.start);
            found.dedup_by(|(next, _), (last, _)| {
                let overlaps = next.start < last.end;
                if overlaps {
                    last.end = last.end.max(next.end);
                }
                overlaps
            });
        }
        found
    }

    /// `bytes` with the texts replaced, or `None` if they hold none. Valid UTF-8 stays valid.
    pub fn replace(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (mut replaced, mut copied) = (Vec::new(), 0);
        for (range, replacement) in self.find(bytes) {
            replaced.extend_from_slice(&bytes[copied..range.start]);
            replaced.extend_from_slice(replacement.as_bytes());
            copied = range.end;
        }
        (copied > 0).then(|| [&replaced, &bytes[copied..]].concat())
    }

    /// Every replacement, with repeats.
    pub(crate) fn replacements(&self) -> impl Iterator<Item = &str> {
        self.spellings.iter().filter_map(|spelling| spelling.replacement.as_deref())
    }

    /// The usual spellings of the texts.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &String> {
        self.spellings.iter().filter(|spelling| spelling.replacement.is_some()).map(|spelling| &spelling.text)
    }

    fn matches<'a>(&'a self, bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        self.automaton.find_iter(bytes).filter_map(move |found| {
            let Spelling { text, replacement, is_base64 } = &self.spellings[found.pattern().as_usize()];
            // The automaton reports one of the spellings that differ only in case, which need not be this one.
            let is_exact =
                || self.spellings.iter().any(|other| other.text.as_bytes() == &bytes[found.range()]);
            let counts = !is_base64 || text.as_bytes() == &bytes[found.range()] || is_exact();
            Some((found.range(), replacement.as_deref().filter(|_| counts)?))
        })
    }
}

/// A text as most programs spell it inside a URL.
fn in_url(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A text as it is spelled inside a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or(text).to_owned()
}

/// A text in both base64 alphabets: by itself, and at each of the three offsets that it can have in longer data.
/// The characters at the edges of those also depend on the neighbours, so they are left out.
fn base64(text: &str) -> impl Iterator<Item = String> {
    let within = |offset: usize| {
        let encoded = STANDARD.encode([&[0; 2][..offset], text.as_bytes()].concat());
        encoded.get((offset * 4).div_ceil(3)..(offset + text.len()) * 4 / 3).unwrap_or_default().to_owned()
    };
    let whole = STANDARD.encode(text);
    let all = [whole.trim_end_matches('=').to_owned(), whole, within(0), within(1), within(2)];
    let is_long = text.len() >= MIN_BASE64_BYTES;
    all.into_iter().filter(move |_| is_long).flat_map(|it| [it.replace('+', "-").replace('/', "_"), it])
}

/// Bytes without the escapes that a writer is free to choose: `%41`, `\u0041`, `\/` and line breaks in base64.
#[derive(Default)]
struct Unescaped {
    bytes: Vec<u8>,
    /// For each escape, its place in `bytes` and its end in the source.
    escapes: Vec<(Range<usize>, usize)>,
}

impl Unescaped {
    /// Returns `None` if there is no such escape.
    fn of(source: &[u8]) -> Option<Self> {
        let (mut plain, mut copied, mut buffer) = (Self::default(), 0, [0; 4]);
        for at in memchr::memchr3_iter(b'%', b'\\', b'\n', source) {
            let Some((end, length)) = (at >= copied).then(|| unescape(source, at, &mut buffer)).flatten()
            else {
                continue;
            };
            let is_crlf = source[at] == b'\n' && source[..at].ends_with(b"\r") && at > copied;
            plain.bytes.extend_from_slice(&source[copied..at - usize::from(is_crlf)]);
            plain.escapes.push((plain.bytes.len()..plain.bytes.len() + length, end));
            plain.bytes.extend_from_slice(&buffer[..length]);
            copied = end;
        }
        (copied > 0).then(|| {
            plain.bytes.extend_from_slice(&source[copied..]);
            plain
        })
    }

    /// The part of the source that a part of `bytes` comes from.
    fn source(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let after = |escapes: usize, at: usize| {
            self.escapes[..escapes].last().map_or(at, |(place, end)| end + at.saturating_sub(place.end))
        };
        after(self.escapes.partition_point(|(place, _)| place.end <= start), start)
            ..after(self.escapes.partition_point(|(place, _)| place.start < end), end)
    }
}

/// Decodes the escape at `at` into `buffer`. Returns where it ends, and the length of what it stands for.
fn unescape(source: &[u8], at: usize, buffer: &mut [u8; 4]) -> Option<(usize, usize)> {
    let hex = |from: usize, digits: usize| {
        let digit = |number: u32, byte: &u8| Some(number * 16 + char::from(*byte).to_digit(16)?);
        source.get(from..from + digits)?.iter().try_fold(0, digit)
    };
    let is_wrapped = || {
        let line = source[..at].strip_suffix(b"\r").unwrap_or(&source[..at]);
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        line.last_chunk::<MIN_WRAPPED_COLUMNS>().is_some_and(|end| end.iter().all(is_base64))
    };
    // Each level of JSON doubles the backslashes.
    let slashes = source[at..].iter().take(5).take_while(|byte| **byte == b'\\').count();
    let (next, is_escape) = (at + slashes, slashes.is_power_of_two());
    match &source[next..] {
        [b'%', ..] if slashes == 0 => {
            buffer[0] = hex(at + 1, 2)? as u8;
            Some((at + 3, 1))
        }
        [b'\n', ..] if slashes == 0 => is_wrapped().then_some((at + 1, 0)),
        [b'n', ..] if is_escape => is_wrapped().then_some((next + 1, 0)),
        [b'r', b'\\', b'n', ..] if is_escape => is_wrapped().then_some((next + 3, 0)),
        [b'/', ..] if is_escape => {
            buffer[0] = b'/';
            Some((next + 1, 1))
        }
        [b'u', ..] if is_escape => {
            let units = [hex(next + 1, 4), hex(next + 6 + slashes, 4)];
            let decoded =
                char::decode_utf16(units.into_iter().map_while(|it| Some(it? as u16))).next()?.ok()?;
            Some((at + (slashes + 5) * decoded.len_utf16(), decoded.encode_utf8(buffer).len()))
        }
        _ => None,
    }
}
