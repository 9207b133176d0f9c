//! Checks stored snapshots and milestones against a replay of their events.

use silica_events::{Log, LogError, Record, Seq, Stream, log::Revision};

use crate::{Entity, Snapshots, Unusable};

/// How a stream's snapshot compares with a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audit {
    /// Loading would ignore the snapshot, for this reason.
    Unused(Unusable),
    /// The snapshot equals a replay up to this position.
    Matches(Seq),
    /// Loading would use the snapshot, but a replay up to this position gives a different state. Either
    /// `apply` is not pure, or it changed without a new `VERSION`, or the file was forged.
    Differs(Seq),
}

/// An entity of any type whose events the caller supplies, so that one pass over the log can rebuild many.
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
    /// The log's revision before the snapshot was read.
    revision: Revision,
    /// The milestones that the replay has not reached yet, newest first.
    milestones: Vec<Seq>,
    snapshots: Option<Snapshots>,
}

impl Rebuild {
    /// Starts with the entity's default state.
    pub fn of<E: Entity>() -> Self {
        Self(Box::<Typed<E>>::default())
    }

    /// Reads the stream's snapshot for the later comparison. Returns its position and its size in bytes.
    pub fn expect(
        &mut self,
        snapshots: &Snapshots,
        log: &Log,
        stream: Stream,
    ) -> Result<(Seq, usize), Unusable> {
        self.0.expect(snapshots, log, stream)
    }

    /// Applies the stream's next event. Returns the comparison at the snapshot's position, and at a
    /// milestone's position if the milestone differs.
    pub fn apply(&mut self, log: &Log, record: &Record) -> Option<Audit> {
        self.0.apply(log, record)
    }

    /// The position of the newest milestone that is still to be compared, if any. Call `expect` first.
    pub fn last_milestone(&self) -> Option<Seq> {
        self.0.last_milestone()
    }
}

impl<E: Entity> AnyEntity for Typed<E> {
    fn expect(&mut self, snapshots: &Snapshots, log: &Log, stream: Stream) -> Result<(Seq, usize), Unusable> {
        self.revision = log.revision();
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
            if kept.is_ok_and(|kept| kept.state != self.state) && log.revision() == self.revision {
                return Some(Audit::Differs(at));
            }
        }
        let (expected, at) = self.expected.take_if(|(_, at)| *at == record.seq())?;
        Some(match expected == self.state {
            true => Audit::Matches(at),
            // Bodies were erased or replaced during the replay.
            false if log.revision() != self.revision => Audit::Unused(Unusable::Erased),
            false => Audit::Differs(at),
        })
    }

    fn last_milestone(&self) -> Option<Seq> {
        self.milestones.first().copied()
    }
}

impl Snapshots {
    /// Replays a stream up to its snapshot and compares the two, without changing anything.
    pub fn audit<E: Entity>(&self, log: &Log, stream: Stream) -> Result<Audit, LogError> {
        let mut rebuild = Rebuild::of::<E>();
        if let Err(reason) = rebuild.expect(self, log, stream) {
            return Ok(Audit::Unused(reason));
        }
        let mut audits = log.stream(stream, Seq::START).map(|record| Ok(rebuild.apply(log, &*record?)));
        audits.find_map(Result::transpose).unwrap_or(Ok(Audit::Unused(Unusable::Foreign)))
    }
}
