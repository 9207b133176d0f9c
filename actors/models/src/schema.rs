//! Makes someone else's JSON Schema acceptable to every provider. One schema that a provider refuses
//! would fail each request that offers its tool.

use std::{borrow::Cow, collections::HashMap};

use serde_json::{Map, Value, json};

use crate::encode::tool_name;

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
const CHOICES: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// How deep the choices and references at a schema's root are followed.
const MAX_ROOT_DEPTH: usize = 3;
const MAX_OPTIONS: usize = 64;

/// The names that properties are shown under, each with the real one.
type Renamed = HashMap<String, String>;

/// `schema` as a plain object with acceptable property names. What is dropped from it is still checked
/// by whoever runs the tool.
pub fn portable_schema(schema: &Value) -> Value {
    convert(schema, &mut Renamed::new())
}

/// Gives each argument that [`portable_schema`] renamed its real name back, at any depth.
pub fn restore_property_names(schema: &Value, arguments: &mut Map<String, Value>) {
    let mut renamed = Renamed::new();
    convert(schema, &mut renamed);
    if !renamed.is_empty() {
        restore_members(arguments, &renamed);
    }
}

fn restore_members(members: &mut Map<String, Value>, renamed: &Renamed) {
    for (name, mut value) in std::mem::take(members) {
        restore(&mut value, renamed);
        members.insert(renamed.get(&name).cloned().unwrap_or(name), value);
    }
}

fn restore(value: &mut Value, renamed: &Renamed) {
    match value {
        Value::Object(members) => restore_members(members, renamed),
        Value::Array(items) => items.iter_mut().for_each(|item| restore(item, renamed)),
        _ => {}
    }
}

fn convert(schema: &Value, renamed: &mut Renamed) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut merged = Merged::default();
    merged.add(schema, schema, true, 0);
    let Merged { mut properties, required, choices } = merged;
    // The root's own account of a property is complete, and an option's often only narrows it.
    properties.extend(schema["properties"].as_object().cloned().unwrap_or_default());
    if !required.is_empty() {
        root.insert("required".to_owned(), required.into());
    }
    if !choices.is_empty() {
        let described = schema["description"].as_str().map(str::to_owned);
        root.insert(
            "description".to_owned(),
            described.into_iter().chain(choices).collect::<Vec<_>>().join(" ").into(),
        );
    }
    root.retain(|key, _| {
        !CHOICES.contains(&key.as_str()) && !["enum", "not", "$ref", "$schema"].contains(&key.as_str())
    });
    root.extend([("type".to_owned(), "object".into()), ("properties".to_owned(), properties.into())]);
    let mut root = Value::Object(root);
    fit(&mut root, renamed);
    root
}

/// No provider takes a choice at the root. So the properties of all its options are offered together, and a
/// sentence says which belong together.
#[derive(Default)]
struct Merged {
    properties: Map<String, Value>,
    required: Vec<Value>,
    choices: Vec<String>,
}

impl Merged {
    fn add(&mut self, root: &Value, schema: &Value, always_applies: bool, depth: usize) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let known = self.properties.entry(name).or_insert_with(|| property.clone());
            if known != property
                && !known["anyOf"].as_array().is_some_and(|options| options.contains(property))
            {
                let mut options = known["anyOf"].as_array().cloned().unwrap_or_else(|| vec![known.take()]);
                options.push(property.clone());
                *known = json!({"anyOf": options});
            }
        }
        for name in list(&schema["required"]).iter().filter(|_| always_applies) {
            if !self.required.contains(name) {
                self.required.push(name.clone());
            }
        }
        // References can form a loop.
        if depth == MAX_ROOT_DEPTH {
            return;
        }
        for part in list(&schema["allOf"]).iter().chain(target(root, schema)) {
            self.add(root, part, always_applies, depth + 1);
        }
        for options in ["anyOf", "oneOf"].map(|choice| list(&schema[choice])) {
            options.iter().for_each(|option| self.add(root, option, false, depth + 1));
            let needs: Option<Vec<String>> =
                options.iter().map(|it| needs(target(root, it).unwrap_or(it))).collect();
            if let Some(needs) = needs.filter(|needs| always_applies && needs.len() > 1) {
                self.choices.push(format!("Give ({}).", needs.join(") or (")));
            }
        }
    }
}

/// The arguments that an option requires, if there are any.
fn needs(option: &Value) -> Option<String> {
    let need = |name: &str| match option["properties"][name].get("const") {
        Some(value) => format!("{} = {value}", property_name(name)),
        None => property_name(name).into_owned(),
    };
    let needs: Vec<String> = list(&option["required"]).iter().filter_map(Value::as_str).map(need).collect();
    (!needs.is_empty()).then(|| needs.join(", "))
}

fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether the schema of an object says that its property `name` may be null.
pub fn allows_null(schema: &Value, name: &str) -> bool {
    let mut merged = Merged::default();
    merged.add(schema, schema, true, 0);
    let mut open: Vec<&Value> = merged.properties.get(name).into_iter().collect();
    for _ in 0..MAX_OPTIONS {
        let Some(option) = open.pop() else { break };
        if types(&option["type"]).contains(&"null".into())
            || list(&option["enum"]).contains(&Value::Null)
            || option["nullable"] == true
        {
            return true;
        }
        open.extend(
            list(&option["anyOf"]).iter().chain(list(&option["oneOf"])).chain(target(schema, option)),
        );
    }
    false
}

