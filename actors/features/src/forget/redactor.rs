//! What a plan does to each event, decided in one pass over the log.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use serde_json::Value;
use silica_core::{Core, Error, Result, forget::Target, seal};
use silica_events::{
    BoardEvent, BoardShown, CallEvent, CallOrigin, CallOutcome, CodeInstalled, ConversationEvent,
    CuratorBriefed, DataSent, EngineEvent, Envelope, ErrorCode, Event, FORGOTTEN, FileEvent, Finder, Hash,
    Kind, LogError, MemoryEvent, MemoryRestored, MemoryWritten, MessageReceived, ModelEvent, NoticePosted,
    OutboundEvent, Owner, PathChange, PathState, Payload, Record, ScriptEvent, Seq, Stream, SummaryKept,
    TaskBriefed, TimerEvent, ToolCalled, ToolFinished, TurnEvent, TurnFinished, TurnKept, TurnOutcome,
    TurnPurpose, TurnStarted, Way,
};

use super::{
    Plan,
    fields::{self, Field},
    plan,
    requests::{Positions, Shown},
    rows::Markers,
};

/// How many of the changed events are listed.
const MAX_LISTED: usize = 100;
/// The engine composes these from other events.
const COMPOSED: [Kind; 5] =
    [TurnStarted::KIND, NoticePosted::KIND, TaskBriefed::KIND, CuratorBriefed::KIND, BoardShown::KIND];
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

    /// The event without the forgotten text, unless it has none.
    fn reword(&mut self, record: &Record, old: &Event, body: &[u8]) -> Result<Option<Event>> {
        let (mut new, is_blanked) = (None, self.blanked.events.contains(record.seq()));
        if is_blanked {
            new = Some(self.blank(old)?);
        } else if !self.blanked.events.is_empty() {
            new = self.without_copies(old, body);
        }
        if !is_blanked && self.may_quote(record) && self.quotes.as_ref().is_some_and(|it| it.is_in(body)) {
            new = self.without_quotes(new.as_ref().unwrap_or(old))?.or(new);
        }
        if self.target.finder().is_some() {
            new = self.without_texts(record, new.as_ref().unwrap_or(old), body)?.or(new);
        }
        Ok(new)
    }

    fn blank(&mut self, event: &Event) -> Result<Event> {
        let blanked = fields::map(event, |field| {
            fields::blank(&field, || match (&field, event) {
                (Field::Text(text, _), Event::Database(_)) => self.markers.of(text),
                _ => FORGOTTEN.to_owned(),
            })
        });
        let mut new = blanked.map_err(Error::other)?.unwrap_or_else(|| event.clone());
        match &mut new {
            Event::Model(ModelEvent::ModelResponded(response)) => response.reasoning = None,
            Event::Call(CallEvent::ToolFinished(ToolFinished {
                outcome: CallOutcome::Result(result),
                ..
            })) => {
                *result = Value::from(FORGOTTEN).into();
            }
            Event::Call(CallEvent::BytesStored(stored)) => stored.bytes = FORGOTTEN.into(),
            Event::File(FileEvent::DifferenceStored(stored)) => stored.bytes = FORGOTTEN.into(),
            Event::Memory(
                MemoryEvent::MemoryWritten(MemoryWritten { key, content, .. })
                | MemoryEvent::MemoryRestored(MemoryRestored { key, content, .. }),
            ) => (*key, *content) = (None, FORGOTTEN.to_owned()),
            Event::Database(write) => self.markers.replace_numbers(write, false, is_code),
            _ => {}
        }
        Ok(new)
    }

    /// Blanks what a search result or a turn's preface copied from a blanked event, which it names.
    fn without_copies(&self, event: &Event, body: &[u8]) -> Option<Event> {
        let is_blanked = |seq: Seq| self.blanked.events.contains(seq);
        if let Some(started) = TurnStarted::of(event) {
            let excerpts = started.preface.split("(event ").skip(1);
            let excerpts = excerpts.filter_map(|rest| rest.split_once(')')?.0.parse().ok().map(Seq));
            let is_copy = excerpts.chain(started.recalled.iter().copied()).any(is_blanked);
            return is_copy.then(|| TurnStarted { preface: FORGOTTEN.to_owned(), ..started.clone() }.into());
        }
        let ToolFinished { outcome: CallOutcome::Result(result), images } = ToolFinished::of(event)? else {
            return None;
        };
        [r#""id":""#, r#""seq":"#, r#""turn":"#]
            .iter()
            .find(|name| memmem::find(body, name.as_bytes()).is_some())?;
        let mut result = result.to_value();
        let outcome = blank_items(&mut result, &is_blanked).then(|| CallOutcome::Result(result.into()))?;
        Some(ToolFinished { outcome, images: images.clone() }.into())
    }

    /// Quotes are replaced in what was said, and never in work that has yet to run or in what others made.
    fn may_quote(&self, record: &Record) -> bool {
        let Envelope { seq, kind, stream, cause, .. } = record.envelope;
        let is_project = self.plan.project_id().is_some();
        let is_copy = match &record.event {
            Some(Event::Call(CallEvent::BytesStored(_)) | Event::File(FileEvent::DifferenceStored(_))) => {
                !is_project && !self.plan.keeps_work && !self.blanked.events.is_empty()
            }
            Some(Event::Being(_) | Event::File(_) | Event::Call(CallEvent::FileChanging(_))) => false,
            Some(Event::Memory(_)) => !is_project && !self.plan.keeps_work && self.exposed.contains(seq),
            Some(Event::Model(ModelEvent::ModelResponded(_))) if is_project => {
                self.exposed.contains(seq) || cause.is_some_and(|request| self.tainted.contains(request))
            }
            _ if COMPOSED.contains(&kind) && !is_project && !self.blanked.events.is_empty() => true,
            _ => plan::is_said(stream) && self.exposed.contains(seq),
        };
        let waits = || record.get::<ToolCalled>().is_some() && self.core.log.work(seq).is_some();
        is_copy && (!waits() || self.plan.destroyed_by == Some(seq))
    }

    fn without_quotes(&self, event: &Event) -> Result<Option<Event>> {
        let Some(quotes) = &self.quotes else { return Ok(None) };
        let replace = |text: &str| replace_words(quotes, text);
        let edited = fields::map(event, |field| match field {
            Field::Text(text, is_structural) => replace(text).filter(|_| !is_structural),
            Field::Json(mut json) => fields::map_json(&mut json, false, &replace).then(|| json.to_string()),
            Field::Bytes(bytes) => quotes.is_in(bytes).then(|| FORGOTTEN.to_owned()),
        });
        edited.map_err(Error::other)
    }

    fn without_texts(&mut self, record: &Record, event: &Event, body: &[u8]) -> Result<Option<Event>> {
        let (target, home, markers) = (self.target, &self.core.home, &mut self.markers);
        let in_plain = |text: &str| {
            Some(String::from_utf8_lossy(&target.finder()?.replace(text.as_bytes())?).into_owned())
        };
        let mut new = match event {
            Event::Script(ScriptEvent::CodeInstalled(code)) => {
                let source = seal::open(home, code.being, code.role, &code.sealed).ok();
                let sealed = source
                    .and_then(|it| in_plain(&it))
                    .map(|it| seal::seal(home, code.being, code.role, &it));
                sealed.transpose()?.map(|sealed| CodeInstalled { sealed, ..code.clone() }.into())
            }
            Event::Database(write) => {
                let mut write = write.clone();
                markers.replace_numbers(&mut write, true, |number| target.is_in(number.as_bytes()));
                Some(Event::Database(write)).filter(|new| new != event)
            }
            _ => None,
        };
        if !target.is_in(body) && memmem::find(body, seal::SEALED_START.as_bytes()).is_none() {
            return Ok(new);
        }
        let replace = |text: &str| {
            let resealed =
                seal::map_sealed(home, text, |code| seal::seal_text(home, &in_plain(&code?)?).ok());
            in_plain(&resealed).or_else(|| (resealed != text).then(|| resealed.into_owned()))
        };
        let edited = fields::map(new.as_ref().unwrap_or(event), |field| match field {
            Field::Text(text, _) if matches!(event, Event::Database(_)) => {
                Some(replace(text)?.replace(FORGOTTEN, &markers.of(text)))
            }
            Field::Text(text, _) => replace(text),
            Field::Json(mut json) => {
                let is_changed = fields::map_json(&mut json, true, &replace);
                // The text may span a key and its value.
                match json.to_string() {
                    rest if target.finder()?.is_in(rest.as_bytes()) => {
                        fields::blank(&Field::Json(json), String::new)
                    }
                    rest => is_changed.then_some(rest),
                }
            }
            Field::Bytes(bytes) => target.is_in(bytes).then(|| FORGOTTEN.to_owned()),
        });
        new = edited.map_err(Error::other)?.or(new);
        // These would be of no use, or do harm, with a marker in them.
        match &mut new {
            Some(Event::Engine(EngineEvent::SettingChanged(setting))) => {
                (setting.value, setting.file_value) = (None, None)
            }
            Some(Event::Timer(TimerEvent::TimerSet(timer))) if timer.zone.contains(FORGOTTEN) => {
                timer.zone = "UTC".into()
            }
            Some(Event::Call(CallEvent::ToolCalled(called)))
                if self.core.log.work(record.seq()).is_some() =>
            {
                called.defect = Some("a part of its arguments was forgotten".to_owned());
            }
            _ => {}
        }
        Ok(new)
    }

    /// The event without the hashes and signatures that were made of forgotten text, and without a dropped
    /// summary's effect.
    fn adjust(&mut self, record: &Record, event: &Event, is_reworded: bool) -> Result<Option<Event>> {
        let (seq, cause) = (record.seq(), record.envelope.cause.unwrap_or_default());
        let is_changed = |event: Seq| self.changed.events.contains(event);
        let has_stale_hash = match event {
            Event::Model(ModelEvent::ModelRequested(_)) => self.tainted.contains(seq),
            Event::Model(ModelEvent::ModelResponded(response)) => {
                if !is_reworded && !self.tainted.contains(cause) {
                    return Ok(None);
                }
                let mut response = response.clone();
                response.drop_signatures();
                // The calls of a response are signed with it.
                self.tainted.insert(seq);
                return Ok(Some(response.into()));
            }
            Event::Call(CallEvent::ToolCalled(called)) if self.tainted.contains(cause) || is_reworded => {
                self.tainted.insert(seq);
                let mut called = called.clone();
                if let CallOrigin::Model { verbatim, .. } = &mut called.origin {
                    *verbatim = None;
                }
                return Ok(Some(called.into()));
            }
            Event::Turn(TurnEvent::TurnFinished(finished))
                if self.summaries.remove(&finished.turn).is_some() =>
            {
                // A summary that failed replaces nothing, so the steps come back and are summarised again.
                let is_dropped = matches!(finished.outcome, TurnOutcome::Replied { reply } if self.blanked.events.contains(reply));
                let (code, message) = (ErrorCode::Failed, "the summary was forgotten".to_owned());
                let outcome = TurnOutcome::Failed { code, message, needs_user: false };
                return Ok(is_dropped.then(|| TurnFinished { outcome, ..finished.clone() }.into()));
            }
            Event::Conversation(ConversationEvent::TurnKept(kept)) => {
                let summary = kept.summary.filter(|&(_, summary)| !self.blanked.events.contains(summary));
                return Ok((summary != kept.summary).then(|| TurnKept { summary, ..kept.clone() }.into()));
            }
            Event::Memory(MemoryEvent::SummaryKept(kept)) if self.blanked.events.contains(kept.summary) => {
                return Ok(Some(SummaryKept { bytes: 0, ..kept.clone() }.into()));
            }
            // A card whose hash is unknown is signed again. A comment's hash is its id on the relays.
            Event::Board(BoardEvent::BoardSigned(signed)) if self.boards.contains(&record.envelope.owner) => {
                let mut signed = signed.clone();
                signed
                    .changed
                    .iter_mut()
                    .filter(|it| it.parent.is_none())
                    .for_each(|it| it.digest = Hash::default());
                return Ok(Some(signed.into()));
            }
            Event::Outbound(OutboundEvent::DataSent(sent)) => {
                let is_stale = is_reworded || self.may_hold_forgotten(sent, cause);
                if is_stale {
                    self.sends.insert(seq);
                }
                is_stale
            }
            Event::Outbound(OutboundEvent::SendEnded(ended)) => {
                let hash = ended.content.and_then(|content| content.blake3);
                self.sends.contains(cause) || hash.is_some_and(|hash| self.contents.contains(&hash))
            }
            _ => {
                let is_forgotten = |state: &PathState| match state {
                    PathState::File(file) => self.plan.contents.contains(&file.hash),
                    PathState::Logged { content, .. } => is_changed(*content),
                    _ => false,
                };
                let is_about_one = |change: &PathChange| matches!(change, PathChange::Set { before, after, .. } if is_forgotten(before) || is_forgotten(after));
                let has_forgotten_file = plan::path_changes(event).iter().any(is_about_one);
                let is_all_stale = is_reworded || is_changed(cause);
                for change in plan::path_changes(event).iter() {
                    if let PathChange::Set { after: PathState::File(file), .. } = change
                        && (is_all_stale || is_about_one(change))
                    {
                        self.contents.insert(file.hash);
                    }
                }
                // The other files of the event keep their hashes, so that they can still be undone.
                if let Event::File(FileEvent::PathsChanged(changed)) = event
                    && has_forgotten_file
                    && !is_all_stale
                {
                    let mut changed = changed.clone();
                    for change in changed.changes.iter_mut().filter(|change| is_about_one(change)) {
                        let PathChange::Set { before, after, .. } = change else { continue };
                        for state in [before, after] {
                            if let PathState::File(file) = state {
                                file.hash = Hash::default();
                            }
                        }
                    }
                    return Ok(Some(changed.into()));
                }
                is_all_stale || has_forgotten_file
            }
        };
        if has_stale_hash { fields::without_hashes(event).map_err(Error::other) } else { Ok(None) }
    }

    /// Whether what was sent may have held forgotten text. A command or a page composes what it sends out of sight,
    /// so it is enough that the model had seen the text.
    fn may_hold_forgotten(&self, sent: &DataSent, cause: Seq) -> bool {
        let is_composed = matches!(sent.way, Way::Model | Way::Command | Way::Browser) && sent.file.is_none();
        let board = sent.project.filter(|_| sent.way == Way::Relay).map(Owner::Project);
        sent.carries.iter().chain([&cause]).any(|&event| self.changed.events.contains(event))
            || (is_composed && self.tainted.contains(cause))
            // A search's query names no event that it came from.
            || (sent.way == Way::Embeddings && sent.carries.is_empty() && !self.changed.events.is_empty())
            || sent.content.blake3.is_some_and(|hash| self.contents.contains(&hash))
            || board.is_some_and(|board| self.boards.contains(&board) || self.core.log.is_erased(board))
    }
}

