//! Tasks that were denied something which no rule covers: the grant that the user is offered for it, and going on
//! once it is given.

use std::path::Path;

use silica_core::{
    Core, Result,
    directory::{Directory, Entry},
    gate::{self, PermissionRequest},
};
use silica_events::{
    Access, BeingId, BeingStatus, Chain, Denial, Draft, MessageReceived, Permission, PermissionType,
    ProjectId, ProjectStatus, Requester, Sender, Seq, Stream, TaskDenied, TaskId, TurnPurpose, Verdict,
};

use super::{Project, folder, transaction};
use crate::{
    roster::{self, Roster},
    work::task::{self, Author, HasTasks, Key, Status, Task, TaskTransaction, Tasks},
};

/// A notice offers at most this many grants for one task.
const MOST_DENIALS: usize = 5;

/// Notes a denial on the task that the turn works on, if it works on one.
pub(super) async fn note(core: &Core, being: &Entry, turn: Seq, needed: &PermissionRequest) -> Result<()> {
    let subject = core.log.record(turn)?.get::<MessageReceived>().map(|message| message.subject);
    let Some(TurnPurpose::Task { project, .. }) = subject else { return Ok(()) };
    let denial = offer(core, being, project, needed)?;
    match project {
        _ if being.curator || denial.scope.resource.contains(char::is_control) => Ok(()),
        Some(project) => record::<Project>(core, project, turn, denial).await,
        None => record::<Tasks>(core, being.id, turn, denial).await,
    }
}

async fn record<E: HasTasks<Id: Send>>(core: &Core, id: E::Id, turn: Seq, denial: Denial) -> Result<()> {
    let (stream, entity) = (E::stream(id), core.entity::<E>(id));
    let decided = entity.decide_patiently(move |entity, batch| {
        let Some(task) = entity.tasks().of_turn(turn) else { return Ok(()) };
        let mut denials = task.denied.clone().map(|(_, denials)| denials).unwrap_or_default();
        if denials.len() < MOST_DENIALS && denials.iter().all(|known| known.scope != denial.scope) {
            denials.push(denial);
            batch.add(Draft::new(stream, TaskDenied { task: task.id, denials }).caused_by(turn));
        }
        Ok(())
    });
    decided.await
}

/// The grant is for the one being and no wider than a site, but commands in a project's folder are offered to
/// the whole project, since every member would stop at its first one.
fn offer(
    core: &Core,
    being: &Entry,
    project: Option<ProjectId>,
    needed: &PermissionRequest,
) -> Result<Denial> {
    let (request, dir) = (needed.request.clone(), needed.dir.clone());
    let folder = project.map(|project| roster::folder(core, project, being.id)).transpose()?.flatten();
    let folder = folder.filter(|folder| dir.as_ref().is_some_and(|dir| Path::new(dir).starts_with(folder)));
    if let Some(project) = project.filter(|_| folder.is_some()) {
        return Ok(Denial {
            request,
            grantee: project.to_string(),
            scope: folder::every_command(),
            dir: folder,
        });
    }
    let is_read = request.access.map(Access::basic) == Some(Access::Read);
    let scope = match request.permission_type {
        PermissionType::Filesystem => {
            Permission { access: is_read.then_some(Access::Read), ..request.clone() }
        }
        PermissionType::Network => {
            let site = Vec::from_iter(request.resource.split(['/', '?', '#']).take(3)).join("/");
            Permission { resource: site, access: None, ..request.clone() }
        }
        _ => request.clone(),
    };
    Ok(Denial { request, grantee: being.name.clone(), scope, dir })
}

/// Lets each task go on that stopped after a denial which is now lifted. It returns those tasks.
pub async fn resume_allowed(core: &Core) -> Result<Vec<TaskId>> {
    let stopped = |tasks: &Tasks| Vec::from_iter(tasks.with(Key::Denied).cloned());
    let author = |being| {
        let chain = Chain { root: core.log.head(), hops: 0 };
        Author::engine(core, being, chain).map(|author| Author { by: Sender::User, ..author })
    };
    let projects: Vec<ProjectId> = core.entity::<Roster>(()).read(|roster| {
        roster.projects().filter(|it| it.status == ProjectStatus::Active).map(|it| it.id).collect()
    })?;
    let beings: Vec<BeingId> =
        core.entity::<Directory>(()).read(|it| it.beings().map(|being| being.id).collect())?;
    let mut resumed = Vec::new();
    for project in projects {
        for (task, being) in
            allowed(core, core.entity::<Project>(project).read(|it| stopped(&it.tasks))?).await?
        {
            transaction::apply(core, project, author(being)?, move |change| go_on(&mut change.tasks, task))
                .await?;
            resumed.push(task);
        }
    }
    for being in beings {
        if core.log.stream_head(Stream::Tasks(being))? == Seq::START {
            continue;
        }
        for (task, _) in allowed(core, core.entity::<Tasks>(being).read(stopped)?).await? {
            task::change(core, author(being)?, move |tasks| go_on(tasks, task)).await?;
            resumed.push(task);
        }
    }
    Ok(resumed)
}

/// Returns the tasks whose assignees are no longer denied one of their requests, each with its assignee.
async fn allowed(core: &Core, tasks: Vec<Task>) -> Result<Vec<(TaskId, BeingId)>> {
    let mut allowed = Vec::new();
    for Task { id, assignee, denied, .. } in tasks {
        let Some((being, (_, denials))) = assignee.zip(denied) else { continue };
        let entry = core.being_entry(being)?;
        for Denial { request, dir, .. } in
            denials.into_iter().filter(|_| entry.status != BeingStatus::Retired)
        {
            let needed = PermissionRequest { dir, ..request.into() };
            if gate::decide(&gate::gather(core, &entry, Requester::Being, None, needed).await?).verdict
                != Verdict::Deny
            {
                allowed.push((id, being));
                break;
            }
        }
    }
    Ok(allowed)
}

/// A task that has gone on meanwhile, or that waits for another, is left alone.
fn go_on(tasks: &mut TaskTransaction<'_, '_>, id: TaskId) -> Result<()> {
    match tasks.list.get(id).map(|task| (task.waiting, task.status)) {
        Some((true, _)) => tasks.answer(id, "The user has allowed what you were denied. Go on.".to_owned()),
        Some((_, Status::Failed)) => tasks.start(id).or(Ok(())),
        _ => Ok(()),
    }
}
