//! Approval questions to the user. A question is open work in the log, so it survives disconnects and
//! restarts.

use std::{sync::Arc, time::Duration};

use silica_events::{
    Answer, Answerer, ApprovalAnswered, ApprovalRequested, BeingId, Draft, GrantAdded, Grantee,
    PermissionType, Record, Seq, Stream, WorkKind,
};

use super::{Policy, offer::Offer};
use crate::{Core, Error, Result, text};

/// The user's answer to a question.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    /// Whether the user allows the request.
    pub allow: bool,
    /// Who answered.
    pub by: Answerer,
    /// How long the answer also applies to the being's later requests.
    pub remember: Option<Remember>,
    /// What the remembered answer covers, if more than the resource that was asked about.
    pub prefix: Option<String>,
}

/// How long an answer is remembered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remember {
    /// The answer expires after this time.
    For(Duration),
    /// The answer applies until it is revoked.
    Always,
}

impl Remember {
    /// When an answer given at `now` expires.
    pub fn expires(self, now: silica_events::Timestamp) -> Option<silica_events::Timestamp> {
        match self {
            Self::For(span) => Some(now + span),
            Self::Always => None,
        }
    }
}

/// The `approval_requested` events of the questions that can still be answered, oldest first.
pub fn open(core: &Core) -> Result<Vec<Arc<Record>>> {
    let now = core.clock().now();
    let questions = core.log.open_work().into_iter().filter(|work| work.kind == WorkKind::Question);
    let mut records = questions.map(|work| core.log.record(work.id)).collect::<Result<Vec<_>, _>>()?;
    records.retain(|record| record.get::<ApprovalRequested>().is_some_and(|asked| now < asked.expires));
    Ok(records)
}

/// Answers a question. Returns what was remembered, with the ids.
pub async fn answer(core: &Core, question: Seq, response: Response) -> Result<Vec<(Seq, GrantAdded)>> {
    let being = find_open(core, question)?;
    let remembered = to_remember(core, being, &Offer::of(core, &*core.log.record(question)?)?, &response)?;
    let answer = if response.allow { Answer::Allowed } else { Answer::Denied };
    let answered = ApprovalAnswered { question, answer, by: Some(response.by) };
    let policy = core.entity::<Policy>(());
    policy
        .decide(move |policy, batch| {
            let answered = batch.add(Draft::new(Stream::Being(being), answered).caused_by(question));
            batch.set_cause(answered);
            remembered
                .into_iter()
                .map(|answer| Ok((policy.remember(batch, answer.clone())?, answer)))
                .collect()
        })
        .await
}

fn find_open(core: &Core, question: Seq) -> Result<BeingId> {
    let record = core.log.record(question).ok();
    let asked =
        record.as_ref().and_then(|record| Some((record.envelope.stream, record.get::<ApprovalRequested>()?)));
    match asked {
        Some(_) if core.log.work(question).is_none() => {
            Err(Error::conflict(format!("question {question} is no longer open")))
        }
        Some((_, asked)) if asked.expires <= core.clock().now() => Err(Error::conflict(format!(
            "question {question} timed out at {}, which counts as a denial",
            asked.expires
        ))),
        Some((Stream::Being(being), _)) => Ok(being),
        _ => {
            let open = text::list(open(core)?.iter().map(|record| record.seq().to_string()));
            Err(Error::not_found(format!("{question} is no question; the open ones are: {open}")))
        }
    }
}

fn to_remember(core: &Core, being: BeingId, offer: &Offer, response: &Response) -> Result<Vec<GrantAdded>> {
    let Response { allow, by, remember, prefix } = response;
    let Some(remember) = remember else {
        return match prefix {
            Some(_) => Err(Error::invalid(
                "a prefix says what a remembered answer covers; also say how long to remember it",
            )),
            None => Ok(Vec::new()),
        };
    };
    if !offer.can_remember() && (*allow || offer.asked.request.permission_type == PermissionType::Admin) {
        return Err(Error::invalid(
            "this answer can't be remembered: the user is asked about each such call",
        ));
    }
    let scopes = match prefix {
        Some(prefix) => vec![offer.with_prefix(prefix, *allow)?],
        None => offer.narrowest(*allow),
    };
    let (to, expires) = (Grantee::Being(being), remember.expires(core.clock().now()));
    let answer = |(scope, terms)| GrantAdded { to, scope, allow: *allow, terms, expires, by: by.clone() };
    Ok(scopes.into_iter().map(answer).collect())
}

/// The event that closes a question which the user didn't answer.
pub(crate) fn closed_unanswered(stream: Stream, question: Seq, answer: Answer) -> Draft {
    Draft::new(stream, ApprovalAnswered { question, answer, by: None }).caused_by(question)
}
