//! Reading the events that prompts are built from.

use std::{collections::hash_map::Entry, sync::Arc};

use rustc_hash::FxHashMap;
use silica_events::{Log, Record, Seq};

use crate::{Core, Home, Result, secrets};

/// A cache of the events that prompts are built from. It keeps those of the last prompt, because the next one
/// needs most of them too.
pub struct Records {
    log: Log,
    /// The home, if events are read as a model is shown them.
    shown_in: Option<Home>,
    version: Version,
    cached: FxHashMap<Seq, Cached>,
}

/// The log's last redaction and its masker's version. An event reads the same while these do.
type Version = (Seq, u64);

struct Cached {
    record: Arc<Record>,
    /// Whether it differs from what is stored.
    is_masked: bool,
    /// Whether the current prompt has used it.
    is_used: bool,
}

/// How the parts of one prompt were read.
#[derive(Default)]
pub(crate) struct Reading {
    /// If this is no longer the log's, the prompt may hold text that must not be sent.
    pub version: Option<Version>,
    /// The parts that differ from what is stored.
    pub masked: Vec<Seq>,
}

impl Records {
    /// Reads events as they are stored.
    pub fn new(log: Log) -> Self {
        Self { version: version(&log), log, shown_in: None, cached: FxHashMap::default() }
    }

    /// Reads events as a model is shown them: with every known secret masked, and sealed code opened.
    pub fn as_shown(core: &Core) -> Self {
        Self { shown_in: Some(core.home.clone()), ..Self::new(core.log.clone()) }
    }

    /// Returns an event, from the cache or else from the log.
    pub fn get(&mut self, seq: Seq) -> Result<Arc<Record>> {
        let cached = match self.cached.entry(seq) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(place) => {
                let stored = self.log.record(seq)?;
                let record = match &self.shown_in {
                    Some(home) => secrets::as_shown(home, self.log.masker(), Arc::clone(&stored))?,
                    None => Arc::clone(&stored),
                };
                place.insert(Cached { is_masked: !Arc::ptr_eq(&record, &stored), record, is_used: true })
            }
        };
        cached.is_used = true;
        Ok(Arc::clone(&cached.record))
    }

    /// Begins a new prompt, and evicts the events that the last one didn't use.
    pub fn next_prompt(&mut self) {
        self.cached.retain(|_, cached| std::mem::take(&mut cached.is_used));
    }

    /// Empties the cache if text was forgotten or a secret became known since the last call, and returns
    /// whether it did.
    pub(crate) fn refresh(&mut self) -> bool {
        let is_stale = std::mem::replace(&mut self.version, version(&self.log)) != self.version;
        if is_stale {
            self.cached.clear();
        }
        is_stale
    }

    /// Whether any event that the current prompt uses was erased, redacted or masked.
    pub fn any_erased(&self) -> bool {
        let is_changed = |it: &Cached| it.is_masked || it.record.is_redacted || it.record.event.is_none();
        self.cached.values().any(|cached| cached.is_used && is_changed(cached))
    }

    pub(crate) fn reading(&self) -> Reading {
        let masked = self.cached.iter().filter(|(_, cached)| cached.is_used && cached.is_masked);
        let mut masked: Vec<Seq> = masked.map(|(seq, _)| *seq).collect();
        masked.sort_unstable();
        Reading { version: Some(self.version), masked }
    }
}

fn version(log: &Log) -> Version {
    (log.last_redaction(), log.masker().version())
}
