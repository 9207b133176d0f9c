//! What the sandbox must know of a Git repository's layout. Git itself is never run outside the sandbox.

use std::{
    collections::HashMap,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use silica_sandbox::{Plan, View};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_INDEX_BYTES: u64 = 256 << 20;
/// The settings that `git init` and `git clone` write, and a committer's name. None of them runs a program.
const INERT_SETTINGS: &str = "active autocrlf bare email fetch filemode ignorecase logallrefupdates merge name \
                              objectformat partialclonefilter precomposeunicode promisor refstorage remote \
                              repositoryformatversion symlinks tagopt url worktree";

/// The content of a regular file of at most `most` bytes.
fn read(path: &Path, most: u64) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|found| found.is_file() && found.len() <= most)?;
    let mut bytes = Vec::new();
    fs::File::open(path).ok()?.take(most).read_to_end(&mut bytes).ok().map(|_| bytes)
}

pub fn read_text(path: &Path) -> Option<String> {
    String::from_utf8(read(path, MAX_FILE_BYTES)?).ok()
}

/// The path that a one-line file names after `prefix`, from the file's own folder.
fn target(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.parent()?.join(read_text(file)?.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// The folder outside a linked worktree or a submodule that holds its history. That folder must name the
/// worktree in turn, since a being could write any path into a `.git` file.
pub fn shared_folder(worktree: &Path) -> Option<PathBuf> {
    let pointer = worktree.join(".git");
    let own = target(&pointer, "gitdir:").filter(|own| !own.starts_with(worktree))?;
    if target(&own.join("gitdir"), "") == Some(pointer) {
        return target(&own.join("commondir"), "")
            .filter(|common| own.parent() == Some(&common.join("worktrees")));
    }
    let config = read_text(&own.join("config"))?;
    let named = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    (own.join(named).canonicalize().ok()? == worktree).then_some(own)
}

/// Makes the records of worktrees that the command can't see read-only. Git would take them for deleted, and prune
/// them.
pub fn protect_other_worktrees(plan: &mut Plan) {
    let writable = plan.views.iter().filter(|(_, view)| **view == View::Write).map(|(path, _)| path);
    let lists = writable.flat_map(|path| [path.join("worktrees"), path.join(".git/worktrees")]);
    let records =
        lists.flat_map(|list| fs::read_dir(list).into_iter().flatten().flatten()).map(|entry| entry.path());
    let is_unseen = |record: &PathBuf| {
        let pointer = target(&record.join("gitdir"), "");
        pointer.is_some_and(|pointer| !matches!(plan.view_of(&pointer), Some((_, View::Read | View::Write))))
    };
    let unseen: Vec<PathBuf> = records.filter(is_unseen).collect();
    plan.views.extend(unseen.into_iter().map(|record| (record, View::Read)));
}

/// Whether a folder holds only a repository's objects or references.
pub fn is_storage(folder: &Path) -> bool {
    [".git/objects", ".git/refs", ".git/logs", ".git/lfs"].iter().any(|name| folder.ends_with(name))
}

/// Whether a path is, or lies in, a `.git`.
pub fn is_control_path(path: &Path) -> bool {
    path.components().any(|step| step.as_os_str() == ".git")
}

/// The files at a new repository's guarded path that could make Git run something.
pub fn active_files(path: PathBuf) -> Vec<PathBuf> {
    let is_inert_line = |line: &str| match line.trim() {
        "" => true,
        line if line.starts_with('[') => line.find(']') == Some(line.len() - 1),
        line => line.split_once('=').is_some_and(|(key, _)| {
            INERT_SETTINGS.split_whitespace().any(|inert| inert.eq_ignore_ascii_case(key.trim()))
        }),
    };
    let is_inert = match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "hooks" if path.symlink_metadata().is_ok_and(|found| found.is_dir()) => {
            let Ok(hooks) = fs::read_dir(&path) else { return vec![path] };
            let is_active =
                |hook: &PathBuf| hook.extension().is_none_or(|end| end != "sample" && end != "txt");
            return hooks.flatten().map(|hook| hook.path()).filter(is_active).collect();
        }
        "config" | "config.worktree" => {
            read_text(&path).is_some_and(|text| text.split(['\n', '\r']).all(is_inert_line))
        }
        // The folder that these name is guarded in its turn only if it lies in a `.git`.
        ".git" => target(&path, "gitdir:").is_some_and(|folder| is_control_path(&folder)),
        "commondir" => {
            target(&path, "").is_some_and(|folder| is_control_path(&folder) && path.starts_with(folder))
        }
        _ => false,
    };
    Vec::from_iter((!is_inert).then_some(path))
}

/// The index files of the repositories that were looked at.
#[derive(Default)]
pub struct Indexes(HashMap<PathBuf, Vec<u8>>);

impl Indexes {
    /// Whether a file's present content is tracked, so that `git show` would give it anyway. The index is searched
    /// for the content's hash, which a command can't put there without knowing that content.
    pub fn have(&mut self, file: &Path) -> bool {
        let pointer = file.ancestors().map(|folder| folder.join(".git")).find(|pointer| pointer.exists());
        let (Some(pointer), Some(content)) = (pointer, read(file, MAX_FILE_BYTES)) else { return false };
        let index = self.0.entry(pointer).or_insert_with_key(|pointer| {
            let folder = target(pointer, "gitdir:").unwrap_or_else(|| pointer.clone());
            read(&folder.join("index"), MAX_INDEX_BYTES).unwrap_or_default()
        });
        [&SHA1_FOR_LEGACY_USE_ONLY, &SHA256].into_iter().any(|algorithm| {
            let mut hash = Context::new(algorithm);
            hash.update(format!("blob {}\0", content.len()).as_bytes());
            hash.update(&content);
            memchr::memmem::find(index, hash.finish().as_ref()).is_some()
        })
    }
}
