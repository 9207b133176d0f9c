//! Decoding the bytes of a file or a response as text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How many bytes decide the encoding, after any plain ASCII at the start, and whether they are text.
const SAMPLE_BYTES: usize = 8 << 10;

/// Returns the text, its encoding, and whether invalid bytes were replaced. A byte order mark decides
/// the encoding, then `declared`, then chardetng.
pub fn decode<'a>(
    bytes: &'a [u8],
    declared: Option<&'static Encoding>,
) -> (Cow<'a, str>, &'static Encoding, bool) {
    decode_from(bytes, declared, None)
}

/// The same for bytes from a site, whose top-level domain is a hint for chardetng.
pub fn decode_from<'a>(
    bytes: &'a [u8],
    declared: Option<&'static Encoding>,
    domain: Option<&str>,
) -> (Cow<'a, str>, &'static Encoding, bool) {
    let guess = || {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
        let sample = Encoding::iso_2022_jp_ascii_valid_up_to(bytes) + SAMPLE_BYTES;
        let sample = bytes.get(..sample).unwrap_or(bytes);
        detector.feed(sample, false);
        detector.guess(country(sample, domain), Utf8Detection::Allow)
    };
    declared.unwrap_or_else(guess).decode(bytes)
}

/// The country that chardetng is to expect. It takes `£` and `¥` for Polish and Slovak letters unless it expects
/// a Western one, so prices count as a hint too.
fn country<'a>(sample: &[u8], domain: Option<&'a str>) -> Option<&'a [u8]> {
    let is_letter = |byte: u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let is_in_word = |at: usize| match (at.checked_sub(1).map(|before| sample[before]), &sample[at + 1..]) {
        (Some(before), _) if is_letter(before) => true,
        (_, [next, rest @ ..]) => {
            *next == b'.' || (is_letter(*next) && rest.first().is_some_and(|&it| is_letter(it)))
        }
        _ => false,
    };
    let mut signs = (0..sample.len()).filter(|&at| matches!(sample[at], 0xa3 | 0xa5)).peekable();
    let has_prices = signs.peek().is_some() && !signs.any(is_in_word);
    let last = domain.and_then(|domain| domain.rsplit('.').next()).map(str::as_bytes);
    if has_prices {
        Some(b"uk")
    } else {
        last.filter(|it| it.is_ascii() && !it.iter().any(u8::is_ascii_uppercase))
    }
}

/// Whether decoded bytes are not text at all. Clean UTF-8 may have a few NULs, as logs often do.
pub fn is_binary(text: &str, encoding: &'static Encoding) -> bool {
    let start = text.split_at(text.floor_char_boundary(SAMPLE_BYTES)).0;
    let zeros = start.matches('\0').count();
    if encoding == UTF_8 && !start.contains(char::REPLACEMENT_CHARACTER) {
        return zeros * 10 > start.len();
    }
    let is_unprintable = |c: char| c.is_ascii_control() && !c.is_whitespace() && c != '\x1b';
    zeros > 0 || start.matches(is_unprintable).count() * 20 > start.chars().count()
}
