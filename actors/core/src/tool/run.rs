//! Running a tool call: the checks, the gate, the worker and the deadline.

use std::sync::Arc;

use serde_json::Value;
use silica_events::{
    ApprovalReason, BeingId, CallOrigin, Chain, Draft, MessageReceived, Owner, Record, Scenario, Seq, Stream,
    ToolCalled, TurnContext,
};

use super::{
    Call, CrashKind, Output, Provenance, Registered,
    call::Context,
    finish::{self, ResultRecorder},
    permit,
    registered::Prepared,
    toolbox,
};
use crate::{
    Core, Error, Result, being::Being, directory::Entry, gate::exposure::Outflow, seal, supervisor::Crash,
    text,
};

/// Records a call that the user makes, with their own rights or with the being's. The being's actor runs it.
pub fn start_direct(
    core: &Core,
    being: BeingId,
    tool: &str,
    arguments: Value,
    origin: CallOrigin,
) -> Result<Seq> {
    let (CallOrigin::User(surroundings) | CallOrigin::AsBeing(surroundings)) = origin.clone() else {
        return Err(Error::invalid("only the user makes a call outside a turn"));
    };
    Ok(core.log.append_one(draft_from_value(core, being, tool, arguments, origin, &surroundings)?)?)
}

pub(super) fn draft_from_value(
    core: &Core,
    being: BeingId,
    tool: &str,
    mut arguments: Value,
    origin: CallOrigin,
    surroundings: &TurnContext,
) -> Result<Draft> {
    core.secrets.mask_json(&mut arguments);
    let written = match arguments {
        Value::String(json) => json,
        Value::Null => String::new(),
        arguments => arguments.to_string(),
    };
    draft(core, being, tool, &written, false, origin, surroundings)
}

/// Builds the `tool_called` event from the raw arguments. `cut` says that the output limit truncated them.
pub(crate) fn draft(
    core: &Core,
    being: BeingId,
    tool: &str,
    written: &str,
    cut: bool,
    origin: CallOrigin,
    surroundings: &TurnContext,
) -> Result<Draft> {
    let (registered, limit) = (core.tools().find_for(being, tool), core.settings()?.limits.call_bytes);
    let written = core.secrets.mask(written);
    let read = if written.len() > limit.size() {
        Err(format!(
            "the arguments have {} bytes, and at most {limit} are allowed (limits.call_bytes)",
            written.len()
        ))
    } else {
        let schema = registered.as_ref().map(|tool| tool.parameters());
        silica_models::read_arguments(&written, schema, cut).map_err(|defect| defect.to_string())
    };
    let (arguments, repairs, defect) = match read {
        Ok(read) => (read.json, read.repairs, None),
        Err(defect) => (silica_events::JsonText::empty_object(), Vec::new(), Some(defect)),
    };
    let mut value = arguments.to_value();
    // JSON escapes can hide a secret from masking of the raw text, so the parsed value is masked too.
    let unmasked = written.contains('\\').then(|| value.clone());
    core.secrets.mask_json(&mut value);
    let was_masked = unmasked.is_some_and(|unmasked| unmasked != value);
    let redacted = registered.as_ref().is_some_and(|tool| tool.redact(&mut value)) || was_masked;
    // Outside a turn, board tools fall back on the project that was selected last, which must then own the call.
    let mut surroundings = surroundings.clone();
    if surroundings.project.is_none()
        && surroundings.scenario == Scenario::Chat
        && matches!(origin, CallOrigin::User(_) | CallOrigin::AsBeing(_))
    {
        surroundings.project = core.entity::<Being>(being).read(|being| being.project)?;
    }
    let project = registered.as_ref().and_then(|tool| tool.project(core, &value, &surroundings));
    let sealed = registered.as_ref().map_or(&[][..], |tool| tool.spec.sealed);
    let redacted = seal::seal_members(&core.home, sealed, &mut value)? || redacted;
    // Arguments that can't be read may hold code too.
    let as_written = |text: &str| match sealed {
        [] => Ok(text.to_owned()),
        _ => seal::seal_text(&core.home, text),
    };
    let called = ToolCalled {
        tool: registered.map_or_else(|| text::brief(&core.secrets.mask(tool)), |tool| tool.spec.name.clone()),
        written: (!redacted && (defect.is_some() || !repairs.is_empty()))
            .then(|| as_written(text::head(&written, limit.size())))
            .transpose()?,
        arguments: if redacted { value.into() } else { arguments },
        origin,
        repairs,
        defect,
    };
    Ok(Draft::new(Stream::Being(being), called).owned_by(project.map_or(Owner::Being(being), Owner::Project)))
}

