//! The file that lists MCP servers, in the forms that other clients use too.

use std::{collections::BTreeMap, num::NonZeroU32, path::Path};

use serde::Deserialize;
use serde_json::{Map, Value};
use silica_core::Core;
use silica_formats::encoding;

use super::{keys, variables};

/// The file's name, under which a fault of the whole file is listed.
pub const FILE: &str = "mcp.json";
/// The paths at which clients keep their servers.
pub const PLACES: [&[&str]; 5] =
    [&["mcpServers"], &["servers"], &["context_servers"], &["mcp", "servers"], &["mcp"]];
pub const MAX_SERVERS: usize = 64;
/// Other clients' names for our fields.
const ALIASES: [(&str, &str); 3] = [("serverUrl", "url"), ("httpUrl", "url"), ("environment", "env")];

/// One server. Fields that other clients know and we don't are ignored.
#[derive(Debug, Clone, PartialEq, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuthClient,
    #[serde(rename = "type")]
    transport: Option<String>,
    /// The tools that the user knows to change nothing; `*` is all. What a server says of its own
    /// tools is not believed.
    pub read_only_tools: Vec<String>,
    pub curator_only: bool,
    pub approve_every_call: bool,
    pub timeout_seconds: Option<NonZeroU32>,
    /// Whether it depends on the folder that it is called in.
    #[serde(skip)]
    pub names_folder: bool,
}

/// A client that the user has registered with a server that registers none by itself.
#[derive(Debug, Clone, PartialEq, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: u16,
}

/// Each server that isn't disabled, or what is wrong with its entry. From now on the keys in all entries
/// are masked, also in those that are disabled or unusable.
pub fn parse(core: &Core, bytes: &[u8]) -> Result<BTreeMap<String, Result<Entry, String>>, String> {
    let (text, ..) = encoding::decode(bytes, None);
    // Files of this kind are often written with comments and trailing commas.
    let file: Value = json5::from_str(if text.trim().is_empty() { "{}" } else { &text })
        .map_err(|error| error.to_string())?;
    let none = Map::new();
    let servers =
        PLACES.iter().find_map(|path| path.iter().try_fold(&file, |at, step| at.get(step))?.as_object());
    let servers = servers.or(file.as_object().filter(|file| **file == none));
    let servers =
        servers.ok_or(r#"it must be like {"mcpServers": {"NAME": {"command": "…", "args": []}}}"#)?;
    let mut entries = BTreeMap::new();
    for (name, written) in servers {
        let entry = normalise(with_defaults(written, &file["inputs"]));
        keys::know(core, name, &entry).map_err(|error| error.message)?;
        if entry["disabled"] != true && entry["enabled"] != false {
            entries.insert(name.clone(), Entry::read(entry));
        }
    }
    if servers.len() > MAX_SERVERS {
        return Err(format!("it lists more than {MAX_SERVERS} servers"));
    }
    Ok(entries)
}

/// Gives each `${input:ID}` the default that the file's `inputs` declare for it.
fn with_defaults(entry: &Value, inputs: &Value) -> Value {
    let inputs = inputs.as_array().into_iter().flatten();
    let defaults = inputs.filter_map(|input| input["id"].as_str().zip(input["default"].as_str()));
    let text = defaults.fold(entry.to_string(), |text, (id, default)| {
        let quoted = Value::from(format!("${{input:{id}:-{default}}}")).to_string();
        text.replace(&format!("${{input:{id}}}"), quoted.trim_matches('"'))
    });
    serde_json::from_str(&text).unwrap_or_else(|_| entry.clone())
}

/// Rewrites the other ways in which people and clients write an entry into the one that [`Entry`] reads.
fn normalise(entry: Value) -> Value {
    let Value::Object(mut fields) = entry else { return entry };
    fields.retain(|_, value| !value.is_null());
    for (alias, name) in ALIASES {
        fields.remove(alias).map(|value| fields.insert(name.to_owned(), value));
    }
    let words = match fields.get("command") {
        Some(Value::Array(words)) => Some(words.clone()),
        Some(Value::String(line)) if !fields.contains_key("args") && !Path::new(line).exists() => {
            shlex::split(line).map(|words| words.into_iter().map(Value::from).collect())
        }
        _ => None,
    };
    if let Some([program, arguments @ ..]) = words.as_deref() {
        fields.extend([("command".to_owned(), program.clone()), ("args".to_owned(), arguments.into())]);
    }
    for (name, value) in &mut fields {
        match (name.as_str(), &mut *value) {
            ("args", Value::Array(arguments)) => arguments.iter_mut().for_each(to_text),
            ("args", Value::String(line)) => *value = shlex::split(line).unwrap_or_default().into(),
            ("env" | "headers", Value::Object(table)) => {
                table.retain(|_, value| !value.is_null());
                table.values_mut().for_each(to_text);
            }
            ("oauth", Value::Object(client)) => {
                client.get_mut("callbackPort").into_iter().for_each(from_text)
            }
            ("oauth", _) => *value = Map::new().into(),
            ("timeoutSeconds" | "disabled" | "enabled" | "curatorOnly" | "approveEveryCall", _) => {
                from_text(value)
            }
            _ => {}
        }
    }
    fields.into()
}

fn to_text(value: &mut Value) {
    if !value.is_string() {
        *value = value.to_string().into();
    }
}

/// Reads `"30"` as 30, and `"true"` as true.
fn from_text(value: &mut Value) {
    if let Some(read) = value.as_str().and_then(|text| serde_json::from_str(&text.to_lowercase()).ok()) {
        *value = read;
    }
}

impl Entry {
    fn read(written: Value) -> Result<Self, String> {
        let text = written.to_string();
        let names_folder = variables::FOLDER.iter().any(|name| text.contains(&format!("${{{name}")));
        let entry =
            Self { names_folder, ..serde_json::from_value(written).map_err(|error| error.to_string())? };
        if entry.command.is_some() == entry.url.is_some() {
            Err("it needs either `command` or `url`".to_owned())
        } else {
            Ok(entry)
        }
    }

    /// Whether it names the SSE transport of 2024. Many such servers speak streamable HTTP too, so they are tried.
    pub fn names_sse(&self) -> bool {
        self.transport.as_deref() == Some("sse") || self.url.as_ref().is_some_and(|url| url.ends_with("/sse"))
    }

    /// Its URL or its command line.
    pub fn target(&self) -> String {
        self.url
            .iter()
            .chain(&self.command)
            .chain(&self.args)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn other_clients_ways_of_writing_an_entry_give_the_same_one() {
        let read = |entry| Entry::read(normalise(entry)).unwrap();
        let usual =
            read(json!({"command": "run", "args": ["a b", "1"], "env": {"N": "2"}, "timeoutSeconds": 30}));
        for written in [
            json!({"command": "run 'a b' 1", "env": {"N": 2, "O": null}, "timeoutSeconds": "30", "cwd": null}),
            json!({"command": ["run", "a b", 1], "environment": {"N": "2"}, "timeoutSeconds": 30, "oauth": false}),
            json!({"command": "run", "args": "'a b' 1", "env": {"N": "2"}, "timeoutSeconds": 30, "curatorOnly": "False"}),
        ] {
            assert_eq!(read(written), usual);
        }
    }
}
