//! Making a home from a backup.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path},
};

use silica_core::{Error, Result};
use silica_events::{
    CopyKind, LogError,
    log::{Import, MAX_CHUNK_BYTES},
};
use tar::{Archive, Entry, EntryType};

use super::{
    Warnings, at,
    backup::{FORMAT, Manifest},
    contents::{SECRETS, SETUP, WORKSPACES},
    staging::{NewHome, Source, StagedHome},
};
use crate::audit::ProgressReporter;

const MAX_TEXT_BYTES: usize = 1 << 20;

pub(crate) fn restore(path: &Path, dir: &Path, reporter: &mut ProgressReporter) -> Result<NewHome> {
    let file = File::open(super::resolve(path)?).map_err(at(path))?;
    let staged = StagedHome::claim(&super::resolve(dir)?)?;
    let unusable = |cause: String| Error::failed(format!("{} can't be restored: {cause}", path.display()));
    reporter.begin("unpacking", file.metadata().map_err(at(path))?.len());
    let mut import = staged.import()?;
    let manifest =
        unpack(file, &staged.root(), &mut import, reporter).map_err(|error| unusable(error.to_string()))?;
    if import.head() != (manifest.head, manifest.head_hash) {
        return Err(unusable(format!("its events end at {}, and not as its manifest says", import.head().0)));
    }
    import.finish()?;
    let mut warnings = Warnings::default();
    for name in &manifest.left_out {
        let effect = if name == "code.key" {
            ", so a being that has a callback is denied all that it decides"
        } else {
            ""
        };
        warnings.add(Path::new(name), format_args!("the backup was made without it{effect}"));
    }
    let Manifest { home, head, head_hash, files, .. } = manifest;
    let source = Source { how: CopyKind::Restore, root: &home, head, head_hash, erased: &[], redacted: &[] };
    staged
        .finish(&source, files, warnings, reporter)
        .map_err(|error| Error { code: error.code, ..unusable(error.message) })
}

/// Counts what is read through it.
struct CountingReader<'a>(File, &'a Cell<u64>);

impl Read for CountingReader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|&bytes| self.1.set(self.1.get() + bytes as u64))
    }
}

fn unpack(
    file: File,
    root: &Path,
    import: &mut Import,
    reporter: &mut ProgressReporter,
) -> io::Result<Manifest> {
    let (read, mut manifest, mut files) = (Cell::new(0), None::<Manifest>, 0);
    let mut archive = Archive::new(zstd::Decoder::new(CountingReader(file, &read))?);
    let mut entries = archive.entries()?;
    check_format(entries.next().and_then(|first| bytes_of(first.ok()?, MAX_TEXT_BYTES).ok()))?;
    for entry in entries {
        let entry = entry?;
        let name = entry.path()?.into_owned();
        reporter.reach(read.get());
        if name.starts_with("events") {
            import
                .add(&bytes_of(entry, MAX_CHUNK_BYTES)?)
                .map_err(|error: LogError| io::Error::other(error))?;
        } else if name == Path::new("manifest.json") {
            manifest = Some(serde_json::from_slice(&bytes_of(entry, MAX_TEXT_BYTES)?)?);
        } else {
            files += u64::from(entry.header().entry_type() != EntryType::Directory);
            write_entry(entry, &name, root)
                .map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
        }
    }
    // The checksum of it all is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    manifest
        .filter(|manifest| manifest.files == files)
        .ok_or_else(|| io::Error::other("a part of it is missing"))
}

fn check_format(first: Option<Vec<u8>>) -> io::Result<()> {
    let first = first.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
    match first.strip_prefix("silica backup ") {
        _ if first == FORMAT => Ok(()),
        Some(_) => {
            Err(io::Error::other("it is in a format of another version of Silica; restore it with that one"))
        }
        None => Err(io::Error::other("it is no backup of Silica's, or is damaged")),
    }
}

fn bytes_of(mut entry: Entry<'_, impl Read>, most: usize) -> io::Result<Vec<u8>> {
    if entry.size() > most as u64 {
        return Err(io::Error::other("an entry is larger than any that a backup has"));
    }
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).map(|_| bytes)
}

/// Only what a backup can hold is unpacked, and only into a folder that came before it, never through a link.
fn write_entry(mut entry: Entry<'_, impl Read>, name: &Path, root: &Path) -> io::Result<()> {
    let inside = name.strip_prefix("home").unwrap_or(Path::new(""));
    let is_known = SETUP.into_iter().chain(SECRETS).chain([WORKSPACES]).any(|top| inside.starts_with(top));
    let (path, kind) = (root.join(inside), entry.header().entry_type());
    let is_plain = is_known
        && inside.components().all(|step| matches!(step, Component::Normal(_)))
        && path.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder));
    entry.set_preserve_mtime(true);
    match kind {
        EntryType::Directory if is_plain => fs::create_dir(path),
        EntryType::Regular | EntryType::Symlink if is_plain => entry.unpack(path).map(drop),
        _ => Err(io::Error::other("no backup has such an entry")),
    }
}
