//! What a plan does to each event, decided in one pass over the log.

mod hashes;
mod texts;

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use serde_json::Value;
use silica_core::{Core, Error, Result, forget::Target};
use silica_events::{
    CallEvent, CallOutcome, Envelope, ErrorCode, Event, FORGOTTEN, FileEvent, Finder, Hash, LogError,
    MemoryEvent, MessageReceived, ModelEvent, Owner, Record, Seq, Stream, TurnEvent, TurnPurpose,
};

use super::{
    Plan,
    requests::{Positions, Shown},
    rows::Markers,
};

/// How many of the changed events are listed.
const MAX_LISTED: usize = 100;
/// The results of these tools may name a project.
const LISTING_TOOLS: [&str; 5] = ["project", "chat", "log", "memory", "read_result"];

/// What changed in the log.
#[derive(Debug, Default)]
pub struct Tally {
    /// How many events of each kind lost text.
    pub kinds: BTreeMap<String, u64>,
    /// The first of them.
    pub listed: Vec<Envelope>,
    /// How many summaries were dropped.
    pub summaries: u64,
    /// How many other events lost a hash or a signature, or repeat no text but are changed with one that does.
    pub related: u64,
    /// How many of all these were stored without a salt.
    pub unsalted: u64,
}

pub(super) struct Redactor<'a> {
    core: &'a Core,
    plan: &'a Plan,
    target: &'a Target,
    quotes: Option<Finder>,
    /// The record of this forgetting's first pass. Later requests were built without what it erased.
    earlier: Seq,
    /// The events that lose all their text.
    blanked: Shown,
    /// The events whose text changes, including those.
    changed: Shown,
    /// The requests that showed a changed event.
    tainted: Positions,
    /// The events that may repeat a quote.
    exposed: Positions,
    /// The calls whose results repeat a blanked event.
    rereads: Positions,
    /// The turns that opened with a blanked note about an undo.
    told: Positions,
    /// The open summary turns, each with whether it has seen a blanked event.
    summaries: BTreeMap<Seq, bool>,
    /// The unanswered requests that showed a blanked event.
    unanswered: BTreeSet<Seq>,
    /// The projects whose boards change.
    boards: BTreeSet<Owner>,
    /// The hashes of the file contents that were made of forgotten text.
    contents: BTreeSet<Hash>,
    /// The `data_sent` events that lose their hashes.
    sends: Positions,
    markers: Markers,
    pub tally: Tally,
}

impl<'a> Redactor<'a> {
    pub fn new(core: &'a Core, plan: &'a Plan, target: &'a Target, earlier: Seq) -> Result<Self> {
        let quotes = match plan.project_id() {
            Some(_) => Finder::to_forget(&plan.quotes),
            None => Finder::exact(&plan.quotes.iter().map(|it| (it.clone(), FORGOTTEN.to_owned())).collect()),
        };
        let quotes = Some(quotes.map_err(Error::other)?).filter(|_| !plan.quotes.is_empty());
        let (blanked, changed, tainted, exposed, rereads, summaries, unanswered, boards, tally) =
            Default::default();
        let markers = Markers::new(core.log.head());
        Ok(Self {
            core,
            plan,
            target,
            quotes,
            earlier,
            blanked,
            changed,
            tainted,
            exposed,
            rereads,
            told: Positions::default(),
            summaries,
            unanswered,
            boards,
            contents: plan.contents.clone(),
            sends: Positions::default(),
            markers,
            tally,
        })
    }

    /// The requests and summary turns that have seen a blanked event, and whose end the pass has not seen.
    pub fn in_flight(&self) -> BTreeSet<Seq> {
        let summaries = self.summaries.iter().filter(|(_, has_seen)| **has_seen).map(|(turn, _)| turn);
        summaries.chain(&self.unanswered).copied().collect()
    }

    /// The new body of the next event, if it gets one.
    pub fn edit(&mut self, record: &Record, body: &[u8]) -> Result<Option<Event>, LogError> {
        let failed = |error: Error| LogError::Unstorable(format!("event {}: {error}", record.seq()));
        let Some(old) = &record.event else {
            if self.plan.project_id().map(Owner::Project) == Some(record.envelope.owner) {
                self.changed.events.insert(record.seq());
            }
            return Ok(None);
        };
        self.follow(record, old, body);
        let reworded = self.reword(record, old, body).map_err(failed)?.filter(|new| new != old);
        if reworded.is_some() {
            self.changed.events.insert(record.seq());
            self.boards.extend(
                matches!(record.envelope.stream, Stream::Project(_)).then_some(record.envelope.owner),
            );
            *self.tally.kinds.entry(record.envelope.kind.name().to_owned()).or_default() += 1;
            self.tally.listed.extend((self.tally.listed.len() < MAX_LISTED).then(|| record.envelope.clone()));
        }
        let adjusted =
            self.adjust(record, reworded.as_ref().unwrap_or(old), reworded.is_some()).map_err(failed)?;
        let adjusted = adjusted.filter(|new| new != old);
        self.tally.related += u64::from(adjusted.is_some() && reworded.is_none());
        let new = adjusted.or(reworded);
        if new.is_some()
            && old.has_text() == Ok(true)
            && old.encode().is_ok_and(|bare| bare.len() == body.len())
        {
            self.tally.unsalted += 1;
        }
        Ok(new)
    }

