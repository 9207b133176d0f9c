//! A copy of a board at some position, with all that is needed to show it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use silica_calendars::Zone;
use silica_core::{Core, Error, Result, being::conversation, gate::question, when};
use silica_events::{
    BeingId, Card, Envelope, JsonText, MessageReceived, ProjectId, Sender, Seq, Stream, TaskId, Timestamp,
    TurnPurpose,
};
use silica_snapshots::{Entity, Past};

use super::{Board, CardTask, publication};
use crate::{
    roster::{self, Listing},
    work::{
        project::Project,
        task::{Task, Tasks},
    },
};

/// A board, its tasks, and the names of those who worked on it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LoadedBoard {
    /// The board's project, as it is now.
    pub project: Listing,
    /// The board.
    pub board: Board,
    /// The public key that the board is published under now.
    pub publisher: Option<String>,
    /// The step of the board's [`history`] that this version is, from 1.
    pub step: u64,
    /// How many steps the history has now.
    pub steps: u64,
    /// The user's time zone and the present time, for due dates.
    pub(super) zone: Zone,
    pub(super) now: Timestamp,
    tasks: Tasks,
    names: BTreeMap<BeingId, String>,
    /// The tasks whose turn waits for the user to allow a call.
    asking: BTreeSet<TaskId>,
}

/// An event that changed a board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The event's position.
    pub seq: Seq,
    /// The event's time.
    pub time: Timestamp,
    /// The event's kind.
    pub kind: String,
    /// The call or turn that led to it.
    pub cause: Option<Seq>,
}

impl Step {
    /// Describes an event as a step.
    pub fn of(envelope: &Envelope) -> Self {
        Self {
            seq: envelope.seq,
            time: envelope.time,
            kind: envelope.kind.to_string(),
            cause: envelope.cause,
        }
    }
}

impl LoadedBoard {
    /// Loads a project's board as it is now, or as it was just after the event `at`.
    pub fn of(core: &Core, id: ProjectId, at: Option<Seq>) -> Result<Self> {
        let project = listing(core, id)?;
        let Some(at) = at else { return Self::with(core, project, core.entity::<Project>(id).read(copy)?) };
        if at > core.log.head() {
            return Err(Error::not_found(format!("there is no event {at}; the last is {}", core.log.head())));
        }
        let mut past = Past::<Project>::near(&core.log, core.entities().snapshots(), Stream::Project(id), at);
        while past.step(at)? {}
        if past.state().board.id.is_empty() {
            return Err(Error::not_found(format!("{id} had no board yet at event {at}")));
        }
        Self::with(core, project, copy(past.state()))
    }

    /// Loads a project's board just after a step of its [`history`], counted from 1.
    pub fn at_step(core: &Core, id: ProjectId, step: u64) -> Result<Self> {
        let (project, (all, unseen)) = (listing(core, id)?, changes(core, id)?);
        if !(1..=all - unseen).contains(&step) {
            return Err(Error::not_found(format!("the board has steps 1 to {}, not {step}", all - unseen)));
        }
        let is_earlier = |state: &Project| state.board_changes < unseen + step;
        let mut past =
            Past::last_where(&core.log, core.entities().snapshots(), Stream::Project(id), is_earlier);
        while is_earlier(past.state()) && past.step(core.log.head())? {}
        Self::with(core, project, copy(past.state()))
    }

    /// Loads the board from a state of its project that the caller has rebuilt.
    pub fn of_state(core: &Core, id: ProjectId, state: &Project) -> Result<Self> {
        Self::with(core, listing(core, id)?, copy(state))
    }

