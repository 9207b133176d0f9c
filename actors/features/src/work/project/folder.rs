//! A project's folder: who may give it one, and what its members may then do there.

#![allow(clippy::disallowed_methods, reason = "it only checks that a folder which the gate allowed exists")]

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result, USER,
    gate::{self, PermissionRequest, Policy, resource},
    tool::Call,
};
use silica_events::{
    Access, AnswerRevoked, Answerer, ApprovalReason, Batch, BeingId, Draft, GrantAdded, Grantee, Owner,
    Permission, PermissionType, ProjectFolderSet, ProjectId, Requester, Rule, Scenario, Seq, Stream, Terms,
    Verdict,
};

use crate::roster::{self, Listing, Roster};

/// The folder that a request gives a project.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct ProjectFolder {
    /// Where the members work, or none.
    pub folder: Option<String>,
    /// Whether they may run sandboxed commands there.
    pub commands: Option<bool>,
}

/// A change of folder that the gate has allowed.
#[derive(Default)]
pub(super) struct FolderChange {
    folder: Option<String>,
    grant: Option<Seq>,
    shares_commands: bool,
    /// Whether the project gets a grant of its own for the commands in the folder.
    grants_commands: bool,
    /// The project's earlier grants of that kind.
    revoked: Vec<Seq>,
}

impl ProjectFolder {
    /// Has the gate decide on the change, if there is one. The curator can pass on a folder that it may change
    /// itself. For any other, and to allow more commands than it may run, the user is asked.
    pub(super) async fn permit(
        self,
        call: &Call,
        name: &str,
        now: Option<&Listing>,
    ) -> Result<Option<FolderChange>> {
        let (core, earlier) = (call.core(), now.and_then(|now| now.folder.as_ref()));
        let Some(written) = self.folder.as_ref().or(earlier.filter(|_| self.commands.is_some())) else {
            return match self.commands {
                Some(true) => Err(Error::invalid("`commands` is about a `folder`; give one")),
                _ => Ok(None),
            };
        };
        let is_for_commands = |grant: &GrantAdded| {
            now.is_some_and(|now| grant.to == Grantee::Project(now.id))
                && grant.allow
                && grant.terms.dir.as_ref() == earlier
                && earlier.is_some()
        };
        let revoked = core.entity::<Policy>(()).read(|policy| {
            policy
                .remembered(core.clock().now())
                .filter(|(_, grant)| is_for_commands(grant))
                .map(|(id, _)| id)
                .collect()
        })?;
        if written.trim().eq_ignore_ascii_case("none") {
            return Ok(Some(FolderChange { revoked, ..FolderChange::default() }));
        }

        let request = request(call, written)?;
        let (folder, opened) = (request.resource.clone(), call.surroundings().dir.as_deref());
        let requester = if call.by_user() { Requester::User } else { Requester::Curator };
        let own_right =
            gate::decide(&gate::gather(core, call.being(), requester, opened, request.clone()).await?);
        let is_passed_on =
            !call.by_user() && own_right.verdict == Verdict::Allow && self.commands != Some(true);
        let shares_commands = self.commands != Some(false);
        let detail = format!(
            "The members of the project \"{name}\" may then read, change and delete the files in this folder{}, for as long as they are members.",
            if shares_commands { ", and run commands there in the sandbox" } else { "" }
        );
        let demand = (!is_passed_on).then_some(ApprovalReason::EveryCall);
        call.permit(PermissionRequest { detail: Some(detail), demand, ..request.into() }).await?;
        if !Path::new(&folder).is_dir() {
            return Err(Error::not_found(format!("{folder} is no folder; create it first")));
        }
        // What the curator has from one grant, directly or through another project, ends with that grant.
        let is_opened = call.surroundings().scenario == Scenario::Chat
            && opened.is_some_and(|opened| Path::new(&folder).starts_with(opened));
        let grant = own_right.rule.or(inherited_grant(core, &folder)?).filter(|_| is_passed_on && !is_opened);
        let grants_commands = shares_commands && !is_passed_on;
        Ok(Some(FolderChange { folder: Some(folder), grant, shares_commands, grants_commands, revoked }))
    }
}

fn request(call: &Call, written: &str) -> Result<Permission> {
    let written = Path::new(written.trim());
    let in_home =
        written.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let resolved = resource::resolve_path(&in_home.unwrap_or_else(|| call.working_folder().join(written)));
    let resolved = resolved.map_err(|error| Error::invalid(format!("`folder` can't be used: {error}")))?;
    resource::path_permission(&resolved, Some(Access::Write))
}

fn inherited_grant(core: &Core, folder: &str) -> Result<Option<Seq>> {
    let holds = |listing: &&Listing| {
        listing.folder.as_ref().is_some_and(|outer| Path::new(folder).starts_with(outer))
    };
    core.entity::<Roster>(()).read(|roster| roster.projects().rev().find(holds)?.folder_grant)
}

impl FolderChange {
    pub fn record(self, batch: &mut Batch<'_>, project: ProjectId) {
        let Self { folder, grant, shares_commands, grants_commands, revoked } = self;
        for answer in revoked {
            batch.add(Draft::new(Stream::Policy, AnswerRevoked { answer }));
        }
        if grants_commands {
            let granted = GrantAdded {
                to: Grantee::Project(project),
                scope: every_command(),
                allow: true,
                terms: Terms { dir: folder.clone(), ..Terms::default() },
                expires: None,
                by: Answerer { user: USER.to_owned(), channel: "project".to_owned(), reason: None },
            };
            batch.add(Draft::new(Stream::Policy, granted));
        }
        let set = ProjectFolderSet { project, folder, grant, shares_commands };
        batch.add(Draft::new(Stream::Projects, set).owned_by(Owner::Project(project)));
    }
}

pub(super) fn every_command() -> Permission {
    Permission {
        permission_type: PermissionType::Command,
        resource: resource::EVERYTHING.to_owned(),
        access: None,
    }
}

/// The answers that the user gave the curator, and that hold for a member in a project's folder too: those about
/// commands that start there, and the denials of files there.
pub(super) fn shared_answers(
    core: &Core,
    being: BeingId,
    request: &Permission,
    dir: Option<&str>,
) -> Result<Vec<Rule>> {
    let (place, is_command) = match (request.permission_type, dir) {
        (PermissionType::Command, Some(dir)) => (Path::new(dir), true),
        (PermissionType::Filesystem, _) => (Path::new(&request.resource), false),
        _ => return Ok(Vec::new()),
    };
    let around: Vec<(ProjectId, BeingId, bool)> = core.entity::<Roster>(()).read(|roster| {
        let around = roster
            .joined_by(being)
            .filter(|it| it.folder.as_ref().is_some_and(|folder| place.starts_with(folder)));
        around.filter_map(|it| Some((it.id, *it.members.first()?, it.shares_commands))).collect()
    })?;
    let mut shared = Vec::new();
    for (project, curator, shares_commands) in around {
        if curator != being && roster::folder(core, project, being)?.is_some() {
            let covering = |policy: &Policy| {
                policy.covering(&[Grantee::Being(curator)], request, dir, core.clock().now())
            };
            let answers = core.entity::<Policy>(()).read(covering)?.remembered.into_iter();
            shared.extend(
                answers.filter(|answer| answer.verdict == Verdict::Deny || (is_command && shares_commands)),
            );
        }
    }
    Ok(shared)
}
