//! Anthropic Messages, with all four of its cache markers in use.

use std::collections::BTreeSet;

use silica_events::{Dialect, Parameters, ToolSchema};

use super::{
    body::{Body, MARKED_END, inside},
    families::{claude_thinking_off, generation},
    groups::{AssistantMessage, Block, Group, PLACEHOLDER, Piece, ToolResult, groups, is_blank},
    names::{call_id, tool_name},
    temperature,
};
use crate::{Image, Prompt};

const LEAST_THINKING_TOKENS: u32 = 1024;
/// Anthropic demands a limit on output.
const DEFAULT_OUTPUT_TOKENS: u32 = 4096;

pub fn write(body: &mut Body, parameters: &Parameters, prompt: &Prompt) {
    let mut groups = groups(&prompt.messages, Dialect::Anthropic);
    // A last message of the model's own would be taken as the start of its answer.
    if matches!(groups.last(), Some(Group::Assistant(_))) {
        groups.push(Group::user(Some(PLACEHOLDER)));
    }
    if prompt.tools.is_empty() {
        write_past_tools(body, &groups);
    } else {
        write_tools(body, &prompt.tools);
    }
    if !is_blank(&prompt.system) {
        body.raw(r#","system":[{"type":"text","text":"#).string(&prompt.system).raw(MARKED_END).raw("]");
    }
    write_messages(body, &groups);
    write_settings(body, parameters, &groups);
}

fn write_tools(body: &mut Body, tools: &[ToolSchema]) {
    body.raw(r#","tools":["#);
    for (position, tool) in tools.iter().enumerate() {
        body.item(r#"{"name":"#).string(&tool_name(&tool.name));
        body.raw(r#","description":"#).string(&tool.description);
        body.raw(r#","input_schema":"#).object(&tool.parameters).raw(end(position + 1 == tools.len()));
    }
    body.raw("]");
}

/// A history with calls needs a list of tools, even when none may be called now.
fn write_past_tools(body: &mut Body, groups: &[Group]) {
    let calls = groups.iter().filter_map(assistant).flat_map(|message| message.calls);
    let names: BTreeSet<_> = calls.map(|call| tool_name(&call.tool)).collect();
    if names.is_empty() {
        return;
    }
    body.raw(r#","tools":["#);
    for name in names {
        body.item(r#"{"name":"#).string(&name).raw(r#","input_schema":{"type":"object"}}"#);
    }
    body.raw(r#"],"tool_choice":{"type":"none"}"#);
}

/// Marks the end of the prompt, and the place where the request before ended: the provider looks
/// back only twenty blocks for a cached prefix, and one round can add more.
fn write_messages(body: &mut Body, groups: &[Group]) {
    let messages: Vec<_> = groups.chunk_by(|a, b| assistant(a).is_none() && assistant(b).is_none()).collect();
    body.raw(r#","messages":["#);
    for (position, message) in messages.iter().enumerate() {
        if let [Group::Assistant(message)] = message {
            write_assistant(body, message);
        } else {
            write_user(body, message, matches!(messages.len() - position, 1 | 3));
        }
    }
    body.raw("]");
}

/// Results and the user's words share one message.
fn write_user(body: &mut Body, groups: &[Group], marked: bool) {
    body.item(r#"{"role":"user","content":["#);
    // Each block is ended by the next, so that only the last can get the marker.
    let mut previous_end = "";
    for group in groups {
        match group {
            Group::User(user) => {
                for piece in user.pieces() {
                    body.raw(previous_end);
                    match piece {
                        Piece::Text(texts) => body.item(r#"{"type":"text","text":"#).paragraphs(texts),
                        Piece::Picture(image) => begin_image(body, image),
                    };
                    previous_end = "}";
                }
            }
            Group::Results(results) => {
                for result in results {
                    begin_result(body.raw(previous_end), result);
                    previous_end = "}";
                }
            }
            Group::Assistant(_) => {}
        }
    }
    body.raw(end(marked)).raw("]}");
}

fn begin_result(body: &mut Body, result: &ToolResult) {
    body.item(r#"{"type":"tool_result","tool_use_id":"#).string(&call_id(result.call_id, Dialect::Anthropic));
    if result.failed {
        body.raw(r#","is_error":true"#);
    }
    body.raw(r#","content":"#);
    if result.images.is_empty() {
        body.string(result.content);
        return;
    }
    body.raw(r#"[{"type":"text","text":"#).string(result.content).raw("}");
    for image in result.images {
        begin_image(body, image).raw("}");
    }
    body.raw("]");
}

fn begin_image<'a>(body: &'a mut Body, image: &Image) -> &'a mut Body {
    body.item(r#"{"type":"image","source":{"type":"base64","media_type":"#).string(&image.media_type);
    body.raw(r#","data":""#).base64(&image.bytes).raw(r#""}"#)
}

fn write_assistant(body: &mut Body, message: &AssistantMessage) {
    body.item(r#"{"role":"assistant","content":["#);
    for block in message.blocks() {
        match block {
            Block::Reasoning(json) => body.item(json),
            Block::Text(text, _) => body.item(r#"{"type":"text","text":"#).string(&text).raw("}"),
            Block::Call(call, _) => {
                body.item(r#"{"type":"tool_use","id":"#).string(&call_id(&call.id, Dialect::Anthropic));
                body.raw(r#","name":"#).string(&tool_name(&call.tool));
                body.raw(r#","input":"#).object(&call.arguments).raw("}")
            }
        };
    }
    body.raw("]}");
}

fn write_settings(body: &mut Body, parameters: &Parameters, groups: &[Group]) {
    let limit =
        Some(parameters.max_output_tokens).filter(|&limit| limit > 0).unwrap_or(DEFAULT_OUTPUT_TOKENS);
    body.raw(r#","stream":true,"max_tokens":"#).scalar(limit);
    // Other servers of this wire follow its older form.
    let generation = generation(&parameters.model, "claude-").unwrap_or_default();
    match parameters.thinking {
        Some(true) if generation >= (4, 6) => {
            body.raw(r#","thinking":{"type":"adaptive"}"#);
            return;
        }
        Some(true) if limit > LEAST_THINKING_TOKENS && may_think(groups) => {
            let budget = (limit / 2).max(LEAST_THINKING_TOKENS);
            body.raw(r#","thinking":{"type":"enabled","budget_tokens":"#).scalar(budget).raw("}");
            return;
        }
        Some(false) if parameters.dialect == Dialect::Anthropic2 => {
            match claude_thinking_off(&parameters.model) {
                Some(kind) => body.raw(r#","thinking":{"type":"#).string(kind).raw("}"),
                None => body.raw(r#","output_config":{"effort":"low"}"#),
            }
        }
        Some(false) if generation < (5, 5) => body.raw(r#","thinking":{"type":"disabled"}"#),
        _ => &mut *body,
    };
    // A temperature is refused together with thinking, and by later models always.
    if let Some(temperature) = temperature(parameters).filter(|_| generation < (4, 7)) {
        body.raw(r#","temperature":"#).scalar(temperature.clamp(0.0, 1.0));
    }
}

/// A turn that began without signed thinking, as under another provider, must end without it.
fn may_think(groups: &[Group]) -> bool {
    let turn = groups.rsplit(|group| matches!(group, Group::User(_))).next().unwrap_or_default();
    turn.iter().find_map(assistant).is_none_or(|first| thinking_blocks(first).is_some())
}

fn thinking_blocks<'a>(message: &AssistantMessage<'a>) -> Option<&'a str> {
    inside(message.reasoning?.verbatim.as_ref()?, '[', ']').filter(|blocks| !blocks.is_empty())
}

fn assistant<'a, 'b>(group: &'a Group<'b>) -> Option<&'a AssistantMessage<'b>> {
    match group {
        Group::Assistant(message) => Some(message),
        _ => None,
    }
}

fn end(marked: bool) -> &'static str {
    if marked { MARKED_END } else { "}" }
}
