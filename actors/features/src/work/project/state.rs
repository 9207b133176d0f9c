//! The state of a project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use silica_core::entities::Addressed;
use silica_events::{
    BeingId, BoardOpened, ChatId, Event, ProjectEvent, ProjectId, ProjectOpened, ProjectStatus, Record,
    Sender, Seq, Stream, TaskId,
};
use silica_snapshots::Entity;

use crate::work::{
    board_state::Board,
    task::{HasTasks, Tasks},
};

/// A project. Its name is in the [`Roster`](crate::roster::Roster).
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// The project's tasks.
    pub tasks: Tasks,
    /// The project's board.
    pub board: Board,
    /// How many events have changed its board.
    pub(crate) board_changes: u64,
    /// How many of those nobody saw: a project that is created for a board first gets the default columns.
    pub(crate) unseen_changes: u64,
    pub(crate) info: ProjectInfo,
}

/// A project's state, without its tasks and its board.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProjectInfo {
    pub status: ProjectStatus,
    /// The `project_opened`, which holds the workflow's texts.
    pub opened: Seq,
    pub by_user: bool,
    /// Whether the project was created only to hold a board.
    pub is_board: bool,
    pub chat: Option<ChatId>,
    pub description: Option<Seq>,
    /// The `project_completed`, until the project is active again.
    pub summary: Option<Seq>,
    /// The curator, and then the others as they joined.
    pub members: Vec<BeingId>,
    pub roles: Vec<Role>,
    pub progress: Option<WorkflowProgress>,
    /// The curator's turn on the project. There is never more than one.
    pub curator_turn: Option<CuratorTurn>,
    /// The last event that the curator needs no further turn for.
    pub informed: Seq,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Role {
    pub name: String,
    pub min: u32,
    /// This is `None` for a role outside a workflow, which is removed with its last holder.
    pub max: Option<u32>,
    pub holders: Vec<BeingId>,
    /// The event that created the role, or at which it last lost a holder.
    pub vacated: Seq,
}

/// How far a workflow has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkflowProgress {
    pub stage: u32,
    pub phase: Phase,
    pub reworks: u32,
    /// The earliest stage that a review of the current stage has sent the work back to.
    pub back_to: Option<u32>,
    /// The latest tasks of each stage that has had any.
    pub tasks: BTreeMap<u32, Vec<TaskId>>,
}

/// The state of a workflow at its current stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The stage has no tasks yet, because a role lacks members.
    Waiting,
    /// The stage's tasks exist.
    Working,
    /// The last stage is done.
    Finished,
    /// The workflow ended before its last stage was done.
    CalledOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct CuratorTurn {
    pub turn: Seq,
    pub briefing: Option<Seq>,
    /// The project's `informed` before this turn.
    pub informed: Seq,
}

impl Entity for Project {
    const VERSION: u32 = 6;
    const MILESTONES: bool = true;

    fn apply(&mut self, record: &Record) {
        self.tasks.apply(record);
        self.board.apply(record, &self.tasks);
        if record.is::<BoardOpened>() {
            (self.info.is_board, self.unseen_changes) = (true, self.board_changes);
        }
        self.board_changes += u64::from(self.board.version == record.seq());
        if let Some(Event::Project(event)) = &record.event {
            self.info.apply(record.seq(), event);
        }
    }
}

impl Addressed for Project {
    type Id = ProjectId;

    fn stream(id: ProjectId) -> Stream {
        Stream::Project(id)
    }
}

impl HasTasks for Project {
    fn tasks(&self) -> &Tasks {
        &self.tasks
    }
}

impl Role {
    /// Returns how many more holders the role needs.
    pub fn missing(&self) -> usize {
        (self.min as usize).saturating_sub(self.holders.len())
    }
}

impl ProjectInfo {
    pub fn curator(&self) -> Option<BeingId> {
        self.members.first().copied()
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.iter().find(|role| super::template::same_name(&role.name, name))
    }

    /// Whether the project has a workflow that will create more tasks.
    pub fn has_active_workflow(&self) -> bool {
        self.progress
            .as_ref()
            .is_some_and(|progress| matches!(progress.phase, Phase::Waiting | Phase::Working))
    }

