//! Which files of a home a copy includes, and how they are listed.

use std::{
    fs::{File, Metadata},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use silica_core::Result;

use super::Warnings;

/// The files and folders that every copy includes.
pub const SETUP: [&str; 4] = ["config.toml", "plugins", "skills", "workflows"];
pub const WORKSPACES: &str = "workspaces";
/// Keys, and the list of MCP servers, which often has some in it.
pub const SECRETS: [&str; 3] = ["secrets.json", "code.key", "mcp.json"];
/// No copy includes the browsers' profiles and their logins, although they can't be rebuilt.
pub const BROWSER_PROFILES: &str = "browsers";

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
        None => Err(io::Error::other("it is a FIFO, device or socket")),
    }
}
