//! A PDF's text. `lopdf` parses the file; where lines and words end is worked out here, from where
//! the text is drawn.

mod font;
mod page;

use std::{panic::catch_unwind, time::Instant};

use lopdf::{Document, LoadOptions};
use silica_core::{Error, Result, text};

/// The text of all pages. An error's message goes after the file's name.
pub(crate) fn text(bytes: &[u8], most_bytes: usize, deadline: Instant) -> Result<String> {
    // A file that trips the parser is bad input, not a crash of the tool.
    catch_unwind(|| extract(bytes, most_bytes, deadline))
        .unwrap_or_else(|_| Err(damaged("it can't be parsed")))
}

fn extract(bytes: &[u8], most_bytes: usize, deadline: Instant) -> Result<String> {
    let options = LoadOptions { max_decompressed_size: Some(most_bytes), ..LoadOptions::default() };
    let document = Document::load_mem_with_options(bytes, options).map_err(damaged)?;
    if document.is_encrypted() {
        return Err(Error::failed("is a PDF that needs a password"));
    }
    let (pages, mut whole, mut has_text) = (document.get_pages(), String::new(), false);
    let mut reader = page::Reader::new(&document, most_bytes, deadline);
    for (&number, &page) in &pages {
        let text = reader.page(page)?;
        has_text |= text.contains(|c: char| !c.is_whitespace() && c != char::REPLACEMENT_CHARACTER);
        if text.is_empty() {
            whole += &format!("[page {number} has no text; it may be a scan]\n");
        } else if pages.len() > 1 {
            whole += &format!("[page {number}]\n{text}\n");
        } else {
            whole += &format!("{text}\n");
        }
    }
    if pages.is_empty() {
        Err(damaged("it has no pages"))
    } else if has_text {
        Ok(whole)
    } else if whole.contains(char::REPLACEMENT_CHARACTER) {
        Err(Error::failed("is a PDF whose fonts don't say which characters they draw; it needs OCR"))
    } else {
        Err(Error::failed("is a PDF without text, probably a scan; it needs OCR"))
    }
}

fn damaged(why: impl ToString) -> Error {
    Error::failed(format!("is a damaged PDF: {}", text::brief(&why.to_string())))
}
