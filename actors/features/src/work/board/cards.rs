//! The actions on a board's cards, and their effects on the cards' tasks.

use std::sync::Arc;

use silica_core::{Error, Result, directory::Entry, text};
use silica_events::{
    Card, CardAdded, CardArchived, CardChanged, CardContent, CardLinked, CardMoved, CardRemoved, Lane,
    OwnColumnsKept, TaskId,
};

use super::{BoardEditor, CardPosition, checks};
use crate::work::{
    board_state::extras,
    task::{Status, Task, TaskFields},
};

impl BoardEditor<'_, '_, '_> {
    /// Adds a card at the end of a column.
    pub fn add_card(&mut self, column: usize, face: CardContent) -> Result<CardPosition> {
        let face = checks::face(self.limits(), face, None)?;
        let card = self.new_card(face);
        let within = &self.board.columns[column];
        let position = within.cards.len();
        self.emit(CardAdded { card, column: within.head.id.clone(), position: position as u32 });
        Ok(CardPosition { column, position })
    }

    fn new_card(&mut self, face: CardContent) -> Card {
        let (id, now) = self.new_id("card");
        Card { id, face, by: Some(self.author.by), created: now.clone(), updated: now, ..Card::default() }
    }

    /// Adds a copy of a card just below it, without its comments and its task.
    pub fn copy_card(&mut self, of: CardPosition) -> CardPosition {
        let (face, due) = (self.board.card(of).face.clone(), extras::due_of(self.board.card(of)));
        let (card, at) = (self.new_card(face), CardPosition { position: of.position + 1, ..of });
        let column = self.board.columns[at.column].head.id.clone();
        self.emit(CardAdded { card, column, position: at.position as u32 });
        self.set_due(at, due);
        at
    }

    /// Replaces a card's fields. Its unfinished task gets the new heading and content too.
    pub fn update_card(&mut self, at: CardPosition, face: CardContent) -> Result<()> {
        let Card { id, face: was, .. } = self.board.card(at).clone();
        let face = checks::face(self.limits(), face, Some(&was))?;
        if face == was {
            return Ok(());
        }
        let description = describe(&face);
        let changes = TaskFields {
            title: (face.heading != was.heading).then(|| face.heading.clone()),
            description: (description != describe(&was)).then_some(description),
            ..TaskFields::default()
        };
        self.emit(CardChanged { card: id, face });
        match self.unfinished_task(at).filter(|_| changes != TaskFields::default()) {
            Some(task) => self.change.tasks.update_to(task.id, changes, None),
            None => Ok(()),
        }
    }

    /// Gives a card's task the status of another column's lane, before the card is moved there. A being that is
    /// at work completes the task itself, with a result.
    pub fn follow_lane(&mut self, from: CardPosition, column: usize) -> Result<()> {
        let is_own = |task: &Task| task.turn.is_some() && task.turn == self.author.turn;
        let task = self.unfinished_task(from).filter(|task| from.column != column && !is_own(task));
        let Some((task, lane)) = task.zip(self.board.columns[column].head.lane) else { return Ok(()) };
        match lane {
            Lane::Cancelled => return self.change.tasks.cancel(task.id),
            Lane::InProgress | Lane::Done if !task.is_in_progress() => {}
            _ => return Ok(()),
        }
        if task.status != Status::Running {
            let list = &self.change.tasks.list;
            if let Some(first) = list.unmet(&task).iter().find_map(|id| list.get(*id)) {
                let (title, first) = (text::brief(&task.title), text::brief(&first.title));
                return Err(Error::conflict(format!(
                    "\"{title}\" depends on \"{first}\"; complete that first"
                )));
            }
            self.change.tasks.start(task.id)?;
        }
        if lane == Lane::Done { self.change.complete_task(task.id, String::new()) } else { Ok(()) }
    }

    /// Moves a card within or to a column, by default to the end, and returns its position.
    pub fn move_card(&mut self, from: CardPosition, column: usize, position: Option<usize>) -> CardPosition {
        let to = &self.board.columns[column];
        let end = to.cards.len() - usize::from(from.column == column);
        let (id, at) =
            (to.head.id.clone(), CardPosition { column, position: position.map_or(end, |at| at.min(end)) });
        if from != at {
            let card = self.board.card(from).id.clone();
            self.emit(CardMoved { card, column: id, position: at.position as u32 });
        }
        at
    }

    /// Moves a card to the archive, and cancels its unfinished task.
    pub fn archive_card(&mut self, at: CardPosition) -> Result<()> {
        let task = self.unfinished_task(at);
        self.emit(CardArchived { card: self.board.card(at).id.clone() });
        task.map_or(Ok(()), |task| self.change.tasks.cancel(task.id))
    }

    /// Puts a card from the archive at the end of the column that it was in, or else of the first.
    pub fn unarchive_card(&mut self, card: Arc<Card>) -> Result<CardPosition> {
        let (mut card, board) = (Arc::unwrap_or_clone(card), &self.board);
        let from = extras::field(&card.rest, extras::ARCHIVED_FROM);
        let column = from.as_str().and_then(|id| board.column_index(id)).unwrap_or(0);
        let to =
            board.columns.get(column).ok_or_else(|| Error::conflict("the card needs a column; add one"))?;
        let (id, position) = (to.head.id.clone(), to.cards.len());
        extras::set_field(&mut card.rest, extras::ARCHIVED_FROM, None);
        self.emit(CardAdded { card, column: id, position: position as u32 });
        Ok(CardPosition { column, position })
    }

    /// Removes the archived card with this id.
    pub fn delete_archived(&mut self, card: String) {
        self.emit(CardRemoved { card });
    }

    /// Removes a card, and cancels its unfinished task.
    pub fn delete_card(&mut self, at: CardPosition) -> Result<()> {
        let task = self.unfinished_task(at);
        self.emit(CardRemoved { card: self.board.card(at).id.clone() });
        task.map_or(Ok(()), |task| self.change.tasks.cancel(task.id))
    }

    /// Makes a card a being's task, or takes the task from its assignee. The user and the curator
    /// make the being a member by doing so.
    pub fn assign(&mut self, at: CardPosition, being: Option<&Entry>) -> Result<()> {
        let task = self.unfinished_task(at);
        let Some(being) = being else {
            let assigned = task.filter(|task| task.assignee.is_some());
            return assigned.map_or(Ok(()), |task| self.change.remove_assignee(task.id));
        };
        if self.author.may_manage {
            self.change.add_member(being)?;
        }
        if !self.board.keeps_own_columns && self.board.columns[at.column].head.lane.is_none() {
            self.emit(OwnColumnsKept {});
        }
        if let Some(task) = task {
            return self.change.assign_task(task.id, being);
        }
        let Card { id, face, .. } = self.board.card(at).clone();
        let task = TaskId(self.change.tasks.batch.next_seq().next());
        self.emit(CardLinked { card: id, task: Some(task) });
        let new = TaskFields {
            description: Some(describe(&face)),
            title: Some(face.heading),
            ..TaskFields::default()
        };
        self.change.create_task(new, Some(being)).map(drop)
    }

    /// Returns the task that a card shows, with this transaction's changes.
    pub fn task_of(&self, at: CardPosition) -> Option<Task> {
        self.change.tasks.list.get(self.board.card(at).task?).cloned()
    }

    pub(super) fn unfinished_task(&self, at: CardPosition) -> Option<Task> {
        self.task_of(at).filter(|task| task.status.is_unfinished())
    }
}

fn describe(face: &CardContent) -> String {
    if face.content.trim().is_empty() { face.heading.clone() } else { face.content.clone() }
}
