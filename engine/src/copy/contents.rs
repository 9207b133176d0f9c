//! Which files of a home a copy includes, and how they are listed and written.

use std::{
    fs::{File, Metadata, Permissions},
    io::{self, Read},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use silica_core::Result;

use super::Warnings;

/// The files and folders that every copy includes.
pub const SETUP: [&str; 6] = ["code.key", "config.toml", "plugins", "prices.tsv", "skills", "workflows"];
pub const WORKSPACES: &str = "workspaces";
/// Keys, and the list of MCP servers, which often has some in it.
pub const SECRETS: [&str; 2] = ["secrets.json", "mcp.json"];
/// No copy includes the browsers' profiles and their logins, although they can't be rebuilt.
pub const BROWSER_PROFILES: &str = "browsers";
/// Why something that has no content is left out.
pub const SPECIAL_FILE: &str = "it is a FIFO, device or socket";

/// A folder, file or link in a home.
pub enum HomeEntry {
    Folder(Metadata),
    File(File, Metadata),
    /// A link, with its target.
    Link(PathBuf, Metadata),
}

/// Visits `name` in `root` and all below it that is `wanted`, each folder before what is in it, by its
/// path from `root`. Only `name` itself is followed if it is a link, as a user's settings may be one.
/// What can't be read is left out with a warning.
pub fn walk(
    root: &Path,
    name: &str,
    wanted: impl Fn(&Path) -> bool,
    warnings: &mut Warnings,
    mut visit: impl FnMut(&Path, HomeEntry, &mut Warnings) -> Result<()>,
) -> Result<()> {
    let top = root.join(name);
    if !top.exists() {
        return Ok(());
    }
    let inside = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    for entry in walkdir::WalkDir::new(&top).into_iter().filter_entry(|entry| wanted(&inside(entry.path()))) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let cause = error.io_error().map(io::Error::to_string).unwrap_or_default();
                warnings.add(&inside(error.path().unwrap_or(&top)), format_args!("left out: {cause}"));
                continue;
            }
        };
        match open_entry(entry.path(), entry.depth() == 0) {
            Ok(found) => visit(&inside(entry.path()), found, warnings)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => warnings.add(&inside(entry.path()), format_args!("left out: {error}")),
        }
    }
    Ok(())
}

fn open_entry(path: &Path, follow: bool) -> io::Result<HomeEntry> {
    let found = if follow { path.metadata() } else { path.symlink_metadata() }?;
    if found.is_dir() {
        return Ok(HomeEntry::Folder(found));
    } else if found.is_symlink() {
        return Ok(HomeEntry::Link(path.read_link()?, found));
    }
    // A being may put a link or a FIFO in the file's place at any moment.
    let flags = O_NONBLOCK | if follow { 0 } else { O_NOFOLLOW };
    let file =
        found.is_file().then(|| File::options().read(true).custom_flags(flags).open(path)).transpose()?;
    let opened = file.map(|file| file.metadata().map(|found| (file, found))).transpose()?;
    match opened.filter(|(_, found)| found.is_file()) {
        Some((file, found)) => Ok(HomeEntry::File(file, found)),
        None => Err(io::Error::other(SPECIAL_FILE)),
    }
}

/// Writes a new file of a copy.
pub fn write_file(path: &Path, content: &mut impl Read, mode: u32, modified: SystemTime) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    io::copy(content, &mut file)?;
    file.set_permissions(Permissions::from_mode(mode & 0o777))?;
    file.set_modified(modified)
}

/// A folder of a copy. It gets its mode last, since that may forbid writing into it or moving it.
pub struct Folder {
    /// Its path in the home.
    pub path: PathBuf,
    pub mode: u32,
    pub modified: SystemTime,
}

impl Folder {
    /// Sets the mode and the time, unless the folder is gone or a link has taken its place.
    pub fn finish(&self, root: &Path) -> io::Result<()> {
        let path = root.join(&self.path);
        if !path.is_dir() || path.canonicalize()? != path {
            return Ok(());
        }
        let folder = File::open(path)?;
        folder.set_modified(self.modified)?;
        folder.set_permissions(Permissions::from_mode(self.mode & 0o7777))
    }
}
