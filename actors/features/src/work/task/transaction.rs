//! A transaction on a list of tasks, and the turns, failures and notices that follow from it.

use std::{collections::BTreeMap, sync::Arc};

use silica_core::{
    Core, Error, Result,
    being::{self, Delivery},
    gate,
    settings::Settings,
    text::{self, excerpt},
    tool::Call,
};
use silica_events::{
    Batch, BeingId, Chain, Denial, Draft, ErrorCode, Event, NoticePosted, Owner, ProjectId, Scenario, Sender,
    Seq, Stream, TaskFailed, TaskId, TaskQueued, TaskReset, Topic, TurnAnswered, TurnContext, TurnPurpose,
};

use super::{Key, Task, TaskView, Tasks};

/// A notice has at most this many lines, and each is cut to this length.
const MOST_NOTICE_LINES: usize = 10;
const LONGEST_NOTICE_LINE_BYTES: usize = 16 << 10;

/// The being or user that a task change is recorded under.
#[derive(Clone)]
pub(crate) struct Author {
    pub core: Core,
    pub settings: Arc<Settings>,
    pub by: Sender,
    /// The being that acts, or in whose name the user or the engine acts.
    pub being: BeingId,
    /// Whether the author may end other beings' tasks.
    pub may_manage: bool,
    pub scenario: Scenario,
    /// The turn that the call is part of.
    pub turn: Option<Seq>,
    pub chain: Chain,
}

impl Author {
    pub fn of(call: &Call) -> Result<Self> {
        Ok(Self {
            core: call.core().clone(),
            settings: call.core().settings()?,
            by: if call.by_user() { Sender::User } else { Sender::Being(call.being().id) },
            being: call.being().id,
            may_manage: call.by_user() || call.being().curator,
            scenario: call.surroundings().scenario,
            turn: call.turn(),
            chain: call.chain(),
        })
    }

    /// Returns the engine as the author of a change that follows from a being's turn or retirement.
    pub fn engine(core: &Core, being: BeingId, chain: Chain) -> Result<Self> {
        let (settings, core, scenario) = (core.settings()?, core.clone(), Scenario::Task);
        Ok(Self { core, settings, by: Sender::Engine, being, may_manage: true, scenario, turn: None, chain })
    }
}

/// One transaction on a list of tasks. Each event that it adds is applied to its own clone of the list at
/// once, so that later steps see the earlier ones.
pub(crate) struct TaskTransaction<'a, 'b> {
    pub(crate) batch: &'a mut Batch<'b>,
    pub(crate) author: Author,
    pub(crate) list: Tasks,
    pub(crate) stream: Stream,
    /// The chain of the task that was just completed, which a workflow's next stage takes over.
    pub(crate) completed_chain: Option<Chain>,
    /// The turn that this batch finishes, which therefore need not be cancelled.
    pub(crate) closing: Option<Seq>,
    /// The `task_denied` whose grants the notice offers. The notice names it as its cause.
    pub(crate) offered: Option<Seq>,
    /// The reasons of the failures in this batch, which can't be read from the log yet.
    reasons: BTreeMap<TaskId, String>,
    notices: Vec<(Topic, String)>,
}

impl<'a, 'b> TaskTransaction<'a, 'b> {
    pub(crate) fn new(batch: &'a mut Batch<'b>, author: Author, stream: Stream, list: Tasks) -> Self {
        let (completed_chain, closing, offered, reasons, notices) = Default::default();
        Self { batch, author, list, stream, completed_chain, closing, offered, reasons, notices }
    }

    /// Finds the task that is named, or else the one that the caller's turn works on.
    pub(crate) fn named_or_current(&self, name: Option<&str>) -> Result<TaskId> {
        self.list.named_or_current(name, self.author.turn).map(|task| task.id)
    }

    /// Returns a task as the result of the call that changed it.
    pub(crate) fn view(&self, id: TaskId) -> Result<TaskView> {
        Ok(TaskView { reason: self.reasons.get(&id).cloned(), ..TaskView::without_texts(&self.task(id)?) })
    }

    pub(crate) fn project(&self) -> Option<ProjectId> {
        if let Stream::Project(project) = self.stream { Some(project) } else { None }
    }

    pub(crate) fn task(&self, id: TaskId) -> Result<Task> {
        self.list.get(id).cloned().ok_or_else(|| Error::not_found(format!("there is no task {id}")))
    }

    pub(crate) fn emit(&mut self, event: impl Into<Event>) -> Seq {
        let event = event.into();
        if let Event::Task(event) = &event {
            self.list.apply_event(self.batch.next_seq(), self.batch.now(), event);
        }
        self.batch.add(Draft::new(self.stream, event))
    }

    /// Ends a turn that has no purpose any more. The caller's own turn gets `reply` as its reply, so
    /// that its call still has a result.
    pub(crate) fn stop_turn(&mut self, being: BeingId, turn: Seq, reply: String) {
        if self.closing == Some(turn) || !self.batch.is_open(turn) {
            return;
        }
        if self.author.turn == Some(turn) {
            self.batch.add(Draft::new(Stream::Being(being), TurnAnswered { turn, text: reply }));
        } else {
            being::cancel(self.batch, being, turn);
        }
    }

    /// Ends a task's turn, if it has one. `why` completes a sentence, as in "was cancelled".
    pub(crate) fn stop_work(&mut self, task: &Task, why: &str) {
        if let Some((being, turn)) = task.assignee.zip(task.turn) {
            self.stop_turn(being, turn, format!("{} {why}.", task.id));
        }
    }

