//! Writing a backup: a tar archive, compressed with zstd.
//!
//! ```text
//! format          `silica backup 2`
//! events/SEQ      the log as exported, in chunks, each named by its last event
//! home/…          the other files
//! hashes          the hash, type and mode of each entry above
//! manifest.json   the last event, its hash, and the hash of `hashes`
//! hash            the hash of `manifest.json`, which is the backup's hash
//! ```

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result};
use silica_events::{Hash, Seq, Timestamp};
use tar::{Builder, Header, HeaderMode};

use super::{
    Warnings, at,
    contents::{self, BROWSER_PROFILES, HomeEntry, SECRETS, SETUP, WORKSPACES},
    listing::{self, HashingReader, Listing},
};
use crate::audit::ProgressReporter;

pub const FORMAT: &str = "silica backup 2\n";
/// The name of a backup begins with this until the backup is complete.
pub const UNFINISHED_PREFIX: &str = ".silica-backup-";
const ZSTD_LEVEL: i32 = 3;

/// Writes the log, the settings, the plugins and the workspaces to one file, while the engine goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Backup {
    /// An absolute path outside the home.
    pub file: PathBuf,
    /// Whether the stored secrets and the list of MCP servers go in too.
    #[serde(default)]
    pub secrets: bool,
    /// Whether the workspaces go in, as they do by default.
    pub workspaces: Option<bool>,
    /// Whether a file that is there already is replaced.
    #[serde(default)]
    pub force: bool,
}

impl Backup {
    /// With the workspaces, and without secrets.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), secrets: false, workspaces: None, force: false }
    }
}

/// A backup that is on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackedUp {
    /// The backup's path.
    pub file: PathBuf,
    /// The backup's size.
    pub bytes: u64,
    /// Its last event.
    pub head: Seq,
    /// That event's hash.
    pub head_hash: Hash,
    /// The hash that covers the log and every file. Whoever keeps it elsewhere can tell that the backup is unchanged.
    pub hash: Hash,
    /// How many files it has besides the log.
    pub files: u64,
    /// The parts of the home that the backup includes.
    pub holds: Vec<String>,
    /// The parts of the home that the backup leaves out.
    pub left_out: Vec<String>,
    /// Files that could not be read, or changed while they were.
    pub warnings: Vec<String>,
}

/// What the entries before it must add up to.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub version: String,
    pub created: Timestamp,
    /// Where the home was.
    pub home: PathBuf,
    pub head: Seq,
    pub head_hash: Hash,
    pub files: u64,
    pub left_out: Vec<String>,
    /// The names of the secrets that were left out.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// The hash of the entry `hashes`, which format 1 doesn't have.
    pub hashes: Option<Hash>,
}

pub(crate) fn backup(core: &Core, request: &Backup, reporter: &mut ProgressReporter) -> Result<BackedUp> {
    let path = super::outside(core, &request.file)?;
    let replace = may_replace(&path, request.force)?;
    let folder = path.parent().unwrap_or(&path);
    // Only the owner can read the file, and it gets its name only once it is complete.
    let unfinished =
        tempfile::Builder::new().prefix(UNFINISHED_PREFIX).tempfile_in(folder).map_err(at(folder))?;
    let mut compressor = zstd::Encoder::new(unfinished.as_file(), ZSTD_LEVEL).map_err(at(&path))?;
    compressor.include_checksum(true).map_err(at(&path))?;
    let created = core.clock().now();
    let mut writer = Writer { archive: Builder::new(compressor), listing: Listing::default(), created };
    let (mut manifest, holds, warnings) = fill(core, request, &mut writer, reporter)?;
    let (compressor, hash) = writer.close(&mut manifest).map_err(at(&path))?;
    compressor.finish().and_then(File::sync_all).map_err(at(&path))?;
    let file = if replace { unfinished.persist(&path) } else { unfinished.persist_noclobber(&path) };
    let bytes = file.map_err(at(&path))?.metadata().map_err(at(&path))?.len();
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(at(folder))?;
    let (Manifest { head, head_hash, files, left_out, .. }, warnings) = (manifest, warnings.into_list());
    Ok(BackedUp { file: path, bytes, head, head_hash, hash, files, holds, left_out, warnings })
}

fn may_replace(path: &Path, force: bool) -> Result<bool> {
    match path.metadata() {
        Err(_) => Ok(false),
        Ok(found) if !found.is_file() => {
            Err(Error::invalid(format!("{} is not a file; name one", path.display())))
        }
        Ok(found) if force || found.len() == 0 => Ok(true),
        Ok(_) => {
            Err(Error::conflict(format!("{} exists; choose another name, or give --force", path.display())))
        }
    }
}

