//! Events of the permission chain: policy, decisions, questions and answers.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

use crate::{BeingId, Seq, Timestamp, WorkChange, WorkKind};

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
    }
}

impl PermissionEvent {
    pub(super) fn work(&self, _cause: Option<Seq>) -> Vec<WorkChange> {
        match self {
            Self::PermissionDecided(decided) => vec![WorkChange::Within(decided.call)],
            Self::ApprovalRequested(asked) => {
                vec![WorkChange::Within(asked.call), WorkChange::Open(WorkKind::Question)]
            }
            Self::ApprovalAnswered(answered) => vec![WorkChange::Close(answered.question)],
            _ => Vec::new(),
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        None
    }
}

/// The kind of thing that a being wants to use.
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
    /// Policy, settings, or a project's existence.
    Admin,
}

impl PermissionType {
    /// The public name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Filesystem => "filesystem",
            Self::Network => "network",
            Self::Command => "command",
            Self::Function => "function",
            Self::Data => "data",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for PermissionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What is done to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// It is looked at.
    Read,
    /// It is changed.
    Write,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
        })
    }
}

/// What a being wants to use; or, in a rule, all that lies at or below it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permission {
    /// The kind of thing.
    pub permission_type: PermissionType,
    /// The thing, in its normal form: a resolved path, a parsed URL, a quoted command line.
    pub resource: String,
    /// For a path, what is done to it. In a rule, `None` is both.
    pub access: Option<Access>,
}

/// What a step of the chain says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Go ahead.
    Allow,
    /// Someone else must say.
    Ask,
    /// No.
    Deny,
}

/// An ACL rule or a remembered answer, as a decision saw it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// The event that made it.
    pub id: Seq,
    /// What it covers.
    pub scope: Permission,
    /// What it says.
    pub verdict: Verdict,
}

/// The ACL has a new rule, in place of any with the same scope. Its id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleAdded {
    /// What it covers.
    pub scope: Permission,
    /// What it says.
    pub verdict: Verdict,
}

/// The ACL loses a rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleRemoved {
    /// Which.
    pub rule: Seq,
}

/// The user answers in advance for one being. The answer's id is this event's position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerRemembered {
    /// For whom.
    pub being: BeingId,
    /// What it covers.
    pub scope: Permission,
    /// Whether it allows or denies.
    pub allow: bool,
    /// When it lapses, if ever.
    pub expires: Option<Timestamp>,
    /// Who gave it.
    pub by: Answerer,
}

/// The user takes a remembered answer back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerRevoked {
    /// Which.
    pub answer: Seq,
}

/// A reason why the guard refuses a request whatever else is said.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bar {
    /// The tool or action is not available to this being here, for this reason.
    Unavailable(String),
    /// The resource belongs to the engine itself.
    EngineOwn,
}

/// A reason why only the user can allow this one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    /// The tool wants approval of every call.
    EveryCall,
    /// It repeats this call, whose outcome is unknown.
    Repeats(Seq),
    /// It is a command that no sandbox holds to the being's rights. An answer that was remembered for
    /// exactly this request counts, but no wider one and no rule.
    Unconfined,
}

/// Everything that a decision depends on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// What is wanted.
    pub request: Permission,
    /// For a URL, the address that its host stands for, once that is known.
    pub address: Option<IpAddr>,
    /// Who wants it.
    pub requester: Requester,
    /// What the guard has against it.
    pub bar: Option<Bar>,
    /// The ACL's rules that cover it.
    pub rules: Vec<Rule>,
    /// The being's remembered answers that cover it and have not lapsed.
    pub remembered: Vec<Rule>,
    /// What the being's callback said.
    pub callback: Verdict,
    /// Why the user must be asked in any case.
    pub demand: Option<Demand>,
    /// The question that the user was asked about it, and the answer.
    pub answer: Option<(Seq, Answer)>,
}

/// Whose rights a request is judged by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requester {
    /// The user's.
    User,
    /// The curator's.
    Curator,
    /// Any other being's.
    Being,
}

/// The step of the chain that decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The guard, which nothing overrides.
    Guard,
    /// It was the user's own act.
    OwnAct,
    /// A remembered answer.
    Remembered,
    /// The being's callback.
    Callback,
    /// The ACL, or the lack of a rule in it.
    Acl,
    /// The user, by a question.
    User,
}

/// What the chain made of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// The result.
    pub verdict: Verdict,
    /// Where it was reached.
    pub step: Step,
    /// The rule, remembered answer or question that it rests on.
    pub rule: Option<Seq>,
}

/// The gate decided.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PermissionDecided {
    /// For which call.
    pub call: Seq,
    /// What it decided.
    pub decision: Decision,
    /// From what.
    pub inputs: Inputs,
}

/// The user is asked. The question's id is this event's position, and the exact arguments that the
/// answer binds to are those of the call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequested {
    /// For which call.
    pub call: Seq,
    /// What is wanted.
    pub request: Permission,
    /// What the arguments alone don't show, such as an edit's diff.
    pub detail: Option<String>,
    /// Why no earlier answer would do.
    pub demand: Option<Demand>,
    /// When silence becomes a denial.
    pub expires: Timestamp,
}

/// How a question ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The user said yes.
    Allowed,
    /// The user said no.
    Denied,
    /// Nobody answered in time.
    TimedOut,
    /// Its call ended first.
    Withdrawn,
}

/// Who gave an answer, and how.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answerer {
    /// The user's id.
    pub user: String,
    /// The way that it came in, such as `terminal` or `socket`.
    pub channel: String,
    /// Why, in their words.
    pub reason: Option<String>,
}

/// A question is closed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalAnswered {
    /// Which.
    pub question: Seq,
    /// How.
    pub answer: Answer,
    /// By whom, if by anyone.
    pub by: Option<Answerer>,
}
