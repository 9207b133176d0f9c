//! Checking a call's arguments against a tool's shape, and forgiving the usual slips.

use serde_json::{Map, Value};

use super::{ACTION, Action, Form, Shape};
use crate::{
    Error, Result,
    text::{self, same_name},
};

/// Argument names that callers mix up. A synonym is accepted only if the tool has no argument of that name.
const SYNONYMS: &[&[&str]] = &[
    &["query", "keyword", "q", "search"],
    &["content", "text", "message"],
    &["result", "summary", "output"],
    &["summary", "title"],
    &["keywords", "tags"],
    &["page_number", "page"],
    &["table", "table_name"],
    &["conditions", "where", "filter"],
    &["data", "values", "row", "rows"],
    &["reason", "error"],
    &["role_name", "role"],
    &["workflow_template", "template", "workflow"],
    &["dependencies", "depends_on"],
    &["path", "file", "file_path", "filename"],
    &["limit", "max_results"],
    &["being_id", "being"],
    &["project_id", "project"],
    &["assignee_id", "assignee", "being_id"],
    &["start_time", "since"],
    &["end_time", "until"],
    &["cardId", "card", "id"],
    &["heading", "title"],
    &["columnName", "column", "columnId", "toColumn", "targetColumn", "targetColumnName"],
    &["id", "task_id"],
    &["id", "timer_id"],
    &["id", "note_id"],
    &["id", "memory_id"],
    &["id", "triple_id"],
    &["id", "project_id"],
];

impl Shape {
    /// The action that `arguments` name, if the tool has actions.
    pub fn action_of(&self, arguments: &Map<String, Value>) -> Result<Option<&Action>> {
        let Form::Actions(actions) = &self.0 else { return Ok(None) };
        let known = || text::list(actions.iter().map(Action::signature));
        match (arguments.get(ACTION).filter(|name| !is_blank(name)), actions.as_slice()) {
            (None, [only]) => Ok(Some(only)),
            // A tool that is for running something needn't be told so.
            (None, [first, ..]) if first.name == "run" => Ok(Some(first)),
            (None, _) => Err(Error::invalid(format!("`action` is missing; it is one of {}", known()))),
            (Some(name), _) => {
                let found = actions
                    .iter()
                    .find(|action| name.as_str().is_some_and(|name| same_name(&action.name, name.trim())));
                let unknown = || {
                    Error::invalid(format!(
                        "there is no action {}; the actions are {}",
                        text::brief(&name.to_string()),
                        known()
                    ))
                };
                found.map(Some).ok_or_else(unknown)
            }
        }
    }

    /// Validates the arguments, and returns them as the tool's type expects them.
    ///
    /// Models fill a flat schema's other fields with nulls, blanks and guesses, so those are dropped,
    /// as is a 0 in an optional argument that can't be 0.
    /// A name that the tool doesn't have at all is refused: `"append": true` must not quietly overwrite.
    pub fn check(&self, mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
        if let Form::Foreign(schema) = &self.0 {
            return check_foreign(schema, arguments);
        }
        arguments.retain(|_, value| !value.is_null());
        let action = match (&self.0, self.action_of(&arguments)?) {
            (_, Some(action)) | (Form::Single(action), None) => action,
            (_, None) => return Ok(arguments),
        };
        let invalid = |problem: String| Error::invalid(format!("{problem}; use {}", action.signature()));
        let mut checked = Map::new();
        if !action.name.is_empty() {
            arguments.remove(ACTION);
            checked.insert(ACTION.to_owned(), action.name.as_str().into());
        }
        let names: Vec<String> = arguments.keys().cloned().collect();
        for (given, value) in arguments {
            let is_for_another_action = || self.any_action_has(&given);
            let synonym = || {
                action.synonym(&given).filter(|(name, _)| !names.contains(name) && !is_for_another_action())
            };
            match action.property(&given).or_else(synonym) {
                Some((name, _)) if action.is_left_out(name, &value) => {}
                Some((name, schema)) => {
                    let value = coerce(value, schema)
                        .map_err(|expected| invalid(format!("`{name}` must be {expected}")))?;
                    checked.insert(name.clone(), value);
                }
                None if is_blank(&value) || is_for_another_action() => {}
                None => return Err(invalid(format!("there is no argument `{}`", text::brief(&given)))),
            }
        }
        match action.required.iter().find(|name| !checked.contains_key(*name)) {
            Some(missing) => Err(invalid(format!("`{missing}` is missing"))),
            None => Ok(checked),
        }
    }

