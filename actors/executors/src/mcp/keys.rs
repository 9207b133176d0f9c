//! Finding the keys that are written into `mcp.json`, so that they are masked.

use std::path::Path;

use serde_json::Value;
use silica_core::{Core, secrets};

use super::{tokens, variables};

/// Declares an entry's keys as secrets: those that are written into it, and the variables that it names.
pub fn know(core: &Core, server: &str, entry: &Value) -> silica_core::Result<()> {
    let (words, named) = (words(entry), named_values(entry));
    for text in words.into_iter().chain(named.iter().map(|(_, value)| *value)) {
        // Expanding declares the variables. One that is not set is reported when the server starts.
        let _ = variables::expand(core, Path::new(""), text);
    }
    for (name, value) in named {
        // A header's value may begin with its scheme, such as `Bearer`.
        let key = value.split_whitespace().last().unwrap_or_default();
        let is_elsewhere = key.starts_with(['/', '~', '.']) || key.contains('{') || key.contains("://");
        if variables::names_a_secret(name)
            && !is_elsewhere
            && key.chars().count() >= secrets::SHORTEST_MASKED_CHARS
        {
            let name =
                format!("MCP_{server}_{name}").to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_");
            core.secrets.know_value(name, key.to_owned())?;
        }
    }
    tokens::know(&core.secrets, server)
}

/// The names and values of an entry's variables, headers, flags and URL query.
fn named_values(entry: &Value) -> Vec<(&str, &str)> {
    let tables =
        ["env", "headers", "oauth"].into_iter().filter_map(|field| entry[field].as_object()).flatten();
    let variables = tables.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
    let words = words(entry);
    let flags = words.windows(2).filter_map(|pair| {
        let name = pair[0].strip_prefix("--").filter(|name| !name.contains('='))?;
        (!pair[1].starts_with("--")).then_some((name, pair[1]))
    });
    let pieces = words.iter().copied().flat_map(|word| word.split(['?', '&']));
    let assigned = pieces.filter_map(|piece| piece.trim_start_matches('-').split_once('='));
    variables.chain(flags).chain(assigned).collect()
}

/// Its arguments, its command and its URL.
fn words(entry: &Value) -> Vec<&str> {
    let fields = ["command", "cwd", "url"].map(|field| &entry[field]);
    entry["args"].as_array().into_iter().flatten().chain(fields).filter_map(Value::as_str).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_wherever_an_entry_can_name_it() {
        let entry = serde_json::json!({
            "args": ["--api-key", "a", "--token=b", "server", "--quiet", "--port", "1"],
            "url": "https://site.test/mcp?key=c&x=2",
        });
        assert_eq!(
            named_values(&entry),
            [("api-key", "a"), ("port", "1"), ("token", "b"), ("key", "c"), ("x", "2")]
        );
    }
}
