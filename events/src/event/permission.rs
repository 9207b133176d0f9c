//! Events of the permission chain: policy, decisions, questions and answers.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{BeingId, ProjectId, Seq, Timestamp, WorkChange, WorkKind};

family! {
    /// A change of policy, or a step of a decision.
    PermissionEvent in Permission = 5 {
        1 RuleAdded "rule_added" permanent,
        2 RuleRemoved "rule_removed" permanent,
        3 AnswerRemembered "answer_remembered" permanent,
        4 AnswerRevoked "answer_revoked" permanent,
        5 PermissionDecided "permission_decided" permanent,
        6 ApprovalRequested "approval_requested" erasable,
        7 ApprovalAnswered "approval_answered" permanent,
        8 GrantAdded "grant_added" permanent,
        9 ApprovalPlaced "approval_placed" erasable,
        10 ExposureTracked "exposure_tracked" permanent,
    }
}

impl Family for PermissionEvent {
    fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        match self {
            Self::PermissionDecided(decided) => vec![WorkChange::Within(decided.call)],
            Self::ApprovalRequested(asked) => {
                vec![WorkChange::Within(asked.call), WorkChange::Open(WorkKind::Question)]
            }
            Self::ApprovalAnswered(answered) => vec![WorkChange::Close(answered.question)],
            _ => Vec::new(),
        }
    }
}

/// The kind of resource that a being asks to use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionType {
    /// A path.
    Filesystem,
    /// A URL.
    Network,
    /// A program and its arguments.
    Command,
    /// A tool that isn't built in.
    Function,
    /// Another being's records.
    Data,
    /// A change to policy or settings, or destroying a project.
    Admin,
    /// An address, account, channel, name or host that a call sends to.
    Recipient,
}

impl PermissionType {
    /// The type as it appears in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Filesystem => "filesystem",
            Self::Network => "network",
            Self::Command => "command",
            Self::Function => "function",
            Self::Data => "data",
            Self::Admin => "admin",
            Self::Recipient => "recipient",
        }
    }
}

impl fmt::Display for PermissionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The kind of access to a path or a URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// The path is read, or the URL gets a GET.
    Read,
    /// The path is changed, or the URL gets another method.
    Write,
    /// The path is deleted, or the URL gets a DELETE.
    Delete,
    /// The names in a folder are listed.
    List,
}

impl Access {
    /// `Read` or `Write`, whichever this access is a kind of.
    #[must_use]
    pub const fn basic(self) -> Self {
        match self {
            Self::Read | Self::List => Self::Read,
            Self::Write | Self::Delete => Self::Write,
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::List => "list",
        })
    }
}

/// A resource that a being asks to use. In a rule, it covers the resource and everything below it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permission {
    /// The kind of resource.
    pub permission_type: PermissionType,
    /// The resource in normalised form: a resolved path, a parsed URL or a quoted command line.
    pub resource: String,
    /// For a path or a URL, the kind of access. In a rule, `None` covers every kind.
    pub access: Option<Access>,
}

/// The result of one step of the permission chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The request is allowed.
    Allow,
    /// A later step or the user must decide.
    Ask,
    /// The request is denied.
    Deny,
}

/// An ACL rule or a remembered answer, as it was when a decision used it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// The position of the event that added the rule or answer.
    pub id: Seq,
    /// The requests that the rule covers.
    pub scope: Permission,
    /// The rule's result for those requests.
    pub verdict: Verdict,
}

/// A rule was added to the ACL, replacing any with the same scope. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleAdded {
    /// The requests that the rule covers.
    pub scope: Permission,
    /// The rule's result for those requests.
    pub verdict: Verdict,
}

/// A rule was removed from the ACL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleRemoved {
    /// The rule's id.
    pub rule: Seq,
}

/// The user stored an answer for one being's future requests. The answer's id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerRemembered {
    /// The being that the answer applies to.
    pub being: BeingId,
    /// The requests that the answer covers.
    pub scope: Permission,
    /// Whether those requests are allowed (`true`) or denied.
    pub allow: bool,
    /// When the answer expires, or `None` if it never does.
    pub expires: Option<Timestamp>,
    /// The user who gave the answer, with the channel and reason.
    pub by: Answerer,
}

