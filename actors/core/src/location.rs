//! Noticing that the home has another path than it had, so that rules, grants and folders follow it.

#![allow(clippy::disallowed_methods, reason = "it touches only its file in the home")]

use std::{
    fs,
    path::{Path, PathBuf},
};

use silica_events::{
    AnswerRemembered, BeingCreated, Draft, FileChanging, HomeMoved, Log, PermissionDecided, Record,
    RuleAdded, Seq, Stream, block_in_place,
};
use silica_snapshots::Replica;

use crate::{Error, Result, lineage::Lineage};

/// The file in the home that holds the path that the home last had.
const FILE: &str = "location";
/// The streams whose state holds paths.
const WITH_PATHS: [Stream; 3] = [Stream::Policy, Stream::Conversations, Stream::Projects];
/// How many of the last events are searched for the path of a home that has no such file.
const SEARCHED_EVENTS: u64 = 100_000;

/// Records a move if the home, which is now at `root`, was elsewhere before.
pub(crate) fn follow(log: &Log, root: &Path) -> Result<()> {
    let noted = fs::read_to_string(root.join(FILE)).unwrap_or_default();
    if noted == root.to_string_lossy() { Ok(()) } else { block_in_place(|| record_move(log, root, noted)) }
}

fn record_move(log: &Log, root: &Path, noted: String) -> Result<()> {
    let now = root.to_string_lossy();
    let lineage = Replica::<Lineage>::rebuild(log, Stream::Lineage, log.head())?;
    let earlier = lineage.state().earlier_paths();
    // A crash may have come between recording a move and noting the path.
    let recorded = log.stream_back(Stream::Lineage).next().transpose()?;
    let recorded = recorded.and_then(|last| Some(last.get::<HomeMoved>()?.to.clone()));
    let last = match recorded.or(Some(noted).filter(|noted| !noted.is_empty())) {
        Some(last) => Some(last),
        // Earlier versions noted no path, and made nothing follow a copy.
        None => {
            earlier.iter().try_for_each(|(through, from)| record(log, &WITH_PATHS, from, &now, *through))?;
            guess(log, earlier.last().map_or(Seq::START, |(through, _)| *through), root)?
        }
    };
    if let Some(last) = last {
        record(log, &[&WITH_PATHS[..], &[Stream::Lineage]].concat(), &last, &now, log.head())?;
    }
    // On a full disk the engine still starts, and the next start notes the path.
    if let Err(error) = log.sync_blocking().map_err(Error::from).and_then(|()| note(root, root)) {
        tracing::warn!(%error, "the home's path was not noted");
    }
    Ok(())
}

/// Makes the paths of a copy follow it from `from` to `to`. It is still being built in `staged`.
pub fn follow_copy(log: &Log, from: &Path, staged: &Path, to: &Path) -> Result<()> {
    record(log, &WITH_PATHS, &from.to_string_lossy(), &to.to_string_lossy(), log.head())?;
    note(staged, to)
}

fn note(folder: &Path, root: &Path) -> Result<()> {
    let draft = folder.join(FILE).with_extension("new");
    fs::write(&draft, root.to_string_lossy().as_bytes())?;
    #[allow(clippy::disallowed_types, reason = "it is the same file")]
    fs::File::open(&draft)?.sync_all()?;
    Ok(fs::rename(draft, folder.join(FILE))?)
}

fn record(log: &Log, streams: &[Stream], from: &str, to: &str, through: Seq) -> Result<()> {
    let moved = HomeMoved { from: from.to_owned(), to: to.to_owned(), through };
    log.append(|batch| {
        for &stream in streams.iter().filter(|_| from != to) {
            if stream == Stream::Lineage || batch.stream_head(stream)? > Seq::START {
                batch.add(Draft::new(stream, moved.clone()));
            }
        }
        Ok(())
    })
}

/// The path of the home in the last event after `after` that names the workspace of one of its beings. A folder
/// that has such a workspace, but is no home, is somebody else's.
fn guess(log: &Log, after: Seq, root: &Path) -> Result<Option<String>> {
    let beings = log.stream(Stream::Directory, Seq::START).collect::<Result<Vec<_>, _>>()?;
    let ends: Vec<PathBuf> = beings
        .iter()
        .filter_map(|it| Some(Path::new("workspaces").join(&it.get::<BeingCreated>()?.name)))
        .collect();
    let home_in = |record: &Record| {
        let path = (record.get::<RuleAdded>().map(|rule| &rule.scope.resource))
            .or(record.get::<AnswerRemembered>().map(|answer| &answer.scope.resource))
            .or(record.get::<PermissionDecided>().map(|decided| &decided.inputs.request.resource))
            .or(record.get::<FileChanging>().map(|changing| &changing.path))?;
        let workspace = Path::new(path)
            .ancestors()
            .find(|it| it.is_absolute() && ends.iter().any(|end| it.ends_with(end)))?;
        let home = workspace.parent()?.parent()?;
        let was_home = home == root || home.join("log/format").exists() || !workspace.exists();
        was_home.then(|| home.to_string_lossy().into_owned())
    };
    let latest =
        (after.0 + 1..=log.head().0).rev().take(SEARCHED_EVENTS as usize).map(|seq| log.record(Seq(seq)));
    for record in latest.chain(log.stream_back(Stream::Policy)) {
        let record = record?;
        if let Some(home) = home_in(&record).filter(|_| record.seq() > after) {
            return Ok(Some(home));
        }
    }
    Ok(None)
}
