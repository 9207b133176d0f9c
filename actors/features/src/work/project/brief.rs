//! The briefings of a project's turns: a member's on its task, and the curator's on the project.

#![allow(clippy::disallowed_methods, reason = "it touches only a project's workspace, to create it")]

use silica_core::{
    Core, Result,
    text::{self, excerpt},
    turn::Opening,
};
use silica_events::{BeingId, CuratorBriefed, Draft, ProjectId, Seq, Stream};

use super::{
    Project,
    blockers::{self, Blocker, BlockerKind},
    state::ProjectInfo,
    transaction::ProjectContext,
};
use crate::{
    roster,
    work::task::{Briefing, Status, TaskKind, Tasks},
};

/// How many tasks the curator is shown.
const MOST_TASKS: usize = 20;

/// Briefs a task's turn. It returns `None` if the turn no longer belongs to a task.
pub(super) async fn member(core: &Core, id: ProjectId, opening: &Opening) -> Result<Option<Seq>> {
    let (being, turn, share) = (opening.being.id, opening.turn, opening.section_bytes(core).await?);
    let project = core.entity::<Project>(id);
    let gathered =
        project.read(|project| Some((Briefing::gather(&project.tasks, turn)?, project.info.clone())))?;
    let Some((briefing, info)) = gathered else { return Ok(None) };
    let (context, workspace) = (ProjectContext::gather(core, id)?, roster::workspace(core, id));
    if let Err(error) = tokio::fs::create_dir_all(&workspace).await {
        tracing::warn!(project = %id, %error, "the workspace can't be created");
    }
    let mut paragraphs = vec![heading(core, &context, &info, share / 2)?];
    let stage = context.stage_of(&briefing.task);
    let held = info
        .roles
        .iter()
        .filter(|role| stage.map_or(role.holders.contains(&being), |stage| stage.role == role.name));
    for role in held {
        let duty = context
            .workflow
            .iter()
            .flat_map(|workflow| &workflow.roles)
            .find(|known| known.name == role.name);
        let duty = duty.map_or("", |role| &role.description);
        paragraphs.push(format!("Your role is {}. {duty}", role.name).trim_end().to_owned());
    }
    paragraphs.push(format!("Files for the project go in {}/", files(core, id, opening)));
    paragraphs.push(briefing.write(core, share, "project_task")?);
    let verdicts = match (context.kind_of(&briefing.task), core.tools().includes("project_task")) {
        (TaskKind::Review, true) => Some(
            "This is a review. `complete` approves the work. `rework` sends it back with the reason; give \
             the `task_id` of the task that is at fault. Or begin your reply with APPROVE or REWORK.",
        ),
        (TaskKind::Review, false) => Some("This is a review. Begin your reply with APPROVE or REWORK."),
        (TaskKind::FollowUp, true) => Some("If earlier work is faulty, send it back with `rework`."),
        _ => None,
    };
    paragraphs.extend(verdicts.map(str::to_owned));
    let text = core.secrets.mask(&paragraphs.join("\n\n")).into_owned();
    project
        .decide(move |project, batch| {
            Ok(Briefing::record(&project.tasks, batch, Stream::Project(id), turn, text))
        })
        .await
}

/// Briefs the curator's turn. It returns `None` if the blockers were resolved in the meantime.
pub(super) async fn curator(core: &Core, id: ProjectId, opening: &Opening) -> Result<Option<Seq>> {
    let (turn, share) = (opening.turn, opening.section_bytes(core).await?);
    // The position is read first, because the briefing may miss any later event, which must count as new.
    let through = core.log.head();
    let project = core.entity::<Project>(id);
    let (info, tasks) = project.read(|project| (project.info.clone(), project.tasks.clone()))?;
    let blockers = Vec::from_iter(blockers::of(&info, &tasks));
    let Some(curator_turn) = info.curator_turn.filter(|own| own.turn == turn) else {
        return Ok(None);
    };
    if curator_turn.briefing.is_some() || blockers.iter().all(|blocker| blocker.since <= info.informed) {
        return Ok(curator_turn.briefing);
    }
    let mut paragraphs =
        vec![heading(core, &ProjectContext::gather(core, id)?, &info, share)?, team(core, &info)?];
    if tasks.iter().len() > 0 {
        let hint = core.tools().hint("disk", ", which `disk` reads");
        paragraphs.push(format!(
            "Its files are in {}/{hint}. A member's own are in {}NAME/.",
            files(core, id, opening),
            core.home.workspace("").display()
        ));
        paragraphs.push(overview(core, &tasks, share)?);
    }
    paragraphs.push(format!(
        "It needs you, because {}. {}",
        blockers::describe(&blockers),
        advice(core, &blockers)
    ));
    let briefed = CuratorBriefed { through, text: paragraphs.join("\n\n") };
    project
        .decide(move |project, batch| {
            let is_wanted = project.info.curator_turn.is_some_and(|own| own.turn == turn);
            Ok(is_wanted.then(|| batch.add(Draft::new(Stream::Project(id), briefed).caused_by(turn))))
        })
        .await
}

