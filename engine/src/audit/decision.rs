//! A recorded decision, with who made it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, USER, gate};
use silica_events::{
    Answer, AnswerRemembered, Answerer, ApprovalAnswered, Decision, GrantAdded, Permission,
    PermissionDecided, Record, Seq, Step, Verdict,
};

/// What the gate decided on one request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decided {
    /// The position of its `permission_decided`.
    pub seq: Seq,
    /// The permission that was requested.
    #[serde(flatten)]
    pub request: Permission,
    /// What was decided.
    pub verdict: Verdict,
    /// The step of the permission chain that decided.
    pub step: Step,
    /// The rule, remembered answer or question that it rests on.
    pub rule: Option<Seq>,
    /// Who gave that answer, then or in advance.
    pub answered_by: Option<Answerer>,
    /// Who or what decided, in a few words.
    pub by: String,
    /// Why the user was asked even where a rule allows the request, or why an exposed turn needn't ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Decided {
    pub(crate) fn of(core: &Core, record: &Record, decided: &PermissionDecided) -> Result<Self> {
        let Decision { verdict, step, rule } = decided.decision;
        let answered_by = match (step, rule) {
            (Step::User, Some(question)) => answer(core, record, question)?
                .and_then(|answer| answer.get::<ApprovalAnswered>()?.by.clone()),
            (Step::Remembered, Some(answer)) => {
                let answer = core.log.record(answer)?;
                let by = answer.get::<AnswerRemembered>().map(|answer| &answer.by);
                by.or(answer.get::<GrantAdded>().map(|answer| &answer.by)).cloned()
            }
            _ => None,
        };
        let who = answered_by.as_ref().map(describe_answerer).unwrap_or_default();
        let by = match (step, rule, decided.inputs.answer) {
            (Step::Guard | Step::Acl, Some(rule), _) => format!("the ACL's rule {rule}"),
            (Step::Guard, None, _) => "the guard".to_owned(),
            (Step::Acl, None, _) => "the lack of a rule".to_owned(),
            (Step::OwnAct, ..) => format!("{USER}, whose own act it was"),
            (Step::Callback, ..) => "the being's callback".to_owned(),
            (Step::Remembered, answer, _) => {
                format!("the remembered answer {} of {who}", answer.unwrap_or_default())
            }
            (Step::Exposure, ..) => "the exposure rule".to_owned(),
            (Step::User, _, None) => "the gate".to_owned(),
            (Step::User, _, Some((question, Answer::TimedOut))) => {
                format!("nobody: question {question} timed out")
            }
            (Step::User, _, Some((question, Answer::Withdrawn))) => {
                format!("nobody: question {question} was withdrawn")
            }
            (Step::User, _, Some((question, _))) => format!("{who}, on question {question}"),
        };
        Ok(Self {
            seq: record.seq(),
            request: decided.inputs.request.clone(),
            verdict,
            step,
            rule,
            answered_by,
            by,
            why: gate::explain_demand(core, &decided.inputs)?.filter(|_| step != Step::Guard),
        })
    }
}

impl std::fmt::Display for Decided {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verdict = match self.verdict {
            Verdict::Allow => "allowed",
            Verdict::Ask => "put to the user",
            Verdict::Deny => "denied",
        };
        write!(f, "{}: {verdict} by {}", gate::describe(&self.request), self.by)?;
        self.why.iter().try_for_each(|why| write!(f, ". {why}"))
    }
}

/// Who answered, how and why.
pub(super) fn describe_answerer(Answerer { user, channel, reason }: &Answerer) -> String {
    match reason {
        Some(reason) => format!("{user} ({channel}: {reason})"),
        None => format!("{user} ({channel})"),
    }
}

/// The answer lies between the question and the decision that it led to, in the same stream.
pub(super) fn answer(core: &Core, decision: &Record, question: Seq) -> Result<Option<Arc<Record>>> {
    let mut at = decision.envelope.previous;
    while at > question {
        let record = core.log.record(at)?;
        if record.get::<ApprovalAnswered>().is_some_and(|answered| answered.question == question) {
            return Ok(Some(record));
        }
        at = record.envelope.previous;
    }
    Ok(None)
}
