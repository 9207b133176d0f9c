//! The events that a turn caused, sorted into those that can be undone and those that can't.

use std::collections::{BTreeMap, BTreeSet};

use silica_events::{
    BeingEvent, CallEvent, CallOrigin, CallOutcome, EngineEvent, Envelope, Event, FORGOTTEN, FileChanging,
    FileEvent, FolderCompared, FolderWatched, HistoryEvent, MessageReceived, Owner, PathChange, PathState,
    PathsChanged, PermissionEvent, Record, Seq, Stream, TimerFired, ToolCalled, ToolFinished, TurnEvent,
    TurnFinished, TurnPurpose, TurnUndone,
};

use super::{Effect, Fate, Reversal, Undo};
use crate::{Core, Error, Result, text};

/// One change to a path.
#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    /// The position of the event that records the change.
    pub id: Seq,
    /// The owner of that event.
    pub owner: Owner,
    /// The change.
    pub change: PathChange,
    /// The call that made the change.
    pub call: Seq,
    /// Whether that call failed, so that the change may not have been made.
    pub is_doubtful: bool,
}

impl FileChange {
    /// The changes that an event records.
    pub fn of(record: &Record) -> Vec<Self> {
        let Envelope { seq: id, owner, cause, .. } = record.envelope;
        let listed = record.get::<PathsChanged>().into_iter().flat_map(|changed| changed.changes.clone());
        let changes = record.get::<FileChanging>().map(PathChange::from).into_iter().chain(listed);
        let call = cause.unwrap_or_default();
        changes.map(|change| Self { id, owner, change, call, is_doubtful: false }).collect()
    }
}

/// What one turn did, without the turns that it set off.
#[derive(Debug)]
pub struct Trail {
    /// The turn, or a call that belongs to none.
    pub turn: Seq,
    /// The turn's changes to paths, in order.
    pub files: Vec<FileChange>,
    /// The changes that can't be undone.
    pub lasting: Vec<Reversal>,
    events: BTreeSet<Seq>,
    /// Those events, by their stream.
    pub(super) by_stream: BTreeMap<Stream, BTreeSet<Seq>>,
    /// The streams in which the turn made a reversible change.
    pub(super) streams: BTreeSet<Stream>,
    /// The calls that began an external effect other than a file change or a nested call.
    external_calls: BTreeSet<Seq>,
    /// For each call that ran a command, the folders that were watched and the places that were not.
    commands: BTreeMap<Seq, (Vec<String>, Vec<String>)>,
    /// The folders that were saved before a command, and whose comparison has not been read yet.
    watches: BTreeMap<Seq, String>,
}

impl Trail {
    /// Reads the events that a turn caused. It blocks.
    pub fn of(core: &Core, turn: Seq) -> Result<Self> {
        let first = core.log.record(turn)?;
        check_start(core, &first)?;
        let (files, lasting, by_stream, streams, external_calls, commands, watches) = Default::default();
        let events = BTreeSet::from([turn]);
        let mut trail =
            Self { turn, files, lasting, events, by_stream, streams, external_calls, commands, watches };
        let (head, mut reached, mut last) = (core.log.head(), turn, None);
        loop {
            let until = last.filter(|_| trail.watches.is_empty()).unwrap_or(head);
            let Some(seq) = core.log.next_caused_by(&trail.events, reached, until)? else { break };
            let (record, has_ended) = (core.log.record(seq)?, last.is_some_and(|last| seq > last));
            reached = seq;
            // Only changes to files are followed after a turn's end, and of an undo.
            let is_about_files = record.is::<PathsChanged>() || record.is::<FolderCompared>();
            if (has_ended || first.is::<TurnUndone>()) && !is_about_files {
                continue;
            }
            if !record.is::<TimerFired>() {
                trail.add_event(core, &record)?;
            }
            let ends_call = record.is::<ToolFinished>() && record.envelope.cause == Some(turn);
            if ends_call || record.get::<TurnFinished>().is_some_and(|finished| finished.turn == turn) {
                last = Some(core.log.end_of_batch(record.seq())?);
            }
        }
        for change in trail.files.iter().filter(|change| !trail.commands.contains_key(&change.call)) {
            trail.external_calls.remove(&change.call);
        }
        for call in std::mem::take(&mut trail.external_calls) {
            let what = core.log.record(call)?.get::<ToolCalled>().map_or_else(
                || "a call".to_owned(),
                |called| format!("{} {}", called.tool, text::brief(called.arguments.as_str())),
            );
            let (folders, unwatched) = trail.commands.remove(&call).unwrap_or_default();
            let mut detail = match folders.as_slice() {
                [] => format!("{what} acted outside the engine"),
                folders => format!("whatever {what} did outside {}", folders.join(" and ")),
            };
            if !unwatched.is_empty() {
                detail += &format!(", or in {}", text::list(unwatched));
            }
            trail.add_irreversible("call", call, detail);
        }
        Ok(trail)
    }

