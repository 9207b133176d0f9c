//! Undoing a turn.

use serde::{Deserialize, Serialize};
use silica_core::Result;
use silica_events::Seq;
use silica_executors::undo;
use silica_features::conversation;

use super::{Command, Context};
use crate::audit::{Progress, ProgressReporter};

pub use silica_core::undo::{Fate, Reversal};

/// Reverses what a turn did to files, boards, notes, memories, knowledge, tasks and timers, by new events.
/// What has been changed since is left as it is, and the rest is still reversed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Undo {
    /// A turn that has ended, or a call that the user made. A `turn_undone` reverses what that undo did to files.
    pub turn: Seq,
    /// Whether only to say what would be done.
    #[serde(default)]
    pub dry_run: bool,
}

impl Undo {
    /// Undoes this turn.
    pub fn new(turn: Seq) -> Self {
        Self { turn, dry_run: false }
    }

    /// Only says what would be done.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}

/// What an undo did, or would do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Undone {
    /// The turn.
    pub turn: Seq,
    /// Whether it was a dry run.
    pub dry_run: bool,
    /// The `turn_undone`, unless nothing was done.
    pub event: Option<Seq>,
    /// Each change that the turn made, sorted by whether it can be reversed.
    pub items: Vec<Reversal>,
}

impl Command for Undo {
    const METHOD: &'static str = "undo";
    type Output = Undone;
    type Item = Progress;

    async fn run(self, Context { core, channel, items }: &Context<Progress>) -> Result<Undone> {
        let (Self { turn, dry_run }, mut reporter) = (self, ProgressReporter::new(items.clone()));
        reporter.begin("comparing", 0);
        let mut outcome = undo::plan(core, turn).await?;
        if !dry_run {
            reporter.begin("taking back", 0);
            outcome = outcome.carry_out(core, channel, None).await?;
        }
        Ok(Undone { turn, dry_run, event: outcome.event, items: outcome.items })
    }
}

/// Finds the last turn of a conversation that changed something and has not been undone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LastChange {
    /// The conversation's id or name.
    pub conversation: String,
}

impl LastChange {
    /// Looks in this conversation.
    pub fn new(conversation: impl ToString) -> Self {
        Self { conversation: conversation.to_string() }
    }
}

impl Command for LastChange {
    const METHOD: &'static str = "undo.last";
    type Output = Option<Seq>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Option<Seq>> {
        let found = conversation::find(core, None, &self.conversation)?;
        undo::last(core, found.being, found.id(), None).await
    }
}

/// Shows a unified diff from what the files that a turn changed held before it to what they hold now.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShowDiff {
    /// A turn that has ended, or a call that the user made.
    pub turn: Seq,
}

impl ShowDiff {
    /// Shows this turn's changes.
    pub fn new(turn: Seq) -> Self {
        Self { turn }
    }
}

impl Command for ShowDiff {
    const METHOD: &'static str = "undo.diff";
    type Output = String;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<String> {
        undo::diff(core, self.turn).await
    }
}
