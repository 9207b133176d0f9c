//! Reading a file: as much text as fits in one result, and the position of the rest.

use std::{fs::File, io::Read, ops::ControlFlow, time::Duration};

use silica_core::{Error, Result, tool::Call};
use silica_events::Access;
use url::Url;

use super::{
    lines::{self, LinePart, TextFile},
    nofollow::{self, cached},
    path::ResolvedPath,
};
use crate::formats::{
    self,
    pictures::{self, PAGES_A_CALL, Shown, is_picture},
    response::Body,
};

/// A cached file of up to this size is read on the async thread.
const SMALL_FILE_BYTES: usize = 64 << 10;
/// The size of a result without its text and path.
const OVERHEAD_BYTES: usize = 256;

/// A position in a text. Both numbers count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: u64,
    /// The character in it.
    pub column: u64,
}

/// A part of a file's text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Excerpt {
    /// With the line ends that the file has, and known secrets masked.
    pub content: String,
    /// The file's encoding, unless it is UTF-8.
    pub encoding: Option<&'static str>,
    /// The header of a document's table, if the content starts inside that table.
    pub table_header: Option<String>,
    /// Where the rest begins, if there is more.
    pub next: Option<Position>,
    /// Whether it is less than was asked for.
    pub truncated: bool,
    /// The file as a picture, or the pages in the content whose text is missing.
    pub shown: Option<Shown>,
}

/// Opens a regular file for its bytes as they are, unmasked.
pub async fn open(call: &Call, path: &str) -> Result<File> {
    permitted(call, path).await?.blocking(open_file).await
}

/// Reads `line_count` lines, or all, as far as they fit in `limits.shown_result_bytes`. With a `page`, it reads
/// that page of a PDF instead, and shows it as a picture.
pub async fn read(
    call: &Call,
    path: &str,
    from: Position,
    line_count: Option<u64>,
    page: Option<usize>,
) -> Result<Excerpt> {
    let target = permitted(call, path).await?;
    let limits = &call.core().settings()?.limits;
    let shown = limits.shown_result_bytes.size().min(limits.call_bytes.size());
    let window = LineWindow::new(from, line_count, shown.saturating_sub(OVERHEAD_BYTES + path.len()));
    match cached::read(&target.path, SMALL_FILE_BYTES)
        .filter(|bytes| !is_picture(bytes))
        .and_then(TextFile::plain)
    {
        Some(text) => window.read_from(text, &target),
        None => target.blocking(move |target| read_with_pictures(target, window, page)).await,
    }
}

fn read_with_pictures(target: &ResolvedPath, window: LineWindow, page: Option<usize>) -> Result<Excerpt> {
    let (mut start, deadline) = (Vec::new(), lines::deadline(target, Duration::MAX)?);
    open_file(target)?
        .take(SMALL_FILE_BYTES as u64)
        .read_to_end(&mut start)
        .map_err(|error| target.explain(error))?;
    let show = |first| {
        let shown = formats::show(target.call.core(), whole(target)?, first, PAGES_A_CALL);
        target.wait(deadline, shown).map_err(formats::about(target))
    };
    let is_pdf = formats::is_pdf(&start);
    if is_picture(&start) || (is_pdf && page.is_some()) {
        let shown = show(page.unwrap_or(1))?;
        return Ok(Excerpt { content: shown.text.clone(), shown: Some(shown), ..Excerpt::default() });
    }
    let excerpt = window.read_from(load(target)?, target)?;
    let first = pictures::first_unread(&excerpt.content).filter(|_| is_pdf);
    Ok(Excerpt { shown: first.map(|first| show(first).unwrap_or_else(Shown::failed)), ..excerpt })
}

/// Counts lines. The last one counts even without a line end.
pub async fn count_lines(call: &Call, path: &str) -> Result<u64> {
    let target = permitted(call, path).await?;
    target.blocking(|target| load(target)?.scan(target, |_| ControlFlow::Continue(()))).await
}

/// Reads a whole file's bytes as they are, unmasked.
pub async fn bytes(call: &Call, path: &str) -> Result<Vec<u8>> {
    permitted(call, path).await?.blocking(whole).await
}

fn whole(target: &ResolvedPath) -> Result<Vec<u8>> {
    let limit = target.call.core().settings()?.limits.file_bytes;
    let (bytes, rest) =
        lines::read_up_to(open_file(target)?, limit.size()).map_err(|error| target.explain(error))?;
    if rest.is_some() {
        return Err(Error::limit(format!("{target} has more than {limit} bytes (limits.file_bytes)")));
    }
    Ok(bytes)
}

