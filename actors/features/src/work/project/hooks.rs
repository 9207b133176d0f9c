//! The hooks of projects for turns, permissions, copies, and the engine's start.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use silica_core::{
    Core, Lifecycle, Result,
    being::Being,
    copy::CopyHooks,
    directory::{Entry, ProjectNames},
    gate::{GateHooks, PermissionRequest},
    turn::{Ending, Opening, TurnHooks},
};
use silica_events::{
    Batch, BeingId, BroadcastsSeen, Chain, Draft, MessageReceived, Owner, Part, Permission, ProjectId,
    ProjectListed, ProjectStatus, ProjectStatusChanged, Rule, Seq, Stream, TurnOutcome, TurnPurpose,
};

use super::{Project, ProjectContext, brief, denials, folder, lifecycle, transaction};
use crate::{
    roster::{self, Roster},
    work::task::{Author, TaskKind, open_with},
};

/// How many broadcasts one turn is shown; the rest wait for the next.
const BROADCASTS_PER_TURN: usize = 8;

pub(super) struct ProjectHooks;

#[async_trait]
impl TurnHooks for ProjectHooks {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let (being, subject) = (opening.being.id, opening.message.subject);
        if matches!(subject, TurnPurpose::Summary { .. }) || opening.person().is_some() {
            return Ok(());
        }
        opening.recalled.extend(unseen(core, being)?);
        match (subject, opening.project) {
            (TurnPurpose::Task { project: Some(project), .. }, _) => {
                open_with(core, opening, brief::member(core, project, opening).await?)?;
            }
            (TurnPurpose::Project(project), _) => {
                open_with(core, opening, brief::curator(core, project, opening).await?)?;
                if !core.tools().includes("project_work") {
                    opening.answer = Some("I have no tools to move a project on.".to_owned());
                }
            }
            (TurnPurpose::User, Some(project)) if roster::members(core, project)?.contains(&being) => {
                let folder = roster::folder(core, project, being)?;
                let files = folder.unwrap_or_else(|| roster::workspace(core, project).display().to_string());
                opening.preface.push(format!("[Selected: {project}, with its files in {files}/]"));
            }
            _ => {}
        }
        Ok(())
    }

    fn object_to_reply(&self, core: &Core, being: BeingId, turn: Seq, reply: &str) -> Result<Option<String>> {
        let subject = core.log.record(turn)?.get::<MessageReceived>().map(|message| message.subject);
        let Some(TurnPurpose::Task { project: Some(project), .. }) = subject else { return Ok(None) };
        kind_of_turn(core, project, turn)?.map_or(Ok(None), |kind| kind.objection(core, being, turn, reply))
    }

    async fn close_turn(&self, core: &Core, ending: &Ending) -> Result<bool> {
        mark_seen(core, ending).await?;
        let Some(message) = &ending.message else { return Ok(false) };
        let (TurnPurpose::Task { project: Some(project), .. } | TurnPurpose::Project(project)) =
            message.subject
        else {
            return Ok(false);
        };
        let is_curator_turn = message.subject == TurnPurpose::Project(project);
        let judged =
            kind_of_turn(core, project, ending.turn)?.unwrap_or(TaskKind::Work).judge(core, ending)?;
        let (author, ending) = (Author::engine(core, ending.being.id, message.chain)?, ending.clone());
        transaction::apply(core, project, author, move |change| {
            change.needs_user = matches!(ending.outcome, TurnOutcome::Failed { needs_user: true, .. });
            if is_curator_turn {
                change.close_curator_turn(&ending);
            } else if let Some((task, judged)) = change.tasks.close(&ending, judged) {
                change.conclude(&task, judged);
            }
            Ok(())
        })
        .await?;
        Ok(true)
    }
}

#[async_trait]
impl GateHooks for ProjectHooks {
    fn folders(&self, core: &Core, being: BeingId) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for project in self.projects(core, being)? {
            folders.push(roster::workspace(core, project));
            folders.extend(roster::folder(core, project, being)?.map(PathBuf::from));
        }
        Ok(folders)
    }

    fn shared_answers(
        &self,
        core: &Core,
        being: BeingId,
        request: &Permission,
        dir: Option<&str>,
    ) -> Result<Vec<Rule>> {
        folder::shared_answers(core, being, request, dir)
    }

    /// Without a folder, the members' relative paths lead to their own workspaces.
    fn reviewed_folders(&self, core: &Core, project: ProjectId) -> Result<Vec<PathBuf>> {
        let members = roster::members(core, project)?.into_iter();
        members.map(|member| Ok(core.home.workspace(&core.being_entry(member)?.name))).collect()
    }

    async fn uncovered(
        &self,
        core: &Core,
        being: &Entry,
        turn: Seq,
        needed: &PermissionRequest,
    ) -> Result<()> {
        denials::note(core, being, turn, needed).await
    }

    fn projects(&self, core: &Core, being: BeingId) -> Result<Vec<ProjectId>> {
        core.entity::<Roster>(()).read(|roster| {
            let open = roster.joined_by(being).filter(|listing| listing.status != ProjectStatus::Archived);
            open.map(|listing| listing.id).collect()
        })
    }

    fn path_owner(&self, core: &Core, path: &Path) -> Option<ProjectId> {
        let project =
            path.strip_prefix(core.home.workspace("")).ok()?.iter().next()?.to_str()?.parse().ok()?;
        roster::listing(core, project).ok()?.map(|listing| listing.id)
    }
}

