//! Undoing the user's own changes to a board, the last first.

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    undo::{Fate, Reversal},
};
use silica_events::Seq;
use silica_executors::undo;
use silica_features::work::board::{self, changes};

use super::{Command, Context, blocking};

pub use silica_features::work::board::changes::OwnChange as OwnBoardChange;

/// Finds the user's last change to a board that has not been undone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LastBoardChange {
    /// Its project's id or name, or its own title.
    pub project: String,
}

impl LastBoardChange {
    /// Looks at this board.
    pub fn new(project: impl Into<String>) -> Self {
        Self { project: project.into() }
    }

    fn find(&self, core: &Core) -> Result<Option<OwnBoardChange>> {
        changes::last_own(core, board::find_project(core, &self.project)?)
    }
}

impl Command for LastBoardChange {
    const METHOD: &'static str = "board.last_change";
    type Output = Option<OwnBoardChange>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Self::Output> {
        blocking(core, move |core| self.find(core)).await
    }
}

/// Undoes the user's last change to a board. It fails if others have changed all of it since.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UndoBoardChange {
    /// Its project's id or name, or its own title.
    pub project: String,
    /// The call that the user takes for their last change. Nothing is undone if it is another.
    pub call: Option<Seq>,
}

impl UndoBoardChange {
    /// Undoes whatever change is the last.
    pub fn new(project: impl Into<String>) -> Self {
        Self { project: project.into(), call: None }
    }
}

/// A change to a board that was undone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UndoneBoardChange {
    /// The call that made the change.
    pub call: Seq,
    /// What was done to each card, column and task.
    pub items: Vec<Reversal>,
    /// Says what stays as it is, if anything does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Command for UndoBoardChange {
    const METHOD: &'static str = "board.undo";
    type Output = UndoneBoardChange;
    type Item = ();

    async fn run(self, Context { core, channel, .. }: &Context<()>) -> Result<UndoneBoardChange> {
        let wanted = LastBoardChange::new(self.project);
        let last = blocking(core, move |core| wanted.find(core)).await?;
        let call = last.ok_or_else(|| Error::not_found("you have made no recent change to this board"))?.call;
        if self.call.is_some_and(|seen| seen != call) {
            return Err(Error::conflict("that is no longer your last change, so nothing was undone"));
        }
        let items = undo::plan(core, call).await?.carry_out(core, channel, None).await?.items;
        let refused = items.iter().filter(|item| item.fate == Fate::Refused);
        let why = refused.min_by_key(|item| item.kind == "task").map(|item| item.detail.clone());
        if items.iter().all(|item| item.fate != Fate::Reversed) {
            let why = why.as_deref().unwrap_or(Reversal::AS_IT_WAS);
            return Err(Error::conflict(format!(
                "nothing was undone ({why}); the board's history can restore an earlier state"
            )));
        }
        Ok(UndoneBoardChange { call, items, warning: why.map(|why| format!("A part of it stays ({why}).")) })
    }
}
