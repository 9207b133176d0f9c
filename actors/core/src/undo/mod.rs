//! Undoing a turn's changes by appending new events.
//!
//! A [`Trail`] lists what the turn did. Each item that it changed is restored only if it is still as the turn
//! left it. So earlier undos need no record: repeating an undo, also after a crash, does only what is left,
//! and turns can be undone newest first.

mod trace;
mod trail;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use silica_events::{Batch, Event, Seq, Stream};
use tokio::sync::oneshot;

use crate::{Core, Error, Result, entities::Addressed};

pub use self::trace::{Aspect, History, Trace};
pub use self::trail::{FileChange, Trail};

/// A feature's part in undo. An event that no feature classifies is listed as a change that stays.
#[async_trait]
#[allow(unused_variables, reason = "the default shows the names that implementations use")]
pub trait Undo: Send + Sync {
    /// What an event in this stream means for undo, or `None` if the event isn't this feature's.
    fn classify(&self, stream: Stream, event: &Event) -> Option<Effect>;

    /// Reverses the turn's changes in a stream. It returns nothing for the stream of another feature.
    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        Ok(Vec::new())
    }
}

/// What one of a turn's events means for undo.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// The event changed something that [`Undo::undo`] can reverse.
    Reversible,
    /// The event only records the turn's progress.
    Bookkeeping,
    /// The event can't be undone. The fields are the kind of item and the reason, which the user is shown.
    Permanent(&'static str, String),
}

/// The outcome of an undo for one item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// The item is restored to its state before the turn. In a dry run, it would be.
    Reversed,
    /// The item is already in its state before the turn.
    Unchanged,
    /// The item is left alone, usually because it was changed after the turn.
    Refused,
    /// The change can't be undone.
    Irreversible,
}

/// One change that a turn made, and what the undo does with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reversal {
    /// The kind of item, such as `file`, `note`, `memory`, `triple`, `task`, `timer`, `card`, `column`,
    /// `call` or `message`.
    pub kind: String,
    /// The item's id, key or path.
    pub id: String,
    /// The outcome of the undo for the item.
    pub fate: Fate,
    /// What the undo does to the item, or why it does nothing.
    pub detail: String,
}

impl Reversal {
    /// The usual reason for [`Fate::Refused`].
    pub const CHANGED_SINCE: &str = "it has been changed since";
    /// The kind of item for an undo that the turn itself made.
    pub const UNDO: &str = "undo";
    /// The detail for [`Fate::Unchanged`].
    pub const AS_IT_WAS: &str = "it is as it was before";

    /// Creates a reversal from its fields.
    pub fn new(kind: &str, id: impl fmt::Display, fate: Fate, detail: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), id: id.to_string(), fate, detail: detail.into() }
    }
}

/// The context of one undo or dry run.
pub struct Undoing<'a> {
    /// The engine.
    pub core: &'a Core,
    /// What the turn did.
    pub trail: &'a Arc<Trail>,
    /// The `turn_undone` event. It is `None` in a dry run.
    cause: Option<Seq>,
}

impl Undoing<'_> {
    /// Returns the turn's changes to one kind of item in an entity.
    pub async fn trace<A: Aspect>(&self, id: <A::Entity as Addressed>::Id) -> Result<Vec<Trace<A>>> {
        let (core, stream, entity) =
            (self.core.clone(), A::Entity::stream(id), self.core.entity::<A::Entity>(id));
        let own = self.trail.by_stream.get(&stream).cloned().unwrap_or_default();
        let traced = tokio::task::spawn_blocking(move || trace::of::<A>(&core, &entity, stream, &own)).await;
        traced.map_err(|error| Error::failed(format!("reading {stream}: {error}")))?
    }

    /// Runs a decision on an entity. A dry run makes the same decision and discards its events.
    pub async fn decide<E: Addressed>(
        &self,
        id: E::Id,
        decide: impl FnOnce(&E, &mut Batch<'_>) -> Result<Vec<Reversal>> + Send + 'static,
    ) -> Result<Vec<Reversal>>
    where
        E::Id: Send,
    {
        let ((sender, receiver), cause, entity) = (oneshot::channel(), self.cause, self.core.entity::<E>(id));
        let decided = entity.decide(move |state, batch| {
            cause.into_iter().for_each(|cause| batch.set_cause(cause));
            let reversals = decide(state, batch)?;
            if cause.is_some() {
                return Ok(reversals);
            }
            let _ = sender.send(reversals);
            Err(Error::conflict("it is a dry run"))
        });
        let decided = decided.await;
        receiver.await.or(decided)
    }

    /// The chain of causes for work that the undo restarts.
    pub fn chain(&self) -> silica_events::Chain {
        silica_events::Chain { root: self.cause.unwrap_or(self.trail.turn), hops: 0 }
    }
}

/// Reverses what a turn did to the engine's own state, in one batch for each entity. `cause` is the
/// `turn_undone` event; without one this is a dry run.
pub async fn reverse(core: &Core, trail: &Arc<Trail>, cause: Option<Seq>) -> Result<Vec<Reversal>> {
    let (undoing, mut all) = (Undoing { core, trail, cause }, Vec::new());
    for &stream in &trail.streams {
        for feature in core.registry().all::<dyn Undo>() {
            all.extend(feature.undo(&undoing, stream).await?);
        }
    }
    Ok(all)
}
