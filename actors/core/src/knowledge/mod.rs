//! The one graph of triples that all beings share.

mod changes;
mod graph;
mod paths;
mod terms;
mod undo;

use std::sync::Arc;

use silica_events::{Claim, Event, KnowledgeEvent, Record, Stream};

pub(crate) use self::undo::undo;
pub use self::{
    changes::{Added, Amendment, Rights},
    graph::{Graph, Pattern, Stats, Triple, TripleId},
    paths::Paths,
};
use crate::{
    Extension,
    entities::Rebuild,
    search::{Change, Collection},
};

struct Knowledge;

impl Extension for Knowledge {
    fn documents(&self, record: &Record) -> Vec<Change> {
        let Some(Event::Knowledge(event)) = &record.event else { return Vec::new() };
        let put = |id, Claim { subject, predicate, object, .. }: &Claim| {
            let text = format!("{subject} {predicate} {object}");
            vec![Change::Put { collection: Collection::Knowledge, id, text }]
        };
        match event {
            KnowledgeEvent::TripleAdded(added) => put(record.seq(), &added.claim),
            KnowledgeEvent::TripleUpdated(updated) => put(updated.triple, &updated.claim),
            KnowledgeEvent::TripleRestored(restored) => put(restored.triple, &restored.claim),
            KnowledgeEvent::TripleDeleted(deleted) => vec![Change::Remove { id: deleted.triple }],
            KnowledgeEvent::TripleEndorsed(_) => Vec::new(),
        }
    }

    fn rebuild(&self, stream: Stream) -> Option<Rebuild> {
        (stream == Stream::Knowledge).then(Rebuild::of::<Graph>)
    }
}

pub(crate) fn extension() -> Arc<dyn Extension> {
    Arc::new(Knowledge)
}
