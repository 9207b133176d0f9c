//! `respond` and `ask_clarification`, which end the turn.

use silica_core::{
    Error, Result,
    being::Being,
    tool::{Call, Output},
};
use silica_events::{Draft, MessageReceived, Scenario, Stream, TaskId, TurnAnswered, TurnPurpose};

use crate::{
    requests,
    work::{
        board::EndedTurn,
        project,
        task::{self, TaskTransaction},
    },
};

requests! {
    /// Ends the turn with a reply.
    pub struct Respond { pub message: String }
    fn write(self, call) -> EndedTurn {
        let is_in_task = call.turn().is_some() && call.surroundings().scenario == Scenario::Task;
        if is_in_task && task::TaskKind::FollowUp.verdict(&self.message, false).is_none() {
            return Err(Error::invalid(
                "a task ends on a verdict: begin the message with DONE or FAILED, or in a review APPROVE or REWORK",
            ));
        }
        reply(call, filled("message", self.message)?).await
    }

    /// Ends the turn with a question. If the turn works on a task, the task waits for the answer.
    pub struct AskClarification { pub question: String, pub options: Option<Vec<String>> }
    fn write(self, call) -> EndedTurn {
        let mut text = filled("question", self.question)?;
        for (option, number) in self.options.iter().flatten().filter(|it| !it.trim().is_empty()).zip(1..) {
            text += &format!("\n{number}. {}", option.trim());
        }
        let message = call.turn().map(|turn| call.core().log.record(turn)).transpose()?;
        match message.and_then(|message| Some(message.get::<MessageReceived>()?.subject)) {
            Some(TurnPurpose::Task { task, project: Some(id) }) => {
                let ask = move |it: &mut project::ProjectTransaction<'_, '_>| it.tasks.ask(task, text);
                project::commit_task(call, id, ask, |change, id| waiting(&change.tasks, id)).await
            }
            Some(TurnPurpose::Task { task, .. }) => {
                task::commit(call, move |tasks| tasks.ask(task, text), waiting).await
            }
            _ => reply(call, text).await,
        }
    }
}

async fn reply(call: &Call, text: String) -> Result<Output<EndedTurn>> {
    let (being, turn) = (call.being().id, call.turn());
    call.commit::<Being, _>(being, move |_, batch| {
        let Some(turn) = turn else { return Ok(EndedTurn::NoTurn { message: text }) };
        batch.add(Draft::new(Stream::Being(being), TurnAnswered { turn, text }));
        Ok(EndedTurn::Replied { delivered: true })
    })
    .await
}

fn waiting(tasks: &TaskTransaction<'_, '_>, id: TaskId) -> Result<EndedTurn> {
    Ok(EndedTurn::Waiting(Box::new(tasks.view(id)?)))
}

fn filled(name: &str, text: String) -> Result<String> {
    if text.trim().is_empty() { Err(Error::invalid(format!("`{name}` is empty"))) } else { Ok(text) }
}
