//! Reads, writes and validates snapshot files. A stream has one snapshot, which each write replaces. It may
//! also have a folder of milestones, which are snapshots that are kept and named by their positions.
//!
//! ```text
//! file = hash of the rest, length of the header: u32, header, state
//! ```

use std::{
    any::type_name,
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::{
        Arc, Once, PoisonError, RwLock,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::{Deserialize, Serialize};
use silica_events::{Hash, Log, Owner, Seq, Stream, codec};

use crate::Entity;

/// The version of the file layout.
const FORMAT: u32 = 3;
/// The extension of a file that is still being written.
const UNFINISHED: &str = "unfinished";

/// The reason why a snapshot is not used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    /// The stream has no snapshot.
    #[error("there is none")]
    Absent,
    /// The file doesn't match its hash.
    #[error("it is damaged")]
    Damaged,
    /// The snapshot is of another entity type or version.
    #[error("another version wrote it")]
    Outdated,
    /// The snapshot's last event is not in this stream: it is from another home, or was lost in a crash.
    #[error("it stands at an event that is not in this stream")]
    Foreign,
    /// The snapshot was built from bodies that have since been erased, or before a forgetting.
    #[error("it may hold erased content")]
    Erased,
}

/// The events that a state was built from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Basis {
    /// The last event applied.
    pub position: Seq,
    /// The hash of that event's envelope, which covers all of the log before it.
    pub hash: Hash,
    /// The owners of the erasable bodies that were applied.
    pub owners: BTreeSet<Owner>,
    /// The log's last redaction before the first event was applied.
    pub redaction: Seq,
    /// The number of events applied since the last milestone.
    pub since_milestone: usize,
    /// The size of the last milestone.
    pub milestone_bytes: usize,
}

impl Basis {
    /// Whether a body that was applied may since have been erased or replaced.
    pub fn is_stale(&self, log: &Log) -> bool {
        self.redaction != log.last_redaction() || self.owners.iter().any(|owner| log.is_erased(*owner))
    }

    fn check(&self, log: &Log, stream: Stream) -> Result<(), Unusable> {
        // If the log itself is damaged, the replay that follows reports it.
        let envelope = log.envelope(self.position).map_err(|_| Unusable::Foreign)?;
        if envelope.stream != stream || envelope.hash() != self.hash {
            return Err(Unusable::Foreign);
        }
        if self.is_stale(log) { Err(Unusable::Erased) } else { Ok(()) }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    entity: String,
    version: u32,
    basis: Basis,
}

/// A snapshot that was validated against the log.
pub(crate) struct Snapshot<E> {
    pub state: E,
    pub basis: Basis,
    pub bytes: usize,
}

/// The folder of snapshots. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Snapshots(Arc<Folder>);

#[derive(Debug)]
struct Folder {
    path: PathBuf,
    cleanup: Once,
    /// The log's last redaction at the last scrub. No state from before it is written any more.
    scrubbed: RwLock<Seq>,
}

impl Snapshots {
    /// Keeps snapshots in `dir`, which is created when needed and may be deleted at any time.
    pub fn new(dir: PathBuf) -> Self {
        Self(Arc::new(Folder { path: dir, cleanup: Once::new(), scrubbed: RwLock::default() }))
    }

    /// Deletes a stream's snapshot and milestones, if there are any.
    pub fn remove(&self, stream: Stream) -> io::Result<()> {
        ignore_not_found(fs::remove_file(self.path(stream)))?;
        ignore_not_found(fs::remove_dir_all(self.milestones_path(stream)))
    }

    /// Deletes every snapshot that may hold erased content, is unreadable or is partly written.
    pub fn scrub(&self, log: &Log) -> io::Result<()> {
        *self.0.scrubbed.write().unwrap_or_else(PoisonError::into_inner) = log.last_redaction();
        scrub(&self.0.path, log)
    }

