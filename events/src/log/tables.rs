//! What the log must know of its past to take the next event: where each stream ends, which work is
//! open, and who was erased. It is a fold over envelopes and their changes, and needs no bodies.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::LogError;
use crate::{Envelope, Event, Hash, Owner, OwnerErased, Payload, Seq, Stream, Work, WorkChange, WorkKind};

/// What an event does to the tables. It is stored beside the envelope, since it outlives the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Change {
    Open(WorkKind),
    Close(Seq),
    Erase(Owner),
}

impl Change {
    /// The changes that the event at `seq` makes, provided that all work it names is open.
    pub fn of(
        event: &Event,
        seq: Seq,
        cause: Option<Seq>,
        was_open: impl Fn(Seq) -> bool,
    ) -> Result<Vec<Self>, LogError> {
        let mut changes = Vec::new();
        for change in event.work(cause) {
            let is_open = |id| was_open(id) && id != seq && !changes.contains(&Self::Close(id));
            match change {
                WorkChange::Within(id) | WorkChange::Close(id) if !is_open(id) => {
                    return Err(LogError::NotOpen(id));
                }
                WorkChange::Within(_) => {}
                WorkChange::Close(id) => changes.push(Self::Close(id)),
                WorkChange::Open(kind) => changes.push(Self::Open(kind)),
            }
        }
        let erased = OwnerErased::of(event).map(|erased| erased.owner);
        changes.extend(erased.filter(|owner| *owner != Owner::Engine).map(Self::Erase));
        Ok(changes)
    }
}

/// The tables as they stand after the event `head`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tables {
    pub head: Seq,
    pub head_hash: Hash,
    pub stream_heads: BTreeMap<Stream, Seq>,
    pub work: BTreeMap<Seq, Work>,
    work_by_stream: BTreeSet<(Stream, Seq)>,
    pub erased: BTreeSet<Owner>,
}

impl Tables {
    pub fn stream_head(&self, stream: Stream) -> Seq {
        self.stream_heads.get(&stream).copied().unwrap_or(Seq::START)
    }

    pub fn is_open(&self, work: Seq) -> bool {
        self.work.contains_key(&work)
    }

    pub fn work_of(&self, stream: Stream) -> impl Iterator<Item = Work> + '_ {
        let rows = self.work_by_stream.range((stream, Seq::START)..=(stream, Seq(u64::MAX)));
        rows.filter_map(|(_, id)| self.work.get(id).copied())
    }

    /// Checks that an envelope from the disk is the one that must come next.
    pub fn expect(&self, envelope: &Envelope) -> Result<(), LogError> {
        let at = self.head.next();
        let previous = self.stream_head(envelope.stream);
        let reason = if envelope.seq != at {
            format!("it is missing; event {} stands in its place", envelope.seq)
        } else if envelope.chain != self.head_hash {
            "it doesn't hold the hash of the event before it".to_owned()
        } else if envelope.previous != previous {
            format!("it points to {}, but {} was at {previous}", envelope.previous, envelope.stream)
        } else {
            return Ok(());
        };
        Err(LogError::damaged(at, reason))
    }

    /// Takes in the next event, and adds the rows that it opened and closed to `rows`.
    pub fn apply(&mut self, envelope: &Envelope, hash: Hash, changes: &[Change], rows: &mut Rows) {
        let Envelope { seq, stream, .. } = *envelope;
        (self.head, self.head_hash) = (seq, hash);
        self.stream_heads.insert(stream, seq);
        for change in changes {
            match *change {
                Change::Open(kind) => {
                    let work = Work { id: seq, stream, kind };
                    self.work.insert(seq, work);
                    self.work_by_stream.insert((stream, seq));
                    rows.opened.push(work);
                }
                Change::Close(id) => {
                    if let Some(work) = self.work.remove(&id) {
                        self.work_by_stream.remove(&(work.stream, id));
                        rows.closed.push(work);
                    }
                }
                Change::Erase(owner) => {
                    self.erased.insert(owner);
                }
            }
        }
    }
}

/// The rows of open work that some events opened and closed.
#[derive(Default)]
pub(super) struct Rows {
    pub opened: Vec<Work>,
    pub closed: Vec<Work>,
}