    fn with(core: &Core, project: Listing, (board, tasks, changed): (Board, Tasks, u64)) -> Result<Self> {
        let (id, cards) = (project.id, board.cards().chain(board.archive.iter().map(|card| &**card)));
        let writers = cards.flat_map(|card| card.comments.iter().map(|comment| comment.by).chain([card.by]));
        let beings = writers.filter_map(|by| if let Sender::Being(being) = by? { Some(being) } else { None });
        let mut names = BTreeMap::new();
        for being in beings.chain(tasks.iter().filter_map(|task| task.assignee)) {
            if let std::collections::btree_map::Entry::Vacant(name) = names.entry(being) {
                name.insert(core.being_entry(being)?.name);
            }
        }
        let publisher = publication::of(core, id, |it| (!it.withdrawn).then(|| it.author.clone()))?.flatten();
        let (all, unseen) = changes(core, id)?;
        let (step, steps) = (changed.saturating_sub(unseen).max(1), all - unseen);
        let (zone, now) = (when::zone(core)?, core.clock().now());
        Ok(Self { project, board, publisher, step, steps, zone, now, tasks, names, asking: BTreeSet::new() })
    }

    /// Loads a project's board as it is now, and finds the tasks that wait for an approval, which it doesn't record.
    pub fn live(core: &Core, id: ProjectId) -> Result<Self> {
        let mut loaded = Self::of(core, id, None)?;
        for question in question::open(core)? {
            let Some(turn) = conversation::turn_of(&core.log, question.seq())? else { continue };
            if let Some(MessageReceived { subject: TurnPurpose::Task { task, .. }, .. }) =
                core.log.record(turn)?.get()
            {
                loaded.asking.insert(*task);
            }
        }
        Ok(loaded)
    }

    /// Returns the board's title.
    pub fn title(&self) -> &str {
        self.board.about.name.as_deref().unwrap_or(&self.project.name)
    }

    /// Returns the name of a card's or a comment's author, which may come from an import.
    pub fn author(&self, by: Option<Sender>, rest: Option<&JsonText>) -> Option<String> {
        match by {
            Some(Sender::User) => Some("User".to_owned()),
            Some(Sender::Engine) => Some("Silica".to_owned()),
            Some(Sender::Being(being)) => self.names.get(&being).cloned(),
            None => rest?.to_value().get("authorName")?.as_str().map(str::to_owned),
        }
    }

    /// Returns the status of a card's task, and the name of its assignee.
    pub fn work(&self, card: &Card) -> Option<(String, Option<&str>)> {
        let task = self.tasks.get(card.task?)?;
        let status = if task.waiting { "waits for an answer".to_owned() } else { task.status.to_string() };
        Some((status, task.assignee.and_then(|being| self.names.get(&being)).map(String::as_str)))
    }

    /// Returns a card's task, as commands and tools show it.
    pub(super) fn task(&self, card: &Card) -> Option<CardTask> {
        let Task { id, status, assignee: assignee_id, waiting, .. } = *self.tasks.get(card.task?)?;
        let assignee = assignee_id.and_then(|being| self.names.get(&being)).cloned();
        Some(CardTask {
            id,
            status,
            assignee_id,
            assignee,
            waits_for_answer: waiting,
            waits_for_approval: self.asking.contains(&id),
        })
    }
}

/// Copies the board, the tasks and the count of the board's changes out of a project's state.
fn copy(state: &Project) -> (Board, Tasks, u64) {
    (state.board.clone(), state.tasks.clone(), state.board_changes)
}

/// Returns how many events have changed a board, and how many of the first are not in its history.
fn changes(core: &Core, id: ProjectId) -> Result<(u64, u64)> {
    core.entity::<Project>(id).read(|state| (state.board_changes, state.unseen_changes))
}

fn listing(core: &Core, id: ProjectId) -> Result<Listing> {
    roster::listing(core, id)?.ok_or_else(|| roster::destroyed(id))
}

/// Returns the events that changed a project's board, oldest first.
pub fn history(core: &Core, id: ProjectId) -> Result<Vec<Step>> {
    let (mut project, mut steps) = (Project::default(), Vec::new());
    for record in core.log.stream(Stream::Project(id), Seq::START) {
        let record = record?;
        project.apply(&record);
        // The default columns of a project that is made for a board were never seen.
        if record.is::<silica_events::BoardOpened>() {
            steps.clear();
        }
        if project.board.version == record.seq() {
            steps.push(Step::of(&record.envelope));
        }
    }
    Ok(steps)
}
