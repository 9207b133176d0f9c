//! An event before it is appended ([`Draft`]) and after ([`Record`]).

use serde::{Deserialize, Serialize};

use crate::{Event, Hash, Kind, Owner, Payload, Seq, Stream, Timestamp};

/// An event that is to be appended.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// The stream to append the event to.
    pub stream: Stream,
    /// The position of the event that led to this one, if any.
    pub cause: Option<Seq>,
    /// The owner of the body. The log ignores this for kinds that are never erased.
    pub owner: Owner,
    /// The event's body.
    pub event: Event,
}

impl Draft {
    /// Creates a draft that has no cause and belongs to its stream's owner.
    pub fn new(stream: Stream, event: impl Into<Event>) -> Self {
        Self { stream, cause: None, owner: stream.owner(), event: event.into() }
    }

    /// Sets the event that led to this one.
    #[must_use]
    pub fn caused_by(self, cause: impl Into<Option<Seq>>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// Sets an owner other than the stream's.
    #[must_use]
    pub fn owned_by(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }
}

/// An event's metadata. The hash chain covers only envelopes, so it still verifies after a body is erased.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    /// The position in the whole log.
    pub seq: Seq,
    /// The stream that the event belongs to.
    pub stream: Stream,
    /// The previous event in the same stream, or [`Seq::START`]. This is the log's only index.
    pub previous: Seq,
    /// The kind of event.
    pub kind: Kind,
    /// When the event was appended.
    pub time: Timestamp,
    /// The position of the event that led to this one, if any.
    pub cause: Option<Seq>,
    /// The owner of the body.
    pub owner: Owner,
    /// The length of the body as it was first stored: with its salt, and before compression.
    pub body_bytes: u32,
    /// The hash of that body and its salt.
    pub body_hash: Hash,
    /// The hash of the envelope before this one in the whole log.
    pub chain: Hash,
}

/// An event in the log.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// The event's metadata.
    pub envelope: Envelope,
    /// The event's body, or `None` if it was erased.
    pub event: Option<Event>,
    /// Whether a forgetting has replaced the body that was recorded.
    pub is_redacted: bool,
}

impl Record {
    /// The position in the log.
    pub fn seq(&self) -> Seq {
        self.envelope.seq
    }

    /// When the event was appended.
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
