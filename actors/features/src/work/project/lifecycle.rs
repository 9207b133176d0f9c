//! Creating, updating, completing, archiving and destroying a project, and broadcasts to its members.

#![allow(
    clippy::disallowed_methods,
    reason = "it touches only a destroyed project's workspace, to remove it"
)]

use std::{collections::BTreeSet, fs, io, sync::Arc};

use silica_core::{
    Core, Error, Result, being,
    blocking::blocking,
    directory::CURATOR,
    settings::Limits,
    text,
    tool::{Call, Output},
};
use silica_events::{
    Access, Batch, BeingId, BroadcastSent, Draft, Owner, OwnerErased, ProjectCompleted, ProjectCreated,
    ProjectDescribed, ProjectId, ProjectJoined, ProjectOpened, ProjectRenamed, ProjectSelected,
    ProjectStatus, ProjectStatusChanged, Scenario, Sender, Seq, Stream, Topic, Workflow, WorkflowEnded,
};

use super::{
    CreateProject, DestroyedProject, Project, ProjectFolder, ProjectTransaction, ProjectView, SentBroadcast,
    UpdateProject, UpdatedProject, template,
    transaction::{self, ProjectContext},
};
use crate::{
    chat,
    conversation::{Conversations, Listing},
    forget::{self, Plan},
    roster::{self, Roster},
    work::{
        board::{self, publication},
        task::{Author, Key, Status, Task},
    },
};

/// A broadcast goes into the prompt of every member.
const LONGEST_BROADCAST_BYTES: usize = 4 << 10;

/// Creates a project, selects it for the conversation, and commits the call.
pub(super) async fn create(call: &Call, request: CreateProject) -> Result<Output<ProjectView>> {
    let (core, author) = (call.core(), Author::of(call)?);
    let CreateProject { name, description, workflow_template, members, place } = request;
    let workflow = match workflow_template {
        Some(name) => Some(template::load(core).await?.find(&name)?),
        None => None,
    };
    let curator = core.find_being(CURATOR)?.id;
    check_description(&author.settings.limits, description.as_deref())?;
    let members = members.unwrap_or_default().find(core)?;
    core.entity::<Roster>(()).read(|roster| roster.check_name(name.trim(), None))??;
    let folder = place.permit(call, name.trim(), None).await?;
    call.commit::<Roster, _>((), move |roster, batch| {
        let (change, ()) = open(roster, batch, author, curator, name.trim(), workflow, |change| {
            description.map(|description| change.emit(ProjectDescribed { description }));
            folder.into_iter().for_each(|folder| folder.record(change.tasks.batch, change.context.id));
            change.add_members(&members)
        })?;
        Ok(change.view())
    })
    .await
}

/// Creates and selects a project with the curator as its member, and lets `set_up` change it.
pub(crate) fn open<'a, 'b, T>(
    roster: &Roster,
    batch: &'a mut Batch<'b>,
    author: Author,
    curator: BeingId,
    name: &str,
    workflow: Option<Workflow>,
    set_up: impl FnOnce(&mut ProjectTransaction<'_, '_>) -> Result<T>,
) -> Result<(ProjectTransaction<'a, 'b>, T)> {
    roster.check_name(name, None)?;
    let most = author.settings.limits.projects;
    if roster.projects().len() >= most.size() {
        return Err(Error::limit(format!(
            "there are already {most} projects (limits.projects); destroy one"
        )));
    }
    let id = ProjectId(batch.next_seq());
    batch.add(
        Draft::new(Stream::Projects, ProjectCreated { name: name.to_owned() }).owned_by(Owner::Project(id)),
    );
    if author.scenario == Scenario::Chat {
        batch.add(Draft::new(Stream::Being(author.being), ProjectSelected { project: Some(id) }));
    }
    let opened = ProjectOpened {
        by: author.by,
        chat: chat::create_for_project(batch, id),
        workflow: workflow.clone(),
    };
    let context = ProjectContext { id, name: name.to_owned(), workflow };
    ProjectTransaction::decide(&Project::default(), batch, author, context, |change| {
        change.emit(opened);
        change.emit(ProjectJoined { being: curator });
        set_up(change)
    })
}

