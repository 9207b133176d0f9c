//! The stored parts that a model request is made of.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use silica_events::{Log, ModelRequested, Part, Seq};

use crate::{Core, Error, Result};

/// How many requests' lists are cached.
const MAX_RECENT: usize = 256;

/// The lists of the latest request of each thread that was recently in use.
#[derive(Default)]
pub(crate) struct RecentLists(Mutex<BTreeMap<Seq, Arc<Lists>>>);

/// The system prompt, tools and messages of one model request, as references to events.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lists {
    /// The events whose texts make the system prompt.
    pub system: Vec<Seq>,
    /// The schemas of the tools shown.
    pub tools: Vec<Seq>,
    /// The messages.
    pub messages: Vec<Part>,
}

impl Lists {
    /// Applies a request's changes to the lists of its base request.
    pub fn apply(&mut self, request: &ModelRequested) {
        request.system.apply(&mut self.system);
        request.tools.apply(&mut self.tools);
        request.messages.apply(&mut self.messages);
    }

    /// Like [`Lists::of`], but reads only the request itself if its base was asked for recently.
    pub(crate) fn recent(core: &Core, request: Seq) -> Result<Arc<Self>> {
        let cache = &core.part::<RecentLists>().0;
        if let Some(lists) = cache.lock().get(&request) {
            return Ok(Arc::clone(lists));
        }
        let record = core.log.record(request)?;
        let base = record.get::<ModelRequested>().and_then(|it| Some((cache.lock().remove(&it.base?)?, it)));
        let lists = match base {
            Some((mut lists, changes)) => {
                Arc::make_mut(&mut lists).apply(changes);
                lists
            }
            None => Arc::new(Self::of(&core.log, request)?),
        };
        let mut cache = cache.lock();
        if cache.len() >= MAX_RECENT {
            cache.pop_first();
        }
        cache.insert(request, Arc::clone(&lists));
        Ok(lists)
    }

    /// Rebuilds the lists of a recorded request by applying the changes of all its base requests.
    pub fn of(log: &Log, request: Seq) -> Result<Self> {
        let request_at = |seq| {
            let found = log.record(seq)?.get::<ModelRequested>().cloned();
            found.ok_or_else(|| Error::not_found(format!("event {seq} is no model_requested")))
        };
        let mut chain = vec![request];
        while let Some(base) = chain
            .last()
            .map(|&last| request_at(last).map(|request| request.base.filter(|&base| base < last)))
            .transpose()?
            .flatten()
        {
            chain.push(base);
        }
        let mut lists = Self::default();
        for seq in chain.into_iter().rev() {
            lists.apply(&request_at(seq)?);
        }
        Ok(lists)
    }
}
