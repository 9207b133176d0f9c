//! Converting pages, feeds and documents to text that a model can read.
//!
//! Every foreign format is parsed in a child process with caps on memory and time. The converters themselves are
//! in `silica-formats`. Text is masked here, after conversion and before anything cuts it.

mod charset;
mod child;
mod document;
pub(crate) mod job;
mod masking;
#[cfg_attr(not(feature = "pdf"), path = "no_pdf.rs")]
pub(crate) mod pdf;
pub mod pictures;
pub(crate) mod process;
pub(crate) mod response;
pub(crate) mod writing;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result};

use self::response::{Body, NEEDS_SCRIPTS};

pub(crate) use self::{
    document::{DocumentCache, show},
    pdf::is_pdf,
};
pub use self::{
    document::{holds, is_document, markdown, sheets, with_pictures},
    response::{Content, Reading},
};
pub use silica_formats::{
    Page,
    feed::Selection,
    office::{Row, Sheet},
};

/// A heading, and the text up to the next one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// 1 is the highest; 0 for text without a heading.
    pub level: usize,
    /// Plain text.
    pub heading: String,
    /// Markdown.
    pub body: String,
    /// In a PDF, the page on which it begins.
    pub page: Option<u32>,
}

/// A document that is to be split into sections.
pub(crate) enum Source {
    Pdf(Vec<u8>),
    Markdown(Content),
}

/// A body as Markdown, unless it is a PDF. An error's message goes after the body's name.
pub(crate) async fn source(core: &Core, body: Body, full: bool) -> Result<Source> {
    if is_pdf(&body.bytes) {
        return Ok(Source::Pdf(body.bytes));
    }
    let (owner, how) = (core.clone(), Reading { full, ..Reading::default() });
    match response::read(core, body, how, move |text| owner.secrets.mask_owned(text).into_owned()).await? {
        None => Err(Error::failed("is neither text nor a document")),
        Some(content) if content.body == NEEDS_SCRIPTS => {
            Err(Error::failed("has no text until its scripts have run; webview_browser runs them"))
        }
        Some(content) => Ok(Source::Markdown(content)),
    }
}

/// Puts the name of what was read before a reader's error.
pub fn about(name: impl std::fmt::Display) -> impl FnOnce(Error) -> Error {
    move |error| Error { message: format!("{name} {error}"), ..error }
}