    pub fn apply(&mut self, seq: Seq, event: &ProjectEvent) {
        match event {
            ProjectEvent::ProjectOpened(opened) => self.open(seq, opened),
            ProjectEvent::ProjectDescribed(_) => self.description = Some(seq),
            ProjectEvent::ProjectStatusChanged(changed) => {
                self.status = changed.status;
                self.summary = self.summary.filter(|_| changed.status != ProjectStatus::Active);
            }
            ProjectEvent::ProjectCompleted(_) => {
                (self.status, self.summary) = (ProjectStatus::Completed, Some(seq))
            }
            ProjectEvent::ProjectJoined(joined) => self.members.push(joined.being),
            ProjectEvent::ProjectLeft(left) => self.members.retain(|&member| member != left.being),
            ProjectEvent::RoleAssigned(assigned) => {
                match self.roles.iter_mut().find(|role| role.name == assigned.role) {
                    Some(role) => role.holders.push(assigned.being),
                    None => {
                        let (name, holders) = (assigned.role.clone(), vec![assigned.being]);
                        self.roles.push(Role { name, min: 0, max: None, holders, vacated: seq });
                    }
                }
            }
            ProjectEvent::RoleRemoved(removed) => {
                for role in self.roles.iter_mut().filter(|role| role.name == removed.role) {
                    role.holders.retain(|&holder| holder != removed.being);
                    role.vacated = seq;
                }
                self.roles.retain(|role| role.max.is_some() || !role.holders.is_empty());
            }
            ProjectEvent::CuratorCalled(called) => {
                self.curator_turn =
                    Some(CuratorTurn { turn: called.turn, briefing: None, informed: self.informed });
            }
            ProjectEvent::CuratorBriefed(briefed) => {
                self.informed = self.informed.max(briefed.through);
                self.curator_turn.iter_mut().for_each(|own| own.briefing = Some(seq));
            }
            ProjectEvent::CuratorInformed(_) => self.informed = seq,
            ProjectEvent::CuratorDismissed(dismissed) => {
                let cut_short = self.curator_turn.take().filter(|_| dismissed.early);
                self.informed = cut_short.map_or(self.informed, |own| own.informed);
            }
            _ => self.progress.iter_mut().for_each(|it| it.apply(event)),
        }
    }

    fn open(&mut self, seq: Seq, opened: &ProjectOpened) {
        (self.opened, self.by_user, self.chat) = (seq, opened.by == Sender::User, Some(opened.chat));
        let Some(workflow) = &opened.workflow else { return };
        self.progress = Some(WorkflowProgress {
            stage: 0,
            phase: Phase::Waiting,
            reworks: 0,
            back_to: None,
            tasks: BTreeMap::new(),
        });
        self.roles.extend(workflow.roles.iter().map(|role| Role {
            name: role.name.clone(),
            min: role.min,
            max: Some(role.max),
            holders: Vec::new(),
            vacated: seq,
        }));
    }
}

impl WorkflowProgress {
    /// Returns the tasks of the current stage.
    pub fn current_tasks(&self) -> &[TaskId] {
        self.tasks.get(&self.stage).filter(|_| self.phase == Phase::Working).map_or(&[], Vec::as_slice)
    }

    fn apply(&mut self, event: &ProjectEvent) {
        match event {
            ProjectEvent::StageEntered(entered) => {
                (self.stage, self.phase, self.back_to) = (entered.stage, Phase::Waiting, None);
                self.reworks += u32::from(entered.rework);
            }
            ProjectEvent::ReworkRequested(to) => {
                self.back_to = self.back_to.into_iter().chain([to.stage]).min()
            }
            ProjectEvent::StageStaffed(staffed) => {
                self.phase = Phase::Working;
                self.tasks.insert(self.stage, staffed.tasks.clone());
            }
            ProjectEvent::WorkflowEnded(ended) => {
                self.phase = if ended.finished { Phase::Finished } else { Phase::CalledOff };
            }
            _ => {}
        }
    }
}
