//! Telling a being, as its next turn opens, that the user has undone some of its work.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Registry, Result,
    being::conversation,
    entities::Addressed,
    text,
    turn::{Opening, TurnHooks},
    undo::{Fate, Reversal},
};
use silica_events::{
    BeingId, Draft, MessageReceived, Record, Seq, Stream, TurnPurpose, TurnUndone, UndoNoted, UndoTold,
};
use silica_snapshots::Entity;

/// Older notes than this many are dropped.
const MAX_NOTES: usize = 1000;
/// How many items a note names for each fate.
const MAX_NAMED: usize = 20;

pub(super) fn register(registry: &mut Registry) {
    registry.entity::<Notes>(|stream| stream == Stream::Undos);
    registry.add::<dyn TurnHooks>(Arc::new(Telling));
}

/// The recent `undo_noted` events, each with the turn that has opened with it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Notes(BTreeMap<Seq, (BeingId, Option<Seq>)>);

impl Entity for Notes {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        self.0.extend(record.get::<UndoNoted>().map(|noted| (record.seq(), (noted.being, None))));
        if let Some((_, told_in)) = record.get::<UndoTold>().and_then(|told| self.0.get_mut(&told.note)) {
            *told_in = record.envelope.cause;
        }
        if self.0.len() > MAX_NOTES {
            self.0.pop_first();
        }
    }
}

impl Addressed for Notes {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Undos
    }
}

/// The note about undoing `undone`, which is a turn, a call or an undo.
pub(super) fn draft(core: &Core, undone: Seq, items: &[Reversal]) -> Result<Option<Draft>> {
    let (mut first, mut what) = (core.log.record(undone)?, "undid");
    while let Some(earlier) = first.get::<TurnUndone>().map(|undone| undone.turn) {
        (first, what) = (core.log.record(earlier)?, "reversed an undo of");
    }
    let (turn, Stream::Being(being)) = (first.seq(), first.envelope.stream) else { return Ok(None) };
    let subject = match first.get::<MessageReceived>() {
        Some(message) => format!("your turn {turn}, which began {:?}", text::brief(&message.text)),
        None => format!("call {turn}"),
    };
    let mut text = format!("[The user {what} {subject}.");
    for (fate, heading) in
        [(Fate::Reversed, "Taken back"), (Fate::Refused, "Left"), (Fate::Irreversible, "Stays")]
    {
        let alike = Vec::from_iter(items.iter().filter(|item| item.fate == fate));
        let named = alike.iter().take(MAX_NAMED).map(|it| format!("{} {} ({})", it.kind, it.id, it.detail));
        let more = (alike.len() > MAX_NAMED).then(|| format!("{} more", alike.len() - MAX_NAMED));
        if !alike.is_empty() {
            text += &format!(" {heading}: {}.", text::list(named.chain(more)));
        }
    }
    text += " Don't rely on what was taken back, and don't do it again unasked.]";
    Ok(Some(Draft::new(Stream::Undos, UndoNoted { being, turn, text }).owned_by(first.envelope.owner)))
}

struct Telling;

#[async_trait]
impl TurnHooks for Telling {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        if matches!(opening.message.subject, TurnPurpose::Summary { .. })
            || opening.answer.is_some()
            || opening.withdrawn
        {
            return Ok(());
        }
        // After a crash, a turn opens again with the notes that it had.
        let due: Vec<Seq> = core.entity::<Notes>(()).read(|notes| {
            let is_due = |(being, told_in): &(BeingId, Option<Seq>)| {
                *being == opening.being.id && told_in.is_none_or(|turn| turn == opening.turn)
            };
            notes.0.iter().filter(|(_, note)| is_due(note)).map(|(note, _)| *note).collect()
        })?;
        for note in due {
            let record = core.log.record(note)?;
            let Some(noted) = record.get::<UndoNoted>() else { continue };
            // A note stays in its conversation. One about other work goes to the next turn that is the user's.
            let place = conversation::place_of(&core.log, noted.turn)?;
            if place.map_or(opening.person().is_none(), |place| opening.place == Some(place)) {
                let told = Draft::new(Stream::Undos, UndoTold { note }).caused_by(opening.turn);
                core.append_patiently(|batch| batch.add(told.clone())).await?;
                opening.preface.push(noted.text.clone());
            }
        }
        Ok(())
    }
}
