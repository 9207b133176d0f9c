//! The actions on a task, and the statuses that allow them.

use std::collections::{BTreeMap, VecDeque};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Error, Result,
    being::Delivery,
    text::{self, excerpt},
    turn::Ending,
};
use silica_events::{
    BeingId, Scenario, Sender, TaskAssigned, TaskCancelled, TaskCompleted, TaskCreated, TaskDeleted, TaskId,
    TaskReleased, TaskReset, TaskStarted, TaskUpdated, Topic,
};

use super::{DeletedTask, Judgement, Status, Task, TaskTransaction, Verdict};

const LONGEST_TITLE_BYTES: usize = 200;
const MOST_DEPENDENCIES: usize = 256;
/// After this many failures, only a conversation or the user can start a task again.
const MOST_FAILURES: u32 = 3;
const UNFINISHED: [Status; 3] = [Status::Pending, Status::Running, Status::Failed];

/// The fields that a request sets on a task. A new task needs a title or a description, and each is the
/// other's default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a field's doc comment is sent to models")]
pub struct TaskFields {
    pub description: Option<String>,
    pub title: Option<String>,
    /// Lower is more urgent.
    pub priority: Option<i32>,
    /// Tasks to complete first.
    #[schemars(with = "Option<ListOrText>")]
    pub dependencies: Option<TaskNames>,
}

