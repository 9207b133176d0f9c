//! A being's own tasks: changing them, and their part in turns.

use async_trait::async_trait;
use serde::Serialize;
use silica_core::{
    Core, Lifecycle, Result,
    tool::{Call, Output},
    turn::{Ending, Opening, TurnHooks},
};
use silica_events::{Batch, BeingId, Chain, MessageReceived, Seq, Stream, TaskId, TurnPurpose};

use super::{Author, Briefing, TaskKind, TaskTransaction, Tasks, open_with};

/// Changes the caller's own tasks, and commits the call. `view` makes its result once the change has had
/// all its effects.
pub(crate) async fn commit<T: 'static, V: Serialize + 'static>(
    call: &Call,
    act: impl FnOnce(&mut TaskTransaction<'_, '_>) -> Result<T> + Send + 'static,
    view: fn(&TaskTransaction<'_, '_>, T) -> Result<V>,
) -> Result<Output<V>> {
    let author = Author::of(call)?;
    call.commit::<Tasks, _>(author.being, move |list, batch| {
        decide(list, batch, author, act).and_then(|(tasks, value)| view(&tasks, value))
    })
    .await
}

pub(super) fn decide<'a, 'b, T>(
    list: &Tasks,
    batch: &'a mut Batch<'b>,
    author: Author,
    act: impl FnOnce(&mut TaskTransaction<'_, '_>) -> Result<T>,
) -> Result<(TaskTransaction<'a, 'b>, T)> {
    let stream = Stream::Tasks(author.being);
    let mut tasks = TaskTransaction::new(batch, author, stream, list.clone());
    let value = act(&mut tasks)?;
    tasks.dispatch();
    tasks.post_notice("");
    Ok((tasks, value))
}

/// Changes a being's own tasks outside a call.
pub(crate) async fn change(
    core: &Core,
    author: Author,
    act: impl FnOnce(&mut TaskTransaction<'_, '_>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let tasks = core.entity::<Tasks>(author.being);
    tasks.decide_patiently(move |tasks, batch| decide(tasks, batch, author, act).map(drop)).await
}

pub(super) struct OwnTasks;

#[async_trait]
impl TurnHooks for OwnTasks {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        if opening.message.subject == TurnPurpose::User && opening.person().is_none() {
            return super::questions::remind(core, opening);
        }
        let TurnPurpose::Task { project: None, .. } = opening.message.subject else { return Ok(()) };
        let (being, turn) = (opening.being.id, opening.turn);
        let tasks = core.entity::<Tasks>(being);
        let Some(briefing) = tasks.read(|tasks| Briefing::gather(tasks, turn))? else {
            return open_with(core, opening, None);
        };
        let (text, stream) =
            (briefing.write(core, opening.section_bytes(core).await?, "task")?, Stream::Tasks(being));
        let recorded =
            tasks.decide(move |tasks, batch| Ok(Briefing::record(tasks, batch, stream, turn, text)));
        open_with(core, opening, recorded.await?)
    }

    fn object_to_reply(&self, core: &Core, being: BeingId, turn: Seq, reply: &str) -> Result<Option<String>> {
        match core.log.record(turn)?.get::<MessageReceived>().map(|message| message.subject) {
            Some(TurnPurpose::Task { project: None, .. }) => {
                TaskKind::Work.objection(core, being, turn, reply)
            }
            _ => Ok(None),
        }
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        let Some(message) = &ending.message else { return Ok(false) };
        let TurnPurpose::Task { project: None, .. } = message.subject else { return Ok(false) };
        let judged = TaskKind::Work.judge(core, ending)?;
        let (author, ending) = (Author::engine(core, ending.being.id, message.chain)?, ending.clone());
        change(core, author, move |tasks| {
            if let Some((task, judged)) = tasks.close(&ending, judged) {
                tasks.record_completion(&task, judged.text, false);
            }
            Ok(())
        })
        .await?;
        Ok(true)
    }
}

#[async_trait]
impl Lifecycle for OwnTasks {
    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        change(core, Author::engine(core, being, Chain { root: cause, hops: 0 })?, move |tasks| {
            tasks.batch.set_cause(cause);
            let unfinished = tasks.list.iter().filter(|task| task.status.is_open() || task.blocked);
            let unfinished: Vec<TaskId> = unfinished.map(|task| task.id).collect();
            unfinished.into_iter().try_for_each(|task| tasks.cancel(task))
        })
        .await
    }
}