/// A number of this length may be a PIN or that of a phone or a card, and is no id of a row.
fn is_code(number: &str) -> bool {
    number.len() >= 6
}

/// The position in an id such as `memory-12`, or a bare one.
fn number_in(id: &Value) -> Option<Seq> {
    let in_text = || id.as_str()?.rsplit('-').next()?.parse().ok();
    id.as_u64().or_else(in_text).map(Seq)
}

/// Blanks the texts of each object that names a blanked event as its source. Returns whether there was one.
fn blank_items(value: &mut Value, is_blanked: &impl Fn(Seq) -> bool) -> bool {
    let is_own_id =
        |id: &str| ["memory-", "event-", "note-", "triple-", "task-"].iter().any(|it| id.starts_with(it));
    let source = match &*value {
        item if item["id"].as_str().is_some_and(is_own_id) => number_in(&item["id"]),
        item if item["stream"].is_string() && item["kind"].is_string() => number_in(&item["seq"]),
        item if !item["conversation"].is_null() => number_in(&item["turn"]),
        _ => None,
    };
    match value {
        Value::Object(fields) if source.is_some_and(is_blanked) => {
            let kept = ["id", "seq", "turn", "kind", "time", "stream", "conversation"];
            let texts = fields.iter_mut().filter(|(name, _)| !kept.contains(&name.as_str()));
            texts
                .filter(|(_, it)| it.is_string() || it.is_array() || it.is_object())
                .for_each(|(_, it)| *it = FORGOTTEN.into());
            true
        }
        Value::Object(fields) => fields.values_mut().fold(false, |any, it| blank_items(it, is_blanked) | any),
        Value::Array(items) => items.iter_mut().fold(false, |any, it| blank_items(it, is_blanked) | any),
        _ => false,
    }
}

/// Replaces what `finder` finds, except inside a longer word.
fn replace_words(finder: &Finder, text: &str) -> Option<String> {
    let is_word =
        |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let splits_word = |at: usize| is_word(at.checked_sub(1)) && is_word(Some(at));
    let (mut replaced, mut copied) = (String::new(), 0);
    for (place, marker) in finder.find(text.as_bytes()) {
        if !splits_word(place.start) && !splits_word(place.end) {
            replaced.extend([text.get(copied..place.start)?, marker]);
            copied = place.end;
        }
    }
    Some(replaced + text.get(copied..)?).filter(|_| copied > 0)
}
