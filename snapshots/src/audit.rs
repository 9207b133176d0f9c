//! Checks a stored snapshot against the events that it stands for.

use silica_events::{Log, LogError, Seq, Stream};

use crate::{Entity, Replica, Snapshots, Unusable};

/// How a stream's snapshot compares with a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audit {
    /// Loading would not use it, so it can't mislead.
    Unused(Unusable),
    /// It is the state that the events up to this one give.
    Matches(Seq),
    /// Loading would use it, but the events up to this one give another state. Either `apply` is not
    /// pure, or it changed while `VERSION` didn't, or the file was forged.
    Differs(Seq),
}

impl Snapshots {
    /// Replays a stream up to its snapshot and compares the two. It changes nothing.
    pub fn audit<E: Entity>(&self, log: &Log, stream: Stream) -> Result<Audit, LogError> {
        let snapshot = match self.read::<E>(log, stream) {
            Ok(snapshot) => snapshot,
            Err(reason) => return Ok(Audit::Unused(reason)),
        };
        let at = snapshot.basis.position;
        let replayed = Replica::<E>::rebuild(log, stream, at)?;
        Ok(if *replayed.state() == snapshot.state {
            Audit::Matches(at)
        } else if snapshot.basis.is_touched_by_erasure(log) {
            // The erasure came during the replay.
            Audit::Unused(Unusable::Erased)
        } else {
            Audit::Differs(at)
        })
    }
}
