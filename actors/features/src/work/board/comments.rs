//! The actions on a card's comments.

use silica_core::{Error, Result, text};
use silica_events::{Comment, CommentAdded, CommentChanged, CommentRemoved, Scenario};

use super::{BoardEditor, CardPosition, checks};
use crate::work::board_state::extras;

/// A card shows `comment-` and six digits of a comment's id.
const SHORT_ID_BYTES: usize = 14;

impl BoardEditor<'_, '_, '_> {
    /// Adds a comment, and returns its id. If the card's task waits for an answer, the comment is the answer.
    pub fn add_comment(&mut self, at: CardPosition, text: String) -> Result<String> {
        self.check_comment(&text)?;
        let (id, created) = self.new_id("comment");
        let comment =
            Comment { id: id.clone(), text: text.clone(), by: Some(self.author.by), created, rest: None };
        let card = self.board.card(at);
        self.emit(CommentAdded { card: card.id.clone(), position: card.comments.len() as u32, comment });
        let may_answer = self.author.may_manage || self.author.scenario == Scenario::Chat;
        if let Some(task) = self.task_of(at).filter(|task| task.waiting && may_answer) {
            self.change.tasks.answer(task.id, text)?;
        }
        Ok(id)
    }

    /// Replaces the text of one of the author's own comments, and returns the comment's id.
    pub fn update_comment(&mut self, at: CardPosition, id: &str, text: String) -> Result<String> {
        let mut comment = self.find_comment(at, id)?;
        if comment.by != Some(self.author.by) {
            return Err(Error::denied("only the one who wrote a comment can edit it"));
        }
        self.check_comment(&text)?;
        let id = comment.id.clone();
        if text != comment.text {
            let now = self.change.tasks.batch.now().to_string();
            extras::set_field(&mut comment.rest, extras::EDITED_AT, Some(now.into()));
            let card = self.board.card(at).id.clone();
            self.emit(CommentChanged { card, comment: Comment { text, ..comment } });
        }
        Ok(id)
    }

    /// Removes a comment, and returns its id. The user and the curator may remove anyone's.
    pub fn delete_comment(&mut self, at: CardPosition, id: &str) -> Result<String> {
        let Comment { id, by, .. } = self.find_comment(at, id)?;
        if by != Some(self.author.by) && !self.author.may_manage {
            return Err(Error::denied(
                "only the one who wrote a comment, the user or the curator can delete it",
            ));
        }
        self.emit(CommentRemoved { card: self.board.card(at).id.clone(), comment: id.clone() });
        Ok(id)
    }

    fn check_comment(&self, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Err(Error::invalid("the comment is empty"));
        }
        checks::size(self.limits(), "a comment", text)
    }

    fn find_comment(&self, at: CardPosition, id: &str) -> Result<Comment> {
        let (all, id) = (&self.board.card(at).comments, id.trim());
        let found = all.iter().find(|comment| comment.id == id || short_id(comment, all) == id);
        found
            .cloned()
            .ok_or_else(|| Error::not_found("the card has no such comment; it may have been deleted"))
    }
}

/// Returns the start of a comment's id, if no other comment of its card has the same.
pub(super) fn short_id<'a>(comment: &'a Comment, all: &[Comment]) -> &'a str {
    let short = text::head(&comment.id, SHORT_ID_BYTES);
    if all.iter().filter(|other| other.id.starts_with(short)).count() == 1 { short } else { &comment.id }
}
