//! The shape of a tool's arguments: the flat schema that models see, and the check that calls pass.
//!
//! Providers refuse or drop `oneOf` at a schema's root, so an enum of actions is shown as one object
//! with an `action` field. Which action needs what is checked here instead.

mod check;
mod simplify;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use self::{check::excludes_zero, simplify::simplify};

const ACTION: &str = "action";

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
