//! Replaying the log: rebuilding state, decisions and model requests, and comparing them with the record.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    being::Lists,
    gate,
    prompt::{self, Records},
};
use silica_events::{
    Forgotten, ForgottenSubject, Hash, ModelRequested, Payload, PermissionDecided, PromptMasked, Record, Seq,
    Timestamp,
};

use super::{
    ProgressReporter,
    rebuild::{Depth, Rebuilder},
};

/// Past this many chains of requests, their lists are dropped and found
/// again when needed, which bounds the memory.
const MAX_CHAINS: usize = 4096;

/// What a replay found to agree with the record.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replayed {
    /// How many events were checked.
    pub checked: u64,
    /// How many of them have a body that was erased, in whole or in part.
    pub erased: u64,
    /// Entities that were rebuilt.
    pub entities: u64,
    /// Permission decisions that were made again.
    pub decisions: u64,
    /// Model requests that were joined again.
    pub requests: u64,
    /// Model requests that could not be, because a part of them was erased.
    pub erased_requests: u64,
    /// Permission decisions that could not be made again, because a part of their inputs was forgotten.
    pub erased_decisions: u64,
    /// Each forgetting, oldest first.
    pub forgotten: Vec<Forgetting>,
}

/// The record of a forgetting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forgetting {
    /// Its `forgotten` event, which lists the positions.
    pub event: Seq,
    /// When it happened.
    pub time: Timestamp,
    /// What was forgotten.
    pub subject: ForgottenSubject,
    /// How many bodies were replaced.
    pub bodies: usize,
}

pub(crate) fn replay(core: &Core, reporter: &mut ProgressReporter) -> Result<Replayed> {
    let mut replayed = Replayed::default();
    let mut chains: HashMap<Seq, Lists> = HashMap::new();
    let mut records = Records::new(core.log.clone());
    let mut entities = Rebuilder::begin(core, Depth::Whole)?;
    reporter.begin("replaying", core.log.head().0);
    for record in core.log.scan(Seq::START) {
        let record = record?;
        let seq = record.seq();
        replayed.checked += 1;
        replayed.erased += u64::from(record.event.is_none() || record.is_redacted);
        reporter.reach(seq.0);
        entities.see(&record);
        if let Some(PermissionDecided { decision, inputs, .. }) = record.get() {
            let again = gate::decide(inputs);
            if again == *decision {
                replayed.decisions += 1;
            } else if record.is_redacted {
                replayed.erased_decisions += 1;
            } else {
                return Err(Error::failed(format!(
                    "event {seq} records {decision:?}, but its inputs give {again:?}"
                )));
            }
        }
        if let Some(Forgotten { subject, bodies, .. }) = record.get() {
            let (time, subject, bodies) = (record.time(), *subject, bodies.len());
            replayed.forgotten.push(Forgetting { event: seq, time, subject, bodies });
        }
        if let Some(request) = record.get::<ModelRequested>() {
            let lists = match request.base.and_then(|base| chains.remove(&base)) {
                Some(mut lists) => {
                    lists.apply(request);
                    lists
                }
                None => Lists::of(&core.log, seq)?,
            };
            records.next_prompt();
            match rebuild(core, &record, request, &lists, &mut records)? {
                (_, true) => replayed.requests += 1,
                (_, false) => replayed.erased_requests += 1,
            }
            if chains.len() >= MAX_CHAINS {
                chains.clear();
            }
            chains.insert(seq, lists);
        }
    }
    replayed.entities = entities.finish(reporter)?.entities;
    Ok(replayed)
}

/// The body of a recorded request, and whether it has the recorded hash.
pub(crate) fn request_body(core: &Core, seq: Seq) -> Result<(Vec<u8>, bool)> {
    let record = core.log.record(seq)?;
    let kind = record.envelope.kind;
    let request = record
        .get()
        .ok_or_else(|| Error::invalid(format!("event {seq} is a {kind}, not a model_requested")))?;
    rebuild(core, &record, request, &Lists::of(&core.log, seq)?, &mut Records::new(core.log.clone()))
}

/// Joins a request again, and fails if it differs from the record without a reason. A request that was masked
/// differs once its secret or the key to its code is gone.
fn rebuild(
    core: &Core,
    record: &Record,
    request: &ModelRequested,
    lists: &Lists,
    stored: &mut Records,
) -> Result<(Vec<u8>, bool)> {
    let was_masked = core.log.envelope(record.seq().next()).is_ok_and(|next| next.kind == PromptMasked::KIND);
    let records = if was_masked { &mut Records::as_shown(core) } else { stored };
    let body = silica_models::encode(&request.parameters, &prompt::join(lists, records)?);
    let exact = Hash::of(&body) == request.hash;
    if exact || was_masked || record.is_redacted || records.any_erased() {
        return Ok((body, exact));
    }
    Err(Error::failed(format!("the parts of request {} don't give the hash that it records", record.seq())))
}
