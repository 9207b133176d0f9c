//! A conversation's history, and the way from a turn or an event to its conversation.
//!
//! A being's first conversation is part of the being's state, so a bare turn touches no other stream. Every
//! other conversation is an entity of its own, which only its own turns load.

use serde::{Deserialize, Serialize};
use silica_events::{
    BeingId, ConversationDeleted, ConversationId, Cost, Log, MessageReceived, Payload, Place, ProjectId,
    PromptAdjusted, Record, Scenario, Seq, Stream, TurnKept, TurnPlaced, TurnPurpose,
};
use silica_snapshots::Entity;

use super::{Being, Thread};
use crate::{Core, Result, entities::Addressed};

/// How many changes to prompts are remembered. One that is forgotten but still needed is found again.
const MAX_ADJUSTED: usize = 64;
/// No event of a turn is more causes away from its message. A timer's chain of causes can be far longer.
const MAX_CAUSES: usize = 32;

/// What a conversation's next turn depends on. It refers to events by position.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The finished turns, as the model is shown them.
    pub thread: Thread,
    /// All finished turns, summaries included, in the order of their messages.
    pub turns: Vec<FinishedTurn>,
    /// The project that the conversation is about.
    pub project: Option<ProjectId>,
    /// The last `resources_found`.
    pub found: Option<Seq>,
    /// The last model request. The next one is recorded as a difference from it.
    pub last_request: Option<Seq>,
    /// The changes that made a provider accept the prompts, oldest first.
    pub adjusted: Vec<PromptAdjusted>,
    /// What the finished turns' model calls cost.
    pub spent: Cost,
    /// The last `conversation_cleared`. The model is shown nothing from before it.
    pub cleared: Option<Seq>,
}

/// The first and the last event of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinishedTurn {
    /// The turn's id.
    pub turn: Seq,
    /// The position of its `turn_finished`.
    pub finished: Seq,
}

impl Entity for Conversation {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        if let Some((kept, finished)) = record.get::<TurnKept>().zip(record.envelope.cause) {
            self.keep(kept.clone(), finished);
        } else if record.is::<ConversationDeleted>() {
            *self = Self::default();
        }
    }
}

impl Addressed for Conversation {
    type Id = ConversationId;

    fn stream(id: ConversationId) -> Stream {
        Stream::Conversation(id)
    }
}

impl Conversation {
    /// Whether a finished turn belongs to this conversation.
    pub fn has_turn(&self, turn: Seq) -> bool {
        self.turns.binary_search_by_key(&turn, |finished| finished.turn).is_ok()
    }

    pub(super) fn keep(&mut self, kept: TurnKept, finished: Seq) {
        let TurnKept { turn, mut steps, summary, selected, found, last_request, spent, adjusted } = kept;
        self.spent += spent;
        let position = self.turns.partition_point(|earlier| earlier.turn < turn);
        self.turns.insert(position, FinishedTurn { turn, finished });
        self.thread.steps.append(&mut steps);
        if let Some((through, summary)) = summary {
            self.thread.summarise(through, summary);
        }
        self.project = selected.map_or(self.project, |selected| selected.project);
        self.found = found.or(self.found);
        self.last_request = last_request.or(self.last_request);
        remember(&mut self.adjusted, adjusted);
    }
}

/// Adds changes to a list of them, and forgets the oldest ones past the limit.
pub(super) fn remember(adjusted: &mut Vec<PromptAdjusted>, more: impl IntoIterator<Item = PromptAdjusted>) {
    adjusted.extend(more);
    adjusted.drain(..adjusted.len().saturating_sub(MAX_ADJUSTED));
}

/// Reads one of a being's conversations. `read` must not read an entity.
pub fn read<T>(
    core: &Core,
    being: BeingId,
    id: ConversationId,
    read: impl FnOnce(&Conversation) -> T,
) -> Result<T> {
    if id == ConversationId::first_of(being) {
        core.entity::<Being>(being).read(|being| read(&being.first))
    } else {
        core.entity::<Conversation>(id).read(read)
    }
}

/// The ids of all of a conversation's turns, oldest first. Summaries and unfinished turns are among them.
pub fn turns(core: &Core, being: BeingId, id: ConversationId) -> Result<Vec<Seq>> {
    // The open turns are read first, so that a turn which ends in between is not missed.
    let mut all: Vec<Seq> =
        core.entity::<Being>(being).read(|being| being.turns_in(id).map(|turn| turn.id).collect())?;
    read(core, being, id, |it| all.extend(it.turns.iter().map(|finished| finished.turn)))?;
    all.sort();
    all.dedup();
    Ok(all)
}

/// The project that a turn's conversation is about. Outside a conversation, it is the one selected last.
pub fn selected_project(core: &Core, being: BeingId, turn: Option<Seq>) -> Result<Option<ProjectId>> {
    let (selected, place) = core.entity::<Being>(being).read(|being| {
        match turn.and_then(|turn| being.turns.get(&turn)).filter(|turn| turn.place.is_some()) {
            Some(turn) => turn.selected.as_ref().map_or((None, turn.place), |it| (it.project, None)),
            None => (being.project, None),
        }
    })?;
    place.map_or(Ok(selected), |place| read(core, being, place.conversation, |it| it.project))
}

/// The conversation of a turn, open or finished. Work on a task, a timer or a project has none.
pub fn place_of(log: &Log, turn: Seq) -> Result<Option<Place>> {
    let record = log.record(turn)?;
    let (Stream::Being(being), Some(message)) = (record.envelope.stream, record.get::<MessageReceived>())
    else {
        return Ok(None);
    };
    if turn < log.head() && log.envelope(turn.next())?.kind == TurnPlaced::KIND {
        return Ok(log.record(turn.next())?.get::<TurnPlaced>().map(|placed| placed.place));
    }
    match message.subject {
        TurnPurpose::Summary { turn: Some(summarised), .. } if summarised < turn => place_of(log, summarised),
        _ => Ok(joins_conversation(message).then(|| Place::first_of(being))),
    }
}

/// Whether a message's turn is in a conversation by itself, and not only as the summary of a turn that is.
pub(super) fn joins_conversation(message: &MessageReceived) -> bool {
    message.surroundings.scenario == Scenario::Chat
        || matches!(message.subject, TurnPurpose::Summary { turn: None, .. })
}

/// The turn that an event is part of, or that caused it most directly.
pub fn turn_of(log: &Log, event: Seq) -> Result<Option<Seq>> {
    let mut next = Some(event);
    for _ in 0..MAX_CAUSES {
        let Some(seq) = next else { break };
        let envelope = log.envelope(seq)?;
        if envelope.kind == MessageReceived::KIND {
            return Ok(Some(seq));
        }
        next = envelope.cause.filter(|&cause| cause < seq && cause > Seq::START);
    }
    Ok(None)
}

/// The conversation of the turn that an event is part of.
pub fn place_of_event(log: &Log, event: Seq) -> Result<Option<Place>> {
    turn_of(log, event)?.map_or(Ok(None), |turn| place_of(log, turn))
}
