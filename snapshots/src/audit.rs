//! Checks stored snapshots and milestones against the events that they stand for.

use silica_events::{Log, LogError, Record, Seq, Stream};

use crate::{Entity, Snapshots, Unusable};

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

/// An entity of any type that is handed its events, so that one pass over the log can rebuild many.
pub struct Rebuild(Box<dyn AnyEntity>);

trait AnyEntity: Send {
    fn expect(&mut self, snapshots: &Snapshots, log: &Log, stream: Stream) -> Result<(Seq, usize), Unusable>;
    fn apply(&mut self, log: &Log, record: &Record) -> Option<Audit>;
    fn last_milestone(&self) -> Option<Seq>;
}

#[derive(Default)]
struct Typed<E> {
    state: E,
    /// The snapshot's state and position.
    expected: Option<(E, Seq)>,
    /// The log's count of erasures before the snapshot was read.
    erasures: usize,
    /// The milestones that are yet to be passed, newest first, and where they are.
    milestones: Vec<Seq>,
    snapshots: Option<Snapshots>,
}

impl Rebuild {
    /// Before its first event.
    pub fn of<E: Entity>() -> Self {
        Self(Box::<Typed<E>>::default())
    }

    /// Reads the stream's snapshot, to compare with it. Returns its position and its size in bytes.
    pub fn expect(
        &mut self,
        snapshots: &Snapshots,
        log: &Log,
        stream: Stream,
    ) -> Result<(Seq, usize), Unusable> {
        self.0.expect(snapshots, log, stream)
    }

    /// Takes in the stream's next event. At the snapshot's position, it says how that compares; at a
    /// milestone's, only if that differs.
    pub fn apply(&mut self, log: &Log, record: &Record) -> Option<Audit> {
        self.0.apply(log, record)
    }

    /// After `expect`: how far it must be led for every milestone to be compared, if there are any.
    pub fn last_milestone(&self) -> Option<Seq> {
        self.0.last_milestone()
    }
}

impl<E: Entity> AnyEntity for Typed<E> {
    fn expect(&mut self, snapshots: &Snapshots, log: &Log, stream: Stream) -> Result<(Seq, usize), Unusable> {
        self.erasures = log.erasures();
        if E::MILESTONES {
            (self.milestones, self.snapshots) = (snapshots.milestones(stream), Some(snapshots.clone()));
        }
        let snapshot = snapshots.read::<E>(log, stream)?;
        self.expected = Some((snapshot.state, snapshot.basis.position));
        Ok((snapshot.basis.position, snapshot.bytes))
    }

    fn apply(&mut self, log: &Log, record: &Record) -> Option<Audit> {
        self.state.apply(record);
        while let Some(at) = self.milestones.pop_if(|at| *at <= record.seq()) {
            let kept = self.snapshots.as_ref()?.read_milestone::<E>(log, record.envelope.stream, at);
            if kept.is_ok_and(|kept| kept.state != self.state) && log.erasures() == self.erasures {
                return Some(Audit::Differs(at));
            }
        }
        let (expected, at) = self.expected.take_if(|(_, at)| *at == record.seq())?;
        Some(match expected == self.state {
            true => Audit::Matches(at),
            // An erasure came during the replay.
            false if log.erasures() != self.erasures => Audit::Unused(Unusable::Erased),
            false => Audit::Differs(at),
        })
    }

    fn last_milestone(&self) -> Option<Seq> {
        self.milestones.first().copied()
    }
}

impl Snapshots {
    /// Replays a stream up to its snapshot and compares the two. It changes nothing.
    pub fn audit<E: Entity>(&self, log: &Log, stream: Stream) -> Result<Audit, LogError> {
        let mut rebuild = Rebuild::of::<E>();
        if let Err(reason) = rebuild.expect(self, log, stream) {
            return Ok(Audit::Unused(reason));
        }
        let mut audits = log.stream(stream, Seq::START).map(|record| Ok(rebuild.apply(log, &*record?)));
        audits.find_map(Result::transpose).unwrap_or(Ok(Audit::Unused(Unusable::Foreign)))
    }
}
