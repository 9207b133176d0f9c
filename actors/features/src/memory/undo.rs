//! Undoing a turn's changes to a being's memory.

use async_trait::async_trait;
use silica_core::{
    Result,
    entities::Addressed,
    undo::{Aspect, Effect, Reversal, Undo, Undoing},
};
use silica_events::{Draft, Event, MemoryDeleted, MemoryEvent, MemoryId, MemoryRestored, Record, Stream};

use super::{Memory, MemoryInfo, MemoryOwner, MemorySource};

/// A memory with a key is identified by the key, since writing the key again replaces it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum MemoryKey {
    Key(String),
    Id(MemoryId),
}

impl std::fmt::Display for MemoryKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Key(key) => f.write_str(key),
            Self::Id(id) => id.fmt(f),
        }
    }
}

struct Memories;

impl Aspect for Memories {
    const KIND: &str = "memory";
    type Entity = Memory;
    type Key = MemoryKey;
    type Value = (MemoryId, MemoryInfo);

    fn touched(memory: &Memory, record: &Record) -> Vec<MemoryKey> {
        let (id, key) = match &record.event {
            Some(Event::Memory(MemoryEvent::MemoryWritten(written))) => (record.seq(), written.key.as_ref()),
            Some(Event::Memory(MemoryEvent::MemoryDeleted(MemoryDeleted { memory: id }))) => {
                (*id, memory.get(MemoryId(*id)).and_then(|info| info.key.as_ref()))
            }
            _ => return Vec::new(),
        };
        vec![key.map_or(MemoryKey::Id(MemoryId(id)), |key| MemoryKey::Key(key.to_lowercase()))]
    }

    fn value(memory: &Memory, name: &MemoryKey) -> Option<Self::Value> {
        let id = match name {
            MemoryKey::Key(key) => memory.with_key(key)?,
            MemoryKey::Id(id) => *id,
        };
        Some((id, memory.get(id)?.clone()))
    }

    fn same(one: &Self::Value, other: &Self::Value) -> bool {
        one.0 == other.0
    }
}

async fn undo(undoing: &Undoing<'_>, owner: MemoryOwner) -> Result<Vec<Reversal>> {
    let mut plans = Vec::new();
    for trace in undoing.trace::<Memories>(owner).await? {
        let restore = |(MemoryId(id), info): &(MemoryId, MemoryInfo)| -> Result<_> {
            let (key, summary) = (info.key.clone(), info.source == MemorySource::Summary);
            Ok(MemoryRestored {
                memory: *id,
                key,
                content: undoing.core.text_at(*id)?,
                summary,
                kept: info.time,
            })
        };
        plans.push((trace.before.as_ref().map(restore).transpose()?, trace));
    }
    let decided = undoing.decide::<Memory>(owner, move |memory, batch| {
        let settled = plans.into_iter().map(|(restored, trace)| {
            trace.settle(memory, || {
                let deleted = trace.after.as_ref().map(|(id, _)| Event::from(MemoryDeleted { memory: id.0 }));
                for event in deleted.into_iter().chain(restored.map(Event::from)) {
                    batch.add(Draft::new(Memory::stream(owner), event));
                }
                Ok(())
            })
        });
        Ok(settled.collect())
    });
    decided.await
}

pub(crate) struct MemoryUndo;

#[async_trait]
impl Undo for MemoryUndo {
    fn classify(&self, _: Stream, event: &Event) -> Option<Effect> {
        matches!(event, Event::Memory(_)).then_some(Effect::Reversible)
    }

    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        match MemoryOwner::of_stream(stream) {
            Some(owner) => undo(undoing, owner).await,
            None => Ok(Vec::new()),
        }
    }
}
