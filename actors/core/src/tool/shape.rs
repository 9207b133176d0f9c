//! The shape of a tool's arguments: the flat schema that models see, and the check that calls pass.
//!
//! Providers refuse or drop `oneOf` at a schema's root, so an enum of actions is shown as one object
//! with an `action` field. Which action needs what is checked here instead.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{
    Error, Result,
    text::{self, same_name},
};

const ACTION: &str = "action";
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

/// The arguments that a tool takes.
#[derive(Debug, Clone, PartialEq)]
pub struct Shape(Form);

#[derive(Debug, Clone, PartialEq)]
enum Form {
    Actions(Vec<Action>),
    /// A tool without actions, which is treated as one unnamed action.
    Single(Action),
    /// A schema that is given at run time. Only its required arguments and their types are checked here.
    Foreign(Value),
}

/// One action of a tool.
#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    /// The action's name. It is empty for a tool without actions.
    pub name: String,
    /// What the action does, if its name doesn't say.
    pub description: Option<String>,
    /// Each argument's schema.
    pub properties: Map<String, Value>,
    /// The arguments that must be given.
    pub required: Vec<String>,
    /// The defaults that its arguments declare. They are for the manual; models aren't shown them.
    pub defaults: Map<String, Value>,
    /// The numeric arguments whose declared range excludes 0.
    never_zero: Vec<String>,
    /// The text arguments that declare a least length of 0, so that an empty one is meant.
    may_be_empty: Vec<String>,
}

impl Shape {
    /// The shape of a struct, or of an enum tagged by `action`.
    pub fn of<T: JsonSchema>() -> Self {
        let generator =
            SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
        let mut schema = generator.into_root_schema_for::<T>().to_value();
        Self(match schema.get_mut("oneOf").and_then(Value::as_array_mut) {
            Some(variants) => Form::Actions(variants.iter_mut().map(Action::read).collect()),
            None => Form::Single(Action::read(&mut schema)),
        })
    }

    /// A JSON Schema of an object. Models are shown it in a form that every provider takes.
    pub fn foreign(schema: Value) -> Self {
        Self(Form::Foreign(schema))
    }

    /// The named actions, if the tool has any.
    pub fn actions(&self) -> &[Action] {
        match &self.0 {
            Form::Actions(actions) => actions,
            Form::Single(_) | Form::Foreign(_) => &[],
        }
    }

    /// The named actions, or else the nameless one. A foreign schema has neither.
    pub fn forms(&self) -> &[Action] {
        match &self.0 {
            Form::Single(only) => std::slice::from_ref(only),
            Form::Actions(_) | Form::Foreign(_) => self.actions(),
        }
    }

    /// The schema that a model is shown, with the actions for which `offered` holds.
    pub fn schema(&self, offered: impl Fn(&str) -> bool) -> Value {
        let actions: Vec<&Action> = match &self.0 {
            Form::Foreign(schema) => return silica_models::portable_schema(schema),
            Form::Single(only) => {
                return json!({"type": "object", "properties": only.properties, "required": only.required});
            }
            Form::Actions(actions) => actions.iter().filter(|action| offered(&action.name)).collect(),
        };
        let names: Vec<&str> = actions.iter().map(|action| action.name.as_str()).collect();
        let usage: Vec<String> = actions.iter().map(|action| action.usage()).collect();
        let mut properties = Map::new();
        properties.insert(
            ACTION.to_owned(),
            json!({"type": "string", "enum": names, "description": usage.join("; ")}),
        );
        for (name, schema) in actions.iter().flat_map(|action| &action.properties) {
            let known = properties.entry(name).or_insert_with(|| schema.clone());
            if let (None, Some(description)) = (known.get("description"), schema.get("description")) {
                known["description"] = description.clone();
            }
        }
        let always =
            |name: &&String| *name == ACTION || actions.iter().all(|action| action.required.contains(name));
        let required: Vec<&String> = properties.keys().filter(always).collect();
        json!({"type": "object", "properties": properties, "required": required})
    }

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
    fn read(schema: &mut Value) -> Self {
        let declared = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let never_zero =
            declared.clone().filter(|(_, it)| excludes_zero(it)).map(|(name, _)| name.clone()).collect();
        let may_be_empty =
            declared.clone().filter(|(_, it)| it["minLength"] == 0).map(|(name, _)| name.clone()).collect();
        let defaults =
            declared.filter_map(|(name, it)| Some((name.clone(), it.get("default")?.clone()))).collect();
        simplify(schema);
        let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let name =
            properties.get(ACTION).and_then(|tag| tag.get("const")?.as_str()).unwrap_or_default().to_owned();
        let mut required: Vec<String> = schema
            .get("required")
            .and_then(|names| serde_json::from_value(names.clone()).ok())
            .unwrap_or_default();
        if !name.is_empty() {
            properties.shift_remove(ACTION);
            required.retain(|name| name != ACTION);
        }
        let description = schema.get("description").and_then(Value::as_str).map(str::to_owned);
        Self { name, description, properties, required, defaults, never_zero, may_be_empty }
    }

    /// Whether a value is only a filler for an optional argument.
    fn is_left_out(&self, name: &str, value: &Value) -> bool {
        let is_among = |names: &[String]| names.iter().any(|known| known == name);
        let is_meant = is_among(&self.required) || value.is_string() && is_among(&self.may_be_empty);
        !is_meant && (is_blank(value) || is_zero(value) && is_among(&self.never_zero))
    }

    /// Formats the action, as in `replace_text(path, old_text, new_text, all?)`.
    pub fn signature(&self) -> String {
        let mark =
            |name: &String| if self.required.contains(name) { name.clone() } else { format!("{name}?") };
        format!("{}({})", self.name, self.properties.keys().map(mark).collect::<Vec<_>>().join(", "))
    }

