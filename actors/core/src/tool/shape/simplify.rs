//! Reducing a generated schema to the keywords that every provider takes, and the fewest tokens.

use serde_json::{Value, json};

pub(super) fn simplify(schema: &mut Value) {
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
