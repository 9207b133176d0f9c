//! How a board follows its project's tasks. It needs no events of its own for that, so no way of
//! changing a task can leave its card behind.

use silica_events::{
    Card, CardContent, ColumnInfo, Comment, Lane, Sender, Seq, TaskEvent, TaskId, Timestamp,
};

use super::{Board, CardPosition, Column, find::same_name, fresh_id};
use crate::work::task::{Status, Task, Tasks, headline, subject};

/// This position is past the end of any column.
const LAST: u32 = u32::MAX;

/// These names give a new or renamed column its lane.
const NAMES: [(Lane, &[&str]); 4] = [
    (
        Lane::ToDo,
        &["to do", "todo", "to-do", "offen", "zu erledigen", "zu tun", "à faire", "por hacer", "待办"],
    ),
    (
        Lane::InProgress,
        &["in progress", "doing", "in arbeit", "in bearbeitung", "en cours", "en curso", "进行中"],
    ),
    (Lane::Done, &["done", "completed", "erledigt", "fertig", "abgeschlossen", "terminé", "hecho", "已完成"]),
    (Lane::Cancelled, &["cancelled", "canceled", "abgebrochen", "annulé", "cancelado", "已取消"]),
];

/// A column is a lesson if a word of its name begins with one of these.
const LESSON_WORDS: [&str; 10] = [
    "lesson",
    "stunde",
    "doppelstunde",
    "lektion",
    "einstieg",
    "erarbeitung",
    "sicherung",
    "leçon",
    "séance",
    "lección",
];

/// Whether a column's name is that of a lesson, or of a part of one.
pub(crate) fn is_lesson(name: &str) -> bool {
    let is_one = |word: &str| LESSON_WORDS.iter().any(|start| word.starts_with(start));
    name.contains('课') || name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(is_one)
}

/// Returns the lane of a column with this name, unless one of `others` already has it.
pub(crate) fn lane_named<'a>(name: &str, mut others: impl Iterator<Item = &'a ColumnInfo>) -> Option<Lane> {
    let (lane, _) = NAMES.iter().find(|(_, names)| names.iter().any(|known| same_name(known, name)))?;
    others.all(|other| other.lane != Some(*lane)).then_some(*lane)
}

fn usual_name(lane: Lane) -> &'static str {
    match lane {
        Lane::ToDo => "To Do",
        Lane::InProgress => "In Progress",
        Lane::Done => "Done",
        Lane::Cancelled => "Cancelled",
    }
}

fn lane_of(status: Status) -> Lane {
    match status {
        Status::Pending | Status::Failed => Lane::ToDo,
        Status::Running => Lane::InProgress,
        Status::Completed => Lane::Done,
        Status::Cancelled => Lane::Cancelled,
    }
}

impl Board {
    pub(super) fn follow(&mut self, seq: Seq, time: Timestamp, event: &TaskEvent, tasks: &Tasks) {
        let id = subject(seq, event);
        let (said, moves) = match event {
            TaskEvent::TaskCreated(created) => {
                if let Some(task) = tasks.get(id).filter(|_| self.position_of_task(id).is_none()) {
                    self.add_card_of(task, &created.description, time);
                }
                return self.touch(seq, time);
            }
            TaskEvent::TaskDeleted(_) => return self.unlink_task(id, seq, time),
            TaskEvent::TaskRestored(_) => {
                self.follow_undone(id, tasks);
                return self.touch(seq, time);
            }
            TaskEvent::TaskQueued(_) | TaskEvent::TaskBriefed(_) | TaskEvent::TaskDenied(_) => return,
            TaskEvent::TaskUpdated(_) | TaskEvent::TaskAnswered(_) => (None, false),
            TaskEvent::TaskAsked(asked) => (Some(asked.question.clone()), false),
            TaskEvent::TaskCompleted(completed) => (Some(completed.result.clone()), true),
            TaskEvent::TaskFailed(failed) => (Some(format!("Failed: {}", failed.reason)), true),
            _ => (None, true),
        };
        let Some((task, at)) = tasks.get(id).zip(self.position_of_task(id)) else { return };
        let comment_id = fresh_id("comment", &self.id, seq, time);
        self.edit_card(at, |card| {
            card.updated = time.to_string();
            if let TaskEvent::TaskUpdated(updated) = event {
                // A title is a heading cut short, and a task without a description has its title as one.
                if updated.title.as_ref().is_some_and(|title| *title != headline(&card.face.heading)) {
                    card.face.heading.clone_from(&task.title);
                }
                if let Some(description) =
                    updated.description.as_ref().filter(|text| **text != card.face.heading)
                {
                    card.face.content.clone_from(description);
                }
            }
            if let Some(text) = said.filter(|text| !text.trim().is_empty()) {
                let by = Some(task.assignee.map_or(Sender::Engine, Sender::Being));
                card.comments.push(Comment {
                    id: comment_id,
                    text,
                    by,
                    created: time.to_string(),
                    rest: None,
                });
            }
        });
        if moves {
            self.move_with(task, at, seq, time);
        }
        self.touch(seq, time);
    }

