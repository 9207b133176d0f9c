//! Finding the lines of a file that match a keyword or a regular expression. Only masked text is matched.

use std::{borrow::Cow, io::Read, ops::ControlFlow, time::Instant};

use encoding_rs::{Encoding, UTF_8};
use regex::{Regex, RegexBuilder};
use silica_core::{Error, Result, secrets::Secrets, text};
use silica_formats::encoding;

use crate::{
    files::{
        accents::composed,
        lines::{TextFile, last_of_line_end},
        nofollow,
        path::ResolvedPath,
    },
    formats,
};

/// How much of a long line is shown on each side of a match.
const CONTEXT_BYTES: usize = 100;
const MAX_SHOWN_MATCH_BYTES: usize = 1000;
/// The start of a file, which shows whether it is binary.
const START_BYTES: u64 = 32 << 10;
/// A larger file is searched in pieces, and so is a longer line.
const WHOLE_BYTES: usize = 8 << 20;
/// The pieces of a long line overlap by this much.
const OVERLAP_BYTES: usize = 8 << 10;

/// What a search looks for.
pub(super) struct Query {
    regex: Regex,
    /// Whether a match may overlap a secret's placeholder. If not, a text without a match needs no masking.
    may_match_placeholder: bool,
}

impl Query {
    pub fn new(keyword: &str, is_regex: bool, secrets: &Secrets) -> Result<Self> {
        let regex = compile(keyword, is_regex)?;
        let is_in_one = || secrets.places_in("").keys().any(|placeholder| regex.is_match(placeholder));
        Ok(Self { may_match_placeholder: is_regex || keyword.contains(['{', '}']) || is_in_one(), regex })
    }
}

/// Case is ignored, and so is the spelling of accents.
fn compile(keyword: &str, is_regex: bool) -> Result<Regex> {
    if keyword.contains(['\n', '\r']) {
        return Err(Error::invalid("the keyword has a line break; search for a part of one line"));
    }
    let keyword = composed(keyword);
    // Unicode's simple case folding leaves out the Turkish capital İ.
    let pattern = if is_regex {
        keyword.into_owned()
    } else {
        regex::escape(&keyword).replace(['i', 'I', 'İ'], "[iİ]")
    };
    let regex = RegexBuilder::new(&pattern).case_insensitive(true).multi_line(true).crlf(true).build();
    regex.map_err(|error| Error::invalid(format!("the keyword is no usable regular expression: {error}")))
}

/// The first `wanted` matching lines, each with its number. A binary file is an `invalid_arguments` error.
pub(super) fn search(
    target: &ResolvedPath,
    is_listed: bool,
    Query { regex, may_match_placeholder }: &Query,
    wanted: usize,
    deadline: Instant,
) -> Result<Vec<(u64, String)>> {
    let explain = |error| target.explain(error);
    let mut lines = Lines { regex, wanted, hits: Vec::new(), number: 1, line_end: None, held: String::new() };
    if is_listed {
        let (file, stat) = nofollow::listed_file(&target.path).map_err(explain)?;
        let size = usize::try_from(stat.st_size).unwrap_or(usize::MAX);
        let mut bytes = Vec::with_capacity(size.min(START_BYTES as usize) + 1);
        // Stopping at the size saves a system call. Files in /proc claim to have none.
        let start = if size == 0 { START_BYTES } else { START_BYTES.min(size as u64) };
        (&file).take(start).read_to_end(&mut bytes).map_err(explain)?;
        let is_converted = formats::is_document(&bytes);
        if !is_converted && is_surely_binary(&bytes) {
            return Ok(Vec::new());
        }
        if !is_converted && size <= WHOLE_BYTES {
            if bytes.len() as u64 == START_BYTES {
                bytes.reserve(size.saturating_sub(bytes.len()) + 1);
                (&file).take(WHOLE_BYTES as u64).read_to_end(&mut bytes).map_err(explain)?;
            }
            if let Some(text) = plain(&bytes) {
                if *may_match_placeholder || regex.is_match(&composed(text)) {
                    lines.search(&target.call.core().secrets.mask(text));
                }
                return Ok(lines.hits);
            }
        }
    }
    let (file, _) = nofollow::file(&target.path).map_err(explain)?;
    let text = TextFile::load(target, file, deadline)?;
    let (is_document, mut has_unread) = (text.is_document, false);
    text.chunks(target, |chunk| {
        has_unread |= is_document && formats::pictures::first_unread(chunk).is_some();
        lines.feed(chunk)
    })?;
    let last = std::mem::take(&mut lines.held);
    lines.search(&last);
    if has_unread && lines.hits.is_empty() {
        return Err(Error::failed(format!(
            "{target} has pages whose text is missing, and no match on others"
        )));
    }
    Ok(lines.hits)
}

