//! An event before the log has taken it, and after.

use serde::{Deserialize, Serialize};

use crate::{Event, Hash, Kind, Owner, Payload, Seq, Stream, Timestamp};

/// An event that is to be appended.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// Where it belongs.
    pub stream: Stream,
    /// The event that led to it.
    pub cause: Option<Seq>,
    /// Whose data it is. The log ignores this for kinds that are never erased.
    pub owner: Owner,
    /// What happened.
    pub event: Event,
}

impl Draft {
    /// An event with no cause, owned by its stream's owner.
    pub fn new(stream: Stream, event: impl Into<Event>) -> Self {
        Self { stream, cause: None, owner: stream.owner(), event: event.into() }
    }

    /// Names the event that led to this one.
    #[must_use]
    pub fn caused_by(self, cause: impl Into<Option<Seq>>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// Gives the body to another owner than the stream's.
    #[must_use]
    pub fn owned_by(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }
}

/// What the log knows of an event besides its body. The chain commits to envelopes alone, so it
/// still verifies after a body was erased.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    /// The position in the whole log.
    pub seq: Seq,
    /// The stream that it belongs to.
    pub stream: Stream,
    /// The event before it in that stream, or [`Seq::START`]. This is the log's only index.
    pub previous: Seq,
    /// What kind of body it has.
    pub kind: Kind,
    /// When it was appended.
    pub time: Timestamp,
    /// The event that led to it.
    pub cause: Option<Seq>,
    /// Whose data the body is.
    pub owner: Owner,
    /// The length of the stored body, before compression.
    pub body_bytes: u32,
    /// The hash of the stored body.
    pub body_hash: Hash,
    /// The hash of the envelope before this one in the whole log.
    pub chain: Hash,
}

/// An event in the log.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// Where, when and why.
    pub envelope: Envelope,
    /// What happened, or `None` if the body was erased.
    pub event: Option<Event>,
}

impl Record {
    /// The position in the log.
    pub fn seq(&self) -> Seq {
        self.envelope.seq
    }

    /// When it was appended.
    pub fn time(&self) -> Timestamp {
        self.envelope.time
    }

    /// The body, if it is a `P` and was not erased.
    pub fn get<P: Payload>(&self) -> Option<&P> {
        self.event.as_ref().and_then(P::of)
    }

    /// Whether the body is or was a `P`.
    pub fn is<P: Payload>(&self) -> bool {
        self.envelope.kind == P::KIND
    }
}
