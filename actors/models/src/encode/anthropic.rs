//! Anthropic Messages, with all four of its cache markers in use.

use std::collections::BTreeSet;

use silica_events::{Dialect, Parameters, ToolSchema};

use super::{
    body::{Body, inside},
    generation::generation,
    names::{call_id, tool_name},
    speech::{NOTHING, Returned, Said, Speech, is_blank, speeches},
    temperature,
};
use crate::Prompt;

const MARKED_END: &str = r#","cache_control":{"type":"ephemeral"}}"#;
const LEAST_THINKING_TOKENS: u32 = 1024;
/// The limit can't be left out.
const DEFAULT_OUTPUT_TOKENS: u32 = 4096;

pub fn write(body: &mut Body, parameters: &Parameters, prompt: &Prompt) {
    let mut speeches = speeches(&prompt.messages, Dialect::Anthropic);
    // A last message of the model's own would be taken as the start of its answer.
    if matches!(speeches.last(), Some(Speech::Assistant(_))) {
        speeches.push(Speech::User(vec![NOTHING]));
    }
    if prompt.tools.is_empty() {
        write_past_tools(body, &speeches);
    } else {
        write_tools(body, &prompt.tools);
    }
    if !is_blank(&prompt.system) {
        body.raw(r#","system":[{"type":"text","text":"#).string(&prompt.system).raw(MARKED_END).raw("]");
    }
    write_messages(body, &speeches);
    write_settings(body, parameters, &speeches);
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
fn write_past_tools(body: &mut Body, speeches: &[Speech]) {
    let calls = speeches.iter().filter_map(said).flat_map(|said| said.calls);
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
fn write_messages(body: &mut Body, speeches: &[Speech]) {
    let messages: Vec<_> = speeches.chunk_by(|a, b| said(a).is_none() && said(b).is_none()).collect();
    body.raw(r#","messages":["#);
    for (position, message) in messages.iter().enumerate() {
        if let [Speech::Assistant(said)] = message {
            write_said(body, said);
        } else {
            write_heard(body, message, matches!(messages.len() - position, 1 | 3));
        }
    }
    body.raw("]");
}

/// Results and the user's words share one message.
fn write_heard(body: &mut Body, speeches: &[Speech], marked: bool) {
    body.item(r#"{"role":"user","content":["#);
    // Each block is ended by the next, so that only the last can get the marker.
    let mut previous_end = "";
    for speech in speeches {
        match speech {
            Speech::User(texts) => {
                body.raw(previous_end).item(r#"{"type":"text","text":"#).paragraphs(texts);
                previous_end = "}";
            }
            Speech::Results(results) => {
                for result in results {
                    begin_result(body.raw(previous_end), result);
                    previous_end = "}";
                }
            }
            Speech::Assistant(_) => {}
        }
    }
    body.raw(end(marked)).raw("]}");
}

fn begin_result(body: &mut Body, result: &Returned) {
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
        body.item(r#"{"type":"image","source":{"type":"base64","media_type":"#).string(&image.media_type);
        body.raw(r#","data":""#).base64(&image.bytes).raw(r#""}}"#);
    }
    body.raw("]");
}

fn write_said(body: &mut Body, said: &Said) {
    body.item(r#"{"role":"assistant","content":["#);
    if let Some(blocks) = thinking_blocks(said) {
        body.item(blocks);
    }
    if !said.texts.is_empty() {
        body.item(r#"{"type":"text","text":"#).paragraphs(&said.texts).raw("}");
    }
    for call in said.calls {
        body.item(r#"{"type":"tool_use","id":"#).string(&call_id(&call.id, Dialect::Anthropic));
        body.raw(r#","name":"#).string(&tool_name(&call.tool));
        body.raw(r#","input":"#).object(&call.arguments).raw("}");
    }
    body.raw("]}");
}

fn write_settings(body: &mut Body, parameters: &Parameters, speeches: &[Speech]) {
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
        Some(true) if limit > LEAST_THINKING_TOKENS && may_think(speeches) => {
            let budget = (limit / 2).max(LEAST_THINKING_TOKENS);
            body.raw(r#","thinking":{"type":"enabled","budget_tokens":"#).scalar(budget).raw("}");
            return;
        }
        // Later models refuse to be told not to think.
        Some(false) if generation < (5, 5) => body.raw(r#","thinking":{"type":"disabled"}"#),
        _ => &mut *body,
    };
    // A temperature is refused together with thinking, and by later models always.
    if let Some(temperature) = temperature(parameters).filter(|_| generation < (4, 7)) {
        body.raw(r#","temperature":"#).scalar(temperature.clamp(0.0, 1.0));
    }
}

/// A turn that began without signed thinking, as under another provider, must end without it.
fn may_think(speeches: &[Speech]) -> bool {
    let turn = speeches.rsplit(|speech| matches!(speech, Speech::User(_))).next().unwrap_or_default();
    turn.iter().find_map(said).is_none_or(|first| thinking_blocks(first).is_some())
}

fn thinking_blocks<'a>(said: &Said<'a>) -> Option<&'a str> {
    inside(said.reasoning?.verbatim.as_ref()?, '[', ']').filter(|blocks| !blocks.is_empty())
}

fn said<'a, 'b>(speech: &'a Speech<'b>) -> Option<&'a Said<'b>> {
    match speech {
        Speech::Assistant(said) => Some(said),
        _ => None,
    }
}

fn end(marked: bool) -> &'static str {
    if marked { MARKED_END } else { "}" }
}