/// Changes a project's name, description or folder, and commits the call.
pub(super) async fn update(call: &Call, request: UpdateProject) -> Result<Output<UpdatedProject>> {
    let UpdateProject { project_id, name, description, place, as_of } = request;
    let project = roster::resolve(call, &project_id, Access::Write)?;
    if name.is_none() && description.is_none() && place == ProjectFolder::default() {
        return Err(Error::invalid("nothing to change; give a `name`, a `description` or a `folder`"));
    }
    check_description(&call.core().settings()?.limits, description.as_deref())?;
    let listing = roster::listing(call.core(), project)?.ok_or_else(|| roster::destroyed(project))?;
    let folder = place.permit(call, &listing.name, Some(&listing)).await?;
    call.commit::<Roster, _>((), move |roster, batch| {
        let listing = roster.writable(project)?;
        let changed = batch.stream_head(Stream::Project(project))?.max(batch.stream_head(Stream::Projects)?);
        if as_of.is_some_and(|seen| changed > seen) {
            return Err(Error::conflict("the project has been changed meanwhile; look at it again first"));
        }
        folder.into_iter().for_each(|folder| folder.record(batch, project));
        let name = name.map(|name| name.trim().to_owned());
        if let Some(name) = name.clone() {
            roster.check_name(&name, Some(project))?;
            batch.add(
                Draft::new(Stream::Projects, ProjectRenamed { project, name })
                    .owned_by(Owner::Project(project)),
            );
        }
        if let Some(description) = description {
            batch.add(Draft::new(Stream::Project(project), ProjectDescribed { description }));
        }
        Ok(UpdatedProject {
            id: project,
            name: name.unwrap_or_else(|| listing.name.clone()),
            status: listing.status,
        })
    })
    .await
}

/// Has every other member see a message on its next turn, and commits the call. Nobody is woken.
pub(super) async fn broadcast(
    call: &Call,
    project: ProjectId,
    message: String,
) -> Result<Output<SentBroadcast>> {
    if message.trim().is_empty() {
        return Err(Error::invalid("the message is empty"));
    }
    if message.len() > LONGEST_BROADCAST_BYTES {
        return Err(Error::limit(format!(
            "a broadcast has at most {LONGEST_BROADCAST_BYTES} bytes; put the rest in a project note"
        )));
    }
    let from = Author::of(call)?.by;
    call.commit::<Roster, _>((), move |roster, batch| {
        let listing = roster.writable(project)?;
        let sent = BroadcastSent {
            project,
            from,
            text: format!("Broadcast in project \"{}\": {message}", listing.name),
        };
        let id = batch.add(Draft::new(Stream::Projects, sent).owned_by(Owner::Project(project)));
        let recipients = listing.members.iter().filter(|&&member| from != Sender::Being(member)).count();
        Ok(SentBroadcast { id, recipients })
    })
    .await
}

/// Erases a project for good, once the user agrees. The call has its result only when the bytes are
/// gone too; if it runs again after a crash, it goes on from where it was.
pub(super) async fn destroy(call: &Call, name: &str) -> Result<Output<DestroyedProject>> {
    let (core, id) = (call.core(), call.id());
    let begun = core.entity::<Roster>(()).read(|roster| {
        roster.destroyed.iter().find(|(_, by)| **by == Some(id)).map(|(project, _)| *project)
    })?;
    let project = match begun {
        // The engine's start has finished the forgetting.
        Some(project) => project,
        None => {
            let project = roster::resolve(call, name, Access::Read)?;
            call.permit_admin("project.destroy").await?;
            let (own, _waiting) = (core.clone(), call.pause_deadline());
            let conversation = board::conversation::of(core, project)?;
            let turns = match &conversation {
                Some(listing) => stop_other_turns(call, listing).await?,
                None => BTreeSet::new(),
            };
            let (conversation_id, own_turn) =
                (conversation.as_ref().map(Listing::id), call.turn().filter(|turn| turns.contains(turn)));
            let plan = blocking(move || {
                let plan = Plan::project(&own, project, id)?;
                match conversation_id {
                    Some(conversation) => plan.with_conversation(&own, conversation, &turns),
                    None => Ok(plan),
                }
            });
            let forgetting = forget::begin(core, plan.await?).await?;
            let erased = erase(call, project, conversation, own_turn).await;
            // The plan does nothing unless the project was erased.
            forgetting.finish(Arc::new(|_, _, _| {})).await?;
            erased.map(|()| project)?
        }
    };
    call.sync().await?;
    remove_files(core, vec![project]).await?;
    Output::of(DestroyedProject { id: project, status: ProjectStatus::Destroyed })
}

/// Stops the open turns of a board's conversation, but for the call's own, and returns all its turns.
async fn stop_other_turns(call: &Call, listing: &Listing) -> Result<BTreeSet<Seq>> {
    let core = call.core();
    loop {
        let turns = being::conversation::turns(core, listing.being, listing.id())?;
        // The newest turn is stopped first, so that none starts in place of another.
        let open =
            turns.iter().copied().rfind(|&turn| Some(turn) != call.turn() && core.log.work(turn).is_some());
        let Some(turn) = open else { return Ok(turns.into_iter().collect()) };
        core.log.append(|batch| {
            if batch.is_open(turn) {
                being::cancel(batch, listing.being, turn);
            }
            Ok::<_, Error>(())
        })?;
        core.log.work_closed(turn).await?;
    }
}

