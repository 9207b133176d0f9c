//! A list of tasks, with an index that lets a change find the tasks that it affects.

use std::{cmp::Reverse, collections::BTreeSet};

use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};
use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, text};
use silica_events::{BeingId, Event, Record, Sender, Seq, Stream, TaskEvent, TaskId, Timestamp};
use silica_snapshots::Entity;

use super::state::{Status, Task, subject};

/// The tasks of one being or one project. A clone takes constant time and shares every task with the
/// original; changing it copies only the tasks that change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Unindexed")]
pub struct Tasks {
    tasks: RedBlackTreeMapSync<TaskId, Task>,
    /// The last event that ended a task, and whether that task had an assignee.
    pub(crate) last_end: Option<(Seq, bool)>,
    #[serde(skip)]
    index: RedBlackTreeSetSync<(Key, TaskId)>,
}

/// A snapshot holds no index.
#[derive(Deserialize)]
struct Unindexed {
    tasks: std::collections::BTreeMap<TaskId, Task>,
    last_end: Option<(Seq, bool)>,
}

/// A property by which the index finds tasks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Status(Status),
    /// The title is in lower case.
    Title(String),
    Turn(Seq),
    DependsOn(TaskId),
    UnfinishedOf(BeingId),
    Open,
    InProgress,
    Waiting,
    /// The task failed or asked a question after it was denied something that no rule covers.
    Denied,
    /// A being created the task, and it is pending without an assignee.
    Proposed,
    /// The task failed or lost its assignee.
    Problem,
    ProblemSince(Seq),
    /// The task is due a turn: it has an assignee, and its dependencies are completed.
    Ready,
    /// The task must fail or be reset, because a dependency failed or was retried.
    Outdated,
}

impl Entity for Tasks {
    const VERSION: u32 = 3;
    const MILESTONES: bool = true;

    fn apply(&mut self, record: &Record) {
        if let Some(Event::Task(event)) = &record.event {
            self.apply_event(record.seq(), record.time(), event);
        }
    }
}

impl Addressed for Tasks {
    type Id = BeingId;

    fn stream(being: BeingId) -> Stream {
        Stream::Tasks(being)
    }
}

impl From<Unindexed> for Tasks {
    fn from(Unindexed { tasks, last_end }: Unindexed) -> Self {
        let mut list = Self { last_end, ..Self::default() };
        tasks.into_iter().for_each(|(id, task)| list.put(id, Some(task)));
        list
    }
}

