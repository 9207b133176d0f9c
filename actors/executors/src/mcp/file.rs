//! Adding a server to `mcp.json`, and removing one. The rest of the file stays as it is written, comments too.

use std::{collections::BTreeMap, io::Write};

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use silica_core::{Core, Error, Result};
use silica_formats::encoding;

use super::{
    listing::{FILE, MAX_SERVERS, PLACES},
    tokens,
};

/// A server to add.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewServer {
    /// Its name, with which the names of its tools begin.
    pub name: String,
    /// Its URL, or the command line that starts it.
    pub target: String,
    /// The variables for a command.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The headers for a URL.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// Adds a server. This blocks.
pub fn add(core: &Core, NewServer { name, target, env, headers }: NewServer) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if !(1..=40).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(Error::invalid("a server's name has up to 40 letters, digits, `_` and `-`"));
    }
    let text = CstInputValue::String;
    let words = shlex::split(&target).unwrap_or_default();
    let mut entry = match words.as_slice() {
        [url] if url.starts_with("http://") || url.starts_with("https://") => {
            vec![("url", text(url.clone()))]
        }
        [program, arguments @ ..] => {
            let arguments = CstInputValue::Array(arguments.iter().cloned().map(text).collect());
            vec![("command", text(program.clone())), ("args", arguments)]
        }
        [] => return Err(Error::invalid("give the server's URL, or a command line with its quotes closed")),
    };
    for (field, table) in
        [("env", env), ("headers", headers)].into_iter().filter(|(_, table)| !table.is_empty())
    {
        entry.push((
            field,
            CstInputValue::Object(table.into_iter().map(|(name, value)| (name, text(value))).collect()),
        ));
    }
    edit(core, |servers| {
        if servers.get(&name).is_some() {
            return Err(Error::conflict(format!("there is already an MCP server called {name}")));
        } else if servers.properties().len() >= MAX_SERVERS {
            return Err(Error::limit(format!("there can be at most {MAX_SERVERS} MCP servers")));
        }
        servers.append(
            &name,
            CstInputValue::Object(entry.into_iter().map(|(field, it)| (field.to_owned(), it)).collect()),
        );
        Ok(())
    })
}

/// Removes a server, and the tokens of its login. This blocks.
pub fn remove(core: &Core, name: &str) -> Result<()> {
    edit(core, |servers| {
        let known =
            || servers.properties().into_iter().filter_map(|server| server.name()?.decoded_value().ok());
        servers.get(name).map(|server| server.remove()).ok_or_else(|| super::unknown(name, known()))
    })?;
    tokens::remove(&core.secrets, name)
}

fn edit(core: &Core, change: impl FnOnce(&CstObject) -> Result<()>) -> Result<()> {
    static EDITING: Mutex<()> = Mutex::new(());
    let _editing = EDITING.lock();
    let failed = |error: std::io::Error| Error::failed(format!("{FILE} can't be changed: {error}"));
    // The user may keep the file elsewhere, and link to it.
    let path = core.home.mcp_servers().canonicalize().unwrap_or_else(|_| core.home.mcp_servers());
    let bytes = if path.exists() { std::fs::read(&path).map_err(failed)? } else { Vec::new() };
    let broken = |cause: String| Error::invalid(format!("{} must be mended first: {cause}", path.display()));
    let root = CstRootNode::parse(&encoding::decode(&bytes, None).0, &ParseOptions::default());
    let root = root.map_err(|error| broken(error.to_string()))?;
    let file = root.object_value_or_create().ok_or_else(|| broken("it is no JSON object".to_owned()))?;
    let servers =
        PLACES.iter().find_map(|path| path.iter().try_fold(file.clone(), |at, step| at.object_value(step)));
    change(&servers.unwrap_or_else(|| file.object_value_or_set("mcpServers")))?;
    let folder = path.parent().unwrap_or(core.home.root());
    let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
    write!(draft, "{root}").and_then(|()| draft.as_file().sync_all()).map_err(failed)?;
    draft.persist(&path).map(drop).map_err(|error| failed(error.error))
}