/// Ids or titles of tasks. A model may also give them as one text, with commas or in JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "ListOrText")]
pub struct TaskNames(pub Vec<String>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum ListOrText {
    List(Vec<String>),
    Text(String),
}

impl From<ListOrText> for TaskNames {
    fn from(names: ListOrText) -> Self {
        let names = match names {
            ListOrText::List(names) => names,
            ListOrText::Text(text) => {
                serde_json::from_str(&text).unwrap_or_else(|_| text.split(',').map(str::to_owned).collect())
            }
        };
        Self(names.into_iter().filter(|name| !name.trim().is_empty()).collect())
    }
}

impl TaskTransaction<'_, '_> {
    /// Creates a task.
    pub fn create(&mut self, new: TaskFields, assignee: Option<BeingId>) -> Result<TaskId> {
        let most = self.author.settings.limits.tasks;
        if self.list.iter().len() >= most.size() {
            return Err(Error::limit(format!("there are already {most} tasks (limits.tasks); delete some")));
        }
        let (title, description) = (filled(new.title), filled(new.description));
        let Some(description) = description.or_else(|| title.clone()) else {
            return Err(Error::invalid("a task needs a `description` or a `title`"));
        };
        self.check_size("description", &description)?;
        let created = TaskCreated {
            title: headline(title.as_ref().unwrap_or(&description)),
            description,
            priority: new.priority.unwrap_or(Delivery::USUAL_PRIORITY),
            dependencies: self.find_all(&new.dependencies.unwrap_or_default().0)?,
            assignee,
            stage: None,
            by: self.author.by,
            chain: self.author.chain,
        };
        Ok(TaskId(self.emit(created)))
    }

    /// Changes a task. A turn that has begun keeps the briefing that it got.
    fn update(&mut self, id: TaskId, changes: TaskFields) -> Result<()> {
        let task = self.task(id)?;
        let changes =
            TaskFields { title: filled(changes.title), description: filled(changes.description), ..changes };
        if changes == TaskFields::default() {
            return Err(Error::invalid(
                "nothing to change; give title, description, priority or dependencies",
            ));
        }
        let TaskFields { title, description, priority, dependencies } = changes;
        self.check_size("description", description.as_deref().unwrap_or_default())?;
        let dependencies = dependencies.map(|names| self.find_all(&names.0)).transpose()?;
        let dependencies = dependencies.filter(|all| *all != task.dependencies);
        if let Some(dependencies) = &dependencies {
            self.refuse_cycle(id, dependencies)?;
            expect(&task, &[Status::Pending, Status::Failed], "be given other dependencies")?;
        }
        // A queued turn has the old priority, and may no longer be due.
        let requeue = dependencies.is_some() || priority.is_some_and(|priority| priority != task.priority);
        if requeue && task.status == Status::Pending && task.turn.is_some() {
            self.stop_work(&task, "was changed");
            self.emit(TaskReset { task: id });
        }
        let title = title.map(|title| headline(&title));
        self.emit(TaskUpdated { task: id, title, description, priority, dependencies });
        Ok(())
    }

    /// Makes changes, if there are any, and then does the action that leads to `status`.
    pub fn update_to(&mut self, id: TaskId, changes: TaskFields, status: Option<Status>) -> Result<()> {
        if status.is_none() || changes != TaskFields::default() {
            self.update(id, changes)?;
        }
        let now = self.task(id)?.status;
        match status.filter(|&status| status != now) {
            None => Ok(()),
            Some(Status::Running) => self.start(id),
            Some(Status::Completed) => self.complete(id, String::new()),
            Some(Status::Failed) => self.fail(id, None),
            Some(Status::Cancelled) => self.cancel(id),
            Some(Status::Pending) => Err(Error::conflict(format!(
                "{id} is {now} and can't be set to pending; `start` runs a failed task again"
            ))),
        }
    }

    /// Starts a pending task, or retries a failed one. If it has no assignee, the caller must end it.
    pub fn start(&mut self, id: TaskId) -> Result<()> {
        let task = self.task(id)?;
        if task.turn.is_some() && task.turn == self.author.turn {
            return Ok(());
        }
        expect(&task, &[Status::Pending, Status::Failed], "be started")?;
        self.refuse_endless_retries(&task)?;
        let unmet = self.list.unmet(&task);
        if !unmet.is_empty() {
            return Err(Error::conflict(format!(
                "{id} depends on {}; complete that first, or `update` its dependencies",
                text::list(unmet.iter().map(TaskId::to_string))
            )));
        }
        self.emit(TaskStarted { task: id, chain: self.author.chain });
        Ok(())
    }

    /// Completes a task.
    pub fn complete(&mut self, id: TaskId, result: String) -> Result<()> {
        let task = self.task_to_end(id, "be completed")?;
        self.check_size("result", &result)?;
        self.record_completion(&task, result, false);
        Ok(())
    }

    /// Fails a task.
    pub fn fail(&mut self, id: TaskId, reason: Option<String>) -> Result<()> {
        let task = self.task_to_end(id, "fail")?;
        let why = Error::failed(filled(reason).unwrap_or_else(|| "no reason was given".to_owned()));
        self.check_size("reason", &why.message)?;
        match self.author.by {
            Sender::User => self.record_failure(&task, &why, false),
            _ => self.fail_and_notify(&task, &why, false),
        }
        Ok(())
    }

    /// Cancels an open or failed task.
    pub fn cancel(&mut self, id: TaskId) -> Result<()> {
        let task = self.task(id)?;
        expect(&task, &UNFINISHED, "be cancelled")?;
        self.stop_work(&task, "was cancelled");
        self.emit(TaskCancelled { task: id });
        Ok(())
    }

    /// Deletes a task.
    pub fn delete(&mut self, id: TaskId) -> Result<DeletedTask> {
        self.stop_work(&self.task(id)?, "was deleted");
        self.emit(TaskDeleted { task: id });
        Ok(DeletedTask { id, deleted: true })
    }

    /// Gives an open or failed task to a being.
    pub(crate) fn assign(&mut self, id: TaskId, assignee: BeingId) -> Result<()> {
        let task = self.task(id)?;
        expect(&task, &UNFINISHED, "be assigned")?;
        self.refuse_endless_retries(&task)?;
        if task.assignee != Some(assignee) || task.status == Status::Failed {
            self.stop_work(&task, "was given to another being");
            self.emit(TaskAssigned { task: id, assignee, chain: self.author.chain });
        }
        Ok(())
    }

    /// Takes a task from its assignee.
    pub(crate) fn release(&mut self, task: &Task, stranded: bool) {
        self.stop_work(task, "has no assignee any more");
        self.emit(TaskReleased { task: task.id, stranded });
    }

    /// Returns the task if the caller may end it now. A being's own task need not be started first.
    pub(crate) fn task_to_end(&self, id: TaskId, doing: &str) -> Result<Task> {
        let task = self.task(id)?;
        if let Some(assignee) =
            task.assignee.filter(|&other| other != self.author.being && !self.author.may_manage)
        {
            return Err(Error::denied(format!(
                "{id} is assigned to {assignee}; only that being or the curator ends it"
            )));
        }
        let allowed: &[Status] =
            if self.project().is_some() { &[Status::Running] } else { &[Status::Pending, Status::Running] };
        expect(&task, allowed, doing)?;
        Ok(task)
    }

    pub(crate) fn record_completion(&mut self, task: &Task, result: String, rework: bool) {
        let by_its_turn = task.turn.is_some() && [self.author.turn, self.closing].contains(&task.turn);
        if by_its_turn {
            self.completed_chain = Some(task.chain);
        }
        // In a project, the user is notified only of the project's outcome.
        if by_its_turn && self.project().is_none() {
            self.notify(
                Topic::Message,
                format!("{} is completed. {result}", task.label()).trim_end().to_owned(),
            );
        }
        self.offer_grants(task, "for later tasks, as this one has ended without it");
        self.stop_work(task, "is completed");
        self.emit(TaskCompleted { task: task.id, result, rework });
    }

    /// Finishes a task's turn. If no call has ended the task, it fails unless the reply's verdict says
    /// otherwise. Then this returns the task and that judgement, for the caller to act on.
    pub(crate) fn close(&mut self, ending: &Ending, judged: Judgement) -> Option<(Task, Judgement)> {
        let task = self.list.of_turn(ending.turn).cloned();
        let mut ending = ending.clone();
        ending.tell_user &= task.is_none();
        ending.record(self.batch);
        self.closing = Some(ending.turn);
        let task = task?;
        let why = match (ending.error(), judged.verdict) {
            (Some(error), _) => error,
            (None, Some(Verdict::Done | Verdict::Rework)) => return Some((task, judged)),
            (None, Some(Verdict::Failed)) => Error::failed(judged.text),
            (None, None) if judged.text.is_empty() => Error::failed("the model's reply was empty"),
            (None, None) => Error::failed(format!("the model gave no verdict. It said: {}", judged.text)),
        };
        self.fail_and_notify(&task, &why, false);
        None
    }

    pub(crate) fn check_size(&self, what: &str, text: &str) -> Result<()> {
        let most = self.author.settings.limits.entry_bytes;
        if text.len() > most.size() {
            return Err(Error::limit(format!(
                "the {what} has {} bytes, and at most {most} are allowed (limits.entry_bytes); put the rest in a file",
                text.len()
            )));
        }
        Ok(())
    }

    fn refuse_endless_retries(&self, task: &Task) -> Result<()> {
        let unattended = self.author.by != Sender::User && self.author.scenario != Scenario::Chat;
        if unattended && task.status == Status::Failed && task.failures >= MOST_FAILURES {
            return Err(Error::limit(format!(
                "{} has failed {} times; leave it to the user, or cancel it",
                task.id, task.failures
            )));
        }
        Ok(())
    }

    fn find_all(&self, names: &[String]) -> Result<Vec<TaskId>> {
        if names.len() > MOST_DEPENDENCIES {
            return Err(Error::limit(format!("a task has at most {MOST_DEPENDENCIES} dependencies")));
        }
        let mut ids = names.iter().map(|name| Ok(self.list.find(name)?.id)).collect::<Result<Vec<_>>>()?;
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    pub(crate) fn refuse_cycle(&self, id: TaskId, dependencies: &[TaskId]) -> Result<()> {
        let mut needed_by: BTreeMap<TaskId, TaskId> = dependencies.iter().map(|&first| (first, id)).collect();
        let mut unvisited: VecDeque<TaskId> = dependencies.iter().copied().collect();
        while let Some(next) = unvisited.pop_front().filter(|_| !needed_by.contains_key(&id)) {
            for &further in self.list.get(next).into_iter().flat_map(|task| &task.dependencies) {
                needed_by.entry(further).or_insert_with(|| {
                    unvisited.push_back(further);
                    next
                });
            }
        }
        let Some(&last) = needed_by.get(&id) else { return Ok(()) };
        let back =
            std::iter::successors(Some(last), |at| needed_by.get(at).copied()).take_while(|&at| at != id);
        let mut cycle: Vec<String> =
            [id].into_iter().chain(back).chain([id]).map(|id| id.to_string()).collect();
        cycle.reverse();
        Err(Error::conflict(format!(
            "that would be a cycle, in which each task waits for the next: {}; leave one dependency out",
            text::list(cycle)
        )))
    }
}

fn expect(task: &Task, allowed: &[Status], doing: &str) -> Result<()> {
    if allowed.contains(&task.status) {
        return Ok(());
    }
    let allowed: Vec<String> = allowed.iter().map(Status::to_string).collect();
    let advice = match task.status {
        Status::Pending => "; `start` it first",
        Status::Failed => "; `start` it again first",
        Status::Completed | Status::Cancelled => "; create a new task instead",
        Status::Running => "",
    };
    Err(Error::conflict(format!(
        "{} is {}, and only a {} task can {doing}{advice}",
        task.id,
        task.status,
        allowed.join(" or ")
    )))
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

pub(crate) fn headline(text: &str) -> String {
    excerpt(text.trim().lines().next().unwrap_or_default().trim_end(), LONGEST_TITLE_BYTES)
}