    fn usage(&self) -> String {
        match &self.description {
            Some(description) => format!("{}: {}", self.signature(), description.trim_end_matches('.')),
            None => self.signature(),
        }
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
fn excludes_zero(schema: &Value) -> bool {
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

/// Reduces a generated schema to the keywords that every provider takes, and the fewest tokens.
fn simplify(schema: &mut Value) {
    if *schema == Value::Bool(true) {
        *schema = json!({});
    }
    let Value::Object(node) = schema else { return };
    node.retain(|key, _| {
        ["type", "description", "properties", "required", "items", "enum", "const", "oneOf", "anyOf"]
            .contains(&key.as_str())
    });
    for (key, child) in node.iter_mut() {
        match (key.as_str(), child) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify),
            ("oneOf" | "anyOf", Value::Array(options)) => {
                options.iter_mut().for_each(simplify);
                options.retain(|option| option["type"] != "null");
            }
            ("items", items) => simplify(items),
            ("type" | "enum", Value::Array(options)) => {
                options.retain(|option| !option.is_null() && (key == "enum" || option != "null"))
            }
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            _ => {}
        }
    }
    if let Some([only]) = node.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        node.insert("type".to_owned(), only.clone());
    }
    if let Some([Value::Object(only)]) =
        node.get("anyOf").cloned().as_ref().and_then(Value::as_array).map(Vec::as_slice)
    {
        node.shift_remove("anyOf");
        for (key, value) in only {
            node.entry(key).or_insert_with(|| value.clone());
        }
    }
    // An enum whose members have doc comments is generated as a `oneOf` with one constant for each.
    let options = node.get("oneOf").and_then(Value::as_array);
    let members = |option: &Value| {
        option.get("const").map(|one| vec![one.clone()]).or_else(|| option.get("enum")?.as_array().cloned())
    };
    if let Some(members) = options.and_then(|options| options.iter().map(members).collect::<Option<Vec<_>>>())
    {
        node.shift_remove("oneOf");
        node.extend([("type".to_owned(), "string".into()), ("enum".to_owned(), members.concat().into())]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(JsonSchema)]
    #[serde(tag = "action", rename_all = "snake_case")]
    #[allow(dead_code)]
    enum Arguments {
        Read {
            path: String,
        },
        /// Replaces the file.
        WriteAll {
            /// Where.
            path: String,
            content: String,
            mode: Option<Mode>,
            #[schemars(range(min = 1))]
            line_count: Option<u32>,
        },
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "snake_case")]
    #[allow(dead_code)]
    enum Mode {
        /// Documented.
        Fast,
        Safe,
    }

    fn check(arguments: Value) -> Result<Value, String> {
        let Value::Object(arguments) = arguments else { panic!() };
        Shape::of::<Arguments>().check(arguments).map(Value::Object).map_err(|error| error.message)
    }

    #[test]
    fn an_enum_of_actions_becomes_one_flat_object() {
        let usage = "read(path); write_all(path, content, mode?, line_count?): Replaces the file";
        let expected = json!({"type": "object", "required": ["action", "path"], "properties": {
            "action": {"type": "string", "enum": ["read", "write_all"], "description": usage},
            "path": {"type": "string", "description": "Where."},
            "content": {"type": "string"},
            "mode": {"type": "string", "enum": ["safe", "fast"]},
            "line_count": {"type": "integer"},
        }});
        assert_eq!(Shape::of::<Arguments>().schema(|_| true), expected);
    }

    #[test]
    fn spelling_blanks_and_other_actions_arguments_are_forgiven() {
        assert_eq!(
            check(
                json!({"action": "write-all", "path": "a", "content": "", "mode": "FAST", "lineCount": 2.0, "id": null})
            ),
            Ok(json!({"action": "write_all", "path": "a", "content": "", "mode": "fast", "line_count": 2}))
        );
        assert_eq!(
            check(json!({"action": "read", "path": "a", "content": "guess", "mode": ""})),
            Ok(json!({"action": "read", "path": "a"}))
        );
    }

    #[test]
    fn zero_counts_as_left_out_only_where_it_is_optional_and_out_of_range() {
        assert_eq!(
            check(json!({"action": "write_all", "path": "a", "content": "", "line_count": 0})),
            Ok(json!({"action": "write_all", "path": "a", "content": ""}))
        );
        let foreign = Shape::foreign(json!({"required": ["size"], "properties": {
            "size": {"minimum": 1},
            "offset": {"minimum": 0},
            "wait": {"anyOf": [{"exclusiveMinimum": 0}, {"type": "null"}]},
        }}));
        let Value::Object(arguments) = json!({"size": 0, "offset": 0, "wait": 0.0}) else { panic!() };
        assert_eq!(Value::Object(foreign.check(arguments).unwrap()), json!({"size": 0, "offset": 0}));
    }

    #[test]
    fn a_synonym_stands_in_only_for_what_is_not_given() {
        assert_eq!(check(json!({"action": "read", "file": "a"})), Ok(json!({"action": "read", "path": "a"})));
        assert!(check(json!({"action": "read", "path": "a", "file": "b"})).is_err());
    }

    #[test]
    fn a_mistake_is_named_with_what_would_be_right() {
        for (arguments, message) in [
            (json!({"action": "read"}), "`path` is missing; use read(path)"),
            (json!({"action": "read", "path": 1}), "`path` must be text, not 1; use read(path)"),
            (
                json!({"action": "read", "path": "a", "append": true}),
                "there is no argument `append`; use read(path)",
            ),
            (
                json!({"action": "open"}),
                "there is no action \"open\"; the actions are read(path), write_all(path, content, mode?, line_count?)",
            ),
        ] {
            assert_eq!(check(arguments), Err(message.to_owned()));
        }
    }
}
