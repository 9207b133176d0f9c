//! Completing a project's task, and sending work back.
//!
//! A workflow's review returns the workflow to an earlier stage. Any other work that is sent back is reopened,
//! and the task that sent it back waits for it and then runs again.

use silica_core::{Error, Result};
use silica_events::{ReworkRequested, Sender, TaskId, TaskReset, TaskSentBack, TaskUpdated, Topic};

use super::ProjectTransaction;
use crate::work::task::{Judgement, Status, Task, TaskKind, Verdict};

impl ProjectTransaction<'_, '_> {
    /// Completes a task. A review whose result opens with `REWORK` sends the work back instead.
    pub fn complete_task(&mut self, id: TaskId, text: String) -> Result<()> {
        let task = self.tasks.task_to_end(id, "be completed")?;
        self.tasks.check_size("result", &text)?;
        let verdict = self.context.kind_of(&task).verdict(&text, false);
        self.conclude(&task, Judgement { verdict, text });
        Ok(())
    }

    /// Sends a completed task back. Given a running task instead, it sends back the work that this builds on.
    pub fn request_rework(&mut self, id: TaskId, reason: String) -> Result<()> {
        if reason.trim().is_empty() {
            return Err(Error::invalid("`reason` is empty; say what must change"));
        }
        self.tasks.check_size("reason", &reason)?;
        let task = self.tasks.task(id)?;
        if task.status == Status::Completed {
            let review = self.tasks.author.turn.and_then(|turn| self.tasks.list.of_turn(turn)).cloned();
            return self.send_back(review.as_ref(), vec![task], reason);
        }
        let review = self.tasks.task_to_end(id, "send work back")?;
        self.send_back(Some(&review), self.named_in(&review, &reason), reason)
    }

    /// Sends the work back if the verdict says so, and otherwise completes the task.
    pub(super) fn conclude(&mut self, task: &Task, Judgement { verdict, text }: Judgement) {
        if verdict == Some(Verdict::Rework) {
            if let Err(why) = self.send_back(Some(task), self.named_in(task, &text), text) {
                self.tasks.fail_and_notify(task, &why, false);
            }
            return;
        }
        // A board's project is never completed, so this is the only notice that the user gets.
        if self.info.is_board && self.tasks.author.by != Sender::User && !text.is_empty() {
            self.tasks.notify(Topic::Message, format!("{} is completed. {text}", task.label()));
        }
        self.tasks.record_completion(task, text, false);
    }

    /// Returns the review's dependencies whose ids follow the word `REWORK`, as in `REWORK task-12: no tests`.
    fn named_in(&self, review: &Task, reason: &str) -> Vec<Task> {
        let words = reason.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty());
        let ids = words.skip_while(|word| !word.eq_ignore_ascii_case("rework")).skip(1);
        let named: Vec<TaskId> = ids.map_while(|word| word.parse().ok()).collect();
        self.completed(review.dependencies.iter().filter(|id| named.contains(id)))
    }

    fn completed<'a>(&self, ids: impl Iterator<Item = &'a TaskId>) -> Vec<Task> {
        let tasks = ids.filter_map(|&id| self.tasks.list.get(id));
        tasks.filter(|task| task.status == Status::Completed).cloned().collect()
    }

    /// Without `targets`, a workflow's review returns to the stage that its template names, and any other
    /// task sends back all its dependencies.
    fn send_back(&mut self, review: Option<&Task>, mut targets: Vec<Task>, reason: String) -> Result<()> {
        if let Some(review) = review
            && let Some(usual) = self.context.stage_of(review).and_then(|stage| stage.rework)
            && self.info.progress.as_ref().is_some_and(|it| it.current_tasks().contains(&review.id))
            && targets.iter().all(|task| task.stage.is_some() && task.stage < review.stage)
        {
            if self.may_send_back(
                Some(review),
                self.info.progress.as_ref().map_or(0, |it| it.reworks),
                &reason,
            )? {
                self.emit(ReworkRequested {
                    stage: targets.iter().filter_map(|it| it.stage).min().unwrap_or(usual),
                });
                self.tasks.record_completion(review, reason, true);
            }
            return Ok(());
        }
        let follow_up = review.filter(|review| self.context.kind_of(review) == TaskKind::FollowUp);
        if let Some(review) = follow_up.filter(|_| targets.is_empty()) {
            targets = self.completed(review.dependencies.iter());
        }
        let Some(reworks) = targets.iter().map(|task| task.reworks).max() else {
            return Err(Error::conflict(
                "this task is no review of another; give the `task_id` of the completed task to send back",
            ));
        };
        let ids: Vec<TaskId> = targets.iter().map(|task| task.id).collect();
        review.iter().try_for_each(|review| self.tasks.refuse_cycle(review.id, &ids))?;
        if self.may_send_back(review, reworks, &reason)? {
            targets.iter().for_each(|task| self.reopen(task, &reason));
            review.into_iter().for_each(|review| self.wait_for(review, ids.clone()));
        }
        Ok(())
    }

    /// Past the limit the review fails, so that rejected work never passes as approved.
    fn may_send_back(&mut self, review: Option<&Task>, reworks: u32, reason: &str) -> Result<bool> {
        let most = self.tasks.author.settings.limits.reworks;
        if reworks < most.get() || self.tasks.author.by == Sender::User {
            return Ok(true);
        }
        let why = Error::limit(format!(
            "the work was already sent back {most} times (limits.reworks), and the review still says: {reason}"
        ));
        let Some(review) = review else { return Err(why) };
        self.tasks.fail_and_notify(review, &why, false);
        Ok(false)
    }

    fn reopen(&mut self, task: &Task, reason: &str) {
        self.emit(TaskSentBack { task: task.id, reason: reason.to_owned(), chain: self.tasks.author.chain });
        if task.assignee.is_none_or(|assignee| !self.info.members.contains(&assignee)) {
            self.tasks.release(task, true);
        }
    }

    fn wait_for(&mut self, review: &Task, mut dependencies: Vec<TaskId>) {
        self.tasks.stop_work(review, "has sent the work back, and runs again after it");
        self.emit(TaskReset { task: review.id });
        dependencies.extend(&review.dependencies);
        dependencies.sort();
        dependencies.dedup();
        let (task, dependencies) = (review.id, Some(dependencies));
        self.emit(TaskUpdated { task, title: None, description: None, priority: None, dependencies });
    }
}
