//! Tasks that wait for the answer to a question.

use silica_core::{Core, Error, Result, text::excerpt, turn::Opening};
use silica_events::{Seq, Stream, TaskAnswered, TaskAsked, TaskId, Topic};

use super::{Key, TaskTransaction, Tasks};

/// How many waiting tasks a conversation is reminded of, and how much of each question.
const MOST_REMINDERS: usize = 3;
const REMINDER_BYTES: usize = 300;

impl TaskTransaction<'_, '_> {
    /// Ends the task's turn with a question to the user.
    pub fn ask(&mut self, id: TaskId, question: String) -> Result<TaskId> {
        let task = self.task(id)?;
        let Some(turn) = task.turn.filter(|&turn| self.author.turn == Some(turn)) else {
            return Err(Error::conflict(format!("this turn no longer works on {id}")));
        };
        self.check_size("question", &question)?;
        let how = match self.project() {
            Some(project) => format!("with a comment on its card: silica board comment {project} {id} TEXT"),
            None => format!("in a message: silica ask --being {} TEXT", self.author.being),
        };
        self.notify(Topic::Message, format!("{} has a question. {question}\nAnswer {how}", task.label()));
        self.offer_grants(&task, "and the task goes on");
        self.stop_turn(self.author.being, turn, question.clone());
        self.emit(TaskAsked { task: id, question });
        Ok(id)
    }

    /// Answers a task's question, and so lets it go on.
    pub fn answer(&mut self, id: TaskId, answer: String) -> Result<()> {
        if !self.task(id)?.waiting {
            return Err(Error::conflict(format!("{id} has no open question")));
        }
        self.check_size("answer", &answer)?;
        self.emit(TaskAnswered { task: id, answer, chain: self.author.chain });
        Ok(())
    }
}

/// Tells a conversation which of the being's own tasks wait, since the user's message may be the answer.
pub(super) fn remind(core: &Core, opening: &mut Opening) -> Result<()> {
    let being = opening.being.id;
    if core.log.stream_head(Stream::Tasks(being))? == Seq::START {
        return Ok(());
    }
    let waiting: Vec<(TaskId, Seq)> = core.entity::<Tasks>(being).read(|tasks| {
        let waiting = tasks.with(Key::Waiting);
        waiting.filter_map(|task| Some((task.id, *task.dialogue.last()?))).take(MOST_REMINDERS).collect()
    })?;
    for (task, question) in waiting {
        let question = excerpt(&core.text_at(question)?, REMINDER_BYTES);
        let hint = core.tools().hint("task", " Once the user has answered, pass it on with `task` `answer`.");
        opening.preface.push(format!("[In {task} you asked: {question}{hint}]"));
    }
    Ok(())
}
