//! The gate's questions, and answering them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Core, Error, Result, USER,
    being::conversation,
    gate::{
        self,
        offer::Offer,
        question::{self, Remember, Response},
        scope,
    },
    seal,
};
use silica_events::{
    Access, Answerer, ApprovalReason, MessageReceived, Permission, PermissionType, Record, Seq, Stream,
    Terms, Timestamp, ToolCalled, TurnPurpose,
};

use super::{Command, Context, Items};

/// A question that waits for the user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The question's id.
    pub id: Seq,
    /// The name of the being that asks.
    pub being: String,
    /// The kind of resource that it wants to use.
    pub permission_type: PermissionType,
    /// The resource, such as a path, a URL or a tool's name.
    pub resource: String,
    /// For a path or a URL, what is done to it.
    pub access: Option<Access>,
    /// The conversation whose turn waits, if any.
    pub conversation: Option<silica_events::ConversationId>,
    /// The turn that waits, if any.
    pub turn: Option<Seq>,
    /// The id of what that turn works on: a task, a timer, a trigger, a project, a chat or a conversation.
    pub work: Option<String>,
    /// The project of that task, if it has one.
    pub project: Option<silica_events::ProjectId>,
    /// What the being wants to do with the resource, such as `delete`.
    pub verb: String,
    /// Why the gate asks, where the resource alone doesn't show that.
    pub why: Option<String>,
    /// The call that waits.
    pub call: Seq,
    /// The name of the call's tool.
    pub tool: String,
    /// The call's exact arguments. The answer holds for these alone.
    pub arguments: Value,
    /// What the arguments don't show, such as an edit's diff or a tool's reason for asking.
    pub detail: Option<String>,
    /// The identical earlier call whose outcome is unknown, if that is why the user is asked.
    pub repeats: Option<Seq>,
    /// Whether a yes can be remembered.
    pub can_remember: bool,
    /// What a remembered yes without a prefix allows, in words.
    pub covers: Option<String>,
    /// The wider scopes worth offering, narrowest first.
    pub wider: Vec<WiderScope>,
    /// When the question times out, which counts as a denial.
    pub expires: Timestamp,
}

/// A prefix that a question can be answered with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WiderScope {
    /// A short name, such as `this folder`.
    pub label: String,
    /// The answer's `prefix`.
    pub prefix: String,
    /// What a remembered yes with it allows, in words.
    pub covers: String,
}

fn verb(request: &Permission) -> &'static str {
    match (request.permission_type, request.access) {
        (PermissionType::Filesystem, Some(Access::Read)) => "read",
        (PermissionType::Filesystem, Some(Access::List)) => "list",
        (_, Some(Access::Delete)) => "delete",
        (PermissionType::Filesystem, _) => "write",
        (PermissionType::Network, Some(Access::Write)) | (PermissionType::Recipient, _) => "send to",
        (PermissionType::Network, _) => "reach",
        (PermissionType::Command, _) => "run",
        (PermissionType::Function, _) => "call",
        (PermissionType::Data, _) => "use the records of",
        (PermissionType::Admin, _) => "administer",
    }
}

fn in_words<'a>(scopes: impl Iterator<Item = (&'a Permission, &'a Terms)>) -> String {
    Vec::from_iter(scopes.map(|(scope, terms)| scope::words(scope, terms))).join("; and ")
}

impl Approval {
    pub(crate) fn of(core: &Core, record: &Record) -> Result<Self> {
        let Stream::Being(being) = record.envelope.stream else {
            return Err(Error::not_found(format!("{} is no question", record.seq())));
        };
        let offer = Offer::of(core, record)?;
        let (asked, can_remember) = (&offer.asked, offer.can_remember());
        let wider = offer.prefixes().into_iter().filter_map(|(label, prefix)| {
            let (scope, terms) = offer.with_prefix(&prefix, true).ok()?;
            Some(WiderScope { label: label.to_owned(), prefix, covers: scope::words(&scope, &terms) })
        });
        let called = core.log.record(asked.call)?;
        let (tool, arguments) = called
            .get::<ToolCalled>()
            .map(|called| (called.tool.clone(), seal::open_json(&core.home, &called.arguments).to_value()))
            .unwrap_or_default();
        let Permission { permission_type, resource, access } = asked.request.clone();
        let turn = conversation::turn_of(&core.log, asked.call)?;
        let conversation = conversation::place_of_event(&core.log, asked.call)?.map(|it| it.conversation);
        let message = turn.map(|turn| core.log.record(turn)).transpose()?;
        let purpose = message.and_then(|it| Some(it.get::<MessageReceived>()?.subject));
        let work =
            purpose.and_then(super::activity::work_of).or_else(|| conversation.map(|id| id.to_string()));
        let project = if let Some(TurnPurpose::Task { project, .. }) = purpose { project } else { None };
        Ok(Self {
            id: record.seq(),
            being: core.being_entry(being)?.name,
            permission_type,
            resource,
            access,
            conversation,
            turn,
            work,
            project,
            verb: verb(&asked.request).to_owned(),
            why: gate::explain_demand(core, &offer.inputs)?,
            call: asked.call,
            tool,
            arguments,
            detail: asked.detail.as_ref().map(|detail| seal::open_text(&core.home, detail).into_owned()),
            repeats: if let Some(ApprovalReason::Repeats(call)) = asked.demand { Some(call) } else { None },
            can_remember,
            covers: can_remember
                .then(|| in_words(offer.narrowest(true).iter().map(|(scope, terms)| (scope, terms)))),
            wider: wider.collect(),
            expires: asked.expires,
        })
    }
}

