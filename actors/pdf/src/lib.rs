//! A PDF's text in reading order, and its pages as pictures.
//!
//! The `hayro` crates parse the file and its fonts. This crate works out words, lines and their order from where
//! the glyphs are drawn. It limits the text that it keeps, but a file can still take any time and memory to
//! decompress, so the engine calls it in a child process.

mod annotations;
mod content;
mod font;
mod hyphens;
mod lines;
mod order;
mod paint;
mod rows;
mod strings;
mod tables;
mod words;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro_font::hayro_syntax::{DecryptionError, LoadPdfError, Pdf, page::Page as PdfPage};
use image::RgbImage;

use crate::content::{Content, Reader};
pub use crate::lines::Line;

/// How far into a file its header is looked for.
const HEADER_WITHIN_BYTES: usize = 4096;
/// A scanner's stamp or a page number has at most this many glyphs.
const STAMP_GLYPHS: usize = 100;

/// Why a PDF can't be read. The message goes after the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is encrypted, and the empty password doesn't open it.
    #[error("is a PDF that needs a password")]
    Password,
    /// It can't be parsed.
    #[error("is a damaged PDF: {0}")]
    Damaged(&'static str),
    /// It has more text than the caller's limit.
    #[error("is a PDF with over {0} bytes of text")]
    TooMuchText(usize),
    /// The page that was asked for doesn't exist.
    #[error("has no page {asked}; its last is {last}")]
    NoSuchPage {
        /// The page's number.
        asked: usize,
        /// The number of pages.
        last: usize,
    },
}

/// A page's text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Page {
    /// The lines, in reading order.
    pub lines: Vec<Line>,
    /// Why the lines are not all that a reader would see.
    pub missing: Option<Missing>,
}

/// Why a page's text is missing, in whole or in part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// It is a picture or a drawing, with no text beyond a stamp.
    Scan,
    /// Its fonts don't say which characters many of their glyphs are.
    Characters,
    /// Some of its content can't be decoded.
    Damaged,
}

/// An open PDF.
pub struct Document(Pdf);

impl Document {
    /// Opens a file, which may have other bytes before its header.
    pub fn open(mut bytes: Vec<u8>) -> Result<Self, Error> {
        bytes.drain(..header(&bytes).unwrap_or(0));
        match guarded(|| Pdf::new(bytes)) {
            Some(Ok(pdf)) if pdf.pages().is_empty() => Err(Error::Damaged("it has no pages")),
            Some(Ok(pdf)) => Ok(Self(pdf)),
            Some(Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected))) => Err(Error::Password),
            Some(Err(LoadPdfError::Decryption(_))) => Err(Error::Damaged("its encryption is not supported")),
            _ => Err(Error::Damaged("it can't be parsed")),
        }
    }

    /// The number of pages.
    pub fn page_count(&self) -> usize {
        self.0.pages().len()
    }

    /// The text of every page. A damaged page doesn't fail the others.
    pub fn pages(&self, most_text_bytes: usize) -> Result<Vec<Page>, Error> {
        let mut reader = Reader::new(self.0.xref(), most_text_bytes);
        let damaged = Page { lines: Vec::new(), missing: Some(Missing::Damaged) };
        let mut pages = Vec::new();
        for page in self.0.pages().iter() {
            pages.push(guarded(|| read(&mut reader, page)).unwrap_or_else(|| damaged.clone()));
            if reader.is_full() {
                return Err(Error::TooMuchText(most_text_bytes));
            }
        }
        hyphens::join_broken_words(pages.iter_mut().map(|page| &mut page.lines).collect());
        Ok(pages)
    }

    /// Draws the page with this number, counted from 1. `pixels` turns its width and height into the picture's.
    pub fn draw(&self, number: usize, pixels: fn(f64, f64) -> (u32, u32)) -> Result<RgbImage, Error> {
        let page = self.0.pages().get(number.wrapping_sub(1));
        let page = page.ok_or(Error::NoSuchPage { asked: number, last: self.page_count() })?;
        guarded(|| paint::page(page, pixels)).flatten().ok_or(Error::Damaged("the page can't be drawn"))
    }
}

/// Whether a file is a PDF. A text that only quotes a PDF's header is not.
pub fn is_pdf(bytes: &[u8]) -> bool {
    header(bytes).is_some_and(|at| {
        let (before, rest) = bytes.split_at(at);
        let is_binary = || str::from_utf8(rest).is_err_and(|error| error.error_len().is_some());
        let is_whole = || rest.trim_ascii_end().ends_with(b"%%EOF");
        // An archive can begin with a PDF that it stores uncompressed.
        let is_archive = before.starts_with(b"PK\x03\x04") || before.get(257..262) == Some(b"ustar");
        let has_object = || rest.windows(6).take(HEADER_WITHIN_BYTES).any(|word| word == b" 0 obj");
        before.trim_ascii().is_empty() || (!is_archive && has_object() && (is_whole() || is_binary()))
    })
}

fn header(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes.get(..HEADER_WITHIN_BYTES + 4).unwrap_or(bytes), b"%PDF-")
}

fn read<'a>(reader: &mut Reader<'a>, page: &PdfPage<'a>) -> Page {
    let mut content = reader.page(page);
    let annotations = annotations::read(reader, page, &mut content);
    font::guess_ascii(&mut content.glyphs);
    let missing = missing(&content);
    let mut rows = rows::of(words::split(content.glyphs));
    tables::join_rows(&mut rows);
    rows::add_fields(&mut rows, annotations.fields);
    tables::mark_blanks(&mut rows);
    let mut lines = lines::of(&rows);
    lines.extend(annotations.comments.into_iter().map(|text| Line { text, size: 0 }));
    Page { lines, missing }
}

fn missing(content: &Content) -> Option<Missing> {
    let glyphs = &content.glyphs;
    let unknown = glyphs.iter().filter(|glyph| glyph.unknown_code.is_some()).count();
    if content.is_damaged {
        Some(Missing::Damaged)
    } else if unknown * 10 > glyphs.len() {
        Some(Missing::Characters)
    } else if content.is_drawn_on && glyphs.is_empty() {
        Some(Missing::Scan)
    } else {
        (content.pictured > 0.5 && glyphs.len() <= STAMP_GLYPHS).then_some(Missing::Scan)
    }
}

/// A parser's panic means bad input, so it is caught.
fn guarded<T>(parse: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(parse)).ok()
}
