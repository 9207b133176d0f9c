//! Reading from the log which files a turn put into its prompts.
//!
//! It knows the files that the engine itself read for the model. What a command or a script prints of a file is text
//! like any other.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use silica_core::Result;
use silica_events::{
    CallOutcome, FileAttached, MessageReceived, ModelRequested, ModelResponded, PermissionDecided,
    PermissionType, Record, Seq, ToolCalled, ToolFinished, TurnFinished, Verdict, Way,
};

use super::{
    permit::{Permit, Permits},
    sent::SentItem,
};

/// How a file came into a prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    Read,
    /// The lines that a search found in it, or in the files below it.
    Searched,
    Attached,
    /// A folder's guide, or the descriptions of skills.
    Instructions,
}

pub struct PromptedFile {
    pub path: String,
    pub entry: Entry,
    /// What let the being read it. An attachment needs nothing.
    pub permit: Option<Arc<Permit>>,
}

#[derive(Default)]
struct Turn {
    files: Vec<PromptedFile>,
    /// Its latest request, and how many of the files it had by then.
    request: (Seq, usize),
    /// How many of the files each destination has got.
    sent: HashMap<String, usize>,
}

/// A call that reads for the model. It has its file once the gate has allowed that.
struct Reading {
    turn: Seq,
    entry: Entry,
    file: Option<PromptedFile>,
}

#[derive(Deserialize)]
struct DiskArguments {
    action: String,
}

/// Folds events into the files of the open turns.
#[derive(Default)]
pub struct Prompted {
    turns: HashMap<Seq, Turn>,
    /// The turn of each open turn's latest request.
    requests: HashMap<Seq, Seq>,
    /// The latest response, which its calls follow at once, and its turn.
    response: (Seq, Option<Seq>),
    calls: HashMap<Seq, Reading>,
}

impl Prompted {
    pub fn see(&mut self, record: &Record, permits: &mut Permits<'_>) -> Result<()> {
        let (seq, cause) = (record.seq(), record.envelope.cause.unwrap_or_default());
        if record.is::<MessageReceived>() {
            self.turns.insert(seq, Turn::default());
        } else if let Some(finished) = record.get::<TurnFinished>() {
            self.requests.remove(&self.turns.remove(&finished.turn).unwrap_or_default().request.0);
        } else if let Some(id) = record.get::<ModelRequested>().and_then(|request| request.turn) {
            if let Some(turn) = self.turns.get_mut(&id).filter(|turn| !turn.files.is_empty()) {
                self.requests.remove(&turn.request.0);
                self.requests.insert(seq, id);
                turn.request = (seq, turn.files.len());
            }
        } else if let Some(response) = record.get::<ModelResponded>() {
            self.response = (seq, response.turn);
        } else if let Some(attached) = record.get::<FileAttached>() {
            self.add(
                attached.turn,
                PromptedFile { path: attached.path.clone(), entry: Entry::Attached, permit: None },
            );
        } else if let Some(called) = record.get::<ToolCalled>() {
            let turn = self.response.1.filter(|_| self.response.0 == cause).unwrap_or(cause);
            let entry = self.turns.get(&turn).and_then(|_| entry_of(called));
            self.calls.extend(entry.map(|entry| (seq, Reading { turn, entry, file: None })));
        } else if let Some(decided) = record.get::<PermissionDecided>() {
            self.see_decision(record, decided, permits)?;
        } else if let Some(ToolFinished { outcome, .. }) = record.get()
            && let Some(Reading { turn, file: Some(file), .. }) = self.calls.remove(&cause)
            && matches!(outcome, CallOutcome::Result(_))
        {
            self.add(turn, file);
        }
        Ok(())
    }

    /// The files in a prompt that its turn had not yet sent to that destination.
    pub fn new_in(&mut self, item: &SentItem) -> &[PromptedFile] {
        // An item of an earlier release is the request itself.
        let mut requests =
            [Some(item.seq), item.cause].into_iter().flatten().filter(|_| item.way == Way::Model);
        let turn = requests.find_map(|request| self.requests.get(&request).copied());
        let Some(turn) = turn.and_then(|turn| self.turns.get_mut(&turn)) else { return &[] };
        let before = turn.sent.insert(item.destination.clone(), turn.request.1).unwrap_or(0);
        turn.files.get(before..turn.request.1).unwrap_or_default()
    }

    fn see_decision(
        &mut self,
        record: &Record,
        decided: &PermissionDecided,
        permits: &mut Permits<'_>,
    ) -> Result<()> {
        let request = &decided.inputs.request;
        if (decided.decision.verdict, request.permission_type) != (Verdict::Allow, PermissionType::Filesystem)
        {
            return Ok(());
        }
        let mut file = |entry| -> Result<PromptedFile> {
            Ok(PromptedFile {
                path: request.resource.clone(),
                entry,
                permit: Some(permits.of_event(record)?),
            })
        };
        if let Some(reading) = self.calls.get_mut(&decided.call).filter(|reading| reading.file.is_none()) {
            reading.file = Some(file(reading.entry)?);
        } else if self.turns.contains_key(&decided.call) {
            self.add(decided.call, file(Entry::Instructions)?);
        }
        Ok(())
    }

    fn add(&mut self, turn: Seq, file: PromptedFile) {
        let is_new =
            |turn: &&mut Turn| turn.files.iter().all(|it| (it.entry, &it.path) != (file.entry, &file.path));
        if let Some(turn) = self.turns.get_mut(&turn).filter(is_new) {
            turn.files.push(file);
        }
    }
}

fn entry_of(called: &ToolCalled) -> Option<Entry> {
    let arguments = (called.tool == "disk").then(|| called.arguments.as_str())?;
    match serde_json::from_str::<DiskArguments>(arguments).ok()?.action.as_str() {
        "read" | "read_lines" => Some(Entry::Read),
        "search_content" => Some(Entry::Searched),
        _ => None,
    }
}
