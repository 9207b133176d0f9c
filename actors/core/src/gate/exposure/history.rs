//! Walking back from a call through all that its author was shown.

use std::{collections::HashSet, sync::Arc};

use silica_events::{
    CallOrigin, Envelope, Log, ModelRequested, ModelResponded, Part, Payload, Record, Seq, ToolCalled,
    ToolFinished,
};

use crate::Result;

/// A walk ends after this many events.
const MAX_EVENTS: usize = 50_000;

/// The events that led to a call, roughly newest first: the parts of its prompt, those of the prompts before it, and
/// those that a summary replaced. For a script's call, the results of its earlier calls come first.
pub(super) struct History<'a> {
    log: &'a Log,
    pending: Vec<Seq>,
    seen: HashSet<Seq>,
}

impl<'a> History<'a> {
    pub fn of(log: &'a Log, call: Seq) -> Self {
        Self { log, pending: vec![call], seen: HashSet::from([call]) }
    }

    /// Adds an event to the walk, unless it has been in it.
    pub fn push(&mut self, event: Seq) {
        if self.seen.insert(event) {
            self.pending.push(event);
        }
    }

    /// Whether the walk ended at its limit, with events left.
    pub fn is_cut(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The next event. Only its envelope is read, unless it leads to others.
    pub fn next(&mut self) -> Result<Option<Envelope>> {
        let has_room = self.seen.len() - self.pending.len() < MAX_EVENTS;
        let Some(seq) = has_room.then(|| self.pending.pop()).flatten() else { return Ok(None) };
        let envelope = self.log.envelope(seq)?;
        match (envelope.kind, envelope.cause) {
            (ModelRequested::KIND, _) => self.push_parts(seq)?,
            (ModelResponded::KIND, Some(request)) => self.push(request),
            (ToolCalled::KIND, Some(author)) => {
                self.push(author);
                self.push_earlier_result(&envelope, author)?;
            }
            (ToolFinished::KIND, Some(call)) => self.push(call),
            _ => {}
        }
        Ok(Some(envelope))
    }

    fn push_parts(&mut self, request: Seq) -> Result<()> {
        let record = self.log.record(request)?;
        let Some(ModelRequested { base, system, messages, .. }) = record.get() else { return Ok(()) };
        if messages.keep > 0 {
            base.iter().for_each(|&base| self.push(base));
        } else if system.keep > 0 {
            self.push_kept_system(*base)?;
        }
        system
            .add
            .iter()
            .copied()
            .chain(messages.add.iter().copied().map(Part::event))
            .for_each(|part| self.push(part));
        Ok(())
    }

    /// Adds the system prompt that a request has kept from one with other messages.
    fn push_kept_system(&mut self, mut base: Option<Seq>) -> Result<()> {
        for _ in 0..MAX_EVENTS {
            let Some(record) = base.map(|base| self.log.record(base)).transpose()? else { return Ok(()) };
            let Some(request) = record.get::<ModelRequested>() else { return Ok(()) };
            request.system.add.iter().for_each(|&part| self.push(part));
            base = request.base.filter(|_| request.system.keep > 0);
        }
        Ok(())
    }

    /// If a script made the call, adds the last result that the script had got. That result leads to the others.
    fn push_earlier_result(&mut self, call: &Envelope, author: Seq) -> Result<()> {
        if self.log.envelope(author)?.kind != ToolCalled::KIND {
            return Ok(());
        }
        for earlier in self.log.envelopes_back(call.stream, Some(call.seq))? {
            let earlier = earlier?;
            if earlier.seq <= author {
                break;
            }
            if let (ToolFinished::KIND, Some(sibling)) = (earlier.kind, earlier.cause)
                && self.log.envelope(sibling)?.cause == Some(author)
            {
                self.push(earlier.seq);
                break;
            }
        }
        Ok(())
    }
}

/// The call that a result belongs to, or that an event is the direct effect of.
pub(super) fn call_of(log: &Log, event: &Envelope) -> Result<Option<Arc<Record>>> {
    let cause = event.cause.map(|cause| log.record(cause)).transpose()?;
    Ok(cause.filter(|cause| cause.is::<ToolCalled>()))
}

/// The call's body, if the user made it as themselves.
pub(super) fn by_user(call: &Record) -> Option<&ToolCalled> {
    call.get::<ToolCalled>().filter(|called| matches!(called.origin, CallOrigin::User(_)))
}
