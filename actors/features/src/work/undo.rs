//! Undoing a turn's changes to a project's tasks and its board.

use async_trait::async_trait;
use silica_core::{
    Result,
    directory::CURATOR,
    undo::{Effect, Reversal, Undo, Undoing},
};
use silica_events::{Event, ProjectEvent, ProjectId, Sender, Stream};

use super::{
    board::{BoardEditor, Parts},
    project::{Project, ProjectContext, ProjectTransaction},
    task::{Author, TasksOf, release_from},
};
use crate::roster;

async fn undo(undoing: &Undoing<'_>, id: ProjectId) -> Result<Vec<Reversal>> {
    let (mut tasks, core) = (undoing.trace::<TasksOf<Project>>(id).await?, undoing.core);
    release_from(&mut tasks, undoing.trail.turn);
    let author =
        Author { by: Sender::User, ..Author::engine(core, core.find_being(CURATOR)?.id, undoing.chain())? };
    let (parts, context) = (undoing.trace::<Parts>(id).await?, ProjectContext::gather(core, id)?);
    let decided = undoing.decide::<Project>(id, move |project, batch| {
        if let Err(why) = roster::check_writable(id, project.info.status) {
            let refuse = || Err(why.message.clone());
            let tasks = tasks.iter().map(|trace| trace.settle(project, refuse));
            return Ok(tasks.chain(parts.iter().map(|trace| trace.settle(project, refuse))).collect());
        }
        let reverse = |change: &mut ProjectTransaction<'_, '_>| {
            // The user asked for the undo, so the curator isn't woken to redo the work.
            change.needs_user = true;
            let tasks = change.tasks.undo(project, tasks, &project.info.members);
            let board =
                BoardEditor::run(change, &project.board, |editor| Ok(editor.undo(project, parts, &tasks)))?;
            Ok([tasks, board].concat())
        };
        Ok(ProjectTransaction::decide(project, batch, author, context, reverse)?.1)
    });
    decided.await
}

pub(crate) struct ProjectUndo;

#[async_trait]
impl Undo for ProjectUndo {
    fn classify(&self, _: Stream, event: &Event) -> Option<Effect> {
        use ProjectEvent::{
            BroadcastsSeen, CuratorBriefed, CuratorCalled, CuratorDismissed, CuratorInformed, ProjectListed,
        };
        match event {
            Event::Board(_) => Some(Effect::Reversible),
            Event::Project(
                BroadcastsSeen(_) | CuratorBriefed(_) | CuratorCalled(_) | CuratorDismissed(_)
                | CuratorInformed(_) | ProjectListed(_),
            ) => Some(Effect::Bookkeeping),
            _ => None,
        }
    }

    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        match stream {
            Stream::Project(id) => undo(undoing, id).await,
            _ => Ok(Vec::new()),
        }
    }
}