impl CopyHooks for ProjectHooks {
    fn erase(&self, batch: &mut Batch<'_>, owner: Owner) {
        if let Owner::Project(project) = owner {
            let status = ProjectStatus::Destroyed;
            batch.add(Draft::new(Stream::Project(project), ProjectStatusChanged { status }));
            batch.add(Draft::new(Stream::Projects, ProjectListed { project, status, members: Vec::new() }));
        }
    }
}

impl ProjectNames for ProjectHooks {
    fn find(&self, core: &Core, name: &str) -> Result<ProjectId> {
        core.entity::<Roster>(()).read(|roster| roster.find(name, None).map(|listing| listing.id))?
    }

    fn folder(&self, core: &Core, project: ProjectId, being: BeingId) -> Result<Option<String>> {
        roster::folder(core, project, being)
    }
}

#[async_trait]
impl Lifecycle for ProjectHooks {
    async fn retire(&self, core: &Core, being: BeingId, cause: Seq) -> Result<()> {
        for project in roster::joined_by(core, being)? {
            let author = Author::engine(core, being, chain_of(core, cause)?)?;
            transaction::apply(core, project, author, move |change| {
                change.tasks.batch.set_cause(cause);
                change.release_member(being);
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    async fn scrub(&self, core: &Core) -> Result<()> {
        let destroyed =
            core.entity::<Roster>(()).read(|roster| roster.destroyed.keys().copied().collect())?;
        core.log.sync().await?;
        lifecycle::remove_files(core, destroyed).await
    }

    /// A crash, or a cancelled turn, may have come between an erasure and the removal of its files.
    fn resume(&self, core: &Core) {
        if core.log.erasures() == 0 {
            return;
        }
        let core = core.clone();
        core.clone().tree().spawn(async move {
            let _ = core.log.sync_through_stall().await;
            if let Err(error) = Self.scrub(&core).await {
                tracing::warn!(%error, "the files of a destroyed project remain");
            }
        });
    }
}

/// Returns the kind of the task that a turn still works on.
fn kind_of_turn(core: &Core, project: ProjectId, turn: Seq) -> Result<Option<TaskKind>> {
    let task = core.entity::<Project>(project).read(|project| project.tasks.of_turn(turn).cloned())?;
    task.map(|task| Ok(ProjectContext::gather(core, project)?.kind_of(&task))).transpose()
}

fn unseen(core: &Core, being: BeingId) -> Result<Vec<Seq>> {
    core.entity::<Roster>(()).read(|roster| roster.unseen(being).take(BROADCASTS_PER_TURN).collect())
}

/// A broadcast counts as seen only once a model has answered a prompt that held it.
async fn mark_seen(core: &Core, ending: &Ending) -> Result<()> {
    let being = ending.being.id;
    let mut broadcasts = unseen(core, being)?;
    if broadcasts.is_empty() {
        return Ok(());
    }
    core.entity::<Being>(being).read(|state| {
        let turn = state.turns.get(&ending.turn).filter(|turn| turn.progress.rounds > 0);
        let opening = turn.and_then(|turn| turn.opening.as_ref());
        broadcasts
            .retain(|&broadcast| opening.is_some_and(|step| step.parts.contains(&Part::User(broadcast))));
    })?;
    if !broadcasts.is_empty() {
        let seen = Draft::new(Stream::Projects, BroadcastsSeen { being, broadcasts }).caused_by(ending.turn);
        core.append_patiently(|batch| batch.add(seen.clone())).await?;
    }
    Ok(())
}

/// Returns an open call's chain of causes.
fn chain_of(core: &Core, call: Seq) -> Result<Chain> {
    let Stream::Being(caller) = core.log.envelope(call)?.stream else {
        return Ok(Chain { root: call, hops: 0 });
    };
    let turn = core.entity::<Being>(caller).read(|being| being.turn_of(call).map(|turn| turn.id))?;
    let message = turn.map(|turn| core.log.record(turn)).transpose()?;
    let chain = message.and_then(|message| Some(message.get::<MessageReceived>()?.chain));
    Ok(chain.unwrap_or(Chain { root: call, hops: 0 }))
}
