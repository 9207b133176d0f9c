//! The log as the rules read it.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use silica::{ErrorCode, Seq};
use silica_events::*;

use crate::Rig;

/// Each event as it was appended, so that the rules also cover what was erased later.
pub struct Originals(Arc<Mutex<BTreeMap<Seq, Record>>>);

impl Originals {
    /// An event that a crash lost is replaced by the next one at its position.
    pub fn keep(rig: &Rig) -> Self {
        let all = Arc::<Mutex<BTreeMap<_, _>>>::default();
        let own = Arc::clone(&all);
        rig.observe(move |record| drop(own.lock().insert(record.seq(), record.clone())));
        Self(all)
    }
}

pub struct History {
    /// The events as the log has them now.
    pub stored: Vec<Arc<Record>>,
    /// The same events as they were appended.
    pub records: Vec<Arc<Record>>,
    /// The hash and the messages of each request that the model got, in order.
    pub prompts: Vec<(Hash, String)>,
    by_cause: BTreeMap<Seq, Vec<Arc<Record>>>,
}

impl History {
    pub fn of(rig: &Rig, originals: &Originals) -> Self {
        let stored: Vec<_> = rig.core().log.scan(Seq::START).map(Result::unwrap).collect();
        let original = |record: &Arc<Record>| match record.is_redacted || record.event.is_none() {
            true => originals.0.lock().remove(&record.seq()).map_or(Arc::clone(record), Arc::new),
            false => Arc::clone(record),
        };
        let (records, mut by_cause) =
            (Vec::from_iter(stored.iter().map(original)), BTreeMap::<_, Vec<_>>::new());
        for record in &records {
            by_cause.entry(record.envelope.cause.unwrap_or_default()).or_default().push(Arc::clone(record));
        }
        let prompts =
            rig.model.seen().iter().map(|seen| (seen.hash, seen.body["messages"].to_string())).collect();
        Self { stored, records, prompts, by_cause }
    }

    pub fn record(&self, seq: Seq) -> &Record {
        &self.records[seq.0 as usize - 1]
    }

    pub fn all<P: Payload + 'static>(&self) -> impl Iterator<Item = (&Record, &P)> {
        self.records.iter().filter_map(|record| Some((&**record, record.get()?)))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = Seq> {
        self.records.iter().filter(move |record| record.envelope.kind == kind).map(|record| record.seq())
    }

    pub fn caused(&self, cause: Seq, kind: Kind) -> Vec<&Record> {
        let all = self.by_cause.get(&cause).into_iter().flatten();
        all.filter(|record| record.envelope.kind == kind).map(|record| &**record).collect()
    }

    /// A call's outcome, if it has ended.
    pub fn outcome(&self, call: Seq) -> Option<Result<(), ErrorCode>> {
        match self.caused(call, ToolFinished::KIND).first()?.get::<ToolFinished>()?.outcome {
            CallOutcome::Result(_) => Some(Ok(())),
            CallOutcome::Error { code, .. } => Some(Err(code)),
        }
    }

    pub fn effect_started(&self, call: Seq) -> Option<Seq> {
        self.caused(call, EffectStarted::KIND).first().map(|record| record.seq())
    }

    pub fn calls_with(&self, text: &str) -> impl Iterator<Item = Seq> {
        let calls = self.all::<ToolCalled>().filter(move |(_, call)| call.arguments.as_str().contains(text));
        calls.map(|(record, _)| record.seq())
    }

    /// The turns whose message had this text.
    pub fn turns_with(&self, text: &str) -> Vec<Seq> {
        let messages = self.all::<MessageReceived>().filter(|(_, message)| message.text.contains(text));
        messages.map(|(record, _)| record.seq()).collect()
    }

    /// Whether the log still has this text in that event.
    pub fn still_holds(&self, event: Seq, text: &str) -> bool {
        self.stored.get(event.0 as usize - 1).is_some_and(|record| holds(record, text))
    }
}

/// Whether any field of an event has this text.
pub fn holds(record: &Record, text: &str) -> bool {
    let body = record.event.as_ref().map(|event| event.encode().unwrap()).unwrap_or_default();
    String::from_utf8_lossy(&body).contains(text)
}
