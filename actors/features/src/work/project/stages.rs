//! How a workflow runs a project: it creates each stage's tasks, passes results on, and repeats stages.

use silica_core::being::Delivery;
use silica_events::{
    Sender, StageEntered, StageStaffed, TaskCreated, TaskId, Workflow, WorkflowEnded, WorkflowStage,
};

use super::{
    ProjectTransaction,
    state::{Phase, WorkflowProgress},
    transaction::ProjectContext,
};
use crate::work::task::{Status, Task, TaskKind};

impl ProjectContext {
    /// Returns the stage that a task was created for.
    pub fn stage_of(&self, task: &Task) -> Option<&WorkflowStage> {
        self.workflow.as_ref()?.stages.get(task.stage? as usize)
    }

    /// Returns the kind of one of the project's tasks.
    pub fn kind_of(&self, task: &Task) -> TaskKind {
        match self.stage_of(task) {
            Some(stage) if stage.rework.is_some() => TaskKind::Review,
            None if !task.dependencies.is_empty() => TaskKind::FollowUp,
            _ => TaskKind::Work,
        }
    }
}

impl ProjectTransaction<'_, '_> {
    /// Advances the workflow as far as it can go now.
    pub(super) fn advance(&mut self) {
        let Some(workflow) = self.context.workflow.take() else { return };
        while self.info.progress.clone().is_some_and(|progress| self.step(&workflow, &progress)) {}
        self.context.workflow = Some(workflow);
    }

    /// Returns whether the workflow advanced.
    fn step(&mut self, workflow: &Workflow, progress: &WorkflowProgress) -> bool {
        let Some(stage) = workflow.stages.get(progress.stage as usize) else { return false };
        match progress.phase {
            Phase::Waiting => self.create_stage_tasks(stage, progress),
            Phase::Working => self.finish_stage(stage, progress, workflow.stages.len()),
            Phase::Finished | Phase::CalledOff => false,
        }
    }

    /// The first stage waits for every role, and later ones only for their own.
    fn create_stage_tasks(&mut self, stage: &WorkflowStage, progress: &WorkflowProgress) -> bool {
        let mut needed =
            self.info.roles.iter().filter(|role| progress.tasks.is_empty() || role.name == stage.role);
        if needed.any(|role| role.missing() > 0) {
            return false;
        }
        let is_done =
            |id: &TaskId| self.tasks.list.get(*id).is_some_and(|task| task.status == Status::Completed);
        let mut inputs: Vec<TaskId> = progress.tasks.values().flatten().copied().filter(is_done).collect();
        inputs.sort();
        let title = match progress.reworks {
            0 => stage.name.clone(),
            reworks => format!("{} (rework {reworks})", stage.name),
        };
        let holders = self.info.role(&stage.role).map(|role| role.holders.clone()).unwrap_or_default();
        let task_for = |holder| {
            TaskId(self.tasks.emit(TaskCreated {
                title: title.clone(),
                description: stage.instructions.clone(),
                priority: Delivery::USUAL_PRIORITY,
                dependencies: inputs.clone(),
                assignee: Some(holder),
                stage: Some(progress.stage),
                by: Sender::Engine,
                // Stages and reworks have their own limits, so the next stage costs no hop.
                chain: self.tasks.completed_chain.unwrap_or(self.tasks.author.chain),
            }))
        };
        let tasks = holders.into_iter().map(task_for).collect();
        self.emit(StageStaffed { tasks });
        true
    }

    fn finish_stage(&mut self, stage: &WorkflowStage, progress: &WorkflowProgress, stages: usize) -> bool {
        let tasks: Vec<&Task> =
            progress.current_tasks().iter().filter_map(|&id| self.tasks.list.get(id)).collect();
        if tasks.iter().any(|task| task.status.is_unfinished()) {
            return false;
        }
        // A stage whose optional role has no members gets no tasks, and is skipped.
        let called_off =
            !progress.current_tasks().is_empty() && tasks.iter().all(|task| task.status == Status::Cancelled);
        let next = progress.stage + 1;
        match progress.back_to.or(stage.rework).filter(|_| tasks.iter().any(|task| task.rework)) {
            _ if called_off => self.emit(WorkflowEnded { finished: false }),
            Some(stage) => self.emit(StageEntered { stage, rework: true }),
            None if (next as usize) < stages => self.emit(StageEntered { stage: next, rework: false }),
            None => self.emit(WorkflowEnded { finished: true }),
        };
        true
    }
}