/// Only UTF-8 and UTF-16 may have a NUL. Saying so here saves guessing the encoding of every picture.
fn is_surely_binary(start: &[u8]) -> bool {
    let start = start.get(..4096).unwrap_or(start);
    start.contains(&0)
        && Encoding::for_bom(start).is_none()
        && str::from_utf8(start).is_err_and(|it| it.error_len().is_some())
}

/// The text, if it is ordinary UTF-8. An escape character may begin ISO-2022-JP.
fn plain(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    let is_plain = memchr::memchr2(0, 0x1b, bytes).is_none()
        || (!text.contains('\x1b') && !encoding::is_binary(text, UTF_8));
    is_plain.then(|| text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// A search through one text.
struct Lines<'a> {
    regex: &'a Regex,
    wanted: usize,
    hits: Vec<(u64, String)>,
    /// The number of the line that the next text begins in.
    number: u64,
    line_end: Option<char>,
    /// The start of a line that the last chunk cut off.
    held: String,
}

impl Lines<'_> {
    fn feed(&mut self, chunk: &str) -> ControlFlow<()> {
        let end = *self.line_end.get_or_insert_with(|| last_of_line_end(chunk));
        let (whole, rest) = chunk.split_at(chunk.rfind(end).map_or(0, |at| at + 1));
        if let Some((first, others)) = whole.find(end).map(|at| whole.split_at(at + 1)) {
            for text in [&(std::mem::take(&mut self.held) + first), others] {
                self.search(text);
                self.number += count(text, end);
            }
        }
        self.held.push_str(rest);
        if self.held.len() > WHOLE_BYTES {
            let long = std::mem::take(&mut self.held);
            self.search(&long);
            self.held = text::tail(&long, OVERLAP_BYTES).to_owned();
        }
        if self.hits.len() < self.wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn search(&mut self, text: &str) {
        let end = self.line_end.unwrap_or_else(|| last_of_line_end(text));
        // Searching the whole text for the next line to try is quicker, but needs the text as it will be matched.
        let mut may_skip = matches!(composed(text), Cow::Borrowed(_));
        let (mut rest, mut number) = (text, self.number);
        while self.hits.len() < self.wanted {
            if may_skip {
                let Some(found) = self.regex.find(rest) else { return };
                let skipped;
                (skipped, rest) =
                    rest.split_at(rest.split_at(found.start()).0.rfind(end).map_or(0, |at| at + 1));
                number += count(skipped, end);
                // A match that spans lines would be found again from each of them.
                may_skip = !found.as_str().contains(end);
            }
            let Some(line) = rest.split_inclusive(end).next() else { return };
            if self.hits.last().is_none_or(|(last, _)| *last != number) {
                self.hits.extend(
                    around(line.trim_end_matches(['\n', '\r']), self.regex).map(|shown| (number, shown)),
                );
            }
            (rest, number) = (rest.split_at(line.len()).1, number + 1);
        }
    }
}

fn count(text: &str, line_end: char) -> u64 {
    memchr::memchr_iter(line_end as u8, text.as_bytes()).count() as u64
}

/// The part of `line` around its first match. A line that is shown whole keeps its own spelling of accents.
fn around(line: &str, regex: &Regex) -> Option<String> {
    let matched = composed(line);
    let found = regex.find(&matched)?;
    let (passed, rest) =
        matched.split_at(matched.floor_char_boundary(found.start().saturating_sub(CONTEXT_BYTES)));
    let shown = text::head(rest, 2 * CONTEXT_BYTES + found.len().min(MAX_SHOWN_MATCH_BYTES));
    if shown.len() == matched.len() {
        return Some(line.to_owned());
    }
    let mark = |is_cut| if is_cut { "…" } else { "" };
    Some(format!("{}{shown}{}", mark(!passed.is_empty()), mark(shown.len() < rest.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_around_the_match_between_characters() {
        let line = format!("{}Nadel{}", "İ日".repeat(99), "語".repeat(99));
        let shown = around(&line, &compile("nadel", false).unwrap()).unwrap();
        assert_eq!(shown, format!("…{}Nadel{}…", "İ日".repeat(20), "語".repeat(33)));
    }
}
