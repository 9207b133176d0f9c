//! A file's masked text, line by line, in bounded memory however large the file or a line is.

use std::{
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    time::{Duration, Instant},
};

use silica_core::{Error, Result, secrets::Secrets};
use silica_events::MaskedText;

use super::{encoding::TextEncoding, path::ResolvedPath};
use crate::formats::{self, is_document};

const CHUNK_BYTES: usize = 1 << 20;
/// This is longer than any encoded secret, so a secret at the end of a chunk is held back until it is whole.
const HELD_BACK_BYTES: usize = 128 << 10;

/// A line with its line end, or one part of a very long line.
pub(super) struct LinePart<'a> {
    /// From 1.
    pub line: u64,
    pub text: &'a str,
}

/// A file that is known to be text.
pub(super) struct TextFile {
    pub encoding: TextEncoding,
    /// Whether the text was converted from a document.
    pub is_document: bool,
    start: Vec<u8>,
    /// The open file, if it is too large to hold in memory.
    rest: Option<File>,
    deadline: Instant,
}

/// The deadline for work on files. It is early enough to report the cause before the call itself times out.
pub(super) fn deadline(target: &ResolvedPath, longest: Duration) -> Result<Instant> {
    Ok(Instant::now() + longest.min(target.call.core().settings()?.limits.tool_seconds.seconds() / 2))
}

/// Up to `most` bytes, and the file if it has more.
pub(super) fn read_up_to(file: File, most: usize) -> io::Result<(Vec<u8>, Option<File>)> {
    let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    let most = if size > most { most.min(CHUNK_BYTES) } else { most };
    let mut bytes = Vec::with_capacity(size.min(most) + 1);
    (&file).take(most as u64 + 1).read_to_end(&mut bytes)?;
    let rest = (bytes.len() > most).then_some(file);
    Ok((bytes, rest))
}

impl TextFile {
    /// Reads the file or its start, which blocks. A document is converted to Markdown.
    pub fn load(target: &ResolvedPath, file: File, deadline: Instant) -> Result<Self> {
        let limit = target.call.core().settings()?.limits.file_bytes;
        let (start, rest) = read_up_to(file, limit.size()).map_err(|error| target.explain(error))?;
        if is_document(&start) {
            if rest.is_some() {
                return Err(Error::limit(format!(
                    "{target} has more than the {limit} bytes that a document may have (limits.file_bytes)"
                )));
            }
            let page = target.wait(deadline, formats::markdown(target.call.core(), start));
            let start = page.map_err(formats::about(target))?.markdown;
            return Ok(Self {
                encoding: TextEncoding::UTF8,
                is_document: true,
                start: start.into_bytes(),
                rest,
                deadline,
            });
        }
        match TextEncoding::read(&start).map(|(encoding, _)| encoding) {
            Some(encoding) => Ok(Self { encoding, is_document: false, start, rest, deadline }),
            None => Err(Error::invalid(format!(
                "{target} is a binary file; only text, pictures, PDF, Office, OpenDocument and EPUB files can be read"
            ))),
        }
    }

    /// The text of a whole file, if it is UTF-8 without a byte order mark.
    pub fn plain(bytes: Vec<u8>) -> Option<Self> {
        let is_plain = !is_document(&bytes) && TextEncoding::read(&bytes)?.0 == TextEncoding::UTF8;
        is_plain.then(|| Self {
            encoding: TextEncoding::UTF8,
            is_document: false,
            start: bytes,
            rest: None,
            deadline: Instant::now(),
        })
    }

    /// Calls `on_text` with each line until it breaks, and returns the number of the last line.
    pub fn scan(
        self,
        target: &ResolvedPath,
        mut on_text: impl FnMut(LinePart<'_>) -> ControlFlow<()>,
    ) -> Result<u64> {
        let (mut line, mut at_line_start, mut line_end) = (0, true, None);
        self.chunks(target, |chunk| {
            let line_end = *line_end.get_or_insert_with(|| last_of_line_end(chunk));
            chunk.split_inclusive(line_end).try_for_each(|text| {
                line += u64::from(at_line_start);
                at_line_start = text.ends_with(line_end);
                on_text(LinePart { line, text })
            })
        })?;
        Ok(line)
    }

    /// Calls `on_text` with pieces of the text, which may end anywhere in a line.
    pub fn chunks(
        self,
        target: &ResolvedPath,
        mut on_text: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<()> {
        let secrets = &target.call.core().secrets;
        let Some(file) = self.rest else {
            let _ = on_text(&secrets.mask(&self.encoding.decode(&self.start)));
            return Ok(());
        };
        let (mut decoder, mut bytes, mut pending) = (self.encoding.decoder(), self.start, String::new());
        loop {
            let is_last = bytes.is_empty();
            pending.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(&bytes, &mut pending, is_last);
            let held_back = if is_last { 0 } else { HELD_BACK_BYTES };
            let (used, masked) = masked_start(secrets, &pending, held_back);
            if (used > 0 && on_text(&masked).is_break()) || is_last {
                return Ok(());
            }
            pending.drain(..used);
            if Instant::now() > self.deadline {
                return Err(Error::timeout(format!("{target} is too large to go through in time")));
            }
            bytes.clear();
            (&file)
                .take(CHUNK_BYTES as u64)
                .read_to_end(&mut bytes)
                .map_err(|error| target.explain(error))?;
        }
    }
}

/// A lone CR ends lines only in text that has no LF, as old Mac programs wrote it.
pub(super) fn last_of_line_end(text: &str) -> char {
    if !text.contains('\n') && text.contains('\r') { '\r' } else { '\n' }
}

/// Cuts `text` at least `held_back` bytes before its end, and not inside a secret. Returns the first part's
/// length, and that part masked.
fn masked_start<'a>(secrets: &Secrets, text: &'a str, held_back: usize) -> (usize, MaskedText<'a>) {
    let whole = secrets.mask(text);
    let (mut cut, mut step) = (text.len().saturating_sub(held_back), 0);
    loop {
        cut = text.floor_char_boundary(cut.saturating_sub(step));
        let (start, end) = text.split_at(cut);
        let start = secrets.mask(start);
        if cut == 0 || !whole.was_changed() || whole.strip_prefix(&*start) == Some(&*secrets.mask(end)) {
            return (cut, start);
        }
        step += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_parts_a_secret_or_a_character() {
        let environment = [("KEY".to_owned(), "{0123456\n789abcdef".to_owned())].into();
        let secrets =
            Secrets::load("/nonexistent/secrets.json".into(), environment, Default::default()).unwrap();
        secrets.know_variables(["KEY".to_owned()]).unwrap();
        let text = "日本 {0123456\n789abcdef{0123456\n789abcdef 語";
        for held_back in 0..=text.len() {
            let (used, start) = masked_start(&secrets, text, held_back);
            assert!(used <= text.len() - held_back);
            let joined = format!("{start}{}", secrets.mask(text.split_at(used).1));
            assert_eq!(joined, "日本 {{secret:KEY}}{{secret:KEY}} 語");
        }
    }
}
