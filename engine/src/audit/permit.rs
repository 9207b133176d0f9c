//! What let data out, who gave that permission, and when.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, USER};
use silica_events::{
    AnswerRemembered, Answerer, ApprovalAnswered, CallOrigin, CodeInstalled, CodeRemoved, CodeRole,
    GrantAdded, Payload, Permission, PermissionDecided, PermissionType, Record, Seq, SettingChanged, Step,
    Stream, Timestamp, ToolCalled,
};

use super::{decision, earlier::BROWSER, scope::host_and_port};

/// The approval of a being's change to a rule or a setting is looked for this many events before that change.
const MAX_APPROVAL_DISTANCE: usize = 10_000;

/// How a permission was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PermitKind {
    /// The user said yes to a question about this request.
    Answer,
    /// A grant, or an answer that was remembered.
    Grant,
    /// A rule of the ACL.
    Rule,
    /// The user made the call.
    OwnAct,
    /// The being's own callback.
    Callback,
    /// The being may use its workspace, its projects' and an opened folder without a permission.
    Workspace,
    /// A setting names the destination.
    Setting,
    /// The user set this way out up, as by adding a channel or publishing a board.
    Setup,
}

/// A permission that let data out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Permit {
    /// How it was given.
    pub kind: PermitKind,
    /// The event that gave it: the question, grant, rule, setting or set-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Seq>,
    /// The type of what it covers, if it passed the gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_type: Option<PermissionType>,
    /// What it covers, or the name of the setting or the set-up.
    pub resource: String,
    /// The person who gave it. The log doesn't know who wrote `config.toml` or set a variable.
    pub by: Option<String>,
    /// When they gave it.
    pub time: Option<Timestamp>,
    /// The channel that they gave it through, such as `terminal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// The reason that they gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For an answer, the call that was asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Seq>,
    /// That call's tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Whether the answer was also remembered, as a grant for later requests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remembered: bool,
}

impl Permit {
    fn new(kind: PermitKind, id: Option<Seq>, resource: String) -> Self {
        let (permission_type, by, time, channel, reason, call, tool) = Default::default();
        Self { kind, id, permission_type, resource, by, time, channel, reason, call, tool, remembered: false }
    }

    /// The permit of a download, which only a command of the user starts.
    pub(super) fn of_download(time: Timestamp) -> Self {
        Self::new(PermitKind::OwnAct, None, "the download".to_owned()).by_user(time)
    }

    fn of(kind: PermitKind, id: Option<Seq>, scope: &Permission) -> Self {
        Self { permission_type: Some(scope.permission_type), ..Self::new(kind, id, scope.resource.clone()) }
    }

    fn by_user(self, time: Timestamp) -> Self {
        Self { by: Some(USER.to_owned()), time: Some(time), ..self }
    }

    fn answered(self, by: Option<&Answerer>, time: Timestamp) -> Self {
        let Some(Answerer { user, channel, reason }) = by.cloned() else { return self };
        Self { by: Some(user), time: Some(time), channel: Some(channel), reason, ..self }
    }

    /// What it covers, in words.
    pub(crate) fn subject(&self) -> String {
        let what = match (self.permission_type, self.kind) {
            (Some(PermissionType::Filesystem), _) => "files at",
            (Some(PermissionType::Network), _) => "network access to",
            (Some(PermissionType::Command), _) => "the command",
            (Some(PermissionType::Function), _) => "the tool",
            (Some(PermissionType::Recipient), _) => "the recipient",
            (None, PermitKind::Setting) if self.resource.starts_with("AIClients.") => {
                "the model provider in the setting"
            }
            (None, PermitKind::Setting) => "the destination in the setting",
            (None, _) => return self.resource.clone(),
            (Some(other), _) => other.name(),
        };
        format!("{what} {}", self.resource)
    }

    /// How it was given, in words.
    pub(crate) fn manner(&self) -> String {
        let words = match self.kind {
            PermitKind::Answer if self.remembered => {
                "approved when asked, and remembered as a standing grant"
            }
            PermitKind::Answer => return format!("approved once, when asked, for {}", self.reach()),
            PermitKind::Grant => "a standing grant",
            PermitKind::Rule => "a standing rule",
            PermitKind::OwnAct => "the user's own call",
            PermitKind::Callback => "the being's own permission code",
            PermitKind::Workspace => "the being's own folder, which needs no permission",
            PermitKind::Setting if self.id.is_some() => "a setting",
            PermitKind::Setting => "set in the configuration file or the environment, outside the log",
            PermitKind::Setup => "set up by the user",
        };
        words.to_owned()
    }

