//! Calls and results in a few words.

use serde_json::Value;

use super::plain;

/// How wide a call or its result is shown.
pub const CALL_COLUMNS: usize = 100;

/// A call in one line.
pub fn call(tool: &str, arguments: &Value) -> String {
    plain::line(&format!("{tool} {}", fields(arguments)), CALL_COLUMNS)
}

/// An object as `name=value` words, with its `action` bare and its empty fields left out.
pub fn fields(value: &Value) -> String {
    let Value::Object(fields) = value else {
        return value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    };
    let word = |(name, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::String(action) if name == "action" => Some(action.clone()),
        Value::String(word) if !word.is_empty() && !word.contains(char::is_whitespace) => {
            Some(format!("{name}={word}"))
        }
        other => Some(format!("{name}={other}")),
    };
    fields.iter().filter_map(word).collect::<Vec<_>>().join(" ")
}
