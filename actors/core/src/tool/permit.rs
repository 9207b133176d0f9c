//! Taking a call through the gate: recording each decision, and asking the user when the gate says so.

use std::{net::IpAddr, sync::Arc, time::Duration};

use serde_json::{Map, Value};
use silica_events::{
    Answer, ApprovalAnswered, ApprovalPlaced, ApprovalReason, ApprovalRequested, DecisionInputs, Draft,
    GuardDenial, LogError, MessageReceived, Permission, PermissionDecided, PermissionType, Scenario, Seq,
    Step, TurnPurpose, Verdict,
};

use super::{Call, CrashKind, Registered};
use crate::{
    Error, Result,
    being::Being,
    gate::{
        self, GateHooks, PermissionRequest, Policy, address, decide, explain,
        exposure::{Outflow, Reach, ToolUse},
        offer,
        question::closed_unanswered,
    },
};

/// Checks a call's request with the gate, and fails with the reason if it is denied. For a URL, `address` is
/// what its host resolved to.
pub(super) async fn check(call: &Call, mut needed: PermissionRequest, address: Option<IpAddr>) -> Result<()> {
    call.require_recorded()?;
    let core = call.core();
    // The decision is made on what is recorded, so that an audit makes the same one.
    core.secrets.mask_string(&mut needed.request.resource);
    needed.detail.iter_mut().for_each(|detail| core.secrets.mask_string(detail));
    let mut asked = asked_before(call, &needed)?;
    loop {
        let answer = match asked {
            Some(question) => Some((question, wait(call, question).await?)),
            None => None,
        };
        // The inputs are collected after the wait, so that a rule that was added meanwhile applies.
        let inputs = DecisionInputs { answer, ..call.inputs(needed.clone()).await? };
        let inputs = address::add(core, call.being().id, inputs, address)?;
        let decision = decide(&inputs);
        let decided = Draft::new(
            call.stream(),
            PermissionDecided { call: call.id(), decision, inputs: inputs.clone() },
        );
        let decided = decided.caused_by(answer.map_or(call.id(), |(question, _)| question));
        if decision.verdict == Verdict::Ask {
            asked = Some(ask(call, &needed, inputs.demand, decided).await?);
            continue;
        }
        let recorded = core.append_patiently(|batch| batch.add(decided.clone())).await?;
        tracing::debug!(resource = inputs.request.resource, ?decision, "decided");
        let is_uncovered = (decision.verdict, decision.rule) == (Verdict::Deny, None)
            && inputs.bar.is_none()
            && matches!(decision.step, Step::Acl | Step::Guard);
        if let Some(turn) = call.turn().filter(|_| is_uncovered) {
            for hooks in core.registry().all::<dyn GateHooks>() {
                hooks.uncovered(core, call.being(), turn, &needed).await?;
            }
        }
        return match decision.verdict {
            Verdict::Allow => {
                call.note_allowed(recorded, inputs.request);
                Ok(())
            }
            _ => Err(Error::denied(explain(&inputs, decision) + &reason_given(call, asked)?)),
        };
    }
}

/// Checks a call of a tool that isn't built in: the tool itself, and each recipient that a rule or an answer restricts.
pub(super) async fn check_foreign(
    call: &Call,
    tool: &Registered,
    (resource, demand): (String, Option<ApprovalReason>),
    (arguments, crash_kind): (Map<String, Value>, CrashKind),
) -> Result<()> {
    let reach = match (tool.spec.reach, crash_kind) {
        (Reach::Sends, CrashKind::Read) => Reach::Reads,
        (reach, _) => reach,
    };
    let properties = &tool.parameters()["properties"];
    let is_fixed = |(name, value): &(&String, &Value)| {
        properties[name.as_str()]["enum"].as_array().is_some_and(|all| all.contains(value))
    };
    let fixed = arguments.iter().filter(is_fixed).map(|(name, _)| name.clone()).collect();
    let name = tool.spec.resource.clone().unwrap_or_else(|| tool.spec.name.clone());
    let used = Arc::new(ToolUse { name, reach, arguments, fixed });
    let (core, being) = (call.core(), call.being().id);
    if core.entity::<Policy>(()).read(|policy| policy.restricts_recipients(core.clock().now()))? {
        for recipient in used.recipients() {
            if gate::covering(core, being, &recipient, None)?.restricts(&recipient) {
                call.permit(recipient).await?;
            }
        }
    }
    call.permit_function(resource, demand, Outflow::Tool(used)).await
}