    /// The positions of a stream's milestones, newest first. They may be unusable.
    pub(crate) fn milestones(&self, stream: Stream) -> Vec<Seq> {
        let entries = fs::read_dir(self.milestones_path(stream)).into_iter().flatten().flatten();
        let mut positions: Vec<Seq> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Seq)).collect();
        positions.sort_unstable_by(|one, other| other.cmp(one));
        positions
    }

    pub(crate) fn read<E: Entity>(&self, log: &Log, stream: Stream) -> Result<Snapshot<E>, Unusable> {
        Self::read_file(log, stream, &self.path(stream))
    }

    pub(crate) fn read_milestone<E: Entity>(
        &self,
        log: &Log,
        stream: Stream,
        position: Seq,
    ) -> Result<Snapshot<E>, Unusable> {
        let found = Self::read_file(log, stream, &self.milestones_path(stream).join(position.to_string()))?;
        if found.basis.position == position { Ok(found) } else { Err(Unusable::Foreign) }
    }

    fn read_file<E: Entity>(log: &Log, stream: Stream, path: &Path) -> Result<Snapshot<E>, Unusable> {
        let file = fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Unusable::Absent,
            _ => Unusable::Damaged,
        })?;
        let (header, state) = split(&file).ok_or(Unusable::Damaged)?;
        let Header { format, entity, version, basis } =
            codec::decode(header).map_err(|_| Unusable::Outdated)?;
        if (format, entity.as_str(), version) != (FORMAT, type_name::<E>(), E::VERSION) {
            return Err(Unusable::Outdated);
        }
        basis.check(log, stream)?;
        Ok(Snapshot {
            state: codec::decode(state).map_err(|_| Unusable::Outdated)?,
            basis,
            bytes: file.len(),
        })
    }

    /// Replaces a stream's snapshot and returns its size. It needs no sync: a torn file fails its hash.
    pub(crate) fn write<E: Entity>(&self, stream: Stream, state: &E, basis: Basis) -> io::Result<usize> {
        self.write_file(&self.path(stream), state, basis)
    }

    /// Adds a milestone, and returns its size.
    pub(crate) fn write_milestone<E: Entity>(
        &self,
        log: &Log,
        stream: Stream,
        state: &E,
        basis: &Basis,
    ) -> io::Result<usize> {
        let folder = self.milestones_path(stream);
        fs::create_dir_all(&folder)?;
        let path = folder.join(basis.position.to_string());
        let bytes = self.write_file(&path, state, basis.clone())?;
        // Milestones are never replaced, so this one is removed if an erasure happened during the replay.
        if basis.is_stale(log) {
            ignore_not_found(fs::remove_file(path))?;
        }
        Ok(bytes)
    }

    fn write_file<E: Entity>(&self, path: &Path, state: &E, basis: Basis) -> io::Result<usize> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let scrubbed = self.0.scrubbed.read().unwrap_or_else(PoisonError::into_inner);
        if basis.redaction < *scrubbed {
            return Ok(0);
        }
        let header = Header { format: FORMAT, entity: type_name::<E>().into(), version: E::VERSION, basis };
        let file = join(&header, state).map_err(io::Error::other)?;
        let folder = &self.0.path;
        fs::create_dir_all(folder)?;
        self.0.cleanup.call_once(|| remove_unfinished(folder));
        // Two replicas of one stream may write at once.
        let unfinished = folder.join(format!("{}.{UNFINISHED}", WRITES.fetch_add(1, Ordering::Relaxed)));
        fs::write(&unfinished, &file).and_then(|()| fs::rename(&unfinished, path)).inspect_err(|_| {
            let _ = fs::remove_file(&unfinished);
        })?;
        Ok(file.len())
    }

    fn path(&self, stream: Stream) -> PathBuf {
        self.0.path.join(format!("{stream}.snapshot"))
    }

    fn milestones_path(&self, stream: Stream) -> PathBuf {
        self.0.path.join(format!("{stream}.milestones"))
    }
}

fn scrub(folder: &Path, log: &Log) -> io::Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            scrub(&path, log)?;
            continue;
        }
        let header = fs::read(&path).ok().and_then(|file| codec::decode::<Header>(split(&file)?.0).ok());
        if header.is_none_or(|header| header.basis.is_stale(log)) {
            ignore_not_found(fs::remove_file(path))?;
        }
    }
    Ok(())
}

fn ignore_not_found(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn join<E: Entity>(header: &Header, state: &E) -> Result<Vec<u8>, codec::CodecError> {
    let (header, state) = (codec::encode(header)?, codec::encode(state)?);
    let mut file = [&Hash::default().0[..], &(header.len() as u32).to_be_bytes(), &header, &state].concat();
    let (hash, rest) = file.split_at_mut(size_of::<Hash>());
    hash.copy_from_slice(&Hash::of(rest).0);
    Ok(file)
}

/// Splits a file into its header and state, if it matches its hash.
fn split(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (_, rest) = file.split_first_chunk().filter(|(hash, rest)| Hash::of(rest).0 == **hash)?;
    let (header_bytes, rest) = rest.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*header_bytes) as usize)
}

/// Removes the files that a crash left partly written. A failure only wastes disk space.
fn remove_unfinished(folder: &Path) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == UNFINISHED)) {
        let _ = fs::remove_file(path);
    }
}
