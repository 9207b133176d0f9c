//! Editing the texts and hashes of an event of any kind, so that a new kind needs no code here.

use std::{borrow::Cow, collections::HashSet};

use serde_json::Value;
use silica_events::{Event, FORGOTTEN, Hash, codec::CodecError};

/// These fields refer to things or choose among them, and an event would make no sense without them.
const STRUCTURAL: [&str; 20] = [
    "id",
    "card",
    "column",
    "columns",
    "table",
    "tool",
    "tools",
    "provider_id",
    "profile",
    "model",
    "fallback",
    "media_type",
    "created",
    "updated",
    "channel",
    "user",
    "dir",
    "role",
    "relay",
    "board",
];
/// The 8 bytes of a float can look like a byte string.
const LONGEST_NUMBER_BYTES: usize = 16;

/// One string or byte string of an event.
pub(super) enum Field<'a> {
    /// A text, and whether it is one of the [`STRUCTURAL`] ones.
    Text(&'a str, bool),
    Json(Value),
    Bytes(&'a [u8]),
}

/// An event with each field replaced by what `replace` gives, or `None` if that changed nothing.
pub(super) fn map(
    event: &Event,
    mut replace: impl FnMut(Field<'_>) -> Option<String>,
) -> Result<Option<Event>, CodecError> {
    // The stored form doesn't tell a text from JSON or bytes, but the event's own JSON does.
    let (json, mut texts, mut structural) =
        (event.to_json().unwrap_or_default(), HashSet::new(), HashSet::new());
    each_string(&json, "", &mut |name, text| {
        texts.insert(text);
        structural.extend(STRUCTURAL.contains(&name).then_some(text));
    });
    event.map_texts(|bytes| {
        let field = match str::from_utf8(bytes) {
            Ok(text) if texts.contains(text) => Field::Text(text, structural.contains(text)),
            _ if has_bytes(&json, bytes.len()) => Field::Bytes(bytes),
            _ => serde_json::from_slice(bytes).map_or(Field::Bytes(bytes), Field::Json),
        };
        replace(field).map(String::into_bytes)
    })
}

/// What a field becomes in an event that loses all its text.
pub(super) fn blank(field: &Field<'_>, marker: impl FnOnce() -> String) -> Option<String> {
    match field {
        Field::Text(_, true) => None,
        Field::Text(..) => Some(marker()),
        Field::Bytes(bytes) => (bytes.len() > LONGEST_NUMBER_BYTES).then(marker),
        Field::Json(Value::Object(_)) => Some("{}".to_owned()),
        Field::Json(Value::Array(_)) => Some("[]".to_owned()),
        Field::Json(_) => Some(Value::from(FORGOTTEN).to_string()),
    }
}

/// Replaces the strings and numbers in some JSON, and with `keys` its keys. Returns whether any changed.
pub(super) fn map_json(value: &mut Value, keys: bool, replace: &impl Fn(&str) -> Option<String>) -> bool {
    let text: Cow<'_, str> = match value {
        Value::String(text) => text.as_str().into(),
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => {
            return items.iter_mut().fold(false, |any, it| map_json(it, keys, replace) | any);
        }
        Value::Object(fields) => {
            let mut any = fields.values_mut().fold(false, |any, it| map_json(it, keys, replace) | any);
            if keys && fields.keys().any(|key| replace(key).is_some()) {
                let renamed = |(key, field): (String, Value)| (replace(&key).unwrap_or(key), field);
                (*fields, any) = (std::mem::take(fields).into_iter().map(renamed).collect(), true);
            }
            return any;
        }
        Value::Null | Value::Bool(_) => return false,
    };
    replace(&text).map(|new| *value = new.into()).is_some()
}

/// An event with zeros for the hashes in it, which could confirm a guess of what they are the hash of.
pub(super) fn without_hashes(event: &Event) -> Result<Option<Event>, CodecError> {
    let (mut body, mut is_changed) = (event.encode()?, false);
    each_string(&event.to_json().unwrap_or_default(), "", &mut |name, text| {
        let Some(hash) = text.parse::<Hash>().ok().filter(|hash| *hash != Hash::default()) else { return };
        let is_named_so = name.ends_with("hash") || name.starts_with("sha");
        for (stored, zero) in
            [(&hash.0[..], 0)].into_iter().chain(is_named_so.then_some((text.as_bytes(), b'0')))
        {
            while let Some(at) = memchr::memmem::find(&body, stored) {
                body[at..at + stored.len()].fill(zero);
                is_changed = true;
            }
        }
    });
    is_changed.then(|| event.kind().decode(&body)).transpose()
}

/// Whether an event has a byte string of this length. Its JSON has the length in place of the bytes.
fn has_bytes(json: &Value, length: usize) -> bool {
    ["bytes", "sealed"].iter().any(|name| json[name] == length)
}

/// Visits each string with the name of the field that it is in.
fn each_string<'a>(value: &'a Value, name: &str, visit: &mut impl FnMut(&str, &'a str)) {
    match value {
        Value::String(text) => visit(name, text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, name, visit)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| each_string(field, name, visit)),
        _ => {}
    }
}
