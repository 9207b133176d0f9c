//! Git's and Cargo's settings as a command sees them: without the tokens and passwords that they may hold.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use silica_core::Core;
use silica_sandbox::{Plan, View};

use super::{git, permission::expand};

/// The sections that Git itself reads for work in a repository. Other programs keep their tokens in others.
const GIT_SECTIONS: &str = "add advice am apply author blame branch checkout clone commit committer core credential \
                            diff feature fetch filter gc gpg grep http i18n include includeif index init lfs log \
                            merge pack protocol pull push rebase remote rerere safe stash status submodule tag url \
                            user worktree";
/// A setting with one of these in its name is left out. A command's only proxy is the gate's.
const SECRET_NAMES: [&str; 6] = ["credential", "header", "pass", "proxy", "secret", "token"];
/// Git follows no deeper includes.
const MAX_DEPTH: usize = 10;

/// Puts a copy without credentials in the place of a path, if it is such a file and the being may not read it anyway.
pub fn replace(core: &Core, plan: &mut Plan, path: &Path) {
    if [".gitconfig", "git/config"].iter().any(|name| path.ends_with(name)) {
        replace_git(core, plan, path, MAX_DEPTH);
    } else if path.ends_with("config.toml")
        && (path.ends_with(".cargo/config.toml")
            || expand("$CARGO_HOME", &core.secrets).as_deref() == path.parent())
    {
        show(core, plan, path, of_cargo);
    }
}

/// The committer's name may be in an included file.
fn replace_git(core: &Core, plan: &mut Plan, path: &Path, depth: usize) {
    let Some(shown) = show(core, plan, path, of_git).filter(|_| depth > 0) else { return };
    for name in shown.lines().filter_map(|line| line.strip_prefix("path = ")) {
        let name = name.trim_matches('"');
        let included = expand(name, &core.secrets).unwrap_or_else(|| path.with_file_name(name));
        replace_git(core, plan, &included, depth - 1);
    }
}

fn show(core: &Core, plan: &mut Plan, path: &Path, filter: fn(&str) -> String) -> Option<String> {
    static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"(?i)(https?://)[^/\s"]*@"#).ok());
    let resolved =
        path.canonicalize().ok().filter(|path| path.is_file() && !path.starts_with(core.home.root()))?;
    let is_decided = plan.views.contains_key(&resolved);
    if is_decided || matches!(plan.view_of(&resolved), Some((_, View::Read | View::Write))) {
        return None;
    }
    let kept = filter(&git::read_text(&resolved).unwrap_or_default());
    let shown = LOGIN.as_ref().map(|login| login.replace_all(&kept, "$1").into_owned()).unwrap_or_default();
    plan.views.insert(resolved, View::Text(shown.clone()));
    plan.show(path);
    Some(shown)
}

fn is_secret(name: &str) -> bool {
    SECRET_NAMES.iter().any(|word| name.to_lowercase().contains(word))
}

fn of_git(text: &str) -> String {
    let (mut kept, mut is_known) = (String::new(), false);
    for line in text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\\\n", "").lines() {
        let mut is_quoted = false;
        let mut line = line.trim().split(|c| {
            is_quoted ^= c == '"';
            !is_quoted && (c == '#' || c == ';')
        });
        let mut line = line.next().unwrap_or_default();
        if let Some(rest) = line.strip_prefix('[') {
            let end = if rest.contains("\"]") { "\"]" } else { "]" };
            let (heading, rest) = rest.split_once(end).unwrap_or_default();
            let section = heading.split([' ', '\t', '.']).next().unwrap_or_default();
            is_known = GIT_SECTIONS.split_whitespace().any(|known| known.eq_ignore_ascii_case(section));
            kept.extend(is_known.then(|| format!("[{heading}{end}\n")));
            line = rest;
        }
        let (name, value) = line.split_once('=').unwrap_or((line, "true"));
        let (name, value) = (name.trim(), value.trim());
        // A credential helper can be a script that prints the password.
        if is_known && !name.is_empty() && !is_secret(name) && !value.contains("password=") {
            kept += &format!("{name} = {value}\n");
        }
    }
    kept
}

/// `[env]` is left out, since a command gets only the variables in `shell.variables`.
fn of_cargo(text: &str) -> String {
    fn lines(table: &Value, above: &str) -> String {
        let line = |(name, value): (&String, &Value)| {
            let key = format!("{above}{}", Value::from(name.as_str()));
            match value {
                _ if key == r#""env""# => String::new(),
                Value::Object(_) => lines(value, &format!("{key}.")),
                // Other values are written alike in JSON and TOML.
                Value::Array(items) if items.iter().any(Value::is_object) => String::new(),
                _ if is_secret(name) => String::new(),
                _ => format!("{key} = {value}\n"),
            }
        };
        table.as_object().into_iter().flatten().map(line).collect()
    }
    lines(&toml::from_str(text).unwrap_or_default(), "")
}