    /// Whether the turn caused this event.
    pub fn contains(&self, event: Seq) -> bool {
        self.events.contains(&event)
    }

    fn add_event(&mut self, core: &Core, record: &Record) -> Result<()> {
        let (seq, stream) = (record.seq(), record.envelope.stream);
        if let Some(message) = record.get::<MessageReceived>() {
            return self.add_message(core, record, message);
        }
        if let Some(Event::History(HistoryEvent::TurnUndone(undone))) = &record.event {
            self.external_calls.remove(&record.envelope.cause.unwrap_or_default());
            let detail = format!("it undid {}; `silica undo {seq}` reverses that for files", undone.turn);
            self.add_irreversible(Reversal::UNDO, seq, detail);
            return Ok(());
        }
        self.events.insert(seq);
        self.by_stream.entry(stream).or_default().insert(seq);
        let Some(event) = &record.event else {
            if record.is::<ToolCalled>() {
                self.add_irreversible("call", seq, "it belongs to a project that was destroyed");
            }
            return Ok(());
        };
        match core.registry().all::<dyn Undo>().iter().find_map(|feature| feature.classify(stream, event)) {
            Some(Effect::Reversible) => _ = self.streams.insert(stream),
            Some(Effect::Bookkeeping) => {}
            Some(Effect::Permanent(kind, detail)) => self.add_irreversible(kind, seq, detail),
            None => self.add_core_event(record, event),
        }
        Ok(())
    }

    fn add_core_event(&mut self, record: &Record, event: &Event) {
        let Envelope { seq, stream, kind, cause, .. } = record.envelope;
        let cause = cause.unwrap_or_default();
        match event {
            Event::Call(CallEvent::FileChanging(_)) | Event::File(FileEvent::PathsChanged(_))
                if record.is_redacted && !has_whole_paths(record) =>
            {
                self.add_irreversible("file", seq, "a part of the change was forgotten");
            }
            Event::Call(CallEvent::FileChanging(_)) | Event::File(FileEvent::PathsChanged(_)) => {
                self.files.extend(FileChange::of(record));
            }
            Event::File(FileEvent::FolderWatched(FolderWatched { folder })) => {
                self.commands.entry(cause).or_default();
                self.watches.insert(seq, folder.clone());
            }
            Event::File(FileEvent::FolderCompared(FolderCompared { watch, unwatched, failure })) => {
                let folder = self.watches.remove(watch).unwrap_or_default();
                let (folders, places) = self.commands.entry(cause).or_default();
                match failure {
                    Some(why) => places.push(format!("{folder} (not kept: {why})")),
                    None => folders.push(folder),
                }
                places.extend_from_slice(unwatched);
            }
            Event::Call(CallEvent::EffectStarted(_)) => _ = self.external_calls.insert(cause),
            // A script has external effects only through its calls, which are listed separately.
            Event::Call(CallEvent::ToolCalled(ToolCalled { origin: CallOrigin::Script, .. })) => {
                self.external_calls.remove(&cause);
            }
            // A command's changes were seen, so they are certain even if it failed.
            Event::Call(CallEvent::ToolFinished(ToolFinished {
                outcome: CallOutcome::Error { .. }, ..
            })) if !self.commands.contains_key(&cause) => {
                let own = self.files.iter_mut().filter(|change| change.call == cause);
                own.for_each(|change| change.is_doubtful = true);
            }
            // A notice from no being is the engine's own, such as the one about a model's price.
            Event::Engine(EngineEvent::NoticePosted(notice)) if notice.being.is_none() => {}
            Event::Engine(EngineEvent::NoticePosted(_)) => {
                self.add_irreversible("message", seq, "it went to the user's inbox")
            }
            event if is_bookkeeping(event) => {}
            _ => self.add_irreversible("event", seq, format!("{kind} in {stream} stays")),
        }
    }

