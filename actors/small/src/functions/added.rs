//! Tools of plugins, MCP servers, scripts and embedders, as functions whose arguments are strings.

use serde_json::{Map, Value};
use silica_events::ToolSchema;

use super::SHOWN_BYTES;
use crate::{
    plan::Step,
    replay::{Result, Turn, fail},
    words::excerpt,
};

const DESCRIPTION_BYTES: usize = 120;
const MAX_OPTIONAL: usize = 3;

/// The names and schemas of the required arguments. A small model fills in all that it is shown, so it gets
/// optional ones only where none is required.
fn arguments(tool: &ToolSchema) -> Vec<(String, Value)> {
    let schema = tool.parameters.to_value();
    let all = schema["properties"].as_object().cloned().unwrap_or_default().into_iter();
    match schema["required"].as_array().filter(|names| !names.is_empty()) {
        Some(names) => all.filter(|(name, _)| names.iter().any(|required| required == name)).collect(),
        None => all.take(MAX_OPTIONAL).collect(),
    }
}

pub(crate) fn listing(tool: &ToolSchema) -> String {
    let shown = |(name, schema): (String, Value)| match schema["enum"].as_array() {
        Some(members) => {
            format!("{name}: {}", members.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("|"))
        }
        None => name,
    };
    let arguments: Vec<String> = arguments(tool).into_iter().map(shown).collect();
    let description = excerpt(tool.description.lines().next().unwrap_or_default(), DESCRIPTION_BYTES);
    format!("{}({}) - {description}", tool.name, arguments.join(", "))
}

pub(super) fn call(turn: &mut Turn<'_>, step: &Step) -> Result<String> {
    let Some(tool) = turn.conversation.added_tools.iter().find(|tool| tool.name == step.function) else {
        return fail(format!("there is no tool {}", step.function));
    };
    let typed = |((name, schema), text): ((String, Value), &String)| {
        let other = serde_json::from_str::<Value>(text).ok().filter(|_| schema["type"] != "string");
        (name, other.unwrap_or_else(|| text.as_str().into()))
    };
    let given = arguments(tool).into_iter().zip(&step.arguments).filter(|(_, text)| !text.is_empty());
    let result = turn.call(&step.function, Value::Object(given.map(typed).collect::<Map<_, _>>()))?;
    turn.has_finding = true;
    Ok(format!("{} returned {}", step.function, excerpt(&result.to_string(), SHOWN_BYTES)))
}
