//! Deleting a file, a link or a folder. Every entry is checked and kept for undo before any is deleted.

use std::path::PathBuf;

use silica_core::{Error, Result, tool::Call};
use silica_events::{Access, PathChange, PathState};

use super::{
    change,
    nofollow::{self, Folder},
    path::ResolvedPath,
    stamp::Stamp,
    survey::Action,
    tree,
};

/// Each deleted entry is recorded in the log.
const MAX_DELETED: usize = 10_000;

/// What a deletion did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Deleted {
    /// Relative, if it was in the working folder.
    pub path: String,
    /// How many files, links and folders went.
    pub entries: usize,
    /// Why undo can't bring it all back, if it can't.
    pub loss: Option<String>,
}

/// Deletes what is at a path, without following a final link.
pub async fn delete(call: &Call, path: &str, recursive: bool) -> Result<Deleted> {
    let target = ResolvedPath::find_entry(call, path).await?;
    target.require_not_working_folder()?;
    let action = Action {
        verb: "deleted",
        needs: vec![(target.clone(), Access::Delete)],
        most_entries: MAX_DELETED,
        recursive,
    };
    let approved = action.preview().await?;
    let entries = approved.entries.clone();
    let loss = target.blocking(move |target| change::loss(target, &entries)).await?;
    action.permit(&approved, loss.clone()).await?;
    let lock = change::lock(&target).await;
    let (entries, may_lose) = (action.confirm(&approved).await?.entries, loss.is_some());
    let record = move |target: &ResolvedPath| {
        let kept = entries.iter().zip(change::keep(target, &entries, may_lose)?).rev();
        let changes = kept.map(|((path, _), before)| PathChange::set(path, before, PathState::Absent));
        change::record(target, &Vec::from_iter(changes)).map(|()| entries)
    };
    let entries = target.blocking(record).await?;
    call.begin_effect().await?;
    let deleted = Deleted { path: target.to_string(), entries: entries.len(), loss };
    let finish = move |target: &ResolvedPath| {
        let _lock = lock;
        remove(target, &entries)
    };
    target.blocking(finish).await.map(|()| deleted)
}

/// Deletes only the listed entries, so a folder that has gained a file meanwhile stays.
fn remove(root: &ResolvedPath, entries: &[(PathBuf, Stamp)]) -> Result<()> {
    for (done, (path, stamp)) in entries.iter().rev().enumerate() {
        nofollow::if_present(tree::remove_entry(path, stamp.kind())).map_err(|error| {
            let cause = root.at(path.clone()).explain(error);
            Error { message: format!("{cause}; {done} of {} entries were deleted", entries.len()), ..cause }
        })?;
    }
    let synced = Folder::open(nofollow::split(&root.path).0).and_then(|folder| folder.sync());
    synced.map_err(|error| {
        Error::outcome_unknown(format!("{root} is deleted, but may still be on disk: {error}"))
    })
}