fn fit(schema: &mut Value, renamed: &mut Renamed) {
    let Value::Object(node) = schema else { return };
    // These forms come from OpenAPI and early drafts, and are not valid in the draft that providers check.
    node.retain(|key, value| match key.as_str() {
        "type" => types(value).iter().all(|name| name.as_str().is_some_and(|name| TYPES.contains(&name))),
        "required" | "enum" => value.as_array().is_some_and(|list| key == "required" || !list.is_empty()),
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "description" | "title" => value.is_string(),
        _ => true,
    });
    if node.get("type").is_some_and(|kind| types(kind).contains(&"array".into())) {
        node.entry("items").or_insert(json!({}));
    }
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        for (name, mut property) in std::mem::take(properties) {
            if !property.is_object() {
                property = json!({});
            }
            let shown = property_name(&name).into_owned();
            if shown != name {
                let description =
                    format!("(`{name}`) {}", property["description"].as_str().unwrap_or_default());
                property["description"] = description.trim_end().into();
                renamed.insert(shown.clone(), name);
            }
            properties.insert(shown, property);
        }
    }
    for (key, child) in node.iter_mut() {
        match (key.as_str(), child) {
            ("properties" | "$defs" | "definitions" | "patternProperties", Value::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| fit(schema, renamed));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| fit(schema, renamed));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else", schema) => {
                if schema.is_array() {
                    *schema = json!({"anyOf": schema.take()});
                }
                fit(schema, renamed);
            }
            ("required", Value::Array(names)) => {
                *names =
                    names.iter().filter_map(Value::as_str).map(|name| property_name(name).into()).collect();
            }
            ("$ref", Value::String(path)) => {
                let steps: Vec<&str> = path.split('/').collect();
                let shown =
                    steps.iter().enumerate().map(|(position, &step)| match steps[..position].last() {
                        Some(&"properties") => property_name(step),
                        _ => step.into(),
                    });
                *path = shown.collect::<Vec<_>>().join("/");
            }
            _ => {}
        }
    }
}

fn types(kind: &Value) -> &[Value] {
    kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice)
}

/// Anthropic takes 1 to 64 letters, digits, `_`, `.` and `-`.
fn property_name(name: &str) -> Cow<'_, str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    if is_plain && (1..=64).contains(&name.len()) { name.into() } else { tool_name(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renamed_property_gets_its_name_back_at_any_depth() {
        let schema = json!({"type": "object", "required": ["$filter"], "properties": {
            "$filter": {"type": "string", "description": "OData."},
            "rows": {"type": "array", "items": {"properties": {"a b": {"$ref": "#/properties/$filter"}}}},
        }});
        let [filter, spaced] = ["$filter", "a b"].map(|name| tool_name(name).into_owned());
        let item = json!({&spaced: {"$ref": format!("#/properties/{filter}"), "description": "(`a b`)"}});
        let expected = json!({"type": "object", "required": [filter], "properties": {
            &filter: {"type": "string", "description": "(`$filter`) OData."},
            "rows": {"type": "array", "items": {"properties": item}},
        }});
        assert_eq!(portable_schema(&schema), expected);
        let Value::Object(mut arguments) = json!({filter: "x", "rows": [{spaced: "y"}]}) else { panic!() };
        restore_property_names(&schema, &mut arguments);
        assert_eq!(Value::Object(arguments), json!({"$filter": "x", "rows": [{"a b": "y"}]}));
    }

    #[test]
    fn a_choice_at_the_root_keeps_its_arguments_and_says_which_belong_together() {
        let by_id = json!({"properties": {"id": {"type": ["integer", "null"]}}, "required": ["id"]});
        let by_name =
            json!({"properties": {"by": {"const": "name"}, "name": {}}, "required": ["by", "name"]});
        let common = json!({"properties": {"table": {"type": "string"}}, "required": ["table"]});
        let schema = json!({"allOf": [common, {"anyOf": [by_id, {"$ref": "#/$defs/name"}]}], "$defs": {"name": by_name}});
        let shown = portable_schema(&schema);
        assert!(shown["properties"].as_object().unwrap().keys().eq(["table", "id", "by", "name"]));
        assert_eq!(shown["required"], json!(["table"]));
        assert_eq!(shown["description"], r#"Give (id) or (by = "name", name)."#);
        assert_eq!(["id", "table", "other"].map(|name| allows_null(&schema, name)), [true, false, false]);
    }

    #[test]
    fn what_providers_refuse_is_rewritten_or_dropped() {
        let object = |properties| json!({"type": "object", "properties": properties});
        let choice =
            json!({"oneOf": [object(json!({"a": {"const": 1}})), object(json!({"a": {"const": 2}}))]});
        for (schema, properties) in [
            (json!(true), json!({})),
            (choice, json!({"a": {"anyOf": [{"const": 1}, {"const": 2}]}})),
            (object(json!({"a": {"type": "array"}})), json!({"a": {"type": "array", "items": {}}})),
            (object(json!({"a": {"items": [{"type": "any"}]}})), json!({"a": {"items": {"anyOf": [{}]}}})),
            (object(json!({"a": {"required": true, "exclusiveMinimum": true}})), json!({"a": {}})),
            (object(json!({"type": true, "required": {}})), json!({"type": {}, "required": {}})),
        ] {
            assert_eq!(portable_schema(&schema), object(properties));
        }
    }
}
