//! The variables that an entry of `mcp.json` may use, in the forms that other clients know.

use std::path::Path;

use silica_core::{Core, secrets};

/// The names of the folder that a server is called in.
pub const FOLDER: [&str; 4] =
    ["workspaceFolder", "workspaceRoot", "workspaceFolderBasename", "CLAUDE_PROJECT_DIR"];

/// `text` with a leading `~` and each variable replaced. A secret is masked from then on.
pub fn expand(core: &Core, folder: &Path, text: &str) -> Result<String, String> {
    let (mut expanded, mut rest) = match (without_tilde(text), user_home(core)) {
        (Some((before, rest)), Some(home)) => (format!("{before}{home}"), rest),
        _ => (String::new(), text),
    };
    let mut unset = None;
    loop {
        let found =
            [(secrets::PLACEHOLDER_START, "}}"), ("${", "}")].into_iter().filter_map(|(open, close)| {
                let (before, inside) = rest.split_once(open)?;
                inside.split_once(close).map(|(name, after)| (before, name, after, open))
            });
        let Some((before, name, after, open)) = found.min_by_key(|(before, ..)| before.len()) else {
            let advice = |name| format!("{name} is not set; store it with `silica secret set {name}`");
            return unset.map_or(Ok(expanded + rest), |name| Err(advice(name)));
        };
        let (name, default) =
            name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default)));
        let value = match name {
            "workspaceFolderBasename" => folder.file_name().map(|name| name.to_string_lossy().into_owned()),
            _ if FOLDER.contains(&name) => Some(folder.display().to_string()),
            "userHome" => user_home(core),
            "pathSeparator" | "/" => Some("/".to_owned()),
            _ => variable(core, name, open != "${")?,
        };
        let value = value.or(default.map(str::to_owned));
        // It goes on past one that is not set, so that all the secrets are declared.
        unset = unset.or(value.is_none().then(|| secret_name(bare(name))));
        expanded = expanded + before + &value.unwrap_or_default();
        rest = after;
    }
}

fn variable(core: &Core, written: &str, is_secret: bool) -> Result<Option<String>, String> {
    let (name, secret) = (bare(written), secret_name(bare(written)));
    // A path such as `${HOME}` must not be masked wherever it turns up.
    if is_secret || names_a_secret(name) {
        core.secrets.know_variables([name.to_owned(), secret.clone()]).map_err(|error| error.message)?;
    }
    let plain =
        || core.secrets.plain_variable(name).or(core.secrets.plain_variable(&secret)).map(str::to_owned);
    Ok(core.secrets.value(name).or_else(|| core.secrets.value(&secret)).or_else(plain))
}

fn bare(written: &str) -> &str {
    ["env:", "input:"].iter().find_map(|kind| written.strip_prefix(kind)).unwrap_or(written)
}

/// A name that `silica secret set` takes, such as `GITHUB_TOKEN` for `github-token`.
pub fn secret_name(name: &str) -> String {
    let plain = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let start = if plain.starts_with(|c: char| c.is_ascii_uppercase()) { "" } else { "MCP_" };
    start.chars().chain(plain.chars()).take(64).collect()
}

/// Whether a variable's, header's or flag's name suggests that its value is a key.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASS", "AUTHORIZATION"].iter().any(|word| name.contains(word))
}

/// What stands before and after the `~` of a path, which may be the value of a flag.
fn without_tilde(text: &str) -> Option<(&str, &str)> {
    let (before, rest) = text.split_once('~')?;
    let starts_path = before.is_empty() || (before.starts_with('-') && before.ends_with('='));
    (starts_path && (rest.is_empty() || rest.starts_with('/'))).then_some((before, rest))
}

/// The user's home folder.
pub fn user_home(core: &Core) -> Option<String> {
    core.secrets
        .plain_variable("HOME")
        .map(str::to_owned)
        .or_else(|| Some(std::env::home_dir()?.to_str()?.to_owned()))
}