/// Runs an open call and records its result. Fails only if the result can't be recorded.
pub(crate) async fn run(core: &Core, being: BeingId, id: Seq) -> Result<()> {
    run_within(core, being, id, None).await
}

/// Like [`run`], for a call that may be nested in `parent`.
#[tracing::instrument(name = "call", skip(core, being, parent))]
pub(super) async fn run_within(core: &Core, being: BeingId, id: Seq, parent: Option<&Call>) -> Result<()> {
    let record = core.log.record(id)?;
    let has_begun =
        core.entity::<Being>(being).read(|being| being.call(id).is_some_and(|call| call.effect_started))?;
    let Some(called) = record.get::<ToolCalled>().filter(|_| !has_begun) else {
        let why = if has_begun { "the engine stopped" } else { "its project was destroyed" };
        return finish::abandon(core, being, id, Error::failed(why)).await;
    };
    // This run makes its own nested calls, so those of an interrupted run must not keep their questions open.
    for nested in core.entity::<Being>(being).read(|being| being.call_and_children(id))? {
        if nested.parent == Some(id) {
            finish::abandon(core, being, nested.id, Error::failed("the engine stopped")).await?;
        }
    }
    let context =
        parent.map_or_else(|| context(core, being, &record), |parent| Ok(parent.nested_context()))?;
    let (call, result) = loop {
        let call =
            Call::new(core.clone(), id, core.being_entry(being)?, record.envelope.owner, context.clone());
        let stall = core.log.watch_for_stall();
        let result = match check_and_prepare(&call, called, context.read_only).await {
            Ok((tool, prepared)) => match run_in_worker(&call, &tool, prepared).await {
                Ok(result) => result,
                Err(crash) => return finish::abandon(core, being, id, crash).await,
            },
            Err(refusal) => Err(refusal),
        };
        // A call that failed on a full disk runs again once there is space, unless it had begun its external
        // effect.
        if result.is_ok() || call.has_begun() || !stall.has_stalled() {
            break (call, result);
        }
        let _waiting = call.pause_deadline();
        core.writable().await?;
    };
    let (result, images) = match result {
        Ok(Output { value: None, .. }) => return Ok(()),
        Ok(Output { value: Some(value), images, .. }) => (Ok(value), images),
        Err(error) => (Err(error), Vec::new()),
    };
    if core.log.work(id).is_none() {
        return Ok(());
    }
    let recorder = ResultRecorder::new(&call)?;
    let outcome = recorder.outcome(result).unwrap_or_else(Into::into);
    tracing::debug!(
        tool = called.tool,
        ok = matches!(outcome, silica_events::CallOutcome::Result(_)),
        "finished"
    );
    core.append_patiently(|batch| recorder.record(batch, outcome.clone(), images.clone())).await
}

fn context(core: &Core, being: BeingId, record: &Record) -> Result<Context> {
    let id = record.seq();
    let gone = || Error::conflict(format!("what call {id} belongs to has ended"));
    let direct = |surroundings: &TurnContext, by_user| {
        let surroundings = core.in_project_folder(being, None, &core.relocated(id, surroundings))?;
        Ok(Context::new(None, surroundings, Chain { root: id, hops: 0 }, by_user))
    };
    match &record.get::<ToolCalled>().ok_or_else(gone)?.origin {
        CallOrigin::User(surroundings) => direct(surroundings, true),
        CallOrigin::AsBeing(surroundings) => direct(surroundings, false),
        CallOrigin::Script => Err(gone()),
        CallOrigin::Model { .. } | CallOrigin::Engine => {
            let turn = core
                .entity::<Being>(being)
                .read(|being| being.turn_of(id).map(|turn| (turn.id, turn.project)))?;
            let (turn, project) = turn.ok_or_else(gone)?;
            let message = core.log.record(turn)?;
            let message = message.get::<MessageReceived>().ok_or_else(gone)?;
            let place = crate::being::place_of(&core.log, turn)?;
            let surroundings = core.relocated(turn, &message.surroundings);
            let surroundings =
                TurnContext { project, ..core.in_project_folder(being, place, &surroundings)? };
            Ok(Context::new(Some(turn), surroundings, message.chain, false))
        }
    }
}