/// Whose requests a remembered answer applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grantee {
    /// One being.
    Being(BeingId),
    /// Each member of a project, for as long as it is one.
    Project(ProjectId),
}

/// The conditions of a remembered answer, besides its scope.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// Whether it covers only the resource itself, and nothing below it.
    pub exact: bool,
    /// For a command, the folder that it must start in. Unless `exact` is set, a folder below it will do.
    pub dir: Option<String>,
    /// Whether it also holds in an exposed turn, for destinations that the user didn't name.
    pub even_exposed: bool,
    /// What it was given for. It is revoked once nothing of that kind needs it.
    pub needed_by: Option<NeededBy>,
}

/// The kind of work that a grant was given for. It is displayed as the time that the grant lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NeededBy {
    /// The being's timers.
    Timer,
    /// The being's triggers that watch the folder.
    Trigger,
}

impl fmt::Display for NeededBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Timer => "while a timer needs it",
            Self::Trigger => "while a trigger watches it",
        })
    }
}

/// The user stored an answer that has terms or is for a project. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GrantAdded {
    /// Whose requests it applies to.
    pub to: Grantee,
    /// The requests that it covers.
    pub scope: Permission,
    /// Whether those requests are allowed (`true`) or denied.
    pub allow: bool,
    /// Its further conditions.
    pub terms: Terms,
    /// When it expires, or `None` if it never does.
    pub expires: Option<Timestamp>,
    /// The user who gave it, with the channel and reason.
    pub by: Answerer,
}

impl From<AnswerRemembered> for GrantAdded {
    fn from(AnswerRemembered { being, scope, allow, expires, by }: AnswerRemembered) -> Self {
        Self { to: Grantee::Being(being), scope, allow, terms: Terms::default(), expires, by }
    }
}

/// The user revoked a remembered answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerRevoked {
    /// The answer's id.
    pub answer: Seq,
}

/// A reason for the guard to deny a request, which no rule or answer overrides.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardDenial {
    /// The tool or action is not available to this being here, for this reason.
    Unavailable(String),
    /// The resource belongs to the engine itself.
    EngineOwn,
}

/// A reason why a call needs the user's explicit approval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalReason {
    /// The tool wants approval: of every call, or of this one for the reason in the question's `detail`.
    EveryCall,
    /// The call repeats the call with this id, whose outcome is unknown.
    Repeats(Seq),
    /// The call runs a command without a sandbox. An answer that was remembered for exactly this request
    /// applies, but a broader answer or a rule doesn't.
    Unconfined,
    /// The call changes this path or something in it, which other programs run or obey unasked. Only a rule or
    /// an answer for that path, or for one in it, applies.
    Obeyed(String),
    /// The call reads this path or something in it, which usually holds credentials. Rules and answers apply
    /// as they do to `Obeyed`.
    Sensitive(String),
    /// Undo couldn't take the change back. Only an answer for exactly this request, or for deleting, applies.
    Irreversible,
    /// This `ask` rule is narrower than the answer or the folder that allows the request.
    AskRule(Seq),
    /// The turn is exposed to outside text. The user is asked unless they have vouched for what the call does.
    Exposed(Box<Exposure>),
}

/// What the exposure rule decides on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposure {
    /// An event that brought outside text into the turn's prompt.
    pub source: Seq,
    /// What the call does.
    pub act: ExposedAct,
    /// Where the call sends something.
    pub destinations: Vec<Destination>,
    /// The grant with `even_exposed` that covers the request, if there is one.
    pub waived_by: Option<Seq>,
}

/// What a call in an exposed turn does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExposedAct {
    /// It makes a request, or has a tool read, at each of its destinations.
    Requests,
    /// It has the tool with this `function` resource send something.
    Sends(String),
    /// It has the tool with this `function` resource destroy something.
    Destroys(String),
    /// It rewrites a soul or installs a class.
    Instructs,
}

