//! Questions to the user. One is open work in the log, so it outlives clients and restarts.

use std::{sync::Arc, time::Duration};

use silica_events::{
    Answer, AnswerRemembered, Answerer, ApprovalAnswered, ApprovalRequested, BeingId, Demand, Draft,
    LogError, PermissionType, Record, Seq, Stream, WorkKind,
};

use super::{Petition, Policy, describe, resource};
use crate::{Core, Error, Result, being::Being, text, tool::Call};

/// The user's answer to a question.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    /// Yes or no.
    pub allow: bool,
    /// Who says so.
    pub by: Answerer,
    /// For how long it also answers the being's later requests.
    pub remember: Option<Remember>,
    /// What the remembered answer covers, if more than the resource that was asked about.
    pub prefix: Option<String>,
}

/// How long an answer is remembered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remember {
    /// For this long.
    For(Duration),
    /// Until it is revoked.
    Always,
}

impl Remember {
    /// When an answer given at `now` lapses.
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

/// Answers a question. Returns the id of the remembered answer, if one was asked for.
pub async fn answer(core: &Core, question: Seq, mut response: Response) -> Result<Option<Seq>> {
    let (being, asked) = find_open(core, question)?;
    response.by.reason.iter_mut().for_each(|reason| core.secrets.mask_string(reason));
    let remembered = to_remember(core, being, &asked, &response)?;
    let answer = if response.allow { Answer::Allowed } else { Answer::Denied };
    let answered = ApprovalAnswered { question, answer, by: Some(response.by) };
    let policy = core.entity::<Policy>(());
    policy
        .decide(move |policy, batch| {
            let answered = batch.add(Draft::new(Stream::Being(being), answered).caused_by(question));
            batch.set_cause(answered);
            remembered.map(|answer| policy.remember(batch, answer)).transpose()
        })
        .await
}

fn find_open(core: &Core, question: Seq) -> Result<(BeingId, ApprovalRequested)> {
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
        Some((Stream::Being(being), asked)) => Ok((being, asked.clone())),
        _ => {
            let open = text::list(open(core)?.iter().map(|record| record.seq().to_string()));
            Err(Error::not_found(format!("{question} is no question; the open ones are: {open}")))
        }
    }
}

fn to_remember(
    core: &Core,
    being: BeingId,
    asked: &ApprovalRequested,
    response: &Response,
) -> Result<Option<AnswerRemembered>> {
    let request = &asked.request;
    let Some(remember) = response.remember else {
        return match response.prefix {
            Some(_) => Err(Error::invalid(
                "a prefix says what a remembered answer covers; also say how long to remember it",
            )),
            None => Ok(None),
        };
    };
    if !can_be_remembered(asked) && (response.allow || request.permission_type == PermissionType::Admin) {
        return Err(Error::invalid(
            "this answer can't be remembered: the user is asked about each such call",
        ));
    }
    let scope = match &response.prefix {
        Some(prefix) => resource::normalise(request.permission_type, prefix, request.access, None)?,
        None => request.clone(),
    };
    if resource::covers(&scope, request).is_none() {
        return Err(Error::invalid(format!("`{}` doesn't cover {}", scope.resource, describe(request))));
    }
    if asked.demand == Some(Demand::Unconfined) && response.allow && scope != *request {
        return Err(Error::invalid(
            "without a sandbox, only this exact command in this folder can be remembered",
        ));
    }
    let expires = remember.expires(core.clock().now());
    Ok(Some(AnswerRemembered { being, scope, allow: response.allow, expires, by: response.by.clone() }))
}

/// Whether a yes to this question could stand for later calls too.
pub fn can_be_remembered(asked: &ApprovalRequested) -> bool {
    matches!(asked.demand, None | Some(Demand::Unconfined))
        && asked.request.permission_type != PermissionType::Admin
}

/// The question that this call has already put about exactly this, before a restart or since.
pub(super) fn asked_before(call: &Call, petition: &Petition) -> Result<Option<Seq>> {
    for question in call.state(|state| state.questions.keys().copied().collect::<Vec<_>>())? {
        let record = call.core().log.record(question)?;
        let same = |asked: &ApprovalRequested| {
            asked.request == petition.request
                && asked.detail == petition.detail
                && asked.demand == petition.demand
        };
        if record.get().is_some_and(same) {
            return Ok(Some(question));
        }
    }
    Ok(None)
}

/// Records the decision to ask, and the question.
pub(super) async fn ask(call: &Call, petition: &Petition, decided: Draft) -> Result<Seq> {
    let core = call.core();
    let patience = core.settings()?.limits.question_seconds.seconds();
    // What an earlier run asked about something that has since changed must not stay open beside this.
    let outdated: Vec<Seq> =
        call.state(|state| state.open_questions().filter(|&id| core.is_inherited(id)).collect())?;
    core.append_patiently(|batch| {
        for &question in &outdated {
            if batch.is_open(question) {
                batch.add(closed_unanswered(call.stream(), question, Answer::Withdrawn));
            }
        }
        let decided = batch.add(decided.clone());
        let Petition { request, detail, demand } = petition.clone();
        let asked =
            ApprovalRequested { call: call.id(), request, detail, demand, expires: batch.now() + patience };
        batch.add(Draft::new(call.stream(), asked).caused_by(decided).owned_by(call.owner()))
    })
    .await
}

/// Waits for a question's answer, or lets it time out. The call's deadline stands still meanwhile.
pub(super) async fn wait(call: &Call, question: Seq) -> Result<Answer> {
    let (core, _waiting) = (call.core(), call.pause_deadline());
    let expires =
        core.log.record(question)?.get::<ApprovalRequested>().map(|asked| asked.expires).unwrap_or_default();
    while core.log.work(question).is_some() {
        tokio::select! {
            closed = core.log.work_closed(question) => closed?,
            () = core.clock().sleep_until(expires) => {
                core.writable().await?;
                match core.log.append_one(closed_unanswered(call.stream(), question, Answer::TimedOut)) {
                    Ok(_) | Err(LogError::NotOpen(_) | LogError::Stalled(_)) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
    }
    Ok(answered(call, question)?.map_or(Answer::Withdrawn, |answered| answered.answer))
}

/// The user's reason for an answer, to be put after the denial that it led to.
pub(super) fn reason_given(call: &Call, question: Option<Seq>) -> Result<String> {
    let answered = question.map(|question| answered(call, question)).transpose()?.flatten();
    Ok(answered
        .and_then(|answered| answered.by?.reason)
        .map(|reason| format!(". Their reason: {reason}"))
        .unwrap_or_default())
}

fn answered(call: &Call, question: Seq) -> Result<Option<ApprovalAnswered>> {
    let being = call.core().entity::<Being>(call.being().id);
    let event =
        being.read(|being| being.call(call.id()).and_then(|state| *state.questions.get(&question)?))?;
    Ok(event.map(|event| call.core().log.record(event)).transpose()?.and_then(|record| record.get().cloned()))
}

/// The event that closes a question which the user didn't answer.
pub(crate) fn closed_unanswered(stream: Stream, question: Seq, answer: Answer) -> Draft {
    Draft::new(stream, ApprovalAnswered { question, answer, by: None }).caused_by(question)
}