    /// The arguments with a value that [`Shape::check`] drops, because only other actions take them.
    pub fn ignored(&self, arguments: &Map<String, Value>) -> Vec<String> {
        let Ok(Some(action)) = self.action_of(arguments) else { return Vec::new() };
        let is_left_out =
            |name, value| is_blank(value) || self.actions().iter().any(|it| it.is_left_out(name, value));
        let given =
            arguments.iter().filter(|(name, value)| !is_left_out(name.as_str(), value)).map(|(name, _)| name);
        given.filter(|name| action.property(name).is_none() && self.any_action_has(name)).cloned().collect()
    }

    fn any_action_has(&self, argument: &str) -> bool {
        self.actions().iter().any(|action| action.property(argument).is_some())
    }
}

impl Action {
    /// Whether a value is only a filler for an optional argument.
    fn is_left_out(&self, name: &str, value: &Value) -> bool {
        let is_among = |names: &[String]| names.iter().any(|known| known == name);
        let is_meant = is_among(&self.required) || value.is_string() && is_among(&self.may_be_empty);
        !is_meant && (is_blank(value) || is_zero(value) && is_among(&self.never_zero))
    }

    fn synonym(&self, given: &str) -> Option<(&String, &Value)> {
        let groups = SYNONYMS.iter().filter(|group| group.iter().any(|name| same_name(name, given)));
        groups.copied().flatten().find_map(|name| self.property(name))
    }

    fn property(&self, given: &str) -> Option<(&String, &Value)> {
        self.properties
            .get_key_value(given)
            .or_else(|| self.properties.iter().find(|(name, _)| same_name(name, given)))
    }
}

fn check_foreign(schema: &Value, mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
    silica_models::restore_property_names(schema, &mut arguments);
    arguments.retain(|name, value| !value.is_null() || silica_models::allows_null(schema, name));
    let properties = schema.get("properties").and_then(Value::as_object);
    let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    arguments.retain(|name, value| {
        !is_zero(value) || !excludes_zero(&schema["properties"][name]) || required().any(|it| it == name)
    });
    for (name, value) in arguments.iter_mut().filter(|(_, value)| !value.is_null()) {
        if let Some(schema) = properties.and_then(|properties| properties.get(name)) {
            *value = coerce(value.take(), schema)
                .map_err(|expected| Error::invalid(format!("`{name}` must be {expected}")))?;
        }
    }
    match required().find(|name| !arguments.contains_key(*name)) {
        Some(missing) => Err(Error::invalid(format!("`{missing}` is missing"))),
        None => Ok(arguments),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("")
}

fn is_zero(value: &Value) -> bool {
    value.as_f64() == Some(0.0)
}

/// Whether a number's schema has bounds or members that leave out 0.
pub(super) fn excludes_zero(schema: &Value) -> bool {
    let bound = |keyword: &str| schema[keyword].as_f64();
    let options = schema["anyOf"].as_array().into_iter().flatten().filter(|option| option["type"] != "null");
    bound("minimum").is_some_and(|least| least > 0.0)
        || bound("exclusiveMinimum").is_some_and(|least| least >= 0.0)
        || schema["enum"].as_array().is_some_and(|members| !members.iter().any(is_zero))
        || options.map(excludes_zero).reduce(|a, b| a && b) == Some(true)
}

/// Checks `value` against the schema's type, and normalises the spelling of an enum member. The error says
/// what was expected.
fn coerce(value: Value, schema: &Value) -> Result<Value, String> {
    if let Some(members) = schema.get("enum").and_then(Value::as_array) {
        let same = |member: &&Value| {
            **member == value || member.as_str().zip(value.as_str()).is_some_and(|(a, b)| same_name(a, b))
        };
        return members
            .iter()
            .find(same)
            .cloned()
            .ok_or_else(|| format!("one of {}", text::list(members.iter().map(Value::to_string))));
    }
    let (fits, expected) = match schema.get("type").and_then(Value::as_str) {
        Some("string") => (value.is_string(), "text"),
        Some("integer") => match value.as_f64() {
            Some(number) if value.is_f64() && number.fract() == 0.0 && number.abs() < 9e15 => {
                return Ok((number as i64).into());
            }
            _ => (value.is_i64() || value.is_u64(), "a whole number"),
        },
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("array") => (value.is_array(), "a list"),
        Some("object") => (value.is_object(), "an object"),
        _ => (true, ""),
    };
    if fits { Ok(value) } else { Err(format!("{expected}, not {}", text::brief(&value.to_string()))) }
}