impl Tasks {
    /// Returns all tasks, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Task> + ExactSizeIterator {
        self.tasks.values()
    }

    /// Returns the open tasks in the order that they would run, then the rest, newest first.
    pub(crate) fn ranked(&self) -> Vec<&Task> {
        let (mut open, mut ended): (Vec<&Task>, Vec<&Task>) =
            self.iter().partition(|task| task.status.is_open());
        open.sort_by_key(|task| (task.status != Status::Running, task.priority));
        ended.sort_by_key(|task| Reverse(task.id));
        open.append(&mut ended);
        open
    }

    /// Returns the task with this id, unless it was deleted.
    pub fn get(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get(&id)
    }

    /// Returns the tasks that have a property, oldest first.
    pub(crate) fn with(&self, key: Key) -> impl DoubleEndedIterator<Item = &Task> {
        self.between(key.clone(), key)
    }

    pub(crate) fn any(&self, key: Key) -> bool {
        self.with(key).next().is_some()
    }

    /// Returns the tasks that failed or lost their assignee after an event.
    pub(crate) fn problems_after(&self, seq: Seq) -> impl Iterator<Item = &Task> {
        self.between(Key::ProblemSince(seq.next()), Key::ProblemSince(Seq(u64::MAX)))
    }

    /// Finds the task with this id, or this title in any letter case.
    pub(crate) fn find(&self, name: &str) -> Result<&Task> {
        let name = name.trim();
        let id = name.parse().ok().or_else(|| name.parse().ok().map(|number| TaskId(Seq(number))));
        if let Some(task) = id.and_then(|id| self.get(id)) {
            return Ok(task);
        }
        match Vec::from_iter(self.with(Key::Title(name.to_lowercase()))).as_slice() {
            [only] => Ok(only),
            [] => Err(Error::not_found(format!(
                "there is no task `{}`; the tasks are {}",
                text::brief(name),
                text::list(self.ranked().into_iter().map(Task::label))
            ))),
            several => Err(Error::ambiguous(format!(
                "several tasks are called `{name}`; use one of {}",
                text::list(several.iter().map(|task| format!("{} ({})", task.id, task.status)))
            ))),
        }
    }

    /// Finds the task that is named, or else the one that `turn` works on.
    pub(crate) fn named_or_current(&self, name: Option<&str>, turn: Option<Seq>) -> Result<&Task> {
        let missing = || Error::invalid("`task_id` is missing; `list` shows the tasks");
        name.map_or_else(
            || turn.and_then(|turn| self.of_turn(turn)).ok_or_else(missing),
            |name| self.find(name),
        )
    }

    /// Returns a task's dependencies that are not completed.
    pub(crate) fn unmet(&self, task: &Task) -> Vec<TaskId> {
        let is_met = |id: TaskId| self.get(id).is_some_and(|task| task.status == Status::Completed);
        task.dependencies.iter().copied().filter(|&id| !is_met(id)).collect()
    }

    pub(crate) fn of_turn(&self, turn: Seq) -> Option<&Task> {
        self.with(Key::Turn(turn)).next()
    }

    /// Says why a task's dependencies can't all be completed, if they can't.
    pub(super) fn obstacle(&self, task: &Task) -> Option<String> {
        task.dependencies.iter().find_map(|&id| match self.get(id).map(|task| task.status) {
            None => Some(format!("its dependency {id} was deleted")),
            Some(Status::Cancelled) => Some(format!("its dependency {id} was cancelled")),
            Some(Status::Failed) => Some(format!("its dependency {id} failed")),
            Some(_) => None,
        })
    }

    pub(super) fn apply_event(&mut self, seq: Seq, time: Timestamp, event: &TaskEvent) {
        let id = subject(seq, event);
        match (event, self.get(id).cloned()) {
            (TaskEvent::TaskCreated(created), _) => self.put(id, Some(Task::new(seq, time, created))),
            (TaskEvent::TaskRestored(task), _) => self.put(id, Some(Task::restored(time, task))),
            (_, None) => {}
            (TaskEvent::TaskDeleted(_), Some(task)) => self.delete(seq, &task),
            (_, Some(mut task)) => {
                let before = task.status;
                task.updated = time;
                task.apply(seq, event);
                if task.status != before && !task.status.is_open() {
                    self.last_end = Some((seq, task.assignee.is_some()));
                }
                self.put(id, Some(task));
            }
        }
    }

    fn delete(&mut self, seq: Seq, task: &Task) {
        if task.status == Status::Completed {
            // The dependency was met, so the tasks that had it must not fail for its absence.
            for mut dependent in Vec::from_iter(self.with(Key::DependsOn(task.id)).cloned()) {
                dependent.dependencies.retain(|&other| other != task.id);
                self.put(dependent.id, Some(dependent));
            }
        } else if task.status != Status::Cancelled {
            self.last_end = Some((seq, task.assignee.is_some()));
        }
        self.put(task.id, None);
    }

    fn between(&self, first: Key, last: Key) -> impl DoubleEndedIterator<Item = &Task> {
        let entries = self.index.range((first, TaskId(Seq::START))..=(last, TaskId(Seq(u64::MAX))));
        entries.filter_map(|(_, id)| self.get(*id))
    }

    /// Adds, replaces or removes a task, and updates the index.
    fn put(&mut self, id: TaskId, task: Option<Task>) {
        let [old, new] = [self.get(id), task.as_ref()].map(|task| task.map(keys).unwrap_or_default());
        let status_changed = self.get(id).map(|old| old.status) != task.as_ref().map(|new| new.status);
        old.symmetric_difference(&new).for_each(|key| self.mark(key.clone(), id, new.contains(key)));
        match task {
            Some(task) => self.tasks.insert_mut(id, task),
            None => _ = self.tasks.remove_mut(&id),
        }
        let dependents = self.with(Key::DependsOn(id)).take_while(|_| status_changed).map(|task| task.id);
        for id in Vec::from_iter(dependents.chain([id])) {
            let (is_ready, is_outdated) = self.get(id).map_or((false, false), |task| {
                let is_idle = task.status.is_open() && !task.is_in_progress() && task.assignee.is_some();
                let is_outdated =
                    self.obstacle(task).map_or(task.blocked, |_| task.status == Status::Pending);
                (is_idle && self.unmet(task).is_empty(), is_outdated)
            });
            self.mark(Key::Ready, id, is_ready);
            self.mark(Key::Outdated, id, is_outdated);
        }
    }

    fn mark(&mut self, key: Key, id: TaskId, holds: bool) {
        let entry = (key, id);
        match (self.index.contains(&entry), holds) {
            (false, true) => self.index.insert_mut(entry),
            (true, false) => _ = self.index.remove_mut(&entry),
            _ => {}
        }
    }
}

/// Returns the keys that follow from a task alone, which are all but `Ready` and `Outdated`.
fn keys(task: &Task) -> BTreeSet<Key> {
    let is_proposed = task.status == Status::Pending && task.assignee.is_none() && task.by != Sender::User;
    let keys = [
        Some(Key::Status(task.status)),
        Some(Key::Title(task.title.to_lowercase())),
        task.turn.map(Key::Turn),
        task.assignee.filter(|_| task.status.is_unfinished()).map(Key::UnfinishedOf),
        task.status.is_open().then_some(Key::Open),
        task.is_in_progress().then_some(Key::InProgress),
        task.waiting.then_some(Key::Waiting),
        (task.denied.is_some() && (task.waiting || task.status == Status::Failed)).then_some(Key::Denied),
        is_proposed.then_some(Key::Proposed),
        task.problem_since().map(|_| Key::Problem),
        task.problem_since().map(Key::ProblemSince),
    ];
    keys.into_iter().flatten().chain(task.dependencies.iter().copied().map(Key::DependsOn)).collect()
}