/// Reads a whole file, to be split into sections.
pub(crate) async fn document(call: &Call, path: &str) -> Result<Body> {
    let read = |target: &ResolvedPath| {
        let bytes = whole(target)?;
        let url =
            Url::from_file_path(&target.path).map_err(|()| Error::invalid(format!("{target} has no URL")))?;
        let is_html = target
            .path
            .extension()
            .is_some_and(|end| ["html", "htm", "xhtml"].iter().any(|html| end.eq_ignore_ascii_case(html)));
        Ok(Body { bytes, content_type: if is_html { "text/html" } else { "" }.to_owned(), url })
    };
    permitted(call, path).await?.blocking(read).await
}

async fn permitted(call: &Call, path: &str) -> Result<ResolvedPath> {
    let target = ResolvedPath::find(call, path).await?;
    target.permit(Access::Read, None).await?;
    Ok(target)
}

fn open_file(target: &ResolvedPath) -> Result<File> {
    Ok(nofollow::file(&target.path).map_err(|error| target.explain(error))?.0)
}

fn load(target: &ResolvedPath) -> Result<TextFile> {
    TextFile::load(target, open_file(target)?, lines::deadline(target, Duration::MAX)?)
}

/// Collects the wanted lines. It cuts at a line end, unless the first line alone is too long.
struct LineWindow {
    from: Position,
    end_line: u64,
    /// The bytes left, counted after JSON escaping.
    bytes_left: usize,
    /// How many characters of the first line are still to be skipped.
    skip: usize,
    /// The line being gathered, and where in `content` it began.
    current: (u64, usize),
    excerpt: Excerpt,
}

impl LineWindow {
    fn new(from: Position, line_count: Option<u64>, bytes_left: usize) -> Self {
        Self {
            from,
            end_line: line_count.map_or(u64::MAX, |count| from.line.saturating_add(count)),
            // However low the limit, each read advances by at least one character.
            bytes_left: bytes_left.max(json_bytes(0)),
            skip: usize::try_from(from.column.saturating_sub(1)).unwrap_or(usize::MAX),
            current: (from.line, 0),
            excerpt: Excerpt::default(),
        }
    }

    fn read_from(mut self, text: TextFile, target: &ResolvedPath) -> Result<Excerpt> {
        self.excerpt.encoding = text.encoding.name_unless_utf8();
        let is_document = text.is_document;
        let take = |piece: LinePart<'_>| {
            if is_document && piece.line <= self.from.line {
                self.follow_table(&piece);
            }
            self.take(piece)
        };
        match text.scan(target, take)? {
            lines if self.from.line > lines.max(1) => Err(Error::invalid(format!(
                "line {} is past the end: {target} has {lines} lines",
                self.from.line
            ))),
            _ => Ok(self.excerpt),
        }
    }

    /// Remembers the first row of the table that a line is in, and makes room for it at the first wanted line.
    fn follow_table(&mut self, &LinePart { line, text }: &LinePart<'_>) {
        let (header, is_wanted) = (&mut self.excerpt.table_header, line == self.from.line);
        let bytes = |header: &str| header.bytes().map(json_bytes).sum::<usize>();
        if !text.starts_with('|') {
            *header = None;
        } else if is_wanted {
            header.take_if(|header| bytes(header) > self.bytes_left / 4);
            self.bytes_left -= header.as_deref().map_or(0, bytes);
        } else if header.is_none() {
            *header = Some(text.trim_end().to_owned());
        }
    }

    fn take(&mut self, LinePart { line, mut text }: LinePart<'_>) -> ControlFlow<()> {
        if line < self.from.line {
            return ControlFlow::Continue(());
        }
        if line >= self.end_line {
            self.excerpt.next = Some(Position { line, column: 1 });
            return ControlFlow::Break(());
        }
        if line == self.from.line && self.skip > 0 {
            let mut rest = text.chars();
            self.skip -= rest.by_ref().take(self.skip).count();
            text = rest.as_str();
        }
        if line != self.current.0 {
            self.current = (line, self.excerpt.content.len());
        }
        let fitting = self.fitting(text);
        self.excerpt.content.push_str(fitting);
        if fitting.len() == text.len() {
            return ControlFlow::Continue(());
        }
        let mut column = 1;
        if line == self.from.line {
            column = self.from.column + self.excerpt.content.chars().count() as u64;
        } else {
            self.excerpt.content.truncate(self.current.1);
        }
        (self.excerpt.next, self.excerpt.truncated) = (Some(Position { line, column }), true);
        ControlFlow::Break(())
    }

    /// The start of `text` that fits, whose size is subtracted from the bytes left.
    fn fitting<'a>(&mut self, text: &'a str) -> &'a str {
        for (index, byte) in text.bytes().enumerate() {
            match self.bytes_left.checked_sub(json_bytes(byte)) {
                Some(left) => self.bytes_left = left,
                None => return silica_core::text::head(text, index),
            }
        }
        text
    }
}

fn json_bytes(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    }
}
