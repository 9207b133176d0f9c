//! Paths that other programs obey under another name: through a link, or as Git's `core.hooksPath`.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it reads only links and Git's config, before the gate decides"
)]

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::resource::resolve_path;

/// The obeyed names that people often make links.
const OFTEN_LINKED: [&str; 10] = [
    "AGENTS.md",
    "CLAUDE.md",
    ".agents/skills",
    ".claude/skills",
    ".git/hooks",
    ".envrc",
    ".bashrc",
    ".zshrc",
    ".profile",
    ".gitconfig",
];
const MAX_HOOKS: usize = 64;
const MAX_CONFIG_BYTES: u64 = 64 << 10;

/// The resolved paths that are obeyed in the place of a folder's own hooks, instructions and start-up files.
pub fn of(folder: &Path) -> Vec<PathBuf> {
    let hooks = fs::read_dir(folder.join(".git/hooks")).into_iter().flatten().flatten().take(MAX_HOOKS);
    let hooks =
        hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink())).map(|hook| hook.path());
    let links = OFTEN_LINKED.iter().map(|name| folder.join(name)).filter(|path| path.is_symlink());
    let targets = hooks.chain(links).chain(hooks_path(folder)).filter_map(|path| resolve_path(&path).ok());
    targets.filter(|target| !folder.starts_with(target)).collect()
}

/// The alias that a path is or lies in: one of its repository, of the user's home folder, or of one of `folders`.
pub(super) fn around(path: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let repository = path.ancestors().skip(1).find(|folder| folder.join(".git").is_dir());
    let home = std::env::home_dir().filter(|home| path.starts_with(home));
    let others =
        folders.iter().chain(&home).map(PathBuf::as_path).filter(|folder| Some(*folder) != repository);
    repository.into_iter().chain(others).flat_map(of).find(|target| path.starts_with(target))
}

fn hooks_path(folder: &Path) -> Option<PathBuf> {
    let (path, mut config) = (folder.join(".git/config"), String::new());
    File::open(path.is_file().then_some(path)?)
        .ok()?
        .take(MAX_CONFIG_BYTES)
        .read_to_string(&mut config)
        .ok()?;
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("hookspath"))?;
    Some(folder.join(value.trim().trim_matches('"')))
}