    /// What an answer covered. The proxy asks once for a site, and not for each request to it.
    fn reach(&self) -> String {
        let (call, tool) = (self.call.unwrap_or_default(), self.tool.as_deref().unwrap_or("(erased)"));
        match (self.permission_type, tool) {
            (Some(PermissionType::Network), BROWSER) => {
                format!("that site, from the call in event {call} at most until the browser was closed")
            }
            (Some(PermissionType::Network), "shell") => {
                format!("all that the command in event {call} sent to that site")
            }
            _ => format!("one call of the tool {tool}, in event {call}"),
        }
    }

    /// Who gave it, and through which channel.
    pub(crate) fn giver(&self) -> Option<String> {
        let channel = self.channel.as_ref().map(|channel| format!(" ({channel})")).unwrap_or_default();
        self.by.as_ref().map(|by| format!("{by}{channel}"))
    }

    /// All of it in one line, with a time as `time` writes it.
    pub(crate) fn line(&self, time: impl Fn(Timestamp) -> String) -> String {
        let given = self.giver().zip(self.time).map(|(by, at)| format!(", by {by} at {}", time(at)));
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{}: {}{}{reason}", self.subject(), self.manner(), given.unwrap_or_default())
    }
}

/// Finds permits, and keeps those that are used again and again.
pub(super) struct Permits<'a> {
    core: &'a Core,
    /// The changes of settings, and of beings' callbacks, oldest first.
    settings: Vec<Arc<Record>>,
    callbacks: Vec<Arc<Record>>,
    standing: HashMap<Seq, Arc<Permit>>,
    of_settings: HashMap<(String, Option<Seq>), Arc<Permit>>,
}

impl<'a> Permits<'a> {
    pub fn new(core: &'a Core) -> Result<Self> {
        let all = |stream| core.log.stream(stream, Seq::START).collect::<Result<Vec<_>, _>>();
        let (settings, mut callbacks) = (all(Stream::Settings)?, all(Stream::Scripts)?);
        callbacks.retain(|record| record.is::<CodeInstalled>() || record.is::<CodeRemoved>());
        Ok(Self { core, settings, callbacks, standing: HashMap::new(), of_settings: HashMap::new() })
    }

    /// The permit behind a decision, or behind the event that set a way out up.
    pub fn of_event(&mut self, record: &Record) -> Result<Arc<Permit>> {
        let Some(decided) = record.get::<PermissionDecided>() else {
            let name = record.envelope.kind.name().replace('_', " ");
            return Ok(Arc::new(
                self.authored(Permit::new(PermitKind::Setup, Some(record.seq()), name), record)?,
            ));
        };
        let (inputs, id) = (&decided.inputs, decided.decision.rule);
        let of_request = |kind, id| Permit::of(kind, id, &inputs.request);
        let permit = match (decided.decision.step, id) {
            (Step::OwnAct, _) => of_request(PermitKind::OwnAct, None).by_user(record.time()),
            (Step::User, Some(question)) => {
                let tool = self.core.log.record(decided.call)?.get::<ToolCalled>().map(|it| it.tool.clone());
                let permit = Permit { call: Some(decided.call), tool, ..of_request(PermitKind::Answer, id) };
                self.with_answer(permit, record, question)?
            }
            (Step::Callback, _) | (_, None) => match self.callback_at(record) {
                Some(code) => self.authored(of_request(PermitKind::Callback, Some(code.seq())), code)?,
                None => of_request(PermitKind::Workspace, None),
            },
            (_, Some(id)) => {
                let rule = inputs.rules.iter().chain(&inputs.remembered).find(|rule| rule.id == id);
                return self.standing(id, rule.map_or(&inputs.request, |rule| &rule.scope));
            }
        };
        Ok(Arc::new(permit))
    }

