//! Open work: what has begun and not yet ended. It is all that start-up reads.

use serde::{Deserialize, Serialize};

use crate::{Seq, Stream, Timestamp};

/// One row of the table of open work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// The event that opened it.
    pub id: Seq,
    /// That event's stream.
    pub stream: Stream,
    /// What is owed.
    pub kind: WorkKind,
}

/// What a piece of open work is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkKind {
    /// A delivered message whose turn has not finished.
    Turn,
    /// A tool call without a result.
    Call,
    /// A question that the user has not answered.
    Question,
    /// Something that is to happen at this time.
    Due(Timestamp),
    /// A request to a model whose cost is not settled.
    Request,
}

/// What an event does to the table of open work. The log refuses a whole batch if one of its
/// changes doesn't fit, which is what makes a result, an answer, a charge or a firing happen only once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkChange {
    /// Adds a row whose id is the event's own position.
    Open(WorkKind),
    /// Changes nothing, but this row must be open.
    Within(Seq),
    /// Removes this row, which must be open.
    Close(Seq),
}
