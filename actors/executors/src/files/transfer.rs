//! Moving and copying a file or a folder. Neither ever replaces anything.

use std::{
    io,
    path::{Path, PathBuf},
};

use silica_core::{Error, Result, gate::guarded, tool::Call};
use silica_events::{Access, PathChange, PathState, Verdict};

use super::{
    change,
    nofollow::{self, Folder, Kind},
    path::ResolvedPath,
    stamp::Stamp,
    survey::Action,
    tree,
};

const MAX_MOVED: usize = 100_000;
const MAX_COPIED: usize = 10_000;
const MAX_COPIED_BYTES: u64 = 4_000_000_000;

/// What a move or a copy did. Its paths are relative if they are in the working folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transferred {
    /// The source.
    pub path: String,
    /// The new path.
    pub to: String,
    /// How many files, links and folders it was about.
    pub entries: usize,
}

/// Moves or renames what is at a path, without following a final link. If `to` is a folder, it goes into that.
pub async fn rename(call: &Call, path: &str, to: &str) -> Result<Transferred> {
    let source = ResolvedPath::find_entry(call, path).await?;
    source.require_not_working_folder()?;
    let target = destination(&source, to).await?;
    let needs = vec![
        (source.clone(), Access::Delete),
        (source.clone(), Access::Read),
        (target.clone(), Access::Write),
    ];
    let action = Action { verb: "moved", needs, most_entries: MAX_MOVED, recursive: true };
    // The new path may be readable where the old one is not. A question about the move covers that too.
    let is_asked =
        source.foresee(Access::Delete).await? == Verdict::Ask && !guarded::is_sensitive(&source.path);
    if !is_asked {
        source.permit(Access::Read, None).await?;
    }
    let describe = |from: &Path, to: &Path, _: &[(PathBuf, Stamp)]| {
        Ok(vec![PathChange::Move {
            from: from.to_string_lossy().into_owned(),
            to: to.to_string_lossy().into_owned(),
        }])
    };
    transfer(action, target, describe, |from, to, _| tree::rename(from, to)).await
}

/// Copies a file, or a folder with all that is in it. If `to` is a folder, the copy goes into that.
pub async fn copy(call: &Call, path: &str, to: &str) -> Result<Transferred> {
    let source = ResolvedPath::find(call, path).await?;
    let target = destination(&source, to).await?;
    let needs = vec![(source, Access::Read), (target.clone(), Access::Write)];
    let action = Action { verb: "copied", needs, most_entries: MAX_COPIED, recursive: true };
    transfer(action, target, describe_copy, |from, to, entries| {
        entries.iter().try_for_each(|(path, _)| tree::copy_entry(path, &tree::moved(path, from, to)))
    })
    .await
}

/// A step of a transfer, given the source, the target and the source's entries.
type Step<T> = fn(&Path, &Path, &[(PathBuf, Stamp)]) -> io::Result<T>;

async fn transfer(
    action: Action,
    target: ResolvedPath,
    describe: Step<Vec<PathChange>>,
    act: Step<()>,
) -> Result<Transferred> {
    let (source, verb, approved) = (action.root(), action.verb, action.preview().await?);
    action.permit(&approved, None).await?;
    target.permit(Access::Write, None).await?;
    // Locks are taken in the order of their paths, so that opposite moves can't deadlock.
    let (first, second) = ((&source.path).min(&target.path), (&source.path).max(&target.path));
    let locks = (change::lock_path(first).await, change::lock_path(second).await);
    let (entries, from) = (action.confirm(&approved).await?.entries, source.clone());
    let done = Transferred { path: source.to_string(), to: target.to_string(), entries: entries.len() };
    let record = move |target: &ResolvedPath| {
        let is_missing =
            |path: &&Path| nofollow::stat(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        if nofollow::if_present(nofollow::stat(&target.path))
            .map_err(|error| target.explain(error))?
            .is_some()
        {
            return Err(Error::conflict(format!(
                "{target} exists, so nothing was {verb}; give another name, or delete it first"
            )));
        }
        let is_new = |path: &&Path| {
            is_missing(path)
                && !target.at(path.to_path_buf()).is_workspace()
                && !target.call.core().home.is_engine_own(path, Access::Write)
        };
        let parents = Vec::from_iter(target.path.ancestors().skip(1).take_while(is_new));
        let mut changes = Vec::from_iter(
            parents.iter().rev().map(|it| PathChange::set(it, PathState::Absent, PathState::Folder(None))),
        );
        changes.extend(describe(&from.path, &target.path, &entries).map_err(|error| from.explain(error))?);
        change::record(target, &changes).map(|()| (entries, from))
    };
    let (entries, from) = target.blocking(record).await?;
    target.call.begin_effect().await?;
    let finish = move |target: &ResolvedPath| {
        let _locks = locks;
        act(&from.path, &target.path, &entries).map_err(|error| {
            let cause = target.explain(error);
            Error { message: format!("{from} could not be {verb}: {cause}"), ..cause }
        })
    };
    target.blocking(finish).await.map(|()| done)
}

async fn destination(source: &ResolvedPath, to: &str) -> Result<ResolvedPath> {
    if to.is_empty() {
        return Err(Error::invalid("`to` is empty; give the new path, or a folder"));
    }
    let mut target = ResolvedPath::find(&source.call, to).await?;
    let is_folder = |target: &ResolvedPath| Ok(target.is_workspace() || Folder::open(&target.path).is_ok());
    if to.ends_with('/') || target.blocking(is_folder).await? {
        target.path.push(nofollow::split(&source.path).1);
    }
    if target.path.starts_with(&source.path) {
        return Err(Error::invalid(format!("{source} can't go to {target}, which is itself or inside it")));
    }
    Ok(target)
}

fn describe_copy(from: &Path, to: &Path, entries: &[(PathBuf, Stamp)]) -> io::Result<Vec<PathChange>> {
    if entries.iter().map(|(_, stamp)| stamp.bytes).sum::<u64>() > MAX_COPIED_BYTES {
        return Err(io::Error::other(format!("a copy has at most {MAX_COPIED_BYTES} bytes")));
    }
    let change = |(path, stamp): &(PathBuf, Stamp)| {
        let (folder, name) = nofollow::split(path);
        let after = match stamp.kind() {
            Kind::File => PathState::hashed(nofollow::hash(path)?),
            Kind::Folder => PathState::Folder(None),
            Kind::Link => PathState::Link(Folder::open(folder)?.link(name)?.to_string_lossy().into_owned()),
            Kind::Special => {
                return Err(io::Error::other(format!("{} is a FIFO, device or socket", path.display())));
            }
        };
        Ok(PathChange::set(&tree::moved(path, from, to), PathState::Absent, after))
    };
    entries.iter().map(change).collect()
}
