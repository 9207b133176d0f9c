//! What the parsing process can be asked to do. It knows no secrets, so all that it returns is unmasked.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use silica_core::{Error, Result};
use silica_formats::{Page, feed, html, office};
use url::Url;

use super::{is_pdf, pdf, pictures};

/// One conversion of the bytes that come with it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    /// A PDF, an Office file or a book, as a [`Page`].
    Document,
    /// A PDF's sections, and the numbers of its pages without text.
    PdfSections,
    /// A picture, or up to `most` pages of a PDF from the `first`, as [`pictures::Shown`].
    Pictures { first: usize, most: usize },
    /// A workbook's sheets.
    Sheets,
    /// UTF-8 that may be a feed or HTML, as an optional [`Page`] and whether it is a feed.
    Markup { url: String, is_html: bool, full: bool, entries: feed::Selection },
}

impl Job {
    /// Returns the result as JSON. An error's message goes after the name of what was read.
    pub(super) fn run(self, bytes: Vec<u8>) -> Result<Box<RawValue>> {
        match self {
            Self::Document if is_pdf(&bytes) => json(Page { markdown: pdf::text(bytes)?, ..Page::default() }),
            Self::Document => json(office::read(&bytes).map_err(explain)?),
            Self::PdfSections => json(pdf::sections(bytes)?),
            Self::Pictures { .. } if pictures::is_picture(&bytes) => json(pictures::fit(&bytes)?),
            Self::Pictures { first, most } => json(pdf::pictures(bytes, first, most)?),
            Self::Sheets => json(
                office::sheets(&bytes).map_err(explain)?.ok_or_else(|| Error::invalid("has no sheets"))?,
            ),
            Self::Markup { url, is_html, full, entries } => {
                let (text, url) = (String::from_utf8_lossy(&bytes), Url::parse(&url).map_err(Error::other)?);
                let feed = feed::read(&text, &url, entries).map(|feed| (feed, true));
                json(feed.or_else(|| is_html.then(|| (html::read(&text, Some(&url), full), false))))
            }
        }
    }
}

fn json(result: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&result).map_err(Error::other)
}

pub(super) fn explain(error: silica_formats::Error) -> Error {
    match error {
        silica_formats::Error::Unknown => Error::invalid(error.to_string()),
        silica_formats::Error::Limit(message) => Error::limit(message),
        _ => Error::failed(error.to_string()),
    }
}
