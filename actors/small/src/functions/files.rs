//! The functions for files. Those that add, rename and copy use only actions that never replace anything.

use serde_json::json;

use super::{
    SHOWN_BYTES,
    consent::{self, file_name, has_extension, stem},
    memory, required,
};
use crate::{
    conversation::is_partial,
    grammar::Grammar,
    plan::{self, Step},
    replay::{Result, Stop, Turn, fail, items, text},
    words::{self, excerpt, fold, is_spaced},
};

/// The paths in the being's folder.
pub(super) struct Listing<'a> {
    pub files: Vec<&'a str>,
    folders: Vec<&'a str>,
    is_partial: bool,
}

impl<'a> Listing<'a> {
    pub fn of(turn: &mut Turn<'a>, folder: Option<&str>) -> Result<Self> {
        let mut arguments = json!({"action": "list", "recursive": true});
        if let Some(folder) = folder {
            arguments["path"] = folder.into();
        }
        let listed = turn.call("disk", arguments)?;
        let paths = |folders: bool| {
            let entries = items(listed).iter().filter(|entry| (entry["type"] == "directory") == folders);
            entries.map(|entry| text(entry, "path")).collect()
        };
        Ok(Self { files: paths(false), folders: paths(true), is_partial: is_partial(listed) })
    }

    fn folder(&self, name: &str) -> Option<&'a str> {
        same_name(&self.folders, name.trim_end_matches('/'))
    }

    /// The file or folder that the model's name stands for. A name that the user typed in full is never taken for
    /// another, and `may_guess` says whether the model may choose where no word matches.
    fn find(&self, turn: &mut Turn<'_>, name: &str, may_guess: bool) -> Result<Option<String>> {
        let was_said = turn.was_said(name);
        if was_said && is_elsewhere(name) {
            return Ok(Some(name.to_owned()));
        }
        let name =
            if was_said || self.files.contains(&name) { name } else { file_name(name.trim_end_matches('/')) };
        if let Some(path) = same_name(&self.files, name).or(self.folder(name)) {
            return Ok(Some(path.to_owned()));
        }
        if has_extension(name) && turn.was_said(name) {
            return Ok(self.is_partial.then(|| name.to_owned()));
        }
        let stems: Vec<&str> = self.files.iter().map(|path| stem(path)).collect();
        let found = match words::matching(stem(name), &stems)[..] {
            [only] => Some(only),
            _ if !may_guess => None,
            _ if self.mentioned(name).is_some() => return Ok(self.mentioned(name).map(str::to_owned)),
            _ => turn.choose(stem(name), &self.files)?,
        };
        Ok(found.map(|at| self.files[at].to_owned()))
    }

    /// The only file whose name's words are all in the text.
    fn mentioned(&self, text: &str) -> Option<&'a str> {
        let mut files = self.files.iter().filter(|path| words::mentions(text, stem(path)));
        files.next().copied().filter(|_| files.next().is_none())
    }

    fn existing(&self, turn: &mut Turn<'_>, step: &Step) -> Result<String> {
        let name = required(step, 0, "which file")?;
        self.find(turn, name, true)?.map_or_else(|| fail(format!("there is no file {name}")), Ok)
    }
}

/// The path that equals the name, or else the only one that ends in it.
fn same_name<'a>(paths: &[&'a str], name: &str) -> Option<&'a str> {
    let folded = fold(name);
    let alike = |part: fn(&str) -> &str| {
        paths.iter().copied().filter(|path| fold(part(path)) == folded).collect::<Vec<_>>()
    };
    let only = |paths: Vec<&'a str>| paths.first().copied().filter(|_| paths.len() == 1);
    paths.iter().copied().find(|path| *path == name).or(only(alike(str::trim))).or(only(alike(file_name)))
}

fn is_elsewhere(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.starts_with("..")
}

/// A name for something new, without the folders that a model makes up, such as `/home/user`.
fn new_name<'n>(turn: &Turn<'_>, name: &'n str) -> &'n str {
    if is_elsewhere(name) && !turn.was_said(name) { file_name(name.trim_end_matches('/')) } else { name }
}