/// `own_turn` is the call's turn, if that is in the board's conversation.
async fn erase(
    call: &Call,
    project: ProjectId,
    conversation: Option<Listing>,
    own_turn: Option<Seq>,
) -> Result<()> {
    let publication = publication::of(call.core(), project, |it| it.takedown(call.core(), project))?;
    let (cause, was_selected) = (call.id(), roster::selected(call)? == Some(project));
    transaction::apply(call.core(), project, Author::of(call)?, move |change| {
        if change.info.status == ProjectStatus::Destroyed {
            return Err(roster::destroyed(project));
        }
        if !change.tasks.batch.is_open(cause) {
            return Err(Error::conflict("the call has already ended"));
        }
        change.tasks.batch.set_cause(cause);
        change.stop_all_work(ProjectStatus::Destroyed);
        if let Some(listing) = &conversation {
            let reply = || "The project is destroyed, with its board and this conversation.".to_owned();
            own_turn.into_iter().for_each(|turn| change.tasks.stop_turn(listing.being, turn, reply()));
            Conversations::delete(change.tasks.batch, listing);
        }
        if was_selected {
            let conversation = Stream::Being(change.tasks.author.being);
            change.tasks.batch.add(Draft::new(conversation, ProjectSelected { project: None }));
        }
        change.tasks.batch.add(Draft::new(Stream::Engine, OwnerErased { owner: Owner::Project(project) }));
        for event in publication.iter().flatten() {
            change.tasks.batch.add(Draft::new(Stream::Relays, event.clone()));
        }
        Ok(())
    })
    .await
    .map(drop)
}

/// Removes what destroyed projects have left outside the log. It can be done any number of times.
pub(super) async fn remove_files(core: &Core, projects: Vec<ProjectId>) -> Result<()> {
    let core = core.clone();
    // After a failure, the other projects' files are still removed.
    let remove = move || Ok(Vec::from_iter(projects.into_iter().map(|id| remove_files_of(&core, id))));
    blocking(remove).await?.into_iter().collect()
}

fn remove_files_of(core: &Core, project: ProjectId) -> Result<()> {
    let failed = |error: io::Error| {
        Error::failed(format!(
            "{project} is erased, but some of its files could not be removed ({error}); the next start tries again"
        ))
    };
    for stream in [Stream::Project(project), Stream::ProjectNotes(project), Stream::ProjectDatabase(project)]
    {
        core.entities().snapshots().remove(stream).map_err(failed)?;
    }
    match fs::remove_dir_all(roster::workspace(core, project)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(error)),
        _ => Ok(()),
    }
}

impl ProjectTransaction<'_, '_> {
    /// Stops all work and makes the project read-only. Running tasks are pending again.
    pub fn archive(&mut self) -> Result<()> {
        self.check_writable()?;
        self.stop_all_work(ProjectStatus::Archived);
        Ok(())
    }

    /// Gives an archived project the status that it had before.
    pub fn restore(&mut self) -> Result<()> {
        if self.info.status != ProjectStatus::Archived {
            return Err(Error::conflict(format!(
                "{} is not archived, so there is nothing to restore",
                self.context.id
            )));
        }
        let status = self.info.summary.map_or(ProjectStatus::Active, |_| ProjectStatus::Completed);
        self.emit(ProjectStatusChanged { status });
        Ok(())
    }

    /// Completes the project, and tells the user.
    pub fn complete(&mut self, summary: String) -> Result<()> {
        self.check_writable()?;
        if self.info.status == ProjectStatus::Completed {
            return Err(Error::conflict(format!(
                "{} is already completed; a new task takes it up again",
                self.context.id
            )));
        }
        let open: Vec<String> = self.tasks.list.with(Key::Open).map(Task::label).collect();
        if !open.is_empty() {
            return Err(Error::conflict(format!(
                "tasks are still open: {}; wait for them, or cancel them",
                text::list(open)
            )));
        }
        self.tasks.check_size("summary", &summary)?;
        self.record_completion(summary);
        Ok(())
    }

    pub(super) fn record_completion(&mut self, summary: String) {
        let mut caveats = String::new();
        if self.info.has_active_workflow() {
            self.emit(WorkflowEnded { finished: false });
            caveats.push_str(" Its workflow had not finished.");
        }
        let failed: Vec<String> =
            self.tasks.list.with(Key::Status(Status::Failed)).map(Task::label).collect();
        if !failed.is_empty() {
            caveats.push_str(&format!(" These tasks failed: {}.", text::list(failed)));
        }
        if self.tasks.author.by != Sender::User {
            self.tasks.notify(Topic::Message, format!("completed.{caveats} {summary}").trim_end().to_owned());
        }
        self.stop_curator_turn(format!("{} is completed.", self.context.id));
        self.emit(ProjectCompleted { summary });
    }

    fn stop_all_work(&mut self, status: ProjectStatus) {
        self.tasks.reset_all();
        self.stop_curator_turn(format!("Work on {} has stopped.", self.context.id));
        self.emit(ProjectStatusChanged { status });
    }
}

fn check_description(limits: &Limits, description: Option<&str>) -> Result<()> {
    if description.is_some_and(|description| description.len() > limits.entry_bytes.size()) {
        return Err(Error::limit(format!(
            "a description has at most {} bytes (limits.entry_bytes)",
            limits.entry_bytes
        )));
    }
    Ok(())
}