/// Records that the guard refuses a tool or action, and returns the error for it.
pub(super) async fn refuse_unavailable(call: &Call, name: String, why: String) -> Result<Error> {
    let request = Permission { permission_type: PermissionType::Function, resource: name, access: None };
    let inputs = DecisionInputs { bar: Some(GuardDenial::Unavailable(why)), ..call.inputs(request).await? };
    let decision = decide(&inputs);
    let refusal = Error::denied(explain(&inputs, decision));
    let decided = Draft::new(call.stream(), PermissionDecided { call: call.id(), decision, inputs })
        .caused_by(call.id());
    call.core().append_patiently(|batch| batch.add(decided.clone())).await?;
    Ok(refusal)
}

/// Finds a question that this call has already asked about the same request, also before a restart.
pub(super) fn asked_before(call: &Call, needed: &PermissionRequest) -> Result<Option<Seq>> {
    for question in call.state(|state| state.questions.keys().copied().collect::<Vec<_>>())? {
        let record = call.core().log.record(question)?;
        let same = |asked: &ApprovalRequested| {
            // The gate adds demands of its own, which the user has then seen too.
            (&asked.request, &asked.detail) == (&needed.request, &needed.detail)
                && (needed.demand.is_none() || asked.demand == needed.demand || is_the_gates(&asked.demand))
                && offer::dir_of(call.core(), &record) == needed.dir
        };
        if record.get().is_some_and(same) {
            return Ok(Some(question));
        }
    }
    Ok(None)
}

/// Whether the gate may have put this demand in the place of one that a rule or an answer met.
fn is_the_gates(demand: &Option<ApprovalReason>) -> bool {
    matches!(
        demand,
        Some(ApprovalReason::Obeyed(_) | ApprovalReason::Sensitive(_) | ApprovalReason::AskRule(_))
    )
}

/// Records the decision to ask, and the question.
async fn ask(
    call: &Call,
    needed: &PermissionRequest,
    demand: Option<ApprovalReason>,
    decided: Draft,
) -> Result<Seq> {
    let core = call.core();
    let timeout = timeout(call)?;
    // Questions from before a restart are about a request that has since changed, so they are withdrawn.
    let outdated: Vec<Seq> =
        call.state(|state| state.open_questions().filter(|&id| core.is_inherited(id)).collect())?;
    core.append_patiently(|batch| {
        for &question in &outdated {
            if batch.is_open(question) {
                batch.add(closed_unanswered(call.stream(), question, Answer::Withdrawn));
            }
        }
        let decided = batch.add(decided.clone());
        let (PermissionRequest { request, detail, dir, .. }, demand) = (needed.clone(), demand.clone());
        let asked =
            ApprovalRequested { call: call.id(), request, detail, demand, expires: batch.now() + timeout };
        let question = batch.add(Draft::new(call.stream(), asked).caused_by(decided).owned_by(call.owner()));
        if let Some(dir) = dir {
            batch.add(
                Draft::new(call.stream(), ApprovalPlaced { dir }).caused_by(question).owned_by(call.owner()),
            );
        }
        question
    })
    .await
}

/// How long a call's question waits. It is longer unless the user set the call off in a conversation or by hand.
fn timeout(call: &Call) -> Result<Duration> {
    let (core, root) = (call.core(), call.chain().root);
    let is_unattended = |message: &MessageReceived| message.subject != TurnPurpose::User;
    let is_long = call.turn().is_some()
        && (call.surroundings().scenario != Scenario::Chat
            || core.log.record(root).is_ok_and(|root| root.get().is_some_and(is_unattended)));
    let limits = &core.settings()?.limits;
    Ok(if is_long { limits.unattended_question_seconds } else { limits.question_seconds }.seconds())
}

/// Waits until a question is answered or times out. The call's deadline is paused meanwhile.
async fn wait(call: &Call, question: Seq) -> Result<Answer> {
    let (core, _waiting) = (call.core(), call.pause_deadline());
    let asked = core.log.record(question)?;
    let expires = asked.get::<ApprovalRequested>().map(|asked| asked.expires).unwrap_or_default();
    while core.log.work(question).is_some() {
        tokio::select! {
            closed = core.log.work_closed(question) => closed?,
            // A clock that is set back doesn't extend the wait.
            _ = tokio::time::timeout(expires.since(asked.time()), core.clock().sleep_until(expires)) => {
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
fn reason_given(call: &Call, question: Option<Seq>) -> Result<String> {
    let answered = question.map(|question| answered(call, question)).transpose()?.flatten();
    Ok(answered
        .and_then(|answered| answered.by?.reason)
        .map(|reason| format!(". Their reason: {reason}"))
        .unwrap_or_default())
}

pub(super) fn answered(call: &Call, question: Seq) -> Result<Option<ApprovalAnswered>> {
    let being = call.core().entity::<Being>(call.being().id);
    let event =
        being.read(|being| being.call(call.id()).and_then(|state| *state.questions.get(&question)?))?;
    Ok(event.map(|event| call.core().log.record(event)).transpose()?.and_then(|record| record.get().cloned()))
}
