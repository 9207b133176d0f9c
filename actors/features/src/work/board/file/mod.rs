//! Import and export: the board file both ways, Markdown and CSV out, and Trello's export in.

mod fields;
mod read;
mod sheets;
mod trello;
mod write;

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result};
use silica_events::Timestamp;

pub use self::{read::Reader, write::*};
use super::LoadedBoard;

/// The most bytes that a file to import may have.
pub const LONGEST_FILE_BYTES: usize = 64 << 20;

/// The format of an export.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// The board file, which can be imported again.
    #[default]
    Json,
    /// A document to read.
    #[serde(alias = "md")]
    Markdown,
    /// A table with a row for each card.
    Csv,
}

impl Format {
    /// Returns the file extension and the media type.
    pub const fn file_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Json => ("json", "application/json"),
            Self::Markdown => ("md", "text/markdown; charset=utf-8"),
            Self::Csv => ("csv", "text/csv; charset=utf-8"),
        }
    }
}

impl LoadedBoard {
    /// Writes the board as the text of a file.
    pub fn export(&self, format: Format, now: Timestamp) -> Result<String> {
        let text = match format {
            Format::Json => serde_json::to_string_pretty(&self.file(now))
                .map(|json| json + "\n")
                .map_err(|error| error.to_string()),
            Format::Markdown => Ok(self.markdown()),
            Format::Csv => self.csv().map_err(|error| error.to_string()),
        };
        text.map_err(|cause| Error::failed(format!("the board can't be written: {cause}")))
    }
}