    /// Ends every task's turn. The tasks become pending, and get new turns at the next [`Self::dispatch`].
    pub(crate) fn reset_all(&mut self) {
        for task in
            Vec::from_iter(self.list.with(Key::InProgress).filter(|task| task.turn.is_some()).cloned())
        {
            self.stop_work(&task, "was put aside");
            self.emit(TaskReset { task: task.id });
        }
    }

    pub(crate) fn record_failure(&mut self, task: &Task, why: &Error, blocked: bool) {
        self.stop_work(task, "failed");
        self.emit(TaskFailed { task: task.id, reason: why.message.clone(), blocked });
        self.reasons.insert(task.id, why.message.clone());
    }

    /// Fails a task and notifies the user.
    pub(crate) fn fail_and_notify(&mut self, task: &Task, why: &Error, blocked: bool) {
        self.record_failure(task, why, blocked);
        let topic = if why.code == ErrorCode::Limit { Topic::Limit } else { Topic::Failure };
        self.notify(topic, format!("{} failed: {why}", task.label()));
        if !blocked {
            self.offer_grants(task, "and the task goes on");
        }
    }

    /// Adds to the notice the commands that allow what a task's turn was denied, if it was denied anything.
    pub(crate) fn offer_grants(&mut self, task: &Task, then: &str) {
        let Some((seq, denials)) = task.denied.as_ref().filter(|_| task.turn.is_some()) else { return };
        let denied = text::list(denials.iter().map(|denial| text::brief(&gate::describe(&denial.request))));
        let commands: String =
            denials.iter().map(|denial| format!("\n    {}", grant_command(denial))).collect();
        self.offered = Some(*seq);
        self.notify(
            Topic::Failure,
            format!(
                "{} was denied {denied}, since no rule allows that. Allow it, {then}:\n{commands}\n",
                task.label()
            ),
        );
    }

    /// Adds a line to the one notice that the user gets for this transaction.
    pub(crate) fn notify(&mut self, topic: Topic, text: String) {
        self.notices.push((topic, text));
    }

    /// Gives each ready task a turn, and fails the tasks whose dependencies can't be completed.
    pub(crate) fn dispatch(&mut self) {
        self.follow_dependencies();
        for task in Vec::from_iter(self.list.with(Key::Ready).cloned()) {
            if let Err(why) = self.queue(&task) {
                self.fail_and_notify(&task, &why, false);
            }
        }
        self.follow_dependencies();
    }

    /// Posts the notice, if it has any lines. A project's notice is erased with the project.
    pub(crate) fn post_notice(&mut self, heading: &str) {
        let notices = std::mem::take(&mut self.notices);
        let Some(&(topic, _)) =
            notices.iter().find(|(topic, _)| *topic != Topic::Message).or(notices.first())
        else {
            return;
        };
        let mut lines: Vec<String> = notices
            .iter()
            .take(MOST_NOTICE_LINES)
            .map(|(_, text)| excerpt(text, LONGEST_NOTICE_LINE_BYTES))
            .collect();
        if notices.len() > MOST_NOTICE_LINES {
            lines.push(format!("And {} more.", notices.len() - MOST_NOTICE_LINES));
        }
        let notice = NoticePosted {
            being: Some(self.author.being),
            topic,
            text: heading.to_owned() + &lines.join("\n"),
        };
        let owner = self.project().map_or(Owner::Engine, Owner::Project);
        let draft = Draft::new(Stream::Inbox, notice).owned_by(owner);
        self.batch.add(self.offered.into_iter().fold(draft, Draft::caused_by));
    }

    /// Queues a task's turn. The message doesn't quote the task, as it would outlive a destroyed project.
    fn queue(&mut self, task: &Task) -> Result<()> {
        let Some(assignee) = task.assignee else { return Ok(()) };
        let project = self.project();
        let tool = if project.is_some() { "project_task" } else { "task" };
        let hint = format!(" End it with `{tool}`: `complete` and the result, or `fail` and the reason.");
        let delivery = Delivery {
            from: Sender::Engine,
            text: format!("Do this now.{}", self.author.core.tools().hint(tool, &hint)),
            subject: TurnPurpose::Task { task: task.id, project },
            surroundings: TurnContext { scenario: Scenario::Task, project, ..TurnContext::default() },
            after: Some(task.chain),
            priority: task.priority,
        };
        let turn = delivery.record(self.batch, &self.author.settings.limits, assignee)?;
        self.emit(TaskQueued { task: task.id, turn });
        Ok(())
    }

    /// Fails the tasks whose dependencies failed, and resets those whose dependencies were retried.
    fn follow_dependencies(&mut self) {
        let next = |list: &Tasks| list.with(Key::Outdated).next().cloned();
        while let Some(task) = next(&self.list) {
            match self.list.obstacle(&task) {
                Some(obstacle) => self.fail_and_notify(&task, &Error::failed(obstacle), true),
                None => _ = self.emit(TaskReset { task: task.id }),
            }
        }
    }
}

fn grant_command(Denial { grantee, scope, dir, .. }: &Denial) -> String {
    let mut words =
        vec!["silica", "approvals", "grant", grantee, scope.permission_type.name(), &scope.resource];
    words.extend(scope.access.map(|_| "--read-only"));
    words.extend(dir.iter().flat_map(|dir| ["--dir", dir]));
    shlex::try_join(words).unwrap_or_default()
}
