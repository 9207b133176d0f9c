//! Reading a backup, and checking that every entry is as it was written.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::symlink,
    path::{Component, Path},
    time::{Duration, SystemTime},
};

use silica_events::{
    Hash,
    log::{Import, MAX_CHUNK_BYTES},
};
use tar::{Archive, Entry, EntryType};

use super::{
    backup::{FORMAT, Manifest},
    contents::{self, Folder, SECRETS, SETUP, WORKSPACES},
    listing::{self, HashingReader, Listing},
};
use crate::audit::ProgressReporter;

/// Format 1 has no hashes of files.
const FORMAT_1: &[u8] = b"silica backup 1\n";
const MAX_TEXT_BYTES: usize = 1 << 20;

/// A backup that was read to its end.
pub struct Unpacked {
    pub manifest: Manifest,
    /// The backup's hash, unless it is of format 1.
    pub hash: Option<Hash>,
    /// The folders that were made. They don't have their modes yet.
    pub folders: Vec<Folder>,
}

/// Counts what is read through it.
struct CountingReader<'a>(File, &'a Cell<u64>);

impl Read for CountingReader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|&bytes| self.1.set(self.1.get() + bytes as u64))
    }
}

/// Imports the log into the resolved folder `root`, and writes the `wanted` files there. The others are only checked.
pub fn unpack(
    file: File,
    root: &Path,
    wanted: impl Fn(&Path) -> bool,
    reporter: &mut ProgressReporter,
) -> io::Result<Unpacked> {
    reporter.begin("unpacking", file.metadata()?.len());
    let mut import = Import::create(&root.join("log")).map_err(io::Error::other)?;
    let (read, mut found, mut folders, mut files) = (Cell::new(0), Listing::default(), Vec::new(), 0);
    let (mut hashes, mut manifest, mut claimed) = (None, None, None);
    let mut archive = Archive::new(zstd::Decoder::new(CountingReader(file, &read))?);
    let mut entries = archive.entries()?;
    let has_hashes = read_format(entries.next().and_then(Result::ok), &mut found)?;
    for entry in entries {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        reporter.reach(read.get());
        match name.to_str() {
            Some("manifest.json") if manifest.is_none() => {
                manifest = Some(bytes_of(&mut entry, MAX_TEXT_BYTES)?)
            }
            Some("hash") if has_hashes && claimed.is_none() => {
                claimed = Some(bytes_of(&mut entry, MAX_TEXT_BYTES)?)
            }
            Some("hashes") if has_hashes && hashes.is_none() => {
                hashes = Some(bytes_of(&mut entry, 2 * found.0.len() + MAX_TEXT_BYTES)?);
            }
            _ if name.starts_with("events") => {
                let chunk = bytes_of(&mut entry, MAX_CHUNK_BYTES)?;
                found.add(entry.header(), &name, Hash::of(&chunk))?;
                import.add(&chunk).map_err(io::Error::other)?;
            }
            _ => {
                files += u64::from(entry.header().entry_type() != EntryType::Directory);
                let content = read_entry(&mut entry, &name, root, &wanted, &mut folders)
                    .map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
                found.add(entry.header(), &name, content)?;
            }
        }
    }
    // The checksum of it all is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    let missing = || io::Error::other("a part of it is missing");
    let text = manifest.ok_or_else(missing)?;
    let (manifest, hash) = (serde_json::from_slice::<Manifest>(&text)?, Hash::of(&text));
    if has_hashes || manifest.hashes.is_some() {
        let (hashes, claimed) = hashes.zip(claimed).ok_or_else(missing)?;
        if manifest.hashes != Some(Hash::of(&hashes)) || claimed != format!("{hash}\n").as_bytes() {
            return Err(io::Error::other("its manifest or its list of hashes was changed"));
        }
        found.check(&String::from_utf8_lossy(&hashes))?;
    }
    if manifest.files != files {
        return Err(missing());
    } else if import.head() != (manifest.head, manifest.head_hash) {
        let head = import.head().0;
        return Err(io::Error::other(format!("its events end at {head}, and not as its manifest says")));
    }
    import.finish().map_err(io::Error::other)?;
    Ok(Unpacked { manifest, hash: has_hashes.then_some(hash), folders })
}

/// Reads the first entry, and returns whether the backup is of the format that has hashes.
fn read_format(first: Option<Entry<'_, impl Read>>, found: &mut Listing) -> io::Result<bool> {
    let foreign = || io::Error::other("it is no backup of Silica's, or is damaged");
    let mut first = first.ok_or_else(foreign)?;
    let format = bytes_of(&mut first, MAX_TEXT_BYTES).map_err(|_| foreign())?;
    if format == FORMAT.as_bytes() || format == FORMAT_1 {
        found.add(first.header(), &first.path()?, Hash::of(&format)).map(|()| format != FORMAT_1)
    } else if format.starts_with(b"silica backup ") {
        Err(io::Error::other("it is in a format of another version of Silica; restore it with that one"))
    } else {
        Err(foreign())
    }
}

fn bytes_of(entry: &mut Entry<'_, impl Read>, most: usize) -> io::Result<Vec<u8>> {
    if entry.size() > most as u64 {
        return Err(io::Error::other("an entry is larger than any that a backup has"));
    }
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).map(|_| bytes)
}

/// Returns the hash of an entry's content. Only what a backup can hold is written, and only into a folder that came
/// before it, never through a link.
fn read_entry(
    entry: &mut Entry<'_, impl Read>,
    name: &Path,
    root: &Path,
    wanted: impl Fn(&Path) -> bool,
    folders: &mut Vec<Folder>,
) -> io::Result<Hash> {
    let inside = name.strip_prefix("home").unwrap_or(Path::new(""));
    let is_known = SETUP.into_iter().chain(SECRETS).chain([WORKSPACES]).any(|top| inside.starts_with(top));
    let (path, is_wanted) = (root.join(inside), wanted(inside));
    let is_direct = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
    let is_plain = is_known
        && inside.components().all(|step| matches!(step, Component::Normal(_)))
        && (!is_wanted || path.parent().is_some_and(is_direct));
    let (kind, mode, seconds) =
        (entry.header().entry_type(), entry.header().mode()?, entry.header().mtime()?);
    let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
    let modified = modified.unwrap_or(SystemTime::UNIX_EPOCH);
    match kind {
        EntryType::Directory if is_plain => {
            if is_wanted {
                fs::create_dir(&path)?;
                folders.push(Folder { path: inside.to_owned(), mode, modified });
            }
            Ok(Hash::of(&[]))
        }
        EntryType::Symlink if is_plain => {
            let target = entry.link_name()?.unwrap_or_default();
            if is_wanted {
                symlink(&target, &path)?;
            }
            Ok(listing::hash_of_target(&target))
        }
        EntryType::Regular if is_plain && is_wanted => {
            let mut reader = HashingReader::new(entry);
            contents::write_file(&path, &mut reader, mode, modified).map(|()| reader.hash())
        }
        EntryType::Regular if is_plain => Hash::of_reader(entry),
        _ => Err(io::Error::other("no backup has such an entry")),
    }
}
