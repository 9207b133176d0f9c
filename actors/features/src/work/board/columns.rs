//! The actions on a board's columns.

use silica_core::{Error, Result, text};
use silica_events::{CardMoved, ColumnAdded, ColumnChanged, ColumnInfo, ColumnMoved, ColumnRemoved};

use super::{BoardEditor, checks};
use crate::work::board_state::{is_lesson, lane_named, same_name};

impl BoardEditor<'_, '_, '_> {
    /// Adds a column at the right, and returns its index.
    pub fn add_column(&mut self, name: &str, color: Option<&str>) -> Result<usize> {
        let (name, position) = (self.free_name(name, None)?, self.board.columns.len());
        let column = ColumnInfo {
            id: self.new_id("column").0,
            color: color.map(checks::color).transpose()?,
            lane: lane_named(&name, self.heads()),
            name,
            rest: None,
        };
        self.emit(ColumnAdded { column, position: position as u32 });
        Ok(position)
    }

    /// Returns the index of the column with this id or name, and adds the column if there is none.
    pub fn column_or_new(&mut self, name: &str) -> Result<usize> {
        let tidy = checks::name("a column's name", name)?;
        match self.board.find_column(&tidy) {
            Err(error) if error.code == silica_events::ErrorCode::NotFound => self.add_column(&tidy, None),
            found => found,
        }
    }

    /// Changes the given fields of a column. A renamed column keeps its lane, unless it becomes a lesson.
    pub fn update_column(
        &mut self,
        index: usize,
        name: Option<&str>,
        color: Option<&str>,
        position: Option<usize>,
    ) -> Result<()> {
        let was = self.board.columns[index].head.clone();
        let mut column = was.clone();
        if let Some(name) = name {
            column.name = self.free_name(name, Some(&was.id))?;
            column.lane = was
                .lane
                .filter(|_| !is_lesson(&column.name))
                .or_else(|| lane_named(&column.name, self.heads()));
        }
        column.color = color.map(checks::color).transpose()?.or(column.color);
        if column != was {
            self.emit(ColumnChanged { column });
        }
        let last = self.board.columns.len() - 1;
        if let Some(position) = position.map(|position| position.min(last)).filter(|&to| to != index) {
            self.emit(ColumnMoved { column: was.id, position: position as u32 });
        }
        Ok(())
    }

    /// Takes a column's lane away, so that tasks no longer move their cards there.
    pub fn drop_lane(&mut self, index: usize) {
        let head = self.board.columns[index].head.clone();
        if head.lane.is_some() {
            self.emit(ColumnChanged { column: ColumnInfo { lane: None, ..head } });
        }
    }

    /// Removes a column, after moving its cards to the end of another. Their tasks stay as they are.
    pub fn delete_column(&mut self, index: usize, cards_to: Option<usize>) -> Result<()> {
        let column = self.board.columns[index].clone();
        if cards_to == Some(index) || (cards_to.is_none() && !column.cards.is_empty()) {
            let others = self.heads().filter(|head| head.id != column.head.id);
            return Err(Error::conflict(format!(
                "the {} cards of `{}` need another column; give `moveCardsTo`, out of {}",
                column.cards.len(),
                text::brief(&column.head.name),
                text::list(others.map(|head| text::brief(&head.name)))
            )));
        }
        if let Some(to) = cards_to.map(|to| &self.board.columns[to]) {
            let (to, end) = (to.head.id.clone(), to.cards.len() as u32);
            for (card, position) in column.cards.iter().zip(end..) {
                self.emit(CardMoved { card: card.id.clone(), column: to.clone(), position });
            }
        }
        self.emit(ColumnRemoved { column: column.head.id });
        Ok(())
    }

    fn heads(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.board.columns.iter().map(|column| &column.head)
    }

    fn free_name(&self, name: &str, own: Option<&str>) -> Result<String> {
        let name = checks::name("a column's name", name)?;
        match self.heads().find(|head| same_name(&head.name, &name) && Some(head.id.as_str()) != own) {
            Some(taken) => Err(Error::conflict(format!(
                "there is already a column `{}`; use it, or choose another name",
                taken.name
            ))),
            None => Ok(name),
        }
    }
}
