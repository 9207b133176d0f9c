//! The gate's questions, and the answers that the user wants remembered.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use silica_core::{
    Core, Error, Result, USER,
    gate::{
        Policy,
        question::{self, Remember, Response},
        resource,
    },
};
use silica_events::{
    Access, AnswerRemembered, Answerer, ApprovalReason, ApprovalRequested, Permission, PermissionType,
    Record, Seq, Stream, Timestamp, ToolCalled,
};

use super::{Command, Context, Done, Items};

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
    /// For a path, what is done to it.
    pub access: Option<Access>,
    /// The conversation whose turn waits, if any.
    pub conversation: Option<silica_events::ConversationId>,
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
    /// When the question times out, which counts as a denial.
    pub expires: Timestamp,
}

impl Approval {
    pub(crate) fn of(core: &Core, record: &Record) -> Result<Self> {
        let (Some(asked), Stream::Being(being)) = (record.get::<ApprovalRequested>(), record.envelope.stream)
        else {
            return Err(Error::not_found(format!("{} is no question", record.seq())));
        };
        let called = core.log.record(asked.call)?;
        let (tool, arguments) = called
            .get::<ToolCalled>()
            .map(|called| (called.tool.clone(), called.arguments.to_value()))
            .unwrap_or_default();
        let Permission { permission_type, resource, access } = asked.request.clone();
        Ok(Self {
            id: record.seq(),
            being: core.being_entry(being)?.name,
            permission_type,
            resource,
            access,
            conversation: silica_core::being::place_of_event(&core.log, asked.call)?
                .map(|it| it.conversation),
            call: asked.call,
            tool,
            arguments,
            detail: asked.detail.clone(),
            repeats: if let Some(ApprovalReason::Repeats(call)) = asked.demand { Some(call) } else { None },
            can_remember: question::can_be_remembered(asked),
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
    /// The id of the remembered answer, if it is to be remembered.
    pub remembered: Option<Seq>,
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
        Ok(Ruled { remembered, goes_on: core.takes_up(self.id) })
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

/// Answers for a being in advance.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Grant {
    /// The being's name or id.
    pub being: String,
    /// The kind of resource, such as `filesystem` or `function`.
    pub permission_type: String,
    /// The resource. The grant covers everything below it too.
    pub resource: String,
    /// For a path, only this access; both by default.
    pub access: Option<Access>,
    /// For how long: a time such as `2h`, or `always`, the default.
    pub remember: Option<String>,
    /// The user's reason.
    pub reason: Option<String>,
}

impl Grant {
    /// Allows it until it is revoked.
    pub fn new(
        being: impl Into<String>,
        permission_type: impl Into<String>,
        resource: impl Into<String>,
    ) -> Self {
        Self {
            being: being.into(),
            permission_type: permission_type.into(),
            resource: resource.into(),
            access: None,
            remember: None,
            reason: None,
        }
    }
}

/// A remembered answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remembered {
    /// The remembered answer's id.
    pub id: Seq,
    /// The name of the being that it is for.
    pub being: String,
    /// What it covers.
    #[serde(flatten)]
    pub scope: Permission,
    /// Whether it allows or denies.
    pub allow: bool,
    /// When it lapses, if ever.
    pub expires: Option<Timestamp>,
    /// Who gave it.
    pub by: Answerer,
}

impl Remembered {
    fn of(
        core: &Core,
        id: Seq,
        AnswerRemembered { being, scope, allow, expires, by }: AnswerRemembered,
    ) -> Result<Self> {
        Ok(Self { id, being: core.being_entry(being)?.name, scope, allow, expires, by })
    }
}

impl Command for Grant {
    const METHOD: &'static str = "approvals.grant";
    type Output = Remembered;
    type Item = ();

    async fn run(self, context: &Context<()>) -> Result<Remembered> {
        let core = &context.core;
        let remember = self.remember.as_deref().map_or(Ok(Remember::Always), parse_remember)?;
        let answer = AnswerRemembered {
            being: core.find_being(&self.being)?.id,
            scope: resource::normalise(
                resource::parse_type(&self.permission_type)?,
                &core.secrets.mask(&self.resource),
                self.access,
                None,
            )?,
            allow: true,
            expires: remember.expires(core.clock().now()),
            by: answerer(context, None, self.reason)?,
        };
        let recorded = answer.clone();
        let id = core.entity::<Policy>(()).decide(|policy, batch| policy.remember(batch, recorded)).await?;
        Remembered::of(core, id, answer)
    }
}

/// Lists the remembered answers that hold, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListRemembered {}

impl Command for ListRemembered {
    const METHOD: &'static str = "approvals.remembered";
    type Output = Items<Remembered>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Remembered>> {
        let now = core.clock().now();
        let answers: Vec<_> = core
            .entity::<Policy>(())
            .read(|policy| policy.remembered(now).rev().map(|(id, answer)| (id, answer.clone())).collect())?;
        Ok(Items {
            items: answers
                .into_iter()
                .map(|(id, answer)| Remembered::of(core, id, answer))
                .collect::<Result<_>>()?,
        })
    }
}

/// Revokes a remembered answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revoke {
    /// The remembered answer's id.
    pub id: Seq,
}

impl Command for Revoke {
    const METHOD: &'static str = "approvals.revoke";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        core.entity::<Policy>(()).decide(move |policy, batch| policy.revoke(batch, self.id)).await?;
        Ok(Done {})
    }
}

fn answerer(context: &Context<()>, user: Option<String>, reason: Option<String>) -> Result<Answerer> {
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

fn parse_remember(text: &str) -> Result<Remember> {
    if text.trim().eq_ignore_ascii_case("always") {
        return Ok(Remember::Always);
    }
    let span = humantime::parse_duration(text).ok().filter(|span| !span.is_zero());
    span.map(Remember::For).ok_or_else(|| {
        Error::invalid(format!("`{text}` is no time to remember for; give one like 30m, 2h or 7d, or always"))
    })
}
