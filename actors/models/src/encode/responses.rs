//! OpenAI's Responses API. Nothing is stored there, so each request carries the whole conversation,
//! with the model's reasoning as the encrypted items that it came in.

use silica_events::{Dialect, Parameters, ToolSchema};

use super::{
    body::Body,
    families::{generation, least_openai_effort, may_reason},
    groups::{AssistantMessage, Block, Group, Piece, ToolResult, groups, is_blank},
    names::{call_id, tool_name},
    temperature,
};
use crate::Prompt;

const DIALECT: Dialect = Dialect::OpenAiResponses;
const LEAST_OUTPUT_TOKENS: u32 = 16;

pub fn write(body: &mut Body, parameters: &Parameters, prompt: &Prompt) {
    if !prompt.tools.is_empty() {
        body.raw(r#","tools":["#);
        for ToolSchema { name, description, parameters } in &prompt.tools {
            body.item(r#"{"type":"function","name":"#).string(&tool_name(name));
            body.raw(r#","description":"#).string(description);
            // Strict mode would make the model fill in every optional argument.
            body.raw(r#","parameters":"#).object(parameters).raw(r#","strict":false}"#);
        }
        body.raw("]");
    }
    if !is_blank(&prompt.system) {
        body.raw(r#","instructions":"#).string(&prompt.system);
    }
    body.raw(r#","input":["#);
    for group in &groups(&prompt.messages, DIALECT) {
        match group {
            Group::User(user) => {
                end_with(body.item(r#"{"type":"message","role":"user","content":"#), &user.pieces());
            }
            Group::Assistant(message) => write_assistant(body, message),
            Group::Results(results) => results.iter().for_each(|result| write_result(body, result)),
        }
    }
    body.raw(r#"],"stream":true,"store":false"#);
    write_settings(body, parameters);
}

fn write_assistant(body: &mut Body, message: &AssistantMessage) {
    for block in message.blocks() {
        let slot = match block {
            Block::Reasoning(json) => {
                body.item(json);
                continue;
            }
            Block::Text(text, slot) => {
                body.item(r#"{"type":"message","role":"assistant","content":"#);
                match slot.id {
                    None => body.string(&text),
                    Some(_) => {
                        body.raw(r#"[{"type":"output_text","text":"#).string(&text);
                        body.raw(r#","annotations":[]}],"status":"completed""#)
                    }
                };
                slot
            }
            Block::Call(call, slot) => {
                body.item(r#"{"type":"function_call","call_id":"#).string(&call_id(&call.id, DIALECT));
                body.raw(r#","name":"#).string(&tool_name(&call.tool));
                body.raw(r#","arguments":"#).string(call.arguments.as_str());
                slot
            }
        };
        for (member, value) in [(r#","id":"#, slot.id), (r#","phase":"#, slot.phase)] {
            if let Some(value) = value {
                body.raw(member).string(&value);
            }
        }
        body.raw("}");
    }
}

fn write_result(body: &mut Body, result: &ToolResult) {
    body.item(r#"{"type":"function_call_output","call_id":"#).string(&call_id(result.call_id, DIALECT));
    let text = [result.content];
    let pieces = [Piece::Text(&text)].into_iter().chain(result.images.iter().map(Piece::Picture));
    end_with(body.raw(r#","output":"#), &pieces.collect::<Vec<_>>());
}

/// Ends an item with its content, which is a list only if it has a picture.
fn end_with(body: &mut Body, pieces: &[Piece]) {
    if let [Piece::Text(texts)] = pieces {
        body.paragraphs(texts).raw("}");
        return;
    }
    body.raw("[");
    for piece in pieces {
        match piece {
            Piece::Text(texts) => body.item(r#"{"type":"input_text","text":"#).paragraphs(texts).raw("}"),
            Piece::Picture(image) => {
                body.item(r#"{"type":"input_image","image_url":"#).data_url(image).raw("}")
            }
        };
    }
    body.raw("]}");
}

fn write_settings(body: &mut Body, parameters: &Parameters) {
    let model = &parameters.model;
    if may_reason(model) {
        body.raw(r#","include":["reasoning.encrypted_content"]"#);
    }
    if parameters.max_output_tokens > 0 {
        body.raw(r#","max_output_tokens":"#).scalar(parameters.max_output_tokens.max(LEAST_OUTPUT_TOKENS));
    }
    let least = least_openai_effort(model);
    let effort =
        parameters.thinking.and_then(|thinking| if thinking { least.and(Some("medium")) } else { least });
    if let Some(effort) = effort {
        body.raw(r#","reasoning":{"effort":"#).string(effort).raw("}");
    }
    // A model that reasons refuses a temperature.
    let is_unknown = least == Some("none") && generation(model, "gpt-").is_none();
    let reasons = may_reason(model) && effort.map_or(!is_unknown, |effort| effort != "none");
    if let Some(temperature) = temperature(parameters).filter(|_| !reasons) {
        body.raw(r#","temperature":"#).scalar(temperature);
    }
}