    /// The permit of a setting, or of a group of them, as it was at the event `at`. A URL that was written for
    /// another host than `destination`'s was outranked, by `config.toml` or the environment, and let nothing out.
    pub fn of_setting(&mut self, key: &str, destination: &str, at: Seq) -> Result<Arc<Permit>> {
        let is_about = |changed: &SettingChanged| {
            changed.key.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest == ".Url")
        };
        let earlier = self.settings.split_at(self.settings.partition_point(|it| it.seq() < at)).0;
        let change = earlier.iter().rfind(|record| record.get().is_some_and(is_about));
        let is_elsewhere = |url: &str| {
            url.contains("://") && !host_and_port(url).0.eq_ignore_ascii_case(host_and_port(destination).0)
        };
        let change = change.filter(|record| {
            let value = record.get::<SettingChanged>().and_then(|it| it.value.as_ref());
            value.is_some_and(|value| !is_elsewhere(value.as_str().trim_matches('"')))
        });
        let known = (key.to_owned(), change.map(|change| change.seq()));
        if let Some(permit) = self.of_settings.get(&known) {
            return Ok(Arc::clone(permit));
        }
        let permit = Permit::new(PermitKind::Setting, known.1, key.to_owned());
        let permit = Arc::new(match change {
            Some(change) => self.authored(permit, change)?,
            None => permit,
        });
        self.of_settings.insert(known, Arc::clone(&permit));
        Ok(permit)
    }

    fn standing(&mut self, id: Seq, scope: &Permission) -> Result<Arc<Permit>> {
        if let Some(permit) = self.standing.get(&id) {
            return Ok(Arc::clone(permit));
        }
        let record = self.core.log.record(id)?;
        let remembered = record.get::<AnswerRemembered>().cloned().map(GrantAdded::from);
        let permit = Arc::new(match remembered.or_else(|| record.get::<GrantAdded>().cloned()) {
            Some(GrantAdded { scope, terms, mut by, .. }) => {
                by.reason = by.reason.or(terms.needed_by.map(|needed_by| needed_by.to_string()));
                Permit::of(PermitKind::Grant, Some(id), &scope).answered(Some(&by), record.time())
            }
            None => self.authored(Permit::of(PermitKind::Rule, Some(id), scope), &record)?,
        });
        self.standing.insert(id, Arc::clone(&permit));
        Ok(permit)
    }

    /// The event that installed the callback which a decision used, unless that was the default one.
    fn callback_at(&self, decision: &Record) -> Option<&Arc<Record>> {
        let is_its = |being, role: CodeRole| {
            Stream::Being(being) == decision.envelope.stream && role == CodeRole::Callback
        };
        let last = self.callbacks.iter().rfind(|record| {
            record.seq() < decision.seq()
                && (record.get::<CodeInstalled>().is_some_and(|code| is_its(code.being, code.role))
                    || record.get::<CodeRemoved>().is_some_and(|code| is_its(code.being, code.role)))
        });
        last.filter(|record| record.is::<CodeInstalled>())
    }

    fn with_answer(&self, permit: Permit, decided: &Record, question: Seq) -> Result<Permit> {
        let Some(answer) = decision::answer(self.core, decided, question)? else { return Ok(permit) };
        // A grant follows its answer in the same batch.
        let next = self.core.log.envelope(Seq(answer.seq().0 + 1))?;
        let is_grant = (next.stream, next.cause) == (Stream::Policy, Some(answer.seq()));
        let permit = Permit { remembered: is_grant && permit.kind == PermitKind::Answer, ..permit };
        Ok(permit.answered(answer.get::<ApprovalAnswered>().and_then(|it| it.by.as_ref()), answer.time()))
    }

    /// Adds who made a change: the user, or whoever approved the being's call that made it.
    fn authored(&self, permit: Permit, change: &Record) -> Result<Permit> {
        let cause = change.envelope.cause.filter(|&cause| cause > Seq::START);
        let call = cause.map(|cause| self.core.log.record(cause)).transpose()?;
        let is_users = |called: &ToolCalled| matches!(called.origin, CallOrigin::User(_));
        let call = call.filter(|call| call.is::<ToolCalled>() && !call.get().is_some_and(is_users));
        let Some(call) = call.map(|call| call.seq()) else { return Ok(permit.by_user(change.time())) };
        for seq in (call.0..change.seq().0).rev().take(MAX_APPROVAL_DISTANCE).map(Seq) {
            if self.core.log.envelope(seq)?.kind != PermissionDecided::KIND {
                continue;
            }
            let record = self.core.log.record(seq)?;
            let decided = record.get::<PermissionDecided>().filter(|decided| decided.call == call);
            match decided.map(|decided| (decided.decision.step, decided.decision.rule)) {
                Some((Step::User, Some(question))) => return self.with_answer(permit, &record, question),
                Some((Step::OwnAct, _)) => return Ok(permit.by_user(change.time())),
                _ => {}
            }
        }
        Ok(Permit { time: Some(change.time()), ..permit })
    }
}
