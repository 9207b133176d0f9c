//! The search part.

struct Part;

impl crate::Extension for Part {}

pub(crate) fn extension() -> std::sync::Arc<dyn crate::Extension> {
    std::sync::Arc::new(Part)
}

use crate::{Core, Result};
use silica_events::{BeingId, ProjectId, Seq};

/// Documents that are searched together, and that someone may read either all of or none of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Collection {
    /// A being's long-term memory.
    Memories(BeingId),
    /// What a being was told and has said.
    Conversations(BeingId),
    /// A being's own notes.
    Notes(BeingId),
    /// A project's notes.
    ProjectNotes(ProjectId),
    /// The shared triples.
    Knowledge,
}

/// What an event changes in the index.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// A document is new, or has new text.
    Put {
        /// Where.
        collection: Collection,
        /// The event that created the document.
        id: Seq,
        /// All that it is to be found by.
        text: String,
    },
    /// A document is gone.
    Remove {
        /// The event that created it.
        id: Seq,
    },
}

/// A document that was found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    /// Where.
    pub collection: Collection,
    /// The event that created it.
    pub id: Seq,
    /// Its BM25 score; higher is better.
    pub score: f64,
}

/// The documents that best answer a query, best first, among all that was appended before the call.
pub async fn search(_core: &Core, _within: &[Collection], _query: &str, _limit: usize) -> Result<Vec<Hit>> {
    Ok(Vec::new())
}
