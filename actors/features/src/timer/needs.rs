//! The permissions that a timer's runs will need: those that its author lists, or else those that its text names.

use serde::{Deserialize, Serialize};
use silica_core::{
    Core, Error, Result,
    directory::Entry,
    gate::{resource, scope},
    text, tool,
};
use silica_events::{Access, Permission, PermissionType, Terms, Verdict};

use super::state::Config;

/// Each need may be a question.
const MOST_NEEDS: usize = 16;
/// A path is taken to be written if one of these is among the few words before it.
const WRITING: [&str; 8] = ["write", "append", "save", "add", "update", "edit", "store", "put"];

/// A permission that a timer's runs will need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// The permission.
    #[serde(flatten)]
    pub permission: Permission,
    /// The same in words.
    pub what: String,
    /// Whether the being has it for as long as the timer runs. Otherwise a run asks, or is denied.
    pub allowed: bool,
}

impl Need {
    pub(super) async fn all(core: &Core, being: &Entry, config: &Config) -> Result<Vec<Self>> {
        let mut needs = Vec::new();
        for permission in &config.extended.needs {
            let allowed =
                tool::verdict_for(core, being, permission, config.last_date()).await? == Verdict::Allow;
            let what = scope::words(permission, &Terms::default());
            needs.push(Self { permission: permission.clone(), what, allowed });
        }
        Ok(needs)
    }
}

/// Reads a list of needs, such as `https://example.org/feed`, `write /data/report.md` or `run git pull`.
pub(super) async fn listed(core: &Core, written: &[String]) -> Result<Vec<Permission>> {
    if written.len() > MOST_NEEDS {
        return Err(Error::limit(format!("`needs` has at most {MOST_NEEDS} entries")));
    }
    let mut needs = Vec::new();
    for entry in written {
        let entry = entry.trim();
        let (verb, rest) = entry.split_once(' ').map_or(("", entry), |(verb, rest)| (verb, rest.trim()));
        let (permission_type, access) = match (verb.to_lowercase().as_str(), type_of(rest)) {
            _ if entry.is_empty() => continue,
            ("" | "read" | "get", Some(kind)) => (kind, Some(Access::Read)),
            ("write" | "post", Some(kind)) => (kind, Some(Access::Write)),
            // A relative path is in the being's workspace, which needs no permission.
            ("read" | "write", None) => continue,
            ("run", _) => (PermissionType::Command, None),
            ("tool", _) => (PermissionType::Function, None),
            (name, _) => match resource::parse_type(name) {
                Ok(kind) if kind != PermissionType::Admin => (kind, None),
                _ => {
                    return Err(Error::invalid(format!(
                        "`{}` is no need; give a URL, an absolute path, `write PATH`, `run COMMAND` or `tool NAME`",
                        text::brief(entry)
                    )));
                }
            },
        };
        add(&mut needs, scope::parse(core, permission_type, rest, access).await?);
    }
    Ok(needs)
}

/// Adds the URLs and the absolute paths that a message or a script names.
pub(super) fn add_named(needs: &mut Vec<Permission>, text: &str) {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`<>()[]{}$，。“”".contains(c));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    for (index, word) in words.iter().enumerate() {
        let word = word.trim_end_matches(['.', ',', ';', ':', '!', '?']);
        // One slash starts a chat command, and a regular expression has its second at the end.
        let is_path = |path: &str| {
            let mut names = path.split('/').skip(1);
            names.next().is_some_and(|first| !first.is_empty() && first.chars().all(char::is_alphanumeric))
                && names.next().is_some_and(|second| second.len() > 2)
        };
        let Some(kind) = type_of(word).filter(|&kind| kind == PermissionType::Network || is_path(word))
        else {
            continue;
        };
        let mut before = words[..index].iter().rev().take(5).take_while(|word| type_of(word).is_none());
        let is_written = kind == PermissionType::Filesystem
            && before.any(|word| WRITING.contains(&word.to_lowercase().as_str()));
        let access = if is_written { Access::Write } else { Access::Read };
        if needs.len() < MOST_NEEDS
            && let Ok(need) = resource::normalise(kind, word, Some(access), None)
        {
            add(needs, need);
        }
    }
}

fn type_of(word: &str) -> Option<PermissionType> {
    if word.starts_with("https://") || word.starts_with("http://") {
        return Some(PermissionType::Network);
    }
    word.starts_with('/').then_some(PermissionType::Filesystem)
}

fn add(needs: &mut Vec<Permission>, need: Permission) {
    if !needs.contains(&need) {
        needs.push(need);
    }
}
