//! The ranked search over memories, notes, knowledge, conversations and help, by words and by meaning.
//!
//! The index is a cache of the log. The first search opens it, and an engine in which nobody searches or
//! stores anything never touches it.

mod conversation;
mod documents;
mod embedder;
mod fuse;
mod index;
mod indexer;
mod lookup;
mod pending;
mod query;
mod rank;
mod setup;
mod slot;
mod snippet;
mod stem;
mod terms;
mod vectors;
mod views;

use std::sync::Arc;

use silica_core::{Core, Lifecycle, Registry, Result, forget::Forget};
use silica_events::{BeingId, Envelope, MessageReceived, Payload, PersonId, Record, Seq};

use self::{
    indexer::{Indexer, Patience, Search},
    query::Query,
};

pub use conversation::ConversationEntry;
pub use documents::Manual;
pub use embedder::{NO_MODEL, USUAL_MODEL};
pub use setup::{EmbeddingStatus, embed_all, embedding_status, try_embeddings};
pub use snippet::snippet;
pub use views::{EntryId, EntryKind, EntryView};

/// The most documents that one search returns.
pub const MOST_HITS: usize = 5000;

/// Adds the search index.
pub(crate) fn register(registry: &mut Registry) {
    let indexer = Arc::new(Indexer::default());
    registry.add(Arc::clone(&indexer));
    registry.add::<dyn Forget>(indexer.clone());
    registry.add::<dyn Lifecycle>(indexer);
}

/// A feature whose events are documents in the search index.
pub trait Searchable: Send + Sync {
    /// What an event changes in the index. It must be pure, since the index is rebuilt from the log.
    fn documents(&self, record: &Record) -> Vec<Change>;
}

/// Documents that are searched together, and that someone may read either all of or none of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Collection {
    family: u8,
    scope: Seq,
}

impl Collection {
    /// The collection of the feature that the event `P` belongs to. `scope` is the id of the being or
    /// project whose documents these are, or [`Seq::START`] for shared ones.
    pub fn of<P: Payload>(scope: Seq) -> Self {
        Self { family: P::KIND.family(), scope }
    }

    /// What a being was told and has said, outside other people's conversations.
    pub fn conversations(being: BeingId) -> Self {
        Self::conversations_with(being, None)
    }

    /// The same, or what it was told and has said in one person's conversations.
    pub fn conversations_with(being: BeingId, person: Option<PersonId>) -> Self {
        Self::of::<MessageReceived>(person.map_or(being.0, |person| person.0))
    }

    /// In a search of several collections, what was stored on purpose ranks above what was only said.
    fn weight(self) -> f64 {
        if self.family == MessageReceived::KIND.family() { 0.5 } else { 1.0 }
    }

    /// The collection's number in the index.
    fn number(self) -> i64 {
        (self.scope.0 << 8 | u64::from(self.family)) as i64
    }
}

/// What an event changes in the index.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// A document is new, or has new text.
    Put {
        /// The collection that holds the document.
        collection: Collection,
        /// The event that created the document.
        id: Seq,
        /// The text to index.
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
    /// The collection that holds the document.
    pub collection: Collection,
    /// The event that created it.
    pub id: Seq,
    /// How well it answers; higher is better.
    pub score: f64,
    /// About where the passage starts that is nearest in meaning, in bytes; 0 without embeddings.
    pub passage: usize,
}

/// A hit, and how much of the query it matches.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HitDetails {
    pub hit: Hit,
    /// The number of the query's terms, without stop words.
    pub asked: usize,
    /// The number of those terms that the document has.
    pub matched: usize,
    /// The number of matched terms that few other documents have.
    pub rare: usize,
    /// How near it is in meaning, from 0 for unrelated to 1; 0 without embeddings.
    pub similarity: f64,
}

/// The documents that best answer a query, best first, among all that was appended before the call.
pub async fn search(core: &Core, within: &[Collection], query: &str, limit: usize) -> Result<Vec<Hit>> {
    let (text, query) = (query, Query::of(query));
    let through = if within == [Manual::COLLECTION] { Seq::START } else { core.log.head() };
    let search = Search { within, text, query, asked_in: None, limit, through, patience: Patience::FULL };
    let found = core.registry().get::<Indexer>()?.search(core, search).await?;
    Ok(found.into_iter().map(|details| details.hit).collect())
}

/// Like [`search`], among the documents whose event passes a test. The index has neither kinds nor times, so
/// this fetches more and more hits until enough pass.
pub async fn search_where(
    core: &Core,
    within: &[Collection],
    query: &str,
    limit: usize,
    is_wanted: impl Fn(&Envelope) -> bool,
) -> Result<Vec<Hit>> {
    let mut asked = limit.max(1);
    loop {
        let (hits, mut wanted) = (search(core, within, query, asked).await?, Vec::new());
        for hit in &hits {
            if wanted.len() < limit && is_wanted(&core.log.envelope(hit.id)?) {
                wanted.push(*hit);
            }
        }
        if wanted.len() >= limit || hits.len() < asked {
            return Ok(wanted);
        }
        asked = asked.saturating_mul(8);
    }
}

/// A search for a turn that is waiting to start. It needs only the events up to `through`, finds nothing for
/// stop words alone, and uses an incomplete index while that is being rebuilt.
pub(crate) async fn search_for_turn(
    core: &Core,
    within: Collection,
    (turn, text): (Seq, &str),
    limit: usize,
    through: Seq,
) -> Result<Vec<HitDetails>> {
    let (within, query) = (&[within], Query::of_message(text));
    let search =
        Search { within, text, query, asked_in: Some(turn), limit, through, patience: Patience::SHORT };
    core.registry().get::<Indexer>()?.search(core, search).await
}
