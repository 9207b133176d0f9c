//! Long-term memory: what a being wrote down, the summaries of its older turns, and recalling both.

mod hooks;
mod recall;
mod requests;
mod state;
mod undo;
mod views;

use std::sync::Arc;

use silica_core::{Registry, gate::exposure::TextOrigins, turn::TurnHooks, undo::Undo};
use silica_events::{BeingId, MemoryWritten, PersonId};

use self::hooks::MemoryHooks;
use crate::search::{Collection, Searchable};

pub use requests::{
    CompressMemory, DeleteMemory, GetMemoryStats, ListMemories, ReadMemory, SearchMemories, TimeRange,
    WriteMemory,
};
pub use state::{Memory, MemoryInfo, MemoryOwner, MemorySource};
pub use views::{Compression, DeletedMemory, MemoryStats, WrittenMemory};

/// Adds long-term memory.
pub(crate) fn register(registry: &mut Registry) {
    registry.actions::<requests::MemoryAction>(requests::spec());
    registry.entity::<Memory>(|stream| MemoryOwner::of_stream(stream).is_some());
    registry.add::<dyn TurnHooks>(Arc::new(MemoryHooks));
    registry.add::<dyn Searchable>(Arc::new(MemoryHooks));
    registry
        .add(Arc::new(TextOrigins { engine_paragraphs: &[recall::WITHOUT_EXCERPTS], ..Default::default() }));
    registry.add::<dyn Undo>(Arc::new(undo::MemoryUndo));
}

/// A being's memories in the search index.
pub fn collection(owner: impl Into<MemoryOwner>) -> Collection {
    let (MemoryOwner::Being(BeingId(id)) | MemoryOwner::Person(PersonId(id))) = owner.into();
    Collection::of::<MemoryWritten>(id)
}