/// A URL or a recipient that a call in an exposed turn sends something to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// The URL or the recipient. The rules and answers that cover it are among the decision's inputs.
    pub target: Permission,
    /// Why it needs no rule or answer, if it doesn't.
    pub cleared: Option<Clearance>,
    /// The event in the prompt where it first appeared, unless the user named it.
    pub first_seen: Option<Seq>,
}

/// Why a destination may be used in an exposed turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    /// The user named it in this event.
    Named(Seq),
    /// The user named it in a setting.
    Setting,
    /// The request is a plain GET of a URL that stands in this result.
    Link(Seq),
    /// This grant with `even_exposed` covers it.
    Grant(Seq),
}

/// The exposure rule holds from here on. Whatever a turn wrote before counts as written by an exposed one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExposureTracked {}

/// Everything that a decision depends on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecisionInputs {
    /// The requested resource.
    pub request: Permission,
    /// For a URL, the IP address that its host resolved to, once that is known.
    pub address: Option<IpAddr>,
    /// Whether the user, the curator or another being made the request.
    pub requester: Requester,
    /// The guard's reason to deny the request, if it has one.
    pub bar: Option<GuardDenial>,
    /// The ACL rules that cover the request.
    pub rules: Vec<Rule>,
    /// The being's unexpired remembered answers that cover the request.
    pub remembered: Vec<Rule>,
    /// The result of the being's callback.
    pub callback: Verdict,
    /// The reason why the user must be asked regardless of the rules, if there is one.
    pub demand: Option<ApprovalReason>,
    /// The id of the question that the user was asked about the request, and its answer.
    pub answer: Option<(Seq, Answer)>,
}

/// The role whose permissions a request is checked against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requester {
    /// The user.
    User,
    /// The curator.
    Curator,
    /// Any other being.
    Being,
}

/// The step of the permission chain that made a decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The guard, which nothing overrides.
    Guard,
    /// The user made the call directly, so it needed no permission.
    OwnAct,
    /// A remembered answer.
    Remembered,
    /// The being's callback.
    Callback,
    /// An ACL rule, or the absence of one.
    Acl,
    /// The user, who is asked a question.
    User,
    /// The exposure rule, which turns an allow into a question.
    Exposure,
}

/// The permission chain's decision on a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the request is allowed, denied or put to the user.
    pub verdict: Verdict,
    /// The step that made the decision.
    pub step: Step,
    /// The id of the rule, remembered answer or question that the decision is based on, if any.
    pub rule: Option<Seq>,
}

/// The gate decided on a permission request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionDecided {
    /// The id of the tool call that made the request.
    pub call: Seq,
    /// The result, with the step and rule that gave it.
    pub decision: Decision,
    /// Everything that the decision was computed from.
    pub inputs: DecisionInputs,
}

/// The user was asked to approve a request. The question's id is this event's position. The answer applies
/// only to the call's exact arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequested {
    /// The id of the tool call that waits for the answer.
    pub call: Seq,
    /// The requested resource.
    pub request: Permission,
    /// Extra information that the arguments don't show, such as an edit's diff.
    pub detail: Option<String>,
    /// The reason why the user is asked regardless of the rules, if there is one.
    pub demand: Option<ApprovalReason>,
    /// When the question times out, which counts as a denial.
    pub expires: Timestamp,
}

/// The command that a question is about would start in this folder. The event directly follows the question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalPlaced {
    /// The folder's resolved path.
    pub dir: String,
}

/// How a question ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The user allowed the request.
    Allowed,
    /// The user denied the request.
    Denied,
    /// Nobody answered in time.
    TimedOut,
    /// The call ended before the question was answered.
    Withdrawn,
}

/// The user who gave an answer, with the channel and reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answerer {
    /// The user's id.
    pub user: String,
    /// The channel that the answer came through, such as `terminal` or `socket`.
    pub channel: String,
    /// The reason that the user gave, if any.
    pub reason: Option<String>,
}

/// A question was answered, timed out or was withdrawn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalAnswered {
    /// The question's id.
    pub question: Seq,
    /// How the question ended.
    pub answer: Answer,
    /// The user who answered, or `None` if nobody did.
    pub by: Option<Answerer>,
}
