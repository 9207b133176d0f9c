//! How memory takes part in turns and in the search index.

use async_trait::async_trait;
use silica_core::{
    Core, Result,
    entities::Addressed,
    turn::{Ending, Opening, TurnHooks},
};
use silica_events::{Draft, Event, FORGOTTEN, MemoryEvent, Record, SummaryKept, TurnOutcome, TurnPurpose};

use super::{Memory, MemoryOwner, recall};
use crate::search::{Change, Searchable};

pub(super) struct MemoryHooks;

#[async_trait]
impl TurnHooks for MemoryHooks {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        if let Err(error) = recall::recall(core, opening).await {
            tracing::warn!(turn = %opening.turn, %error, "the turn starts with nothing recalled");
        }
        Ok(())
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        let subject = ending.message.as_ref().map(|message| message.subject);
        let (Some(TurnPurpose::Summary { .. }), &TurnOutcome::Replied { reply }, Some(text)) =
            (subject, &ending.outcome, &ending.reply)
        else {
            return Ok(false);
        };
        let kept = SummaryKept { summary: reply, bytes: text.len() as u32 };
        let owner = MemoryOwner::new(ending.being.id, ending.place.and_then(|place| place.person));
        core.append_patiently(|batch| {
            ending.record(batch);
            batch.add(Draft::new(Memory::stream(owner), kept.clone()));
        })
        .await?;
        Ok(true)
    }
}

impl Searchable for MemoryHooks {
    fn documents(&self, record: &Record) -> Vec<Change> {
        let (Some(owner), Some(Event::Memory(event))) =
            (MemoryOwner::of_stream(record.envelope.stream), &record.event)
        else {
            return Vec::new();
        };
        match event {
            MemoryEvent::MemoryWritten(written) => {
                let text = format!("{} {}", written.key.as_deref().unwrap_or_default(), written.content);
                let put = Change::Put { collection: super::collection(owner), id: record.seq(), text };
                let put = (written.content != FORGOTTEN).then_some(put);
                written.replaces.map(|id| Change::Remove { id }).into_iter().chain(put).collect()
            }
            MemoryEvent::MemoryRestored(restored) if restored.content == FORGOTTEN => Vec::new(),
            MemoryEvent::MemoryRestored(restored) => {
                let text = format!("{} {}", restored.key.as_deref().unwrap_or_default(), restored.content);
                vec![Change::Put { collection: super::collection(owner), id: restored.memory, text }]
            }
            MemoryEvent::MemoryDeleted(deleted) => vec![Change::Remove { id: deleted.memory }],
            // A summary is already indexed as one of the being's replies.
            MemoryEvent::SummaryKept(_) => Vec::new(),
        }
    }
}
