//! Rebuilding many entities in one pass over the log, and comparing them with their snapshots.

use std::collections::{BTreeMap, HashMap};

use silica_core::{Core, Error, Result};
use silica_events::{Record, Seq, Stream};
use silica_snapshots::{Audit, Rebuild, Unusable};

use super::ProgressReporter;

/// About how much memory the entities of the pass may take. The rest are done afterwards, one by one,
/// which reads parts of the log again.
const MEMORY_BUDGET_BYTES: usize = 64 << 20;
/// A snapshot is in memory twice, and each copy is larger than its file.
const BYTES_PER_SNAPSHOT_BYTE: usize = 6;
const BYTES_PER_ENTITY: usize = 4 << 10;

/// Which entities are rebuilt, and how far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Those with a snapshot, up to that.
    Snapshots,
    /// All, to their last event.
    Whole,
}

/// The result of the rebuilding.
#[derive(Default)]
pub struct Rebuilt {
    pub entities: u64,
    /// How many snapshots match the state rebuilt from their events.
    pub snapshots: u64,
    /// Why each of the others would not be loaded, by stream.
    pub ignored: BTreeMap<String, String>,
    /// The earliest snapshot that would be loaded although it is wrong.
    wrong: Option<(Seq, Stream)>,
}

struct PartialRebuild {
    rebuild: Rebuild,
    until: Seq,
}

/// Rebuilds entities from the records of one pass over the log.
pub struct Rebuilder<'a> {
    core: &'a Core,
    depth: Depth,
    open: HashMap<Stream, PartialRebuild>,
    deferred: Vec<Stream>,
    found: Rebuilt,
}

impl<'a> Rebuilder<'a> {
    /// The caller must then pass every event of the log to [`Self::see`].
    pub fn begin(core: &'a Core, depth: Depth) -> Result<Self> {
        let mut rebuilder =
            Self { core, depth, open: HashMap::new(), deferred: Vec::new(), found: Rebuilt::default() };
        let mut bytes = 0;
        // These streams are records only: no state is made from them.
        for stream in core
            .log
            .streams()?
            .into_iter()
            .filter(|stream| !matches!(stream, Stream::Engine | Stream::Forgotten))
        {
            if bytes < MEMORY_BUDGET_BYTES {
                bytes += rebuilder.open(stream)?;
            } else {
                rebuilder.deferred.push(stream);
            }
        }
        Ok(rebuilder)
    }

    pub fn see(&mut self, record: &Record) {
        let stream = record.envelope.stream;
        let Some(open) = self.open.get_mut(&stream) else { return };
        let audit = open.rebuild.apply(&self.core.log, record);
        if record.seq() >= open.until {
            self.open.remove(&stream);
            self.found.entities += 1;
        }
        match audit {
            Some(Audit::Matches(_)) => self.found.snapshots += 1,
            Some(Audit::Differs(at)) if self.found.wrong.is_none_or(|(first, _)| at < first) => {
                self.found.wrong = Some((at, stream));
            }
            _ => {}
        }
    }

    /// Rebuilds the entities that did not fit in memory. Fails if a snapshot is wrong.
    pub fn finish(mut self, reporter: &mut ProgressReporter) -> Result<Rebuilt> {
        let deferred = std::mem::take(&mut self.deferred);
        if !deferred.is_empty() {
            reporter.begin("rebuilding", deferred.len() as u64);
        }
        for (done, stream) in (0..).zip(deferred) {
            reporter.reach(done);
            self.open(stream)?;
            let Some(until) = self.open.get(&stream).map(|open| open.until) else { continue };
            for record in self.core.log.stream(stream, Seq::START) {
                let record = record?;
                self.see(&record);
                if record.seq() >= until {
                    break;
                }
            }
        }
        match self.found.wrong {
            None => Ok(self.found),
            Some((at, stream)) => Err(Error::failed(format!(
                "the snapshot of {stream} differs from its events up to {at}; stop the engine and delete \
                 cache/snapshots, and it is rebuilt from the log"
            ))),
        }
    }

    /// Starts rebuilding an entity, and returns about how much memory that takes.
    fn open(&mut self, stream: Stream) -> Result<usize> {
        let (log, mut rebuild) = (&self.core.log, self.core.registry().rebuild(stream)?);
        let snapshot = match rebuild.expect(self.core.entities().snapshots(), log, stream) {
            Ok(snapshot) => Some(snapshot),
            Err(Unusable::Absent) => None,
            Err(why) => {
                self.found.ignored.insert(stream.to_string(), why.to_string());
                None
            }
        };
        let until = match (self.depth, snapshot.map(|(at, _)| at).max(rebuild.last_milestone())) {
            (Depth::Whole, _) => log.stream_head(stream)?,
            (Depth::Snapshots, Some(at)) => at.min(log.stream_head(stream)?),
            (Depth::Snapshots, None) => return Ok(0),
        };
        self.open.insert(stream, PartialRebuild { rebuild, until });
        Ok(BYTES_PER_ENTITY + snapshot.map_or(0, |(_, bytes)| bytes * BYTES_PER_SNAPSHOT_BYTE))
    }
}
