//! A project's members and their roles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result, directory::Entry, text};
use silica_events::{BeingId, BeingStatus, ProjectJoined, ProjectLeft, RoleAssigned, RoleRemoved};

use super::ProjectTransaction;
use crate::work::task::{Key, Task};

const LONGEST_ROLE_BYTES: usize = 100;
const MOST_ROLES: usize = 256;

/// The first members of a project. Each is a being's name or id, which a colon and a role may follow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<WrittenMember>")]
#[schemars(with = "Vec<String>", description = "")]
pub struct Members(pub Vec<String>);

/// Models also write a member as an object.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a member is a being's name, or `name:role`")]
enum WrittenMember {
    Text(String),
    Object {
        #[serde(alias = "being", alias = "name", alias = "id")]
        being_id: String,
        #[serde(alias = "role")]
        role_name: Option<String>,
    },
}

impl From<Vec<WrittenMember>> for Members {
    fn from(members: Vec<WrittenMember>) -> Self {
        let text = |member| match member {
            WrittenMember::Text(text) | WrittenMember::Object { being_id: text, role_name: None } => text,
            WrittenMember::Object { being_id, role_name: Some(role) } => format!("{being_id}:{role}"),
        };
        Self(members.into_iter().map(text).collect())
    }
}

impl Members {
    /// Finds each being, and returns it with its role.
    pub(super) fn find(&self, core: &Core) -> Result<Vec<(Entry, Option<String>)>> {
        let find = |member: &String| {
            let (name, role) = member.split_once(':').unwrap_or((member, ""));
            Ok((core.find_being(name)?, Some(role.trim().to_owned()).filter(|role| !role.is_empty())))
        };
        self.0.iter().map(find).collect()
    }
}

impl ProjectTransaction<'_, '_> {
    /// Adds a new project's members. One without a role gets that of its own name, if it is still free.
    pub(super) fn add_members(&mut self, members: &[(Entry, Option<String>)]) -> Result<()> {
        for (being, role) in members {
            role.as_ref().map_or(Ok(()), |role| self.assign_role(being, role))?;
        }
        for (being, _) in members.iter().filter(|(_, role)| role.is_none()) {
            match self.info.role(&being.name).is_some_and(|role| role.holders.is_empty()) {
                true => self.assign_role(being, &being.name)?,
                false => self.add_member(being)?,
            }
        }
        Ok(())
    }

    /// Makes a being a member, unless it is one.
    pub fn add_member(&mut self, being: &Entry) -> Result<()> {
        self.check_writable()?;
        if being.status == BeingStatus::Retired {
            return Err(Error::conflict(format!("{} is retired; choose another being", being.name)));
        }
        if self.info.members.contains(&being.id) {
            return Ok(());
        }
        let most = self.tasks.author.settings.limits.members;
        if self.info.members.len() >= most.size() {
            return Err(Error::limit(format!("the project already has {most} members (limits.members)")));
        }
        self.emit(ProjectJoined { being: being.id });
        Ok(())
    }

    /// Removes a member, who loses its roles and unfinished tasks.
    pub fn remove_member(&mut self, being: &Entry) -> Result<()> {
        self.check_writable()?;
        if being.curator {
            return Err(Error::conflict("the curator is a member of every project, and can't be removed"));
        }
        self.release_member(self.member(being)?);
        Ok(())
    }

    /// Gives a being a role, and makes it a member if it isn't. Without a workflow, any name is a role.
    pub fn assign_role(&mut self, being: &Entry, name: &str) -> Result<()> {
        self.add_member(being)?;
        let role = match self.info.role(name) {
            Some(role) if role.holders.contains(&being.id) => return Ok(()),
            Some(role) if role.max.is_some_and(|max| role.holders.len() >= max as usize) => {
                return Err(Error::conflict(format!(
                    "the role `{}` is full: it takes at most {}; `remove_role` from a holder first",
                    role.name,
                    role.holders.len()
                )));
            }
            Some(role) => role.name.clone(),
            None => self.new_role(name.trim())?,
        };
        self.emit(RoleAssigned { being: being.id, role: role.clone() });
        let is_for_role = |task: &&Task| task.assignee.is_none() && self.role_of(task) == Some(role.as_str());
        let unassigned = self.tasks.list.with(Key::Open).find(is_for_role).map(|task| task.id);
        unassigned.map_or(Ok(()), |task| self.tasks.assign(task, being.id))
    }

    /// Takes a role from a member, and with it the role's unfinished tasks.
    pub fn remove_role(&mut self, being: &Entry, name: &str) -> Result<()> {
        self.check_writable()?;
        let role = self.info.role(name).cloned().ok_or_else(|| self.unknown_role(name))?;
        if !role.holders.contains(&being.id) {
            return Err(Error::conflict(format!(
                "{} doesn't have the role `{}`; `list_roles` shows who does",
                being.name, role.name
            )));
        }
        self.emit(RoleRemoved { being: being.id, role: role.name.clone() });
        for task in self.unfinished_of(being.id) {
            if self.role_of(&task) == Some(role.name.as_str()) {
                self.tasks.release(&task, true);
            }
        }
        Ok(())
    }

    /// Removes a being from the project, from its roles and from its unfinished tasks.
    pub(super) fn release_member(&mut self, being: BeingId) {
        if !self.info.members.contains(&being) {
            return;
        }
        for task in self.unfinished_of(being) {
            self.tasks.release(&task, true);
        }
        for role in self.info.roles.clone().into_iter().filter(|role| role.holders.contains(&being)) {
            self.emit(RoleRemoved { being, role: role.name });
        }
        self.emit(ProjectLeft { being });
    }

    fn unfinished_of(&self, being: BeingId) -> Vec<Task> {
        self.tasks.list.with(Key::UnfinishedOf(being)).cloned().collect()
    }

    fn role_of(&self, task: &Task) -> Option<&str> {
        self.context.stage_of(task).map(|stage| stage.role.as_str())
    }

    fn new_role(&self, name: &str) -> Result<String> {
        if self.info.progress.is_some() {
            return Err(self.unknown_role(name));
        }
        if name.is_empty() || name.len() > LONGEST_ROLE_BYTES || name.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "a role's name is one line of 1 to {LONGEST_ROLE_BYTES} bytes"
            )));
        }
        if self.info.roles.len() >= MOST_ROLES {
            return Err(Error::limit(format!("a project has at most {MOST_ROLES} roles")));
        }
        Ok(name.to_owned())
    }

    fn unknown_role(&self, name: &str) -> Error {
        let known = text::list(self.info.roles.iter().map(|role| &role.name));
        Error::not_found(format!("there is no role `{}`; the roles are {known}", text::brief(name)))
    }
}
