//! `@file` in a message, and what Tab completes on `chat`'s line.

use std::path::{Path, PathBuf};

use rustyline::{
    Context, Helper, completion::Completer, highlight::Highlighter, hint::Hinter, validate::Validator,
};

const MOST_CANDIDATES: usize = 200;

/// Completes the commands, and paths after `@`.
pub struct Completion {
    pub commands: Vec<String>,
    /// Relative paths start here.
    pub folder: PathBuf,
}

impl Completer for Completion {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let before = line.split_at(cursor).0;
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let Some(path) = word.strip_prefix('@') else {
            let matching =
                self.commands.iter().filter(|command| !before.is_empty() && command.starts_with(before));
            return Ok((0, matching.cloned().collect()));
        };
        let (parent, start) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
        let entries = std::fs::read_dir(resolve(&self.folder, parent)).into_iter().flatten().flatten();
        let candidate = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let is_hidden = name.starts_with('.') && start.is_empty();
            (name.starts_with(start) && !is_hidden && !name.contains(char::is_control)).then(|| {
                let path = format!("{parent}{name}{}", if entry.path().is_dir() { "/" } else { "" });
                if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") }
            })
        };
        let mut candidates: Vec<String> = entries.filter_map(candidate).take(MOST_CANDIDATES).collect();
        candidates.sort();
        Ok((cursor - word.len(), candidates))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}

fn resolve(folder: &Path, path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| folder.join(path), |(rest, home)| home.join(rest))
}

/// The files that a message names as `@path` or `@"path"`, and the words that look like such a name but are none.
pub fn mentioned_files(message: &str, folder: &Path) -> (Vec<PathBuf>, Vec<String>) {
    let (mut files, mut missing) = (Vec::new(), Vec::new());
    for (at, _) in message.match_indices('@') {
        let (before, rest) = (message.split_at(at).0, message.split_at(at + 1).1);
        if before.ends_with(|c: char| !c.is_whitespace() && c != '(') {
            continue;
        }
        let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
        let word = quoted.or(rest.split(char::is_whitespace).next()).unwrap_or_default();
        let bare = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        match [word, bare].map(|name| resolve(folder, name)).into_iter().find(|path| path.is_file()) {
            Some(file) if !files.contains(&file) => files.push(file),
            None if bare.contains(['/', '.']) => missing.push(bare.to_owned()),
            _ => {}
        }
    }
    (files, missing)
}
