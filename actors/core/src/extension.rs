//! Where the parts of the engine that a bare turn doesn't need join in.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use silica_events::{BeingId, Permission, ProjectId, Record, Seq, Stream, Verdict, log::Appended};

use crate::{
    Core, Result,
    being::{Ending, Opening},
    entities::Rebuild,
    search,
    tool::Registered,
};

/// A part of the engine with a say in turns and decisions. Extensions are asked in the order that
/// they were given. A crash can fall anywhere, so each method may be called again for the same turn.
#[async_trait]
#[allow(unused_variables, reason = "the defaults show the names that implementations use")]
pub trait Extension: std::any::Any + Send + Sync {
    /// Adds to the prompt of a turn that is about to start, or settles it without the model.
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        Ok(())
    }

    /// Ends a turn whose subject is this extension's, by calling [`Ending::record`] in the same batch
    /// as what follows from it. Returns whether it did; if nobody does, the turn ends by itself.
    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        Ok(false)
    }

    /// Brings the tools that [`Extension::tools`] gives up to date. It comes before every turn, so it
    /// must be quick when nothing has changed, and bounded when something has.
    async fn prepare_tools(&self, core: &Core) {}

    /// Tools that come and go while the engine runs, as this being has them now.
    fn tools(&self, core: &Core, being: BeingId) -> Vec<Arc<Registered>> {
        Vec::new()
    }

    /// Folders that the default callback lets a being use, besides its own workspace.
    fn folders(&self, core: &Core, being: BeingId) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// What a being's own callback says, given what the default one does. `None` if it has none.
    async fn callback(
        &self,
        core: &Core,
        being: BeingId,
        request: &Permission,
        default: Verdict,
    ) -> Option<Verdict> {
        None
    }

    /// The project with this id or name, if this extension keeps the projects.
    fn find_project(&self, core: &Core, name: &str) -> Option<Result<ProjectId>> {
        None
    }

    /// Cancels or releases what a being holds, just before the call `cause` retires it.
    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        Ok(())
    }

    /// What an event changes in the search index. Pure, since the index is rebuilt from the log.
    fn documents(&self, record: &Record) -> Vec<search::Change> {
        Vec::new()
    }

    /// A stream's entity before its first event, for audits, if it is this extension's.
    fn rebuild(&self, stream: Stream) -> Option<Rebuild> {
        None
    }

    /// Removes what it keeps of erased owners outside the log, and returns when that is gone.
    async fn scrub(&self, core: &Core) -> Result<()> {
        Ok(())
    }

    /// Sees each append, on the appender's thread, which may hold an entity's lock. So it must only
    /// take note or ring a bell, never read an entity or block.
    fn appended(&self, core: &Core, appended: &Appended<'_>) {}

    /// The engine has begun to resume open work and fire timers. Called at most once.
    fn resume(&self, core: &Core) {}

    /// The engine is shutting down; its actors have stopped, and the log is still open.
    async fn stop(&self, core: &Core) {}
}
