//! Recording the outcome of a model request, together with its cost.

use silica_events::{
    AfterFailure, Batch, CallEvent, CallOrigin, Cost, CostSettled, Draft, Event, Finish, JsonText,
    ModelCorrected, ModelFailed, ModelFault, ModelRequested, ModelResponded, Overflow, Repair, Seq, Stream,
    ToolCalled,
};
use silica_models::{ModelError, Reply, WrittenCall};

use super::{Ledger, Requester, refusal};
use crate::{Core, Error, Result, text, tool};

const CUT_OFF: &str = "Your reply reached the output limit before anything in it was complete, so nothing was run. Do it in smaller steps.";

/// What a request is charged.
#[derive(Debug, Clone, Copy)]
pub(super) struct Charge {
    pub request: Seq,
    pub cost: Cost,
    pub reported: bool,
}

impl Charge {
    fn settle(self, batch: &mut Batch<'_>) {
        batch.add(
            Draft::new(Stream::Ledger, CostSettled { cost: self.cost, reported: self.reported })
                .caused_by(self.request),
        );
    }
}

/// Records a reply and its calls as one batch, and returns the `model_responded`.
pub(super) async fn response(
    core: &Core,
    requester: &Requester,
    charge: Charge,
    mut reply: Reply,
) -> Result<Seq> {
    let calls = calls(core, requester, &mut reply)?;
    core.secrets.mask_string(&mut reply.text);
    if let Some(reasoning) = &mut reply.reasoning {
        core.secrets.mask_string(&mut reasoning.text);
        // A masked block no longer matches its signature, so nothing of it goes back.
        if holds_secret(core, reasoning.verbatim.as_ref()) {
            reasoning.verbatim = Some(JsonText::empty_object());
        }
    }
    let (stream, turn) = (requester.stream(), requester.turn_id());
    let corrected = turn.filter(|_| calls.is_empty() && reply.text.trim().is_empty());
    let corrected =
        corrected.map(|turn| Draft::new(stream, ModelCorrected { turn, text: CUT_OFF.to_owned() }));
    let Reply { text, reasoning, finish, .. } = reply;
    let responded = Draft::new(stream, ModelResponded { turn, text, reasoning, finish, cost: charge.cost })
        .caused_by(charge.request);
    core.append_patiently(|batch| {
        charge.settle(batch);
        let responded = batch.add(responded.clone());
        batch.set_cause(responded);
        for draft in calls.iter().chain(&corrected) {
            batch.add(draft.clone());
        }
        responded
    })
    .await
}

/// Builds the `tool_called` events of a reply. If its text consists only of calls, those replace the text.
fn calls(core: &Core, requester: &Requester, reply: &mut Reply) -> Result<Vec<Draft>> {
    let Some((being, _)) = requester.turn else { return Ok(Vec::new()) };
    let in_text = reply
        .calls
        .is_empty()
        .then(|| {
            silica_models::calls_in_text(&reply.text, &|name| core.tools().find_for(being, name).is_some())
        })
        .flatten();
    let as_text = in_text.is_some();
    if let Some(calls) = in_text {
        reply.calls = calls;
        reply.text.clear();
    }
    let (count, most) = (reply.calls.len(), core.settings()?.limits.calls_per_reply);
    let mut drafts = Vec::new();
    for (index, WrittenCall { id, tool, arguments, verbatim }) in
        reply.calls.drain(..).take(most.size() + 1).enumerate()
    {
        let verbatim = verbatim.filter(|signature| !holds_secret(core, Some(signature)));
        let cut = reply.finish == Finish::Length && index + 1 == count;
        let origin =
            CallOrigin::Model { provider_id: text::head(&core.secrets.mask(&id), 512).to_owned(), verbatim };
        let mut draft = tool::draft(core, being, &tool, &arguments, cut, origin, &requester.surroundings)?;
        if let Event::Call(CallEvent::ToolCalled(ToolCalled { repairs, defect, .. })) = &mut draft.event {
            repairs.extend(as_text.then_some(Repair::CallAsText));
            if index == most.size() {
                *defect = Some(format!(
                    "a reply has at most {most} calls, so this one and the {} after it were dropped",
                    count - index - 1
                ));
            }
        }
        drafts.push(draft);
    }
    Ok(drafts)
}

fn holds_secret(core: &Core, json: Option<&JsonText>) -> bool {
    json.is_some_and(|json| core.secrets.mask(json.as_str()).was_changed())
}

/// Records a failed attempt. Without a charge, it failed before there was a request. If the provider
/// refused the prompt and a change to it is left to try, that is tried before `next`.
pub(super) async fn failure(
    core: &Core,
    requester: &Requester,
    charge: Option<Charge>,
    error: &ModelError,
    overflow: Option<Overflow>,
    next: AfterFailure,
) -> Result<Seq> {
    let retry = match (requester.turn, charge.and(error.refused)) {
        (Some((being, turn)), Some(refused)) => refusal::next_retry(core, being, turn, refused)?,
        _ => None,
    };
    let next = if retry.is_some() { AfterFailure::Retry(core.clock().now()) } else { next };
    let message = text::head(&core.secrets.mask(&error.message), 4096).to_owned();
    tracing::warn!(fault = ?error.fault, ?next, "{message}");
    let cost = charge.map(|charge| charge.cost).unwrap_or_default();
    let failed = ModelFailed { turn: requester.turn_id(), fault: error.fault, message, overflow, next, cost };
    let failed = Draft::new(requester.stream(), failed)
        .caused_by(charge.map_or(requester.cause, |charge| charge.request));
    core.append_patiently(|batch| {
        charge.into_iter().for_each(|charge| charge.settle(batch));
        let failed = batch.add(failed.clone());
        if let Some(refusal::Retry::Adjusted(adjusted)) = &retry {
            batch.add(Draft::new(requester.stream(), adjusted.clone()).caused_by(failed));
        }
        failed
    })
    .await
}

/// A request that will never be answered, because its turn or the engine stopped. It is charged the amount in
/// the ledger: an estimate, or after a crash its whole reservation.
#[derive(Debug, Clone)]
pub(crate) struct UnansweredRequest {
    stream: Stream,
    turn: Option<Seq>,
    charge: Charge,
}

impl UnansweredRequest {
    pub fn find(core: &Core, request: Seq) -> Result<Self> {
        let requested = core.log.record(request)?;
        let found = requested.get::<ModelRequested>();
        let turn = found.ok_or_else(|| Error::failed(format!("event {request} is no model request")))?.turn;
        let cost = core.entity::<Ledger>(()).read(|ledger| ledger.reserved_for(request))?;
        Ok(Self {
            stream: requested.envelope.stream,
            turn,
            charge: Charge { request, cost, reported: false },
        })
    }

    /// Settles the request and records its failure, unless it has been settled meanwhile.
    pub fn record(&self, batch: &mut Batch<'_>) {
        if !batch.is_open(self.charge.request) {
            return;
        }
        self.charge.settle(batch);
        let failed = ModelFailed {
            turn: self.turn,
            fault: ModelFault::Interrupted,
            message: "the request was cut off before its answer came".to_owned(),
            overflow: None,
            next: self.turn.map_or(AfterFailure::GiveUp, |_| AfterFailure::Retry(batch.now())),
            cost: self.charge.cost,
        };
        batch.add(Draft::new(self.stream, failed).caused_by(self.charge.request));
    }
}
