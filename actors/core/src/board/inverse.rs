//! The edit that takes another back.

use silica_events::{
    BoardDescribed, BoardEvent, CardAdded, CardChanged, CardLinked, CardMoved, CardRemoved, ColumnAdded,
    ColumnChanged, ColumnMoved, ColumnRemoved, CommentAdded, CommentRemoved,
};

use super::Board;

impl Board {
    /// The event that makes a board what this one is, after `event` has changed it; only the times of
    /// last change differ. `None` for an event that is no edit, or that doesn't fit this board.
    pub fn inverse(&self, event: &BoardEvent) -> Option<BoardEvent> {
        use BoardEvent as Is;
        let column = |id: &str| self.column_index(id).map(|at| (self.columns[at].head.clone(), at as u32));
        let card = |id: &str| {
            let place = self.place_of(id)?;
            Some((self.card(place), self.columns[place.column].head.id.clone(), place.position as u32))
        };
        Some(match event {
            Is::BoardDescribed(_) => Is::BoardDescribed(BoardDescribed { about: self.about.clone() }),
            Is::ColumnAdded(added) => Is::ColumnRemoved(ColumnRemoved { column: added.column.id.clone() }),
            Is::ColumnChanged(changed) => {
                Is::ColumnChanged(ColumnChanged { column: column(&changed.column.id)?.0 })
            }
            Is::ColumnMoved(moved) => {
                let (head, position) = column(&moved.column)?;
                Is::ColumnMoved(ColumnMoved { column: head.id, position })
            }
            Is::ColumnRemoved(removed) => {
                let (column, position) = column(&removed.column)?;
                Is::ColumnAdded(ColumnAdded { column, position })
            }
            Is::CardAdded(added) => Is::CardRemoved(CardRemoved { card: added.card.id.clone() }),
            Is::CardChanged(changed) => Is::CardChanged(CardChanged {
                card: changed.card.clone(),
                face: card(&changed.card)?.0.face.clone(),
            }),
            Is::CardMoved(moved) => {
                let (_, column, position) = card(&moved.card)?;
                Is::CardMoved(CardMoved { card: moved.card.clone(), column, position })
            }
            Is::CardRemoved(removed) => {
                let (card, column, position) = card(&removed.card)?;
                Is::CardAdded(CardAdded { card: card.clone(), column, position })
            }
            Is::CardLinked(linked) => {
                Is::CardLinked(CardLinked { card: linked.card.clone(), task: card(&linked.card)?.0.task })
            }
            Is::CommentAdded(added) => Is::CommentRemoved(CommentRemoved {
                card: added.card.clone(),
                comment: added.comment.id.clone(),
            }),
            Is::CommentRemoved(removed) => {
                let mut comments = card(&removed.card)?.0.comments.iter().zip(0..);
                let (comment, position) = comments.find(|(comment, _)| comment.id == removed.comment)?;
                Is::CommentAdded(CommentAdded {
                    card: removed.card.clone(),
                    comment: comment.clone(),
                    position,
                })
            }
            _ => return None,
        })
    }
}