    /// Notes what an event has seen or repeats.
    fn follow(&mut self, record: &Record, event: &Event, body: &[u8]) {
        let (seq, cause) = (record.seq(), record.envelope.cause.unwrap_or_default());
        let project = self.plan.project_id();
        let mut is_blanked = self.plan.events.contains(&seq);
        let mut is_exposed = self.exposed.contains(cause) || self.plan.sources.contains(&seq);
        match event {
            Event::Turn(TurnEvent::MessageReceived(MessageReceived { subject, surroundings, .. })) => {
                self.summaries.extend(matches!(subject, TurnPurpose::Summary { .. }).then_some((seq, false)));
                is_exposed |= project.is_some() && surroundings.project == project;
            }
            Event::Model(ModelEvent::ModelRequested(request)) if seq < self.earlier => {
                if self.changed.by(seq, request) {
                    self.tainted.insert(seq);
                }
                if self.blanked.by(seq, request) {
                    is_exposed = true;
                    self.unanswered.insert(seq);
                    request
                        .turn
                        .and_then(|turn| self.summaries.get_mut(&turn))
                        .into_iter()
                        .for_each(|it| *it = true);
                }
            }
            Event::Model(ModelEvent::ModelResponded(response)) => {
                let is_summary = response.turn.is_some_and(|turn| self.summaries.contains_key(&turn));
                let is_dropped = self.unanswered.remove(&cause) && is_summary;
                self.tally.summaries += u64::from(is_dropped && !is_blanked && response.text != FORGOTTEN);
                is_blanked |= is_dropped;
            }
            Event::Model(ModelEvent::ModelFailed(_)) => _ = self.unanswered.remove(&cause),
            Event::Call(CallEvent::ToolCalled(called)) => {
                is_exposed |= project.is_some() && LISTING_TOOLS.contains(&called.tool.as_str());
                let reread =
                    (called.tool == "read_result").then(|| number_in(&called.arguments.to_value()["call"]));
                if reread.flatten().is_some_and(|call| self.blanked.events.contains(call)) {
                    self.rereads.insert(seq);
                }
            }
            Event::Call(CallEvent::ToolFinished(finished)) => {
                is_blanked |= self.rereads.contains(cause);
                // An error may list the projects that there are.
                is_exposed |= project.is_some()
                    && matches!(finished.outcome, CallOutcome::Error { code: ErrorCode::NotFound, .. });
                if finished.images.iter().any(|&image| self.changed.events.contains(image)) {
                    self.changed.events.insert(seq);
                }
            }
            Event::Call(CallEvent::BytesStored(stored)) if !self.plan.contents.is_empty() => {
                is_blanked |= self.plan.contents.contains(&Hash::of(&stored.bytes));
            }
            Event::File(FileEvent::DifferenceStored(stored)) => {
                is_blanked |=
                    self.plan.contents.contains(&stored.hash) || self.changed.events.contains(stored.base);
            }
            // The note quotes the undone turn's message, and names what that turn made.
            Event::File(FileEvent::UndoNoted(noted)) => {
                is_blanked |= self.blanked.events.contains(noted.turn)
            }
            Event::File(FileEvent::UndoTold(told)) if self.blanked.events.contains(told.note) => {
                self.told.insert(cause)
            }
            Event::Memory(MemoryEvent::MemoryRestored(restored)) => {
                is_blanked |= self.blanked.events.contains(restored.memory);
            }
            _ => {}
        }
        is_exposed |= project.is_some_and(|id| memmem::find(body, id.to_string().as_bytes()).is_some());
        if is_blanked {
            self.blanked.events.insert(seq);
            self.changed.events.insert(seq);
        }
        if is_exposed {
            self.exposed.insert(seq);
        }
    }
}

/// The position in an id such as `memory-12`, or a bare one.
fn number_in(id: &Value) -> Option<Seq> {
    let in_text = || id.as_str()?.rsplit('-').next()?.parse().ok();
    id.as_u64().or_else(in_text).map(Seq)
}