    fn add_message(&mut self, core: &Core, record: &Record, message: &MessageReceived) -> Result<()> {
        // An open turn on a task is cancelled when that task is undone.
        let goes_with_task =
            matches!(message.subject, TurnPurpose::Task { .. }) && core.log.work(record.seq()).is_some();
        if let Stream::Being(being) = record.envelope.stream
            && !goes_with_task
            && !matches!(message.subject, TurnPurpose::Summary { .. })
        {
            let name = core.being_entry(being)?.name;
            self.add_irreversible(
                "turn",
                record.seq(),
                format!("it woke {name}; that turn is undone by itself"),
            );
        }
        Ok(())
    }

    fn add_irreversible(&mut self, kind: &str, id: Seq, detail: impl Into<String>) {
        self.lasting.push(Reversal::new(kind, id, Fate::Irreversible, detail));
    }
}

/// Whether a forgetting has left all paths of a `paths_changed` as they were. Then it took only contents and
/// hashes, which concerns only their own files.
fn has_whole_paths(record: &Record) -> bool {
    let is_whole = |path: &String| path.starts_with('/') && !path.contains(FORGOTTEN);
    let is_kept = |state: &PathState| !matches!(state, PathState::Link(target) if target.contains(FORGOTTEN));
    record.get::<PathsChanged>().is_some_and(|changed| {
        changed.changes.iter().all(|change| match change {
            PathChange::Set { path, before, .. } => is_whole(path) && is_kept(before),
            PathChange::Move { from, to } => is_whole(from) && is_whole(to),
        })
    })
}

fn check_start(core: &Core, first: &Record) -> Result<()> {
    let (id, kind) = (first.seq(), first.envelope.kind);
    let is_direct = first.is::<ToolCalled>() && first.envelope.cause.is_none();
    if !first.is::<MessageReceived>() && !is_direct && !first.is::<TurnUndone>() {
        return Err(Error::invalid(format!(
            "event {id} is a {kind}; give a turn, which is the position of its message_received, a call \
             of your own, or an undo. `silica audit why {id}` shows which it belongs to"
        )));
    }
    if core.log.work(id).is_some() {
        return Err(Error::conflict(format!("{id} has not ended; wait for it, or cancel it")));
    }
    Ok(())
}

/// Whether an event only records the turn's progress. Every other event that is not reversed is listed, so
/// that a new kind of event is never silently ignored.
fn is_bookkeeping(event: &Event) -> bool {
    match event {
        Event::Turn(event) => !matches!(event, TurnEvent::TurnCancelRequested(_)),
        Event::Conversation(_) | Event::File(_) => true,
        Event::Model(_) | Event::Cost(_) | Event::Call(_) | Event::Notification(_) => true,
        Event::Channel(_) | Event::Redaction(_) | Event::Outbound(_) => true,
        Event::Permission(event) => {
            !matches!(event, PermissionEvent::RuleAdded(_) | PermissionEvent::RuleRemoved(_))
        }
        Event::Being(event) => matches!(event, BeingEvent::ProjectSelected(_)),
        Event::Engine(event) => matches!(event, EngineEvent::WorkerRestarted(_)),
        _ => false,
    }
}