fn fill(
    core: &Core,
    request: &Backup,
    writer: &mut Writer<impl Write>,
    reporter: &mut ProgressReporter,
) -> Result<(Manifest, Vec<String>, Warnings)> {
    let root = core.home.root();
    writer.add("format", FORMAT.as_bytes()).map_err(at(&request.file))?;
    reporter.begin("writing events", core.log.head().0);
    let exported = core.log.export(None, |chunk, last| {
        reporter.reach(last.0);
        writer.add(&format!("events/{:020}", last.0), chunk).map_err(at(&request.file))
    })?;
    let optional = SECRETS.map(|name| (name, request.secrets)).into_iter();
    let optional =
        optional.chain([(WORKSPACES, request.workspaces != Some(false)), (BROWSER_PROFILES, false)]);
    let present = SETUP
        .map(|name| (name, true))
        .into_iter()
        .chain(optional)
        .filter(|(name, _)| root.join(name).exists());
    let (mut holds, mut left_out, mut warnings, mut files) =
        (vec!["log".to_owned()], Vec::new(), Warnings::default(), 0);
    reporter.begin("writing files", 0);
    for (name, is_wanted) in present {
        if is_wanted { &mut holds } else { &mut left_out }.push(name.to_owned());
        contents::walk(
            root,
            name,
            |_| is_wanted,
            &mut warnings,
            |path, found, warnings| {
                files += u64::from(!matches!(found, HomeEntry::Folder(_)));
                writer.add_found(path, found, warnings).map_err(|error| {
                    Error::failed(format!(
                        "{} can't be written to {}: {error}",
                        path.display(),
                        request.file.display()
                    ))
                })
            },
        )?;
    }
    let manifest = Manifest {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        created: writer.created,
        home: root.to_owned(),
        head: exported.head,
        head_hash: exported.head_hash,
        files,
        left_out,
        secrets: core.secrets.stored().into_keys().filter(|_| !request.secrets).collect(),
        hashes: None,
    };
    Ok((manifest, holds, warnings))
}

/// Writes entries, and lists each with the hash of exactly the bytes that were written.
struct Writer<W: Write> {
    archive: Builder<W>,
    listing: Listing,
    created: Timestamp,
}

impl<W: Write> Writer<W> {
    fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(u64::try_from(self.created.0 / 1000).unwrap_or_default());
        self.archive.append_data(&mut header, name, bytes)?;
        self.listing.add(&header, Path::new(name), Hash::of(bytes))
    }

    fn add_found(&mut self, path: &Path, found: HomeEntry, warnings: &mut Warnings) -> io::Result<()> {
        let (mut header, name) = (Header::new_gnu(), Path::new("home").join(path));
        let (HomeEntry::Folder(before) | HomeEntry::File(_, before) | HomeEntry::Link(_, before)) = &found;
        header.set_metadata_in_mode(before, HeaderMode::Complete);
        let content = match &found {
            HomeEntry::Folder(_) => {
                self.archive.append_data(&mut header, &name, io::empty())?;
                Hash::of(&[])
            }
            HomeEntry::Link(target, _) => {
                self.archive.append_link(&mut header, &name, target)?;
                listing::hash_of_target(target)
            }
            HomeEntry::File(file, _) => {
                // The header has promised this length, whatever becomes of the file meanwhile.
                let mut reader = HashingReader::new(file.chain(io::repeat(0)).take(before.len()));
                self.archive.append_data(&mut header, &name, &mut reader)?;
                let after = file.metadata()?;
                if (after.len(), after.modified()?) != (before.len(), before.modified()?) {
                    warnings.add(path, "it changed while it was read, so its copy may be torn");
                }
                reader.hash()
            }
        };
        self.listing.add(&header, &name, content)
    }

    /// Writes the last three entries, and returns the output with the backup's hash.
    fn close(mut self, manifest: &mut Manifest) -> io::Result<(W, Hash)> {
        let listing = std::mem::take(&mut self.listing.0);
        manifest.hashes = Some(Hash::of(listing.as_bytes()));
        self.add("hashes", listing.as_bytes())?;
        let manifest = serde_json::to_vec_pretty(manifest)?;
        self.add("manifest.json", &manifest)?;
        let hash = Hash::of(&manifest);
        self.add("hash", format!("{hash}\n").as_bytes())?;
        Ok((self.archive.into_inner()?, hash))
    }
}
