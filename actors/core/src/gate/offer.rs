//! What a remembered answer to a question would cover. Front ends show this before the answer, and the answer
//! stores the same.

use std::path::Path;

use silica_events::{
    Access, ApprovalPlaced, ApprovalReason, ApprovalRequested, DecisionInputs, ExposedAct, Permission,
    PermissionDecided, PermissionType, Record, Step, Terms,
};

use super::{
    decide::unvouched,
    describe,
    resource::{self, EVERYTHING},
};
use crate::{Core, Error, Result};

/// A question, with what its answer's scope depends on.
pub struct Offer {
    /// The question.
    pub asked: ApprovalRequested,
    /// The inputs of the decision that led to it.
    pub inputs: DecisionInputs,
    /// Whether only the exposure rule asks.
    by_exposure: bool,
    dir: Option<String>,
}

impl Offer {
    /// Reads an `approval_requested` and the events around it.
    pub fn of(core: &Core, question: &Record) -> Result<Self> {
        let missing = || Error::not_found(format!("{} is no question", question.seq()));
        let asked = question.get::<ApprovalRequested>().ok_or_else(missing)?.clone();
        let decided = core.log.record(question.envelope.cause.ok_or_else(missing)?)?;
        let PermissionDecided { decision, inputs, .. } = decided.get().cloned().ok_or_else(missing)?;
        Ok(Self { asked, inputs, by_exposure: decision.step == Step::Exposure, dir: dir_of(core, question) })
    }

    /// Whether a yes can be remembered.
    pub fn can_remember(&self) -> bool {
        self.asked.request.permission_type != PermissionType::Admin
            && !matches!(self.asked.demand, Some(ApprovalReason::EveryCall | ApprovalReason::Repeats(_)))
    }

    /// What an answer without a prefix covers. If only the exposure rule asks, that is the destinations that it
    /// asks about.
    pub fn narrowest(&self, allow: bool) -> Vec<(Permission, Terms)> {
        let request = &self.asked.request;
        if let Some(ApprovalReason::Exposed(exposure)) =
            self.inputs.demand.as_ref().filter(|_| self.by_exposure)
            && !matches!(exposure.act, ExposedAct::Destroys(_))
        {
            let mut scopes = Vec::new();
            for to in unvouched(&self.inputs, exposure) {
                let mut scope = (resource::as_recipient(&to.target), Terms::default());
                if !allow && request.permission_type == PermissionType::Network {
                    scope.0.permission_type = PermissionType::Network;
                }
                scopes.extend((!scopes.contains(&scope)).then_some(scope));
            }
            if !scopes.is_empty() {
                return scopes;
            }
        }
        if !allow {
            return vec![(
                Permission { access: self.wide_access(false), ..request.clone() },
                Terms::default(),
            )];
        }
        let exact = match (request.permission_type, request.access) {
            (PermissionType::Filesystem, Some(Access::List)) => true,
            (PermissionType::Filesystem, _) => !resource::is_folder(&request.resource),
            // A browser or a command asks for a whole site.
            (PermissionType::Network, access) => access.is_some(),
            _ => true,
        };
        vec![(request.clone(), Terms { exact, dir: self.dir.clone(), ..Terms::default() })]
    }

    /// What an answer with this prefix covers.
    pub fn with_prefix(&self, prefix: &str, allow: bool) -> Result<(Permission, Terms)> {
        let request = &self.asked.request;
        let scope = resource::normalise(request.permission_type, prefix, self.wide_access(allow), None)?;
        if resource::covers(&scope, request).is_none() {
            return Err(Error::invalid(format!("`{}` doesn't cover {}", scope.resource, describe(request))));
        }
        if self.asked.demand == Some(ApprovalReason::Unconfined) && allow && scope != *request {
            return Err(Error::invalid(
                "without a sandbox, only this exact command in this folder can be remembered",
            ));
        }
        Ok((scope, Terms { dir: self.dir.clone().filter(|_| allow), ..Terms::default() }))
    }

    /// The prefixes worth offering, narrowest first, each with a label.
    pub fn prefixes(&self) -> Vec<(&'static str, String)> {
        let name = self.asked.request.resource.as_str();
        let is_plain =
            matches!(self.asked.demand, None | Some(ApprovalReason::Exposed(_))) && !self.by_exposure;
        match self.asked.request.permission_type {
            _ if !is_plain => Vec::new(),
            PermissionType::Filesystem => {
                let is_list = self.asked.request.access == Some(Access::List);
                let folder = if resource::is_folder(name) {
                    is_list.then_some(Path::new(name))
                } else {
                    Path::new(name).parent()
                };
                // A single key press must not grant the whole disk.
                let folder = folder.filter(|folder| folder.parent().is_some()).and_then(Path::to_str);
                Vec::from_iter(folder.map(|folder| ("this folder", folder.to_owned())))
            }
            PermissionType::Network if name.contains("://") && self.asked.request.access.is_some() => {
                vec![("this site", Vec::from_iter(name.split('/').take(3)).join("/"))]
            }
            PermissionType::Command => {
                let everything = self.dir.as_ref().map(|_| ("all commands here", EVERYTHING.to_owned()));
                first_words(name)
                    .map(|words| ("such commands", words))
                    .into_iter()
                    .chain(everything)
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The access of a scope that is wider than the request. A denial holds for every method, and for all reading.
    fn wide_access(&self, allow: bool) -> Option<Access> {
        match (self.asked.request.permission_type, self.asked.request.access) {
            (PermissionType::Network, _) if !allow => None,
            (_, Some(Access::List)) => Some(Access::Read),
            (_, access) => access,
        }
    }
}

/// The folder that a question's command would start in.
pub(crate) fn dir_of(core: &Core, question: &Record) -> Option<String> {
    let next = core.log.record(question.seq().next()).ok()?;
    Some(next.get::<ApprovalPlaced>()?.dir.clone())
}

/// A command's program with its subcommand, unless the program runs whatever it is given.
fn first_words(command: &str) -> Option<String> {
    const LAUNCHERS: [&str; 9] = ["sh", "bash", "zsh", "env", "xargs", "sudo", "nohup", "timeout", "nice"];
    let words = shlex::split(command)?;
    let program = words.first().filter(|program| !LAUNCHERS.contains(&program.as_str()))?;
    let is_subcommand = |word: &&String| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    shlex::try_join([program].into_iter().chain(words.get(1).filter(is_subcommand)).map(String::as_str)).ok()
}