/// Returns the project's folder, or else its workspace.
fn files(core: &Core, id: ProjectId, opening: &Opening) -> String {
    opening
        .message
        .surroundings
        .dir
        .clone()
        .unwrap_or_else(|| roster::workspace(core, id).display().to_string())
}

fn heading(core: &Core, context: &ProjectContext, info: &ProjectInfo, goal_bytes: usize) -> Result<String> {
    let goal = info.description.map(|at| core.text_at(at)).transpose()?.unwrap_or_default();
    Ok(format!("Project \"{}\" ({}). {}", context.name, context.id, excerpt(&goal, goal_bytes))
        .trim_end()
        .to_owned())
}

fn team(core: &Core, info: &ProjectInfo) -> Result<String> {
    let describe = |&member: &BeingId| {
        let roles = info.roles.iter().filter(|role| role.holders.contains(&member));
        let (name, roles) =
            (core.being_entry(member)?.name, roles.map(|role| &role.name).collect::<Vec<_>>());
        Ok(if roles.is_empty() { name } else { format!("{name} ({})", text::list(roles)) })
    };
    Ok(format!("Members: {}.", text::list(info.members.iter().map(describe).collect::<Result<Vec<_>>>()?)))
}

fn overview(core: &Core, all: &Tasks, outcome_bytes: usize) -> Result<String> {
    let (mut tasks, count) = (all.ranked(), all.iter().len());
    tasks.sort_by_key(|task| task.status != Status::Failed);
    tasks.truncate(MOST_TASKS);
    let mut lines = vec!["Tasks:".to_owned()];
    for task in &tasks {
        let assignee = task.assignee.map(|being| core.being_entry(being)).transpose()?;
        let mut line = format!(
            "- {}, {}, {}",
            task.label(),
            assignee.as_ref().map_or("unassigned", |being| &being.name),
            task.status
        );
        if let Some(outcome) = task.outcome {
            line = format!("{line}: {}", excerpt(&core.text_at(outcome)?, outcome_bytes / tasks.len()));
        }
        lines.push(line);
    }
    if count > tasks.len() {
        let hint = core.tools().hint("project_task", "; `project_task` lists them");
        lines.push(format!("And {} more{hint}.", count - tasks.len()));
    }
    Ok(lines.join("\n"))
}

fn advice(core: &Core, blockers: &[Blocker]) -> String {
    let mut advice: Vec<&str> = Vec::new();
    for blocker in blockers {
        let sentence = match blocker.kind {
            BlockerKind::Plan => {
                "Split the goal into tasks with `create-task`, each for a member; `project` `assign` adds members."
            }
            BlockerKind::Holders { .. } => {
                "Fill roles with `project` `assign_role`; the workflow makes the tasks by itself."
            }
            BlockerKind::Failed(_) => {
                "`assign-task` tries a failed task again, and `project_task` `cancel` drops it."
            }
            BlockerKind::Unassigned(_) | BlockerKind::Assignees => {
                "Give open tasks to members with `assign-task`."
            }
            BlockerKind::Completion if core.tools().includes("project_task") => {
                "Check the work: `project_task` `rework` sends a task back. If the goal is reached, \
                 `complete` the project with a summary for the user."
            }
            BlockerKind::Completion => {
                "Check the work. If the goal is reached, `complete` the project with a summary for the user."
            }
        };
        if sentence.split('`').all(|name| core.tools().includes(name)) && !advice.contains(&sentence) {
            advice.push(sentence);
        }
    }
    advice.join(" ")
}
