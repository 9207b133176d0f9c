//! A new home from the history up to an event.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

use silica_core::{
    Core, Result,
    lineage::Lineage,
    undo::{Fate, FileChange},
};
use silica_events::{
    CopyKind, Envelope, FileRestored, Hash, Owner, PathChange, PathState, PathsChanged, Payload, ProjectId,
    Seq, Stream, log::Import,
};
use silica_executors::files::revert::{self, Reverted};

use super::{
    Warnings, at,
    contents::{self, Folder, HomeEntry, SECRETS, SETUP, WORKSPACES},
    staging::{NewHome, Source, StagedHome},
};
use crate::audit::ProgressReporter;

pub(crate) fn fork(
    core: &Core,
    through: Seq,
    dir: &Path,
    reporter: &mut ProgressReporter,
) -> Result<NewHome> {
    let mut staged = StagedHome::claim(&super::outside(core, dir)?)?;
    let mut import = Import::create(&staged.root().join("log"))?;
    reporter.begin("copying events", through.0);
    let exported = core.log.export(Some(through), |chunk, last| {
        reporter.reach(last.0);
        import.add(chunk)
    })?;
    import.finish()?;
    let (root, head, mut warnings, mut files) = (staged.root(), exported.head, Warnings::default(), 0);
    reporter.begin("copying files", 0);
    for name in SETUP.into_iter().chain(SECRETS).chain([WORKSPACES]) {
        let wanted = |path: &Path| existed(core, path, head);
        contents::walk(core.home.root(), name, wanted, &mut warnings, |path, found, _| {
            files += u64::from(!matches!(found, HomeEntry::Folder(_)));
            write_entry(&root, path, found, &mut staged.folders).map_err(at(path))
        })?;
    }
    rewind(core, head, &root, &mut warnings, reporter)?;
    let (head_hash, erased, redacted) = (exported.head_hash, &exported.erased, &exported.redacted);
    staged.finish(
        &Source { how: CopyKind::Fork, root: core.home.root(), head, head_hash, erased, redacted },
        files,
        warnings,
        reporter,
    )
}

/// False within the workspace of a being or project that the fork doesn't have.
fn existed(core: &Core, path: &Path, head: Seq) -> bool {
    let name = path.strip_prefix(WORKSPACES).ok().and_then(|inside| inside.iter().next()?.to_str());
    name.is_none_or(|name| match name.parse::<ProjectId>() {
        Ok(project) => project.0 <= head && !core.log.is_erased(Owner::Project(project)),
        Err(_) => core.find_being(name).map_or(true, |being| being.id.0 <= head),
    })
}

fn write_entry(root: &Path, path: &Path, found: HomeEntry, folders: &mut Vec<Folder>) -> io::Result<()> {
    let to = root.join(path);
    match found {
        HomeEntry::Folder(found) => {
            folders.push(Folder { path: path.to_owned(), mode: found.mode(), modified: found.modified()? });
            fs::create_dir(to)
        }
        HomeEntry::Link(target, _) => symlink(target, to),
        HomeEntry::File(mut from, found) => {
            contents::write_file(&to, &mut from, found.mode(), found.modified()?)
        }
    }
}

/// Gives each path in the copied workspaces what the first change after `head` found there.
fn rewind(
    core: &Core,
    head: Seq,
    root: &Path,
    warnings: &mut Warnings,
    reporter: &mut ProgressReporter,
) -> Result<()> {
    let (lineage, home) = (core.entity::<Lineage>(()).read(Lineage::clone)?, core.home.root());
    let place = |event: Seq, path: &str| {
        let path = lineage.relocate(event, Path::new(path), home).strip_prefix(home).ok()?.to_owned();
        (path.starts_with(WORKSPACES) && existed(core, &path, head)).then(|| root.join(path))
    };
    let is_inside = |change: &FileChange| match &change.change {
        PathChange::Set { path, .. } => place(change.id, path).is_some(),
        PathChange::Move { from, to } => place(change.id, from).or(place(change.id, to)).is_some(),
    };
    let (mut changes, mut recorded_undo) = (Vec::new(), None);
    reporter.begin("setting files back", core.log.head().0);
    for record in core.log.scan(head) {
        let record = record?;
        let Envelope { seq, cause, owner, kind, .. } = record.envelope;
        reporter.reach(seq.0);
        changes.extend(FileChange::of(&record).into_iter().filter(is_inside));
        if kind == PathsChanged::KIND && record.envelope.stream == Stream::Engine {
            recorded_undo = cause;
        }
        // The undos of release 0.1.0 have no record of what they replaced.
        if let Some(restored) = record.get::<FileRestored>().filter(|_| cause != recorded_undo) {
            let change = PathChange::set(
                restored.path.as_ref(),
                PathState::Unread(Hash::default()),
                PathState::Absent,
            );
            changes.push(FileChange { id: seq, owner, change, call: seq, is_doubtful: false });
        }
    }
    for Reverted { path, reversal, .. } in revert::rewind(core, &changes, place)? {
        if matches!(reversal.fate, Fate::Refused | Fate::Irreversible) {
            let (path, why) = (path.strip_prefix(root).unwrap_or(&path), reversal.detail);
            warnings.add(path, format_args!("is as it is now, not as it was then: {why}"));
        }
    }
    Ok(())
}
