//! What happens to the shared graph of triples.

use serde::{Deserialize, Serialize};

use crate::{Contributor, Seq, Timestamp, WorkChange};

family! {
    /// Something that happened to a triple.
    KnowledgeEvent in Knowledge = 13 {
        1 TripleAdded "triple_added" erasable,
        2 TripleUpdated "triple_updated" erasable,
        3 TripleDeleted "triple_deleted" permanent,
        4 TripleEndorsed "triple_endorsed" permanent,
        5 TripleRestored "triple_restored" erasable,
    }
}

impl KnowledgeEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        Vec::new()
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// What a triple says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// What it is about.
    pub subject: String,
    /// The relation.
    pub predicate: String,
    /// What the subject has that relation to.
    pub object: String,
    /// How sure its author is, from 0 to 1.
    pub confidence: f64,
}

/// A new triple. The position of this event is its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TripleAdded {
    /// Its author.
    pub by: Contributor,
    /// What it says.
    pub claim: Claim,
}

/// A triple was changed. If it now says something else, its endorsements lapse.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TripleUpdated {
    /// The event that added it.
    pub triple: Seq,
    /// Who changed it.
    pub by: Contributor,
    /// All that it says now.
    pub claim: Claim,
}

/// A triple is gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TripleDeleted {
    /// The event that added it.
    pub triple: Seq,
    /// Who deleted it.
    pub by: Contributor,
}

/// Someone holds a triple to be true.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TripleEndorsed {
    /// The event that added it.
    pub triple: Seq,
    /// Who.
    pub by: Contributor,
}

/// An undo makes a triple what it was, and brings it back if it was deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TripleRestored {
    /// The event that added it.
    pub triple: Seq,
    /// What it says.
    pub claim: Claim,
    /// Who added it.
    pub author: Contributor,
    /// In which call.
    pub call: Option<Seq>,
    /// When.
    pub created: Timestamp,
    /// Who holds it to be true.
    pub endorsers: Vec<Contributor>,
}