/// The name with the extension that the user typed, which the model may have dropped or changed.
fn as_typed(turn: &Turn<'_>, name: &str) -> Option<String> {
    let (_, rest) = turn.message().split_once(&format!("{}.", stem(name)))?;
    let extension = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    let typed = format!("{}{}.{extension}", name.strip_suffix(file_name(name))?, stem(name));
    (has_extension(&typed) && !(has_extension(name) && turn.was_said(name))).then_some(typed)
}

/// Takes a step that failed for want of a board on the file that the message mentions, if there is one. A list may
/// be either, and the model can't tell.
pub(super) fn instead(
    turn: &mut Turn<'_>,
    why: String,
    run: fn(&mut Turn<'_>, &Step) -> Result<String>,
    text: &str,
) -> Result<String> {
    let listing = if turn.has_tool("disk") { Some(Listing::of(turn, None)?) } else { None };
    let path = listing.and_then(|listing| listing.mentioned(turn.message())).ok_or(Stop::Failed(why))?;
    run(turn, &Step { function: String::new(), arguments: vec![path.to_owned(), text.to_owned()] })
}

pub(super) fn list(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let name = step.argument(0);
    let elsewhere = Some(name).filter(|name| name.len() > 1 && is_elsewhere(name) && turn.was_said(name));
    let mut listing = Listing::of(turn, elsewhere)?;
    let folder = listing.folder(name).filter(|_| turn.was_said(name));
    if folder.is_some() {
        listing = Listing::of(turn, folder)?;
    }
    let is_empty = |folder: &&&str| !listing.files.iter().any(|file| file.starts_with(&format!("{folder}/")));
    let empty = listing.folders.iter().filter(is_empty).map(|folder| format!("{folder}/"));
    let paths: Vec<String> = listing.files.iter().map(|&file| file.to_owned()).chain(empty).collect();
    let (shown, more) = (excerpt(&paths.join(", "), SHOWN_BYTES), if listing.is_partial { "+" } else { "" });
    Ok(match paths.is_empty() {
        true => "There are no files.".to_owned(),
        false => format!("Your files ({}{more}): {shown}", listing.files.len()),
    })
}

pub(super) fn read(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let (name, listing) = (required(step, 0, "which file")?, Listing::of(turn, None)?);
    let path = match listing.find(turn, name, true)? {
        Some(path) => path,
        None if has_extension(name) && turn.was_said(name) => {
            return fail(format!("there is no file {name}"));
        }
        // The model only supposed that the answer is in a file of that name.
        None => return memory::look_up(turn, stem(name)),
    };
    if listing.folders.contains(&path.as_str()) {
        return list(turn, step);
    }
    let read = turn.call("disk", json!({"action": "read", "path": path}))?;
    let content = read.as_str().unwrap_or(text(read, "content")).trim_end();
    let lines = match is_partial(read) {
        true => {
            turn.call("disk", json!({"action": "count_lines", "path": path}))?["lines"].as_u64().unwrap_or(0)
        }
        false => content.lines().count() as u64,
    };
    if is_partial(read) || content.len() > SHOWN_BYTES {
        turn.notes.insert(format!("Only the start of {path} was read. A larger model can read all of it."));
    }
    turn.has_finding = true;
    Ok(match lines {
        0 => format!("{path} is empty."),
        1 => format!("{path} says: {}", excerpt(content, SHOWN_BYTES)),
        _ => format!("{path} has {lines} lines, and says:\n{}", excerpt(content, SHOWN_BYTES)),
    })
}

pub(super) fn create(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    write(turn, step, false)
}

pub(super) fn add(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    required(step, 1, "what to add")?;
    write(turn, step, true)
}

fn write(turn: &mut Turn<'_>, step: &Step, is_adding: bool) -> Result<String> {
    let (name, content, listing) =
        (required(step, 0, "which file")?, step.argument(1), Listing::of(turn, None)?);
    let typed = as_typed(turn, name);
    let name = typed.as_deref().unwrap_or(name);
    let found = listing.find(turn, name, is_adding)?.filter(|path| !listing.folders.contains(&path.as_str()));
    let (path, action, content) = match found {
        Some(path) if consent::allows_overwriting(turn, &path) => (path, "write", content.to_owned()),
        Some(path) if content.is_empty() && listing.files.contains(&path.as_str()) => {
            return fail(format!("{path} exists already"));
        }
        // With a line end after it, the text starts on a line of its own.
        Some(path) => (path, "append", format!("{content}\n")),
        None => {
            let name = new_name(turn, name);
            let is_described =
                !has_extension(name) && (is_adding || name.contains(' ') || listing.folder(name).is_some());
            // Only `write` makes Office files, and it never replaces one.
            let action =
                if [".docx", ".xlsx"].iter().any(|kind| name.ends_with(kind)) { "write" } else { "append" };
            (format!("{name}{}", if is_described { ".txt" } else { "" }), action, content.to_owned())
        }
    };
    let written = turn.call("disk", json!({"action": action, "path": path, "content": content}))?;
    let shown = excerpt(&content.trim_end().replace('\n', " / "), 200);
    if action == "write" && written["created"] != true {
        consent::offer_undo(turn);
    }
    turn.written.push(path.clone());
    Ok(match (written["created"] == true, action) {
        (true, _) if shown.is_empty() => format!("Created the empty file {path}."),
        (true, _) => format!("Created {path} with: {shown}"),
        (false, "write") => format!("Replaced all of {path} with: {shown}"),
        (false, _) => format!("Added to {path}: {shown}"),
    })
}

pub(super) fn replace(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let path = Listing::of(turn, None)?.existing(turn, step)?;
    let read = turn.call("disk", json!({"action": "read", "path": path}))?;
    let (content, mut step) = (text(read, "content"), step.clone());
    if is_partial(read) {
        let (old, new) = (required(&step, 1, "what to change")?, step.argument(2));
        consent::to_replace(turn, &path, old, new)?;
        turn.call("disk", json!({"action": "replace_text", "path": path, "old_text": old, "new_text": new}))?;
        consent::offer_undo(turn);
        return Ok(format!("In {path}, replaced \"{old}\" with \"{new}\"."));
    }
    if occurrences(content, step.argument(1)).is_empty() {
        let question = format!("[Make the remaining calls] {path} says: {}", excerpt(content, SHOWN_BYTES));
        let again =
            plan::read(turn.ask(question, Grammar::calls(["replace_in_file(file, old, new)"].into_iter()))?);
        // The model may mend the words to look for, but may not turn to other words than those that the user named.
        let is_named = !step.argument(1).is_empty() && turn.was_said(step.argument(1));
        let is_close = |again: &Step| {
            !is_named
                || words::shared(again.argument(1), step.argument(1)) > 0
                || !again.argument(2).is_empty()
        };
        step = again
            .into_iter()
            .find(|again| again.function == step.function && is_close(again))
            .unwrap_or(step);
    }
    let (old, new) = (required(&step, 1, "what to change")?, step.argument(2));
    let found = occurrences(content, old);
    let (Some(&first), Some(&last)) = (found.first(), found.last()) else {
        return fail(format!("{path} doesn't have \"{old}\""));
    };
    consent::to_replace(turn, &path, old, new)?;
    // The edit covers whole lines, from the first that has the words to the last.
    let start = content.split_at(first).0.rfind('\n').map_or(0, |at| at + 1);
    let end =
        content.split_at(last + old.len()).1.find('\n').map_or(content.len(), |at| last + old.len() + at + 1);
    let old_text = content.get(start..end).unwrap_or_default();
    // The model may give the whole new line for a part of the old one.
    let (before, after) = (content.get(start..first), content.get(last + old.len()..end));
    let inner = before
        .zip(after)
        .and_then(|(before, after)| new.strip_prefix(before)?.strip_suffix(after.trim_end()));
    let new = inner.filter(|inner| !inner.is_empty()).unwrap_or(new);
    let mut new_text = old_text.to_owned();
    for at in found.iter().rev().map(|at| at - start) {
        // An item of a list within a line takes its comma along.
        let has_comma = new.is_empty() && new_text.split_at(at + old.len()).1.starts_with(", ");
        new_text.replace_range(at..at + old.len() + if has_comma { 2 } else { 0 }, new);
    }
    if new.is_empty() {
        let is_left = |line: &&str| {
            line.contains(char::is_alphanumeric) || old_text.split_inclusive('\n').any(|was| was == *line)
        };
        new_text = new_text.split_inclusive('\n').filter(is_left).collect();
    }
    turn.call(
        "disk",
        json!({"action": "replace_text", "path": path, "old_text": old_text, "new_text": new_text}),
    )?;
    consent::offer_undo(turn);
    Ok(match new {
        "" => format!("Removed \"{old}\" from {path}."),
        _ => format!("In {path}, replaced \"{old}\" with \"{new}\"."),
    })
}

/// Where the words are in a text: as whole words if they are anywhere, and in their own case if they are anywhere.
fn occurrences(content: &str, words: &str) -> Vec<usize> {
    let find =
        |content: &str, words: &str| content.match_indices(words).map(|(at, _)| at).collect::<Vec<_>>();
    if words.is_empty() {
        return Vec::new();
    }
    let mut found = find(content, words);
    if found.is_empty() {
        found = find(&content.to_ascii_lowercase(), &words.to_ascii_lowercase());
    }
    let is_whole = |&at: &usize| {
        !content.split_at(at).0.ends_with(is_spaced)
            && !content.split_at(at + words.len()).1.starts_with(is_spaced)
    };
    if found.iter().any(is_whole) {
        found.retain(is_whole);
    }
    found
}

pub(super) fn rename(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    transfer(turn, step, "move", false)
}

pub(super) fn move_into(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    transfer(turn, step, "move", true)
}

pub(super) fn copy(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    transfer(turn, step, "copy", false)
}

fn transfer(turn: &mut Turn<'_>, step: &Step, action: &str, is_into_folder: bool) -> Result<String> {
    let listing = Listing::of(turn, None)?;
    let (path, name) = (listing.existing(turn, step)?, new_name(turn, required(step, 1, "the new name")?));
    let to = match (listing.folder(name), has_extension(name)) {
        (Some(folder), _) => format!("{folder}/"),
        (None, false) if is_into_folder || name.ends_with('/') => format!("{}/", name.trim_end_matches('/')),
        (None, has_own) => {
            // The file stays in its folder and keeps its extension, unless the new name says otherwise.
            let folder = path.strip_suffix(file_name(&path)).filter(|_| !name.contains('/'));
            let extension = file_name(&path).strip_prefix(stem(&path)).filter(|_| !has_own);
            format!("{}{name}{}", folder.unwrap_or_default(), extension.unwrap_or_default())
        }
    };
    // Asked for a backup, the model may give the file's own name.
    let to = match path.strip_suffix(file_name(&path)).zip(file_name(&path).strip_prefix(stem(&path))) {
        Some((folder, end)) if action == "copy" && to == path => format!("{folder}{}-copy{end}", stem(&path)),
        _ => to,
    };
    let to = text(turn.call("disk", json!({"action": action, "path": path, "to": to}))?, "to");
    turn.written.push(to.to_owned());
    if action == "copy" {
        turn.copied.push(path.clone());
        return Ok(format!("Copied {path} to {to}."));
    }
    Ok(format!("The file {path} is now {to}."))
}

pub(super) fn delete(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let path = Listing::of(turn, None)?.existing(turn, step)?;
    consent::to_delete(turn, &path)?;
    turn.call("disk", json!({"action": "delete", "path": path}))?;
    consent::offer_undo(turn);
    Ok(format!("Deleted {path}."))
}

pub(super) fn create_folder(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let name = new_name(turn, required(step, 0, "the folder's name")?);
    let made = turn.call("disk", json!({"action": "create_directory", "path": name}))?;
    Ok(if made["created"] == false {
        format!("The folder {name} was there already.")
    } else {
        format!("Created the folder {name}.")
    })
}
