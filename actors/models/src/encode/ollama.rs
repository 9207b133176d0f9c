//! Ollama's native API.

use silica_events::{Dialect, Parameters};

use super::{
    body::Body,
    chat::write_tools_and_system,
    groups::{AssistantMessage, Group, ToolResult, groups},
    names::tool_name,
    temperature,
};
use crate::{Image, Prompt};

pub fn write(body: &mut Body, parameters: &Parameters, prompt: &Prompt) {
    write_tools_and_system(body, prompt, false);
    for group in &groups(&prompt.messages, Dialect::Ollama) {
        match group {
            Group::User(user) => {
                body.item(r#"{"role":"user","content":"#).paragraphs(&user.texts);
                end_with_images(body, user.pictures.iter().map(|(image, _)| *image));
            }
            Group::Assistant(message) => write_assistant(body, message),
            Group::Results(results) => results.iter().for_each(|result| write_result(body, result)),
        }
    }
    // Without these two, Ollama drops what doesn't fit the window and answers as if all were well.
    body.raw(r#"],"stream":true,"truncate":false,"shift":false"#);
    if let Some(thinking) = parameters.thinking {
        body.raw(r#","think":"#).scalar(thinking);
    }
    body.raw(r#","options":{"num_predict":"#);
    match parameters.max_output_tokens {
        0 => body.raw("-1"),
        limit => body.scalar(limit),
    };
    if parameters.context_tokens > 0 {
        body.raw(r#","num_ctx":"#).scalar(parameters.context_tokens);
    }
    if let Some(temperature) = temperature(parameters) {
        body.raw(r#","temperature":"#).scalar(temperature);
    }
    body.raw("}");
}

fn write_assistant(body: &mut Body, message: &AssistantMessage) {
    body.item(r#"{"role":"assistant","content":"#).paragraphs(&message.texts);
    if let Some(reasoning) = message.reasoning.filter(|reasoning| !reasoning.text.is_empty()) {
        body.raw(r#","thinking":"#).string(&reasoning.text);
    }
    if !message.calls.is_empty() {
        body.raw(r#","tool_calls":["#);
        for (index, call) in message.calls.iter().enumerate() {
            body.item(r#"{"id":"#).string(&call.id).raw(r#","function":{"index":"#).scalar(index);
            body.raw(r#","name":"#).string(&tool_name(&call.tool));
            body.raw(r#","arguments":"#).object(&call.arguments).raw("}}");
        }
        body.raw("]");
    }
    body.raw("}");
}

fn write_result(body: &mut Body, result: &ToolResult) {
    body.item(r#"{"role":"tool","tool_name":"#).string(&tool_name(result.tool));
    body.raw(r#","tool_call_id":"#).string(result.call_id).raw(r#","content":"#).string(result.content);
    end_with_images(body, result.images.iter());
}

fn end_with_images<'a>(body: &mut Body, images: impl ExactSizeIterator<Item = &'a Image>) {
    if images.len() > 0 {
        body.raw(r#","images":["#);
        for image in images {
            body.item("\"").base64(&image.bytes).raw("\"");
        }
        body.raw("]");
    }
    body.raw("}");
}