    /// Finds a lane's column. A board that has none gets one, before the columns of later lanes.
    pub(super) fn column_for(&mut self, lane: Lane, seq: Seq, time: Timestamp) -> usize {
        let name = usual_name(lane);
        let mut heads = self.columns.iter().map(|column| &column.head);
        let found = heads.clone().position(|head| head.lane == Some(lane));
        found.or_else(|| heads.position(|head| same_name(&head.name, name))).unwrap_or_else(|| {
            let id = self.lane_column_id(lane, seq, time);
            let head = ColumnInfo { id, name: name.to_owned(), lane: Some(lane), ..ColumnInfo::default() };
            let is_later = |column: &Column| column.head.lane.is_some_and(|other| other as u8 > lane as u8);
            let index = self.columns.iter().position(is_later).unwrap_or(self.columns.len());
            self.columns.insert(index, Column { head, cards: Vec::new() });
            index
        })
    }

    fn lane_column_id(&self, lane: Lane, seq: Seq, time: Timestamp) -> String {
        fresh_id("column", &format!("{} {}", self.id, usual_name(lane)), seq, time)
    }

    /// Returns the ids of the card and the columns that an event of this task may change or create.
    pub(crate) fn touched_by(&self, task: TaskId, seq: Seq, time: Timestamp) -> (String, Vec<String>) {
        let card = self.position_of_task(task).map(|at| self.card(at).id.clone());
        let columns = NAMES.iter().map(|(lane, _)| self.lane_column_id(*lane, seq, time));
        (card.unwrap_or_else(|| fresh_id("card", &self.id, task.0, time)), columns.collect())
    }

    /// Follows a task that an undo has deleted or restored. It creates no column, because the undo then
    /// restores the card itself; this only matters for a card that it can't restore.
    pub(crate) fn follow_undone(&mut self, task: TaskId, tasks: &Tasks) {
        let Some(from) = self.position_of_task(task) else { return };
        let Some(task) = tasks.get(task) else {
            return self.unlink_task(task, self.version, Timestamp::default());
        };
        let to = self.columns.iter().position(|column| column.head.lane == Some(lane_of(task.status)));
        if let Some(to) = to.filter(|&to| to != from.column && self.columns[from.column].head.lane.is_some())
        {
            self.move_card(from, to, LAST);
        }
    }

    fn add_card_of(&mut self, task: &Task, description: &str, time: Timestamp) {
        let content = if description.trim() == task.title { String::new() } else { description.to_owned() };
        let card = Card {
            id: fresh_id("card", &self.id, task.id.0, time),
            face: CardContent { heading: task.title.clone(), content, ..CardContent::default() },
            task: Some(task.id),
            only_task: true,
            by: Some(task.by),
            created: time.to_string(),
            updated: time.to_string(),
            ..Card::default()
        };
        let column = self.column_for(Lane::ToDo, task.id.0, time);
        self.insert_card(column, LAST, card);
    }

    fn move_with(&mut self, task: &Task, from: CardPosition, seq: Seq, time: Timestamp) {
        // A card that waits in a column of the user's own stays there. So does any card of a lesson, or of a board
        // whose columns are not the stages of work.
        let head = &self.columns[from.column].head;
        let has = |lane| self.columns.iter().any(|column| column.head.lane == Some(lane));
        let is_subject = is_lesson(&head.name) || !(has(Lane::InProgress) && has(Lane::Done));
        if head.lane.is_none() && (task.status == Status::Pending || (self.keeps_own_columns && is_subject)) {
            return;
        }
        let lane = lane_of(task.status);
        let to = self.column_for(lane, seq, time);
        // Adding a column may have changed the index of the card's column.
        if let Some(from) = self.position_of_task(task.id).filter(|from| from.column != to) {
            self.move_card(from, to, LAST);
        }
    }

    fn unlink_task(&mut self, task: TaskId, seq: Seq, time: Timestamp) {
        let Some(at) = self.position_of_task(task) else { return };
        if self.card(at).only_task {
            self.remove_card(at)
        } else {
            self.edit_card(at, |card| card.task = None)
        }
        self.touch(seq, time);
    }
}
