//! Undoing a turn as a whole, for the user or for a being that the user asked to: its changes to files, and to
//! the engine's own state.

mod marks;
mod notes;

use std::{collections::BTreeSet, sync::Arc};

use silica_core::{
    Core, Error, Registry, Result,
    being::conversation,
    blocking::blocking,
    gate::resource,
    tool::Call,
    undo::{self, Fate, Reversal, Trail},
};
use silica_events::{
    Access, BeingId, ConversationId, Draft, MessageReceived, Place, Sender, Seq, Stream, TurnUndone,
};

use crate::files::{
    self,
    revert::{self, Reverted},
};

pub use self::marks::is_undone;

/// How many turns back the last change is looked for.
const MAX_TURNS_BACK: usize = 50;

pub(crate) fn register(registry: &mut Registry) {
    marks::register(registry);
    notes::register(registry);
}

/// What undoing a turn does, or would do.
pub struct Outcome {
    /// The `turn_undone`, unless nothing was done.
    pub event: Option<Seq>,
    /// Each change that the turn made, sorted by whether it can be reversed.
    pub items: Vec<Reversal>,
    trail: Arc<Trail>,
    files: Vec<Reverted>,
}

/// Works out what undoing a turn, a call of the user's or an undo would do.
pub async fn plan(core: &Core, turn: Seq) -> Result<Outcome> {
    reverse(core, trail(core, turn).await?, None).await
}

/// A unified diff from what the files that a turn changed held before it to what they hold now.
pub async fn diff(core: &Core, turn: Seq) -> Result<String> {
    let (trail, core) = (trail(core, turn).await?, core.clone());
    blocking(move || revert::diff(&core, &trail.files)).await
}

/// The last finished turn of a conversation, before the turn `before`, that changed something and has not been
/// undone. A turn counts even if none of its changes can be reversed.
pub async fn last(
    core: &Core,
    being: BeingId,
    id: ConversationId,
    before: Option<Seq>,
) -> Result<Option<Seq>> {
    let turns: Vec<Seq> = conversation::read(core, being, id, |conversation| {
        let turns = conversation.turns.iter().rev().map(|finished| finished.turn);
        turns.filter(|&turn| before.is_none_or(|before| turn < before)).take(MAX_TURNS_BACK).collect()
    })?;
    let (own, oldest) = (core.clone(), turns.last().copied().unwrap_or_else(|| core.log.head()));
    let undone = blocking(move || {
        let mut undone = BTreeSet::new();
        for record in own.log.stream(Stream::Engine, oldest) {
            undone.extend(record?.get::<TurnUndone>().map(|undone| undone.turn));
        }
        Ok(undone)
    });
    let undone = undone.await?;
    for turn in turns.into_iter().filter(|turn| !undone.contains(turn)) {
        let is_change = |item: &Reversal| item.fate != Fate::Unchanged && item.kind != Reversal::UNDO;
        if plan(core, turn).await?.items.iter().any(is_change) {
            return Ok(Some(turn));
        }
    }
    Ok(None)
}

/// Undoes one of the turns of the call's conversation, by default the [`last`]. Each path passes the gate.
pub async fn for_call(call: &Call, turn: Option<Seq>) -> Result<(Seq, Outcome)> {
    let (core, being) = (call.core(), call.being().id);
    let message = call.turn().map(|turn| core.log.record(turn)).transpose()?;
    if message
        .is_some_and(|it| it.get::<MessageReceived>().is_none_or(|message| message.from != Sender::User))
    {
        return Err(Error::denied("only the user can ask for an undo"));
    }
    let id = call.place()?.unwrap_or(Place::first_of(being)).conversation;
    let turn = match turn {
        Some(turn) if conversation::read(core, being, id, |it| it.has_turn(turn))? => turn,
        Some(turn) => {
            return Err(Error::not_found(format!(
                "{turn} is no finished turn of this conversation; leave `turn` out to undo the last change"
            )));
        }
        None => last(core, being, id, None)
            .await?
            .ok_or_else(|| Error::not_found("no recent turn has a change to undo"))?,
    };
    let planned = plan(core, turn).await?;
    for Reverted { path, moved_from, .. } in
        planned.files.iter().filter(|it| it.reversal.fate == Fate::Reversed)
    {
        for (path, access) in
            [(path, Access::Write)].into_iter().chain(moved_from.iter().map(|it| (it, Access::Delete)))
        {
            call.permit(resource::path_permission(path, Some(access))?).await?;
        }
    }
    if planned.has_reversible() {
        call.begin_effect().await?;
    }
    Ok((turn, planned.carry_out(core, "tool", Some(call.id())).await?))
}

impl Outcome {
    /// Whether any change is, or would be, reversed.
    pub fn has_reversible(&self) -> bool {
        self.items.iter().any(|item| item.fate == Fate::Reversed)
    }

    /// Does what was planned. The being is told in its next turn, unless its own `call` does this.
    pub async fn carry_out(self, core: &Core, channel: &str, call: Option<Seq>) -> Result<Self> {
        if !self.has_reversible() {
            return Ok(self);
        }
        let turn = self.trail.turn;
        let note = call.is_none().then(|| notes::draft(core, turn, &self.items)).transpose()?.flatten();
        let undone =
            Draft::new(Stream::Engine, TurnUndone { turn, channel: channel.to_owned() }).caused_by(call);
        let event = core.log.append(|batch| {
            let event = batch.add(undone);
            note.map(|note| batch.add(note.caused_by(event)));
            Ok::<_, Error>(event)
        })?;
        reverse(core, self.trail, Some(event)).await
    }
}

async fn trail(core: &Core, turn: Seq) -> Result<Arc<Trail>> {
    let core = core.clone();
    blocking(move || {
        files::settle(&core);
        Trail::of(&core, turn).map(Arc::new)
    })
    .await
}

async fn reverse(core: &Core, trail: Arc<Trail>, event: Option<Seq>) -> Result<Outcome> {
    // Files are restored first, because a task that starts again must find them as they were.
    let own = (core.clone(), Arc::clone(&trail));
    let files = blocking(move || revert::undo(&own.0, &own.1.files, event)).await?;
    let mut items = Vec::from_iter(files.iter().map(|file| file.reversal.clone()));
    items.extend(undo::reverse(core, &trail, event).await?);
    items.extend_from_slice(&trail.lasting);
    items.sort_by_key(|item| item.fate);
    Ok(Outcome { event, items, trail, files })
}
