//! Reads Ollama's native answers, in which each call comes whole.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Flaw, MAX_CALLS, OnDelta, Stage, arguments_text, classify, draft::Draft, too_large};
use crate::{Usage, WrittenCall};

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    message: Option<Content<'a>>,
    done: Option<bool>,
    done_reason: Option<String>,
    prompt_eval_count: Option<u32>,
    eval_count: Option<u32>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Content<'a> {
    content: Option<String>,
    thinking: Option<String>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ToolCall<'a>>>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    id: Option<String>,
    #[serde(borrow)]
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

pub fn read(event: &str, draft: &mut Draft, on_delta: &mut OnDelta) -> Result<(), Flaw> {
    let line: Line = serde_json::from_str(event)?;
    if line.error.is_some() {
        return Err(classify(None, event).into());
    }
    draft.reach(Stage::Writing);
    let message = line.message.unwrap_or_default();
    draft.reasoning(&message.thinking.unwrap_or_default(), on_delta);
    draft.text(&message.content.unwrap_or_default(), on_delta);
    for ToolCall { id, function } in message.tool_calls.into_iter().flatten() {
        if draft.calls.len() == MAX_CALLS {
            return Err(too_large().into());
        }
        let (tool, arguments) = (function.name.unwrap_or_default(), arguments_text(function.arguments)?);
        draft.written_bytes += tool.len() + arguments.len();
        draft.calls.push(WrittenCall { id: id.unwrap_or_default(), tool, arguments, verbatim: None });
    }
    if line.done == Some(true) {
        draft.stop(&line.done_reason.unwrap_or_default());
        draft.reach(Stage::Ended);
        draft.usage = Some(Usage {
            prompt_tokens: line.prompt_eval_count.unwrap_or(0).into(),
            completion_tokens: line.eval_count.unwrap_or(0).into(),
            ..Usage::default()
        });
    }
    Ok(())
}