/// Lists the open questions, oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListApprovals {}

impl Command for ListApprovals {
    const METHOD: &'static str = "approvals.list";
    type Output = Items<Approval>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Approval>> {
        Ok(Items {
            items: question::open(core)?
                .iter()
                .map(|record| Approval::of(core, record))
                .collect::<Result<_>>()?,
        })
    }
}

/// The user's answer to a question.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    /// Whether the call is allowed.
    pub allow: bool,
    /// For how long it also answers the being's later requests: `always`, or a time such as `2h`.
    pub remember: Option<String>,
    /// What the remembered answer covers, if more than was asked about.
    pub prefix: Option<String>,
    /// The user's reason. It is recorded, and a denial passes it on to the model.
    pub reason: Option<String>,
    /// Who answers, if not `user-0`.
    pub user: Option<String>,
}

impl Ruling {
    /// Allows this one call.
    pub fn allow() -> Self {
        Self { allow: true, ..Self::default() }
    }

    /// Denies this one call.
    pub fn deny() -> Self {
        Self::default()
    }

    /// Adds a reason.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Applies the answer to later requests too, for `always` or a time such as `2h`.
    #[must_use]
    pub fn remembered(self, how_long: impl Into<String>) -> Self {
        Self { remember: Some(how_long.into()), ..self }
    }
}

/// Answers a question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnswerApproval {
    /// The question's id.
    pub id: Seq,
    /// The answer.
    #[serde(flatten)]
    pub ruling: Ruling,
}

/// The result of answering a question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ruled {
    /// The id of the remembered answer, if it is to be remembered; of the first, if it names several recipients.
    pub remembered: Option<Seq>,
    /// What was remembered and how to revoke it, in words.
    pub note: Option<String>,
    /// Whether this engine runs the call that waited. If not, it goes on when one next resumes its work.
    pub goes_on: bool,
}

impl Command for AnswerApproval {
    const METHOD: &'static str = "approvals.answer";
    type Output = Ruled;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<Ruled> {
        let (core, Ruling { allow, remember, prefix, reason, user }) = (&context.core, self.ruling);
        let remember = remember.as_deref().map(parse_remember).transpose()?;
        let response = Response { allow, by: answerer(context, user, reason)?, remember, prefix };
        let remembered = question::answer(core, self.id, response).await?;
        let note = (!remembered.is_empty()).then(|| {
            let covered = in_words(remembered.iter().map(|(_, answer)| (&answer.scope, &answer.terms)));
            let revoke =
                Vec::from_iter(remembered.iter().map(|(id, _)| format!("`silica approvals revoke {id}`")));
            format!(
                "Remembered: {} to {covered}. Take it back with {}, or on the console's Permissions page.",
                if allow { "yes" } else { "no" },
                revoke.join(" and ")
            )
        });
        Ok(Ruled { remembered: remembered.first().map(|(id, _)| *id), note, goes_on: core.takes_up(self.id) })
    }
}

/// An [`AnswerApproval`] whose yes or no is in its method's name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AllowOrDeny<const ALLOW: bool> {
    id: Seq,
    remember: Option<String>,
    prefix: Option<String>,
    reason: Option<String>,
    user: Option<String>,
}

pub(super) type Allow = AllowOrDeny<true>;
pub(super) type Deny = AllowOrDeny<false>;

impl<const ALLOW: bool> Command for AllowOrDeny<ALLOW> {
    const METHOD: &'static str = if ALLOW { "approvals.allow" } else { "approvals.deny" };
    type Output = Ruled;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<Ruled> {
        let Self { id, remember, prefix, reason, user } = self;
        AnswerApproval { id, ruling: Ruling { allow: ALLOW, remember, prefix, reason, user } }
            .run(context)
            .await
    }
}

pub(super) fn answerer(
    context: &Context<()>,
    user: Option<String>,
    reason: Option<String>,
) -> Result<Answerer> {
    const MAX_TEXT_BYTES: usize = 4096;
    if user.iter().chain(&reason).any(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(Error::limit(format!("a reason, or a user's name, has at most {MAX_TEXT_BYTES} bytes")));
    }
    Ok(Answerer {
        user: user.unwrap_or_else(|| USER.to_owned()),
        channel: context.channel.to_string(),
        reason,
    })
}

pub(super) fn parse_remember(text: &str) -> Result<Remember> {
    if text.trim().eq_ignore_ascii_case("always") {
        return Ok(Remember::Always);
    }
    let span = humantime::parse_duration(text).ok().filter(|span| !span.is_zero());
    span.map(Remember::For).ok_or_else(|| {
        Error::invalid(format!("`{text}` is no time to remember for; give one like 30m, 2h or 7d, or always"))
    })
}
