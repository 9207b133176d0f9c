//! Replaying the log: rebuilding state, decisions and model requests, and comparing them with the record.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    being::Lists,
    gate,
    prompt::{self, Records},
};
use silica_events::{Hash, Log, ModelRequested, PermissionDecided, Seq};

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
    /// How many of them have an erased body.
    pub erased: u64,
    /// Entities that were rebuilt.
    pub entities: u64,
    /// Permission decisions that were made again.
    pub decisions: u64,
    /// Model requests that were joined again.
    pub requests: u64,
    /// Model requests that could not be, because a part of them was erased.
    pub erased_requests: u64,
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
        replayed.erased += u64::from(record.event.is_none());
        reporter.reach(seq.0);
        entities.see(&record);
        if let Some(PermissionDecided { decision, inputs, .. }) = record.get() {
            let again = gate::decide(inputs);
            if again != *decision {
                return Err(Error::failed(format!(
                    "event {seq} records {decision:?}, but its inputs give {again:?}"
                )));
            }
            replayed.decisions += 1;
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
            match Hash::of(&encode(request, &lists, &mut records)?) == request.hash {
                true => replayed.requests += 1,
                false if records.any_erased() => replayed.erased_requests += 1,
                false => return Err(wrong_hash(seq)),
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
pub(crate) fn request_body(log: &Log, seq: Seq) -> Result<(Vec<u8>, bool)> {
    let record = log.record(seq)?;
    let kind = record.envelope.kind;
    let request = record
        .get()
        .ok_or_else(|| Error::invalid(format!("event {seq} is a {kind}, not a model_requested")))?;
    let mut records = Records::new(log.clone());
    let body = encode(request, &Lists::of(log, seq)?, &mut records)?;
    let exact = Hash::of(&body) == request.hash;
    if !exact && !records.any_erased() {
        return Err(wrong_hash(seq));
    }
    Ok((body, exact))
}

fn encode(request: &ModelRequested, lists: &Lists, records: &mut Records) -> Result<Vec<u8>> {
    Ok(silica_models::encode(&request.parameters, &prompt::join(lists, records)?))
}

fn wrong_hash(request: Seq) -> Error {
    Error::failed(format!("the parts of request {request} don't give the hash that it records"))
}
