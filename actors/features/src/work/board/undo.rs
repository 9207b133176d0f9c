//! Undoing a turn's changes to a board, whether it used the board tools or changed tasks.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use silica_core::{
    text,
    undo::{Fate, Reversal, Trace},
};
use silica_events::{
    BoardDescribed, CardAdded, CardArchived, CardMoved, CardRemoved, ColumnAdded, ColumnChanged, ColumnMoved,
    ColumnRemoved, LabelColored, TaskId,
};

use super::{
    Board, BoardEditor,
    parts::{Part, Parts, State},
};
use crate::work::project::Project;

impl BoardEditor<'_, '_, '_> {
    /// Restores the parts of a board. `now` is the project that this transaction began with, and `tasks`
    /// says what the transaction has done to the turn's tasks.
    pub(crate) fn undo(
        &mut self,
        now: &Project,
        mut traces: Vec<Trace<Parts>>,
        tasks: &[Reversal],
    ) -> Vec<Reversal> {
        let with_fate = |fate| {
            tasks
                .iter()
                .filter(move |task| task.fate == fate)
                .filter_map(|task| task.id.parse::<TaskId>().ok())
        };
        let refused: HashSet<TaskId> = with_fate(Fate::Refused).collect();
        for task in with_fate(Fate::Reversed) {
            self.board.follow_undone(task, &self.change.tasks.list);
        }
        // A card needs its column, and a column is removed only when it is empty. Otherwise the latest
        // change is undone first, so that each part finds the neighbours that it had.
        let phase = |trace: &Trace<Parts>| match (&trace.key, &trace.before) {
            (Part::Column(_), Some(_)) | (Part::Order(None), _) => 0,
            (Part::Card(_) | Part::Order(Some(_)), _) => 1,
            _ => 2,
        };
        traces.sort_by_key(|trace| (phase(trace), Reverse(trace.first)));
        let settle = |trace: &Trace<Parts>| {
            let reversal = trace.settle(now, || self.reverse(&now.board, trace, &refused));
            name(reversal, trace)
        };
        traces.iter().map(settle).collect()
    }

    fn reverse(
        &mut self,
        now: &Board,
        trace: &Trace<Parts>,
        refused: &HashSet<TaskId>,
    ) -> Result<(), String> {
        for state in trace.before.iter().chain(&trace.after) {
            if let State::Card { card, .. } = state
                && let Some(task) = card.task.filter(|task| refused.contains(task))
            {
                return Err(format!("its task, {task}, stays as it is"));
            }
        }
        match (&trace.key, trace.before.clone()) {
            (Part::Card(id), None) => self.emit(CardRemoved { card: id.clone() }),
            (Part::Column(id), None) => self.remove_column(id)?,
            (_, Some(State::About(about))) => self.emit(BoardDescribed { about }),
            (_, Some(State::Column { head, .. })) if self.board.column_index(&head.id).is_some() => {
                self.emit(ColumnChanged { column: head });
            }
            (_, Some(State::Column { head, among })) => {
                let position = among.index_in(self.board.columns.iter().map(|column| &column.head.id));
                self.emit(ColumnAdded { column: head, position });
            }
            (_, Some(State::Card { card, column, among })) => {
                let index = self.board.column_index(&column).ok_or("its column is gone")?;
                let stayed =
                    now.position_of(&card.id).is_some_and(|at| now.columns[at.column].head.id == column);
                let present = self.board.position_of(&card.id);
                if present.is_some() {
                    self.emit(CardRemoved { card: card.id.clone() });
                }
                let position = match present.filter(|at| stayed && at.column == index) {
                    Some(at) => at.position as u32,
                    None => among.index_in(self.board.columns[index].cards.iter().map(|card| &card.id)),
                };
                self.emit(CardAdded { card: Arc::unwrap_or_clone(card), column, position });
            }
            (_, Some(State::Archived(card))) => {
                let id = card.id.clone();
                if self.board.position_of(&id).is_some() {
                    self.emit(CardRemoved { card: id.clone() });
                }
                self.unarchive_card(card).map_err(|_| "its column is gone")?;
                self.emit(CardArchived { card: id });
            }
            (Part::Label(label), Some(State::Label(color))) => {
                self.emit(LabelColored { label: label.clone(), color })
            }
            (Part::Order(column), Some(State::Order(order))) => self.reorder(column.as_deref(), &order),
            _ => return Err("it didn't exist before".to_owned()),
        }
        Ok(())
    }

    fn remove_column(&mut self, id: &str) -> Result<(), String> {
        if self.board.column_index(id).is_some_and(|index| !self.board.columns[index].cards.is_empty()) {
            return Err("it has cards".to_owned());
        }
        self.emit(ColumnRemoved { column: id.to_owned() });
        Ok(())
    }

    /// Puts the cards of a column, or else the columns, into an earlier order. Newer ones keep their places.
    fn reorder(&mut self, column: Option<&str>, order: &[String]) {
        let present = self.board.order(column).unwrap_or_default();
        let mut known = order.iter().filter(|id| present.contains(id));
        let wanted =
            present.iter().map(|id| if order.contains(id) { known.next().unwrap_or(id) } else { id });
        for (position, id) in (0..).zip(wanted) {
            if self.board.order(column).unwrap_or_default().get(position as usize) == Some(id) {
                continue;
            }
            match column {
                Some(column) => {
                    self.emit(CardMoved { card: id.clone(), column: column.to_owned(), position })
                }
                None => self.emit(ColumnMoved { column: id.clone(), position }),
            }
        }
    }
}

/// Adds the heading or name to a reversal, since people can't read the ids of cards and columns.
fn name(reversal: Reversal, trace: &Trace<Parts>) -> Reversal {
    let (kind, name) = match trace.before.as_ref().or(trace.after.as_ref()) {
        Some(State::Card { card, .. } | State::Archived(card)) => ("card", &card.face.heading),
        Some(State::Column { head, .. }) => ("column", &head.name),
        _ => return reversal,
    };
    Reversal::new(kind, reversal.id, reversal.fate, format!("\"{}\": {}", text::brief(name), reversal.detail))
}
