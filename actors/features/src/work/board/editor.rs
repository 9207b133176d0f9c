//! A transaction on a board.

use silica_core::{Error, Result, settings::Limits};
use silica_events::{BoardDescribed, BoardInfo, Event, Seq};

use super::{Board, checks};
use crate::work::{board_state::fresh_id, project::ProjectTransaction, task::Author};

/// One transaction on a board. If any step fails, none of them happens.
pub struct BoardEditor<'c, 'a, 'b> {
    pub(super) change: &'c mut ProjectTransaction<'a, 'b>,
    /// This copy has the transaction's edits, but not the effects of its changes to tasks.
    pub(super) board: Board,
    pub(super) author: Author,
}

impl<'c, 'a, 'b> BoardEditor<'c, 'a, 'b> {
    pub(crate) fn run<T>(
        change: &'c mut ProjectTransaction<'a, 'b>,
        before: &Board,
        edit: impl FnOnce(&mut BoardEditor<'_, '_, '_>) -> Result<T>,
    ) -> Result<T> {
        let author = change.tasks.author.clone();
        let mut editor = Self { change, board: before.clone(), author };
        let value = edit(&mut editor)?;
        checks::growth(editor.limits(), before, &editor.board)?;
        Ok(value)
    }

    /// Returns the board with the edits so far.
    pub fn board(&self) -> &Board {
        &self.board
    }

    /// Fails if the board has changed since an event.
    pub(super) fn check_unchanged(&self, as_of: Option<Seq>) -> Result<()> {
        if as_of.is_some_and(|seen| self.board.version > seen) {
            return Err(Error::conflict(
                "the board was changed meanwhile, so nothing was saved; read it again",
            ));
        }
        Ok(())
    }

    /// Changes what is given of the board's title, description and tags.
    pub fn describe(
        &mut self,
        name: Option<&str>,
        description: Option<String>,
        tags: Option<&[String]>,
    ) -> Result<()> {
        let was = self.board.about.clone();
        checks::size(self.limits(), "a description", description.as_deref().unwrap_or_default())?;
        let about = BoardInfo {
            name: name.map(|name| checks::name("a board's title", name)).transpose()?.or(was.name),
            description: description.map_or(was.description, |text| text.trim().to_owned()),
            tags: tags.map(|tags| checks::names("tag", tags)).transpose()?.unwrap_or(was.tags),
        };
        if about != self.board.about {
            self.emit(BoardDescribed { about });
        }
        Ok(())
    }

    /// Adds an event without checking it.
    pub(super) fn emit(&mut self, event: impl Into<Event>) {
        let (event, tasks) = (event.into(), &mut self.change.tasks);
        if let Event::Board(event) = &event {
            self.board.apply_edit(tasks.batch.next_seq(), tasks.batch.now(), event);
        }
        tasks.emit(event);
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.author.settings.limits
    }

    /// Returns an id for what the next event creates, and the time.
    pub(super) fn new_id(&self, kind: &str) -> (String, String) {
        let batch = &self.change.tasks.batch;
        (fresh_id(kind, &self.board.id, batch.next_seq(), batch.now()), batch.now().to_string())
    }
}
