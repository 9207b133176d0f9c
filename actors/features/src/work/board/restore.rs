//! Making a board, or one card, what it was at an earlier point of its history. Tasks are not set back.

use std::collections::HashSet;

use silica_core::{Error, Result};
use silica_events::{
    BoardDescribed, Card, CardAdded, CardRemoved, ColumnAdded, ColumnChanged, ColumnInfo, LabelColored,
};

use super::{Board, BoardEditor, CardPosition, parts::same_card};

impl BoardEditor<'_, '_, '_> {
    /// Restores the whole board. Cards that were not on it then go to the archive, so that nothing is lost.
    /// It returns how many did.
    pub fn restore(&mut self, past: &Board) -> Result<usize> {
        if past.about != self.board.about {
            self.emit(BoardDescribed { about: past.about.clone() });
        }
        for (label, _) in past.label_colors().into_iter().chain(self.board.label_colors()) {
            let color = past.label_color(&label);
            if color != self.board.label_color(&label) {
                self.emit(LabelColored { label, color });
            }
        }
        let known: HashSet<&String> = past.cards().map(|card| &card.id).collect();
        let newer = self.board.positions().filter(|(_, card)| !known.contains(&card.id)).map(|(at, _)| at);
        let newer: Vec<CardPosition> = newer.collect();
        // The last card goes first, so that the positions of the others hold.
        newer.iter().rev().try_for_each(|&at| self.archive_card(at))?;
        for (index, column) in past.columns.iter().enumerate() {
            let present = self.column_like(&column.head, index);
            if self.board.columns[present].head != column.head {
                self.emit(ColumnChanged { column: column.head.clone() });
            }
            self.update_column(present, None, None, Some(index))?;
        }
        past.positions().try_for_each(|(at, card)| self.restore_at(card, at).map(drop))?;
        (past.columns.len()..self.board.columns.len())
            .rev()
            .try_for_each(|index| self.delete_column(index, None))?;
        Ok(newer.len())
    }

    /// Restores one card in the column that it was in, and that column if it is gone.
    pub fn restore_card(&mut self, past: &Board, at: CardPosition) -> Result<CardPosition> {
        let head = &past.columns[at.column].head;
        let known = self.board.column_index(&head.id).or_else(|| self.board.find_column(&head.name).ok());
        let column = known.unwrap_or_else(|| self.column_like(head, at.column));
        self.restore_at(past.card(at), CardPosition { column, ..at })
    }

    /// Returns the index of the column with this head's id. A missing one is added near `index`.
    fn column_like(&mut self, head: &ColumnInfo, index: usize) -> usize {
        self.board.column_index(&head.id).unwrap_or_else(|| {
            let index = index.min(self.board.columns.len());
            self.emit(ColumnAdded { column: head.clone(), position: index as u32 });
            index
        })
    }

    fn restore_at(&mut self, past: &Card, to: CardPosition) -> Result<CardPosition> {
        let is_there =
            self.board.columns[to.column].cards.get(to.position).is_some_and(|it| it.id == past.id);
        let mut card = past.clone();
        if let Some(at) = is_there.then_some(to).or_else(|| self.board.position_of(&past.id)) {
            card.task = self.board.card(at).task;
            if self.unfinished_task(at).is_some() {
                self.update_card(at, card.face.clone())?;
            }
            if same_card(self.board.card(at), &card) {
                return Ok(self.move_card(at, to.column, Some(to.position)));
            }
            self.emit(CardRemoved { card: card.id.clone() });
        }
        let column = self.board.columns[to.column].head.id.clone();
        self.emit(CardAdded { card, column, position: to.position as u32 });
        self.board.position_of(&past.id).ok_or_else(|| Error::failed("the card was not restored"))
    }
}
