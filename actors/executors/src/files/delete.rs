//! Deleting a file, a link or a folder. All of it is checked before any of it goes.

use rustix::fs::{self, AtFlags};
use silica_core::{Error, Result, tool::Call};
use silica_events::{Access, FileBefore};

use super::{
    change::{self, Earlier, Found},
    nofollow::{self, Folder, Kind},
    place::Place,
    walk::{Next, Standing, Walk},
};

/// Each is an event in the log.
const MOST_DELETED: usize = 10_000;

/// Deletes what is at a path; of a link, the link. Returns the path, and how many entries went.
pub async fn delete(call: &Call, path: &str, recursive: bool) -> Result<(String, usize)> {
    let place = Place::find_entry(call, path).await?;
    place.permit(Access::Write, None).await?;
    if place.path == call.working_folder() {
        return Err(Error::invalid("that is the working folder itself; name a file or folder in it"));
    }
    let lock = change::lock(&place).await;
    let doomed = place.blocking(move |place| survey(place, recursive)).await?;
    let limits = &call.core().settings()?.limits;
    let mut room = limits.file_bytes.size();
    for (place, kind) in &doomed {
        let earlier = earlier(place, *kind, room.min(limits.kept_file_bytes.size())).await?;
        if let Earlier::Content { bytes, .. } = &earlier {
            room = room.saturating_sub(bytes.len());
        }
        change::announce(place, earlier, None).await?;
    }
    call.begin_effect().await?;
    let deleted = (place.to_string(), doomed.len());
    let finish = move |place: &Place| {
        let _lock = lock;
        remove(place, &doomed)
    };
    place.blocking(finish).await.map(|()| deleted)
}

/// All that is to go, each folder after what is in it.
fn survey(root: &Place, recursive: bool) -> Result<Vec<(Place, Kind)>> {
    let kind = Kind::of(&nofollow::stat(&root.path).map_err(|error| root.explain(error))?);
    let mut doomed = vec![(root.clone(), kind)];
    match kind {
        Kind::File | Kind::Link => return Ok(doomed),
        Kind::Special => return Err(root.explain(rustix::io::Errno::NXIO.into())),
        Kind::Folder => {}
    }
    let gaps = Walk::new(root, Access::Write)?.run(|entry, _| match entry.standing {
        _ if !recursive => Err(Error::conflict(format!(
            "{root} is not empty; set recursive to true to delete all that is in it"
        ))),
        Standing::Denied => {
            Err(Error::denied(format!("something in {root} may not be changed, so nothing was deleted")))
        }
        Standing::NeedsAsking => Err(Error::denied(format!(
            "{} needs the user's approval, so nothing was deleted; delete that first",
            entry.place
        ))),
        Standing::Covered if doomed.len() > MOST_DELETED => {
            Err(Error::limit(format!("{root} has more than {MOST_DELETED} entries; delete it in parts")))
        }
        Standing::Covered => {
            doomed.push((entry.place, entry.kind));
            Ok(Next::Enter)
        }
    })?;
    if !gaps.is_empty() {
        return Err(Error::failed(format!(
            "nothing was deleted, since not all could be checked: {}",
            gaps.join("; ")
        )));
    }
    doomed.reverse();
    Ok(doomed)
}

async fn earlier(place: &Place, kind: Kind, most_bytes: usize) -> Result<Earlier> {
    const NOT_KEPT: Earlier = Earlier::Other(FileBefore::NotKept);
    match kind {
        Kind::Folder => Ok(Earlier::Other(FileBefore::Folder)),
        Kind::Link | Kind::Special => Ok(NOT_KEPT),
        Kind::File => {
            place
                .blocking(move |place| {
                    Found::at(place, most_bytes).map_or(Ok(NOT_KEPT), |found| found.into_earlier(place))
                })
                .await
        }
    }
}

/// Only what was surveyed goes: a folder that has got something new meanwhile stays.
fn remove(root: &Place, doomed: &[(Place, Kind)]) -> Result<()> {
    for (done, (place, kind)) in doomed.iter().enumerate() {
        let (folder, name) = nofollow::split(&place.path);
        let flags = if *kind == Kind::Folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        let removed = Folder::open(folder).and_then(|folder| Ok(fs::unlinkat(&folder.0, name, flags)?));
        nofollow::if_present(removed).map_err(|error| {
            let cause = place.explain(error);
            Error { message: format!("{cause}; {done} of {} entries were deleted", doomed.len()), ..cause }
        })?;
    }
    let synced = Folder::open(nofollow::split(&root.path).0).and_then(|folder| folder.sync());
    synced.map_err(|error| {
        Error::outcome_unknown(format!("{root} is deleted, but may still be on disk: {error}"))
    })
}