/// Finds the tool, checks its availability and arguments, and asks the gate, all before the tool's own code
/// runs.
async fn check_and_prepare(
    call: &Call,
    called: &ToolCalled,
    read_only: bool,
) -> Result<(Arc<Registered>, Prepared)> {
    let core = call.core();
    if core.tools().find(&called.tool).is_none() {
        core.tools().refresh().await;
    }
    let found = core.tools().find_for(call.being().id, &called.tool);
    let Some(tool) = found.filter(|tool| call.by_user() || core.tools().includes(&tool.spec.name)) else {
        let offers = core.tools().offers(call.being(), call.surroundings())?;
        let known = text::list(offers.iter().map(|offer| &offer.tool.spec.name));
        return Err(Error::unknown_tool(format!(
            "there is no tool `{}`; the tools are {known}",
            called.tool
        )));
    };
    let opened = (!tool.spec.sealed.is_empty()).then(|| seal::open_json(&core.home, &called.arguments));
    let arguments = if let Value::Object(arguments) = opened.as_ref().unwrap_or(&called.arguments).to_value()
    {
        arguments
    } else {
        serde_json::Map::new()
    };
    let action = tool.shape().action_of(&arguments).ok().flatten().map(|action| action.name.as_str());
    if !call.by_user() {
        let switched_off = toolbox::switched_off(core, call.being(), call.projects())?;
        let is_shared = tool.is_kept_from(core, call.person()?, call.surroundings());
        let is_shared = is_shared.then(|| "its data would be shared with other people".to_owned());
        // Any being's timer may have a script, which has only that being's rights.
        let curator = call.being().curator || called.origin == CallOrigin::Engine;
        if let Some(why) = tool
            .unavailable_reason(
                &Entry { curator, ..call.being().clone() },
                call.surroundings().scenario,
                &switched_off,
                action,
            )
            .or(is_shared)
        {
            return Err(permit::refuse_unavailable(call, tool.qualified(action), why).await?);
        }
    }
    if let Some(defect) = &called.defect {
        return Err(Error::invalid(format!("nothing was run: {defect}")));
    }
    let ignored = tool.shape().ignored(&arguments);
    let (is_foreign, arguments) =
        (matches!(tool.provenance, Provenance::Added | Provenance::Embedder), tool.shape().check(arguments)?);
    let foreign_arguments = is_foreign.then(|| arguments.clone());
    let prepared = tool.prepare(Value::Object(arguments))?;
    let scenario = call.surroundings().scenario;
    if !call.by_user() && tool.spec.read_only_in.contains(scenario) && prepared.crash_kind != CrashKind::Read
    {
        let why = format!("in the {scenario} scenario, {} can only read", tool.spec.name);
        return Err(permit::refuse_unavailable(call, tool.qualified(action), why).await?);
    }
    if read_only && prepared.crash_kind != CrashKind::Read {
        return Err(Error::denied(format!(
            "{} does more than read, so a tool may call it only from `run`, and only if that tool is an `ExternalWrite`",
            tool.qualified(action)
        )));
    }
    call.declare(prepared.crash_kind, tool.provenance, ignored);

    let repeats =
        core.entity::<Being>(call.being().id).read(|being| being.earlier_unknown_duplicate(call.id()))?;
    let demand = repeats
        .map(ApprovalReason::Repeats)
        .or(tool.spec.approve_every_call.then_some(ApprovalReason::EveryCall));
    let resource = || tool.spec.resource.clone().unwrap_or_else(|| tool.qualified(action));
    if let Some(arguments) = foreign_arguments {
        permit::check_foreign(call, &tool, (resource(), demand), (arguments, prepared.crash_kind)).await?;
    } else if demand.is_some() {
        call.permit_function(resource(), demand, Outflow::Usual).await?;
    }
    wait_for_backoff(core, &tool.spec.name).await?;
    Ok((tool, prepared))
}

async fn wait_for_backoff(core: &Core, tool: &str) -> Result<()> {
    let Some(standing) = core.tree().standing(tool) else { return Ok(()) };
    if standing.refuses(core.clock()) {
        let (crashes, ready_at) = (standing.crashes, standing.ready_at);
        return Err(Error::failed(format!(
            "{tool} has crashed {crashes} times, and is not run again before {ready_at}"
        )));
    }
    standing.ready(core.clock()).await;
    Ok(())
}

/// Runs the tool in a worker. The outer error is a crash or a timeout, after which nothing is known of the
/// call.
async fn run_in_worker(call: &Call, tool: &Registered, prepared: Prepared) -> Result<Result<Output>> {
    let (core, name) = (call.core(), &tool.spec.name);
    let allowed = tool.spec.timeout.unwrap_or(core.settings()?.limits.tool_seconds.seconds());
    let (job, workers) = ((prepared.run)(call.clone()), &core.tools().runner().workers);
    let job = if tool.provenance == Provenance::Embedder { workers.isolate(job) } else { job };
    let crash = tokio::select! {
        report = workers.run(job) => match report {
            Ok(result) => return Ok(result),
            Err(Crash(reason)) => Error::failed(format!("{name} crashed ({reason})")),
        },
        () = call.run_for(allowed) => Error::timeout(format!("{name} did not finish within {allowed:?}")),
    };
    core.tree().record_crash(name, &crash.message, Some(call.id()));
    Err(crash)
}
